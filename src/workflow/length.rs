//! Lengths as users type them.

use std::str::FromStr;

use crate::error::{Error, Result, invalid};

crate::words::words! {
    /// A unit of length.
    pub enum LengthUnit: "unit of length" {
        /// Millimetres.
        Mm = "mm",
        /// Centimetres.
        Cm = "cm",
        /// Micrometres.
        Um = "um",
        /// Inches.
        In = "in",
        /// Metres.
        M = "m",
    }
}

impl LengthUnit {
    pub(super) fn metres(self) -> f64 {
        [1e-3, 1e-2, 1e-6, 0.0254, 1.0][self as usize]
    }
}

/// A number, and its unit if it has one. Parses from `0.02` or `20mm`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Length(pub f64, pub Option<LengthUnit>);

crate::words::parsed!(Length);

impl Length {
    /// In a unit of so many metres, which a bare number is taken to be in.
    pub(super) fn in_unit(self, metres: f64) -> f64 {
        self.0 * self.1.map_or(1.0, |own| own.metres() / metres)
    }
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let split = |unit: LengthUnit| Some((lower.strip_suffix(unit.name())?, Some(unit)));
        let (number, unit) = LengthUnit::ALL.into_iter().find_map(split).unwrap_or((&lower, None));
        match number.trim().parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Self(number, unit)),
            _ => Err(invalid!("{text:?} is not a length such as 0.02 or 20mm")),
        }
    }
}
