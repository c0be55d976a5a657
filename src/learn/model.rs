//! A trained model, and using it.

use std::ops::Range;

use ndarray::{Array2, Axis};

use super::{Curve, Weights, paper, twin};
use crate::device::{Device, Workload};
use crate::error::{Result, ensure, invalid};
use crate::gauges::Conditioning;
use crate::ring::{Angles, Field, ReferenceFrame, Sensors};

/// Everything about a model but its networks' weights.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Description {
    angles: Angles,
    cells: usize,
    seed: u64,
    trained_on: String,
    /// What the training log said of itself.
    interval: Option<f64>,
    units: Option<String>,
    names: Option<Vec<String>>,
    frame: Option<ReferenceFrame>,
    curves: Vec<Curve>,
    #[serde(flatten)]
    recipe: Recipe,
}

/// What a recipe found out.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(untagged)]
pub enum TrainingReport<'a> {
    /// The default recipe's.
    Twin(&'a twin::Report),
    /// The paper's recipe's.
    Paper(&'a paper::Report),
}

/// How a model was trained.
#[derive(Clone, Copy, Debug)]
pub struct Training<'a> {
    /// What it found out.
    pub report: TrainingReport<'a>,
    /// The losses of each stage.
    pub curves: &'a [Curve],
    /// What is done to the gauges, where the recipe mends them.
    pub conditioning: Option<&'a Conditioning>,
    /// The time between the log's rows, where known.
    pub interval: Option<f64>,
}

impl Training<'_> {
    /// The name of its recipe.
    pub fn recipe(&self) -> &'static str {
        match self.report {
            TrainingReport::Paper(_) => "paper",
            TrainingReport::Twin(_) => "twin",
        }
    }
}

impl Description {
    pub(super) fn new(
        sensors: &Sensors,
        cells: usize,
        seed: u64,
        device: &Device,
        curves: Vec<Curve>,
        recipe: Recipe,
    ) -> Self {
        let (angles, trained_on) = (sensors.angles().clone(), device.to_string());
        Self {
            angles,
            cells,
            seed,
            trained_on,
            interval: sensors.interval(),
            units: sensors.units.clone(),
            names: sensors.names.clone(),
            frame: sensors.frame,
            curves,
            recipe,
        }
    }

    pub(crate) fn training(&self) -> Training<'_> {
        let (report, conditioning) = match &self.recipe {
            Recipe::Paper(fit) => (TrainingReport::Paper(&fit.report), None),
            Recipe::Twin(fit) => (TrainingReport::Twin(&fit.report), Some(&fit.conditioning)),
        };
        Training { report, conditioning, curves: &self.curves, interval: self.interval }
    }

    /// Fails if a log is known to differ in kind from the training log.
    fn check_fits(&self, sensors: &Sensors) -> Result<()> {
        let (theirs, ours) = (sensors.angles().degrees(), self.angles.degrees());
        let same = theirs.len() == ours.len()
            && theirs.iter().zip(ours).all(|(a, b)| (a - b).abs() < 1e-6);
        ensure!(same, "the log's sensors are not at the angles that the model was trained for");
        if let Some((theirs, ours)) = sensors.names.as_ref().zip(self.names.as_ref()) {
            ensure!(
                theirs == ours || !ours.iter().all(|name| theirs.contains(name)),
                "the log's columns are not in the order that the model was trained on: {}",
                ours.join(", ")
            );
        }
        if let Some((theirs, ours)) = sensors.interval().zip(self.interval) {
            ensure!(
                (theirs / ours - 1.0).abs() < 0.02,
                "the log's rows are {theirs} apart in time, but the model was trained on rows {ours} apart"
            );
        }
        if let Some((theirs, ours)) = sensors.units.as_ref().zip(self.units.as_ref()) {
            ensure!(theirs == ours, "the log is in {theirs}, but the model was trained on {ours}");
        }
        ensure!(
            sensors.frame.zip(self.frame).is_none_or(|(theirs, ours)| theirs == ours),
            "the log is not in the frame that the model was trained in"
        );
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(tag = "recipe", rename_all = "lowercase")]
pub(super) enum Recipe {
    Paper(paper::Fit),
    Twin(Box<twin::Fit>),
}

/// Rebuilds the ring from the sensors that it was trained for.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) description: Description,
    pub(crate) weights: Weights,
}

