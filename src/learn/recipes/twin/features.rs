//! Kriging a log row by row, and describing each row to the network.

use std::f64::consts::TAU;
use std::sync::Arc;

use rustfft::num_complex::Complex;

use crate::kriging::{Filter, Findings, GainCache, Mode, Motion, Process, Term};
use crate::ring::{Angles, Interpolator, ReferenceFrame, RingFft, taps};

/// What the network is told about each cell.
pub(super) const CHANNELS: usize = 18;
pub(super) const KRIGED: usize = 0;
pub(super) const KRIGED_WAVES: usize = 1;
/// Straight lines between the row's readings, less the kriged field.
pub(super) const INTERPOLATION: usize = 2;
const NEARNESS: usize = 3;
const DEVIATION: usize = 4;
/// What looking ahead changed, and how far it looked.
const HINDSIGHT: usize = 5;
/// The waves' first harmonic and its quadrature, which say where in a wave the cell is.
const PHASE: usize = 7;
/// The readings that this part of the waves gave as it passed the sensors, and the same for the
/// strongest other term. Kriging blurs a front; these do not.
const CROSSINGS: [usize; 2] = [9, 14];

const HORIZONS: std::ops::RangeInclusive<f64> = 6.0..=1000.0;
/// Crossings older than this many horizons are forgotten.
const MEMORY: usize = 3;

/// A process, its sensors and the cells to rebuild.
pub(super) struct Setting {
    pub cells: usize,
    pub angles: Vec<f64>,
    /// The cells that each sensor lies between, with their weights.
    pub taps: Vec<[(usize, f64); 2]>,
    pub gains: Arc<GainCache>,
    pub interpolator: Interpolator,
    /// The rows that a pattern takes to drift across the widest gap between sensors.
    pub horizon: usize,
    /// Of the leading waves, and of the strongest term that goes at another speed.
    speeds: [f64; 2],
    count: usize,
}

impl Setting {
    pub(super) fn new(
        process: &Process,
        findings: &Findings,
        angles: &Angles,
        cells: usize,
    ) -> Self {
        let mut terms = process.terms.clone();
        terms.sort_by(|a, b| b.is_wave.cmp(&a.is_wave).then(b.variance.total_cmp(&a.variance)));
        let leading = terms[0];
        let matters = |term: &&Term| term.variance > 0.03 && term.motion == Motion::Drifting;
        let other = terms
            .iter()
            .filter(matters)
            .find(|term| (term.speed - leading.speed).abs() > 0.1 * leading.speed.abs());
        let speeds = [leading.speed, other.map_or(0.0, |term| term.speed)];
        let interpolator = Interpolator::new(angles);
        let fastest = if findings.frame == Some(ReferenceFrame::Wall) {
            speeds[0].abs()
        } else {
            speeds[0].abs().max(speeds[1].abs())
        };
        let crossing = interpolator.widest_gap().to_radians() / fastest;
        let taps = angles.degrees().iter().map(|&angle| taps(angle, cells)).collect();
        let angles = angles.radians();
        Self {
            cells,
            gains: Arc::new(GainCache::new(process, &angles)),
            angles,
            taps,
            interpolator,
            horizon: crossing.clamp(*HORIZONS.start(), *HORIZONS.end()) as usize,
            speeds,
            count: findings.families.first().map_or(1, |family| family.count),
        }
    }
}

/// When the pattern now at a cell passed a sensor: `lag` rows ago, or ahead if negative.
#[derive(Clone, Copy)]
struct Crossing {
    sensor: usize,
    lag: f64,
}

/// What depends on the set of live sensors alone.
#[derive(Default)]
struct Layout {
    live: Vec<bool>,
    deviation: Vec<f64>,
    /// For each speed and cell: the last crossing, the next one, and the last but one.
    crossings: [Vec<[Option<Crossing>; 3]>; 2],
}

/// One row, kriged.
pub(super) struct Kriged {
    /// `[cell, channel]`.
    pub features: Vec<f32>,
    pub readings: Vec<f64>,
    /// A running mean of the filter's normalised innovation.
    pub innovation: f64,
}

/// Follows one log.
pub(super) struct Follower {
    setting: Arc<Setting>,
    filter: Filter<Arc<GainCache>>,
    layout: Layout,
    fft: RingFft<f64>,
    innovation: f64,
}

impl Follower {
    /// Rows can be described until `look_ahead` more have come.
    pub(super) fn new(setting: &Arc<Setting>, live: &[bool], look_ahead: usize) -> Self {
        Self {
            filter: Filter::new(
                setting.gains.clone(),
                live,
                look_ahead + MEMORY * setting.horizon + 1,
            ),
            setting: setting.clone(),
            layout: Layout::default(),
            fft: RingFft::new(setting.cells),
            innovation: 0.0,
        }
    }

    /// Returns the sum of the squares by which the readings were missed.
    pub(super) fn push(&mut self, readings: &[f64]) -> f64 {
        self.filter.push(readings);
        if let Some(update) = self.filter.update(0).filter(|update| update.innovation.is_finite()) {
            self.innovation +=
                (update.innovation - self.innovation) / (2 * self.setting.horizon) as f64;
        }
        self.filter.update(0).map_or(0.0, |update| update.innovations.squared_norm_l2())
    }

