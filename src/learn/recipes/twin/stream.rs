//! Using a model: a row at a time, or in blocks, by the same path.

use std::collections::VecDeque;
use std::convert::identity;
use std::sync::Arc;

use ndarray::Array2;
use rand::prelude::*;
use rayon::prelude::*;

use super::estimator::{Candidates, Estimate};
use super::features::{Follower, Kriged, Setting};
use super::mode::{Fit, ModeModel};
use super::network::{Committee, Networks};
use super::options::LIMITS;
use crate::device::Device;
use crate::error::{Error, Result, ensure, invalid};
use crate::gauges::{Conditioner, Corrected};
use crate::learn::layers::Builder;
use crate::learn::request::{Block, Trained, relay};
use crate::learn::{Request, Scaling};
use crate::number::median;
use crate::ops::burn_device;
use crate::ring::Sensors;

/// The farthest that a reconstruction may look ahead, in rows.
pub const MAX_LOOK_AHEAD: usize = 2000;
/// Cells in a block of rows, and in the part of it that one core takes.
const BLOCK_CELLS: usize = 100_000;
const CORE_CELLS: usize = 3000;
/// A reading this many standard deviations from the training log's mean is in other units, or corrupt.
const WILD: f64 = 1e6;
/// Another mode takes over once, over this many horizons, it misses by this share of the one in use.
const SWITCH: (f64, f64) = (4.0, 0.85);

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
    /// The readings once their gauges' faults are corrected. NaN for one that was not used.
    pub readings: Vec<f64>,
    /// Whether the log is unlike anything in training here. `std` is then wider.
    pub is_unfamiliar: bool,
}

/// Rebuilds the ring as readings arrive, with the same result as [`Model::reconstruct`](crate::learn::Model::reconstruct).
pub struct Stream {
    conditioner: Conditioner,
    /// For each mode, its filter and a running mean of the squares by which that misses the readings.
    followers: Vec<(Follower, f64)>,
    /// The mode in use.
    mode: usize,
    finisher: Finisher,
    request: Request,
    /// The rows that wait for their look-ahead, oldest first.
    waiting: VecDeque<Corrected>,
    /// Rows taken in, and rows that have had their turn.
    taken: usize,
    passed: usize,
    /// Whether any of the second kind had a reading.
    has_begun: bool,
}

/// A row that only the networks have yet to see.
struct Described {
    mode: usize,
    /// Whether it comes before the log's first reading.
    is_blind: bool,
    kriged: Kriged,
    corrected: Corrected,
}

/// What turns described rows into finished ones.
#[derive(Clone)]
struct Finisher {
    modes: Vec<(ModeModel, Arc<Setting>, Committee)>,
    /// The gauges' usual RMS, in the sensors' units.
    rms: f64,
    device: Device,
    burn: burn::tensor::Device,
}

impl Stream {
    pub(in crate::learn) fn new(
        model: Trained,
        fit: &Fit,
        request: Request,
        device: &Device,
    ) -> Result<Self> {
        let (angles, look_ahead) = (model.angles, request.look_ahead);
        LIMITS.check(angles, model.cells)?;
        ensure!(
            look_ahead <= MAX_LOOK_AHEAD,
            "the look-ahead may be at most {MAX_LOOK_AHEAD} rows, not {look_ahead}"
        );
        let burn = burn_device(device)?;
        let mut builder = Builder { rng: &mut StdRng::seed_from_u64(0), device: &burn };
        let blank =
            Networks { modes: fit.modes.iter().map(|_| Committee::new(&mut builder)).collect() };
        let (mut modes, mut followers) = (Vec::new(), Vec::new());
        for ((learned, report), committee) in
            fit.modes.iter().zip(fit.report.modes()).zip(model.weights.load_into(blank)?.modes)
        {
            let setting =
                Arc::new(Setting::new(&learned.process, &report.findings, angles, model.cells));
            let live: Vec<_> =
                (0..angles.count()).map(|sensor| !report.dead_sensors.contains(&sensor)).collect();
            followers.push((Follower::new(&setting, &live, look_ahead), 0.0));
            modes.push((learned.clone(), setting, committee));
        }
        let rms =
            median(fit.conditioning.gauges.iter().map(|gauge| gauge.rms).filter(|&rms| rms > 0.0));
        Ok(Self {
            conditioner: Conditioner::new(&fit.conditioning),
            followers,
            mode: 0,
            finisher: Finisher { modes, rms, device: device.clone(), burn },
            request,
            waiting: VecDeque::new(),
            taken: 0,
            passed: 0,
            has_begun: false,
        })
    }