/// The ring at each row of a log, in the sensors' units.
#[derive(Clone, Debug, PartialEq)]
pub struct Reconstruction {
    /// The estimate: `lf` + `hf`.
    pub field: Field,
    /// The part that the cheap model explains: the waves.
    pub lf: Field,
    /// The rest.
    pub hf: Field,
    /// The standard deviation of the estimate's error, where the recipe gives one. ±1.645 of it is a
    /// 90% interval.
    pub std: Option<Field>,
    /// The estimate without the networks, where the recipe has one. It is a baseline.
    pub kriging: Option<Field>,
    /// The readings that it used: with the gauges' faults mended, and NaN for those left out.
    pub sensors: Sensors,
    /// For each row, whether the log is unlike anything in training there. Only the twin recipe can tell.
    pub unfamiliar: Vec<bool>,
}

/// What to rebuild of a log. The default is every row, causally. A row's result does not depend on
/// which others are asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The later rows that each may use. Any but 0 needs the twin recipe.
    pub look_ahead: usize,
    /// The rows, which may reach past the log's end.
    pub rows: Range<usize>,
    /// One row in this many of them is kept.
    pub stride: usize,
}

impl Default for Request {
    fn default() -> Self {
        Self { look_ahead: 0, rows: 0..usize::MAX, stride: 1 }
    }
}

impl Request {
    /// The rows that it asks for, in a log of `count`.
    pub fn chosen(&self, count: usize) -> impl ExactSizeIterator<Item = usize> + use<> {
        (self.rows.start..self.rows.end.min(count)).step_by(self.stride.max(1))
    }

    pub(super) fn includes(&self, row: usize) -> bool {
        self.rows.contains(&row) && (row - self.rows.start).is_multiple_of(self.stride)
    }
}

/// Consecutive rows of a reconstruction.
pub(super) struct Block {
    pub lf: Array2<f64>,
    pub hf: Array2<f64>,
    pub std: Option<Array2<f64>>,
    pub kriging: Option<Array2<f64>>,
    pub readings: Array2<f64>,
    pub unfamiliar: Vec<bool>,
}

impl Model {
    /// The sensors' angles, in the order of the log's columns.
    pub fn angles(&self) -> &Angles {
        &self.description.angles
    }

    /// Their names, if the training log had a header.
    pub fn names(&self) -> Option<&[String]> {
        self.description.names.as_deref()
    }

    /// The cells of a reconstruction. Cell i lies at 360·i/cells degrees.
    pub fn cells(&self) -> usize {
        self.description.cells
    }

    /// The seed that it was trained with.
    pub fn seed(&self) -> u64 {
        self.description.seed
    }

