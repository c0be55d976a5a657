//! Telling from its name whether a column is the time, and in which unit.

use ndarray::ArrayView1;

use super::Fallible;
use super::units::{Dimension, Unit, is_among, is_blank, split_unit, without_brackets};

const TIME: &str = "time timestamp zeit temps tiempo tempo";
/// Words for the number of a solver's step, and of any row.
const STEP: &str = "step steps iter iters iteration iterations";
const ROW: &str = "index idx row rows sample samples sequence frame frames point unnamed case run id number no nr";
/// Words beside "time" that are no unit.
const QUALIFIERS: &str = "stamp stamps elapsed relative rel absolute abs value values axis base \
    vector vec array data grid points series out sim plot utc";
/// A weakly named clock may fall once in this many rises, so that a fault in it is named as one.
const RISES_PER_FALL: usize = 20;

/// Three thousand years. A clock that starts later counts something shorter since 1970.
const LATEST_SECOND: f64 = 1e11;

/// What a column's name says that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// The time, whatever its values.
    Time,
    /// The time if its values rise, as in "Elapsed time", "t" or "Dauer (ms)".
    LikelyTime,
    /// A time step's number or length. It is neither the time nor a reading.
    Step,
    /// A count of rows, if its values are whole numbers.
    Counter,
    Reading,
}

/// A column's role, and every unit that is stated for it.
pub(super) struct Meaning {
    pub role: Role,
    pub units: Vec<String>,
}

