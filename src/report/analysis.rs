//! The waves in a log, its timeline, and what was done to its gauges.

use super::{Page, Table};
use crate::analysis::{Alias, Analysis, Explanation, Gauge, Mode, Rival, Stretch};
use crate::number::figure;

const MAX_STRETCHES: usize = 100;
const MAX_GAUGES: usize = 16;
const MAX_RIVALS: usize = 5;

/// The sentence that names what sensors cannot tell from `waves`.
pub(super) fn ambiguity(waves: Alias, aliases: &[Alias]) -> Option<String> {
    let others = Vec::from_iter(aliases.iter().map(Alias::to_string)).join(" or ");
    let options = waves.settled_by(aliases).join(" and ");
    (!aliases.is_empty()).then(|| format!("ambiguous (aliasing): these sensors cannot tell {waves} from {others}; settle it with {options}"))
}

/// The same for rows that are too far apart. `remedy` names other options that could settle it.
pub(super) fn frame_rate_ambiguity(
    waves: Alias,
    aliases: &[Alias],
    per: &str,
    remedy: &str,
) -> Option<String> {
    let others =
        aliases.iter().map(|alias| format!("{alias} at {}", figure(alias.frequency.abs())));
    let mut remedies = waves.settled_by(aliases);
    remedies.extend([remedy, "a higher rate"].into_iter().filter(|remedy| !remedy.is_empty()));
    (!aliases.is_empty()).then(|| format!(
        "ambiguous (frame rate): rows this far apart cannot tell {waves} from {} revolutions a {per}; settle it with {}",
        Vec::from_iter(others).join(" or "),
        remedies.join(", or with ")
    ))
}

fn percent(share: f64) -> String {
    if share < 0.01 { "under 1%".to_owned() } else { format!("{:.0}%", (100.0 * share).min(99.0)) }
}

/// The sentence that sets a reading beside its rivals.
fn doubt(reading: &str, probability: Option<f64>, rivals: &[Rival], per: &str) -> String {
    let describe = |&Rival { kind, count, frequency, probability }: &Rival| {
        let pace = format!("{} a {per}", figure(frequency.abs()));
        let what = match kind {
            Explanation::Waves => format!("{} at {pace}", Alias { count, frequency }),
            Explanation::Opposed => format!("{count} each way at {pace}"),
            Explanation::Pulsing => format!("pulsing at {pace}"),
            Explanation::Modulation => "a modulation of the stronger waves".to_owned(),
        };
        format!("{what} ({})", percent(probability))
    };
    let own =
        probability.map_or(String::new(), |probability| format!(" ({})", percent(probability)));
    let mut others = Vec::from_iter(rivals.iter().take(MAX_RIVALS).map(describe));
    others.extend(
        (rivals.len() > MAX_RIVALS)
            .then(|| format!("{} less likely readings", rivals.len() - MAX_RIVALS)),
    );
    format!("ambiguous: {reading}{own} may instead be {}", others.join(", or "))
}

/// A table without the columns that are blank throughout.
fn filled(header: &[&str], rows: Vec<Vec<String>>) -> Table {
    let kept = Vec::from_iter(
        (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())),
    );
    let names = Vec::from_iter(kept.iter().map(|&column| header[column]));
    Table::new(
        &names,
        rows.iter().map(|row| kept.iter().map(|&column| row[column].clone()).collect()),
    )
}

fn optional(value: Option<f64>) -> String {
    value.map(figure).unwrap_or_default()
}

impl Page {
    /// Adds an analysis: its families, its doubts, its gauges, its timeline and its figures.
    pub fn analysis(&mut self, analysis: &Analysis) {
        let (per, time) =
            if analysis.interval.is_some() { ("second", "time (s)") } else { ("row", "row") };
        self.modes(analysis, per);
        self.doubts(analysis, per);
        analysis.notes.iter().for_each(|note| self.text(note));
        self.gauges(analysis, per);
        self.timeline(analysis, time);
        self.pictures(analysis, per, time);
    }

