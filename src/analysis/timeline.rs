//! The stretches of a log: which families run in each, and whether the engine burns between them.

use std::ops::Range;

use super::families::Family;
use super::signal::{Signal, variance};
use super::{Event, Phase, Stretch};
use crate::number::{mean, median, quantile};

/// In laps: the shortest run of a family that counts, and how near two changes must be to be one.
const SHORTEST: f64 = 7.0;
const ONE_CHANGE: f64 = 4.0;
/// The laps that the first run after ignition needs.
const STARTING: f64 = 9.5;
/// The engine burns above this share of its waves' variance, or this many times the quietest rows'.
const BURNING: (f64, f64) = (0.05, 8.0);
/// Blocks of rows are judged by the median of this many to each side.
const SMOOTHING: usize = 4;

/// Rows with the same families, strongest first.
pub(super) struct Span {
    pub rows: Range<usize>,
    pub phase: Phase,
    pub families: Vec<usize>,
}

/// The rows that a family fills, in order.
fn runs(family: &Family, families: &[Family], signal: &Signal) -> Vec<Range<usize>> {
    let (lap, rows) = (family.waves().frequency.abs().recip(), signal.rows());
    let mut pieces =
        Vec::from_iter(family.components.iter().map(|(component, _)| component.track.rows.clone()));
    pieces.sort_by_key(|piece| piece.start);
    let others = || {
        families
            .iter()
            .filter(|other| !std::ptr::eq(*other, family))
            .flat_map(|other| &other.components)
            .map(|(other, _)| &other.track.rows)
    };
    // Weak waves are lost now and then beside strong ones, and are not taken to have stopped.
    let (filled, is_weak) =
        (pieces.iter().map(Range::len).sum::<usize>(), family.groups[0].partner.is_some());
    let slack = if is_weak { (12.0 * lap).max(0.5 * filled as f64) } else { 0.0 } as usize;
    let mut runs = Vec::<Range<usize>>::new();
    for mut piece in pieces {
        if let Some(host) =
            others().find(|host| is_weak && host.contains(&piece.start.midpoint(piece.end)))
        {
            piece.start = if host.start + slack > piece.start {
                piece.start.min(host.start)
            } else {
                piece.start
            };
            piece.end =
                if piece.end + slack > host.end { piece.end.max(host.end) } else { piece.end };
        }
        match runs.last_mut() {
            Some(last)
                if recorded(signal, last.end..piece.start) as f64
                    <= (SHORTEST * lap).max(slack as f64) =>
            {
                last.end = last.end.max(piece.end)
            }
            _ => runs.push(piece),
        }
    }
    runs.retain(|run| run.len() as f64 >= SHORTEST * lap || 2 * run.len() > rows);
    runs
}

/// How many of these rows have a reading.
fn recorded(signal: &Signal, rows: Range<usize>) -> usize {
    rows.filter(|&row| signal.columns.iter().any(|column| !column[row].is_nan())).count()
}

