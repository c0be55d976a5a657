//! The network that corrects kriging, and its training.

use std::f64::consts::PI;

use burn::module::{Module, Param};
use burn::tensor::Device;
use rand::prelude::*;
use rayon::prelude::*;

use super::examples::Examples;
use super::features::{CHANNELS, KRIGED, KRIGED_WAVES};
use crate::device::Workload;
use crate::error::{Error, Result};
use crate::learn::layers::Builder;
use crate::learn::optimiser::Optimiser;
use crate::ops::{Activation, AdamStep, Matrix, TAPS, dense, pick_rows, ring_conv, upload, warp};

const WIDTH: usize = 32;
/// On a ring of 100 cells. Finer rings space their taps further.
const DILATIONS: [usize; 4] = [1, 2, 4, 1];
/// The outputs at a cell: the corrections to the waves and to the whole field, and the logarithm of
/// the error's standard deviation.
pub(super) const OUTPUTS: usize = 3;

/// The farthest that a front is moved, in cells.
const REACH: usize = 3;
const MEMBERS: usize = 2;

const BATCH_CELLS: usize = 1600;
const PEAK_RATE: f64 = 4e-3;
/// The host reads the loss back once in this many steps.
const ROUND: usize = 100;

/// Rounds of training, at an effort of 1.
pub(super) const ROUNDS: f64 = 100.0;

pub(super) fn workload(cells: usize, effort: f64) -> Workload {
    const CORE_SECONDS_PER_CELL: f64 = 7e-7;
    const DISPATCHES_PER_STEP: f64 = 85.0;
    let steps = effort * ROUNDS * (ROUND * MEMBERS) as f64;
    Workload {
        core_seconds: steps * BATCH_CELLS.max(4 * cells) as f64 * CORE_SECONDS_PER_CELL,
        most_cores: MEMBERS,
        dispatches: steps * DISPATCHES_PER_STEP,
        ..Workload::default()
    }
}

/// Circular convolutions over the ring, and the paper's warp to move kriging's fronts.
#[derive(Module, Debug)]
pub(super) struct Corrector {
    layers: Vec<Param<Matrix>>,
    /// The outputs, and then the shift.
    head: Param<Matrix>,
}

impl Corrector {
    fn new(build: &mut Builder) -> Self {
        let mut layer = |inputs: usize| {
            build.layer([TAPS * inputs, WIDTH], (4.0 / (TAPS * inputs) as f32).sqrt(), Some(1))
        };
        let layers = (0..DILATIONS.len())
            .map(|index| layer(if index == 0 { CHANNELS } else { WIDTH }))
            .collect();
        // It starts as no correction at all.
        Self {
            layers,
            head: Param::from_tensor(Matrix::zeros([WIDTH + 1, OUTPUTS + 1], build.device)),
        }
    }

    /// Maps `[row · cell, CHANNELS]` to `[OUTPUTS, row · cell]`, with corrections in `unit`s.
    pub(super) fn forward(&self, features: Matrix, cells: usize, unit: f64) -> Matrix {
        let items = features.dims()[0];
        let waves = features.clone().narrow(1, KRIGED_WAVES, 1).reshape([items / cells, cells]);
        let spacing =
            |dilation: usize| if dilation == 1 { 1 } else { (dilation * cells + 50) / 100 }.max(1);
        let layers = self.layers.iter().zip(DILATIONS);
        let hidden = layers.fold(features, |values, (weights, dilation)| {
            ring_conv(values, weights.val(), cells, spacing(dilation), Activation::Relu)
        });
        let heads = dense(hidden, self.head.val(), Activation::Linear).transpose();
        // A softsign: as bounded as tanh, and far cheaper.
        let shift = heads.clone().narrow(0, OUTPUTS, 1).reshape([items / cells, cells]);
        let moved =
            warp(waves.clone(), shift.clone() * REACH as f64 / (shift.abs() + 1.0), 1, REACH)
                - waves;
        let corrections = heads.clone().narrow(0, 0, 2) + moved.reshape([1, items]) / unit;
        Matrix::cat(vec![corrections, heads.narrow(0, 2, 1)], 0)
    }
}

/// What a saved model holds: a committee for each mode of the engine.
#[derive(Module, Debug)]
pub(super) struct Networks {
    pub modes: Vec<Committee>,
}

/// Networks trained apart on the same synthetic engines, one to a core. Their mean errs less than either.
#[derive(Module, Debug)]
pub(super) struct Committee {
    pub members: Vec<Corrector>,
}

impl Committee {
    /// Untrained, for weights to be loaded into.
    pub(super) fn new(build: &mut Builder) -> Self {
        Self { members: (0..MEMBERS).map(|_| Corrector::new(build)).collect() }
    }

