//! Naming the waves in a log.

use super::Length;
use crate::analysis::{self, Analysis, Hints};
use crate::error::Result;
use crate::gauges::Calibration;
use crate::io::{Recording, Source};
use crate::number::mean;
use crate::ring::{Angles, Sensors, Window};

/// How to [`analyze`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AnalyzeSettings {
    /// The rows to read.
    #[command(flatten)]
    pub window: Window,
    /// What is known about the waves.
    #[command(flatten)]
    pub hints: Hints,
    /// The ring's diameter, as 0.076 in metres, or as 76mm.
    #[arg(long)]
    pub diameter: Option<Length>,
    /// The mixture's Chapman–Jouguet speed, in m/s.
    #[arg(long, value_name = "M/S")]
    pub cj_speed: Option<f64>,
    /// What is known about the gauges.
    #[command(flatten)]
    pub calibration: Calibration,
}

/// Names the waves in a log, and follows them through a firing.
pub fn analyze(log: &Sensors, settings: &AnalyzeSettings) -> Result<Analysis> {
    let &AnalyzeSettings { window, hints, diameter, cj_speed, ref calibration } = settings;
    let options =
        analysis::Options { hints, diameter: diameter.map(|length| length.in_unit(1.0)), cj_speed };
    let log = window.of(log)?;
    match *calibration == Calibration::default() {
        true => analysis::analyze(&log, &options),
        false => analysis::analyze(&calibration.apply(log.into_owned())?, &options),
    }
}

/// The same for a file, which may be raw video. Columns that its layout leaves out, such as thrust,
/// are averaged over each stretch.
pub fn analyze_file(
    source: &Source,
    angles: Option<&Angles>,
    settings: &AnalyzeSettings,
) -> Result<Analysis> {
    let Recording { log, channels, annulus } = source.read_recording(angles)?;
    let mut found = Analysis { annulus, ..analyze(&log, settings)? };
    let first = settings.window.select(log.times(), log.rows())?.start;
    for stretch in &mut found.timeline {
        let means = channels.iter().map(|(name, values)| {
            (name.clone(), mean(values[first..][stretch.rows.clone()].iter().copied()))
        });
        stretch.means = means.filter(|(_, mean)| mean.is_finite()).collect();
    }
    Ok(found)
}
