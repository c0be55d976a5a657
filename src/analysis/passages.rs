//! Each front as it passes each gauge. A front keeps its own strength for part of a lap, which tells
//! counts apart that the phases cannot, whatever the gauges' delays.

use super::track::Track;
use crate::number::{mean, median};
use crate::ring::RingFft;

/// The most passages that are measured, and the fewest rows to a cycle that show them.
const MOST: usize = 3000;
const FEWEST_ROWS: f64 = 8.0;
/// Passages up to this far apart are compared.
const REACH: i32 = 14;
/// How long a strength may be remembered: by one front, in laps, and by the whole engine, in cycles.
const FRONT_MEMORY: [f64; 4] = [0.3, 0.55, 1.0, 4.0];
const ENGINE_MEMORY: [f64; 3] = [0.4, 1.2, 4.0];

/// One gauge's passages. Passage j is due at the phase j + `turn`.
pub(super) struct Passages {
    /// Standardised, and without their slow changes.
    strengths: Vec<f64>,
    /// In rows.
    times: Vec<f64>,
}

impl Passages {
    /// `column` holds this track's waves and no others, which rise at the phase `turn`.
    pub(super) fn measure(column: &[f32], sign: f64, track: &Track, turn: f64) -> Option<Self> {
        let (period, cycles) =
            (track.period(), (track.stride * (track.knots.len() - 1) as f64) as usize);
        if period < FEWEST_ROWS || cycles < 12 {
            return None;
        }
        let (width, reach) = ((period / 8.0).round() as usize, (0.42 * period) as usize);
        let passage = |index: usize| {
            let first =
                (track.row_at(index as f64 + turn).round() as usize).checked_sub(reach + width)?;
            let values = column.get(first..first + 2 * (reach + width))?;
            let part = |from: usize| {
                values[from..from + width].iter().map(|&value| f64::from(value)).sum::<f64>()
            };
            let (mut rise, mut best) = (part(width) - part(0), (f64::NEG_INFINITY, 0));
            for row in 0..2 * reach {
                best = if sign * rise > best.0 { (sign * rise, row) } else { best };
                rise +=
                    f64::from(values[row + 2 * width] - 2.0 * values[row + width] + values[row]);
            }
            rise.is_finite().then_some((best.0, (first + width + best.1) as f64))
        };
        let (rises, times): (Vec<_>, _) = super::middle(&(2..cycles - 1), MOST)
            .map(|index| passage(index).unwrap_or((f64::NAN, f64::NAN)))
            .unzip();
        let usual = |index: usize| {
            mean(rises[index.saturating_sub(24)..(index + 25).min(rises.len())].iter().copied())
        };
        let mut strengths = Vec::from_iter(
            (0..rises.len()).map(|index| (rises[index] / usual(index) - 1.0).clamp(-1.0, 1.0)),
        );
        // Where a front falls between two rows changes its rise, with a pattern that is not the engine's.
        let spread = (mean(strengths.iter().map(|value| value * value))
            + (0.3 / width as f64).powi(2)
            + 1e-4)
            .sqrt();
        strengths
            .iter_mut()
            .for_each(|value| *value = if value.is_nan() { 0.0 } else { *value / spread });
        Some(Self { strengths, times })
    }
}

/// The correlations between strengths, at each pair of gauges and each gap in passages.
pub(super) struct Correlations {
    /// The two gauges, the gap, and the correlation.
    values: Vec<(usize, usize, i32, f64)>,
    /// The variance of one that should be 0.
    noise: f64,
}

/// A count, and where it puts the fronts.
pub(super) struct Fronts<'a> {
    pub count: i32,
    pub places: &'a [f64],
    /// For each gauge, the front that makes its passage 0.
    pub first: Vec<i32>,
}

impl Correlations {
    pub(super) fn of(gauges: &[Passages]) -> Self {
        let correlation = |one: usize, other: usize, gap: i32| {
            let [from, to] = [(one, -gap), (other, gap)].map(|(gauge, skip)| {
                gauges[gauge].strengths.get(skip.max(0) as usize..).unwrap_or_default()
            });
            from.iter().zip(to).map(|(a, b)| a * b).sum::<f64>() / gauges[0].strengths.len() as f64
        };
        let pairs =
            || (0..gauges.len()).flat_map(|one| (one..gauges.len()).map(move |other| (one, other)));
        let near = pairs().flat_map(|(one, other)| {
            (if one == other { 1 } else { -REACH }..=REACH).map(move |gap| (one, other, gap))
        });
        let (count, gaps) = (gauges[0].strengths.len() as f64, 2 * REACH..3 * REACH);
        let overlap = (1.0 - 2.5 * f64::from(REACH) / count).max(0.3);
        let far = pairs().flat_map(|(one, other)| {
            gaps.clone().map(move |gap| correlation(one, other, gap).powi(2))
        });
        let variance = mean((0..gauges.len()).map(|gauge| correlation(gauge, gauge, 0)));
        let (far, chance) = (mean(far) / overlap.powi(2), variance * variance / (count * overlap));
        Self {
            values: near
                .map(|(one, other, gap)| (one, other, gap, correlation(one, other, gap)))
                .collect(),
            // A pattern that lasts so long comes from the rows' spacing or from other waves, and
            // shows at every gap.
            noise: overlap * far.max(chance) + 30.0 * (far - 3.0 * chance).max(0.0),
        }
    }

