//! The Kalman filter, with a smoother over its last few rows.
//!
//! Kalman (1960), J. Basic Eng. 82, 35. For kriging by it, see Särkkä, Solin and Hartikainen (2013),
//! IEEE Signal Process. Mag. 30(4), 51.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use faer::linalg::solvers::Solve;
use faer::{Col, ColRef, Mat};
use rustfft::num_complex::Complex;

use super::gains::{Gain, Gains, basis};
use super::{Mode, Process};
use crate::ring::RingFft;

/// A sensor counts as dead after this many missing readings in a row, and gets gains without it.
/// Those are costly, so a filter's patience grows each time that it pays for them, and wears off by a
/// row in every `FORGETTING` rows.
const PATIENCE: usize = 16;
const FORGETTING: usize = 256;
const CACHED_GAINS: usize = 8;

/// A process as some sensors see it. Filters share it, and the gains that it has worked out.
pub(crate) struct GainCache {
    pub modes: Vec<Mode>,
    /// How many of the modes, from the first, belong to waves.
    pub wave_modes: usize,
    steps: Vec<Complex<f64>>,
    /// Hᵀ, `[state, sensor]`.
    sensors: Mat<f64>,
    noise: f64,
    known: Mutex<VecDeque<Arc<Gains>>>,
}

impl GainCache {
    pub(crate) fn new(process: &Process, angles: &[f64]) -> Self {
        let modes = process.strong_modes();
        let variance = |modes: &[Mode]| modes.iter().map(|mode| mode.variance).sum::<f64>();
        Self {
            wave_modes: modes.partition_point(|mode| process.terms[mode.term].is_wave),
            steps: modes.iter().map(Mode::step).collect(),
            sensors: basis(&modes, angles),
            // To the filter, the modes that it does not follow are noise.
            noise: process.noise + (variance(&process.all_modes()) - variance(&modes)).max(0.0),
            known: Mutex::default(),
            modes,
        }
    }

    fn known(&self) -> MutexGuard<'_, VecDeque<Arc<Gains>>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn gains(&self, live: &[bool]) -> Arc<Gains> {
        if let Some(gains) = self.known().iter().find(|gains| gains.live == live) {
            return gains.clone();
        }
        let gains = Arc::new(Gains::new(&self.modes, self.sensors.as_ref(), self.noise, live));
        let mut known = self.known();
        known.push_front(gains.clone());
        known.truncate(CACHED_GAINS);
        gains
    }

    /// Works out the gains for these sensors ahead of their use.
    pub(crate) fn prepare(&self, live: &[bool]) {
        self.gains(live);
    }

    /// The rows that a filter on these sensors takes to settle.
    pub(crate) fn warm_up_rows(&self, live: &[bool]) -> usize {
        self.gains(live).warm_up_rows()
    }

    /// The field of a state at each sensor.
    pub(crate) fn at_sensors(&self, state: &[f64]) -> Vec<f64> {
        (self.sensors.transpose() * ColRef::from_slice(state)).iter().copied().collect()
    }

    /// The same, for the waves and for the other terms apart.
    pub(crate) fn parts_at_sensors(&self, state: &[f64]) -> [Col<f64>; 2] {
        let split = 2 * self.wave_modes;
        [0..split, split..state.len()].map(|part| {
            self.sensors.subrows(part.start, part.len()).transpose()
                * ColRef::from_slice(&state[part])
        })
    }

    /// Writes the field of a state on evenly spaced cells, with each mode multiplied by `weight`.
    pub(crate) fn on_cells(
        &self,
        state: &[f64],
        weight: impl Fn(usize, &Mode) -> Complex<f64>,
        fft: &mut RingFft<f64>,
        field: &mut [f64],
    ) {
        let (spectrum, cells) = (fft.spectrum(), field.len() as f64);
        spectrum.fill(Complex::default());
        for (index, (mode, parts)) in self.modes.iter().zip(state.as_chunks::<2>().0).enumerate() {
            let scale = if mode.wavenumber == 0 { cells } else { 0.5 * cells };
            spectrum[mode.wavenumber] +=
                weight(index, mode) * Complex::new(parts[0], -parts[1]) * scale;
        }
        fft.inverse(field);
    }

    /// Carries a state one row on or, transposed, an adjoint one row back.
    fn carry(&self, state: &mut Col<f64>, is_transposed: bool) {
        for (parts, step) in slice_mut(state).as_chunks_mut::<2>().0.iter_mut().zip(&self.steps) {
            let carried =
                Complex::new(parts[0], parts[1]) * if is_transposed { step.conj() } else { *step };
            (parts[0], parts[1]) = (carried.re, carried.im);
        }
    }
}

fn slice_mut(column: &mut Col<f64>) -> &mut [f64] {
    column.as_mut().try_as_col_major_mut().expect("an owned column is contiguous").as_slice_mut()
}

