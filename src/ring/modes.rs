//! Naming the waves on a ring from running sums of its Fourier modes.
//!
//! The sums take one row at a time, so a solver can keep them without saving a field.

use std::f64::consts::TAU;

use rustfft::num_complex::Complex;

use super::RingFft;

/// Below this standard deviation around the ring, as a share of the mean, a pattern is a ripple.
pub(crate) const FAINT: f64 = 0.01;
/// Rotating waves hold their amplitude to within about half. Pulses vary by 0.9.
const PULSING_MODULATION: f64 = 0.65;
/// Below this, a mode holds much of a wave in each direction.
const ONE_WAY_SPIN: f64 = 0.7;
/// A mode stands still if its mean over time has this share of its power.
const FIXED: f64 = 0.8;
/// A mode with this share of the leading mode's power matters.
const STRONG: f64 = 0.3;
/// A harmonic keeps pace with its fundamental if their speeds are within this share.
const SAME_SPEED: f64 = 0.1;
/// Motion is irregular if the modes that are followed hold less than this share of the variance.
const LEAST_FOLLOWED: f64 = 0.25;
/// A mode with both directions in it is a pair of families if its power is this share of all that moves.
const LEAST_OPPOSED: f64 = 0.1;

crate::words::words! {
    /// The kind of motion on a ring.
    pub enum Regime: "regime" {
        /// The ring is uniform, burning or not, or holds a pattern that does not move.
        NoWaves = "no_waves",
        /// Waves are born, meet and die.
        Pulsing = "pulsing",
        /// Waves travel in one direction.
        CoRotating = "co_rotating",
        /// Waves travel in both directions and survive their meetings.
        CounterRotating = "counter_rotating",
        /// None of the others.
        Irregular = "irregular",
    }
}

/// The leading family of waves on a ring.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waves {
    /// The kind of motion.
    pub regime: Regime,
    /// The number of waves; 0 unless they rotate.
    pub count: usize,
    /// One wave's revolutions per row, positive toward larger angles; 0 unless they rotate.
    pub frequency: f64,
    /// The leading mode's amplitude: its standard deviation over its mean.
    pub modulation: f64,
}

/// Sums over time for one Fourier coefficient a. Shader: `add_mode` in `shaders/koch/observe.wgsl`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ModeSums {
    pub first: Complex<f64>,
    pub last: Complex<f64>,
    /// Σ a.
    pub total: Complex<f64>,
    /// Σ |a|.
    pub amplitude: f64,
    /// Σ |a|².
    pub power: f64,
    /// Σ |a − last|².
    pub change: f64,
    /// Σ Im(a · conj(last)).
    pub spin: f64,
    /// The times that a crossed the negative real axis, anticlockwise less clockwise.
    pub windings: f64,
}

impl ModeSums {
    fn add(&mut self, a: Complex<f64>, is_first: bool) {
        if is_first {
            (self.first, self.last) = (a, a);
        }
        let spin = a.im * self.last.re - a.re * self.last.im;
        let (was_above, is_above) = (self.last.im >= 0.0, a.im >= 0.0);
        self.windings += f64::from(was_above && !is_above && spin > 0.0)
            - f64::from(is_above && !was_above && spin < 0.0);
        self.change += (a - self.last).norm_sqr();
        self.spin += spin;
        self.total += a;
        self.amplitude += a.norm_sqr().sqrt();
        self.power += a.norm_sqr();
        self.last = a;
    }

    /// The whole angle that the mode turned through.
    fn phase(&self) -> f64 {
        // Adding 0 turns −0 into the +0 that the windings take it for.
        let angle = |a: Complex<f64>| (a.im + 0.0).atan2(a.re);
        angle(self.last) - angle(self.first) + TAU * self.windings
    }

    /// Whether most of the mode is a pattern fixed to the wall, as injectors leave.
    fn is_fixed(&self, samples: f64) -> bool {
        self.total.norm_sqr() / samples >= FIXED * self.power
    }

