//! The benchmark on the paper's engine data, and on three classic equations. None is part of this project.
//!
//! `CHEAP2RICH_DATA` names the folder that holds `rde/` and `pde/`. Where it is unset, these tests are reported
//! as ignored. Where it is set, a missing file is a failure.

use std::path::PathBuf;

use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::io::Source;
use cheap2rich::koch::{Case, Params, Quantity, Solver};
use cheap2rich::learn::{Request, paper, twin};
use cheap2rich::ndarray::{Array2, ArrayView1, Axis};
use cheap2rich::ring::{Angles, Field, ReferenceFrame, Rotation, Sensors, coverage, score};
use cheap2rich::sindy;
use cheap2rich::workflow::{DemoSettings, reproduce};
use libtest_mimic::{Arguments, Trial};
use rand::prelude::*;
use rand_distr::StandardNormal;

fn data() -> Option<PathBuf> {
    std::env::var_os("CHEAP2RICH_DATA").map(PathBuf::from)
}

fn read(name: &str) -> Field {
    Source::new(data().expect("CHEAP2RICH_DATA is unset").join(name)).read_field().unwrap()
}

fn truth() -> Field {
    read("rde/high_fidelity_sim_processed.npy")
}

fn prior() -> Field {
    read("rde/Koch_model_processed.npy")
}

fn at_cells(cells: impl IntoIterator<Item = u32>) -> Angles {
    Angles::new(cells.into_iter().map(|cell| 3.6 * f64::from(cell)).collect()).unwrap()
}

fn papers_angles() -> Angles {
    at_cells((0..25).map(|sensor| 99 * sensor / 24))
}

/// The truth as sensors on the wall would see it.
fn wall_truth() -> Field {
    let still = truth().values;
    Field::new(Array2::from_shape_fn(still.dim(), |(row, cell)| {
        still[[row, (cell + 100 - 2 * row / 5) % 100]]
    }))
}

/// RMSE over the rows that training never sees, and SSIM over those with a full window.
fn benchmark(estimate: &Field, truth: &Field) -> (f64, f64) {
    (
        score(estimate, truth, 200..250).unwrap().rmse,
        score(estimate, truth, 25..250).unwrap().ssim.unwrap(),
    )
}

fn the_scores_give_the_check_values() {
    let truth = truth();
    let (rmse, ssim) = benchmark(&prior(), &truth);
    assert_eq!(format!("{rmse:.4} {ssim:.4}"), "0.4115 0.1038");
    let (rmse, ssim) = benchmark(&truth.sample(&papers_angles()).interpolate(100), &truth);
    assert_eq!(format!("{rmse:.4} {ssim:.3}"), "0.0852 0.475");
}

fn the_paper_recipe_meets_the_papers_scores(seed: u64) {
    let sensors = truth().sample(&papers_angles());
    let options = paper::Options { seed, ..paper::Options::default() };
    let (model, report) =
        paper::train(&sensors.slice_rows(0..200), &prior(), &options, &Device::Cpu, &mut |_| ())
            .unwrap();
    let rebuilt = model.reconstruct(&sensors, &Device::Cpu).unwrap();
    let ((rmse, ssim), leading) =
        (benchmark(&rebuilt.field, &truth()), rebuilt.hf.leading_wavenumbers(4));
    println!(
        "paper, seed {seed}: RMSE {rmse:.4}, SSIM {ssim:.3}, HF wavenumbers {leading:?}, prior RMSE {:.4}",
        report.prior_rmse
    );
    assert!(rmse <= 0.1 && ssim >= 0.4);
    assert!(leading.contains(&3) && leading.contains(&6));
    assert!(report.prior_rmse < 0.05);
}

