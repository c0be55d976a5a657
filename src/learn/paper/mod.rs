//! The recipe of the Cheap2Rich paper: SHRED trained on a prior, a latent GAN, and a spectrally
//! sparse correction trained on the sensors.
//!
//! It expects many sensors that ride with the waves, and a prior in that same frame.

mod baselines;
mod networks;
mod stages;
#[cfg(test)]
mod tests;
mod windows;

use ndarray::{Array2, ArrayView2, Axis, s};
use rand::prelude::*;

pub(crate) use self::baselines::Baseline;
use self::networks::{HfNetwork, LfNetwork, Networks, Shred};
use self::stages::{HfLesson, HfSchedule, Trainer};
use self::windows::{LAGS, Windows};
use super::layers::Builder;
use super::limits::Limits;
use super::model::{Block, Description, Recipe};
use super::scaling::Scaling;
use super::{Model, Progress, Request, Weights};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::ops::{burn_device, download, upload};
use crate::ring::{Angles, Field, Sensors};

/// Enough for a few full windows, and for some of the prior's to be held out.
const MIN_ROWS: usize = LAGS + 7;
/// A longer log or prior is trained on a random choice of this many windows.
const MAX_WINDOWS: usize = 1024;
/// With these, the windows fit the 128 MiB that WebGPU guarantees for one buffer.
const LIMITS: Limits = Limits { recipe: "paper", cells: 4..=4096, sensors: 400 };
/// Rows that inference takes at a time.
const BLOCK_ROWS: usize = 128;

/// How to train. The defaults are the paper's.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// Decides the first weights, the batches and the dropout.
    pub seed: u64,
    /// The epochs of SHRED, the GAN, the HF network and its fine-tuning.
    pub epochs: [usize; 4],
    /// λ, the weight of the spectral regulariser. Fine-tuning uses a tenth of it.
    pub sparsity: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, epochs: [300, 400, 500, 200], sparsity: 0.1 }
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
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Fit {
    scaling: Scaling,
    /// k_c.
    cutoff: usize,
    epochs: [usize; 4],
    sparsity: f64,
    pub report: Report,
}

/// Trains on every row of `sensors`. Reconstructions will have the cells of `prior`.
pub fn train(
    sensors: &Sensors,
    prior: &Field,
    options: &Options,
    device: &Device,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Model, Report)> {
    let (angles, cells) = (sensors.angles(), prior.cells());
    LIMITS.check(angles, cells)?;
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
    prior.check_finite("the prior")?;
    let mut fit = Fit {
        report: Report::default(),
        scaling: Scaling::min_max(sensors.readings().view(), "the sensor log")?,
        cutoff: angles.count() / 2,
        epochs: options.epochs,
        sparsity: options.sparsity,
    };
    let mut curves = Vec::new();
    let mut trainer = Trainer {
        rng: StdRng::seed_from_u64(options.seed),
        device: burn_device(device)?,
        progress: &mut |round| progress(round.record(&mut curves)),
    };
    let ends = choose_ends(LAGS - 1..sensors.rows(), &mut trainer.rng);
    let windows = Windows::new(fit.scaling.scale(sensors.readings().view()).view(), &ends);
    let sampling = sampling_matrix(angles, cells);

    let (lf, prior_rmse) =
        train_lf(&mut trainer, &prior.regrid(cells, 0.0), sampling.view(), &windows, &fit)?;
    let lf_at_sensors =
        download(lf.forward(windows.upload(&trainer.device), fit.cutoff))?.dot(&sampling);
    let residuals = &windows.current() - &lf_at_sensors;
    let lesson = HfLesson {
        embedded: windows.embed_residuals(lf_at_sensors.view()).upload(&trainer.device),
        residuals: upload(residuals.view(), &trainer.device),
        sampling: upload(sampling.view(), &trainer.device),
        cutoff: fit.cutoff,
        magnitude_limit: 3.0 * f64::from(residuals.abs().mean().unwrap_or_default()),
    };
    let hf = train_hf(&mut trainer, &lesson, &fit)?;

    let attention = download(hf.attention(lesson.embedded.clone(), None))?.mean_axis(Axis(0));
    let correction = download(hf.forward(lesson.embedded, None))?;
    let report = Report {
        prior_rmse,
        sensor_rmse: fit.scaling.span * rms(&(correction.dot(&sampling) - residuals)),
        hf_wavenumbers: Field::new(correction.mapv(f64::from)).leading_wavenumbers(5),
        attention: attention.iter().flatten().rev().map(|&weight| weight.into()).collect(),
    };
    fit.report = report.clone();
    let weights = Weights::of(&Networks { lf, hf })?;
    device.check()?;
    let description =
        Description::new(sensors, cells, options.seed, device, curves, Recipe::Paper(fit));
    Ok((Model { description, weights }, report))
}

