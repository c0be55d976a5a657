//! `evaluate`, `discover`, `plot` and `report`.

use std::path::PathBuf;

use cheap2rich::io::{Kind, Layout};
use cheap2rich::prelude::*;
use cheap2rich::report::Page;
use clap::Args;
use serde_json::json;

use super::print::{Answer, Narrator};

fn read(source: Option<Source>, layout: &Layout) -> Result<Option<Field>> {
    source.map(|source| source.with_layout(layout.clone()).read_field()).transpose()
}

#[derive(Args)]
pub struct Evaluate {
    /// The estimate, a [time, angle] array; FILE:NAME picks a variable
    field: Source,
    /// The true field, of the same shape. The options for reading apply to it
    #[arg(long, value_name = "FIELD")]
    truth: Source,
    #[command(flatten)]
    settings: EvaluateSettings,
    /// The log that the estimate came from, to score the simple answers beside it. An HDF5 file from
    /// `reconstruct` has its own
    #[arg(long, value_name = "FILE")]
    sensors: Option<Source>,
    /// That log's angles
    #[arg(long, requires = "sensors", allow_hyphen_values = true)]
    angles: Option<Angles>,
    #[command(flatten)]
    layout: Layout,
}

impl Evaluate {
    pub fn run(self) -> Result<Answer> {
        let truth = self.truth.with_layout(self.layout).read_field()?;
        let log = self.sensors.map(|log| log.read_sensors(self.angles.as_ref())).transpose()?;
        let board = evaluate(&self.field, &truth, &EvaluateSettings { log, ..self.settings })?;
        let (mut page, mut baselines, own) = (Page::default(), board.by_name(), board.scores[0].1);
        page.scoreboard(&board);
        baselines.remove("field");
        let rows = [board.rows.start, board.rows.end];
        Ok(Answer {
            text: format!("rows {}:{}\n{page}", rows[0], rows[1]),
            json: json!({ "rmse": own.rmse, "ssim": own.ssim, "rows": rows, "coverage": board.coverage, "baselines": baselines }),
        })
    }
}

#[derive(Args)]
pub struct Discover {
    /// A periodic [time, x] array, or a reconstruction; FILE:NAME picks a variable
    field: Source,
    /// The cheap model's field, with the same rows. It asks for the paper's problems
    #[arg(long, value_name = "FIELD")]
    prior: Option<Source>,
    #[command(flatten)]
    settings: DiscoverSettings,
    /// For the source problem: set a parameter of the plain model, over the file's value
    #[arg(long = "set", value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// A .json file, which `simulate` and `sweep` take as --equation
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    layout: Layout,
}

impl Discover {
    pub fn run(self) -> Result<Answer> {
        let inputs = self.prior.iter().chain([&self.field]).map(Source::path);
        let output = self
            .out
            .map(|out| Output::new(out)?.apart_from(inputs)?.reserve(Kind::Equations))
            .transpose()?;
        let params =
            self.params.iter().map(|text| Params::parse_setting(text)).collect::<Result<_>>()?;
        let settings =
            DiscoverSettings { prior: read(self.prior, &self.layout)?, params, ..self.settings };
        let found =
            discover(&self.field.with_layout(self.layout), &settings, &mut Narrator::default())?;
        let (mut page, json) = (Page::default(), io::discoveries_as_json(&found));
        found.iter().for_each(|found| page.equation(found));
        let Some(output) = output else { return Ok(Answer { text: page.to_string(), json }) };
        io::write_discoveries(&output, &found).map(|()| Answer::wrote(page, &output, json))
    }
}

#[derive(Args)]
pub struct Plot {
    /// A sweep, or any [time, angle] array; FILE:NAME picks a variable
    file: Source,
    #[command(flatten)]
    settings: PlotSettings,
    /// A .png or .svg file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    layout: Layout,
}

impl Plot {
    pub fn run(self) -> Result<Answer> {
        let output =
            Output::new(&self.out)?.apart_from([self.file.path()])?.reserve(Kind::Picture)?;
        plot(&self.file.with_layout(self.layout), &self.settings, &mut Narrator::default())?
            .save(&output)?;
        Ok(Answer::wrote("", &output, json!({ "file": self.out.display().to_string() })))
    }
}

#[derive(Args)]
pub struct Report {
    /// Runs, sweeps, reconstructions, analyses, models, equations or fields
    #[arg(required = true)]
    files: Vec<Source>,
    /// The true field, to score a reconstruction against
    #[arg(long, value_name = "FIELD")]
    truth: Option<Source>,
    /// The cheap model's field, to show beside a reconstruction and for the paper's equations
    #[arg(long, value_name = "FIELD")]
    prior: Option<Source>,
    #[command(flatten)]
    settings: ReportSettings,
    /// Also save each figure in this folder
    #[arg(long, value_name = "DIR")]
    figures: Option<PathBuf>,
    /// Their format
    #[arg(long, default_value = "png", value_parser = ["png", "svg"], requires = "figures")]
    format: String,
    /// An .html file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    layout: Layout,
}

impl Report {
    pub fn run(self) -> Result<Answer> {
        let inputs = self.files.iter().chain(&self.truth).chain(&self.prior).map(Source::path);
        let output = Output::new(&self.out)?.apart_from(inputs)?.reserve(Kind::Page)?;
        let (truth, prior) = (read(self.truth, &self.layout)?, read(self.prior, &self.layout)?);
        let files = Vec::from_iter(
            self.files.into_iter().map(|file| file.with_layout(self.layout.clone())),
        );
        let inputs = Vec::from_iter(files.iter().map(Input::File));
        let page = report(&inputs, &ReportSettings { truth, prior, ..self.settings })?;
        page.save(&output)?;
        let figures = self
            .figures
            .map_or(Ok(Vec::new()), |folder| page.save_figures(&folder, &self.format))?;
        let files = Vec::from_iter(
            figures.iter().chain([&self.out]).map(|path| path.display().to_string()),
        );
        Ok(Answer {
            text: format!("wrote {}", files.join("\n      ")),
            json: json!({ "files": files }),
        })
    }
}
