//! `analyze`, and the options about waves and gauges that it shares with `train`.

use std::path::PathBuf;

use cheap2rich::analysis::{self, Direction, Hints};
use cheap2rich::gauges::{Calibration, Trust};
use cheap2rich::io::{self, Format, Output, Source};
use cheap2rich::report::Page;
use cheap2rich::ring::Angles;
use cheap2rich::{Error, Result};
use clap::Args;
use serde_json::json;

use super::input::{LayoutArgs, Window};
use super::print::Answer;
use super::snapshots::Length;

#[derive(Args)]
pub struct HintArgs {
    /// The number of waves, where the sensors cannot tell
    #[arg(long, value_name = "N")]
    waves: Option<usize>,
    /// The way that they go: positive (toward larger angles) or negative
    #[arg(long, allow_hyphen_values = true)]
    direction: Option<Direction>,
}

impl HintArgs {
    pub fn hints(&self) -> Hints {
        Hints { count: self.waves, direction: self.direction }
    }
}

const GAUGES: &str = "Gauges, which read gain × true(t − delay) + offset";

#[derive(Args)]
pub struct GaugeArgs {
    /// Each gauge's gain [default: estimated]
    #[arg(help_heading = GAUGES, long, value_name = "G,…", value_delimiter = ',', allow_hyphen_values = true)]
    gain: Vec<f64>,
    /// Each gauge's offset [default: estimated]
    #[arg(help_heading = GAUGES, long, value_name = "O,…", value_delimiter = ',', allow_hyphen_values = true)]
    offset: Vec<f64>,
    /// Each gauge's delay, in seconds, or in rows where the log has no time
    #[arg(help_heading = GAUGES, long, value_name = "D,…", value_delimiter = ',', allow_hyphen_values = true)]
    delay: Vec<f64>,
}

impl GaugeArgs {
    pub fn calibration(&self, trust: Trust) -> Calibration {
        Calibration {
            gains: self.gain.clone(),
            offsets: self.offset.clone(),
            delays: self.delay.clone(),
            trust,
        }
    }
}

#[derive(Args)]
pub struct Analyze {
    /// A [time, sensor] log, or a [time, angle] field or video; FILE:NAME picks a variable
    input: Source,
    /// Degrees, one for each column, as 0,50,170 or uniform:N. Not needed for a field
    #[arg(long, allow_hyphen_values = true)]
    angles: Option<Angles>,
    #[command(flatten)]
    window: Window,
    #[command(flatten)]
    hints: HintArgs,
    /// The ring's diameter, as 0.076 in metres, or as 76mm
    #[arg(long)]
    diameter: Option<Length>,
    /// The mixture's Chapman–Jouguet speed, in m/s
    #[arg(long, value_name = "M/S", requires = "diameter")]
    cj_speed: Option<f64>,
    /// An .h5 file, which `report` draws
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    gauges: GaugeArgs,
    #[command(flatten)]
    layout: LayoutArgs,
}

impl Analyze {
    pub fn run(self) -> Result<Answer> {
        let output = self
            .out
            .as_ref()
            .map(|out| Output::new(out)?.apart_from([self.input.path()]))
            .transpose()?;
        if output.as_ref().is_some_and(|output| output.format().ok() != Some(Format::Hdf5)) {
            return Err(Error::Invalid(
                "an analysis is saved only as .h5; for its figures alone, use --json".to_owned(),
            ));
        }
        let mut sensors =
            self.window.of(self.layout.of(&self.input).read_sensors(self.angles.as_ref())?)?;
        sensors = self.gauges.calibration(Trust::Trusted).apply(sensors)?;
        let diameter = self.diameter.map(|diameter| diameter.in_unit(1.0));
        let found = analysis::analyze(
            &sensors,
            &analysis::Options { hints: self.hints.hints(), diameter, cj_speed: self.cj_speed },
        )?;
        let mut page = Page::default();
        page.analysis(&found);
        if let Some(output) = output {
            io::write_analysis(&output, &found)?;
            page.text(format!("wrote {}", output.path().display()));
        }
        Ok(Answer { text: page.to_string(), json: json!(found) })
    }
}
