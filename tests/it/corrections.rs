//! Equations as a source in the solver, and finding them again.

use cheap2rich::equation::{Anchors, Equation, Problem};
use cheap2rich::io::Source;
use cheap2rich::koch::{Case, Params, Precision, Quantity, Run, Solver};
use cheap2rich::ring::score;

use crate::support::{Shell, relative_error, solvers};

fn equation(problem: Problem, terms: &[(&str, f64)]) -> Equation {
    Equation { problem, ..Equation::source(terms).unwrap() }
}

fn last_temperatures(run: &Run) -> Vec<f64> {
    run.field(Quantity::Temperature).unwrap().values.row(run.params.frames).to_vec()
}

/// A settled engine, to be run on for `t_end`.
fn settled(params: Params, t_end: f64) -> Case {
    let case =
        Case { keep_state: true, ..Params { frames: 1, t_end: 180.0, ..params.clone() }.into() };
    let start = Solver::cpu(Precision::F32).simulate(case).unwrap().state;
    Case { start, ..Params { t_end, frames: 4, ..params.running() }.into() }
}

/// At one temperature and at rest, with the model's own sources off, T follows the equation alone.
#[test]
fn a_source_heats_the_gas_at_its_rate_on_every_device() {
    let params = Params { t_end: 2.0, frames: 1, direct_factor: 0.5, ..Params::paper().running() };
    let case =
        Case { sources: false, start: Some(vec![[2.0, 0.0, 2.0 / 0.29, 0.0]]), ..params.into() };
    let case = case.corrected(&[Equation::source(&[("u", 0.6), ("u^2", -0.2)]).unwrap()]).unwrap();
    let logistic = 3.0 / (1.0 + 2.0 * (-0.6f64).exp());
    for (name, mut solver) in solvers() {
        let run = solver.simulate(case.clone()).unwrap();
        assert!(relative_error(last_temperatures(&run), [logistic; 100]) < 1e-3, "{name}");
        assert!((run.tracked.unwrap()[7][0] - (logistic - 1.0)).abs() < 1e-3, "{name}");
    }
}

#[test]
fn the_step_shortens_for_stiff_terms_on_every_device() {
    let start = settled(Params::paper(), 1.0);
    for terms in [
        &[("u_xx", 20.0)][..],
        &[("u_xxxx", -0.3)],
        &[("u_xxx", 0.3)],
        &[("u_x", 40.0)],
        &[("1", 600.0), ("u", -400.0)],
    ] {
        let case = start.clone().corrected(&[Equation::source(terms).unwrap()]).unwrap();
        for (name, mut solver) in solvers() {
            let run = solver
                .simulate(case.clone())
                .unwrap_or_else(|error| panic!("{name}, {terms:?}: {error}"));
            assert!(
                last_temperatures(&run).iter().all(|&temperature| temperature < 10.0),
                "{name}, {terms:?}"
            );
        }
    }
}

#[test]
fn an_anti_diffusive_correction_is_refused() {
    for terms in [&[("u_xx", -1e-3)][..], &[("u_xx", 0.1), ("u*u_xx", -0.05)], &[("u_xxxx", 1e-6)]]
    {
        let case =
            Case::from(Params::paper()).corrected(&[Equation::source(terms).unwrap()]).unwrap();
        let error = Solver::cpu(Precision::F32).simulate(case).unwrap_err();
        assert!(error.to_string().contains("anti-diffusive"), "{error}");
    }
}

/// One source, written in kelvins, millimetres and microseconds on a mirrored ring, does the same.
#[test]
fn units_direction_and_frame_are_converted() {
    let plain = settled(Params { s: 0.06, ..Params::paper() }, 3.0);
    let run = |equation: Equation| {
        Solver::cpu(Precision::F64).simulate(plain.clone().corrected(&[equation]).unwrap()).unwrap()
    };
    let params = Params { t_end: 30.0, save_from: 25.0, frames: 100, ..plain.params.clone() };
    let measured = Solver::cpu(Precision::F32).simulate(Case { params, ..plain.clone() }).unwrap();
    let temperatures = &measured.field(Quantity::Temperature).unwrap().values;
    let [cold, hot] =
        [f64::min, f64::max].map(|pick| temperatures.fold(1.5, |best, &value| pick(best, value)));
    let speed = measured.summary.unwrap().wave_speed;

    // u = 300 + 500 T, x' = −10 x and t' = 7 t.
    let native =
        run(Equation::source(&[("1", 0.1), ("u", -0.05), ("u_x", 0.04), ("u_xx", 0.02)]).unwrap());
    let terms = [
        ("1", (50.0 + 0.05 * 300.0) / 7.0),
        ("u", -0.05 / 7.0),
        ("u_x", -0.4 / 7.0),
        ("u_xx", 2.0 / 7.0),
    ];
    let foreign = |is_co_rotating| {
        let range = [cold, hot].map(|temperature| 300.0 + 500.0 * temperature);
        let anchors = Some(Anchors {
            length: 240.0,
            revolution: Some(-7.0 * 24.0 / speed),
            is_co_rotating,
            range,
        });
        run(Equation { anchors, ..equation(Problem::Direct, &terms) })
    };
    let (in_wall_frame, riding) = (foreign(false), foreign(true));
    assert!(relative_error(last_temperatures(&in_wall_frame), last_temperatures(&native)) < 1e-6);
    assert!(
        relative_error(
            last_temperatures(&run(Equation::source(&[]).unwrap())),
            last_temperatures(&native)
        ) > 0.01
    );
    // Riding with the waves, du piles up behind the fronts; on the wall they smear it.
    let spread = |run: &Run| {
        cheap2rich::ndarray::Array1::from_iter(run.tracked.iter().flatten().map(|cell| cell[0]))
            .std(0.0)
    };
    assert!(relative_error(last_temperatures(&riding), last_temperatures(&native)) < 0.01);
    assert!(spread(&riding) > 1.5 * spread(&in_wall_frame));
}

