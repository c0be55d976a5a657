//! One run, from settings that a sweep shares.

use crate::device::{Device, DeviceChoice};
use crate::equation::{Equation, Problem};
use crate::error::{Result, require};
use crate::io::RunRecord;
use crate::koch::{Case, Overrides, Params, Precision, Run, Solver, State};
use crate::progress::{Event, Monitor};
use crate::sindy::Discovery;

crate::words::words! {
    /// A choice of grid, scheme and end time.
    #[derive(Default)]
    pub enum Preset: "preset" {
        /// Those that give converged answers for the engine in hand.
        #[default]
        Converged = "converged",
        /// The paper's: 100 cells, CFL 0.1, minmod and t = 180. A `start` keeps its cells and end time.
        Paper = "paper",
    }
}

/// What to [`simulate`], and what a sweep's runs share.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunSettings {
    /// converged; or paper, for its 100 cells, CFL 0.1, minmod limiter and t_end = 180.
    #[arg(long, default_value = "converged")]
    pub preset: Preset,
    /// Parameters by name, over the defaults or those of `start`.
    #[arg(skip)]
    pub params: Overrides,
    /// A run to continue, as [`read_start`](crate::io::read_start) gives it.
    #[arg(skip)]
    #[serde(skip)]
    pub start: Option<Case>,
    /// Or a first state of an engine that is already running.
    #[arg(skip)]
    pub state: Option<State>,
    /// Equations to add as a source on temperature.
    #[arg(skip)]
    pub equations: Vec<Equation>,
    /// More of them, as [`discover`](super::discover) gives them.
    #[arg(skip)]
    pub discoveries: Vec<Discovery>,
    /// From all of the paper's equations, take LF and HF in place of the direct one.
    #[arg(long)]
    pub hierarchical: bool,
    /// f32, or f64 on the CPU.
    #[arg(long, default_value = "f32")]
    pub precision: Precision,
    /// Where to compute.
    #[arg(skip)]
    pub device: DeviceChoice,
}

/// Makes one run and saves every field. A run that does not finish is an error.
pub fn simulate(settings: &RunSettings, monitor: &mut dyn Monitor) -> Result<Run> {
    let case = settings.case(false, monitor)?;
    case.validate()?;
    // One run fills one workgroup of a GPU, which a core outruns.
    let choice =
        if settings.device == DeviceChoice::Auto { DeviceChoice::Cpu } else { settings.device };
    let solver = settings.solver(monitor, |monitor| choice.open(monitor))?;
    let mut tell = |share| monitor.count("percent", (100.0 * share) as usize, 100);
    let run = solver.simulate_watched(case, Some(&mut tell))?;
    let record = RunRecord::of(&run);
    note_doubts([(&record, run.params.on_time)].into_iter(), monitor);
    Ok(run)
}

/// Says what a user can do about runs without an answer. Each comes with its `on_time`.
pub(super) fn note_doubts<'a>(
    runs: impl Iterator<Item = (&'a RunRecord, f64)> + Clone,
    monitor: &mut dyn Monitor,
) {
    let unlit =
        runs.clone().filter(|(run, on)| run.combustion == "not_lit" && run.time_reached > *on);
    let uncounted = runs
        .filter(|(run, _)| run.regime == "irregular" && run.settled == 0 || run.wave_count >= 32);
    let notes = [
        // The spark's heat must still be there when the reaction is switched on.
        (
            unlit.count(),
            "did not light, or went out; try an earlier on_time, such as 2, a larger spark_width, or a start from a running engine",
        ),
        (
            uncounted.count(),
            "had no clear count of waves; over 31 cannot be counted, so a long ring must be shortened",
        ),
    ];
    for (count, note) in notes.into_iter().filter(|(count, _)| *count > 0) {
        // It is too late to cancel.
        let _ = monitor
            .tell(Event::Note(format!("{count} run{} {note}", if count == 1 { "" } else { "s" })));
    }
}

impl RunSettings {
    /// A run that goes on `until_settled` does not take the end time of its `start`.
    pub(super) fn case(&self, until_settled: bool, monitor: &mut dyn Monitor) -> Result<Case> {
        require(
            self.start.is_none() || self.state.is_none(),
            "state",
            "cannot be used with `start`",
        )?;
        let is_paper = self.preset == Preset::Paper;
        let mut fresh = if is_paper { Params::paper() } else { Params::default() };
        if let Some(state) = &self.state {
            fresh = Params { cells: state.density.len(), ..fresh.running() };
        }
        let mut case = self.start.clone().unwrap_or_else(|| fresh.into());
        if is_paper {
            case.params = case.params.with_papers_scheme();
        } else if until_settled {
            case.params.t_end = 0.0;
        }
        self.params.iter().try_for_each(|(name, &value)| case.params.set(name, value))?;
        if let Some(state) = &self.state {
            case = case.starting_from(state)?;
        }
        let discovered = self.discoveries.iter().map(|found| &found.equation);
        let mut equations = Vec::from_iter(self.equations.iter().chain(discovered).cloned());
        if equations.is_empty() {
            return require(!self.hierarchical, "hierarchical", "needs an `equation`")
                .map(|()| case);
        }
        let is_part = |equation: &Equation| matches!(equation.problem, Problem::Lf | Problem::Hf);
        if self.hierarchical || !equations.iter().all(is_part) {
            equations.retain(|equation| is_part(equation) == self.hierarchical);
        }
        let case = Case { tracked: None, ..case }.corrected(&equations)?;
        if case.validate().is_ok() {
            self.cautions(&equations).try_for_each(|note| monitor.tell(Event::Note(note)))?;
        }
        Ok(case)
    }

    fn cautions(&self, chosen: &[Equation]) -> impl Iterator<Item = String> {
        let describes = chosen.iter().any(|equation| equation.problem != Problem::Source);
        let note = "this equation describes data, and does not identify a source; check what it does to the waves";
        let misfits = self
            .discoveries
            .iter()
            .filter(|found| found.is_noted("nothing_fits") && chosen.contains(&found.equation));
        describes.then(|| note.to_owned()).into_iter().chain(misfits.map(|found| {
            let (name, r2) = (found.equation.problem.name(), found.r2);
            format!("the {name} equation does not fit its own data (R² {r2:.2}), so runs with it may blow up")
        }))
    }

    /// `open` gives the device for single precision.
    pub(super) fn solver(
        &self,
        monitor: &mut dyn Monitor,
        open: impl FnOnce(&mut dyn Monitor) -> Result<Device>,
    ) -> Result<Solver> {
        if self.precision == Precision::F32 {
            return Ok(Solver::new(&open(monitor)?));
        }
        let allows_cpu = matches!(self.device, DeviceChoice::Auto | DeviceChoice::Cpu);
        require(allows_cpu, "precision", "f64 runs only on the CPU")?;
        DeviceChoice::Cpu.open(monitor).map(|_| Solver::cpu(Precision::F64))
    }
}
