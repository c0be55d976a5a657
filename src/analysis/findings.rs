//! What an analysis finds. Frequencies are per second where the log has a time base, and otherwise per row.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Alias, Spectra};
use crate::ring::Annulus;

/// What a log says about its engine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    /// Each family of rotating waves, strongest over the whole log first.
    pub modes: Vec<Mode>,
    /// Whether anything here is in doubt. The modes, the timeline and the notes say what.
    #[serde(default)]
    pub ambiguous: bool,
    /// The share of the firing engine's variance that nothing periodic explains. Scatter from lap to lap
    /// is part of it.
    #[serde(default)]
    pub unexplained: Option<f64>,
    /// The whole log, in order.
    pub timeline: Vec<Stretch>,
    /// Its changes.
    pub events: Vec<Event>,
    /// What was found about each gauge.
    #[serde(default)]
    pub gauges: Vec<Gauge>,
    /// The time between rows.
    pub interval: Option<f64>,
    /// What else a reader must know.
    pub notes: Vec<String>,
    /// Each revolution of the family that leads at the time.
    #[serde(skip)]
    pub laps: Vec<Lap>,
    /// Where the ring was found, if the log is raw video.
    #[serde(default)]
    pub annulus: Option<Annulus>,
    /// The spectrogram and the wavenumber–frequency plot.
    #[serde(skip)]
    pub spectra: Spectra,
}

/// A family of waves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mode {
    /// The number of waves.
    pub count: usize,
    /// One wave's mean revolutions per second, or per row; positive toward larger angles.
    pub frequency: f64,
    /// The share of the variance that its mean waveform holds while it lasts.
    pub share: f64,
    /// In m/s, given the ring's diameter. `None` too if it would be impossible, or if one gauge leaves
    /// the count open.
    pub speed: Option<f64>,
    /// That speed over the Chapman–Jouguet speed.
    pub cj_share: Option<f64>,
    /// Whether this count and direction are in doubt.
    pub ambiguous: bool,
    /// Their probability.
    #[serde(default)]
    pub probability: Option<f64>,
    /// The other explanations that the log leaves open, likeliest first.
    #[serde(default)]
    pub rivals: Vec<Rival>,
    /// Those of them that are other waves which pass the gauges as often.
    pub aliases: Vec<Alias>,
    /// Those of them that are waves which pass at another rate, and which these rows would show alike.
    pub frame_rate_aliases: Vec<Alias>,
    /// A regular swing in each wave's speed.
    #[serde(default)]
    pub galloping: Option<Galloping>,
    /// Its laps, where it leads.
    #[serde(default)]
    pub laps: Option<LapStatistics>,
    /// One wave as it passes a sensor, in the readings' units, less their mean.
    pub profile: Vec<f64>,
}

/// Another explanation of the same readings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rival {
    /// What it is.
    pub kind: Explanation,
    /// Its waves; 0 where it has none.
    pub count: usize,
    /// One wave's revolutions, signed by direction, or the pulses.
    pub frequency: f64,
    /// Its probability.
    pub probability: f64,
}

crate::words::words! {
    /// What may make a periodic signal.
    pub enum Explanation: "explanation" {
        /// Waves that go one way.
        Waves = "waves",
        /// As many waves each way, at one speed.
        Opposed = "opposed",
        /// Pulses that do not go round.
        Pulsing = "pulsing",
        /// A modulation of stronger waves.
        Modulation = "modulation",
    }
}

/// Waves that speed up and slow down in turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Galloping {
    /// The amplitude of the swing in a wave's lap time, as a share of that time.
    pub modulation: f64,
    /// The laps that a swing takes.
    pub period: f64,
}

/// One revolution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lap {
    /// Its middle, in the log's time or in rows.
    pub time: f64,
    /// In m/s if any mode has a speed, and otherwise in revolutions a second or a row.
    pub speed: f64,
    /// The highest reading in it, as the mean over the gauges that show the peaks.
    pub peak: f64,
    /// Its place in [`Analysis::modes`].
    pub mode: usize,
}

/// The means and standard deviations of a mode's [`Lap`]s.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LapStatistics {
    /// Their number.
    pub count: usize,
    /// The mean speed.
    pub speed: f64,
    /// Its standard deviation.
    pub speed_std: f64,
    /// The mean peak.
    pub peak: f64,
    /// Its standard deviation.
    pub peak_std: f64,
}

