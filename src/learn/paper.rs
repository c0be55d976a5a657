//! The recipe of the Cheap2Rich paper: SHRED trained on a prior, a latent GAN, and a spectrally
//! sparse correction trained on the sensors.
//!
//! It expects many sensors that co-rotate with the waves, and a prior in that same frame.
//!
//! SHRED is from Williams, Zahn and Kutz (2024), Proceedings of the Royal Society A 480, 20240054.

pub use super::recipes::paper::{Options, Report};
use super::{Fit, Method, Model, Progress, Stages};
use crate::device::Device;
use crate::error::Result;
use crate::ring::{Field, Sensors};

/// Trains on every row of `sensors`. Reconstructions will have the cells of `prior`.
pub fn train(
    sensors: &Sensors,
    prior: &Field,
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
        &Method::Paper(options.clone(), Box::new(prior.clone())),
        device,
        Stages::new(&mut (), &mut progress),
    )?;
    let Fit::Paper(fit) = &model.description.fit else {
        unreachable!("it has the recipe that was asked for")
    };
    let report = fit.report.clone();
    Ok((model, report))
}
