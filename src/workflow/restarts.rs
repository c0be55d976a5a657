//! Identifying a missing source from full states, by short restarts of the plain solver.
//!
//! Two free runs drift apart for reasons that have little to do with the source. A restart from a
//! true state misses the next one only by what the source did in between. Each candidate term is
//! planted in the same restart, and the miss is regressed on those responses.

use faer::{Col, Mat};

use crate::equation::{Equation, Problem, Term, Terms, Variable};
use crate::error::{Error, Result, ensure};
use crate::koch::{Case, Params, Precision, Quantity, Solver, States};
use crate::number::{evenly, median};
use crate::ring::ReferenceFrame;
use crate::sindy::{BLOCKS, Discovery, Library, Moments, Selection, Units};

/// The cells of all restarts together, and the fewest restarts.
const SAMPLED_CELLS: usize = 12_000;
const MIN_RESTARTS: usize = 5;
/// A restart lasts about this long. A shorter one would show the errors of the steps and of the saved
/// rows more than the source, and past the longest a miss is far from linear in its causes.
const USUAL_GAP: f64 = 0.9;
const LONGEST_GAP: f64 = 2.0;
/// Gauss–Newton steps. Each takes the responses about the equation that the last one found.
const ROUNDS: usize = 4;
/// The rival equations of each size that are tried.
const RIVALS: usize = 6;
/// The rate of heating with which a term is tried. It is far above f64's round-off.
const NUDGE: f64 = 1e-7;
/// A miss this many times the median counts half. Fronts miss by far more, because a restart cannot
/// take the same steps as the run.
const OUTLIER: f64 = 3.0;

/// Finds the source on temperature that takes the model with `params` from each of `states` to the next.
pub fn identify_source(
    states: &States,
    params: &Params,
    library: &Library,
    selection: Selection,
) -> Result<Discovery> {
    let terms = library.terms();
    for term in terms {
        ensure!(
            term.factors().all(|factor| factor.variable == Variable::U),
            "a source cannot have the term {term}; its only variable is u, the temperature"
        );
    }
    let restarts = Restarts::choose(states, params)?;
    let (mut discovery, moments) = restarts.fit(terms, selection, ROUNDS)?;
    // Many terms can fit the bulk by giving up on the fronts, which then count as outliers and never pull
    // them back. So the likeliest equations that are no larger are each refined too, and judged by their own misses.
    for columns in moments.best_sets(RIVALS).into_iter().filter(|_| selection == Selection::Auto) {
        if columns.len() > discovery.equation.terms.0.len() {
            break;
        }
        let few = Vec::from_iter(columns.into_iter().map(|column| terms[column]));
        let is_new = !few.iter().eq(discovery.equation.terms.0.iter().map(|(term, _)| term));
        if is_new
            && let Ok((rival, _)) = restarts.fit(&few, selection, ROUNDS - 1)
            && rival.price() < discovery.price()
        {
            discovery = rival;
        }
    }
    discovery.frame = Some(ReferenceFrame::Wall);
    Ok(discovery)
}

struct Restarts<'a> {
    states: &'a States,
    params: Params,
    /// Each restart's first row and last.
    rows: Vec<(usize, usize)>,
}

impl<'a> Restarts<'a> {
    fn choose(states: &'a States, params: &Params) -> Result<Self> {
        let cells = states.cells.first().map_or(0, Vec::len);
        let started = params.started();
        let times = &states.times;
        ensure!(times.is_sorted_by(|a, b| a <= b), "the states' times must rise");
        let gap = times
            .last()
            .map_or(0.0, |end| USUAL_GAP.min((end - started.max(times[0])) / BLOCKS as f64));
        let end = |row: usize| {
            Some(times.partition_point(|&time| time <= times[row] + 0.9 * gap.max(0.0)))
                .filter(|&end| end < times.len())
        };
        let usable = (0..times.len()).filter(|&row| times[row] >= started);
        let usable: Vec<_> = usable.map_while(|row| Some((row, end(row)?))).collect();
        ensure!(
            usable.len() >= MIN_RESTARTS,
            "restarts need at least {} rows from t = {started} on, when the engine has started",
            MIN_RESTARTS + 1
        );
        let count = (SAMPLED_CELLS / cells.max(1)).max(BLOCKS);
        let rows: Vec<_> = evenly(usable.len(), count).map(|index| usable[index]).collect();
        let longest =
            rows.iter().map(|&(first, last)| times[last] - times[first]).fold(0.0, f64::max);
        ensure!(
            longest <= LONGEST_GAP,
            "the rows are up to {longest} apart in time, and restarts need at most {LONGEST_GAP}; save more frames"
        );
        let params = Params { cells, ..params.without_factors() };
        Ok(Self { states, params, rows })
    }

