//! A trained model, and using it.

use ndarray::{Array2, Axis};

use super::{Weights, paper};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::ring::{Angles, Field, Sensors};

/// Everything about a model but its networks' weights.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Description {
    pub(super) angles: Angles,
    pub(super) cells: usize,
    pub(super) seed: u64,
    pub(super) trained_on: String,
    #[serde(flatten)]
    pub(super) recipe: Recipe,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(tag = "recipe", rename_all = "lowercase")]
pub(super) enum Recipe {
    Paper(paper::Fit),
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
}

/// Consecutive rows of a reconstruction.
pub(super) struct Block {
    pub lf: Array2<f64>,
    pub hf: Array2<f64>,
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
        match self.description.recipe {
            Recipe::Paper(_) => "paper",
        }
    }

    /// The number of weights in its networks.
    pub fn parameter_count(&self) -> usize {
        self.weights.count()
    }

    /// Rebuilds the ring at every row of a log.
    pub fn reconstruct(&self, sensors: &Sensors, device: &Device) -> Result<Reconstruction> {
        let mut all =
            Block { lf: Array2::zeros((0, self.cells())), hf: Array2::zeros((0, self.cells())) };
        self.reconstruct_in_blocks(sensors, device, |block| {
            all.lf.append(Axis(0), block.lf.values.view()).expect("blocks have the model's cells");
            all.hf.append(Axis(0), block.hf.values.view()).expect("blocks have the model's cells");
            Ok(())
        })?;
        Ok(all.on_axes_of(sensors))
    }

    /// As [`Self::reconstruct`], but hands the rows to `sink` in order, a bounded block at a time.
    pub fn reconstruct_in_blocks(
        &self,
        sensors: &Sensors,
        device: &Device,
        mut sink: impl FnMut(Reconstruction) -> Result<()>,
    ) -> Result<()> {
        let (theirs, ours) = (sensors.angles().degrees(), self.angles().degrees());
        let same = theirs.len() == ours.len()
            && theirs.iter().zip(ours).all(|(a, b)| (a - b).abs() < 1e-6);
        ensure!(same, "the log's sensors are not at the angles that the model was trained for");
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
            Recipe::Paper(fit) => paper::reconstruct(self, fit, sensors, device, &mut deliver),
        }
    }
}

impl Block {
    fn on_axes_of(self, sensors: &Sensors) -> Reconstruction {
        Reconstruction {
            field: sensors.field(&self.lf + &self.hf),
            lf: sensors.field(self.lf),
            hf: sensors.field(self.hf),
        }
    }
}
