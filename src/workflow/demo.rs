//! The whole method on a synthetic engine, with no download.

use std::path::{Path, PathBuf};

use super::SweepJob;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::io::{self, Output, ReconstructionWriter};
use crate::koch::{Params, Quantity, Run, Solver, Sweep};
use crate::learn::{Progress, twin};
use crate::report::{plot_fields, plot_regimes};
use crate::ring::{Field, Scores, score};

const CELLS: usize = 100;
/// Unevenly spaced, and fixed to the wall.
const SENSORS: &str = "10,52,81,140,183,217,277,327";
const ROWS: usize = 1000;
const TRAINING_ROWS: usize = 750;

/// What the demo is doing.
#[derive(Clone, Debug)]
pub enum Event {
    /// It starts the step that the text describes.
    Step(String),
    /// Training has finished a round.
    Training(Progress),
}

/// What the demo found and wrote.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What training made of the sensors.
    pub report: twin::Report,
    /// Each estimator's scores on the rows that training never saw.
    pub scores: Vec<(&'static str, Scores)>,
    /// The files, with the pictures last.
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

/// Sweeps s, makes the synthetic engine, trains on its sensors, and scores the reconstruction.
pub fn run(
    folder: &Path,
    device: &Device,
    seed: u64,
    tell: &mut dyn FnMut(Event),
) -> Result<Outcome> {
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
        0,
        &device.to_string(),
    )?;
    writer.append(&rebuilt)?;
    writer.finish()?;

    plot_regimes(&output("regimes.png")?, &sweep, &regimes)?;
    let plain = Params { cells: CELLS, injectors: 0, feed_depth: 0.0, ..rich_engine() };
    let prior = solver.simulate(plain)?;
    let panels = [
        ("Prior: the plain Koch model", temperature(&prior)),
        ("Truth: the synthetic engine", &truth),
        ("LF: the waves, from the sensors", &rebuilt.lf),
        ("LF + HF", &rebuilt.field),
    ];
    let unseen = panels.map(|(title, field)| (title, field.slice_rows(TRAINING_ROWS..ROWS)));
    plot_fields(
        &output("reconstruction.png")?,
        "temperature",
        &unseen.each_ref().map(|(title, field)| (*title, field)),
    )?;

    let simple = [sensors.constant(CELLS), sensors.interpolate(CELLS)];
    let estimates = [
        ("constant", Some(&simple[0])),
        ("interpolation", Some(&simple[1])),
        ("kriging", rebuilt.kriging.as_ref()),
        ("LF + HF", Some(&rebuilt.field)),
    ];
    let scores = estimates.into_iter().filter_map(|(name, field)| Some((name, field?)));
    let scores = scores.map(|(name, field)| Ok((name, score(field, &truth, TRAINING_ROWS..ROWS)?)));
    Ok(Outcome { report, scores: scores.collect::<Result<_>>()?, files })
}

fn temperature(run: &Run) -> &Field {
    run.field(Quantity::Temperature).expect("`simulate` saves every field")
}
