//! Training a model, in memory or with checkpoints that it resumes from.

use super::checkpoints::Checkpoints;
use crate::analysis::{self, Analysis, Hints};
use crate::device::{Device, DeviceChoice};
use crate::error::{Error, Result, require};
use crate::gauges::Calibration;
use crate::io::{self, Kind, Output};
use crate::koch::{Quantity, Solver};
use crate::learn::{
    Kept, Method, Model, StageStore, Stages, check_effort, koch_prior, paper, twin,
};
use crate::progress::{Event, Monitor};
use crate::ring::{Field, Sensors, Window};

/// The paper's engine has this many waves.
const PAPER_WAVES: usize = 3;

crate::words::words! {
    /// A way to train.
    pub enum Recipe: "recipe" {
        /// Kriging, corrected by networks that are trained on synthetic engines. For any sensors.
        Twin = "twin",
        /// The published method, for many co-rotating sensors.
        Paper = "paper",
    }
}

/// How to [`train`].
#[derive(Clone, Debug, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainSettings {
    /// The rows to train on.
    #[command(flatten)]
    pub window: Window,
    /// Cells around the rebuilt ring. By default 100, or the prior's for the paper recipe.
    #[arg(long)]
    pub cells: Option<usize>,
    /// twin, for any sensors; or paper, the published method, for many co-rotating ones.
    #[arg(long, default_value = "twin")]
    pub recipe: Recipe,
    /// A field from the cheap model, in place of Koch runs.
    #[arg(skip)]
    #[serde(skip)]
    pub prior: Option<Field>,
    /// An analysis of the same rows, in place of the one that the twin recipe would make.
    #[arg(skip)]
    #[serde(skip)]
    pub analysis: Option<Analysis>,
    /// What the sensors measure: pressure, temperature, density, velocity or progress. By default the
    /// better of the first two, or temperature for the paper recipe.
    #[arg(long)]
    pub quantity: Option<Quantity>,
    /// What is known about the waves.
    #[command(flatten)]
    pub hints: Hints,
    /// Decides everything random in training.
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Multiplies the length of training; below 1 for a quick look.
    #[arg(long, default_value_t = 1.0, allow_hyphen_values = true)]
    pub effort: f64,
    /// The windows in a step of the paper recipe. By default 32.
    #[arg(long, value_name = "N")]
    pub batch: Option<usize>,
    /// Discard an unfinished training at the output, in place of resuming it.
    #[arg(long)]
    pub restart: bool,
    /// What is known about the gauges.
    #[command(flatten)]
    pub calibration: Calibration,
    /// Where to compute.
    #[arg(skip)]
    pub device: DeviceChoice,
}

crate::words::defaults!(TrainSettings);

/// Trains a model on a log.
pub fn train(log: &Sensors, settings: &TrainSettings, monitor: &mut dyn Monitor) -> Result<Model> {
    let log = settings.window.of(log)?;
    let (method, remark) = settings.method(&log, monitor)?;
    let device = settings.device.open_for(method.workload(&log), None, monitor)?;
    let model = Model::train_watched(&log, &method, &device, monitor)?;
    remark.map_or(Ok(()), |remark| monitor.tell(Event::Note(remark))).map(|()| model)
}

/// As [`train`], into a file. Finished stages wait in `OUTPUT.parts`, so the same call resumes after
/// any interruption, and gives the same model.
pub fn train_to(
    log: &Sensors,
    settings: &TrainSettings,
    output: &Output,
    monitor: &mut dyn Monitor,
) -> Result<Model> {
    let log = settings.window.of(log)?;
    let (method, remark) = settings.method(&log, monitor)?;
    let (checkpoints, job) =
        (Checkpoints::open(output, Kind::Model, settings.restart)?, checksum(&log, &method));
    let (kept, damaged) =
        checkpoints.read("stage", |path| Ok(io::read_weights::<Label>(path)?.0))?;
    let started_on =
        kept.first().filter(|label| label.job == job).map(|label| label.device.clone());
    let device = settings.device.open_for(method.workload(&log), started_on.clone(), monitor)?;
    match kept.len() {
        0 => {}
        done if started_on == Some(device.fingerprint()) => {
            monitor.step(format!("resuming after {done} finished stages"))?
        }
        _ => return Err(checkpoints.refusal("job with other data, settings or device")),
    }
    Checkpoints::forget(&damaged, monitor)?;
    let mut store = Folder { checkpoints, job, device: device.fingerprint() };
    let mut progress = |round| monitor.tell(Event::Training(round));
    let trained = Model::train(&log, &method, &device, Stages::new(&mut store, &mut progress));
    let written = trained
        .and_then(|model| io::write_model(&store.checkpoints.output, &model).map(|()| model));
    // Any other failure would only come again.
    if !matches!(written, Err(Error::Device(_) | Error::File { .. } | Error::Cancelled)) {
        store.checkpoints.discard()?;
    }
    let model = written?;
    remark.map_or(Ok(()), |remark| monitor.tell(Event::Note(remark))).map(|()| model)
}

