//! Choosing discovery's problems, and the fields that each is given.

use std::borrow::Cow;
use std::ops::Range;

use super::{Input, identify_source};
use crate::equation::Problem;
use crate::error::{Error, Result, ensure, invalid, require};
use crate::koch::Overrides;
use crate::progress::{Event, Monitor};
use crate::ring::{Field, ReferenceFrame, Rotation, Window};
use crate::sindy::{self, Discovery, Library, Selection};

/// What to [`discover`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DiscoverSettings {
    /// The cheap model's field, with the same rows. It asks for the paper's problems.
    #[arg(skip)]
    #[serde(skip)]
    pub prior: Option<Field>,
    /// plain; the paper's lf, hf or direct; or source, which restarts the solver from a run's full
    /// states. By default plain, or with a prior all of the paper's that the input allows.
    #[arg(long = "problem", value_name = "PROBLEM", value_delimiter = ',')]
    pub problems: Vec<Problem>,
    /// The terms, and how they are fitted and chosen.
    #[command(flatten)]
    pub fit: sindy::Options,
    /// In place of a list of terms: powers of u up to this one. By default 3.
    #[arg(long)]
    pub power: Option<usize>,
    /// … times derivatives up to this order. By default 4.
    #[arg(long, value_name = "ORDER")]
    pub derivative: Option<usize>,
    /// Says that the field is in the waves' frame, and that they go round in this many rows; negative
    /// toward smaller angles. The solver needs it to convert the equation.
    #[arg(long, value_name = "ROWS", allow_hyphen_values = true)]
    pub revolution: Option<f64>,
    /// Says that the field is in the wall's frame, where a pattern that stands still leaves it in doubt.
    #[arg(long)]
    pub wall_frame: bool,
    /// The rows to fit.
    #[command(flatten)]
    pub window: Window,
    /// For the source problem: the plain model's parameters, over the run's own.
    #[arg(skip)]
    pub params: Overrides,
}

/// Finds the equation that a field obeys, or the physics that the cheap model lacks.
pub fn discover<'a>(
    input: impl Into<Input<'a>>,
    settings: &DiscoverSettings,
    monitor: &mut dyn Monitor,
) -> Result<Vec<Discovery>> {
    let input = input.into();
    let problems = match (&settings.problems[..], &settings.prior) {
        ([], None) => vec![Problem::Plain],
        ([], Some(_)) if input.part("lf")?.is_none() => vec![Problem::Direct],
        ([], Some(_)) => vec![Problem::Lf, Problem::Hf, Problem::Direct],
        (chosen, _) => chosen.to_vec(),
    };
    let (has_source, is_whole) =
        (problems.contains(&Problem::Source), settings.window == Window::default());
    require(settings.params.is_empty() || has_source, "params", "is only for the source problem")?;
    ensure!(
        is_whole || !has_source,
        "the source problem needs the whole run; leave out `rows`, `from` and `to`"
    );
    // A prior's times are in other units, so the field's choose its rows too.
    let field = (!is_whole).then(|| input.field()).transpose()?;
    let crop = field.map(|field| {
        Ok::<_, Error>((settings.window.select(field.times(), field.rows())?, field.rows()))
    });
    let (crop, mut found) = (crop.transpose()?, Vec::new());
    for (done, &problem) in problems.iter().enumerate() {
        monitor.count("equations", done, problems.len())?;
        let is_optional =
            settings.problems.is_empty() && matches!(problem, Problem::Lf | Problem::Hf);
        match settings.solve(input, problem, crop.as_ref()) {
            // The direct problem needs less, and comes last.
            Err(Error::Invalid(cause)) if is_optional => {
                monitor.tell(Event::Note(format!(
                    "the {} problem is left out: {cause}",
                    problem.name()
                )))?;
            }
            result => found.push(result?),
        }
    }
    Ok(found)
}

/// The rows that a window chooses, and the number that it chose from.
type Crop = (Range<usize>, usize);

impl DiscoverSettings {
    fn solve(&self, input: Input, problem: Problem, crop: Option<&Crop>) -> Result<Discovery> {
        let mut options = self.fit.clone();
        if self.power.or(self.derivative).is_some() {
            require(
                options.library.is_none(),
                "library",
                "cannot be used with `power` or `derivative`",
            )?;
            options.library =
                Some(Library::products(self.power.unwrap_or(3), self.derivative.unwrap_or(4))?);
        }
        let needs = |what: &str| invalid!("the {} problem needs {what}", problem.name());
        let field = || self.framed(input.field()?, crop);
        let part = |name| {
            self.framed(
                input.part(name)?.ok_or_else(|| {
                    needs("a reconstruction, as an .h5 file from `reconstruct` is")
                })?,
                crop,
            )
        };
        let prior = || {
            self.framed(Cow::Borrowed(self.prior.as_ref().ok_or_else(|| needs("`prior`"))?), crop)
        };
        match problem {
            Problem::Plain => sindy::discover(&field()?, &options),
            Problem::Lf => sindy::lf_correction(&part("lf")?, &prior()?, &options),
            Problem::Hf => sindy::hf_dynamics(&part("lf")?, &part("hf")?, &options),
            Problem::Direct => sindy::missing_physics(&field()?, &prior()?, &options),
            Problem::Source => {
                let (states, mut params) = input.states()?;
                self.params.iter().try_for_each(|(name, &value)| params.set(name, value))?;
                let library = options.library.unwrap_or_else(|| Library::usual(problem));
                identify_source(
                    &states,
                    &params,
                    &library,
                    options.selection.unwrap_or(Selection::Auto),
                )
            }
        }
    }

    /// The field's chosen rows, in the frame that the settings say it is in.
    fn framed(&self, field: Cow<Field>, crop: Option<&Crop>) -> Result<Field> {
        let mut field = field.into_owned();
        if self.wall_frame {
            let frame = *field.frame.get_or_insert(ReferenceFrame::Wall);
            require(
                frame == ReferenceFrame::Wall,
                "wall_frame",
                "is given, but the field records the waves' frame",
            )?;
        }
        if let Some(rows) = self.revolution {
            let cause =
                "needs a number of rows other than 0, and a field that is not in the wall's frame";
            require(
                rows.is_normal() && field.frame != Some(ReferenceFrame::Wall),
                "revolution",
                cause,
            )?;
            field.frame = Some(ReferenceFrame::Waves);
            field.rotation = Some(Rotation { per_row: rows.recip(), start: 0.0 });
        }
        let Some((rows, count)) = crop else { return Ok(field) };
        ensure!(
            *count == field.rows(),
            "the prior has {} rows and the field {count}, so no window fits both",
            field.rows()
        );
        Ok(field.slice_rows(rows.clone()))
    }
}
