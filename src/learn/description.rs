//! What a model knows of its log and its training.

use super::Curve;
use super::recipes::{paper, twin};
use crate::error::{Result, ensure};
use crate::gauges::Conditioning;
use crate::ring::{Angles, ReferenceFrame, Sensors, is_same_name};

/// Two logs have the same rate if their steps are within this share, which allows for rounded times.
const SAME_RATE: f64 = 0.02;

/// Everything about a model but its networks' weights.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Description {
    pub angles: Angles,
    pub cells: usize,
    pub seed: u64,
    pub trained_on: String,
    /// What the training log said of itself.
    pub interval: Option<f64>,
    pub units: Option<String>,
    pub names: Option<Vec<String>>,
    pub frame: Option<ReferenceFrame>,
    pub curves: Vec<Curve>,
    pub fit: Fit,
}

/// What a recipe found out.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(untagged)]
pub enum TrainingReport<'a> {
    /// The default recipe's.
    Twin(&'a twin::Report),
    /// The paper's recipe's.
    Paper(&'a paper::Report),
}

/// How a model was trained.
#[derive(Clone, Copy, Debug)]
pub struct Training<'a> {
    /// What it found out.
    pub report: TrainingReport<'a>,
    /// The losses of each stage.
    pub curves: &'a [Curve],
    /// What is done to the gauges, where the recipe corrects them.
    pub conditioning: Option<&'a Conditioning>,
    /// The time between the log's rows, where known.
    pub interval: Option<f64>,
}

impl Training<'_> {
    /// The name of its recipe.
    pub fn recipe(&self) -> &'static str {
        match self.report {
            TrainingReport::Paper(_) => "paper",
            TrainingReport::Twin(_) => "twin",
        }
    }
}

impl Description {
    pub(crate) fn training(&self) -> Training<'_> {
        let (report, conditioning) = match &self.fit {
            Fit::Paper(fit) => (TrainingReport::Paper(&fit.report), None),
            Fit::Twin(fit) => (TrainingReport::Twin(&fit.report), Some(&fit.conditioning)),
        };
        Training { report, conditioning, curves: &self.curves, interval: self.interval }
    }

    /// Fails if a log is known to differ in kind from the training log.
    pub(super) fn check_fits(&self, sensors: &Sensors) -> Result<()> {
        let (theirs, ours) = (sensors.angles().degrees(), self.angles.degrees());
        let same = theirs.len() == ours.len()
            && theirs.iter().zip(ours).all(|(a, b)| (a - b).abs() < 1e-6);
        ensure!(same, "the log's sensors are not at the angles that the model was trained for");
        if let Some((theirs, ours)) = sensors.names.as_ref().zip(self.names.as_ref()) {
            let is_astray = |(own, here): (&String, &String)| {
                !is_same_name(own, here) && theirs.iter().any(|name| is_same_name(own, name))
            };
            ensure!(
                !ours.iter().zip(theirs).any(is_astray),
                "the log's columns are not in the order that the model was trained on: {}",
                ours.join(", ")
            );
        }
        if let Some((theirs, ours)) = sensors.interval().zip(self.interval) {
            ensure!(
                (theirs / ours - 1.0).abs() < SAME_RATE,
                "the log's rows are {theirs} apart in time, but the model was trained on rows {ours} apart"
            );
        }
        if let Some((theirs, ours)) = sensors.units.as_ref().zip(self.units.as_ref()) {
            ensure!(theirs == ours, "the log is in {theirs}, but the model was trained on {ours}");
        }
        ensure!(
            sensors.frame.zip(self.frame).is_none_or(|(theirs, ours)| theirs == ours),
            "the log is not in the frame that the model was trained in"
        );
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fit {
    Paper(paper::Fit),
    Twin(Box<twin::Fit>),
}
