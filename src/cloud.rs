//! From a CFD snapshot's points to a ring (the paper's appendix A).
//!
//! Lengths are in the cloud's own unit. Angles turn about the axis by the right-hand rule.

use std::f64::consts::TAU;
use std::num::NonZero;

use kiddo::{ImmutableKdTree, SquaredEuclidean};
use ndarray::{Array1, Array3, Axis};
use rayon::prelude::*;

use crate::error::{Error, Result, ensure, invalid};
use crate::number::{bounds, evenly, figure, median, quantile};

/// The share of a cloud's points that count as lying at a height, and the fewest.
const SLAB_SHARE: f64 = 0.02;
const SLAB_POINTS: f64 = 500.0;
/// A ring is outside the cloud where the nearest point is this many times as far as the farthest
/// neighbour usually is. That limit is kept within these shares of the radius, for uneven meshes,
/// and under this many such distances, for fine ones.
const GAP_IN_SPACINGS: f64 = 4.0;
const GAP_IN_RADII: [f64; 2] = [0.1, 0.25];
const WIDEST_GAP: f64 = 20.0;
/// A height under this share of the radius suggests metres given for millimetres.
const TINY_HEIGHT: f64 = 0.005;
/// A cloud's middle may miss the axis by this share of its width, plus this share of its radius.
const OFF_AXIS_IN_WIDTHS: f64 = 0.2;
const OFF_AXIS_IN_RADII: f64 = 0.01;
/// The points from which a cloud's layout is judged.
const SAMPLE: usize = 20_000;
/// The points that a core scans at a time.
const CHUNK: usize = 1 << 16;
const BANDS: usize = 8;
const MAX_GRID: usize = 1 << 24;
const MAX_NEIGHBOURS: usize = 256;

/// One snapshot of one variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Cloud {
    /// Each point's x, y and z.
    pub points: Vec<[f64; 3]>,
    /// The variable at each. A point where it is not finite is left out.
    pub values: Vec<f64>,
    /// Its time, where known.
    pub time: Option<f64>,
}

/// Snapshots on a whole r × φ × z grid.
#[derive(Clone, Debug, PartialEq)]
pub struct Grids {
    /// Each snapshot's `[height, angle, radius]` values.
    pub values: Vec<Array3<f64>>,
    /// Their times, or else their numbers.
    pub times: Vec<f64>,
    /// The layers' heights.
    pub heights: Vec<f64>,
    /// The points' radii.
    pub radii: Vec<f64>,
}

crate::words::words! {
    /// The engine's axis.
    pub enum EngineAxis: "axis" {
        /// Angles turn from y to z.
        X = "x",
        /// From z to x.
        Y = "y",
        /// From x to y.
        Z = "z",
    }
}

/// Where the ring lies in a cloud, and how it is read.
#[derive(Clone, Debug, PartialEq)]
pub struct Projection {
    /// The direction of the engine's axis.
    pub axis: EngineAxis,
    /// A point on it, from which heights are measured.
    pub origin: [f64; 3],
    /// The ring's height.
    pub height: f64,
    /// The grid's innermost and outermost radius. Unset, the first cloud's at that height sets it.
    pub radii: Option<[f64; 2]>,
    /// The grid's points along the radius, over which the ring is the mean.
    pub radial_points: usize,
    /// The grid's points around the ring.
    pub cells: usize,
    /// The points that each grid point is interpolated from.
    pub neighbours: usize,
}

/// The points between two heights, with the axis along z and the origin at 0.
struct Slab {
    points: Vec<[f64; 3]>,
    values: Vec<f64>,
    heights: [f64; 2],
}

impl Projection {
    /// The paper's grid, at a height along z.
    pub fn at(height: f64) -> Self {
        Self {
            axis: EngineAxis::Z,
            origin: [0.0; 3],
            height,
            radii: None,
            radial_points: 3,
            cells: 100,
            neighbours: 8,
        }
    }