/// What the filter made of one row.
pub(crate) struct Update {
    index: usize,
    gains: Arc<Gains>,
    /// The sensors that the gains count on, but that gave no reading.
    absent: Vec<usize>,
    state: Col<f64>,
    pub readings: Vec<f64>,
    /// What the waves, and the other terms, predicted at each sensor.
    pub predicted: [Col<f64>; 2],
    /// The reading less the prediction; 0 where there is no reading.
    pub innovations: Col<f64>,
    /// The innovations' mean square, in units of what the process expects. NaN with no readings.
    pub innovation: f64,
}

impl Update {
    fn gain(&self) -> &Gain {
        self.gains.at_row(self.index)
    }

    /// The sensors that the filter counted on.
    pub(crate) fn live(&self) -> &[bool] {
        &self.gains.live
    }

    /// The field's mean variance over its steady value: above 1 in the first rows.
    pub(crate) fn unsettledness(&self) -> f64 {
        (self.gain().variance / self.gains.steady.variance).max(1.0)
    }

    /// S⁻¹ `values` over the sensors that gave a reading, and 0 for the others.
    fn weigh(&self, values: &Col<f64>) -> Col<f64> {
        let (precision, absent) = (&self.gain().precision, &self.absent);
        let mut weights = precision * values;
        if !absent.is_empty() {
            // The inverse of a part of S, from the inverse of the whole.
            let block =
                Mat::from_fn(absent.len(), absent.len(), |i, j| precision[(absent[i], absent[j])]);
            let excess =
                block.partial_piv_lu().solve(Col::from_fn(absent.len(), |i| weights[absent[i]]));
            for (&sensor, &excess) in absent.iter().zip(excess.iter()) {
                weights -= faer::Scale(excess) * precision.col(sensor);
            }
        }
        weights
    }
}

/// Follows a log row by row, and remembers the last rows.
pub(crate) struct Filter<C> {
    cache: C,
    gains: Arc<Gains>,
    /// For each sensor, the rows since its last reading.
    silences: Vec<usize>,
    patience: usize,
    /// The last few sets of live sensors, whose gains are likely to be cached still.
    seen: VecDeque<Vec<bool>>,
    /// Rows since the filter last had nothing to go on.
    age: usize,
    /// Newest first.
    history: VecDeque<Update>,
    memory: usize,
}

impl<C: std::ops::Deref<Target = GainCache>> Filter<C> {
    /// Expects readings from the `live` sensors, and keeps `memory` rows before the newest.
    pub(crate) fn new(cache: C, live: &[bool], memory: usize) -> Self {
        let silences = live.iter().map(|&live| if live { 0 } else { usize::MAX }).collect();
        Self {
            gains: cache.gains(live),
            cache,
            silences,
            patience: PATIENCE,
            seen: [live.to_vec()].into(),
            age: 0,
            history: VecDeque::new(),
            memory,
        }
    }

    pub(crate) fn cache(&self) -> &GainCache {
        &self.cache
    }

    /// The row `back` rows before the newest, while it is remembered.
    pub(crate) fn update(&self, back: usize) -> Option<&Update> {
        self.history.get(back)
    }

    /// Takes the next row. A NaN is a missing reading.
    pub(crate) fn push(&mut self, readings: &[f64]) {
        self.notice_deaths(readings);
        let cache = &*self.cache;
        let size = cache.sensors.nrows();
        let mut state =
            self.history.front().map_or_else(|| Col::zeros(size), |last| last.state.clone());
        let index = self.age;
        self.age = if self.gains.live.contains(&true) { index + 1 } else { 0 };
        if self.age % FORGETTING == FORGETTING - 1 {
            self.patience = (self.patience - 1).max(PATIENCE);
        }
        cache.carry(&mut state, false);
        let predicted = cache.parts_at_sensors(slice_mut(&mut state));
        let innovations = Col::from_fn(readings.len(), |i| {
            if readings[i].is_nan() { 0.0 } else { readings[i] - predicted[0][i] - predicted[1][i] }
        });
        let absent = (0..readings.len())
            .filter(|&sensor| self.gains.live[sensor] && readings[sensor].is_nan())
            .collect();

        let mut update = Update {
            index,
            gains: self.gains.clone(),
            absent,
            state,
            readings: readings.to_vec(),
            predicted,
            innovations,
            innovation: 0.0,
        };
        let weights = update.weigh(&update.innovations);
        update.state += &self.gains.at_row(index).cross * &weights;
        update.innovation = (weights.transpose() * &update.innovations)
            / readings.iter().filter(|reading| !reading.is_nan()).count() as f64;
        self.history.truncate(self.memory);
        self.history.push_front(update);
    }

