//! Synthetic hot fires: fine-grid Koch runs, played at a wandering speed through ignition, changes of
//! mode and shutdown, and read by gauges with a test stand's faults.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use cheap2rich::koch::{Params, Precision, Quantity, Solver};
use cheap2rich::ndarray::Array2;
use cheap2rich::ring::{Angles, Field, Sensors};
use rand::prelude::*;
use rand_distr::StandardNormal;

use crate::engines::{Engine, Motion};

const CELLS: usize = 720;
/// Rows a revolution in a recording.
const RECORDED: usize = 60;
/// Revolutions: of quiet before and after, of ignition, and over which one mode gives way to the next.
const QUIET: f64 = 25.0;
const IGNITION: f64 = 6.0;
const FADE: f64 = 2.0;
/// More waves run slower.
const PACE: [f64; 4] = [1.0, 0.84, 0.74, 0.68];

/// The pressure of six revolutions of this many waves, in their frame; for 0, of an engine that starts.
fn recording(count: usize) -> Arc<Array2<f64>> {
    static KNOWN: Mutex<BTreeMap<usize, Arc<Array2<f64>>>> = Mutex::new(BTreeMap::new());
    let make = || {
        if count == 0 {
            let params = Params {
                cells: CELLS,
                cfl: 0.5,
                s: 0.06,
                save_from: 9.0,
                t_end: 70.0,
                frames: 3000,
                ..Params::paper()
            };
            return Solver::cpu(Precision::F32)
                .simulate(params)
                .unwrap()
                .field(Quantity::Pressure)
                .unwrap()
                .values
                .clone();
        }
        let engine = Engine {
            motion: Motion::Waves(count as i32),
            quantity: Quantity::Pressure,
            injectors: true,
            wander: 0.0,
            rows_per_revolution: RECORDED,
            rows: 6 * RECORDED,
            cells: CELLS,
            seed: 0,
        };
        engine.truth().in_waves_frame().unwrap().values
    };
    // Making one runs on the thread pool, so the lock is not held meanwhile.
    let known = KNOWN.lock().unwrap().get(&count).cloned();
    known.unwrap_or_else(|| {
        let made = Arc::new(make());
        KNOWN.lock().unwrap().entry(count).or_insert(made).clone()
    })
}

/// A steady part of a firing.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// Positive toward larger angles.
    pub waves: i32,
    /// Weaker waves that run the other way.
    pub opposed: Option<i32>,
    /// In the time of one wave's revolutions.
    pub length: f64,
}

/// What goes wrong with the gauges.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// Unequal gains, offsets, drift, and no mean.
    pub calibration: bool,
    pub clipping: bool,
    /// Gauge 1 reads only noise from this share of the log on.
    pub death: Option<f64>,
}

pub struct HotFire {
    pub stages: Vec<Stage>,
    /// For one wave.
    pub rows_per_revolution: f64,
    /// At each row, the revolutions that one wave would have made.
    clock: Vec<f64>,
    recordings: Vec<Arc<Array2<f64>>>,
    seed: u64,
}

impl HotFire {
    /// The speed wanders by 1.5% over a hundred revolutions, and jitters by 0.5%.
    pub fn new(stages: Vec<Stage>, rows_per_revolution: f64, seed: u64) -> Self {
        let revolutions =
            2.0 * QUIET + IGNITION + stages.iter().map(|stage| stage.length).sum::<f64>();
        let (mut rng, mut time) = (StdRng::seed_from_u64(seed), 0.0);
        let mut paces = [(100.0, 0.015), (1.0, 0.005)]
            .map(|(memory, size)| ((-1.0 / (memory * rows_per_revolution)).exp(), size, 0.0));
        let tick = |_| {
            for (keep, size, pace) in &mut paces {
                *pace = *keep * *pace
                    + *size * (1.0 - *keep * *keep).sqrt() * rng.sample::<f64, _>(StandardNormal);
            }
            time += (1.0 + paces[0].2 + paces[1].2) / rows_per_revolution;
            time
        };
        let clock = (0..(revolutions * rows_per_revolution) as usize).map(tick).collect();
        Self {
            stages,
            rows_per_revolution,
            clock,
            recordings: (0..=4).map(recording).collect(),
            seed,
        }
    }

