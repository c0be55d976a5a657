//! Taking a batch of runs from t = 0 to their ends.

use ndarray::Array2;
use rayon::prelude::*;

use super::backend::{Probes, Readout, Saved};
use super::{Case, Ensemble, Params, Quantity, Run, Solver, State, Status, Summary, opposed};
use crate::error::Result;
use crate::ring::{Field, Regime, Times};

/// A watched run pauses this many times.
const PAUSES: usize = 100;
/// Opposed waves are measured from this many samples after the run's end, over a third of its time and
/// at most this long.
const OPPOSED_SAMPLES: usize = 240;
const OPPOSED_TIME: f64 = 60.0;
/// The cells of the runs that are measured at once.
const OPPOSED_CELLS: usize = 1 << 16;

/// Is told the share of a run's time that is done, and may stop it with an error.
pub(super) type OnProgress<'a> = &'a mut dyn FnMut(f64) -> Result<()>;

/// How a run stood at its end.
struct End {
    status: Status,
    time: f64,
    steps: u64,
    summary: Option<Summary>,
    /// Only where it is needed.
    state: Option<State>,
}

/// The cases have their cells, and share a grid, a clock, their saved rows and a correction.
pub(super) fn solve(
    solver: &Solver,
    cases: &[&Case],
    cores: usize,
    Saved { quantities: save, probes }: Saved,
    mut on_progress: Option<OnProgress>,
) -> Result<Vec<Run>> {
    let mut ensemble = solver.start(cases, true, cores)?;
    let (params, schedule) = (&cases[0].params, ensemble.schedule.clone());
    let on_clock = |time: f64| schedule.time(schedule.position(time));
    let times = Vec::from_iter(params.saved_times().filter(|_| !save.is_empty()).map(on_clock));
    let channels = save.iter().map(|&quantity| quantity as usize).collect();
    let probes = probes.map(|at| Probes::new(at, params.cells));
    let cells =
        probes.as_ref().map_or_else(|| (0..params.cells).collect(), |probes| probes.cells.clone());
    let readout = Readout { channels, cells };
    let mut tables = ensemble.blank_tables(times.len(), &readout)?;

    let closes = Vec::from_iter(
        schedule.sampling.iter().flat_map(|own| own.closes()).map(|at| schedule.time(at)),
    );
    let limit = closes[closes.len() - 1];
    let pauses = (1..PAUSES)
        .filter(|_| on_progress.is_some())
        .map(|pause| on_clock(limit * pause as f64 / PAUSES as f64));
    let mut stops =
        Vec::from_iter(pauses.chain(closes.iter().copied()).chain(times.last().copied()));
    stops.sort_by(f64::total_cmp);
    let mut ends = Vec::from_iter(cases.iter().map(|_| None));
    let (mut done, mut at_last_row) = (0, Vec::new());
    for until in stops {
        let due = times.partition_point(|&time| time <= until);
        ensemble.read_into(&times[done..due], &readout, &mut tables, done)?;
        if cases[0].correction.is_some() && done < due && due == times.len() {
            at_last_row = ensemble.states()?;
        }
        done = due;
        ensemble.advance_to(until)?;
        if closes.contains(&until) {
            note_ends(&mut ensemble, cases, &mut ends, until == limit)?;
        }
        // A run that has settled goes on for its saved rows, which changes nothing else about it.
        if done == times.len() {
            (0..cases.len())
                .filter(|&member| ends[member].is_some())
                .for_each(|member| ensemble.stop(member));
            if ends.iter().all(Option::is_some) {
                break;
            }
        }
        on_progress.as_mut().map_or(Ok(()), |tell| tell(until / limit))?;
    }
    let mut ends = Vec::from_iter(ends.into_iter().flatten());
    measure_opposed(solver, cases, &mut ends, cores)?;
    on_progress.map_or(Ok(()), |tell| tell(1.0))?;

    let (times, device) = (Times::new(times.clone(), times.len())?, solver.device().to_string());
    let mut at_last_row = at_last_row.into_iter();
    let run = |((case, tables), end): ((&&Case, Vec<Array2<f64>>), End)| {
        let End { status, time, steps, summary, state } = end;
        let t_end = if params.t_end > 0.0 {
            params.t_end
        } else {
            time.max(times.last().copied().unwrap_or(0.0))
        };
        let field = |(&quantity, values): (&Quantity, _)| {
            let values = probes.as_ref().map(|probes| probes.read_all(&values)).unwrap_or(values);
            (
                quantity,
                Field { times: Some(times.clone()), ..quantity.field(values, case.params.length) },
            )
        };
        let kept = state.as_ref().filter(|_| case.keep_state);
        Run {
            params: Params { t_end, ..case.params.clone() },
            device: device.clone(),
            precision: solver.precision(),
            status,
            steps,
            time,
            summary,
            fields: save.iter().zip(tables).map(field).collect(),
            state: kept.and_then(|state| state.conserved(case.params.gamma).ok()),
            correction: case.correction.clone(),
            tracked: state.and_then(|state| state.tracked),
            saved_tracked: at_last_row
                .next()
                .filter(|_| status == Status::Ok)
                .and_then(|state| state.tracked),
        }
    };
    Ok(cases.iter().zip(tables).zip(ends).map(run).collect())
}

