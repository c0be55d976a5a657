//! The plain problem and the paper's three: from fields to an equation in their units.

use ndarray::{Array2, ArrayView2, Axis};

use super::evaluate::{Input, Inputs};
use super::resolution::Resolution;
use super::{Discovery, Library, Selection, Units, forms};
use crate::equation::{Anchors, Problem, Term, Variable};
use crate::error::{Result, ensure};
use crate::number::{bounds, evenly, figure};
use crate::ring::{Field, ReferenceFrame, SOLVER_UNITS, Times};

/// The smallest field on which the weak form's test functions fit.
const MIN_ROWS: usize = 16;
const MIN_CELLS: usize = 8;
/// The waves' speed is measured over at most this many of the last rows.
const ANCHOR_ROWS: usize = 2048;
/// A pattern that stands still matters once it has this share of the variance.
const STANDING_SHARE: f64 = 0.1;
/// A ring does not close if its squared bend there is this many times the sharpest elsewhere.
const SEAM: f64 = 20.0;

crate::words::words! {
    /// How rates and terms are compared.
    pub enum Form: "form" {
        /// After integrating both against smooth test functions, which withstands noise and shocks.
        Weak = "weak",
        /// At each point, with central differences in time.
        Strong = "strong",
    }
}

/// How to discover. What is left unset follows from the problem and the field.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The candidate terms, as `1,u,u^2,u*u_x,u_xx`. By default, the problem's usual ones.
    #[arg(long = "terms", value_name = "TERMS")]
    pub library: Option<Library>,
    /// weak or strong. By default weak, or strong for the paper's problems.
    #[arg(long)]
    pub form: Option<Form>,
    /// auto, adaptive, all, or a threshold for STLSQ. By default auto, or adaptive for the paper's problems.
    #[arg(long = "select", value_name = "SELECT")]
    pub selection: Option<Selection>,
    /// The width of a cell. By default the field's own, or else 1.
    #[arg(long, allow_hyphen_values = true)]
    pub dx: Option<f64>,
    /// The time between rows. By default the field's own, or else 1.
    #[arg(long, allow_hyphen_values = true)]
    pub dt: Option<f64>,
}

crate::words::parsed!(Library, Selection);

/// Finds u_t = f(u, u_x, …).
pub fn discover(field: &Field, options: &Options) -> Result<Discovery> {
    solve(Problem::Plain, field, &[(Variable::U, field.values.view())], options)
}

/// Finds the rate of `field` − `prior`, in terms of `u`, the field, and `du`, that difference.
pub fn missing_physics(field: &Field, prior: &Field, options: &Options) -> Result<Discovery> {
    against_prior(Problem::Direct, Variable::U, field, prior, options)
}

/// Finds the rate of `lf` − `prior`, in terms of `lf` and `du`, that difference.
pub fn lf_correction(lf: &Field, prior: &Field, options: &Options) -> Result<Discovery> {
    against_prior(Problem::Lf, Variable::Lf, lf, prior, options)
}

/// Finds the rate of `hf`, in terms of `hf` and `lf`.
pub fn hf_dynamics(lf: &Field, hf: &Field, options: &Options) -> Result<Discovery> {
    ensure!(lf.values.dim() == hf.values.dim(), "the LF and HF fields differ in shape");
    hf.check_finite("the HF field")?;
    solve(
        Problem::Hf,
        lf,
        &[(Variable::Lf, lf.values.view()), (Variable::Hf, hf.values.view())],
        options,
    )
}

fn against_prior(
    problem: Problem,
    variable: Variable,
    field: &Field,
    prior: &Field,
    options: &Options,
) -> Result<Discovery> {
    ensure!(
        prior.rows() == field.rows(),
        "the prior has {} rows and the field {}; crop or resample one with `prepare`",
        prior.rows(),
        field.rows()
    );
    ensure!(
        prior.frame.zip(field.frame).is_none_or(|(theirs, ours)| theirs == ours),
        "the prior and the field are in different frames; change the `frame` of one with `prepare`"
    );
    prior.check_finite("the prior")?;
    let prior = prior.regrid(field.cells(), field.first_angle);
    let mapped = prior.in_units_of(bounds(field.values.iter().copied()));
    let theirs = bounds(prior.values.iter().copied());
    let difference: Array2<f64> = &field.values - &mapped.as_ref().unwrap_or(&prior).values;
    let variables = [(variable, field.values.view()), (Variable::Du, difference.view())];
    let mut discovery = solve(problem, field, &variables, options)?;
    if mapped.is_some() {
        discovery.note(
            "prior_scaled",
            "The prior was in other units, so its range was mapped on to the field's.",
        );
    } else if let Some(anchors) =
        discovery.equation.anchors.as_mut().filter(|_| theirs[0] < theirs[1])
    {
        anchors.range = theirs;
    }
    Ok(discovery)
}

