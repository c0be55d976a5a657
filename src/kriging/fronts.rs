//! Evidence for a speed from the shape of a detonation: a sharp rise, then a slow decay.
//!
//! A Gaussian likelihood is blind to shape. On a log with only a few passes of the waves it can leave
//! two speeds tied that the arrival of the fronts tells apart.

use std::f64::consts::TAU;

use ndarray::{Array1, ArrayView2};

const PHASES: usize = 64;
/// The rise and the decay, in wavelengths.
const RISE: f64 = 0.08;
const DECAY: f64 = 0.35;
/// The waves' share of the log's standard deviation.
const AMPLITUDE: f64 = 0.6;
/// Speeds are tried within this share of the one given.
const LEEWAY: f64 = 0.15;

/// The log of the odds that `count` such waves pass at about `speed`, against none, and the speed
/// that fits best. What the waves leave is taken as a first-order autoregression.
pub(super) fn front_evidence(
    readings: ArrayView2<f64>,
    angles: &[f64],
    count: usize,
    speed: f64,
) -> (f64, f64) {
    let shape = Array1::from_shape_fn(4 * PHASES, |bin| {
        let age = bin as f64 / (4 * PHASES) as f64;
        (age / RISE).min(1.0) * ((-age / DECAY).exp() - (-1.0 / DECAY).exp())
    });
    let shape = (&shape - shape.mean().unwrap_or(0.0)) * (AMPLITUDE / shape.std(0.0));
    let steps = readings
        .indexed_iter()
        .filter(|((row, _), _)| *row > 0)
        .map(|((row, sensor), &now)| (row, sensor, now, readings[[row - 1, sensor]]));
    let steps: Vec<_> = steps.filter(|step| !(step.2 + step.3).is_nan()).collect();
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        steps.iter().map(|step| term(step.2, step.3)).sum::<f64>() + 1e-12
    };
    let memory = sum(&|now, before| now * before) / sum(&|_, before| before * before);
    let variance = sum(&|now, before| (now - memory * before).powi(2)) / steps.len() as f64;

    let at_speed = |speed: f64| {
        let bin = |row: usize, sensor: usize| {
            let periods =
                count as f64 * speed.signum() * (speed * row as f64 - angles[sensor]) / TAU;
            ((periods - periods.floor()) * shape.len() as f64) as usize
        };
        let mut logs = [0.0; PHASES];
        for &(row, sensor, now, before) in &steps {
            let (here, last) = (bin(row, sensor), bin(row - 1, sensor));
            for (phase, log) in logs.iter_mut().enumerate() {
                let wave = shape[(here + 4 * phase) % shape.len()]
                    - memory * shape[(last + 4 * phase) % shape.len()];
                *log += wave * (now - memory * before - 0.5 * wave) / variance;
            }
        }
        let peak = logs.into_iter().fold(f64::MIN, f64::max);
        (
            peak + (logs.iter().map(|log| (log - peak).exp()).sum::<f64>() / PHASES as f64).ln(),
            speed,
        )
    };
    let trials = (-15..=15).map(|step| at_speed(speed * (1.0 + LEEWAY * f64::from(step) / 15.0)));
    trials.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, speed))
}
