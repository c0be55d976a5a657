//! Runs that are stepped, read and changed as they go, on every solver.

use cheap2rich::equation::Equation;
use cheap2rich::io::Source;
use cheap2rich::koch::{Case, Params, Quantity, State, Status, Summary};
use cheap2rich::ndarray::{Array2, Axis};
use cheap2rich::ring::Field;
use rand::prelude::*;

use crate::support::{Shell, relative_error, solvers};

/// A short run with all that depends on the clock: a start-up, a feed and a correction.
fn busy(cells: usize, dt: Option<f64>, s: f64) -> Case {
    let (injectors, feed_depth, feed_period) = (7, 0.5, 0.7);
    let params = Params { s, cells, dt, t_end: 3.0, on_time: 0.9, frames: 12, ..Params::paper() };
    let case = Case::from(Params { injectors, feed_depth, feed_period, ..params });
    case.corrected(&[Equation::source(&[("u", 0.05), ("u_xx", 0.01)]).unwrap()]).unwrap()
}

#[test]
fn a_run_in_pieces_is_the_whole_run_to_the_bit() {
    let mut rng = StdRng::seed_from_u64(3);
    for (name, mut solver) in solvers() {
        for (cells, dt) in [(100, None), (100, Some(0.001)), (250, None)] {
            let cases = [0.05, 0.07].map(|s| busy(cells, dt, s));
            let whole = solver.solve(&cases, &[Quantity::Pressure]).unwrap();
            let mut ensemble = solver.ensemble_with_diagnostics(&cases).unwrap();
            for row in 1..=12 {
                let time = 0.25 * row as f64;
                ensemble.advance_to(time - rng.random_range(0.1..0.24)).unwrap();
                ensemble.states().unwrap();
                assert!(ensemble.summary(0).is_none(), "it has not reached t_end");
                let read = ensemble.fields(&[time], &[Quantity::Pressure]).unwrap();
                for (run, tables) in whole.iter().zip(read) {
                    let error =
                        relative_error(tables[0].clone(), run.fields[0].1.values.row(row).to_vec());
                    // A GPU's division may put a frame at the end of a step a last bit short of it.
                    assert!(error <= if name == "wgsl" { 2e-7 } else { 0.0 }, "{name}, row {row}");
                }
            }
            for (member, (run, state)) in whole.iter().zip(ensemble.states().unwrap()).enumerate() {
                let found = (ensemble.steps(member), ensemble.summary(member), state.tracked);
                // Only a whole run goes on to measure opposed waves.
                let families = found.1.unwrap().families;
                assert_eq!(
                    found,
                    (
                        run.steps,
                        run.summary.map(|summary| Summary { families, ..summary }),
                        run.tracked.clone()
                    ),
                    "{name}, {cells}, {dt:?}"
                );
            }
        }
    }
}

#[test]
fn probes_read_what_the_whole_field_has_there() {
    let (angles, times) = ("0,1,133,359.5".parse().unwrap(), [0.0, 0.31, 2.0]);
    for (name, solver) in solvers() {
        for cases in [100, 301].map(|cells| [0.05, 0.07].map(|s| busy(cells, None, s))) {
            let start = || solver.ensemble(&cases).unwrap();
            let probed = start().probes(&times, Quantity::Temperature, &angles).unwrap();
            let fields =
                start().fields(&times, &[Quantity::Progress, Quantity::Temperature]).unwrap();
            for (probed, mut tables) in probed.axis_iter(Axis(0)).zip(fields) {
                let mut field = Field::new(tables.remove(1));
                field.first_angle = 180.0 / field.cells() as f64;
                assert_eq!(probed, field.sample(&angles).readings(), "{name}");
            }
        }
    }
}

#[test]
fn a_member_takes_a_new_state_and_new_parameters_and_no_other_notices() {
    for (name, solver) in solvers() {
        for cells in [100, 250] {
            let [leader, other] = [0.05, 0.5].map(|s| busy(cells, Some(0.001), s));
            let doomed =
                Case { params: Params { da: 1e8, area_ratio: 0.3, ..other.params }, ..other };
            let mut alone = solver.ensemble(std::slice::from_ref(&leader)).unwrap();
            let mut both = solver.ensemble(&[leader.clone(), doomed]).unwrap();
            both.advance_to(1.3).unwrap();
            let (states, (status, failed_at)) = (both.states().unwrap(), both.status(1));
            assert!(
                status == Status::Failed && failed_at < 0.2 && states[1].density[0].is_nan(),
                "{name}"
            );

            both.set_state(1, &states[0]).unwrap();
            both.set_params(1, leader.params).unwrap();
            let [expected, found] =
                [&mut alone, &mut both].map(|runs| runs.fields(&[2.5], &Quantity::ALL).unwrap());
            assert_eq!((&found[0], both.status(1)), (&expected[0], (Status::Ok, 2.5)), "{name}");
            let flat = |tables: &[Array2<f64>]| Vec::from_iter(tables.iter().flatten().copied());
            let error = relative_error(flat(&found[1]), flat(&expected[0]));
            assert!(error < 1e-5, "{name}, {cells} cells: {error:e}");
        }
    }
}