/// Stages 1 and 2. Also returns SHRED's RMSE on the rows of the prior that it was not shown.
fn train_lf(
    trainer: &mut Trainer,
    prior: &Field,
    sampling: ArrayView2<f32>,
    real: &Windows,
    fit: &Fit,
) -> Result<(LfNetwork, f64)> {
    let device = trainer.device.clone();
    let states = Scaling::min_max(prior.values.view(), "the prior")?.scale(prior.values.view());
    let readings = states.dot(&sampling);
    let split = (prior.rows() * 4).div_ceil(5);
    let [(shown, shown_states), (held_out, held_out_states)] =
        [LAGS - 1..split, split..prior.rows()].map(|rows| {
            let ends = choose_ends(rows, &mut trainer.rng);
            (Windows::new(readings.view(), &ends).upload(&device), states.select(Axis(0), &ends))
        });

    let fresh = Shred::new(&mut trainer.builder(), sampling.ncols(), prior.cells());
    let shred = trainer.fit_states(
        "SHRED",
        fresh,
        Shred::forward,
        &shown,
        &upload(shown_states.view(), &device),
        fit.epochs[0],
    )?;
    let encode = |windows| shred.encoder.forward(windows, None);
    let prior_rmse = rms(&(download(shred.decode(encode(held_out)))? - held_out_states));
    let generator =
        trainer.fit_gan(&encode(shown), &encode(real.upload(&device)), fit.epochs[1])?;
    Ok((LfNetwork { shred, generator }, prior_rmse))
}

/// Stages 3 and 4.
fn train_hf(trainer: &mut Trainer, lesson: &HfLesson, fit: &Fit) -> Result<HfNetwork> {
    let [cells, sensors] = lesson.sampling.dims();
    let [_, _, epochs, fine_epochs] = fit.epochs;
    let first = HfSchedule { stage: "HF", epochs, warm_up: epochs / 5, sparsity: fit.sparsity };
    let fine = HfSchedule {
        stage: "fine-tune",
        epochs: fine_epochs,
        warm_up: fine_epochs / 2,
        sparsity: 0.1 * fit.sparsity,
    };
    let fresh = HfNetwork::new(&mut trainer.builder(), sensors, cells);
    [first, fine]
        .into_iter()
        .try_fold(fresh, |network, schedule| trainer.fit_hf(network, lesson, schedule))
}

pub(super) fn reconstruct(
    model: &Model,
    fit: &Fit,
    sensors: &Sensors,
    request: &Request,
    device: &Device,
    sink: &mut dyn FnMut(Block) -> Result<()>,
) -> Result<()> {
    LIMITS.check(model.angles(), model.cells())?;
    sensors.check_finite()?;
    let burn = burn_device(device)?;
    let mut builder = Builder { rng: &mut StdRng::seed_from_u64(0), device: &burn };
    let networks = model.weights.load_into(Networks::new(
        &mut builder,
        model.angles().count(),
        model.cells(),
    ))?;
    let sampling = sampling_matrix(model.angles(), model.cells());

    for ends in Vec::from_iter(request.chosen(sensors.rows())).chunks(BLOCK_ROWS) {
        let history = ends[0].saturating_sub(LAGS - 1);
        let readings =
            fit.scaling.scale(sensors.readings().slice(s![history..=ends[ends.len() - 1], ..]));
        let windows =
            Windows::new(readings.view(), &Vec::from_iter(ends.iter().map(|end| end - history)));
        let lf = download(networks.lf.forward(windows.upload(&burn), fit.cutoff))?;
        let embedded = windows.embed_residuals(lf.dot(&sampling).view());
        let hf = download(networks.hf.forward(embedded.upload(&burn), None))?;
        device.check()?;
        sink(Block {
            lf: fit.scaling.restore(lf.view()),
            hf: fit.scaling.restore_difference(hf.view()),
            std: None,
            kriging: None,
            readings: sensors.readings().select(Axis(0), ends),
            unfamiliar: vec![false; ends.len()],
        })?;
    }
    Ok(())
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
