//! How well a process explains a log: the debiased Whittle likelihood, and its gradient.
//!
//! The Fourier transforms of the sensors' tapered readings are taken as independent from one
//! frequency to the next, each with exactly the covariance that the process gives it. The cost then
//! does not depend on the length of the log.
//!
//! Sykulski, Olhede, Guillaumin, Lilly and Early (2019), Biometrika 106, 251.

use std::f64::consts::PI;
use std::sync::Arc;

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side, c64};
use ndarray::Array2;
use rand::prelude::*;
use rustfft::{Fft, FftPlanner};

use super::log::spread;
use super::{Mode, TrainingLog};

/// With more sensors than this, a random choice of them is used. It keeps both close and far pairs.
const MAX_SENSORS: usize = 28;
/// White noise of this variance is added to the log and to the model. Without it, the fit would
/// chase the far tail of the spectrum, which holds none of the field.
pub(super) const NOISE_FLOOR: f64 = 0.003;
/// The share of a segment that is tapered at each end.
const TAPER: f64 = 0.08;

/// The derivatives of the loss by a mode's log variance, decay and turn.
pub(super) type ModeGradient = [f64; 3];

/// The real and imaginary parts of a Hermitian matrix at each frequency, as `[pair, frequency]`.
type Packed = [Mat<f64>; 2];

pub(super) struct Likelihood {
    /// The rows in a segment.
    pub rows: usize,
    pub segments: usize,
    pub angles: Vec<f64>,
    pairs: Vec<(usize, usize)>,
    /// cos and −sin of k times each pair's separation, as `[pair, k]`.
    harmonics: Packed,
    /// The taper's autocorrelation, doubled past lag 0 to stand for the negative lags.
    lag_weights: Vec<f64>,
    /// For frequencies 0 to Nyquist, averaged over the segments.
    periodograms: Vec<Mat<c64>>,
    fft: Arc<dyn Fft<f64>>,
}

/// A process's fit, before the gradient is taken through to its modes.
pub(super) struct Misfit {
    /// The negative log-likelihood.
    pub loss: f64,
    /// S⁻¹ and S⁻¹ I S⁻¹, for the model's spectral matrix S and the periodogram I.
    expected: Packed,
    observed: Packed,
}

impl Likelihood {
    /// `stretches` are the log's, with the gaps filled.
    pub(super) fn new(log: &TrainingLog, stretches: &[Array2<f64>], top: usize) -> Self {
        let live = (0..log.angles.len()).filter(|&sensor| log.live[sensor]);
        let sensors = live.sample(&mut StdRng::seed_from_u64(0), MAX_SENSORS);
        let angles: Vec<_> = sensors.iter().map(|&sensor| log.angles[sensor]).collect();
        let (rows, count) = (log.segment_rows, sensors.len());
        let fft = FftPlanner::new().plan_fft_forward(rows);

        let edge =
            |row: usize| ((row.min(rows - 1 - row) as f64 + 0.5) / (TAPER * rows as f64)).min(1.0);
        let taper: Vec<_> = (0..rows).map(|row| (0.5 * PI * edge(row)).sin().powi(2)).collect();
        let energy: f64 = taper.iter().map(|weight| weight * weight).sum();
        let overlap =
            |lag: usize| taper.iter().zip(&taper[lag..]).map(|(a, b)| a * b).sum::<f64>() / energy;
        let lag_weights =
            (0..rows).map(|lag| if lag == 0 { 1.0 } else { 2.0 * overlap(lag) }).collect();

        let mut transforms = Vec::new();
        for stretch in stretches {
            for first in spread(stretch.nrows(), rows, stretch.nrows().div_ceil(rows)) {
                transforms.extend(sensors.iter().map(|&sensor| {
                    let mut series: Vec<_> = (0..rows)
                        .map(|row| c64::from(taper[row] * stretch[[first + row, sensor]]))
                        .collect();
                    fft.process(&mut series);
                    series
                }));
            }
        }
        let segments = transforms.len() / count;
        let periodogram = |frequency: usize| {
            let scale = (energy * segments as f64).sqrt();
            let columns = Mat::from_fn(count, segments, |sensor, segment| {
                transforms[segment * count + sensor][frequency] / scale
            });
            &columns * columns.adjoint()
                + Mat::from_fn(count, count, |i, j| {
                    c64::from(if i == j { NOISE_FLOOR } else { 0.0 })
                })
        };

        let pairs: Vec<_> = (0..count).flat_map(|j| (j..count).map(move |i| (i, j))).collect();
        let harmonics = [f64::cos, |phase: f64| -phase.sin()].map(|wave| {
            Mat::from_fn(pairs.len(), top + 1, |pair, k| {
                wave(k as f64 * (angles[pairs[pair].0] - angles[pairs[pair].1]))
            })
        });
        let periodograms = (0..=rows / 2).map(periodogram).collect();
        Self { rows, segments, angles, pairs, harmonics, lag_weights, periodograms, fft }
    }

