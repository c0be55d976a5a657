//! Learning one mode of an engine.

use std::ops::Range;
use std::sync::Arc;

use ndarray::ArrayView2;
use rand::prelude::*;
use rayon::prelude::*;

use super::engine::Blueprint;
use super::estimator::Calibration;
use super::features::Setting;
use super::lessons::Workshop;
use super::library::{self, Shape};
use super::network::{Course, Ensemble, ROUNDS};
use super::plan::Syllabus;
use super::profile::Profile;
use super::validation::{self, Validation};
use super::{Family, Findings, Options, Report};
use crate::error::{Result, ensure};
use crate::gauges::Conditioning;
use crate::kriging::{self, GainCache, Process, TrainingLog};
use crate::learn::layers::Builder;
use crate::learn::scaling::Scaling;
use crate::learn::{Progress, Stages, Weights};
use crate::ring::Angles;

/// A sensor with readings in less than this share of the rows counts as dead in training.
const LEAST_UPTIME: f64 = 0.2;
/// What is known of one mode, beside its [`Report`] and its networks.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Expert {
    pub scaling: Scaling,
    pub process: Process,
    /// The value of each sensor that was constant in training. It still counts as no reading.
    pub stuck_at: Vec<Option<f64>>,
    pub calibration: Calibration,
}

/// What the modes' training shares.
pub(super) struct School<'a> {
    /// The whole log, mended, and what its clipped readings would have been.
    pub readings: ArrayView2<'a, f64>,
    pub clipped: ArrayView2<'a, f64>,
    pub conditioning: &'a Conditioning,
    pub angles: &'a Angles,
    pub options: &'a Options,
    pub shapes: Vec<Shape>,
    pub device: burn::tensor::Device,
}

