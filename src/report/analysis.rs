//! The waves in a log, its timeline, and what was done to its gauges.

use ndarray::Array2;

use super::charts::{Chart, Style};
use super::maps::Map;
use super::{Figure, Page, Table};
use crate::analysis::{Alias, Analysis, Mode, Stretch};
use crate::number::{bounds, figure};

/// A spectrum's colours span this many decibels.
const DECIBELS: f64 = 60.0;
const MAX_STRETCHES: usize = 100;
const MAX_PROFILES: usize = 4;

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

impl Page {
    /// Adds an analysis: its families, its ambiguities, its timeline and its figures.
    pub fn analysis(&mut self, analysis: &Analysis) {
        let (per, time) =
            if analysis.interval.is_some() { ("second", "time (s)") } else { ("row", "row") };
        let optional = |value: Option<f64>| value.map(figure).unwrap_or_default();
        let line = |mode: &Mode| {
            let way = ["standing", "toward larger angles", "toward smaller angles"]
                [usize::from(mode.frequency != 0.0) + usize::from(mode.frequency < 0.0)];
            let mut cells = vec![
                mode.count.to_string(),
                way.to_owned(),
                figure(mode.frequency.abs()),
                format!("{:.0}%", 100.0 * mode.share),
            ];
            cells.extend([mode.speed, mode.cj_share].map(optional));
            cells
        };
        let named = |name, is_known: fn(&Mode) -> bool| {
            if analysis.modes.iter().any(is_known) { name } else { "" }
        };
        let (speed, share) = (
            named("m/s", |mode| mode.speed.is_some()),
            named("of CJ", |mode| mode.cj_share.is_some()),
        );
        match analysis.modes.is_empty() {
            true => self.text("No waves were found."),
            false => self.table(Table::new(
                &[
                    "waves",
                    "direction",
                    &format!("revolutions a {per}"),
                    "of the variance",
                    speed,
                    share,
                ],
                analysis.modes.iter().map(line),
            )),
        }
        for mode in &analysis.modes {
            ambiguity(mode.waves(), &mode.aliases)
                .into_iter()
                .for_each(|sentence| self.text(sentence));
            let speeds = if mode.cj_share.is_none() { "--diameter and --cj-speed" } else { "" };
            frame_rate_ambiguity(mode.waves(), &mode.frame_rate_aliases, per, speeds)
                .into_iter()
                .for_each(|sentence| self.text(sentence));
        }
        analysis.notes.iter().for_each(|note| self.text(note));

        self.heading("Timeline");
        let line = |stretch: &Stretch| {
            let waves = |(&mode, &frequency): (&usize, &f64)| {
                format!("{} at {}", analysis.modes[mode].waves(), figure(frequency.abs()))
            };
            let waves = Vec::from_iter(stretch.modes.iter().zip(&stretch.frequencies).map(waves))
                .join(", and ");
            let [from, to] =
                [stretch.from, stretch.to].map(|time| precise(time, analysis.interval));
            vec![from, to, stretch.phase.name().to_owned(), waves]
        };
        self.table(
            Table::new(
                &[&format!("from {time}"), "to", "phase", "waves"],
                analysis.timeline.iter().map(line),
            )
            .shortened(MAX_STRETCHES),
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
        self.pictures(analysis, per, time);
    }

    fn pictures(&mut self, analysis: &Analysis, per: &str, time: &str) {
        let spectra = &analysis.spectra;
        let (Some(first), Some(last), [_, step, .., top]) =
            (analysis.timeline.first(), analysis.timeline.last(), &spectra.frequencies[..])
        else {
            return;
        };
        let (frequencies, cycles) =
            (-0.5 * step..top + 0.5 * step, format!("cycles a {per} at a sensor"));
        let decibels = |power: Array2<f64>| {
            let peak = bounds(power.iter().copied())[1];
            power.mapv(|power| (10.0 * (power / peak).log10()).max(-DECIBELS))
        };
        let reach = 0.5 * spectra.wavenumber_frequency.ncols() as f64;
        let times = if spectra.times.len() > 1 {
            spectra.times[0]..spectra.times[spectra.times.len() - 1]
        } else {
            first.from..last.to
        };
        let maps = vec![
            Map {
                title: "Spectrogram".to_owned(),
                names: [time.to_owned(), cycles.clone()],
                spans: [times, frequencies.clone()],
                values: decibels(spectra.spectrogram.t().to_owned()),
            },
            Map {
                title: "Wavenumber and frequency".to_owned(),
                names: ["wavenumber (positive toward larger angles)".to_owned(), cycles],
                spans: [-reach..reach, frequencies],
                values: decibels(spectra.wavenumber_frequency.clone()),
            },
        ];
        self.figure("spectra", Figure::of_maps("power (dB)", maps, false), "Power over time, and over wavenumber. With few sensors each wave also shows at the wavenumbers that look like it.");

        let mut timeline = Chart::new("Timeline", time, "waves, signed by direction").with(
            "",
            Style::Reference,
            [(first.from, 0.0), (last.to, 0.0)],
        );
        let mut profiles =
            Chart::new("Phase-averaged profile", "phase (cycles)", "reading less its mean");
        for (index, mode) in analysis
            .modes
            .iter()
            .enumerate()
            .take(MAX_PROFILES)
            .filter(|(_, mode)| !mode.profile.is_empty())
        {
            let count = (mode.count as f64).copysign(mode.frequency);
            let own = analysis.timeline.iter().filter(|stretch| stretch.modes.contains(&index));
            timeline = timeline.with(
                "",
                Style::Spans,
                own.flat_map(|stretch| [(stretch.from, count), (stretch.to, count)]),
            );
            let phases = (0..).map(|bin| (f64::from(bin) + 0.5) / mode.profile.len() as f64);
            profiles = profiles.with(
                &mode.waves().to_string(),
                Style::Line,
                phases.zip(mode.profile.iter().copied()),
            );
        }
        if analysis.modes.iter().any(|mode| !mode.profile.is_empty()) {
            self.figure(
                "waves",
                Figure::of_charts(vec![timeline, profiles]),
                "When each family runs, and one of its waves as it passes a sensor.",
            );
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
        const MOST_LINES: usize = 16;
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
                    .shortened(MOST_LINES),
            );
        }
        let glitches: usize = conditioning.gauges.iter().map(|gauge| gauge.glitches).sum();
        if glitches > 0 {
            self.text(format!(
                "lone readings far outside the rest, which count as missing: {glitches}"
            ));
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
