//! The paper's recipe: its four stages in order, and its reconstruction.

mod baselines;
mod networks;
#[cfg(test)]
mod tests;
mod trainer;
mod windows;

use burn::module::Module;
use ndarray::{Array2, ArrayView2, Axis, s};
use rand::prelude::*;
use rayon::prelude::*;

pub(crate) use self::baselines::Baseline;
use self::networks::{HfNetwork, LfNetwork, Networks, Shred};
use self::trainer::{HfData, HfSchedule, Trainer};
use self::windows::{LAGS, Resident, Windows};
use crate::device::{Device, Workload};
use crate::error::{Result, ensure};
use crate::learn::layers::Builder;
use crate::learn::limits::Limits;
use crate::learn::request::{Block, Trained, relay};
use crate::learn::stages::generator;
use crate::learn::{Request, Scaling, Stages, Weights};
use crate::ops::{burn_device, download, upload};
use crate::ring::{Angles, Field, Sensors};

/// Enough for a few full windows, and for some of the prior's to be held out.
const MIN_ROWS: usize = LAGS + 7;
/// A longer log or prior is trained on a random choice of this many windows.
const MAX_WINDOWS: usize = 1024;
/// With these, the windows fit the 128 MiB that WebGPU guarantees for one buffer.
const LIMITS: Limits = Limits { recipe: "paper", cells: 4..=4096, sensors: 400 };
/// τ, as a multiple of the mean residual at the sensors.
const MAGNITUDE_LIMIT: f64 = 3.0;
/// The share of λ that fine-tuning keeps.
const FINE_SPARSITY: f64 = 0.1;
/// Rows that inference takes at a time: what fits a core's cache, and what fills a GPU.
const CPU_BLOCK_ROWS: usize = 32;
const GPU_BLOCK_ROWS: usize = 1024;
/// The rows that it makes while the last are being written.
const ROUND_ROWS: usize = 2048;

/// How to train. The defaults are the paper's.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// Decides the first weights, the batches and the dropout.
    pub seed: u64,
    /// The epochs of SHRED, the GAN, the HF network and its fine-tuning.
    pub epochs: [usize; 4],
    /// λ, the weight of the spectral regulariser. Fine-tuning uses a tenth of it.
    pub sparsity: f64,
    /// The windows in a step.
    pub batch: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, epochs: [300, 400, 500, 200], sparsity: 0.1, batch: 32 }
    }
}

impl Options {
    /// About what training costs, for a choice of device.
    pub fn workload(&self, sensors: &Sensors, cells: usize) -> Workload {
        const PRODUCTS_PER_CORE_SECOND: f64 = 3e10;
        const DISPATCHES_PER_STEP: f64 = 70.0;
        let windows = sensors.rows().clamp(1, MAX_WINDOWS) as f64;
        let epochs = (self.epochs[0] / 2 + self.epochs[2] + self.epochs[3]) as f64;
        let products = 3 * (LAGS * 128 * (6 * sensors.angles().count() + 128) + 320 * cells);
        Workload {
            core_seconds: epochs * windows * products as f64 / PRODUCTS_PER_CORE_SECOND,
            most_cores: 2,
            dispatches: epochs * (windows / self.batch.max(1) as f64).ceil() * DISPATCHES_PER_STEP,
            ..Workload::default()
        }
    }
}

/// What training found out.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Report {
    /// SHRED's RMSE on the last fifth of the prior, which it was not shown, with the prior scaled
    /// to [0, 1].
    pub prior_rmse: f64,
    /// The RMSE of LF + HF at the sensors on the training rows, in the sensors' units.
    pub sensor_rmse: f64,
    /// The five strongest wavenumbers of HF on the training rows, strongest first.
    pub hf_wavenumbers: Vec<usize>,
    /// The HF network's mean attention to each lag on the training rows, newest first.
    pub attention: Vec<f64>,
}

/// What the recipe keeps beside its weights.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fit {
    pub scaling: Scaling,
    /// k_c.
    pub cutoff: usize,
    pub epochs: [usize; 4],
    pub sparsity: f64,
    pub batch: usize,
    pub report: Report,
}