/// Cuts the log where its families change. `signal` is the log without its hum.
pub(super) fn spans(families: &[Family], signal: &Signal, has_a_line: bool) -> Vec<Span> {
    let rows = signal.rows();
    let mut runs = Vec::from_iter(families.iter().map(|family| runs(family, families, signal)));
    // A few laps between ignition and the first steady waves are part of the ignition.
    let first = (0..runs.len())
        .filter(|&family| !runs[family].is_empty())
        .min_by_key(|&family| runs[family][0].start);
    if let Some(first) = first {
        let (run, lap) = (&runs[first][0], families[first].waves().frequency.abs().recip());
        let is_later = |other: &&Range<usize>| other.start > run.start.midpoint(run.end);
        let (later, all) =
            (runs.iter().flatten().filter(is_later).count(), runs.iter().flatten().count());
        if later > 0 && later + 1 == all && run.start > 0 && (run.len() as f64) < STARTING * lap {
            runs[first].remove(0);
        }
    }
    // Each edge, with the rows within which another is the same change, and how well it is known.
    let mut edges = vec![(0, 0.0, 0.0), (rows, 0.0, 0.0)];
    for (family, runs) in families.iter().zip(&runs) {
        let near = ONE_CHANGE / family.waves().frequency.abs();
        edges.extend(runs.iter().flat_map(|run| {
            [run.start, run.end].map(|edge| {
                (edge, near.min(0.45 * run.len() as f64), family.groups[0].evidence.period.recip())
            })
        }));
    }
    edges.sort_by_key(|edge| edge.0);
    let changes = edges.chunk_by(|a, b| (b.0 - a.0) as f64 <= a.1.max(b.1)).map(|same| {
        let (first, last) = (same[0].0, same[same.len() - 1].0);
        let usual = same.iter().map(|edge| edge.0 as f64 * edge.2).sum::<f64>()
            / same.iter().map(|edge| edge.2).sum::<f64>();
        (
            last,
            if first == 0 {
                0
            } else if last == rows {
                rows
            } else {
                usual.round() as usize
            },
        )
    });
    let changes = Vec::from_iter(changes);
    let snapped = |edge: usize| changes[changes.partition_point(|change| change.0 < edge)].1;
    runs.iter_mut().flatten().for_each(|run| *run = snapped(run.start)..snapped(run.end));

    let mut spans = Vec::<Span>::new();
    for [(_, from), (_, to)] in changes.array_windows() {
        let mut present = Vec::from_iter(
            (0..families.len()).filter(|&family| runs[family].iter().any(|run| run.contains(from))),
        );
        // Fronts that run one way would catch one another up. The longer run has strayed past its end.
        let length =
            |family: usize| runs[family].iter().find(|run| run.contains(from)).map(Range::len);
        let way = |family: usize| {
            (families[family].is_pulsing(), families[family].waves().frequency > 0.0)
        };
        present.sort_by_key(|&family| {
            (way(family), families[family].groups[0].partner.is_some(), length(family))
        });
        present.dedup_by_key(|family| way(*family));
        present.sort_by(|&a, &b| {
            families[b].energy(&(*from..*to)).total_cmp(&families[a].energy(&(*from..*to)))
        });
        let phase = match present.iter().any(|&family| !families[family].is_pulsing()) {
            true => Phase::Steady,
            false if present.is_empty() => Phase::Unsteady,
            false => Phase::Pulsing,
        };
        match spans.last_mut() {
            Some(last)
                if last.families.len() == present.len()
                    && present.iter().all(|family| last.families.contains(family)) =>
            {
                last.rows.end = *to
            }
            _ => spans.push(Span { rows: *from..*to, phase, families: present }),
        }
    }
    if spans.is_empty() {
        spans.push(Span { rows: 0..rows, phase: Phase::Unsteady, families: Vec::new() });
    }
    let width = families.first().map_or((rows / 400).clamp(16, 256), |family| {
        (family.groups[0].evidence.period as usize).max(8)
    });
    with_quiet(spans, signal, width, has_a_line || !families.is_empty())
}

