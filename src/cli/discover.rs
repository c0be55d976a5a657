//! `discover`.

use std::path::PathBuf;

use cheap2rich::equation::Problem;
use cheap2rich::io::{self, Output, Source};
use cheap2rich::report::Page;
use cheap2rich::ring::{Field, ReferenceFrame, Rotation};
use cheap2rich::sindy::{self, Discovery, Form, Library, Selection};
use cheap2rich::{Error, Result, workflow};
use clap::Args;

use super::input::{LayoutArgs, Window};
use super::print::{Answer, say};

#[derive(Args)]
pub struct Discover {
    /// A periodic [time, x] array, or a reconstruction; FILE:NAME picks a variable
    field: Source,
    /// The cheap model's field, with the same rows. It asks for the paper's problems
    #[arg(long, value_name = "FIELD")]
    prior: Option<Source>,
    /// plain; the paper's lf, hf or direct; or source, which restarts the solver from a run's full
    /// states [default: plain, or with --prior all of the paper's that the file allows]
    #[arg(long, value_delimiter = ',')]
    problem: Vec<Problem>,
    /// The candidate terms, as 1,u,u^2,u*u_x,u_xx
    #[arg(long, conflicts_with_all = ["power", "derivative"])]
    terms: Option<Library>,
    /// Or: powers of u up to this one [default: 3]
    #[arg(long)]
    power: Option<usize>,
    /// … times derivatives up to this order [default: 4]
    #[arg(long, value_name = "ORDER")]
    derivative: Option<usize>,
    /// weak or strong [default: weak, or strong for the paper's problems]
    #[arg(long)]
    form: Option<Form>,
    /// auto, adaptive, all, or a threshold for STLSQ [default: auto, or adaptive for the paper's problems]
    #[arg(long)]
    select: Option<Selection>,
    /// The width of a cell [default: the file's, or 1]
    #[arg(long, allow_negative_numbers = true)]
    dx: Option<f64>,
    /// The time between rows [default: the file's, or 1]
    #[arg(long, allow_negative_numbers = true)]
    dt: Option<f64>,
    /// Says that the field is in the waves' frame, and that they go round in this many rows; negative
    /// toward smaller angles. The solver needs it to convert the equation
    #[arg(long, value_name = "ROWS", allow_negative_numbers = true)]
    revolution: Option<f64>,
    /// Says that the field is in the wall's frame, where a pattern that stands still leaves it in doubt
    #[arg(long, conflicts_with = "revolution")]
    wall_frame: bool,
    #[command(flatten)]
    window: Window,
    /// For the source problem: set a parameter of the plain model, over the file's value
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<String>,
    #[command(flatten)]
    layout: LayoutArgs,
    /// A .json file, which `simulate` and `sweep` take as --equation
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// The rows that a window chooses, of so many in the field.
struct Crop {
    rows: std::ops::Range<usize>,
    of: usize,
}

impl Discover {
    pub fn run(self) -> Result<Answer> {
        let inputs =
            [Some(&self.field), self.prior.as_ref()].into_iter().flatten().map(Source::path);
        let output =
            self.out.as_ref().map(|out| Output::new(out)?.apart_from(inputs)).transpose()?;
        let problems = match (&self.problem[..], &self.prior) {
            ([], None) => vec![Problem::Plain],
            ([], Some(_)) if self.field.companion("lf").is_none() => vec![Problem::Direct],
            ([], Some(_)) => vec![Problem::Lf, Problem::Hf, Problem::Direct],
            (chosen, _) => chosen.to_vec(),
        };
        if !self.settings.is_empty() && !problems.contains(&Problem::Source) {
            return Err(Error::Invalid("--set is only for --problem source".to_owned()));
        }
        let (crop, mut found) = (self.crop(&problems)?, Vec::new());
        for &problem in &problems {
            match self.solve(problem, crop.as_ref()) {
                // The direct problem needs less, and comes last.
                Err(Error::Invalid(cause))
                    if self.problem.is_empty() && matches!(problem, Problem::Lf | Problem::Hf) =>
                {
                    say(format!("the {} problem is left out: {cause}", problem.name()));
                }
                result => found.push(result?),
            }
        }
        let mut page = Page::default();
        found.iter().for_each(|found| page.equation(found));
        let mut text = page.to_string();
        if let Some(output) = output {
            io::write_discoveries(&output, &found)?;
            text += &format!("wrote {}", output.path().display());
        }
        Ok(Answer { text, json: io::discoveries_as_json(&found) })
    }

