//! What a reader must know beside the findings, and the doubts that no one family carries.

use std::f64::consts::TAU;

use super::account::Account;
use super::evidence::Motion;
use super::group::{Group, Reading};
use super::{Analysis, Gauge, Hints, Mode, Phase};
use crate::number::{bounds, figure};

/// Something with this probability puts the findings in doubt.
const CREDIBLE: f64 = 0.1;
/// So does a periodic part that no family explains, with this share of the leading one's energy.
const STRONG: f64 = 0.4;

/// A modulation has less than this share of its waves' power.
const RIVALLING: f64 = 0.5;
/// A log with fewer cycles than this leaves their frequency in doubt.
const FEW_CYCLES: f64 = 4.0;

impl Account<'_> {
    /// `shown` are the families in the timeline, strongest first. `unproven` is the period of a
    /// strong line that could not be followed.
    pub(super) fn add_notes(
        &self,
        analysis: &mut Analysis,
        shown: &[usize],
        unproven: Option<f64>,
    ) {
        let doubts = [
            self.radians(),
            self.impossible_speed(shown),
            self.unnamed(shown),
            self.possible_opposed(),
            self.brief(shown),
            unproven.map(|period| format!("There is a strong line at {}. The log is too short to show whether waves make it, or a resonance.", self.hertz(period))),
        ];
        if doubts[0].is_some() {
            analysis.modes.iter_mut().for_each(|mode| mode.ambiguous = true);
        }
        analysis.ambiguous |= doubts.iter().any(Option::is_some);
        let remarks = [
            self.without_waves(analysis).filter(|_| !analysis.ambiguous),
            self.one_gauge(analysis),
            self.unused_hints(analysis),
            self.suspected_delays(analysis, shown),
            self.hum(),
        ];
        let listing = |has: fn(&Gauge) -> bool, words: &str| {
            let sensors = Vec::from_iter(
                (0..analysis.gauges.len()).filter(|&sensor| has(&analysis.gauges[sensor])),
            );
            (!sensors.is_empty()).then(|| format!("{words}: {}.", self.log.listing(&sensors)))
        };
        let faults = [
            listing(|gauge| gauge.inverted, "Wired with the wrong sign, and read the other way up"),
            listing(
                |gauge| gauge.delay.is_some_and(|delay| delay > 0.0),
                "Later than the other gauges, or not at the angle that was given",
            ),
            listing(
                |gauge| !gauge.silent.is_empty(),
                "Dead for some or all of the firing, and left out there",
            ),
            listing(|gauge| gauge.clipped, "Clipped, and left out of the profiles and peaks"),
            listing(|gauge| gauge.glitches > 0, "Readings far outside the rest are left out"),
        ];
        analysis.notes.extend(doubts.into_iter().chain(remarks).chain(faults).flatten());
    }

    fn radians(&self) -> Option<String> {
        let [least, most] = bounds(
            self.log
                .angles()
                .degrees()
                .iter()
                .map(|angle| super::timing::wrapped(angle / 360.0) * 360.0),
        );
        (least < most && most.max(-least) <= TAU).then(|| format!("The gauges all lie within {}° of one another. Check the angles: they are degrees, not radians.", figure(most - least)))
    }

    fn impossible_speed(&self, shown: &[usize]) -> Option<String> {
        shown.iter().map(|&family| &self.families[family]).find_map(|family| {
            let waves = family.waves();
            let cause = match family.is_pulsing() || self.speedometer.is_possible(waves.frequency) {
                false => format!("The log reads as {waves}, but they would run at {} m/s, which no detonation here can", figure(self.speedometer.speed(waves.frequency)?)),
                true if family.rivals(self.speedometer, 1.0).impossible > CREDIBLE => "Waves at an impossible speed would fit the gauges better".to_owned(),
                true => return None,
            };
            Some(format!("{cause}. Check the time's unit, the diameter, the Chapman–Jouguet speed, and that the angles are degrees and in the columns' order."))
        })
    }

    /// A strong component that is in no stretch, or is put down to modulation.
    fn unnamed(&self, shown: &[usize]) -> Option<String> {
        let energy = |&member: &usize| self.components[member].energy();
        let is_shown = |group: &&Group| {
            shown
                .iter()
                .flat_map(|&family| &self.families[family].groups)
                .any(|known| std::ptr::eq(*known, *group))
        };
        let (named, mut unnamed): (Vec<_>, Vec<_>) = self.groups.iter().partition(is_shown);
        // A modulation that goes round with the waves is explained, unless it has fronts of its own or
        // rivals them.
        let power = |group: &Group| self.components[group.members[0]].track.power();
        unnamed.retain(|group| {
            let is_slight = |(partner, independence): (usize, f64)| {
                independence < 1.5 && power(group) < RIVALLING * power(&self.groups[partner])
            };
            let Reading { is_modulation, motion, .. } = group.readings[0];
            !(is_modulation
                && matches!(motion, Motion::Waves(_))
                && group.partner.is_some_and(is_slight))
        });
        let [known, rest] = [&named, &unnamed]
            .map(|groups| groups.iter().flat_map(|group| &group.members).map(energy).sum::<f64>());
        // A ring of faint ripples has nothing else, and is no puzzle.
        let is_ripple =
            named.is_empty() && unnamed.iter().all(|group| group.readings[0].is_modulation);
        let first = unnamed.first().filter(|_| rest > STRONG * known && !is_ripple)?;
        Some(format!(
            "Strong oscillations near {} fit no steady waves. The engine may change faster than the gauges can follow.",
            self.hertz(first.evidence.period)
        ))
    }

    fn possible_opposed(&self) -> Option<String> {
        self.groups
            .iter()
            .filter(|group| group.readings[0].is_modulation && group.partner.is_some())
            .find_map(|group| {
                let families = || group.readings.iter().filter(|reading| !reading.is_modulation);
                let waves = group.waves(families().next()?);
                (families().map(|reading| reading.probability).sum::<f64>() > CREDIBLE).then(|| {
                    format!(
                        "A weaker line at {} is read as a modulation, but may be {waves}.",
                        self.hertz(group.evidence.period)
                    )
                })
            })
    }

    fn brief(&self, shown: &[usize]) -> Option<String> {
        let cycles = self.families[*shown.first()?].components[0].0.track.cycles();
        (cycles < FEW_CYCLES).then(|| format!("Fronts pass only {cycles:.1} times, so their frequency may be a tenth off. A longer log would settle it."))
    }

    fn without_waves(&self, analysis: &Analysis) -> Option<String> {
        let phases = Vec::from_iter(analysis.timeline.iter().map(|stretch| stretch.phase));
        let words = match phases[..] {
            [Phase::Quiet] => {
                "The gauges read only noise, at one level throughout: the engine did not light."
            }
            [Phase::Unsteady] => {
                "Nothing repeats, and the level of the fluctuations does not change. The engine may burn without waves throughout; rows from before ignition would tell."
            }
            _ if phases.iter().all(|phase| matches!(phase, Phase::Quiet | Phase::Unsteady)) => {
                "The engine lit, and burned without waves."
            }
            _ => return None,
        };
        Some(words.to_owned())
    }

    fn one_gauge(&self, analysis: &Analysis) -> Option<String> {
        let group = self.groups.first().filter(|group| {
            group.evidence.gauges.len() == 1
                && self.options.hints.count.is_none()
                && analysis.timeline.iter().any(|stretch| stretch.ambiguous)
        })?;
        Some(format!(
            "One gauge shows that fronts pass at {}, but not how many waves make them or which way they go. Give `count` and `direction`.",
            self.hertz(group.evidence.period)
        ))
    }

    fn unused_hints(&self, analysis: &Analysis) -> Option<String> {
        let hints = self.options.hints;
        let fits = |mode: &Mode| {
            hints.count.is_none_or(|count| count == mode.count) && hints.allows(mode.frequency)
        };
        (hints != Hints::default() && !analysis.modes.iter().any(fits)).then(|| "No family can be read with the count and direction that were given, so they were not used.".to_owned())
    }

    fn suspected_delays(&self, analysis: &Analysis, shown: &[usize]) -> Option<String> {
        let timing = &self.families[*shown.first()?].groups[0].candidate().timing;
        (timing.in_step < 0.5 && analysis.gauges.iter().all(|gauge| gauge.delay.is_none())).then(|| "No count fits the times at which fronts arrive, unless some gauges are late or misplaced. Check the angles, and give known delays with `delay`.".to_owned())
    }

    fn hum(&self) -> Option<String> {
        let hum = self.components.iter().find(|component| component.is_background)?;
        Some(format!(
            "Mains hum, or another slow oscillation, at {} is left out.",
            self.hertz(hum.track.period())
        ))
    }

    fn hertz(&self, period: f64) -> String {
        let unit = if self.log.interval().is_some() { "Hz" } else { "cycles a row" };
        format!("{} {unit}", figure((period * self.interval()).recip()))
    }
}
