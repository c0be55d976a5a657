//! A trained model, and using it.

use std::ops::Range;
use std::sync::Arc;

use super::recipes::{paper, twin};
use super::request::{Block, Trained};
use super::{Description, Fit, Request, Stages, Training, Weights};
use crate::device::{Device, Workload};
use crate::error::{Result, ensure, invalid};
use crate::progress::{Event, Monitor};
use crate::ring::{Angles, Field, Sensors};

/// A recipe, and all that it needs but the log.
#[derive(Clone, Debug)]
pub(crate) enum Method {
    Twin(Box<twin::Options>),
    Paper(paper::Options, Box<Field>),
}

impl Method {
    pub(crate) fn workload(&self, log: &Sensors) -> Workload {
        match self {
            Self::Twin(options) => options.workload(),
            Self::Paper(options, prior) => options.workload(log, prior.cells()),
        }
    }
}

/// What made a reconstruction, for its file and its report.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    pub description: Description,
    pub device: String,
    pub look_ahead: usize,
    pub log_rows: usize,
}

/// Rebuilds the ring from the sensors that it was trained for.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) description: Description,
    pub(crate) weights: Weights,
}

/// The ring at each row of a log, in the sensors' units.
#[derive(Clone, Debug, PartialEq)]
pub struct Reconstruction {
    /// The estimate: `lf` + `hf`.
    pub field: Field,
    /// The part that the cheap model explains: the waves.
    pub lf: Field,
    /// The rest.
    pub hf: Field,
    /// The standard deviation of the estimate's error, where the recipe gives one. ±1.645 of it is a
    /// 90% interval.
    pub std: Option<Field>,
    /// The estimate without the networks, where the recipe has one. It is a baseline.
    pub kriging: Option<Field>,
    /// The readings that it used: with the gauges' faults corrected, and NaN for those left out.
    pub sensors: Sensors,
    /// For each row, whether the log is unlike anything in training there. Only the twin recipe can tell.
    pub unfamiliar: Vec<bool>,
    /// Each row's number in the log.
    pub rows: Vec<usize>,
    pub(crate) origin: Arc<Origin>,
}

impl Reconstruction {
    /// How its model was trained.
    pub fn training(&self) -> Training<'_> {
        self.origin.description.training()
    }

    /// One of its fields, by the name that its file uses.
    pub(crate) fn part(&self, name: &str) -> Option<&Field> {
        match name {
            "field" => Some(&self.field),
            "lf" => Some(&self.lf),
            "hf" => Some(&self.hf),
            "std" => self.std.as_ref(),
            "kriging" => self.kriging.as_ref(),
            _ => None,
        }
    }

    /// A copy of some of its rows.
    pub(crate) fn slice_rows(&self, rows: Range<usize>) -> Self {
        let part = |field: &Field| field.slice_rows(rows.clone());
        Self {
            field: part(&self.field),
            lf: part(&self.lf),
            hf: part(&self.hf),
            std: self.std.as_ref().map(part),
            kriging: self.kriging.as_ref().map(part),
            sensors: self.sensors.slice_rows(rows.clone()),
            unfamiliar: self.unfamiliar[rows.clone()].to_vec(),
            rows: self.rows[rows].to_vec(),
            origin: self.origin.clone(),
        }
    }

    fn new(block: Block, log: &Sensors, rows: Vec<usize>, origin: &Arc<Origin>) -> Self {
        let times = log.times.as_ref().map(|times| times.select(rows.iter().copied()));
        let sensors = log.with_readings(block.readings, times);
        Self {
            field: sensors.field(&block.lf + &block.hf),
            lf: sensors.field(block.lf),
            hf: sensors.field(block.hf),
            std: block.std.map(|std| sensors.field(std)),
            kriging: block.kriging.map(|kriging| sensors.field(kriging)),
            unfamiliar: block.unfamiliar,
            origin: origin.clone(),
            sensors,
            rows,
        }
    }
}

impl Model {
    pub(crate) fn train(
        log: &Sensors,
        method: &Method,
        device: &Device,
        mut stages: Stages,
    ) -> Result<Self> {
        let (cells, seed, (fit, weights)) = match method {
            Method::Twin(options) => {
                let (fit, weights) =
                    device.guard(|| twin::train(log, options, device, &mut stages))?;
                (options.cells, options.seed, (Fit::Twin(Box::new(fit)), weights))
            }
            Method::Paper(options, prior) => {
                let (fit, weights) =
                    device.guard(|| paper::train(log, prior, options, device, &mut stages))?;
                (prior.cells(), options.seed, (Fit::Paper(fit), weights))
            }
        };
        let description = Description {
            angles: log.angles().clone(),
            trained_on: device.to_string(),
            interval: log.interval(),
            units: log.units.clone(),
            names: log.names.clone(),
            frame: log.frame,
            curves: stages.curves,
            cells,
            seed,
            fit,
        };
        Ok(Self { description, weights })
    }

    /// Without checkpoints.
    pub(crate) fn train_watched(
        log: &Sensors,
        method: &Method,
        device: &Device,
        monitor: &mut dyn Monitor,
    ) -> Result<Self> {
        let mut progress = |round| monitor.tell(Event::Training(round));
        Self::train(log, method, device, Stages::new(&mut (), &mut progress))
    }

    /// The sensors' angles, in the order of the log's columns.
    pub fn angles(&self) -> &Angles {
        &self.description.angles
    }

    /// Their names, if the training log had a header.
    pub fn names(&self) -> Option<&[String]> {
        self.description.names.as_deref()
    }

