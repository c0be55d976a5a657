//! Measuring opposed waves, from the peaks of their wavenumber–frequency spectrum.
//!
//! The diagnostics' sums cannot: the waves' meetings put harmonics in each mode, which bias any speed
//! that is taken from a mode's mean change, by up to an eighth.

use std::f64::consts::PI;

use ndarray::Array2;
use rustfft::FftPlanner;
use rustfft::num_complex::Complex;

use super::Family;
use super::observer::mode_count;
use crate::ring::RingFft;

/// Zero-padding, which lets a parabola through three bins place a peak.
const PADDING: usize = 8;
/// Hann's window spreads a pattern that stands still over this many bins either way.
const STANDING_BINS: usize = 2;
/// A mode with less than this share of the strongest one's power holds no family.
const LEAST_POWER: f64 = 0.01;

/// The strongest family toward larger x, and the strongest the other way, in `[time, cell]` temperatures.
/// Waves that pass too seldom in these rows to make a peak are left out.
pub(super) fn families(temperatures: &Array2<f64>, length: f64, interval: f64) -> [Family; 2] {
    let (rows, cells) = temperatures.dim();
    let (size, mut fft) = ((PADDING * rows).next_power_of_two(), RingFft::new(cells));
    let mut modes = vec![Vec::new(); mode_count(cells)];
    for (index, row) in temperatures.rows().into_iter().enumerate() {
        let weight =
            4.0 * (PI * (index as f64 + 0.5) / rows as f64).sin().powi(2) / (rows * cells) as f64;
        modes
            .iter_mut()
            .zip(&fft.forward(row)[1..])
            .for_each(|(mode, value)| mode.push(value * weight));
    }
    let power = |mode: &Vec<Complex<f64>>| mode.iter().map(Complex::norm_sqr).sum::<f64>();
    let least = LEAST_POWER * modes.iter().map(power).fold(0.0, f64::max);
    let (plan, mut found) = (FftPlanner::new().plan_fft_inverse(size), [Family::default(); 2]);
    for (count, mut mode) in (1..).zip(modes).filter(|(_, mode)| power(mode) > least) {
        mode.resize(size, Complex::default());
        plan.process(&mut mode);
        for (way, family) in found.iter_mut().enumerate() {
            let at = |bin: usize| mode[[bin, size - bin][way]].norm_sqr().sqrt();
            let bins = STANDING_BINS * size / rows..size / 2;
            let Some(bin) = bins.max_by(|&a, &b| at(a).total_cmp(&at(b))) else { continue };
            let [left, amplitude, right] = [bin - 1, bin, bin + 1].map(at);
            let shift = (0.5 * (right - left) / (2.0 * amplitude - left - right)).clamp(-0.5, 0.5);
            let speed = (bin as f64 + shift) / (size as f64 * interval) * length / count as f64;
            if amplitude > family.amplitude {
                let is_a_peak = amplitude > left.max(right);
                *family = Family { count: if is_a_peak { count } else { 0 }, speed, amplitude };
            }
        }
    }
    found.map(|family| if family.count > 0 { family } else { Family::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_direction_gets_its_own_count_speed_and_amplitude() {
        for counts in [[3, 3], [4, 2]] {
            let field = Array2::from_shape_fn((240, 96), |(row, cell)| {
                let (time, x) = (0.25 * row as f64, 0.25 * cell as f64);
                let wave = |way: usize, speed: f64| {
                    (counts[way] as f64 * PI / 12.0 * (x - speed * time)).cos()
                };
                1.5 + 0.2 * wave(0, 1.9) + 0.1 * wave(1, -1.7) + 0.3 * wave(0, 0.0)
            });
            let found = families(&field, 24.0, 0.25);
            for (family, (count, [speed, amplitude])) in
                found.iter().zip(counts.into_iter().zip([[1.9, 0.2], [1.7, 0.1]]))
            {
                assert!(family.count == count && (family.speed - speed).abs() < 1e-3, "{found:?}");
                assert!((family.amplitude - amplitude).abs() < 1e-3, "{found:?}");
            }
        }
    }
}