fn check(sensors: &Sensors, prior: &Field, options: &Options) -> Result<()> {
    ensure!(options.batch > 0, "a batch needs at least one window");
    LIMITS.check(sensors.angles(), prior.cells())?;
    ensure!(
        options.sparsity >= 0.0 && options.sparsity.is_finite(),
        "the sparsity weight must be 0 or more"
    );
    for (what, rows) in [("the sensor log", sensors.rows()), ("the prior", prior.rows())] {
        ensure!(
            rows >= MIN_ROWS,
            "{what} has too few rows: {rows}, and training needs at least {MIN_ROWS}"
        );
    }
    sensors.check_finite()?;
    prior.check_finite("the prior")
}

pub(crate) fn train(
    sensors: &Sensors,
    prior: &Field,
    options: &Options,
    device: &Device,
    stages: &mut Stages,
) -> Result<(Fit, Weights)> {
    check(sensors, prior, options)?;
    let (angles, cells) = (sensors.angles(), prior.cells());
    let mut fit = Fit {
        report: Report::default(),
        scaling: Scaling::min_max(sensors.readings().view(), "the sensor log")?,
        cutoff: angles.count() / 2,
        epochs: options.epochs,
        sparsity: options.sparsity,
        batch: options.batch,
    };
    let burn = burn_device(device)?;
    let mut rng = generator(options.seed, 0);
    let ends = choose_ends(LAGS - 1..sensors.rows(), &mut rng);
    let windows = Windows::new(fit.scaling.scale(sensors.readings().view()).view(), &ends, LAGS);
    let sampling = sampling_matrix(angles, cells);
    let fresh = Networks::new(&mut Builder { rng: &mut rng, device: &burn }, angles.count(), cells);
    let mut pipeline = Pipeline { stages, options, device: &burn, rng };

    let (lf, prior_rmse) =
        pipeline.train_lf(fresh.lf, &prior.regrid(cells, 0.0), sampling.view(), &windows)?;
    let lf_at_sensors =
        download(lf.forward(&windows.upload(&burn).all(), fit.cutoff))?.dot(&sampling);
    let residuals = &windows.current() - &lf_at_sensors;
    let data = HfData {
        embedded: windows.embed_residuals(lf_at_sensors).upload(&burn),
        residuals: upload(residuals.view(), &burn),
        sampling: upload(sampling.view(), &burn),
        cutoff: fit.cutoff,
        magnitude_limit: MAGNITUDE_LIMIT * f64::from(residuals.abs().mean().unwrap_or_default()),
    };
    let hf = pipeline.train_hf(fresh.hf, &data)?;

    let attention = download(hf.attention(&data.embedded.all()))?.mean_axis(Axis(0));
    let correction = download(hf.forward(&data.embedded.all(), None))?;
    fit.report = Report {
        prior_rmse,
        sensor_rmse: fit.scaling.span * rms(&(correction.dot(&sampling) - residuals)),
        hf_wavenumbers: Field::new(correction.mapv(f64::from)).leading_wavenumbers(5),
        attention: attention.iter().flatten().rev().map(|&weight| weight.into()).collect(),
    };
    Ok((fit, Weights::of(&Networks { lf, hf })?))
}

/// The four stages, in order.
struct Pipeline<'a, 'b> {
    stages: &'b mut Stages<'a>,
    options: &'b Options,
    device: &'b burn::tensor::Device,
    rng: StdRng,
}

impl Pipeline<'_, '_> {
    fn stage<M: Module>(
        &mut self,
        number: usize,
        network: M,
        work: impl FnOnce(&mut Trainer, M) -> Result<M>,
    ) -> Result<M> {
        let (rng, device, batch) =
            (generator(self.options.seed, number), self.device.clone(), self.options.batch);
        self.stages.train(network, |network, progress| {
            work(&mut Trainer { rng, device, batch, progress }, network)
        })
    }

