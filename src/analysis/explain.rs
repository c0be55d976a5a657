//! Weighing the explanations of a log's components against one another, by Bayes' rule.

use rayon::prelude::*;

use super::evidence::{Candidate, Motion};
use super::group::{Group, Reading};
use super::prior::{self, Speedometer, plateau};
use super::{Alias, Hints};

/// The readings of the leading component under which the others are weighed.
const FOLLOWED: usize = 6;
/// The other components that have a say in the leading one's reading.
const WITNESSES: usize = 3;
/// With fewer rows than this to a cycle, the row rate may be hiding faster waves.
const FEW_ROWS: f64 = 6.0;
/// A second family holds its waveform for at least this many laps.
const FEWEST_LAPS: f64 = 8.0;
/// The log of the odds that a hint is right.
const HINT: f64 = 9.0;

pub(super) struct Judge {
    pub speedometer: Speedometer,
    pub hints: Hints,
    /// The signal's.
    pub gauges: usize,
    pub rows: usize,
}

impl Judge {
    /// The log of the prior odds of a reading. `partner` is its partner's waves, with the odds that it has fronts of its own.
    fn prior(
        &self,
        group: &Group,
        reading: &mut Reading,
        partner: Option<(Motion, Alias, f64)>,
    ) -> f64 {
        let evidence = &group.evidence;

        let waves = reading.waves(evidence.period.recip());
        let rotating =
            || prior::of_count(waves.count).ln() + self.speedometer.of_waves(waves.frequency);
        let pulsing = |share: f64| share.ln() + self.speedometer.of_pulses(waves.frequency);
        let hidden = match reading.skipped {
            0 => 0.0,
            skipped => {
                let is_reversed = skipped < 0;
                let doubt = if evidence.period < FEW_ROWS {
                    0.15
                } else if evidence.is_backward && is_reversed {
                    0.3 * (12.0 / evidence.period).min(1.0).powi(3)
                } else {
                    0.002
                };
                doubt.ln() - 2.0 * ((f64::from(skipped) + 0.25).abs() - 0.75)
            }
        };
        let Some((theirs, other, independence)) = partner else {
            return hidden
                + match reading.motion {
                    Motion::Waves(_) => rotating(),
                    Motion::Opposed(..) => rotating() + (2.0 * prior::OPPOSED).ln(),
                    Motion::Pulsing => pulsing(prior::PULSING),
                    Motion::Uneven => pulsing(prior::UNEVEN_PULSING),
                };
        };
        // Fronts that run one way catch one another up, so only opposed ones make a second family.
        let ratio = waves.frequency / other.frequency;
        let is_family = match (reading.motion, theirs) {
            (Motion::Waves(_), Motion::Waves(_)) => ratio < 0.0,
            (Motion::Waves(_), Motion::Pulsing) => true,
            _ => false,
        };
        reading.is_modulation = !is_family;
        // Pulses have no laps, and a few of them stand for one.
        let pace = other.frequency.abs() / if other.count == 0 { 4.0 } else { 1.0 };
        let is_brief = (group.rows[0].len() as f64) * pace.min(waves.frequency.abs()) < FEWEST_LAPS
            && 2 * group.rows[0].len() < self.rows;
        hidden
            + match reading.motion {
                Motion::Waves(_) if is_family && is_brief => -12.0,
                Motion::Waves(_) if theirs == Motion::Pulsing => rotating() + independence - 1.0,
                Motion::Waves(_) if is_family => {
                    rotating() + independence + 0.7 + plateau(-ratio, &(0.5..=1.1), [0.15, 0.15])
                }
                Motion::Waves(_) => -2.0 + plateau(ratio.abs(), &(0.8..=1.25), [0.15, 0.15]),
                Motion::Pulsing => -3.0,
                // So are acoustic modes, injector tones and electrical pick-up, none of which has fronts.
                Motion::Uneven | Motion::Opposed(..) => -0.5 - independence.max(0.0),
            }
    }

    /// A group's readings, and the log of the likelihood of them all.
    fn weigh(
        &self,
        group: &Group,
        delays: Option<&[f64]>,
        partner: Option<(Motion, Alias, f64)>,
        is_alone: bool,
    ) -> (Vec<Reading>, f64) {
        let evidence = &group.evidence;
        let timing = |candidate: &Candidate| {
            delays
                .map_or(candidate.timing.evidence, |delays| evidence.timing_with(candidate, delays))
        };
        let fits = Vec::from_iter(
            evidence.candidates.iter().map(|candidate| timing(candidate) + candidate.shape),
        );
        let best = fits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let mut readings = Vec::new();
        for (candidate, (own, fit)) in evidence.candidates.iter().zip(fits).enumerate() {
            let skips = if matches!(own.motion, Motion::Waves(_) | Motion::Opposed(..)) {
                -3..=3
            } else {
                0..=0
            };
            for skipped in skips {
                let mut reading = Reading {
                    candidate,
                    motion: own.motion,
                    skipped,
                    is_modulation: false,
                    probability: 0.0,
                };
                let waves = group.waves(&reading);
                let fits_hints = self.hints != Hints::default()
                    && waves.count > 0
                    && self.hints.count.is_none_or(|count| count == waves.count)
                    && self.hints.allows(waves.frequency);
                // Where the mode changes, a hint may be about another, and only breaks ties.
                let is_hinted = fits_hints && partner.is_none() && (is_alone || fit > best - 3.0);
                let strengths = if partner.is_some() { 0.5 } else { 1.0 } * own.strengths;
                reading.probability = self.prior(group, &mut reading, partner)
                    + fit
                    + strengths
                    + HINT * f64::from(is_hinted);
                readings.push(reading);
            }
        }
        let total = normalise(&mut readings);
        (readings, total)
    }

