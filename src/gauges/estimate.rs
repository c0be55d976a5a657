//! Finding the gauges' faults in a training log.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};

use super::{Calibration, Conditioner, Conditioning, Corrected, Gauge, MAX_DELAY, Trust};
use crate::analysis::{Analysis, Phase};
use crate::error::Result;
use crate::number::{bounds, evenly, mean, median, quantile};
use crate::ring::{Glitches, Sensors, rails};

/// Means and RMS values are measured in blocks of this many waves, of which at most this many are used.
const BLOCKS: (f64, usize) = (8.0, 400);
/// Waves must pass this often for gauges to be compared, and this often for drift and deaths to show.
const FEWEST_WAVES: (f64, f64) = (2.5, 40.0);
/// Gauges may differ by the first number plus the second over the root of the waves seen: in their
/// means, as a share of their RMS, and in their RMS values.
const OFFSET_LEEWAY: (f64, f64) = (0.08, 1.5);
const GAIN_LEEWAY: (f64, f64) = (0.03, 0.8);
/// The same for how far a gauge's mean wanders from the others'.
const DRIFT_LEEWAY: (f64, f64) = (0.04, 0.5);
/// Each grows by this over the places in a wave that rows fall at, until those slip by this many rows.
const STROBE_LEEWAY: (f64, f64) = (8.0, 2.0);
/// A level that all gauges share may be the engine's. Past this many times the RMS, it would drown the waves.
const SHARED_DRIFT: f64 = 1.5;
/// A rail that waves reach lies within this many times the RMS of the mean, and takes this many rows a wave.
const WAVES_RAIL: (f64, f64) = (12.0, 0.1);

/// Each gauge's mean and RMS in blocks of the steady rows, as `[block, gauge]`. NaN where it is dead.
struct Blocks {
    means: Array2<f64>,
    amplitudes: Array2<f64>,
    /// An RMS that clipping does not change. NaN too where opposed waves have nodes.
    spreads: Array2<f64>,
    waves: f64,
    period: f64,
    /// How far gauges may differ because rows fall at the same few places in every wave.
    strobing: f64,
}

impl Blocks {
    fn measure(readings: ArrayView2<f64>, analysis: &Analysis, most_clipped: f64) -> Option<Self> {
        let (mut blocks, mut waves, mut period) = (Vec::<(Range<usize>, bool)>::new(), 0.0, 0f64);
        let mut strobed = 0.0;
        for stretch in analysis.timeline.iter().filter(|stretch| stretch.phase == Phase::Steady) {
            let passing = |family: usize| analysis.period(stretch, family).recip();
            let (cycle, own) =
                (passing(0).recip().max(4.0), stretch.rows.len() as f64 * passing(0));
            let has_nodes = (1..stretch.modes.len())
                .any(|index| (passing(index) / passing(0) - 1.0).abs() < 1.0 / BLOCKS.0);
            let length = ((BLOCKS.0.min(own.floor()).max(1.0) * cycle).round() as usize)
                .min(stretch.rows.len());
            blocks.extend(
                (stretch.rows.start..=stretch.rows.end - length)
                    .step_by(length)
                    .map(|first| (first..first + length, has_nodes)),
            );
            strobed += own * strobing(passing(0).recip(), own);
            (waves, period) = (waves + own, period.max(cycle));
        }
        if waves < FEWEST_WAVES.0 {
            return None;
        }
        let blocks: Vec<_> =
            evenly(blocks.len(), BLOCKS.1).map(|index| blocks[index].clone()).collect();
        let table = |measure: &dyn Fn(&[f64], bool) -> f64| {
            Array2::from_shape_fn((blocks.len(), readings.ncols()), |(block, gauge)| {
                let (rows, has_nodes) = blocks[block].clone();
                let present: Vec<_> = readings
                    .slice(s![rows.clone(), gauge])
                    .iter()
                    .copied()
                    .filter(|value| !value.is_nan())
                    .collect();
                let silences = analysis.gauges.get(gauge).map_or(&[][..], |found| &found.silent);
                let is_dead = silences
                    .iter()
                    .any(|silent| silent.start < rows.end && rows.start < silent.end);
                if !is_dead && 2 * present.len() > rows.len() {
                    measure(&present, has_nodes)
                } else {
                    f64::NAN
                }
            })
        };
        let top = (0.99 - 2.0 * most_clipped).clamp(0.6, 0.97);
        let spread = |values: &[f64]| {
            let [low, high, most] =
                [0.1, top, 1.0].map(|share| quantile(values.iter().copied(), share));
            // Drift may have carried this block further into the rail.
            if high < most { high - low } else { f64::NAN }
        };
        Some(Self {
            means: table(&|values, _| values.iter().sum::<f64>() / values.len() as f64),
            amplitudes: table(&|values, _| ArrayView1::from(values).std(0.0)),
            spreads: table(&|values, has_nodes| if has_nodes { f64::NAN } else { spread(values) }),
            waves,
            period,
            strobing: strobed / waves,
        })
    }

