//! The CPU solver: one run to a core, vectorised across its cells. Twin: `shaders/koch/driver.wgsl`.

mod correction;
mod physics;
mod ring;
mod rows;

use std::f64::consts::TAU;

use fearless_simd::{Level, Simd, dispatch};

use self::ring::{Drive, Ring};
use super::run::Recorder;
use super::schedule::{Schedule, WINDOWS};
use super::summary::Observer;
use super::{Case, Quantity, Run, Status};
use crate::simd::{Native, Real};

pub(super) fn solve<T: Real>(
    level: Level,
    case: &Case,
    schedule: &Schedule,
    save: &[Quantity],
) -> Run {
    dispatch!(level, simd => advance::<T, _>(simd, case, schedule, save))
}

#[inline(always)]
fn advance<T: Real, S: Simd>(simd: S, case: &Case, schedule: &Schedule, save: &[Quantity]) -> Run {
    let lanes = Native::<T, S>::zero(simd);
    let constants = case.constants();
    let c = constants.narrow();
    let step_limit = case.params.step_limit();
    let mut ring = Ring::<T>::new(case);
    let (mut before, mut after) = (case.first_state(), case.first_state());
    let mut recorder = Recorder::new(case, schedule, save);
    let mut observers = [(); WINDOWS].map(|()| Observer::new(&case.params));

    let (mut index, mut offset, mut frame, mut steps) = (0, 0.0, 0, 0);
    let status = loop {
        let segment = schedule.segments[index.min(schedule.segments.len() - 1)];
        let (sin, cos) = if constants.feed_frequency > 0.0 {
            (TAU * constants.feed_frequency * schedule.time(index, offset)).sin_cos()
        } else {
            (0.0, 1.0)
        };
        let switch = |on: bool| T::of(u8::from(on).into());
        let drive = Drive {
            weights: [switch(segment.spark), T::of(1.0), T::of(cos), T::of(sin)],
            running: switch(segment.running),
        };

        let rate = ring.survey(lanes, &c, drive).f64();
        if !rate.is_finite() {
            break Status::Failed;
        }
        if index == schedule.segments.len() {
            break Status::Ok;
        }
        if steps == step_limit {
            break Status::OutOfSteps;
        }

        let remaining = segment.span - offset;
        let stride = if schedule.fixed_dt.is_some() { 1.0 } else { remaining.min(1.0 / rate) };
        let reached = if stride == remaining { segment.span } else { offset + stride };
        let due = schedule.frames[frame..]
            .iter()
            .take_while(|due| due.0 == index && due.1 <= reached)
            .count();
        if due > 0 {
            ring.read(&mut before);
        }
        ring.advance(lanes, &c, drive.running, T::of(schedule.fixed_dt.unwrap_or(stride)));
        if due > 0 {
            ring.read(&mut after);
        }
        for &(_, time) in &schedule.frames[frame..frame + due] {
            let weight = ((time - offset) / stride).clamp(0.0, 1.0);
            recorder.record(frame, |cell| blend(before[cell], after[cell], weight));
            frame += 1;
        }

        steps += 1;
        offset = reached;
        if reached >= segment.span {
            (index, offset) = (index + 1, 0.0);
            if let Some(window) = segment.window {
                ring.read(&mut after);
                observers[window].observe(&after);
            }
        }
    };
    ring.read(&mut after);
    recorder.finish(
        status,
        steps,
        schedule.time(index, offset),
        observers.each_ref().map(|observer| &observer.sums),
        || after,
        || ring.tracked(),
    )
}

fn blend(before: [f64; 4], after: [f64; 4], weight: f64) -> [f64; 4] {
    std::array::from_fn(|part| (1.0 - weight) * before[part] + weight * after[part])
}