/// What the engine is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It is not firing.
    #[default]
    Quiet,
    /// It has lit, and has no steady waves yet.
    Ignition,
    /// The same families of waves go round.
    Steady,
    /// It repeats, but with no waves that go round.
    Pulsing,
    /// It fires without steady waves.
    Unsteady,
    /// Its waves have gone, and it is not quiet yet.
    Shutdown,
    /// Its pattern stands still.
    Standing,
}

impl Phase {
    /// The word that files and tables use.
    pub fn name(self) -> &'static str {
        ["quiet", "ignition", "steady", "pulsing", "unsteady", "shutdown", "standing"]
            [self as usize]
    }
}

/// Consecutive rows in which the engine does one thing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// What it does.
    pub phase: Phase,
    /// Its rows.
    pub rows: Range<usize>,
    /// The time of its first row, or that row's number.
    pub from: f64,
    /// The same for the row after its last.
    pub to: f64,
    /// Its families, strongest first, by their place in [`Analysis::modes`].
    pub modes: Vec<usize>,
    /// Each one's frequency over this stretch. While the engine pulses, the pulses' frequency.
    pub frequencies: Vec<f64>,
    /// The frequency of pulses, alone or beside waves.
    #[serde(default)]
    pub pulse_frequency: Option<f64>,
    /// Where the leading waves speed up or slow down, their [`Lap::speed`] at the start and at the end.
    #[serde(default)]
    pub ramp: Option<[f64; 2]>,
    /// Whether what it does is in doubt.
    #[serde(default)]
    pub ambiguous: bool,
    /// While it pulses, the other explanations that the log leaves open.
    #[serde(default)]
    pub rivals: Vec<Rival>,
    /// The mean of each slow channel, such as thrust.
    #[serde(default)]
    pub means: std::collections::BTreeMap<String, f64>,
}

/// A moment at which the engine changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// `ignition`, `change_of_mode` or `shutdown`.
    pub event: String,
    /// Its row.
    pub row: usize,
    /// That row's time, or its number.
    pub time: f64,
}

/// What a log says about one of its gauges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    /// Its column's name, or its number.
    pub name: String,
    /// Whether it is wired with the wrong sign. The findings allow for that.
    pub inverted: bool,
    /// How much later than the earliest gauge it reads, in seconds or rows, where the waves leave little
    /// doubt. A wrong angle looks the same.
    pub delay: Option<f64>,
    /// Its mount's, if it rings.
    pub resonance: Option<Resonance>,
    /// The rows in which the others show waves or pulses and it does not.
    pub silent: Vec<Range<usize>>,
    /// Whether its readings reach a rail.
    pub clipped: bool,
    /// The readings far outside all others, which were left out.
    pub glitches: usize,
}

/// A second-order resonance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resonance {
    /// Its natural frequency.
    pub frequency: f64,
    /// Its quality factor Q: about the factor by which it amplifies that frequency.
    pub quality: f64,
}

impl Mode {
    /// Its count and frequency.
    pub fn waves(&self) -> Alias {
        Alias { count: self.count, frequency: self.frequency }
    }

    /// How well one of its aliases fits the log, against how well it does itself, whatever counts
    /// engines usually have.
    #[cfg(feature = "learn")]
    pub(crate) fn likelihood_of(&self, alias: &Alias) -> f64 {
        let fit = |count: usize, probability: f64| probability / super::prior::of_count(count);
        let rival = self
            .rivals
            .iter()
            .find(|rival| Alias { count: rival.count, frequency: rival.frequency } == *alias);
        rival
            .zip(self.probability)
            .map_or(1.0, |(rival, own)| fit(rival.count, rival.probability) / fit(self.count, own))
    }

    /// Its count, signed by its direction.
    pub fn wavenumber(&self) -> i64 {
        self.count as i64 * if self.frequency < 0.0 { -1 } else { 1 }
    }
}

impl Analysis {
    /// The unit of every [`Lap::speed`].
    pub fn speed_unit(&self) -> &'static str {
        match (self.modes.iter().any(|mode| mode.speed.is_some()), self.interval) {
            (true, _) => "m/s",
            (false, Some(_)) => "revolutions a second",
            (false, None) => "revolutions a row",
        }
    }

    /// The rows from one wave to the next at a sensor, for one of a stretch's families, or its pulses.
    pub(crate) fn period(&self, stretch: &Stretch, family: usize) -> f64 {
        let count = stretch.modes.get(family).map_or(1, |&mode| self.modes[mode].count);
        let passing = stretch.frequencies[family] * count as f64;
        (passing * self.interval.unwrap_or(1.0)).abs().recip()
    }
}
