//! The four stages of training (the paper's appendix E).

use burn::module::Module;
use burn::tensor::Device;
use rand::prelude::*;

use super::networks::{Discriminator, Generator, HfNetwork};
use super::windows::Resident;
use crate::error::{Error, Result};
use crate::learn::layers::{Builder, Sequences};
use crate::learn::optimiser::Optimiser;
use crate::learn::stages::OnRound;
use crate::ops::{self, Activation, AdamStep, Matrix, cross_entropy, pick_rows, squared_error};
use crate::progress::Progress;

/// Adam's rates: for SHRED and at first for HF, and for the GAN.
const RATE: f64 = 1e-3;
const GAN_RATE: f64 = 1e-4;
/// A loss is better if it falls by this share.
const LEAST_GAIN: f64 = 1e-4;
/// Epochs without a better sensor loss, after which the HF learning rate is halved.
const PATIENCE: usize = 50;

/// What the stages share.
pub(super) struct Trainer<'a> {
    pub rng: StdRng,
    pub device: Device,
    pub batch: usize,
    pub progress: OnRound<'a>,
}

/// The HF network's inputs and targets.
pub(super) struct HfData {
    pub embedded: Resident,
    /// `[window, sensor]`: what the LF estimate misses at the sensors.
    pub residuals: Matrix,
    /// `[cell, sensor]`.
    pub sampling: Matrix,
    pub cutoff: usize,
    /// τ: the mean magnitude above which the correction is penalised.
    pub magnitude_limit: f64,
}

/// One pass of HF training. λ is 0 for `warm_up` epochs, then rises over half of the rest.
#[derive(Clone, Copy)]
pub(super) struct HfSchedule {
    pub stage: &'static str,
    pub epochs: usize,
    pub warm_up: usize,
    pub sparsity: f64,
}

impl HfSchedule {
    fn sparsity_at(self, epoch: usize) -> f64 {
        let rise = 0.5 * self.epochs.saturating_sub(self.warm_up).max(1) as f64;
        self.sparsity * (epoch.saturating_sub(self.warm_up) as f64 / rise).min(1.0)
    }
}

