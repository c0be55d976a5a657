//! The engine's regimes, and the solvers against each other.

use cheap2rich::koch::{Case, Params, Quantity, Run, Status};
use cheap2rich::ring::Regime;

use crate::support::{conserved, relative_error, solvers};

#[test]
fn default_steps_give_the_papers_four_regimes() {
    let table = [
        (0.04, Regime::Pulsing, 0, 0.0, 1.311),
        (0.05, Regime::CoRotating, 1, 2.664, 1.366),
        (0.06, Regime::CoRotating, 2, 2.104, 1.456),
        (0.07, Regime::CoRotating, 3, 1.842, 1.548),
    ];
    let cases = table.map(|row| Params { s: row.0, ..Params::paper() }.into());
    for (name, mut solver) in solvers() {
        for (run, (s, regime, count, speed, temperature)) in
            solver.solve(&cases, &[]).unwrap().iter().zip(table)
        {
            let summary = run.summary.unwrap();
            let context = format!("{name}, s = {s}, {} steps: {summary:?}", run.steps);
            assert_eq!((summary.regime, summary.wave_count), (regime, count), "{context}");
            assert!((summary.wave_speed.abs() - speed).abs() <= 0.005 * speed, "{context}");
            assert!((summary.mean_temperature - temperature).abs() < 0.005, "{context}");
            assert!((18_600..23_100).contains(&run.steps), "{context}");
        }
    }
}

#[test]
fn the_sign_of_the_speed_is_the_way_that_the_saved_waves_move() {
    for (name, mut solver) in solvers() {
        let run = solver
            .simulate(Params { s: 0.05, save_from: 170.0, frames: 10, ..Params::paper() })
            .unwrap();
        let pressure = &run.field(Quantity::Pressure).unwrap().values;
        let front = |row: usize| {
            (0..100).max_by(|&a, &b| pressure[[row, a]].total_cmp(&pressure[[row, b]])).unwrap()
                as f64
        };
        let moved = 0.24 * ((front(1) - front(0) + 50.0).rem_euclid(100.0) - 50.0);
        assert!((moved - run.summary.unwrap().wave_speed).abs() < 0.3, "{name}: moved {moved}");
    }
}

/// Sizes on both sides of every vector, tile and workgroup boundary.
#[test]
fn every_solver_agrees_with_the_reference_at_any_ring_size() {
    let [(_, reference), rest @ ..] = &mut solvers();
    for cells in [16, 37, 192, 193, 220, 221, 376, 440, 1009] {
        let params = Params {
            cells,
            t_end: 1.5,
            on_time: 0.7,
            injectors: 7,
            feed_depth: 0.5,
            frames: 7,
            ..Params::paper()
        };
        let expected = reference.simulate(params.clone()).unwrap();
        for (name, solver) in rest.iter_mut() {
            let run = solver.simulate(params.clone()).unwrap();
            for row in 0..=7 {
                let error = relative_error(
                    conserved(&run, row).into_iter().flatten(),
                    conserved(&expected, row).into_iter().flatten(),
                );
                assert!(error < 1e-4, "{name}, {cells} cells, row {row}: {error:e}");
            }
            let levels = |run: &Run| {
                run.summary
                    .map(|s| {
                        [s.mean_temperature, s.peak_temperature, s.mean_pressure, s.peak_pressure]
                    })
                    .unwrap()
            };
            assert!(
                relative_error(levels(&run), levels(&expected)) < 1e-4,
                "{name}, {cells} cells"
            );
        }
    }
}

#[test]
fn a_run_depends_neither_on_its_neighbours_nor_on_what_is_saved() {
    let base = Params { t_end: 15.0, dt: Some(0.001), frames: 5, ..Params::paper() };
    let exploding = Params { da: 1e7, ..base.clone() };
    let stalled = Params { max_steps: Some(2000), ..base.clone() };
    let cases: [Case; 3] = [exploding.into(), base.clone().into(), stalled.into()];
    for (name, mut solver) in solvers() {
        let runs = solver.solve(&cases, &Quantity::ALL).unwrap();
        assert_eq!(
            Vec::from_iter(runs.iter().map(|run| run.status)),
            [Status::Failed, Status::Ok, Status::OutOfSteps],
            "{name}"
        );
        for stopped in [&runs[0], &runs[2]] {
            let values = &stopped.field(Quantity::Density).unwrap().values;
            assert!(
                stopped.summary.is_none() && values[[0, 0]] == 1.0 && values[[5, 0]].is_nan(),
                "{name}"
            );
        }
        assert_eq!(runs[1].fields, solver.simulate(base.clone()).unwrap().fields, "{name}");

        // 9,000 frames are more than steps, and more than the GPU holds at a time.
        let [few, many] = [3, 9000]
            .map(|frames| solver.simulate(Params { dt: None, frames, ..base.clone() }).unwrap());
        assert_eq!((few.steps, few.summary), (many.steps, many.summary), "{name}");
        assert_eq!(
            (conserved(&few, 2), conserved(&few, 3)),
            (conserved(&many, 6000), conserved(&many, 9000)),
            "{name}"
        );
        many.field(Quantity::Density).unwrap().check_finite("density").unwrap();
    }
}
