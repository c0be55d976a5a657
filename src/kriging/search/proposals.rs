//! Starting points for the search, from the power that a process leaves unexplained.

use std::f64::consts::TAU;

use ndarray::Array2;

use super::Search;
use crate::analysis::{Hints, SAME, likeness};
use crate::kriging::{KnownWaves, Motion, Process, Start, Term};

/// The most waves that are looked for without a hint. With few sensors it is fewer, because among
/// many counts one would fit any spectral peak by chance.
const MAX_COUNT: usize = 12;
/// A log needs this many periods to show that it pulses.
const MIN_PULSES: f64 = 4.0;
/// The fastest drift that is looked for, in radians a row.
const FASTEST_DRIFT: f64 = TAU / 16.0;

impl Search<'_> {
    /// Waves, pulses or a stationary pattern, each over gas that oscillates.
    pub(super) fn first_guesses(&self, hints: Hints) -> Vec<Process> {
        let white = Process { terms: Vec::new(), noise: 1.0, top: self.top };
        let mut waves = self.propose_waves(&self.surplus(&white), hints, 0.7);
        let passing = waves[0].speed.abs() * waves[0].count as f64;
        if hints == Hints::default() && passing * self.rows() > MIN_PULSES * TAU {
            waves.extend([passing, passing / 2.0].map(|turn| self.pulses(turn)));
        }
        if hints == Hints::default() {
            waves.extend([(10.0, 4.0), (10.0, 12.0), (0.25 * self.rows(), 6.0)].map(
                |(memory, corner)| Term {
                    motion: Motion::Stationary,
                    corner,
                    ..self.drift(0.0, 0.7, memory)
                },
            ));
        }
        waves.into_iter().map(|wave| self.over_gas(vec![wave])).collect()
    }

    /// What the analysis found, over gas that oscillates.
    pub(super) fn known(&self, start: &Start) -> Process {
        let share = 0.7 / start.waves().len() as f64;
        let wave =
            |known: &KnownWaves| self.waves(known.waves.count, TAU * known.waves.frequency, share);
        self.over_gas(match start {
            Start::Pulses(frequency) => vec![self.pulses(TAU * frequency)],
            _ => start.waves().iter().map(wave).collect(),
        })
    }

    fn over_gas(&self, mut terms: Vec<Term>) -> Process {
        let gas = self.drift(0.2 * terms[0].speed.abs() + 1e-3, 0.3, 20.0);
        terms.push(Term { motion: Motion::Oscillating, ..gas });
        Process { terms, noise: 0.03, top: self.top }
    }

    /// Pulses whose phase moves by `turn` a row.
    fn pulses(&self, turn: f64) -> Term {
        let decay = 0.5 / self.rows();
        Term {
            motion: Motion::Pulsing,
            speed: turn,
            corner: 2.0,
            between: 1.0,
            wander: 0.1 * decay,
            ..self.drift(0.0, 0.7, 1.0 / decay)
        }
    }

    fn waves(&self, count: usize, speed: f64, variance: f64) -> Term {
        let (k, decay) = (count as f64, 0.5 / self.rows());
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
            motion: Motion::Drifting,
            is_wave: false,
        }
    }

    /// `process` with each of several more terms.
    pub(super) fn additions(&self, process: &Process) -> Vec<Process> {
        let surplus = self.surplus(process);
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
        proposals.into_iter().map(with).collect()
    }

    /// If the sensors cannot tell `term` from more of the leading waves, the speed that those would have.
    pub(super) fn speed_as_alias(&self, term: &Term, leading: &Term) -> Option<f64> {
        let count = leading.count as f64;
        let apparent = count * leading.speed / term.speed;
        let whole = apparent.round();
        let is_alike = (apparent / whole - 1.0).abs() < 0.05
            && whole != count
            && whole.abs() <= MAX_COUNT as f64
            && likeness(&self.likelihood.angles, whole - count) > SAME;
        (is_alike && [term.motion, leading.motion] == [Motion::Drifting; 2])
            .then(|| term.speed * whole / count)
    }

    fn surplus(&self, process: &Process) -> Array2<f64> {
        let misfit = self.likelihood.misfit(&process.all_modes(), process.noise);
        misfit.map_or_else(
            || Array2::ones((self.top + 1, self.likelihood.rows)),
            |misfit| self.likelihood.surplus(&misfit),
        )
    }

    /// Fine structure with no wave count, which lasts `memory` rows.
    pub(super) fn drift(&self, speed: f64, variance: f64, memory: f64) -> Term {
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
            motion: Motion::Drifting,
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
                    // A spectral peak lies toward its stronger neighbour, by about that one's share of the amplitude.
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
            self.waves(count, TAU * bin / (self.rows() * count as f64), variance)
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
                && likeness(&self.likelihood.angles, count as f64 - sign * fewer as f64) > SAME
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
}
