//! A periodic signal's harmonics at each gauge, frame by frame and on average.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use rustfft::num_complex::Complex;

use super::lines::sum;
use super::signal::Signal;

pub(super) const HARMONICS: usize = 8;
/// Rows are averaged in blocks, so that a cycle has at most about this many samples.
const SAMPLES: f64 = 48.0;
/// No harmonic counts as having a better signal-to-noise ratio in one frame.
const CLEANEST: f64 = 3.0;

/// Complex amplitudes, from the fundamental up. A signal is Σ Re(aₕ exp(2πi h phase)).
pub(super) type Harmonics = [Complex<f64>; HARMONICS];

/// Each gauge's harmonics around one moment. `None` in a gap.
pub(super) type Frame = Vec<Option<Harmonics>>;

/// The harmonics of `period` rows, under a Hann window that reaches `reach` rows to each side of
/// `centre`, where the phase is 0. Those past half the row rate are left at 0.
pub(super) fn demodulate(signal: &Signal, centre: f64, period: f64, reach: f64) -> Frame {
    let (rows, block) = (signal.rows() as f64, (period / SAMPLES).max(1.0) as usize);
    let reach = reach.min(0.5 * rows);
    let middle = centre.clamp(reach - 0.5, rows - 0.5 - reach);
    let first = (middle - reach).ceil().max(0.0) as usize;
    let count = ((2.0 * reach) as usize).min(signal.rows() - first) / block;
    let start = first as f64 + 0.5 * (block - 1) as f64;

    let spin = |turn: f64| {
        let (unit, mut power) = (Complex::cis(-TAU * turn), Complex::ONE);
        let powers: Harmonics = std::array::from_fn(|_| {
            power *= unit;
            power
        });
        [powers.map(|power| power.re as f32), powers.map(|power| power.im as f32)]
    };
    let ([mut re, mut im], [step_re, step_im]) =
        (spin((start - centre) / period), spin(block as f64 / period));
    let (mut taper, taper_step) = (
        Complex::cis(0.5 * TAU * (start - middle) / reach),
        Complex::cis(0.5 * TAU * block as f64 / reach),
    );
    // Each sample's cosines and sines, and its weight.
    let (mut basis, mut total, mut weights) =
        (Vec::with_capacity(count), [0f32; 2 * HARMONICS], 0.0);
    for _ in 0..count {
        let weight = (1.0 + taper.re) as f32;
        let row: [f32; 2 * HARMONICS] = std::array::from_fn(|lane| {
            weight * if lane < HARMONICS { re[lane] } else { im[lane - HARMONICS] }
        });
        total = std::array::from_fn(|lane| total[lane] + row[lane]);
        weights += weight;
        basis.push((row, weight));
        (re, im) = (
            std::array::from_fn(|h| re[h] * step_re[h] - im[h] * step_im[h]),
            std::array::from_fn(|h| re[h] * step_im[h] + im[h] * step_re[h]),
        );
        taper *= taper_step;
    }
    let resolved = ((0.5 * period - 0.25) as usize).max(1);
    let of = |column: &Vec<f32>| {
        let (mut sums, mut level) = ([0f32; 2 * HARMONICS], 0.0);
        for (samples, (row, weight)) in column[first..].chunks(block).zip(&basis) {
            let value = if block < 8 { samples.iter().sum() } else { sum(samples) };
            sums = std::array::from_fn(|lane| sums[lane] + value * row[lane]);
            level += value * weight;
        }
        let (mean, size) = (level / weights, 2.0 / (weights * block as f32));
        let part = |lane: usize| f64::from(size * (sums[lane] - mean * total[lane]));
        let harmonic = |h| {
            if h < resolved { Complex::new(part(h), part(h + HARMONICS)) } else { Complex::ZERO }
        };
        mean.is_finite().then(|| std::array::from_fn(harmonic))
    };
    signal.columns.iter().map(of).collect()
}

/// The same signal's harmonics about a moment that is `turn` cycles later.
pub(super) fn advanced(harmonics: &Harmonics, turn: f64) -> Harmonics {
    let (unit, mut power) = (Complex::cis(TAU * turn), Complex::ONE);
    harmonics.map(|harmonic| {
        power *= unit;
        harmonic * power
    })
}

