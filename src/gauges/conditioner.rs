//! Correcting a log a row at a time.

use std::collections::VecDeque;

use super::{Conditioning, Gauge};
use crate::ring::is_outside;

/// Each of the two stages of the slow mean remembers this many waves.
const DRIFT_WAVES: f64 = 4.0;
/// A gauge's RMS is measured over this many waves.
const RMS_WAVES: f64 = 1.0;
/// Below this share of the strongest gauges' RMS, a gauge is dead.
const DEAD: f64 = 0.25;

/// Readings that are far from those of training are believed once they have lasted for more rows than this.
const DOUBTED_ROWS: usize = 3;

/// A running mean that starts as a plain one.
#[derive(Clone, Copy, Default)]
struct Mean {
    value: f64,
    count: f64,
}

impl Mean {
    fn add(&mut self, value: f64, memory: f64) -> f64 {
        self.count = (self.count + 1.0).min(memory.max(1.0));
        self.value += (value - self.value) / self.count;
        self.value
    }
}

#[derive(Clone, Default)]
struct State {
    slow: [Mean; 2],
    /// A quicker mean, and the mean square about it.
    quick: Mean,
    square: Mean,
}

/// One corrected row.
pub(crate) struct Corrected {
    /// NaN where a reading is missing, clipped, or from a dead gauge.
    pub readings: Vec<f64>,
    /// Where a reading was clipped, what it would have been corrected to; elsewhere NaN.
    pub clipped: Vec<f64>,
    /// The gauges' RMS over their usual one, once that can be told.
    pub relative_rms: Option<f64>,
}

pub(crate) struct Conditioner {
    conditioning: Conditioning,
    /// The last row as it came, and the rows for which the whole log has been far from that of training.
    last: Vec<f64>,
    rows_outside: usize,
    states: Vec<State>,
    /// The last rows, newest first, and how many are kept.
    history: VecDeque<Vec<f64>>,
    depth: usize,
    /// The rows that a delayed gauge makes the others wait.
    wait: usize,
    rows: usize,
}

impl Conditioner {
    pub(crate) fn new(conditioning: &Conditioning) -> Self {
        let [least, most] =
            crate::number::bounds(conditioning.gauges.iter().map(|gauge| gauge.delay).chain([0.0]));
        let wait = most.ceil() as usize;
        Self {
            last: vec![f64::NAN; conditioning.gauges.len()],
            rows_outside: 0,
            states: vec![State::default(); conditioning.gauges.len()],
            conditioning: conditioning.clone(),
            history: VecDeque::new(),
            depth: wait + (-least).ceil() as usize + 1,
            wait,
            rows: 0,
        }
    }

    /// Takes the next row, and returns the one that has now waited for its delayed readings.
    pub(crate) fn push(&mut self, readings: &[f64]) -> Option<Corrected> {
        self.history.truncate(self.depth - 1);
        let screened = self.screen(readings);
        self.history.push_front(screened);
        self.rows += 1;
        (self.rows > self.wait).then(|| self.correct())
    }

    /// Wild readings are missing, however long they last. But where most gauges go on changing out
    /// there, it is the engine or its units that differ.
    fn screen(&mut self, readings: &[f64]) -> Vec<f64> {
        let gauges = || readings.iter().zip(&self.conditioning.gauges);
        let is_wild = |&(&reading, gauge): &(&f64, &Gauge)| is_outside(reading, gauge.believable);
        let moving =
            gauges().zip(&self.last).filter(|(own, last)| is_wild(own) && own.0 != *last).count();
        let was_believed = self.rows_outside > DOUBTED_ROWS;
        if 2 * moving > readings.iter().filter(|reading| !reading.is_nan()).count() {
            self.rows_outside += 1;
        } else if !was_believed || !gauges().any(|own| is_wild(&own)) {
            self.rows_outside = 0;
        }
        let is_believed = self.rows_outside > DOUBTED_ROWS;
        if was_believed && !is_believed {
            self.states.fill(State::default());
        }
        self.last.copy_from_slice(readings);
        gauges().map(|own| if is_wild(&own) && !is_believed { f64::NAN } else { *own.0 }).collect()
    }

    /// Ends the log, and returns the rows that were waiting.
    pub(crate) fn drain(&mut self) -> Vec<Corrected> {
        let blank = vec![f64::NAN; self.states.len()];
        (0..std::mem::replace(&mut self.depth, usize::MAX).min(self.wait))
            .filter_map(|_| self.push(&blank))
            .collect()
    }

    /// A gauge's reading at the row in hand, and whether it is clipped at the bottom and at the top.
    fn aligned(&self, sensor: usize, gauge: &Gauge) -> (f64, [bool; 2]) {
        let back = self.wait as f64 - gauge.delay;
        let at = |back: f64| self.history.get(back as usize).map_or(f64::NAN, |row| row[sensor]);
        let (newer, older) = (at(back.floor()), at(back.ceil()));
        let [low, high] = gauge.rails;
        let is_clipped = [
            low.is_some_and(|low| newer.min(older) <= low),
            high.is_some_and(|high| newer.max(older) >= high),
        ];
        ((newer + back.fract() * (older - newer) - gauge.offset) / gauge.gain, is_clipped)
    }