    fn wavenumbers(&self) -> usize {
        self.harmonics[0].ncols()
    }

    /// How much a frequency counts. The transform is real at the two ends.
    fn weight(&self, frequency: usize) -> f64 {
        self.segments as f64 * if frequency == 0 || 2 * frequency == self.rows { 0.5 } else { 1.0 }
    }

    /// A mode's covariance at each lag that matters, with the taper's weight.
    fn covariances(&self, mode: &Mode) -> impl Iterator<Item = c64> {
        let (mut step, mut covariance) = (mode.step(), c64::from(mode.variance));
        let (mut bend, mut reach) = (1.0, 20.0);
        if mode.is_smooth {
            (step, bend, reach) =
                ((-mode.decay.powi(2)).exp().into(), (-2.0 * mode.decay.powi(2)).exp(), 4.5);
        }
        self.lag_weights.iter().take(2 + (reach / mode.decay).min(1e9) as usize).map(
            move |weight| {
                let weighted = covariance * weight;
                covariance *= step;
                step *= bend;
                weighted
            },
        )
    }

    /// `None` if round-off leaves a spectral matrix indefinite.
    pub(super) fn misfit(&self, modes: &[Mode], noise: f64) -> Option<Misfit> {
        let (rows, count, frequencies) = (self.rows, self.angles.len(), self.periodograms.len());
        let mut spectra = vec![c64::default(); self.wavenumbers() * rows];
        for mode in modes {
            spectra[mode.wavenumber * rows..]
                .iter_mut()
                .zip(self.covariances(mode))
                .for_each(|(sum, part)| *sum += part);
        }
        self.fft.process(&mut spectra);
        let [real, imaginary] = [(0, 1.0), (1, -1.0)].map(|(part, sign)| {
            let both_ways = |k: usize, f: usize| {
                0.5 * (spectra[k * rows + f].re + sign * spectra[k * rows + (rows - f) % rows].re)
            };
            &self.harmonics[part] * Mat::from_fn(self.wavenumbers(), frequencies, both_ways)
        });

        let blank = || [(); 2].map(|()| Mat::zeros(self.pairs.len(), frequencies));
        let mut misfit = Misfit { loss: 0.0, expected: blank(), observed: blank() };
        let mut spectral = Mat::<c64>::zeros(count, count);
        for (frequency, periodogram) in self.periodograms.iter().enumerate() {
            for (pair, &(i, j)) in self.pairs.iter().enumerate() {
                spectral[(i, j)] = c64::new(
                    real[(pair, frequency)] + if i == j { noise } else { 0.0 },
                    imaginary[(pair, frequency)],
                );
            }
            let factor = spectral.llt(Side::Lower).ok()?;
            let inverse = factor.inverse();
            let ratio = &inverse * periodogram;
            let observed = &ratio * &inverse;
            let terms = (0..count).map(|i| 2.0 * factor.L()[(i, i)].re.ln() + ratio[(i, i)].re);
            misfit.loss += self.weight(frequency) * terms.sum::<f64>();
            for (packed, matrix) in
                [(&mut misfit.expected, &inverse), (&mut misfit.observed, &observed)]
            {
                for (pair, &(i, j)) in self.pairs.iter().enumerate() {
                    let entry =
                        matrix[(i, j)] * self.weight(frequency) * if i == j { 1.0 } else { 2.0 };
                    (packed[0][(pair, frequency)], packed[1][(pair, frequency)]) =
                        (entry.re, entry.im);
                }
            }
        }
        misfit.loss.is_finite().then_some(misfit)
    }

