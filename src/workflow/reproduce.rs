//! The paper's results beside ours, from its authors' published files.

use std::path::{Path, PathBuf};

use ndarray::s;
use rayon::prelude::*;
use serde::Serialize;

use super::DemoSettings;
use crate::device::Device;
use crate::equation::{Term, Terms};
use crate::error::{Error, Result, ensure};
use crate::io::{RunRecord, Source};
use crate::koch::{Case, Params, Quantity, Solver};
use crate::learn::recipes::paper::Baseline;
use crate::learn::{self, Model, paper, twin};
use crate::number::figure;
use crate::progress::Monitor;
use crate::report::{Comparison, Figure, Page, Table};
use crate::ring::{Angles, Field, ReferenceFrame, Sensors, score};
use crate::sindy::{self, Discovery};

const TRUTH: &str = "high_fidelity_sim_processed.npy";
const PRIOR: &str = "Koch_model_processed.npy";
const ROWS: usize = 250;
const CELLS: usize = 100;
const TRAINING_ROWS: usize = 200;
/// SSIM leaves out the rows before the paper's first full window.
const FIRST_SSIM_ROW: usize = 25;

/// The paper's figure 8: a mixing rate, and what it gives.
const REGIMES: [(f64, &str); 4] =
    [(0.04, "pulsing"), (0.05, "1 wave"), (0.06, "2 waves"), (0.07, "3 waves")];
/// The paper's equations 10 to 12, without the derivative terms that it leaves out.
const EQUATIONS: [&[(&str, f64)]; 3] = [
    &[("du", -0.048), ("lf", 0.005), ("lf^2", -0.013), ("du*lf", -0.056)],
    &[("1", 0.018), ("hf", -0.029), ("lf", -0.018), ("lf*hf", -0.067), ("lf^2*hf", 0.151)],
    &[("1", 0.723), ("u", -3.79), ("u^2", 6.24), ("u^3", -3.33), ("u_x", 0.403), ("u*u_x", -0.404)],
];

/// One way to estimate the field.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Method {
    /// Its name.
    pub name: &'static str,
    /// Whether it was trained on the true field between the sensors.
    pub saw_full_field: bool,
    /// Over rows 200 to 249.
    pub rmse: f64,
    /// Over rows 25 to 249.
    pub ssim: Option<f64>,
    /// The RMSE and the SSIM that the paper prints.
    pub paper: Option<[f64; 2]>,
}

