//! The covariance model.

use rustfft::num_complex::Complex;

/// The highest wavenumber in any model. Finer detail is left to the network.
const MAX_WAVENUMBER: usize = 96;
/// The filter keeps the strongest modes up to this many, and none weaker than this variance.
const MAX_MODES: usize = 256;
const WEAKEST_MODE: f64 = 2e-6;

/// How far an oscillating pattern travels before it has forgotten its shape, in radians.
const EXCURSION: f64 = 0.15;

/// The harmonics in time, and the wavenumbers, of a term that pulses.
const PULSE_MODES: (usize, usize) = (14, 4);

/// What a term does with its speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Motion {
    /// All of it goes one way.
    Drifting,
    /// Half of it goes each way, and none of it far: gas that the waves shake to and fro.
    Oscillating,
    /// It stays where it is and changes smoothly. Without such a term, a fit would explain a smooth
    /// log by making up a drift. Its covariance falls as exp(−(decay · lag)²); a filter, to which
    /// that matters little, takes it as exp(−decay · lag). Its spectrum has a peak at the
    /// corner, over a level of `between` at longer waves.
    Stationary,
    /// It repeats at this frequency, with no one speed. The spectrum is then that of its harmonics
    /// in time, and each has the first few wavenumbers, in the ratio `between`.
    Pulsing,
}

/// A random pattern that drifts around the ring and slowly forgets its shape.
///
/// Its spectrum is (1 + (k / corner)²)^−slope, cut by `between` wherever k is not a multiple of
/// `count`. A slope of 2 is Matérn's 3/2 covariance, and a slope of 1 is that of sharp fronts.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Term {
    pub count: usize,
    pub speed: f64,
    pub variance: f64,
    pub corner: f64,
    pub slope: f64,
    pub between: f64,
    /// The share of its correlation that every wavenumber loses in a row.
    pub decay: f64,
    /// More decay, times k²: the pattern's position wanders.
    pub wander: f64,
    /// More decay between the multiples of `count`.
    pub between_decay: f64,
    pub motion: Motion,
    /// Whether it is a family of waves, and so part of LF.
    pub is_wave: bool,
}

/// One wavenumber of one term: a complex amplitude a, for the field Re(a · exp(−ikθ)).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Mode {
    pub term: usize,
    pub wavenumber: usize,
    /// Of either part of a, and so of the field.
    pub variance: f64,
    pub decay: f64,
    /// Radians a row.
    pub turn: f64,
    /// Whether it belongs to a term that is stationary.
    pub is_smooth: bool,
}

impl Mode {
    /// What a row multiplies the amplitude by.
    pub(crate) fn step(&self) -> Complex<f64> {
        Complex::from_polar((-self.decay).exp(), self.turn)
    }

    /// The variance that a row adds to either part.
    pub(crate) fn renewal(&self) -> f64 {
        -self.variance * (-2.0 * self.decay).exp_m1()
    }
}

impl Term {
    /// Its modes up to the wavenumber `top`. For a term that drifts, they are one to a wavenumber.
    pub(crate) fn modes(&self, term: usize, top: usize) -> Vec<Mode> {
        let mode = |wavenumber: usize| {
            let (k, is_harmonic) =
                (wavenumber as f64, wavenumber > 0 && wavenumber.is_multiple_of(self.count));
            let (share, extra) =
                if is_harmonic { (1.0, 0.0) } else { (self.between, self.between_decay) };
            let variance = share * (1.0 + (k / self.corner).powi(2)).powf(-self.slope);
            Mode {
                term,
                wavenumber,
                variance,
                decay: self.decay + self.wander * k * k + extra,
                turn: k * self.speed,
                is_smooth: self.motion == Motion::Stationary,
            }
        };
        let mut modes: Vec<_> = (0..=top).map(mode).collect();
        let reversed = |mode: &Mode| Mode { turn: -mode.turn, ..*mode };
        match self.motion {
            Motion::Drifting => {}
            Motion::Stationary => {
                for mode in &mut modes {
                    let ratio = (mode.wavenumber as f64 / self.corner).powi(2);
                    (mode.variance, mode.turn) = (
                        (self.between + ratio * ratio) / (1.0 + ratio.powi(2))
                            * (1.0 + ratio * ratio).powf(-self.slope),
                        0.0,
                    );
                }
            }
            Motion::Oscillating => {
                modes.iter_mut().for_each(|mode| mode.decay += self.speed.abs() / EXCURSION);
                modes.extend(Vec::from_iter(modes[1..].iter().map(reversed)));
            }
            Motion::Pulsing => {
                let spread = |harmonic: Mode| {
                    let share = move |wavenumber: usize| {
                        (self.between / (1.0 + self.between)).powi(wavenumber as i32)
                    };
                    (0..=PULSE_MODES.1).map(move |wavenumber| Mode {
                        wavenumber,
                        variance: harmonic.variance * share(wavenumber),
                        ..harmonic
                    })
                };
                modes = (0..=PULSE_MODES.0).map(mode).flat_map(spread).collect();
                modes.extend(Vec::from_iter(
                    modes.iter().filter(|mode| mode.wavenumber > 0).map(reversed),
                ));
            }
        }
        let scale = self.variance / modes.iter().map(|mode| mode.variance).sum::<f64>();
        modes.iter_mut().for_each(|mode| mode.variance *= scale);
        modes
    }

    /// The variance that a row adds to the pattern's position, if all the decay of its third
    /// harmonic came from wandering.
    pub(crate) fn diffusion(&self, count: usize) -> f64 {
        let k = (3 * count) as f64;
        2.0 * (self.decay + self.wander * k * k) / (k * k)
    }

    /// Whether two terms move together, as far as `rows` can tell.
    pub(crate) fn keeps_pace_with(&self, other: &Self, rows: usize) -> bool {
        matches!(self.motion, Motion::Drifting | Motion::Stationary)
            && (self.speed - other.speed).abs()
                < 0.06 * other.speed.abs() + 1.0 / (rows * other.count) as f64
    }
}

/// Terms, and white noise at the sensors.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Process {
    pub terms: Vec<Term>,
    /// A variance.
    pub noise: f64,
    /// The highest wavenumber.
    pub top: usize,
}

impl Process {
    /// The highest wavenumber for a reconstruction on `cells` cells.
    pub(crate) fn top_for(cells: usize) -> usize {
        ((cells - 1) / 2).min(MAX_WAVENUMBER)
    }

    /// Every mode of every term.
    pub(crate) fn all_modes(&self) -> Vec<Mode> {
        self.terms
            .iter()
            .enumerate()
            .flat_map(|(index, term)| term.modes(index, self.top))
            .collect()
    }

    /// The modes that a filter follows, with the waves' first.
    pub(crate) fn strong_modes(&self) -> Vec<Mode> {
        let mut modes = self.all_modes();
        modes.sort_by(|a, b| b.variance.total_cmp(&a.variance));
        modes.truncate(
            modes.partition_point(|mode| mode.variance >= WEAKEST_MODE).clamp(1, MAX_MODES),
        );
        modes.sort_by_key(|mode| (!self.terms[mode.term].is_wave, mode.term, mode.wavenumber));
        modes
    }
}