    /// Takes one reading from each sensor, NaN for a missing one. Returns the ring at the row that lies
    /// the look-ahead, and any gauge's delay, before this one, once there is such a row.
    pub fn push(&mut self, readings: &[f64]) -> Result<Option<Row>> {
        match self.take(readings)? {
            Some(described) => {
                Ok(self.finisher.finish(&[described], identity)?.into_iter().flatten().next())
            }
            None => Ok(None),
        }
    }

    /// Ends the log, and returns the rows that were still waiting.
    pub fn finish(mut self) -> Result<Vec<Row>> {
        let waiting = self.drain()?;
        Ok(self.finisher.finish(&waiting, identity)?.concat())
    }

    fn take(&mut self, readings: &[f64]) -> Result<Option<Described>> {
        let count = self.finisher.modes[0].1.angles.len();
        ensure!(
            readings.len() == count,
            "a row has {} readings, but the model has {count} sensors",
            readings.len()
        );
        if let Some(column) = readings.iter().position(|reading| reading.is_infinite()) {
            return Err(wild(readings[column], self.taken, column));
        }
        self.taken += 1;
        self.conditioner.push(readings).map_or(Ok(None), |corrected| self.follow(corrected))
    }

    fn follow(&mut self, corrected: Corrected) -> Result<Option<Described>> {
        let memory = SWITCH.0
            * self.finisher.modes.iter().map(|mode| mode.1.horizon).max().unwrap_or(1) as f64;
        for ((follower, misses), (learned, ..)) in
            self.followers.iter_mut().zip(&self.finisher.modes)
        {
            let Scaling { offset, span } = learned.scaling;
            let scale = |(&reading, &stuck): (&f64, &Option<f64>)| {
                if stuck == Some(reading) { f64::NAN } else { (reading - offset) / span }
            };
            let scaled: Vec<_> =
                corrected.readings.iter().zip(&learned.stuck_at).map(scale).collect();
            if let Some(column) = scaled.iter().position(|value| value.abs() > WILD) {
                return Err(wild(
                    corrected.readings[column],
                    self.passed + self.waiting.len(),
                    column,
                ));
            }
            *misses += (follower.push(&scaled) * span * span - *misses) / memory;
        }
        let misses = |mode: usize| self.followers[mode].1;
        let best = (0..self.followers.len()).min_by(|&a, &b| misses(a).total_cmp(&misses(b)));
        self.mode =
            best.filter(|&best| misses(best) < SWITCH.1 * misses(self.mode)).unwrap_or(self.mode);
        self.waiting.push_back(corrected);
        Ok(if self.waiting.len() > self.request.look_ahead { self.describe_oldest() } else { None })
    }

    /// `None` for a row that was not asked for.
    fn describe_oldest(&mut self) -> Option<Described> {
        let corrected = self.waiting.pop_front()?;
        self.passed += 1;
        self.has_begun |= corrected.readings.iter().any(|reading| !reading.is_nan());
        let is_wanted = self.request.includes(self.passed - 1);
        is_wanted.then(|| Described {
            mode: self.mode,
            is_blind: !self.has_begun,
            kriged: self.followers[self.mode].0.describe(self.waiting.len()),
            corrected,
        })
    }

    fn drain(&mut self) -> Result<Vec<Described>> {
        let delayed = self
            .conditioner
            .drain()
            .into_iter()
            .filter_map(|corrected| self.follow(corrected).transpose());
        let mut rows: Vec<_> = delayed.collect::<Result<_>>()?;
        rows.extend((0..self.waiting.len()).filter_map(|_| self.describe_oldest()));
        Ok(rows)
    }

