//! How well the times at which waves reach the gauges fit a count, given that mounts may delay them.

use std::f64::consts::TAU;

use super::shape::Arrival;

/// The points in a cycle at which densities are tabulated.
const GRID: usize = 192;
/// Delays in microseconds: between mounts of one kind, between tubes of unequal length, and between
/// mounts of different kinds.
const ALIKE: f64 = 1.5;
const UNEQUAL: f64 = 18.0;
const UNLIKE: f64 = 90.0;
/// The error in a gauge's angle, in revolutions, and in the time of a wave's arrival, in cycles.
const MISPLACED: f64 = 0.7 / 360.0;
const MISTIMED: f64 = 0.008;
/// The prior odds of a stand whose gauges are in step, on which some are late, and on which all differ.
pub(super) type Stands = [f64; 3];
pub(super) const UNKNOWN_STAND: Stands = [0.6, 0.22, 0.18];
pub(super) const MEASURED_STAND: Stands = [0.85, 0.08, 0.07];

/// The scales of a component's timing errors.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    /// In cycles.
    pub microsecond: f64,
    /// What noise and the spacing of rows leave uncertain, in cycles.
    pub measurement: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Timing {
    /// The log of the odds against arrivals at random.
    pub evidence: f64,
    /// The probability that no gauge is late.
    pub in_step: f64,
    /// For each gauge, the cycles by which it is late, from −½ to ½, and whether it is inverted.
    pub lags: Vec<f64>,
    pub inverted: Vec<bool>,
    /// The phase at which a wave passes angle 0.
    pub origin: f64,
}

fn normal(value: f64, spread: f64) -> f64 {
    let exponent = -0.5 * (value / spread).powi(2);
    if exponent < -25.0 { 0.0 } else { exponent.exp() / (spread * TAU.sqrt()) }
}

/// To within half a cycle.
pub(super) fn wrapped(cycles: f64) -> f64 {
    cycles - cycles.round()
}

impl Tolerance {
    /// The spread of the lags of gauges that are in step.
    pub(super) fn spread(self, count: i32) -> f64 {
        let parts =
            [MISTIMED, MISPLACED * f64::from(count), ALIKE * self.microsecond, self.measurement];
        parts.iter().map(|part| part * part).sum::<f64>().sqrt()
    }

    /// The density of a lag on each kind of stand.
    pub(super) fn density(self, count: i32, lag: f64) -> Stands {
        let tight = self.spread(count);
        let [unequal, unlike] = [UNEQUAL, UNLIKE]
            .map(|delay| normal(lag, (tight * tight + (delay * self.microsecond).powi(2)).sqrt()));
        let in_step = 0.85 * normal(lag, tight) + 0.15 * normal(lag, 2.5 * tight);
        [in_step, 0.55 * in_step + 0.1 * unequal + 0.35 * unlike, 0.85 * unequal + 0.15 * unlike]
    }

    /// Judges `arrivals` against the `expected` ones, which are known but for a common phase.
    pub(super) fn judge(
        self,
        count: i32,
        arrivals: &[[Arrival; 2]],
        expected: &[f64],
        stands: Stands,
    ) -> Timing {
        let folded = |point: usize| {
            let lags = (-3..3)
                .map(|whole| self.density(count, f64::from(whole) + point as f64 / GRID as f64));
            lags.fold([1e-3; 3], |sum, part| std::array::from_fn(|stand| sum[stand] + part[stand]))
        };
        let mut table = Vec::from_iter((0..=GRID / 2).map(folded));
        (1..GRID / 2).rev().for_each(|point| table.push(table[point]));
        let point = |turn: f64| (turn.rem_euclid(1.0) * GRID as f64).round() as usize;
        let seen = Vec::from_iter(arrivals.iter().zip(expected).map(|(both, expected)| {
            both.map(|own| (point(own.turn - expected), own.weight.exp()))
        }));
        let sides = |origin: usize, stand: usize, both: &[(usize, f64); 2]| {
            both.map(|(point, weight)| weight * table[(point + GRID - origin) % GRID][stand])
        };
        let (mut totals, mut best) = ([0.0; 3], (0.0, 0, 0));
        for (origin, stand) in (0..GRID).flat_map(|origin| (0..3).map(move |stand| (origin, stand)))
        {
            let weight = stands[stand]
                * seen
                    .iter()
                    .map(|both| sides(origin, stand, both).iter().sum::<f64>())
                    .product::<f64>();
            totals[stand] += weight / GRID as f64;
            best = if weight > best.0 { (weight, origin, stand) } else { best };
        }
        let (total, origin) = (totals.iter().sum::<f64>(), best.1 as f64 / GRID as f64);
        let inverted = Vec::from_iter(
            seen.iter()
                .map(|both| sides(best.1, best.2, both))
                .map(|[upright, inverted]| inverted > upright),
        );
        let lag = |gauge: usize| {
            wrapped(arrivals[gauge][usize::from(inverted[gauge])].turn - expected[gauge] - origin)
        };
        let at_random =
            seen.iter().map(|[upright, inverted]| (upright.1 + inverted.1).ln()).sum::<f64>();
        Timing {
            evidence: total.ln() - at_random,
            in_step: totals[0] / total,
            lags: (0..seen.len()).map(lag).collect(),
            inverted,
            origin,
        }
    }
}
