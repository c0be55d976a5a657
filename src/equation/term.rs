//! One term of an equation, without its coefficient.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, ensure, invalid};

/// The highest derivative in a term.
pub const MAX_ORDER: usize = 6;
/// The most factors in a term.
pub const MAX_DEGREE: usize = 7;

/// A field that terms are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    /// `u`: the field itself.
    U,
    /// `du`: the field, or its LF part, less the prior.
    Du,
    /// `lf`: the LF part of a reconstruction.
    Lf,
    /// `hf`: its HF part.
    Hf,
}

impl Variable {
    /// Every variable, in the order in which terms are spelt.
    pub const ALL: [Self; 4] = [Self::U, Self::Du, Self::Lf, Self::Hf];

    /// Its spelling in a term.
    pub fn name(self) -> &'static str {
        ["u", "du", "lf", "hf"][self as usize]
    }

    pub(super) fn latex(self) -> &'static str {
        ["u", r"\Delta u", r"u_\mathrm{LF}", r"u_\mathrm{HF}"][self as usize]
    }
}

/// A variable's derivative of some order in x, raised to a power.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Factor {
    pub variable: Variable,
    pub order: usize,
    pub power: usize,
}

/// A product of variables and their derivatives in x. Parses from `1`, `u^2*u_xx`, `lf*hf` and so on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Term {
    /// `[order][variable]`.
    powers: [[u8; 4]; MAX_ORDER + 1],
}

impl Term {
    /// The constant term.
    pub(crate) const ONE: Self = Self { powers: [[0; 4]; MAX_ORDER + 1] };

    pub(crate) fn times(mut self, variable: Variable, order: usize, power: usize) -> Self {
        self.powers[order][variable as usize] += power as u8;
        self
    }

    /// Plain variables first, then derivatives by their order.
    pub(crate) fn factors(self) -> impl Iterator<Item = Factor> {
        let factor = move |order: usize, variable| Factor {
            variable,
            order,
            power: self.powers[order][variable as usize].into(),
        };
        (0..=MAX_ORDER)
            .flat_map(move |order| Variable::ALL.map(|variable| factor(order, variable)))
            .filter(|factor| factor.power > 0)
    }

    /// The power of each variable that is not differentiated.
    pub(crate) fn plain_powers(self) -> [usize; 4] {
        self.powers[0].map(usize::from)
    }

    /// Its differentiated factors, each as often as its power says.
    pub(crate) fn derivatives(self) -> Vec<(Variable, usize)> {
        self.factors()
            .filter(|factor| factor.order > 0)
            .flat_map(|factor| std::iter::repeat_n((factor.variable, factor.order), factor.power))
            .collect()
    }

    /// The power of u's unit in it.
    pub(crate) fn degree(self) -> usize {
        self.factors().map(|factor| factor.power).sum()
    }

    /// The power of 1/x in it.
    pub(crate) fn order(self) -> usize {
        self.factors().map(|factor| factor.order * factor.power).sum()
    }

    pub(super) fn latex(self) -> String {
        let spell = |Factor { variable, order, power }| {
            let base = match (order, variable) {
                (0, _) => variable.latex().to_owned(),
                (_, Variable::U | Variable::Du) => {
                    format!("{}_{{{}}}", variable.latex(), "x".repeat(order))
                }
                _ => format!("({})_{{{}}}", variable.latex(), "x".repeat(order)),
            };
            if power > 1 { format!("{base}^{{{power}}}") } else { base }
        };
        self.factors().map(spell).collect::<Vec<_>>().join(r"\,")
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |Factor { variable, order, power }| {
            let derivative = if order > 0 { format!("_{}", "x".repeat(order)) } else { "".into() };
            let power = if power > 1 { format!("^{power}") } else { "".into() };
            format!("{}{derivative}{power}", variable.name())
        };
        let factors: Vec<_> = self.factors().map(spell).collect();
        f.pad(&if factors.is_empty() { "1".to_owned() } else { factors.join("*") })
    }
}

impl FromStr for Term {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            invalid!(
                "{text:?} is not a term such as 1, u^2, u*u_x or lf*hf_xx; the variables are u, du, lf and hf"
            )
        };
        let mut term = Self::ONE;
        for factor in text.to_lowercase().replace("**", "^").split('*').map(str::trim) {
            if factor == "1" {
                continue;
            }
            let (base, power) = factor.split_once('^').unwrap_or((factor, "1"));
            let (name, derivative) = base.trim().split_once('_').unwrap_or((base.trim(), ""));
            let variable = Variable::ALL.into_iter().find(|variable| variable.name() == name);
            let variable = variable.filter(|_| derivative.bytes().all(|letter| letter == b'x'));
            let power: u8 = power.trim().parse().map_err(|_| malformed())?;
            let variable = variable.ok_or_else(malformed)?;
            ensure!(
                derivative.len() <= MAX_ORDER && term.degree() + usize::from(power) <= MAX_DEGREE,
                "{text:?} is too high: a term has at most {MAX_DEGREE} factors, and derivatives up to order {MAX_ORDER}"
            );
            term = term.times(variable, derivative.len(), power.into());
        }
        Ok(term)
    }
}

impl serde::Serialize for Term {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Term {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_has_one_spelling() {
        for (typed, spelt) in [
            ("1", "1"),
            ("U_xx * u*u", "u^2*u_xx"),
            ("hf*lf**2", "lf^2*hf"),
            ("1*du_x^2", "du_x^2"),
        ] {
            assert_eq!(typed.parse::<Term>().unwrap().to_string(), spelt);
        }
        for bad in ["", "v", "u_t", "u^-1", "u^8", "u_xxxxxxx", "2*u", "u^255*u^255"] {
            assert!(bad.parse::<Term>().is_err(), "{bad}");
        }
    }
}
