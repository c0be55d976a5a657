//! A run's diagnostics: summed on its device as it goes, and read on the host.

use super::schedule::WINDOWS;
use super::{Params, Quantity};
use crate::ring::modes::{ModeSums, RingSums};
use crate::ring::{Regime, RingFft};

/// The wavenumbers that the diagnostics follow, and so the most waves that they can count.
pub(super) const MAX_MODES: usize = 32;

/// What a run did over the last sixth of its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The kind of motion.
    pub regime: Regime,
    /// The number of waves; 0 unless they rotate.
    pub wave_count: usize,
    /// Their speed, positive toward larger x; 0 unless they rotate.
    pub wave_speed: f64,
    /// Their speed's magnitude over [`Params::cj_speed`].
    pub cj_share: f64,
    /// Whether the sixth before had the same regime, count, speed and mean temperature.
    pub settled: bool,
    /// The leading Fourier mode's amplitude: its standard deviation over its mean.
    pub modulation: f64,
    /// The mean over time and around the ring.
    pub mean_temperature: f64,
    /// The highest value in any sample.
    pub peak_temperature: f64,
    /// The mean over time and around the ring.
    pub mean_pressure: f64,
    /// The highest value in any sample.
    pub peak_pressure: f64,
}

/// Running sums over the samples. The twin of `Summary` in `shaders/koch/observe.wgsl`.
#[derive(Clone, Debug)]
pub(super) struct SummarySums {
    pub temperature: RingSums,
    pub pressure: f64,
    pub peak_temperature: f64,
    pub peak_pressure: f64,
}

/// The wavenumbers followed on a ring. The Nyquist mode has no phase, so it is left out.
pub(super) fn mode_count(cells: usize) -> usize {
    ((cells - 1) / 2).min(MAX_MODES)
}

impl Summary {
    pub(super) fn of(
        windows: [&SummarySums; WINDOWS],
        params: &Params,
        sample_interval: f64,
    ) -> Self {
        let [last, before] = windows.map(|sums| {
            let (samples, waves) = (sums.temperature.samples as f64, sums.temperature.classify());
            let wave_speed = waves.frequency * params.length / sample_interval;
            Self {
                regime: waves.regime,
                wave_count: waves.count,
                wave_speed,
                cj_share: wave_speed.abs() / params.cj_speed(),
                settled: false,
                modulation: waves.modulation,
                mean_temperature: sums.temperature.mean / samples,
                peak_temperature: sums.peak_temperature,
                mean_pressure: sums.pressure / samples,
                peak_pressure: sums.peak_pressure,
            }
        });
        // A window holds only a pulse or two, and opposed waves beat, so their measures jitter.
        let tolerance =
            if matches!(last.regime, Regime::CoRotating | Regime::NoWaves) { 0.01 } else { 0.06 };
        let holds = |now: f64, then: f64| (now - then).abs() <= tolerance * now.abs();
        let settled = (last.regime, last.wave_count) == (before.regime, before.wave_count)
            && holds(last.wave_speed.abs(), before.wave_speed.abs())
            && holds(last.mean_temperature, before.mean_temperature)
            && (last.regime != Regime::CoRotating
                || (last.modulation - before.modulation).abs() < 0.05);
        Self { settled, ..last }
    }
}

/// Takes the samples of a run on the CPU.
pub(super) struct Observer {
    pub sums: SummarySums,
    gamma: f64,
    fft: RingFft<f64>,
    row: Vec<f64>,
}

impl Observer {
    pub(super) fn new(params: &Params) -> Self {
        let temperature = RingSums {
            modes: vec![ModeSums::default(); mode_count(params.cells)],
            ..RingSums::default()
        };
        Self {
            sums: SummarySums {
                temperature,
                pressure: 0.0,
                peak_temperature: 0.0,
                peak_pressure: 0.0,
            },
            gamma: params.gamma,
            fft: RingFft::new(params.cells),
            row: vec![0.0; params.cells],
        }
    }

    pub(super) fn observe(&mut self, state: &[[f64; 4]]) {
        let share = 1.0 / self.row.len() as f64;
        for (&cell, temperature) in state.iter().zip(&mut self.row) {
            let pressure = Quantity::Pressure.of(cell, self.gamma);
            *temperature = Quantity::Temperature.of(cell, self.gamma);
            self.sums.pressure += share * pressure;
            self.sums.peak_pressure = self.sums.peak_pressure.max(pressure);
            self.sums.peak_temperature = self.sums.peak_temperature.max(*temperature);
        }
        self.sums.temperature.add(&self.row, &mut self.fft);
    }
}