/// Checks the medians over three seeds against `targets`: the look-ahead, and the RMSE, SSIM and
/// coverage in the manual.
fn the_twin_recipe_meets(
    truth: &Field,
    angles: &Angles,
    count: Option<usize>,
    frame: ReferenceFrame,
    targets: &[(usize, [f64; 3])],
) {
    let sensors = truth.sample(angles);
    let models = [0, 1, 2].map(|seed| {
        let options = twin::Options {
            seed,
            hints: cheap2rich::analysis::Hints { count, direction: None },
            ..twin::Options::default()
        };
        let (model, report) =
            twin::train(&sensors.slice_rows(0..200), &options, &Device::Cpu, &mut |_| ()).unwrap();
        assert_eq!((report.findings.frame, report.findings.families[0].count), (Some(frame), 3));
        model
    });
    for &(look_ahead, target) in targets {
        let figures = models.each_ref().map(|model| {
            let rebuilt = model
                .reconstruct_part(
                    &sensors,
                    &Request { look_ahead, ..Request::default() },
                    &Device::Cpu,
                )
                .unwrap();
            let covered =
                coverage(&rebuilt.field, rebuilt.std.as_ref().unwrap(), truth, angles, 200..250)
                    .unwrap()
                    .unwrap();
            let [(rmse, ssim), (kriging, _)] = [&rebuilt.field, rebuilt.kriging.as_ref().unwrap()]
                .map(|field| benchmark(field, truth));
            [rmse, ssim, kriging, covered]
        });
        let [rmse, ssim, kriging, covered] = [0, 1, 2, 3].map(|figure| {
            let mut seeds = figures.map(|figures| figures[figure]);
            seeds.sort_by(f64::total_cmp);
            seeds[1]
        });
        let (count, interpolation) =
            (angles.count(), benchmark(&sensors.interpolate(100), truth).0);
        println!(
            "twin, {frame:?} frame, {count} sensors, look-ahead {look_ahead}: RMSE {rmse:.4}, SSIM {ssim:.3}, coverage {covered:.3}; kriging {kriging:.4}, interpolation {interpolation:.4}"
        );
        assert!(rmse <= (1.015 * target[0]).min(0.103) && ssim >= target[1] - 0.015);
        assert!((covered - target[2]).abs() < 0.015 && (0.85..=0.95).contains(&covered));
        // With three sensors kriging alone is ahead on these rows, as `docs/reconstruction.md` reports.
        assert!(rmse < kriging || count == 3);
    }
}

fn missing_readings_cost_little() {
    let (truth, mut count) = (truth(), 0u64);
    let whole = truth.sample(&papers_angles());
    let holed = whole.readings().mapv(|reading| {
        count += 1;
        if count
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(23)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            < u64::MAX / 10
        {
            f64::NAN
        } else {
            reading
        }
    });
    let [whole, holed] = [whole, Sensors::new(holed, papers_angles()).unwrap()].map(|sensors| {
        let (model, _) = twin::train(
            &sensors.slice_rows(0..200),
            &twin::Options::default(),
            &Device::Cpu,
            &mut |_| (),
        )
        .unwrap();
        benchmark(&model.reconstruct(&sensors, &Device::Cpu).unwrap().field, &truth).0
    });
    println!("twin, a tenth of the readings missing: RMSE {holed:.4} against {whole:.4}");
    assert!(holed < 1.05 * whole);
}

/// Up to 12 evenly spaced sensors see this field's cells as one long, smooth wave, and so are left
/// out: a field that was that wave would give the same readings and need the opposite answer.
fn chaos_leaves_it_no_worse_than_the_simple_answers() {
    let truth = read("pde/kuramoto_sivishinky.mat").regrid(256, 0.0);
    let layouts = ["10,70,150,200,300", "uniform:16", "uniform:40", "uniform:128"];
    for (angles, published) in layouts.into_iter().zip([1.233, 1.144, 0.399, 0.004]) {
        let sensors = truth.sample(&angles.parse().unwrap());
        let options = twin::Options { cells: 256, ..twin::Options::default() };
        let (model, _) =
            twin::train(&sensors.slice_rows(0..200), &options, &Device::Cpu, &mut |_| ()).unwrap();
        let estimates = [
            model.reconstruct(&sensors, &Device::Cpu).unwrap().field,
            sensors.interpolate(256),
            sensors.constant(256),
        ];
        let [ours, interpolation, constant] =
            estimates.map(|field| score(&field, &truth, 200..truth.rows()).unwrap().rmse);
        println!(
            "Kuramoto–Sivashinsky, sensors at {angles}: RMSE {ours:.4}; interpolation {interpolation:.4}, constant {constant:.4}"
        );
        assert!(ours <= 1.02 * interpolation.min(constant) && ours < 1.02 * published + 0.001);
    }
}

