//! A discovered equation, and how far to trust it.

use rand::prelude::*;
use rayon::prelude::*;

use super::moments::{Fit, Folds, Moments, Support, members};
use super::select::{Selection, price_of, rivals};
use crate::equation::{Equation, Problem, Term, Terms};
use crate::ring::ReferenceFrame;

const RESAMPLES: u64 = 40;
/// Below this held-out R², nothing fits.
const NO_FIT: f64 = 0.1;
/// Below this one, the fit is only partial.
const FULL_FIT: f64 = 0.9;
/// Advection is all that fits if its R² is within this share of what the equation leaves.
const SAME_FIT: f64 = 0.1;
/// An equation that leaves less than this share of what advection does has found more than it.
const BEYOND_ADVECTION: f64 = 0.01;
/// Above this R², advection alone explains the field.
const RIGID: f64 = 0.99;
/// A term with less than this share of its own is collinear with the equation's others.
const COLLINEAR: f64 = 1e-3;

/// The units of an equation, in words.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Units {
    /// Of u and the other variables.
    pub u: String,
    /// Of x.
    pub x: String,
    /// Of t.
    pub t: String,
}

/// Something that a reader of the equation must know.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Note {
    /// `nothing_fits`, `partial_fit`, `collinear`, `rigid_wave`, `not_periodic`, `descriptive` or
    /// `prior_scaled`.
    pub kind: String,
    /// The same as a sentence.
    pub text: String,
}

/// An equation that was fitted to data.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Discovery {
    /// The equation.
    #[serde(flatten)]
    pub equation: Equation,
    /// R² of the rate over five stretches of time, each with coefficients fitted to the others.
    pub r2: f64,
    /// R² on the rows that it was fitted to.
    pub training_r2: f64,
    /// The equation as text.
    pub text: String,
    /// The equation as LaTeX.
    pub latex: String,
    /// For each term, the share of resamples of the stretches of time in which it was chosen. Terms
    /// that never were, and are not in the equation, are left out.
    pub survival: Terms,
    /// Its units.
    pub units: Units,
    /// The frame of x, where known.
    pub frame: Option<ReferenceFrame>,
    /// What a reader must know.
    pub notes: Vec<Note>,
}

impl Discovery {
    /// Chooses and fits terms. `convert` takes a term's coefficient from the columns' units to `units`.
    pub(crate) fn fit(
        problem: Problem,
        terms: &[Term],
        moments: &Moments,
        selection: Selection,
        units: Units,
        convert: impl Fn(Term) -> f64,
    ) -> Self {
        let data = moments.whole();
        let support = selection.choose(&data);
        let fit = Fit::new(&data.total, support, 0.0);
        let coefficients = fit.terms.iter().filter(|fitted| fitted.weight != 0.0).map(|fitted| {
            let term = terms[fitted.column];
            (
                term,
                fitted.weight * moments.target_length() / moments.length(fitted.column)
                    * convert(term),
            )
        });
        let equation = Equation { problem, terms: Terms(coefficients.collect()), anchors: None };
        let mut discovery = Self {
            r2: data.r2(data.held_out_squares(support)),
            training_r2: data.r2(fit.squares_on(&data.total)),
            text: equation.to_string(),
            latex: equation.latex(),
            equation,
            survival: survival(terms, moments, selection, support),
            units,
            frame: None,
            notes: Vec::new(),
        };
        discovery.judge_fit(&data, moments.slope_column());
        discovery.judge_terms(&data, terms, support, &fit);
        discovery
    }

    /// Its R², units and frame, in one line.
    pub fn caption(&self) -> String {
        let Units { u, x, t } = &self.units;
        let frame = match self.frame {
            Some(ReferenceFrame::Wall) => "the wall's frame",
            Some(ReferenceFrame::Waves) => "the waves' frame",
            None => "the data's frame",
        };
        format!(
            "held-out R² {:.4} (fitted {:.4}); u: {u}; x: {x}; t: {t}; in {frame}",
            self.r2, self.training_r2
        )
    }

    /// What [`Selection::Auto`] makes least.
    pub(crate) fn price(&self) -> f64 {
        price_of((1.0 - self.r2).max(0.0).sqrt(), self.equation.terms.0.len())
    }

    /// Whether it has a note of this kind.
    pub fn is_noted(&self, kind: &str) -> bool {
        self.notes.iter().any(|note| note.kind == kind)
    }

    pub(crate) fn note(&mut self, kind: &str, text: impl Into<String>) {
        self.notes.push(Note { kind: kind.to_owned(), text: text.into() });
    }

    fn judge_fit(&mut self, data: &Folds, slope_column: usize) {
        if self.equation.terms.0.is_empty() || self.r2 < NO_FIT {
            self.note(
                "nothing_fits",
                "Nothing fits: no few terms of this library predict the rate on held-out rows. If the field has a start-up, crop it.",
            );
        } else if self.r2 < FULL_FIT {
            let left = 100.0 * (1.0 - self.r2);
            self.note(
                "partial_fit",
                format!(
                    "The fit is partial: it leaves {left:.0}% of the rate's variance unexplained."
                ),
            );
        }
        let advection = data.r2(data.held_out_squares(1 << slope_column));
        let is_all_that_fits =
            advection > FULL_FIT && advection > self.r2 - SAME_FIT * (1.0 - self.r2);
        // Terms of even order make a wave grow or decay.
        let changes_shape = 1.0 - self.r2 < BEYOND_ADVECTION * (1.0 - advection)
            && self.equation.terms.0.iter().any(|(term, _)| term.order() % 2 == 0);
        if (advection > RIGID && !changes_shape) || is_all_that_fits {
            self.note("rigid_wave", "The field is one rigid wave: a constant speed explains its motion, whatever the physics.");
        }
    }

    fn judge_terms(&mut self, data: &Folds, terms: &[Term], support: Support, fit: &Fit) {
        let tangled = fit.terms.iter().filter(|fitted| fitted.independence < COLLINEAR);
        let tangled: Vec<_> = tangled.map(|fitted| terms[fitted.column].to_string()).collect();
        if !tangled.is_empty() {
            let names = tangled.join(", ");
            self.note(
                "collinear",
                format!(
                    "These terms are collinear on this data, so only their sum means much: {names}."
                ),
            );
        }
        let swap = |(own, other): (usize, usize)| format!("{} for {}", terms[other], terms[own]);
        let swaps: Vec<_> = rivals(data, support).into_iter().map(swap).collect();
        if !swaps.is_empty() {
            let swaps = swaps.join(", or ");
            self.note(
                "collinear",
                format!("Terms are collinear on this data: it fits as well with {swaps}."),
            );
        }
    }
}

/// The bootstrap of Fasel, Kutz, Brunton and Brunton (2022), Proc. R. Soc. A 478, 20210904.
fn survival(terms: &[Term], moments: &Moments, selection: Selection, support: Support) -> Terms {
    let choose = |seed: u64| {
        let mut rng = StdRng::seed_from_u64(seed);
        selection.choose(&moments.resample(|count| rng.random_range(0..count)))
    };
    let choices: Vec<_> = (0..RESAMPLES).into_par_iter().map(choose).collect();
    let share = |column: usize| {
        choices.iter().filter(|&&choice| choice >> column & 1 == 1).count() as f64
            / RESAMPLES as f64
    };
    let ever = choices.iter().fold(support, |ever, choice| ever | choice);
    Terms(members(ever).map(|column| (terms[column], share(column))).collect())
}
