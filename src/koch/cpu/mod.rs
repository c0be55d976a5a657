//! The CPU solver: runs side by side on the cores, each vectorised across its cells.
//! Shader: `shaders/koch/driver.wgsl`.

mod arcs;
mod correction;
mod physics;
mod ring;
mod rows;

use std::f64::consts::TAU;

use rayon::prelude::*;

use self::arcs::{Arcs, Team};
use self::ring::{Drive, Survey};
use super::backend::{Backend, Clock, Readout, TRACKED, Tables};
use super::case::Constants;
use super::observer::{Observer, SummarySums};
use super::schedule::Leg;
use super::{Case, Quantity, Status};
use crate::error::Result;
use crate::simd::Real;

/// A leg of less time than this would not repay starting threads.
const SHORTEST_SHARED_LEG: f64 = 0.02;

pub(super) struct Batch<T>(Vec<(Arcs<T>, Member)>);

/// All of a run but its ring.
struct Member {
    constants: Constants<f64>,
    observer: Option<Observer>,
    /// The ring on either side of a step that is read.
    before: Snapshot,
    after: Snapshot,
}

#[derive(Clone)]
struct Snapshot {
    state: Vec<[f64; 4]>,
    /// Empty without a correction.
    tracked: Vec<[f64; 2]>,
}

impl Snapshot {
    fn first(case: &Case) -> Self {
        let tracked = case.correction.as_ref().map_or(Vec::new(), |_| case.first_tracked());
        Self { state: case.first_state(), tracked }
    }
}

impl<T: Real> Batch<T> {
    /// Each run may use this many `cores`.
    pub(super) fn new(cases: &[&Case], cores: usize) -> Self {
        let member = |case: &&Case| {
            let (mut arcs, first) = (Arcs::new(case, cores), Snapshot::first(case));
            let constants = case.constants();
            arcs.with_team(&constants.narrow(), false, |ring| {
                ring.write(&first.state, &first.tracked)
            });
            (arcs, Member { constants, observer: None, before: first.clone(), after: first })
        };
        Self(cases.par_iter().map(member).collect())
    }
}

impl<T: Real> Backend for Batch<T> {
    fn advance(
        &mut self,
        leg: &Leg,
        readout: &Readout,
        clocks: &mut [Clock],
        tables: Vec<Tables>,
    ) -> Result<()> {
        let members = self.0.par_iter_mut().zip(clocks).zip(tables).with_max_len(1);
        let is_long =
            leg.time(leg.segments.len() - 1, leg.stop) - leg.time(0, 0.0) > SHORTEST_SHARED_LEG;
        let going = members.filter(|((_, clock), _)| clock.is_going());
        going.for_each(|(((arcs, member), clock), mut tables)| {
            *clock = arcs.with_team(&member.constants.narrow(), is_long, |ring| {
                member.advance(ring, leg, readout, *clock, &mut tables)
            });
        });
        Ok(())
    }

    fn set_state(&mut self, member: usize, case: &Case) {
        let (Snapshot { state, tracked }, constants) =
            (Snapshot::first(case), case.constants().narrow());
        self.0[member].0.with_team(&constants, false, |ring| ring.write(&state, &tracked));
    }

    fn set_params(&mut self, member: usize, case: &Case) {
        let (arcs, member) = &mut self.0[member];
        arcs.set_sites(case);
        member.constants = case.constants();
    }

    fn take_sums(&mut self, members: &[usize], _: usize) -> Result<Vec<SummarySums>> {
        let observers = self.0.iter_mut().map(|(_, member)| member.observer.as_mut());
        let take = |observer: &mut Observer| std::mem::take(&mut observer.sums);
        let mut all = Vec::from_iter(observers.map(|observer| observer.map(take)));
        Ok(members.iter().map(|&member| all[member].take().unwrap_or_default()).collect())
    }
}

