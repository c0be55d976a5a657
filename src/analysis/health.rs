//! What the waves say about the gauges.

use std::ops::Range;

use super::families::Family;
use super::signal::Signal;
use super::track::live;
use super::waveform::{Waveform, demodulate};
use super::{Gauge, Resonance};
use crate::number::evenly;
use crate::ring::{Sensors, rails};

/// The frames in which a gauge is looked at for a component's waves.
const FRAMES: usize = 96;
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

/// Marks the rows in which a gauge misses waves that the others show.
pub(super) fn mark_silence(gauges: &mut [Gauge], families: &[Family], signal: &Signal) {
    let leading =
        families.iter().filter(|family| family.groups[0].partner.is_none() && family.way > 0.0);
    let mut tracks = Vec::from_iter(
        leading.flat_map(|family| &family.components).map(|(component, _)| &component.track),
    );
    tracks.sort_by_key(|track| track.rows.start);
    let mut was_silent = vec![false; signal.columns.len()];
    for track in tracks {
        let period = track.period();
        let frames =
            Vec::from_iter(evenly(track.knots.len(), FRAMES).map(|index| {
                demodulate(signal, track.knots[index], period, track.stride * period)
            }));
        let shown = live(&Waveform::of(&frames, signal.columns.len()));
        for ((channel, is_live), was_silent) in
            signal.channels.iter().zip(shown).zip(&mut was_silent)
        {
            let silent = &mut gauges[channel.sensor].silent;
            match silent.last_mut() {
                _ if is_live => {}
                Some(last) if *was_silent => last.end = last.end.max(track.rows.end),
                _ => silent.push(track.rows.clone()),
            }
            *was_silent = !is_live;
        }
    }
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
