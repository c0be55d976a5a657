//! A ring cut into arcs, so that several cores share one run.
//!
//! Each arc is a small ring of its own, with ghosts of its neighbours' cells at both ends. A cell's
//! arithmetic is the same either way, so the run does not depend on the number of arcs.
//!
//! A step lasts microseconds, so helpers spin. The leader does any task that a helper has not taken,
//! and so never waits for a thread that is not running.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::ring::{Drive, HALO, Ring, Survey};
use crate::koch::Case;
use crate::koch::case::Constants;
use crate::simd::Real;

/// With fewer cells than this for each core, waiting would cost more than sharing saves.
const FEWEST_CELLS: usize = 700;
/// A thread spins this often before it lets others run.
const SPINS: u32 = 2000;
/// The value of the helpers' signal that sends them home.
const DONE: usize = usize::MAX;

/// The state and the tracked fields of the cells at one end of an arc.
type Edge = ([[f64; 4]; HALO], [[f64; 2]; HALO]);

#[derive(Clone, Copy)]
enum Task<T> {
    Survey(Drive<T>),
    Advance { running: T, dt: T },
}

/// One arc.
struct Part<T> {
    ring: Ring<T>,
    /// Its own cells, in the whole ring.
    cells: Range<usize>,
    /// 0 if it is the whole ring.
    ghosts: usize,
    task: Option<Task<T>>,
    survey: Survey,
    /// Its own ends after a step, and its neighbours' before one.
    edges: [Edge; 2],
}

pub(super) struct Arcs<T> {
    own: Part<T>,
    shared: Vec<Mutex<Part<T>>>,
}

/// The arcs while their helpers are at work.
pub(super) struct Team<'a, T> {
    own: &'a mut Part<T>,
    shared: &'a [Mutex<Part<T>>],
    signal: &'a AtomicUsize,
    constants: &'a Constants<T>,
    /// Each arc's ends, as they were last seen.
    edges: Vec<[Edge; 2]>,
}

impl<T: Real> Part<T> {
    fn with_ghosts(cells: &Range<usize>, ghosts: usize, all: &[[f64; 4]]) -> Vec<[f64; 4]> {
        let places = cells.start..cells.end + 2 * ghosts;
        places.map(|cell| all[(cell + all.len() - ghosts) % all.len()]).collect()
    }

    fn work(&mut self, c: &Constants<T>) {
        let ends = [0, self.cells.len() + self.ghosts].into_iter();
        match self.task.take() {
            Some(Task::Survey(drive)) => {
                ends.zip(&self.edges)
                    .for_each(|(first, edge)| self.ring.write(first, &edge.0, &edge.1));
                self.survey = self.ring.survey(c, drive);
            }
            Some(Task::Advance { running, dt }) => {
                self.ring.advance(c, running, dt);
                self.read_edges();
            }
            None => {}
        }
    }

    fn read_edges(&mut self) {
        let ends = [self.ghosts, self.cells.len()].into_iter().filter(|_| self.ghosts > 0);
        ends.zip(&mut self.edges)
            .for_each(|(first, edge)| self.ring.read(first, &mut edge.0, &mut edge.1));
    }
}

fn lock<T>(arc: &Mutex<T>) -> MutexGuard<'_, T> {
    let spun = (0..SPINS).find_map(|_| arc.try_lock().inspect_err(|_| std::hint::spin_loop()).ok());
    spun.unwrap_or_else(|| arc.lock().expect("a step does not panic"))
}

impl<T: Real> Arcs<T> {
    /// They have yet to be given their state.
    pub(super) fn new(case: &Case, cores: usize) -> Self {
        let sites = Vec::from_iter(case.sites());
        let count = cores.min(sites.len() / FEWEST_CELLS).max(1);
        let arc = |index: usize| {
            let cells = sites.len() * index / count..sites.len() * (index + 1) / count;
            let ghosts = if count > 1 { HALO } else { 0 };
            let ring = Ring::new(
                &Part::<T>::with_ghosts(&cells, ghosts, &sites),
                case.correction.as_ref(),
            );
            Part {
                ring,
                cells,
                ghosts,
                task: None,
                survey: Survey::default(),
                edges: <_>::default(),
            }
        };
        Self { own: arc(0), shared: (1..count).map(arc).map(Mutex::new).collect() }
    }