#[test]
fn a_new_feed_period_keeps_the_feeds_phase() {
    let [(_, solver), ..] = solvers();
    let case = busy(100, None, 0.05);
    let mut ensemble = solver.ensemble(std::slice::from_ref(&case)).unwrap();
    ensemble.advance_to(1.0).unwrap();
    ensemble.set_params(0, Params { feed_period: 4.0, ..case.params.clone() }).unwrap();
    let [now, before] =
        [ensemble.params(0), &case.params].map(|params| params.after(1.0).feed_phase);
    assert!((now - before).abs() < 1e-12 && (now - 0.3 / 0.7).abs() < 1e-12);
}

#[test]
fn what_an_ensemble_cannot_do_is_an_error() {
    let [(_, solver), ..] = solvers();
    let case = Case::from(Params::paper());
    let finer = Params { cells: 101, ..Params::paper() };
    let mut ensemble = solver.ensemble(std::slice::from_ref(&case)).unwrap();
    ensemble.advance_to(1.0).unwrap();
    let state = ensemble.states().unwrap().remove(0);
    let errors = [
        (solver.ensemble(&[]).err(), "takes 1 to"),
        (solver.ensemble(&[case, finer.clone().into()]).err(), "must share cells"),
        (ensemble.set_params(0, finer).err(), "must share cells"),
        (ensemble.advance_to(0.5).err(), "must rise"),
        (ensemble.advance_to(f64::NAN).err(), "must rise"),
        (ensemble.fields(&[3.0, 2.0], &Quantity::ALL).err(), "must rise"),
        (ensemble.set_state(1, &state).err(), "no member 1"),
        (
            ensemble.set_state(0, &State { pressure: vec![1.0], ..state.clone() }).err(),
            "differ in length",
        ),
        (
            ensemble.set_state(0, &State { pressure: vec![-1.0; 100], ..state }).err(),
            "positive density and pressure",
        ),
        (ensemble.set_state(0, &State::default()).err(), "no cells"),
    ];
    for (error, cause) in errors {
        assert!(error.is_some_and(|error| error.to_string().contains(cause)), "{cause}");
    }
}

#[test]
fn runs_on_different_grids_and_clocks_come_back_in_their_order() {
    let case = |run: usize| {
        let (cells, t_end) = (100 + run % 2, 1.0 + (run % 3) as f64);
        Case::from(Params { da: 100.0 + run as f64, cells, t_end, ..Params::paper() })
    };
    let cases = Vec::from_iter((0..8).map(case));
    for (name, mut solver) in solvers() {
        for (run, case) in solver.solve(&cases, &[]).unwrap().iter().zip(&cases) {
            let alone = solver.solve(std::slice::from_ref(case), &[]).unwrap().remove(0);
            assert_eq!((&run.params, run.summary), (&case.params, alone.summary), "{name}");
        }
    }
}

/// The file stops in the spark, before the engine is on, or long before its own end.
#[test]
fn a_saved_run_goes_on_with_its_start_up_its_feed_and_its_tracked_fields() {
    let shell = Shell::new();
    std::fs::write(shell.path("du.json"), r#"{"terms": {"u": 0.05, "du": -0.5}}"#).unwrap();
    let engine = "simulate --preset paper --precision f64 --equation du.json --set dt=0.001 --set on_time=1 --set injectors=7 --set feed_depth=0.5 --set feed_period=0.7 --set frames=1";
    shell.json(&format!("{engine} --set t_end=4 --out whole.h5"));
    let last =
        |name: &str| Source::new(shell.path(name)).read_field().unwrap().values.row(1).to_vec();
    for (stop, t_end) in [(0.3, 0.3), (0.8, 0.8), (2.2, 3.9)] {
        shell.json(&format!("{engine} --set save_until={stop} --set t_end={t_end} --out first.h5"));
        shell.json(&format!(
            "simulate --preset paper --precision f64 --start first.h5 --set t_end={} --out rest.h5",
            4.0 - stop
        ));
        let error = relative_error(last("rest.h5"), last("whole.h5"));
        assert!(error < 1e-10, "from t = {stop}: {error:e}");
    }
}

#[test]
fn a_ramp_that_changes_nothing_is_one_run() {
    let shell = Shell::new();
    let engine = "--precision f64 --set dt=0.001 --set on_time=1.5 --set injectors=7 --set feed_depth=0.5 --set feed_period=0.7 --set frames=1";
    shell.json(&format!("simulate --preset paper {engine} --set t_end=3 --out whole.h5"));
    shell.json(&format!(
        "sweep --preset paper {engine} --set t_end=1 --vary s=0.07,0.07 --ramp --save temperature --out ramp.h5"
    ));
    let ramp = cheap2rich::io::SweepFile::open(&shell.path("ramp.h5")).unwrap();
    let [ramp, whole] = [
        ramp.saved_field(2, Quantity::Temperature),
        Source::new(shell.path("whole.h5")).read_field(),
    ]
    .map(|field| field.unwrap().values.row(1).to_vec());
    assert!(relative_error(ramp, whole) < 1e-10);
}
