//! The default recipe: kriging, corrected by networks that are trained on twins of the engine.
//!
//! It needs only the log and the angles, in any frame, with gaps or dead sensors:
//!
//! 1. Fit a space-time covariance to the log, which also finds the waves.
//! 2. Measure the waves' profile, and match it with a sharp wave from a Koch sweep.
//! 3. Make twins: engines with such waves, which wander as the real ones do.
//! 4. Train networks on the twins' whole rings to correct what kriging gets wrong.
//! 5. Hide real sensors in turn, to weigh the correction and scale the error bars.

mod engine;
mod estimator;
mod features;
mod lessons;
mod library;
mod network;
mod profile;
mod stream;
mod validation;

use std::sync::Arc;

use rand::prelude::*;
use rayon::prelude::*;

use self::engine::Blueprint;
pub use self::estimator::Blend;
use self::estimator::Calibration;
use self::features::Setting;
use self::lessons::Workshop;
pub use self::library::PriorMatch;
use self::network::{Course, Ensemble};
use self::profile::Profile;
pub use self::stream::{MAX_LOOK_AHEAD, Row, Stream};
pub use self::validation::HiddenErrors;
use self::validation::Validation;
use super::limits::Limits;
use super::model::{Description, Recipe};
use super::scaling::Scaling;
use super::{Model, Progress, Weights};
use crate::device::Device;
use crate::error::{Result, ensure, invalid};
use crate::kriging::{self, GainCache, Process, TrainingLog};
pub use crate::kriging::{Alias, Direction, Family, Findings, Hints};
use crate::ops::burn_device;
use crate::ring::{Angles, Field, Sensors};

const MIN_ROWS: usize = 32;
const LIMITS: Limits = Limits { recipe: "twin", cells: 16..=4096, sensors: 720 };
/// The most sensors that [`suggest_angles`] places.
const MAX_PLACED: usize = 32;
/// A sensor with readings in less than this share of the rows counts as dead in training.
const LEAST_UPTIME: f64 = 0.2;
/// Rounds of the networks' training.
const ROUNDS: f64 = 100.0;

/// How to train.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// Decides the twins, the first weights and the batches.
    pub seed: u64,
    /// Cells around the rebuilt ring.
    pub cells: usize,
    /// What is known about the waves. It settles what the sensors cannot.
    pub hints: Hints,
    /// A field to take the sharp wave shapes from, in place of a Koch sweep.
    pub prior: Option<Field>,
    /// Multiplies the length of the networks' training.
    pub effort: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, cells: 100, hints: Hints::default(), prior: None, effort: 1.0 }
    }
}

/// What training found out.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Report {
    /// The waves.
    #[serde(flatten)]
    pub findings: Findings,
    /// The prior for the leading waves. `None` without waves.
    pub prior: Option<PriorMatch>,
    /// Columns of the log that were empty or constant, and so left out.
    pub dead_sensors: Vec<usize>,
    /// The errors at sensors that were hidden.
    pub hidden_rmse: HiddenErrors,
    /// How far those errors let the estimate move from kriging.
    pub blend: Blend,
}

/// What the recipe keeps beside its weights.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Fit {
    scaling: Scaling,
    process: Process,
    live: Vec<bool>,
    /// The value of each sensor that was constant in training. It still counts as no reading.
    stuck_at: Vec<Option<f64>>,
    calibration: Calibration,
    effort: f64,
    pub report: Report,
}