    pub(super) fn set_sites(&mut self, case: &Case) {
        let (sites, Self { own, shared }) = (Vec::from_iter(case.sites()), self);
        let set = |arc: &mut Part<T>| {
            arc.ring.set_sites(&Part::<T>::with_ghosts(&arc.cells, arc.ghosts, &sites))
        };
        shared.iter().for_each(|arc| set(&mut lock(arc)));
        set(own);
    }

    /// Calls `job` with a helper for each shared arc, if it is long enough to repay starting them.
    pub(super) fn with_team<R>(
        &mut self,
        constants: &Constants<T>,
        is_long: bool,
        job: impl FnOnce(&mut Team<T>) -> R,
    ) -> R {
        let (signal, Self { own, shared }) = (&AtomicUsize::new(0), self);
        let mut team = Team { own, shared, signal, constants, edges: Vec::new() };
        team.refresh_edges();
        std::thread::scope(|scope| {
            for arc in team.shared.iter().filter(|_| is_long) {
                // If no thread can be had, the leader does that arc's work.
                let _ = std::thread::Builder::new()
                    .spawn_scoped(scope, move || help(arc, signal, constants));
            }
            let mut team = team;
            job(&mut team)
        })
    }
}

fn help<T: Real>(arc: &Mutex<Part<T>>, signal: &AtomicUsize, constants: &Constants<T>) {
    let (mut seen, mut idle) = (0, 0);
    loop {
        match signal.load(Ordering::Acquire) {
            DONE => return,
            round if round != seen => {
                lock(arc).work(constants);
                (seen, idle) = (round, 0);
            }
            _ if idle < SPINS => {
                idle += 1;
                std::hint::spin_loop();
            }
            _ => std::thread::yield_now(),
        }
    }
}

impl<T> Drop for Team<'_, T> {
    fn drop(&mut self) {
        self.signal.store(DONE, Ordering::Release);
    }
}

impl<T: Real> Team<'_, T> {
    fn each(&mut self, mut visit: impl FnMut(usize, &mut Part<T>)) {
        visit(0, self.own);
        (1..).zip(self.shared).for_each(|(index, arc)| visit(index, &mut lock(arc)));
    }

    fn refresh_edges(&mut self) {
        let mut edges = Vec::new();
        self.each(|_, arc| {
            arc.read_edges();
            edges.push(arc.edges);
        });
        self.edges = edges;
    }

    fn run(&mut self, task: Task<T>) -> Survey {
        let (c, mut all) = (self.constants, Survey::default());
        let (mut edges, is_survey) =
            (std::mem::take(&mut self.edges), matches!(task, Task::Survey(_)));
        let count = edges.len();
        self.each(|index, arc| {
            arc.task = Some(task);
            if is_survey {
                arc.edges = [edges[(index + count - 1) % count][1], edges[(index + 1) % count][0]];
            }
        });
        self.signal.fetch_add(1, Ordering::Release);
        self.each(|index, arc| {
            arc.work(c);
            if is_survey {
                all.rate = all.rate.max(arc.survey.rate);
                all.peaks = [0, 1].map(|part| all.peaks[part].max(arc.survey.peaks[part]));
            } else {
                edges[index] = arc.edges;
            }
        });
        self.edges = edges;
        all
    }

    /// Prepares a step.
    #[inline]
    pub(super) fn survey(&mut self, drive: Drive<T>) -> Survey {
        if self.shared.is_empty() {
            self.own.ring.survey(self.constants, drive)
        } else {
            self.run(Task::Survey(drive))
        }
    }

    /// Takes it.
    #[inline]
    pub(super) fn advance(&mut self, running: T, dt: T) {
        if self.shared.is_empty() {
            self.own.ring.advance(self.constants, running, dt);
        } else {
            self.run(Task::Advance { running, dt });
        }
    }

    /// Copies out every cell. `tracked` may be empty.
    pub(super) fn read(&mut self, state: &mut [[f64; 4]], tracked: &mut [[f64; 2]]) {
        self.each(|_, Part { ring, cells, ghosts, .. }| {
            ring.read(
                *ghosts,
                &mut state[cells.clone()],
                tracked.get_mut(cells.clone()).unwrap_or_default(),
            );
        });
    }

    /// Sets every cell. `tracked` is empty without a correction.
    pub(super) fn write(&mut self, state: &[[f64; 4]], tracked: &[[f64; 2]]) {
        self.each(|_, Part { ring, cells, ghosts, .. }| {
            ring.write(
                *ghosts,
                &state[cells.clone()],
                tracked.get(cells.clone()).unwrap_or_default(),
            );
        });
        self.refresh_edges();
    }
}