/// The turn within ±`reach` at which Σ Re(aₕ exp(2πi h turn)) − (turn / `spread`)² / 2 is greatest,
/// and that sum there.
pub(super) fn peak(harmonics: &Harmonics, reach: f64, spread: f64) -> (f64, f64) {
    const POINTS: usize = 48;
    const STEP: f64 = 1.0 / POINTS as f64;
    /// The cosine and then minus the sine of each harmonic, from one point before −½ to one after ½.
    static BASIS: LazyLock<[[f32; POINTS + 4]; 2 * HARMONICS]> = LazyLock::new(|| {
        let angle = |part: usize, point: usize| {
            TAU * ((part / 2 + 1) as f64 * ((point as f64 - 1.0) * STEP - 0.5)
                + 0.25 * (part % 2) as f64)
        };
        std::array::from_fn(|part| std::array::from_fn(|point| angle(part, point).cos() as f32))
    });
    let mut values = [0f32; POINTS + 4];
    for (part, basis) in
        harmonics.iter().flat_map(|own| [own.re as f32, own.im as f32]).zip(&*BASIS)
    {
        values.iter_mut().zip(basis).for_each(|(value, basis)| *value += part * basis);
    }
    let (steps, penalty) = ((reach / STEP).round() as i32, 0.5 * (STEP / spread).powi(2));
    let at = |step: i32| {
        f64::from(values[(step + 1 + POINTS as i32 / 2) as usize])
            - penalty * f64::from(step * step)
    };
    let step = (-steps..=steps)
        .fold((0, at(0)), |best, step| if at(step) > best.1 { (step, at(step)) } else { best })
        .0;
    let [before, top, after] = [step - 1, step, step + 1].map(at);
    let curve = 2.0 * top - before - after;
    let offset = if curve > 0.0 { (0.5 * (after - before) / curve).clamp(-0.5, 0.5) } else { 0.0 };
    ((f64::from(step) + offset) * STEP, top + 0.25 * offset * (after - before))
}

/// One gauge's mean harmonics over some frames.
#[derive(Clone, Default)]
pub(super) struct Waveform {
    pub mean: Harmonics,
    /// The mean of each harmonic's square.
    pub power: [f64; HARMONICS],
    pub frames: f64,
}

impl Waveform {
    /// Each gauge's.
    pub(super) fn of<'a>(frames: impl IntoIterator<Item = &'a Frame>, gauges: usize) -> Vec<Self> {
        let mut all = vec![Self::default(); gauges];
        frames.into_iter().for_each(|frame| Self::add_frame(&mut all, frame, f64::INFINITY));
        all
    }

    /// Earlier frames fade once there are more than `memory`.
    pub(super) fn add_frame(all: &mut [Self], frame: &Frame, memory: f64) {
        for (own, harmonics) in all.iter_mut().zip(frame) {
            let Some(harmonics) = harmonics else { continue };
            own.frames = (own.frames + 1.0).min(memory);
            for (h, harmonic) in harmonics.iter().enumerate() {
                own.mean[h] += (harmonic - own.mean[h]) / own.frames;
                own.power[h] += (harmonic.norm_sqr() - own.power[h]) / own.frames;
            }
        }
    }

    /// The share of a harmonic's power that repeats, less what chance gives.
    pub(super) fn coherence(&self, h: usize) -> f64 {
        let chance = (2.5 / self.frames).min(0.5);
        let share = self.mean[h].norm_sqr() / self.power[h].max(f64::MIN_POSITIVE);
        ((share - chance) / (1.0 - chance)).clamp(0.0, 1.0)
    }

    /// Roughly the number of harmonics that repeat.
    pub(super) fn clarity(&self) -> f64 {
        (0..HARMONICS).map(|h| self.coherence(h)).sum()
    }

    /// The factor by which a frame holds this waveform, judged by every `step`th harmonic. Whatever
    /// their size, harmonics count by their coherence, so fronts are told apart as sharply as they can be.
    pub(super) fn amplitude_in(&self, harmonics: &Harmonics, step: usize) -> f64 {
        let coherent = (0..HARMONICS)
            .step_by(step)
            .map(|h| (h, self.coherence(h)))
            .filter(|(_, weight)| *weight > 0.0);
        let (sum, weights) = coherent.fold((0.0, 0.0), |sums, (h, weight)| {
            (sums.0 + weight * (harmonics[h] / self.mean[h]).re, sums.1 + weight)
        });
        sum / weights
    }

    /// The cycles by which a frame must be advanced to match the waveforms: the most probable, given
    /// a Gaussian prior of this spread.
    pub(super) fn lag(all: &[Self], frame: &Frame, spread: f64) -> f64 {
        let mut matched = Harmonics::default();
        // Gauges share much of their noise, so more than a few add little.
        let share = (4.0 / all.len() as f64).min(1.0).sqrt();
        for (own, harmonics) in all.iter().zip(frame) {
            let Some(harmonics) = harmonics else { continue };
            for (h, coherence) in (0..HARMONICS)
                .map(|h| (h, own.coherence(h)))
                .filter(|(_, coherence)| *coherence > 0.0)
            {
                let ratio = harmonics[h] / own.mean[h];
                // A wild frame counts as no more than a strong one.
                let ratio = ratio / (ratio.norm_sqr() / 9.0).max(1.0).sqrt();
                matched[h] += ratio * share * 2.0 * (coherence / (1.0 - coherence)).min(CLEANEST);
            }
        }
        peak(&matched, 0.25, spread).0
    }
}

