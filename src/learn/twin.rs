//! The default recipe: kriging, corrected by networks that are trained on synthetic engines.
//!
//! It needs only the log and the angles, in any frame, with gaps or dead sensors. It corrects the gauges'
//! faults, finds the steady stretches, and then for each mode of the engine takes these steps:
//!
//! 1. Fit a space-time covariance to the log, which also finds the waves.
//! 2. Measure the waves' profile, and match it with a sharp wave from a Koch sweep.
//! 3. Make synthetic engines with such waves, which wander as the real ones do.
//! 4. Train networks on their whole rings to correct what kriging gets wrong.
//! 5. Hide real sensors in turn, to weigh the correction and scale the error bars.

pub use super::recipes::twin::{
    Blend, HiddenErrors, MAX_LOOK_AHEAD, Options, PriorMatch, Report, Row, Stream,
};
use super::{Method, Model, Progress, Stages};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::kriging;
pub use crate::kriging::{Family, Findings};
use crate::ring::{Angles, Sensors};

/// The most sensors that [`suggest_angles`] places.
const MAX_PLACED: usize = 32;

/// Trains on a log. One of over some tens of thousands of rows is sampled, so the time is bounded.
pub fn train(
    sensors: &Sensors,
    options: &Options,
    device: &Device,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Model, Report)> {
    let mut progress = |round| {
        progress(round);
        Ok(())
    };
    let model = Model::train(
        sensors,
        &Method::Twin(Box::new(options.clone())),
        device,
        Stages::new(&mut (), &mut progress),
    )?;
    let report = model.twin_fit("give this report")?.report.clone();
    Ok((model, report))
}

/// Where to put sensors.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Placement {
    /// In the frame of the model's own sensors.
    pub angles: Angles,
    /// The RMSE that the best linear estimate is expected to have with them, in the sensors' units.
    pub expected_rmse: f64,
    /// The same for as many evenly spaced sensors.
    pub even_rmse: f64,
}

/// Angles for `count` sensors that minimise the expected error on the engine that `model` knows.
///
/// The error includes a small chance that the engine has another number of waves, so layouts that
/// could not tell are avoided.
pub fn suggest_angles(model: &Model, count: usize) -> Result<Placement> {
    let fit = &model.twin_fit("suggest angles")?.modes[0];
    ensure!(
        (1..=MAX_PLACED).contains(&count),
        "the count must be from 1 to {MAX_PLACED}, not {count}"
    );
    let (radians, errors) = kriging::place_sensors(&fit.process, count);
    let [expected_rmse, even_rmse] = errors.map(|error| fit.scaling.span * error.sqrt());
    let tenths = radians.iter().map(|angle| (10.0 * angle.to_degrees()).round() / 10.0);
    Ok(Placement { angles: Angles::new(tenths.collect())?, expected_rmse, even_rmse })
}
