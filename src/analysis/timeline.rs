//! From each window's peaks to families of waves, and the stretches of the log that they fill.

use std::ops::Range;

use super::peaks::{Beamformed, Beams, SpectralPeak};
use super::scan::{OVERLAP, Scan, moving_mean};
use crate::number::median;

/// A peak continues a family within the first share of its frequency if it has its wavenumber, or
/// within the second if that wavenumber has the third share of its best score.
const CONTINUES: (f64, f64, f64) = (0.3, 0.1, 0.9);
/// A family appears above the first share of the leading one's power, and lasts down to the second.
const PRESENT: (f64, f64) = (0.15, 0.06);
/// The evidence that a family needs in its usual window, and in all together.
const CONVINCING: (f64, f64) = (5.0, 9.0);
/// The families among which a peak's is looked for, latest first.
const REMEMBERED: usize = 32;
/// Below this share of the firing engine's variance, it is quiet.
const QUIET: f64 = 0.05;

/// What the engine is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It is not firing.
    Quiet,
    /// It has lit, and has no steady waves yet.
    Ignition,
    /// The same families of waves go round.
    Steady,
    /// It repeats, but with no waves that go round.
    Pulsing,
    /// It fires without steady waves.
    Unsteady,
    /// Its waves have gone, and it is not quiet yet.
    Shutdown,
    /// Its pattern stands still.
    Standing,
}

impl Phase {
    /// The word that files and tables use.
    pub fn name(self) -> &'static str {
        ["quiet", "ignition", "steady", "pulsing", "unsteady", "shutdown", "standing"]
            [self as usize]
    }
}

/// The peaks of one family, each with its window.
pub(super) struct Track<'a> {
    pub wavenumber: i32,
    pub peaks: Vec<(usize, &'a SpectralPeak)>,
}

impl Track<'_> {
    /// Whether its windows, of which few are independent, make noise an unlikely cause.
    fn is_real(&self) -> bool {
        let independent = (self.peaks.len() + OVERLAP - 1) as f64 / OVERLAP as f64;
        let usual = median(self.peaks.iter().map(|peak| peak.1.evidence));
        usual > CONVINCING.0 && usual * independent > CONVINCING.1
    }

    pub(super) fn scores(&self) -> Vec<f64> {
        let add = |sum: Vec<f64>, (_, peak): &(usize, &SpectralPeak)| {
            sum.iter().zip(&peak.scores).map(|(a, b)| a + b).collect()
        };
        self.peaks[1..].iter().fold(self.peaks[0].1.scores.clone(), add)
    }

    /// Its mean frequency in cycles per row, from the windows inside `spans`, or else from all.
    pub(super) fn frequency(&self, scan: &Scan, spans: &[Range<usize>]) -> f64 {
        let is_inside = |window: usize| {
            let rows = scan.rows_of(window);
            spans
                .get(spans.partition_point(|span| span.end < rows.end))
                .is_some_and(|span| span.start <= rows.start)
        };
        let first = spans.first().map_or(0, |span| {
            self.peaks.partition_point(|peak| scan.rows_of(peak.0).start < span.start)
        });
        let before_end = |peak: &&(usize, &SpectralPeak)| {
            spans.last().is_some_and(|span| scan.rows_of(peak.0).end <= span.end)
        };
        let mut bins: Vec<_> = self.peaks[first..]
            .iter()
            .take_while(before_end)
            .filter(|peak| is_inside(peak.0))
            .map(|peak| peak.1.bin)
            .collect();
        if bins.is_empty() {
            bins.extend(self.peaks.iter().map(|peak| peak.1.bin));
        }
        // The same waves may have run at quite another speed while the engine lit.
        let usual = median(bins.iter().copied());
        let spread = median(bins.iter().map(|bin| (bin - usual).abs())).max(0.01 * usual);
        bins.retain(|bin| (bin - usual).abs() <= 6.0 * spread);
        bins.iter().sum::<f64>() / (bins.len() * scan.length) as f64
    }
}

/// Rows with the same families, strongest first. None has none.
pub(super) struct Span {
    pub rows: Range<usize>,
    pub tracks: Vec<usize>,
}

