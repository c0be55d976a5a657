//! The default recipe: kriging, corrected by networks that are trained on twins of the engine.
//!
//! It needs only the log and the angles, in any frame, with gaps or dead sensors. It mends the gauges'
//! faults, finds the steady stretches, and then for each mode of the engine takes these steps:
//!
//! 1. Fit a space-time covariance to the log, which also finds the waves.
//! 2. Measure the waves' profile, and match it with a sharp wave from a Koch sweep.
//! 3. Make twins: engines with such waves, which wander as the real ones do.
//! 4. Train networks on the twins' whole rings to correct what kriging gets wrong.
//! 5. Hide real sensors in turn, to weigh the correction and scale the error bars.

mod engine;
mod estimator;
mod expert;
mod features;
mod lessons;
mod library;
mod network;
mod plan;
mod profile;
mod stream;
mod validation;

use std::ops::Range;

pub use self::estimator::Blend;
use self::expert::{Expert, School};
pub use self::library::PriorMatch;
use self::network::Networks;
pub use self::stream::{MAX_LOOK_AHEAD, Row, Stream};
pub use self::validation::HiddenErrors;
use super::limits::Limits;
use super::model::{Description, Recipe};
use super::stages::generator;
use super::{Model, Progress, Stages, Weights};
use crate::analysis::{self, Alias, Hints};
use crate::device::{Device, Workload};
use crate::error::{Result, ensure};
use crate::gauges::{Calibration, Conditioning};
use crate::koch::Quantity;
use crate::kriging::{self, Process};
pub use crate::kriging::{Family, Findings};
use crate::ops::burn_device;
use crate::ring::{Angles, Field, ReferenceFrame, Sensors};

const MIN_ROWS: usize = 32;
const LIMITS: Limits = Limits { recipe: "twin", cells: 16..=4096, sensors: 720 };
/// The most sensors that [`suggest_angles`] places.
const MAX_PLACED: usize = 32;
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
    /// What the sensors measure, and so which of that sweep's fields is used. Unset, the better of
    /// temperature and pressure.
    pub quantity: Option<Quantity>,
    /// What is known about the gauges.
    pub calibration: Calibration,
    /// Multiplies the length of the networks' training.
    pub effort: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            cells: 100,
            hints: Hints::default(),
            prior: None,
            quantity: None,
            calibration: Calibration::default(),
            effort: 1.0,
        }
    }
}

impl Options {
    /// About what training one mode costs, for a choice of device.
    pub fn workload(&self) -> Workload {
        network::workload(self.cells, self.effort)
    }
}

/// What training found out about the mode that fills most of the log.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Report {
    /// The waves.
    #[serde(flatten)]
    pub findings: Findings,
    /// Faster waves that rows at this rate would show as they do the leading ones, in revolutions a
    /// second where the log has a time base. The rebuilt rows are the same for each.
    pub frame_rate_aliases: Vec<Alias>,
    /// The rows that it was learned from.
    pub rows: Range<usize>,
    /// The prior for the leading waves. `None` without waves.
    pub prior: Option<PriorMatch>,
    /// Columns of the log that were empty or constant, and so left out.
    pub dead_sensors: Vec<usize>,
    /// The errors at sensors that were hidden.
    pub hidden_rmse: HiddenErrors,
    /// How far those errors let the estimate move from kriging.
    pub blend: Blend,
    /// The same for up to two more modes. A reconstruction uses whichever fits the last few waves.
    pub other_modes: Vec<Report>,
}

impl Report {
    /// This mode, and then the others.
    pub fn modes(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.other_modes)
    }
}

/// What the recipe keeps beside its weights.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Fit {
    pub conditioning: Conditioning,
    /// One for each of the report's modes.
    experts: Vec<Expert>,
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
    train_in_stages(sensors, options, device, Stages::new(&mut (), progress))
}

pub(crate) fn train_in_stages(
    sensors: &Sensors,
    options: &Options,
    device: &Device,
    mut stages: Stages,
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
    let rows = sensors.rows();
    ensure!(
        rows >= MIN_ROWS,
        "the sensor log has too few rows: {rows}, and training needs at least {MIN_ROWS}"
    );
    sensors.check_no_infinities()?;

    // A log that cannot be analysed is used whole, and any fault in it is named further on.
    let analysis = (sensors.frame != Some(ReferenceFrame::Waves))
        .then(|| options.calibration.apply(sensors.clone()))
        .transpose()?;
    let analysis = analysis.and_then(|log| {
        analysis::analyze(&log, &analysis::Options { hints: options.hints, ..Default::default() })
            .ok()
    });
    let mut conditioning =
        Conditioning::estimate(sensors, analysis.as_ref(), &options.calibration)?;
    let [readings, clipped] = conditioning.apply(sensors.readings().view());
    let school = School {
        readings: readings.view(),
        clipped: clipped.view(),
        conditioning: &conditioning,
        angles,
        options,
        shapes: options
            .prior
            .as_ref()
            .map_or_else(|| library::koch_shapes(options.quantity), library::shapes_of)?,
        device: burn_device(device)?,
    };
    let syllabi = plan::syllabi(analysis.as_ref(), readings.view(), options.hints);
    let taught = syllabi
        .into_iter()
        .enumerate()
        .map(|(mode, syllabus)| school.teach(syllabus, generator(options.seed, mode), &mut stages));
    let (experts, mut reports, modes): (_, Vec<_>, _) = taught.collect::<Result<_>>()?;
    let weights = Weights::of(&Networks { modes })?;
    device.check()?;

    let report = Report { other_modes: reports.split_off(1), ..reports.remove(0) };
    let fit = Fit { conditioning, experts, effort: options.effort, report: report.clone() };
    let description = Description::new(
        sensors,
        cells,
        options.seed,
        device,
        stages.curves,
        Recipe::Twin(Box::new(fit)),
    );
    Ok((Model { description, weights }, report))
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
    let fit = &model.twin_fit("suggest angles")?.experts[0];
    ensure!(
        (1..=MAX_PLACED).contains(&count),
        "the count must be from 1 to {MAX_PLACED}, not {count}"
    );
    let (radians, errors) = kriging::place_sensors(&fit.process, count);
    let [expected_rmse, even_rmse] = errors.map(|error| fit.scaling.span * error.sqrt());
    let tenths = radians.iter().map(|angle| (10.0 * angle.to_degrees()).round() / 10.0);
    Ok(Placement { angles: Angles::new(tenths.collect())?, expected_rmse, even_rmse })
}