    fn correct(&mut self) -> Corrected {
        let Conditioning { gauges, period, level, keeps_peaks } = &self.conditioning;
        let (mut readings, mut clipped, mut amplitudes) = (Vec::new(), Vec::new(), Vec::new());
        for (sensor, gauge) in gauges.iter().enumerate() {
            let (mut value, [is_low, is_high]) = self.aligned(sensor, gauge);
            let state = &mut self.states[sensor];
            if let Some(period) = period.filter(|_| value.is_finite()) {
                let deviation = value - state.quick.add(value, RMS_WAVES * period);
                state.square.add(deviation * deviation, RMS_WAVES * period);
                let slow = state.slow[0].add(value, DRIFT_WAVES * period);
                // The second stage starts once the first has seen some waves.
                let is_early = state.slow[0].count < DRIFT_WAVES * period;
                state.slow[1].count =
                    if is_early { 0.0 } else { state.slow[1].count.max(DRIFT_WAVES * period) };
                let slow = state.slow[1].add(slow, DRIFT_WAVES * period);
                value = level.map_or(value, |level| value - slow + level);
            }
            amplitudes.push(if gauge.rms > 0.0 && value.is_finite() {
                state.square.value.sqrt() / gauge.rms
            } else {
                f64::NAN
            });
            readings.push(if is_low || (is_high && !keeps_peaks) { f64::NAN } else { value });
            clipped.push(if is_low || is_high { value } else { f64::NAN });
        }
        let is_settled =
            period.is_some_and(|period| (self.rows - self.wait) as f64 > 2.0 * RMS_WAVES * period);
        // A gauge that dies with a jump has a huge RMS for a while, and must not make the others look dead.
        let relative_rms = is_settled
            .then(|| crate::number::quantile(amplitudes.iter().copied(), 0.7))
            .filter(|rms| rms.is_finite());
        for (sensor, gauge) in gauges.iter().enumerate() {
            if gauge.rms == 0.0 && period.is_some()
                || relative_rms.is_some_and(|usual| {
                    usual > 2.0 * DEAD && amplitudes[sensor] < DEAD * usual.min(1.0)
                })
            {
                (readings[sensor], clipped[sensor]) = (f64::NAN, f64::NAN);
            }
        }
        Corrected { readings, clipped, relative_rms }
    }
}

#[cfg(test)]
mod tests {
    use crate::gauges::{Calibration, Conditioning};
    use crate::ring::Sensors;

    /// Two waves pass four gauges every 20 rows. `fault` changes a reading, given its row and gauge.
    fn log(fault: impl Fn(f64, usize, f64) -> f64) -> Sensors {
        let readings = ndarray::Array2::from_shape_fn((4000, 4), |(row, gauge)| {
            let turn = [0.0, 0.14, 0.47, 0.72][gauge] - row as f64 / 40.3;
            fault(row as f64, gauge, (2.0 * std::f64::consts::TAU * turn).sin().exp())
        });
        Sensors::new(readings, "0,50.4,169.2,259.2".parse().unwrap()).unwrap()
    }

    #[test]
    fn a_known_gain_offset_and_delay_are_undone_exactly() {
        let (gains, offsets, delays) =
            (vec![1.0, -2.0, 1.0, 1.0], vec![0.0, 7.0, 0.0, 0.0], vec![0.0, 2.5, -1.0, 0.0]);
        let ramps = log(|row, gauge, _| gains[gauge] * (row - delays[gauge]) + offsets[gauge]);
        let undone = Calibration { gains, offsets, delays, ..<_>::default() }.apply(ramps).unwrap();
        assert_eq!(undone.readings().row(10).to_vec(), [10.0; 4]);
        assert!(undone.readings()[[0, 2]].is_nan() && undone.readings()[[3999, 1]].is_nan());
    }

    #[test]
    fn an_unknown_gain_is_estimated_and_a_gauge_that_dies_is_left_out() {
        let log = log(|row, gauge, value| match gauge {
            1 => 1.3 * value,
            2 if row > 3000.0 => 1.0,
            _ => value,
        });
        let analysis = crate::analysis::analyze(&log, &<_>::default()).ok();
        let mut found = Conditioning::estimate(&log, analysis.as_ref(), &<_>::default()).unwrap();
        let [readings, _] = found.apply(log.readings().view());
        assert!((found.gauges[1].gain / found.gauges[0].gain - 1.3).abs() < 0.01, "{found:?}");
        assert!(
            found.gauges[2].died_at.is_some_and(|row| (3000..3100).contains(&row)),
            "{found:?}"
        );
        assert_eq!(
            readings.row(3500).map(|value| value.is_nan()).to_vec(),
            [false, false, true, false]
        );
    }
}