/// Our figures, and the paper's.
#[derive(Serialize)]
pub struct Reproduction {
    /// Table 1, appendix F, the simple answers and our default recipe.
    pub methods: Vec<Method>,
    /// Figure 8: each mixing rate, the paper's regime, and our run.
    pub regimes: Vec<(f64, &'static str, RunRecord)>,
    /// Equations 10 to 12: the paper's terms, and our discovery.
    pub equations: Vec<(Terms, Discovery)>,
    /// The three tables.
    #[serde(skip)]
    pub summary: Page,
    /// Those tables, and the figures.
    #[serde(skip)]
    pub page: Page,
}

/// Finds a file in a folder, or in those a few levels inside it.
fn find(folder: &Path, name: &str, depth: usize) -> Option<PathBuf> {
    let mut inside: Vec<_> = folder.read_dir().ok()?.flatten().map(|entry| entry.path()).collect();
    inside.sort();
    let deeper =
        || inside.iter().filter(|_| depth > 0).find_map(|inner| find(inner, name, depth - 1));
    Some(folder.join(name)).filter(|path| path.is_file()).or_else(deeper)
}

fn read(folder: &Path, name: &str) -> Result<Field> {
    let missing = || {
        Error::file(
            folder,
            format!("it has no {name}; get it from https://github.com/kro0l1k/Cheap2Rich"),
        )
    };
    let field = Source::new(find(folder, name, 3).ok_or_else(missing)?).read_field()?;
    ensure!(
        field.values.dim() == (ROWS, CELLS),
        "{name} has the shape {:?}, and the paper's is ({ROWS}, {CELLS})",
        field.values.dim()
    );
    field.check_finite(name)?;
    Ok(Field { frame: Some(ReferenceFrame::Waves), ..field })
}

/// Trains and scores every method, on the paper's sensors and rows.
pub fn reproduce(
    folder: &Path,
    settings: &DemoSettings,
    monitor: &mut dyn Monitor,
) -> Result<Reproduction> {
    let (truth, prior, seed) = (read(folder, TRUTH)?, read(folder, PRIOR)?, settings.seed);
    let angles = Angles::new((0..25).map(|sensor| 3.6 * f64::from(99 * sensor / 24)).collect())?;
    let sensors = truth.sample(&angles);
    let training = sensors.slice_rows(0..TRAINING_ROWS);
    let twin = twin::Options { seed, ..twin::Options::default() };
    let device = settings.device.open_for(twin.workload(), None, monitor)?;
    let mut rebuild = |name: &str, method| {
        monitor.step(format!("Training {name}"))?;
        Model::train_watched(&training, &method, &device, monitor)?.reconstruct(&sensors, &device)
    };
    let paper = paper::Options { seed, ..paper::Options::default() };
    let papers =
        rebuild("the paper's recipe", learn::Method::Paper(paper, Box::new(prior.clone())))?;
    let ours = rebuild("the twin recipe", learn::Method::Twin(Box::new(twin)))?;

    monitor.step("Training the four supervised baselines")?;
    let constant =
        Field::new(ndarray::Array2::from_elem((ROWS, CELLS), training.constant(1).values[[0, 0]]));
    let unsupervised =
        |name, paper, field: &Field| Method::scored(name, false, paper, field, &truth);
    let mut methods = vec![
        unsupervised("Koch prior (the gap)", Some([0.4110, 0.1038]), &prior)?,
        unsupervised("LF-DA-SHRED", Some([0.4114, 0.1113]), &papers.lf)?,
        unsupervised("Cheap2Rich", Some([0.1031, 0.3638]), &papers.field)?,
    ];
    methods.extend(supervised(&truth, &prior, &sensors, seed, &device)?);
    methods.extend([
        unsupervised("Constant", None, &constant)?,
        unsupervised("Interpolation", None, &sensors.interpolate(CELLS))?,
        unsupervised("Twin recipe (our default)", None, &ours.field)?,
    ]);
    let ((regimes, picture), equations) = (regimes(&device)?, equations(&papers, &truth, &prior)?);

    let mut all = Reproduction {
        methods,
        regimes,
        equations,
        summary: Page::default(),
        page: Page::default(),
    };
    (all.summary, all.page) = (all.tables(), all.tables());
    all.page.figure("regimes", picture, "The four regimes of the paper's figure 8.");
    for (title, rebuilt) in [("The paper's recipe", &papers), ("The twin recipe", &ours)] {
        all.page.section(format!("{title}, over all 250 rows"));
        all.page.reconstruction(&Comparison {
            rebuilt,
            truth: Some(&truth),
            prior: Some(&prior),
        })?;
        all.page.heading("Training");
        all.page.training(&rebuilt.training());
    }
    Ok(all)
}

impl Method {
    fn scored(
        name: &'static str,
        saw_full_field: bool,
        paper: Option<[f64; 2]>,
        field: &Field,
        truth: &Field,
    ) -> Result<Self> {
        let rmse = score(field, truth, TRAINING_ROWS..ROWS)?.rmse;
        let ssim = score(field, truth, FIRST_SSIM_ROW..ROWS)?.ssim;
        Ok(Self { name, saw_full_field, rmse, ssim, paper })
    }
}

/// Appendix F.
fn supervised(
    truth: &Field,
    prior: &Field,
    sensors: &Sensors,
    seed: u64,
    device: &Device,
) -> Result<Vec<Method>> {
    let (simulated, readings) = (prior.sample(sensors.angles()), sensors.readings().view());
    let shown = s![..TRAINING_ROWS, ..];
    let on_truth = |epochs| (readings.slice(shown), truth.values.slice(shown), epochs);
    let alone = [on_truth(500)];
    let pretrained = [(simulated.readings().view(), prior.values.view(), 500), on_truth(300)];
    let baselines = [
        ("SHRED", Baseline::Shred, &alone[..], [0.1022, 0.1711]),
        ("MLP", Baseline::Mlp, &alone, [0.0937, 0.2134]),
        ("SHRED, pre-trained", Baseline::Shred, &pretrained, [0.1079, 0.1768]),
        ("MLP, pre-trained", Baseline::Mlp, &pretrained, [0.1079, 0.2134]),
    ];
    let scored = baselines.into_par_iter().map(|(name, network, sets, paper)| {
        let field =
            Field::new(device.guard(|| network.learn_and_predict(sets, readings, seed, device))?);
        Method::scored(name, true, Some(paper), &field, truth)
    });
    scored.collect()
}

type Regimes = Vec<(f64, &'static str, RunRecord)>;

/// Figure 8.
fn regimes(device: &Device) -> Result<(Regimes, Figure)> {
    let cases = REGIMES
        .map(|(s, _)| Case::from(Params { s, save_from: 150.0, frames: 400, ..Params::paper() }));
    let runs = Solver::new(device).solve(&cases, &[Quantity::Temperature])?;
    let titles = REGIMES.map(|(s, _)| format!("s = {s}"));
    let panels = titles.iter().zip(&runs).map(|(title, run)| (title.as_str(), &run.fields[0].1));
    let records =
        REGIMES.iter().zip(&runs).map(|(&(s, paper), run)| (s, paper, RunRecord::of(run)));
    Ok((records.collect(), Figure::of_fields("temperature", &Vec::from_iter(panels))?))
}

/// Equations 10 to 12.
fn equations(
    papers: &learn::Reconstruction,
    truth: &Field,
    prior: &Field,
) -> Result<Vec<(Terms, Discovery)>> {
    // Only these steps give equation 12's sizes. The paper states none for the other two.
    let hundredths = sindy::Options { dx: Some(0.01), dt: Some(0.01), ..sindy::Options::default() };
    let found = [
        sindy::lf_correction(&papers.lf, prior, &sindy::Options::default())?,
        sindy::hf_dynamics(&papers.lf, &papers.hf, &sindy::Options::default())?,
        sindy::missing_physics(truth, prior, &hundredths)?,
    ];
    let pair = |(printed, found)| Ok((crate::equation::Equation::source(printed)?.terms, found));
    EQUATIONS.into_iter().zip(found).map(pair).collect()
}

impl Reproduction {
    fn tables(&self) -> Page {
        let mut page = Page::default();
        page.section("Table 1 and appendix F");
        page.text(
            "Ours: RMSE over rows 200:250, which no method trained on, and SSIM over rows 25:250.",
        );
        let four = |value: Option<f64>| value.map_or(String::new(), |value| format!("{value:.4}"));
        let row = |method: &Method| {
            let [rmse, ssim] = [0, 1].map(|score| four(method.paper.map(|scores| scores[score])));
            let saw = if method.saw_full_field { "yes" } else { "no" };
            vec![
                method.name.to_owned(),
                saw.to_owned(),
                four(Some(method.rmse)),
                rmse,
                four(method.ssim),
                ssim,
            ]
        };
        page.table(Table::new(
            &["method", "saw the full field", "RMSE", "paper", "SSIM", "paper"],
            self.methods.iter().map(row),
        ));

        page.section("Figure 8");
        let row = |(s, paper, run): &(f64, &str, RunRecord)| {
            vec![
                s.to_string(),
                paper.to_string(),
                run.regime.clone(),
                run.wave_count.to_string(),
                figure(run.wave_speed.abs()),
            ]
        };
        page.table(Table::new(
            &["s", "paper", "our regime", "waves", "|speed|"],
            self.regimes.iter().map(row),
        ));

        page.section("Equations 10 to 12");
        for (number, (printed, found)) in (10..).zip(&self.equations) {
            page.heading(format!("Equation {number}: {}", found.equation.problem.title()));
            page.text(found.caption());
            let of = |terms: &Terms, term: Term| {
                terms.0.iter().find(|known| known.0 == term).map(|known| known.1)
            };
            let ours =
                found.equation.terms.0.iter().filter(|(term, _)| of(printed, *term).is_none());
            let row = |&(term, _): &(Term, f64)| {
                let text = |value: Option<String>| value.unwrap_or_default();
                vec![
                    term.to_string(),
                    text(of(&found.equation.terms, term).map(figure)),
                    text(of(printed, term).map(|value| value.to_string())),
                ]
            };
            page.table(Table::new(
                &["term", "ours", "paper"],
                printed.0.iter().chain(ours).map(row),
            ));
        }
        page.text(
            "All three describe how two free-running fields differ. None identifies a source term.",
        );
        page
    }
}