    /// The name of its recipe.
    pub fn recipe(&self) -> &'static str {
        self.training().recipe()
    }

    /// How it was trained.
    pub fn training(&self) -> Training<'_> {
        self.description.training()
    }

    /// The number of weights in its networks.
    pub fn parameter_count(&self) -> usize {
        self.weights.count()
    }

    /// Whether its reconstructions have error bars and a kriging baseline.
    pub(crate) fn is_twin(&self) -> bool {
        matches!(self.description.recipe, Recipe::Twin(_))
    }

    pub(super) fn twin_fit(&self, purpose: &str) -> Result<&twin::Fit> {
        match &self.description.recipe {
            Recipe::Twin(fit) => Ok(fit),
            Recipe::Paper(_) => Err(invalid!(
                "a model of the paper recipe cannot {purpose}; train one with the twin recipe"
            )),
        }
    }

    /// Starts rebuilding the ring a row at a time, on the CPU. Needs the twin recipe.
    pub fn stream(&self, look_ahead: usize) -> Result<twin::Stream> {
        twin::Stream::new(
            self,
            self.twin_fit("stream")?,
            Request { look_ahead, ..Request::default() },
            &Device::Cpu,
        )
    }

    /// Rebuilds the ring at every row of a log. No row depends on a later one.
    pub fn reconstruct(&self, sensors: &Sensors, device: &Device) -> Result<Reconstruction> {
        self.reconstruct_part(sensors, &Request::default(), device)
    }

    /// Rebuilds the rows that are asked for.
    pub fn reconstruct_part(
        &self,
        sensors: &Sensors,
        request: &Request,
        device: &Device,
    ) -> Result<Reconstruction> {
        let mut all: Option<Block> = None;
        self.blocks(sensors, request, device, &mut |block| {
            match &mut all {
                Some(all) => all.extend(block),
                None => all = Some(block),
            }
            Ok(())
        })?;
        Ok(all.expect("a request has a row").on_axes_of(sensors, request.chosen(sensors.rows())))
    }

    /// As [`Self::reconstruct_part`], but hands the rows to `sink` in order, a bounded block at a time.
    pub fn reconstruct_in_blocks(
        &self,
        sensors: &Sensors,
        request: &Request,
        device: &Device,
        mut sink: impl FnMut(Reconstruction) -> Result<()>,
    ) -> Result<()> {
        let mut rows = request.chosen(sensors.rows());
        self.blocks(sensors, request, device, &mut |block| {
            let count = block.lf.nrows();
            sink(block.on_axes_of(sensors, rows.by_ref().take(count)))
        })
    }

    /// About what rebuilding this many rows costs, for a choice of device.
    pub fn workload(&self, rows: usize) -> Workload {
        /// A core's seconds in the networks for one cell, and the dispatches for one row.
        const PACE: (f64, f64) = (4e-7, 0.5);
        Workload {
            core_seconds: (rows * self.cells()) as f64 * PACE.0,
            most_cores: usize::MAX,
            dispatches: rows as f64 * PACE.1,
        }
    }

    /// Fails if the log is not of the kind that it was trained on, or has none of the rows asked for.
    pub fn check(&self, sensors: &Sensors, request: &Request) -> Result<()> {
        self.description.check_fits(sensors)?;
        ensure!(request.stride > 0, "the stride must be at least 1");
        ensure!(request.chosen(sensors.rows()).len() > 0, "the sensor log has no rows to rebuild");
        Ok(())
    }

    fn blocks(
        &self,
        sensors: &Sensors,
        request: &Request,
        device: &Device,
        sink: &mut dyn FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        self.check(sensors, request)?;
        let mut deliver = |block: Block| {
            let is_finite = [&block.lf, &block.hf]
                .iter()
                .all(|part| part.fold(true, |all, value| all & value.is_finite()));
            ensure!(
                is_finite,
                "the log lies too far outside the readings that the model was trained on"
            );
            sink(block)
        };
        match &self.description.recipe {
            Recipe::Paper(fit) if request.look_ahead == 0 => {
                paper::reconstruct(self, fit, sensors, request, device, &mut deliver)
            }
            _ => twin::Stream::new(self, self.twin_fit("look ahead")?, request.clone(), device)?
                .run(sensors, &mut deliver),
        }
    }
}

/// Hands blocks to `sink` on this thread while others make the next, until `make` gives none.
pub(super) fn relay(
    mut make: impl FnMut() -> Result<Vec<Block>> + Send,
    sink: &mut dyn FnMut(Block) -> Result<()>,
) -> Result<()> {
    let mut ready = make()?;
    while !ready.is_empty() {
        let mut next = Ok(Vec::new());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| next = make());
            ready.into_iter().try_for_each(&mut *sink)
        })?;
        ready = next?;
    }
    Ok(())
}

impl Block {
    fn extend(&mut self, next: Self) {
        let parts =
            [(&mut self.lf, next.lf), (&mut self.hf, next.hf), (&mut self.readings, next.readings)];
        for (all, part) in parts
            .into_iter()
            .chain(self.std.as_mut().zip(next.std))
            .chain(self.kriging.as_mut().zip(next.kriging))
        {
            all.append(Axis(0), part.view()).expect("blocks are equally wide");
        }
        self.unfamiliar.extend(next.unfamiliar);
    }

    /// `rows` are its own, in the log.
    fn on_axes_of(self, log: &Sensors, rows: impl Iterator<Item = usize>) -> Reconstruction {
        let rows: Vec<_> = rows.collect();
        let sensors = log.with_readings(
            self.readings,
            log.times.as_ref().map(|times| rows.iter().map(|&row| times[row]).collect()),
        );
        Reconstruction {
            field: sensors.field(&self.lf + &self.hf),
            lf: sensors.field(self.lf),
            hf: sensors.field(self.hf),
            std: self.std.map(|std| sensors.field(std)),
            kriging: self.kriging.map(|kriging| sensors.field(kriging)),
            unfamiliar: self.unfamiliar,
            sensors,
        }
    }
}
