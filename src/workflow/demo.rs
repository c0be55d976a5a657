//! The whole method on a synthetic engine, with no download.

use std::path::{Path, PathBuf};

use super::{Context, Event, SweepJob, describe_file, identify_source};
use crate::device::Device;
use crate::equation::{Equation, Problem};
use crate::error::{Error, Result};
use crate::io::{self, Output, ReconstructionWriter, Source};
use crate::koch::{Case, Params, Quantity, Run, Solver, Sweep};
use crate::learn::{Request, twin};
use crate::report::{Comparison, Figure, Page};
use crate::ring::{Field, Scoreboard};
use crate::sindy::{Discovery, Library, Selection};

const CAVEAT: &str = "The engine is synthetic: these scores say nothing about a real one.";
const CELLS: usize = 100;
/// Unevenly spaced, and fixed to the wall.
const SENSORS: &str = "10,52,81,140,183,217,277,327";
const ROWS: usize = 1000;
const TRAINING_ROWS: usize = 750;

/// What the demo found and wrote.
pub struct Demo {
    /// What training made of the sensors.
    pub report: twin::Report,
    /// The scores on the rows that training never saw.
    pub scoreboard: Scoreboard,
    /// A source that was planted in a run, as it was found again.
    pub equation: Discovery,
    /// All three, for people.
    pub summary: Page,
    /// The files, with the report last.
    pub files: Vec<PathBuf>,
}

/// The "rich" engine: a fine grid, and discrete injectors with an unsteady feed.
fn rich_engine() -> Params {
    Params {
        s: 0.06,
        cells: 8 * CELLS,
        injectors: 20,
        injector_depth: 0.05,
        feed_depth: 0.25,
        save_from: 200.0,
        t_end: 260.0,
        frames: ROWS - 1,
        ..Params::default()
    }
}

/// Sweeps s, makes the synthetic engine, trains on its sensors, scores the reconstruction, and finds
/// a planted source.
pub fn demo(
    folder: &Path,
    device: &Device,
    seed: u64,
    tell: &mut dyn FnMut(Event),
) -> Result<Demo> {
    std::fs::create_dir_all(folder).map_err(|cause| Error::file(folder, cause))?;
    let mut files = Vec::new();
    let mut output = |name: &str| {
        Output::new(folder.join(name)).inspect(|output| files.push(output.path().to_owned()))
    };
    let mut solver = Solver::new(device);

    let sweep = Sweep::grid(Params::default(), vec!["s=0.01:0.1:181".parse()?])?;
    tell(Event::Step(format!("Sweeping the mixing parameter s over {} Koch runs", sweep.runs())));
    let regimes = SweepJob::new(&sweep, output("sweep.h5")?).run(&mut solver, &mut |_| ())?;

    let engine = rich_engine();
    tell(Event::Step(format!(
        "Making a synthetic engine: a {}-cell Koch run with {} unsteady injectors, which the prior lacks",
        engine.cells, engine.injectors
    )));
    let run = solver.simulate(engine)?;
    let truth = temperature(&run).regrid(CELLS, 0.0);
    let sensors = truth.sample(&SENSORS.parse()?);
    io::write_field(&output("truth.h5")?, &truth)?;
    io::write_sensors(&output("sensors.csv")?, &sensors)?;

    let count = sensors.angles().count();
    tell(Event::Step(format!(
        "Training on the first {TRAINING_ROWS} rows from {count} sensors on its wall"
    )));
    let options = twin::Options { seed, cells: CELLS, ..twin::Options::default() };
    let training = sensors.slice_rows(0..TRAINING_ROWS);
    let (model, report) =
        twin::train(&training, &options, device, &mut |progress| tell(Event::Training(progress)))?;
    io::write_model(&output("model.c2r")?, &model)?;

    tell(Event::Step("Reconstructing the ring".to_owned()));
    let rebuilt = model.reconstruct(&sensors, device)?;
    let mut writer = ReconstructionWriter::create(
        &output("reconstruction.h5")?,
        &model,
        &sensors,
        &Request::default(),
        &device.to_string(),
    )?;
    writer.append(&rebuilt)?;
    writer.finish()?;

    let unseen = TRAINING_ROWS..ROWS;
    let plain = Params { cells: CELLS, injectors: 0, feed_depth: 0.0, ..rich_engine() };
    let mut prior = temperature(&solver.simulate(plain)?).clone();
    // The direction is a broken symmetry, so the mirror image is as good a run.
    if prior.waves().frequency * truth.waves().frequency < 0.0 {
        prior.values.invert_axis(ndarray::Axis(1));
    }
    let comparison = Comparison { rebuilt: &rebuilt, truth: Some(&truth), prior: Some(&prior) };
    let scoreboard = comparison.scoreboard(&truth, unseen.clone())?;
    let panels = [
        ("Prior: the plain Koch model", &prior),
        ("Truth: the synthetic engine", &truth),
        ("LF: the waves, from the sensors", &rebuilt.lf),
        ("LF + HF", &rebuilt.field),
    ]
    .map(|(title, field)| (title, field.slice_rows(unseen.clone())));
    Figure::of_regimes(&sweep, &regimes)?.save(&output("regimes.png")?)?;
    Figure::of_fields("temperature", &panels.each_ref().map(|(title, field)| (*title, field)))?
        .save(&output("reconstruction.png")?)?;

    tell(Event::Step(
        "Planting a heat loss in a Koch run, and discovering it from the run's states".to_owned(),
    ));
    let planted = Equation::source(&[("u", 0.005), ("u^2", -0.005)])?;
    let cooled = solver
        .simulate(Case::from(Params::default()).corrected(std::slice::from_ref(&planted))?)?;
    let states = cooled.states().expect("`simulate` saves every field");
    let equation = identify_source(
        &states,
        &cooled.params,
        &Library::usual(Problem::Source),
        Selection::Auto,
    )?;
    io::write_discoveries(&output("equation.json")?, std::slice::from_ref(&equation))?;

    let (mut page, mut summary) = (Page::default(), Page::default());
    summary.training(&model.training());
    summary.heading("Over the whole ring, on the rows that training never saw:");
    summary.scoreboard(&scoreboard);
    summary.text(CAVEAT);
    let planted = format!("Planted in another run: {planted}. Found from its full states:");
    summary.heading(&planted);
    summary.equation(&equation);
    page.text(CAVEAT);
    let context =
        Context { truth: Some(truth), prior: Some(prior), rows: Some(&|_, _| Ok(unseen.clone())) };
    for name in ["reconstruction.h5", "sweep.h5"] {
        describe_file(&mut page, &Source::new(folder.join(name)), &context)?;
    }
    page.section("A source, identified by restarts");
    page.text(planted);
    page.equation(&equation);
    page.save(&output("report.html")?)?;
    Ok(Demo { report, scoreboard, equation, summary, files })
}

fn temperature(run: &Run) -> &Field {
    run.field(Quantity::Temperature).expect("`simulate` saves every field")
}