/// For one gauge's frames, the log of the odds that each harmonic has a steady part, against its
/// being noise with a memory, as a ringing mount gives.
pub(super) fn steadiness(frames: &[&Harmonics]) -> [f64; HARMONICS] {
    /// The memory from one cycle to the next of a resonance with a Q of 60.
    const LONGEST_MEMORY: f64 = 0.95;
    std::array::from_fn(|h| {
        let count = frames.len() as f64;
        let mean = frames.iter().map(|frame| frame[h]).sum::<Complex<f64>>() / count;
        let innovation = |mean: Complex<f64>| {
            let pairs = frames.array_windows().map(|[last, next]| (last[h] - mean, next[h] - mean));
            let (before, after, both) = pairs.fold((0.0, 0.0, 0.0), |sums, (last, next)| {
                (
                    sums.0 + last.norm_sqr(),
                    sums.1 + next.norm_sqr(),
                    sums.2 + (next * last.conj()).re,
                )
            });
            let memory = (both / before).clamp(0.0, LONGEST_MEMORY);
            after - 2.0 * memory * both + memory * memory * before
        };
        let without = innovation(Complex::ZERO);
        ((count - 3.0).max(0.0) * (without / innovation(mean).max(0.05 * without)).ln()).max(0.0)
    })
}

/// The log of the odds that each harmonic keeps its phase to the fundamental and the one below it.
/// Fronts do that even where other waves beat with them, and Gaussian noise never does.
pub(super) fn bicoherence(frames: &[&Harmonics]) -> [f64; HARMONICS - 1] {
    let steady = frames.iter().map(|frame| frame[0]).sum::<Complex<f64>>().norm_sqr();
    // So do spikes at random times, but they have no steady fundamental.
    let is_steady = steady
        > 0.15 * frames.len() as f64 * frames.iter().map(|frame| frame[0].norm_sqr()).sum::<f64>();
    std::array::from_fn(|h| {
        let (mut sum, mut square) = (Complex::<f64>::ZERO, f64::MIN_POSITIVE);
        for frame in frames.iter().filter(|_| is_steady) {
            let lower = (frame[0] * frame[h]).conj();
            let product =
                frame[h + 1] * lower / (lower.norm_sqr().sqrt().sqrt() + f64::MIN_POSITIVE);
            // The window leaks a little of a harmonic into the next.
            (sum, square) = (
                sum + product,
                square + product.norm_sqr() + 0.003 * lower.norm_sqr().sqrt() * frame[h].norm_sqr(),
            );
        }
        0.8 * sum.norm_sqr() / square
    })
}