/// Trains on a log. One of over some tens of thousands of rows is sampled, so the time is bounded.
pub fn train(
    sensors: &Sensors,
    options: &Options,
    device: &Device,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Model, Report)> {
    let (angles, cells) = (sensors.angles(), options.cells);
    LIMITS.check(angles, cells)?;
    ensure!(
        options.effort > 0.0 && options.effort <= 100.0,
        "the effort must be above 0 and at most 100"
    );
    if let Some(count) = options.hints.count {
        let most = Process::top_for(cells) / 2;
        ensure!(
            (1..=most).contains(&count),
            "the number of waves must be from 1 to {most} on {cells} cells, not {count}"
        );
    }
    let (log, scaling) = prepare(sensors)?;
    let shapes = options.prior.as_ref().map_or_else(library::koch_shapes, library::shapes_of)?;
    let burn = burn_device(device)?;
    let mut rng = StdRng::seed_from_u64(options.seed);
    let mut curves = Vec::new();
    let mut stage = |stage, done, total, loss| {
        progress(Progress { stage, done, total, loss }.record(&mut curves))
    };

    stage("kriging", 0, 1, None);
    let (found, findings) = kriging::fit(&log, cells, options.hints);
    let process = found.hedged(&findings);
    let setting = Arc::new(Setting::new(&process, &findings, angles, cells));
    stage("kriging", 1, 1, None);

    stage("twins", 0, 1, None);
    let thinned = validation::folds(&log);
    std::iter::once(&log.live)
        .chain(&thinned)
        .par_bridge()
        .for_each(|live| setting.gains.prepare(live));
    let unhedged = if process == found {
        setting.gains.clone()
    } else {
        Arc::new(GainCache::new(&found, &log.angles))
    };
    let blueprint = |family: &Family| {
        let profile = Profile::measure(family, &found, &unhedged, &log, cells, setting.horizon);
        let priors = library::best_matches(&shapes, &profile.shape);
        Blueprint {
            family: family.clone(),
            priors,
            profile,
            diffusion: found.terms[family.term].diffusion(family.count),
        }
    };
    let blueprints: Vec<_> = findings.families.iter().map(blueprint).collect();
    let workshop = Workshop {
        setting: &setting,
        process: &process,
        blueprints: &blueprints,
        log: &log,
        thinned: &thinned,
    };
    let examples = workshop.examples(options.effort, &mut rng);
    let course = Course::new(examples, cells, &burn);
    stage("twins", 1, 1, None);

    let rounds = (ROUNDS * options.effort).ceil() as usize;
    stage("networks", 0, rounds, None);
    let ensemble = Ensemble::train(&course, rounds, &mut rng, |round, error| {
        stage("networks", round, rounds, Some(error))
    })?;

    let noise = process.noise.sqrt().min(log.noise_ceiling());
    let validation = Validation {
        setting: &setting,
        log: &log,
        ensemble: &ensemble,
        unit: course.unit(),
        noise,
        device: &burn,
    };
    let (calibration, hidden_rmse) = validation.calibrate(scaling.span)?;
    let weights = Weights::of(&ensemble)?;
    device.check()?;

    let prior = blueprints
        .first()
        .and_then(|leading| leading.priors.first())
        .map(|(_, source)| source.clone());
    let dead_sensors = (0..log.live.len()).filter(|&sensor| !log.live[sensor]).collect();
    let report = Report { findings, prior, dead_sensors, hidden_rmse, blend: calibration.blend };
    let first_reading = |sensor| {
        sensors.readings().column(sensor).into_iter().copied().find(|reading| !reading.is_nan())
    };
    let stuck_at = (0..log.live.len())
        .map(|sensor| first_reading(sensor).filter(|_| !log.live[sensor]))
        .collect();
    let fit = Fit {
        scaling,
        process,
        stuck_at,
        live: log.live,
        calibration,
        effort: options.effort,
        report: report.clone(),
    };
    let description =
        Description::new(sensors, cells, options.seed, device, curves, Recipe::Twin(Box::new(fit)));
    Ok((Model { description, weights }, report))
}

/// Finds the dead sensors, and scales the others' readings.
fn prepare(sensors: &Sensors) -> Result<(TrainingLog, Scaling)> {
    let (readings, rows) = (sensors.readings(), sensors.rows());
    ensure!(
        rows >= MIN_ROWS,
        "the sensor log has too few rows: {rows}, and training needs at least {MIN_ROWS}"
    );
    if let Some(((row, column), value)) =
        readings.indexed_iter().find(|(_, value)| value.is_infinite())
    {
        return Err(invalid!(
            "the sensor log has a non-finite value ({value}) at row {row}, column {column}, counted from 0"
        ));
    }
    let present = |sensor: usize| {
        readings.column(sensor).into_iter().copied().filter(|reading| !reading.is_nan())
    };
    let is_live = |sensor: usize| {
        let first = present(sensor).next();
        present(sensor).count() as f64 >= LEAST_UPTIME * rows as f64
            && present(sensor).any(|reading| Some(reading) != first)
    };
    let live: Vec<_> = (0..readings.ncols()).map(is_live).collect();
    let working = || (0..live.len()).filter(|&sensor| live[sensor]);
    ensure!(
        working().count() >= 2,
        "training needs at least two sensors that are neither empty nor constant, and the log has {}",
        working().count()
    );
    let scaling = Scaling::standard(|| working().flat_map(present))?;
    let log =
        TrainingLog::new(readings.view(), sensors.angles().radians(), live.clone(), |reading| {
            (reading - scaling.offset) / scaling.span
        });
    Ok((log, scaling))
}

/// Where to put sensors.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Placement {
    /// In the frame of the model's own sensors.
    pub angles: Angles,
    /// The RMSE that the best linear estimate is expected to have with them, in the sensors' units.
    pub expected_rmse: f64,
    /// The same for as many evenly spaced sensors.
    pub even_rmse: f64,
}

/// Angles for `count` sensors that minimise the expected error on the engine that `model` knows.
///
/// The error includes a small chance that the engine has another number of waves, so layouts that
/// could not tell are avoided.
pub fn suggest_angles(model: &Model, count: usize) -> Result<Placement> {
    let fit = model.twin_fit("suggest angles")?;
    ensure!(
        (1..=MAX_PLACED).contains(&count),
        "the count must be from 1 to {MAX_PLACED}, not {count}"
    );
    let (radians, errors) = kriging::place_sensors(&fit.process, count);
    let [expected_rmse, even_rmse] = errors.map(|error| fit.scaling.span * error.sqrt());
    let tenths = radians.iter().map(|angle| (10.0 * angle.to_degrees()).round() / 10.0);
    Ok(Placement { angles: Angles::new(tenths.collect())?, expected_rmse, even_rmse })
}
