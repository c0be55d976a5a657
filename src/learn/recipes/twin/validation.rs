//! Scoring the estimate at sensors that are hidden from it, and calibrating it by the result.

use std::sync::Arc;

use burn::tensor::Device;
use rayon::prelude::*;

use super::estimator::{Blend, Calibration, Candidates, blended};
use super::examples::silence;
use super::features::{Follower, Setting};
use super::network::Committee;
use crate::error::Result;
use crate::kriging::{Filter, TrainingLog};
use crate::ring::NINETY_PERCENT;

/// Each sensor is hidden in one of this many passes over the log.
const FOLDS: usize = 4;
/// Cells that a pass rebuilds, over all of its rows.
const SCORED_CELLS: usize = 100_000;
/// Floors tried under the networks' error bars, for what the synthetic engines lack, in the networks' unit.
const FLOORS: [f64; 5] = [0.05, 0.15, 0.3, 0.6, 1.2];
/// The sensors' noise is known only to lie between this share of its estimate and all of it.
const LEAST_NOISE: f64 = 0.75;

/// The RMSE at sensors that were hidden, in the sensors' units. Hiding a sensor doubles a gap, so
/// these are larger than the errors in use.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct HiddenErrors {
    /// The whole recipe.
    pub model: f64,
    /// Its first stage alone.
    pub kriging: f64,
    /// Straight lines between the other sensors.
    pub interpolation: f64,
    /// The log's mean.
    pub constant: f64,
}

/// The live sensors of each fold. Neighbours are never hidden together.
pub(super) fn folds(log: &TrainingLog) -> Vec<Vec<bool>> {
    let mut order: Vec<_> = (0..log.live.len()).filter(|&sensor| log.live[sensor]).collect();
    order.sort_by(|&a, &b| log.angles[a].total_cmp(&log.angles[b]));
    let fold = |fold: usize| {
        let mut live = log.live.clone();
        order.iter().skip(fold).step_by(FOLDS).for_each(|&sensor| live[sensor] = false);
        live
    };
    (0..FOLDS.min(order.len())).map(fold).collect()
}

/// A hidden reading, and the candidates at its angle.
struct Trial {
    sensor: usize,
    reading: f64,
    kriged: f64,
    moves: [f64; 3],
    deviation: f64,
}

impl Trial {
    fn error(&self, weights: [f64; 3]) -> f64 {
        blended(self.kriged, self.moves, weights) - self.reading
    }
}

pub(super) struct Validation<'a> {
    pub setting: &'a Arc<Setting>,
    pub log: &'a TrainingLog,
    pub committee: &'a Committee,
    pub unit: f64,
    pub noise: f64,
    pub device: &'a Device,
}