impl School<'_> {
    /// Takes two stages: kriging, and the networks.
    pub(super) fn teach(
        &self,
        Syllabus { rows, hints, undersampled }: Syllabus,
        mut rng: StdRng,
        stages: &mut Stages,
    ) -> Result<(Expert, Report, Ensemble)> {
        let (log, scaling) = self.scaled_log(rows.clone())?;
        let ((found, mut findings, terms), _): ((Process, Findings, Vec<usize>), _) =
            stages.next(|progress| {
                progress(Progress { stage: "kriging", done: 0, total: 1, loss: None });
                let (found, findings) = kriging::fit(&log, self.options.cells, hints);
                progress(Progress { stage: "kriging", done: 1, total: 1, loss: None });
                let terms = findings.families.iter().map(|family| family.term).collect();
                Ok(((found, findings, terms), Weights::default()))
            })?;
        findings.families.iter_mut().zip(terms).for_each(|(family, term)| family.term = term);
        let ((expert, mut report), weights) = stages.next(|progress| {
            self.train_networks((log, scaling), (found, findings), rows, &mut rng, progress)
        })?;
        if let Some((leading, (waves, aliases))) =
            report.findings.families.first_mut().zip(undersampled)
            && leading.count == waves.count
        {
            (leading.frequency, report.frame_rate_aliases) = (waves.frequency, aliases);
        }
        Ok((
            expert,
            report,
            weights
                .load_into(Ensemble::new(&mut Builder { rng: &mut rng, device: &self.device }))?,
        ))
    }

    fn train_networks(
        &self,
        (log, scaling): (TrainingLog, Scaling),
        (found, findings): (Process, Findings),
        rows: Range<usize>,
        rng: &mut StdRng,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<((Expert, Report), Weights)> {
        let (cells, effort) = (self.options.cells, self.options.effort);
        let mut stage = |stage, done, total, loss| progress(Progress { stage, done, total, loss });
        let process = found.hedged(&findings);
        let setting = Arc::new(Setting::new(&process, &findings, self.angles, cells));

        stage("twins", 0, 1, None);
        let thinned = validation::folds(&log);
        std::iter::once(&log.live)
            .chain(&thinned)
            .par_bridge()
            .for_each(|live| setting.gains.prepare(live));
        let unhedged = if process == found {
            setting.gains.clone()
        } else {
            Arc::new(GainCache::new(&found, &log.angles))
        };
        let ceilings = self.ceilings(rows.clone(), scaling);
        let clips = Vec::from_iter(ceilings.iter().map(|ceiling| ceiling[0].is_finite()));
        let blueprint = |family: &Family| {
            let profile =
                Profile::measure(family, &found, &unhedged, &log, &clips, cells, setting.horizon);
            let priors = library::best_matches(&self.shapes, &profile.shape);
            Blueprint {
                family: family.clone(),
                priors,
                profile,
                diffusion: found.terms[family.term].diffusion(family.count),
            }
        };
        let blueprints: Vec<_> = findings.families.iter().map(blueprint).collect();
        let workshop = Workshop {
            setting: &setting,
            process: &process,
            blueprints: &blueprints,
            log: &log,
            thinned: &thinned,
            ceilings: if self.conditioning.keeps_peaks { &[] } else { &ceilings },
        };
        let course = Course::new(workshop.examples(effort, rng), cells, &self.device);
        stage("twins", 1, 1, None);

        let rounds = (ROUNDS * effort).ceil() as usize;
        stage("networks", 0, rounds, None);
        let ensemble = Ensemble::train(&course, rounds, rng, |round, error| {
            stage("networks", round, rounds, Some(error))
        })?;
        let noise = process.noise.sqrt().min(log.noise_ceiling());
        let validation = Validation {
            setting: &setting,
            log: &log,
            ensemble: &ensemble,
            unit: course.unit(),
            noise,
            device: &self.device,
        };
        let (calibration, hidden_rmse) = validation.calibrate(scaling.span)?;
        let working = ceilings.iter().zip(&log.live).filter(|(_, live)| **live);
        let ceiling = crate::number::bounds(working.map(|(ceiling, _)| ceiling[0]))[1];
        let calibration = Calibration {
            ceiling: (self.conditioning.keeps_peaks && ceiling.is_finite()).then_some(ceiling),
            ..calibration
        };

        let prior = blueprints
            .first()
            .and_then(|leading| leading.priors.first())
            .map(|(_, source)| source.clone());
        let first_reading = |sensor| {
            self.readings
                .slice(ndarray::s![rows.clone(), sensor])
                .into_iter()
                .copied()
                .find(|reading: &f64| !reading.is_nan())
        };
        let stuck_at = (0..log.live.len())
            .map(|sensor| first_reading(sensor).filter(|_| !log.live[sensor]))
            .collect();
        let dead_sensors = (0..log.live.len()).filter(|&sensor| !log.live[sensor]).collect();
        let report = Report {
            findings,
            frame_rate_aliases: Vec::new(),
            rows,
            prior,
            dead_sensors,
            hidden_rmse,
            blend: calibration.blend,
            other_modes: Vec::new(),
        };
        Ok(((Expert { scaling, process, stuck_at, calibration }, report), Weights::of(&ensemble)?))
    }

    /// Finds the dead sensors, and scales the others' readings.
    fn scaled_log(&self, rows: Range<usize>) -> Result<(TrainingLog, Scaling)> {
        let readings = self.readings.slice(ndarray::s![rows, ..]);
        let present = |sensor: usize| {
            readings.column(sensor).into_iter().copied().filter(|reading| !reading.is_nan())
        };
        let is_live = |sensor: usize| {
            let first = present(sensor).next();
            present(sensor).count() as f64 >= LEAST_UPTIME * readings.nrows() as f64
                && present(sensor).any(|reading| Some(reading) != first)
        };
        let live: Vec<_> = (0..readings.ncols()).map(is_live).collect();
        let working = || (0..live.len()).filter(|&sensor| live[sensor]);
        ensure!(
            working().count() >= 2,
            "training needs at least two sensors that are neither empty nor constant, and the log has {}",
            working().count()
        );
        let scaling = Scaling::standard(|| working().flat_map(present))?;
        let log = TrainingLog::new(readings, self.angles.radians(), live.clone(), |reading| {
            (reading - scaling.offset) / scaling.span
        });
        Ok((log, scaling))
    }

    /// The scaled level above which each sensor clips, as a range over its drift; infinite if it does not.
    fn ceilings(&self, rows: Range<usize>, scaling: Scaling) -> Vec<[f64; 2]> {
        let of = |column: ndarray::ArrayView1<f64>| {
            let levels = || {
                column
                    .iter()
                    .map(|level| (level - scaling.offset) / scaling.span)
                    .filter(|level| *level > 0.0)
            };
            [0.1, 0.9].map(|share| crate::number::quantile(levels(), share).min(f64::INFINITY))
        };
        self.clipped.slice(ndarray::s![rows, ..]).columns().into_iter().map(of).collect()
    }
}