    /// Runs a log through. The filter works on one block while the networks finish the last.
    pub(in crate::learn) fn run(
        mut self,
        sensors: &Sensors,
        sink: &mut dyn FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        let (finisher, end) = (self.finisher.clone(), self.request.rows.end.min(sensors.rows()));
        let block_rows = BLOCK_CELLS.div_ceil(finisher.modes[0].1.cells);
        let mut log = sensors.readings().rows().into_iter();
        let mut describe_block = || {
            let mut block = Vec::new();
            while self.passed < end && block.len() < block_rows {
                match log.next() {
                    Some(readings) => block.extend(self.take(&readings.to_vec())?),
                    None => block.extend(self.drain()?),
                }
            }
            Ok(block)
        };
        let mut described = describe_block()?;
        let round = || {
            let ready = std::mem::take(&mut described);
            let (next, finished) =
                rayon::join(&mut describe_block, || finisher.finish(&ready, block_of));
            described = next?;
            finished
        };
        relay(round, sink)
    }
}

fn block_of(rows: Vec<Row>) -> Block {
    let table = |part: fn(&Row) -> &[f64]| {
        let values = Vec::from_iter(rows.iter().map(part)).concat();
        Array2::from_shape_vec((rows.len(), part(&rows[0]).len()), values)
            .expect("rows are equally wide")
    };
    Block {
        lf: table(|row| &row.lf),
        hf: table(|row| &row.hf),
        std: Some(table(|row| &row.std)),
        kriging: Some(table(|row| &row.kriging)),
        readings: table(|row| &row.readings),
        unfamiliar: rows.iter().map(|row| row.is_unfamiliar).collect(),
    }
}

fn wild(reading: f64, row: usize, column: usize) -> Error {
    invalid!(
        "the reading {reading} at row {row}, column {column}, counted from 0, is far outside those that the model was trained on"
    )
}

impl Finisher {
    /// Finishes the rows in parts, side by side, and gives each part to `pack`.
    fn finish<P: Send>(&self, rows: &[Described], pack: fn(Vec<Row>) -> P) -> Result<Vec<P>> {
        let cells = self.modes[0].1.cells;
        let part = |rows: &[Described]| -> Result<P> {
            let (learned, _, committee) = &self.modes[rows[0].mode];
            let candidates = committee.candidates(
                &Vec::from_iter(rows.iter().map(|row| &row.kriged)),
                cells,
                learned.calibration.unit,
                &self.burn,
            )?;
            Ok(pack(
                rows.iter()
                    .zip(candidates.chunks(cells))
                    .map(|(row, candidates)| self.row(row, candidates))
                    .collect(),
            ))
        };
        let at_a_time = if matches!(self.device, Device::Cpu) { CORE_CELLS } else { BLOCK_CELLS }
            .div_ceil(cells);
        let parts: Vec<_> = rows
            .chunk_by(|a, b| a.mode == b.mode)
            .flat_map(|rows| rows.chunks(at_a_time))
            .collect();
        let parts: Result<Vec<_>> = match parts[..] {
            [only] => part(only).map(|rows| vec![rows]),
            _ => parts.into_par_iter().map(part).collect(),
        };
        self.device.check()?;
        parts
    }

    fn row(
        &self,
        Described { mode, is_blind, kriged, corrected }: &Described,
        candidates: &[Candidates],
    ) -> Row {
        let (ModeModel { scaling: Scaling { offset, span }, calibration, .. }, setting, _) =
            &self.modes[*mode];
        let relative_rms =
            corrected.relative_rms.map_or(1.0, |relative_rms| relative_rms * self.rms / span);
        let Estimate { waves, field, deviation, kriged, is_unfamiliar } =
            calibration.estimate(setting, kriged, candidates, relative_rms);
        // The networks never met such rows. Nothing is known of them but the log's own spread.
        let least = if *is_blind { 1.0 } else { 0.0 };
        let lf: Vec<_> = waves.iter().map(|waves| offset + span * waves).collect();
        let hf: Vec<_> =
            field.iter().zip(&waves).map(|(field, waves)| span * (field - waves)).collect();
        Row {
            field: lf.iter().zip(&hf).map(|(lf, hf)| lf + hf).collect(),
            lf,
            hf,
            kriging: kriged.iter().map(|kriged| offset + span * kriged).collect(),
            std: deviation.iter().map(|deviation| span * deviation.max(least)).collect(),
            readings: corrected.readings.clone(),
            is_unfamiliar: is_unfamiliar || *is_blind,
        }
    }
}