    /// The angle by which the mode's waves, in either direction, turn it from row to row.
    fn turn(&self, samples: f64) -> f64 {
        2.0 * (0.5 * (self.change / (samples - 1.0) / (self.power / samples)).sqrt())
            .min(1.0)
            .asin()
    }

    /// +1 for waves toward larger angles, −1 for the other way, and 0 for an even mix.
    fn direction(&self, samples: f64) -> f64 {
        -self.spin
            / (samples - 1.0)
            / (self.power / samples * self.turn(samples).sin()).max(f64::MIN_POSITIVE)
    }
}

/// Sums over time for a whole ring.
#[derive(Clone, Debug, Default)]
pub(crate) struct RingSums {
    pub samples: usize,
    /// Σ of the rows' means.
    pub mean: f64,
    /// Σ of the rows' variances.
    pub variance: f64,
    /// Wavenumbers 1, 2, …
    pub modes: Vec<ModeSums>,
}

impl RingSums {
    pub(crate) fn add(&mut self, row: &[f64], fft: &mut RingFft<f64>) {
        let (cells, share) = (row.len() as f64, 1.0 / row.len() as f64);
        let spectrum = fft.forward(row);
        let mean = spectrum[0].re / cells;
        self.samples += 1;
        self.mean += mean;
        let mut squares = [0.0; 8];
        for chunk in row.chunks(squares.len()) {
            squares.iter_mut().zip(chunk).for_each(|(sum, value)| *sum += (value - mean).powi(2));
        }
        self.variance += squares.iter().sum::<f64>() / cells;
        for (sums, coefficient) in self.modes.iter_mut().zip(&spectrum[1..]) {
            sums.add(coefficient * share, self.samples == 1);
        }
    }

    /// Each mode's RMS amplitude, or 0 where it is a pattern that stands still.
    pub(crate) fn moving_amplitudes(&self) -> Vec<f64> {
        let samples = self.samples as f64;
        let amplitude = |mode: &ModeSums| {
            if mode.is_fixed(samples) { 0.0 } else { (mode.power / samples).sqrt() }
        };
        self.modes.iter().map(amplitude).collect()
    }

    /// The balance of directions in the mode at this place, from −1 to 1.
    pub(crate) fn direction(&self, mode: usize) -> f64 {
        self.modes[mode].direction(self.samples as f64)
    }

    fn is_faint(&self, variance: f64) -> bool {
        let samples = self.samples as f64;
        (variance / samples).sqrt() <= FAINT * (self.mean / samples).abs()
    }

    /// Whether most of the pattern is in shorter waves than are followed.
    pub(crate) fn is_beyond_its_modes(&self) -> bool {
        let followed = self.modes.iter().map(|mode| 2.0 * mode.power).sum::<f64>();
        followed < LEAST_FOLLOWED * self.variance && !self.is_faint(self.variance)
    }