    pub fn rows(&self) -> usize {
        self.clock.len()
    }

    /// The row at which ignition starts, then each stage, and then shutdown.
    pub fn edges(&self) -> Vec<usize> {
        let mut revolutions = vec![QUIET, QUIET + IGNITION];
        self.stages
            .iter()
            .for_each(|stage| revolutions.push(revolutions[revolutions.len() - 1] + stage.length));
        revolutions.into_iter().map(|edge| (edge * self.rows_per_revolution) as usize).collect()
    }

    pub fn rows_of(&self, stage: usize) -> Range<usize> {
        self.edges()[stage + 1]..self.edges()[stage + 2]
    }

    /// The mean revolutions per row of a stage's leading waves.
    pub fn frequency(&self, stage: usize) -> f64 {
        let (rows, waves) = (self.rows_of(stage), self.stages[stage].waves);
        pace(waves) * (self.clock[rows.end] - self.clock[rows.start]) / rows.len() as f64
    }

    fn waves(&self, count: i32, row: usize, degrees: f64) -> f64 {
        let recording = &self.recordings[count.unsigned_abs() as usize];
        let turns = self.clock[row] * pace(count).abs();
        // A recording is played to and fro, so that it never jumps.
        let last = (recording.nrows() - 1) as f64;
        let frame = last - ((turns * RECORDED as f64) % (2.0 * last) - last).abs();
        sample(recording, frame, f64::from(count.signum()) * degrees / 360.0 - turns)
    }

    /// The true pressure.
    pub fn at(&self, row: usize, degrees: f64) -> f64 {
        let since = row as f64 / self.rows_per_revolution - QUIET;
        let ignition = &self.recordings[0];
        let ambient = ignition.row(0).mean().unwrap();
        if since < 0.0 {
            return ambient;
        }
        let stage_at = |stage: &Stage| {
            self.waves(stage.waves, row, degrees)
                + stage.opposed.map_or(0.0, |count| 0.6 * (self.waves(count, row, degrees) - 0.7))
        };
        let (mut value, mut start) = (
            sample(
                ignition,
                since / (IGNITION + FADE) * (ignition.nrows() - 1) as f64,
                degrees / 360.0,
            ),
            IGNITION,
        );
        for stage in self.stages.iter().map(Some).chain([None]) {
            let weight = ((since - start) / FADE + 0.5).clamp(0.0, 1.0);
            if weight > 0.0 && stage.is_none_or(|stage| since < start + stage.length + FADE) {
                value += weight * (stage.map_or(ambient, stage_at) - value);
            }
            start += stage.map_or(0.0, |stage| stage.length);
        }
        value
    }

    pub fn truth(&self, rows: &[usize], cells: usize) -> Field {
        Field::new(Array2::from_shape_fn((rows.len(), cells), |(row, cell)| {
            self.at(rows[row], 360.0 * cell as f64 / cells as f64)
        }))
    }

    /// A model's RMSE over the steady rows, as a share of the truth's standard deviation. Gauges carry no
    /// mean, so each stage's is taken out.
    #[cfg(feature = "learn")]
    pub fn error_of(&self, model: &cheap2rich::learn::Model, log: &Sensors) -> f64 {
        let stage_error = |stage: usize| {
            let (rows, margin) = (self.rows_of(stage), (5.0 * self.rows_per_revolution) as usize);
            let request = cheap2rich::learn::Request {
                rows: rows.start + margin..rows.end - margin,
                stride: 7,
                look_ahead: 0,
            };
            let truth =
                self.truth(&Vec::from_iter(request.chosen(log.rows())), model.cells()).values;
            let rebuilt =
                model.reconstruct_part(log, &request, &cheap2rich::device::Device::Cpu).unwrap();
            (rebuilt.field.values - &truth).var(0.0) / truth.var(0.0)
        };
        ((0..self.stages.len()).map(stage_error).sum::<f64>() / self.stages.len() as f64).sqrt()
    }

