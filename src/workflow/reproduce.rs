//! The paper's results beside ours, from its authors' published files.

use std::path::{Path, PathBuf};

use ndarray::s;
use rayon::prelude::*;
use serde::Serialize;

use super::Event;
use crate::device::Device;
use crate::equation::{Term, Terms};
use crate::error::{Error, Result, ensure};
use crate::io::{RunRecord, Source};
use crate::koch::{Case, Params, Quantity, Solver};
use crate::learn::paper::{self, Baseline};
use crate::learn::twin;
use crate::number::figure;
use crate::report::{Comparison, Figure, Page, Table};
use crate::ring::{Angles, Field, ReferenceFrame, score};
use crate::sindy::{self, Discovery};

const TRUTH: &str = "high_fidelity_sim_processed.npy";
const PRIOR: &str = "Koch_model_processed.npy";
const SHAPE: (usize, usize) = (250, 100);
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
        field.values.dim() == SHAPE,
        "{name} has the shape {:?}, and the paper's is {SHAPE:?}",
        field.values.dim()
    );
    field.check_finite(name)?;
    Ok(Field { frame: Some(ReferenceFrame::Waves), ..field })
}

/// Trains and scores every method, on the paper's sensors and rows.
pub fn reproduce(
    folder: &Path,
    device: &Device,
    seed: u64,
    tell: &mut dyn FnMut(Event),
) -> Result<Reproduction> {
    let (truth, prior) = (read(folder, TRUTH)?, read(folder, PRIOR)?);
    let angles = Angles::new((0..25).map(|sensor| 3.6 * f64::from(99 * sensor / 24)).collect())?;
    let sensors = truth.sample(&angles);
    let training = sensors.slice_rows(0..TRAINING_ROWS);

    tell(Event::Step("Training the paper's recipe".to_owned()));
    let options = paper::Options { seed, ..paper::Options::default() };
    let (papers_model, _) = paper::train(&training, &prior, &options, device, &mut |progress| {
        tell(Event::Training(progress))
    })?;
    tell(Event::Step("Training the twin recipe".to_owned()));
    let options = twin::Options { seed, ..twin::Options::default() };
    let (our_model, _) =
        twin::train(&training, &options, device, &mut |progress| tell(Event::Training(progress)))?;
    let (papers, ours) =
        (papers_model.reconstruct(&sensors, device)?, our_model.reconstruct(&sensors, device)?);

    let method = |name, saw_full_field, paper, field: &Field| {
        let rmse = score(field, &truth, TRAINING_ROWS..SHAPE.0)?.rmse;
        Ok(Method {
            name,
            saw_full_field,
            rmse,
            ssim: score(field, &truth, FIRST_SSIM_ROW..SHAPE.0)?.ssim,
            paper,
        })
    };
    let mut methods = vec![
        method("Koch prior (the gap)", false, Some([0.4110, 0.1038]), &prior)?,
        method("LF-DA-SHRED", false, Some([0.4114, 0.1113]), &papers.lf)?,
        method("Cheap2Rich", false, Some([0.1031, 0.3638]), &papers.field)?,
    ];
    tell(Event::Step("Training the four supervised baselines".to_owned()));
    let simulated = prior.sample(&angles);
    let on_truth =
        |epochs| (training.readings().view(), truth.values.slice(s![..TRAINING_ROWS, ..]), epochs);
    let (alone, pretrained) =
        ([on_truth(500)], [(simulated.readings().view(), prior.values.view(), 500), on_truth(300)]);
    let baselines = [
        ("SHRED", Baseline::Shred, &alone[..], [0.1022, 0.1711]),
        ("MLP", Baseline::Mlp, &alone, [0.0937, 0.2134]),
        ("SHRED, pre-trained", Baseline::Shred, &pretrained, [0.1079, 0.1768]),
        ("MLP, pre-trained", Baseline::Mlp, &pretrained, [0.1079, 0.2134]),
    ];
    let supervised = baselines.into_par_iter().map(|(name, network, lessons, paper)| {
        method(
            name,
            true,
            Some(paper),
            &Field::new(network.learn_and_predict(
                lessons,
                sensors.readings().view(),
                seed,
                device,
            )?),
        )
    });
    methods.extend(supervised.collect::<Result<Vec<_>>>()?);
    methods.extend([
        method(
            "Constant",
            false,
            None,
            &Field::new(ndarray::Array2::from_elem(SHAPE, training.constant(1).values[[0, 0]])),
        )?,
        method("Interpolation", false, None, &sensors.interpolate(SHAPE.1))?,
        method("Twin recipe (our default)", false, None, &ours.field)?,
    ]);

    let cases = REGIMES
        .map(|(s, _)| Case::from(Params { s, save_from: 150.0, frames: 400, ..Params::default() }));
    let runs = Solver::new(device).solve(&cases, &[Quantity::Temperature])?;
    let regimes = REGIMES
        .iter()
        .zip(&runs)
        .map(|(&(s, paper), run)| (s, paper, RunRecord::of(run)))
        .collect();

    // Only these steps give equation 12's sizes. The paper states none for the other two.
    let hundredths = sindy::Options { dx: Some(0.01), dt: Some(0.01), ..sindy::Options::default() };
    let found = [
        sindy::lf_correction(&papers.lf, &prior, &sindy::Options::default())?,
        sindy::hf_dynamics(&papers.lf, &papers.hf, &sindy::Options::default())?,
        sindy::missing_physics(&truth, &prior, &hundredths)?,
    ];
    let printed =
        EQUATIONS.into_iter().map(|terms| Ok(crate::equation::Equation::source(terms)?.terms));
    let equations = printed.collect::<Result<Vec<_>>>()?.into_iter().zip(found).collect();

    let mut all = Reproduction {
        methods,
        regimes,
        equations,
        summary: Page::default(),
        page: Page::default(),
    };
    (all.summary, all.page) = (all.tables(), all.tables());
    let titles = REGIMES.map(|(s, _)| format!("s = {s}"));
    let panels: Vec<_> =
        titles.iter().zip(&runs).map(|(title, run)| (title.as_str(), &run.fields[0].1)).collect();
    all.page.figure(
        "regimes",
        Figure::of_fields("temperature", &panels)?,
        "The four regimes of the paper's figure 8.",
    );
    for (title, model, rebuilt) in
        [("The paper's recipe", &papers_model, &papers), ("The twin recipe", &our_model, &ours)]
    {
        all.page.section(format!("{title}, over all 250 rows"));
        all.page.reconstruction(&Comparison {
            rebuilt,
            truth: Some(&truth),
            prior: Some(&prior),
        })?;
        all.page.heading("Training");
        all.page.training(&model.training());
    }
    Ok(all)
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
