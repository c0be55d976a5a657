//! The low-pass filter and the spectral regulariser. Shader: `shaders/ops/spectral.wgsl`.

use rustfft::num_complex::Complex;

use super::Matrix;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel};
use crate::ring::RingFft;
use crate::simd::Real;

const EPSILON: f64 = 1e-8;
/// The paper's β.
const OUT_OF_BAND_WEIGHT: f64 = 100.0;

/// Keeps the wavenumbers up to `cutoff` of each row (the paper's equation 7).
pub(crate) fn low_pass(field: Matrix, cutoff: usize) -> Matrix {
    let band = Band::new(&field, cutoff);
    let filter = move |field: &Matrix| band.synthesise(&band.analyse(field));
    // The filter is an orthogonal projection, and so its own transpose.
    with_gradient([field.clone()], filter(&field), move |grad| [Some(filter(&grad))])
}

/// The paper's equation 27 for each row, as a column: the L1 over the L2 norm of the wavenumbers
/// up to `cutoff`, plus 100 times the share of the energy above it.
pub(crate) fn spectral_penalty(field: Matrix, cutoff: usize) -> Matrix {
    let band = Band::new(&field, cutoff);
    let coefficients = band.analyse(&field);
    let rest = field.clone().inner() - band.synthesise(&coefficients);
    let [value, sums] = Penalty(band).launch([&coefficients, &rest]);
    with_gradient([field], value, move |grad| {
        let [band_grad, rest_grad] =
            PenaltyBackward(band).launch([&coefficients, &rest, &sums, &grad]);
        [Some(band.synthesise(&band_grad) + rest_grad)]
    })
}

#[derive(Clone, Copy)]
struct Band {
    rows: usize,
    cells: usize,
    /// The number of wavenumbers in the band.
    width: usize,
}

impl Band {
    fn new(field: &Matrix, cutoff: usize) -> Self {
        let [rows, cells] = field.dims();
        Self { rows, cells, width: cutoff.min(cells / 2) + 1 }
    }

    fn analyse(self, field: &Matrix) -> Matrix {
        let [coefficients] = Analyse(self).launch([field]);
        coefficients
    }

    fn synthesise(self, coefficients: &Matrix) -> Matrix {
        let [field] = Synthesise(self).launch([coefficients]);
        field
    }

    fn dispatch(self, entry: &'static str, items_per_row: usize) -> Dispatch {
        let sizes = [("ROWS", self.rows), ("CELLS", self.cells), ("CUTOFF", self.width - 1)];
        Dispatch::per_item(
            include_str!("../../shaders/ops/spectral.wgsl"),
            entry,
            &sizes,
            self.rows * items_per_row,
        )
    }

    fn multiplicity(self, k: usize) -> f64 {
        if k == 0 || 2 * k == self.cells { 1.0 } else { 2.0 }
    }

    fn alternation(self, cell: usize) -> f64 {
        if self.cells.is_multiple_of(2) { 1.0 - 2.0 * (cell % 2) as f64 } else { 0.0 }
    }
}

struct Analyse(Band);

impl Kernel<1, 1> for Analyse {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.0.rows, 2 * self.0.width]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.dispatch("analyse", self.0.width)
    }

    fn cpu<T: Real>(&self, [field]: [&[T]; 1], [band]: [&mut [T]; 1]) {
        let mut fft = RingFft::new(self.0.cells);
        for (row, band) in field.chunks(self.0.cells).zip(band.chunks_mut(2 * self.0.width)) {
            for (pair, a) in band.chunks_mut(2).zip(fft.forward(row)) {
                (pair[0], pair[1]) = (a.re, a.im);
            }
        }
    }
}

struct Synthesise(Band);

impl Kernel<1, 1> for Synthesise {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.0.rows, self.0.cells]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.dispatch("synthesise", self.0.cells)
    }

    fn cpu<T: Real>(&self, [band]: [&[T]; 1], [field]: [&mut [T]; 1]) {
        let mut fft = RingFft::new(self.0.cells);
        for (band, row) in band.chunks(2 * self.0.width).zip(field.chunks_mut(self.0.cells)) {
            fft.spectrum().fill(Complex::default());
            for (a, pair) in fft.spectrum().iter_mut().zip(band.chunks(2)) {
                *a = Complex::new(pair[0], pair[1]);
            }
            fft.inverse(row);
        }
    }
}

fn length<T: Real>(pair: &[T]) -> f64 {
    (pair[0].f64().powi(2) + pair[1].f64().powi(2)).sqrt()
}

struct Penalty(Band);

impl Kernel<2, 2> for Penalty {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        [[self.0.rows, 1], [self.0.rows, 4]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.dispatch("penalty", 1)
    }

