//! A model's description as it is stored.
//!
//! These types are the format, so a field here may be added with a default but never changed. The
//! types that compute can be renamed and reshaped freely: the compiler then asks for the conversion.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::learn::recipes::{paper, twin};
use crate::ring::{Angles, ReferenceFrame};
use crate::{analysis, gauges, kriging, learn};

/// From a stored type to the one that computes, or back.
pub(in crate::io) trait Convert<T> {
    fn convert(self) -> T;
}

impl<A: Convert<B>, B> Convert<Vec<B>> for Vec<A> {
    fn convert(self) -> Vec<B> {
        self.into_iter().map(A::convert).collect()
    }
}

impl<A: Convert<B>, B> Convert<Option<B>> for Option<A> {
    fn convert(self) -> Option<B> {
        self.map(A::convert)
    }
}

impl<A: Convert<B>, B> Convert<Box<B>> for Box<A> {
    fn convert(self) -> Box<B> {
        Box::new((*self).convert())
    }
}

macro_rules! convert {
    ($from:ty => $to:ty, $value:ident, $result:expr) => {
        impl Convert<$to> for $from {
            fn convert(self) -> $to {
                let $value = self;
                $result
            }
        }
    };
    ($($unchanged:ty),+) => { $(convert!($unchanged => $unchanged, value, value);)+ };
}

convert!(bool, u64, usize, f32, f64, String, Range<usize>, Angles, ReferenceFrame);
convert!([f64; 2], [Option<f64>; 2], [usize; 4]);

/// Declares stored structs, each with the one that it stands for. Fields after `;` are not stored.
macro_rules! structs {
    ($($name:ident for $own:path { $($(#[$meta:meta])* $field:ident: $kind:ty),+ $(; $($rest:ident),+)? })+) => {$(
        #[derive(Serialize, Deserialize)]
        pub(in crate::io) struct $name { $($(#[$meta])* $field: $kind),+ }

        convert!($own => $name, own, $name { $($field: own.$field.convert()),+ });
        convert!($name => $own, stored, {
            type Own = $own;
            Own { $($field: stored.$field.convert(),)+ $($($rest: Default::default()),+)? }
        });
    )+};
}

/// The same for enums.
macro_rules! enums {
    ($($(#[$meta:meta])* $name:ident for $own:ty { $($word:literal $variant:ident $(($inner:ident: $kind:ty))?),+ })+) => {$(
        #[derive(Serialize, Deserialize)]
        $(#[$meta])*
        enum $name { $(#[serde(rename = $word)] $variant $(($kind))?),+ }

        const _: () = {
            type Own = $own;
            convert!(Own => $name, own, match own { $(Own::$variant $(($inner))? => $name::$variant $(($inner.convert()))?),+ });
            convert!($name => Own, stored, match stored { $($name::$variant $(($inner))? => Own::$variant $(($inner.convert()))?),+ });
        };
    )+};
}

enums! {
    #[serde(tag = "recipe")]
    Fit for learn::Fit { "paper" Paper(fit: PaperFit), "twin" Twin(fit: Box<TwinFit>) }
    Motion for kriging::Motion {
        "drifts" Drifting, "sloshes" Oscillating, "lingers" Stationary, "pulses" Pulsing
    }
}

structs! {
    Description for learn::Description {
        angles: Angles, cells: usize, seed: u64, trained_on: String, interval: Option<f64>,
        units: Option<String>, names: Option<Vec<String>>, frame: Option<ReferenceFrame>,
        curves: Vec<Curve>, #[serde(flatten)] fit: Fit
    }
    Curve for learn::Curve { stage: String, losses: Vec<f32> }
    Scaling for learn::Scaling { offset: f64, span: f64 }

    PaperFit for paper::Fit {
        scaling: Scaling, cutoff: usize, epochs: [usize; 4], sparsity: f64, batch: usize,
        report: PaperReport
    }
    PaperReport for paper::Report {
        prior_rmse: f64, sensor_rmse: f64, hf_wavenumbers: Vec<usize>, attention: Vec<f64>
    }

    TwinFit for twin::Fit {
        conditioning: Conditioning, #[serde(rename = "experts")] modes: Vec<Mode>, effort: f64,
        report: TwinReport
    }
    Conditioning for gauges::Conditioning {
        gauges: Vec<Gauge>, period: Option<f64>, level: Option<f64>, keeps_peaks: bool
    }
    Gauge for gauges::Gauge {
        gain: f64, offset: f64, delay: f64, rails: [Option<f64>; 2], clipped: f64,
        believable: Option<[f64; 2]>, glitches: usize, #[serde(rename = "swing")] rms: f64,
        died_at: Option<usize>
    }
    Mode for twin::ModeModel {
        scaling: Scaling, process: Process, stuck_at: Vec<Option<f64>>, calibration: Calibration
    }
    Process for kriging::Process { terms: Vec<Term>, noise: f64, top: usize }
    Term for kriging::Term {
        count: usize, speed: f64, variance: f64, corner: f64, slope: f64, between: f64, decay: f64,
        wander: f64, between_decay: f64, motion: Motion, is_wave: bool
    }
    Calibration for twin::Calibration {
        blend: Blend, unit: f64, deviation_scale: f64, deviation_floor: f64, noise: f64,
        #[serde(rename = "usual_surprise")] usual_innovation: f64, ceiling: Option<f64>
    }
    Blend for twin::Blend { network: f64, interpolation: f64, constant: f64 }
    TwinReport for twin::Report {
        #[serde(flatten)] findings: Findings, frame_rate_aliases: Vec<Alias>, rows: Range<usize>,
        prior: Option<PriorMatch>, dead_sensors: Vec<usize>, hidden_rmse: HiddenErrors,
        blend: Blend, other_modes: Vec<TwinReport>
    }
    Findings for kriging::Findings {
        families: Vec<Family>, frame: Option<ReferenceFrame>, wall_frequency: Option<f64>,
        pulse_frequency: Option<f64>
    }
    Family for kriging::Family { count: usize, frequency: f64, share: f64, aliases: Vec<Alias>; term, odds }
    Alias for analysis::Alias { count: usize, frequency: f64 }
    PriorMatch for twin::PriorMatch { source: String, correlation: f64 }
    HiddenErrors for twin::HiddenErrors { model: f64, kriging: f64, interpolation: f64, constant: f64 }
}