    fn modes(&mut self, analysis: &Analysis, per: &str) {
        let line = |mode: &Mode| {
            let way = ["standing", "toward larger angles", "toward smaller angles"]
                [usize::from(mode.frequency != 0.0) + usize::from(mode.frequency < 0.0)];
            let scatter =
                mode.laps.map(|laps| format!("{:.1}%", 100.0 * laps.speed_std / laps.speed));
            let peak =
                mode.laps.map(|laps| format!("{} ± {}", figure(laps.peak), figure(laps.peak_std)));
            let count = format!("{}{}", mode.count, if mode.ambiguous { "?" } else { "" });
            let share = format!("{:.0}%", 100.0 * mode.share);
            vec![
                count,
                way.to_owned(),
                figure(mode.frequency.abs()),
                share,
                optional(mode.speed),
                optional(mode.cj_share),
                scatter.unwrap_or_default(),
                peak.unwrap_or_default(),
            ]
        };
        let header = [
            "waves",
            "direction",
            &format!("revolutions a {per}"),
            "of the variance",
            "m/s",
            "of CJ",
            "speed scatter",
            "peak",
        ];
        let pulses = analysis.timeline.iter().find_map(|stretch| stretch.pulse_frequency);
        match (analysis.modes.is_empty(), pulses) {
            (true, Some(pulses)) => self.text(format!(
                "No waves go round. The engine pulses {} times a {per}.",
                figure(pulses)
            )),
            (true, None) => self.text("No waves were found."),
            (false, _) => self.table(filled(&header, analysis.modes.iter().map(line).collect())),
        }
        for (mode, galloping) in
            analysis.modes.iter().filter_map(|mode| Some((mode, mode.galloping?)))
        {
            self.text(format!(
                "Galloping: the lap time of {} swings by ±{:.1}% every {:.1} laps.",
                mode.waves(),
                100.0 * galloping.modulation,
                galloping.period
            ));
        }
        if let Some(share) =
            analysis.unexplained.filter(|_| !analysis.modes.is_empty() || pulses.is_some())
        {
            self.text(format!("Nothing periodic explains {:.0}% of the variance.", 100.0 * share));
        }
    }

    fn doubts(&mut self, analysis: &Analysis, per: &str) {
        for mode in analysis.modes.iter().filter(|mode| mode.ambiguous) {
            let has_speeds = if mode.cj_share.is_none() { "--diameter and --cj-speed" } else { "" };
            if mode.rivals.is_empty() {
                // A file of format 1 has only aliases.
                let sentences = [
                    ambiguity(mode.waves(), &mode.aliases),
                    frame_rate_ambiguity(mode.waves(), &mode.frame_rate_aliases, per, has_speeds),
                ];
                sentences.into_iter().flatten().for_each(|sentence| self.text(sentence));
                continue;
            }
            let others = Vec::from_iter(
                mode.rivals
                    .iter()
                    .map(|rival| Alias { count: rival.count, frequency: rival.frequency }),
            );
            let higher_rate = if mode.frame_rate_aliases.is_empty() { "" } else { "a higher rate" };
            let remedies = Vec::from_iter(
                mode.waves()
                    .settled_by(&others)
                    .into_iter()
                    .chain([has_speeds, higher_rate])
                    .filter(|remedy| !remedy.is_empty()),
            );
            let advice = if remedies.is_empty() {
                String::new()
            } else {
                format!("; these can settle it: {}", remedies.join(", "))
            };
            self.text(
                doubt(&mode.waves().to_string(), mode.probability, &mode.rivals, per) + &advice,
            );
        }
        if let Some(stretch) =
            analysis.timeline.iter().find(|stretch| stretch.ambiguous && !stretch.rivals.is_empty())
        {
            self.text(doubt("the pulsing", None, &stretch.rivals, per));
        }
    }

    fn gauges(&mut self, analysis: &Analysis, per: &str) {
        let is_remarkable = |gauge: &Gauge| {
            gauge.inverted
                || gauge.resonance.is_some()
                || gauge.delay.is_some_and(|delay| delay > 0.0)
        };
        let (scale, unit) =
            if analysis.interval.is_some() { (1e6, "delay (µs)") } else { (1.0, "delay (rows)") };
        let has_delays =
            analysis.gauges.iter().any(|gauge| gauge.delay.is_some_and(|delay| delay > 0.0));
        let line = |gauge: &Gauge| {
            vec![
                gauge.name.clone(),
                if gauge.inverted { "inverted" } else { "" }.to_owned(),
                optional(gauge.delay.filter(|_| has_delays).map(|delay| scale * delay)),
                optional(gauge.resonance.map(|resonance| resonance.frequency)),
                gauge
                    .resonance
                    .map_or(String::new(), |resonance| format!("{:.1}", resonance.quality)),
            ]
        };
        if analysis.gauges.iter().any(is_remarkable) {
            self.heading("Gauges");
            let header = ["gauge", "sign", unit, &format!("rings at (cycles a {per})"), "Q"];
            self.table(
                filled(&header, analysis.gauges.iter().map(line).collect()).shortened(MAX_GAUGES),
            );
        }
    }

