//! Whether a device can be trusted: what it computes, beside the CPU's reference.

use crate::device::Device;
use crate::equation::{Equation, Problem};
use crate::error::Result;
use crate::koch::{Case, Params, Precision, Quantity, Run, Solver, Status};

/// f32 starts 1e-7 from f64, and a front amplifies that over a thousand steps.
const SOLVER_TOLERANCE: f64 = 1e-4;
/// With adaptive steps the two take different ones, which moves a settled speed a little.
const SPEED_TOLERANCE: f64 = 1e-2;

/// One comparison with the reference.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Check {
    /// What was computed.
    pub name: String,
    /// How far it is from the reference, as a share of that one's size.
    pub error: f64,
    /// How far it may be.
    pub tolerance: f64,
    /// Whether it is within that.
    pub passed: bool,
}

impl Check {
    fn new(name: String, error: f64, tolerance: f64) -> Self {
        Self { name, error, tolerance, passed: error <= tolerance }
    }
}

/// Compares the solver and every op with the f64 reference, and a short training with the CPU's.
pub fn check_device(device: &Device) -> Result<Vec<Check>> {
    device.guard(|| {
        let checks = solver(device)?;
        #[cfg(feature = "learn")]
        let checks = [checks, networks(device)?].concat();
        Ok(checks)
    })
}

fn solver(device: &Device) -> Result<Vec<Check>> {
    let (mut ours, mut reference) = (Solver::new(device), Solver::cpu(Precision::F64));
    let whole =
        Case { keep_state: true, ..Params { s: 0.06, frames: 1, ..Params::paper() }.into() };
    let settled = reference.simulate(whole.clone())?;
    let speed = |run: &Run| run.summary.map_or(f64::NAN, |summary| summary.wave_speed.abs());
    let error = (speed(&ours.solve(&[whole], &[])?[0]) / speed(&settled) - 1.0).abs();
    let mut checks =
        vec![Check::new("solver, a whole run's wave speed".to_owned(), error, SPEED_TOLERANCE)];

    let unstable = Params { dt: Some(0.5), t_end: 30.0, ..settled.params.running() };
    let unstable = Case { start: settled.state.clone(), ..unstable.into() };
    let is_missed = ours.solve(&[unstable], &[])?[0].status != Status::Failed;
    checks.push(Check::new("a run that diverges is noticed".to_owned(), is_missed.into(), 0.0));

    let equation =
        |problem, terms| Equation::source(terms).map(|source| Equation { problem, ..source });
    let correction = [
        equation(
            Problem::Lf,
            &[
                ("1", 0.02),
                ("du", -0.3),
                ("du*lf", 0.02),
                ("lf*lf_x", 0.02),
                ("du_xx", 0.01),
                ("lf_xxx", 1e-5),
            ],
        )?,
        equation(
            Problem::Hf,
            &[
                ("lf", 0.05),
                ("hf", -0.5),
                ("lf^2*hf", -0.02),
                ("hf_x", 0.3),
                ("hf_xxxx", -1e-6),
                ("u^5", -1e-5),
            ],
        )?,
    ];
    // The GPU keeps a ring on the chip if it fits, and the last lanes' strips may be short or empty.
    for cells in [17, 100, 384, 449, 2051] {
        let limiter = Params::default().limiter;
        let params =
            Params { cells, limiter, t_end: 1.0, dt: Some(0.001), ..settled.params.running() };
        let plain = Case { start: settled.state.clone(), ..params.into() };
        for (kind, case) in [("", plain.clone()), (", corrected", plain.corrected(&correction)?)] {
            let values = |solver: &mut Solver| -> Result<Vec<f64>> {
                let run =
                    solver.solve(std::slice::from_ref(&case), &[Quantity::Temperature])?.remove(0);
                Ok(run.fields[0]
                    .1
                    .values
                    .iter()
                    .copied()
                    .chain(run.tracked.into_iter().flatten().flatten())
                    .collect())
            };
            let error =
                crate::number::worst_difference(&values(&mut ours)?, &values(&mut reference)?);
            checks.push(Check::new(
                format!("solver, {cells} cells{kind}"),
                error,
                SOLVER_TOLERANCE,
            ));
        }
    }
    Ok(checks)
}

#[cfg(feature = "learn")]
fn networks(device: &Device) -> Result<Vec<Check>> {
    use crate::learn::{koch_prior, paper};
    use crate::ops;
    /// Adam's first steps are as large for a gradient that is only round-off as for any other.
    const TRAINING_TOLERANCE: f64 = 2e-3;

    let mut checks: Vec<_> = ops::errors(device)?
        .into_iter()
        .map(|(name, error)| Check::new(name, error, ops::TOLERANCE))
        .collect();
    let prior =
        koch_prior(&mut Solver::new(&Device::Cpu), Quantity::Temperature, 3, 47)?.slice_rows(0..70);
    let sensors = prior.rotated(0.003).sample(&crate::ring::Angles::uniform(11)?);
    let rebuilt = |device: &Device| -> Result<Vec<f64>> {
        let options = paper::Options { epochs: [2, 2, 3, 2], ..paper::Options::default() };
        let (model, _) = paper::train(&sensors, &prior, &options, device, &mut |_| ())?;
        Ok(model.reconstruct(&sensors, device)?.field.values.into_iter().collect())
    };
    let (first, difference) = (rebuilt(device)?, crate::number::worst_difference);
    checks.push(Check::new(
        "a short training, beside the CPU's".to_owned(),
        difference(&first, &rebuilt(&Device::Cpu)?),
        TRAINING_TOLERANCE,
    ));
    checks.push(Check::new(
        "the same seed again".to_owned(),
        difference(&first, &rebuilt(device)?),
        0.0,
    ));
    Ok(checks)
}
