//! What sensors cannot tell apart, and what a user can say to settle it.

use rustfft::num_complex::Complex;

/// Two patterns this alike at the sensors cannot be told apart.
pub(crate) const SAME: f64 = 0.97;
/// Aliases with more waves than this are not reported.
pub(super) const MAX_ALIAS: usize = 8;

crate::words::words! {
    /// A way around the ring.
    pub enum Direction: "direction" {
        /// Toward larger angles.
        Positive = "positive" | "+",
        /// Toward smaller angles.
        Negative = "negative" | "-",
    }
}

/// What the user knows about the leading waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hints {
    /// The number of waves, where the sensors cannot tell.
    #[arg(long = "waves", value_name = "N")]
    pub count: Option<usize>,
    /// The way that they pass the sensors: positive (toward larger angles) or negative.
    #[arg(long, allow_hyphen_values = true)]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_sensors_alias_counts_a_multiple_of_their_number_apart_and_uneven_ones_do_not() {
        let others = |degrees: [f64; 4], hints| {
            let found = Alias { count: 1, frequency: 105.0 }.lookalikes(
                &degrees.map(f64::to_radians),
                hints,
                8,
            );
            Vec::from_iter(found.iter().map(|alias| (alias.count, alias.frequency)))
        };
        let (even, forward) = ([0.0, 90.0, 180.0, 270.0], Some(Direction::Positive));
        assert_eq!(others(even, Hints::default()), [(3, -35.0), (5, 21.0), (7, -15.0)]);
        assert_eq!(others(even, Hints { count: None, direction: forward }), [(5, 21.0)]);
        assert_eq!(others([0.0, 50.0, 170.0, 260.0], Hints::default()), []);
    }
}
