//! From a kriged row to the final estimate.

use burn::tensor::{Device, TensorData};
use ndarray::Array2;

use super::features::{CHANNELS, INTERPOLATION, KRIGED, KRIGED_WAVES, Kriged, Setting};
use super::network::{Committee, OUTPUTS};
use crate::error::Result;
use crate::ops::{Matrix, download};

/// The estimate at a sensor stays within this many standard deviations of noise from its reading.
const LEEWAY: f64 = 1.5;
/// A row is unfamiliar once the filter's normalised innovation is this many times what it was in training, or the
/// gauges' RMS is outside these shares of what it was. Its error bars then widen by at least the root.
const ALARM: f64 = 3.0;
const FAMILIAR_RMS: std::ops::Range<f64> = 0.4..2.5;
/// Below this share of that RMS, the engine is out.
const QUIET: f64 = 0.15;
/// From this far below a ceiling, the error bars grow to this size at it, both in the log's deviations.
const UNSEEN_PEAKS: (f64, f64) = (0.4, 1.2);

/// How far each candidate may move the estimate from kriging.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Blend {
    /// The share of the networks' correction that is applied.
    pub network: f64,
    /// The share of the way toward interpolation.
    pub interpolation: f64,
    /// The share of the way toward the log's mean.
    pub constant: f64,
}

impl Blend {
    pub(super) fn weights(self) -> [f64; 3] {
        [self.network, self.interpolation, self.constant]
    }
}

/// What hidden sensors showed about the estimate. Deviations are in the scaled log's units.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Calibration {
    pub blend: Blend,
    /// What the networks' outputs are in units of.
    pub unit: f64,
    /// The error bars are `deviation_scale` × hypot(the networks' own, `deviation_floor`).
    pub deviation_scale: f64,
    pub deviation_floor: f64,
    /// The sensors' noise, as a standard deviation.
    pub noise: f64,
    pub usual_innovation: f64,
    /// If every sensor clips, the highest level that any can read.
    pub ceiling: Option<f64>,
}

/// What is said about one cell.
#[derive(Clone, Copy)]
pub(super) struct Candidates {
    pub kriged: f64,
    kriged_waves: f64,
    /// The moves that the blend weighs, in its order.
    pub moves: [f64; 3],
    wave_correction: f64,
    pub deviation: f64,
}

/// One row in the scaled log's units.
pub(super) struct Estimate {
    pub waves: Vec<f64>,
    pub field: Vec<f64>,
    pub deviation: Vec<f64>,
    pub kriged: Vec<f64>,
    pub is_unfamiliar: bool,
}

impl Committee {
    /// The candidates for each cell of each row, one row after another.
    pub(super) fn candidates(
        &self,
        rows: &[&Kriged],
        cells: usize,
        unit: f64,
        device: &Device,
    ) -> Result<Vec<Candidates>> {
        let features = rows.iter().map(|row| &row.features[..]).collect::<Vec<_>>().concat();
        let batch =
            Matrix::from_data(TensorData::new(features, [rows.len() * cells, CHANNELS]), device);
        let mut outputs = Array2::<f32>::zeros((OUTPUTS, rows.len() * cells));
        for member in &self.members {
            outputs.scaled_add(
                1.0 / self.members.len() as f32,
                &download(member.forward(batch.clone(), cells, unit))?,
            );
        }
        let features = rows.iter().flat_map(|row| row.features.as_chunks::<CHANNELS>().0);
        let candidates = features.zip(outputs.columns()).map(|(features, outputs)| {
            let kriged = f64::from(features[KRIGED]);
            Candidates {
                kriged,
                kriged_waves: features[KRIGED_WAVES].into(),
                moves: [unit * f64::from(outputs[1]), features[INTERPOLATION].into(), -kriged],
                wave_correction: unit * f64::from(outputs[0]),
                deviation: unit * f64::from(outputs[2].clamp(-6.0, 6.0).exp()),
            }
        });
        Ok(candidates.collect())
    }
}

/// Kriging's estimate after each candidate's move, by its weight.
pub(super) fn blended(kriged: f64, moves: [f64; 3], weights: [f64; 3]) -> f64 {
    kriged + moves.iter().zip(weights).map(|(step, weight)| step * weight).sum::<f64>()
}

impl Calibration {
    /// Blends a row's candidates. `rms` is the gauges', as a share of that in training.
    pub(super) fn estimate(
        &self,
        setting: &Setting,
        row: &Kriged,
        candidates: &[Candidates],
        rms: f64,
    ) -> Estimate {
        // The networks know only a firing engine, and would draw its waves into a quiet one. Kriging
        // would take a quiet one's other level for waves that stand still.
        let blend = match rms {
            ..QUIET => Blend { network: 0.0, interpolation: 1.0, constant: 0.0 },
            _ if rms < FAMILIAR_RMS.start => Blend { network: 0.0, ..self.blend },
            _ => self.blend,
        };
        let Blend { network, constant, .. } = blend;
        let innovation = row.innovation / self.usual_innovation;
        let is_unfamiliar = innovation > ALARM || !FAMILIAR_RMS.contains(&rms);
        let widening =
            self.deviation_scale * if is_unfamiliar { innovation.max(ALARM).sqrt() } else { 1.0 };
        let field = Vec::from_iter(
            candidates.iter().map(|cell| blended(cell.kriged, cell.moves, blend.weights())),
        );
        let level = field.iter().sum::<f64>() / field.len() as f64;
        let waves = |cell: &Candidates| match rms {
            ..QUIET => level,
            _ => (1.0 - constant) * cell.kriged_waves + network * cell.wave_correction,
        };
        let deviation = |(cell, value): (&Candidates, &f64)| {
            let nearness =
                self.ceiling.map_or(0.0, |ceiling| 1.0 - (ceiling - value) / UNSEEN_PEAKS.0);
            let unseen = UNSEEN_PEAKS.1 * nearness.clamp(0.0, 1.0);
            (widening.powi(2) * (cell.deviation.powi(2) + self.deviation_floor.powi(2))
                + unseen.powi(2))
            .sqrt()
        };
        Estimate {
            is_unfamiliar,
            waves: candidates.iter().map(waves).collect(),
            deviation: candidates.iter().zip(&field).map(deviation).collect(),
            field: self.honouring(setting, row, field),
            kriged: self.honouring(
                setting,
                row,
                candidates.iter().map(|cell| cell.kriged).collect(),
            ),
        }
    }

    /// Draws a field to the readings, near any sensor that it misses by more than noise explains.
    fn honouring(&self, setting: &Setting, row: &Kriged, mut field: Vec<f64>) -> Vec<f64> {
        let excess = |(reading, taps): (&f64, &[(usize, f64); 2])| {
            let residual =
                reading - taps.iter().map(|&(cell, weight)| weight * field[cell]).sum::<f64>();
            residual - residual.clamp(-LEEWAY * self.noise, LEEWAY * self.noise)
        };
        let excesses: Vec<_> = row.readings.iter().zip(&setting.taps).map(excess).collect();
        setting.interpolator.along(&excesses, setting.cells, |cell, excess, cells_to_sensor| {
            field[cell] += excess * (2.0 - cells_to_sensor).clamp(0.0, 1.0);
        });
        field
    }
}
