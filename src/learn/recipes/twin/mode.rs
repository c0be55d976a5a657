//! Learning one mode of an engine.

use std::ops::Range;
use std::sync::Arc;

use ndarray::ArrayView2;
use rand::prelude::*;
use rayon::prelude::*;

use super::engine::WaveTemplate;
use super::estimator::Calibration;
use super::examples::Generator;
use super::features::Setting;
use super::library::{self, Shape};
use super::network::{Committee, Dataset, ROUNDS};
use super::options::Options;
use super::profile::Profile;
use super::report::Report;
use super::segments::Segment;
use super::validation::{self, Validation};
use crate::error::{Result, ensure};
use crate::gauges::Conditioning;
use crate::kriging::{self, Family, Findings, GainCache, Process, TrainingLog};
use crate::learn::layers::Builder;
use crate::learn::stages::OnRound;
use crate::learn::{Scaling, Stages, Weights};
use crate::progress::Progress;
use crate::ring::Angles;

/// A sensor with readings in less than this share of the rows counts as dead in training.
const LEAST_UPTIME: f64 = 0.2;

/// What the recipe keeps beside its weights.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fit {
    pub conditioning: Conditioning,
    /// One for each of the report's modes.
    pub modes: Vec<ModeModel>,
    pub effort: f64,
    pub report: Report,
}

/// What is known of one mode, beside its [`Report`] and its networks.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct ModeModel {
    pub scaling: Scaling,
    pub process: Process,
    /// The value of each sensor that was constant in training. It still counts as no reading.
    pub stuck_at: Vec<Option<f64>>,
    pub calibration: Calibration,
}

/// What the modes' training shares.
pub(super) struct ModeTrainer<'a> {
    /// The whole log, corrected, and what its clipped readings would have been.
    pub readings: ArrayView2<'a, f64>,
    pub clipped: ArrayView2<'a, f64>,
    pub conditioning: &'a Conditioning,
    pub angles: &'a Angles,
    pub options: &'a Options,
    pub shapes: Vec<Shape>,
    pub device: burn::tensor::Device,
}

impl ModeTrainer<'_> {
    /// Takes two stages: kriging, and the networks.
    pub(super) fn train(
        &self,
        Segment { rows, start, undersampled }: Segment,
        mut rng: StdRng,
        stages: &mut Stages,
    ) -> Result<(ModeModel, Report, Committee)> {
        let (log, scaling) = self.scaled_log(rows.clone())?;
        let ((found, mut findings, terms), _): ((Process, Findings, Vec<usize>), _) =
            stages.next(|progress| {
                progress(Progress { stage: "kriging", done: 0, total: 1, loss: None })?;
                let (found, findings) = kriging::fit(&log, self.options.cells, &start);
                progress(Progress { stage: "kriging", done: 1, total: 1, loss: None })?;
                let terms = findings.families.iter().map(|family| family.term).collect();
                Ok(((found, findings, terms), Weights::default()))
            })?;
        findings.families.iter_mut().zip(terms).for_each(|(family, term)| family.term = term);
        start.weigh_aliases(&mut findings);
        let ((learned, mut report), weights) = stages.next(|progress| {
            self.train_networks((log, scaling), (found, findings), rows, &mut rng, progress)
        })?;
        if let Some((leading, (waves, aliases))) =
            report.findings.families.first_mut().zip(undersampled)
            && leading.count == waves.count
        {
            (leading.frequency, report.frame_rate_aliases) = (waves.frequency, aliases);
        }
        Ok((
            learned,
            report,
            weights
                .load_into(Committee::new(&mut Builder { rng: &mut rng, device: &self.device }))?,
        ))
    }

    fn train_networks(
        &self,
        (log, scaling): (TrainingLog, Scaling),
        (found, findings): (Process, Findings),
        rows: Range<usize>,
        rng: &mut StdRng,
        progress: OnRound,
    ) -> Result<((ModeModel, Report), Weights)> {
        let (cells, effort) = (self.options.cells, self.options.effort);
        let mut stage = |stage, done, total, loss| progress(Progress { stage, done, total, loss });
        let process = found.hedged(&findings);
        let setting = Arc::new(Setting::new(&process, &findings, self.angles, cells));

        stage("engines", 0, 1, None)?;
        let thinned = validation::folds(&log);
        std::iter::once(&log.live)
            .chain(&thinned)
            .par_bridge()
            .for_each(|live| setting.gains.prepare(live));
        let ceilings = self.ceilings(rows.clone(), scaling);
        let gains = if process == found {
            setting.gains.clone()
        } else {
            Arc::new(GainCache::new(&found, &log.angles))
        };
        let clips = Vec::from_iter(ceilings.iter().map(|ceiling| ceiling[0].is_finite()));
        let template = |family: &Family| {
            let profile =
                Profile::measure(family, &found, &gains, &log, &clips, cells, setting.horizon);
            let priors = library::best_matches(&self.shapes, &profile.shape);
            let diffusion = found.terms[family.term].diffusion(family.count);
            WaveTemplate { family: family.clone(), priors, profile, diffusion }
        };
        let templates: Vec<_> = findings.families.iter().map(template).collect();
        let generator = Generator {
            setting: &setting,
            process: &process,
            templates: &templates,
            log: &log,
            thinned: &thinned,
            ceilings: if self.conditioning.keeps_peaks { &[] } else { &ceilings },
        };
        let dataset = Dataset::new(generator.examples(effort, rng), cells, &self.device);
        stage("engines", 1, 1, None)?;

        let rounds = (ROUNDS * effort).ceil() as usize;
        stage("networks", 0, rounds, None)?;
        let committee = Committee::train(&dataset, rounds, rng, |round, error| {
            stage("networks", round, rounds, Some(error))
        })?;
        let noise = process.noise.sqrt().min(log.noise_ceiling());
        let validation = Validation {
            setting: &setting,
            log: &log,
            committee: &committee,
            unit: dataset.unit(),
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

        let prior = templates
            .first()
            .and_then(|leading| leading.priors.first())
            .map(|(_, source)| source.clone());
        let stuck_at = self.stuck_values(rows.clone(), &log.live);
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
        Ok((
            (ModeModel { scaling, process, stuck_at, calibration }, report),
            Weights::of(&committee)?,
        ))
    }

    fn stuck_values(&self, rows: Range<usize>, live: &[bool]) -> Vec<Option<f64>> {
        let readings = self.readings.slice(ndarray::s![rows, ..]);
        let first = |sensor: usize| {
            readings.column(sensor).into_iter().copied().find(|value| !value.is_nan())
        };
        (0..live.len()).map(|sensor| first(sensor).filter(|_| !live[sensor])).collect()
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
