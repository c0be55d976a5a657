//! Many runs that stay on their device, and are stepped together on one clock.

use ndarray::{Array2, Array3, s};
use rayon::prelude::*;

use super::backend::{Backend, CHANNELS, Clock, Probes, Readout, TRACKED, Tables};
use super::params::MAX_TIME;
use super::schedule::{Schedule, Window};
use super::settling;
use super::summary::Observed;
use super::{Case, Params, Quantity, State, Status, Summary};
use crate::error::{Result, ensure, invalid};
use crate::ring::Angles;

/// The most values that one reading may return: 0.7 GB of them.
pub(super) const MAX_VALUES: usize = 90_000_000;

/// Runs that share a grid, a clock and a correction. [`Solver::ensemble`](super::Solver::ensemble)
/// starts one at t = 0.
///
/// A run is the same, to the bit, however it is advanced and whatever is read from it. A run that
/// fails stops, reads as NaN from then on, and disturbs no other.
///
/// ```
/// use cheap2rich::device::Device;
/// use cheap2rich::koch::{Params, Quantity, Solver};
///
/// let cases = [0.05, 0.06].map(|s| Params { s, ..Params::default() }.into());
/// let mut ensemble = Solver::new(&Device::Cpu).ensemble(&cases)?;
/// ensemble.advance_to(60.0)?;
/// let leader = ensemble.states()?.remove(0);
/// ensemble.set_state(1, &leader)?;
/// let gauges = ensemble.probes(&[60.5, 61.0], Quantity::Pressure, &"0,90,200".parse()?)?;
/// assert_eq!((gauges.dim(), ensemble.time()), ((2, 2, 3), 61.0));
/// # Ok::<(), cheap2rich::Error>(())
/// ```
pub struct Ensemble {
    backend: Box<dyn Backend>,
    members: Vec<Member>,
    clocks: Vec<Clock>,
    pub(super) schedule: Schedule,
    /// The position on the schedule, and the start of the segment that holds it.
    position: f64,
    segment_start: f64,
}

struct Member {
    case: Case,
    /// When it failed, if it did.
    failed_at: Option<f64>,
    is_stopped: bool,
    /// The diagnostics' last two windows, and how many in a row have held the regime before them.
    windows: Vec<Observed>,
    held: usize,
}

impl Ensemble {
    /// `backend` holds these cases, which have been checked.
    pub(super) fn new(backend: Box<dyn Backend>, cases: &[&Case], schedule: Schedule) -> Self {
        let member = |&case: &&Case| Member {
            case: case.clone(),
            failed_at: None,
            is_stopped: false,
            windows: Vec::new(),
            held: 0,
        };
        let (members, clocks) =
            (cases.iter().map(member).collect(), vec![Clock::default(); cases.len()]);
        Self { backend, members, clocks, schedule, position: 0.0, segment_start: 0.0 }
    }

    /// The number of runs.
    pub fn members(&self) -> usize {
        self.members.len()
    }

    /// The time that it has been advanced to. With a fixed `dt`, times are rounded to whole steps.
    pub fn time(&self) -> f64 {
        self.schedule.time(self.position)
    }

    /// A run's parameters. This and the next two panic if there is no such member.
    pub fn params(&self, member: usize) -> &Params {
        &self.members[member].case.params
    }

    /// Whether a run is still going, and the time that it has reached.
    pub fn status(&self, member: usize) -> (Status, f64) {
        (self.clocks[member].status, self.members[member].failed_at.unwrap_or(self.time()))
    }

    /// The steps that a run has taken.
    pub fn steps(&self, member: usize) -> u64 {
        self.clocks[member].steps.into()
    }

    /// Advances every run to a time, which may lie past its `t_end`.
    pub fn advance_to(&mut self, time: f64) -> Result<()> {
        self.read(&[time], &Readout::default()).map(drop)
    }

    /// Advances through rising `times`, and reads some quantities at each. Returns, for each run and
    /// each quantity, a `[time, cell]` table. The first time may be the present.
    pub fn fields(&mut self, times: &[f64], wanted: &[Quantity]) -> Result<Vec<Vec<Array2<f64>>>> {
        self.read(times, &self.whole_rings(wanted.iter().map(|&quantity| quantity as usize)))
    }

    /// As [`Self::fields`], for one quantity at a few angles: `[run, time, angle]`. Only the cells
    /// beside those angles leave the device.
    pub fn probes(
        &mut self,
        times: &[f64],
        quantity: Quantity,
        at: &Angles,
    ) -> Result<Array3<f64>> {
        let probes = Probes::new(at, self.params(0).cells);
        let tables = self.read(
            times,
            &Readout { channels: vec![quantity as usize], cells: probes.cells.clone() },
        )?;
        let read =
            |(member, row, probe): (usize, _, _)| probes.read(&tables[member][0], row, probe);
        Ok(Array3::from_shape_fn((tables.len(), times.len(), at.count()), read))
    }

