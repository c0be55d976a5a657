//! What a run did, from its diagnostics' sums.

use super::Params;
use super::observer::SummarySums;
use crate::number::bounds;
use crate::ring::{Regime, Waves};

/// Gas does not react below this temperature.
pub(super) const REACTION_THRESHOLD: f64 = 1.01;
/// The ring as a whole pulses if its mean temperature spans more than this share of its highest.
const LEAST_PULSE: f64 = 0.02;
/// A pulse starts as that mean rises half way up its span, having been in this lowest share of it.
const TROUGH: f64 = 0.25;

crate::words::words! {
    /// How an engine burns. It tells apart the cases of [`Regime::NoWaves`].
    pub enum Combustion: "combustion" {
        /// Nothing burns: it never lit, or went out.
        NotLit = "not_lit",
        /// It burns steadily, all around the ring.
        Uniform = "uniform",
        /// The whole ring pulses at once.
        BulkPulsing = "bulk_pulsing",
        /// It burns in waves, of any regime.
        Waves = "waves",
    }
}

/// The waves that go one way. All is 0 where there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Family {
    /// Their number.
    pub count: usize,
    /// Their speed's magnitude.
    pub speed: f64,
    /// The amplitude of their first harmonic in temperature.
    pub amplitude: f64,
}

/// What a run did over its last window: a sixth of its time, or 30 time units if that is more and it
/// chose its own end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The kind of motion.
    pub regime: Regime,
    /// How it burns.
    pub combustion: Combustion,
    /// The number of waves; 0 unless they rotate.
    pub wave_count: usize,
    /// Their speed, positive toward larger x; 0 unless they rotate.
    pub wave_speed: f64,
    /// Their speed's magnitude over [`Params::cj_speed`].
    pub cj_share: f64,
    /// The waves that go toward larger x, and those that go the other way. A whole run measures
    /// opposed waves; an [`Ensemble`](super::Ensemble) gives only one-way ones.
    pub families: [Family; 2],
    /// Pulses in a unit of time; 0 if it does not pulse, or if under two pulses were seen.
    pub pulse_frequency: f64,
    /// Whether the regime holds from window to window, with no mode that grows or dies enough to end it.
    pub settled: bool,
    /// The leading Fourier mode's amplitude: its standard deviation over its mean.
    pub modulation: f64,
    /// The mean over time and around the ring; over whole pulses, where it pulses.
    pub mean_temperature: f64,
    /// The highest value at any step.
    pub peak_temperature: f64,
    /// As the mean temperature.
    pub mean_pressure: f64,
    /// The highest value at any step.
    pub peak_pressure: f64,
}

/// One window of a run's diagnostics.
#[derive(Clone, Debug)]
pub(super) struct Observed {
    pub sums: SummarySums,
    pub waves: Waves,
    /// The time of its first sample, and the times between samples and between levels.
    pub start: f64,
    pub interval: f64,
    pub level_interval: f64,
}

impl Observed {
    pub(super) fn duration(&self) -> f64 {
        self.sums.temperature.samples as f64 * self.interval
    }

    /// The mean temperature and pressure.
    pub(super) fn means(&self) -> [f64; 2] {
        [self.sums.temperature.mean, self.sums.pressure]
            .map(|sum| sum / self.sums.temperature.samples as f64)
    }

    /// The ring's own, each with its time.
    fn levels(&self) -> impl Iterator<Item = (f64, [f64; 2])> {
        (0..)
            .map(|index| self.start + f64::from(index) * self.level_interval)
            .zip(self.sums.levels.iter().copied())
    }

    /// Whether the ring's mean temperature is far from steady.
    pub(super) fn pulses(&self) -> bool {
        let [low, high] = bounds(self.sums.levels.iter().map(|level| level[0]));
        high - low > LEAST_PULSE * high
    }
}

/// The frequency of the pulses in some levels, and the means over the whole ones.
fn pulses(levels: &[(f64, [f64; 2])]) -> Option<(f64, [f64; 2])> {
    let [low, high] = bounds(levels.iter().map(|level| level.1[0]));
    let (middle, mut is_armed) = (0.5 * (low + high), false);
    // The time, and the integrals of the levels up to it, at the start of each pulse.
    let (mut integrals, mut starts) = ([0.0; 2], Vec::new());
    for pair in levels.windows(2) {
        let [(time, before), (next, after)] = [pair[0], pair[1]];
        let after_share = |share: f64| {
            [0, 1].map(|part| {
                integrals[part]
                    + share
                        * (next - time)
                        * (before[part] + 0.5 * share * (after[part] - before[part]))
            })
        };
        is_armed |= before[0] < low + TROUGH * (high - low);
        if is_armed && after[0] >= middle {
            let share = (middle - before[0]) / (after[0] - before[0]);
            starts.push((time + share * (next - time), after_share(share)));
            is_armed = false;
        }
        integrals = after_share(1.0);
    }
    let [first, .., last] = starts[..] else { return None };
    let span = last.0 - first.0;
    Some((
        (starts.len() - 1) as f64 / span,
        [0, 1].map(|part| (last.1[part] - first.1[part]) / span),
    ))
}

impl Summary {
    /// With these measures of its opposed waves, of which the stronger gives a truer speed.
    pub(super) fn with_opposed(self, families: [Family; 2], params: &Params) -> Self {
        let way = usize::from(families[1].amplitude > families[0].amplitude);
        let is_measured = params.sampled_measures == 0 && families[way].count == self.wave_count;
        let wave_speed =
            if is_measured { [1.0, -1.0][way] * families[way].speed } else { self.wave_speed };
        Self { families, wave_speed, cj_share: wave_speed.abs() / params.cj_speed(), ..self }
    }

    pub(super) fn of(before: &Observed, last: &Observed, params: &Params, settled: bool) -> Self {
        let Observed { sums, waves, .. } = last;
        let wave_speed = waves.frequency * params.length / last.interval;
        let is_on = last.start + last.duration() > params.on_time + last.interval;
        let is_lit = is_on && sums.peak_temperature > REACTION_THRESHOLD;
        let is_even = waves.regime == Regime::NoWaves;
        let is_pulsing = waves.regime == Regime::Pulsing || is_even && is_lit && last.pulses();
        let pulses = is_pulsing
            .then(|| pulses(&Vec::from_iter(before.levels().chain(last.levels()))))
            .flatten();
        let whole_pulses = pulses.filter(|_| params.sampled_measures == 0);
        let [mean_temperature, mean_pressure] =
            whole_pulses.map_or(last.means(), |(_, means)| means);
        let mut families = [Family::default(); 2];
        if waves.regime == Regime::CoRotating {
            let amplitude = 2.0 * sums.temperature.modes[waves.count - 1].amplitude
                / sums.temperature.samples as f64;
            families[usize::from(wave_speed < 0.0)] =
                Family { count: waves.count, speed: wave_speed.abs(), amplitude };
        }
        Self {
            regime: waves.regime,
            combustion: match (is_on && !is_even, is_lit, is_pulsing) {
                (true, ..) => Combustion::Waves,
                (_, false, _) => Combustion::NotLit,
                (.., false) => Combustion::Uniform,
                (.., true) => Combustion::BulkPulsing,
            },
            wave_count: waves.count,
            wave_speed,
            cj_share: wave_speed.abs() / params.cj_speed(),
            families,
            pulse_frequency: pulses.map_or(0.0, |(frequency, _)| frequency),
            settled,
            modulation: waves.modulation,
            mean_temperature,
            peak_temperature: sums.peak_temperature,
            mean_pressure,
            peak_pressure: sums.peak_pressure,
        }
    }
}
