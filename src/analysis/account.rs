//! Putting the families, the timeline and the gauges together, in the log's own units.

use super::component::Component;
use super::evidence::Motion;
use super::families::Family;
use super::group::Group;
use super::prior::Speedometer;
use super::search;
use super::signal::Signal;
use super::timeline::{self, Span};
use super::track::SHORT_LOG;
use super::{Analysis, Gauge, Lap, Options, Phase, Spectra, Stretch, health, laps, whole_ring};
use crate::number::mean;
use crate::ring::Sensors;

/// Delays follow from a reading, and are given if it is at least this probable.
const LIKELY: f64 = 0.85;

/// All that has been worked out about a log.
pub(super) struct Account<'a> {
    pub log: &'a Sensors,
    pub options: &'a Options,
    pub speedometer: Speedometer,
    /// Every column; those that were searched, without hum; and what the components leave of those.
    pub whole: &'a Signal,
    pub signal: &'a Signal,
    pub residual: &'a Signal,
    pub components: &'a [Component],
    pub groups: &'a [Group],
    pub families: &'a [Family<'a>],
}

pub(super) fn time_at(log: &Sensors, row: f64) -> f64 {
    log.times().zip(log.interval()).map_or(row, |(times, step)| times[0] + step * row)
}

impl Account<'_> {
    pub(super) fn interval(&self) -> f64 {
        self.log.interval().unwrap_or(1.0)
    }

    /// Wavenumbers up to `top` are drawn.
    pub(super) fn analysis(&self, top: i32) -> Analysis {
        let unproven =
            self.families.is_empty().then(|| search::unproven_line(self.residual)).flatten();
        let spans = timeline::spans(self.families, self.signal, unproven.is_some());
        let mut shown = Vec::from_iter(
            (0..self.families.len())
                .filter(|family| spans.iter().any(|span| span.families.contains(family))),
        );
        let energy = |&family: &usize| self.families[family].energy(&(0..usize::MAX));
        shown.sort_by(|a, b| energy(b).total_cmp(&energy(a)));
        let leading = shown.first().map(|&family| &self.families[family]);
        let rotating = Vec::from_iter(
            shown.iter().copied().filter(|&family| !self.families[family].is_pulsing()),
        );
        let period = leading.map(|family| family.groups[0].evidence.period);
        let loudest = spans.iter().max_by_key(|span| (span.phase != Phase::Quiet, span.rows.len()));
        let active = leading
            .map(|family| &family.components[0].0.track.rows)
            .or(loudest.map(|span| &span.rows))
            .filter(|rows| rows.len() >= super::MIN_ROWS)
            .cloned()
            .unwrap_or(0..self.log.rows());

        let mut gauges = health::screen(self.log, self.whole);
        let families = Vec::from_iter(shown.iter().map(|&family| &self.families[family]));
        health::mark_silence(&mut gauges, &families, self.whole, self.signal);
        // Fronts that meet in fixed places shape the spectrum as a mount would.
        if leading.is_none_or(|family| {
            matches!(family.components[0].1.motion, Motion::Waves(_) | Motion::Pulsing)
        }) {
            health::mark_ringing(&mut gauges, self.whole, &active, period, self.interval());
        }
        if let Some(leading) = leading {
            let is_sure = leading.rivals(self.speedometer, 1.0).probability > LIKELY
                && leading.components[0].0.track.knots.len() >= SHORT_LOG
                && (leading.is_pulsing()
                    || self.speedometer.is_possible(leading.waves().frequency));
            health::mark_timing(&mut gauges, leading, is_sure, self.signal, self.interval());
        }
        let is_clipped = Vec::from_iter(gauges.iter().map(|gauge: &Gauge| gauge.clipped));
        let mut analysis = Analysis {
            modes: rotating
                .iter()
                .map(|&family| {
                    self.families[family].mode(
                        self.signal,
                        self.speedometer,
                        self.interval(),
                        &is_clipped,
                    )
                })
                .collect(),
            unexplained: self.unexplained(&spans, period),
            gauges,
            interval: self.log.interval(),
            spectra: Spectra::of(
                self.signal,
                period,
                active,
                if self.whole.columns.len() > 18 { top } else { 8 },
                self.interval(),
                |row| time_at(self.log, row),
            ),
            ..Analysis::default()
        };
        spans.iter().for_each(|span| self.add_stretch(&mut analysis, span, &rotating));
        for (index, mode) in analysis.modes.iter_mut().enumerate() {
            mode.laps = laps::statistics(analysis.laps.iter().filter(|lap| lap.mode == index));
            let (family, track) = (
                &self.families[rotating[index]],
                &self.families[rotating[index]].components[0].0.track,
            );
            let middle = track.rows.start.midpoint(track.rows.end);
            let is_alone =
                spans.iter().any(|span| span.rows.contains(&middle) && span.families.len() == 1);
            mode.galloping = is_alone.then(|| family.galloping(self.signal)).flatten();
        }
        analysis.events = timeline::events(&analysis.timeline);
        whole_ring::add_standing(&mut analysis, self.log);
        self.add_notes(&mut analysis, &shown, unproven.map(|line| line.frequency.recip()));
        analysis.ambiguous |= analysis.timeline.iter().any(|stretch| stretch.ambiguous);
        analysis
    }

    /// `rotating` gives each mode's family.
    fn add_stretch(
        &self,
        analysis: &mut Analysis,
        Span { rows, phase, families }: &Span,
        rotating: &[usize],
    ) {
        let frequency = |family: &Family| family.waves_in(rows).frequency / self.interval();
        let modes = Vec::from_iter(
            families.iter().filter_map(|family| rotating.iter().position(|known| known == family)),
        );
        let pulses = families
            .iter()
            .map(|&family| &self.families[family])
            .find(|family| family.is_pulsing());
        let doubts = pulses.map(|pulses| pulses.rivals(self.speedometer, self.interval()));
        let mut laps = Vec::new();
        // A mode whose speed is withheld has no laps beside those of one whose speed is given.
        let has_speeds = analysis.modes.iter().any(|mode| mode.speed.is_some());
        if let Some(&mode) =
            modes.first().filter(|&&mode| analysis.modes[mode].speed.is_some() == has_speeds)
        {
            let unit = self
                .speedometer
                .speed(1.0)
                .filter(|_| has_speeds)
                .unwrap_or(self.interval().recip());
            let measured = laps::measure(
                &self.families[rotating[mode]],
                mode,
                rows,
                self.signal,
                &analysis.gauges,
            );
            laps.extend(measured.into_iter().map(|lap| Lap {
                time: time_at(self.log, lap.time),
                speed: unit * lap.speed,
                ..lap
            }));
        }
        let rotating = modes.iter().map(|&mode| &self.families[rotating[mode]]);
        analysis.timeline.push(Stretch {
            phase: *phase,
            rows: rows.clone(),
            from: time_at(self.log, rows.start as f64),
            to: time_at(self.log, rows.end as f64),
            frequencies: rotating
                .chain(pulses.filter(|_| modes.is_empty()))
                .map(frequency)
                .collect(),
            pulse_frequency: pulses.map(frequency),
            ramp: laps::ramp(&laps),
            ambiguous: modes.iter().any(|&mode| analysis.modes[mode].ambiguous)
                || doubts.as_ref().is_some_and(|doubts| doubts.is_ambiguous),
            rivals: doubts.map(|doubts| doubts.rivals).unwrap_or_default(),
            modes,
            means: Default::default(),
        });
        analysis.laps.extend(laps);
    }

    fn unexplained(&self, spans: &[Span], period: Option<f64>) -> Option<f64> {
        let width = period.map_or(256, |period| (8.0 * period) as usize);
        let gauges =
            self.groups.first().map_or(Vec::from_iter(0..self.signal.columns.len()), |group| {
                group.evidence.gauges.clone()
            });
        let [left, all] = [self.residual, self.signal].map(|signal| {
            let of = |span: &Span| {
                let variances = signal.variances(span.rows.clone(), width);
                span.rows.len() as f64 * mean(gauges.iter().map(|&gauge| variances[gauge]))
            };
            spans.iter().filter(|span| span.phase != Phase::Quiet).map(of).sum::<f64>()
        });
        (all > 0.0).then(|| (left / all).min(1.0))
    }
}