    /// Stages 1 and 2. Also returns SHRED's RMSE on the rows of the prior that it was not shown.
    fn train_lf(
        &mut self,
        fresh: LfNetwork,
        prior: &Field,
        sampling: ArrayView2<f32>,
        real: &Windows,
    ) -> Result<(LfNetwork, f64)> {
        let (device, epochs) = (self.device, self.options.epochs);
        let states = Scaling::min_max(prior.values.view(), "the prior")?.scale(prior.values.view());
        let readings = states.dot(&sampling);
        let split = (prior.rows() * 4).div_ceil(5);
        let [(shown, shown_states), (held_out, held_out_states)] =
            [LAGS - 1..split, split..prior.rows()].map(|rows| {
                let ends = choose_ends(rows, &mut self.rng);
                (
                    Windows::new(readings.view(), &ends, LAGS).upload(device),
                    states.select(Axis(0), &ends),
                )
            });
        let shred = self.stage(1, fresh.shred, |trainer, shred| {
            trainer.fit_states(
                "SHRED",
                shred,
                Shred::forward,
                &shown,
                &upload(shown_states.view(), device),
                epochs[0],
            )
        })?;
        let encode = |windows: Resident| shred.encoder.forward(&windows.all(), None);
        let prior_rmse = rms(&(download(shred.decode(encode(held_out)))? - held_out_states));
        let generator = self.stage(2, fresh.generator, |trainer, generator| {
            trainer.fit_gan(generator, &encode(shown), &encode(real.upload(device)), epochs[1])
        })?;
        Ok((LfNetwork { shred, generator }, prior_rmse))
    }

    /// Stages 3 and 4.
    fn train_hf(&mut self, fresh: HfNetwork, data: &HfData) -> Result<HfNetwork> {
        let Options { epochs: [_, _, epochs, fine_epochs], sparsity, .. } = *self.options;
        let first = HfSchedule { stage: "HF", epochs, warm_up: epochs / 5, sparsity };
        let fine = HfSchedule {
            stage: "fine-tune",
            epochs: fine_epochs,
            warm_up: fine_epochs / 2,
            sparsity: FINE_SPARSITY * sparsity,
        };
        (3..).zip([first, fine]).try_fold(fresh, |network, (number, schedule)| {
            self.stage(number, network, |trainer, network| trainer.fit_hf(network, data, schedule))
        })
    }
}

pub(in crate::learn) fn reconstruct(
    model: Trained,
    fit: &Fit,
    sensors: &Sensors,
    request: &Request,
    device: &Device,
    sink: &mut dyn FnMut(Block) -> Result<()>,
) -> Result<()> {
    LIMITS.check(model.angles, model.cells)?;
    sensors.check_finite()?;
    let burn = burn_device(device)?;
    let mut builder = Builder { rng: &mut StdRng::seed_from_u64(0), device: &burn };
    let networks =
        model.weights.load_into(Networks::new(&mut builder, model.angles.count(), model.cells))?;
    let sampling = sampling_matrix(model.angles, model.cells);

    let block = |ends: &[usize]| {
        let history = ends[0].saturating_sub(LAGS - 1);
        let readings =
            fit.scaling.scale(sensors.readings().slice(s![history..=ends[ends.len() - 1], ..]));
        let windows = Windows::new(
            readings.view(),
            &Vec::from_iter(ends.iter().map(|end| end - history)),
            LAGS,
        );
        let lf = download(networks.lf.forward(&windows.upload(&burn).all(), fit.cutoff))?;
        let hf = download(
            networks
                .hf
                .forward(&windows.embed_residuals(lf.dot(&sampling)).upload(&burn).all(), None),
        )?;
        Ok(Block {
            lf: fit.scaling.restore(lf.view()),
            hf: fit.scaling.restore_difference(hf.view()),
            std: None,
            kriging: None,
            readings: sensors.readings().select(Axis(0), ends),
            unfamiliar: vec![false; ends.len()],
        })
    };
    let rows = if matches!(device, Device::Cpu) { CPU_BLOCK_ROWS } else { GPU_BLOCK_ROWS };
    let ends = Vec::from_iter(request.chosen(sensors.rows()));
    let mut rounds = ends.chunks(ROUND_ROWS.max(rows * rayon::current_num_threads()));
    let round = || {
        let blocks = rounds.next().unwrap_or_default().par_chunks(rows).map(block).collect();
        device.check().and(blocks)
    };
    relay(round, sink)
}

fn sampling_matrix(angles: &Angles, cells: usize) -> Array2<f32> {
    angles.sampling_matrix(cells).mapv(|weight| weight as f32)
}

/// The rows at which training windows end.
fn choose_ends(rows: std::ops::Range<usize>, rng: &mut StdRng) -> Vec<usize> {
    if rows.len() <= MAX_WINDOWS { rows.collect() } else { rows.sample(rng, MAX_WINDOWS) }
}

fn rms(errors: &Array2<f32>) -> f64 {
    (errors.iter().map(|&error| f64::from(error).powi(2)).sum::<f64>() / errors.len() as f64).sqrt()
}
