//! Finding a process for a log: terms are proposed from what is left unexplained, and the most
//! likely is kept, until another no longer pays.

mod proposals;
mod refine;

use rayon::prelude::*;

use super::findings::{self, Findings};
use super::fronts::front_evidence;
use super::likelihood::Likelihood;
use super::{Motion, Process, Start, Term, TrainingLog};
use crate::analysis::Hints;

const MAX_TERMS: usize = 5;
/// A term with less variance than this is dropped.
const NEGLIGIBLE: f64 = 2e-4;
/// Evaluations of the likelihood for each proposal, and then for the best.
const SCREENING: usize = 24;
const POLISH: usize = 120;
/// The gain in log-likelihood that a term must bring: this much, and this share of the readings.
const WORTH: (f64, f64) = (20.0, 0.004);
/// Within these gaps of log-likelihood from the best, the fronts are asked about a fit, and in the
/// end it is reported as a rival.
const CLOSE_CALL: f64 = 8.0;
const TIE: f64 = 1.0;
/// Waves are the best of many counts and speeds, so they must beat a stationary pattern by this much.
const STATIONARY_BONUS: f64 = 6.0;
/// Fits a process for a reconstruction on `cells` cells, and names the waves in it.
pub(crate) fn fit(log: &TrainingLog, cells: usize, start: &Start) -> (Process, Findings) {
    let top = Process::top_for(cells);
    let mut search = Search {
        log,
        likelihood: Likelihood::new(log, &log.bridged(), top),
        top,
        front_speed: None,
        known_speeds: start.speeds(),
    };
    let (first, rivals) = match start {
        Start::Search(hints) => search.leading_waves(*hints),
        _ => (search.refine(&search.known(start), SCREENING + 2 * POLISH), Vec::new()),
    };
    let mut process = search.reconsider(search.grow(first, start.waves().len().max(1)));
    if log.gap_share() > 0.0 {
        search.likelihood = Likelihood::new(log, &log.imputed(&process), top);
        process = search.refine(&process, POLISH).0;
    }
    let findings = findings::name_waves(&mut process, &rivals, log, start);
    (process, findings)
}

struct Search<'a> {
    log: &'a TrainingLog,
    likelihood: Likelihood,
    top: usize,
    /// The first term's speed by the arrival of its fronts, where they were asked.
    front_speed: Option<f64>,
    /// The first terms' speeds, where the analysis has measured them.
    known_speeds: Vec<f64>,
}

impl Search<'_> {
    fn rows(&self) -> f64 {
        self.likelihood.rows as f64
    }

    /// The best fit of one family of waves over gas that oscillates, and the families that tie with it.
    fn leading_waves(&mut self, hints: Hints) -> ((Process, f64), Vec<Term>) {
        let mut fits = self.best_of(self.first_guesses(hints), 4);
        let best = fits[0].1;
        let bonus = |process: &Process| {
            STATIONARY_BONUS * f64::from(process.terms[0].motion == Motion::Stationary)
        };
        fits.retain(|(process, loss)| loss - bonus(process) <= best + CLOSE_CALL);

        let ask_fronts = fits.len() > 1 && self.likelihood.segments == 1;
        let judge = |(process, loss): (Process, f64)| {
            let Term { count, speed, motion, .. } = process.terms[0];
            let passes = motion == Motion::Drifting
                && findings::is_seen_passing(speed * count as f64, self.rows());
            let fronts = (ask_fronts && passes).then(|| {
                front_evidence(self.log.stretches[0].view(), &self.log.angles, count, speed)
            });
            (
                loss - bonus(&process) - fronts.map_or(0.0, |(evidence, _)| evidence),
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

    /// Adds terms while they pay. The first `given` stay, however weak.
    fn grow(&self, (mut process, mut loss): (Process, f64), given: usize) -> (Process, f64) {
        let readings =
            self.rows() * (self.likelihood.segments * self.likelihood.angles.len()) as f64;
        while process.terms.len() < MAX_TERMS {
            let leading = process.terms[0];
            let mut fits = self.best_of(self.additions(&process), 2).into_iter();
            let is_sound = |(fit, _): &(Process, f64)| {
                fit.terms[given..].iter().all(|term| self.speed_as_alias(term, &leading).is_none())
            };
            let Some((larger, smaller_loss)) = fits.find(is_sound) else { break };
            if loss - smaller_loss < WORTH.0 + WORTH.1 * readings {
                break;
            }
            (process, loss) = (larger, smaller_loss);
        }
        let added = process.terms.split_off(given);
        process.terms.extend(added.into_iter().filter(|term| term.variance > NEGLIGIBLE));
        (process, loss)
    }

    /// A pattern that seemed stationary may prove to drift slowly, once other terms explain the rest.
    fn reconsider(&self, (process, loss): (Process, f64)) -> Process {
        let first = process.terms[0];
        if first.motion != Motion::Stationary || process.terms.len() <= 2 {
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

    /// Tries every start briefly and polishes the `finalists` best, which it returns best first.
    fn best_of(&self, mut starts: Vec<Process>, finalists: usize) -> Vec<(Process, f64)> {
        let ranked = |starts: &[Process], evaluations| {
            let mut fits: Vec<_> =
                starts.par_iter().map(|start| self.refine(start, evaluations)).collect();
            fits.sort_by(|a, b| a.1.total_cmp(&b.1));
            fits
        };
        starts = ranked(&starts, SCREENING)
            .into_iter()
            .take(finalists)
            .map(|(process, _)| process)
            .collect();
        ranked(&starts, POLISH)
    }
}
