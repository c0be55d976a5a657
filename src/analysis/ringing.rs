//! A mount's resonance, from the hump that it makes in a gauge's spectrum.

use std::ops::Range;

use super::Resonance;
use super::lines::{Periodogram, tiling};
use crate::number::{evenly, mean};

/// The windows that the spectrum is the mean of.
const WINDOWS: usize = 32;
/// The least quality factor that is reported.
const LEAST_QUALITY: f64 = 1.5;
/// A resonance must leave at most this share of what a smooth curve leaves.
const BETTER: f64 = 0.25;

/// In cycles a row. With waves that pass every `period` rows, the spectrum is read at their harmonics.
pub(super) fn resonance(
    column: &[f32],
    rows: &Range<usize>,
    period: Option<f64>,
) -> Option<Resonance> {
    let length =
        period.map_or(1024, |period| ((8.0 * period) as usize).next_power_of_two()).min(rows.len());
    let (mut periodogram, mut power) = (Periodogram::new(length), vec![0.0; length / 2 + 1]);
    let windows = Vec::from_iter(tiling(rows.clone(), length));
    for index in evenly(windows.len(), WINDOWS) {
        let spectrum = periodogram.of(&column[windows[index].clone()]).unwrap_or_default();
        power.iter_mut().zip(spectrum).for_each(|(sum, bin)| *sum += f64::from(bin.norm_sqr()));
    }
    // Each band's frequency, and the log of its power. Bands are whole harmonics, and widen as they rise.
    let step = period.map_or(2.0, |period| length as f64 / period);
    let edges = Vec::from_iter(
        std::iter::successors(Some(0.5), |edge: &f64| Some(edge + (edge / 24.0).ceil()))
            .take_while(|edge| edge * step < 0.45 * length as f64),
    );
    let band = |&[from, to]: &[f64; 2]| {
        let own = &power[(from * step).round() as usize..(to * step).round() as usize];
        (from.midpoint(to) * step / length as f64, mean(own.iter().copied()).ln())
    };
    let bands = Vec::from_iter(edges.array_windows().map(band).filter(|band| band.1.is_finite()));

    // A front's spectrum falls as the square of the frequency, so a hump shows best with that undone.
    let lifted = |&index: &usize| bands[index].1 + 2.0 * bands[index].0.ln();
    let height = |&index: &usize| {
        let lowest = |side: &mut dyn Iterator<Item = usize>| {
            side.map(|index| lifted(&index)).fold(f64::NAN, f64::min)
        };
        let is_near = |other: &usize| (bands[*other].0 / bands[index].0).ln().abs() < 1.0;
        let sides = [
            lowest(&mut (0..index).filter(is_near)),
            lowest(&mut (index + 1..bands.len()).filter(is_near)),
        ];
        (2.0 * lifted(&index) - sides[0] - sides[1]).max(0.0)
    };
    let centre = bands[(0..bands.len()).max_by(|a, b| height(a).total_cmp(&height(b)))?].0;
    let near = Vec::from_iter(bands.iter().filter(|band| (0.3..1.8).contains(&(band.0 / centre))));
    let trials = (-20..=20).flat_map(|shift| {
        (0..24).map(move |step| Resonance {
            frequency: centre * 1.012f64.powi(shift),
            quality: 1.2f64.powi(step),
        })
    });
    let misfit = |Resonance { frequency, quality }: &Resonance| {
        let response =
            |ratio: f64| -((1.0 - ratio * ratio).powi(2) + (ratio / quality).powi(2)).ln();
        off_line(near.iter().map(|band| (band.0.ln(), band.1 - response(band.0 / frequency))))
    };
    let (left, best) =
        trials.map(|trial| (misfit(&trial), trial)).min_by(|a, b| a.0.total_cmp(&b.0))?;
    let smooth = (-20..=20)
        .map(|shift| misfit(&Resonance { frequency: centre * 1.1f64.powi(shift), quality: 0.8 }))
        .fold(f64::INFINITY, f64::min);
    (near.len() >= 5 && best.quality >= LEAST_QUALITY && left < BETTER * smooth && smooth > 0.05)
        .then_some(best)
}

/// The mean square of the points' distances from their least-squares line.
fn off_line(points: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let moment = |of: fn((f64, f64)) -> f64| mean(points.clone().map(of));
    let (x, y) = (moment(|(x, _)| x), moment(|(_, y)| y));
    let covariance = moment(|(x, y)| x * y) - x * y;
    moment(|(_, y)| y * y) - y * y - covariance * covariance / (moment(|(x, _)| x * x) - x * x)
}
