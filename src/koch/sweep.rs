//! Many runs, solved batch by batch.

use std::ops::Range;

use super::backend::Saved;
use super::ensemble::MAX_VALUES;
use super::solver;
use super::{Axis, Case, Correction, MAX_CELLS, MAX_RUNS, Params, Quantity, Run, Solver};
use crate::device::{CORE_SECONDS_PER_CELL_STEP, Workload};
use crate::error::{Error, Result, ensure};
use crate::ring::Angles;

/// While one of these varies, the runs' saved rows or cells would not line up.
const AXES_OF_FIELDS: [&str; 7] =
    ["cells", "length", "frames", "t_end", "save_from", "save_until", "dt"];

/// These act only while an engine starts, so a running one cannot be ramped along them.
const START_UP: [&str; 9] = [
    "seed",
    "feed_phase",
    "perturbation",
    "start_periods",
    "on_time",
    "spark_rate",
    "spark_width",
    "spark_start",
    "spark_end",
];

/// What a sweep is to do.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Plan {
    /// The parameters that do not vary.
    pub base: Params,
    /// The state that every run starts from, in place of the standard start.
    pub start: Option<Vec<[f64; 4]>>,
    /// An extra source on temperature in every run.
    pub correction: Option<Correction>,
    /// Its tracked fields at that start.
    pub tracked: Option<Vec<[f64; 2]>>,
    /// Columns of a table of cases, which vary together.
    pub cases: Vec<Axis>,
    /// A grid, made for each case. The last axis changes fastest.
    pub grid: Vec<Axis>,
    /// Takes the grid's last axis up and back down within one continuous run, for `t_end` at each
    /// value, or until it has settled there. Each stay is reported as a run.
    pub ramp: bool,
    /// Repeats each run with this many times the cells.
    pub refine: Option<usize>,
    /// The fields that each run saves.
    pub save: Vec<Quantity>,
    /// Save them only at these angles. A run's fields then have a column for each.
    pub probes: Option<Angles>,
}

/// One run of a sweep.
#[derive(Clone, Debug)]
pub struct Point {
    /// The run.
    pub run: Run,
    /// The same on the finer grid, without fields.
    pub refined: Option<Run>,
}

/// A [`Plan`] whose every run has been checked.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(into = "Plan")]
pub struct Sweep {
    plan: Plan,
}

impl From<Sweep> for Plan {
    fn from(sweep: Sweep) -> Self {
        sweep.plan
    }
}

/// A stored sweep's runs have been made, perhaps under other limits, so they are not checked again.
impl<'de> serde::Deserialize<'de> for Sweep {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::well_formed(Plan::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}

impl TryFrom<Plan> for Sweep {
    type Error = Error;

    fn try_from(plan: Plan) -> Result<Self> {
        let sweep = Self::well_formed(plan)?;
        let (Plan { refine, .. }, line) = (&sweep.plan, sweep.line_length());
        for run in 0..sweep.runs() {
            let case = sweep.case(run)?;
            solver::checked(&case, sweep.plan.saved())?;
            refine.map_or(Ok(()), |factor| {
                solver::checked(&finer(&case, factor), Saved::default()).map(drop)
            })?;
            let values = line * sweep.plan.saved().values(&case.params);
            ensure!(
                values <= MAX_VALUES,
                "a ramp saves at most {MAX_VALUES} values, not {values}; lower frames"
            );
        }
        Ok(sweep)
    }
}

impl Sweep {
    fn well_formed(mut plan: Plan) -> Result<Self> {
        plan.save =
            Quantity::ALL.into_iter().filter(|quantity| plan.save.contains(quantity)).collect();
        let sweep = Self { plan };
        let Plan { cases, grid, save, ramp, refine, probes, .. } = &sweep.plan;
        ensure!(
            cases.iter().all(|column| column.values.len() == cases[0].values.len()),
            "the cases' columns differ in length"
        );
        ensure!(
            sweep.axes().all(|axis| !axis.values.is_empty()),
            "a varied parameter has no values"
        );
        let can_ramp = grid.last().is_some_and(|axis| !START_UP.contains(&axis.name.as_str()));
        ensure!(!ramp || can_ramp, "a ramp needs a last varied parameter that acts after start-up");
        ensure!(
            refine.is_none_or(|factor| (2..=64).contains(&factor)),
            "the grid can be refined by a factor from 2 to 64"
        );
        ensure!(probes.is_none() || !save.is_empty(), "probes need a field to save");
        let runs: f64 = sweep.lengths().iter().map(|&length| length as f64).product();
        ensure!(runs <= MAX_RUNS as f64, "a sweep takes at most {MAX_RUNS} runs, not {runs}");
        for (index, Axis { name, .. }) in sweep.axes().enumerate() {
            ensure!(
                sweep.axes().take(index).all(|earlier| earlier.name != *name),
                "{name} is varied twice"
            );
            ensure!(
                save.is_empty() || !AXES_OF_FIELDS.contains(&name.as_str()),
                "fields cannot be saved while {name} varies, because their axes would differ between runs"
            );
        }
        Ok(sweep)
    }
}

fn finer(case: &Case, factor: usize) -> Case {
    let Params { cells, dt, .. } = case.params;
    Case {
        params: Params {
            cells: factor * cells,
            dt: dt.map(|dt| dt / factor as f64),
            ..case.params.clone()
        },
        ..case.clone()
    }
}

impl Sweep {
    /// A plain grid that saves no fields. For more, use `Sweep::try_from` on a [`Plan`].
    pub fn grid(base: Params, grid: Vec<Axis>) -> Result<Self> {
        Plan { base, grid, ..Plan::default() }.try_into()
    }

