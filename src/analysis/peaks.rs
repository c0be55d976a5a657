//! Beamforming (Van Veen and Buckley 1988, IEEE ASSP Magazine 5(2), 4).
//!
//! Each wave in a window is a spectral peak with its harmonics, whose phases at the sensors give its
//! wavenumber.

use std::ops::RangeInclusive;

use ndarray::{Array2, Axis};
use rustfft::num_complex::Complex;

use super::scan::Spectra;
use crate::number::quantile;

/// Peaks that a window is searched for.
const TRIES: usize = 4;
/// The harmonics that choose a wavenumber, and those that count as the wave's.
const HARMONICS: (usize, usize) = (4, 12);
/// A peak at a half or a third of the strongest one's frequency is the wave itself, given this share of its power.
const FUNDAMENTAL: f64 = 0.3;
/// A sensor with less than this share of the others' power at a peak is dead.
const DEAD: f64 = 0.03;
/// The leading wave must hold this share of a window's variance, and others this share of its peak's power.
const LEAST: (f64, f64) = (0.12, 0.04);
/// One wavenumber must explain this share of a peak's power at the sensors.
const COHERENT: f64 = 0.6;
/// The evidence that the best of all wavenumbers and frequencies has by chance.
const CHANCE: f64 = 5.0;
/// Another family runs within this factor of the leading one's speed. If it runs the same way, it
/// must have this share of its power, or it is only a modulation.
const COMPANION: (f64, f64) = (2.2, 0.6);
/// Below this share, a peak may be two opposed waves.
const PURE: f64 = 0.93;

/// One wave in one window.
#[derive(Clone, Debug)]
pub(super) struct SpectralPeak {
    /// Cycles per window.
    pub bin: f64,
    /// For each of [`Beams::wavenumbers`], the power that it would explain.
    pub scores: Vec<f64>,
    /// Of its first harmonic, and of them all.
    pub power: f64,
    pub total: f64,
    /// Roughly the log of the odds against noise giving so narrow and so coherent a peak.
    pub evidence: f64,
    /// The sensors that carry it.
    pub live: Vec<usize>,
}

/// A window's variance, and its waves, strongest first.
pub(super) struct Beamformed {
    pub variance: f64,
    pub peaks: Vec<SpectralPeak>,
}

/// Sums the sensors in the phases that each wavenumber gives them.
pub(super) struct Beams {
    top: i32,
    length: usize,
    /// exp(ikθ) as `[k, sensor]`, from k = 0.
    steering: Array2<Complex<f64>>,
}

/// Where a harmonic lies once the sampling has folded it, and whether that reversed it.
struct Band {
    bins: RangeInclusive<usize>,
    way: i32,
}

impl Beams {
    pub(super) fn new(angles: &[f64], top: usize, length: usize) -> Self {
        let steer = |(k, sensor): (usize, usize)| Complex::cis(k as f64 * angles[sensor]);
        Self {
            top: top as i32,
            length,
            steering: Array2::from_shape_fn((top * HARMONICS.1 + 1, angles.len()), steer),
        }
    }

    pub(super) fn wavenumbers(&self) -> RangeInclusive<i32> {
        -self.top..=self.top
    }

    /// The wavenumber with the best score. Of those that tie, the one with the fewest waves.
    pub(super) fn best(&self, scores: &[f64]) -> i32 {
        let top = scores.iter().copied().fold(0.0, f64::max);
        let tied = self.wavenumbers().zip(scores).filter(|(_, score)| **score >= 0.999 * top);
        tied.min_by_key(|&(k, _)| (k == 0, k.abs(), k < 0)).map_or(0, |(k, _)| k)
    }

    pub(super) fn score(&self, scores: &[f64], wavenumber: i32) -> f64 {
        scores[(wavenumber + self.top) as usize]
    }

    fn steer(&self, wavenumber: i32, sensor: usize) -> Complex<f64> {
        let steer = self.steering[[wavenumber.unsigned_abs() as usize, sensor]];
        if wavenumber < 0 { steer.conj() } else { steer }
    }

