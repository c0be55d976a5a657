//! The structs that the host shares with `shaders/koch/`. A test compares them with naga's layout.

use bytemuck::{Pod, Zeroable};
use rustfft::num_complex::Complex;

use crate::koch::correction::MAX_TERMS;
use crate::koch::observer::{MAX_LEVELS, MAX_MODES, SummarySums, mode_count};
use crate::koch::{Status, backend};
use crate::ring::modes::{self, RingSums};

macro_rules! shared {
    ($(struct $name:ident { $($field:ident: $kind:ty),+ $(,)? })+) => {
        $(
            #[derive(Clone, Copy, Debug, Pod, Zeroable)]
            #[repr(C)]
            pub(super) struct $name { $(pub $field: $kind,)+ }
        )+

        #[cfg(test)]
        pub(super) fn assert_layouts_match(module: &naga::Module) {$(
            let offsets = vec![$((stringify!($field).to_owned(), std::mem::offset_of!($name, $field)),)+];
            assert_eq!(crate::device::testing::layout(module, stringify!($name)), (size_of::<$name>(), offsets));
        )+}
    };
}

shared! {
    struct Job {
        budget: u32, last_segment: u32, stop: f32, first_frame: u32, end_frame: u32, frame_count: u32, fixed_dt: f32,
        channels: u32, channel_count: u32, slot_count: u32, stride: u32,
    }
    struct Clock { run: u32, reader: u32, segment: u32, offset: f32, frame: u32, steps: u32, step_limit: u32, status: u32, dispatches: u32 }
    struct Segment { start: f32, span: f32, spark: f32, running: f32, sampled: u32, watched: u32 }
    struct Term { powers: [u32; 4], coefficient: f32, variable: u32, order: u32, channel: u32 }
    struct Correction { offset: f32, span: f32, inverse_span: f32, frame_speed: f32, terms: [Term; MAX_TERMS] }
    struct Frame { segment: u32, offset: f32 }
    struct ModeSums { samples: u32, first_re: f32, first_im: f32, re: f32, im: f32, total_re: f32, total_im: f32, amplitude: f32, power: f32, change: f32, spin: f32, windings: f32 }
    struct Summary {
        temperature: f32, pressure: f32, peak_temperature: f32, peak_pressure: f32, variance: f32,
        modes: [ModeSums; MAX_MODES], levels: [[f32; 2]; MAX_LEVELS],
    }
}

/// `status` is 0 while a run has steps left to take, and then 1 more than its [`Status`].
impl Clock {
    /// A run that is to be advanced, at the start of a leg.
    pub(super) fn narrow(clock: &backend::Clock, run: usize, reader: Option<usize>) -> Self {
        let &backend::Clock { offset, steps, step_limit, .. } = clock;
        let (run, reader) = (run as u32, reader.map_or(u32::MAX, |reader| reader as u32));
        Self { run, reader, offset: offset as f32, steps, step_limit, ..Self::zeroed() }
    }

    /// `None` until it has reached the leg's end, or failed.
    pub(super) fn widen(&self) -> Option<backend::Clock> {
        let &Self { segment, offset, steps, step_limit, .. } = self;
        let status = *Status::ALL.get((self.status as usize).checked_sub(1)?)?;
        Some(backend::Clock {
            segment: segment as usize,
            offset: offset.into(),
            steps,
            step_limit,
            status,
            is_stopped: false,
        })
    }

    pub(super) fn is_running(&self) -> bool {
        self.status == 0
    }
}

impl From<&crate::koch::Correction> for Correction {
    fn from(correction: &crate::koch::Correction) -> Self {
        let mut terms = [Term::zeroed(); MAX_TERMS];
        for (slot, term) in terms.iter_mut().zip(correction.terms()) {
            *slot = Term {
                powers: term.powers.map(|power| power as u32),
                coefficient: term.coefficient as f32,
                variable: term.variable as u32,
                order: term.order as u32,
                channel: term.channel as u32,
            };
        }
        Self {
            offset: correction.offset as f32,
            span: correction.span as f32,
            inverse_span: correction.span.recip() as f32,
            frame_speed: correction.frame_speed as f32,
            terms,
        }
    }
}

impl Summary {
    pub(super) fn widen(&self, cells: usize, stride: usize) -> SummarySums {
        let modes = self.modes[..mode_count(cells)].iter().map(|mode| modes::ModeSums {
            first: Complex::new(mode.first_re.into(), mode.first_im.into()),
            last: Complex::new(mode.re.into(), mode.im.into()),
            total: Complex::new(mode.total_re.into(), mode.total_im.into()),
            amplitude: mode.amplitude.into(),
            power: mode.power.into(),
            change: mode.change.into(),
            spin: mode.spin.into(),
            windings: mode.windings.into(),
        });
        let samples = self.modes[0].samples as usize;
        SummarySums {
            temperature: RingSums {
                samples,
                mean: self.temperature.into(),
                variance: self.variance.into(),
                modes: modes.collect(),
            },
            pressure: self.pressure.into(),
            peak_temperature: self.peak_temperature.into(),
            peak_pressure: self.peak_pressure.into(),
            levels: self.levels[..samples.div_ceil(stride)]
                .iter()
                .map(|level| level.map(f64::from))
                .collect(),
        }
    }
}
