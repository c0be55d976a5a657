//! From each group's likeliest reading to families of waves, and the pulses.

use std::ops::Range;

use super::component::Component;
use super::evidence::Motion;
use super::group::{Group, Reading};
use super::prior::Speedometer;
use super::signal::Signal;
use super::{Alias, Explanation, Galloping, Mode, Rival};
use crate::number::{mean, median};

/// A reading is in doubt below this probability, and a rival is named above this one.
const SURE: f64 = 0.97;
const NAMED: f64 = 0.005;
/// A reading that the angles leave open is a tie above these odds.
const TIED: f64 = 0.05;
/// The probability that is allowed for [`Component::other_order`]. The waveforms cannot weigh it.
const OTHER_ORDER: f64 = 0.3;
/// Waves with one count and direction are one family within this ratio of speeds.
const SAME_SPEED: f64 = 1.25;
pub(super) const PROFILE_BINS: usize = 64;

/// Rotating waves, or pulses, wherever in the log they run.
pub(super) struct Family<'a> {
    /// The groups that show it, strongest first.
    pub groups: Vec<&'a Group>,
    pub components: Vec<(&'a Component, Reading)>,
    /// −1 for the weaker half of an opposed pair, which shares the other's components.
    pub way: f64,
    /// Its part of its components' variance.
    pub part: f64,
}

impl<'a> Family<'a> {
    /// Strongest first.
    pub(super) fn all(groups: &'a [Group], components: &'a [Component]) -> Vec<Self> {
        let mut families = Vec::<Self>::new();
        // Waves go all the way round, so what few of the working gauges see is something else.
        let is_general =
            |group: &&Group| 2 * group.evidence.gauges.len() >= groups[0].evidence.gauges.len();
        for group in
            groups.iter().filter(is_general).filter(|group| !group.readings[0].is_modulation)
        {
            let reading = group.readings[0];
            let halves = match reading.motion {
                Motion::Opposed(_, ratio) => [(1.0, 1.0), (-1.0, ratio * ratio)]
                    .map(|(way, part)| (way, part / (1.0 + ratio * ratio)))
                    .into(),
                _ => vec![(1.0, 1.0)],
            };
            for (way, part) in halves {
                let own = Self {
                    groups: vec![group],
                    components: group
                        .members
                        .iter()
                        .map(|&member| (&components[member], reading))
                        .collect(),
                    way,
                    part,
                };
                let is_same = |known: &&mut Self| {
                    let [known, own] = [known.waves(), own.waves()];
                    known.count == own.count
                        && (known.frequency / own.frequency).ln().abs() < SAME_SPEED.ln()
                };
                match families.iter_mut().find(is_same) {
                    // The two halves of a pair are measured only where they are one component.
                    Some(known) if known.way == own.way => {
                        known.groups.push(group);
                        known.components.extend(own.components);
                    }
                    Some(known) => {
                        known.groups.push(group);
                        known.components.extend(
                            own.components
                                .into_iter()
                                .map(|(component, reading)| (component, reading.mirrored())),
                        );
                    }
                    None => families.push(own),
                }
            }
        }
        families
    }

    /// In revolutions a row. Pulses have a count of 0.
    pub(super) fn waves(&self) -> Alias {
        self.waves_in(&(0..usize::MAX))
    }

    /// The same over some rows, if it runs in any of them.
    pub(super) fn waves_in(&self, rows: &Range<usize>) -> Alias {
        let (mut turns, mut length) = (0.0, 0.0);
        for (Component { track, .. }, reading) in &self.components {
            // The first and last frames feel what comes before and after.
            let trim = (track.knots.len() / 8).min(2);
            let [from, to] = [
                track.knots[trim].max(rows.start as f64),
                track.knots[track.knots.len() - 1 - trim].min(rows.end as f64),
            ];
            if to > from {
                turns += (to - from)
                    * reading
                        .waves((track.phase_at(to) - track.phase_at(from)) / (to - from))
                        .frequency;
                length += to - from;
            }
        }
        let whole = self.groups[0].waves(&self.components[0].1);
        Alias {
            frequency: self.way * if length > 0.0 { turns / length } else { whole.frequency },
            ..whole
        }
    }