impl Validation<'_> {
    /// `span` converts the errors to the sensors' units.
    pub(super) fn calibrate(&self, span: f64) -> Result<(Calibration, HiddenErrors)> {
        let passes: Vec<_> =
            folds(self.log).par_iter().map(|live| self.trials(live)).collect::<Result<_>>()?;
        let trials: Vec<_> = passes.into_iter().flatten().collect();
        let weights = best_weights(&trials);
        let rmse = |weights| {
            span * (trials.iter().map(|trial| trial.error(weights).powi(2)).sum::<f64>()
                / trials.len().max(1) as f64)
                .sqrt()
        };
        let errors = HiddenErrors {
            model: rmse(weights),
            kriging: rmse([0.0; 3]),
            interpolation: rmse([0.0, 1.0, 0.0]),
            constant: rmse([0.0, 0.0, 1.0]),
        };

        let (deviation_scale, deviation_floor) = self.error_bars(&trials, weights);
        let deviation_scale =
            deviation_scale * (1.0 + doubt(&trials, weights, deviation_floor, self.noise));

        let [network, interpolation, constant] = weights;
        let blend = Blend { network, interpolation, constant };
        Ok((
            Calibration {
                blend,
                unit: self.unit,
                deviation_scale,
                deviation_floor,
                noise: self.noise,
                usual_innovation: self.usual_innovation(),
                ceiling: None,
            },
            errors,
        ))
    }

    /// The scale and the floor whose 90% intervals cover 90% of the trials with the best interval score.
    fn error_bars(&self, trials: &[Trial], weights: [f64; 3]) -> (f64, f64) {
        let with_floor = |floor: f64| {
            // The scale at which intervals, with the sensors' noise added, cover nine readings in ten.
            let [least, most] = [self.noise, LEAST_NOISE * self.noise].map(|noise| {
                let needed = |trial: &Trial| {
                    ((trial.error(weights) / NINETY_PERCENT).powi(2) - noise.powi(2))
                        .max(0.0)
                        .sqrt()
                        / trial.deviation.hypot(floor)
                };
                let mut scales: Vec<_> = trials.iter().map(needed).collect();
                scales.sort_by(f64::total_cmp);
                scales.get(scales.len() * 9 / 10).map_or(1.0, |scale| scale.max(0.1))
            });
            // Where noise hides the errors, the networks' own word stands.
            let scale = least.max(most.min(1.0));
            let score = |trial: &Trial| {
                let reach =
                    NINETY_PERCENT * (scale * trial.deviation.hypot(floor)).hypot(self.noise);
                reach + 10.0 * (trial.error(weights).abs() - reach).max(0.0)
            };
            (trials.iter().map(score).sum::<f64>(), scale, floor)
        };
        let best = FLOORS
            .map(|floor| with_floor(floor * self.unit))
            .into_iter()
            .min_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or((1.0, 0.0), |(_, scale, floor)| (scale, floor))
    }

    fn trials(&self, live: &[bool]) -> Result<Vec<Trial>> {
        let cells = self.setting.cells;
        // An odd stride is less likely to fall in step with the waves.
        let stride = (self.log.rows() * cells / SCORED_CELLS) | 1;
        let (mut rows, mut hidden) = (Vec::new(), Vec::new());
        for stretch in &self.log.stretches {
            let mut follower = Follower::new(self.setting, live, 0);
            let settled = (2 * self.setting.horizon).min(stretch.nrows() / 3);
            for (row, readings) in stretch.rows().into_iter().enumerate() {
                follower.push(&silence(readings.to_vec(), live));
                if row >= settled && row.is_multiple_of(stride) {
                    rows.push(follower.describe(0));
                    hidden.push(readings);
                }
            }
        }
        let candidates =
            self.committee.candidates(&Vec::from_iter(&rows), cells, self.unit, self.device)?;
        let mut trials = Vec::new();
        for sensor in (0..live.len()).filter(|&sensor| !live[sensor]) {
            let taps = self.setting.taps[sensor];
            for (readings, candidates) in hidden
                .iter()
                .zip(candidates.chunks(cells))
                .filter(|(readings, _)| !readings[sensor].is_nan())
            {
                let at = |read: &dyn Fn(&Candidates) -> f64| {
                    taps.iter().map(|&(cell, weight)| weight * read(&candidates[cell])).sum()
                };
                let moves = [0, 1, 2].map(|candidate| at(&|cell| cell.moves[candidate]));
                trials.push(Trial {
                    sensor,
                    reading: readings[sensor],
                    kriged: at(&|cell| cell.kriged),
                    moves,
                    deviation: at(&|cell| cell.deviation),
                });
            }
        }
        Ok(trials)
    }

    fn usual_innovation(&self) -> f64 {
        let mut innovations = Vec::new();
        for stretch in &self.log.stretches {
            let mut filter = Filter::new(&*self.setting.gains, &self.log.live, 0);
            for readings in stretch.rows() {
                filter.push(&readings.to_vec());
                innovations.extend(
                    filter
                        .update(0)
                        .map(|update| update.innovation)
                        .filter(|innovation| innovation.is_finite()),
                );
            }
        }
        (innovations.iter().sum::<f64>() / innovations.len().max(1) as f64).max(1e-3)
    }
}

/// The standard error of the error bars' scale, as a share of it. A few sensors that need very different
/// scales say little about the places between them.
fn doubt(trials: &[Trial], weights: [f64; 3], floor: f64, noise: f64) -> f64 {
    let scale = |trials: &[Trial]| {
        let share =
            |trial: &Trial| trial.error(weights).abs() / trial.deviation.hypot(floor).hypot(noise);
        crate::number::quantile(trials.iter().map(share), 0.9)
    };
    let scales =
        ndarray::Array1::from_iter(trials.chunk_by(|a, b| a.sensor == b.sensor).map(scale));
    let (places, mean) = (scales.len() as f64, scales.mean().unwrap_or(0.0));
    if places < 2.0 || mean == 0.0 {
        return 0.0;
    }
    // From few sensors this is itself noisy, so it is held to the usual allowance for a new draw.
    (scales.std(1.0) / mean / places.sqrt()).min((1.0 + 1.0 / places).sqrt() - 1.0)
}

/// Least squares for the blend's weights, each within 0 and 1, one at a time.
fn best_weights(trials: &[Trial]) -> [f64; 3] {
    /// Hidden sensors are few, and their gaps are not the real ones, so the weights are drawn a
    /// little toward trusting the networks.
    const TRUST: [f64; 3] = [1.0, 0.0, 0.0];
    const PULL: f64 = 0.2;
    let squares = |weights| trials.iter().map(|trial| trial.error(weights).powi(2)).sum::<f64>();
    // The simple answers get a say only where they are ahead.
    let is_behind = squares(TRUST).min(squares([0.0; 3]))
        > squares([0.0, 1.0, 0.0]).min(squares([0.0, 0.0, 1.0]));
    let mut weights = TRUST;
    for candidate in (0..if is_behind { 3 } else { 1 }).cycle().take(30) {
        let (slope, curvature) = trials.iter().fold((0.0, 1e-12), |(slope, curvature), trial| {
            (
                slope + trial.error(weights) * trial.moves[candidate],
                curvature + trial.moves[candidate].powi(2),
            )
        });
        let pull = PULL * curvature;
        weights[candidate] = (weights[candidate]
            - (slope + pull * (weights[candidate] - TRUST[candidate])) / (curvature + pull))
            .clamp(0.0, 1.0);
    }
    weights
}
