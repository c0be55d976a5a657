//! The model's parameters, their names and their valid ranges.

use crate::error::{Error, Result, ensure, invalid};

pub(super) const MIN_CELLS: usize = 16;
/// The finest ring that the solver takes.
pub const MAX_CELLS: usize = 32_768;
/// The most steps that one run may take.
pub(crate) const MAX_STEPS: f64 = 2e9;
/// The latest time on a run's clock.
pub(crate) const MAX_TIME: f64 = 1e5;

/// These are automatic while they are 0.
const AUTOMATIC: [&str; 2] = ["cells", "t_end"];
/// The paper's end time. A lone run lasts this long, and a sweep saves this much, unless told otherwise.
const USUAL_END: f64 = 180.0;

/// The values that a parameter may take.
#[derive(Clone, Copy, Debug)]
enum Range {
    /// Both ends included.
    Within(f64, f64),
    /// The lower end excluded.
    Above(f64, f64),
    /// Whole numbers, both ends included.
    Whole(f64, f64),
}

impl Range {
    fn check(self, name: &str, value: f64) -> Result<()> {
        let (holds, from, low, to, high) = match self {
            Self::Within(low, high) => (low <= value, "from", low, "to", high),
            Self::Above(low, high) => (low < value, "above", low, "and at most", high),
            Self::Whole(low, high) => {
                (low <= value && value.fract() == 0.0, "a whole number from", low, "to", high)
            }
        };
        ensure!(holds && value <= high, "{name} must be {from} {low} {to} {high}, not {value}");
        Ok(())
    }
}

/// A field of [`Params`], seen as a number.
trait Number {
    fn from_f64(value: f64) -> Self;
    fn to_f64(&self) -> Option<f64>;
}

impl Number for f64 {
    fn from_f64(value: f64) -> Self {
        value
    }
    fn to_f64(&self) -> Option<f64> {
        Some(*self)
    }
}

impl Number for usize {
    fn from_f64(value: f64) -> Self {
        value as usize
    }
    fn to_f64(&self) -> Option<f64> {
        Some(*self as f64)
    }
}

impl<T: Number> Number for Option<T> {
    fn from_f64(value: f64) -> Self {
        Some(T::from_f64(value))
    }
    fn to_f64(&self) -> Option<f64> {
        self.as_ref().and_then(T::to_f64)
    }
}

