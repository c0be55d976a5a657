//! The strong and the weak form of a problem, summed row by row into [`Moments`].
//!
//! Neither holds more than a few rows of terms at once.
//!
//! The weak form follows Messenger and Bortz (2021), J. Comput. Phys. 443, 110525.

use std::collections::VecDeque;

use faer::{Mat, MatRef};
use ndarray::Zip;
use rayon::prelude::*;

use super::evaluate::{Evaluator, Input, Inputs, derivative};
use super::moments::{BLOCKS, Moments};
use super::resolution::memory;
use crate::equation::{Term, Variable};
use crate::ring::RingFft;

/// Rows that the cores share at a time.
const CHUNK_ROWS: usize = 64;
/// A Gaussian test function is dropped past this many standard deviations of wavenumber.
const GAUSSIAN_REACH: f64 = 5.0;
/// In cells. A narrower Gaussian would see where a shock lies between two cells.
const NARROWEST_GAUSSIAN: f64 = 2.0;
/// A test function in time reaches this many of the field's memories either way, and at most a
/// tenth of the rows. Any longer, it would average the motion away and leave the noise.
const MEMORIES: usize = 6;

/// The library's terms, then the [`Moments`]' constant and slope.
fn columns(terms: &[Term], subject: Variable) -> Vec<Term> {
    [terms, &[Term::ONE, Term::ONE.times(subject, 1, 1)]].concat()
}

/// Central differences in time, and spectral derivatives in x.
pub(super) fn strong(inputs: Inputs, own: Input, subject: Variable, terms: &[Term]) -> Moments {
    let ((rows, cells), columns) = (own.values.dim(), columns(terms, subject));
    let blocks = BLOCKS.min(rows - 2);
    let block = |index: usize| {
        let mut evaluator = Evaluator::new(inputs, cells, &columns);
        let mut values = vec![0.0; cells * (columns.len() + 1)];
        let mut sums = Mat::zeros(columns.len() + 1, columns.len() + 1);
        for row in 1 + (rows - 2) * index / blocks..1 + (rows - 2) * (index + 1) / blocks {
            evaluator.load(row);
            let (of_terms, rate) = values.split_at_mut(cells * columns.len());
            columns
                .iter()
                .zip(of_terms.chunks_mut(cells))
                .for_each(|(&term, out)| evaluator.smooth(term, out));
            Zip::from(rate)
                .and(own.values.row(row + 1))
                .and(own.values.row(row - 1))
                .for_each(|rate, after, before| *rate = 0.5 * (after - before));
            Moments::add(
                &mut sums,
                MatRef::from_column_major_slice(&values, cells, columns.len() + 1),
            );
        }
        sums
    };
    Moments::new((0..blocks).into_par_iter().map(block).collect())
}

/// A column of the weak form: `factor` times the derivative of this order of a product.
struct Moved {
    product: usize,
    order: usize,
    factor: f64,
}

/// If all of a term's derivatives can move on to the test function: the product that is left, the
/// order that moves, and a factor.
fn by_parts(term: Term) -> Option<(Term, usize, f64)> {
    match term.derivatives()[..] {
        [] => Some((term, 0, 1.0)),
        [(variable, order)] => {
            let power = term.plain_powers()[variable as usize] + 1;
            let is_exact = term.degree() == power && (order == 1 || power == 1);
            is_exact.then(|| (Term::ONE.times(variable, 0, power), order, 1.0 / power as f64))
        }
        _ => None,
    }
}

