//! What sensors cannot tell apart, and what a user can say to settle it.

use std::str::FromStr;

use rustfft::num_complex::Complex;

use crate::error::{Error, invalid};

/// Two patterns this alike at the sensors cannot be told apart.
pub(crate) const SAME: f64 = 0.97;
/// Aliases with more waves than this are not reported.
pub(super) const MAX_ALIAS: usize = 8;

/// A way around the ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Toward larger angles.
    Positive,
    /// Toward smaller angles.
    Negative,
}

impl FromStr for Direction {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim().to_lowercase().as_str() {
            "+" | "positive" => Ok(Self::Positive),
            "-" | "negative" => Ok(Self::Negative),
            _ => Err(invalid!(
                "{text:?} is not a direction; use positive (toward larger angles) or negative"
            )),
        }
    }
}

/// What the user knows about the leading waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// Their number.
    pub count: Option<usize>,
    /// The way that they pass the sensors.
    pub direction: Option<Direction>,
}

impl Hints {
    pub(crate) fn allows(self, speed: f64) -> bool {
        match self.direction {
            Some(Direction::Positive) => speed >= 0.0,
            Some(Direction::Negative) => speed <= 0.0,
            None => true,
        }
    }
}

/// Some waves, as one reading of a log.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Alias {
    /// Their number.
    pub count: usize,
    /// One wave's revolutions per row, or per second where that is said; positive toward larger angles.
    pub frequency: f64,
}

/// How alike two waves whose signed counts differ by `gap` look at the sensors, from 0 to 1.
pub(crate) fn likeness(angles: &[f64], gap: f64) -> f64 {
    angles.iter().map(|angle| Complex::cis(gap * angle)).sum::<Complex<f64>>().norm()
        / angles.len() as f64
}

impl Alias {
    /// The other waves, up to `most` of them, that pass sensors at these angles in the same way.
    pub(crate) fn lookalikes(self, angles: &[f64], hints: Hints, most: usize) -> Vec<Self> {
        let counts = hints.count.map_or(1..=MAX_ALIAS.min(most), |count| count..=count);
        counts
            .flat_map(|count| [(count, 1.0), (count, -1.0)])
            .filter(|&other| other != (self.count, 1.0))
            .filter(|&(count, sign)| {
                likeness(angles, self.count as f64 - sign * count as f64) > SAME
            })
            .map(|(count, sign)| Self {
                count,
                frequency: sign * self.frequency * self.count as f64 / count as f64,
            })
            .filter(|alias| hints.allows(alias.frequency))
            .collect()
    }

    /// The same waves, were they to move this many wavelengths more between rows.
    pub(super) fn skipping(self, wavelengths: f64) -> Self {
        Self { frequency: self.frequency + wavelengths / self.count as f64, ..self }
    }

    /// The options that would tell these waves from `others`.
    pub(crate) fn settled_by(self, others: &[Self]) -> Vec<&'static str> {
        let options = [
            ("--waves N", others.iter().any(|other| other.count != self.count)),
            (
                "--direction positive|negative",
                others.iter().any(|other| other.frequency * self.frequency < 0.0),
            ),
        ];
        options.into_iter().filter_map(|(option, helps)| helps.then_some(option)).collect()
    }
}

impl std::fmt::Display for Alias {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let plural = if self.count == 1 { "" } else { "s" };
        let way = if self.frequency > 0.0 { "larger" } else { "smaller" };
        write!(f, "{} wave{plural} toward {way} angles", self.count)
    }
}