impl TrainSettings {
    /// Also gives what the user must be told about the model.
    fn method(&self, log: &Sensors, monitor: &mut dyn Monitor) -> Result<(Method, Option<String>)> {
        let Self { seed, hints, quantity, calibration, prior, analysis, effort, .. } = self.clone();
        let cells = self.cells.unwrap_or(twin::Options::default().cells);
        require(
            (4..=4096).contains(&cells),
            "cells",
            format!("must be from 4 to 4096, not {cells}"),
        )?;
        require(prior.is_none() || quantity.is_none(), "quantity", "cannot be used with `prior`")?;
        check_effort(effort)?;
        if self.recipe == Recipe::Twin {
            require(self.batch.is_none(), "batch", "is only for the paper recipe")?;
            let options = twin::Options {
                seed,
                cells,
                hints,
                prior,
                quantity,
                calibration,
                effort,
                analysis,
            };
            return Ok((Method::Twin(Box::new(options)), None));
        }
        require(calibration == Calibration::default(), "recipe", "must be twin to correct gauges")?;
        require(analysis.is_none(), "analysis", "is only for the twin recipe")?;
        require(
            hints.direction.is_none(),
            "direction",
            "means nothing to the paper recipe, whose waves stand still",
        )?;
        let mut remark = None;
        let prior = match prior {
            Some(prior) if self.cells.is_some() && cells != prior.cells() => {
                prior.check_finite("the prior")?;
                monitor.step(format!(
                    "interpolating the prior from {} cells to {cells}",
                    prior.cells()
                ))?;
                prior.regrid(cells, 0.0)
            }
            Some(prior) => prior,
            None => {
                let quantity = quantity.unwrap_or(Quantity::Temperature);
                let waves;
                (waves, remark) = hints.count.map_or_else(|| count_in(log), |count| (count, None));
                koch_prior(&mut Solver::new(&Device::Cpu), quantity, waves, cells)?
            }
        };
        let usual = paper::Options::default();
        let epochs = usual.epochs.map(|epochs| (epochs as f64 * effort).ceil() as usize);
        let batch = self.batch.unwrap_or(usual.batch);
        Ok((
            Method::Paper(paper::Options { seed, epochs, batch, ..usual }, Box::new(prior)),
            remark,
        ))
    }
}

/// The waves that the paper recipe's prior should have: those that the log shows, or else the paper's.
fn count_in(log: &Sensors) -> (usize, Option<String>) {
    let found = analysis::analyze(log, &Default::default()).ok();
    match found.and_then(|found| found.modes.into_iter().next()) {
        Some(mode) if mode.frequency == 0.0 => (mode.count, None),
        Some(mode) if !mode.ambiguous => (
            mode.count,
            Some(format!(
                "{} pass these sensors, and the paper recipe is for sensors that turn with the waves; the twin recipe is for these",
                mode.waves()
            )),
        ),
        _ => (
            PAPER_WAVES,
            Some(format!(
                "the log does not settle its number of waves, so the prior has {PAPER_WAVES}; `count` gives another"
            )),
        ),
    }
}

/// Of all that decides the model but the device.
fn checksum(log: &Sensors, method: &Method) -> u32 {
    let prior = match method {
        Method::Twin(options) => options.prior.as_ref(),
        Method::Paper(_, prior) => Some(&**prior),
    };
    let mut hasher = crc32fast::Hasher::new();
    // Arrays print only their ends, so their values are added in full.
    let settings = (env!("CARGO_PKG_VERSION"), method, log.angles(), log.interval(), log.frame);
    hasher.update(format!("{settings:?}").as_bytes());
    for values in prior.map(|prior| &prior.values).into_iter().chain([log.readings()]) {
        hasher.update(bytemuck::cast_slice(
            values.as_standard_layout().as_slice().unwrap_or_default(),
        ));
    }
    hasher.finalize()
}

/// What a kept stage says of itself.
#[derive(serde::Serialize, serde::Deserialize)]
struct Label {
    job: u32,
    device: String,
    findings: String,
}

struct Folder {
    checkpoints: Checkpoints,
    job: u32,
    device: String,
}

impl StageStore for Folder {
    fn recall(&mut self, stage: usize) -> Result<Option<Kept>> {
        let path = self.checkpoints.part(stage, "stage").path().to_owned();
        path.exists()
            .then(|| {
                io::read_weights(&path)
                    .map(|(label, weights): (Label, _)| (label.findings, weights))
            })
            .transpose()
    }

    fn keep(&mut self, stage: usize, (findings, weights): &Kept) -> Result<()> {
        let label =
            Label { job: self.job, device: self.device.clone(), findings: findings.clone() };
        io::write_weights(&self.checkpoints.part(stage, "stage"), &label, weights)
    }
}
