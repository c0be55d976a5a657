//! SINDy on fields whose equations are known.

use std::f64::consts::TAU;

use cheap2rich::io::{self, Output};
use cheap2rich::ndarray::{Array1, Array2, s};
use cheap2rich::ring::Field;
use cheap2rich::sindy::{self, Discovery, Form, Options, Selection};
use proptest::prelude::*;
use rand::prelude::{RngExt, SeedableRng, StdRng};
use rand_distr::StandardNormal;

use crate::support::Shell;

/// Burgers' equation on a ring 2π long, exactly, by Cole and Hopf. Rows are 0.02 apart.
fn burgers(viscosity: f64) -> Field {
    Field::new(Array2::from_shape_fn((150, 128), |(row, cell)| {
        let (t, x) = (0.02 * row as f64, TAU * cell as f64 / 128.0);
        let modes = [(1.0, 0.5, 0.0), (2.0, 0.25, 1.0), (3.0, 0.15, 4.0)];
        let size = |k: f64, a: f64| a * (-viscosity * k * k * t).exp();
        let heat: f64 = modes.iter().map(|&(k, a, phase)| size(k, a) * (k * x + phase).cos()).sum();
        let slope: f64 =
            modes.iter().map(|&(k, a, phase)| -k * size(k, a) * (k * x + phase).sin()).sum();
        -2.0 * viscosity * slope / (1.0 + heat)
    }))
}

fn steps() -> Options {
    Options { dx: Some(TAU / 128.0), dt: Some(0.02), ..Options::default() }
}

fn noisy(mut field: Field, share: f64) -> Field {
    let (mut rng, size) = (StdRng::seed_from_u64(1), share * field.values.std(0.0));
    field.values.mapv_inplace(|value| value + size * rng.sample::<f64, _>(StandardNormal));
    field
}

#[track_caller]
fn assert_terms(found: &Discovery, expected: &[(&str, f64)], tolerance: f64) {
    let is_near = |&(term, value): &(&str, f64)| {
        found.equation.terms.get(term).is_some_and(|found| (found / value - 1.0).abs() < tolerance)
    };
    assert!(
        found.equation.terms.0.len() == expected.len() && expected.iter().all(is_near),
        "{}",
        found.text
    );
}

const BURGERS: [(&str, f64); 2] = [("u*u_x", -1.0), ("u_xx", 0.3)];

#[test]
fn every_form_and_rule_finds_a_clean_equation() {
    for form in [Form::Weak, Form::Strong] {
        for selection in [Selection::Auto, Selection::Adaptive, Selection::Threshold(0.05)] {
            let options = Options { form: Some(form), selection: Some(selection), ..steps() };
            let found = sindy::discover(&burgers(0.3), &options).unwrap();
            if selection != Selection::Adaptive {
                assert_terms(&found, &BURGERS, 0.01);
            }
            assert!((2..=8).contains(&found.equation.terms.0.len()) && found.r2 > 0.999);
            assert_eq!(found.survival.get("u*u_x"), Some(1.0));
        }
    }
}

#[test]
fn the_weak_form_withstands_noise() {
    assert_terms(&sindy::discover(&noisy(burgers(0.3), 0.05), &steps()).unwrap(), &BURGERS, 0.05);
}

/// Godunov's scheme on a grid 32 times as fine keeps the shocks far thinner than a cell.
#[test]
fn the_weak_form_withstands_shocks() {
    const FINE: usize = 128 * 32;
    let dx = TAU / FINE as f64;
    let mut u = Array1::from_shape_fn(FINE, |cell| {
        0.3 + (dx * cell as f64).sin() + 0.4 * (2.0 * dx * cell as f64 + 1.0).cos()
    });
    let mut values = Array2::zeros((200, 128));
    for mut row in values.rows_mut() {
        row.assign(&u.slice(s![..;32]));
        for _ in 0..25 {
            let flux = |left: usize| 0.5 * u[left].max(0.0).max(-u[(left + 1) % FINE]).powi(2);
            u = Array1::from_shape_fn(FINE, |cell| {
                u[cell] - 0.02 / 25.0 / dx * (flux(cell) - flux((cell + FINE - 1) % FINE))
            });
        }
    }
    assert_terms(
        &sindy::discover(&Field::new(values), &steps()).unwrap(),
        &[("u*u_x", -1.0)],
        0.02,
    );
}

