//! How `analyze` does on the firings of `stand.rs`.

use std::f64::consts::PI;

use cheap2rich::analysis::{Analysis, Options, Phase, analyze};
use rayon::prelude::*;

use crate::stand::{Firing, Train};

/// How alike two counts that differ by `gap` look to gauges at these angles, from 0 to 1.
pub fn likeness(degrees: &[f64], gap: i32) -> f64 {
    let [sin, cos] = [f64::sin, f64::cos].map(|part| {
        degrees.iter().map(|angle| part(f64::from(gap) * angle.to_radians())).sum::<f64>()
    });
    sin.hypot(cos) / degrees.len() as f64
}

impl Firing {
    /// Whether no pulsing, and no other count up to 8 at a possible speed, gives the working gauges
    /// nearly the same phases as a train does.
    pub fn is_identifiable(&self, options: &Options) -> bool {
        let working = self.gauges.iter().filter(|gauge| gauge.dies_at > self.duration);
        let degrees = Vec::from_iter(working.map(|gauge| gauge.degrees));
        self.trains.iter().all(|Train { count, frequency, .. }| {
            let of_cj = |other: i32| {
                PI * self.diameter * frequency * f64::from(count.abs().max(1))
                    / f64::from(other.abs())
                    / self.cj_speed
            };
            let is_possible = |&other: &i32| {
                other == 0 || options.cj_speed.is_none() || (0.3..1.1).contains(&of_cj(other))
            };
            (-8..=8)
                .filter(|other| other != count)
                .filter(is_possible)
                .all(|other| likeness(&degrees, other - count) < 0.97)
        })
    }

    /// The trains that run, each time that they change, with when that is.
    fn history(&self) -> Vec<(f64, Vec<&Train>)> {
        let mut starts = Vec::from_iter(
            self.trains
                .iter()
                .map(|train| train.during[0].max(0.0))
                .filter(|&start| start < self.duration),
        );
        starts.dedup();
        let running = |start: f64| {
            self.trains
                .iter()
                .filter(|train| (train.during[0]..train.during[1]).contains(&start))
                .collect()
        };
        starts.into_iter().map(|start| (start, running(start))).collect()
    }

    /// If the timeline has the right trains in the right order, each within 3% of its frequency, the
    /// revolutions by which it misses the worst change.
    pub fn judge(&self, found: &Analysis) -> Option<f64> {
        let stretches = Vec::from_iter(
            found
                .timeline
                .iter()
                .filter(|stretch| matches!(stretch.phase, Phase::Steady | Phase::Pulsing)),
        );
        let history = self.history();
        let miss =
            |(stretch, (start, trains)): (&&cheap2rich::analysis::Stretch, &(f64, Vec<&Train>))| {
                let counts = stretch.modes.iter().map(|&mode| {
                    found.modes[mode].count as i32 * found.modes[mode].frequency.signum() as i32
                });
                let read = Vec::from_iter(
                    counts
                        .zip(stretch.frequencies.iter().copied())
                        .chain(stretch.pulse_frequency.map(|frequency| (0, frequency))),
                );
                let is_read = |train: &&Train| {
                    read.iter().any(|(count, frequency)| {
                        *count == train.count
                            && (frequency.abs() / train.frequency - 1.0).abs() < 0.03
                    })
                };
                (read.len() == trains.len() && trains.iter().all(is_read))
                    .then(|| (stretch.from - start).abs() * trains[0].frequency)
            };
        let misses: Option<Vec<f64>> = stretches.iter().zip(&history).map(miss).collect();
        misses
            .filter(|_| stretches.len() == history.len())
            .map(|misses| misses.into_iter().skip(1).fold(0.0, f64::max))
    }
}

/// How `analyze` did on one firing.
pub struct Outcome {
    pub firing: Firing,
    pub is_identifiable: bool,
    pub is_ambiguous: bool,
    /// From [`Firing::judge`].
    pub miss: Option<f64>,
}

/// Analyses some firings, with or without their diameter and Chapman–Jouguet speed.
pub fn outcomes(seeds: std::ops::Range<u64>, knows_speeds: bool) -> Vec<Outcome> {
    let of = |seed: u64| {
        let firing = Firing::random(seed);
        let options = if knows_speeds { firing.options() } else { Options::default() };
        let found = analyze(&firing.log(), &options).unwrap();
        Outcome {
            is_identifiable: firing.is_identifiable(&options),
            is_ambiguous: found.ambiguous,
            miss: firing.judge(&found),
            firing,
        }
    };
    seeds.into_par_iter().map(of).collect()
}

/// Counts of firings.
#[derive(Debug, Default)]
pub struct Score {
    pub all: usize,
    pub identifiable: usize,
    /// Of the identifiable: those read rightly, and those of them that are marked ambiguous.
    pub right: usize,
    pub right_but_ambiguous: usize,
    /// Of all: those read wrongly, and not marked.
    pub confidently_wrong: usize,
    /// In revolutions, among those read rightly.
    pub worst_change: f64,
}

impl<'a> FromIterator<&'a Outcome> for Score {
    fn from_iter<T: IntoIterator<Item = &'a Outcome>>(outcomes: T) -> Self {
        let mut score = Self::default();
        for &Outcome { is_identifiable, is_ambiguous, miss, .. } in outcomes {
            let is_right = is_identifiable && miss.is_some();
            score.all += 1;
            score.identifiable += usize::from(is_identifiable);
            score.right += usize::from(is_right);
            score.right_but_ambiguous += usize::from(is_right && is_ambiguous);
            score.confidently_wrong += usize::from(miss.is_none() && !is_ambiguous);
            score.worst_change = score.worst_change.max(miss.unwrap_or(0.0));
        }
        score
    }
}
