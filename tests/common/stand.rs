//! Random firings on random test stands, which owe nothing to the Koch model. Pressures are in units
//! of the leading waves' rise, and times in seconds.

use std::f64::consts::{PI, TAU};

use cheap2rich::analysis::Options;
use cheap2rich::ndarray::Array2;
use cheap2rich::ring::{Angles, Sensors};
use rand::prelude::*;
use rand_distr::StandardNormal;

/// The gauges are simulated at this many times their logger's rate.
const OVERSAMPLED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Steady,
    Throttled,
    Galloping,
    WeakOpposed,
    Slapping,
    Changing,
    Pulsing,
    NoWaves,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mount {
    Flush,
    /// A Helmholtz resonator, with its frequency and quality factor.
    Cavity(f64, f64),
    /// A closed tube, in which a pulse takes this long from end to end, and echoes.
    Tube(f64),
    /// A long thin line, with its delay and its time constant.
    Capillary(f64, f64),
}

/// Fronts, or pulses if the count is 0.
#[derive(Clone, Debug)]
pub struct Train {
    /// Signed by direction.
    pub count: i32,
    /// One front's revolutions a second, or the pulses.
    pub frequency: f64,
    pub height: f64,
    pub during: [f64; 2],
    /// The relative change in frequency over the firing.
    pub ramp: f64,
    /// The swing in each front's place, in wavelengths, and the laps that it takes.
    pub gallop: (f64, f64),
    /// Trains with one seed wander alike.
    pub clock: u64,
}

#[derive(Clone, Debug)]
pub struct Gauge {
    pub degrees: f64,
    pub mount: Mount,
    pub gain: f64,
    pub clips_at: f64,
    pub dies_at: f64,
}

#[derive(Clone, Debug)]
pub struct Firing {
    pub kind: Kind,
    pub trains: Vec<Train>,
    pub gauges: Vec<Gauge>,
    pub diameter: f64,
    pub cj_speed: f64,
    pub rate: f64,
    pub duration: f64,
    /// The RMS of the flame's roughness, and of the logger's noise.
    pub roughness: f64,
    pub noise: f64,
    pub seed: u64,
}

/// A stationary first-order autoregression of unit variance, read between its points.
struct Wander(Vec<f64>);

impl Wander {
    fn new(points: usize, memory: f64, rng: &mut StdRng) -> Self {
        let (keep, mut value) = ((-memory.recip()).exp(), rng.sample::<f64, _>(StandardNormal));
        let next = |_| {
            value =
                keep * value + (1.0 - keep * keep).sqrt() * rng.sample::<f64, _>(StandardNormal);
            value
        };
        Self((0..points).map(next).collect())
    }

    fn at(&self, place: f64) -> f64 {
        let index = (place.max(0.0) as usize).min(self.0.len() - 2);
        self.0[index] + (place - index as f64).min(1.0) * (self.0[index + 1] - self.0[index])
    }
}

/// The pressure at a share of a wavelength behind a front.
fn pulse(shape: usize, behind: f64) -> f64 {
    let rise = (behind / 0.015).min(1.0);
    match shape {
        // Friedlander's blast wave, which undershoots.
        0 => rise * (1.0 - behind / 0.45) * (-3.5 * behind).exp(),
        1 => rise * (1.0 - behind / 0.6).max(0.0).powi(2),
        // With a shock that the outer wall reflects.
        2 => rise * ((-7.0 * behind).exp() + 0.35 * (-((behind - 0.17) / 0.04).powi(2)).exp()),
        // A weak wave, which has hardly steepened.
        _ => (behind / 0.12).powi(2) * (2.0 - behind / 0.06).exp(),
    }
}

impl Train {
    pub fn new(count: i32, frequency: f64) -> Self {
        Self {
            count,
            frequency,
            height: 1.0,
            during: [-1.0, 9.0],
            ramp: 0.0,
            gallop: (0.0, 1.0),
            clock: 0,
        }
    }

