//! Turning synthetic engines into training examples.

use std::collections::BTreeMap;
use std::sync::Arc;

use ndarray::Array2;
use rand::prelude::*;
use rayon::prelude::*;

use super::engine::{SyntheticEngine, WaveTemplate};
use super::features::{CHANNELS, Follower, Setting};
use crate::kriging::{Process, TrainingLog};

/// Cells in all examples together. Their features fit the 128 MiB that WebGPU guarantees a buffer.
const EXAMPLE_CELLS: usize = 1_400_000;
/// Rows that the synthetic engines may simulate in all, with up to 30 sensors.
const ROW_BUDGET: usize = 300_000;
/// The share of examples that look ahead.
const LOOKING_AHEAD: f64 = 0.4;

/// Rows of synthetic engines, kriged.
pub(super) struct Examples {
    /// `[example, cell · channel]`.
    pub features: Array2<f32>,
    /// `[example, cell · 2]`: the true waves, and the true rest.
    pub truths: Array2<f32>,
}

/// Everything that synthetic engines are made from.
pub(super) struct Generator<'a> {
    pub setting: &'a Arc<Setting>,
    pub process: &'a Process,
    pub templates: &'a [WaveTemplate],
    pub log: &'a TrainingLog,
    /// Other sets of live sensors that the network must cope with.
    pub thinned: &'a [Vec<bool>],
    /// The range of the level above which each sensor clips and gives no reading. It may be empty.
    pub ceilings: &'a [[f64; 2]],
}

impl Generator<'_> {
    /// Runs synthetic engines, and kriges rows of each. A `share` below 1 makes fewer.
    pub(super) fn examples(&self, share: f64, rng: &mut StdRng) -> Examples {
        // Long enough for the filter to settle, and then to see the waves pass a few times.
        let rows =
            (self.setting.gains.warm_up_rows(&self.log.live) + 10 * self.setting.horizon).max(200);
        let (cells, row_budget) =
            (self.setting.cells, ROW_BUDGET * 30 / self.setting.angles.len().max(30));
        let wanted = (share.min(1.0) * (EXAMPLE_CELLS / cells) as f64) as usize;
        let engines = ((share.min(1.0) * (row_budget / rows) as f64) as usize)
            .clamp(32, 500)
            .min(wanted.max(8));
        // Synthetic engines clip as the gauges do, which then accounts for the log's gaps.
        let clips = self.ceilings.iter().any(|ceiling| ceiling[0].is_finite());
        let usual_gaps = if clips { 0.0 } else { self.log.gap_share() };
        let each = (wanted / engines).max(1);
        let seeds: Vec<_> = (0..engines).map(|_| rng.next_u64()).collect();

        let mut examples = Examples {
            features: Array2::zeros((engines * each, cells * CHANNELS)),
            truths: Array2::zeros((engines * each, cells * 2)),
        };
        let features = examples
            .features
            .as_slice_mut()
            .expect("new arrays are contiguous")
            .par_chunks_mut(each * cells * CHANNELS);
        let truths = examples
            .truths
            .as_slice_mut()
            .expect("new arrays are contiguous")
            .par_chunks_mut(each * cells * 2);
        seeds.into_par_iter().zip(features.zip(truths)).for_each(|(seed, (features, truths))| {
            self.record(
                SyntheticEngine::new(self.setting, self.process, self.templates, seed),
                rows,
                usual_gaps,
                features,
                truths,
            );
        });
        examples
    }

    /// Fills `features` and `truths` from random rows of one synthetic engine.
    fn record(
        &self,
        mut engine: SyntheticEngine,
        rows: usize,
        usual_gaps: f64,
        features: &mut [f32],
        truths: &mut [f32],
    ) {
        let (cells, rng) = (self.setting.cells, &mut engine.rng);
        let live =
            self.thinned.choose(rng).filter(|_| rng.random_bool(0.25)).unwrap_or(&self.log.live);
        let gap_share = if rng.random_bool(0.3) { rng.random_range(0.0..0.2) } else { usual_gaps };
        let ceiling = |&[low, high]: &[f64; 2]| {
            if low.is_finite() { rng.random_range(low..=high) } else { low }
        };
        let ceilings: Vec<_> = self.ceilings.iter().map(ceiling).collect();
        let farthest = 2 * self.setting.horizon;

        // For each row, the examples that it is the truth of, and those that it is the last row of.
        let mut agenda = BTreeMap::<usize, (Vec<usize>, Vec<(usize, usize)>)>::new();
        for example in 0..truths.len() / (2 * cells) {
            let look_ahead = if rng.random_bool(LOOKING_AHEAD) {
                (farthest as f64).powf(rng.random::<f64>().sqrt()) as usize
            } else {
                0
            };
            // The first rows matter less than the settled ones, but must be learned too.
            let row = ((rows - look_ahead) as f64 * rng.random::<f64>().powf(0.7)) as usize;
            agenda.entry(row).or_default().0.push(example);
            agenda.entry(row + look_ahead).or_default().1.push((example, look_ahead));
        }

        let mut follower = Follower::new(self.setting, live, farthest);
        for row in 0..rows {
            let mut readings = silence(engine.advance(), live);
            readings
                .iter_mut()
                .zip(&ceilings)
                .filter(|(reading, ceiling)| **reading > **ceiling)
                .for_each(|(reading, _)| *reading = f64::NAN);
            if gap_share > 0.0 {
                readings
                    .iter_mut()
                    .filter(|_| engine.rng.random_bool(gap_share))
                    .for_each(|reading| *reading = f64::NAN);
            }
            follower.push(&readings);
            let Some((shown, described)) = agenda.get(&row) else { continue };
            for example in shown {
                truths[example * cells * 2..][..cells * 2]
                    .copy_from_slice(engine.truth().as_flattened());
            }
            for &(example, back) in described {
                features[example * cells * CHANNELS..][..cells * CHANNELS]
                    .copy_from_slice(&follower.describe(back).features);
            }
        }
    }
}

/// Blanks the readings of the sensors that are not live.
pub(super) fn silence(mut readings: Vec<f64>, live: &[bool]) -> Vec<f64> {
    readings
        .iter_mut()
        .zip(live)
        .filter(|(_, live)| !**live)
        .for_each(|(reading, _)| *reading = f64::NAN);
    readings
}
