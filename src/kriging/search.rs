//! Finding a process for a log: terms are proposed from what is left unexplained, and the most
//! likely is kept, until another no longer pays.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2};
use rayon::prelude::*;

use super::findings::{self, Findings, Hints, likeness};
use super::fronts::front_evidence;
use super::likelihood::{Likelihood, NOISE_FLOOR};
use super::minimise::minimise;
use super::{Filter, GainCache, Motion, Process, Term, TrainingLog};

const MAX_TERMS: usize = 5;
/// A term with less variance than this is dropped.
const NEGLIGIBLE: f64 = 2e-4;
/// The most waves that are looked for without a hint. With few sensors it is fewer, because among
/// many counts one would fit any tone by chance.
const MAX_COUNT: usize = 12;
/// Evaluations of the likelihood for each proposal, and then for the best.
const AUDITION: usize = 24;
const POLISH: usize = 120;
/// The gain in log-likelihood that a term must bring: this much, and this share of the readings.
const WORTH: (f64, f64) = (20.0, 0.004);
/// Within these gaps of log-likelihood from the best, the fronts are asked about a fit, and in the
/// end it is reported as a rival.
const CLOSE_CALL: f64 = 8.0;
const TIE: f64 = 1.0;
/// Waves are the best of many counts and speeds, so they must beat a lingering pattern by this much.
const LINGERING_BONUS: f64 = 6.0;
/// A log needs this many periods to show that it pulses.
const MIN_PULSES: f64 = 4.0;
/// The fastest drift that is looked for, in radians a row.
const FASTEST_DRIFT: f64 = TAU / 16.0;

/// Fits a process for a reconstruction on `cells` cells, and names the waves in it.
pub(crate) fn fit(log: &TrainingLog, cells: usize, hints: Hints) -> (Process, Findings) {
    let top = Process::top_for(cells);
    let mut search = Search {
        log,
        likelihood: Likelihood::new(log, &log.bridged(), top),
        top,
        front_speed: None,
    };
    let (start, rivals) = search.leading_waves(hints);
    let mut process = search.reconsider(search.grow(start));
    if log.gap_share() > 0.0 {
        search.likelihood = Likelihood::new(log, &imputed(log, &process), top);
        process = search.refine(&process, POLISH).0;
    }
    let findings = findings::name_waves(&mut process, &rivals, log, hints);
    (process, findings)
}

/// The log's stretches, with each gap filled by the process's estimate.
fn imputed(log: &TrainingLog, process: &Process) -> Vec<Array2<f64>> {
    const LOOK_AHEAD: usize = 3;
    let gains = GainCache::new(process, &log.angles);
    let fill = |stretch: &Array2<f64>| {
        let (mut filter, mut filled) =
            (Filter::new(&gains, &log.live, LOOK_AHEAD), stretch.clone());
        for row in 0..stretch.nrows() + LOOK_AHEAD {
            filter.push(&if row < stretch.nrows() {
                stretch.row(row).to_vec()
            } else {
                vec![f64::NAN; log.angles.len()]
            });
            if let Some(row) = row
                .checked_sub(LOOK_AHEAD)
                .filter(|&row| stretch.row(row).iter().any(|value| value.is_nan()))
            {
                let estimate = gains.at_sensors(&filter.state(LOOK_AHEAD));
                filled
                    .row_mut(row)
                    .iter_mut()
                    .zip(estimate)
                    .filter(|(value, _)| value.is_nan())
                    .for_each(|(value, guess)| *value = guess);
            }
        }
        filled
    };
    log.stretches.par_iter().map(fill).collect()
}

struct Search<'a> {
    log: &'a TrainingLog,
    likelihood: Likelihood,
    top: usize,
    /// The first term's speed by the arrival of its fronts, where they were asked.
    front_speed: Option<f64>,
}

