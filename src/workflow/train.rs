//! Training that is safe to interrupt: it resumes after its last finished stage.

use super::Event;
use super::checkpoints::{self, Checkpoints};
use crate::device::{Device, Workload};
use crate::error::{Error, Result};
use crate::io::{self, Output};
use crate::learn::{Journal, Kept, Model, Stages, paper, twin};
use crate::ring::{Field, Sensors};

/// A recipe, and all that it needs but the log.
#[derive(Clone, Debug)]
pub enum Recipe {
    /// The default.
    Twin(twin::Options),
    /// The paper's, with its prior.
    Paper(paper::Options, Field),
}

/// A training and where its model goes. Until it ends, its finished stages are kept in `OUTPUT.parts`.
#[derive(Clone, Debug)]
pub struct TrainJob<'a> {
    /// The log.
    pub sensors: &'a Sensors,
    /// How to train.
    pub recipe: Recipe,
    /// The model's file.
    pub output: Output,
    /// Discards what an earlier job left unfinished at this output.
    pub restart: bool,
}

/// What a kept stage says of itself.
#[derive(serde::Serialize, serde::Deserialize)]
struct Label {
    /// A checksum of all that decides the model but the device.
    job: u32,
    device: String,
    findings: String,
}

impl TrainJob<'_> {
    /// About what it costs, for a choice of device.
    pub fn workload(&self) -> Workload {
        match &self.recipe {
            Recipe::Twin(options) => options.workload(),
            Recipe::Paper(options, prior) => options.workload(self.sensors, prior.cells()),
        }
    }

    fn checksum(&self) -> u32 {
        let prior = match &self.recipe {
            Recipe::Twin(options) => options.prior.as_ref(),
            Recipe::Paper(_, prior) => Some(prior),
        };
        let (mut hasher, sensors) = (crc32fast::Hasher::new(), self.sensors);
        // Arrays print only their ends, so their values are added in full.
        let settings = (
            env!("CARGO_PKG_VERSION"),
            &self.recipe,
            sensors.angles(),
            sensors.interval(),
            sensors.frame,
        );
        hasher.update(format!("{settings:?}").as_bytes());
        for values in prior.map(|prior| &prior.values).into_iter().chain([sensors.readings()]) {
            hasher.update(bytemuck::cast_slice(
                values.as_standard_layout().as_slice().unwrap_or_default(),
            ));
        }
        hasher.finalize()
    }

    /// The label of the first kept stage, if it is this job's.
    fn unfinished(&self) -> Option<Label> {
        let first = checkpoints::list(&checkpoints::folder_of(&self.output))
            .into_iter()
            .next()
            .filter(|_| !self.restart)?;
        io::read_weights(&first)
            .ok()
            .map(|(label, _)| label)
            .filter(|label: &Label| label.job == self.checksum())
    }

    /// The fingerprint of the device that this same job was started on, if it is unfinished.
    pub fn started_on(&self) -> Option<String> {
        self.unfinished().map(|label| label.device)
    }

    /// Does the stages that are not done yet, and writes the model. It is the same as without a break.
    pub fn run(&self, device: &Device, tell: &mut dyn FnMut(Event)) -> Result<Model> {
        let mut journal = Folder {
            checkpoints: Checkpoints::open(&self.output)?,
            job: self.checksum(),
            device: device.fingerprint(),
        };
        if self.restart {
            journal.checkpoints.discard()?;
        }
        match checkpoints::list(&journal.checkpoints.folder).len() {
            0 => {}
            done if self.started_on().as_ref() == Some(&journal.device) => {
                tell(Event::Step(format!("resuming after {done} finished stages")))
            }
            _ => {
                let cause = "it holds an unfinished job with other data, settings or device; finish that, choose another output, or discard it with --restart";
                return Err(Error::file(&journal.checkpoints.folder, cause));
            }
        }
        let progress = &mut |round| tell(Event::Training(round));
        let stages = Stages::new(&mut journal, progress);
        let trained = match &self.recipe {
            Recipe::Twin(options) => {
                twin::train_in_stages(self.sensors, options, device, stages).map(|(model, _)| model)
            }
            Recipe::Paper(options, prior) => {
                paper::train_in_stages(self.sensors, prior, options, device, stages)
                    .map(|(model, _)| model)
            }
        };
        let written =
            trained.and_then(|model| io::write_model(&self.output, &model).map(|()| model));
        // A lost device or a full disk may be mended. Any other failure would only come again.
        if !matches!(written, Err(Error::Device(_) | Error::File { .. })) {
            journal.checkpoints.discard()?;
        }
        written
    }
}

struct Folder {
    checkpoints: Checkpoints,
    job: u32,
    device: String,
}

impl Journal for Folder {
    fn recall(&mut self, stage: usize) -> Result<Option<Kept>> {
        let path = self.checkpoints.path(stage, "stage");
        path.exists()
            .then(|| {
                io::read_weights(&path)
                    .map(|(label, weights): (Label, _)| (label.findings, weights))
            })
            .transpose()
    }

    fn keep(&mut self, stage: usize, (findings, weights): &Kept) -> Result<()> {
        let label =
            Label { job: self.job, device: self.device.clone(), findings: findings.clone() };
        io::write_weights(&Output::new(self.checkpoints.path(stage, "stage"))?, &label, weights)
    }
}
