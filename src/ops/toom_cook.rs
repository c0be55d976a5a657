//! Four outputs of a five-tap filter from eight products instead of twenty.
//!
//! With inputs d and taps g, the outputs are `OUTPUTS`ᵀ((`FILTER` g) ⊙ (`INPUTS` d)). The tables
//! evaluate polynomials at seven points and at infinity. In f32 that costs under one digit.
//!
//! Lavin and Gray (2016), arXiv:1509.09308.

use crate::simd::Lanes;

pub(crate) const TAPS: usize = 5;
/// The outputs of a tile, and the inputs that it reads.
pub(super) const SPAN: usize = 4;
pub(super) const POINTS: usize = SPAN + TAPS - 1;

const FINITE: [f64; POINTS - 1] = [0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5];

type Table<const N: usize> = [[f64; N]; POINTS];

/// For each point, the coefficients of the polynomial whose roots are the other finite points.
pub(super) const INPUTS: Table<POINTS> = {
    let mut table = [[0.0; POINTS]; POINTS];
    let mut point = 0;
    while point < POINTS {
        table[point][0] = 1.0;
        let mut root = 0;
        while root < FINITE.len() {
            let (mut power, mut lower) = (0, 0.0);
            while root != point && power < POINTS {
                let own = table[point][power];
                (table[point][power], lower) = (lower - FINITE[root] * own, own);
                power += 1;
            }
            root += 1;
        }
        point += 1;
    }
    table
};
pub(super) const FILTER: Table<TAPS> = powers(true);
pub(super) const OUTPUTS: Table<SPAN> = powers(false);

/// Each point's powers, over the value there of its polynomial in [`INPUTS`] if `is_scaled`.
const fn powers<const N: usize>(is_scaled: bool) -> Table<N> {
    let mut table = [[0.0; N]; POINTS];
    table[POINTS - 1][N - 1] = 1.0;
    let mut point = 0;
    while point < FINITE.len() {
        let (mut value, mut other) = (1.0, 0);
        while is_scaled && other < FINITE.len() {
            value /= if other == point { 1.0 } else { FINITE[point] - FINITE[other] };
            other += 1;
        }
        let mut power = 0;
        while power < N {
            table[point][power] = value;
            (value, power) = (value * FINITE[point], power + 1);
        }
        point += 1;
    }
    table
}

/// `table` times `values`. The loops unroll, and the table's zeros vanish.
#[inline(always)]
pub(super) fn to_points<V: Lanes, const N: usize>(table: &Table<N>, values: [V; N]) -> [V; POINTS] {
    let mut sums = [values[0].constant(-0.0); POINTS];
    for point in 0..POINTS {
        for index in 0..N {
            sums[point] = add_times(sums[point], values[index], table[point][index]);
        }
    }
    sums
}

/// The transpose of [`to_points`].
#[inline(always)]
pub(super) fn from_points<V: Lanes, const N: usize>(
    table: &Table<N>,
    values: [V; POINTS],
) -> [V; N] {
    let mut sums = [values[0].constant(-0.0); N];
    for index in 0..N {
        for point in 0..POINTS {
            sums[index] = add_times(sums[index], values[point], table[point][index]);
        }
    }
    sums
}

#[inline(always)]
fn add_times<V: Lanes>(sum: V, value: V, factor: f64) -> V {
    if factor == 0.0 { sum } else { value.mul_add(value.constant(factor), sum) }
}
