//! Runs and sweeps with no numerical settings: they are converged, settled and labelled.

use cheap2rich::device::Device;
use cheap2rich::io::{Source, SweepFile};
use cheap2rich::koch::{Case, Params, Quantity, Solver};
use serde_json::Value;

use crate::support::{Shell, fixture, solvers};

fn runs(shell: &Shell, options: &str) -> Vec<Value> {
    shell.json(&format!("sweep {options} --out out.h5"))["runs"].as_array().unwrap().clone()
}

fn number(run: &Value, name: &str) -> f64 {
    run[name].as_f64().unwrap()
}

/// The table is that of minmod on 3,200 cells, where the paper's grid has three of the counts wrong.
#[test]
fn the_map_along_s_is_the_converged_one() {
    let table = [(1, 2.869), (1, 2.877), (2, 2.272), (2, 2.285), (3, 1.965), (5, 1.656)];
    let found = runs(&Shell::new(), "--vary s=0.05,0.055,0.06,0.065,0.07,0.085");
    for (run, (count, speed)) in found.iter().zip(table) {
        assert!(run["wave_count"] == count && run["settled"] == 1, "{run}");
        assert!((number(run, "wave_speed").abs() / speed - 1.0).abs() < 0.005, "{run}");
    }
    assert!(number(&found[0], "time_reached") < 180.0 && number(&found[5], "time_reached") > 180.0);
}

#[test]
fn a_run_goes_on_until_a_slow_change_is_over_and_is_not_called_settled_before() {
    let shell = Shell::new();
    // Three waves look steady for hundreds of time units, while a weak mode grows that leaves two.
    let engine = "--vary s=0.0595 --set da=320 --set hv=21.8 --set ea=10.93";
    let [early, own, late] = ["--set t_end=300", "", "--set t_end=1500"]
        .map(|end| runs(&shell, &format!("{engine} {end}")).remove(0));
    assert!(
        early["wave_count"] == 3 && early["settled"] == 0 && early["time_reached"] == 300.0,
        "{early}"
    );
    assert!(own["wave_count"] == 2 && late["wave_count"] == 2 && own["settled"] == 1, "{own}");
    let cut = runs(&shell, &format!("{engine} --set t_max=250")).remove(0);
    assert!(cut["time_reached"] == 250.0 && cut["settled"] == 0, "{cut}");
}

#[test]
fn every_length_gets_its_own_grid_and_an_engine_that_does_not_light_says_so() {
    let shell = Shell::new();
    for run in runs(&shell, "--vary length=24:60:4") {
        assert!(
            run["combustion"] == "waves"
                && number(&run, "cells_used") >= 16.0 * number(&run, "length"),
            "{run}"
        );
    }
    let said = shell.command("sweep --vary length=16 --out unlit.csv").output().unwrap();
    assert!(String::from_utf8_lossy(&said.stdout).contains("not_lit"));
    assert!(String::from_utf8_lossy(&said.stderr).contains("earlier on_time, such as 2"));
    assert_eq!(runs(&shell, "--vary length=16 --set on_time=2")[0]["combustion"], "waves");
}

#[test]
fn more_waves_than_can_be_counted_are_never_called_settled() {
    let said = Shell::new().command("sweep --vary length=400 --set s=0.08 --set t_end=600 --set cells=3200 --json --out o.csv").output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&said.stdout).unwrap()["unsettled"], 1);
    assert!(String::from_utf8_lossy(&said.stderr).contains("no clear count"), "{said:?}");
}

#[test]
fn pulses_and_opposed_waves_are_measured() {
    let shell = Shell::new();
    let found = runs(&shell, "--vary s=0.02,0.04,0.08,0.1");
    let labels = found
        .iter()
        .map(|run| [&run["regime"], &run["combustion"]].map(|word| word.as_str().unwrap()));
    let expected = [
        ["no_waves", "bulk_pulsing"],
        ["pulsing", "waves"],
        ["counter_rotating", "waves"],
        ["no_waves", "uniform"],
    ];
    assert_eq!(Vec::from_iter(labels), expected);
    for run in &found[..2] {
        // The ring's mean temperature repeats after one period.
        let period = number(run, "pulse_frequency").recip();
        shell.json(&format!(
            "simulate --set s={} --set t_end={} --set save_from=200 --set frames=60 --out run.npy",
            run["s"],
            200.0 + 3.0 * period
        ));
        let means = Source::new(shell.path("run.npy"))
            .read_field()
            .unwrap()
            .values
            .mean_axis(cheap2rich::ndarray::Axis(1))
            .unwrap();
        assert!(
            (0..40).all(|row| (means[row] - means[row + 20]).abs() < 0.15 * means.std(0.0)),
            "{run}"
        );
    }
    let opposed = &found[2];
    for way in ["positive", "negative"] {
        let of = |name: &str| number(opposed, &format!("{way}_{name}"));
        assert!(
            of("count") == 4.0 && (1.65..1.8).contains(&of("speed")) && of("amplitude") > 0.05,
            "{opposed}"
        );
    }
}