/// Splits the spans without waves where the engine lights and goes out.
fn with_quiet(spans: Vec<Span>, signal: &Signal, width: usize, has_a_line: bool) -> Vec<Span> {
    let blocks = (signal.rows() / width).max(1);
    let block = |index: usize| {
        median(
            signal
                .columns
                .iter()
                .map(|column| variance(&column[index * width..][..width.min(column.len())])),
        )
    };
    let raw = Vec::from_iter((0..blocks).map(block));
    let levels = Vec::from_iter((0..blocks).map(|index| {
        median(
            raw[index.saturating_sub(SMOOTHING)..(index + SMOOTHING + 1).min(blocks)]
                .iter()
                .copied(),
        )
    }));
    let blocks_of = |rows: &Range<usize>| {
        (rows.start / width).min(blocks - 1)..rows.end.div_ceil(width).min(blocks)
    };
    let with_waves = median(
        spans
            .iter()
            .filter(|span| !span.families.is_empty())
            .flat_map(|span| levels[blocks_of(&span.rows)].iter().copied()),
    );
    let [quietest, loudest] = [0.02, 0.98].map(|share| quantile(levels.iter().copied(), share));
    let threshold = match with_waves.is_nan() {
        false => (BURNING.0 * with_waves).min((BURNING.1 * quietest).max(1e-4 * with_waves)),
        true if loudest > BURNING.1 * quietest => (quietest * loudest).sqrt().max(1e-3 * loudest),
        // With no change to go by, electronics make white noise, and flames do not.
        true => {
            if !has_a_line && is_white(signal) {
                f64::INFINITY
            } else {
                0.0
            }
        }
    };

    let mut all = Vec::<Span>::new();
    for span in spans {
        if !span.families.is_empty() {
            all.push(span);
            continue;
        }
        let own =
            Vec::from_iter(blocks_of(&span.rows).map(|index| (index, levels[index] < threshold)));
        let parts = Vec::from_iter(own.chunk_by(|a, b| a.1 == b.1));
        for (place, part) in parts.iter().enumerate() {
            let start = if place == 0 { span.rows.start } else { part[0].0 * width };
            let end = parts.get(place + 1).map_or(span.rows.end, |next| next[0].0 * width);
            let phase = if part[0].1 { Phase::Quiet } else { Phase::Unsteady };
            let is_flicker = place > 0 && place + 1 < parts.len() && part.len() <= 4 * SMOOTHING;
            match all.last_mut().filter(|last| place > 0 && (is_flicker || last.phase == phase)) {
                Some(last) => last.rows.end = end,
                None => all.push(Span { rows: start..end, phase, families: Vec::new() }),
            }
        }
    }
    for index in 0..all.len() {
        let [before, after] =
            [index.wrapping_sub(1), index + 1].map(|index| all.get(index).map(|span| span.phase));
        let is_settled = |phase| matches!(phase, Some(Phase::Steady | Phase::Pulsing));
        all[index].phase = match (all[index].phase, before, after) {
            (Phase::Unsteady, None | Some(Phase::Quiet), _) if is_settled(after) => Phase::Ignition,
            (Phase::Unsteady, _, Some(Phase::Quiet)) if is_settled(before) => Phase::Shutdown,
            (phase, ..) => phase,
        };
    }
    all
}

/// Whether steps from row to row are as large as independent readings would make them.
fn is_white(signal: &Signal) -> bool {
    let steps = |column: &Vec<f32>| {
        mean(column.array_windows().map(|[from, to]| 0.5 * f64::from(to - from).powi(2)))
    };
    let variances = signal.variances(0..signal.rows(), 32);
    median(signal.columns.iter().zip(variances).map(|(column, variance)| variance / steps(column)))
        < 1.5
}

pub(super) fn events(timeline: &[Stretch]) -> Vec<Event> {
    let mut events = Vec::new();
    let mut last_settled: Option<&Stretch> = None;
    for (index, stretch) in timeline.iter().enumerate() {
        let before = index.checked_sub(1).map(|before| timeline[before].phase);
        let is_settled = matches!(stretch.phase, Phase::Steady | Phase::Pulsing);
        let mut mark =
            |event: &str, row, time| events.push(Event { event: event.to_owned(), row, time });
        match (before, stretch.phase) {
            (Some(Phase::Quiet), _) | (None, Phase::Ignition) => {
                mark("ignition", stretch.rows.start, stretch.from)
            }
            (Some(Phase::Shutdown), _) => {}
            (Some(_), Phase::Shutdown | Phase::Quiet) => {
                mark("shutdown", stretch.rows.start, stretch.from)
            }
            _ => {
                let differs = |last: &&Stretch| {
                    last.modes.len() != stretch.modes.len()
                        || last.modes.iter().any(|mode| !stretch.modes.contains(mode))
                };
                if let Some(last) = last_settled.filter(|last| is_settled && differs(last)) {
                    mark(
                        "change_of_mode",
                        last.rows.end.midpoint(stretch.rows.start),
                        last.to.midpoint(stretch.from),
                    );
                }
            }
        }
        last_settled = if is_settled {
            Some(stretch)
        } else {
            last_settled.filter(|_| stretch.phase != Phase::Quiet)
        };
    }
    events
}