    fn timeline(&mut self, analysis: &Analysis, time: &str) {
        self.heading("Timeline");
        let channels = std::collections::BTreeSet::from_iter(
            analysis.timeline.iter().flat_map(|stretch| stretch.means.keys()),
        );
        let line = |stretch: &Stretch| {
            let waves = |(&mode, &frequency): (&usize, &f64)| {
                format!("{} at {}", analysis.modes[mode].waves(), figure(frequency.abs()))
            };
            let mut parts =
                Vec::from_iter(stretch.modes.iter().zip(&stretch.frequencies).map(waves));
            parts.extend(
                stretch.pulse_frequency.map(|frequency| format!("pulses at {}", figure(frequency))),
            );
            let ramp = stretch.ramp.map(|[from, to]| {
                format!(
                    ", {} from {} to {} {}",
                    if to > from { "rising" } else { "falling" },
                    figure(from),
                    figure(to),
                    analysis.speed_unit()
                )
            });
            let [from, to] =
                [stretch.from, stretch.to].map(|time| precise(time, analysis.interval));
            let means = channels.iter().map(|name| optional(stretch.means.get(*name).copied()));
            [
                from,
                to,
                stretch.phase.name().to_owned(),
                parts.join(", and ") + &ramp.unwrap_or_default(),
            ]
            .into_iter()
            .chain(means)
            .collect()
        };
        let from = format!("from {time}");
        let header = Vec::from_iter(
            [&from, "to", "phase", "waves"]
                .into_iter()
                .chain(channels.iter().map(|name| name.as_str())),
        );
        self.table(
            Table::new(&header, analysis.timeline.iter().map(line)).shortened(MAX_STRETCHES),
        );
        let events = analysis.events.iter().take(MAX_STRETCHES).map(|event| {
            format!(
                "{} at {}",
                event.event.replace('_', " "),
                precise(event.time, analysis.interval)
            )
        });
        if !analysis.events.is_empty() {
            self.text(Vec::from_iter(events).join("; "));
        }
    }

    /// Adds what is done to each gauge, if anything is.
    #[cfg(feature = "learn")]
    pub(super) fn conditioning(
        &mut self,
        conditioning: &crate::gauges::Conditioning,
        interval: Option<f64>,
    ) {
        use crate::gauges::Gauge;
        let is_mended = |gauge: &Gauge| {
            (gauge.gain, gauge.offset, gauge.delay, gauge.rails, gauge.died_at)
                != (1.0, 0.0, 0.0, [None; 2], None)
        };
        let line = |(sensor, gauge): (usize, &Gauge)| {
            let since = |row: usize| {
                format!("{} into the log", precise(row as f64 * interval.unwrap_or(1.0), interval))
            };
            let clipped = if gauge.clipped > 0.0 {
                format!("{:.2}%", 100.0 * gauge.clipped)
            } else {
                String::new()
            };
            vec![
                sensor.to_string(),
                figure(gauge.gain),
                figure(gauge.offset),
                figure(gauge.delay),
                clipped,
                gauge.died_at.map(since).unwrap_or_default(),
            ]
        };
        if conditioning.gauges.iter().any(is_mended) {
            let header = [
                "gauge",
                "gain removed",
                "offset removed",
                "delay (rows)",
                if conditioning.keeps_peaks { "clipped" } else { "clipped, so missing" },
                "dead from",
            ];
            self.table(
                Table::new(&header, conditioning.gauges.iter().enumerate().map(line))
                    .shortened(MAX_GAUGES),
            );
        }
        let glitches: usize = conditioning.gauges.iter().map(|gauge| gauge.glitches).sum();
        if glitches > 0 {
            self.text(format!("readings far outside the rest, which count as missing: {glitches}"));
        }
        if conditioning.keeps_peaks {
            self.text("every gauge clips, so none saw the peaks: they are rebuilt flat at the rail, with wide error bars");
        }
        if let Some(level) = conditioning.level {
            self.text(format!("the gauges drift: each one's slow mean is replaced by {}, so the ring has no slow change of level", figure(level)));
        }
    }
}

/// A time, to the row.
fn precise(time: f64, interval: Option<f64>) -> String {
    format!(
        "{time:.*}",
        interval.map_or(0.0, |interval| (-interval.log10() - 1e-6).ceil().max(0.0)) as usize
    )
}
