//! Using a model: a row at a time, or in blocks, by the same path.

use std::sync::Arc;

use ndarray::Array2;
use rand::prelude::*;
use rayon::prelude::*;

use super::estimator::{Calibration, Estimate};
use super::features::{Follower, Kriged, Setting};
use super::network::Ensemble;
use super::{Fit, LIMITS};
use crate::device::Device;
use crate::error::{Result, ensure, invalid};
use crate::learn::Model;
use crate::learn::layers::Builder;
use crate::learn::model::Block;
use crate::learn::scaling::Scaling;
use crate::ops::burn_device;
use crate::ring::Sensors;

/// The farthest that a reconstruction may look ahead, in rows.
pub const MAX_LOOK_AHEAD: usize = 2000;
/// Cells in a block of rows, and in the part of it that one core takes.
const BLOCK_CELLS: usize = 100_000;
const CORE_CELLS: usize = 3000;
/// A reading this many standard deviations from the training log's mean is in other units, or corrupt.
const WILD: f64 = 1e6;

/// The ring at one row, in the sensors' units.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The estimate: `lf` + `hf`.
    pub field: Vec<f64>,
    /// The waves, with the log's mean.
    pub lf: Vec<f64>,
    /// The rest.
    pub hf: Vec<f64>,
    /// The standard deviation of the estimate's error: ±1.645 of it is a 90% interval.
    pub std: Vec<f64>,
    /// The estimate without the networks, as a baseline.
    pub kriging: Vec<f64>,
}

/// Rebuilds the ring as readings arrive, with the same result as [`Model::reconstruct`].
pub struct Stream {
    follower: Follower,
    finisher: Finisher,
    stuck_at: Vec<Option<f64>>,
    look_ahead: usize,
    /// Rows taken in, and those of them not yet given back.
    rows: usize,
    pending: usize,
}

/// What turns kriged rows into finished ones.
#[derive(Clone)]
struct Finisher {
    setting: Arc<Setting>,
    ensemble: Ensemble,
    calibration: Calibration,
    scaling: Scaling,
    device: Device,
    burn: burn::tensor::Device,
}

impl Stream {
    pub(in crate::learn) fn new(
        model: &Model,
        fit: &Fit,
        look_ahead: usize,
        device: &Device,
    ) -> Result<Self> {
        LIMITS.check(model.angles(), model.cells())?;
        ensure!(
            look_ahead <= MAX_LOOK_AHEAD,
            "the look-ahead may be at most {MAX_LOOK_AHEAD} rows, not {look_ahead}"
        );
        let burn = burn_device(device)?;
        let mut builder = Builder { rng: &mut StdRng::seed_from_u64(0), device: &burn };
        let ensemble = model.weights.load_into(Ensemble::new(&mut builder))?;
        let setting = Arc::new(Setting::new(
            &fit.process,
            &fit.report.findings,
            model.angles(),
            model.cells(),
        ));
        Ok(Self {
            follower: Follower::new(&setting, &fit.live, look_ahead),
            finisher: Finisher {
                setting,
                ensemble,
                calibration: fit.calibration,
                scaling: fit.scaling,
                device: device.clone(),
                burn,
            },
            stuck_at: fit.stuck_at.clone(),
            look_ahead,
            rows: 0,
            pending: 0,
        })
    }

    /// Takes one reading from each sensor, NaN for a missing one. Returns the ring at the row that
    /// lies the look-ahead before this one, once there is such a row.
    pub fn push(&mut self, readings: &[f64]) -> Result<Option<Row>> {
        match self.take(readings)? {
            Some(kriged) => Ok(self.finisher.finish(&[kriged])?.pop()),
            None => Ok(None),
        }
    }

    /// Ends the log, and returns the rows that were waiting for their look-ahead.
    pub fn finish(mut self) -> Result<Vec<Row>> {
        let waiting = self.drain();
        self.finisher.finish(&waiting)
    }

