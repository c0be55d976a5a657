//! The sums that a run's diagnostics keep on its device.

use fearless_simd::dispatch;
use ndarray::aview1;

use super::Quantity;
use crate::device::simd_level;
use crate::ring::RingFft;
use crate::ring::modes::{ModeSums, RingSums};

/// The wavenumbers that the diagnostics follow, and so the most waves that they can count.
pub(super) const MAX_MODES: usize = 32;
/// The most levels that a window keeps.
pub(super) const MAX_LEVELS: usize = 256;

/// Running sums over the samples. Shader: `Summary` in `shaders/koch/observe.wgsl`.
#[derive(Clone, Debug, Default)]
pub(super) struct SummarySums {
    pub temperature: RingSums,
    pub pressure: f64,
    pub peak_temperature: f64,
    pub peak_pressure: f64,
    /// The ring's mean temperature and pressure at evenly spaced samples.
    pub levels: Vec<[f64; 2]>,
}

/// The wavenumbers followed on a ring. The Nyquist mode has no phase, so it is left out.
pub(super) fn mode_count(cells: usize) -> usize {
    ((cells - 1) / 2).min(MAX_MODES)
}

/// Takes the samples of a run on the CPU.
pub(super) struct Observer {
    pub sums: SummarySums,
    fft: RingFft<f64>,
    /// The temperatures.
    row: Vec<f64>,
    pressures: Vec<f64>,
}

impl Observer {
    pub(super) fn new(cells: usize) -> Self {
        Self {
            sums: SummarySums::default(),
            fft: RingFft::new(cells),
            row: vec![0.0; cells],
            pressures: vec![0.0; cells],
        }
    }

    pub(super) fn observe(&mut self, state: &[[f64; 4]], gamma: f64, stride: usize) {
        let Self { row, pressures, .. } = self;
        // Apart from the sums, this loop is vectorised.
        dispatch!(simd_level(), _ => {
            for ((&cell, temperature), pressure) in state.iter().zip(&mut *row).zip(&mut *pressures) {
                *pressure = Quantity::Pressure.of(cell, gamma);
                *temperature = *pressure / cell[0];
            }
        });
        let level =
            [&self.row, &self.pressures].map(|values| aview1(values).sum() / values.len() as f64);
        self.add_peaks([&self.row, &self.pressures].map(|values| highest(values)));
        self.sums.pressure += level[1];
        if self.sums.temperature.samples.is_multiple_of(stride) {
            self.sums.levels.push(level);
        }
        self.sums.temperature.modes.resize(mode_count(self.row.len()), ModeSums::default());
        self.sums.temperature.add(&self.row, &mut self.fft);
    }

    pub(super) fn add_peaks(&mut self, [temperature, pressure]: [f64; 2]) {
        self.sums.peak_temperature = self.sums.peak_temperature.max(temperature);
        self.sums.peak_pressure = self.sums.peak_pressure.max(pressure);
    }
}

/// Positive floats order as their bits do, and an integer maximum is vectorised.
fn highest(values: &[f64]) -> f64 {
    dispatch!(simd_level(), _ => f64::from_bits(values.iter().map(|value| value.to_bits() as i64).fold(0, i64::max) as u64))
}
