//! A result that a job reads: from memory, or from its file.

use std::borrow::Cow;

use super::SweepResult;
use crate::analysis::Analysis;
use crate::error::{Result, invalid};
use crate::io::{self, Source};
use crate::koch::{Params, Quantity, Run, States};
#[cfg(feature = "learn")]
use crate::learn::{Model, Reconstruction};
use crate::ring::Field;
use crate::sindy::Discovery;

macro_rules! inputs {
    ($($(#[cfg($only:meta)])? $variant:ident($kind:ty) $doc:literal,)+) => {
        /// Any result. A reference to one converts with `into`.
        #[derive(Clone, Copy, Debug)]
        pub enum Input<'a> {
            $($(#[cfg($only)])? #[doc = $doc] $variant(&'a $kind),)+
        }

        $($(#[cfg($only)])? impl<'a> From<&'a $kind> for Input<'a> {
            fn from(value: &'a $kind) -> Self {
                Self::$variant(value)
            }
        })+
    };
}

inputs! {
    File(Source) "A file, of which a job reads only what it needs.",
    Field(Field) "A field.",
    Run(Run) "A run. As a field, it is its temperature.",
    Sweep(SweepResult) "A sweep.",
    Analysis(Analysis) "An analysis.",
    Equations([Discovery]) "Equations.",
    #[cfg(feature = "learn")] Model(Model) "A model.",
    #[cfg(feature = "learn")] Reconstruction(Reconstruction) "A reconstruction.",
}

impl<'a> Input<'a> {
    pub(super) fn field(self) -> Result<Cow<'a, Field>> {
        let held = match self {
            Self::File(source) => return source.read_field().map(Cow::Owned),
            Self::Field(field) => Some(field),
            Self::Run(run) => run.field(Quantity::Temperature),
            _ => return self.part("field")?.ok_or_else(|| invalid!("the input holds no field")),
        };
        held.map(Cow::Borrowed).ok_or_else(|| invalid!("the run saved no temperature"))
    }

    /// A reconstruction's `lf`, `hf`, `std` or `kriging`, if it is one and has it.
    pub(super) fn part(self, name: &str) -> Result<Option<Cow<'a, Field>>> {
        match self {
            Self::File(source) => {
                source.companion(name).map(|part| part.read_field().map(Cow::Owned)).transpose()
            }
            #[cfg(feature = "learn")]
            Self::Reconstruction(rebuilt) => Ok(rebuilt.part(name).map(Cow::Borrowed)),
            _ => Ok(None),
        }
    }

    pub(super) fn states(self) -> Result<(States, Params)> {
        let held = match self {
            Self::File(source) => return io::read_states(source.path()),
            Self::Run(run) => run.states().zip(Some(run.params.clone())),
            _ => None,
        };
        held.ok_or_else(|| {
            invalid!("the source problem needs a run's density, velocity, pressure and progress")
        })
    }

    /// If this is a reconstruction of some rows of a log, and `field` has a row for each of that log's,
    /// those same rows of the field. Otherwise the field as it is.
    pub(super) fn matching_rows(self, field: &Field) -> Cow<'_, Field> {
        let own = match self {
            Self::File(source) => source.log_rows(),
            #[cfg(feature = "learn")]
            Self::Reconstruction(rebuilt) => Some((rebuilt.origin.log_rows, rebuilt.rows.clone())),
            _ => None,
        };
        let part = own.filter(|(count, rows)| *count == field.rows() && rows.len() < *count);
        part.map_or(Cow::Borrowed(field), |(_, rows)| {
            let times = field.time_axis().map(|times| times.select(rows.iter().copied()));
            Cow::Owned(Field {
                times,
                rotation: None,
                ..field.with_values(field.values.select(ndarray::Axis(0), &rows))
            })
        })
    }
}
