//! A page or a picture about any result.

use std::ops::Range;

use super::{Input, SweepResult};
use crate::error::{Result, require};
use crate::io::{self, RunRecord, Source, SweepFile};
use crate::koch::{Params, Quantity};
use crate::number::{bounds, evenly, figure};
use crate::progress::Monitor;
use crate::report::{Figure, Page, Table, tables};
use crate::ring::{Field, Window, score};

/// More rows than this would blur the waves, so only some from the middle are shown.
const MOST_ROWS: usize = 1200;
const MIDDLE_ROWS: usize = 320;
const MAX_TABLE_ROWS: usize = 300;
/// The fields of a run that are drawn.
const SHOWN: [Quantity; 3] = [Quantity::Temperature, Quantity::Pressure, Quantity::Progress];

/// What a [`report`] shows.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReportSettings {
    /// The true field, to score a reconstruction against.
    #[arg(skip)]
    #[serde(skip)]
    pub truth: Option<Field>,
    /// The cheap model's field, to show beside a reconstruction and for the paper's equations.
    #[arg(skip)]
    #[serde(skip)]
    pub prior: Option<Field>,
    /// The rows to show. By default, all of a short result and the middle of a long one.
    #[command(flatten)]
    pub window: Window,
}

/// What to [`plot`] of a sweep, if not its regimes.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlotSettings {
    /// Draw this run of a sweep, counted from 0. If it saved no field, it is made again.
    #[arg(long)]
    pub run: Option<usize>,
    /// That run's field. By default temperature.
    #[arg(long = "field", value_name = "FIELD")]
    pub quantity: Option<Quantity>,
}

/// Draws a sweep's regimes, one of its runs, or a field over angle and time.
pub fn plot<'a>(
    input: impl Into<Input<'a>>,
    settings: &PlotSettings,
    monitor: &mut dyn Monitor,
) -> Result<Figure> {
    require(settings.run.is_some() || settings.quantity.is_none(), "field", "needs `run`")?;
    let (title, field) = match (input.into(), settings.run) {
        (Input::File(source), run) if run.is_some() || SweepFile::is_at(source.path()) => {
            return plot(&SweepResult::open(source.path())?, settings, monitor);
        }
        (Input::Sweep(result), None) => {
            return Figure::of_regimes(&result.identity.sweep, &result.rows);
        }
        (Input::Sweep(result), Some(run)) => {
            let field =
                result.field(run, settings.quantity.unwrap_or(Quantity::Temperature), monitor)?;
            (result.identity.sweep.title(run), std::borrow::Cow::Owned(field))
        }
        (other, run) => {
            require(run.is_none(), "run", "is only for a sweep")?;
            (file_name(other), other.field()?)
        }
    };
    Figure::of_fields(&field.label(), &[(&title, &field)])
}

/// One page with a section about each result. [`Page::save`] writes it as HTML.
pub fn report(inputs: &[Input], settings: &ReportSettings) -> Result<Page> {
    let mut page = Page::default();
    inputs.iter().try_for_each(|&input| section(&mut page, input, &file_name(input), settings))?;
    Ok(page)
}

