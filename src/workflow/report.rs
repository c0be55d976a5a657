//! A page about any result files.

use std::ops::Range;

use crate::error::Result;
use crate::io::{self, Source, SweepFile};
use crate::koch::{Params, Quantity};
use crate::number::figure;
use crate::report::{Figure, Page, Table, tables};
use crate::ring::Field;

/// A field of more than the first number of rows is shown by the second from its middle, unless others
/// are chosen.
const SHOWN_ROWS: (usize, usize) = (1200, 320);
const MAX_TABLE_ROWS: usize = 300;

/// Chooses the rows to show, from their times and their number.
pub type ChooseRows<'a> = &'a dyn Fn(Option<&[f64]>, usize) -> Result<Range<usize>>;

/// What files are shown beside.
#[derive(Default)]
pub struct Context<'a> {
    /// A reconstruction's true field.
    pub truth: Option<Field>,
    /// The cheap model's field.
    pub prior: Option<Field>,
    /// Unset, all of a short file and the middle of a long one.
    pub rows: Option<ChooseRows<'a>>,
}

impl Context<'_> {
    fn choose(&self, page: &mut Page, times: Option<&[f64]>, count: usize) -> Result<Range<usize>> {
        let shown = if count > SHOWN_ROWS.0 { SHOWN_ROWS.1 } else { count };
        let first = (count - shown) / 2;
        let rows = self.rows.map_or(Ok(first..first + shown), |choose| choose(times, count))?;
        if rows.len() < count {
            page.text(format!("Rows {}:{} of {count} are shown.", rows.start, rows.end));
        }
        Ok(rows)
    }
}

/// Adds a section about a run, a sweep, a reconstruction, a model, equations, a sensor log or any field.
pub fn describe_file(page: &mut Page, source: &Source, context: &Context) -> Result<()> {
    let path = source.path();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut section = |what: &str| {
        page.section(format!("{what}: {}", path.file_name().unwrap_or_default().to_string_lossy()))
    };
    match (source.kind().as_deref(), extension.as_str()) {
        (Some("sweep"), _) => {
            section("Sweep");
            sweep(page, &SweepFile::open(path)?)
        }
        (Some("analysis"), _) => {
            section("Waves");
            page.analysis(&io::read_analysis(path)?);
            Ok(())
        }
        (Some("run"), _) => {
            section("Run");
            run(page, source, context)
        }
        #[cfg(feature = "learn")]
        (Some("reconstruction"), _) => {
            section("Reconstruction");
            let [truth, prior] = [&context.truth, &context.prior]
                .map(|field| field.clone().map(|field| source.matching_rows(field)));
            reconstruction(
                page,
                &io::ReconstructionFile::open(path)?,
                &Context { truth, prior, ..*context },
            )
        }
        #[cfg(feature = "learn")]
        (None, "c2r") => {
            section("Model");
            page.training(&io::read_model(path)?.training());
            Ok(())
        }
        (None, "json") => {
            section("Equations");
            io::read_discoveries(path)?.iter().for_each(|found| page.equation(found));
            Ok(())
        }
        _ => {
            section("Field");
            field(page, &source.read_field()?, context)
        }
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

fn sweep(page: &mut Page, file: &SweepFile) -> Result<()> {
    let (sweep, rows) = (&file.identity().sweep, file.rows()?);
    match Figure::of_regimes(sweep, &rows) {
        Ok(figure) => page.figure(
            "regimes",
            figure,
            "The regime of each run, over the last sixth of its time.",
        ),
        Err(cause) => page.text(format!("There is no picture: {cause}.")),
    }
    page.table(tables::regimes(sweep, file.runs().start, &rows).shortened(MAX_TABLE_ROWS));
    let varied: Vec<_> = sweep.axes().map(|axis| axis.name.as_str()).collect();
    page.table(parameters(&sweep.plan().base, &varied, Some(file.identity().device.clone())));
    let plan = sweep.plan();
    if let Some(&quantity) = plan
        .save
        .iter()
        .find(|&&saved| saved == Quantity::Temperature)
        .or(plan.save.first())
        .filter(|_| plan.probes.is_none())
    {
        let shown = crate::number::evenly(rows.len(), 4).map(|index| file.runs().start + index);
        let panels = shown
            .map(|run| Ok((sweep.title(run), file.saved_field(run, quantity)?)))
            .collect::<Result<Vec<_>>>()?;
        let figure = Figure::of_fields(
            quantity.name(),
            &Vec::from_iter(panels.iter().map(|(title, field)| (title.as_str(), field))),
        )?;
        page.figure("runs", figure, "Some of the runs.");
    }
    Ok(())
}

fn run(page: &mut Page, source: &Source, context: &Context) -> Result<()> {
    let (record, params) = io::read_record(source.path())?;
    page.table(tables::run(&record));
    page.table(parameters(&params, &[], source.note("device")));
    for quantity in [Quantity::Temperature, Quantity::Pressure, Quantity::Progress] {
        let whole = source.clone().dataset(quantity.name()).read_field()?;
        let last = whole.rows() - (whole.rows() / 10).max(2).min(whole.rows())..whole.rows();
        let rows =
            context.rows.map_or(Ok(last), |choose| choose(whole.times.as_deref(), whole.rows()))?;
        let figure = Figure::of_fields(
            quantity.name(),
            &[("The whole run", &whole), ("A part", &whole.slice_rows(rows))],
        )?;
        page.figure(quantity.name(), figure, format!("The run's {}.", quantity.name()));
    }
    Ok(())
}

fn field(page: &mut Page, whole: &Field, context: &Context) -> Result<()> {
    let rows = context.choose(page, whole.times.as_deref(), whole.rows())?;
    let shown = whole.slice_rows(rows.clone());
    let [low, high] = crate::number::bounds(shown.values.iter().copied()).map(figure);
    page.text(format!("{} cells, with values from {low} to {high}.", shown.cells()));
    let quantity = shown.units.as_deref().unwrap_or("value");
    match &context.truth {
        Some(truth) => {
            page.table(tables::scores(&[(
                "field",
                crate::ring::score(whole, truth, rows.clone())?,
            )]));
            page.figure(
                "field",
                Figure::of_fields(
                    quantity,
                    &[("Field", &shown), ("Truth", &truth.slice_rows(rows))],
                )?,
                "The field beside the truth.",
            );
        }
        None => page.figure(
            "field",
            Figure::of_fields(quantity, &[("Field", &shown)])?,
            "The field over angle and time.",
        ),
    }
    Ok(())
}

#[cfg(feature = "learn")]
fn reconstruction(page: &mut Page, file: &io::ReconstructionFile, context: &Context) -> Result<()> {
    use crate::sindy;
    let (log, training) = (file.sensors(), file.training());
    let rows = context.choose(page, log.times.as_deref(), log.rows())?;
    page.text(format!(
        "From {} sensors, by the {} recipe.",
        log.angles().count(),
        training.recipe()
    ));
    let part = |field: &Option<Field>, what: &str| {
        let count = field.as_ref().map_or(log.rows(), Field::rows);
        crate::error::ensure!(
            count == log.rows(),
            "the {what} has {count} rows, and the reconstruction {}",
            log.rows()
        );
        Ok::<_, crate::Error>(field.as_ref().map(|field| field.slice_rows(rows.clone())))
    };
    let (rebuilt, truth, prior) =
        (file.read(rows.clone())?, part(&context.truth, "truth")?, part(&context.prior, "prior")?);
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