/// u·u_xx cannot be integrated by parts, and noise biases it.
#[test]
fn a_term_that_is_no_derivative_is_found_under_noise() {
    let dx = TAU / 256.0;
    let mut u = Array1::from_shape_fn(256, |cell| {
        1.0 + 0.6 * (dx * cell as f64).sin() + 0.3 * (3.0 * dx * cell as f64).cos()
    });
    let mut values = Array2::zeros((200, 128));
    for mut row in values.rows_mut() {
        row.assign(&u.slice(s![..;2]));
        for _ in 0..100 {
            let bend = |cell: usize| {
                (u[(cell + 1) % 256] - 2.0 * u[cell] + u[(cell + 255) % 256]) / (dx * dx)
            };
            u = Array1::from_shape_fn(256, |cell| u[cell] + 2e-4 * 0.1 * u[cell] * bend(cell));
        }
    }
    assert_terms(
        &sindy::discover(&noisy(Field::new(values), 0.02), &steps()).unwrap(),
        &[("u*u_xx", 0.1)],
        0.03,
    );
}

#[test]
fn it_says_when_there_is_nothing_to_learn() {
    let notes = |values| sindy::discover(&Field::new(values), &Options::default()).unwrap();
    let wave = |row: usize, cell: usize| TAU * (cell as f64 - 0.3 * row as f64) / 64.0;
    let rigid =
        Field::new(Array2::from_shape_fn((200, 64), |(row, cell)| wave(row, cell).sin().exp()));
    for field in [rigid.clone(), noisy(rigid, 0.1)] {
        let found = notes(field.values);
        assert_terms(&found, &[("u_x", -0.3)], 0.01);
        assert!(found.is_noted("rigid_wave"), "{found:?}");
    }
    let mut rng = StdRng::seed_from_u64(2);
    let static_noise = notes(Array2::from_shape_simple_fn((200, 64), || rng.random::<f64>()));
    assert!(static_noise.is_noted("nothing_fits") && static_noise.equation.terms.0.is_empty());
    // For one sine, u and u_xx are the same column.
    let fading = notes(Array2::from_shape_fn((100, 64), |(row, cell)| {
        0.98f64.powi(row as i32) * wave(0, cell).sin()
    }));
    assert!(fading.is_noted("collinear"), "{fading:?}");
    assert!(notes(burgers(0.3).values.slice(s![.., ..90]).to_owned()).is_noted("not_periodic"));
}

#[test]
fn a_wave_that_spreads_is_not_called_rigid() {
    let found = sindy::discover(
        &Field::new(Array2::from_shape_fn((200, 64), |(row, cell)| {
            let wave = |k: f64| {
                let (k, t) = (k * TAU / 64.0, row as f64);
                (-0.03 * k * k * t).exp() * (k * (cell as f64 - 0.7 * t)).cos() / k
            };
            wave(1.0) + wave(2.0) + wave(3.0) + wave(5.0)
        })),
        &Options::default(),
    )
    .unwrap();
    assert_terms(&found, &[("u_x", -0.7), ("u_xx", 0.03)], 0.01);
    assert!(!found.is_noted("rigid_wave"));
}