#[test]
fn peaks_are_those_of_every_step_on_every_solver() {
    let params = Params {
        s: 0.04,
        cells: 128,
        t_end: 60.0,
        save_from: 50.0,
        frames: 4000,
        ..Params::default()
    };
    for (name, mut solver) in solvers() {
        let run = solver.simulate(params.clone()).unwrap();
        let (summary, highest) = (run.summary.unwrap(), |quantity| {
            run.field(quantity).unwrap().values.fold(0.0, |a: f64, &b| a.max(b))
        });
        for (peak, quantity) in [
            (summary.peak_pressure, Quantity::Pressure),
            (summary.peak_temperature, Quantity::Temperature),
        ] {
            assert!(
                (0.999..1.03).contains(&(peak / highest(quantity))),
                "{name}: {peak} against {}",
                highest(quantity)
            );
        }
    }
}

#[test]
fn runs_stop_by_themselves_alike_on_every_solver_whatever_they_save() {
    let cases = [0.02, 0.06, 0.08].map(|s| {
        Case::from(Params { s, cells: 128, t_max: 260.0, frames: 9, ..Params::default() })
    });
    let mut reference = Vec::new();
    for (name, mut solver) in solvers() {
        let (runs, saving) = (
            solver.solve(&cases, &[]).unwrap(),
            solver.solve(&cases, &[Quantity::Density]).unwrap(),
        );
        for (index, (run, saving)) in runs.iter().zip(saving).enumerate() {
            assert_eq!(
                (run.time, run.steps, run.summary),
                (saving.time, saving.steps, saving.summary),
                "{name}"
            );
            saving.fields[0].1.check_finite("the saved rows").unwrap();
            reference.extend(run.summary.filter(|_| name == "cpu f64"));
            let [ours, theirs] = [run.summary.unwrap(), reference[index]];
            assert_eq!(
                (ours.regime, ours.combustion, ours.wave_count),
                (theirs.regime, theirs.combustion, theirs.wave_count),
                "{name}"
            );
            assert!(
                (ours.pulse_frequency - theirs.pulse_frequency).abs() < 1e-3
                    && (ours.cj_share - theirs.cj_share).abs() < 2e-3,
                "{name}"
            );
        }
        assert!(runs.iter().any(|run| run.time < 260.0), "{name}");
    }
}

#[test]
fn a_run_that_cores_share_is_the_run_of_one_core_to_the_bit() {
    let params = Params {
        cells: 2203,
        t_end: 3.0,
        on_time: 0.9,
        injectors: 7,
        feed_depth: 0.5,
        frames: 7,
        ..Params::default()
    };
    let source = cheap2rich::equation::Equation::source(&[("u", 0.05), ("u_x", 0.1)]).unwrap();
    for case in [Case::from(params.clone()), Case::from(params).corrected(&[source]).unwrap()] {
        let [alone, shared] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let run = pool.install(|| Solver::new(&Device::Cpu).simulate(case.clone())).unwrap();
            (run.steps, run.summary, run.tracked, run.fields)
        });
        assert!(alone == shared);
    }
}

#[test]
fn saved_fields_share_the_finest_grid() {
    let shell = Shell::new();
    let found = runs(&shell, "--vary da=289,600 --set t_end=12 --set frames=2 --save pressure");
    let (saved, _) =
        SweepFile::open(&shell.path("out.h5")).unwrap().saved(0, Quantity::Pressure).unwrap();
    assert!(
        found[0]["cells_used"] == 384
            && found[1]["cells_used"] == saved.ncols()
            && saved.ncols() > 384
    );
}

#[test]
fn settings_that_would_do_nothing_are_refused_and_an_old_run_keeps_its_grid() {
    let shell = Shell::new();
    shell.assert_refuses(
        "sweep --preset paper --vary injectors=0,50 --out o.csv",
        "50 injectors need at least 101 cells",
    );
    shell.assert_refuses(
        "simulate --preset paper --set spark_width=0.11 --out o.npy",
        "covers no cell",
    );
    shell.assert_refuses("simulate --set length=9000 --out o.npy", "the limit is 32768");
    let early = shell.json("simulate --set t_end=9 --out o.npy");
    assert!(early["settled"] == 0 && early["combustion"] == "not_lit");

    for tiny in ["t_end=1e-6", "t_end=0.05 --set dt=0.05"] {
        assert_ne!(shell.json(&format!("simulate --set {tiny} --out o.npy"))["regime"], "failed");
    }
    shell.assert_refuses("sweep --vary on_time=1190 --out o.csv", "t_max must be at least 1270");

    let old = fixture("format-1").join("run.h5");
    let output =
        shell.command("simulate --set t_end=5 --out next.h5 --start").arg(&old).output().unwrap();
    let [(_, before), (_, after)] =
        [old, shell.path("next.h5")].map(|path| cheap2rich::io::read_record(&path).unwrap());
    assert!(
        output.status.success()
            && (after.cells, after.cfl, after.limiter) == (before.cells, before.cfl, 1.0)
    );
}
