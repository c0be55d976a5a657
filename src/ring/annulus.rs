//! Finding the ring in a camera's frames, and binning them by angle.

use std::f64::consts::TAU;

use ndarray::Array2;
use rand::prelude::*;

use crate::error::{Result, ensure, invalid};
use crate::number::{evenly, mean, quantile};

/// A pixel is on the ring above one of these shares of the way from the background's activity to the
/// highest. The lower ones are for a ring that something else outshines.
const ACTIVE: [f64; 3] = [0.3, 0.1, 0.03];
const SECTORS: usize = 36;
/// Circles are drawn through this many triples of at most this many active pixels.
const TRIALS: usize = 300;
const SAMPLED: usize = 2000;
/// The ring is this many standard deviations of its pixels' radii wide, to each side.
const WIDTH: f64 = 2.0;

/// Where the ring lies in a frame, in pixels: x counts columns from 0, and y counts rows from the top.
/// Angles run anticlockwise from the right.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Annulus {
    /// Its centre, as x and y.
    pub centre: [f64; 2],
    /// Its inner and outer radius.
    pub radii: [f64; 2],
    /// Each pixel's standard deviation over the frames, as `[y, x]`.
    #[serde(skip)]
    pub activity: Array2<f64>,
}

/// A centre and a radius.
type Circle = ([f64; 2], f64);

/// The least-squares circle of Kåsa (1976, IEEE Transactions on Instrumentation and Measurement 25, 8).
fn circle(points: &[[f64; 2]]) -> Circle {
    let middle = [0, 1].map(|axis| mean(points.iter().map(|point| point[axis])));
    let moment = |of: &dyn Fn(f64, f64) -> f64| {
        mean(points.iter().map(|[x, y]| of(x - middle[0], y - middle[1])))
    };
    let [xx, yy, xy] = [moment(&|x, _| x * x), moment(&|_, y| y * y), moment(&|x, y| x * y)];
    let [a, b] = [moment(&|x, y| x * (x * x + y * y)), moment(&|x, y| y * (x * x + y * y))];
    let [x, y] = [a * yy - b * xy, b * xx - a * xy].map(|part| 0.5 * part / (xx * yy - xy * xy));
    ([middle[0] + x, middle[1] + y], (x * x + y * y + xx + yy).sqrt())
}

fn off(([x, y], radius): Circle, point: &[f64; 2]) -> f64 {
    (point[0] - x).hypot(point[1] - y) - radius
}

impl Annulus {
    /// The ring of pixels that flicker. Masked sectors, glints and a burnt-in clock do not move it.
    pub(crate) fn find(activity: Array2<f64>) -> Result<Self> {
        // The ring may be a small part of the frame, and a few hot pixels brighter than it.
        let [low, high] = [0.1, 1.0 - 0.5 / (activity.len() as f64).sqrt()]
            .map(|share| quantile(activity.iter().copied(), share));
        let rings =
            ACTIVE.iter().filter_map(|share| Self::above(low + share * (high - low), &activity));
        let (_, ring) = rings.min_by_key(|(sectors, _)| SECTORS - sectors).ok_or_else(|| {
            invalid!("no ring of flickering pixels is found in its frames; give the ring's place with `annulus`")
        })?;
        Ok(Self { activity, ..ring })
    }