/// Integrals against a Gaussian in x times (1 − s²)⁶ in time. By Parseval's theorem, the sum over the
/// Gaussian's places is one over wavenumbers, so the regression stays in Fourier space.
pub(super) fn weak(inputs: Inputs, own: Input, subject: Variable, terms: &[Term]) -> Moments {
    let (rows, cells) = own.values.dim();
    let width = (1.5 / own.resolution.typical).max(NARROWEST_GAUSSIAN);
    let angle = |k: usize| derivative(k, cells, 2).re.abs().sqrt();
    let modes = (0..=cells / 2).take_while(|&k| angle(k) * width <= GAUSSIAN_REACH).count();
    let gaussian = |k: usize| {
        (-0.5 * (angle(k) * width).powi(2)).exp() * if k == 0 { 0.5f64.sqrt() } else { 1.0 }
    };

    // The subject comes first, because its rate is the target.
    let mut products = vec![Term::ONE.times(subject, 0, 1)];
    let mut place = |term: Term| {
        let (left, order, factor) = by_parts(term).unwrap_or((term, 0, 1.0));
        let product = products.iter().position(|known| *known == left).unwrap_or_else(|| {
            products.push(left);
            products.len() - 1
        });
        Moved { product, order, factor }
    };
    let mut moved: Vec<_> = columns(terms, subject).into_iter().map(&mut place).collect();
    moved.push(Moved { product: products.len(), order: 0, factor: 1.0 });
    let weights = |Moved { order, factor, .. }: &Moved| {
        Vec::from_iter((0..modes).map(|k| derivative(k, cells, *order) * factor * gaussian(k)))
    };
    let weights: Vec<_> = moved.iter().map(weights).collect();
    let smooth: Vec<_> = products.iter().copied().filter(|product| product.order() > 0).collect();

    let reach = (MEMORIES * memory(own.values, rows / 10 / MEMORIES + 1)).min(rows / 10).max(4);
    let mut windows = Windows::new(rows, reach, 2 * modes, products.len());
    let blocks = BLOCKS.min(windows.count);
    let mut sums = vec![Mat::zeros(moved.len(), moved.len()); blocks];
    let mut spectra = vec![0.0; CHUNK_ROWS * windows.row_size()];
    let new_worker =
        || (Evaluator::new(inputs, cells, &smooth), RingFft::new(cells), vec![0.0; cells]);
    let mut workers: Vec<_> =
        (0..rayon::current_num_threads().min(8)).map(|_| new_worker()).collect();
    let (share, size, count) =
        (CHUNK_ROWS.div_ceil(workers.len()), windows.row_size(), windows.count);
    for first in (0..rows).step_by(CHUNK_ROWS) {
        let spectra = &mut spectra[..(rows - first).min(CHUNK_ROWS) * size];
        workers.par_iter_mut().zip(spectra.par_chunks_mut(share * size)).enumerate().for_each(
            |(index, ((evaluator, fft, values), spectra))| {
                for (row, spectra) in (first + index * share..).zip(spectra.chunks_mut(size)) {
                    evaluator.load(row);
                    for (&product, spectrum) in products.iter().zip(spectra.chunks_mut(2 * modes)) {
                        match product.order() {
                            0 => evaluator.raw(product, values),
                            _ => evaluator.smooth(product, values),
                        }
                        for (parts, coefficient) in
                            spectrum.as_chunks_mut::<2>().0.iter_mut().zip(fft.forward(&*values))
                        {
                            (parts[0], parts[1]) = (coefficient.re, coefficient.im);
                        }
                    }
                }
            },
        );
        for (row, spectra) in (first..).zip(spectra.chunks(size)) {
            let Some((window, integrals)) = windows.add(row, spectra) else { continue };
            let table = Mat::from_fn(2 * modes, moved.len(), |part, column| {
                let parts = &integrals[2 * (moved[column].product * modes + part / 2)..];
                let value = faer::c64::new(parts[0], parts[1]) * weights[column][part / 2];
                [value.re, value.im][part % 2]
            });
            Moments::add(&mut sums[window * blocks / count], table.as_ref());
        }
    }
    Moments::new(sums)
}

/// Overlapping test functions in time, and the integrals of those that are still open.
struct Windows {
    reach: usize,
    stride: usize,
    count: usize,
    /// The numbers for one product, and the products.
    shape: (usize, usize),
    /// Each window's number, and its integrals of each product and then of the first one's rate.
    open: VecDeque<(usize, Vec<f64>)>,
}

impl Windows {
    fn new(rows: usize, reach: usize, numbers: usize, products: usize) -> Self {
        let stride = reach.div_ceil(4);
        let count = (rows - 1 - 2 * reach) / stride + 1;
        Self { reach, stride, count, shape: (numbers, products), open: VecDeque::new() }
    }

    fn row_size(&self) -> usize {
        self.shape.0 * self.shape.1
    }

    /// Takes the next row, and returns the window that it closes.
    fn add(&mut self, row: usize, spectra: &[f64]) -> Option<(usize, Vec<f64>)> {
        if row.is_multiple_of(self.stride) && row / self.stride < self.count {
            self.open.push_back((row / self.stride, vec![0.0; spectra.len() + self.shape.0]));
        }
        let reach = self.reach as f64;
        for (window, integrals) in &mut self.open {
            let s = (row - *window * self.stride) as f64 / reach - 1.0;
            let (of_products, of_rate) = integrals.split_at_mut(spectra.len());
            let bump = 1.0 - s * s;
            for (sums, weight) in
                [(of_products, bump.powi(6)), (of_rate, 12.0 * s * bump.powi(5) / reach)]
            {
                sums.iter_mut().zip(spectra).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        self.open.pop_front_if(|(window, _)| row == *window * self.stride + 2 * self.reach)
    }
}
