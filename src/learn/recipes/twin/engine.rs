//! A synthetic engine, which behaves like the real one, and whose whole ring is known.
//!
//! Its waves have the measured profile with the prior's sharp detail, and wander and breathe on their
//! own. The rest is drawn from the fitted process.

use std::f64::consts::TAU;

use ndarray::Array1;
use rand::prelude::*;
use rand::rngs::SmallRng;
use rand_distr::StandardNormal;
use rustfft::num_complex::Complex;

use super::features::Setting;
use super::library::PriorMatch;
use super::profile::Profile;
use crate::kriging::{Family, Mode, Process};
use crate::ring::RingFft;

/// What is known of a family of waves.
pub(super) struct WaveTemplate {
    pub family: Family,
    pub profile: Profile,
    /// Waves of the prior, laid on the profile.
    pub priors: Vec<(Array1<f64>, PriorMatch)>,
    /// The variance that a row adds to the waves' position, by the fitted process.
    pub diffusion: f64,
}

/// What the log leaves open about the engine. Each synthetic engine draws its own.
#[derive(Clone, Copy, Debug)]
struct Traits {
    /// Picks one of the prior's waves.
    prior: usize,
    /// From this share of the resolved harmonics up, the wave has the prior's shape.
    prior_from: f64,
    /// The fronts' width, in cells.
    blur: f64,
    wave_scale: f64,
    /// Multiplies the template's diffusion.
    wander: f64,
    /// The waves' speed holds for this many horizons.
    steadiness: f64,
    /// The share of the wandering that is each wave's own.
    independence: f64,
    /// Multiplies the profile's doubt.
    doubt: f64,
    /// The standard deviation of a wave's amplitude.
    breathing: f64,
    /// Multiply samples of the waves' own terms, and of the other terms.
    leftover: f64,
    rest_scale: f64,
    noise: f64,
}

fn log_uniform(rng: &mut impl Rng, low: f64, high: f64) -> f64 {
    rng.random_range(low.ln()..high.ln()).exp()
}

impl Traits {
    fn draw(rng: &mut impl Rng) -> Self {
        Self {
            prior: rng.random_range(0..60),
            prior_from: log_uniform(rng, 0.02, 1.0),
            blur: rng.random_range(-0.5..0.8f64).max(0.0),
            wave_scale: rng.random_range(0.9..1.15),
            wander: log_uniform(rng, 0.03, 3.0),
            steadiness: log_uniform(rng, 0.2, 20.0),
            independence: rng.random(),
            doubt: rng.random_range(0.0..1.3),
            breathing: log_uniform(rng, 0.01, 0.25),
            leftover: rng.random::<f64>().powi(2) * 0.6,
            rest_scale: rng.random::<f64>().sqrt() * 1.15,

            noise: rng.random_range(0.0..1.2),
        }
    }
}

/// A smooth random signal with unit variance: white noise through two low-pass filters.
struct Meander {
    keep: f64,
    stages: [f64; 2],
}

impl Meander {
    fn new(memory: f64, rng: &mut impl Rng) -> Self {
        let mut meander =
            Self { keep: (-1.0 / memory).exp(), stages: [rng.sample(StandardNormal), 0.0] };
        meander.stages[1] = (meander.stages[0] + rng.sample::<f64, _>(StandardNormal)) / 2.0;
        meander
    }

    fn next(&mut self, rng: &mut impl Rng) -> f64 {
        let Self { keep, stages: [rough, smooth] } = self;
        *rough =
            *keep * *rough + (1.0 - *keep * *keep).sqrt() * rng.sample::<f64, _>(StandardNormal);
        *smooth += (1.0 - *keep) * (*rough - *smooth);
        *smooth * ((1.0 + *keep).powi(2) / (1.0 + *keep * *keep)).sqrt()
    }
}

struct Wave {
    straying: Meander,
    breathing: Meander,
    /// From the family's position, in radians.
    offset: f64,
    amplitude: f64,
}

/// A family of waves in a synthetic engine.
struct Train {
    /// The shape at each place between two fronts.
    table: Vec<f64>,
    speed: f64,
    position: f64,
    pace: Meander,
    /// Standard deviations: of the speed, and of a wave's offset in wavelengths.
    pace_spread: f64,
    straying: f64,
    waves: Vec<Wave>,
}

