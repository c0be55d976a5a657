//! Fourier transforms around the ring.

use std::cell::RefCell;
use std::sync::Arc;

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;

use crate::simd::Real;

/// A planned real transform of any size, with its buffers.
pub(crate) struct RingFft<T> {
    forward: Arc<dyn RealToComplex<T>>,
    inverse: Arc<dyn ComplexToReal<T>>,
    row: Vec<T>,
    spectrum: Vec<Complex<T>>,
    scratch: Vec<Complex<T>>,
}

thread_local! {
    /// Planners remember their plans, and ops ask for the same size at every training step.
    static PLANNERS: RefCell<(RealFftPlanner<f32>, RealFftPlanner<f64>)> = RefCell::default();
}

impl<T: Real> RingFft<T> {
    pub(crate) fn new(cells: usize) -> Self {
        let (forward, inverse) = PLANNERS.with_borrow_mut(|(single, double)| {
            let planners: [&mut dyn std::any::Any; 2] = [single, double];
            let planner = planners
                .into_iter()
                .find_map(|planner| planner.downcast_mut::<RealFftPlanner<T>>());
            let planner = planner.expect("`Real` is f32 or f64");
            (planner.plan_fft_forward(cells), planner.plan_fft_inverse(cells))
        });
        let scratch =
            vec![Complex::default(); forward.get_scratch_len().max(inverse.get_scratch_len())];
        Self {
            row: forward.make_input_vec(),
            spectrum: forward.make_output_vec(),
            scratch,
            forward,
            inverse,
        }
    }

    /// Σ uⱼ exp(−2πi jk/n) for k = 0 ..= n/2. The caller may change them before [`Self::inverse`].
    pub(crate) fn forward<'a>(
        &mut self,
        row: impl IntoIterator<Item = &'a T>,
    ) -> &mut [Complex<T>] {
        self.row.iter_mut().zip(row).for_each(|(slot, value)| *slot = *value);
        self.forward
            .process_with_scratch(&mut self.row, &mut self.spectrum, &mut self.scratch)
            .expect("the buffers come from the plan");
        &mut self.spectrum
    }

    /// The coefficients that [`Self::inverse`] will read.
    pub(crate) fn spectrum(&mut self) -> &mut [Complex<T>] {
        &mut self.spectrum
    }

    /// Writes the row that has the held coefficients, and uses them up.
    pub(crate) fn inverse<'a>(&mut self, row: impl IntoIterator<Item = &'a mut T>) {
        let cells = self.row.len();
        // A real row has no imaginary part at either end of its spectrum.
        self.spectrum[0].im = T::of(0.0);
        if cells.is_multiple_of(2) {
            self.spectrum[cells / 2].im = T::of(0.0);
        }
        self.inverse
            .process_with_scratch(&mut self.spectrum, &mut self.row, &mut self.scratch)
            .expect("the buffers come from the plan");
        let scale = T::of(1.0 / cells as f64);
        row.into_iter().zip(&self.row).for_each(|(slot, value)| *slot = *value * scale);
    }
}
