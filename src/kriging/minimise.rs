//! BFGS for a few dozen variables, with a budget of evaluations.
//!
//! Nocedal and Wright (2006), Numerical Optimization, chapter 6.

use ndarray::{Array1, Array2, Axis};

/// No variable moves further than this in one step. They are logarithms, or scaled alike.
const LONGEST_STEP: f64 = 1.5;

/// Returns the best point found and its value. `objective` gives a value and its gradient, or `None`
/// outside its domain. The search ends early once steps gain less than `tolerance`.
pub(super) fn minimise(
    start: Array1<f64>,
    evaluations: usize,
    tolerance: f64,
    objective: impl Fn(&Array1<f64>) -> Option<(f64, Array1<f64>)>,
) -> (Array1<f64>, f64) {
    let Some((mut value, mut gradient)) = objective(&start) else { return (start, f64::INFINITY) };
    let largest =
        |vector: &Array1<f64>| vector.fold(1e-12, |largest: f64, part| largest.max(part.abs()));
    let outer = |a: &Array1<f64>, b: &Array1<f64>| {
        &a.view().insert_axis(Axis(1)) * &b.view().insert_axis(Axis(0))
    };
    // Curvatures differ by orders of magnitude, and steep variables tend to be the curved ones.
    let mut inverse =
        Array2::from_diag(&gradient.mapv(|slope| 1.0 / (slope.abs() + 0.03 * largest(&gradient))));
    let (mut point, mut length, mut idle) = (start, 1.0, 0);
    for _ in 1..evaluations {
        let direction = -inverse.dot(&gradient);
        let step = &direction * (length * (LONGEST_STEP / largest(&direction)).min(1.0));
        let trial = objective(&(&point + &step))
            .filter(|(next, _)| *next <= value + 1e-4 * gradient.dot(&step));
        let Some((next, next_gradient)) = trial else {
            length *= 0.3;
            continue;
        };
        let change = &next_gradient - &gradient;
        let curvature = change.dot(&step);
        if curvature > 1e-12 {
            let bent = inverse.dot(&change);
            let stretch = (1.0 + change.dot(&bent) / curvature) * outer(&step, &step);
            inverse += &((stretch - outer(&bent, &step) - outer(&step, &bent)) / curvature);
        }
        idle = if value - next < tolerance { idle + 1 } else { 0 };
        (point, value, gradient, length) = (point + step, next, next_gradient, 1.0);
        if idle == 4 {
            break;
        }
    }
    (point, value)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn it_follows_rosenbrocks_valley() {
        let (point, _) = minimise(array![-1.2, 1.0], 200, 1e-14, |p| {
            let (floor, rest) = (p[1] - p[0] * p[0], 1.0 - p[0]);
            Some((
                100.0 * floor * floor + rest * rest,
                array![-400.0 * floor * p[0] - 2.0 * rest, 200.0 * floor],
            ))
        });
        assert!(point.iter().all(|part| (part - 1.0).abs() < 1e-5), "{point}");
    }
}
