//! The whole method on a synthetic engine, with no download.

use std::path::{Path, PathBuf};

use super::{
    DiscoverSettings, Input, ReportSettings, RunSettings, SweepResult, SweepSettings, discover,
    report, sweep_to,
};
use crate::device::{Device, DeviceChoice};
use crate::equation::{Equation, Problem};
use crate::error::{Error, Result};
use crate::io::{self, Output};
use crate::koch::{Case, Params, Quantity, Solver};
use crate::learn::{Method, Model, Reconstruction, twin};
use crate::progress::Monitor;
use crate::report::{Comparison, Figure, Page};
use crate::ring::{Field, Scoreboard, Window};
use crate::sindy::Discovery;

const CAVEAT: &str = "The engine is synthetic: these scores say nothing about a real one.";
const CELLS: usize = 100;
/// Unevenly spaced, and fixed to the wall.
const SENSORS: &str = "10,52,81,140,183,217,277,327";
const ROWS: usize = 1000;
const TRAINING_ROWS: usize = 750;

/// How to run [`demo`] or [`reproduce`](super::reproduce).
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DemoSettings {
    /// Decides everything random in training.
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Where to compute.
    #[arg(skip)]
    pub device: DeviceChoice,
}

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
        ..Params::paper()
    }
}

/// Sweeps s, makes the synthetic engine, trains on its sensors, scores the reconstruction, and finds
/// a planted source.
pub fn demo(folder: &Path, settings: &DemoSettings, monitor: &mut dyn Monitor) -> Result<Demo> {
    std::fs::create_dir_all(folder).map_err(|cause| Error::file(folder, cause))?;
    let options = twin::Options { seed: settings.seed, cells: CELLS, ..twin::Options::default() };
    let device = settings.device.open_for(options.workload(), None, monitor)?;
    let mut steps = Steps { folder, files: Vec::new(), device, monitor };
    let regimes = steps.sweep(settings.device.for_job(options.workload()))?;
    let (truth, prior) = steps.engines()?;
    let (model, rebuilt) = steps.reconstruct(&truth, options)?;
    let comparison = Comparison { rebuilt: &rebuilt, truth: Some(&truth), prior: Some(&prior) };
    let scoreboard = comparison.scoreboard(&truth, TRAINING_ROWS..ROWS)?;
    let panels = [
        ("Prior: the plain Koch model", &prior),
        ("Truth: the synthetic engine", &truth),
        ("LF: the waves, from the sensors", &rebuilt.lf),
        ("LF + HF", &rebuilt.field),
    ]
    .map(|(title, field)| (title, field.slice_rows(TRAINING_ROWS..ROWS)));
    Figure::of_regimes(&regimes.identity.sweep, &regimes.rows)?
        .save(&steps.output("regimes.png")?)?;
    Figure::of_fields("temperature", &panels.each_ref().map(|(title, field)| (*title, field)))?
        .save(&steps.output("reconstruction.png")?)?;
    let (planted, equation) = steps.plant_and_discover()?;

    let (mut page, mut summary) = (Page::default(), Page::default());
    summary.training(&model.training());
    summary.heading("Over the whole ring, on the rows that training never saw:");
    summary.scoreboard(&scoreboard);
    summary.text(CAVEAT);
    summary.heading(&planted);
    summary.equation(&equation);
    page.text(CAVEAT);
    let window = Window { rows: Some((TRAINING_ROWS..ROWS).into()), ..Window::default() };
    let shown = ReportSettings { truth: Some(truth), prior: Some(prior), window };
    page.append(report(&[Input::Reconstruction(&rebuilt), Input::Sweep(&regimes)], &shown)?);
    page.section("A source, identified by restarts");
    page.text(planted);
    page.equation(&equation);
    page.save(&steps.output("report.html")?)?;
    Ok(Demo {
        report: model.twin_fit("be shown")?.report.clone(),
        scoreboard,
        equation,
        summary,
        files: steps.files,
    })
}

struct Steps<'a> {
    folder: &'a Path,
    files: Vec<PathBuf>,
    device: Device,
    monitor: &'a mut dyn Monitor,
}

impl Steps<'_> {
    fn output(&mut self, name: &str) -> Result<Output> {
        self.files.push(self.folder.join(name));
        Output::new(self.folder.join(name))
    }

    fn sweep(&mut self, device: DeviceChoice) -> Result<SweepResult> {
        self.monitor.step("Sweeping the mixing parameter s over 181 Koch runs")?;
        let (vary, base) =
            (vec!["s=0.01:0.1:181".parse()?], RunSettings { device, ..<_>::default() });
        sweep_to(
            &SweepSettings { vary, base, ..<_>::default() },
            &self.output("sweep.h5")?,
            &mut (),
        )
    }

    /// The synthetic engine's temperature, and the plain model's.
    fn engines(&mut self) -> Result<(Field, Field)> {
        let Params { cells, injectors, .. } = rich_engine();
        self.monitor.step(format!("Making a synthetic engine: a {cells}-cell Koch run with {injectors} unsteady injectors, which the prior lacks"))?;
        let temperature = |params: Params| -> Result<Field> {
            let run = Solver::new(&self.device).simulate(params)?;
            Ok(run.field(Quantity::Temperature).expect("`simulate` saves every field").clone())
        };
        let truth = temperature(rich_engine())?.regrid(CELLS, 0.0);
        let mut prior =
            temperature(Params { cells: CELLS, injectors: 0, feed_depth: 0.0, ..rich_engine() })?;
        // The direction is a broken symmetry, so the mirror image is as good a run.
        if prior.waves().frequency * truth.waves().frequency < 0.0 {
            prior.values.invert_axis(ndarray::Axis(1));
        }
        io::write_field(&self.output("truth.h5")?, &truth).map(|()| (truth, prior))
    }

    fn reconstruct(
        &mut self,
        truth: &Field,
        options: twin::Options,
    ) -> Result<(Model, Reconstruction)> {
        let log = truth.sample(&SENSORS.parse()?);
        io::write_sensors(&self.output("sensors.csv")?, &log)?;
        let count = log.angles().count();
        self.monitor.step(format!(
            "Training on the first {TRAINING_ROWS} rows from {count} sensors on its wall"
        ))?;
        let (rows, method) = (log.slice_rows(0..TRAINING_ROWS), Method::Twin(Box::new(options)));
        let model = Model::train_watched(&rows, &method, &self.device, self.monitor)?;
        io::write_model(&self.output("model.c2r")?, &model)?;
        self.monitor.step("Reconstructing the ring")?;
        let rebuilt = model.reconstruct(&log, &self.device)?;
        io::write_reconstruction(&self.output("reconstruction.h5")?, &rebuilt)
            .map(|()| (model, rebuilt))
    }

    /// What was planted, in words, and what was found.
    fn plant_and_discover(&mut self) -> Result<(String, Discovery)> {
        self.monitor
            .step("Planting a heat loss in a Koch run, and discovering it from the run's states")?;
        let planted = [Equation::source(&[("u", 0.005), ("u^2", -0.005)])?];
        let cooled =
            Solver::new(&self.device).simulate(Case::from(Params::paper()).corrected(&planted)?)?;
        let source = DiscoverSettings { problems: vec![Problem::Source], ..<_>::default() };
        let mut found = discover(&cooled, &source, &mut ())?;
        io::write_discoveries(&self.output("equation.json")?, &found)?;
        Ok((
            format!("Planted in another run: {}. Found from its full states:", planted[0]),
            found.remove(0),
        ))
    }
}
