//! An analysis's figures.

use ndarray::Array2;

use super::charts::{Chart, Style};
use super::maps::Map;
use super::{Figure, Page};
use crate::analysis::{Analysis, Lap, Mode};
use crate::number::{bounds, evenly, figure, mean};
use crate::ring::Annulus;

/// A spectrum's colours span this many decibels.
const DECIBELS: f64 = 60.0;
const MAX_PROFILES: usize = 4;

impl Page {
    pub(super) fn pictures(&mut self, analysis: &Analysis, per: &str, time: &str) {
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
            profiles =
                profiles.with(&label(mode), Style::Line, phases.zip(mode.profile.iter().copied()));
        }
        if analysis.modes.iter().any(|mode| !mode.profile.is_empty()) {
            self.figure(
                "waves",
                Figure::of_charts(vec![timeline, profiles]),
                "When each family runs, and one of its waves as it passes a sensor.",
            );
        }
        if !analysis.laps.is_empty() {
            self.figure(
                "laps",
                laps(analysis, time),
                "Each revolution of the leading waves. Black lines are each stretch's mean.",
            );
        }
        analysis.annulus.iter().filter(|found| !found.activity.is_empty()).for_each(|found| {
            self.figure(
                "annulus",
                annulus(found),
                "How much each pixel flickers. The grey circles bound the pixels that are read.",
            )
        });
    }
}

/// Two modes may differ only in speed.
fn label(mode: &Mode) -> String {
    format!("{} at {}", mode.waves(), figure(mode.speed.unwrap_or(mode.frequency.abs())))
}

fn laps(analysis: &Analysis, time: &str) -> Figure {
    /// More dots than this would only hide one another.
    const MOST: usize = 3000;
    let shown = Vec::from_iter(evenly(analysis.laps.len(), MOST).map(|index| analysis.laps[index]));
    let chart = |title: &str, unit: &str, of: fn(&Lap) -> f64| {
        let mut chart = Chart::new(title, time, unit);
        for (index, mode) in analysis.modes.iter().enumerate().take(MAX_PROFILES) {
            let own = Vec::from_iter(
                shown.iter().filter(|lap| lap.mode == index).map(|lap| (lap.time, of(lap))),
            );
            // An empty series keeps each mode's colour as in the timeline.
            chart = chart.with(
                &if own.is_empty() { String::new() } else { label(mode) },
                Style::Dots,
                own,
            );
        }
        for stretch in &analysis.timeline {
            let level = mean(
                shown.iter().filter(|lap| (stretch.from..stretch.to).contains(&lap.time)).map(of),
            );
            chart = chart.with("", Style::Reference, [(stretch.from, level), (stretch.to, level)]);
        }
        chart
    };
    Figure::of_charts(vec![
        chart("Speed, lap by lap", analysis.speed_unit(), |lap| lap.speed),
        chart("Peak, lap by lap", "highest reading", |lap| lap.peak),
    ])
}

fn annulus(Annulus { centre, radii, activity }: &Annulus) -> Figure {
    // Small frames are enlarged, so that the circles are thin. The panel is about 3 by 2.
    const SIZE: (usize, usize) = (400, 600);
    let (height, width) = (activity.nrows() as f64, activity.ncols() as f64);
    let step = (height / SIZE.0 as f64).max(width / SIZE.1 as f64);
    let pixel = |(up, across): (usize, usize)| {
        let [x, y] =
            [across as f64, (SIZE.0 - 1 - up) as f64].map(|index| (index + 0.5) * step - 0.5);
        let is_edge =
            radii.iter().any(|radius| ((x - centre[0]).hypot(y - centre[1]) - radius).abs() < step);
        activity
            .get([y.round() as usize, x.round() as usize])
            .filter(|_| !is_edge)
            .copied()
            .unwrap_or(f64::NAN)
    };
    let map = Map {
        title: "The ring in the video".to_owned(),
        names: ["x (pixels)".to_owned(), "−y (pixels)".to_owned()],
        spans: [-0.5..SIZE.1 as f64 * step - 0.5, 0.5 - SIZE.0 as f64 * step..0.5],
        values: Array2::from_shape_fn(SIZE, pixel),
    };
    Figure::of_maps("standard deviation of brightness", vec![map], false)
}
