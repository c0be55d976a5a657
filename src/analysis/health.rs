//! What the waves say about the gauges.

use std::ops::Range;

use super::families::Family;
use super::signal::Signal;
use super::track::{Track, live};
use super::waveform::{Waveform, demodulate};
use super::{Gauge, Resonance};
use crate::number::{evenly, mean, quantile};
use crate::ring::{Sensors, rails};

/// The frames in which a gauge is looked at for a component's waves.
const FRAMES: usize = 96;
/// A gauge has died where a block of this many frames has less than this share of its usual amplitude.
const BLOCK: usize = 16;
const FADED: f64 = 0.2;
/// With more columns than this, a log is video or a simulation, and has no mounts.
const MOST_MOUNTS: usize = 24;

/// What the readings show by themselves. `signal` has every column that is not constant.
pub(super) fn screen(log: &Sensors, signal: &Signal) -> Vec<Gauge> {
    let of = |(sensor, rails): (usize, [f64; 2])| {
        let channel = signal.channels.binary_search_by_key(&sensor, |channel| channel.sensor).ok();
        Gauge {
            name: log.listing(&[sensor]),
            clipped: rails.iter().any(|rail| rail.is_finite()),
            glitches: channel.map_or(0, |index| signal.channels[index].glitches),
            silent: Vec::from_iter(channel.is_none().then(|| 0..log.rows())),
            ..Gauge::default()
        }
    };
    rails(log.readings().view()).into_iter().enumerate().map(of).collect()
}

/// Marks the rows in which a gauge misses waves that the others show. The families were found in
/// `searched`, which is some of `whole`.
pub(super) fn mark_silence(
    gauges: &mut [Gauge],
    families: &[&Family],
    whole: &Signal,
    searched: &Signal,
) {
    let leading =
        families.iter().filter(|family| family.groups[0].partner.is_none() && family.way > 0.0);
    let mut tracks = Vec::from_iter(
        leading.flat_map(|family| &family.components).map(|(component, _)| &component.track),
    );
    tracks.sort_by_key(|track| track.rows.start);
    let mut was_silent = vec![false; whole.columns.len()];
    for track in tracks {
        let period = track.period();
        let frames = Vec::from_iter(
            evenly(track.knots.len(), FRAMES)
                .map(|index| demodulate(whole, track.knots[index], period, track.stride * period)),
        );
        let shown = live(&Waveform::of(&frames, whole.columns.len()));
        for ((channel, is_live), was_silent) in
            whole.channels.iter().zip(shown).zip(&mut was_silent)
        {
            let column = searched.channels.iter().position(|own| own.sensor == channel.sensor);
            let parts = match column.filter(|_| is_live) {
                Some(column) => fadings(track, column),
                None => vec![(track.rows.clone(), !is_live)],
            };
            for (rows, is_silent) in parts {
                let silent = &mut gauges[channel.sensor].silent;
                match silent.last_mut() {
                    _ if !is_silent => {}
                    Some(last) if *was_silent => last.end = last.end.max(rows.end),
                    _ => silent.push(rows),
                }
                *was_silent = is_silent;
            }
        }
    }
}

/// A track's rows in blocks, each with whether its waveform has gone from one gauge there.
fn fadings(track: &Track, column: usize) -> Vec<(Range<usize>, bool)> {
    let share = |block: &[Vec<f64>]| {
        mean(block.iter().map(|frame| frame[column]))
            / mean(block.iter().map(|frame| frame[track.waveforms.len()]))
    };
    let shares = Vec::from_iter(track.amplitudes.chunks(BLOCK).map(share));
    let usual = quantile(shares.iter().copied(), 0.9);
    let edge = |block: usize| {
        if block == 0 {
            track.rows.start
        } else {
            track.knots.get(block * BLOCK).map_or(track.rows.end, |&knot| knot as usize)
        }
    };
    // A last block of a frame or two is too noisy to differ from the one before.
    let judged = |block: usize| {
        if block > 0 && (block + 1) * BLOCK > track.knots.len() { block - 1 } else { block }
    };
    (0..shares.len())
        .map(|block| (edge(block)..edge(block + 1), shares[judged(block)] < FADED * usual))
        .collect()
}

/// Signs and delays, from the leading family. `signal` is the one that it was found in.
pub(super) fn mark_timing(
    gauges: &mut [Gauge],
    leading: &Family,
    is_sure: bool,
    signal: &Signal,
    interval: f64,
) {
    let (evidence, candidate) = (&leading.groups[0].evidence, leading.groups[0].candidate());
    let delays = evidence.delays(candidate, signal.columns.len());
    for (own, &column) in evidence.gauges.iter().enumerate() {
        let gauge = &mut gauges[signal.channels[column].sensor];
        // The waveform alone may leave the sign open, and then only sure waves settle it.
        gauge.inverted =
            candidate.timing.inverted[own] && (is_sure || evidence.fronts[own].1 < 0.0);
        gauge.delay = (is_sure && evidence.gauges.len() > 1).then(|| delays[column] * interval);
    }
}

pub(super) fn mark_ringing(
    gauges: &mut [Gauge],
    signal: &Signal,
    rows: &Range<usize>,
    period: Option<f64>,
    interval: f64,
) {
    for (column, channel) in
        signal.columns.iter().zip(&signal.channels).filter(|_| signal.columns.len() <= MOST_MOUNTS)
    {
        let found = super::ringing::resonance(column, rows, period);
        gauges[channel.sensor].resonance =
            found.map(|found| Resonance { frequency: found.frequency / interval, ..found });
    }
}