    /// `progress` is told each round's number, and its squared error as a share of kriging's.
    pub(super) fn train(
        dataset: &Dataset,
        rounds: usize,
        rng: &mut StdRng,
        mut progress: impl FnMut(usize, f64) -> Result<()>,
    ) -> Result<Self> {
        let device = dataset.features.device();
        let mut trainers: Vec<_> = (0..MEMBERS)
            .map(|_| MemberTrainer::new(rng.next_u64(), rounds * ROUND, &device))
            .collect();
        for round in 1..=rounds {
            let errors: Vec<_> = trainers
                .par_iter_mut()
                .map(|trainer| trainer.round(dataset))
                .collect::<Result<_>>()?;
            progress(round, errors.iter().sum::<f64>() / MEMBERS as f64)?;
        }
        Ok(Self { members: trainers.iter().map(|trainer| trainer.optimiser.frozen()).collect() })
    }
}

/// Examples on a device.
pub(super) struct Dataset {
    features: Matrix,
    /// `[example, cell · 2]`: what kriging misses of the waves, and of the whole field.
    misses: Matrix,
    /// The mean square of what kriging misses, which the losses are measured against.
    baseline: f64,
    cells: usize,
}

impl Dataset {
    pub(super) fn new(
        Examples { features, mut truths }: Examples,
        cells: usize,
        device: &Device,
    ) -> Self {
        let mut squares = 0.0;
        for (truth, features) in
            truths.exact_chunks_mut((1, 2)).into_iter().zip(features.exact_chunks((1, CHANNELS)))
        {
            let mut truth = truth;
            truth[[0, 1]] += truth[[0, 0]] - features[[0, KRIGED]];
            truth[[0, 0]] -= features[[0, KRIGED_WAVES]];
            squares += f64::from(truth[[0, 1]]).powi(2);
        }
        let baseline = (2.0 * squares / truths.len() as f64).max(1e-8);
        Self {
            features: upload(features.view(), device),
            misses: upload(truths.view(), device),
            baseline,
            cells,
        }
    }

    /// The standard deviation that the network's outputs are in units of.
    pub(super) fn unit(&self) -> f64 {
        self.baseline.sqrt()
    }
}

/// One network in training.
struct MemberTrainer {
    optimiser: Optimiser<Corrector>,
    rng: StdRng,
    step: usize,
    steps: usize,
}

impl MemberTrainer {
    fn new(seed: u64, steps: usize, device: &Device) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        Self {
            optimiser: Optimiser::new(Corrector::new(&mut Builder { rng: &mut rng, device })),
            rng,
            step: 0,
            steps,
        }
    }

    /// Takes a round of steps, and returns its mean squared error as a share of kriging's.
    fn round(&mut self, dataset: &Dataset) -> Result<f64> {
        let (examples, batch) =
            (dataset.features.dims()[0] as i32, (BATCH_CELLS / dataset.cells).max(4));
        for _ in 0..ROUND {
            let picks: Vec<_> =
                (0..batch).map(|_| self.rng.random_range(0..examples) as usize).collect();
            let features =
                pick_rows(&dataset.features, &picks).reshape([batch * dataset.cells, CHANNELS]);
            let misses = pick_rows(&dataset.misses, &picks).reshape([batch * dataset.cells, 2])
                / dataset.unit();

            let outputs = self.optimiser.module().forward(features, dataset.cells, dataset.unit());
            let squares = (outputs.clone().narrow(0, 0, 2) - misses.transpose()).square();
            let [of_waves, of_field] = [0, 1].map(|part| squares.clone().narrow(0, part, 1));
            // The error bars learn from the errors, and do not bend the estimate in return.
            let log_deviation = outputs.narrow(0, 2, 1).clamp(-6.0, 6.0);
            let innovation = (of_field.clone().inner() + 1e-6).sqrt()
                * (-log_deviation.clone()).exp()
                + log_deviation;
            let loss = (of_field.clone() + of_waves * 0.1 + innovation * 0.1).mean();

            let progress = self.step as f64 / self.steps as f64;
            let rate = PEAK_RATE * (progress * 30.0 + 0.05).min(0.5 + 0.5 * (PI * progress).cos());
            self.optimiser.descend(
                &loss.unsqueeze(),
                &of_field.inner().mean().unsqueeze(),
                AdamStep { rate, max_norm: Some(1.0) },
            );
            self.step += 1;
        }
        let error = Some(self.optimiser.end_round()?).filter(|error| error.is_finite());
        error.ok_or_else(|| {
            Error::Diverged(format!(
                "training diverged: the loss is not finite by step {}",
                self.step
            ))
        })
    }
}
