//! From each window's tones to families of waves, and the stretches of the log that they fill.

use std::ops::Range;

use super::scan::{OVERLAP, Scan, moving_mean};
use super::tones::{Beams, Heard, Tone};
use crate::number::median;

/// A tone continues a family within the first share of its frequency if it has its wavenumber, or
/// within the second if that wavenumber has the third share of its best score.
const CONTINUES: (f64, f64, f64) = (0.3, 0.1, 0.9);
/// A family appears above the first share of the leading one's power, and lasts down to the second.
const PRESENT: (f64, f64) = (0.15, 0.06);
/// The evidence that a family needs in its usual window, and in all together.
const CONVINCING: (f64, f64) = (5.0, 9.0);
/// The families among which a tone's is looked for, latest first.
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

/// The tones of one family, each with its window.
pub(super) struct Track<'a> {
    pub wavenumber: i32,
    pub tones: Vec<(usize, &'a Tone)>,
}

impl Track<'_> {
    /// Whether its windows, of which few are independent, make noise an unlikely cause.
    fn is_real(&self) -> bool {
        let independent = (self.tones.len() + OVERLAP - 1) as f64 / OVERLAP as f64;
        let usual = median(self.tones.iter().map(|tone| tone.1.evidence));
        usual > CONVINCING.0 && usual * independent > CONVINCING.1
    }

    pub(super) fn scores(&self) -> Vec<f64> {
        let add = |sum: Vec<f64>, (_, tone): &(usize, &Tone)| {
            sum.iter().zip(&tone.scores).map(|(a, b)| a + b).collect()
        };
        self.tones[1..].iter().fold(self.tones[0].1.scores.clone(), add)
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
            self.tones.partition_point(|tone| scan.rows_of(tone.0).start < span.start)
        });
        let before_end = |tone: &&(usize, &Tone)| {
            spans.last().is_some_and(|span| scan.rows_of(tone.0).end <= span.end)
        };
        let mut bins: Vec<_> = self.tones[first..]
            .iter()
            .take_while(before_end)
            .filter(|tone| is_inside(tone.0))
            .map(|tone| tone.1.bin)
            .collect();
        if bins.is_empty() {
            bins.extend(self.tones.iter().map(|tone| tone.1.bin));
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

pub(super) fn follow<'a>(heard: &'a [Heard], beams: &Beams) -> Vec<Track<'a>> {
    let (mut tracks, mut recent) = (Vec::<Track>::new(), Vec::<usize>::new());
    for (window, tone) in heard
        .iter()
        .enumerate()
        .flat_map(|(window, heard)| heard.tones.iter().map(move |tone| (window, tone)))
    {
        let own = beams.best(&tone.scores);
        let continues = |&&index: &&usize| {
            let Track { wavenumber, tones } = &tracks[index];
            let lately = median(tones.iter().rev().take(9).map(|tone| tone.1.bin));
            let (step, fit) = (
                (tone.bin / lately - 1.0).abs(),
                beams.score(&tone.scores, *wavenumber) / beams.score(&tone.scores, own),
            );
            tones[tones.len() - 1].0 < window
                && fit >= CONTINUES.2
                && step < if fit > 0.99 { CONTINUES.0 } else { CONTINUES.1 }
        };
        let index = recent
            .iter()
            .filter(continues)
            .max_by_key(|&&index| tracks[index].tones.len())
            .copied()
            .unwrap_or_else(|| {
                tracks.push(Track { wavenumber: own, tones: Vec::new() });
                tracks.len() - 1
            });
        tracks[index].tones.push((window, tone));
        // Its first tones came from a change, so its wavenumber is settled again as it grows.
        if tracks[index].tones.len().is_power_of_two() {
            tracks[index].wavenumber = beams.best(&tracks[index].scores());
        }
        recent.retain(|&known| known != index);
        recent.insert(0, index);
        if recent.len() > REMEMBERED {
            let older = REMEMBERED / 2..recent.len();
            recent
                .remove(older.min_by_key(|&place| tracks[recent[place]].tones.len()).unwrap_or(0));
        }
    }
    tracks.iter_mut().for_each(|track| track.wavenumber = beams.best(&track.scores()));
    tracks
}

/// Cuts the log where its families change.
pub(super) fn spans(scan: &Scan, heard: &[Heard], tracks: &[Track]) -> Vec<Span> {
    let shortest = (heard.len() / 4).clamp(1, OVERLAP + 2);
    let mut present = vec![Vec::new(); heard.len()];
    for (index, track) in tracks
        .iter()
        .enumerate()
        .filter(|(_, track)| track.tones.len() >= shortest && track.is_real())
    {
        let first = track.tones[0].0.saturating_sub(4 * shortest);
        let mut shares =
            vec![
                0.0;
                (track.tones[track.tones.len() - 1].0 + 4 * shortest + 1).min(heard.len()) - first
            ];
        track.tones.iter().for_each(|&(window, tone)| {
            shares[window - first] = tone.power / heard[window].tones[0].power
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
    // A window that straddles a change hears both sides, so short runs are dropped.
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
        runs.last().filter(|run| !run.1.is_empty() && present[heard.len() - 1].is_empty())
    {
        runs.push((windows.end..heard.len(), &[]));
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
            let tones = &tracks[index].tones;
            let [first, end] = [windows.start, windows.end]
                .map(|edge| tones.partition_point(|tone| tone.0 < edge));
            tones[first..end].iter().map(|tone| tone.1.total).sum::<f64>()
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
                .tones
                .partition_point(|tone| scan.middle_of(tone.0) < (rows.start + rows.end) / 2);
            let nearby = &track.tones
                [place.saturating_sub(2 * OVERLAP)..(place + 2 * OVERLAP).min(track.tones.len())];
            let frequency = median(nearby.iter().map(|tone| tone.1.bin)) / scan.length as f64;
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
pub(super) fn firing(scan: &Scan, heard: &[Heard], spans: &[Span]) -> Range<usize> {
    let rows = scan.readings.nrows();
    let with_waves =
        median(heard.iter().filter(|heard| !heard.tones.is_empty()).map(|heard| heard.variance));
    let level = if spans.iter().all(|span| span.tracks.is_empty()) {
        crate::number::quantile(heard.iter().map(|heard| heard.variance), 0.9)
    } else {
        with_waves
    };
    let is_loud = |heard: &Heard| heard.variance > QUIET * level;
    let (Some(first), Some(last)) =
        (heard.iter().position(is_loud), heard.iter().rposition(is_loud))
    else {
        return 0..rows;
    };
    // Within the first and the last loud window, the sensors' own swings place the edge.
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
            let swings = values
                .iter()
                .zip(moving_mean(&values, scan.length / 12 + 2))
                .map(|(value, mean)| (scale * (value - mean)).powi(2));
            power
                .iter_mut()
                .zip(swings)
                .filter(|(_, swing)| swing.is_finite())
                .for_each(|(sum, swing)| *sum += swing / scan.scales.len() as f64);
        }
        let loudness = moving_mean(&power, scan.length / 12 + 2)
            .into_iter()
            .map(|power| if power > QUIET * level { -way } else { way });
        part.start + best_split(loudness)
    };
    let starts_with_waves = !spans[0].tracks.is_empty();
    let ends_with_waves = !spans[spans.len() - 1].tracks.is_empty();
    (if starts_with_waves { 0 } else { edge(first, 1.0) })..if ends_with_waves {
        rows
    } else {
        edge(last, -1.0)
    }
}