impl Trainer<'_> {
    pub(super) fn builder(&mut self) -> Builder<'_> {
        Builder { rng: &mut self.rng, device: &self.device }
    }

    /// A fresh shuffle of `0..count`, of which the first `used` are cut into batches.
    fn batches(&mut self, count: usize, used: usize) -> Vec<Vec<usize>> {
        let mut order = Vec::from_iter(0..count);
        order.shuffle(&mut self.rng);
        order[..used].chunks(self.batch).map(<[usize]>::to_vec).collect()
    }

    /// Checks and reports an epoch's mean loss.
    fn end_epoch(
        &mut self,
        stage: &'static str,
        epoch: usize,
        total: usize,
        loss: f64,
    ) -> Result<f64> {
        if !loss.is_finite() {
            return Err(Error::Diverged(format!(
                "training diverged: the {stage} loss is {loss} in epoch {}",
                epoch + 1
            )));
        }
        (self.progress)(Progress { stage, done: epoch + 1, total, loss: Some(loss) })?;
        Ok(loss)
    }

    /// Stage 1, and the baselines: learns to rebuild `states` from the `windows` that sensors in them read.
    pub(super) fn fit_states<M: Module>(
        &mut self,
        stage: &'static str,
        network: M,
        forward: impl Fn(&M, &Sequences, Option<&mut StdRng>) -> Matrix,
        windows: &Resident,
        states: &Matrix,
        epochs: usize,
    ) -> Result<M> {
        let (count, mut optimiser) = (states.dims()[0], Optimiser::new(network));
        for epoch in 0..epochs {
            for picks in self.batches(count, count) {
                let rings =
                    forward(optimiser.module(), &windows.batch(&picks), Some(&mut self.rng));
                let loss = squared_error(rings, states, &picks);
                optimiser.descend(&loss, &loss, AdamStep { rate: RATE, max_norm: None });
            }
            self.end_epoch(stage, epoch, epochs, optimiser.end_round()?)?;
        }
        Ok(optimiser.frozen())
    }

    /// Stage 2: learns to move `simulated` latents toward `real` ones (equations 4 and 5).
    pub(super) fn fit_gan(
        &mut self,
        generator: Generator,
        simulated: &Matrix,
        real: &Matrix,
        epochs: usize,
    ) -> Result<Generator> {
        const STEP: AdamStep = AdamStep { rate: GAN_RATE, max_norm: None };
        let mut generator = Optimiser::new(generator);
        let mut discriminator = Optimiser::new(Discriminator::new(&mut self.builder()));
        let counts = [simulated.dims()[0], real.dims()[0]];
        for epoch in 0..epochs {
            let [from_simulated, from_real] =
                counts.map(|count| self.batches(count, counts[0].min(counts[1])));
            for (from_simulated, from_real) in from_simulated.into_iter().zip(from_real) {
                let fake = generator.module().forward(pick_rows(simulated, &from_simulated));
                let both = Matrix::cat(vec![pick_rows(real, &from_real), fake.clone().inner()], 0);
                let loss = cross_entropy(discriminator.module().forward(both), from_real.len());
                discriminator.descend(&loss, &loss, STEP);

                let loss =
                    cross_entropy(discriminator.frozen().forward(fake), from_simulated.len());
                generator.descend(&loss, &loss, STEP);
            }
            self.end_epoch("GAN", epoch, epochs, generator.end_round()?)?;
        }
        Ok(generator.frozen())
    }

    /// Stages 3 and 4: learns the correction from the sensors alone (equations 25 to 28).
    pub(super) fn fit_hf(
        &mut self,
        network: HfNetwork,
        data: &HfData,
        schedule: HfSchedule,
    ) -> Result<HfNetwork> {
        let count = data.residuals.dims()[0];
        let mut optimiser = Optimiser::new(network);
        let no_biases = Matrix::zeros([1, data.sampling.dims()[1]], &self.device);
        let sampling = Matrix::cat(vec![data.sampling.clone(), no_biases], 0);
        let mut plateau = Plateau { rate: RATE, best: f64::INFINITY, stale: 0 };
        for epoch in 0..schedule.epochs {
            let sparsity = schedule.sparsity_at(epoch);
            for picks in self.batches(count, count) {
                let hf =
                    optimiser.module().forward(&data.embedded.batch(&picks), Some(&mut self.rng));
                let at_sensors = ops::dense(hf.clone(), sampling.clone(), Activation::Linear);
                let errors = squared_error(at_sensors, &data.residuals, &picks);
                // While the penalties have no weight, any column will do for them.
                let penalties = if sparsity > 0.0 {
                    ops::spectral_penalty(hf.clone(), data.cutoff)
                } else {
                    errors.clone().inner()
                };
                let loss = ops::penalise(
                    [errors.clone(), ops::magnitude(hf), penalties],
                    data.magnitude_limit,
                    sparsity,
                );
                optimiser.descend(
                    &loss,
                    &errors,
                    AdamStep { rate: plateau.rate, max_norm: Some(1.0) },
                );
            }
            plateau.record(self.end_epoch(
                schedule.stage,
                epoch,
                schedule.epochs,
                optimiser.end_round()?,
            )?);
        }
        Ok(optimiser.frozen())
    }
}

/// Halves the learning rate when the loss stops falling.
struct Plateau {
    rate: f64,
    best: f64,
    stale: usize,
}

impl Plateau {
    fn record(&mut self, loss: f64) {
        self.stale += 1;
        if loss < self.best * (1.0 - LEAST_GAIN) {
            (self.best, self.stale) = (loss, 0);
        } else if self.stale > PATIENCE {
            (self.rate, self.stale) = (0.5 * self.rate, 0);
        }
    }
}