    /// Each run's whole state now.
    pub fn states(&mut self) -> Result<Vec<State>> {
        self.states_of(&Vec::from_iter(0..self.members()))
    }

    /// The same for some runs. No other's leaves the device.
    pub(super) fn states_of(&mut self, members: &[usize]) -> Result<Vec<State>> {
        let tracked = TRACKED.into_iter().filter(|_| self.members[0].case.correction.is_some());
        let channels =
            State::QUANTITIES.map(|quantity| quantity as usize).into_iter().chain(tracked);
        let state = |tables: Vec<Array2<f64>>| {
            let mut rows = tables.into_iter().map(|table| table.into_raw_vec_and_offset().0);
            let [density, velocity, pressure, progress, du, hf] =
                [(); 6].map(|()| rows.next().unwrap_or_default());
            let tracked =
                (!du.is_empty()).then(|| du.into_iter().zip(hf).map(Into::into).collect());
            State { density, velocity, pressure, progress, tracked }
        };
        let (readout, mut tables) = (self.whole_rings(channels), vec![Vec::new(); self.members()]);
        members.iter().for_each(|&member| tables[member] = readout.blank_tables(1));
        self.read_into(&[self.time()], &readout, &mut tables, 0)?;
        Ok(members.iter().map(|&member| state(std::mem::take(&mut tables[member]))).collect())
    }

    /// What a run did over the last whole window of its diagnostics. `None` without diagnostics,
    /// before two windows have closed, or if it failed.
    pub fn summary(&self, member: usize) -> Option<Summary> {
        let Member { case, windows, failed_at: None, held, .. } = self.members.get(member)? else {
            return None;
        };
        // A run of one fixed step has only one window.
        let first_close = self.schedule.sampling.as_ref()?.closes().next()?;
        let (before, last) =
            windows.first().zip(windows.last()).filter(|_| self.position >= first_close)?;
        let is_settled = if case.params.t_end > 0.0 {
            *held > 0
        } else {
            settling::is_confirmed(before, last, *held)
        };
        Some(Summary::of(before, last, &case.params, is_settled))
    }

    /// Leaves a run where it is for good, so that it costs nothing more.
    pub(super) fn stop(&mut self, member: usize) {
        self.members[member].is_stopped = true;
    }

    /// Replaces a run's state now. One that had blown up goes on from it.
    pub fn set_state(&mut self, member: usize, state: &State) -> Result<()> {
        let old = self.case(member)?;
        let params = Params { seed: None, ..old.params.clone() };
        self.backend.set_state(member, &Case { params, ..old }.starting_from(state)?);
        let offset = self.position - self.segment_start;
        self.clocks[member] = Clock { offset, status: Status::Ok, ..self.clocks[member] };
        self.members[member].failed_at = None;
        Ok(())
    }

    /// Replaces a run's parameters, from the step that it is in. Its feed keeps its phase. The grid
    /// and the clock cannot change.
    pub fn set_params(&mut self, member: usize, params: Params) -> Result<()> {
        let old = self.case(member)?;
        let cells = if params.cells == 0 { old.params.cells } else { params.cells };
        let mut case = Case { params: Params { cells, ..params }, ..old.clone() };
        case.validate()?;
        check_shared(&old, &case, self.schedule.sampling.is_some())?;
        let turns = |params: &Params| self.time() / params.feed_period;
        let shift = turns(&old.params) - turns(&case.params);
        case.params.feed_phase = (old.params.feed_phase + shift).rem_euclid(1.0);
        self.backend.set_params(member, &case);
        self.members[member].case = case;
        Ok(())
    }

    fn case(&self, member: usize) -> Result<Case> {
        let missing = || invalid!("there is no member {member} among {}", self.members());
        Ok(self.members.get(member).ok_or_else(missing)?.case.clone())
    }

    fn whole_rings(&self, channels: impl Iterator<Item = usize>) -> Readout {
        Readout { channels: channels.collect(), cells: (0..self.params(0).cells).collect() }
    }

    fn read(&mut self, times: &[f64], readout: &Readout) -> Result<Vec<Vec<Array2<f64>>>> {
        let mut tables = self.blank_tables(times.len(), readout)?;
        self.read_into(times, readout, &mut tables, 0).map(|()| tables)
    }