#[test]
fn beside_a_standing_pattern_the_frame_must_be_known_to_time_a_revolution() {
    let field = Field::new(Array2::from_shape_fn((200, 64), |(row, cell)| {
        (TAU * 3.0 * cell as f64 / 64.0).sin()
            + (TAU * (cell as f64 / 64.0 - row as f64 / 50.0)).sin()
    }));
    let revolution = |field: &Field| {
        sindy::discover(field, &Options::default()).unwrap().equation.anchors.unwrap().revolution
    };
    assert_eq!(revolution(&field), None);
    let mut wall = field;
    wall.frame = Some(cheap2rich::ring::ReferenceFrame::Wall);
    assert!((revolution(&wall).unwrap() - 50.0).abs() < 0.1);
}

#[test]
fn the_hf_problem_finds_a_coupling_to_lf() {
    let lf = Array2::from_shape_fn((120, 64), |(_, cell)| (TAU * cell as f64 / 64.0).sin());
    let hf = Array2::from_shape_fn(lf.dim(), |(row, cell)| {
        (TAU * 3.0 * cell as f64 / 64.0).cos()
            * ((0.01 * lf[[0, cell]].powi(2) - 0.02 * lf[[0, cell]]) * row as f64).exp()
    });
    let found = sindy::hf_dynamics(&Field::new(lf), &Field::new(hf), &Options::default()).unwrap();
    assert_terms(&found, &[("lf*hf", -0.02), ("lf^2*hf", 0.01)], 0.01);
    assert!(found.is_noted("descriptive"));
}

#[test]
fn the_lf_problem_finds_how_a_correction_fades() {
    let prior = burgers(0.3);
    let gap = Array2::from_shape_fn(prior.values.dim(), |(row, cell)| {
        let x = TAU * (cell as f64 - 0.1 * row as f64) / 128.0;
        0.2 * (-0.01 * row as f64).exp() * x.sin().exp()
    });
    let found = sindy::lf_correction(&Field::new(&prior.values + gap), &prior, &Options::default())
        .unwrap();
    assert_terms(&found, &[("du", -0.01), ("du_x", -0.1)], 0.01);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn units_change_the_coefficients_and_never_the_terms(powers in prop::array::uniform3(-9.0..9.0f64), is_strong: bool) {
        let [u, x, t] = powers.map(|power| 10f64.powf(power));
        let base = Options { form: is_strong.then_some(Form::Strong), ..steps() };
        let field = noisy(burgers(0.3), if is_strong { 0.0 } else { 0.02 });
        let plain = sindy::discover(&field, &base).unwrap().equation.terms;
        let options = Options { dx: base.dx.map(|dx| dx * x), dt: base.dt.map(|dt| dt * t), ..base };
        let expected = [("u*u_x", x / (u * t)), ("u_xx", x * x / t)].map(|(term, factor)| (term, plain.get(term).unwrap() * factor));
        assert_terms(&sindy::discover(&Field::new(field.values * u), &options).unwrap(), &expected, 1e-6);
    }
}

#[test]
fn the_command_prints_and_saves_the_equation() {
    let shell = Shell::new();
    io::write_field(&Output::new(shell.path("u.csv")).unwrap(), &burgers(0.3)).unwrap();
    let found = shell.json(&format!("discover u.csv --dx {} --dt 0.02 --out u.json", TAU / 128.0));
    assert_eq!(found["text"], "u_t = -1.000 u*u_x + 0.3000 u_xx");
    assert_eq!(
        found["terms"]["u_xx"].as_f64(),
        io::read_discoveries(&shell.path("u.json")).unwrap()[0].equation.terms.get("u_xx")
    );
    for (line, cause) in [
        ("discover u.csv --dx -1 --out v.json", "dx must be a positive"),
        ("discover u.csv --terms u,lf*u", "its variables are u"),
        ("discover u.csv --terms u,u_t", "is not a term"),
        ("discover u.csv --problem direct", "needs --prior"),
        ("discover u.csv --problem source", "density"),
        ("discover u.csv --prior u.csv", "does not change in time"),
        ("simulate --preset paper --equation u.json --out run.h5", "--revolution"),
    ] {
        shell.assert_refuses(line, cause);
    }
}