    /// Describes the row `back` rows before the newest, from every row so far.
    pub(super) fn describe(&mut self, back: usize) -> Kriged {
        let (setting, filter) = (&*self.setting, &self.filter);
        let (cells, gains) = (setting.cells, filter.cache());
        let row = filter.update(back).expect("the row is remembered");
        if self.layout.live != row.live() {
            let crossings = setting.speeds.map(|speed| crossings(setting, row.live(), speed));
            self.layout = Layout {
                live: row.live().to_vec(),
                deviation: filter.steady_deviation(back, cells),
                crossings,
            };
        }

        let state = filter.state(back);
        let mut features = vec![0.0; cells * CHANNELS];
        let mut field = vec![0.0; cells];
        let mut draw =
            |channel: usize, state: &[f64], weight: &dyn Fn(usize, &Mode) -> Complex<f64>| {
                gains.on_cells(state, weight, &mut self.fft, &mut field);
                features
                    .as_chunks_mut::<CHANNELS>()
                    .0
                    .iter_mut()
                    .zip(&field)
                    .for_each(|(cell, value)| cell[channel] = *value as f32);
            };
        let waves = &state[..2 * gains.wave_modes];
        let first_harmonic =
            |mode: &Mode| f64::from(2 * mode.wavenumber.abs_diff(setting.count) < setting.count);
        draw(KRIGED, &state, &|_, _| 1.0.into());
        draw(KRIGED_WAVES, waves, &|_, _| 1.0.into());
        draw(PHASE, waves, &|_, mode| first_harmonic(mode).into());
        draw(PHASE + 1, waves, &|_, mode| Complex::new(0.0, first_harmonic(mode)));
        if back > 0 {
            let change: Vec<_> = state
                .iter()
                .zip(filter.smoothed(back, 0))
                .map(|(later, causal)| later - causal)
                .collect();
            draw(HINDSIGHT, &change, &|_, _| 1.0.into());
        }

        setting.interpolator.along(&row.readings, cells, |cell, value, cells_to_sensor| {
            let cell = &mut features[cell * CHANNELS..];
            cell[INTERPOLATION] = value as f32 - cell[KRIGED];
            cell[NEARNESS] = 1.0 / (1.0 + cells_to_sensor as f32);
        });
        let (horizon, unsettled) = (setting.horizon as f64, row.unsettledness().sqrt());
        for (index, cell) in features.as_chunks_mut::<CHANNELS>().0.iter_mut().enumerate() {
            cell[DEVIATION] =
                0.5 * (0.02 + unsettled * self.layout.deviation[index]).ln() as f32 + 0.5;
            cell[HINDSIGHT + 1] = (2.0 * back as f64 / horizon).min(1.0).sqrt() as f32;
            let estimates = [cell[KRIGED_WAVES], cell[KRIGED] - cell[KRIGED_WAVES]];
            for (part, first) in CROSSINGS.into_iter().enumerate() {
                for (order, crossing) in
                    self.layout.crossings[part][index].iter().enumerate().take(3 - part)
                {
                    let Some((reading, freshness)) =
                        crossing.and_then(|crossing| recall(filter, back, crossing, part, horizon))
                    else {
                        continue;
                    };
                    cell[first + 2 * order] = reading as f32 - estimates[part];
                    if order < 2 {
                        cell[first + 2 * order + 1] = freshness as f32;
                    }
                }
            }
        }
        Kriged { features, readings: row.readings.clone(), innovation: self.innovation }
    }
}

/// A crossing's reading, less what the filter then put down to the other part of the field, and how
/// fresh it is.
fn recall(
    filter: &Filter<Arc<GainCache>>,
    back: usize,
    Crossing { sensor, lag }: Crossing,
    part: usize,
    horizon: f64,
) -> Option<(f64, f64)> {
    let place = Some(back as f64 + lag).filter(|&place| place >= 0.0)?;
    let newer = place as usize;
    let share = place - newer as f64;
    let cleaned = |back: usize| {
        let row = filter.update(back).filter(|row| !row.readings[sensor].is_nan())?;
        Some(row.predicted[part][sensor] + row.innovations[sensor])
    };
    let (mut reading, mut presence) = (0.0, 0.0);
    for (back, weight) in [(newer, 1.0 - share), (newer + usize::from(share > 0.0), share)] {
        let guess = filter.update(back)?.predicted[part][sensor];
        // A guess has kriging's error in the front's place, so it is held between its neighbours.
        let between = || {
            Some((cleaned(back.checked_sub(1)?)?, cleaned(back + 1)?))
                .map(|(a, b)| (guess.max(a.min(b)).min(a.max(b)), 0.5))
        };
        let (value, trust) =
            cleaned(back).map(|value| (value, 1.0)).or_else(between).unwrap_or((guess, 0.0));
        reading += weight * value;
        presence += weight * trust;
    }
    Some((reading, presence * horizon / (horizon + 2.0 * lag.abs())))
}

fn crossings(setting: &Setting, live: &[bool], speed: f64) -> Vec<[Option<Crossing>; 3]> {
    let of_cell = |cell: usize| {
        let angle = TAU * cell as f64 / setting.cells as f64;
        let nearest = |way: f64| {
            // The margin keeps a cell on a sensor from rounding to a whole turn away.
            let distance = |sensor: usize| {
                ((way * (angle - setting.angles[sensor]) * speed.signum() + 1e-9).rem_euclid(TAU)
                    - 1e-9)
                    .max(0.0)
            };
            let all = (0..live.len())
                .filter(|&sensor| live[sensor])
                .map(|sensor| Crossing { sensor, lag: way * distance(sensor) / speed.abs() });
            let mut near: Vec<_> = all
                .filter(|crossing| crossing.lag.abs() <= (MEMORY * setting.horizon) as f64)
                .collect();
            near.sort_by(|a, b| a.lag.abs().total_cmp(&b.lag.abs()));
            near
        };
        let (past, future) = (nearest(1.0), nearest(-1.0));
        [past.first().copied(), future.first().copied(), past.get(1).copied()]
    };
    (0..setting.cells).map(of_cell).collect()
}