    /// Gives each group its readings. The gauges' delays follow from the leading group's, and so each
    /// of its readings makes the other groups more or less likely.
    pub(super) fn read(&self, groups: &mut [Group]) {
        let Some(leading) = groups.first() else { return };
        let is_alone = groups[1..].iter().all(|group| group.partner.is_some());
        let (mut first, _) = self.weigh(leading, None, None, is_alone);
        let mut order = Vec::from_iter(0..first.len());
        order.sort_by(|&a, &b| first[b].probability.total_cmp(&first[a].probability));
        order.truncate(if groups.len() > 1 { FOLLOWED } else { 0 });
        order.retain(|&index| first[index].probability > 1e-5);
        let given = |&index: &usize| {
            let delays = leading
                .evidence
                .delays(&leading.evidence.candidates[first[index].candidate], self.gauges);
            let (mut all, mut support) = (vec![vec![first[index]]], 0.0);
            for (place, group) in groups.iter().enumerate().skip(1) {
                let partner = group.partner.map(|(other, independence)| {
                    let theirs = likeliest(&all[other]);
                    // There is room for one family beside it.
                    let is_rival = |(earlier, readings): (&Group, &Vec<Reading>)| {
                        let shares_rows = earlier.rows.iter().any(|rows| {
                            rows.contains(&group.rows[0].start.midpoint(group.rows[0].end))
                        });
                        earlier.partner.is_some()
                            && shares_rows
                            && !likeliest(readings).is_modulation
                    };
                    let is_crowded = groups.iter().zip(&all).any(is_rival);
                    (
                        if is_crowded { Motion::Uneven } else { theirs.motion },
                        groups[other].waves(theirs),
                        independence,
                    )
                });
                let (readings, total) = self.weigh(group, Some(&delays), partner, false);
                support += if place <= WITNESSES { total } else { 0.0 };
                all.push(readings);
            }
            (all, support)
        };
        let worlds: Vec<_> = order.par_iter().map(given).collect();
        // Readings that were not followed are given the support of the average one.
        let most = worlds.iter().map(|world| world.1).fold(f64::NEG_INFINITY, f64::max);
        let usual = if worlds.is_empty() {
            0.0
        } else {
            crate::number::median(worlds.iter().map(|world| world.1 - most))
        };
        for (index, reading) in first.iter_mut().enumerate() {
            let world = order.iter().position(|&known| known == index);
            reading.probability = reading.probability.ln()
                + world.map_or(usual, |world| worlds[world].1 - most).max(-8.0);
        }
        normalise(&mut first);
        let followed: f64 = order.iter().map(|&index| first[index].probability).sum();
        for (place, group) in groups.iter_mut().enumerate().skip(1) {
            // A reading keeps the role that it has in the likeliest world.
            let weight = |world: &usize| first[order[*world]].probability / followed;
            let likeliest =
                (0..worlds.len()).max_by(|a, b| weight(a).total_cmp(&weight(b))).unwrap_or(0);
            group.readings = worlds[likeliest].0[place].clone();
            for (index, reading) in group.readings.iter_mut().enumerate() {
                reading.probability = (0..worlds.len())
                    .map(|world| weight(&world) * worlds[world].0[place][index].probability)
                    .sum();
            }
        }
        groups[0].readings = first;
        for group in groups {
            group.readings.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            group.prefer_waves();
        }
    }
}

fn likeliest(readings: &[Reading]) -> &Reading {
    readings
        .iter()
        .max_by(|a, b| a.probability.total_cmp(&b.probability))
        .expect("there is a reading")
}

/// Turns logs of odds into probabilities, and returns the log of their sum.
fn normalise(readings: &mut [Reading]) -> f64 {
    let best = readings.iter().map(|reading| reading.probability).fold(f64::NEG_INFINITY, f64::max);
    let total =
        best + readings.iter().map(|reading| (reading.probability - best).exp()).sum::<f64>().ln();
    readings
        .iter_mut()
        .for_each(|reading| reading.probability = (reading.probability - total).exp());
    total
}
