//! The default recipe: from a log to a model of each of its modes.

mod engine;
mod estimator;
mod examples;
mod features;
mod library;
mod mode;
mod network;
mod options;
mod profile;
mod report;
mod segments;
mod stream;
mod validation;

pub use self::estimator::Blend;
pub(crate) use self::estimator::Calibration;
pub use self::library::PriorMatch;
use self::mode::ModeTrainer;
pub(crate) use self::mode::{Fit, ModeModel};
use self::network::Networks;
pub use self::options::Options;
pub use self::report::Report;
pub use self::stream::{MAX_LOOK_AHEAD, Row, Stream};
pub use self::validation::HiddenErrors;
use crate::device::Device;
use crate::error::Result;
use crate::gauges::Conditioning;
use crate::learn::stages::generator;
use crate::learn::{Stages, Weights};
use crate::ops::burn_device;
use crate::ring::Sensors;

pub(crate) fn train(
    sensors: &Sensors,
    options: &Options,
    device: &Device,
    stages: &mut Stages,
) -> Result<(Fit, Weights)> {
    options.check(sensors)?;
    let analysis = options.analysis_of(sensors)?;
    let mut conditioning =
        Conditioning::estimate(sensors, analysis.as_deref(), &options.calibration)?;
    let [readings, clipped] = conditioning.apply(sensors.readings().view());
    let segments = segments::choose(analysis.as_deref(), readings.view(), options.hints);
    for segment in &segments {
        options.check_count(segment.fewest_waves(), "the log has")?;
    }
    let trainer = ModeTrainer {
        readings: readings.view(),
        clipped: clipped.view(),
        conditioning: &conditioning,
        angles: sensors.angles(),
        options,
        shapes: options
            .prior
            .as_ref()
            .map_or_else(|| library::koch_shapes(options.quantity), library::shapes_of)?,
        device: burn_device(device)?,
    };
    let trained = segments
        .into_iter()
        .enumerate()
        .map(|(mode, segment)| trainer.train(segment, generator(options.seed, mode), stages));
    let (modes, mut reports, committees): (_, Vec<_>, _) = trained.collect::<Result<_>>()?;
    let weights = Weights::of(&Networks { modes: committees })?;
    let report = Report { other_modes: reports.split_off(1), ..reports.remove(0) };
    Ok((Fit { conditioning, modes, effort: options.effort, report }, weights))
}