    /// The mean over the radius of the grid's layer at the ring's height. Each grid point has the
    /// mean of its nearest points, weighted by the inverse square root of their distance
    /// (Shepard 1968, Proceedings of the 23rd ACM National Conference, 517).
    ///
    /// Only a slab about that height is put in the k-d tree, and the result is that of the whole cloud.
    pub fn ring(&mut self, cloud: &Cloud) -> Result<Array1<f64>> {
        let (slab, radii) = self.locate(cloud, false)?;
        let found = self.interpolate(cloud, slab, &self.targets(&[self.height], radii))?;
        let usual = median(found.iter().map(|found| found.distances[1]));
        let [least, most] = GAP_IN_RADII.map(|share| share * radii[1]);
        let limit = (GAP_IN_SPACINGS * usual).clamp(least, most).min(WIDEST_GAP * usual);
        if let Some(index) = found.iter().position(|found| found.distances[0] > limit) {
            return Err(invalid!(
                "the ring lies outside the cloud at {}°, where the nearest point is {} away; check the axis and the origin",
                figure(360.0 * (index / self.radial_points) as f64 / self.cells as f64),
                figure(found[index].distances[0])
            ));
        }
        let mean = |radial: &[Found]| {
            radial.iter().map(|found| found.value).sum::<f64>() / radial.len() as f64
        };
        Ok(found.chunks(self.radial_points).map(mean).collect())
    }

    /// The whole grid as `[height, angle, radius]`, at these heights.
    pub fn grid(&mut self, cloud: &Cloud, heights: &[f64]) -> Result<Array3<f64>> {
        let (Slab { heights: [low, high], .. }, radii) = self.locate(cloud, false)?;
        let shape = (heights.len(), self.cells, self.radial_points);
        ensure!(
            shape.0.saturating_mul(shape.1 * shape.2) <= MAX_GRID,
            "a grid has at most {MAX_GRID} points"
        );
        // Several small trees fit the caches, and are built side by side.
        let band = |heights: &[f64]| {
            let ([bottom, top], margin) = (bounds(heights.iter().copied()), 0.5 * (high - low));
            self.interpolate(
                cloud,
                self.slab(cloud, [bottom - margin, top + margin]),
                &self.targets(heights, radii),
            )
        };
        let bands: Vec<_> = heights
            .par_chunks(heights.len().div_ceil(BANDS).max(1))
            .map(band)
            .collect::<Result<_>>()?;
        let found = bands.concat();
        Ok(Array3::from_shape_fn(shape, |(layer, cell, radius)| {
            found[(layer * shape.1 + cell) * shape.2 + radius].value
        }))
    }

    /// The plain mean of the points in each cell's sector, between the radii and within half of
    /// `thickness` of the height. A front thinner than a cell then cannot slip between grid points.
    /// Unset, the thickness takes in a fiftieth of the points.
    pub fn sector_means(&mut self, cloud: &Cloud, thickness: Option<f64>) -> Result<Array1<f64>> {
        let (thin, [inner, outer]) = self.locate(cloud, true)?;
        ensure!(inner < outer, "sector averages need two radii, as INNER:OUTER");
        let slab = thickness.map_or(thin, |thickness| {
            self.slab(cloud, [-0.5, 0.5].map(|share| self.height + share * thickness))
        });
        let mut sums = ndarray::Array2::<f64>::zeros((2, self.cells));
        for ([x, y, _], value) in slab.points.iter().zip(&slab.values) {
            if (inner..=outer).contains(&x.hypot(*y)) {
                let cell = (y.atan2(*x) / TAU * self.cells as f64)
                    .round()
                    .rem_euclid(self.cells as f64) as usize;
                sums[[0, cell]] += value;
                sums[[1, cell]] += 1.0;
            }
        }
        if let Some(cell) = sums.row(1).iter().position(|&count| count == 0.0) {
            let angle = figure(360.0 * cell as f64 / self.cells as f64);
            return Err(invalid!(
                "the sector at {angle}° holds no point; give a larger thickness or fewer cells"
            ));
        }
        Ok(&sums.index_axis(Axis(0), 0) / &sums.row(1))
    }

    /// The lowest and the highest point of a cloud.
    pub fn heights(&self, cloud: &Cloud) -> [f64; 2] {
        let axis = self.axis as usize;
        let parts: Vec<_> = cloud
            .points
            .par_chunks(CHUNK)
            .map(|points| bounds(points.iter().map(|point| point[axis])))
            .collect();
        bounds(parts.into_flattened()).map(|height| height - self.origin[axis])
    }

