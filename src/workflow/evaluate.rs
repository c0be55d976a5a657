//! Testing a method on a known field: reading it as sensors would, and scoring an estimate of it.

use std::borrow::Cow;

use super::Input;
use crate::error::Result;
use crate::ring::{Angles, Field, Rows, Scoreboard, Sensors, Window};

/// What sensors at these angles would read, over some rows of a field.
pub fn sample(field: &Field, angles: &Angles, window: Window) -> Result<Sensors> {
    field.check_finite("the field")?;
    Ok(field.sample(angles).slice_rows(window.select(field.times(), field.rows())?))
}

/// How to [`evaluate`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EvaluateSettings {
    /// The rows to score, as START:END.
    #[arg(long, default_value = ":", allow_hyphen_values = true)]
    pub rows: Rows,
    /// The log that the estimate came from, to score the simple answers. A reconstruction has its own.
    #[arg(skip)]
    #[serde(skip)]
    pub log: Option<Sensors>,
}

/// Scores an estimate against the truth, beside the baselines that can be had from what came with it.
pub fn evaluate<'a>(
    estimate: impl Into<Input<'a>>,
    truth: &Field,
    settings: &EvaluateSettings,
) -> Result<Scoreboard> {
    let estimate = estimate.into();
    let (field, truth) = (estimate.field()?, estimate.matching_rows(truth));
    let log = match (&settings.log, estimate) {
        (Some(log), _) => Some(Cow::Borrowed(log)),
        (_, Input::File(source)) => source
            .companion("sensors")
            .map(|log| log.read_sensors(None).map(Cow::Owned))
            .transpose()?,
        #[cfg(feature = "learn")]
        (_, Input::Reconstruction(rebuilt)) => Some(Cow::Borrowed(&rebuilt.sensors)),
        _ => None,
    };
    let (kriging, std) = (estimate.part("kriging")?, estimate.part("std")?);
    let rows = settings.rows.within(truth.rows())?;
    Scoreboard::new(&field, kriging.as_deref(), std.as_deref(), log.as_deref(), &truth, rows)
}