    /// A prior's times are in other units, so the field's choose its rows too.
    fn crop(&self, problems: &[Problem]) -> Result<Option<Crop>> {
        if !self.window.is_given() {
            return Ok(None);
        }
        if problems.contains(&Problem::Source) {
            let cause = "the source problem needs the whole run; leave out --rows, --from and --to";
            return Err(Error::Invalid(cause.to_owned()));
        }
        let field = self.layout.of(&self.field).read_field()?;
        Ok(Some(Crop {
            rows: self.window.rows(field.times.as_deref(), field.rows())?,
            of: field.rows(),
        }))
    }

    fn solve(&self, problem: Problem, crop: Option<&Crop>) -> Result<Discovery> {
        let read = |source: &Source| self.read(source, crop);
        let products = (self.power.is_some() || self.derivative.is_some())
            .then(|| Library::products(self.power.unwrap_or(3), self.derivative.unwrap_or(4)));
        let library = products.transpose()?.or(self.terms.clone());
        let options = sindy::Options {
            library,
            form: self.form,
            selection: self.select,
            dx: self.dx,
            dt: self.dt,
        };
        let needs =
            |what: &str| Error::Invalid(format!("the {} problem needs {what}", problem.name()));
        let part = |name| {
            read(
                &self
                    .field
                    .companion(name)
                    .ok_or_else(|| needs("an .h5 file from `reconstruct`"))?,
            )
        };
        let prior = || read(self.prior.as_ref().ok_or_else(|| needs("--prior"))?);
        let mut found = match problem {
            Problem::Plain => sindy::discover(&read(&self.field)?, &options),
            Problem::Lf => sindy::lf_correction(&part("lf")?, &prior()?, &options),
            Problem::Hf => sindy::hf_dynamics(&part("lf")?, &part("hf")?, &options),
            Problem::Direct => sindy::missing_physics(&read(&self.field)?, &prior()?, &options),
            Problem::Source => {
                let (states, mut params) = io::read_states(self.field.path())?;
                self.settings.iter().try_for_each(|setting| params.assign(setting))?;
                let library = options.library.unwrap_or_else(|| Library::usual(problem));
                workflow::identify_source(
                    &states,
                    &params,
                    &library,
                    self.select.unwrap_or(Selection::Auto),
                )
            }
        }?;
        if self.layout.of(&self.field).is_solver_temperature()
            && (self.dx, self.dt, self.revolution) == (None, None, None)
        {
            found.equation.anchors = None;
        }
        Ok(found)
    }

    fn read(&self, source: &Source, crop: Option<&Crop>) -> Result<Field> {
        let mut field = self.layout.of(source).read_field()?;
        if self.wall_frame
            && *field.frame.get_or_insert(ReferenceFrame::Wall) != ReferenceFrame::Wall
        {
            return Err(Error::Invalid(
                "--wall-frame is given, but the file records the waves' frame".to_owned(),
            ));
        }
        if let Some(rows) = self.revolution {
            if !rows.is_normal() || field.frame == Some(ReferenceFrame::Wall) {
                let cause = "--revolution needs a number of rows other than 0, and a field that is not in the wall's frame";
                return Err(Error::Invalid(cause.to_owned()));
            }
            (field.frame, field.rotation) =
                (Some(ReferenceFrame::Waves), Some(Rotation { per_row: rows.recip(), start: 0.0 }));
        }
        match crop {
            None => Ok(field),
            Some(Crop { rows, of }) if *of == field.rows() => Ok(field.slice_rows(rows.clone())),
            Some(Crop { of, .. }) => Err(Error::Invalid(format!(
                "the prior has {} rows and the field {of}, so no window fits both",
                field.rows()
            ))),
        }
    }
}