    /// The radii of the grid, once they are set.
    pub fn grid_radii(&self) -> Vec<f64> {
        let step = |index: usize| {
            if self.radial_points > 1 {
                index as f64 / (self.radial_points - 1) as f64
            } else {
                0.5
            }
        };
        self.radii
            .iter()
            .flat_map(|[inner, outer]| {
                (0..self.radial_points).map(move |index| inner + (outer - inner) * step(index))
            })
            .collect()
    }

    fn upright(&self, point: [f64; 3]) -> [f64; 3] {
        [1, 2, 0]
            .map(|turn| (self.axis as usize + turn) % 3)
            .map(|axis| point[axis] - self.origin[axis])
    }

    fn slab(&self, cloud: &Cloud, heights: [f64; 2]) -> Slab {
        let axis = self.axis as usize;
        let (middle, reach) =
            (0.5 * (heights[0] + heights[1]) + self.origin[axis], 0.5 * (heights[1] - heights[0]));
        let scan = |(points, values): (&[[f64; 3]], &[f64])| {
            // Without a branch, because which points lie within cannot be predicted.
            let (mut within, mut count) = (vec![0u32; points.len() + 1], 0);
            for (index, point) in points.iter().enumerate() {
                within[count] = index as u32;
                count += usize::from(
                    (point[axis] - middle).abs() <= reach * (1.0 + 1e-9) + 1e-12 * middle.abs(),
                );
            }
            let pairs = within[..count]
                .iter()
                .map(|&index| (self.upright(points[index as usize]), values[index as usize]));
            pairs.filter(|(point, value)| (point.iter().sum::<f64>() + value).is_finite()).unzip()
        };
        let (points, values): (Vec<Vec<_>>, Vec<Vec<_>>) =
            cloud.points.par_chunks(CHUNK).zip(cloud.values.par_chunks(CHUNK)).map(scan).unzip();
        Slab { points: points.concat(), values: values.concat(), heights }
    }

    /// Checks that the ring lies within the cloud, and settles its radii. Returns the points at its height.
    fn locate(&mut self, cloud: &Cloud, wall_to_wall: bool) -> Result<(Slab, [f64; 2])> {
        let count = cloud.points.len();
        ensure!(
            count == cloud.values.len(),
            "the cloud has {count} points, but {} values",
            cloud.values.len()
        );
        ensure!(
            (1..=MAX_NEIGHBOURS).contains(&self.neighbours)
                && (1..=MAX_GRID).contains(&self.cells.saturating_mul(self.radial_points)),
            "a grid has 1 to {MAX_GRID} points, each with 1 to {MAX_NEIGHBOURS} neighbours"
        );
        let sample = evenly(count, SAMPLE)
            .map(|index| (self.upright(cloud.points[index])[2] - self.height).abs());
        let reach = quantile(sample, SLAB_SHARE.max(SLAB_POINTS / count as f64).min(1.0));
        let slab = self.slab(cloud, [self.height - reach, self.height + reach]);
        ensure!(
            slab.points.len() >= self.neighbours,
            "the cloud has fewer than {} finite points near that height",
            self.neighbours
        );
        let ([low, high], [inner, outer]) = (
            self.heights(cloud),
            bounds(slab.points.iter().map(|[x, y, _]| x * x + y * y)).map(f64::sqrt),
        );
        // Cell centres stop short of the walls by about this much.
        let slack = (high - low).max(2.0 * outer) / (count as f64).cbrt();
        let outside = |what: &str, value: f64, [least, most]: [f64; 2]| {
            ensure!(
                (least - slack..=most + slack).contains(&value),
                "the ring lies outside the cloud: its {what} is {}, and the cloud's runs from {} to {}; check the length unit",
                figure(value),
                figure(least),
                figure(most)
            );
            Ok::<_, Error>(())
        };
        outside("height", self.height, [low, high])?;
        // A radius that is given tests the unit. Without one, such a height is the only sign of a slip.
        ensure!(
            self.radii.is_some() || self.height == 0.0 || self.height.abs() > TINY_HEIGHT * outer,
            "the height, {}, is tiny beside the cloud's radius, {}; check the length unit, or confirm it by giving the radius too",
            figure(self.height),
            figure(outer)
        );
        // Off its axis, an annulus seems wider than it is, and radii across it would leave the fluid.
        let [x, y] = [0, 1].map(|axis| {
            bounds(slab.points.iter().map(|point| point[axis])).iter().sum::<f64>() / 2.0
        });
        ensure!(
            self.radii.is_some()
                || x.hypot(y) <= OFF_AXIS_IN_WIDTHS * (outer - inner) + OFF_AXIS_IN_RADII * outer,
            "the ring lies outside the cloud, whose middle is {} from the axis at that height; check the axis and the origin, or confirm them by giving the radius too",
            figure(x.hypot(y))
        );
        let inset =
            if wall_to_wall { 0.0 } else { 0.5 * (outer - inner) / self.radial_points as f64 };
        let radii = *self.radii.get_or_insert([inner + inset, outer - inset]);
        ensure!(
            radii[0] <= radii[1] && radii[1] > 0.0,
            "the inner radius must come first, and the outer be positive"
        );
        radii.iter().try_for_each(|&radius| outside("radius", radius, [inner, outer]))?;
        Ok((slab, radii))
    }