    /// Each gauge's usual difference from the others in a table, such that they sum to 0, and what
    /// the blocks leave of it.
    fn differences(table: &Array2<f64>) -> (Vec<f64>, Array2<f64>) {
        let mut own = ndarray::Array1::zeros(table.ncols());
        let mut left = table.clone();
        for _ in 0..4 {
            let common = (table - &own)
                .map_axis(Axis(1), |row| mean(row.iter().copied()))
                .insert_axis(Axis(1));
            own = (table - &common).map_axis(Axis(0), |column| median(column.iter().copied()));
            own -= mean(own.iter().copied());
            left = table - &common - &own;
        }
        (own.iter().map(|value| if value.is_finite() { *value } else { 0.0 }).collect(), left)
    }

    /// Whether every working gauge's top rail is one that the waves themselves reach.
    fn lose_every_peak(&self, gauges: &[Gauge]) -> bool {
        let clips_waves = |(sensor, gauge): (usize, &Gauge)| {
            let [mean, rms] = [&self.means, &self.amplitudes]
                .map(|table| median(table.column(sensor).iter().copied()));
            let is_near = gauge.rails[1].is_some_and(|rail| rail < mean + WAVES_RAIL.0 * rms);
            (rms > 0.0).then_some(is_near && gauge.clipped * self.period > WAVES_RAIL.1)
        };
        let working = Vec::from_iter(gauges.iter().enumerate().filter_map(clips_waves));
        working.contains(&true) && !working.contains(&false)
    }

    fn exceeds(&self, sizes: impl IntoIterator<Item = f64>, leeway: (f64, f64)) -> bool {
        bounds(sizes.into_iter().map(f64::abs))[1]
            > leeway.0 + leeway.1 / self.waves.sqrt() + self.strobing
    }
}

/// If one to four waves take a whole number of rows, one gauge may catch every peak and another none,
/// until the waves slip past the rows.
fn strobing(period: f64, waves: f64) -> f64 {
    let of_cycle = |cycle: f64| {
        let rows = cycle * period;
        let slip = (rows - rows.round()).abs() * waves / cycle;
        STROBE_LEEWAY.0 / rows * (STROBE_LEEWAY.1 / slip).min(1.0)
    };
    [1.0, 2.0, 3.0, 4.0].map(of_cycle).into_iter().fold(0.0, f64::max)
}

impl Conditioning {
    /// Works out what a log needs. Without passing waves in `analysis`, gauges cannot be compared.
    pub fn estimate(
        sensors: &Sensors,
        analysis: Option<&Analysis>,
        known: &Calibration,
    ) -> Result<Self> {
        let (sensors, glitches) = match known.trust {
            Trust::Trusted => {
                (Cow::Borrowed(sensors), vec![Glitches::default(); sensors.angles().count()])
            }
            _ => sensors.screened(),
        };
        let (readings, interval) = (sensors.readings().view(), sensors.interval().unwrap_or(1.0));
        known.validate(readings.ncols(), interval)?;
        let gauge = |(sensor, rails): (usize, [f64; 2])| {
            let rails = if known.trust == Trust::Trusted {
                [f64::NEG_INFINITY, f64::INFINITY]
            } else {
                rails
            };
            let clipped =
                readings.column(sensor).iter().filter(|reading| rails.contains(reading)).count();
            let found = analysis
                .and_then(|analysis| analysis.gauges.get(sensor))
                .filter(|_| known.trust != Trust::Trusted);
            let sign = if found.is_some_and(|found| found.inverted) { -1.0 } else { 1.0 };
            let delay =
                found.and_then(|found| found.delay).filter(|delay| delay / interval <= MAX_DELAY);
            Gauge {
                gain: known.gains.get(sensor).copied().unwrap_or(sign),
                offset: known.offsets.get(sensor).copied().unwrap_or(0.0),
                // A delay of whole rows must not wait one more for its rounding.
                delay: known
                    .delays
                    .get(sensor)
                    .copied()
                    .or(delay)
                    .map_or(0.0, |delay| (delay / interval * 1e6).round() / 1e6),
                rails: rails.map(|rail| rail.is_finite().then_some(rail)),
                clipped: clipped as f64 / readings.nrows() as f64,
                believable: glitches[sensor].bounds,
                glitches: glitches[sensor].rows.len(),
                rms: 0.0,
                died_at: None,
            }
        };
        let mut conditioning = Self {
            gauges: rails(readings).into_iter().enumerate().map(gauge).collect(),
            period: None,
            level: None,
            keeps_peaks: false,
        };
        // A gauge that died at its rail does not clip that often while it works.
        let most_clipped = conditioning
            .gauges
            .iter()
            .map(|gauge| gauge.clipped)
            .filter(|&share| share < 0.2)
            .fold(0.0, f64::max);
        if let Some(blocks) =
            analysis.and_then(|analysis| Blocks::measure(readings, analysis, most_clipped))
        {
            conditioning.even_out(&blocks, known);
            conditioning.keeps_peaks = blocks.lose_every_peak(&conditioning.gauges);
        }
        Ok(conditioning)
    }

