//! `report`.

use std::path::PathBuf;

use cheap2rich::io::{Output, Source};
use cheap2rich::report::Page;
use cheap2rich::workflow::{self, Context};
use cheap2rich::{Error, Result};
use clap::Args;
use serde_json::json;

use super::input::{LayoutArgs, Window};
use super::print::Answer;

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
    window: Window,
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
    layout: LayoutArgs,
}

impl Report {
    pub fn run(self) -> Result<Answer> {
        let inputs = self.files.iter().chain(&self.truth).chain(&self.prior).map(Source::path);
        let output = Output::new(&self.out)?.apart_from(inputs)?;
        if !self.out.extension().is_some_and(|extension| {
            ["html", "htm"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        }) {
            return Err(Error::Invalid(format!(
                "{}: a report's name must end in .html",
                self.out.display()
            )));
        }
        let read = |source: &Option<Source>| {
            source.as_ref().map(|source| self.layout.of(source).read_field()).transpose()
        };
        let choose = |times: Option<&[f64]>, count| self.window.rows(times, count);
        let context = Context {
            truth: read(&self.truth)?,
            prior: read(&self.prior)?,
            rows: self.window.is_given().then_some(&choose),
        };
        let mut page = Page::default();
        for file in &self.files {
            workflow::describe_file(&mut page, &self.layout.of(file), &context)?;
        }
        let figures = self
            .figures
            .as_ref()
            .map_or(Ok(Vec::new()), |folder| page.save_figures(folder, &self.format))?;
        page.save(&output)?;
        let files: Vec<_> =
            figures.iter().chain([&self.out]).map(|path| path.display().to_string()).collect();
        Ok(Answer {
            text: format!("wrote {}", files.join("\n      ")),
            json: json!({ "files": files }),
        })
    }
}
