//! A family of waves: its likeliest reading, and the others that the log leaves open.

use std::f64::consts::PI;
use std::ops::Range;

use super::peaks::{Beamformed, Beams};
use super::pictures::{is_backward, profile};
use super::scan::Scan;
use super::timeline::Track;
use super::{Alias, Options};
use crate::ring::Field;

/// A wavenumber with this share of the best one's score fits as well.
const TIE: f64 = 0.97;
/// With fewer rows than this to a wave, the frame rate may be hiding faster ones.
const FEW_ROWS: f64 = 6.0;
/// The speeds that detonations have, as shares of the Chapman–Jouguet speed.
const PLAUSIBLE: std::ops::RangeInclusive<f64> = 0.3..=1.1;

/// A family of waves.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Mode {
    /// The number of waves.
    pub count: usize,
    /// One wave's mean revolutions per second, or per row; positive toward larger angles.
    pub frequency: f64,
    /// The share of the variance that its first four harmonics hold while it lasts.
    pub share: f64,
    /// In m/s, given the ring's diameter.
    pub speed: Option<f64>,
    /// That speed over the Chapman–Jouguet speed.
    pub cj_share: Option<f64>,
    /// Whether either list of aliases has any.
    pub ambiguous: bool,
    /// Other waves that sensors at these angles would read alike.
    pub aliases: Vec<Alias>,
    /// Faster waves that rows at this rate would show alike, where there is reason to suspect them.
    pub frame_rate_aliases: Vec<Alias>,
    /// One wave as it passes a sensor, in the readings' units, less their mean.
    pub profile: Vec<f64>,
}

impl Mode {
    /// Its count and frequency.
    pub fn waves(&self) -> Alias {
        Alias { count: self.count, frequency: self.frequency }
    }

    /// A pattern that does not move, if it holds much of a whole ring's variance.
    pub(super) fn standing(field: &Field) -> Option<Self> {
        let mean =
            Field::new(field.values.mean_axis(ndarray::Axis(0))?.insert_axis(ndarray::Axis(0)));
        let powers: Vec<_> =
            mean.spectrum().iter().map(|amplitude| 2.0 * amplitude * amplitude).collect();
        let strongest = powers[1..].iter().copied().fold(0.0, f64::max);
        let count = (1..powers.len()).find(|&k| powers[k] >= 0.6 * strongest)?;
        let share =
            powers[count..].iter().step_by(count).take(4).sum::<f64>() / field.values.var(0.0);
        let is_clear = share > 0.15 && strongest.sqrt() > 0.01 * powers[0].sqrt();
        is_clear.then(|| Self {
            count,
            frequency: 0.0,
            share,
            speed: None,
            cj_share: None,
            ambiguous: true,
            aliases: Vec::new(),
            frame_rate_aliases: Vec::new(),
            profile: Vec::new(),
        })
    }
}

/// A mode, and how it follows from its peak.
pub(super) struct Reading {
    pub mode: Mode,
    /// Its power times its length.
    pub energy: f64,
    /// Its peak in cycles per row, and the change in its frequency for a change in that.
    peak: f64,
    slope: f64,
}

impl Reading {
    pub(super) fn frequency_at(&self, peak: f64) -> f64 {
        self.mode.frequency + self.slope * (peak - self.peak)
    }
}

pub(super) struct Reader<'a> {
    pub scan: &'a Scan<'a>,
    pub beams: &'a Beams,
    pub beamformed: &'a [Beamformed],
    pub options: &'a Options,
    pub interval: Option<f64>,
    pub rails: Vec<[f64; 2]>,
}

