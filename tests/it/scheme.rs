//! The numerical scheme, against Clawpack and exact solutions, on every solver.

use std::f64::consts::TAU;

use cheap2rich::io::Source;
use cheap2rich::koch::{Case, Params, Quantity};

use crate::support::{conserved, fixture, relative_error, solvers};

/// Plain Euler equations on a ring of length 1, from (ρ, u, P, z) as a function of x.
fn euler(cells: usize, t_end: f64, start: impl Fn(f64) -> [f64; 4]) -> Case {
    let state = |cell| cheap2rich::koch::conserved(start((cell as f64 + 0.5) / cells as f64), 1.4);
    let params =
        Params { gamma: 1.4, length: 1.0, cells, t_end, cfl: 0.8, frames: 1, ..Params::paper() };
    Case { start: Some((0..cells).map(state).collect()), sources: false, ..params.into() }
}

#[test]
fn fixed_steps_match_clawpack() {
    let reference = Source::new(fixture("clawpack.npy")).read_field().unwrap().values;
    let cases = [0.04, 0.05, 0.06, 0.07]
        .map(|s| Params { s, dt: Some(0.0009), frames: 10, ..Params::paper() }.into());
    let tolerances = [[4e-11, 3e-9], [1e-5, 1e-3], [1e-5, 1e-3]];
    for ((name, mut solver), tolerances) in solvers().into_iter().zip(tolerances) {
        for (case, run) in solver.solve(&cases, &Quantity::ALL).unwrap().iter().enumerate() {
            assert_eq!(run.steps, 200_000);
            for (time, (row, tolerance)) in [1, 10].into_iter().zip(tolerances).enumerate() {
                let expected = (0..100).flat_map(|cell| {
                    [0, 1, 2, 3].map(|part| reference[[8 * case + 4 * time + part, cell]])
                });
                let error = relative_error(conserved(run, row).into_iter().flatten(), expected);
                println!("{name}, s = {}, t = {}: {error:.1e}", run.params.s, 18 * row);
                assert!(
                    error < tolerance,
                    "{name}, s = {}, t = {}: {error:e}",
                    run.params.s,
                    18 * row
                );
            }
        }
    }
}

#[test]
fn the_default_limiter_is_of_second_order_and_far_more_accurate() {
    let density = |x: f64| 1.0 + 0.2 * (TAU * x).sin();
    for (name, mut solver) in solvers() {
        let [minmod, coarse, fine] =
            [(100, 1.0), (100, 2.0), (200, 2.0)].map(|(cells, limiter)| {
                let mut case = euler(cells, 1.0, |x| [density(x), 1.0, 1.0, 0.5]);
                case.params.limiter = limiter;
                let run = solver.simulate(case).unwrap();
                let gaps = conserved(&run, 0).into_iter().zip(conserved(&run, 1));
                gaps.map(|(start, end)| (start[0] - end[0]).abs()).sum::<f64>() / cells as f64
            });
        assert!(
            coarse < 0.4 * minmod && (coarse / fine).log2() > 1.95,
            "{name}: {minmod}, {coarse}, {fine}"
        );
    }
}

#[test]
fn a_smooth_wave_converges_at_second_order() {
    let density = |x: f64| 1.0 + 0.2 * (TAU * x).sin();
    for (name, mut solver) in solvers() {
        // The wave rides on a uniform flow, and is back after one time unit.
        let errors = [100, 200, 400].map(|cells| {
            let run = solver.simulate(euler(cells, 1.0, |x| [density(x), 1.0, 1.0, 0.5])).unwrap();
            let found = conserved(&run, 1).into_iter().enumerate();
            found
                .map(|(cell, state)| (state[0] - density((cell as f64 + 0.5) / cells as f64)).abs())
                .sum::<f64>()
                / cells as f64
        });
        // Minmod flattens the crests, so the order nears 2 from below.
        let orders = [0, 1].map(|coarse| (errors[coarse] / errors[coarse + 1]).log2());
        println!("{name}: orders {orders:?}");
        assert!(
            orders.iter().all(|order| (1.8..2.1).contains(order))
                && (orders[1] - 1.88).abs() < 0.02,
            "{name}: {orders:?}"
        );
    }
}