    /// Its pressure, given the time and the angle in revolutions.
    fn field(&self, duration: f64, rng: &mut StdRng) -> impl Fn(f64, f64) -> f64 + use<> {
        const STEPS: f64 = 16.0;
        let Self { count, frequency, height, during, ramp, gallop, clock } = *self;
        let (fronts, points) =
            (count.unsigned_abs().max(1), ((1.5 * duration * frequency + 12.0) * STEPS) as usize);
        let pace = Wander::new(points, 4.0 * STEPS, &mut StdRng::seed_from_u64(clock));
        let (mut laps, way) = (rng.random_range(2.0..3.0), f64::from(count.signum()));
        let tick = |(point, pace): (usize, &f64)| {
            laps += (1.0 + 0.008 * pace)
                * (1.0 + ramp * (point as f64 / (STEPS * frequency * duration) - 0.5))
                / STEPS;
            laps
        };
        let laps = Wander(pace.0.iter().enumerate().map(tick).collect());
        // Strengths belong to each front for a while, or to the moment, or to nothing that lasts.
        let [own, shared] =
            [[0.2, 0.0], [0.15, 0.12], [0.0, 0.2], [0.03, 0.0]][rng.random_range(0..4)];
        let memory = STEPS * [0.05, 0.4, 1.0, 3.0][rng.random_range(0..4)];
        let strengths = Vec::from_iter(
            (0..fronts).map(|_| (rng.random_range(0.9..1.1), Wander::new(points, memory, rng))),
        );
        let (engine, shape) = (Wander::new(points, STEPS, rng), rng.random_range(0..4));
        move |time, place| {
            let edge = |since: f64| (0.5 + since * frequency).clamp(0.0, 1.0);
            let gate = edge(time - during[0]) * edge(during[1] - time);
            if gate == 0.0 {
                return 0.0;
            }
            let (now, count) = (laps.at((time * frequency + 2.0) * STEPS), f64::from(fronts));
            let front = |(front, (size, strength)): (u32, &(f64, Wander))| {
                let share = f64::from(front) / count;
                let at = now + share + gallop.0 / count * (TAU * (now / gallop.1 - share)).sin();
                let behind = (at - place * way).rem_euclid(1.0);
                let passed = STEPS * (at - behind);
                size * (own * strength.at(passed) + shared * engine.at(STEPS * (now - behind)))
                    .exp()
                    * pulse(shape, behind * count)
            };
            height * gate * (0..).zip(&strengths).map(front).sum::<f64>()
        }
    }
}

impl Mount {
    fn delay(self) -> f64 {
        match self {
            Self::Tube(delay) | Self::Capillary(delay, _) => delay,
            _ => 0.0,
        }
    }

    /// Passes pressures that are `step` apart through the mount, all but its delay.
    fn filter(self, values: &mut [f64], step: f64) {
        match self {
            Self::Flush => {}
            Self::Cavity(frequency, quality) => {
                let radius = (-PI * frequency * step / quality).exp();
                let [a, b] = [2.0 * radius * (TAU * frequency * step).cos(), -radius * radius];
                (2..values.len()).for_each(|row| {
                    values[row] =
                        (1.0 - a - b) * values[row] + a * values[row - 1] + b * values[row - 2]
                });
            }
            Self::Tube(delay) => {
                let echo = ((2.0 * delay / step) as usize).max(1);
                (echo..values.len()).for_each(|row| values[row] -= 0.45 * values[row - echo]);
            }
            Self::Capillary(_, constant) => {
                let keep = (-step / constant).exp();
                (1..values.len())
                    .for_each(|row| values[row] += keep * (values[row - 1] - values[row]));
            }
        }
    }
}

impl Firing {
    /// These trains on a 150 mm engine with good gauges, for 30 ms at 1 MHz.
    pub fn of(trains: Vec<Train>, degrees: &[f64]) -> Self {
        let gauge = |&degrees: &f64| Gauge {
            degrees,
            mount: Mount::Flush,
            gain: 1.0,
            clips_at: 9.0,
            dies_at: 9.0,
        };
        let gauges = degrees.iter().map(gauge).collect();
        Self {
            kind: Kind::Steady,
            trains,
            gauges,
            diameter: 0.15,
            cj_speed: 1950.0,
            rate: 1e6,
            duration: 0.03,
            roughness: 0.03,
            noise: 0.005,
            seed: 1,
        }
    }