fn file_name(input: Input) -> String {
    let Input::File(source) = input else { return String::new() };
    source.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn start(page: &mut Page, what: &str, name: &str) {
    page.section(if name.is_empty() { what.to_owned() } else { format!("{what}: {name}") });
}

fn section(page: &mut Page, input: Input, name: &str, settings: &ReportSettings) -> Result<()> {
    match input {
        Input::File(source) => return file(page, source, name, settings),
        Input::Field(whole) => field(page, whole, name, settings)?,
        Input::Sweep(result) => sweep(page, result, name)?,
        Input::Run(own) => {
            summarise_run(page, name, &RunRecord::of(own), &own.params, Some(own.device.clone()));
            SHOWN
                .iter()
                .flat_map(|&shown| own.field(shown))
                .try_for_each(|whole| run(page, whole, settings))?;
        }
        Input::Analysis(found) => {
            start(page, "Waves", name);
            page.analysis(found);
        }
        Input::Equations(all) => {
            start(page, "Equations", name);
            all.iter().for_each(|found| page.equation(found));
        }
        #[cfg(feature = "learn")]
        Input::Model(model) => {
            start(page, "Model", name);
            page.training(&model.training());
        }
        #[cfg(feature = "learn")]
        Input::Reconstruction(all) => {
            reconstruction(page, input, &all.sensors, |rows| Ok(all.slice_rows(rows)), settings)?;
        }
    }
    Ok(())
}

/// Large arrays are read one at a time, and a reconstruction only where it is shown.
fn file(page: &mut Page, source: &Source, name: &str, settings: &ReportSettings) -> Result<()> {
    let path = source.path();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut show = |input: Input| section(page, input, name, settings);
    match (source.kind().as_deref(), extension.as_str()) {
        (Some("sweep"), _) => show(Input::Sweep(&SweepResult::open(path)?)),
        (Some("analysis"), _) => show(Input::Analysis(&io::read_analysis(path)?)),
        (Some("run"), _) => {
            let (record, params) = io::read_record(path)?;
            summarise_run(page, name, &record, &params, source.note("device"));
            let read = |shown: &Quantity| source.clone().dataset(shown.name()).read_field();
            SHOWN.iter().try_for_each(|shown| run(page, &read(shown)?, settings))
        }
        #[cfg(feature = "learn")]
        (Some("reconstruction"), _) => {
            let file = io::ReconstructionFile::open(path)?;
            reconstruction(page, source.into(), file.sensors(), |rows| file.read(rows), settings)
        }
        #[cfg(feature = "learn")]
        (None, "c2r") => show(Input::Model(&io::read_model(path)?)),
        (None, "json") => show(Input::Equations(&io::read_discoveries(path)?)),
        _ => show(Input::Field(&source.read_field()?)),
    }
}

impl ReportSettings {
    /// The window's rows, or else the `usual` ones.
    fn rows(
        &self,
        times: Option<&[f64]>,
        count: usize,
        usual: Range<usize>,
    ) -> Result<Range<usize>> {
        if self.window == Window::default() { Ok(usual) } else { self.window.select(times, count) }
    }

    fn shown_rows(
        &self,
        page: &mut Page,
        times: Option<&[f64]>,
        count: usize,
    ) -> Result<Range<usize>> {
        let shown = if count > MOST_ROWS { MIDDLE_ROWS } else { count };
        let rows = self.rows(times, count, (count - shown) / 2..(count - shown) / 2 + shown)?;
        if rows.len() < count {
            page.text(format!("Rows {}:{} of {count} are shown.", rows.start, rows.end));
        }
        Ok(rows)
    }
}

fn parameters(params: &Params, varied: &[&str], device: Option<String>) -> Table {
    let defaults: Vec<_> = Params::default().values().collect();
    let is_shown = |entry: &(&str, f64)| {
        !varied.contains(&entry.0)
            && (["s", "cells", "t_end"].contains(&entry.0) || !defaults.contains(entry))
    };
    let rows = params
        .values()
        .filter(is_shown)
        .map(|(name, value)| vec![name.to_owned(), value.to_string()]);
    Table::new(
        &["parameter", "value (the others have their defaults)"],
        rows.chain(device.map(|device| vec!["device".to_owned(), device])),
    )
}

fn sweep(page: &mut Page, result: &SweepResult, name: &str) -> Result<()> {
    start(page, "Sweep", name);
    let (sweep, rows) = (&result.identity.sweep, &result.rows);
    match Figure::of_regimes(sweep, rows) {
        Ok(figure) => {
            page.figure("regimes", figure, "The regime of each run, over its last window.")
        }
        Err(cause) => page.text(format!("There is no picture: {cause}.")),
    }
    page.table(tables::regimes(sweep, result.first, rows).shortened(MAX_TABLE_ROWS));
    let (plan, varied) =
        (sweep.plan(), Vec::from_iter(sweep.axes().map(|axis| axis.name.as_str())));
    page.table(parameters(&plan.base, &varied, Some(result.identity.device.clone())));
    let saved =
        plan.save.iter().find(|&&saved| saved == Quantity::Temperature).or(plan.save.first());
    if let Some(&quantity) = saved.filter(|_| plan.probes.is_none()) {
        let shown = evenly(rows.len(), 4).map(|index| result.first + index);
        let panel = |run| Ok((sweep.title(run), result.field(run, quantity, &mut ())?));
        let panels = shown.map(panel).collect::<Result<Vec<_>>>()?;
        let panels = Vec::from_iter(panels.iter().map(|(title, field)| (title.as_str(), field)));
        page.figure("runs", Figure::of_fields(quantity.name(), &panels)?, "Some of the runs.");
    }
    Ok(())
}

fn summarise_run(
    page: &mut Page,
    name: &str,
    record: &RunRecord,
    params: &Params,
    device: Option<String>,
) {
    start(page, "Run", name);
    page.table(tables::run(record));
    page.table(parameters(params, &[], device));
}

fn run(page: &mut Page, whole: &Field, settings: &ReportSettings) -> Result<()> {
    let (count, name) = (whole.rows(), whole.quantity.as_deref().unwrap_or("field"));
    let part = whole.slice_rows(settings.rows(
        whole.times(),
        count,
        count.saturating_sub((count / 10).max(2))..count,
    )?);
    let figure = Figure::of_fields(&whole.label(), &[("The whole run", whole), ("A part", &part)])?;
    page.figure(name, figure, format!("The run's {name}."));
    Ok(())
}

fn field(page: &mut Page, whole: &Field, name: &str, settings: &ReportSettings) -> Result<()> {
    start(page, "Field", name);
    let rows = settings.shown_rows(page, whole.times(), whole.rows())?;
    let shown = whole.slice_rows(rows.clone());
    let [low, high] = bounds(shown.values.iter().copied()).map(figure);
    page.text(format!("{} cells, with values from {low} to {high}.", shown.cells()));
    let (mut truth, mut caption) = (None, "The field over angle and time.");
    if let Some(known) = &settings.truth {
        page.table(tables::scores(&[("field", score(whole, known, rows.clone())?)]));
        (truth, caption) = (Some(known.slice_rows(rows)), "The field beside the truth.");
    }
    let panels = Vec::from_iter(
        [("Field", &shown)].into_iter().chain(truth.iter().map(|truth| ("Truth", truth))),
    );
    page.figure("field", Figure::of_fields(&shown.label(), &panels)?, caption);
    Ok(())
}

/// `read` gives some rows of `input`, which was made from `log`.
#[cfg(feature = "learn")]
fn reconstruction(
    page: &mut Page,
    input: Input,
    log: &crate::ring::Sensors,
    read: impl Fn(Range<usize>) -> Result<crate::learn::Reconstruction>,
    settings: &ReportSettings,
) -> Result<()> {
    use crate::sindy;
    start(page, "Reconstruction", &file_name(input));
    let rows = settings.shown_rows(page, log.times(), log.rows())?;
    let part = |field: &Option<Field>, what: &str| -> Result<_> {
        let Some(field) = field.as_ref().map(|field| input.matching_rows(field)) else {
            return Ok(None);
        };
        let (theirs, ours) = (field.rows(), log.rows());
        crate::error::ensure!(
            theirs == ours,
            "the {what} has {theirs} rows, and the reconstruction {ours}"
        );
        Ok(Some(field.slice_rows(rows.clone())))
    };
    let (rebuilt, truth, prior) =
        (read(rows.clone())?, part(&settings.truth, "truth")?, part(&settings.prior, "prior")?);
    let (training, count) = (rebuilt.training(), log.angles().count());
    page.text(format!("From {count} sensors, by the {} recipe.", training.recipe()));
    page.reconstruction(&crate::report::Comparison {
        rebuilt: &rebuilt,
        truth: truth.as_ref(),
        prior: prior.as_ref(),
    })?;
    page.heading("Training");
    page.training(&training);
    page.heading("Equations, from these rows");
    let options = sindy::Options::default();
    let found = [
        prior.as_ref().map(|prior| sindy::lf_correction(&rebuilt.lf, prior, &options)),
        Some(sindy::hf_dynamics(&rebuilt.lf, &rebuilt.hf, &options)),
        prior.as_ref().map(|prior| sindy::missing_physics(&rebuilt.field, prior, &options)),
    ];
    for found in found.into_iter().flatten() {
        match found {
            Ok(found) => page.equation(&found),
            Err(cause) => page.text(format!("An equation is left out: {cause}.")),
        }
    }
    Ok(())
}
