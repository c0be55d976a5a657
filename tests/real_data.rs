//! The benchmark on the paper's engine data, and a chaotic field. Neither is part of this project.
//!
//! `CHEAP2RICH_DATA` names the folder that holds `rde/` and `pde/`. Where it is unset, these tests are reported
//! as ignored. Where it is set, a missing file is a failure.

use std::path::PathBuf;

use cheap2rich::device::Device;
use cheap2rich::io::Source;
use cheap2rich::learn::{paper, twin};
use cheap2rich::ndarray::Array2;
use cheap2rich::ring::{Angles, Field, ReferenceFrame, Sensors, coverage, score};
use libtest_mimic::{Arguments, Trial};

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
    assert!(rmse <= 0.105 && ssim >= 0.33);
    assert!(leading.contains(&3) && leading.contains(&6));
    assert!(report.prior_rmse < 0.05);
}

/// Checks the medians over three seeds against `targets`: the look-ahead, and the RMSE at most.
fn the_twin_recipe_meets(
    truth: &Field,
    angles: &Angles,
    count: Option<usize>,
    frame: ReferenceFrame,
    targets: &[(usize, f64)],
) {
    let sensors = truth.sample(angles);
    let models = [0, 1, 2].map(|seed| {
        let options = twin::Options {
            seed,
            hints: twin::Hints { count, direction: None },
            ..twin::Options::default()
        };
        let (model, report) =
            twin::train(&sensors.slice_rows(0..200), &options, &Device::Cpu, &mut |_| ()).unwrap();
        assert_eq!((report.findings.frame, report.findings.families[0].count), (Some(frame), 3));
        model
    });
    for &(look_ahead, target) in targets {
        let figures = models.each_ref().map(|model| {
            let rebuilt = model.reconstruct_ahead(&sensors, look_ahead, &Device::Cpu).unwrap();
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
        assert!(rmse <= target && (0.85..=0.95).contains(&covered));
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
    assert!(holed < 1.1 * whole);
}

/// Up to 12 evenly spaced sensors see this field's cells as one long, smooth wave, and so are left
/// out: a field that was that wave would give the same readings and need the opposite answer.
fn chaos_leaves_it_no_worse_than_the_simple_answers() {
    let file = std::fs::File::open(data().unwrap().join("pde/kuramoto_sivishinky.mat")).unwrap();
    let variables = matfile::MatFile::parse(file).unwrap();
    let field = variables.find_by_name("uu").unwrap();
    let matfile::NumericData::Double { real, .. } = field.data() else {
        panic!("uu is not double")
    };
    // MATLAB stores columns first, so its space × time is our time × space.
    let truth = Field::new(
        Array2::from_shape_vec((field.size()[1], field.size()[0]), real.clone()).unwrap(),
    )
    .regrid(256, 0.0);
    for angles in ["10,70,150,200,300", "uniform:16", "uniform:40", "uniform:128"] {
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
        assert!(ours <= 1.02 * interpolation.min(constant));
    }
}

fn main() {
    use ReferenceFrame::{Wall, Waves};
    let tests: [(&str, fn()); 10] = [
        ("scores_give_the_check_values", the_scores_give_the_check_values),
        ("paper_seed_0", || the_paper_recipe_meets_the_papers_scores(0)),
        ("paper_seed_1", || the_paper_recipe_meets_the_papers_scores(1)),
        ("paper_seed_2", || the_paper_recipe_meets_the_papers_scores(2)),
        ("twin_papers_sensors", || {
            the_twin_recipe_meets(
                &truth(),
                &papers_angles(),
                None,
                Waves,
                &[(0, 0.074), (12, 0.066)],
            )
        }),
        ("twin_wall_25", || {
            the_twin_recipe_meets(&wall_truth(), &papers_angles(), None, Wall, &[(0, 0.076)])
        }),
        ("twin_wall_8", || {
            the_twin_recipe_meets(
                &wall_truth(),
                &at_cells([3, 14, 22, 39, 51, 60, 77, 91]),
                None,
                Wall,
                &[(0, 0.089)],
            )
        }),
        ("twin_wall_3", || {
            the_twin_recipe_meets(
                &wall_truth(),
                &at_cells([5, 21, 64]),
                Some(3),
                Wall,
                &[(0, 0.103)],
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