/// Exactly the true terms with the defaults, clean and under noise.
fn discovery_finds(file: &str, truth: &[(&str, f64)], published: [f64; 2]) {
    let clean = read(file);
    for (noise, tolerance, seeds) in
        [(0.0, 1e-4, 1), (0.01, 1.3 * published[0], 20), (0.1, 1.3 * published[1], 20)]
    {
        let mut worst = 0f64;
        for seed in 0..seeds {
            let (mut field, mut rng) = (clean.clone(), StdRng::seed_from_u64(seed));
            let size = noise * clean.values.std(0.0);
            field.values.mapv_inplace(|value| value + size * rng.sample::<f64, _>(StandardNormal));
            let found = sindy::discover(&field, &sindy::Options::default()).unwrap();
            assert!(
                found.equation.terms.0.len() == truth.len() && found.notes.is_empty(),
                "{found:?}"
            );
            for (term, coefficient) in truth {
                worst =
                    worst.max((found.equation.terms.get(term).unwrap() / coefficient - 1.0).abs());
            }
        }
        println!("{file}, noise {noise}: worst coefficient error {:.4}%", 100.0 * worst);
        assert!(worst <= tolerance);
    }
}

fn direct_equation() -> sindy::Discovery {
    let mut field = truth();
    field.frame = Some(ReferenceFrame::Waves);
    field.rotation = Some(Rotation { per_row: 1.0 / 250.0, start: 0.0 });
    let options = sindy::Options { dx: Some(0.01), dt: Some(0.01), ..Default::default() };
    sindy::missing_physics(&field, &prior(), &options).unwrap()
}

fn the_seven_terms_give_the_papers_advection() {
    let found = direct_equation();
    println!("{}; {}", found.text, found.caption());
    let terms = &found.equation.terms;
    for (value, expected) in
        [(found.r2, 0.50), (terms.get("u_x").unwrap(), 0.47), (terms.get("u*u_x").unwrap(), -0.38)]
    {
        assert!((value / expected - 1.0).abs() < 0.05);
    }
    assert!(found.is_noted("descriptive"));
}

/// The manual's table: how near a corrected run's rings come to the engine's mean ring.
fn the_papers_correction_runs_in_the_solver() {
    let (truth, equation) = (truth(), direct_equation().equation);
    let engine = truth.values.mean_axis(Axis(0)).unwrap();
    let params = Params { save_from: 150.0, frames: 100, ..Params::paper() };
    let case = Case::from(params).corrected(&[equation]).unwrap();
    let (_, [offset, span]) = case.correction.as_ref().unwrap().converted();
    println!("constant: {:.4}", engine.std(0.0));
    let table = [
        (0.0, 1.85, 0.398),
        (0.1, 1.96, 0.420),
        (0.3, 2.15, 0.447),
        (1.0, 2.78, 0.435),
        (3.0, 5.05, 0.322),
    ];
    for (direct_factor, speed, published) in table {
        let case = Case { params: Params { direct_factor, ..case.params.clone() }, ..case.clone() };
        let run = Solver::new(&Device::Cpu).simulate(case).unwrap();
        let rings = (&run.field(Quantity::Temperature).unwrap().values - offset) / span;
        // A ring is turned, and mirrored if need be, to where it fits best.
        let misfit = |ring: ArrayView1<f64>| {
            let at = |(shift, way): (usize, usize)| {
                (0..100)
                    .map(|cell| (ring[(shift + way * cell) % 100] - engine[cell]).powi(2))
                    .sum::<f64>()
            };
            (0..100).flat_map(|shift| [(shift, 1), (shift, 99)]).map(at).fold(f64::MAX, f64::min)
                / 100.0
        };
        let misfit = rings.map_axis(Axis(1), misfit).mean().unwrap().sqrt();
        let waves = run.summary.unwrap();
        println!(
            "factor {direct_factor}: {} {}, speed {:.3}, mean {:.3}, misfit {misfit:.4}",
            waves.wave_count,
            waves.regime.name(),
            waves.wave_speed.abs(),
            rings.mean().unwrap()
        );
        assert!(
            (misfit - published).abs() < 0.003 && (waves.wave_speed.abs() - speed).abs() < 0.01
        );
        assert_eq!(waves.wave_count, 3);
    }
}

