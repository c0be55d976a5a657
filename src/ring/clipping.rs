//! Noticing where sensors clip.

use ndarray::ArrayView2;

/// A gauge clips if it reads its extreme this many times, and this many times as often as the next value.
const CLIPPED: (usize, usize) = (5, 3);
/// A lowest value that a gauge reads more often than this is the signal's own floor, as in dark video.
const FLOOR: f64 = 0.1;

/// The values at which each column clips; infinite where it does not.
pub(crate) fn rails(readings: ArrayView2<f64>) -> Vec<[f64; 2]> {
    // For each column and side: the extreme and the next value, each with its count.
    let mut seen = vec![[[(f64::NEG_INFINITY, 0usize); 2]; 2]; readings.ncols()];
    for row in readings.rows() {
        for (sides, &reading) in seen.iter_mut().zip(row) {
            for ([extreme, next], value) in sides.iter_mut().zip([-reading, reading]) {
                match value {
                    _ if value < next.0 || value.is_nan() => {}
                    _ if value > extreme.0 => (*next, *extreme) = (*extreme, (value, 1)),
                    _ if value == extreme.0 => extreme.1 += 1,
                    _ if value == next.0 => next.1 += 1,
                    _ => *next = (value, 1),
                }
            }
        }
    }
    let rail = |[extreme, next]: [(f64, usize); 2], most: f64| {
        let clips = extreme.1 >= CLIPPED.0.max(CLIPPED.1 * next.1)
            && next.1 > 0
            && extreme.1 as f64 <= most * readings.nrows() as f64;
        if clips { extreme.0 } else { f64::INFINITY }
    };
    seen.into_iter().map(|[low, high]| [-rail(low, FLOOR), rail(high, 1.0)]).collect()
}
