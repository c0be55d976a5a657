//! The candidate terms.

use std::str::FromStr;

use crate::equation::{MAX_DEGREE, MAX_ORDER, Problem, Term, Variable};
use crate::error::{Error, Result, ensure};

/// A set of terms is one word of bits.
const MAX_TERMS: usize = 64;

/// The terms that an equation may have. Parses from a list such as `1,u,u^2,u*u_x`.
#[derive(Clone, Debug, PartialEq)]
pub struct Library(Vec<Term>);

impl Library {
    /// These terms, of which there may be up to 64.
    pub fn new(terms: Vec<Term>) -> Result<Self> {
        let count = terms.len();
        ensure!(
            (1..=MAX_TERMS).contains(&count),
            "a library has 1 to {MAX_TERMS} terms, not {count}"
        );
        for (index, term) in terms.iter().enumerate() {
            ensure!(!terms[..index].contains(term), "{term} is in the library twice");
        }
        Ok(Self(terms))
    }

    /// Each power of u up to `power`, alone and times each derivative up to `order`.
    pub fn products(power: usize, order: usize) -> Result<Self> {
        ensure!(
            power < MAX_DEGREE && order <= MAX_ORDER,
            "a library's powers go up to {} and its derivatives up to order {MAX_ORDER}",
            MAX_DEGREE - 1
        );
        let term = |order: usize, power| {
            Term::ONE.times(Variable::U, 0, power).times(Variable::U, order, usize::from(order > 0))
        };
        Self::new(
            (0..=order)
                .flat_map(|order| (0..=power).map(move |power| term(order, power)))
                .collect(),
        )
    }

    /// The library that a problem has unless another is given. The paper's problems have the paper's.
    pub fn usual(problem: Problem) -> Self {
        let library = match problem {
            Problem::Plain => Self::products(3, 4),
            Problem::Lf => "1,du,lf,du^2,lf^2,du*lf,du_x,lf_x,lf*du_x,lf*lf_x".parse(),
            Problem::Hf => "1,hf,lf,hf^2,lf^2,lf*hf,lf^2*hf,hf_x,lf_x,lf*hf_x,hf_xx".parse(),
            Problem::Direct | Problem::Source => "1,u,u^2,u^3,u_x,u*u_x,u_xx".parse(),
        };
        library.expect("the usual libraries are valid")
    }

    /// Its terms.
    pub fn terms(&self) -> &[Term] {
        &self.0
    }
}

impl FromStr for Library {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(
            text.trim().trim_end_matches(',').split(',').map(str::parse).collect::<Result<_>>()?,
        )
    }
}