    /// Takes Gauss–Newton steps from the plain model. Also returns the last one's sums.
    fn fit(
        &self,
        terms: &[Term],
        selection: Selection,
        rounds: usize,
    ) -> Result<(Discovery, Moments)> {
        let mut fit = self.fit_about(terms, &[], selection)?;
        for _ in 1..rounds {
            let found = &fit.0.equation.terms.0;
            // The solver refuses higher derivatives that came out anti-diffusive.
            let low: Vec<_> = found.iter().copied().filter(|(term, _)| term.order() < 2).collect();
            let step = |known| self.fit_about(terms, known, selection);
            // An equation that makes a restart blow up is reported as it is.
            let Ok(better) = step(found).or_else(|_| step(&low)) else { break };
            fit = better;
        }
        Ok(fit)
    }

    fn fit_about(
        &self,
        terms: &[Term],
        known: &[(Term, f64)],
        selection: Selection,
    ) -> Result<(Discovery, Moments)> {
        let reached = self.temperatures(known)?;
        let mut responses = Mat::zeros(reached.nrows(), terms.len());
        for (&term, mut column) in terms.iter().zip(responses.col_iter_mut()) {
            let nudge = self.nudge(term);
            column.copy_from(
                (self.temperatures(&[known, &[(term, nudge)]].concat())? - &reached) / nudge,
            );
        }
        let coefficient =
            |term: &Term| known.iter().find(|known| known.0 == *term).map_or(0.0, |known| known.1);
        let misses =
            self.truth() - reached + &responses * Col::from_iter(terms.iter().map(coefficient));
        let moments = robust_moments(&responses, &misses, self.rows.len());
        let [u, x, t] =
            ["temperature", "length", "time"].map(|what| format!("the solver's {what}"));
        Ok((
            Discovery::fit(Problem::Source, terms, &moments, selection, Units { u, x, t }, |_| 1.0),
            moments,
        ))
    }

    /// A tiny coefficient for a term, with the sign that diffuses.
    fn nudge(&self, term: Term) -> f64 {
        let sign = if term.order() == 4 { -1.0 } else { 1.0 };
        sign * NUDGE * self.params.dx().powi(term.order() as i32) / 2f64.powi(term.degree() as i32)
    }

    /// Each restart's last temperatures, one after another, with these terms as a source.
    fn temperatures(&self, terms: &[(Term, f64)]) -> Result<Col<f64>> {
        let source =
            [Equation { problem: Problem::Source, terms: Terms(terms.to_vec()), anchors: None }];
        let States { times, cells } = self.states;
        let case = |&(row, _): &(usize, usize)| {
            let params = self.params.after(times[row]);
            Case { start: Some(cells[row].clone()), ..params.into() }.corrected(&source)
        };
        let cases: Vec<_> = self.rows.iter().map(case).collect::<Result<_>>()?;
        let gap = |&(row, last): &(usize, usize)| times[last] - times[row];
        let mut gaps = Vec::from_iter(self.rows.iter().map(gap));
        gaps.sort_by(f64::total_cmp);
        gaps.dedup();
        let mut ensemble = Solver::cpu(Precision::F64).ensemble(&cases)?;
        let reached = ensemble.fields(&gaps, &[Quantity::Temperature])?;
        let own = self.rows.iter().map(|rows| gaps.partition_point(|&known| known < gap(rows)));
        let all: Col<f64> =
            reached.iter().zip(own).flat_map(|(run, row)| run[0].row(row)).copied().collect();
        match all.is_all_finite() {
            true => Ok(all),
            false => Err(Error::Diverged("a restart from the run's states blew up".to_owned())),
        }
    }

    fn truth(&self) -> Col<f64> {
        let cells = self.rows.iter().flat_map(|&(_, last)| &self.states.cells[last]);
        cells.map(|&cell| Quantity::Temperature.of(cell, self.params.gamma)).collect()
    }
}

/// The regression's sums, with each cell weighted down by how far the whole library misses it.
fn robust_moments(responses: &Mat<f64>, misses: &Col<f64>, restarts: usize) -> Moments {
    const REWEIGHTINGS: usize = 12;
    let (terms, cells, blocks) =
        (responses.ncols(), misses.nrows() / restarts, BLOCKS.min(restarts));
    let weigh = |left: &Col<f64>| {
        let scale = (OUTLIER * median(left.iter().map(|miss| miss.abs()))).max(1e-300);
        let block = |block: usize| {
            let [first, end] = [block, block + 1].map(|edge| restarts * edge / blocks * cells);
            let rows = Mat::from_fn(end - first, terms + 3, |row, column| {
                let (row, extra) = (first + row, [1.0, 0.0, misses[first + row]]);
                let value =
                    if column < terms { responses[(row, column)] } else { extra[column - terms] };
                value / (1.0 + (left[row] / scale).powi(2))
            });
            let mut sums = Mat::zeros(terms + 3, terms + 3);
            Moments::add(&mut sums, rows.as_ref());
            sums
        };
        Moments::new((0..blocks).map(block).collect())
    };
    (0..REWEIGHTINGS).fold(weigh(misses), |moments, _| {
        weigh(&(misses - responses * Col::from_iter(moments.least_squares())))
    })
}