    /// The ring that most pixels above a level lie on, with the number of its sectors that have some.
    fn above(level: f64, activity: &Array2<f64>) -> Option<(usize, Self)> {
        let active = activity.indexed_iter().filter(|(_, value)| **value > level);
        let points = Vec::from_iter(active.map(|((y, x), _)| [x as f64, y as f64]));
        let sample = Vec::from_iter(evenly(points.len(), SAMPLED).map(|index| points[index]));
        let (mut rng, size) =
            (StdRng::seed_from_u64(0), activity.nrows().max(activity.ncols()) as f64);
        let trials =
            (0..TRIALS).filter_map(|_| Some(circle(&sample.sample_array::<_, 3>(&mut rng)?)));
        let support = |trial: &Circle| {
            sample.iter().filter(|point| off(*trial, point).abs() < 1.0 + 0.05 * trial.1).count()
        };
        let mut best =
            trials.filter(|trial| (3.0..0.75 * size).contains(&trial.1)).max_by_key(support)?;
        let (mut spread, mut near) = (0.05 * best.1 + 0.5, Vec::new());
        for _ in 0..12 {
            near = Vec::from_iter(
                points.iter().copied().filter(|point| off(best, point).abs() < 2.5 * spread),
            );
            best = circle(&near);
            spread = mean(near.iter().map(|point| off(best, point).powi(2))).sqrt().max(0.5);
        }
        let found = Self {
            centre: best.0,
            radii: [-WIDTH, WIDTH].map(|side| best.1 + side * spread),
            activity: Array2::default((0, 0)),
        };
        let sectors = std::collections::BTreeSet::from_iter(
            near.iter().map(|&[x, y]| found.bin(x, y, SECTORS)),
        )
        .len();
        // A disc or a speckle has no hole, and a short arc leaves the centre open.
        (spread < 0.18 * best.1 && 2 * sectors >= SECTORS && 2 * near.len() > points.len())
            .then_some((sectors, found))
    }

    /// From the centre's x and y, and the two radii.
    pub(crate) fn given(numbers: &[f64], activity: Array2<f64>) -> Result<Self> {
        let &[x, y, inner, outer] = numbers else {
            return Err(invalid!(
                "`annulus` needs four numbers of pixels: the centre's x and y, and the inner and outer radius"
            ));
        };
        ensure!(
            x.is_finite() && y.is_finite() && 0.0 <= inner && inner < outer && outer.is_finite(),
            "`annulus` needs a finite centre, and an inner radius below the outer"
        );
        Ok(Self { centre: [x, y], radii: [inner, outer], activity })
    }

    /// About two pixels to a bin.
    pub(crate) fn usual_bins(&self) -> usize {
        ((0.25 * TAU * (self.radii[0] + self.radii[1])) as usize).clamp(super::FIELD_COLUMNS, 360)
    }

    fn bin(&self, x: f64, y: f64, bins: usize) -> usize {
        let turn = (self.centre[1] - y).atan2(x - self.centre[0]) / TAU;
        (turn.rem_euclid(1.0) * bins as f64).round() as usize % bins
    }

    /// Each bin's pixels, by their place in a frame. Bin 0 is centred on 0°.
    pub(crate) fn pixels(&self, bins: usize) -> Vec<Vec<usize>> {
        let mut pixels = vec![Vec::new(); bins];
        for (place, ((y, x), _)) in self.activity.indexed_iter().enumerate() {
            let [x, y] = [x as f64, y as f64];
            if (self.radii[0]..=self.radii[1]).contains(&off((self.centre, 0.0), &[x, y])) {
                pixels[self.bin(x, y, bins)].push(place);
            }
        }
        pixels
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_masked_and_unevenly_lit_ring_is_found_beside_a_clock_and_other_pictures_are_refused() {
        let mut rng = StdRng::seed_from_u64(1);
        let mut picture = |light: &dyn Fn(f64, f64) -> f64| {
            Annulus::find(Array2::from_shape_fn((90, 120), |(y, x)| {
                light(x as f64, y as f64) + rng.random_range(0.0..0.1)
            }))
        };
        let ring = |x: f64, y: f64| match (x - 70.3, y - 41.8) {
            _ if x < 25.0 && y < 5.0 => 6.0,
            (x, y) if x > 0.0 && y > 10.0 => 0.0,
            (x, y) => (1.0 + 0.01 * x) * (-((x.hypot(y) - 33.0) / 3.0).powi(2)).exp(),
        };
        let Annulus { centre, radii, .. } = picture(&ring).unwrap();
        assert!((centre[0] - 70.3).hypot(centre[1] - 41.8) < 0.3, "{centre:?}");
        assert!((28.0..31.5).contains(&radii[0]) && (34.5..38.0).contains(&radii[1]), "{radii:?}");
        assert!(picture(&|_, _| 0.0).is_err());
        assert!(picture(&|x, y| f64::from((x - 60.0).hypot(y - 45.0) < 30.0)).is_err());
    }
}