/// In lower case, with "time" and "unit" cut out of any that holds them, as in "ElapsedTime".
pub(super) fn words(text: &str) -> Vec<String> {
    let spaced = text
        .to_lowercase()
        .replace("times ", "time ")
        .replace("time", " time ")
        .replace("unit", " unit");
    let is_break = |c: char| c.is_whitespace() || "_-.,/:=()[]".contains(c);
    spaced.split(is_break).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn seconds_in(unit: &str) -> Option<f64> {
    Unit::scale_of(unit, Dimension::Time)
}

impl Meaning {
    /// `stated` are the units that the file gives apart from the name.
    pub(super) fn of(name: &str, stated: &[String]) -> Self {
        let (stem, bracketed) = split_unit(name);
        let words = words(if stem.eq_ignore_ascii_case("times") { "time" } else { stem });
        let stated = stated.iter().map(|unit| without_brackets(unit)).chain(bracketed);
        let mut units = Vec::from_iter(stated.filter(|unit| !is_blank(unit)).map(str::to_owned));
        let counts =
            |word: &String| [STEP, ROW].iter().any(|list| is_among(&word.to_lowercase(), list));
        let is_number = |word: &String| word.bytes().all(|byte| byte.is_ascii_digit());
        let first = words.first().map_or("", String::as_str);
        let is_short = is_among(first, "t tt tout") && !words[1..].iter().any(is_number)
            || is_among(&words.join("_"), "x_value x_axis");

        let place = words.iter().position(|word| is_among(word, TIME));
        let Some(place) = place.or(is_short.then_some(0)) else {
            let last = words.last().filter(|word| seconds_in(word).is_some());
            let is_timed = last.into_iter().chain(&units).any(|unit| seconds_in(unit).is_some());
            let role = match first {
                "dt" if words.len() == 1 && is_timed => Role::Step,
                "seconds" => Role::Time,
                _ if is_timed => Role::LikelyTime,
                "" | "n" | "i" if words.len() <= 1 => Role::Counter,
                _ if words.iter().chain(&units).any(counts) => Role::Counter,
                _ => Role::Reading,
            };
            units.extend(last.filter(|_| units.is_empty()).cloned());
            return Self { role, units };
        };

        let (before, after) = (&words[..place], &words[place + 1..]);
        let is_step =
            after.iter().chain(&units).any(counts) || before.iter().any(|word| word == "delta");
        let mut rest = Vec::from_iter(
            after.iter().take_while(|word| !is_among(word, "since after from")).cloned(),
        );
        // pandas numbers repeated names, as in "time.1".
        rest.pop_if(|word| is_number(word));
        rest.retain(|word| !is_among(word, QUALIFIERS) && !is_among(word, STEP));
        let rest = rest.join(" ");
        let is_plain = place == 0 && !is_short && (rest.is_empty() || seconds_in(&rest).is_some());
        units.retain(|unit| !is_among(&unit.to_lowercase(), QUALIFIERS));
        units.extend(
            before.iter().filter(|word| word.len() > 1 && seconds_in(word).is_some()).cloned(),
        );
        units.extend((!rest.is_empty()).then_some(rest));
        let is_in = |wanted: bool| {
            let known = units.iter().filter_map(|unit| Unit::parse(unit));
            known.into_iter().any(|unit| (unit.dimension == Dimension::Time) == wanted)
        };
        let role = match () {
            // "T (K)" is a thermometer.
            () if is_short && is_in(false) => Role::Reading,
            () if is_step && is_short => Role::Counter,
            () if is_step => Role::Step,
            () if is_plain || is_short && is_in(true) && words.len() == 1 => Role::Time,
            () => Role::LikelyTime,
        };
        Self { role, units }
    }

    pub(super) fn may_be_time(&self) -> bool {
        self.role <= Role::LikelyTime
    }

    /// Whether it is the time, given its values.
    pub(super) fn is_time(&self, values: ArrayView1<f64>) -> bool {
        let has_unit = || self.units.iter().any(|unit| seconds_in(unit).is_some());
        match self.role {
            Role::Time => true,
            Role::LikelyTime => rises(values),
            Role::Step => has_unit() && rises(values),
            Role::Counter | Role::Reading => false,
        }
    }

    /// Whether it only numbers the rows, or gives their step.
    pub(super) fn is_counter(&self, name: &str, values: ArrayView1<f64>) -> bool {
        // An inner iteration's count goes up and down, as a gauge named "sample 1" does.
        let is_solvers = || words(name).iter().any(|word| is_among(word, STEP));
        self.role == Role::Step
            || self.role == Role::Counter
                && is_whole(values)
                && (is_solvers() || always_rises(values))
    }
}

pub(super) fn is_whole(values: ArrayView1<f64>) -> bool {
    values.iter().all(|value| value.fract() == 0.0)
}

pub(super) fn always_rises(values: ArrayView1<f64>) -> bool {
    values.iter().zip(values.iter().skip(1)).all(|(before, after)| after > before)
}

fn rises(values: ArrayView1<f64>) -> bool {
    let steps = values.iter().zip(values.iter().skip(1));
    let (rises, falls) = steps.fold((0, 0), |(rises, falls), (before, after)| {
        (rises + usize::from(after > before), falls + usize::from(after < before))
    });
    rises > RISES_PER_FALL * falls
}

/// Times as a file has them.
#[derive(Clone, Debug)]
pub(super) struct Clock {
    pub values: Vec<f64>,
    /// Where they come from, for messages.
    pub name: String,
    /// Every unit that is stated for them. With none, they are seconds.
    pub units: Vec<String>,
}

impl Clock {
    /// The times in seconds. The user's unit takes the place of the file's.
    pub(super) fn in_seconds(mut self, given: Option<&str>) -> Fallible<Vec<f64>> {
        let scale = given.map_or_else(|| self.stated_scale(), given_scale)?;
        if scale != 1.0 {
            self.values.iter_mut().for_each(|time| *time *= scale);
        }
        Ok(self.values)
    }

    fn stated_scale(&self) -> Fallible<f64> {
        let Self { name, units, .. } = self;
        let known = Vec::from_iter(units.iter().filter_map(|unit| Some((unit, seconds_in(unit)?))));
        let cause = match (&known[..], units.first()) {
            (_, None) if self.values.first().is_some_and(|time| time.abs() > LATEST_SECOND) => {
                "no unit, and is too large for seconds".to_owned()
            }
            (_, None) => return Ok(1.0),
            ([], Some(unit)) => format!("the unit {unit:?}, which is not understood"),
            ([first, rest @ ..], _) => match rest.iter().find(|other| other.1 != first.1) {
                Some(other) => format!("two units, {:?} and {:?}", first.0, other.0),
                None => return Ok(first.1),
            },
        };
        Err(format!("its time, {name:?}, has {cause}; give the unit with `time_unit`, such as us")
            .into())
    }
}

/// A unit of time, or its length in seconds.
fn given_scale(unit: &str) -> Fallible<f64> {
    let length =
        || unit.trim().parse().ok().filter(|&length: &f64| length.is_normal() && length > 0.0);
    Ok(seconds_in(unit).or_else(length).ok_or_else(|| {
        format!("`time_unit` must be a unit such as ms, or its length in seconds, not {unit:?}")
    })?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds in the unit of a column that rises, or `None` if it is no clock.
    fn scale(name: &str, below: &str) -> Option<Result<f64, String>> {
        let meaning = Meaning::of(name, &[below.to_owned()]);
        meaning.is_time(ndarray::aview1(&[1.0, 2.0, 3.0])).then(|| {
            let clock = Clock { values: vec![1.0], name: name.to_owned(), units: meaning.units };
            clock.in_seconds(None).map(|times| times[0]).map_err(|cause| cause.to_string())
        })
    }

    #[test]
    fn a_unit_is_read_wherever_it_is_stated() {
        for (name, below, seconds) in [
            ("time", "", 1.0),
            ("Times", "", 1.0),
            ("flow-time", "", 1.0),
            ("Cur_Time", "-", 1.0),
            ("Time Stamp", "", 1.0),
            ("time.1", "", 1.0),
            ("Seconds", "", 1.0),
            ("x-axis", "second", 1.0),
            ("X_Value", "", 1.0),
            ("Elapsed Time (ms)", "", 1e-3),
            ("TIME [MILLISECONDS]", "", 1e-3),
            ("time in ms", "", 1e-3),
            ("timeMs", "", 1e-3),
            ("ms_time", "", 1e-3),
            ("t/ms", "", 1e-3),
            ("Zeit", "(ms)", 1e-3),
            ("Dauer (ms)", "", 1e-3),
            ("elapsed_ms", "", 1e-3),
            ("Milliseconds", "", 1e-3),
            ("ms", "", 1e-3),
            ("Time (relative)", "ms", 1e-3),
            ("Time since ignition (µs)", "", 1e-6),
            ("Sample time (us)", "", 1e-6),
            ("Time (us) - Plot 0", "", 1e-6),
            ("t_min", "", 60.0),
        ] {
            assert_eq!(scale(name, below), Some(Ok(seconds)), "{name}");
        }
    }

    #[test]
    fn a_unit_that_is_not_understood_is_never_seconds() {
        for (name, below, unit) in [
            ("Time (\u{fffd}s)", "", "\u{fffd}s"),
            ("time_\u{fffd}s", "", "\u{fffd}s"),
            ("Time", "ticks", "ticks"),
            ("Time (10 ms)", "", "10 ms"),
            ("time_10_us", "", "10 us"),
            ("t (fortnights)", "", "fortnights"),
            ("time_ms", "s", "two units"),
        ] {
            assert!(scale(name, below).unwrap().unwrap_err().contains(unit), "{name}");
        }
    }

    #[test]
    fn counters_and_thermometers_are_no_clocks() {
        for name in [
            "Time Step",
            "timestep",
            "Time_Iter",
            "Time (samples)",
            "delta-time",
            "T (K)",
            "T 1",
            "T_3",
            "P1",
        ] {
            assert_eq!(scale(name, ""), None, "{name}");
        }
    }
}
