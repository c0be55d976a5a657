//! The values of terms along one row, with x in cells.

use std::f64::consts::TAU;

use ndarray::ArrayView2;
use rustfft::num_complex::Complex;

use super::resolution::Resolution;
use crate::equation::{MAX_ORDER, Term, Variable};
use crate::ring::RingFft;

/// One variable of a problem.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub values: ArrayView2<'a, f64>,
    pub resolution: Resolution,
}

/// Each [`Variable`] that a problem has.
pub(super) type Inputs<'a> = [Option<Input<'a>>; 4];

/// What the derivative of this order multiplies wavenumber k by.
pub(super) fn derivative(k: usize, cells: usize, order: usize) -> Complex<f64> {
    // The shortest wave has no slope at the cells.
    let vanishes = 2 * k == cells && order % 2 == 1;
    Complex::new(0.0, if vanishes { 0.0 } else { TAU * k as f64 / cells as f64 }).powu(order as u32)
}

/// A variable at one row: as it is, and cut at its resolution with its derivatives.
#[derive(Default)]
struct Loaded {
    raw: Vec<f64>,
    smooth: [Vec<f64>; MAX_ORDER + 1],
    multipliers: [Vec<Complex<f64>>; MAX_ORDER + 1],
    /// The covariance of the cut field's noise with each of its derivatives.
    covariances: [f64; MAX_ORDER + 1],
}

pub(super) struct Evaluator<'a> {
    inputs: Inputs<'a>,
    loaded: [Loaded; 4],
    spectrum: Vec<Complex<f64>>,
    fft: RingFft<f64>,
}

impl<'a> Evaluator<'a> {
    /// Prepares for `smooth` terms, and for any raw one without derivatives.
    pub(super) fn new(inputs: Inputs<'a>, cells: usize, smooth: &[Term]) -> Self {
        let mut loaded: [Loaded; 4] = Default::default();
        for factor in smooth.iter().flat_map(|term| term.factors()) {
            let (slot, order) = (&mut loaded[factor.variable as usize], factor.order);
            let Some(Input { resolution, .. }) = inputs[factor.variable as usize] else { continue };
            if slot.smooth[order].is_empty() {
                let multipliers: Vec<_> =
                    (0..=resolution.cut).map(|k| derivative(k, cells, order)).collect();
                let both_signs =
                    2.0 * multipliers.iter().map(|m| m.re).sum::<f64>() - multipliers[0].re;
                slot.covariances[order] = resolution.noise * both_signs / cells as f64;
                (slot.smooth[order], slot.multipliers[order]) = (vec![0.0; cells], multipliers);
            }
        }
        Self { inputs, loaded, spectrum: Vec::new(), fft: RingFft::new(cells) }
    }

    pub(super) fn load(&mut self, row: usize) {
        for (input, loaded) in self.inputs.iter().zip(&mut self.loaded) {
            let Some(input) = input else { continue };
            loaded.raw.clear();
            loaded.raw.extend(input.values.row(row));
            if loaded.smooth.iter().all(Vec::is_empty) {
                continue;
            }
            self.spectrum.clear();
            self.spectrum.extend_from_slice(self.fft.forward(&loaded.raw));
            for (values, multipliers) in loaded.smooth.iter_mut().zip(&loaded.multipliers) {
                if !values.is_empty() {
                    let (kept, cut) = self.fft.spectrum().split_at_mut(multipliers.len());
                    for ((slot, coefficient), multiplier) in
                        kept.iter_mut().zip(&self.spectrum).zip(multipliers)
                    {
                        *slot = coefficient * multiplier;
                    }
                    cut.fill(Complex::default());
                    self.fft.inverse(values);
                }
            }
        }
    }

    /// A term without derivatives, from the readings as they are, less the bias that noise gives it.
    pub(super) fn raw(&self, term: Term, out: &mut [f64]) {
        out.fill(1.0);
        for ((loaded, input), power) in
            self.loaded.iter().zip(&self.inputs).zip(term.plain_powers())
        {
            if let Some(input) = input.filter(|_| power > 0) {
                for (out, &value) in out.iter_mut().zip(&loaded.raw) {
                    *out *= unbiased_powers(value, power, input.resolution.noise)[1];
                }
            }
        }
    }

    /// Any term, from the cut fields, less that bias.
    pub(super) fn smooth(&self, term: Term, out: &mut [f64]) {
        out.fill(1.0);
        let derivatives = term.derivatives();
        for &(variable, order) in &derivatives {
            out.iter_mut()
                .zip(&self.loaded[variable as usize].smooth[order])
                .for_each(|(out, value)| *out *= value);
        }
        let mut powers: Vec<_> = Variable::ALL.into_iter().zip(term.plain_powers()).collect();
        // A variable's noise correlates with that in its own derivative, so that variable goes first.
        let partner = if let [only] = derivatives[..] { Some(only) } else { None };
        powers.sort_by_key(|&(variable, _)| partner.is_none_or(|(own, _)| own != variable));
        for (variable, power) in powers.into_iter().filter(|&(_, power)| power > 0) {
            let loaded = &self.loaded[variable as usize];
            let covariance = partner.filter(|&(own, _)| own == variable);
            let bias =
                power as f64 * covariance.map_or(0.0, |(_, order)| loaded.covariances[order]);
            for (out, &value) in out.iter_mut().zip(&loaded.smooth[0]) {
                let [lower, own] = unbiased_powers(value, power, loaded.covariances[0]);
                *out = *out * own - bias * lower;
            }
        }
    }
}

/// Hermite's polynomials of degrees `power` − 1 and `power`, whose means over Gaussian noise of this
/// variance are those powers of the clean value.
#[inline(always)]
fn unbiased_powers(value: f64, power: usize, variance: f64) -> [f64; 2] {
    let raise = |[lower, own]: [f64; 2], degree: usize| {
        [own, value * own - degree as f64 * variance * lower]
    };
    match power {
        1 => [1.0, value],
        2 => raise([1.0, value], 1),
        3 => raise(raise([1.0, value], 1), 2),
        _ => (1..power).fold([1.0, value], raise),
    }
}
