//! Identifying a missing source from full states, by short restarts of the plain solver.
//!
//! Two free runs drift apart for reasons that have little to do with the source. A restart from a
//! true state misses the next one only by what the source did in between. Each candidate term is
//! planted in the same restart, and the miss is regressed on those responses.

use faer::{Col, Mat};
use rayon::prelude::*;

use crate::equation::{Equation, Problem, Term, Terms, Variable};
use crate::error::{Result, ensure};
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
    let truth = restarts.truth();
    let fit_about = |known: &[(Term, f64)]| -> Result<Discovery> {
        let reached = restarts.temperatures(known)?;
        let mut responses = Mat::zeros(reached.nrows(), terms.len());
        for (&term, mut column) in terms.iter().zip(responses.col_iter_mut()) {
            let nudge = restarts.nudge(term);
            column.copy_from(
                (restarts.temperatures(&[known, &[(term, nudge)]].concat())? - &reached) / nudge,
            );
        }
        let coefficient =
            |term: &Term| known.iter().find(|known| known.0 == *term).map_or(0.0, |known| known.1);
        let misses = &truth - reached + &responses * Col::from_iter(terms.iter().map(coefficient));
        let moments = robust_moments(&responses, &misses, restarts.rows.len());
        let [u, x, t] =
            ["temperature", "length", "time"].map(|what| format!("the solver's {what}"));
        Ok(Discovery::fit(Problem::Source, terms, &moments, selection, Units { u, x, t }, |_| 1.0))
    };
    let mut discovery = fit_about(&[])?;
    for _ in 1..ROUNDS {
        let found = &discovery.equation.terms.0;
        // The solver refuses higher derivatives that came out anti-diffusive.
        let low: Vec<_> = found.iter().copied().filter(|(term, _)| term.order() < 2).collect();
        // An equation that makes a restart blow up is reported as it is.
        let Ok(better) = fit_about(found).or_else(|_| fit_about(&low)) else { break };
        discovery = better;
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
        let started =
            params.on_time.max(if params.spark_rate > 0.0 { params.spark_end } else { 0.0 });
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
        let params = Params {
            cells,
            feed_depth: 0.0,
            frames: 1,
            save_from: 0.0,
            ..params.without_factors().running()
        };
        Ok(Self { states, params, rows })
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
        let case = |&(row, last): &(usize, usize)| {
            let gap = self.states.times[last] - self.states.times[row];
            // The diagnostics cut the steps of a run's last third, so that third is left over.
            let params = Params { t_end: 1.6 * gap, save_until: Some(gap), ..self.params.clone() };
            Case { start: Some(self.states.cells[row].clone()), ..params.into() }.corrected(&source)
        };
        let cases: Vec<_> = self.rows.iter().map(case).collect::<Result<_>>()?;
        // Their clocks differ, so one call would make them one after another.
        let solve = |case: Case| {
            Solver::cpu(Precision::F64)
                .solve(&[case], &[Quantity::Temperature])?
                .remove(0)
                .finished()
        };
        let runs: Vec<_> = cases.into_par_iter().map(solve).collect::<Result<_>>()?;
        Ok(runs.iter().flat_map(|run| run.fields[0].1.values.row(1)).copied().collect())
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