macro_rules! parameters {
    ($(#[doc = $doc:literal] $name:ident: $kind:ty = $default:expr, $range:expr;)+) => {
        /// Everything that decides one run, in the model's reference units.
        ///
        /// The default engine is the paper's three-wave case, on a grid and a clock that are chosen to
        /// suit it: `cells` and `t_end` are 0, which means automatic. [`Params::paper`] has the paper's own.
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Params {
            $(#[doc = $doc] pub $name: $kind,)+
        }

        impl Default for Params {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }

        impl Params {
            /// Every parameter's name and meaning.
            pub const GLOSSARY: &[(&str, &str)] = &[$((stringify!($name), $doc.trim_ascii()),)+];

            /// Sets a parameter by name, in any letter case.
            pub fn set(&mut self, name: &str, value: f64) -> Result<()> {
                use Range::*;
                match name {
                    $(stringify!($name) => {
                        $range.check(stringify!($name), value)?;
                        self.$name = Number::from_f64(value);
                    })+
                    other => return self.set(Self::canonical_name(other)?, value),
                }
                Ok(())
            }

            /// The name and value of every parameter that is set.
            pub fn values(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
                [$((stringify!($name), self.$name.to_f64()),)+]
                    .into_iter()
                    .filter_map(|(name, value)| Some((name, value?)))
                    .filter(|&(name, value)| value != 0.0 || !AUTOMATIC.contains(&name))
            }

            fn check_ranges(&self) -> Result<()> {
                let mut copy = self.clone();
                self.values().try_for_each(|(name, value)| copy.set(name, value))
            }
        }
    };
}

parameters! {
    /// Mixing rate: how fast fresh mixture replaces burnt gas.
    s: f64 = 0.07, Within(0.0, 1e6);
    /// Ratio of specific heats.
    gamma: f64 = 1.29, Above(1.0, 3.0);
    /// Damköhler number.
    da: f64 = 289.0, Within(0.0, 1e12);
    /// Activation energy.
    ea: f64 = 11.5, Within(0.0, 1e3);
    /// Ignition temperature.
    t_ign: f64 = 5.8, Above(0.0, 1e3);
    /// Heat release.
    hv: f64 = 24.6, Within(0.0, 1e9);
    /// Injector area over exit area.
    area_ratio: f64 = 0.2, Within(0.0, 1e3);
    /// Length of the ring.
    length: f64 = 24.0, Above(0.0, 1e6);
    /// Cells around the ring; unset, enough for its length and its chemistry.
    cells: usize = 0, Whole(MIN_CELLS as f64, MAX_CELLS as f64);
    /// End time; unset, 180 for one run, and until it has settled in a sweep.
    t_end: f64 = 0.0, Within(1e-6, MAX_TIME);
    /// Time at which a sweep's run stops if it has not settled.
    t_max: f64 = 1200.0, Within(100.0, MAX_TIME);
    /// Courant number of the adaptive step.
    cfl: f64 = 0.9, Above(0.0, 1.0);
    /// Longest adaptive step, in units of the fastest chemical time.
    theta: f64 = 1.0, Above(0.0, 2.0);
    /// The limiter's steepest slope: 1 is minmod, and 2 is monotonised central.
    limiter: f64 = 2.0, Within(1.0, 2.0);
    /// 1 reads peaks, means and opposed waves' speed straight from the diagnostics' samples.
    sampled_measures: usize = 0, Whole(0.0, 1.0);
    /// A fixed step in place of the adaptive one.
    dt: Option<f64> = None, Above(0.0, MAX_TIME);
    /// Steps after which a run is given up; unset, 200 times the usual number.
    max_steps: Option<usize> = None, Whole(1.0, MAX_STEPS);
    /// Equal intervals between saved rows, so one row more than this is saved.
    frames: usize = 1000, Whole(1.0, 4e6);
    /// Time of the first saved row.
    save_from: f64 = 0.0, Within(0.0, MAX_TIME);
    /// Time of the last saved row; unset, t_end or else 180.
    save_until: Option<f64> = None, Above(0.0, MAX_TIME);
    /// Set, it seeds a random perturbation of the start.
    seed: Option<usize> = None, Whole(0.0, 4e9);
    /// Standard deviation of that perturbation, in the progress variable.
    perturbation: f64 = 0.1, Within(0.0, 1.0);
    /// Periods of the sine in the initial progress variable.
    start_periods: usize = 6, Whole(0.0, 1e4);
    /// Reaction rate that the spark adds, in units of da.
    spark_rate: f64 = 5.0, Within(0.0, 1e6);
    /// The spark covers the cells with x below this.
    spark_width: f64 = 1.0, Within(0.0, 1e6);
    /// Time at which the spark starts; below 0, it is on from the first step.
    spark_start: f64 = 0.1, Within(-1.0, MAX_TIME);
    /// Time at which the spark ends.
    spark_end: f64 = 0.5, Within(0.0, MAX_TIME);
    /// Time at which mixing and the Arrhenius reaction start.
    on_time: f64 = 10.0, Within(0.0, MAX_TIME);
    /// Discrete injectors around the ring; 0 is Koch's uniform slot.
    injectors: usize = 0, Whole(0.0, 1e4);
    /// Share by which the injector area varies between injectors.
    injector_depth: f64 = 0.5, Within(0.0, 1.0);
    /// Share by which each injector's feed oscillates in time.
    feed_depth: f64 = 0.0, Within(0.0, 1.0);
    /// Period of the feed's oscillation.
    feed_period: f64 = 3.0, Within(1e-3, 1e6);
    /// Phase of the feed's oscillation at t = 0, in periods.
    feed_phase: f64 = 0.0, Within(0.0, 1.0);
    /// Multiplies a correction that is one equation.
    direct_factor: f64 = 1.0, Within(0.0, 1e6);
    /// Multiplies the LF equation of a hierarchical correction.
    lf_factor: f64 = 1.0, Within(0.0, 1e6);
    /// Multiplies its HF equation.
    hf_factor: f64 = 1.0, Within(0.0, 1e6);
}

/// Some parameters, by name.
pub type Overrides = std::collections::BTreeMap<String, f64>;

impl Params {
    /// The paper's case with its own grid, scheme and end time. It is not converged.
    pub fn paper() -> Self {
        Self { cells: 100, t_end: USUAL_END, ..Self::default().with_papers_scheme() }
    }

    /// The same engine, grid and clock, with the paper's limiter, steps and measures.
    pub fn with_papers_scheme(self) -> Self {
        let (cfl, theta) = if self.limiter == 1.0 { (self.cfl, self.theta) } else { (0.1, 0.5) };
        Self { cfl, theta, limiter: 1.0, sampled_measures: 1, ..self }
    }

    /// The glossary's spelling of a name.
    pub fn canonical_name(name: &str) -> Result<&'static str> {
        let names = || Self::GLOSSARY.iter().map(|(known, _)| *known);
        names().find(|known| known.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            invalid!(
                "unknown parameter {name:?}; the names are {}",
                names().collect::<Vec<_>>().join(", ")
            )
        })
    }

    /// Reads `NAME=VALUE`.
    pub fn parse_setting(setting: &str) -> Result<(String, f64)> {
        let (name, value) = split_setting(setting)?;
        Ok((name.to_owned(), parse_number(name, value)?))
    }

    /// Applies a `NAME=VALUE` setting.
    pub fn assign(&mut self, setting: &str) -> Result<()> {
        Self::parse_setting(setting).and_then(|(name, value)| self.set(&name, value))
    }

    /// Checks every value, and that the values fit together.
    pub fn validate(&self) -> Result<()> {
        self.check_ranges()?;
        let (from, until) = (self.save_from, self.save_until.unwrap_or(self.end()));
        ensure!(until <= self.end(), "save_until ({until}) is after t_end ({})", self.t_end);
        ensure!(
            from < until,
            "save_from ({from}) must be before the last saved time ({until}); set save_until or t_end"
        );
        let soonest = self.started() + super::schedule::SHORTEST_OPEN_RUN;
        ensure!(
            self.t_end > 0.0 || self.t_max >= soonest,
            "with this start-up, t_max must be at least {soonest}; raise it, or set t_end"
        );
        let cells = self.cell_count();
        ensure!(
            cells <= MAX_CELLS,
            "this ring needs {cells} cells, and the limit is {MAX_CELLS}; shorten it, or set cells"
        );
        ensure!(
            self.spark_start <= self.spark_end,
            "spark_start ({}) is after spark_end ({})",
            self.spark_start,
            self.spark_end
        );
        ensure!(
            2 * self.injectors < cells,
            "{0} injectors need at least {1} cells, not {cells}",
            self.injectors,
            2 * self.injectors + 1
        );
        let has_spark =
            self.spark_rate > 0.0 && self.spark_width > 0.0 && self.spark_start < self.spark_end;
        ensure!(
            !has_spark || self.spark_width > 0.5 * self.dx(),
            "the spark covers no cell: spark_width is {}, and the first cell's centre lies at {}; widen it, or set more cells",
            self.spark_width,
            crate::figure(0.5 * self.dx())
        );
        if let Some(dt) = self.dt {
            ensure!(dt <= self.end(), "dt ({dt}) is longer than t_end ({})", self.end());
        }
        let steps = self.usual_steps();
        ensure!(
            steps <= MAX_STEPS,
            "the run would take about {steps:.1e} steps, and the limit is {MAX_STEPS:e}; shorten t_end or lengthen the step"
        );
        Ok(())
    }

    /// The width of a cell.
    pub fn dx(&self) -> f64 {
        self.length / self.cell_count() as f64
    }

    /// `cells`, or where that is automatic, the number that it stands for.
    pub fn cell_count(&self) -> usize {
        if self.cells > 0 { self.cells } else { super::resolution::cells(self) }
    }

    /// `t_end`, or where that is automatic, the end of a lone run.
    pub(super) fn end(&self) -> f64 {
        if self.t_end > 0.0 { self.t_end } else { self.save_until.unwrap_or(0.0).max(USUAL_END) }
    }

    /// The Chapman–Jouguet speed of fully fresh mixture at the reference temperature.
    pub fn cj_speed(&self) -> f64 {
        let heat = 0.5 * (self.gamma * self.gamma - 1.0) * self.hv;
        (self.gamma + heat).sqrt() + heat.sqrt()
    }

    /// The same engine, already running: no spark, and on from the start. For use with a saved state.
    pub fn running(&self) -> Self {
        Self { spark_rate: 0.0, on_time: 0.0, seed: None, ..self.clone() }
    }

    /// The same engine on a clock that starts at `time` of this one's, to go on from its state then.
    pub fn after(&self, time: f64) -> Self {
        let left = |event: f64| (event - time).max(0.0);
        let turns = if self.feed_depth > 0.0 { time / self.feed_period } else { 0.0 };
        let feed_phase = (self.feed_phase + turns).rem_euclid(1.0);
        let mut later = Self { on_time: left(self.on_time), feed_phase, ..self.running() };
        if time < self.spark_end && self.spark_rate > 0.0 {
            later.spark_rate = self.spark_rate;
            // A spark that is already on must have started before the first step.
            later.spark_start = (self.spark_start - time).max(-1.0);
            later.spark_end = left(self.spark_end);
        }
        later
    }

    /// When the start-up is over.
    pub(crate) fn started(&self) -> f64 {
        self.on_time.max(if self.spark_rate > 0.0 { self.spark_end } else { 0.0 })
    }

    /// The times of the saved rows.
    pub(super) fn saved_times(&self) -> impl Iterator<Item = f64> {
        let span = self.save_until.unwrap_or(self.end()) - self.save_from;
        let time = move |row| self.save_from + span * row as f64 / self.frames as f64;
        (0..=self.frames).map(move |row| time(row).min(self.end()))
    }

    /// The same engine, for use without its correction.
    pub fn without_factors(&self) -> Self {
        Self { direct_factor: 1.0, lf_factor: 1.0, hf_factor: 1.0, ..self.clone() }
    }

    /// The steps after which a run that is to reach `time` is given up.
    pub(super) fn step_limit(&self, time: f64) -> u32 {
        const MARGIN: f64 = 200.0;
        let usual = self.usual_steps() * (time / self.end()).max(1.0);
        let generous = (MARGIN * usual).clamp(1e6, MAX_STEPS);
        self.max_steps.map_or(generous as u32, |steps| steps as u32)
    }

    /// About how many steps a run takes.
    pub(crate) fn usual_steps(&self) -> f64 {
        const USUAL_SIGNAL_SPEED: f64 = 3.0;
        self.end() / self.dt.unwrap_or(self.cfl * self.dx() / USUAL_SIGNAL_SPEED)
    }
}

