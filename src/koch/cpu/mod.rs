//! The CPU solver: one run to a core, vectorised across its cells. Twin: `shaders/koch/driver.wgsl`.

mod physics;
mod ring;

use std::f64::consts::TAU;

use fearless_simd::{Level, Simd, dispatch};

use self::physics::Vec4;
use self::ring::{Drive, Ring};
use super::run::Recorder;
use super::schedule::Schedule;
use super::summary::Observer;
use super::{Case, Quantity, Run, Status};
use crate::simd::{Lanes, Native, Real};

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
    let c = constants.splat(lanes);
    let step_limit = case.params.step_limit();
    let mut ring = Ring::<T>::new(case.first_state(), case.sites());
    let mut recorder = Recorder::new(case, schedule, save);
    let mut observer = Observer::new(&case.params);

    let (mut index, mut offset, mut frame, mut steps) = (0, 0.0, 0, 0);
    let status = loop {
        let segment = schedule.segments[index.min(schedule.segments.len() - 1)];
        let (sin, cos) = if constants.feed_frequency > 0.0 {
            (TAU * constants.feed_frequency * schedule.time(index, offset)).sin_cos()
        } else {
            (0.0, 1.0)
        };
        let spark = lanes.constant(u8::from(segment.spark).into());
        let drive = Drive {
            weights: Vec4 {
                x: spark,
                y: lanes.constant(1.0),
                z: lanes.constant(cos),
                w: lanes.constant(sin),
            },
            running: lanes.constant(u8::from(segment.running).into()),
        };

        let rate = ring.survey(&c, drive).f64();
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
        ring.advance(&c, drive, lanes.constant(schedule.fixed_dt.unwrap_or(stride)));

        while let Some(&(_, due)) =
            schedule.frames.get(frame).filter(|due| due.0 == index && due.1 <= reached)
        {
            record(&mut recorder, &ring, frame, ((due - offset) / stride).clamp(0.0, 1.0));
            frame += 1;
        }

        ring.commit();
        steps += 1;
        offset = reached;
        if reached >= segment.span {
            (index, offset) = (index + 1, 0.0);
            if segment.sampled {
                observe(&mut observer, &ring);
            }
        }
    };
    recorder.finish(status, steps, schedule.time(index, offset), &observer.sums)
}

#[inline(never)]
fn record<T: Real>(recorder: &mut Recorder, ring: &Ring<T>, frame: usize, weight: f64) {
    recorder.record(frame, |cell| {
        let (before, after) = (ring.current.cell(cell), ring.next.cell(cell));
        std::array::from_fn(|part| (1.0 - weight) * before[part] + weight * after[part])
    });
}

#[inline(never)]
fn observe<T: Real>(observer: &mut Observer, ring: &Ring<T>) {
    observer.observe(|cell| ring.current.cell(cell));
}