impl Train {
    fn new(
        template: &WaveTemplate,
        traits: &Traits,
        setting: &Setting,
        rng: &mut impl Rng,
    ) -> Self {
        let possibilities = template.family.possibilities();
        let (kind, _) = possibilities
            .choose_weighted(rng, |possibility| possibility.1)
            .unwrap_or(&possibilities[0]);
        let (profile, count) = (&template.profile, kind.count as f64);
        let shape = distorted(&shape(template, traits, setting.cells as f64 / count), rng);
        let way =
            if kind.frequency * template.family.frequency < 0.0 { shape.len() - 1 } else { 1 };
        let table = (0..=shape.len()).map(|bin| shape[way * bin % shape.len()]);

        // The position's variance over one horizon is shared between the family and each wave.
        let (horizon, wavelength) = (setting.horizon as f64, TAU / count);
        let (speed, doubt) = (TAU * kind.frequency, traits.doubt * profile.doubt);
        let drift = (traits.wander * template.diffusion * horizon)
            .sqrt()
            .max(doubt * speed.abs() * horizon);
        let memory = traits.steadiness * horizon;
        let straying = (profile.straying * rng.random_range(0.5..1.3)).max(doubt).clamp(1e-3, 0.2);
        let own_drift = (drift * traits.independence.sqrt()).max(1e-9) / wavelength;
        let own_memory = horizon * (straying / own_drift).clamp(0.3, 1e3);
        let mut wave = |_| Wave {
            straying: Meander::new(own_memory, rng),
            breathing: Meander::new(memory, rng),
            offset: 0.0,
            amplitude: 1.0,
        };
        Self {
            waves: (0..kind.count).map(&mut wave).collect(),
            table: table.collect(),
            speed,
            position: rng.random_range(0.0..TAU),
            pace: Meander::new(memory, rng),
            pace_spread: drift * (1.0 - traits.independence + 0.1).sqrt() / horizon
                * (1.0 + 0.25 / traits.steadiness).sqrt(),
            straying,
        }
    }

    fn advance(&mut self, breathing: f64, rng: &mut impl Rng) {
        self.position += self.speed + self.pace_spread * self.pace.next(rng);
        let wavelength = TAU / self.waves.len() as f64;
        for (index, wave) in self.waves.iter_mut().enumerate() {
            wave.offset = wavelength
                * (index as f64 + 0.35 * (self.straying * wave.straying.next(rng) / 0.35).tanh());
            wave.amplitude = 1.0 + breathing * wave.breathing.next(rng);
        }
    }

    fn at(&self, angle: f64) -> f64 {
        let first = &self.waves[0];
        let turns = (angle - self.position - first.offset) / TAU;
        let offset = TAU * (turns - turns.floor()) + first.offset;
        let index = self.waves.partition_point(|wave| wave.offset <= offset).max(1);
        let (left, right) = (&self.waves[index - 1], &self.waves[index % self.waves.len()]);
        let end = right.offset + if index == self.waves.len() { TAU } else { 0.0 };
        let share = ((offset - left.offset) / (end - left.offset)).clamp(0.0, 1.0 - 1e-12);
        let place = share * (self.table.len() - 1) as f64;
        let (below, above, weight) =
            (self.table[place as usize], self.table[place as usize + 1], place.fract());
        let amplitude = left.amplitude + share * (right.amplitude - left.amplitude);
        amplitude * (below + weight * (above - below))
    }
}

/// The profile's low harmonics and the prior's high ones.
fn shape(template: &WaveTemplate, traits: &Traits, cells_in_a_wave: f64) -> Array1<f64> {
    let mut shape = template.profile.shape.clone();
    let mut fft = RingFft::new(shape.len());
    let prior = fft
        .forward(
            template
                .priors
                .get(traits.prior % template.priors.len().max(1))
                .map_or(&shape, |(prior, _)| prior),
        )
        .to_vec();
    for (harmonic, (measured, prior)) in fft.forward(&shape).iter_mut().zip(prior).enumerate() {
        let per_cell = harmonic as f64 / cells_in_a_wave;
        let share = 1.0 / (1.0 + (0.5 * traits.prior_from / per_cell).powi(4));
        *measured = (*measured + (prior - *measured) * share)
            * traits.wave_scale
            * (-0.5 * (TAU * per_cell * traits.blur).powi(2)).exp();
    }
    fft.inverse(&mut shape);
    shape
}

/// A smooth random change that leaves the front where it is. The measured profile has errors of its
/// own, which the network must not learn by heart.
fn distorted(shape: &Array1<f64>, rng: &mut impl Rng) -> Array1<f64> {
    let size = rng.random::<f64>();
    let (bins, stretch, height) =
        (shape.len() as f64, size * rng.random_range(-0.4..0.4), 0.06 * size * shape.std(0.0));
    let ripples: [(f64, f64); 6] = std::array::from_fn(|_| {
        (height * rng.sample::<f64, _>(StandardNormal), rng.random_range(0.0..TAU))
    });
    Array1::from_shape_fn(shape.len(), |bin| {
        let phase = TAU * bin as f64 / bins;
        let place = (phase + stretch * phase.sin()) / TAU * bins;
        let (below, above) =
            (shape[place as usize % shape.len()], shape[(place as usize + 1) % shape.len()]);
        let ripple = (1..).zip(ripples).map(|(harmonic, (height, start))| {
            height * (f64::from(harmonic) * phase + start).cos()
        });
        below + place.fract() * (above - below) + ripple.sum::<f64>()
    })
}