    pub(super) fn amplitude(
        &self,
        spectra: &Spectra,
        live: &[usize],
        wavenumber: i32,
        bin: usize,
    ) -> Complex<f64> {
        live.iter()
            .map(|&sensor| spectra[[sensor, bin]] * self.steer(wavenumber, sensor))
            .sum::<Complex<f64>>()
            / live.len() as f64
    }

    fn band(&self, bin: f64, reach: usize) -> Band {
        let folded = bin - self.length as f64 * (bin / self.length as f64).round();
        let middle = folded.abs().round() as usize;
        Band {
            bins: middle.saturating_sub(reach).max(1)..=(middle + reach).min(self.length / 2),
            way: if folded < 0.0 { -1 } else { 1 },
        }
    }

    fn power(&self, spectra: &Spectra, live: &[usize], wavenumber: i32, bin: f64) -> f64 {
        let Band { bins, way } = self.band(bin, 1);
        bins.map(|bin| self.amplitude(spectra, live, way * wavenumber, bin).norm_sqr()).sum()
    }

    fn powers(&self, spectra: &Spectra, live: &[usize], bin: f64) -> Vec<f64> {
        self.wavenumbers().map(|k| self.power(spectra, live, k, bin)).collect()
    }

    /// Finds the waves, strongest first, taking each out before looking for the next.
    pub(super) fn beamform(&self, mut spectra: Spectra) -> Beamformed {
        let levels =
            spectra.map_axis(Axis(1), |bins| bins.iter().map(Complex::norm_sqr).sum::<f64>());
        let variance =
            levels.sum() / levels.iter().filter(|&&level| level > 0.0).count().max(1) as f64;
        let mut peaks: Vec<SpectralPeak> = Vec::new();
        for _ in 0..TRIES {
            let Some((bin, live)) = self.strongest(&spectra, peaks.first()) else { break };
            for peak in self.take(&mut spectra, bin, live) {
                let matters = peaks.first().map_or(peak.total >= LEAST.0 * variance, |leading| {
                    peak.power >= LEAST.1 * leading.power
                        && !self.is_part_of(&peak, leading)
                        && self.can_accompany(&peak, leading)
                });
                peaks.extend((matters && peak.evidence > 0.0).then_some(peak));
            }
        }
        Beamformed { variance, peaks }
    }

    /// The bin of the strongest peak that is left, or of its fundamental, and the sensors that carry it.
    fn strongest(
        &self,
        spectra: &Spectra,
        leading: Option<&SpectralPeak>,
    ) -> Option<(f64, Vec<usize>)> {
        let power = spectra.map(Complex::norm_sqr).sum_axis(Axis(0));
        let strongest = (2..power.len()).max_by(|&a, &b| power[a].total_cmp(&power[b]))?;
        let live = leading.map(|leading| leading.live.clone()).unwrap_or_else(|| {
            // Opposed waves cancel at their nodes, but not at every harmonic.
            let bins =
                || (1..=3).flat_map(|harmonic| self.band((harmonic * strongest) as f64, 1).bins);
            let own =
                spectra.map_axis(Axis(1), |own| bins().map(|bin| own[bin].norm_sqr()).sum::<f64>());
            let usual = quantile(own.iter().copied(), 0.9);
            (0..own.len()).filter(|&sensor| own[sensor] > DEAD * usual).collect()
        });
        if live.is_empty()
            || leading.is_some_and(|leading| {
                3.0 * power[strongest] < LEAST.1 * leading.power * live.len() as f64
            })
        {
            return None;
        }
        let powers = self.powers(spectra, &live, strongest as f64);
        let (wavenumber, own) = (self.best(&powers), powers.iter().copied().fold(0.0, f64::max));
        // Two bins of Hann's window place a peak exactly.
        let size = |bin: usize| {
            self.amplitude(spectra, &live, wavenumber, bin.min(power.len() - 1)).norm()
        };
        let (side, way) = if size(strongest + 1) > size(strongest - 1) {
            (strongest + 1, 1.0)
        } else {
            (strongest - 1, -1.0)
        };
        let ratio = (size(side) / size(strongest)).min(2.0);
        let bin = strongest as f64 + way * ((2.0 * ratio - 1.0) / (ratio + 1.0)).max(0.0);
        let is_fundamental = |&divisor: &i32| {
            let lower = bin / f64::from(divisor);
            let leads_here = |k: i32| {
                self.power(spectra, &live, k, lower) >= FUNDAMENTAL * own
                    && self.power(spectra, &live, divisor * k, bin) >= 0.8 * own
            };
            lower >= 2.5 && self.wavenumbers().any(leads_here)
        };
        Some((bin / f64::from([3, 2].into_iter().find(is_fundamental).unwrap_or(1)), live))
            .filter(|found| found.0.is_finite())
    }