fn the_paper_is_reproduced() {
    let found =
        reproduce(&data().unwrap(), &DemoSettings { seed: 0, device: DeviceChoice::Cpu }, &mut ())
            .unwrap();
    let published =
        [0.4115, 0.3488, 0.0983, 0.0993, 0.0906, 0.1079, 0.0906, 0.1127, 0.0852, 0.0677];
    assert_eq!(found.methods.len(), published.len());
    for (method, published) in found.methods.iter().zip(published) {
        assert!((method.rmse / published - 1.0).abs() < 0.03, "{method:?}");
        println!("{}: RMSE {:.4}", method.name, method.rmse);
        if let Some([rmse, _]) = method.paper.filter(|_| method.saw_full_field) {
            assert!(method.rmse < 1.15 * rmse, "{}: {} against {rmse}", method.name, method.rmse);
        }
    }
    assert_eq!(found.methods.iter().filter(|method| method.saw_full_field).count(), 4);
    let best = found.methods.iter().min_by(|a, b| a.rmse.total_cmp(&b.rmse)).unwrap();
    assert!(!best.saw_full_field && best.paper.is_none() && best.rmse < 0.074);
    assert_eq!((found.regimes.len(), found.equations.len()), (4, 3));
}

fn main() {
    use ReferenceFrame::{Wall, Waves};
    let tests: [(&str, fn()); _] = [
        ("sindy_burgers", || {
            discovery_finds("pde/burgers.mat", &[("u*u_x", -1.0), ("u_xx", 0.1)], [0.0019, 0.019])
        }),
        ("sindy_kdv", || {
            discovery_finds("pde/kdv.mat", &[("u*u_x", -6.0), ("u_xxx", -1.0)], [0.0004, 0.0047])
        }),
        ("sindy_kuramoto_sivashinsky", || {
            discovery_finds(
                "pde/kuramoto_sivishinky.mat",
                &[("u*u_x", -1.0), ("u_xx", -1.0), ("u_xxxx", -1.0)],
                [0.0002, 0.0028],
            )
        }),
        ("sindy_seven_terms", the_seven_terms_give_the_papers_advection),
        ("sindy_correction", the_papers_correction_runs_in_the_solver),
        ("scores_give_the_check_values", the_scores_give_the_check_values),
        ("reproduction", the_paper_is_reproduced),
        ("paper_seed_0", || the_paper_recipe_meets_the_papers_scores(0)),
        ("paper_seed_1", || the_paper_recipe_meets_the_papers_scores(1)),
        ("paper_seed_2", || the_paper_recipe_meets_the_papers_scores(2)),
        ("twin_papers_sensors", || {
            the_twin_recipe_meets(
                &truth(),
                &papers_angles(),
                None,
                Waves,
                &[(0, [0.0678, 0.657, 0.93]), (12, [0.0582, 0.741, 0.94])],
            )
        }),
        ("twin_wall_25", || {
            the_twin_recipe_meets(
                &wall_truth(),
                &papers_angles(),
                None,
                Wall,
                &[(0, [0.0698, 0.559, 0.89])],
            )
        }),
        ("twin_wall_8", || {
            the_twin_recipe_meets(
                &wall_truth(),
                &at_cells([3, 14, 22, 39, 51, 60, 77, 91]),
                None,
                Wall,
                &[(0, [0.0830, 0.390, 0.86])],
            )
        }),
        ("twin_wall_3", || {
            the_twin_recipe_meets(
                &wall_truth(),
                &at_cells([5, 21, 64]),
                Some(3),
                Wall,
                &[(0, [0.1028, 0.251, 0.94])],
            )
        }),
        ("twin_missing_readings", missing_readings_cost_little),
        ("twin_kuramoto_sivashinsky", chaos_leaves_it_no_worse_than_the_simple_answers),
    ];
    let trials = tests.map(|(name, test)| {
        let run = move || {
            test();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(data().is_none())
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit();
}