    fn cpu<T: Real>(&self, [band, rest]: [&[T]; 2], [value, sums]: [&mut [T]; 2]) {
        let Band { cells, width, .. } = self.0;
        for (row, (band, rest)) in band.chunks(2 * width).zip(rest.chunks(cells)).enumerate() {
            let norm: f64 = band.chunks(2).map(length).sum();
            let inside: f64 = band.iter().map(|part| part.f64().powi(2)).sum();
            let squares: f64 = rest.iter().map(|rest| rest.f64().powi(2)).sum();
            let nyquist: f64 = rest
                .iter()
                .enumerate()
                .map(|(cell, rest)| rest.f64() * self.0.alternation(cell))
                .sum();
            let outside = 0.5 * (cells as f64 * squares + nyquist * nyquist);
            value[row] = T::of(
                norm / (inside + EPSILON).sqrt()
                    + OUT_OF_BAND_WEIGHT * outside / (inside + outside + EPSILON),
            );
            sums[4 * row..][..4].copy_from_slice(&[norm, inside, outside, nyquist].map(T::of));
        }
    }
}

struct PenaltyBackward(Band);

impl Kernel<4, 2> for PenaltyBackward {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        [[self.0.rows, 2 * self.0.width], [self.0.rows, self.0.cells]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.dispatch("penalty_backward", self.0.cells)
    }

    fn cpu<T: Real>(
        &self,
        [band, rest, sums, grad]: [&[T]; 4],
        [band_grad, rest_grad]: [&mut [T]; 2],
    ) {
        let Band { rows, cells, width } = self.0;
        for row in 0..rows {
            let [norm, inside, outside, nyquist] =
                std::array::from_fn(|part| sums[4 * row + part].f64());
            let inside = inside + EPSILON;
            let total = inside + outside;
            let (grad, weight) = (grad[row].f64(), OUT_OF_BAND_WEIGHT / total);
            for cell in 0..cells {
                let slope = cells as f64 * rest[row * cells + cell].f64()
                    + nyquist * self.0.alternation(cell);
                rest_grad[row * cells + cell] = T::of(grad * weight * (inside / total) * slope);
            }
            for k in 0..width {
                let at = 2 * (row * width + k);
                let length = length(&band[at..]);
                let slope = if length > 1e-18 { 1.0 / length } else { 0.0 };
                let factor =
                    (slope - norm / inside) / inside.sqrt() - 2.0 * weight * (outside / total);
                let factor = T::of(grad * factor * cells as f64 / self.0.multiplicity(k));
                (band_grad[at], band_grad[at + 1]) = (factor * band[at], factor * band[at + 1]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, constant, devices, random};

    /// Even, odd and prime rings, and cutoffs from the mean alone to past the Nyquist mode.
    const SHAPES: [(usize, usize, usize); 6] =
        [(4, 100, 12), (3, 37, 5), (2, 16, 8), (1, 9, 20), (5, 12, 0), (2, 131, 64)];

    /// The real and imaginary parts of each row's half spectrum, by burn's matrix product.
    fn spectrum(field: &Matrix) -> [Matrix; 2] {
        let cells = field.dims()[1];
        [f64::cos, f64::sin].map(|wave| {
            field.clone().matmul(constant(field, [cells, cells / 2 + 1], |j, k| {
                wave(TAU * (j * k) as f64 / cells as f64)
            }))
        })
    }

    #[test]
    fn the_low_pass_filter_is_right() {
        for (rows, cells, cutoff) in SHAPES {
            let composed = |[field]: [Matrix; 1]| {
                let kernel = |i: usize, j: usize| {
                    let kept = (0..cells).filter(|k| (*k).min(cells - k) <= cutoff);
                    kept.map(|k| (TAU * k as f64 * (i as f64 - j as f64) / cells as f64).cos())
                        .sum::<f64>()
                        / cells as f64
                };
                field.clone().matmul(constant(&field, [cells, cells], kernel))
            };
            assert_op_is_right(
                [random([rows, cells], 1.0, 1)],
                |[field]| low_pass(field, cutoff),
                composed,
            );
        }
    }

    #[test]
    fn the_penalty_is_right() {
        for (rows, cells, cutoff) in SHAPES {
            let composed = |[field]: [Matrix; 1]| {
                let [re, im] = spectrum(&field);
                let energy = re.square() + im.square();
                let band = energy.clone().narrow(1, 0, cutoff.min(cells / 2) + 1);
                let (inside, total) = (band.clone().sum_dim(1), energy.sum_dim(1));
                band.sqrt().sum_dim(1) / (inside.clone() + 1e-8).sqrt()
                    + (total.clone() - inside) * 100.0 / (total + 1e-8)
            };
            assert_op_is_right(
                [random([rows, cells], 1.0, 2)],
                |[field]| spectral_penalty(field, cutoff),
                composed,
            );
        }
    }

    #[test]
    fn a_zero_spectrum_has_a_zero_penalty_and_gradient() {
        for device in devices() {
            let field = Matrix::zeros([2, 100], &device).autodiff().require_grad();
            let penalty = spectral_penalty(field.clone(), 12);
            let grad = field.grad(&penalty.clone().sum().backward()).unwrap();
            for matrix in [penalty, grad] {
                assert!(crate::ops::download(matrix).unwrap().iter().all(|&value| value == 0.0));
            }
        }
    }

    #[test]
    fn the_shaders_translate() {
        let band = Band { rows: 32, cells: 100, width: 13 };
        assert_translates(&Analyse(band));
        assert_translates(&Synthesise(band));
        assert_translates(&Penalty(band));
        assert_translates(&PenaltyBackward(band));
    }
}
