//! Which of a process's terms are waves, and what the sensors cannot tell about them.

use std::f64::consts::TAU;

use super::{Filter, GainCache, Mode, Motion, Process, Start, Term, TrainingLog};
use crate::analysis::Alias;
use crate::ring::ReferenceFrame;

/// A family's harmonics hold at least this share of the log's variance, and this share of its term's.
const LEAST_SHARE: (f64, f64) = (0.08, 0.35);

/// An alias with lower odds than this is not hedged against.
const LEAST_ODDS: f64 = 0.05;

/// A family of waves.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Family {
    /// The number of waves.
    pub count: usize,
    /// One wave's revolutions per row past the sensors, positive toward larger angles.
    pub frequency: f64,
    /// Its share of the log's variance.
    pub share: f64,
    /// Other families that would explain the readings as well.
    pub aliases: Vec<Alias>,
    /// Its term in the process.
    #[serde(skip)]
    pub(crate) term: usize,
    /// The likelihood of each alias against its own, where an analysis has weighed them.
    #[serde(skip)]
    pub(crate) odds: Vec<f64>,
}

/// What a sensor log says about its engine.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Findings {
    /// The families of waves, strongest first. There may be none.
    pub families: Vec<Family>,
    /// The sensors' frame. `None` without waves.
    pub frame: Option<ReferenceFrame>,
    /// In the waves' frame, the revolutions per row at which fine structure drifts past. That is the
    /// wall, so the waves turn the other way.
    pub wall_frequency: Option<f64>,
    /// Pulses per row, where the log repeats but no one speed explains it.
    pub pulse_frequency: Option<f64>,
}

/// Whether a wave whose phase moves by `turn` a row shows most of a period in `rows`.
pub(super) fn is_seen_passing(turn: f64, rows: f64) -> bool {
    turn.abs() * rows > 0.75 * TAU
}

/// A term that may be a family of waves.
struct Candidate {
    index: usize,
    first_harmonic: Mode,
    /// The variance at the multiples of its count.
    harmonics: f64,
    is_strong: bool,
}

/// For each term and wavenumber, the variance of what the filter makes of the log.
fn estimated_powers(process: &Process, log: &TrainingLog) -> Vec<Vec<f64>> {
    let gains = GainCache::new(process, &log.angles);
    let mut powers = vec![vec![0.0; process.top + 1]; process.terms.len()];
    for stretch in &log.stretches {
        let mut filter = Filter::new(&gains, &log.live, 0);
        for readings in stretch.rows() {
            filter.push(&readings.to_vec());
            for (mode, parts) in gains.modes.iter().zip(filter.state(0).as_chunks::<2>().0) {
                powers[mode.term][mode.wavenumber] +=
                    0.5 * (parts[0] * parts[0] + parts[1] * parts[1]) / log.rows() as f64;
            }
        }
    }
    powers
}

