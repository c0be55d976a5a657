//! What an engine is likely to be doing, before its gauges are compared.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use super::Options;

/// The shares of firings that pulse as one, that pulse unevenly, and that hold opposed waves at one speed.
pub(super) const PULSING: f64 = 0.08;
pub(super) const UNEVEN_PULSING: f64 = 0.03;
pub(super) const OPPOSED: f64 = 0.08;
/// The log of the odds that the time's unit or the diameter is wrong.
const MISTAKE: f64 = -8.0;

/// Speeds that detonations usually have, and that they can have.
struct Speeds {
    usual: RangeInclusive<f64>,
    possible: RangeInclusive<f64>,
}

/// As shares of the Chapman–Jouguet speed, and in m/s for any fuel. The slowest are acoustic waves
/// in the burnt gas.
const OF_CJ: Speeds = Speeds { usual: 0.48..=1.0, possible: 0.3..=1.1 };
const OF_ANY_FUEL: Speeds = Speeds { usual: 850.0..=2600.0, possible: 400.0..=3700.0 };

/// The probability of this many waves in one direction.
pub(super) fn of_count(count: usize) -> f64 {
    0.18 * (count as f64).powf(-1.2) * if count > 8 { 0.2 } else { 1.0 }
}

/// The log of a density over ln `value` that is flat where `usual`, and falls off on each side.
pub(super) fn plateau(value: f64, usual: &RangeInclusive<f64>, [below, above]: [f64; 2]) -> f64 {
    let excess =
        ((usual.start() / value).ln() / below).max((value / usual.end()).ln() / above).max(0.0);
    -0.5 * excess * excess - ((usual.end() / usual.start()).ln() + 1.25 * (below + above)).ln()
}

/// Turns revolutions per row into speeds, where the diameter is known.
#[derive(Clone, Copy)]
pub(super) struct Speedometer {
    /// The speed of one revolution a row, in m/s.
    unit: Option<f64>,
    pub cj_speed: Option<f64>,
}

impl Speedometer {
    pub(super) fn new(options: &Options, interval: Option<f64>) -> Self {
        Self {
            unit: options
                .diameter
                .zip(interval)
                .map(|(diameter, interval)| PI * diameter / interval),
            cj_speed: options.cj_speed,
        }
    }

    pub(super) fn speed(self, frequency: f64) -> Option<f64> {
        Some(self.unit? * frequency.abs())
    }

    fn scaled(self, frequency: f64) -> Option<(f64, Speeds)> {
        let speed = self.speed(frequency)?;
        Some(self.cj_speed.map_or((speed, OF_ANY_FUEL), |cj_speed| (speed / cj_speed, OF_CJ)))
    }

    pub(super) fn is_possible(self, frequency: f64) -> bool {
        self.scaled(frequency).is_none_or(|(speed, speeds)| speeds.possible.contains(&speed))
    }

    pub(super) fn is_too_slow(self, frequency: f64) -> bool {
        self.scaled(frequency).is_some_and(|(speed, speeds)| speed < *speeds.possible.start())
    }

    /// The log of the prior density of waves at this frequency.
    pub(super) fn of_waves(self, frequency: f64) -> f64 {
        self.scaled(frequency)
            .map_or(0.0, |(speed, speeds)| plateau(speed, &speeds.usual, [0.16, 0.06]).max(MISTAKE))
    }

    /// The same for pulses. A chamber is about as long as it is wide, so they come about as often as laps.
    pub(super) fn of_pulses(self, frequency: f64) -> f64 {
        let density = |(speed, Speeds { usual, .. }): (f64, Speeds)| {
            plateau(speed, &(0.6 * usual.start()..=2.0 * usual.end()), [0.5, 0.4]).max(MISTAKE)
        };
        self.scaled(frequency).map_or(0.0, density)
    }
}
