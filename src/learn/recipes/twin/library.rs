//! Sharp wave shapes from the cheap model, and the one that best matches a measured profile.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use ndarray::{Array1, ArrayView1};

use crate::error::{Result, ensure};
use crate::koch::{Case, Params, Precision, Quantity, Solver};
use crate::ring::{Field, Regime, RingFft};

/// Mixing rates that give one to three waves.
const MIXING_RATES: [f64; 8] = [0.046, 0.05, 0.054, 0.058, 0.062, 0.066, 0.07, 0.074];

/// The blurs tried on a shape, in wavelengths, and how many shapes the synthetic engines get.
const BLURS: [f64; 6] = [0.0, 0.004, 0.008, 0.015, 0.03, 0.05];
const MATCHES: usize = 3;

/// Where the synthetic engines' waves come from.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct PriorMatch {
    /// The run or field, in words.
    pub source: String,
    /// Its wave's correlation with the profile measured from the log.
    pub correlation: f64,
}

/// One wavelength, from trough to trough.
#[derive(Clone)]
pub(super) struct Shape {
    source: String,
    values: Vec<f64>,
}

impl Shape {
    fn cut(source: String, ring: ArrayView1<f64>, waves: usize) -> Self {
        let trough = (0..ring.len()).min_by(|&a, &b| ring[a].total_cmp(&ring[b])).unwrap_or(0);
        Self {
            source,
            values: (0..ring.len() / waves)
                .map(|cell| ring[(trough + cell) % ring.len()])
                .collect(),
        }
    }

    /// On `bins` points, with zero mean and unit length.
    fn normalised(&self, bins: usize) -> Array1<f64> {
        let ring = Field::new(Array1::from(self.values.clone()).insert_axis(ndarray::Axis(0)))
            .regrid(bins, 0.0);
        let centred = &ring.values.row(0) - ring.values.mean().unwrap_or(0.0);
        &centred / centred.dot(&centred).sqrt().max(1e-300)
    }
}

/// A quantity, or else temperature and pressure, from a sweep on a grid fine enough for sharp fronts.
///
/// So few runs are fastest on the CPU. They never change, so they are made once.
pub(super) fn koch_shapes(quantity: Option<Quantity>) -> Result<Vec<Shape>> {
    static SHAPES: OnceLock<Vec<(Quantity, Shape)>> = OnceLock::new();
    let all = match SHAPES.get() {
        Some(all) => all,
        None => sweep_shapes().map(|all| SHAPES.get_or_init(|| all))?,
    };
    let wanted =
        quantity.map_or([Quantity::Temperature, Quantity::Pressure], |quantity| [quantity; 2]);
    Ok(all.iter().filter(|(own, _)| wanted.contains(own)).map(|(_, shape)| shape.clone()).collect())
}

fn sweep_shapes() -> Result<Vec<(Quantity, Shape)>> {
    let cases = MIXING_RATES
        .map(|s| Case::from(Params { s, cells: 876, cfl: 0.5, frames: 1, ..Params::paper() }));
    let mut shapes = Vec::new();
    for run in Solver::cpu(Precision::F32).solve(&cases, &Quantity::ALL)? {
        let Some(waves) = run.summary.filter(|summary| summary.regime == Regime::CoRotating) else {
            continue;
        };
        for (quantity, field) in &run.fields {
            let source = format!("{} of the Koch run with s = {}", quantity.name(), run.params.s);
            // A mirrored wave has the opposite velocity.
            for sign in if *quantity == Quantity::Velocity { &[1.0, -1.0][..] } else { &[1.0] } {
                shapes.push((
                    *quantity,
                    Shape::cut(
                        source.clone(),
                        (&field.values.row(1) * *sign).view(),
                        waves.wave_count,
                    ),
                ));
            }
        }
    }
    Ok(shapes)
}

/// Waves from some of a field's later rows.
pub(super) fn shapes_of(prior: &Field) -> Result<Vec<Shape>> {
    prior.check_finite("the prior")?;
    ensure!(
        prior.cells() >= 4 && prior.rows() > 0,
        "the prior needs at least one row of four cells"
    );
    let later = prior.slice_rows(prior.rows() / 2..prior.rows());
    let waves = later.leading_wavenumbers(2).into_iter().find(|&k| k > 0).unwrap_or(1);
    let rows = (0..later.rows()).step_by(later.rows().div_ceil(8));
    Ok(rows
        .map(|row| Shape::cut("the given prior".to_owned(), later.values.row(row), waves))
        .collect())
}

/// The shapes that fit `profile` best, best first, each turned and scaled to lie on it.
///
/// A measured profile is blurred by the errors in its waves' positions, so shapes are blurred to be
/// compared, and returned sharp. Either direction will do: sensors in the waves' frame see none.
pub(super) fn best_matches(
    shapes: &[Shape],
    profile: &Array1<f64>,
) -> Vec<(Array1<f64>, PriorMatch)> {
    let (bins, mean) = (profile.len(), profile.mean().unwrap_or(0.0));
    let mut fft = RingFft::new(bins);
    let centred = profile - mean;
    let target = fft.forward(&centred).to_vec();
    let mut matches = Vec::new();
    for (shape, way) in shapes.iter().flat_map(|shape| [(shape, 1), (shape, bins - 1)]) {
        let forward = shape.normalised(bins);
        let sharp = Array1::from_shape_fn(bins, |bin| forward[way * bin % bins]);
        let spectrum = fft.forward(&sharp).to_vec();
        let mut fit = |blur: f64| {
            let gain = |harmonic: usize| (-0.5 * (TAU * harmonic as f64 * blur).powi(2)).exp();
            let energy = 2.0
                * spectrum
                    .iter()
                    .enumerate()
                    .map(|(harmonic, part)| (part * gain(harmonic)).norm_sqr())
                    .sum::<f64>()
                / bins as f64;
            for (harmonic, product) in fft.spectrum().iter_mut().enumerate() {
                *product = target[harmonic] * spectrum[harmonic].conj() * gain(harmonic);
            }
            let mut overlaps = vec![0.0; bins];
            fft.inverse(&mut overlaps);
            let (shift, overlap) = overlaps
                .into_iter()
                .enumerate()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .unwrap_or_default();
            (
                overlap / (energy * centred.dot(&centred)).sqrt().max(1e-300),
                shift,
                overlap / energy.max(1e-300),
            )
        };
        let (correlation, shift, scale) =
            BLURS.map(&mut fit).into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        let laid =
            Array1::from_shape_fn(bins, |bin| mean + scale * sharp[(bin + bins - shift) % bins]);
        matches.push((laid, PriorMatch { source: shape.source.clone(), correlation }));
    }
    matches.sort_by(|a, b| b.1.correlation.total_cmp(&a.1.correlation));
    matches.truncate(MATCHES);
    matches
}