    pub(super) fn is_pulsing(&self) -> bool {
        self.components[0].1.motion.wavenumber() == 0
    }

    /// Its variance at the mean gauge, times its rows among these.
    pub(super) fn energy(&self, rows: &Range<usize>) -> f64 {
        let of = |(component, _): &(&Component, Reading)| {
            let own = &component.track.rows;
            mean(component.variances())
                * (own.start.max(rows.start)..own.end.min(rows.end)).len() as f64
        };
        self.part * self.components.iter().map(of).sum::<f64>()
    }

    /// Its probability, and the other readings that are left open, in the log's units of time.
    pub(super) fn rivals(&self, speedometer: Speedometer, interval: f64) -> Doubts {
        let group = self.groups[0];
        let first = &group.readings[0];
        let (mut probability, mut rivals, mut impossible) = (0.0, Vec::<Rival>::new(), 0.0);
        let mut is_tied = false;
        let rival = |reading: &Reading| {
            let Alias { count, frequency } = group.waves(reading);
            match reading.motion {
                _ if reading.is_modulation => {
                    (Explanation::Modulation, 0, group.evidence.period.recip())
                }
                Motion::Waves(_) => (Explanation::Waves, count, frequency),
                Motion::Opposed(..) => (Explanation::Opposed, count, frequency.abs()),
                Motion::Pulsing | Motion::Uneven => (Explanation::Pulsing, count, frequency),
            }
        };
        for reading in &group.readings {
            let (kind, count, frequency) = rival(reading);
            let frequency_in_time = frequency / interval;
            // The fronts' strengths may rank readings that the angles cannot tell apart, but not settle them.
            let (own, counts) = (
                &group.evidence.candidates[reading.candidate],
                [reading, first].map(|own| own.motion.wavenumber()),
            );
            let fits_alike = matches!(reading.motion, Motion::Waves(_) | Motion::Pulsing)
                && !reading.is_modulation
                && counts[0] != counts[1]
                && group.evidence.cannot_tell(counts[0], counts[1])
                && reading.probability * (group.candidate().strengths - own.strengths).exp()
                    > TIED * first.probability;
            if (kind, count, frequency) == rival(first) {
                probability += reading.probability;
            } else if count > 0 && !speedometer.is_possible(frequency) {
                impossible += reading.probability;
            } else if let Some(known) = rivals.iter_mut().find(|known| {
                (known.kind, known.count, known.frequency) == (kind, count, frequency_in_time)
            }) {
                known.probability += reading.probability;
                is_tied |= fits_alike;
            } else if reading.probability > NAMED || fits_alike {
                rivals.push(Rival {
                    kind,
                    count,
                    frequency: frequency_in_time,
                    probability: reading.probability,
                });
                is_tied |= fits_alike;
            }
        }
        // The same speed with more waves that are unequal, or with fewer whose harmonic the mounts amplify.
        let (kind, count, frequency) = rival(first);
        let other = self.components[0].0.other_order.map(|order| order * count as f64);
        if let Some(other) = other
            .filter(|other| (other - other.round()).abs() < 1e-6 && kind != Explanation::Pulsing)
        {
            probability *= 1.0 - OTHER_ORDER;
            rivals.iter_mut().for_each(|rival| rival.probability *= 1.0 - OTHER_ORDER);
            rivals.push(Rival {
                kind,
                count: other.round() as usize,
                frequency: frequency / interval,
                probability: OTHER_ORDER,
            });
            rivals.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        }
        // Wrong angles look like uneven pulses, unless the whole ring has ruled out all else.
        let is_disorder = first.motion == Motion::Uneven && group.readings.len() > 1;
        Doubts {
            is_ambiguous: probability < SURE || is_tied || is_disorder,
            probability,
            rivals,
            impossible,
        }
    }

