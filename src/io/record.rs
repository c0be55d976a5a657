//! A run's row in a table.

use super::{Fallible, h5};
use crate::koch::{Run, Summary};

/// A value in a row.
pub(super) enum Cell<'a> {
    Word(&'a mut String),
    Count(&'a mut i64),
    Measure(&'a mut f64),
}

macro_rules! record {
    ($($(#[$doc:meta])* $name:ident: $kind:ty as $cell:ident,)+) => {
        /// A run's row in a table. Where the run did not finish, its measurements are NaN.
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
        pub struct RunRecord {
            $($(#[$doc])* pub $name: $kind,)+
        }

        impl RunRecord {
            /// Every value with its column's name, to read or to write.
            pub(super) fn cells(&mut self) -> Vec<(&'static str, Cell<'_>)> {
                vec![$((stringify!($name), Cell::$cell(&mut self.$name)),)+]
            }
        }
    };
}

record! {
    /// `ok`, `failed` or `out_of_steps`.
    status: String as Word,
    /// The kind of motion, or `failed`.
    regime: String as Word,
    /// The steps that it took.
    steps: i64 as Count,
    /// 0 unless waves rotate.
    wave_count: i64 as Count,
    /// 1 toward larger angles, −1 the other way, and 0 unless waves rotate.
    direction: i64 as Count,
    /// 1 if it had settled by its end; see [`Summary::settled`].
    settled: i64 as Count,
    /// Signed; 0 unless waves rotate.
    wave_speed: f64 as Measure,
    /// See [`Summary::cj_share`].
    cj_share: f64 as Measure,
    /// See [`Summary::modulation`].
    modulation: f64 as Measure,
    /// Over the run's last window.
    mean_temperature: f64 as Measure,
    /// Over the run's last window.
    peak_temperature: f64 as Measure,
    /// Over the run's last window.
    mean_pressure: f64 as Measure,
    /// Over the run's last window.
    peak_pressure: f64 as Measure,
    /// See [`Combustion`](crate::koch::Combustion); or `failed`. From here on, a file of format 1 has
    /// `unknown` and zeros.
    combustion: String as Word,
    /// The cells that it ran on.
    cells_used: i64 as Count,
    /// The time at which it ended.
    time_reached: f64 as Measure,
    /// See [`Summary::pulse_frequency`].
    pulse_frequency: f64 as Measure,
    /// The number of waves that go toward larger angles.
    positive_count: i64 as Count,
    /// Their speed.
    positive_speed: f64 as Measure,
    /// Their first harmonic's amplitude in temperature.
    positive_amplitude: f64 as Measure,
    /// The number of waves that go the other way.
    negative_count: i64 as Count,
    /// Their speed's magnitude.
    negative_speed: f64 as Measure,
    /// Their first harmonic's amplitude in temperature.
    negative_amplitude: f64 as Measure,
}

/// The columns of format 1, which every file has.
pub(super) const FIRST_COLUMNS: usize = 13;

impl RunRecord {
    /// A run's row.
    pub fn of(run: &Run) -> Self {
        let measure = |read: fn(Summary) -> f64| run.summary.map_or(f64::NAN, read);
        let count = |read: fn(Summary) -> i64| run.summary.map_or(0, read);
        Self {
            status: run.status.name().to_owned(),
            regime: run.summary.map_or("failed", |summary| summary.regime.name()).to_owned(),
            steps: run.steps as i64,
            wave_count: count(|summary| summary.wave_count as i64),
            direction: count(|summary| {
                i64::from(summary.wave_speed > 0.0) - i64::from(summary.wave_speed < 0.0)
            }),
            settled: count(|summary| summary.settled.into()),
            wave_speed: measure(|summary| summary.wave_speed),
            cj_share: measure(|summary| summary.cj_share),
            modulation: measure(|summary| summary.modulation),
            mean_temperature: measure(|summary| summary.mean_temperature),
            peak_temperature: measure(|summary| summary.peak_temperature),
            mean_pressure: measure(|summary| summary.mean_pressure),
            peak_pressure: measure(|summary| summary.peak_pressure),
            combustion: run
                .summary
                .map_or("failed", |summary| summary.combustion.name())
                .to_owned(),
            cells_used: run.params.cells as i64,
            time_reached: run.time,
            pulse_frequency: measure(|summary| summary.pulse_frequency),
            positive_count: count(|summary| summary.families[0].count as i64),
            positive_speed: measure(|summary| summary.families[0].speed),
            positive_amplitude: measure(|summary| summary.families[0].amplitude),
            negative_count: count(|summary| summary.families[1].count as i64),
            negative_speed: measure(|summary| summary.families[1].speed),
            negative_amplitude: measure(|summary| summary.families[1].amplitude),
        }
    }

    /// Its regime, or where there are no waves, how it burns.
    pub fn label(&self) -> &str {
        if self.regime == "no_waves" && self.combustion != "unknown" {
            &self.combustion
        } else {
            &self.regime
        }
    }

    /// A record to read a file's columns into.
    pub(super) fn unknown() -> Self {
        Self { combustion: "unknown".to_owned(), ..Self::default() }
    }

    pub(super) fn from_attributes(file: &hdf5::File) -> Fallible<Self> {
        let mut record = Self::unknown();
        let count = if file.attr("combustion").is_ok() { usize::MAX } else { FIRST_COLUMNS };
        for (name, cell) in record.cells().into_iter().take(count) {
            match cell {
                Cell::Word(word) => *word = h5::text(file, name).unwrap_or_default(),
                Cell::Count(count) => *count = file.attr(name)?.read_scalar()?,
                Cell::Measure(measure) => *measure = file.attr(name)?.read_scalar()?,
            }
        }
        Ok(record)
    }

    /// Records the row as a file's attributes.
    pub(super) fn annotate(mut self, file: &h5::Writer) -> Fallible {
        self.cells().into_iter().try_for_each(|(name, cell)| match cell {
            Cell::Word(word) => file.note(name, word),
            Cell::Count(count) => file.number(name, *count),
            Cell::Measure(measure) => file.number(name, *measure),
        })
    }
}