    /// The cells of a reconstruction. Cell i lies at 360·i/cells degrees.
    pub fn cells(&self) -> usize {
        self.description.cells
    }

    /// The seed that it was trained with.
    pub fn seed(&self) -> u64 {
        self.description.seed
    }

    /// The name of its recipe.
    pub fn recipe(&self) -> &'static str {
        self.training().recipe()
    }

    /// How it was trained.
    pub fn training(&self) -> Training<'_> {
        self.description.training()
    }

    /// The number of weights in its networks.
    pub fn parameter_count(&self) -> usize {
        self.weights.count()
    }

    fn trained(&self) -> Trained<'_> {
        Trained { angles: self.angles(), cells: self.cells(), weights: &self.weights }
    }

    fn origin(&self, log: &Sensors, request: &Request, device: &Device) -> Arc<Origin> {
        let (description, device) = (self.description.clone(), device.to_string());
        Arc::new(Origin {
            description,
            device,
            look_ahead: request.look_ahead,
            log_rows: log.rows(),
        })
    }

    pub(crate) fn twin_fit(&self, purpose: &str) -> Result<&twin::Fit> {
        match &self.description.fit {
            Fit::Twin(fit) => Ok(fit),
            Fit::Paper(_) => Err(invalid!(
                "a model of the paper recipe cannot {purpose}; train one with the twin recipe"
            )),
        }
    }

    /// Starts rebuilding the ring a row at a time, on the CPU. Needs the twin recipe.
    pub fn stream(&self, look_ahead: usize) -> Result<twin::Stream> {
        twin::Stream::new(
            self.trained(),
            self.twin_fit("stream")?,
            Request { look_ahead, ..Request::default() },
            &Device::Cpu,
        )
    }

    /// Rebuilds the ring at every row of a log. No row depends on a later one.
    pub fn reconstruct(&self, sensors: &Sensors, device: &Device) -> Result<Reconstruction> {
        self.reconstruct_part(sensors, &Request::default(), device)
    }

    /// Rebuilds the rows that are asked for.
    pub fn reconstruct_part(
        &self,
        sensors: &Sensors,
        request: &Request,
        device: &Device,
    ) -> Result<Reconstruction> {
        self.reconstruct_watched(sensors, request, device, &mut |_| Ok(()))
    }

    /// `tell` is given the rows that are done, and may stop the job with an error.
    pub(crate) fn reconstruct_watched(
        &self,
        sensors: &Sensors,
        request: &Request,
        device: &Device,
        tell: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<Reconstruction> {
        let mut all: Option<Block> = None;
        self.blocks(sensors, request, device, &mut |block| {
            match &mut all {
                Some(all) => all.extend(block),
                None => all = Some(block),
            }
            tell(all.as_ref().map_or(0, |all| all.lf.nrows()))
        })?;
        let (rows, origin) =
            (request.chosen(sensors.rows()), self.origin(sensors, request, device));
        Ok(Reconstruction::new(all.expect("a request has a row"), sensors, rows.collect(), &origin))
    }

    /// As [`Self::reconstruct_part`], but hands the rows to `sink` in order, a bounded block at a time.
    pub fn reconstruct_in_blocks(
        &self,
        sensors: &Sensors,
        request: &Request,
        device: &Device,
        mut sink: impl FnMut(Reconstruction) -> Result<()>,
    ) -> Result<()> {
        let (mut rows, origin) =
            (request.chosen(sensors.rows()), self.origin(sensors, request, device));
        self.blocks(sensors, request, device, &mut |block| {
            let own = rows.by_ref().take(block.lf.nrows()).collect();
            sink(Reconstruction::new(block, sensors, own, &origin))
        })
    }

    /// About what rebuilding this many rows costs, for a choice of device.
    pub fn workload(&self, rows: usize) -> Workload {
        const CORE_SECONDS_PER_CELL: f64 = 4e-7;
        const DISPATCHES_PER_ROW: f64 = 0.5;
        Workload {
            core_seconds: (rows * self.cells()) as f64 * CORE_SECONDS_PER_CELL,
            most_cores: usize::MAX,
            dispatches: rows as f64 * DISPATCHES_PER_ROW,
            ..Workload::default()
        }
    }

    /// Fails if the log is not of the kind that it was trained on, or has none of the rows asked for.
    pub fn check(&self, sensors: &Sensors, request: &Request) -> Result<()> {
        sensors.check_axes()?;
        self.description.check_fits(sensors)?;
        ensure!(
            sensors.readings().iter().any(|reading| !reading.is_nan()) || sensors.rows() == 0,
            "the sensor log has no readings"
        );
        ensure!(request.stride > 0, "the stride must be at least 1");
        ensure!(request.chosen(sensors.rows()).len() > 0, "the sensor log has no rows to rebuild");
        Ok(())
    }

    fn blocks(
        &self,
        sensors: &Sensors,
        request: &Request,
        device: &Device,
        sink: &mut dyn FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        self.check(sensors, request)?;
        let mut deliver = |block: Block| {
            let is_finite = [&block.lf, &block.hf]
                .iter()
                .all(|part| part.fold(true, |all, value| all & value.is_finite()));
            ensure!(
                is_finite,
                "the log lies too far outside the readings that the model was trained on"
            );
            sink(block)
        };
        device.guard(|| match &self.description.fit {
            Fit::Paper(fit) if request.look_ahead == 0 => {
                paper::reconstruct(self.trained(), fit, sensors, request, device, &mut deliver)
            }
            _ => twin::Stream::new(
                self.trained(),
                self.twin_fit("look ahead")?,
                request.clone(),
                device,
            )?
            .run(sensors, &mut deliver),
        })
    }
}
