//! Components with one waveform, and the stronger ones that they run beside.

use super::Alias;
use super::component::Component;
use super::evidence::{Candidate, Evidence, Motion};
use super::harmonics::Excerpt;
use super::signal::Signal;
use super::track::{Track, live};
use super::waveform::{HARMONICS, Harmonics, Waveform, advanced, peak};
use crate::number::bounds;

/// Components with one waveform, at different times.
pub(super) struct Group {
    /// By their place among all components, strongest first.
    pub members: Vec<usize>,
    pub rows: Vec<std::ops::Range<usize>>,
    pub evidence: Evidence,
    /// An earlier and stronger group that runs at the same time, and the log of the odds that this one
    /// has fronts of its own, and is not that one's modulation.
    pub partner: Option<(usize, f64)>,
    /// Most probable first.
    pub readings: Vec<Reading>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    /// Its place in the group's [`Evidence::candidates`].
    pub candidate: usize,
    pub motion: Motion,
    /// The cycles that pass unseen between two rows.
    pub skipped: i32,
    /// Whether it is only a modulation of the group's partner.
    pub is_modulation: bool,
    pub probability: f64,
}

impl Reading {
    /// Its waves in revolutions a row, or its pulses a row, where the rows show this many cycles each.
    pub(super) fn waves(&self, passing: f64) -> Alias {
        let (count, passing) = (self.motion.wavenumber(), passing + f64::from(self.skipped));
        Alias {
            count: count.unsigned_abs() as usize,
            frequency: if count == 0 { passing.abs() } else { passing / f64::from(count) },
        }
    }
}

impl Group {
    pub(super) fn candidate(&self) -> &Candidate {
        &self.evidence.candidates[self.readings[0].candidate]
    }

    /// Waves that pass every gauge at once share their probability among counts and directions, and
    /// may together be likelier than pulses.
    pub(super) fn prefer_waves(&mut self) {
        let is_alias = |reading: &Reading| matches!(reading.motion, Motion::Waves(count) if self.evidence.cannot_tell(count, 0));
        let waves: f64 = self
            .readings
            .iter()
            .filter(|reading| is_alias(reading))
            .map(|reading| reading.probability)
            .sum();
        let first = self.readings[0];
        if first.motion.wavenumber() == 0
            && !first.is_modulation
            && (waves > first.probability || self.evidence.gauges.len() == 1)
        {
            let best = self.readings.iter().position(is_alias).unwrap_or(0);
            self.readings[..=best].rotate_right(1);
        }
    }

    pub(super) fn waves(&self, reading: &Reading) -> Alias {
        reading.waves(self.evidence.period.recip())
    }
}

/// Whether two tracks have one waveform at every gauge that both show, but for a common phase.
fn is_alike(one: &Track, other: &Track) -> bool {
    let gauges = one
        .waveforms
        .iter()
        .zip(&other.waveforms)
        .zip(live(&one.waveforms).into_iter().zip(live(&other.waveforms)));
    let cross = |((one, other), _): ((&Waveform, &Waveform), _)| -> Harmonics {
        let weights: [f64; HARMONICS] =
            std::array::from_fn(|h| one.coherence(h) * other.coherence(h) / (h + 1) as f64);
        let total = weights.iter().sum::<f64>() + f64::MIN_POSITIVE;
        std::array::from_fn(|h| {
            rustfft::num_complex::Complex::from_polar(
                weights[h] / total,
                (one.mean[h] * other.mean[h].conj()).arg(),
            )
        })
    };
    let crosses = Vec::from_iter(gauges.filter(|(_, (one, other))| *one && *other).map(cross));
    let turn =
        peak(&std::array::from_fn(|h| crosses.iter().map(|own| own[h]).sum()), 0.5, f64::INFINITY)
            .0;
    let likeness =
        crosses.iter().map(|own| advanced(own, turn).iter().map(|part| part.re).sum::<f64>());
    (one.period() / other.period()).ln().abs() < 0.1
        && (one.power() / other.power()).ln().abs() < 1.5
        && crate::number::quantile(likeness, 0.05) > 0.7
}