    fn targets(&self, heights: &[f64], radii: [f64; 2]) -> Vec<[f64; 3]> {
        let radii = Self { radii: Some(radii), ..self.clone() }.grid_radii();
        let places =
            heights.iter().flat_map(|&height| (0..self.cells).map(move |cell| (height, cell)));
        let spoke = |(height, cell): (f64, usize)| {
            let (sin, cos) = (TAU * cell as f64 / self.cells as f64).sin_cos();
            radii.iter().map(move |radius| [radius * cos, radius * sin, height])
        };
        places.flat_map(spoke).collect()
    }

    /// If a point beyond the slab could be nearer than a neighbour in it, tries again on one that is wide enough.
    fn interpolate(
        &self,
        cloud: &Cloud,
        mut slab: Slab,
        targets: &[[f64; 3]],
    ) -> Result<Vec<Found>> {
        if slab.points.len() < self.neighbours {
            slab = self.slab(cloud, self.heights(cloud));
        }
        let found = self.search(&slab, targets)?;
        let reaches = targets.iter().zip(&found).flat_map(|(target, found)| {
            [-1.0, 1.0].map(|way| target[2] + way * found.distances[1])
        });
        match bounds(reaches) {
            [low, high] if slab.heights[0] <= low && high <= slab.heights[1] => Ok(found),
            needed => self.search(&self.slab(cloud, needed), targets),
        }
    }

    fn search(&self, slab: &Slab, targets: &[[f64; 3]]) -> Result<Vec<Found>> {
        let tree = ImmutableKdTree::<f64, 3>::new_from_slice(&slab.points)
            .map_err(|cause| invalid!("cannot index the cloud: {cause:?}"))?;
        let neighbours = NonZero::new(self.neighbours).expect("`locate` checked it");
        // It only keeps a point on the grid from an infinite weight, and scales with the unit.
        let epsilon = 1e-12 * self.radii.map_or(1.0, |[_, outer]| outer);
        let find = |target: &[f64; 3]| {
            let nearest =
                tree.query(target).nearest_n::<SquaredEuclidean<f64>>(neighbours).execute();
            let weights =
                nearest.iter().map(|near| (near.distance.sqrt() + epsilon).sqrt().recip());
            let sum: f64 = weights
                .clone()
                .zip(&nearest)
                .map(|(weight, near)| weight * slab.values[near.item as usize])
                .sum();
            Found {
                value: sum / weights.sum::<f64>(),
                distances: bounds(nearest.iter().map(|near| near.distance.sqrt())),
            }
        };
        Ok(targets.par_iter().map(find).collect())
    }
}

/// A grid point's value, and the distances of its nearest and its farthest neighbour.
#[derive(Clone, Copy)]
struct Found {
    value: f64,
    distances: [f64; 2],
}
