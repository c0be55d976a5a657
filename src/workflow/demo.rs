//! The whole method on a synthetic engine, with no download.

use std::path::{Path, PathBuf};

use super::sweep_to_file;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::io::{self, Output, ReconstructionWriter};
use crate::koch::{Params, Quantity, Solver, Sweep};
use crate::learn::{Progress, koch_prior, paper};
use crate::report::{plot_fields, plot_regimes};
use crate::ring::{Angles, Field, Scores, score};

const CELLS: usize = 100;
const SENSORS: usize = 25;
const ROWS: usize = 250;
const TRAINING_ROWS: usize = 200;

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
    /// Each estimator's scores on the rows that training never saw.
    pub scores: Vec<(&'static str, Scores)>,
    /// The files, with the pictures last.
    pub files: Vec<PathBuf>,
}

/// The "rich" engine: a fine grid, and discrete injectors with an unsteady feed.
fn rich_engine() -> Params {
    Params {
        cells: 8 * CELLS,
        injectors: 20,
        injector_depth: 0.2,
        feed_depth: 0.3,
        save_from: 168.0,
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

    let sweep = Sweep::new(Params::default(), vec!["s=0.01:0.1:181".parse()?], &[])?;
    tell(Event::Step(format!("Sweeping the mixing parameter s over {} Koch runs", sweep.runs())));
    let regimes = sweep_to_file(&sweep, &mut solver, &output("sweep.h5")?, &mut |_| ())?;

    let engine = rich_engine();
    tell(Event::Step(format!(
        "Making a synthetic engine: a {}-cell Koch run with {} unsteady injectors, which the prior lacks",
        engine.cells, engine.injectors
    )));
    let run = solver.simulate(engine)?;
    let temperature = run.field(Quantity::Temperature).expect("`simulate` saves every field");
    let truth = temperature.in_waves_frame()?.regrid(CELLS, 0.0);
    let sensors = truth.sample(&Angles::uniform(SENSORS)?);
    io::write_field(&output("truth.h5")?, &truth)?;
    io::write_sensors(&output("sensors.csv")?, &sensors)?;

    tell(Event::Step(format!("Training on rows 0 to {} of {SENSORS} sensors", TRAINING_ROWS - 1)));
    let prior = koch_prior(&mut solver, temperature.waves().count, CELLS)?;
    let options = paper::Options { seed, ..paper::Options::default() };
    let training = sensors.slice_rows(0..TRAINING_ROWS);
    let (model, _) = paper::train(&training, &prior, &options, device, &mut |progress| {
        tell(Event::Training(progress))
    })?;
    io::write_model(&output("model.c2r")?, &model)?;

    tell(Event::Step("Reconstructing the ring".to_owned()));
    let rebuilt = model.reconstruct(&sensors, device)?;
    let mut writer = ReconstructionWriter::create(
        &output("reconstruction.h5")?,
        &model,
        &sensors,
        &device.to_string(),
    )?;
    writer.append(&rebuilt)?;
    writer.finish()?;

    plot_regimes(&output("regimes.png")?, &sweep.axes()[0], &regimes)?;
    let panels = [
        ("Prior: the plain Koch model", &prior),
        ("Truth: the synthetic engine", &truth),
        ("LF", &rebuilt.lf),
        ("LF + HF", &rebuilt.field),
    ];
    plot_fields(&output("reconstruction.png")?, "temperature, in the waves' frame", &panels)?;

    let estimates: [(_, &Field); 5] = [
        ("prior", &prior),
        ("constant", &sensors.constant(CELLS)),
        ("interpolation", &sensors.interpolate(CELLS)),
        ("LF", &rebuilt.lf),
        ("LF + HF", &rebuilt.field),
    ];
    let scores = estimates
        .into_iter()
        .map(|(name, field)| Ok((name, score(field, &truth, TRAINING_ROWS..ROWS)?)));
    Ok(Outcome { scores: scores.collect::<Result<_>>()?, files })
}
