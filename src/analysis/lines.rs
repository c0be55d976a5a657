//! Spectral lines: narrow peaks that stand above the spectrum around them, in windows of every length.

use std::f64::consts::PI;
use std::ops::Range;

use super::signal::Signal;
use crate::number::quantile;
use crate::ring::RingFft;

/// The cycles that a line has in its window. Each length of window is four times the last, so every
/// frequency is seen in a short window and in a long one.
const CYCLES: Range<usize> = 6..128;
const SHORTEST_WINDOW: usize = 64;

/// A line in one window.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub rows: Range<usize>,
    /// Cycles per row.
    pub frequency: f64,
    /// Its variance at the mean column.
    pub power: f64,
}

/// Hann-windowed power spectra of one length.
pub(super) struct Periodogram {
    fft: RingFft<f32>,
    taper: Vec<f32>,
    series: Vec<f32>,
}

impl Periodogram {
    pub(super) fn new(length: usize) -> Self {
        // Hann's window keeps 3/8 of the power, and a real series has half of it on this side.
        let size = (16.0f64 / 3.0).sqrt() / length as f64;
        let hann = |row| (size * (PI * (row as f64 + 0.5) / length as f64).sin().powi(2)) as f32;
        Self {
            fft: RingFft::new(length),
            taper: (0..length).map(hann).collect(),
            series: vec![0.0; length],
        }
    }

    /// The spectrum less the trend, whose squares sum to the variance. `None` where there is a gap.
    pub(super) fn of(&mut self, values: &[f32]) -> Option<&[rustfft::num_complex::Complex<f32>]> {
        let half = values.len() / 2;
        let [early, late] =
            [&values[..half], &values[half..]].map(|part| sum(part) / part.len() as f32);
        let slope = (late - early) / half as f32;
        let start = early - 0.5 * slope * half as f32;
        for (row, ((slot, value), weight)) in
            self.series.iter_mut().zip(values).zip(&self.taper).enumerate()
        {
            *slot = weight * (value - start - slope * row as i32 as f32);
        }
        slope.is_finite().then(|| &*self.fft.forward(&self.series))
    }

    /// The first `bins` powers, as the mean over the columns.
    pub(super) fn power(&mut self, signal: &Signal, rows: &Range<usize>, bins: usize) -> Vec<f64> {
        let mut power = vec![0.0; bins.min(rows.len() / 2 + 1)];
        for column in &signal.columns {
            for (sum, bin) in
                power.iter_mut().zip(self.of(&column[rows.clone()]).unwrap_or_default())
            {
                *sum += f64::from(bin.norm_sqr()) / signal.columns.len() as f64;
            }
        }
        power
    }

    /// The line with the most power in each cycle, other than those near `tried` frequencies.
    /// That favours a fundamental over a harmonic which a mount amplifies.
    pub(super) fn strongest(
        &mut self,
        signal: &Signal,
        rows: &Range<usize>,
        tried: &[f64],
    ) -> Option<Line> {
        let power = self.power(signal, rows, 2 * CYCLES.end);
        // A log of a few cycles has only its longest window to show them.
        let fewest = if 2 * rows.len() > signal.rows() { 2 } else { CYCLES.start };
        let is_peak = |&bin: &usize| power[bin] > power[bin - 1] && power[bin] >= power[bin + 1];
        let is_new = |&bin: &usize| {
            tried.iter().all(|known| (known * rows.len() as f64 - bin as f64).abs() > 2.0)
        };
        let mut peaks = Vec::from_iter(
            (fewest..CYCLES.end.min(power.len() - 1)).filter(is_peak).filter(is_new),
        );
        peaks.sort_by(|&a, &b| (power[b] / b as f64).total_cmp(&(power[a] / a as f64)));
        // Noise averages out over the first few columns. More of them share its sources.
        let prominence = 2.5 + 16.0 / signal.columns.len().min(4) as f64;
        let mut lines =
            peaks.into_iter().take(8).filter(|&bin| power[bin] > prominence * floor(&power, bin));
        let lowest = lines.next()?;
        // Uneven waves have weaker lines below their own, down to one for each lap.
        let near = lines.filter(|&bin| bin < 5 * lowest && power[bin] > 1.5 * power[lowest]);
        let bin = near.max_by(|&a, &b| power[a].total_cmp(&power[b])).unwrap_or(lowest);
        let [below, at, above] = [bin - 1, bin, bin + 1].map(|bin| power[bin].sqrt());
        // Three bins of Hann's window place a line exactly.
        let offset = 2.0 * (above - below) / (below + 2.0 * at + above);
        Some(Line {
            rows: rows.clone(),
            frequency: (bin as f64 + offset) / rows.len() as f64,
            power: power[bin - 1..=bin + 1].iter().sum(),
        })
    }
}

/// The level of the spectrum on the two sides of a bin.
fn floor(power: &[f64], bin: usize) -> f64 {
    let reach = 7.max(bin / 4);
    let sides = [
        bin.saturating_sub(reach).max(1)..bin.saturating_sub(1).max(1),
        (bin + 2).min(power.len())..(bin + reach + 1).min(power.len()),
    ];
    let levels = sides.map(|side| quantile(power[side].iter().copied(), 0.3));
    // A side may be empty, and so NaN.
    (levels[0].min(levels[1]) * levels[0].max(levels[1])).sqrt()
}

/// Half-overlapping windows of each length, shortest first.
pub(super) fn windows(rows: usize) -> Vec<Range<usize>> {
    // A length with a large power of two in it has a quick transform.
    let longest = rows - rows % (rows.next_power_of_two() / 64).max(1);
    let lengths = std::iter::successors(Some(SHORTEST_WINDOW), |length| Some(4 * length));
    let lengths = lengths.take_while(|&length| 2 * length <= longest).chain([longest]);
    lengths.flat_map(|length| tiling(0..rows, length)).collect()
}

/// Windows that cover `rows`, and overlap by about half.
pub(super) fn tiling(
    rows: Range<usize>,
    length: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> {
    let spare = rows.len() - length;
    let steps = (2 * spare + length / 2) / length;
    (0..steps + 1)
        .map(move |step| rows.start + spare * step / steps.max(1))
        .map(move |first| first..first + length)
}

/// A sum in eight lanes, which the compiler turns into vector code.
pub(super) fn sum(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<8>();
    let lanes = chunks.iter().fold([0.0; 8], |lanes: [f32; 8], chunk| {
        std::array::from_fn(|lane| lanes[lane] + chunk[lane])
    });
    lanes.iter().chain(rest).sum()
}
