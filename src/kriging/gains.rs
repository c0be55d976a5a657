//! The Kalman filter's gains, which depend on the process and the sensors but not on the readings.
//!
//! The state holds the real and imaginary part of each mode.

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, MatRef, Scale};

use super::Mode;

/// The exact gains are kept for the first rows, until the error is this near its steady size.
const SETTLED: f64 = 1.1;
/// … or until they hold this many numbers, or have cost this many multiplications.
const WARM_UP_LIMITS: (usize, usize) = (1 << 21, 1 << 32);

/// What one row's update needs.
pub(super) struct Gain {
    /// P Hᵀ, `[state, sensor]`, for the predicted covariance P. A dead sensor's column is zero.
    pub cross: Mat<f64>,
    /// The inverse of the innovations' covariance. A dead sensor's row and column are the identity's.
    pub precision: Mat<f64>,
    /// The mean variance of the field after the update.
    pub variance: f64,
}

/// The gains for one set of live sensors.
pub(super) struct Gains {
    pub live: Vec<bool>,
    warm_up: Vec<Gain>,
    pub steady: Gain,
    /// The steady covariance after an update.
    pub posterior: Mat<f64>,
}

/// `[state, point]`: what each part of the state adds to the field at each angle.
pub(super) fn basis(modes: &[Mode], angles: &[f64]) -> Mat<f64> {
    Mat::from_fn(2 * modes.len(), angles.len(), |part, point| {
        let phase = modes[part / 2].wavenumber as f64 * angles[point];
        if part % 2 == 0 { phase.cos() } else { phase.sin() }
    })
}

impl Gains {
    pub(super) fn new(modes: &[Mode], sensors: MatRef<f64>, noise: f64, live: &[bool]) -> Self {
        let sensors = Mat::from_fn(sensors.nrows(), sensors.ncols(), |part, sensor| {
            if live[sensor] { sensors[(part, sensor)] } else { 0.0 }
        });
        let mut posterior = steady_prediction(modes, sensors.as_ref(), noise);
        let steady = update(&mut posterior, modes, sensors.as_ref(), noise, live);

        let (size, count) = sensors.shape();
        let longest = (WARM_UP_LIMITS.0 / (size * count))
            .min(WARM_UP_LIMITS.1 / (size * size * (2 * count + 40)));
        let mut covariance = diagonal(modes, |mode| mode.variance);
        let mut warm_up: Vec<Gain> = Vec::new();
        while warm_up.len() < longest
            && warm_up.last().is_none_or(|gain| gain.variance > SETTLED * steady.variance)
        {
            warm_up.push(update(&mut covariance, modes, sensors.as_ref(), noise, live));
            predict(&mut covariance, modes);
        }
        Self { live: live.to_vec(), warm_up, steady, posterior }
    }

    pub(super) fn at_row(&self, row: usize) -> &Gain {
        self.warm_up.get(row).unwrap_or(&self.steady)
    }

    pub(super) fn warm_up_rows(&self) -> usize {
        self.warm_up.len()
    }
}

fn diagonal(modes: &[Mode], entry: impl Fn(&Mode) -> f64) -> Mat<f64> {
    Mat::from_fn(
        2 * modes.len(),
        2 * modes.len(),
        |i, j| if i == j { entry(&modes[i / 2]) } else { 0.0 },
    )
}

/// Conditions `covariance` on a row of readings.
fn update(
    covariance: &mut Mat<f64>,
    modes: &[Mode],
    sensors: MatRef<f64>,
    noise: f64,
    live: &[bool],
) -> Gain {
    let cross = &*covariance * sensors;
    let mut innovations = sensors.transpose() * &cross;
    live.iter().enumerate().for_each(|(sensor, &live)| {
        innovations[(sensor, sensor)] += if live { noise } else { 1.0 }
    });
    let precision = symmetric(innovations.partial_piv_lu().inverse());
    let gain = &cross * &precision;
    faer::linalg::matmul::matmul(
        covariance.as_mut(),
        faer::Accum::Add,
        &gain,
        cross.transpose(),
        -1.0,
        faer::Par::Seq,
    );

    // Around the ring, only modes of one wavenumber correlate.
    let mut variance = 0.0;
    for (a, first) in modes.iter().enumerate() {
        for (b, _) in
            modes.iter().enumerate().filter(|(_, second)| second.wavenumber == first.wavenumber)
        {
            let (real, imaginary) =
                (covariance[(2 * a, 2 * b)], covariance[(2 * a + 1, 2 * b + 1)]);
            variance += if first.wavenumber == 0 { real } else { 0.5 * (real + imaginary) };
        }
    }
    Gain { cross, precision, variance }
}