    /// Projects matrices on each wave's pattern at the sensors, as `[k, frequency]`, with the
    /// negative frequencies in the upper half.
    fn project(&self, packed: &Packed) -> Array2<f64> {
        let [even, odd] = [0, 1].map(|part| self.harmonics[part].transpose() * &packed[part]);
        let mut map = Array2::zeros((self.wavenumbers(), self.rows));
        for (k, mut row) in map.outer_iter_mut().enumerate() {
            for frequency in 0..self.periodograms.len() {
                row[frequency] += 0.5 * (even[(k, frequency)] + odd[(k, frequency)]);
                row[(self.rows - frequency) % self.rows] +=
                    0.5 * (even[(k, frequency)] - odd[(k, frequency)]);
            }
        }
        map
    }

    /// The power that the log has over the power that the process expects, as `[k, frequency]`.
    pub(super) fn surplus(&self, misfit: &Misfit) -> Array2<f64> {
        self.project(&misfit.observed) / self.project(&misfit.expected)
    }

    /// The gradient for each mode, and by the noise's variance.
    pub(super) fn gradient(&self, misfit: &Misfit, modes: &[Mode]) -> (Vec<ModeGradient>, f64) {
        let slopes = [0, 1].map(|part| &misfit.expected[part] - &misfit.observed[part]);
        let diagonal = self.pairs.iter().enumerate().filter(|(_, (i, j))| i == j);
        let by_noise = diagonal.map(|(pair, _)| slopes[0].row(pair).sum()).sum();
        let mut by_lag: Vec<_> = self.project(&slopes).iter().map(c64::from).collect();
        self.fft.process(&mut by_lag);
        let by_mode = |mode: &Mode| {
            let (mut level, mut lagged) = (c64::default(), c64::default());
            for (lag, (covariance, slope)) in
                self.covariances(mode).zip(&by_lag[mode.wavenumber * self.rows..]).enumerate()
            {
                level += covariance * slope;
                lagged += covariance
                    * slope
                    * lag as f64
                    * if mode.is_smooth { 2.0 * mode.decay * lag as f64 } else { 1.0 };
            }
            [level.re, -lagged.re, -lagged.im]
        };
        (modes.iter().map(by_mode).collect(), by_noise)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let mut rng = StdRng::seed_from_u64(1);
        for (rows, is_smooth) in [(40, false), (37, false), (40, true)] {
            let readings = Array2::from_shape_simple_fn((rows, 3), || rng.random_range(-1.0..1.0));
            let log =
                TrainingLog::new(readings.view(), vec![0.3, 1.9, 4.0], vec![true; 3], |value| {
                    value
                });
            let likelihood = Likelihood::new(&log, &log.stretches, 4);
            let loss = |nudge: [f64; 4]| {
                let mode = Mode {
                    term: 0,
                    wavenumber: 3,
                    variance: 0.4 * nudge[0].exp(),
                    decay: 0.1 + nudge[1],
                    turn: 0.7 + nudge[2],
                    is_smooth,
                };
                let misfit = likelihood.misfit(&[mode], 0.2 + nudge[3]).unwrap();
                (misfit.loss, likelihood.gradient(&misfit, &[mode]))
            };
            let (by_mode, by_noise) = loss([0.0; 4]).1;
            for (part, claimed) in by_mode[0]
                .into_iter()
                .chain([by_noise])
                .enumerate()
                .filter(|&(part, _)| !is_smooth || part != 2)
            {
                let nudged = |by: f64| {
                    loss(std::array::from_fn(|index| if index == part { by } else { 0.0 })).0
                };
                let measured = (nudged(1e-6) - nudged(-1e-6)) / 2e-6;
                assert!(
                    (measured - claimed).abs() < 1e-5 * claimed.abs().max(1.0),
                    "part {part}: {claimed}, measured {measured}"
                );
            }
        }
    }
}