    pub fn random(seed: u64) -> Self {
        use Kind::*;
        let rng = &mut StdRng::seed_from_u64(seed);
        let kind = *[
            Steady,
            Steady,
            Steady,
            Throttled,
            Galloping,
            WeakOpposed,
            Slapping,
            Changing,
            Changing,
            Pulsing,
            NoWaves,
        ]
        .choose(rng)
        .unwrap();
        let (diameter, cj_speed) = (rng.random_range(0.09..0.3), rng.random_range(1800.0..2500.0));
        let of_cj = cj_speed / (PI * diameter);
        let way = if rng.random() { 1 } else { -1 };
        let count = way * [1, 1, 1, 2, 2, 3, 3, 4, 5, 6][rng.random_range(0..10)];
        let main = Train {
            clock: rng.random(),
            ..Train::new(count, of_cj * rng.random_range(0.55..0.95))
        };
        let duration = rng.random_range(50.0..130.0) / main.frequency;
        let other = |count: i32, frequency: f64, rng: &mut StdRng| Train {
            clock: rng.random(),
            ..Train::new(count, frequency)
        };
        let trains = match kind {
            Steady => vec![main],
            Throttled => vec![Train { ramp: rng.random_range(-0.2..0.2), ..main }],
            Galloping => vec![Train {
                count: way * rng.random_range(2..4),
                gallop: (rng.random_range(0.04..0.16), rng.random_range(5.0..16.0)),
                ..main
            }],
            WeakOpposed => {
                let weak =
                    other(-way * rng.random_range(1..5), of_cj * rng.random_range(0.45..0.58), rng);
                vec![
                    Train { count: count.clamp(-3, 3), ..main },
                    Train { height: rng.random_range(0.2..0.5), ..weak },
                ]
            }
            Slapping => {
                let one = Train {
                    count: count.clamp(-3, 3),
                    frequency: of_cj * rng.random_range(0.5..0.65),
                    ..main
                };
                // Either they meet at fixed places, or those drift.
                let back = if rng.random_bool(0.35) {
                    Train { count: -one.count, ..one.clone() }
                } else {
                    other(-one.count, one.frequency * rng.random_range(0.93..0.99), rng)
                };
                vec![one, Train { height: rng.random_range(0.6..1.0), ..back }]
            }
            Changing => {
                let next = *[-count, count + way, count - way].choose(rng).unwrap();
                let pace = (f64::from(count.abs()) / f64::from(next.abs().max(1))).powf(0.15);
                let next = other(next, (main.frequency * pace).min(of_cj), rng);
                let from = duration * rng.random_range(0.3..0.5);
                // It may last only ten revolutions.
                let to = if rng.random() { from + 10.0 / next.frequency } else { 9.0 };
                vec![
                    Train { during: [-1.0, from], ..main.clone() },
                    Train { during: [from, to], ..next },
                    Train { during: [to, 9.0], ..main },
                ]
            }
            Pulsing => vec![other(0, of_cj * rng.random_range(0.5..1.6), rng)],
            NoWaves => Vec::new(),
        };

        let number = [1, 2, 2, 3, 3, 4, 4, 4, 5, 6, 8][rng.random_range(0..11)];
        let mut ports = Vec::from_iter((0..24).map(|port| 15.0 * f64::from(port)));
        ports.shuffle(rng);
        let is_even = rng.random_bool(0.25);
        let mount = |style: usize, rng: &mut StdRng| match style {
            0 => Mount::Flush,
            1 => Mount::Cavity(rng.random_range(30e3..70e3), rng.random_range(2.0..9.0)),
            2 => Mount::Tube(rng.random_range(4e-6..12e-6)),
            _ => Mount::Capillary(rng.random_range(70e-6..100e-6), rng.random_range(5e-6..15e-6)),
        };
        let style = [0, 0, 1, 1, 2, 3, 4][rng.random_range(0..7)];
        let gauge = |index: usize| Gauge {
            degrees: if is_even { 360.0 * index as f64 / number as f64 } else { ports[index] },
            mount: mount(if style == 4 { rng.random_range(0..4) } else { style }, rng),
            gain: rng.random_range(0.6..1.5),
            clips_at: if rng.random_bool(0.1) { rng.random_range(0.5..0.9) } else { 9.0 },
            dies_at: 9.0,
        };
        let mut gauges = Vec::from_iter((0..number).map(gauge));
        if number > 2 && rng.random_bool(0.15) {
            gauges[1].gain *= -1.0;
        }
        if number > 3 && rng.random_bool(0.15) {
            gauges[2].dies_at = duration * rng.random_range(-0.3..0.8);
        }
        let [rate, roughness, noise] =
            [[4e5, 1e6], [0.02, 0.07], [0.004, 0.03]].map(|both| *both.choose(rng).unwrap());
        Self { kind, trains, gauges, diameter, cj_speed, rate, duration, roughness, noise, seed }
    }

    /// The log, with mains hum, thermal drift, and each port up to a degree from its drawing.
    pub fn log(&self) -> Sensors {
        let rng = &mut StdRng::seed_from_u64(!self.seed);
        let (rows, step) =
            ((self.duration * self.rate) as usize, (OVERSAMPLED as f64 * self.rate).recip());
        let fields =
            Vec::from_iter(self.trains.iter().map(|train| train.field(self.duration, rng)));
        let mut readings = Array2::zeros((rows, self.gauges.len()));
        for (gauge, mut column) in self.gauges.iter().zip(readings.columns_mut()) {
            let place = (gauge.degrees + rng.random_range(-1.0..1.0)) / 360.0;
            let flame = Wander::new(rows + 2, 1e-5 * self.rate, rng);
            let pressure = |point: usize| {
                let time = point as f64 * step - gauge.mount.delay();
                let waves: f64 = fields.iter().map(|field| field(time, place)).sum();
                if time < gauge.dies_at {
                    waves + self.roughness * flame.at(point as f64 / OVERSAMPLED as f64)
                } else {
                    0.0
                }
            };
            let mut values = Vec::from_iter((0..rows * OVERSAMPLED).map(pressure));
            gauge.mount.filter(&mut values, step);
            let [hum, heating] = [0.0..0.05, -0.6..0.1].map(|range| rng.random_range(range));
            for (row, reading) in column.iter_mut().enumerate() {
                let time = row as f64 / self.rate;
                let noise = self.noise * rng.sample::<f64, _>(StandardNormal)
                    + hum * (TAU * 50.0 * time).sin();
                *reading = gauge.gain
                    * (values[row * OVERSAMPLED] + heating * time / self.duration + noise)
                        .min(gauge.clips_at);
            }
        }
        let angles = Angles::new(self.gauges.iter().map(|gauge| gauge.degrees).collect()).unwrap();
        let times = (0..rows).map(|row| row as f64 / self.rate).collect();
        Sensors::new(readings, angles).unwrap().with_times(times).unwrap()
    }

    pub fn options(&self) -> Options {
        Options {
            diameter: Some(self.diameter),
            cj_speed: Some(self.cj_speed),
            ..Options::default()
        }
    }
}