pub(super) struct SyntheticEngine<'a> {
    setting: &'a Setting,
    traits: Traits,
    trains: Vec<Train>,
    /// The standard deviation of the sensors' noise.
    noise: f64,
    /// A sample of the process, and each mode's step and the size of its kicks.
    state: Vec<f64>,
    kicks: Vec<(Complex<f64>, f64)>,
    fft: RingFft<f64>,
    pub rng: SmallRng,
}

impl<'a> SyntheticEngine<'a> {
    pub(super) fn new(
        setting: &'a Setting,
        process: &Process,
        templates: &[WaveTemplate],
        seed: u64,
    ) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut traits = Traits::draw(&mut rng);
        // Families that take turns in the log take turns among the synthetic engines.
        let turn = rng.random_range(0..templates.len().max(1));
        let present: Vec<_> = (0..templates.len())
            .filter(|&index| {
                index == turn || rng.random_bool(templates[index].profile.presence.powi(4))
            })
            .collect();
        let trains = present
            .iter()
            .map(|&index| Train::new(&templates[index], &traits, setting, &mut rng))
            .collect();
        if templates.is_empty() {
            traits.rest_scale = 1.0;
        }

        let gains = &setting.gains;
        let scale = |mode: &Mode| {
            if process.terms[mode.term].is_wave { traits.leftover } else { traits.rest_scale }
        };
        let state = gains
            .modes
            .iter()
            .flat_map(|mode| [scale(mode) * mode.variance.sqrt(); 2])
            .map(|size| size * rng.sample::<f64, _>(StandardNormal))
            .collect();
        Self {
            setting,
            traits,
            trains,
            noise: traits.noise * process.noise.sqrt(),
            state,
            kicks: gains
                .modes
                .iter()
                .map(|mode| (mode.step(), scale(mode) * (12.0 * mode.renewal()).sqrt()))
                .collect(),
            fft: RingFft::new(setting.cells),
            rng,
        }
    }

    /// Moves one row on, and returns the sensors' readings.
    pub(super) fn advance(&mut self) -> Vec<f64> {
        self.trains
            .iter_mut()
            .for_each(|train| train.advance(self.traits.breathing, &mut self.rng));
        for (parts, (step, kick)) in self.state.as_chunks_mut::<2>().0.iter_mut().zip(&self.kicks) {
            // Uniform kicks cost least, and their sum over modes and rows is Gaussian all the same.
            let bits = self.rng.next_u64();
            let uniform = Complex::new(f64::from(bits as i32), f64::from((bits >> 32) as i32))
                / 4_294_967_296.0;
            let next = Complex::new(parts[0], parts[1]) * step + uniform * kick;
            (parts[0], parts[1]) = (next.re, next.im);
        }
        let [of_waves, rest] = self.setting.gains.parts_at_sensors(&self.state);
        let read = |(sensor, &angle): (usize, &f64)| {
            self.compose(angle, of_waves[sensor], rest[sensor]).iter().sum::<f64>()
        };
        let clean: Vec<_> = self.setting.angles.iter().enumerate().map(read).collect();
        clean
            .into_iter()
            .map(|reading| reading + self.noise * self.rng.sample::<f64, _>(StandardNormal))
            .collect()
    }

    /// The waves and the rest at every cell.
    pub(super) fn truth(&mut self) -> Vec<[f32; 2]> {
        let (gains, cells) = (&self.setting.gains, self.setting.cells);
        let [of_waves, rest] = [true, false].map(|waves| {
            let mut field = vec![0.0; cells];
            gains.on_cells(
                &self.state,
                |index, _| f64::from((index < gains.wave_modes) == waves).into(),
                &mut self.fft,
                &mut field,
            );
            field
        });
        (0..cells)
            .map(|cell| {
                self.compose(TAU * cell as f64 / cells as f64, of_waves[cell], rest[cell])
                    .map(|part| part as f32)
            })
            .collect()
    }

    fn compose(&self, angle: f64, of_waves: f64, rest: f64) -> [f64; 2] {
        [of_waves + self.trains.iter().map(|train| train.at(angle)).sum::<f64>(), rest]
    }
}