pub(super) fn follow<'a>(beamformed: &'a [Beamformed], beams: &Beams) -> Vec<Track<'a>> {
    let (mut tracks, mut recent) = (Vec::<Track>::new(), Vec::<usize>::new());
    for (window, peak) in beamformed
        .iter()
        .enumerate()
        .flat_map(|(window, beamformed)| beamformed.peaks.iter().map(move |peak| (window, peak)))
    {
        let own = beams.best(&peak.scores);
        let continues = |&&index: &&usize| {
            let Track { wavenumber, peaks } = &tracks[index];
            let lately = median(peaks.iter().rev().take(9).map(|peak| peak.1.bin));
            let (step, fit) = (
                (peak.bin / lately - 1.0).abs(),
                beams.score(&peak.scores, *wavenumber) / beams.score(&peak.scores, own),
            );
            peaks[peaks.len() - 1].0 < window
                && fit >= CONTINUES.2
                && step < if fit > 0.99 { CONTINUES.0 } else { CONTINUES.1 }
        };
        let index = recent
            .iter()
            .filter(continues)
            .max_by_key(|&&index| tracks[index].peaks.len())
            .copied()
            .unwrap_or_else(|| {
                tracks.push(Track { wavenumber: own, peaks: Vec::new() });
                tracks.len() - 1
            });
        tracks[index].peaks.push((window, peak));
        // Its first peaks came from a change, so its wavenumber is settled again as it grows.
        if tracks[index].peaks.len().is_power_of_two() {
            tracks[index].wavenumber = beams.best(&tracks[index].scores());
        }
        recent.retain(|&known| known != index);
        recent.insert(0, index);
        if recent.len() > REMEMBERED {
            let older = REMEMBERED / 2..recent.len();
            recent
                .remove(older.min_by_key(|&place| tracks[recent[place]].peaks.len()).unwrap_or(0));
        }
    }
    tracks.iter_mut().for_each(|track| track.wavenumber = beams.best(&track.scores()));
    tracks
}

/// Cuts the log where its families change.
pub(super) fn spans(scan: &Scan, beamformed: &[Beamformed], tracks: &[Track]) -> Vec<Span> {
    let shortest = (beamformed.len() / 4).clamp(1, OVERLAP + 2);
    let mut present = vec![Vec::new(); beamformed.len()];
    for (index, track) in tracks
        .iter()
        .enumerate()
        .filter(|(_, track)| track.peaks.len() >= shortest && track.is_real())
    {
        let first = track.peaks[0].0.saturating_sub(4 * shortest);
        let mut shares = vec![
            0.0;
            (track.peaks[track.peaks.len() - 1].0 + 4 * shortest + 1)
                .min(beamformed.len())
                - first
        ];
        track.peaks.iter().for_each(|&(window, peak)| {
            shares[window - first] = peak.power / beamformed[window].peaks[0].power
        });
        let mut is_on = false;
        for window in 0..shares.len() {
            let around = &shares[window.saturating_sub(shortest / 2)
                ..(window + shortest / 2 + 1).min(shares.len())];
            // A companion is judged over longer than a leader, so that a weak one does not flicker.
            let wider = &shares[window.saturating_sub(3 * shortest)
                ..(window + 3 * shortest + 1).min(shares.len())];
            let (share, least) =
                (median(around.iter().copied()), if is_on { PRESENT.1 } else { PRESENT.0 });
            let was_heard = shares[window..].iter().take(shortest).any(|&share| share > 0.0);
            is_on = share > 0.5
                || (was_heard && median(wider.iter().copied()) > least && (is_on || share > least));
            present[first + window].extend(is_on.then_some(index));
        }
    }
    // A window that straddles a change finds both sides, so short runs are dropped.
    let (mut runs, mut start) = (Vec::<(Range<usize>, &[usize])>::new(), 0);
    for run in present.chunk_by(|a, b| a == b) {
        match runs.last_mut() {
            _ if run.len() < shortest => {}
            Some((windows, last)) if *last == run[0] => windows.end = start + run.len(),
            _ => runs.push((start..start + run.len(), &run[0])),
        }
        start += run.len();
    }
    let rows = scan.readings.nrows();
    // A short log may end in a stretch without waves that is too short for a run.
    if let Some((windows, _)) =
        runs.first().filter(|run| !run.1.is_empty() && present[0].is_empty())
    {
        runs.insert(0, (0..windows.start, &[]));
    }
    if let Some((windows, _)) =
        runs.last().filter(|run| !run.1.is_empty() && present[beamformed.len() - 1].is_empty())
    {
        runs.push((windows.end..beamformed.len(), &[]));
    }
    let mut edges = vec![0];
    for pair in runs.windows(2) {
        let middles = [pair[0].0.end - 1, pair[1].0.start].map(|window| scan.middle_of(window));
        let around = middles[0].saturating_sub(scan.length).max(edges[edges.len() - 1])
            ..(middles[1] + scan.length).min(rows);
        edges.push(change(scan, tracks, [pair[0].1, pair[1].1], around));
    }
    edges.push(rows);
    let span = |(edges, (windows, members)): (&[usize], &(Range<usize>, &[usize]))| {
        let mut members = members.to_vec();
        let power = |&index: &usize| {
            let peaks = &tracks[index].peaks;
            let [first, end] = [windows.start, windows.end]
                .map(|edge| peaks.partition_point(|peak| peak.0 < edge));
            peaks[first..end].iter().map(|peak| peak.1.total).sum::<f64>()
        };
        members.sort_by(|a, b| power(b).total_cmp(&power(a)));
        Span { rows: edges[0]..edges[1], tracks: members }
    };
    let spans: Vec<_> =
        edges.windows(2).zip(&runs).map(span).filter(|span| !span.rows.is_empty()).collect();
    if spans.is_empty() { vec![Span { rows: 0..rows, tracks: Vec::new() }] } else { spans }
}