impl Reader<'_> {
    /// `spans` are the rows that the family fills.
    pub(super) fn read(&self, track: &Track, spans: &[Range<usize>]) -> Reading {
        let (peak, scores) = (track.frequency(self.scan, spans), track.scores());
        let longest = spans.iter().max_by_key(|span| span.len()).cloned().unwrap_or_default();
        let middle = track.peaks.partition_point(|peak| {
            self.scan.middle_of(peak.0) < (longest.start + longest.end) / 2
        });
        let live = &track.peaks[middle.min(track.peaks.len() - 1)].1.live;
        let mut profile = profile(
            self.scan,
            live,
            &self.rails,
            track.wavenumber,
            track.frequency(self.scan, std::slice::from_ref(&longest)),
            longest,
        );

        let of =
            |k: i32| Alias { count: k.unsigned_abs() as usize, frequency: peak / f64::from(k) };
        let best = self.beams.score(&scores, track.wavenumber);
        let mut tied: Vec<_> = self
            .beams
            .wavenumbers()
            .filter(|&k| k != 0 && self.beams.score(&scores, k) >= TIE * best)
            .collect();
        tied.sort_by_key(|&k| (k != track.wavenumber, k.abs()));
        let direct: Vec<_> = tied.into_iter().map(of).collect();
        let is_suspect = peak > 1.0 / FEW_ROWS || is_backward(&profile);
        let ([mut direct, mut skipping], hints) =
            (self.possible(direct, is_suspect), self.options.hints);
        let fits = |waves: &Alias| {
            hints.count.is_none_or(|count| count == waves.count) && hints.allows(waves.frequency)
        };
        if direct.iter().chain(&skipping).any(fits) {
            direct.retain(fits);
            skipping.retain(fits);
        }
        let chosen = if direct.is_empty() { skipping.remove(0) } else { direct.remove(0) };
        // The peak rises with the speed, unless the sampling has folded it back.
        let passing = chosen.frequency * chosen.count as f64;
        let slope = (passing - passing.round()).signum() / chosen.count as f64;
        if slope * chosen.frequency < 0.0 {
            profile.reverse();
        }
        let interval = self.interval.unwrap_or(1.0);
        let in_time = |waves: Vec<Alias>| {
            Vec::from_iter(
                waves
                    .into_iter()
                    .map(|waves| Alias { frequency: waves.frequency / interval, ..waves }),
            )
        };
        let energy: f64 = track.peaks.iter().map(|peak| peak.1.total).sum();
        let mode = Mode {
            count: chosen.count,
            frequency: chosen.frequency / interval,
            share: energy
                / track.peaks.iter().map(|peak| self.beamformed[peak.0].variance).sum::<f64>(),
            speed: self.speed(chosen),
            cj_share: self.cj_share(chosen),
            ambiguous: !direct.is_empty() || !skipping.is_empty(),
            aliases: in_time(direct),
            frame_rate_aliases: in_time(skipping),
            profile,
        };
        Reading { mode, energy, peak, slope: slope / interval }
    }

    /// The readings that the speed allows: those below half a wavelength a row, and those above.
    fn possible(&self, direct: Vec<Alias>, is_suspect: bool) -> [Vec<Alias>; 2] {
        let skipped = |waves: &Alias, wavelengths: &[f64]| {
            Vec::from_iter(
                wavelengths
                    .iter()
                    .map(|wavelengths| waves.skipping(wavelengths * waves.frequency.signum())),
            )
        };
        let is_plausible =
            |waves: &Alias| self.cj_share(*waves).is_some_and(|share| PLAUSIBLE.contains(&share));
        let mut skipping: Vec<_> = direct
            .iter()
            .flat_map(|waves| skipped(waves, &[-1.0, 1.0, -2.0, 2.0, -3.0, 3.0]))
            .filter(is_plausible)
            .collect();
        let plausible: Vec<_> = direct.iter().copied().filter(is_plausible).collect();
        if !plausible.is_empty() || !skipping.is_empty() {
            return [plausible, skipping];
        }
        if is_suspect && self.options.cj_speed.is_none() {
            skipping = skipped(&direct[0], &[-1.0, 1.0]);
        }
        [direct, skipping]
    }

    fn speed(&self, waves: Alias) -> Option<f64> {
        Some(PI * self.options.diameter? * waves.frequency.abs() / self.interval?)
    }

    fn cj_share(&self, waves: Alias) -> Option<f64> {
        Some(self.speed(waves)? / self.options.cj_speed?)
    }
}