    pub(crate) fn classify(&self) -> Waves {
        let samples = self.samples as f64;
        let unmoving = |regime, modulation| Waves { regime, count: 0, frequency: 0.0, modulation };
        let moving = || (1..).zip(&self.modes).filter(|(_, mode)| !mode.is_fixed(samples));
        let moving_variance = moving().map(|(_, mode)| 2.0 * mode.power).sum::<f64>();
        if self.is_beyond_its_modes() {
            return unmoving(Regime::Irregular, 0.0);
        }
        let strongest = moving().max_by(|a: &(usize, _), b| a.1.power.total_cmp(&b.1.power));
        let Some((leading, peak)) = strongest.filter(|_| !self.is_faint(moving_variance)) else {
            return unmoving(Regime::NoWaves, 0.0);
        };

        // A sharp wave's harmonics can rival its fundamental.
        let strong = || moving().filter(|(_, mode)| mode.power >= STRONG * peak.power);
        let frequency =
            |k: usize, mode: &ModeSums| -mode.phase() / (TAU * k as f64 * (samples - 1.0));
        let keeps_pace =
            |k, mode| (frequency(k, mode) / frequency(leading, peak) - 1.0).abs() < SAME_SPEED;
        let fundamental = strong().find(|&(k, mode)| leading % k == 0 && keeps_pace(k, mode));
        let (count, mode) = fundamental.unwrap_or((leading, peak));

        let modulation = (mode.power * samples / mode.amplitude.powi(2) - 1.0).max(0.0).sqrt();
        let direction = mode.direction(samples);
        let opposed = strong()
            .any(|(_, other)| other.direction(samples) * direction.signum() < -ONE_WAY_SPIN);
        if modulation > PULSING_MODULATION {
            unmoving(Regime::Pulsing, modulation)
        } else if direction.abs() >= ONE_WAY_SPIN {
            let regime = if opposed { Regime::CounterRotating } else { Regime::CoRotating };
            Waves { regime, count, frequency: frequency(count, mode), modulation }
        } else if mode.power >= LEAST_OPPOSED * moving_variance {
            let frequency = (mode.turn(samples) / (TAU * count as f64)).copysign(direction);
            Waves { regime: Regime::CounterRotating, count, frequency, modulation }
        } else {
            unmoving(Regime::Irregular, modulation)
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::prelude::*;

    use super::*;
    use crate::ring::Field;

    fn waves_of(shape: impl FnMut(f64, f64) -> f64) -> Waves {
        let mut shape = shape;
        Field::new(Array2::from_shape_fn((240, 128), |(t, i)| {
            1.5 + shape(i as f64 / 128.0, t as f64)
        }))
        .waves()
    }

    fn spikes(count: f64, position: f64) -> f64 {
        (30.0 * ((TAU * count * position).cos() - 1.0)).exp()
    }

    #[test]
    fn one_sharp_wave_is_one_wave_whatever_its_harmonics() {
        let second_harmonic_leads = |x: f64| spikes(1.0, x) + 0.05 * (2.0 * TAU * x).cos();
        let waves = waves_of(|x, t| second_harmonic_leads(x + 0.011 * t));
        assert_eq!((waves.regime, waves.count), (Regime::CoRotating, 1));
        assert!((waves.frequency + 0.011).abs() < 1e-9);
    }

    #[test]
    fn a_faint_ripple_and_a_fixed_pattern_are_no_waves() {
        assert_eq!(
            waves_of(|x, t| 1e-3 * (5.0 * TAU * (x - 0.01 * t)).sin()).regime,
            Regime::NoWaves
        );
        assert_eq!(waves_of(|x, _| spikes(4.0, x)).regime, Regime::NoWaves);
        assert_eq!(waves_of(|_, t| t.sin()).regime, Regime::NoWaves);
    }

    #[test]
    fn a_wave_is_found_behind_a_stronger_fixed_pattern() {
        let waves = waves_of(|x, t| {
            (20.0 * TAU * x + 0.3 * (0.2 * t).sin()).cos() + spikes(2.0, x - 0.01 * t)
        });
        assert_eq!((waves.regime, waves.count), (Regime::CoRotating, 2));
    }

    #[test]
    fn opposed_waves_are_counter_rotating_with_equal_or_unequal_counts() {
        let equal = waves_of(|x, t| spikes(2.0, x - 0.01 * t) + 0.9 * spikes(2.0, x + 0.01 * t));
        assert_eq!((equal.regime, equal.count), (Regime::CounterRotating, 2));
        assert!((equal.frequency - 0.01).abs() < 2e-4, "{equal:?}");
        let unequal = waves_of(|x, t| spikes(3.0, x + 0.01 * t) + 0.8 * spikes(2.0, x - 0.01 * t));
        assert_eq!(unequal.regime, Regime::CounterRotating);
    }

    #[test]
    fn short_bursts_are_pulsing_and_noise_is_irregular() {
        assert_eq!(
            waves_of(|x, t| spikes(1.0, t / 60.0) * spikes(1.0, x - 0.01 * t)).regime,
            Regime::Pulsing
        );
        let mut rng = StdRng::seed_from_u64(1);
        assert_eq!(waves_of(|_, _| rng.random()).regime, Regime::Irregular);
    }
}