/// Splits `NAME=VALUE`, and checks the name.
pub(super) fn split_setting(setting: &str) -> Result<(&'static str, &str)> {
    let (name, value) =
        setting.split_once('=').ok_or_else(|| invalid!("{setting:?} is not NAME=VALUE"))?;
    Ok((Params::canonical_name(name)?, value))
}

pub(super) fn parse_number(name: &str, text: &str) -> Result<f64, Error> {
    text.trim().parse().map_err(|_| invalid!("{name} needs a number, not {text:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_ignore_case_and_values_are_checked() {
        let mut params = Params::default();
        params.assign(" Da = 208.3").unwrap();
        assert_eq!(params.da, 208.3);
        for (setting, cause) in [
            ("beta=14", "unknown parameter \"beta\""),
            ("gamma=1", "gamma must be above 1"),
            ("cells=99.5", "whole number"),
            ("s=nan", "s must be"),
            ("dt=0", "dt must be above 0"),
            ("s=fast", "needs a number"),
            ("s", "NAME=VALUE"),
        ] {
            let message = params.assign(setting).unwrap_err().to_string();
            assert!(message.contains(cause), "{setting}: {message}");
        }
    }

    #[test]
    fn an_endless_run_is_refused() {
        let params = Params { dt: Some(1e-12), ..Params::default() };
        assert!(params.validate().unwrap_err().to_string().contains("steps"));
    }

    #[test]
    fn the_manual_lists_every_parameter() {
        let manual = include_str!("../../docs/solver.md");
        for (name, _) in Params::GLOSSARY {
            assert!(manual.contains(&format!("`{name}`")), "docs/solver.md lacks {name}");
        }
    }
}