    fn even_out(&mut self, blocks: &Blocks, known: &Calibration) {
        let needs = |is_apparent: bool| {
            known.trust == Trust::Suspect || (known.trust == Trust::Auto && is_apparent)
        };
        let (logs, _) = Blocks::differences(&blocks.spreads.mapv(f64::ln));
        if known.gains.is_empty() && needs(blocks.exceeds(logs.iter().copied(), GAIN_LEEWAY)) {
            self.gauges.iter_mut().zip(logs).for_each(|(gauge, log)| gauge.gain *= log.exp());
        }
        let of = |part: fn(&Gauge) -> f64| ndarray::Array1::from_iter(self.gauges.iter().map(part));
        let gains = of(|gauge| gauge.gain);
        let (means, amplitudes) =
            ((&blocks.means - of(|gauge| gauge.offset)) / &gains, &blocks.amplitudes / gains.abs());
        let (rms, level) = (median(amplitudes.iter().copied()), mean(means.iter().copied()));
        let (offsets, left) = Blocks::differences(&means);
        if known.offsets.is_empty()
            && needs(blocks.exceeds(offsets.iter().map(|offset| offset / rms), OFFSET_LEEWAY))
        {
            self.gauges
                .iter_mut()
                .zip(offsets)
                .for_each(|(gauge, offset)| gauge.offset = offset * gauge.gain);
        }
        if blocks.waves < FEWEST_WAVES.1 {
            return;
        }
        // Drift carries over from one block to the next, and a block's own scatter does not.
        let carried = &left.slice(s![1.., ..]) * &left.slice(s![..-1, ..]);
        let wander = carried
            .map_axis(Axis(0), |products| mean(products.iter().copied()).max(0.0).sqrt() / rms);
        let usual = means.map_axis(Axis(0), |column| mean(column.iter().copied()));
        let shared = (&means - &usual).map_axis(Axis(1), |row| mean(row.iter().copied()).powi(2));
        let shared = mean(shared.iter().copied()).sqrt();
        self.level = needs(blocks.exceeds(wander, DRIFT_LEEWAY) || shared > SHARED_DRIFT * rms)
            .then_some(level);
        self.period = (known.trust != Trust::Trusted).then_some(blocks.period);
        for (gauge, amplitudes) in self.gauges.iter_mut().zip(amplitudes.columns()) {
            gauge.rms = median(amplitudes.iter().copied()).max(0.0);
        }
    }

    /// Corrects a whole log, and notes the gauges that die in it. Clipped readings are NaN, and are
    /// returned apart.
    pub(crate) fn apply(&mut self, readings: ArrayView2<f64>) -> [Array2<f64>; 2] {
        let (mut conditioner, mut tables) =
            (Conditioner::new(self), [(); 2].map(|()| Vec::with_capacity(readings.len())));
        let (mut last_heard, mut last_firing, mut row) = (vec![0; self.gauges.len()], 0, 0);
        let mut keep = |corrected: Corrected| {
            row += 1;
            if corrected.relative_rms.is_none_or(|relative_rms| relative_rms > 0.7) {
                last_firing = row;
                last_heard
                    .iter_mut()
                    .zip(&corrected.readings)
                    .filter(|(_, value)| !value.is_nan())
                    .for_each(|(last, _)| *last = row);
            }
            tables[0].extend(corrected.readings);
            tables[1].extend(corrected.clipped);
        };
        readings
            .rows()
            .into_iter()
            .filter_map(|row| conditioner.push(&row.to_vec()))
            .for_each(&mut keep);
        conditioner.drain().into_iter().for_each(&mut keep);
        for (gauge, last) in self.gauges.iter_mut().zip(last_heard) {
            gauge.died_at = self.period.and_then(|period| {
                (last as f64 + BLOCKS.0 * period < last_firing as f64).then_some(last)
            });
        }
        tables.map(|values| {
            Array2::from_shape_vec(readings.dim(), values).expect("every row comes back")
        })
    }
}