/// A wave's modulation has lines one passing frequency apart. Waves of their own have harmonics instead.
fn independence(track: &Track, partner: &Track, rest: &Signal) -> f64 {
    let excerpt =
        Excerpt::new(rest, &track.overlap(partner), bounds([track.period(), partner.period()]));
    let phases = Vec::from_iter(
        excerpt.rows.iter().map(|&row| [track.phase_at(row), partner.phase_at(row)]),
    );
    let power = |times: f64, shift: f64| {
        excerpt
            .amplitudes(phases.iter().map(|[own, theirs]| times * own + shift * theirs))
            .iter()
            .map(|own| own.norm_sqr())
            .sum::<f64>()
    };
    let floor = 0.02 * power(1.0, 0.0);
    let odds = 1.5 * ((power(2.0, 0.0) + floor) / (power(1.0, 1.0) + floor)).ln();
    // What keeps step with the partner is left over from subtracting it.
    let turns = [track, partner].map(|own| {
        own.phase_at(track.overlap(partner).end as f64)
            - own.phase_at(track.overlap(partner).start as f64)
    });
    let multiple = (turns[0] / turns[1]).round();
    let is_leftover =
        (turns[0] - multiple * turns[1]).abs() < 0.7 && track.power() < 0.1 * partner.power();
    if is_leftover { -5.0 } else { odds.clamp(-4.0, 4.0) }
}

/// Strongest over the whole log first. `residual` is what the components leave, and is left as it was.
pub(super) fn groups(
    components: &[Component],
    residual: &mut Signal,
    original: &Signal,
    top: i32,
    interval: Option<f64>,
) -> Vec<Group> {
    let track = |index: usize| &components[index].track;
    let mut order =
        Vec::from_iter((0..components.len()).filter(|&index| !components[index].is_background));
    order.sort_by(|&a, &b| components[b].energy().total_cmp(&components[a].energy()));
    let mut sets = Vec::<Vec<usize>>::new();
    for index in order {
        let is_home = |set: &&mut Vec<usize>| {
            is_alike(track(set[0]), track(index))
                && set.iter().all(|&known| {
                    4 * track(known).overlap(track(index)).len() < track(index).rows.len()
                })
        };
        match sets.iter_mut().find(is_home) {
            Some(set) => set.push(index),
            None => sets.push(vec![index]),
        }
    }
    let energy =
        |set: &Vec<usize>| set.iter().map(|&index| components[index].energy()).sum::<f64>();
    sets.sort_by(|a, b| energy(b).total_cmp(&energy(a)));

    let mut groups = Vec::<Group>::new();
    for members in sets {
        let own = &components[members[0]];
        let beside = groups
            .iter()
            .enumerate()
            .filter(|(_, group)| group.partner.is_none())
            .find_map(|(index, group)| {
                let shared = |&member: &usize| track(member).overlap(&own.track).len();
                let other = group.members.iter().copied().max_by_key(shared)?;
                // One mode's track may run a little way into the next, which is as strong.
                let least = if own.track.power() > 0.5 * track(other).power() { 0.7 } else { 0.5 };
                (group.members.iter().map(shared).sum::<usize>() as f64
                    > least * own.track.rows.len() as f64)
                    .then_some((index, &components[other]))
            });
        own.add_to(residual, 1.0);
        let evidence = Evidence::of(own, residual, top, interval, beside.is_none());
        own.add_to(residual, -1.0);
        let partner = beside.map(|(index, other)| {
            let mut rest = original.clone();
            other.add_to(&mut rest, -1.0);
            (index, independence(&own.track, &other.track, &rest))
        });
        let rows = members.iter().map(|&member| track(member).rows.clone()).collect();
        groups.push(Group { members, rows, evidence, partner, readings: Vec::new() });
    }
    groups
}
