//! Training in stages, each of which can be kept, so that an interrupted job goes on where it stopped.

use burn::module::Module;
use rand::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Weights;
use crate::error::{Result, invalid};
use crate::progress::Progress;

/// The loss in each round of one stage of training.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Curve {
    /// What was being trained.
    pub stage: String,
    /// Each round's mean loss.
    pub losses: Vec<f32>,
}

/// Is told of each round, and may stop the training with an error.
pub(crate) type OnRound<'a> = &'a mut dyn FnMut(Progress) -> Result<()>;

/// What a finished stage leaves: its findings and its losses as JSON, and its weights.
pub(crate) type Kept = (String, Weights);

/// Where finished stages are kept, by their number.
pub(crate) trait StageStore {
    fn recall(&mut self, stage: usize) -> Result<Option<Kept>>;
    fn keep(&mut self, stage: usize, kept: &Kept) -> Result<()>;
}

/// Keeps nothing.
impl StageStore for () {
    fn recall(&mut self, _: usize) -> Result<Option<Kept>> {
        Ok(None)
    }

    fn keep(&mut self, _: usize, _: &Kept) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct Stages<'a> {
    store: &'a mut dyn StageStore,
    progress: OnRound<'a>,
    /// Every stage's so far.
    pub(super) curves: Vec<Curve>,
    done: usize,
}

impl<'a> Stages<'a> {
    pub(crate) fn new(store: &'a mut dyn StageStore, progress: OnRound<'a>) -> Self {
        Self { store, progress, curves: Vec::new(), done: 0 }
    }

    /// Does the next stage's `work`, unless it has been kept. Either way, its result is read back from
    /// what is kept, so a resumed job gives the same model.
    pub(super) fn next<T: Serialize + DeserializeOwned>(
        &mut self,
        work: impl FnOnce(OnRound) -> Result<(T, Weights)>,
    ) -> Result<(T, Weights)> {
        let damaged = |cause| invalid!("a stage of training cannot be kept or read back: {cause}");
        let kept = match self.store.recall(self.done)? {
            Some(kept) => kept,
            None => {
                let mut losses = Vec::new();
                let mut stage = "";
                let (found, weights) = work(&mut |round| {
                    stage = round.stage;
                    losses.extend(round.loss.map(|loss| loss as f32));
                    (self.progress)(round)
                })?;
                let curve = Curve { stage: stage.to_owned(), losses };
                let kept = (serde_json::to_string(&(found, curve)).map_err(damaged)?, weights);
                self.store.keep(self.done, &kept).map(|()| kept)?
            }
        };
        let (found, curve): (T, Curve) = serde_json::from_str(&kept.0).map_err(damaged)?;
        self.curves.extend((!curve.losses.is_empty()).then_some(curve));
        self.done += 1;
        Ok((found, kept.1))
    }

    /// A stage that trains `network`.
    pub(super) fn train<M: Module>(
        &mut self,
        network: M,
        work: impl FnOnce(M, OnRound) -> Result<M>,
    ) -> Result<M> {
        let ((), weights) =
            self.next(|progress| Ok(((), Weights::of(&work(network.clone(), progress)?)?)))?;
        weights.load_into(network)
    }
}

/// One of a seed's independent generators. Each stage has its own, whether or not those before it ran.
pub(super) fn generator(seed: u64, stream: usize) -> StdRng {
    StdRng::seed_from_u64(seed ^ (stream as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