impl Member {
    fn advance<T: Real>(
        &mut self,
        ring: &mut Team<T>,
        leg: &Leg,
        readout: &Readout,
        mut clock: Clock,
        tables: &mut Tables,
    ) -> Clock {
        let mut frame = 0;
        clock.status = loop {
            let (index, offset) = (clock.segment, clock.offset);
            let (segment, drive) = (leg.segments[index], self.drive(leg, index, offset));
            let Survey { rate, peaks } = ring.survey(drive);
            if !rate.is_finite() {
                break Status::Failed;
            }

            let remaining = segment.span - offset;
            let stride = if leg.fixed_dt.is_some() { 1.0 } else { remaining.min(1.0 / rate) };
            let reached = if stride == remaining { segment.span } else { offset + stride };
            let is_kept = index + 1 < leg.segments.len() || reached <= leg.stop;
            let is_due = |due: &&(usize, f64)| due.0 == index && due.1 <= reached;
            let due = leg.frames[frame..].iter().take_while(is_due).count();
            if !is_kept && due == 0 {
                break Status::Ok;
            }
            if is_kept && clock.steps >= clock.step_limit {
                break Status::OutOfSteps;
            }

            if due > 0 {
                ring.read(&mut self.before.state, &mut self.before.tracked);
            }
            ring.advance(drive.running, T::of(leg.fixed_dt.unwrap_or(stride)));
            if due > 0 {
                ring.read(&mut self.after.state, &mut self.after.tracked);
            }
            for &(_, time) in &leg.frames[frame..frame + due] {
                self.record(readout, tables, frame, ((time - offset) / stride).clamp(0.0, 1.0));
                frame += 1;
            }
            if !is_kept {
                ring.write(&self.before.state, &self.before.tracked);
                break Status::Ok;
            }

            if segment.watched {
                self.observer().add_peaks(peaks);
            }
            (clock.steps, clock.offset) = (clock.steps + 1, reached);
            if reached >= segment.span && index + 1 < leg.segments.len() {
                (clock.segment, clock.offset) = (index + 1, 0.0);
                if segment.sampled {
                    self.observe(ring, leg.stride);
                }
            }
        };
        clock
    }

    fn drive<T: Real>(&self, leg: &Leg, index: usize, offset: f64) -> Drive<T> {
        let Constants { feed_frequency, feed_phase, .. } = self.constants;
        let (sin, cos) = if feed_frequency > 0.0 {
            (TAU * feed_frequency * leg.time(index, offset) + TAU * feed_phase).sin_cos()
        } else {
            (0.0, 1.0)
        };
        let (segment, switch) = (&leg.segments[index], |on: bool| T::of(u8::from(on).into()));
        let weights = [switch(segment.spark), T::of(1.0), T::of(cos), T::of(sin)];
        Drive { weights, running: switch(segment.running), watched: segment.watched }
    }

    fn observer(&mut self) -> &mut Observer {
        self.observer.get_or_insert_with(|| Observer::new(self.after.state.len()))
    }

    fn observe<T: Real>(&mut self, ring: &mut Team<T>, stride: usize) {
        ring.read(&mut self.after.state, &mut []);
        let observer = self.observer.get_or_insert_with(|| Observer::new(self.after.state.len()));
        observer.observe(&self.after.state, self.constants.gamma, stride);
    }

    fn record(&self, readout: &Readout, tables: &mut Tables, frame: usize, weight: f64) {
        // A step that blows up must not spoil a frame at its start.
        let (before, after) = (&self.before, if weight > 0.0 { &self.after } else { &self.before });
        for (&channel, table) in readout.channels.iter().zip(tables) {
            let mut row = table.row_mut(frame);
            let cells = row.iter_mut().zip(&readout.cells);
            match Quantity::ALL.get(channel) {
                Some(quantity) => cells.for_each(|(value, &cell)| {
                    let q = blend(before.state[cell], after.state[cell], weight);
                    *value = quantity.of(q, self.constants.gamma);
                }),
                None => cells.for_each(|(value, &cell)| {
                    *value = blend(before.tracked[cell], after.tracked[cell], weight)
                        [channel - TRACKED[0]];
                }),
            }
        }
    }
}

#[inline(always)]
fn blend<const N: usize>(before: [f64; N], after: [f64; N], weight: f64) -> [f64; N] {
    std::array::from_fn(|part| (1.0 - weight) * before[part] + weight * after[part])
}