    /// Removes the wave at this bin, or the opposed pair there, and describes it if it is coherent.
    fn take(&self, spectra: &mut Spectra, bin: f64, live: Vec<usize>) -> Vec<SpectralPeak> {
        let own =
            self.band(bin, 1).bins.flat_map(|bin| live.iter().map(move |&sensor| [sensor, bin]));
        let all = own.map(|at| spectra[at].norm_sqr()).sum::<f64>() / live.len() as f64;
        let narrowness = self.narrowness(spectra, &live, bin);
        let evidence = |explained: f64, waves: usize| {
            let freedom = (2 * (live.len().min(12) - waves)) as f64 - 1.0;
            narrowness
                - freedom.max(0.0) * (1.0 - explained / all).max(1e-3).ln()
                - CHANCE * waves as f64
        };
        let mut scores = self.powers(spectra, &live, bin);
        let single = scores.iter().copied().fold(0.0, f64::max);
        if single < PURE * all && live.len() >= 3 {
            let pairs: Vec<_> =
                self.wavenumbers().map(|k| self.pair(spectra, &live, k, bin)).collect();
            let scores: Vec<_> = pairs
                .iter()
                .map(
                    |[together, this_way, other_way]| {
                        if this_way >= other_way { *together } else { 0.0 }
                    },
                )
                .collect();
            let wavenumber = self.best(&scores);
            let [together, this_way, other_way] = pairs[(wavenumber + self.top) as usize];
            if all - together < 0.3 * (all - single) {
                let removed: f64 = [1, -1]
                    .repeat(3)
                    .into_iter()
                    .map(|way| self.remove(spectra, &live, way * wavenumber, bin))
                    .sum();
                let peak = |power: f64, scores| SpectralPeak {
                    bin,
                    scores,
                    power,
                    total: removed * power / (this_way + other_way),
                    evidence: evidence(together, 2),
                    live: live.clone(),
                };
                return vec![
                    peak(this_way, scores.clone()),
                    peak(other_way, scores.into_iter().rev().collect()),
                ];
            }
        }
        // Harmonics tell apart wavenumbers that look nearly alike.
        for (k, score) in
            self.wavenumbers().zip(&mut scores).filter(|(_, score)| **score > 0.5 * single)
        {
            *score += (2..=HARMONICS.0)
                .map(|h| self.power(spectra, &live, h as i32 * k, h as f64 * bin))
                .sum::<f64>();
        }
        let total = self.remove(spectra, &live, self.best(&scores), bin);
        Vec::from_iter((single >= COHERENT * all).then_some(SpectralPeak {
            bin,
            scores,
            power: single,
            total,
            evidence: evidence(single, 1),
            live,
        }))
    }

    /// The evidence in how far a peak stands above the spectrum on both of its sides.
    fn narrowness(&self, spectra: &Spectra, live: &[usize], bin: f64) -> f64 {
        let (middle, last) = (bin.round() as usize, self.length / 2);
        let power =
            |bin: usize| live.iter().map(|&sensor| spectra[[sensor, bin]].norm_sqr()).sum::<f64>();
        let sides = [
            middle.saturating_sub(8).max(2)..middle.saturating_sub(1),
            middle + 2..(middle + 9).min(last + 1),
        ];
        let [below, above] = sides.map(|side| quantile(side.map(power), 0.4));
        let excess = (power(middle.min(last)) / below.max(above)).ln() - 2.0;
        if below.is_nan() { 0.0 } else { 2.0 * live.len().min(4) as f64 * excess.clamp(0.0, 3.0) }
    }