/// Carries `covariance` one row on. Only its lower half is read, which keeps it symmetric.
fn predict(covariance: &mut Mat<f64>, modes: &[Mode]) {
    let steps: Vec<_> = modes.iter().map(Mode::step).collect();
    for (b, right) in steps.iter().enumerate() {
        covariance[(2 * b, 2 * b + 1)] = covariance[(2 * b + 1, 2 * b)];
        for (a, left) in steps.iter().enumerate().skip(b) {
            let [first, second] = [2 * b, 2 * b + 1]
                .map(|j| left * faer::c64::new(covariance[(2 * a, j)], covariance[(2 * a + 1, j)]));
            for (j, column) in [
                (2 * b, first * right.re - second * right.im),
                (2 * b + 1, first * right.im + second * right.re),
            ] {
                (covariance[(2 * a, j)], covariance[(2 * a + 1, j)]) = (column.re, column.im);
                (covariance[(j, 2 * a)], covariance[(j, 2 * a + 1)]) = (column.re, column.im);
            }
        }
        (2 * b..2 * b + 2).for_each(|part| covariance[(part, part)] += modes[b].renewal());
    }
}

fn symmetric(matrix: Mat<f64>) -> Mat<f64> {
    Scale(0.5) * (&matrix + matrix.transpose())
}

/// Solves the filter's Riccati equation by doubling: round n covers 2ⁿ rows.
fn steady_prediction(modes: &[Mode], sensors: MatRef<f64>, noise: f64) -> Mat<f64> {
    let size = 2 * modes.len();
    let mut carry = Mat::from_fn(size, size, |i, j| {
        let step = modes[i / 2].step();
        if i / 2 == j / 2 {
            [step.re, step.im, -step.im, step.re][2 * (i % 2) + j % 2]
        } else {
            0.0
        }
    });
    let mut information = Scale(1.0 / noise) * (sensors * sensors.transpose());
    let mut covariance = diagonal(modes, Mode::renewal);
    for _ in 0..40 {
        let factor =
            (Mat::<f64>::identity(size, size) + &information * &covariance).partial_piv_lu();
        let carried = factor.solve(&carry);
        let growth = carry.transpose() * (&covariance * &carried);
        covariance = symmetric(covariance + &growth);
        // Convergence is quadratic, so the next round would add the square of this share.
        if (0..size).all(|part| growth[(part, part)] <= 0.02 * covariance[(part, part)]) {
            break;
        }
        information =
            symmetric(&information + &carry * factor.solve(&information) * carry.transpose());
        carry = &carry * &carried;
    }
    covariance
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubling_reaches_the_fixed_point_of_the_recursion() {
        let mode = |k: usize| Mode {
            term: 0,
            wavenumber: k,
            variance: 1.0 / (1 + k) as f64,
            decay: 0.01 * (1 + k) as f64,
            turn: 0.2 * k as f64,
            is_smooth: false,
        };
        let modes: Vec<_> = (0..6).map(mode).collect();
        let sensors = basis(&modes, &[0.2, 2.9]);
        let mut covariance = diagonal(&modes, |mode| mode.variance);
        for _ in 0..2000 {
            update(&mut covariance, &modes, sensors.as_ref(), 0.05, &[true; 2]);
            predict(&mut covariance, &modes);
        }
        assert!(
            (steady_prediction(&modes, sensors.as_ref(), 0.05) - &covariance).norm_max()
                < 1e-3 * covariance.norm_max()
        );
    }
}
