//! Straight lines around the ring.

use super::Angles;

/// The cells that a point `degrees` past cell 0 lies between, with their weights.
pub(crate) fn taps(degrees: f64, cells: usize) -> [(usize, f64); 2] {
    let position = degrees.rem_euclid(360.0) / 360.0 * cells as f64;
    // An angle such as 100.8° means cell 28 of 100, whatever its binary rounding.
    let nearest = (position + 0.5) as usize;
    if (position - nearest as f64).abs() < 1e-9 {
        return [(nearest % cells, 1.0), (nearest % cells, 0.0)];
    }
    let (left, weight) = (position as usize, position - (position as usize) as f64);
    [(left, 1.0 - weight), ((left + 1) % cells, weight)]
}

/// Draws lines between sensors.
pub(crate) struct Interpolator {
    /// Each sensor's angle in degrees and its column, around the ring.
    order: Vec<(f64, usize)>,
}

impl Interpolator {
    pub(crate) fn new(angles: &Angles) -> Self {
        let mut order: Vec<_> = angles.degrees().iter().copied().zip(0..).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { order }
    }

    /// In degrees.
    pub(crate) fn widest_gap(&self) -> f64 {
        let around = self.order[0].0 + 360.0 - self.order[self.order.len() - 1].0;
        self.order.windows(2).map(|pair| pair[1].0 - pair[0].0).fold(around, f64::max)
    }

    /// Calls `visit` with each cell, the value there, and its distance in cells from the nearest
    /// reading. Without a finite reading it calls nothing.
    pub(crate) fn along(
        &self,
        readings: &[f64],
        cells: usize,
        mut visit: impl FnMut(usize, f64, f64),
    ) {
        let ring = cells as f64;
        let knots = || {
            self.order
                .iter()
                .map(|&(angle, sensor)| (angle / 360.0 * ring, readings[sensor]))
                .filter(|knot| knot.1.is_finite())
        };
        let (Some(first), Some(last)) = (knots().next(), knots().next_back()) else { return };
        let (mut left, mut cell) = ((last.0 - ring, last.1), 0);
        for right in knots().chain([(first.0 + ring, first.1)]) {
            let slope = (right.1 - left.1) / (right.0 - left.0);
            while cell < cells && (cell as f64) < right.0 {
                let (past, before) = (cell as f64 - left.0, right.0 - cell as f64);
                visit(cell, left.1 + slope * past, past.min(before));
                cell += 1;
            }
            left = right;
        }
    }
}