    pub(super) fn mode(
        &self,
        signal: &Signal,
        speedometer: Speedometer,
        interval: f64,
        is_clipped: &[bool],
    ) -> Mode {
        let (waves, group, (component, reading)) =
            (self.waves(), self.groups[0], self.components[0]);
        let Doubts { is_ambiguous, probability, rivals, .. } = self.rivals(speedometer, interval);
        let is_possible = speedometer.is_possible(waves.frequency);
        let count_is_open =
            rivals.iter().any(|rival| rival.count != waves.count && rival.probability > 1.0 - SURE);
        let speed = speedometer
            .speed(waves.frequency)
            .filter(|_| is_possible && !(signal.columns.len() == 1 && count_is_open));
        let passing = |count: usize, frequency: f64| (count as f64 * frequency).abs();
        let own = passing(waves.count, group.waves(&reading).frequency / interval);
        let (aliases, frame_rate_aliases) = rivals
            .iter()
            .filter(|rival| rival.kind == Explanation::Waves && is_ambiguous)
            .filter(|rival| {
                rival.frequency != group.waves(&reading).frequency / interval
                    || rival.count == waves.count
            })
            .map(|rival| Alias { count: rival.count, frequency: rival.frequency })
            .partition(|alias| (passing(alias.count, alias.frequency) / own - 1.0).abs() < 1e-6);
        let totals =
            signal.variances(component.track.rows.clone(), (8.0 * group.evidence.period) as usize);
        let variances = component.variances();
        Mode {
            count: waves.count,
            frequency: waves.frequency / interval,
            share: self.part
                * mean(
                    group
                        .evidence
                        .gauges
                        .iter()
                        .map(|&gauge| (variances[gauge] / totals[gauge]).min(1.0)),
                ),
            speed,
            cj_share: speed.zip(speedometer.cj_speed).map(|(speed, cj_speed)| speed / cj_speed),
            ambiguous: is_ambiguous || !is_possible,
            probability: Some(probability),
            rivals,
            aliases,
            frame_rate_aliases,
            galloping: None,
            laps: None,
            profile: self.profile(signal, is_clipped),
        }
    }

    /// `signal` must hold no other family at the time, whose fronts would be taken for this one's.
    pub(super) fn galloping(&self, signal: &Signal) -> Option<Galloping> {
        let (component, reading) = self.components[0];
        let passages = self.groups[0].evidence.passages(signal, &component.track);
        let (modulation, period) = super::passages::galloping(&passages, self.waves().count)?;
        (reading.skipped == 0).then_some(Galloping { modulation, period })
    }

    /// The gauges' mean waveform, with its front a quarter of the way along. Clipped gauges are left
    /// out, unless all are.
    fn profile(&self, signal: &Signal, is_clipped: &[bool]) -> Vec<f64> {
        let (evidence, (component, reading)) = (&self.groups[0].evidence, self.components[0]);
        let clips = |&gauge: &usize| is_clipped[signal.channels[gauge].sensor];
        let shown = || {
            evidence
                .gauges
                .iter()
                .zip(&evidence.fronts)
                .filter(|(gauge, _)| !clips(gauge) || evidence.gauges.iter().all(clips))
        };
        let scale = median(shown().map(|(&gauge, _)| signal.channels[gauge].scale));
        // Waves that skip backward between rows are seen in reverse.
        let way = if reading.skipped < 0 { -1.0 } else { 1.0 };
        let at = |bin: usize| {
            let value = |(&gauge, (front, sign)): (&usize, &(f64, f64))| {
                sign * f64::from(
                    component.value_at(gauge, front + way * bin as f64 / PROFILE_BINS as f64),
                )
            };
            scale * mean(shown().map(value))
        };
        let mut profile = Vec::from_iter((0..PROFILE_BINS).map(at));
        let step = |&bin: &usize| (profile[(bin + 2) % PROFILE_BINS] - profile[bin]).abs();
        let steepest = (0..PROFILE_BINS).max_by(|a, b| step(a).total_cmp(&step(b))).unwrap_or(0);
        profile.rotate_left((steepest + 1 + PROFILE_BINS * 3 / 4) % PROFILE_BINS);
        profile
    }
}

/// How sure a family's reading is.
pub(super) struct Doubts {
    pub is_ambiguous: bool,
    pub probability: f64,
    pub rivals: Vec<Rival>,
    /// The probability of other readings whose speed is impossible.
    pub impossible: f64,
}

impl Reading {
    fn mirrored(self) -> Self {
        Self { motion: Motion::Waves(-self.motion.wavenumber()), ..self }
    }
}