    /// The sum of squares that each mix of the fronts' memory and the engine's explains, with the log
    /// of that mix's prior odds.
    fn explained(&self, Fronts { count, places, first }: &Fronts) -> Vec<(f64, f64)> {
        const FRONT: usize = FRONT_MEMORY.len();
        const ALL: usize = FRONT + ENGINE_MEMORY.len();
        let (mut gram, mut products) = ([[0.0; ALL]; ALL], [0.0; ALL]);
        for &(one, other, gap, correlation) in &self.values {
            let fronts = gap + first[other] - first[one];
            let cycles =
                (f64::from(fronts) + f64::from(*count) * (places[other] - places[one])).abs();
            let is_same = *count != 0 && fronts % count == 0;
            let fade = |age: f64| if age < 4.0 { (-age * age.sqrt()).exp() } else { 0.0 };
            let terms: [f64; ALL] = std::array::from_fn(|term| match term.checked_sub(FRONT) {
                Some(term) => fade(cycles / ENGINE_MEMORY[term]),
                None if is_same => fade(cycles / f64::from(count.abs()) / FRONT_MEMORY[term]),
                None => 0.0,
            });
            for (row, term) in terms.iter().enumerate().filter(|(_, term)| **term > 0.0) {
                products[row] += term * correlation;
                gram[row].iter_mut().zip(terms).for_each(|(sum, other)| *sum += term * other);
            }
        }
        // No correlation is below 0 or above 1.
        let alone = |term: usize| {
            let size = (products[term] / gram[term][term]).clamp(0.0, 1.0);
            (size * (2.0 * products[term] - size * gram[term][term])).max(0.0)
        };
        let together = |a: usize, b: usize| {
            let determinant = gram[a][a] * gram[b][b] - gram[a][b].powi(2);
            let sizes = [(a, b), (b, a)]
                .map(|(a, b)| (products[a] * gram[b][b] - products[b] * gram[a][b]) / determinant);
            let is_possible = sizes[0] > 0.0 && sizes[1] > 0.0 && sizes[0] + sizes[1] < 1.1;
            if is_possible { sizes[0] * products[a] + sizes[1] * products[b] } else { 0.0 }
        };
        let engine = if *count == 0 { -1.0 } else { -2.5 };
        let mut mixes = vec![(0.0, -0.5)];
        mixes.extend((0..ALL).map(|term| (alone(term), if term < FRONT { -1.0 } else { engine })));
        mixes.extend((0..FRONT).flat_map(|a| (FRONT..ALL).map(move |b| (together(a, b), -3.0))));
        mixes
    }

    /// The log of the likelihood of these fronts, where each correlation is uncertain by `variance`.
    pub(super) fn evidence(&self, fronts: &Fronts, variance: f64) -> f64 {
        let odds = self
            .explained(fronts)
            .into_iter()
            .map(|(explained, prior)| 0.5 * explained / variance + prior);
        odds.fold(f64::NEG_INFINITY, f64::max)
    }

    /// A correlation's variance about a model. What none of the `candidates` explains adds to it.
    pub(super) fn variance(&self, candidates: &[Fronts]) -> f64 {
        let best = candidates
            .iter()
            .flat_map(|fronts| self.explained(fronts))
            .map(|mix| mix.0)
            .fold(0.0, f64::max);
        let total: f64 = self.values.iter().map(|value| value.3.powi(2)).sum();
        let left = (total - best - self.noise * self.values.len() as f64).max(0.0);
        2.0 * self.noise + 0.003 + 0.1 * left
    }
}

/// A regular swing in each front's speed: its size as a share of the speed, and its period in laps.
pub(super) fn galloping(gauges: &[Passages], count: usize) -> Option<(f64, f64)> {
    /// The laps in a window, the factor by which a swing must stand above the scatter, and its least size.
    const WINDOW: usize = 96;
    const REGULAR: f64 = 12.0;
    const LEAST: f64 = 0.01;
    let length = (gauges.first()?.times.len() / count)
        .checked_sub(1)
        .filter(|&laps| laps >= 24)?
        .min(WINDOW);
    let (mut fft, mut power, mut windows) =
        (RingFft::<f64>::new(4 * length), vec![0.0; 2 * length + 1], 0.0);
    for (gauge, front) in
        gauges.iter().flat_map(|gauge| (0..count).map(move |front| (gauge, front)))
    {
        let times = Vec::from_iter(gauge.times.iter().skip(front).step_by(count));
        let laps = Vec::from_iter(times.array_windows().map(|[from, to]| *to - *from));
        for laps in laps.chunks_exact(length).filter(|laps| laps.iter().all(|lap| lap.is_finite()))
        {
            let usual = mean(laps.iter().copied());
            let mut series = Vec::from_iter(laps.iter().map(|lap| lap / usual - 1.0));
            series.resize(4 * length, 0.0);
            power
                .iter_mut()
                .zip(fft.forward(&series))
                .for_each(|(sum, bin)| *sum += bin.norm_sqr());
            windows += 1.0;
        }
    }
    // Fewer than three swings in a window could be a ramp, and noise in the times rules the quickest.
    let bin = (12..power.len() * 3 / 4).max_by(|&a, &b| power[a].total_cmp(&power[b]))?;
    let sides = [bin - 12..bin - 5, bin + 6..(bin + 13).min(power.len())];
    let floor =
        sides.map(|side| median(power[side].iter().copied())).into_iter().fold(0.0, f64::max);
    let size = (power[bin - 4..=bin + 4].iter().sum::<f64>() / windows).sqrt() / length as f64;
    (power[bin] > REGULAR * floor && size > LEAST).then(|| (size, 4.0 * length as f64 / bin as f64))
}
