//! The cheap model's picture of the engine.

use ndarray::Array2;

use crate::error::{Result, ensure};
use crate::koch::{Params, Quantity, Solver};
use crate::ring::Field;

/// Mixing rates in the middle of the ranges that give one, two and three waves.
const MIXING_RATES: [f64; 3] = [0.05, 0.06, 0.07];

/// A field of a settled Koch run with `waves` waves, in their frame: 250 rows over the
/// paper's nine time units, on `cells` cells.
///
/// The standard ring holds at most three strong waves, so more are copies of the single wave.
pub fn koch_prior(
    solver: &mut Solver,
    quantity: Quantity,
    waves: usize,
    cells: usize,
) -> Result<Field> {
    ensure!(
        waves >= 1 && waves <= cells / 4,
        "the number of waves must be from 1 to a quarter of the {cells} cells, not {waves}"
    );
    let (s, copies) = MIXING_RATES.get(waves - 1).map_or((MIXING_RATES[0], waves), |&s| (s, 1));
    let run = solver.simulate(Params { s, save_from: 171.0, frames: 249, ..Params::paper() })?;
    let still = run.field(quantity).expect("`simulate` saves every field").in_waves_frame()?;
    let one = still.regrid(cells, 0.0);
    Ok(one.with_values(Array2::from_shape_fn(one.values.dim(), |(row, cell)| {
        one.values[[row, cell * copies % cells]]
    })))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;

    #[test]
    fn the_prior_has_the_waves_asked_for_and_holds_them_still() {
        for waves in 1..=5 {
            let prior =
                koch_prior(&mut Solver::new(&Device::Cpu), Quantity::Temperature, waves, 120)
                    .unwrap();
            assert_eq!(prior.leading_wavenumbers(2), [0, waves]);
            let drift =
                (&prior.values.row(0) - &prior.values.row(249)).pow2().mean().unwrap().sqrt();
            assert!(drift < 0.4 * prior.values.std(0.0), "{waves} waves drift by {drift}");
        }
    }
}