#[test]
fn a_planted_term_is_recovered_from_runs_with_the_default_scheme() {
    let shell = Shell::new();
    std::fs::write(shell.path("planted.json"), r#"{"terms": {"u": 0.005, "u^2": -0.005}}"#)
        .unwrap();
    for (s, frames) in [(0.04, 1000), (0.05, 1000), (0.06, 997), (0.07, 1000), (0.08, 1000)] {
        shell.json(&format!(
            "simulate --set s={s} --set frames={frames} --equation planted.json --out rich.h5"
        ));
        let terms = &shell.json("discover rich.h5 --problem source")["terms"];
        let error =
            |term: &str, planted: f64| (terms[term].as_f64().unwrap_or(0.0) / planted - 1.0).abs();
        assert!(
            terms.as_object().unwrap().len() == 2
                && error("u", 0.005).max(error("u^2", -0.005)) < 0.01,
            "{s}: {terms}"
        );
    }
}

#[test]
fn a_planted_term_is_recovered_and_corrects_an_unseen_forecast() {
    let shell = Shell::new();
    std::fs::write(shell.path("planted.json"), r#"{"terms": {"u": 0.005, "u^2": -0.005}}"#)
        .unwrap();
    shell.json("simulate --preset paper --set s=0.06 --equation planted.json --out rich.h5");
    let found = shell.json("discover rich.h5 --problem source --out found.json");
    println!("{}", found["text"]);
    assert_eq!(found["terms"].as_object().unwrap().len(), 2);
    for (term, planted) in [("u", 0.005), ("u^2", -0.005)] {
        assert!((found["terms"][term].as_f64().unwrap() / planted - 1.0).abs() < 5e-4);
    }

    shell.json("simulate --preset paper --set s=0.06 --set seed=5 --set t_end=230 --equation planted.json --out unseen.h5");
    let forecast = |options: &str| {
        let revolution = "--start unseen.h5 --set t_end=11.4 --set frames=100 --out forecast.h5";
        let summary = shell.json(&format!("simulate --preset paper {revolution} {options}"));
        (summary, Source::new(shell.path("forecast.h5")).read_field().unwrap())
    };
    let (_, truth) = forecast("");
    let [(_, plain), (summary, corrected)] =
        ["--set direct_factor=0", "--equation found.json"].map(forecast);
    let [before, after] =
        [plain, corrected].map(|field| score(&field, &truth, 0..101).unwrap().rmse);
    println!("a revolution's RMSE falls from {before:.2e} to {after:.2e}");
    assert!(after < 1e-5 && before > 9e-3 && summary["wave_count"] == 2);

    // Swept, the factor that best matches the true speed is 1.
    let speed = |run: &serde_json::Value| run["wave_speed"].as_f64().unwrap();
    let aim = speed(&shell.json("simulate --start unseen.h5 --set t_end=60 --out aim.h5"));
    let sweep = shell.json("sweep --start unseen.h5 --set t_end=60 --equation found.json --vary direct_factor=0:3:7 --device gpu --out fit.h5");
    let runs = sweep["runs"].as_array().unwrap().iter();
    let best =
        runs.min_by(|a, b| (speed(a) - aim).abs().total_cmp(&(speed(b) - aim).abs())).unwrap();
    assert_eq!(best["direct_factor"], 1.0);
    shell.assert_refuses(
        "sweep --preset paper --equation found.json --vary hf_factor=0,1 --out none.h5",
        "no hf equation",
    );
}