    /// What it does.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The parameters that vary: the cases' columns, then the grid's axes.
    pub fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.plan.cases.iter().chain(&self.plan.grid)
    }

    /// The number of cases, then the runs along each axis of the grid.
    fn lengths(&self) -> Vec<usize> {
        let cases = self.plan.cases.first().map_or(1, |column| column.values.len());
        let mut lengths: Vec<_> = std::iter::once(cases)
            .chain(self.plan.grid.iter().map(|axis| axis.values.len()))
            .collect();
        if let Some(last) = lengths.last_mut().filter(|_| self.plan.ramp) {
            *last = 2 * *last - 1;
        }
        lengths
    }

    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.lengths().iter().product()
    }

    /// About what it costs, for a choice of device.
    pub fn workload(&self) -> Workload {
        let params =
            self.case(self.runs() / 2).map_or_else(|_| self.plan.base.clone(), |case| case.params);
        let (steps, line) = (params.usual_steps(), self.line_length());
        Workload {
            core_seconds: (self.runs() * params.cell_count()) as f64
                * steps
                * CORE_SECONDS_PER_CELL_STEP,
            most_cores: self.runs() / line,
            cell_steps_in_turn: (line * super::gpu::step_turns(params.cell_count())) as f64 * steps,
            ..Workload::default()
        }
    }

    /// The runs that follow one from another, and so cannot be parted: 1 without a ramp.
    pub fn line_length(&self) -> usize {
        if self.plan.ramp { self.lengths()[self.plan.grid.len()] } else { 1 }
    }

    /// Whether a run is on the way back of a ramp.
    pub fn is_returning(&self, run: usize) -> bool {
        run % self.line_length() > self.line_length() / 2
    }

    /// The value of each of [`Self::axes`] in one run.
    pub fn coordinates(&self, run: usize) -> Vec<f64> {
        let (lengths, mut stride) = (self.lengths(), self.runs());
        let mut places = lengths.iter().map(|length| {
            stride /= length;
            (run / stride % length, *length)
        });
        let case = places.next().map_or(0, |(place, _)| place);
        let along = |(axis, (place, length)): (&Axis, (usize, usize))| {
            axis.values[if place < axis.values.len() { place } else { length - 1 - place }]
        };
        self.plan
            .cases
            .iter()
            .map(|column| column.values[case])
            .chain(self.plan.grid.iter().zip(places).map(along))
            .collect()
    }

    /// A run's number and coordinates, in words.
    pub fn title(&self, run: usize) -> String {
        let place =
            |(axis, value): (&Axis, f64)| format!(", {} = {}", axis.name, crate::figure(value));
        format!("Run {run}{}", String::from_iter(self.axes().zip(self.coordinates(run)).map(place)))
    }

    /// One run's case. On a ramp, it lacks the state that the run before leaves.
    pub fn case(&self, run: usize) -> Result<Case> {
        let mut params = self.plan.base.clone();
        for (axis, value) in self.axes().zip(self.coordinates(run)) {
            params.set(&axis.name, value)?;
        }
        let Plan { start, correction, tracked, ramp, .. } = &self.plan;
        let mut case = Case {
            start: start.clone(),
            correction: correction.clone(),
            tracked: tracked.clone(),
            keep_state: *ramp,
            ..params.into()
        };
        // A ring that needs too many cells is refused with its own message.
        case.params.cells =
            Some(case.cells()).filter(|&cells| cells <= MAX_CELLS).unwrap_or(case.params.cells);
        Ok(case)
    }

    /// The cells of its saved fields. Where the runs' own grids differ, they are the finest one's.
    pub fn saved_cells(&self) -> usize {
        let runs = 0..if self.plan.save.is_empty() { 0 } else { self.runs() };
        runs.flat_map(|run| self.case(run)).map(|case| case.params.cells).max().unwrap_or(0)
    }

    /// Makes every run in order, and hands each finished batch to `sink`.
    pub fn run(
        &self,
        solver: &mut Solver,
        sink: impl FnMut(Vec<Point>) -> Result<()>,
    ) -> Result<()> {
        self.run_part(0..self.runs(), solver, sink)
    }

    /// As [`Self::run`], for a range of whole [lines](Self::line_length).
    pub fn run_part(
        &self,
        runs: Range<usize>,
        solver: &mut Solver,
        mut sink: impl FnMut(Vec<Point>) -> Result<()>,
    ) -> Result<()> {
        let line = self.line_length();
        ensure!(
            runs.end <= self.runs()
                && runs.start.is_multiple_of(line)
                && runs.end.is_multiple_of(line),
            "runs {runs:?} are not whole lines of the sweep"
        );
        let (mut first, cells) = (runs.start, self.saved_cells());
        while first < runs.end {
            let mut largest = self.case(first)?;
            largest.params.cells = largest.params.cells.max(cells);
            let saved = self.plan.saved();
            let lines = solver
                .batch_size(&largest, Saved { quantities: &self.plan.save.repeat(line), ..saved });
            let end = (first + lines * line).min(runs.end);
            let cases = (first..end).map(|run| self.case(run)).collect::<Result<Vec<_>>>()?;
            let fine_cases = self
                .plan
                .refine
                .map(|factor| cases.iter().map(|case| finer(case, factor)).collect());
            let mut refined = fine_cases
                .map_or(Ok(Vec::new()), |cases| solve_lines(solver, cases, line, Saved::default()))?
                .into_iter();
            let mut batch = solve_lines(solver, cases, line, saved)?;
            let fields = batch.iter_mut().flat_map(|run| &mut run.fields).map(|(_, field)| field);
            for field in fields.filter(|field| field.cells() != cells && self.plan.probes.is_none())
            {
                *field = field.regrid(cells, 180.0 / cells as f64);
            }
            sink(batch.into_iter().map(|run| Point { run, refined: refined.next() }).collect())?;
            first = end;
        }
        Ok(())
    }
}

