//! The model's parameters, their names and their valid ranges.

use crate::error::{Error, Result, ensure, invalid};

/// The finest ring that the solver takes.
pub const MAX_CELLS: usize = 32_768;
/// The most steps that one run may take.
pub(crate) const MAX_STEPS: f64 = 2e9;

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
        let (holds, wanted) = match self {
            Self::Within(low, high) => {
                ((low..=high).contains(&value), format!("from {low} to {high}"))
            }
            Self::Above(low, high) => {
                (low < value && value <= high, format!("above {low} and at most {high}"))
            }
            Self::Whole(low, high) => (
                (low..=high).contains(&value) && value.fract() == 0.0,
                format!("a whole number from {low} to {high}"),
            ),
        };
        ensure!(holds, "{name} must be {wanted}, not {value}");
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
        /// The defaults are the paper's three-wave case.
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
                match Self::canonical_name(name)? {
                    $(stringify!($name) => {
                        $range.check(stringify!($name), value)?;
                        self.$name = Number::from_f64(value);
                    })+
                    other => unreachable!("{other} is in the glossary"),
                }
                Ok(())
            }

            /// The name and value of every parameter that is set.
            pub fn values(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
                [$((stringify!($name), self.$name.to_f64()),)+]
                    .into_iter()
                    .filter_map(|(name, value)| Some((name, value?)))
            }

            fn check_ranges(&self) -> Result<()> {
                use Range::*;
                $(if let Some(value) = self.$name.to_f64() {
                    $range.check(stringify!($name), value)?;
                })+
                Ok(())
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
    /// Cells around the ring.
    cells: usize = 100, Whole(16.0, MAX_CELLS as f64);
    /// End time.
    t_end: f64 = 180.0, Within(1e-6, 1e5);
    /// Courant number of the adaptive step.
    cfl: f64 = 0.1, Above(0.0, 1.0);
    /// Longest adaptive step, in units of the fastest chemical time.
    theta: f64 = 0.5, Above(0.0, 2.0);
    /// A fixed step in place of the adaptive one.
    dt: Option<f64> = None, Above(0.0, 1e5);
    /// Steps after which a run is given up; unset, 200 times the usual number.
    max_steps: Option<usize> = None, Whole(1.0, MAX_STEPS);
    /// Equal intervals between saved rows, so one row more than this is saved.
    frames: usize = 1000, Whole(1.0, 4e6);
    /// Time of the first saved row.
    save_from: f64 = 0.0, Within(0.0, 1e5);
    /// Time of the last saved row; unset, the end time.
    save_until: Option<f64> = None, Above(0.0, 1e5);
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
    /// Time at which the spark starts.
    spark_start: f64 = 0.1, Within(0.0, 1e5);
    /// Time at which the spark ends.
    spark_end: f64 = 0.5, Within(0.0, 1e5);
    /// Time at which mixing and the Arrhenius reaction start.
    on_time: f64 = 10.0, Within(0.0, 1e5);
    /// Discrete injectors around the ring; 0 is Koch's uniform slot.
    injectors: usize = 0, Whole(0.0, 1e4);
    /// Share by which the injector area swings between injectors.
    injector_depth: f64 = 0.5, Within(0.0, 1.0);
    /// Share by which each injector's feed swings in time.
    feed_depth: f64 = 0.0, Within(0.0, 1.0);
    /// Period of the feed's swing.
    feed_period: f64 = 3.0, Within(1e-3, 1e6);
    /// Multiplies a correction that is one equation.
    direct_factor: f64 = 1.0, Within(0.0, 1e6);
    /// Multiplies the LF equation of a hierarchical correction.
    lf_factor: f64 = 1.0, Within(0.0, 1e6);
    /// Multiplies its HF equation.
    hf_factor: f64 = 1.0, Within(0.0, 1e6);
}

impl Params {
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

    /// Applies a `NAME=VALUE` setting.
    pub fn assign(&mut self, setting: &str) -> Result<()> {
        let (name, value) = split_setting(setting)?;
        self.set(name, parse_number(name, value)?)
    }

    /// Checks every value, and that the values fit together.
    pub fn validate(&self) -> Result<()> {
        self.check_ranges()?;
        let (from, until) = (self.save_from, self.save_until.unwrap_or(self.t_end));
        ensure!(until <= self.t_end, "save_until ({until}) is after t_end ({})", self.t_end);
        ensure!(from < until, "save_from ({from}) must be before the last saved time ({until})");
        ensure!(
            self.spark_start <= self.spark_end,
            "spark_start ({}) is after spark_end ({})",
            self.spark_start,
            self.spark_end
        );
        ensure!(
            2 * self.injectors <= self.cells,
            "{} injectors need at least {} cells",
            self.injectors,
            2 * self.injectors
        );
        if let Some(dt) = self.dt {
            ensure!(dt <= self.t_end, "dt ({dt}) is longer than t_end ({})", self.t_end);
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
        self.length / self.cells as f64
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

    /// The same engine, for use without its correction.
    pub fn without_factors(&self) -> Self {
        Self { direct_factor: 1.0, lf_factor: 1.0, hf_factor: 1.0, ..self.clone() }
    }

    /// The steps after which a run is given up.
    pub(crate) fn step_limit(&self) -> u32 {
        let generous = (200.0 * self.usual_steps()).clamp(1e6, MAX_STEPS);
        self.max_steps.map_or(generous as u32, |steps| steps as u32)
    }

    /// About how many steps a run takes.
    pub(crate) fn usual_steps(&self) -> f64 {
        const USUAL_SIGNAL_SPEED: f64 = 3.0;
        self.t_end / self.dt.unwrap_or(self.cfl * self.dx() / USUAL_SIGNAL_SPEED)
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
