//! Moving a process's numbers to where the log is most likely, under weak priors.

use ndarray::Array1;

use super::Search;
use crate::kriging::likelihood::NOISE_FLOOR;
use crate::kriging::minimise::minimise;
use crate::kriging::{Motion, Process, Term};

impl Search<'_> {
    /// The most likely process near `start`, and its loss.
    pub(super) fn refine(&self, start: &Process, evaluations: usize) -> (Process, f64) {
        let coding = Coding::new(start, self);
        let (point, loss) = minimise(
            coding.encode(),
            evaluations,
            0.05 * self.likelihood.segments as f64,
            |point| {
                let process = coding.decode(point);
                let modes = process.all_modes();
                let misfit = self.likelihood.misfit(&modes, process.noise)?;
                let (by_mode, by_noise) = self.likelihood.gradient(&misfit, &modes);
                let (penalty, mut gradient) = coding.penalty(point);
                // The map from a term to its modes is cheap enough to differentiate by differences.
                for index in 0..process.terms.len() {
                    let first = modes.partition_point(|mode| mode.term < index);
                    for variable in index * VARIABLES..(index + 1) * VARIABLES {
                        let mut nudged = point.clone();
                        nudged[variable] += 1e-6;
                        let moved = coding.decode(&nudged).terms[index].modes(index, self.top);
                        for ((to, from), by) in
                            moved.iter().zip(&modes[first..]).zip(&by_mode[first..])
                        {
                            let change = [
                                to.variance / from.variance - 1.0,
                                to.decay - from.decay,
                                to.turn - from.turn,
                            ];
                            gradient[variable] +=
                                1e6 * (by[0] * change[0] + by[1] * change[1] + by[2] * change[2]);
                        }
                    }
                }
                gradient[point.len() - 1] += by_noise * (process.noise - NOISE_FLOOR);
                gradient
                    .iter()
                    .all(|slope| slope.is_finite())
                    .then_some((misfit.loss + penalty, gradient))
            },
        );
        (coding.decode(&point), loss)
    }
}

/// The variables of a term.
const VARIABLES: usize = 8;

/// Maps processes like one to unconstrained variables of similar scale, and back.
struct Coding<'a> {
    start: &'a Process,
    /// For each term, the change of speed that its likelihood just notices.
    speed_units: Vec<f64>,
    /// A segment cannot tell slower decay from none.
    least_decay: f64,
    rows: f64,
    /// The highest wavenumber that the sensors resolve, or that of ordinary fine structure.
    resolved: f64,
    /// The speeds that the first terms are held near, each with its relative spread.
    speeds: Vec<(f64, f64)>,
}

impl<'a> Coding<'a> {
    fn new(start: &'a Process, search: &Search) -> Self {
        let known = search.known_speeds.iter().map(|&speed| (speed, 0.003));
        let (rows, speeds) =
            (search.rows(), known.chain(search.front_speed.map(|speed| (speed, 0.02))).collect());
        let resolved = (0.55 * search.log.live_angles().len() as f64).max(12.0);
        let unit = |term: &Term| {
            let k = term.corner.clamp(2.0 * term.count as f64, 30f64.max(2.0 * term.count as f64));
            (term.decay + term.wander * k * k + 1.0 / rows) / k
        };
        Self {
            start,
            speed_units: start.terms.iter().map(unit).collect(),
            least_decay: 0.02 / rows,
            rows,
            resolved,
            speeds,
        }
    }

    fn encode(&self) -> Array1<f64> {
        let log = |value: f64| value.max(1e-30).ln();
        let terms = self.start.terms.iter().flat_map(|t| {
            [
                0.0,
                log(t.variance),
                log(t.corner),
                3.0 * log(t.slope),
                log(t.between),
                log(t.decay - self.least_decay),
                log(t.wander),
                log(t.between_decay),
            ]
        });
        terms.chain([log(self.start.noise - NOISE_FLOOR)]).collect()
    }

    fn decode(&self, point: &Array1<f64>) -> Process {
        let term = |(index, start): (usize, &Term)| {
            let at = |variable: usize| point[index * VARIABLES + variable];
            Term {
                speed: start.speed + at(0) * self.speed_units[index],
                variance: at(1).exp(),
                corner: at(2).exp(),
                slope: (at(3) / 3.0).exp(),
                between: at(4).exp(),
                decay: self.least_decay + at(5).exp(),
                wander: at(6).exp(),
                between_decay: at(7).exp(),
                ..*start
            }
        };
        Process {
            terms: self.start.terms.iter().enumerate().map(term).collect(),
            noise: NOISE_FLOOR + point[point.len() - 1].exp(),
            top: self.start.top,
        }
    }

    /// Weak priors, which hold whatever the sensors leave free at an ordinary value.
    fn penalty(&self, point: &Array1<f64>) -> (f64, Array1<f64>) {
        let slow = -self.rows.ln();
        let of_term = |(index, term): (usize, &Term)| {
            let unit = self.speed_units[index];
            let near = |&(speed, spread): &(f64, f64)| {
                ((speed - term.speed) / unit, spread * speed.abs() / unit)
            };
            let speed = self.speeds.get(index).map_or((0.0, f64::INFINITY), near);
            // The first term is the leading waves, which are much of any engine's log.
            let (variance, corner) = match term.motion {
                // Nothing in time tells a stationary pattern from its aliases, so it is held to the longest waves
                // that could be it.
                Motion::Stationary if point[index * VARIABLES + 2] > self.resolved.ln() => {
                    ((-2.0, 3.0), (self.resolved.ln(), 0.02))
                }
                Motion::Stationary => ((-2.0, 3.0), (self.resolved.ln(), 2.0)),
                _ if index == 0 => ((-0.6, 0.6), ((2.0 * term.count as f64).ln(), 0.7)),
                _ => ((-2.0, 3.0), (2.5, 1.0)),
            };
            [
                speed,
                variance,
                corner,
                (1.2, 1.0),
                (-1.5, 2.0),
                (slow, 3.0),
                (slow - 4.0, 3.0),
                (slow, 3.0),
            ]
        };
        let priors = self.start.terms.iter().enumerate().flat_map(of_term).chain([(-5.0, 3.0)]);
        let (squares, slopes): (Vec<_>, Vec<_>) = point
            .iter()
            .zip(priors)
            .map(|(value, (centre, width))| {
                let distance = (value - centre) / width;
                (0.5 * distance * distance, distance / width)
            })
            .unzip();
        (squares.iter().sum(), Array1::from(slopes))
    }
}