    fn take(&mut self, readings: &[f64]) -> Result<Option<Kriged>> {
        let (count, Scaling { offset, span }) =
            (self.finisher.setting.angles.len(), self.finisher.scaling);
        ensure!(
            readings.len() == count,
            "a row has {} readings, but the model has {count} sensors",
            readings.len()
        );
        let scaled: Vec<_> = readings
            .iter()
            .zip(&self.stuck_at)
            .map(
                |(&reading, &stuck)| {
                    if stuck == Some(reading) { f64::NAN } else { (reading - offset) / span }
                },
            )
            .collect();
        if let Some(column) = scaled.iter().position(|value| value.abs() > WILD) {
            let (reading, row) = (readings[column], self.rows);
            return Err(invalid!(
                "the reading {reading} at row {row}, column {column}, counted from 0, is far outside those that the model was trained on"
            ));
        }
        self.follower.push(&scaled);
        self.rows += 1;
        let is_ready = self.pending == self.look_ahead;
        self.pending += usize::from(!is_ready);
        Ok(is_ready.then(|| self.follower.describe(self.look_ahead)))
    }

    fn drain(&mut self) -> Vec<Kriged> {
        (0..std::mem::take(&mut self.pending))
            .rev()
            .map(|back| self.follower.describe(back))
            .collect()
    }

    /// Runs a whole log through. The filter works on one block while the networks finish the last.
    pub(in crate::learn) fn run(
        mut self,
        sensors: &Sensors,
        sink: &mut dyn FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        let cells = self.finisher.setting.cells;
        let finisher = self.finisher.clone();
        let mut blocks =
            sensors.readings().axis_chunks_iter(ndarray::Axis(0), BLOCK_CELLS.div_ceil(cells));
        let mut kriged = Vec::new();
        while blocks.len() > 0 || self.pending > 0 || !kriged.is_empty() {
            let block = blocks.next();
            let (next, finished) = rayon::join(
                || match block {
                    Some(block) => block
                        .rows()
                        .into_iter()
                        .filter_map(|row| self.take(&row.to_vec()).transpose())
                        .collect(),
                    None => Ok(self.drain()),
                },
                || finisher.finish(&kriged),
            );
            let rows = finished?;
            if !rows.is_empty() {
                let table = |part: fn(&Row) -> &[f64]| {
                    Array2::from_shape_fn((rows.len(), cells), |(row, cell)| part(&rows[row])[cell])
                };
                sink(Block {
                    lf: table(|row| &row.lf),
                    hf: table(|row| &row.hf),
                    std: Some(table(|row| &row.std)),
                    kriging: Some(table(|row| &row.kriging)),
                })?;
            }
            kriged = next?;
        }
        Ok(())
    }
}

impl Finisher {
    fn finish(&self, rows: &[Kriged]) -> Result<Vec<Row>> {
        let cells = self.setting.cells;
        let part = |rows: &[Kriged]| -> Result<Vec<Row>> {
            let advice = self.ensemble.advise(rows, cells, self.calibration.unit, &self.burn)?;
            Ok(rows
                .iter()
                .zip(advice.chunks(cells))
                .map(|(row, advice)| {
                    self.in_units(self.calibration.estimate(&self.setting, row, advice))
                })
                .collect())
        };
        let at_a_time = if matches!(self.device, Device::Cpu) { CORE_CELLS } else { BLOCK_CELLS }
            .div_ceil(cells);
        let parts: Result<Vec<_>> = match rows.len() {
            1 => part(rows).map(|rows| vec![rows]),
            _ => rows.par_chunks(at_a_time).map(part).collect(),
        };
        self.device.check()?;
        Ok(parts?.into_iter().flatten().collect())
    }

    fn in_units(&self, Estimate { waves, field, deviation, kriged }: Estimate) -> Row {
        let Scaling { offset, span } = self.scaling;
        let lf: Vec<_> = waves.iter().map(|waves| offset + span * waves).collect();
        let hf: Vec<_> =
            field.iter().zip(&waves).map(|(field, waves)| span * (field - waves)).collect();
        Row {
            field: lf.iter().zip(&hf).map(|(lf, hf)| lf + hf).collect(),
            lf,
            hf,
            kriging: kriged.iter().map(|kriged| offset + span * kriged).collect(),
            std: deviation.iter().map(|deviation| span * deviation).collect(),
        }
    }
}
