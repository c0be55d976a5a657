//! The job calls: in memory, from serde's settings, cancelled, and beside the command line.

use std::f64::consts::TAU;
use std::ops::ControlFlow;

use cheap2rich::ndarray::Array2;
use cheap2rich::prelude::*;
use serde_json::json;

use crate::support::Shell;

fn settings<T: serde::de::DeserializeOwned>(json: serde_json::Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// Cancels at the first event that `is_time` accepts.
fn cancel(is_time: impl Fn(&Event) -> bool) -> impl Monitor {
    move |event| if is_time(&event) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

fn is_under_way(event: &Event) -> bool {
    matches!(event, Event::Progress(progress) if progress.done > 0)
}

/// Sharp waves that go round once in 200 rows.
fn waves(count: f64, rows: usize) -> Field {
    Field::new(Array2::from_shape_fn((rows, 120), |(row, cell)| {
        (2.0 * (TAU * count * (cell as f64 / 120.0 - row as f64 / 200.0)).cos()).exp()
    }))
}

#[test]
fn a_sweep_in_memory_is_the_commands_and_resumes_once_cancelled() {
    let shell = Shell::new();
    let wanted: SweepSettings = settings(json!({
        "vary": [{ "name": "s", "values": Vec::from_iter((0..300).map(|run| 0.03 + 2e-4 * f64::from(run))) }],
        "save": ["pressure", "density"],
        "probes": [10, 200],
        "base": { "params": { "t_end": 12, "frames": 3 }, "device": "cpu" },
    }));
    let (held, output) =
        (sweep(&wanted, &mut ()).unwrap(), Output::new(shell.path("a.h5")).unwrap());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let stopped = pool.install(|| sweep_to(&wanted, &output, &mut cancel(is_under_way)));
    assert!(matches!(stopped, Err(Error::Cancelled)) && !output.path().exists());
    let mut events = Vec::new();
    let mut record = |event| {
        events.push(event);
        ControlFlow::Continue(())
    };
    let written = sweep_to(&wanted, &output, &mut record).unwrap();
    assert!(events.contains(&Event::Step("resuming after 128 finished runs".to_owned())));
    assert_eq!(held.rows, written.rows);
    for (run, quantity) in [(0, Quantity::Density), (299, Quantity::Pressure)] {
        let [(a, times), (b, same)] =
            [&held, &written].map(|result| result.saved(run, quantity).unwrap());
        assert!(times == same && a.dim() == (4, 2) && (a - b).iter().all(|gap| gap.abs() < 1e-6));
    }
    let printed = shell.json("sweep --vary s=0.03 --set t_end=12 --device cpu --out b.csv");
    assert_eq!(printed["runs"][0]["mean_pressure"], held.rows[0].run.mean_pressure);
}

#[test]
fn the_library_and_the_command_discover_the_same_equations() {
    let shell = Shell::new();
    shell.json(
        "simulate --set s=0.06 --set save_from=150 --set frames=400 --precision f64 --out run.h5",
    );
    let params = json!({ "s": 0.06, "save_from": 150, "frames": 400 });
    let run =
        simulate(&settings(json!({ "params": params, "precision": "f64" })), &mut ()).unwrap();
    for (flags, wanted) in [
        ("", json!({})),
        (
            "--rows 100: --power 2 --select 0.05",
            json!({ "window": { "rows": "100:" }, "power": 2, "fit": { "selection": 0.05 } }),
        ),
        ("--problem source --set hv=25", json!({ "problems": ["source"], "params": { "hv": 25 } })),
    ] {
        let found = discover(&run, &settings(wanted), &mut ()).unwrap();
        assert_eq!(
            io::discoveries_as_json(&found),
            shell.json(&format!("discover run.h5 {flags}"))
        );
    }
    let temperature = run.field(Quantity::Temperature).unwrap();
    assert_eq!(
        cheap2rich::sindy::discover(temperature, &<_>::default()).unwrap().equation.anchors,
        None
    );
}

#[test]
fn a_first_state_is_plain_arrays_in_memory_or_in_a_table() {
    let shell = Shell::new();
    let pressure = Vec::from_iter((0..40).map(|cell| if cell < 4 { 5.0 } else { 1.0 }));
    let state = json!({ "density": vec![1; 40], "velocity": vec![0.25; 40], "pressure": pressure, "progress": vec![0; 40] });
    let wanted = json!({ "state": state, "params": { "gamma": 1.4, "t_end": 2, "frames": 2 } });
    let run = simulate(&settings(wanted), &mut ()).unwrap();
    let found = &run.field(Quantity::Pressure).unwrap().values;
    assert!(found.row(0).iter().zip(&pressure).all(|(a, b)| (a - b).abs() < 1e-5));

    let lines = pressure.iter().map(|pressure| format!("0;{pressure};0,25;1\n"));
    let table = format!("Progress;Pressure;Velocity;Density\n{}", String::from_iter(lines));
    std::fs::write(shell.path("state.csv"), table).unwrap();
    shell.json(
        "simulate --state state.csv --set gamma=1.4 --set t_end=2 --set frames=2 --out run.h5",
    );
    let read = Source::new(shell.path("run.h5")).dataset("pressure").read_field().unwrap();
    assert!((read.values - found).iter().all(|gap| gap.abs() < 1e-6));
    shell.assert_refuses(
        "simulate --state state.csv --start run.h5 --out x.h5",
        "--state cannot be used with --start",
    );
}

#[test]
fn errors_are_typed_and_name_settings() {
    let mistyped = serde_json::from_value::<AnalyzeSettings>(json!({ "diametre": 0.1 }));
    assert!(mistyped.unwrap_err().to_string().contains("diametre"));
    let wrong = simulate(&settings(json!({ "precision": "f64", "device": "gpu" })), &mut ());
    assert!(matches!(wrong, Err(Error::Setting { name: "precision", .. })));
    assert!(matches!(simulate(&<_>::default(), &mut cancel(is_under_way)), Err(Error::Cancelled)));

    let log = waves(2.0, 400).sample(&"0,50,170".parse().unwrap());
    let error = analyze(&log, &settings(json!({ "diameter": "76mm" }))).unwrap_err().to_string();
    assert!(error.contains("`rate`") && !error.contains("--"), "{error}");
}

#[test]
fn a_caller_gets_the_checks_that_a_file_gets() {
    let (field, angles) = (waves(2.0, 400), "0,50,170".parse().unwrap());
    let refusal =
        |times: Vec<f64>| field.sample(&angles).with_times(times).unwrap_err().to_string();
    let uneven = Vec::from_iter((0..400).map(|row| f64::from(row + row.max(200))));
    assert!(refusal(vec![0.0, 1.0]).contains("2 times for 400 rows"));
    assert!(refusal(vec![f64::NAN; 400]).contains("has no time"));
    assert!(refusal(uneven.iter().map(|time| -time).collect()).contains("does not rise"));
    assert!(refusal(uneven.clone()).contains("unevenly spaced"));

    // A field may be uneven, until a job needs a frequency from it.
    let mut field = field.with_times(uneven).unwrap();
    let errors = [
        analyze(&field.sample(&angles), &<_>::default()).unwrap_err(),
        discover(&field, &<_>::default(), &mut ()).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.to_string().contains("unevenly spaced")));
    field.values = waves(2.0, 500).values;
    assert_eq!(field.slice_rows(450..500).times(), None);
    assert!(
        sample(&field, &angles, Window::default())
            .unwrap_err()
            .to_string()
            .contains("400 times for 500")
    );
}

#[test]
fn clouds_in_memory_become_a_field_in_the_order_of_their_times() {
    let cloud = |time: f64| {
        let point = |index: usize| {
            let (angle, radius) =
                (TAU * (index / 15) as f64 / 200.0, 1.0 + 0.02 * (index % 3) as f64);
            [radius * angle.cos(), radius * angle.sin(), 0.02 * (index / 3 % 5) as f64]
        };
        let points = Vec::from_iter((0..3000).map(point));
        let values = points.iter().map(|point| time + point[0]).collect();
        cheap2rich::cloud::Cloud { points, values, time: Some(time) }
    };
    let wanted = settings(json!({ "cells": 4, "snapshots": { "height": 0.04, "radius": [1.02] } }));
    let field = prepare(Raw::Clouds(&[5.0, 1.0].map(cloud)), &wanted, &mut ()).unwrap().field;
    let expected = cheap2rich::ndarray::array![[2.02, 1.0, -0.02, 1.0], [6.02, 5.0, 3.98, 5.0]];
    assert_eq!(field.times().unwrap(), [1.0, 5.0]);
    assert!((field.values - expected).iter().all(|gap| gap.abs() < 0.02));
}

#[cfg(feature = "learn")]
mod training {
    use super::*;

    fn quick() -> TrainSettings {
        settings(json!({ "cells": 32, "effort": 0.02, "device": "cpu" }))
    }

    #[test]
    fn a_given_analysis_a_cancel_and_a_file_change_nothing() {
        let (shell, mut truth) = (Shell::new(), waves(2.0, 900));
        (truth.quantity, truth.units) = (Some("pressure".to_owned()), Some("bar".to_owned()));
        let log = truth.sample(&"0,50,170,260".parse().unwrap());
        let model = train(&log, &quick(), &mut ()).unwrap();
        let given = TrainSettings { analysis: analyze(&log, &<_>::default()).ok(), ..quick() };
        let output = |name| Output::new(shell.path(name)).unwrap();
        let mut late =
            cancel(|event| matches!(event, Event::Training(round) if round.stage == "networks"));
        assert!(matches!(
            train_to(&log, &given, &output("a.c2r"), &mut late),
            Err(Error::Cancelled)
        ));
        let mut again =
            cancel(|event| matches!(event, Event::Training(round) if round.stage == "kriging"));
        assert!(train_to(&log, &given, &output("a.c2r"), &mut again).unwrap() == model);
        let other_rows = train(&log.slice_rows(0..500), &given, &mut ());
        assert!(matches!(other_rows, Err(Error::Setting { name: "analysis", .. })));

        let part: ReconstructSettings =
            settings(json!({ "window": { "rows": "100:" }, "stride": 3 }));
        let stopped =
            reconstruct_to(&model, &log, &part, &output("b.h5"), &mut cancel(is_under_way));
        assert!(matches!(stopped, Err(Error::Cancelled)) && !shell.path("b.h5").exists());
        let held = reconstruct(&model, &log, &part, &mut ()).unwrap();
        io::write_reconstruction(&output("a.h5"), &held).unwrap();
        reconstruct_to(&model, &log, &part, &output("b.h5"), &mut ()).unwrap();
        let truth = truth.regrid(32, 0.0);
        let scores = evaluate(&held, &truth, &<_>::default()).unwrap();
        assert_eq!(held.field.label(), "pressure (bar)");
        for path in ["a.h5", "b.h5"].map(|name| shell.path(name)) {
            let read =
                io::ReconstructionFile::open(&path).unwrap().read(0..held.rows.len()).unwrap();
            assert_eq!((&read.field, &read.std, &read.rows), (&held.field, &held.std, &held.rows));
            assert_eq!(evaluate(&Source::new(path), &truth, &<_>::default()).unwrap(), scores);
        }
    }

    #[test]
    fn a_given_analysis_is_the_one_that_training_uses() {
        let log = waves(3.0, 3000).sample(&"0,50,170,260".parse().unwrap());
        let mut analysis = analyze(&log, &<_>::default()).unwrap();
        analysis.modes[0].count = 20;
        let error = train(&log, &TrainSettings { analysis: Some(analysis), ..quick() }, &mut ())
            .unwrap_err();
        assert!(error.to_string().contains("the log has 20"), "{error}");
    }

    #[test]
    fn detected_waves_must_fit_the_cells_as_given_ones_must() {
        let shell = Shell::new();
        for rows in [300, 3000] {
            let log = waves(8.0, rows).sample(&"0,37,101,170,233,300".parse().unwrap());
            io::write_sensors(&Output::new(shell.path("log.h5")).unwrap(), &log).unwrap();
            shell.assert_refuses(
                "train log.h5 --cells 16 --out a.c2r",
                "1 to 3 on 16 cells, and the log has 8",
            );
        }
        shell
            .assert_refuses("train log.h5 --cells 16 --waves 8 --out a.c2r", "and --waves gives 8");
    }
}