    pub(super) fn blank_tables(&self, rows: usize, of: &Readout) -> Result<Vec<Vec<Array2<f64>>>> {
        ensure!(of.channels.len() <= CHANNELS, "a quantity is asked for twice");
        let size = (self.members() * of.channels.len() * of.cells.len()).saturating_mul(rows);
        ensure!(size <= MAX_VALUES, "one reading has at most {MAX_VALUES} values, not {size}");
        Ok((0..self.members()).into_par_iter().map(|_| of.blank_tables(rows)).collect())
    }

    /// Fills `tables` from the row `first`, pausing where a window of the diagnostics closes.
    pub(super) fn read_into(
        &mut self,
        times: &[f64],
        readout: &Readout,
        tables: &mut [Vec<Array2<f64>>],
        mut first: usize,
    ) -> Result<()> {
        let positions: Vec<_> = times.iter().map(|&time| self.schedule.position(time)).collect();
        let Some(&end) = positions.last() else { return Ok(()) };
        ensure!(
            positions[0] >= self.position
                && positions.is_sorted()
                && end <= self.schedule.position(MAX_TIME),
            "the times must rise from the ensemble's own, {}, to at most {MAX_TIME}",
            self.time()
        );
        let mut frames = if readout.channels.is_empty() { &[][..] } else { &positions };
        while self.position < end || !frames.is_empty() {
            let window =
                self.schedule.sampling.as_ref().map(|sampling| sampling.window(self.position));
            let to = window.map_or(end, |window| window.close.min(end));
            let due =
                frames.split_off(..frames.partition_point(|&at| at <= to)).unwrap_or_default();
            let rows = s![first..first + due.len(), ..];
            let views = tables
                .iter_mut()
                .map(|own| own.iter_mut().map(|all| all.slice_mut(rows)).collect());
            self.advance(to, due, readout, views.collect())?;
            first += due.len();
            window
                .filter(|window| window.close == to)
                .map_or(Ok(()), |window| self.close(window))?;
        }
        Ok(())
    }

    fn close(&mut self, window: Window) -> Result<()> {
        let interval = self.schedule.sampling.as_ref().map_or(0.0, |sampling| sampling.interval);
        let [start, interval] =
            [window.first, interval].map(|position| self.schedule.time(position));
        let level_interval = interval * window.stride as f64;
        let is_live = |member: &Member| !member.is_stopped && member.failed_at.is_none();
        let live =
            Vec::from_iter((0..self.members()).filter(|&index| is_live(&self.members[index])));
        let sums = self.backend.take_sums(&live, window.stride)?;
        let members = Vec::from_iter(self.members.iter_mut().filter(|member| is_live(member)));
        members.into_par_iter().zip(sums).for_each(|(member, sums)| {
            let now = Observed {
                waves: sums.temperature.classify(),
                sums,
                start,
                interval,
                level_interval,
            };
            let before = member.windows.pop();
            let started = member.case.params.started() - interval;
            let holds = before
                .as_ref()
                .is_some_and(|before| before.start >= started && settling::holds(before, &now));
            member.held = if holds { member.held + 1 } else { 0 };
            member.windows = before.into_iter().chain([now]).collect();
        });
        Ok(())
    }

    fn advance(
        &mut self,
        to: f64,
        frames: &[f64],
        readout: &Readout,
        tables: Vec<Tables>,
    ) -> Result<()> {
        let leg = self.schedule.leg(self.segment_start, to, frames);
        for (clock, member) in self.clocks.iter_mut().zip(&self.members) {
            (clock.segment, clock.is_stopped) = (0, member.is_stopped);
            clock.step_limit = member.case.params.step_limit(self.schedule.time(to));
        }
        self.backend.advance(&leg, readout, &mut self.clocks, tables)?;
        for (clock, member) in self.clocks.iter().zip(&mut self.members) {
            if clock.status != Status::Ok {
                member.failed_at.get_or_insert(leg.time(clock.segment, clock.offset));
            }
        }
        (self.position, self.segment_start) = (to, leg.segments[leg.segments.len() - 1].start);
        Ok(())
    }
}

/// Fails unless two cases can be members of one ensemble.
pub(super) fn check_shared(a: &Case, b: &Case, with_diagnostics: bool) -> Result<()> {
    let schedule = |case: &Case| Schedule::new(&case.params, with_diagnostics);
    ensure!(
        a.params.cells == b.params.cells
            && schedule(a) == schedule(b)
            && a.correction == b.correction,
        "an ensemble's runs must share cells, dt, spark_start, spark_end, on_time, their correction and, with diagnostics, t_end, t_max and sampled_measures"
    );
    Ok(())
}