    /// A faultless log in which gauge 1 is missing from this share of the rows on.
    pub fn read_without(&self, angles: &Angles, death: Option<f64>) -> Sensors {
        let whole = self.read(angles, Faults::default());
        let mut readings = whole.readings().clone();
        readings
            .slice_mut(cheap2rich::ndarray::s![
                (death.unwrap_or(1.0) * self.rows() as f64) as usize..,
                1
            ])
            .fill(f64::NAN);
        let mut sensors = Sensors::new(readings, angles.clone()).unwrap();
        sensors = sensors.with_times(whole.times().unwrap().to_vec()).unwrap();
        sensors
    }

    /// Up to 30% off. A factor common to all gauges cannot be seen in a log, so there is none.
    pub fn gains(&self, count: usize) -> Vec<f64> {
        let mut rng = StdRng::seed_from_u64(self.seed + 3);
        let gains: Vec<f64> = (0..count).map(|_| rng.random_range(0.7..1.3)).collect();
        let common = gains.iter().product::<f64>().powf(1.0 / count as f64);
        gains.iter().map(|gain| gain / common).collect()
    }

    /// A log at 1 MHz. It has the same 3% of noise whatever its faults.
    pub fn read(&self, angles: &Angles, faults: Faults) -> Sensors {
        let mut readings = Array2::from_shape_fn((self.rows(), angles.count()), |(row, gauge)| {
            self.at(row, angles.degrees()[gauge])
        });
        let rms = readings.slice(cheap2rich::ndarray::s![self.rows_of(0), 0]).std(0.0);
        let (mut noise, mut rng) =
            (StdRng::seed_from_u64(self.seed + 1), StdRng::seed_from_u64(self.seed + 2));
        let gains = self.gains(angles.count());
        for (gauge, mut column) in readings.columns_mut().into_iter().enumerate() {
            let [offset, heating, phase, share] =
                [-3.0..3.0, -2.0..2.0, 0.0..TAU, 0.005..0.03].map(|range| rng.random_range(range));
            let (mut mean, mut walk, rows) = (column[0], 0.0, self.rows() as f64);
            for (row, reading) in column.iter_mut().enumerate() {
                if gauge == 1 && faults.death.is_some_and(|death| row as f64 > death * rows) {
                    *reading = mean;
                }
                mean += (*reading - mean) / (100.0 * self.rows_per_revolution);
                walk += rng.sample::<f64, _>(StandardNormal) / rows.sqrt();
                let noisy = *reading + 0.03 * rms * noise.sample::<f64, _>(StandardNormal);
                let drift = offset
                    + heating * row as f64 / rows
                    + walk
                    + 0.5 * (9.0 * row as f64 / rows + phase).sin();
                *reading = if faults.calibration {
                    gains[gauge] * (noisy - mean) + rms * drift
                } else {
                    noisy
                };
            }
            if faults.clipping && gauge % 2 == 0 {
                let mut sorted = column.to_vec();
                sorted.sort_by(f64::total_cmp);
                let rail = sorted[((1.0 - share) * rows) as usize];
                column.mapv_inplace(|reading| reading.min(rail));
            }
        }
        let mut sensors = Sensors::new(readings, angles.clone()).unwrap();
        sensors =
            sensors.with_times((0..self.rows()).map(|row| row as f64 / 1e6).collect()).unwrap();
        sensors
    }
}

fn pace(waves: i32) -> f64 {
    PACE[waves.unsigned_abs() as usize - 1] * f64::from(waves.signum())
}

fn sample(recording: &Array2<f64>, frame: f64, turn: f64) -> f64 {
    let (frame, cell) =
        (frame.min(recording.nrows() as f64 - 1.000_001), turn.rem_euclid(1.0) * CELLS as f64);
    let along = |row: usize| {
        let [left, right] = [0, 1].map(|step| recording[[row, (cell as usize + step) % CELLS]]);
        left + cell.fract() * (right - left)
    };
    along(frame as usize) + frame.fract() * (along(frame as usize + 1) - along(frame as usize))
}
