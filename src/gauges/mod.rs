//! Correcting a real gauge's faults, so that they do not become structure on the ring.
//!
//! Waves that go round give every point of the wall the same mean and the same RMS. So gauges that
//! differ in either by more than the log's length explains are at fault, and are evened out.

mod conditioner;
mod estimate;

pub(crate) use conditioner::{Conditioner, Corrected};

use crate::error::{Result, ensure};
use crate::ring::Sensors;

crate::words::words! {
    /// Whether gauges are evened out.
    #[derive(Default)]
    pub enum Trust: "trust" {
        /// Where they differ by more than the log explains.
        #[default]
        Auto = "auto",
        /// Never: differences between them are the engine's own, and none clips or has glitches.
        Trusted = "trusted",
        /// Always, wherever waves pass them.
        Suspect = "suspect",
    }
}

/// What the user knows: reading(t) = gain · true(t − delay) + offset. Each list is empty, or has a
/// value for each gauge. What is given is not estimated.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Gauges, which read gain × true(t − delay) + offset")]
pub struct Calibration {
    /// Each gauge's gain, in readings per true unit.
    #[arg(long = "gain", value_name = "G,…", value_delimiter = ',', allow_hyphen_values = true)]
    pub gains: Vec<f64>,
    /// Each gauge's offset, in the readings' units.
    #[arg(long = "offset", value_name = "O,…", value_delimiter = ',', allow_hyphen_values = true)]
    pub offsets: Vec<f64>,
    /// Each gauge's delay, in seconds, or in rows where the log has no time.
    #[arg(long = "delay", value_name = "D,…", value_delimiter = ',', allow_hyphen_values = true)]
    pub delays: Vec<f64>,
    /// Whether the rest is estimated.
    #[arg(skip)]
    pub trust: Trust,
}

/// The longest delay, in rows.
const MAX_DELAY: f64 = 2000.0;

impl Calibration {
    /// A log with what is known taken out of it, and nothing estimated.
    pub fn apply(&self, mut sensors: Sensors) -> Result<Sensors> {
        if !(self.gains.is_empty() && self.offsets.is_empty() && self.delays.is_empty()) {
            let known = Self { trust: Trust::Trusted, ..self.clone() };
            [sensors.readings, _] =
                Conditioning::estimate(&sensors, None, &known)?.apply(sensors.readings.view());
        }
        Ok(sensors)
    }

    fn validate(&self, count: usize, interval: f64) -> Result<()> {
        for (name, values) in
            [("gains", &self.gains), ("offsets", &self.offsets), ("delays", &self.delays)]
        {
            ensure!(
                [0, count].contains(&values.len()),
                "there are {} {name} for {count} sensors",
                values.len()
            );
            ensure!(values.iter().all(|value| value.is_finite()), "the {name} must be finite");
        }
        ensure!(self.gains.iter().all(|gain| gain.is_normal()), "a gain cannot be 0");
        if let Some(delay) =
            self.delays.iter().find(|&delay| (delay / interval).abs().round() > MAX_DELAY)
        {
            let rows = crate::number::figure(delay / interval);
            let cause = format!(
                "of {delay} is {rows} rows, and may be at most {MAX_DELAY}; it is in seconds where the log has a time base"
            );
            return Err(crate::Error::Setting { name: "delay", cause });
        }
        Ok(())
    }
}

/// What is done to one gauge.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Gauge {
    /// Its readings are divided by this, once the offset is taken off.
    pub gain: f64,
    /// In its own units.
    pub offset: f64,
    /// In rows.
    pub delay: f64,
    /// The lowest and the highest value at which it clips, if it does. Such readings count as missing.
    pub rails: [Option<f64>; 2],
    /// The share of the training log's readings that were clipped.
    pub clipped: f64,
    /// Readings outside these are glitches, and count as missing, unless most gauges stay outside and vary.
    pub believable: Option<[f64; 2]>,
    /// The glitches in the training log.
    pub glitches: usize,
    /// Its usual RMS once it is corrected, as a standard deviation; 0 if it never worked.
    #[serde(rename = "swing")]
    pub rms: f64,
    /// The row of the training log from which it gave nothing more, if there is one.
    pub died_at: Option<usize>,
}

/// What is done to a log before the ring is rebuilt from it. It uses no later row, but for a delay.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Conditioning {
    /// Each gauge.
    pub gauges: Vec<Gauge>,
    /// The rows from one wave to the next, where waves pass often enough to tell a dead gauge by.
    pub period: Option<f64>,
    /// If the gauges drift, the level that takes the place of each one's slow mean.
    pub level: Option<f64>,
    /// Whether every working gauge clips the waves' peaks. Nothing could then fill them in, so readings at
    /// the top rails are kept, as the least that the peaks can be.
    pub keeps_peaks: bool,
}
