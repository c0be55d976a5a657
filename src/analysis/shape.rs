//! How well one shape of wave explains every gauge's waveform, and when it arrives at each.

use std::f64::consts::TAU;

use rustfft::num_complex::Complex;

use super::waveform::{HARMONICS, Harmonics, Waveform, advanced, peak};

/// The share of a waveform that gauges on one engine do not have in common, at best.
const LEAST_MISFIT: f64 = 0.03;
/// The log of the odds against a gauge being wired with the wrong sign.
const INVERTED: f64 = 3.5;
/// The degrees of freedom in a waveform's shape, halved.
const FREEDOM: f64 = 3.0;

/// The log of the odds that each unit of [`skewness`] gives a shape.
const ONE_FRONT: f64 = 2.0;

/// When a shape arrives at a gauge, in cycles, with the log of its weight.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub turn: f64,
    pub weight: f64,
}

#[derive(Clone, Debug)]
pub(super) struct ShapeFit {
    /// Each gauge's, if it is wired rightly and if it is inverted.
    pub arrivals: Vec<[Arrival; 2]>,
    /// The log of the odds against gauges whose waveforms are only loosely alike.
    pub evidence: f64,
}

/// The live gauges' waveforms, with their harmonics' sizes evened out, so that no resonance rules.
pub(super) struct Shapes(Vec<Harmonics>);

fn compressed(harmonic: Complex<f64>) -> Complex<f64> {
    harmonic / (harmonic.norm_sqr().sqrt().sqrt() + f64::MIN_POSITIVE)
}

fn size(harmonics: &Harmonics) -> f64 {
    harmonics.iter().map(Complex::norm_sqr).sum::<f64>().sqrt() + f64::MIN_POSITIVE
}

fn unit(harmonics: Harmonics) -> Harmonics {
    let size = size(&harmonics);
    harmonics.map(|harmonic| harmonic / size)
}

impl Shapes {
    pub(super) fn new(waveforms: &[&Waveform]) -> Self {
        let all = Vec::from_iter(waveforms.iter().map(|own| unit(own.mean.map(compressed))));
        let weights: [f64; HARMONICS] = std::array::from_fn(|h| {
            let is_known = |own: &&Waveform| {
                let steady = own.mean[h].norm_sqr();
                steady
                    / (steady
                        + 10.0 * (own.power[h] - steady) / own.frames
                        + 1e-4 * own.mean[0].norm_sqr())
            };
            let known = crate::number::mean(waveforms.iter().map(is_known)).max(0.0);
            let power = all.iter().map(|own| own[h].norm_sqr()).sum::<f64>() + f64::MIN_POSITIVE;
            // Low harmonics are the least changed by a mount.
            known / (power * (h + 1) as f64).sqrt()
        });
        Self(
            all.into_iter().map(|own| unit(std::array::from_fn(|h| own[h] * weights[h]))).collect(),
        )
    }

    /// As one train of waves.
    pub(super) fn one_way(&self) -> ShapeFit {
        let plain = vec![[Complex::ONE; HARMONICS]; self.0.len()];
        let starts = crate::number::evenly(self.0.len(), 4);
        let fits = starts.map(|start| self.fit(&plain, start));
        fits.max_by(|a, b| a.evidence.total_cmp(&b.evidence)).expect("there is a gauge")
    }

    /// As `count` waves, and as many of `ratio` times their size that run the other way at the same
    /// speed. Those come `lead` cycles early at angle 0.
    pub(super) fn opposed(&self, places: &[f64], count: i32, ratio: f64, lead: f64) -> ShapeFit {
        let pattern = |place: &f64| {
            let other =
                advanced(&[Complex::from(ratio); HARMONICS], lead + 2.0 * f64::from(count) * place);
            other.map(|other| compressed(1.0 + other))
        };
        let patterns = Vec::from_iter(places.iter().map(pattern));
        let fullness = |&gauge: &usize| {
            (1..)
                .zip(&patterns[gauge])
                .map(|(h, own)| (own.norm_sqr() + 0.1).ln() / f64::from(h))
                .sum::<f64>()
        };
        let start = (0..places.len()).max_by(|a, b| fullness(a).total_cmp(&fullness(b)));
        self.fit(&patterns, start.unwrap_or(0))
    }