impl Plan {
    fn saved(&self) -> Saved<'_> {
        Saved { quantities: &self.save, probes: self.probes.as_ref() }
    }
}

/// Solves lines of cases side by side, each case from the state that the one before it left. After a
/// failure, a line starts afresh.
fn solve_lines(
    solver: &mut Solver,
    cases: Vec<Case>,
    length: usize,
    save: Saved,
) -> Result<Vec<Run>> {
    if length == 1 {
        return solver.solve_saving(&cases, save);
    }
    let mut lines = vec![Vec::<Run>::new(); cases.len() / length];
    for step in 0..length {
        let next = |(line, cases): (&mut Vec<Run>, &[Case])| {
            let case = cases[step].clone();
            let Some(last) = line.last_mut().filter(|last| last.state.is_some()) else {
                return case;
            };
            let Params { feed_phase, on_time, spark_rate, spark_start, spark_end, .. } =
                last.params.after(last.time);
            let params = Params {
                feed_phase,
                on_time,
                spark_rate,
                spark_start,
                spark_end,
                seed: None,
                ..case.params
            };
            Case { params, start: last.state.take(), tracked: last.tracked.take(), ..case }
        };
        let stays: Vec<_> = lines.iter_mut().zip(cases.chunks(length)).map(next).collect();
        lines
            .iter_mut()
            .zip(solver.solve_saving(&stays, save)?)
            .for_each(|(line, run)| line.push(run));
    }
    Ok(lines.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axes(texts: &[&str]) -> Vec<Axis> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    #[test]
    fn ranges_include_both_ends_and_grids_vary_the_last_axis_fastest() {
        let sweep = Sweep::grid(Params::default(), axes(&["s=0.04:0.07:4", "HV=20, 24"])).unwrap();
        assert_eq!(sweep.plan().grid[0].values, [0.04, 0.05, 0.06, 0.07]);
        assert_eq!((sweep.runs(), sweep.coordinates(5)), (8, vec![0.06, 24.0]));
    }

    #[test]
    fn cases_vary_together_and_a_ramp_comes_back() {
        let plan = Plan {
            cases: axes(&["hv=20,24", "da=200,300"]),
            grid: axes(&["s=1,2,3"]),
            ramp: true,
            ..Plan::default()
        };
        let sweep = Sweep::try_from(plan).unwrap();
        assert_eq!(
            Vec::from_iter((5..10).map(|run| sweep.coordinates(run)[2])),
            [1.0, 2.0, 3.0, 2.0, 1.0]
        );
        assert_eq!(
            (sweep.runs(), sweep.coordinates(8), sweep.is_returning(8)),
            (10, vec![24.0, 300.0, 2.0], true)
        );
    }

    #[test]
    fn one_impossible_run_refuses_the_whole_sweep() {
        assert!(
            Sweep::grid(Params::default(), axes(&["gamma=1.3,0.9"]))
                .unwrap_err()
                .to_string()
                .contains("gamma")
        );
    }
}