    fn notice_deaths(&mut self, readings: &[f64]) {
        for (silence, reading) in self.silences.iter_mut().zip(readings) {
            *silence = if reading.is_nan() { silence.saturating_add(1) } else { 0 };
        }
        let is_live = |sensor: usize| {
            self.silences[sensor] == 0
                || (self.gains.live[sensor] && self.silences[sensor] < self.patience)
        };
        if (0..readings.len()).any(|sensor| is_live(sensor) != self.gains.live[sensor]) {
            self.gains = self.cache.gains(&Vec::from_iter((0..readings.len()).map(is_live)));
            if !self.seen.contains(&self.gains.live) {
                self.patience += self.patience / 2;
                self.seen.push_front(self.gains.live.clone());
                self.seen.truncate(CACHED_GAINS);
            }
        }
    }

    /// The state `back` rows before the newest, given that row and the `ahead` rows after it.
    pub(crate) fn smoothed(&self, back: usize, ahead: usize) -> Vec<f64> {
        let row = &self.history[back];
        if ahead == 0 {
            return row.state.iter().copied().collect();
        }
        // Bryson and Frazier's adjoint, from the last row looked at back to this one.
        let mut adjoint = Col::zeros(row.state.nrows());
        for later in self.history.range(back - ahead..back) {
            let mut weights =
                later.weigh(&(&later.innovations - later.gain().cross.transpose() * &adjoint));
            later
                .readings
                .iter()
                .zip(weights.iter_mut())
                .filter(|(reading, _)| reading.is_nan())
                .for_each(|(_, weight)| *weight = 0.0);
            adjoint += &self.cache.sensors * weights;
            self.cache.carry(&mut adjoint, true);
        }
        (&row.state + &row.gains.posterior * adjoint).iter().copied().collect()
    }

    /// The state `back` rows before the newest, given every row so far.
    pub(crate) fn state(&self, back: usize) -> Vec<f64> {
        self.smoothed(back, back)
    }

    /// The steady standard deviation of the causal estimate on `cells` cells, with the sensors that
    /// were live `back` rows before the newest.
    pub(crate) fn steady_deviation(&self, back: usize, cells: usize) -> Vec<f64> {
        let angles: Vec<_> =
            (0..cells).map(|cell| std::f64::consts::TAU * cell as f64 / cells as f64).collect();
        let basis = basis(&self.cache.modes, &angles);
        let spread = &self.history[back].gains.posterior * &basis;
        (0..cells)
            .map(|cell| (basis.col(cell).transpose() * spread.col(cell)).max(0.0).sqrt())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::kriging::{Motion, Term};

    /// Kriging proper: one solve with the covariance of all the readings.
    fn krige(cache: &GainCache, angles: &[f64], log: &[[f64; 3]], row: usize, angle: f64) -> f64 {
        let covariance = |(t, x): (usize, f64), (s, y): (usize, f64)| -> f64 {
            let lag = t as f64 - s as f64;
            cache
                .modes
                .iter()
                .map(|m| {
                    m.variance
                        * (-m.decay * lag.abs()).exp()
                        * (m.wavenumber as f64 * (x - y) - m.turn * lag).cos()
                })
                .sum()
        };
        let point = |index: usize| (index / 3, angles[index % 3]);
        let count = 3 * log.len();
        let matrix = Mat::from_fn(count, count, |i, j| {
            covariance(point(i), point(j)) + if i == j { cache.noise } else { 0.0 }
        });
        let weights = matrix.partial_piv_lu().solve(Col::from_fn(count, |i| log[i / 3][i % 3]));
        (0..count).map(|i| weights[i] * covariance((row, angle), point(i))).sum()
    }

    #[test]
    fn the_filter_and_its_smoother_equal_kriging() {
        let term = Term {
            count: 2,
            speed: 0.11,
            variance: 1.0,
            corner: 3.0,
            slope: 1.5,
            between: 0.3,
            decay: 0.1,
            wander: 0.002,
            between_decay: 0.1,
            motion: Motion::Drifting,
            is_wave: true,
        };
        let process = Process {
            terms: vec![term, Term { speed: -0.05, count: 1, is_wave: false, ..term }],
            noise: 0.05,
            top: 7,
        };
        let angles = [0.4, 2.0, 5.1];
        let cache = GainCache::new(&process, &angles);
        let mut rng = StdRng::seed_from_u64(3);
        let log: Vec<[f64; 3]> =
            (0..70).map(|_| [(); 3].map(|()| rng.random_range(-1.0..1.0))).collect();

        let (mut filter, mut fft, mut field) =
            (Filter::new(&cache, &[true; 3], 5), RingFft::new(16), [0.0; 16]);
        for (row, readings) in log.iter().enumerate() {
            filter.push(readings);
            for back in [0, 5].into_iter().filter(|&back| row == 69 || (row, back) == (0, 0)) {
                cache.on_cells(&filter.state(back), |_, _| 1.0.into(), &mut fft, &mut field);
                let expected = krige(
                    &cache,
                    &angles,
                    &log[..=row],
                    row - back,
                    std::f64::consts::TAU * 9.0 / 16.0,
                );
                assert!(
                    (field[9] - expected).abs() < 2e-3,
                    "row {row}, {back} back: {} against {expected}",
                    field[9]
                );
            }
        }
    }
}