impl Search<'_> {
    fn rows(&self) -> f64 {
        self.likelihood.rows as f64
    }

    /// The best fit of one family of waves over gas that sloshes, and the families that tie with it.
    fn leading_waves(&mut self, hints: Hints) -> ((Process, f64), Vec<Term>) {
        let white = Process { terms: Vec::new(), noise: 1.0, top: self.top };
        let mut waves = self.propose_waves(&self.surplus(&white), hints, 0.7);
        let tone = waves[0].speed.abs() * waves[0].count as f64;
        if hints == Hints::default() && tone * self.rows() > MIN_PULSES * TAU {
            let decay = waves[0].decay;
            let pulse = |speed| Term {
                motion: Motion::Pulses,
                speed,
                corner: 2.0,
                between: 1.0,
                wander: 0.1 * decay,
                ..self.drift(0.0, 0.7, 1.0 / decay)
            };
            waves.extend([tone, tone / 2.0].map(pulse));
        }
        if hints == Hints::default() {
            waves.extend([(10.0, 4.0), (10.0, 12.0), (0.25 * self.rows(), 6.0)].map(
                |(memory, corner)| Term {
                    motion: Motion::Lingers,
                    corner,
                    ..self.drift(0.0, 0.7, memory)
                },
            ));
        }
        let starts = waves.into_iter().map(|wave| Process {
            terms: vec![
                wave,
                Term {
                    motion: Motion::Sloshes,
                    ..self.drift(0.2 * wave.speed.abs() + 1e-3, 0.3, 20.0)
                },
            ],
            noise: 0.03,
            ..white.clone()
        });
        let mut fits = self.best_of(starts.collect(), 4);
        let best = fits[0].1;
        fits.retain(|fit| {
            fit.1
                < best
                    + CLOSE_CALL
                    + LINGERING_BONUS * f64::from(fit.0.terms[0].motion == Motion::Lingers)
                || !best.is_finite()
        });

        let ask_fronts = fits.len() > 1 && self.likelihood.segments == 1;
        let judge = |(process, loss): (Process, f64)| {
            let Term { count, speed, motion, .. } = process.terms[0];
            let passes =
                motion == Motion::Drifts && speed.abs() * count as f64 * self.rows() > 0.75 * TAU;
            let fronts = (ask_fronts && passes).then(|| {
                front_evidence(self.log.stretches[0].view(), &self.log.angles, count, speed)
            });
            let simplicity = if motion == Motion::Lingers { LINGERING_BONUS } else { 0.0 };
            (
                loss - simplicity - fronts.map_or(0.0, |(evidence, _)| evidence),
                process,
                fronts.map(|(_, speed)| speed),
            )
        };
        let mut judged: Vec<_> = fits.into_par_iter().map(judge).collect();
        judged.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (verdict, winner, front_speed) = judged.remove(0);
        self.front_speed = front_speed;
        let rivals =
            judged.iter().filter(|rival| rival.0 < verdict + TIE).map(|rival| rival.1.terms[0]);
        (self.refine(&winner, POLISH), rivals.collect())
    }

    /// Adds terms while they pay.
    fn grow(&self, (mut process, mut loss): (Process, f64)) -> (Process, f64) {
        let readings =
            self.rows() * (self.likelihood.segments * self.likelihood.angles.len()) as f64;
        while process.terms.len() < MAX_TERMS {
            let surplus = self.surplus(&process);
            let mut proposals = self.propose_waves(&surplus, Hints::default(), 0.05);
            proposals.truncate(4);
            proposals.extend(self.propose_drifts(&surplus));
            proposals.extend([
                self.drift(0.0, 0.05, self.rows()),
                self.drift(process.terms[0].speed, 0.05, 10.0),
            ]);
            let leading = process.terms[0];
            let with = |term: Term| {
                let more_of_leading = |speed| Term { speed, variance: term.variance, ..leading };
                let term = self.speed_as_alias(&term, &leading).map_or(term, more_of_leading);
                Process { terms: [&process.terms[..], &[term]].concat(), ..process.clone() }
            };
            let mut fits = self.best_of(proposals.into_iter().map(with).collect(), 2).into_iter();
            let is_sound = |(fit, _): &(Process, f64)| {
                fit.terms[1..].iter().all(|term| self.speed_as_alias(term, &leading).is_none())
            };
            let Some((larger, smaller_loss)) = fits.find(is_sound) else { break };
            if loss - smaller_loss < WORTH.0 + WORTH.1 * readings {
                break;
            }
            (process, loss) = (larger, smaller_loss);
        }
        let first = process.terms[0];
        process.terms.retain(|term| *term == first || term.variance > NEGLIGIBLE);
        (process, loss)
    }

    /// A pattern that seemed to linger may prove to drift slowly, once other terms explain the rest.
    fn reconsider(&self, (process, loss): (Process, f64)) -> Process {
        let first = process.terms[0];
        if first.motion != Motion::Lingers || process.terms.len() <= 2 {
            return process;
        }
        let drifting = |way: f64| {
            let term = Term {
                corner: first.corner,
                ..self.drift(way * 0.3 / self.rows(), first.variance, self.rows())
            };
            Process { terms: [&[term], &process.terms[1..]].concat(), ..process.clone() }
        };
        let (rival, rivals_loss) = self.best_of([-1.0, 1.0].map(drifting).into(), 2).remove(0);
        if rivals_loss < loss { rival } else { process }
    }

    /// If the sensors cannot tell `term` from more of the leading waves, the speed that those would have.
    fn speed_as_alias(&self, term: &Term, leading: &Term) -> Option<f64> {
        let count = leading.count as f64;
        let apparent = count * leading.speed / term.speed;
        let whole = apparent.round();
        let is_alike = (apparent / whole - 1.0).abs() < 0.05
            && whole != count
            && whole.abs() <= MAX_COUNT as f64
            && likeness(&self.likelihood.angles, whole - count) > findings::SAME;
        (is_alike && [term.motion, leading.motion] == [Motion::Drifts; 2])
            .then(|| term.speed * whole / count)
    }

    /// Tries every start briefly and polishes the `finalists` best, which it returns best first.
    fn best_of(&self, mut starts: Vec<Process>, finalists: usize) -> Vec<(Process, f64)> {
        let ranked = |starts: &[Process], evaluations| {
            let mut fits: Vec<_> =
                starts.par_iter().map(|start| self.refine(start, evaluations)).collect();
            fits.sort_by(|a, b| a.1.total_cmp(&b.1));
            fits
        };
        starts = ranked(&starts, AUDITION)
            .into_iter()
            .take(finalists)
            .map(|(process, _)| process)
            .collect();
        ranked(&starts, POLISH)
    }

    fn surplus(&self, process: &Process) -> Array2<f64> {
        let misfit = self.likelihood.misfit(&process.all_modes(), process.noise);
        misfit.map_or_else(
            || Array2::ones((self.top + 1, self.likelihood.rows)),
            |misfit| self.likelihood.surplus(&misfit),
        )
    }

    /// Fine structure with no wave count, which lasts `memory` rows.
    fn drift(&self, speed: f64, variance: f64, memory: f64) -> Term {
        let decay = 1.0 / memory;
        Term {
            count: 1,
            speed,
            variance,
            corner: 12.0,
            slope: 1.5,
            between: 0.5,
            decay,
            wander: decay / 3000.0,
            between_decay: 0.1 * decay,
            motion: Motion::Drifts,
            is_wave: false,
        }
    }

    /// Families of waves at the strongest peaks of `surplus`, strongest first.
    fn propose_waves(&self, surplus: &Array2<f64>, hints: Hints, variance: f64) -> Vec<Term> {
        let rows = self.likelihood.rows;
        let signed =
            |bin: usize| if 2 * bin > rows { bin as f64 - rows as f64 } else { bin as f64 };
        let most = (2 * self.likelihood.angles.len() - 2).clamp(4, MAX_COUNT).min(self.top);
        let counts = hints.count.map_or(1..=most, |count| count..=count);
        let mut peaks = Vec::new();
        for count in counts {
            let row = surplus.row(count);
            for bin in 0..rows {
                let [before, here, after] =
                    [rows - 1, 0, 1].map(|step| row[(bin + step) % rows].max(1e-9));
                // A pattern that stands still shows only where the sensors resolve it.
                let is_seen =
                    bin != 0 || 2 * count < self.likelihood.angles.len() || hints.count.is_some();
                if here >= before && here >= after && is_seen && hints.allows(signed(bin)) {
                    // Without a taper, a tone's offset from its bin is its stronger neighbour's share.
                    let side = before.max(after).sqrt();
                    let offset = (side / (side + here.sqrt()) * (after - before).abs()
                        / (after + before))
                        .copysign(after - before);
                    peaks.push((here + before.max(after), count, signed(bin) + offset));
                }
            }
        }
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        let strongest = peaks.first().map_or(0.0, |peak| peak.0);

        let mut chosen: Vec<(usize, f64)> = Vec::new();
        for (_, count, bin) in
            peaks.into_iter().take_while(|peak| peak.0 >= 0.25 * strongest).take(60)
        {
            let (count, bin) = self.fewest_alike(count, bin, hints);
            let same_tone = chosen.iter().filter(|other| (other.1.abs() - bin.abs()).abs() < 1.0);
            let is_known =
                same_tone.clone().any(|other| other.0 == count && (other.1 - bin).abs() < 1.0);
            if !is_known && same_tone.count() < 3 && chosen.len() < 7 {
                chosen.push((count, bin));
            }
        }
        // The strongest peak may be a sharp wave's second harmonic.
        if let Some(&(count, bin)) =
            chosen.first().filter(|first| first.0 % 2 == 0 && hints.count.is_none())
        {
            chosen.push((count / 2, bin / 2.0));
        }
        if chosen.is_empty() {
            chosen.push((hints.count.unwrap_or(1), 0.0));
        }
        let wave = |(count, bin): (usize, f64)| {
            let (k, decay) = (count as f64, 0.5 / self.rows());
            let speed = TAU * bin / (self.rows() * k);
            Term {
                count,
                speed,
                variance,
                corner: 1.5 * k,
                slope: 1.2,
                between: 0.03,
                decay,
                wander: decay / (k * k),
                between_decay: decay,
                motion: Motion::Drifts,
                is_wave: false,
            }
        };
        chosen.into_iter().map(wave).collect()
    }

    /// Of the waves that look the same at these sensors and this frequency, those with the fewest.
    fn fewest_alike(&self, count: usize, bin: f64, hints: Hints) -> (usize, f64) {
        let fewer = (1..count)
            .filter(|_| hints.count.is_none())
            .flat_map(|fewer| [(fewer, 1.0), (fewer, -1.0)]);
        let mut alike = fewer.filter(|&(fewer, sign)| {
            hints.allows(sign * bin)
                && likeness(&self.likelihood.angles, count as f64 - sign * fewer as f64)
                    > findings::SAME
        });
        alike.next().map_or((count, bin), |(fewer, sign)| (fewer, sign * bin))
    }

    /// Fine structure at the two speeds along which `surplus` is highest.
    fn propose_drifts(&self, surplus: &Array2<f64>) -> Vec<Term> {
        const SPEEDS: i32 = 400;
        let rows = self.rows();
        // Even steps near zero, and even ratios further out.
        let (knee, reach) = (0.5 / rows, (2.0 * FASTEST_DRIFT * rows).asinh());
        let speeds: Vec<_> = (-SPEEDS..=SPEEDS)
            .map(|step| knee * (reach * f64::from(step) / f64::from(SPEEDS)).sinh())
            .collect();
        let along = |speed: &f64| -> f64 {
            let width = (rows / 100.0).ceil() as i64;
            let near = |k: usize| {
                let bin = (speed * k as f64 * rows / TAU).round() as i64;
                (bin - width..=bin + width)
                    .map(|bin| surplus[[k, bin.rem_euclid(rows as i64) as usize]].min(10.0) - 1.0)
                    .sum::<f64>()
            };
            (1..=self.top.min(40)).map(near).sum()
        };
        let scores: Vec<_> = speeds.iter().map(along).collect();
        let is_peak = |&index: &usize| {
            scores[index.saturating_sub(25)..(index + 26).min(scores.len())]
                .iter()
                .all(|&other| other <= scores[index])
        };
        let mut peaks: Vec<_> = (0..scores.len()).filter(is_peak).collect();
        peaks.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        peaks.into_iter().take(2).map(|index| self.drift(speeds[index], 0.1, 15.0)).collect()
    }

    /// The most likely process near `start`, and its loss.
    fn refine(&self, start: &Process, evaluations: usize) -> (Process, f64) {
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
    front_speed: Option<f64>,
}

impl<'a> Coding<'a> {
    fn new(start: &'a Process, search: &Search) -> Self {
        let (rows, front_speed) = (search.rows(), search.front_speed);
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
            front_speed,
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
            let near_fronts = |speed: f64| ((speed - term.speed) / unit, 0.02 * speed.abs() / unit);
            let speed =
                self.front_speed.filter(|_| index == 0).map_or((0.0, f64::INFINITY), near_fronts);
            // The first term is the leading waves, which are much of any engine's log.
            let (variance, corner) = match term.motion {
                // Nothing in time tells a lingering pattern from its aliases, so it is held to the longest waves
                // that could be it.
                Motion::Lingers if point[index * VARIABLES + 2] > self.resolved.ln() => {
                    ((-2.0, 3.0), (self.resolved.ln(), 0.02))
                }
                Motion::Lingers => ((-2.0, 3.0), (self.resolved.ln(), 2.0)),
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