/// (ρ, u, P) in Sod's problem at `speed` = x / t, for γ = 1.4.
fn sod(speed: f64) -> [f64; 3] {
    let (sound_left, sound_right) = (1.4f64.sqrt(), (1.4f64 * 0.1 / 0.125).sqrt());
    let behind_fan = |pressure: f64| 5.0 * sound_left * (1.0 - pressure.powf(1.0 / 7.0));
    let behind_shock =
        |pressure: f64| (pressure - 0.1) * (2.0 / (2.4 * 0.125 * (pressure + 0.1 / 6.0))).sqrt();
    let (pressure, _) = (0..60).fold((0.1, 1.0), |(low, high), _| {
        let middle = 0.5 * (low + high);
        if behind_fan(middle) > behind_shock(middle) { (middle, high) } else { (low, middle) }
    });
    let (contact, ratio) = (behind_fan(pressure), pressure / 0.1);
    if speed > sound_right * ((6.0 * ratio + 1.0) / 7.0).sqrt() {
        [0.125, 0.0, 0.1]
    } else if speed > contact {
        [0.125 * (6.0 * ratio + 1.0) / (ratio + 6.0), contact, pressure]
    } else {
        let velocity = ((sound_left + speed) / 1.2).clamp(0.0, contact);
        let cooling = 1.0 - 0.2 * velocity / sound_left;
        [cooling.powi(5), velocity, cooling.powi(7)]
    }
}

#[test]
fn sods_shock_tube_matches_its_exact_solution() {
    const CELLS: usize = 1000;
    assert!((sod(0.5)[2] - 0.30313).abs() < 1e-5, "the published pressure between the waves");
    // The ring holds a second, mirrored tube at its seam, which stays out of the middle half.
    let tube =
        euler(CELLS, 0.1, |x| if x < 0.5 { [1.0, 0.0, 1.0, 0.0] } else { [0.125, 0.0, 0.1, 1.0] });
    for (name, mut solver) in solvers() {
        let run = solver.simulate(tube.clone()).unwrap();
        for (part, quantity) in
            [Quantity::Density, Quantity::Velocity, Quantity::Pressure].into_iter().enumerate()
        {
            let error = |cell: usize| {
                let exact = sod(((cell as f64 + 0.5) / CELLS as f64 - 0.5) / 0.1)[part];
                (run.field(quantity).unwrap().values[[1, cell]] - exact).abs()
            };
            let mean = (CELLS / 4..3 * CELLS / 4).map(error).sum::<f64>() / (CELLS / 2) as f64;
            assert!(mean < 3e-3, "{name}, {quantity:?}: {mean}");
            assert!(
                error(540) < 1e-3 && error(635) < 1e-3,
                "{name}, {quantity:?}: the plateaus are off"
            );
        }
    }
}

#[test]
fn without_sources_everything_is_conserved() {
    let start = |x: f64| {
        [
            1.0 + 0.5 * (TAU * x).sin(),
            0.4 + (2.0 * TAU * x).cos(),
            if x < 0.3 { 3.0 } else { 0.5 },
            x,
        ]
    };
    for ((name, mut solver), tolerance) in solvers().into_iter().zip([1e-13, 2e-6, 2e-6]) {
        for cells in [37, 100, 499] {
            let run = solver.simulate(euler(cells, 1.0, start)).unwrap();
            let total = |row, part: usize| {
                conserved(&run, row).iter().map(|state| state[part]).sum::<f64>()
            };
            for part in 0..4 {
                let drift = total(1, part) / total(0, part) - 1.0;
                assert!(drift.abs() < tolerance, "{name}, {cells} cells, part {part}: {drift:e}");
            }
        }
    }
}