fn is_opposed(summary: Option<Summary>) -> bool {
    summary.is_some_and(|summary| summary.regime == Regime::CounterRotating)
}

/// Ends the runs that have settled or failed, or at the limit all.
fn note_ends(
    ensemble: &mut Ensemble,
    cases: &[&Case],
    ends: &mut [Option<End>],
    is_limit: bool,
) -> Result<()> {
    let mut wanted = Vec::new();
    for (member, end) in ends.iter_mut().enumerate().filter(|(_, end)| end.is_none()) {
        let ((status, time), summary) = (ensemble.status(member), ensemble.summary(member));
        if is_limit || summary.is_none_or(|summary| summary.settled) {
            let is_wanted = cases[member].keep_state
                || cases[member].correction.is_some()
                || is_opposed(summary);
            *end = Some(End { status, time, steps: ensemble.steps(member), summary, state: None });
            wanted.extend(
                end.as_mut().filter(|_| is_wanted && status == Status::Ok).map(|end| (member, end)),
            );
        }
    }
    if !wanted.is_empty() {
        let (members, ends): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        ends.into_iter()
            .zip(ensemble.states_of(&members)?)
            .for_each(|(end, state)| end.state = Some(state));
    }
    Ok(())
}

/// Lets each run with opposed waves go on a little, to see its whole ring over time.
fn measure_opposed(solver: &Solver, cases: &[&Case], ends: &mut [End], cores: usize) -> Result<()> {
    let mut opposed =
        Vec::from_iter(cases.iter().zip(ends).filter(|(_, end)| is_opposed(end.summary)));
    let span = |end: &End| (end.time / 3.0).min(OPPOSED_TIME);
    opposed.sort_by(|a, b| span(a.1).total_cmp(&span(b.1)));
    for group in opposed.chunk_by_mut(|a, b| span(a.1) == span(b.1)) {
        for part in group.chunks_mut((OPPOSED_CELLS / cases[0].params.cells).max(1)) {
            let later = |(case, end): &(&&Case, &mut End)| {
                let case = Case { params: case.params.after(end.time), ..(**case).clone() };
                let state = end.state.as_ref().expect("opposed waves keep their state");
                Ok(Case {
                    start: Some(state.conserved(case.params.gamma)?),
                    tracked: state.tracked.clone(),
                    ..case
                })
            };
            let later = part.iter().map(later).collect::<Result<Vec<_>>>()?;
            let mut ensemble = solver.start(&Vec::from_iter(&later), false, cores)?;
            // A short run needs fewer samples, and a fixed step may allow only a few.
            let step = (span(part[0].1) / 16.0).min(OPPOSED_TIME / OPPOSED_SAMPLES as f64);
            let interval = later[0].params.dt.map_or(step, |dt| dt * (step / dt).ceil());
            let times =
                (0..(span(part[0].1) / interval).ceil() as usize).map(|row| row as f64 * interval);
            let fields = ensemble.fields(&Vec::from_iter(times), &[Quantity::Temperature])?;
            part.par_iter_mut().zip(fields).for_each(|((case, end), tables)| {
                let families = opposed::families(&tables[0], case.params.length, interval);
                end.summary =
                    end.summary.map(|summary| summary.with_opposed(families, &case.params));
            });
        }
    }
    Ok(())
}
