//! Naming the waves in a sensor log or a full field, and following them through a firing. Nothing is
//! trained.
//!
//! The log is taken apart into periodic components, each with a waveform of its own at every gauge.
//! Each count and direction, pulsing, and opposed pairs then compete to explain a component, by the
//! shapes and times of its fronts, by their strengths from gauge to gauge, and by what is possible.
//!
//! ```
//! use cheap2rich::analysis::{Options, analyze};
//! use cheap2rich::ndarray::Array2;
//! use cheap2rich::ring::{Angles, Sensors};
//!
//! // Three waves, which go round toward smaller angles once in 100 rows.
//! let angles: Angles = "0,50,170,260".parse()?;
//! let readings = Array2::from_shape_fn((2000, 4), |(row, sensor)| {
//!     let turn = angles.degrees()[sensor] / 360.0 + row as f64 / 100.0;
//!     (3.0 * std::f64::consts::TAU * turn).sin().exp()
//! });
//! let found = analyze(&Sensors::new(readings, angles)?, &Options::default())?;
//! assert_eq!(found.modes[0].count, 3);
//! assert!((found.modes[0].frequency + 0.01).abs() < 1e-5);
//! # Ok::<(), cheap2rich::Error>(())
//! ```

mod account;
mod aliases;
mod campaign;
mod component;
mod evidence;
mod explain;
mod families;
mod findings;
mod group;
mod harmonics;
mod health;
mod laps;
mod lines;
mod notes;
mod passages;
mod prior;
mod ringing;
mod search;
mod shape;
mod signal;
mod spectra;
mod timeline;
mod timing;
mod track;
mod waveform;
mod whole_ring;

use std::ops::Range;

pub use aliases::{Alias, Direction, Hints};
#[cfg(feature = "learn")]
pub(crate) use aliases::{SAME, likeness};
pub use campaign::{Campaign, Cell, Shot};
pub use findings::{
    Analysis, Event, Explanation, Galloping, Gauge, Lap, LapStatistics, Mode, Phase, Resonance,
    Rival, Stretch,
};
pub use spectra::Spectra;

use self::account::Account;
use self::explain::Judge;
use self::families::Family;
use self::prior::Speedometer;
use self::signal::Signal;
use crate::error::{Result, ensure};
use crate::ring::Sensors;

const MIN_ROWS: usize = 16;
const MAX_DIAMETER: f64 = 5.0;
/// The most waves that are looked for: with few sensors, and with enough to count them.
const MOST_WAVES: (usize, usize) = (16, 32);
/// The most columns that are searched. More add time and little else.
const SEARCHED: usize = 32;

/// What is known about the engine.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    /// Settles what the sensors cannot, for each family that can be read that way.
    pub hints: Hints,
    /// The ring's, in metres. With a time base in seconds, it gives speeds.
    pub diameter: Option<f64>,
    /// The Chapman–Jouguet speed in m/s. With the diameter, it also rules out readings that are too fast.
    pub cj_speed: Option<f64>,
}

/// Finds the waves. Drift, offsets, unequal gains, wrong signs, delays, ringing, clipping, glitches,
/// gaps and dead sensors are allowed for.
pub fn analyze(log: &Sensors, options: &Options) -> Result<Analysis> {
    let ((rows, count), interval) = (log.readings().dim(), log.interval());
    ensure!(rows >= MIN_ROWS, "the log has {rows} rows, and analysis needs at least {MIN_ROWS}");
    log.check()?;
    options.validate(interval)?;
    let whole = Signal::new(log);
    if whole.columns.is_empty() {
        return whole_ring::unchanging(log);
    }
    let mut signal = whole.at_most(SEARCHED);
    let mut residual = signal.clone();
    let speedometer = Speedometer::new(options, interval);
    let components = search::components(&mut residual, interval, speedometer);
    components
        .iter()
        .filter(|component| component.is_background)
        .for_each(|hum| hum.add_to(&mut signal, -1.0));

    let top = ((count - 1) / 2)
        .clamp(MOST_WAVES.0, MOST_WAVES.1)
        .max(options.hints.count.unwrap_or(0)) as i32;
    let mut groups = group::groups(&components, &mut residual, &signal, top, interval);
    Judge { speedometer, hints: options.hints, gauges: signal.columns.len(), rows }
        .read(&mut groups);
    whole_ring::overrule(&mut groups, &components, log);
    let families = Family::all(&groups, &components);
    let account = Account {
        log,
        options,
        speedometer,
        whole: &whole,
        signal: &signal,
        residual: &residual,
        components: &components,
        groups: &groups,
        families: &families,
    };
    Ok(account.analysis(top))
}

impl Options {
    fn validate(&self, interval: Option<f64>) -> Result<()> {
        ensure!(
            self.hints.count.is_none_or(|count| (1..=256).contains(&count)),
            "the number of waves must be from 1 to 256"
        );
        let is_positive =
            |value: Option<f64>| value.is_none_or(|value| value.is_normal() && value > 0.0);
        ensure!(
            is_positive(self.diameter) && is_positive(self.cj_speed),
            "the diameter and the Chapman–Jouguet speed must be positive"
        );
        ensure!(
            self.diameter.is_none_or(|diameter| diameter <= MAX_DIAMETER),
            "the diameter is in metres, and at most {MAX_DIAMETER}; write millimetres as 76mm"
        );
        ensure!(
            self.diameter.is_none() || interval.is_some(),
            "speeds need a time base; give the rows per second with `rate`"
        );
        ensure!(
            self.cj_speed.is_none() || self.diameter.is_some(),
            "a Chapman–Jouguet speed needs the ring's diameter too"
        );
        Ok(())
    }
}

/// At most `most` of the rows, from their middle.
fn middle(rows: &Range<usize>, most: usize) -> Range<usize> {
    let first = rows.start + rows.len().saturating_sub(most) / 2;
    first..rows.end.min(first + most)
}