    /// Least squares for a wavenumber and its opposite: the power that they explain, and each one's.
    fn pair(&self, spectra: &Spectra, live: &[usize], wavenumber: i32, bin: f64) -> [f64; 3] {
        let overlap =
            live.iter().map(|&sensor| self.steer(2 * wavenumber, sensor)).sum::<Complex<f64>>()
                / live.len() as f64;
        let mut powers = [0.0; 3];
        for bin in self.band(bin, 1).bins.filter(|_| overlap.norm() < 0.9) {
            let [this, other] =
                [1, -1].map(|way| self.amplitude(spectra, live, way * wavenumber, bin));
            let [a, b] = [this - overlap * other, other - overlap.conj() * this]
                .map(|part| part / (1.0 - overlap.norm_sqr()));
            let parts = [(a * this.conj() + b * other.conj()).re, a.norm_sqr(), b.norm_sqr()];
            powers = std::array::from_fn(|part| powers[part] + parts[part]);
        }
        powers
    }

    /// Takes a wave's harmonics out of the spectra, and returns their power.
    fn remove(&self, spectra: &mut Spectra, live: &[usize], wavenumber: i32, bin: f64) -> f64 {
        let mut removed = 0.0;
        for harmonic in 1..=HARMONICS.1 {
            // A wandering speed widens the higher harmonics.
            let Band { bins, way } =
                self.band(harmonic as f64 * bin, 2 + (0.01 * harmonic as f64 * bin) as usize);
            let k = way * harmonic as i32 * wavenumber;
            for bin in bins {
                let amplitude = self.amplitude(spectra, live, k, bin);
                live.iter().for_each(|&sensor| {
                    spectra[[sensor, bin]] -= amplitude * self.steer(-k, sensor)
                });
                // Further up, a band would mostly count noise as the wave.
                removed += if harmonic <= HARMONICS.0 { amplitude.norm_sqr() } else { 0.0 };
            }
        }
        removed
    }

    fn can_accompany(&self, peak: &SpectralPeak, leading: &SpectralPeak) -> bool {
        let speeds = |peak: &SpectralPeak| {
            let best = peak.scores.iter().copied().fold(0.0, f64::max);
            let tied =
                self.wavenumbers().zip(&peak.scores).filter(|(_, score)| **score >= 0.99 * best);
            Vec::from_iter(tied.map(|(k, _)| peak.bin / f64::from(k)))
        };
        let (own, theirs) = (speeds(peak), speeds(leading));
        let fits = |ratio: f64| {
            ratio.abs().ln().abs() < COMPANION.0.ln()
                && (ratio < 0.0 || peak.power > COMPANION.1 * leading.power)
        };
        own.iter().any(|own| theirs.iter().any(|theirs| fits(own / theirs)))
    }

    /// Whether a peak turns with the leading waves, as their uneven spacing or strength does.
    fn is_part_of(&self, peak: &SpectralPeak, leading: &SpectralPeak) -> bool {
        let count = self.best(&leading.scores);
        let multiple = peak.bin / leading.bin * f64::from(count.abs().max(1));
        let k = multiple.round() as i32 * count.signum();
        let own = peak.scores.iter().copied().fold(0.0, f64::max);
        (multiple - multiple.round()).abs() < 0.1
            && (k.abs() > self.top || self.score(&peak.scores, k) > 0.7 * own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::scan::Scan;

    #[test]
    fn beamforming_gives_a_waves_frequency_between_bins_and_its_signed_count() {
        let angles = [0f64, 50.0, 170.0, 260.0, 301.0].map(f64::to_radians);
        let found = [3.0, -3.0].map(|count| {
            let wave = |(row, sensor): (usize, usize)| {
                (0.31 * row as f64 - count * angles[sensor]).sin().exp()
            };
            let readings = Array2::from_shape_fn((4000, 5), wave);
            let scan = Scan::new(readings.view(), angles.to_vec());
            let beams = Beams::new(&angles, 8, scan.length);
            let peaks = scan.map(vec![2], |spectra| beams.beamform(spectra)).remove(0).peaks;
            let rate = std::f64::consts::TAU * peaks[0].bin / scan.length as f64;
            assert!(peaks.len() == 1 && (rate - 0.31).abs() < 1e-4, "{peaks:?}");
            beams.best(&peaks[0].scores)
        });
        assert_eq!(found, [3, -3]);
    }
}