/// `field` gives the axes, and is the first of `variables`.
fn solve(
    problem: Problem,
    field: &Field,
    variables: &[(Variable, ArrayView2<f64>)],
    options: &Options,
) -> Result<Discovery> {
    let cells = field.cells();
    check_field(field, if variables[0].0 == Variable::Lf { "the LF part" } else { "the field" })?;
    let library = options.library.clone().unwrap_or_else(|| Library::usual(problem));
    check_variables(&library, problem, &Vec::from_iter(variables.iter().map(|(name, _)| *name)))?;
    let (dx, dt) = (
        options.dx.or(field.length.map(|length| length / cells as f64)),
        options.dt.or(field.interval()),
    );
    let steps = [("dx", dx), ("dt", dt)].map(|(name, step)| (name, step.unwrap_or(1.0)));
    for (name, step) in steps {
        ensure!(
            (1e-30..=1e30).contains(&step),
            "{name} must be a positive number from 1e-30 to 1e30, not {step}"
        );
    }

    let is_papers = problem != Problem::Plain;
    let form = options.form.unwrap_or(if is_papers { Form::Strong } else { Form::Weak });
    let mut inputs: Inputs = [None; 4];
    for (variable, values) in variables {
        let resolution = if form == Form::Weak {
            Resolution::of(values.view())
        } else {
            Resolution::exact(cells)
        };
        inputs[*variable as usize] = Some(Input { values: values.view(), resolution });
    }
    let subject = problem.subject();
    let own = inputs[subject as usize].expect("a problem has its subject");
    let changes = own.values.rows().into_iter().any(|row| row != own.values.row(0));
    ensure!(changes, "{} does not change in time, so it has no equation to find", subject.name());
    let sum = if form == Form::Weak { forms::weak } else { forms::strong };
    let moments = sum(inputs, own, subject, library.terms());

    let unit = |step: Option<f64>, of: &str| match step {
        Some(step) => format!("{} a {of}", figure(step)),
        None => format!("{of}s"),
    };
    let u = field.units.clone().unwrap_or_else(|| "as given".to_owned());
    let units = Units { u, x: unit(dx, "cell"), t: unit(dt, "row") };
    let selection =
        options.selection.unwrap_or(if is_papers { Selection::Adaptive } else { Selection::Auto });
    let [(_, dx), (_, dt)] = steps;
    let convert = |term: Term| dx.powi(term.order() as i32) / dt;
    let mut discovery =
        Discovery::fit(problem, library.terms(), &moments, selection, units, convert);

    let is_solvers = is_solver_temperature(field) && options.dx.or(options.dt).is_none();
    discovery.equation.anchors = (!is_solvers).then(|| anchors(field, dx, dt));
    discovery.frame = field.frame;
    if has_a_seam(own.values) {
        discovery.note("not_periodic", "The field does not look periodic: its last cell does not lead on to its first. Derivatives there are wrong.");
    }
    if is_papers {
        discovery.note("descriptive", "It describes how two free-running fields differ. It does not identify a source term of the model.");
    }
    Ok(discovery)
}

fn check_field(field: &Field, what: &str) -> Result<()> {
    let (rows, cells) = field.values.dim();
    ensure!(
        rows >= MIN_ROWS && cells >= MIN_CELLS,
        "the field has {rows} rows of {cells} cells, and discovery needs at least {MIN_ROWS} of {MIN_CELLS}"
    );
    field.check_finite("the field")?;
    field.time_axis().map_or(Ok(()), Times::check_even)?;
    let [low, high] = bounds(field.values.iter().copied());
    let size = low.abs().max(high.abs());
    ensure!(low < high, "{what} is constant, so it has no equation to find");
    ensure!(
        (1e-18..=1e18).contains(&size),
        "the field's values reach {size:e}; scale them to within 1e±18"
    );
    Ok(())
}

/// Whether the solver can take the field's equation as it is.
fn is_solver_temperature(field: &Field) -> bool {
    (field.quantity.as_deref(), field.units.as_deref()) == (Some("temperature"), Some(SOLVER_UNITS))
        && (field.frame, field.scaled_from) == (Some(ReferenceFrame::Wall), None)
        && field.length.and(field.interval()).is_some()
}

fn anchors(field: &Field, dx: f64, dt: f64) -> Anchors {
    let is_co_rotating = field.frame == Some(ReferenceFrame::Waves);
    let frequency = if is_co_rotating {
        field.rotation.map(|rotation| rotation.per_row)
    } else {
        let latest = field.slice_rows(field.rows().saturating_sub(ANCHOR_ROWS)..field.rows());
        (field.frame.is_some() || !has_a_standing_pattern(&latest))
            .then(|| latest.waves().frequency)
    };
    let revolution =
        frequency.filter(|frequency| *frequency != 0.0).map(|frequency| dt / frequency);
    let range = bounds(field.values.iter().copied());
    Anchors { length: dx * field.cells() as f64, revolution, is_co_rotating, range }
}

fn check_variables(library: &Library, problem: Problem, known: &[Variable]) -> Result<()> {
    for term in library.terms() {
        ensure!(
            term.factors().all(|factor| known.contains(&factor.variable)),
            "the {} problem cannot have the term {term}; its variables are {}",
            problem.name(),
            Vec::from_iter(known.iter().map(|variable| variable.name())).join(" and ")
        );
    }
    Ok(())
}

/// What stands still is the waves in their own frame, but the injectors in the wall's. So beside such a
/// pattern, what moves may be either.
fn has_a_standing_pattern(field: &Field) -> bool {
    let standing = field.values.mean_axis(Axis(0)).map_or(0.0, |mean| mean.var(0.0));
    standing > STANDING_SHARE * field.values.var(0.0)
}

/// Whether the field bends far more sharply where the ring closes than a few cells from there.
fn has_a_seam(values: ArrayView2<f64>) -> bool {
    let sample = values.select(Axis(0), &Vec::from_iter(evenly(values.nrows(), 64)));
    let cells = sample.ncols();
    let bend = |cell: usize| {
        let at = |step: usize| sample.column((cell + step) % cells);
        (&at(0) - &at(1) * 2.0 + at(2)).pow2().sum()
    };
    let sharpest_inside = (0..cells - 2).map(bend).fold(0.0, f64::max);
    bend(cells - 2) + bend(cells - 1) > SEAM * sharpest_inside
}