/// The row at which the families that end have given way to those that start.
fn change(scan: &Scan, tracks: &[Track], sides: [&[usize]; 2], rows: Range<usize>) -> usize {
    let mut evidence = vec![0.0; rows.len()];
    for (own, other, sign) in [(sides[0], sides[1], 1.0), (sides[1], sides[0], -1.0)] {
        for track in own.iter().filter(|index| !other.contains(index)).map(|&index| &tracks[index])
        {
            let place = track
                .peaks
                .partition_point(|peak| scan.middle_of(peak.0) < (rows.start + rows.end) / 2);
            let nearby = &track.peaks
                [place.saturating_sub(2 * OVERLAP)..(place + 2 * OVERLAP).min(track.peaks.len())];
            let frequency = median(nearby.iter().map(|peak| peak.1.bin)) / scan.length as f64;
            let sizes: Vec<_> = scan
                .follow(track.wavenumber, frequency, rows.clone())
                .iter()
                .map(|amplitude| amplitude.norm())
                .collect();
            let ends = [&sizes[..sizes.len() / 4], &sizes[sizes.len() * 3 / 4..]]
                .map(|end| median(end.iter().copied()));
            let [low, high] = [ends[0].min(ends[1]), ends[0].max(ends[1])];
            evidence.iter_mut().zip(sizes).for_each(|(sum, size)| {
                *sum += sign * (((size - low) / (high - low).max(1e-300)).min(1.0) - 0.5)
            });
        }
    }
    rows.start + best_split(evidence)
}

/// Where values that are positive at first turn negative.
fn best_split(evidence: impl IntoIterator<Item = f64>) -> usize {
    let totals = evidence.into_iter().scan(0.0, |total, value| {
        *total += if value.is_finite() { value } else { 0.0 };
        Some(*total)
    });
    std::iter::once(0.0)
        .chain(totals)
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(0, |best| best.0)
}

/// The rows from the first at which the engine fires to the last.
pub(super) fn firing(scan: &Scan, beamformed: &[Beamformed], spans: &[Span]) -> Range<usize> {
    let rows = scan.readings.nrows();
    let with_waves = median(
        beamformed
            .iter()
            .filter(|beamformed| !beamformed.peaks.is_empty())
            .map(|beamformed| beamformed.variance),
    );
    let level = if spans.iter().all(|span| span.tracks.is_empty()) {
        crate::number::quantile(beamformed.iter().map(|beamformed| beamformed.variance), 0.9)
    } else {
        with_waves
    };
    let is_loud = |beamformed: &Beamformed| beamformed.variance > QUIET * level;
    let (Some(first), Some(last)) =
        (beamformed.iter().position(is_loud), beamformed.iter().rposition(is_loud))
    else {
        return 0..rows;
    };
    // Within the first and the last active window, the sensors' own amplitudes place the edge.
    let edge = |window: usize, way: f64| {
        let part = scan.rows_of(window);
        let mut power = vec![0.0; part.len()];
        for (column, scale) in scan
            .readings
            .slice(ndarray::s![part.clone(), ..])
            .columns()
            .into_iter()
            .zip(&scan.scales)
        {
            let values = column.to_vec();
            let amplitudes = values
                .iter()
                .zip(moving_mean(&values, scan.length / 12 + 2))
                .map(|(value, mean)| (scale * (value - mean)).powi(2));
            power
                .iter_mut()
                .zip(amplitudes)
                .filter(|(_, amplitude)| amplitude.is_finite())
                .for_each(|(sum, amplitude)| *sum += amplitude / scan.scales.len() as f64);
        }
        let levels = moving_mean(&power, scan.length / 12 + 2)
            .into_iter()
            .map(|power| if power > QUIET * level { -way } else { way });
        part.start + best_split(levels)
    };
    let starts_with_waves = !spans[0].tracks.is_empty();
    let ends_with_waves = !spans[spans.len() - 1].tracks.is_empty();
    (if starts_with_waves { 0 } else { edge(first, 1.0) })..if ends_with_waves {
        rows
    } else {
        edge(last, -1.0)
    }
}
