//! A trained model, and using it.

use ndarray::{Array2, Axis};

use super::{Curve, Weights, paper, twin};
use crate::device::Device;
use crate::error::{Result, ensure, invalid};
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
            frame: sensors.frame,
            curves,
            recipe,
        }
    }

    pub(crate) fn training(&self) -> Training<'_> {
        let report = match &self.recipe {
            Recipe::Paper(fit) => TrainingReport::Paper(&fit.report),
            Recipe::Twin(fit) => TrainingReport::Twin(&fit.report),
        };
        Training { report, curves: &self.curves, interval: self.interval }
    }

    /// Fails if a log is known to differ in kind from the training log.
    fn check_fits(&self, sensors: &Sensors) -> Result<()> {
        let (theirs, ours) = (sensors.angles().degrees(), self.angles.degrees());
        let same = theirs.len() == ours.len()
            && theirs.iter().zip(ours).all(|(a, b)| (a - b).abs() < 1e-6);
        ensure!(same, "the log's sensors are not at the angles that the model was trained for");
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
}

/// Consecutive rows of a reconstruction.
pub(super) struct Block {
    pub lf: Array2<f64>,
    pub hf: Array2<f64>,
    pub std: Option<Array2<f64>>,
    pub kriging: Option<Array2<f64>>,
}

impl Model {
    /// The sensors' angles, in the order of the log's columns.
    pub fn angles(&self) -> &Angles {
        &self.description.angles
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
        twin::Stream::new(self, self.twin_fit("stream")?, look_ahead, &Device::Cpu)
    }

    /// Rebuilds the ring at every row of a log. No row depends on a later one.
    pub fn reconstruct(&self, sensors: &Sensors, device: &Device) -> Result<Reconstruction> {
        self.reconstruct_ahead(sensors, 0, device)
    }

    /// Rebuilds the ring at every row of a log, each from `look_ahead` later rows too. Any but 0
    /// needs the twin recipe.
    pub fn reconstruct_ahead(
        &self,
        sensors: &Sensors,
        look_ahead: usize,
        device: &Device,
    ) -> Result<Reconstruction> {
        let blank = || Array2::zeros((0, self.cells()));
        let mut all = Block {
            lf: blank(),
            hf: blank(),
            std: self.is_twin().then(blank),
            kriging: self.is_twin().then(blank),
        };
        self.reconstruct_in_blocks(sensors, look_ahead, device, |block| {
            let parts = [(&mut all.lf, block.lf), (&mut all.hf, block.hf)]
                .into_iter()
                .chain(all.std.as_mut().zip(block.std))
                .chain(all.kriging.as_mut().zip(block.kriging));
            parts.for_each(|(all, part)| {
                all.append(Axis(0), part.values.view()).expect("blocks have the model's cells")
            });
            Ok(())
        })?;
        Ok(all.on_axes_of(sensors))
    }

    /// As [`Self::reconstruct_ahead`], but hands the rows to `sink` in order, a bounded block at a time.
    pub fn reconstruct_in_blocks(
        &self,
        sensors: &Sensors,
        look_ahead: usize,
        device: &Device,
        mut sink: impl FnMut(Reconstruction) -> Result<()>,
    ) -> Result<()> {
        self.description.check_fits(sensors)?;
        ensure!(sensors.rows() > 0, "the sensor log has no rows");
        let mut done = 0;
        let mut deliver = |block: Block| {
            let rows = done..done + block.lf.nrows();
            let finite = block.lf.iter().chain(&block.hf).all(|value| value.is_finite());
            ensure!(
                finite,
                "rows {rows:?} of the log lie too far outside the readings that the model was trained on"
            );
            done = rows.end;
            sink(block.on_axes_of(&sensors.slice_rows(rows)))
        };
        match &self.description.recipe {
            Recipe::Paper(fit) if look_ahead == 0 => {
                paper::reconstruct(self, fit, sensors, device, &mut deliver)
            }
            _ => twin::Stream::new(self, self.twin_fit("look ahead")?, look_ahead, device)?
                .run(sensors, &mut deliver),
        }
    }
}

impl Block {
    fn on_axes_of(self, sensors: &Sensors) -> Reconstruction {
        Reconstruction {
            field: sensors.field(&self.lf + &self.hf),
            lf: sensors.field(self.lf),
            hf: sensors.field(self.hf),
            std: self.std.map(|std| sensors.field(std)),
            kriging: self.kriging.map(|kriging| sensors.field(kriging)),
        }
    }
}
