//! A sum of terms: what SINDy finds, and what the solver can add.

mod term;

use std::fmt;

pub use term::{MAX_DEGREE, MAX_ORDER, Term, Variable};

use crate::error::{Result, invalid};
use crate::number::figure;

crate::words::words! {
    /// What an equation's left side is the rate of.
    #[derive(Default)]
    pub enum Problem: "problem" {
        /// A field's whole motion: u_t = f(u, u_x, …).
        Plain = "plain",
        /// The LF part less the prior (the paper's equation 35).
        Lf = "lf",
        /// The HF part (equation 36).
        Hf = "hf",
        /// The field less the prior (equation 37).
        Direct = "direct",
        /// The source on temperature that the Koch model lacks.
        #[default]
        Source = "source",
    }
}

impl Problem {
    /// What its equation is, in words.
    pub fn title(self) -> &'static str {
        match self {
            Self::Plain => "The field's equation",
            Self::Lf => "LF correction (du = lf − prior)",
            Self::Hf => "HF dynamics",
            Self::Direct => "Direct missing physics (du = u − prior)",
            Self::Source => "Missing source on temperature",
        }
    }

    /// The variable whose rate it gives.
    pub(crate) fn subject(self) -> Variable {
        match self {
            Self::Plain | Self::Source => Variable::U,
            Self::Lf | Self::Direct => Variable::Du,
            Self::Hf => Variable::Hf,
        }
    }
}

/// Terms with a number for each. In JSON it is an object, such as `{"u*u_x": -1.0}`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms(pub Vec<(Term, f64)>);

impl Terms {
    /// The number of the term that is spelt `name`.
    pub fn get(&self, name: &str) -> Option<f64> {
        let wanted: Term = name.parse().ok()?;
        self.0.iter().find(|(term, _)| *term == wanted).map(|&(_, value)| value)
    }

    /// The sum, with `spell` for each coefficient's size and term.
    fn join(&self, spell: impl Fn(String, Term) -> String) -> String {
        let part = |(index, &(term, value)): (usize, &(Term, f64))| {
            let sign =
                [["", "-"], [" + ", " - "]][usize::from(index > 0)][usize::from(value < 0.0)];
            format!("{sign}{}", spell(figure(value.abs()), term))
        };
        if self.0.is_empty() {
            "0".to_owned()
        } else {
            self.0.iter().enumerate().map(part).collect()
        }
    }
}

impl serde::Serialize for Terms {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

impl<'de> serde::Deserialize<'de> for Terms {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entry = |(name, value): (String, serde_json::Value)| {
            let number =
                value.as_f64().ok_or_else(|| invalid!("{name} needs a number, not {value}"));
            Ok((name.parse()?, number?))
        };
        let entries = serde_json::Map::deserialize(deserializer)?.into_iter().map(entry);
        entries.collect::<Result<_>>().map(Self).map_err(serde::de::Error::custom)
    }
}

/// What ties an equation's own units to an engine, so that the solver can convert them.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Anchors {
    /// The ring's length, in the units of x.
    pub length: f64,
    /// The time in which a wave goes round, in the units of t; negative toward smaller angles.
    pub revolution: Option<f64>,
    /// Whether x turns with the waves.
    #[serde(rename = "rides_with_waves")]
    pub is_co_rotating: bool,
    /// The values of u that stand for the Koch model's lowest and highest temperature.
    pub range: [f64; 2],
}

/// A rate as a sum of terms. It prints as text.
///
/// ```
/// use cheap2rich::equation::Equation;
///
/// let heat_loss = Equation::source(&[("u", 0.005), ("u^2", -0.005)])?;
/// assert_eq!(heat_loss.to_string(), "u_t = Koch + 0.005000 u - 0.005000 u^2");
/// # Ok::<(), cheap2rich::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Equation {
    /// What it is the rate of.
    #[serde(default)]
    pub problem: Problem,
    /// The terms and their coefficients.
    pub terms: Terms,
    /// `None` if u, x and t are the solver's own.
    #[serde(default)]
    pub anchors: Option<Anchors>,
}

impl Equation {
    /// A source on temperature, in the solver's units.
    pub fn source(terms: &[(&str, f64)]) -> Result<Self> {
        let terms = terms.iter().map(|&(name, coefficient)| Ok((name.parse()?, coefficient)));
        Ok(Self {
            problem: Problem::Source,
            terms: Terms(terms.collect::<Result<_>>()?),
            anchors: None,
        })
    }

    /// The equation for LaTeX's mathematics mode.
    pub fn latex(&self) -> String {
        let sum = self.terms.join(|number, term| {
            let number = match number.split_once('e') {
                Some((digits, power)) => format!(r"{digits} \times 10^{{{power}}}"),
                None => number,
            };
            if term == Term::ONE { number } else { format!(r"{number}\,{}", term.latex()) }
        });
        self.with_sides(
            format!(r"\partial_t {}", self.problem.subject().latex()),
            r"\mathrm{Koch}",
            &sum,
        )
    }

    fn with_sides(&self, rate: String, koch: &str, sum: &str) -> String {
        match (self.problem, sum.strip_prefix('-')) {
            (Problem::Source, Some(rest)) => format!("{rate} = {koch} - {rest}"),
            (Problem::Source, None) => format!("{rate} = {koch} + {sum}"),
            _ => format!("{rate} = {sum}"),
        }
    }
}

impl fmt::Display for Equation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sum =
            self.terms.join(
                |number, term| if term == Term::ONE { number } else { format!("{number} {term}") },
            );
        f.write_str(&self.with_sides(format!("{}_t", self.problem.subject().name()), "Koch", &sum))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_equation_prints_three_ways() {
        let json = r#"{"problem":"hf","terms":{"1":-0.5,"lf^2*hf_x":2e-7},"anchors":null}"#;
        let equation: Equation = serde_json::from_str(json).unwrap();
        assert_eq!(equation.to_string(), "hf_t = -0.5000 + 2.000e-7 lf^2*hf_x");
        assert_eq!(
            equation.latex(),
            r"\partial_t u_\mathrm{HF} = -0.5000 + 2.000 \times 10^{-7}\,u_\mathrm{LF}^{2}\,(u_\mathrm{HF})_{x}"
        );
        assert_eq!(serde_json::to_string(&equation).unwrap(), json);
    }
}