/// Marks the terms that are waves, and describes them. `rivals` fit as well as the first term.
pub(super) fn name_waves(
    process: &mut Process,
    rivals: &[Term],
    log: &TrainingLog,
    start: &Start,
) -> Findings {
    let (hints, known, is_open) =
        (start.hints(), start.waves().len(), matches!(start, Start::Search(_)));
    let (angles, rows, top) = (log.live_angles(), log.stretches[0].nrows() as f64, process.top);
    let powers = estimated_powers(process, log);
    let describe = |(index, (term, powers)): (usize, (&Term, &Vec<f64>))| {
        // Unevenly spaced waves leave the likelihood no comb to find, so their pattern is counted.
        let peak = powers[1..].iter().copied().fold(0.0, f64::max);
        let leading = (1..=top).find(|&k| powers[k] >= 0.6 * peak).unwrap_or(1);
        let count = match hints.count {
            _ if index < known => term.count,
            Some(count) if index == 0 => count,
            _ if term.count > 1 && term.between < 0.3 => (term.count..=top)
                .step_by(term.count)
                .find(|&k| powers[k] >= 0.2 * peak)
                .unwrap_or(leading),
            _ => leading,
        };
        let harmonics: f64 = powers[count..].iter().step_by(count).sum();
        let is_strong = matches!(term.motion, Motion::Drifting | Motion::Stationary)
            && harmonics >= LEAST_SHARE.0
            && harmonics >= LEAST_SHARE.1 * powers[1..].iter().sum::<f64>();
        Candidate {
            index,
            first_harmonic: Term { motion: Motion::Drifting, ..*term }.modes(index, top)[count],
            harmonics,
            is_strong: index < known
                || (is_open && is_strong)
                || (index == 0 && hints.count.is_some()),
        }
    };
    let mut candidates: Vec<_> = process
        .terms
        .iter()
        .zip(&powers)
        .enumerate()
        .map(describe)
        .filter(|candidate| candidate.is_strong)
        .collect();
    if is_open {
        candidates.sort_by(|a, b| b.harmonics.total_cmp(&a.harmonics));
    }

    let passes = |mode: &Mode| {
        !is_open || (is_seen_passing(mode.turn, rows) && mode.turn.abs() > 2.0 * mode.decay)
    };
    let stands = |mode: &Mode| {
        2 * mode.wavenumber < angles.len() && mode.decay * rows.min(log.segment_rows as f64) < 10.0
    };
    let frame = [
        (ReferenceFrame::Wall, &passes as &dyn Fn(&Mode) -> bool),
        (ReferenceFrame::Waves, &stands),
    ]
    .into_iter()
    .find(|(_, fits)| candidates.iter().any(|candidate| fits(&candidate.first_harmonic)));
    candidates.retain(|candidate| frame.is_some_and(|(_, fits)| fits(&candidate.first_harmonic)));
    let frame = frame.map(|(frame, _)| frame);

    // A term that keeps pace with a family is more of that family.
    let total = process.noise + process.terms.iter().map(|term| term.variance).sum::<f64>();
    let mut families = Vec::new();
    for Candidate { index, first_harmonic, .. } in candidates {
        let own = process.terms[index];
        if !own.is_wave {
            let mut family = Family {
                count: first_harmonic.wavenumber,
                frequency: 0.0,
                share: 0.0,
                aliases: Vec::new(),
                term: index,
                odds: Vec::new(),
            };
            for term in process
                .terms
                .iter_mut()
                .filter(|term| !term.is_wave && term.keeps_pace_with(&own, log.segment_rows))
            {
                term.is_wave = true;
                family.share += term.variance / total;
                family.frequency += term.variance / total * term.speed / TAU;
            }
            families.push(Family { frequency: family.frequency / family.share, ..family });
        }
    }
    if let Some(leading) =
        families.first_mut().filter(|_| is_open && frame == Some(ReferenceFrame::Wall))
    {
        leading.aliases = leading.waves().lookalikes(&angles, hints, top);
        for rival in rivals.iter().filter(|rival| {
            leading.term == 0
                && rival.motion == Motion::Drifting
                && is_seen_passing(rival.speed * rival.count as f64, rows)
        }) {
            let is_alike = |count: usize, frequency: f64| {
                count == rival.count && frequency * rival.speed > 0.0
            };
            if !is_alike(leading.count, leading.frequency)
                && !leading.aliases.iter().any(|alias| is_alike(alias.count, alias.frequency))
            {
                leading.aliases.push(Alias { count: rival.count, frequency: rival.speed / TAU });
            }
        }
    }

    let drifts = |term: &&Term| {
        !term.is_wave
            && term.motion == Motion::Drifting
            && term.variance > LEAST_SHARE.0
            && term.speed.abs() * term.corner > 0.5 * term.decay
    };
    let wall = process.terms.iter().filter(drifts).max_by(|a, b| a.variance.total_cmp(&b.variance));
    let wall_frequency =
        wall.filter(|_| frame == Some(ReferenceFrame::Waves)).map(|term| term.speed / TAU);
    let pulses = process
        .terms
        .iter()
        .find(|term| term.motion == Motion::Pulsing && term.variance > LEAST_SHARE.0);
    Findings {
        families,
        frame,
        wall_frequency,
        pulse_frequency: pulses.map(|term| term.speed.abs() / TAU),
    }
}

impl Family {
    pub(crate) fn waves(&self) -> Alias {
        Alias { count: self.count, frequency: self.frequency }
    }

    /// The family and those of its aliases that an engine might well have, with their odds.
    pub(crate) fn possibilities(&self) -> Vec<(Alias, f64)> {
        let by_count = |alias: &Alias| {
            [1.0, 1.0, 1.0, 1.0, 1.0, 0.1, 0.1].get(alias.count).copied().unwrap_or(0.0)
        };
        let weighed = |(index, alias): (usize, &Alias)| {
            (*alias, by_count(alias) * self.odds.get(index).unwrap_or(&1.0))
        };
        let aliases =
            self.aliases.iter().enumerate().map(weighed).filter(|(_, odds)| *odds >= LEAST_ODDS);
        let all = Vec::from_iter(std::iter::once((self.waves(), 1.0)).chain(aliases));
        let total: f64 = all.iter().map(|(_, odds)| odds).sum();
        all.into_iter().map(|(alias, odds)| (alias, odds / total)).collect()
    }
}

impl Process {
    /// Shares each family's variance among its possibilities. The readings are explained as well as
    /// before, and between the sensors the estimate no longer bets on one of them.
    pub(crate) fn hedged(&self, findings: &Findings) -> Self {
        let mut hedged = self.clone();
        for family in &findings.families {
            let own = self.terms[family.term];
            let possibilities = family.possibilities();
            for (index, term) in self
                .terms
                .iter()
                .enumerate()
                .filter(|(_, term)| term.is_wave && term.speed * own.speed > 0.0)
            {
                hedged.terms[index].variance *= possibilities[0].1;
                hedged.terms.extend(possibilities[1..].iter().map(|(alias, odds)| {
                    let stretch = alias.count as f64 / family.count as f64;
                    Term {
                        count: alias.count,
                        speed: term.speed * alias.frequency / family.frequency,
                        variance: odds * term.variance,
                        corner: stretch * term.corner,
                        wander: term.wander / (stretch * stretch),
                        ..*term
                    }
                }));
            }
        }
        hedged
    }
}