    /// Alternating least squares for waveform = ± shape × pattern, shifted, from one gauge's shape.
    fn fit(&self, patterns: &[Harmonics], start: usize) -> ShapeFit {
        let shape_of = |parts: &mut dyn Iterator<Item = (Harmonics, &Harmonics)>| -> Harmonics {
            let (mut sums, mut weights) = (Harmonics::default(), [0.05; HARMONICS]);
            for (own, pattern) in parts {
                for h in 0..HARMONICS {
                    sums[h] += own[h] * pattern[h].conj();
                    weights[h] += pattern[h].norm_sqr();
                }
            }
            std::array::from_fn(|h| sums[h] / weights[h])
        };
        let matches = |shape: &Harmonics| {
            let at_gauge = |(own, pattern): (&Harmonics, &Harmonics)| {
                let expected = unit(std::array::from_fn(|h| shape[h] * pattern[h]));
                [1.0, -1.0].map(|sign| {
                    peak(
                        &std::array::from_fn(|h| sign * own[h] * expected[h].conj()),
                        0.5,
                        f64::INFINITY,
                    )
                })
            };
            Vec::from_iter(self.0.iter().zip(patterns).map(at_gauge))
        };
        let is_inverted = |[upright, inverted]: &[(f64, f64); 2]| inverted.1 > upright.1 + 0.1;
        let first = matches(&shape_of(&mut std::iter::once((self.0[start], &patterns[start]))));
        let aligned = self.0.iter().zip(&first).map(|(own, both)| {
            let side = usize::from(is_inverted(both));
            advanced(own, both[side].0).map(|harmonic| harmonic * [1.0, -1.0][side])
        });
        let shape = shape_of(&mut aligned.zip(patterns));
        let mut found = matches(&shape);
        // Most gauges are wired rightly. Between equal camps, a front rises faster than it falls.
        let inverted = 2 * found.iter().filter(|both| is_inverted(both)).count();
        if inverted > found.len() || (inverted == found.len() && skewness(&shape) < 0.0) {
            found.iter_mut().for_each(|both| both.reverse());
        }
        // A shape that is made from n gauges fits each of them too well.
        let count = found.len() as f64;
        let odds = |likeness: f64| {
            let misfit = (1.0 - likeness.min(1.0).powi(2)) * count / (count - 1.0).max(1.0);
            -FREEDOM * ((misfit + LEAST_MISFIT) / 0.4).ln()
        };
        // A wave has one front. A shape with two is likelier to be two waves.
        let mut evidence = ONE_FRONT * (skewness(&shape).abs().max(0.0) - 1.0);
        let arrival = |both: [(f64, f64); 2]| {
            let best = odds(both[0].1.max(both[1].1));
            evidence += best * (count - 1.0).min(7.0) / count;
            [0, 1].map(|side| Arrival {
                turn: both[side].0,
                weight: odds(both[side].1) - best - INVERTED * side as f64,
            })
        };
        ShapeFit { arrivals: found.into_iter().map(arrival).collect(), evidence }
    }
}

/// Of a waveform's slope. It is positive for a front that rises faster than it falls.
pub(super) fn skewness(harmonics: &Harmonics) -> f64 {
    let slope = |step: i32| {
        let turned = advanced(harmonics, f64::from(step) / 32.0);
        (1..).zip(turned).map(|(h, own)| -TAU * f64::from(h) * own.im).sum::<f64>()
    };
    let moment = |power: i32| (0..32).map(|step| slope(step).powi(power)).sum::<f64>() / 32.0;
    moment(3) / moment(2).powf(1.5)
}
