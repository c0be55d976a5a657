//! The benchmark on the paper's engine data, which is not part of this project.
//!
//! `CHEAP2RICH_DATA` names the folder that holds `rde/`. Where it is unset, these tests are reported
//! as ignored. Where it is set, a missing file is a failure.

use std::path::PathBuf;

use cheap2rich::device::Device;
use cheap2rich::io::Source;
use cheap2rich::learn::paper;
use cheap2rich::ring::{Angles, Field, score};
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

fn papers_angles() -> Angles {
    Angles::new((0..25).map(|sensor| 3.6 * f64::from(99 * sensor / 24)).collect()).unwrap()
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

fn main() {
    let trial = |name: String, test: Box<dyn FnOnce() + Send>| {
        let run = || {
            test();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(data().is_none())
    };
    let mut trials = vec![trial(
        "the_scores_give_the_check_values".into(),
        Box::new(the_scores_give_the_check_values),
    )];
    for seed in 0..3 {
        let name = format!("the_paper_recipe_meets_the_papers_scores_with_seed_{seed}");
        trials.push(trial(name, Box::new(move || the_paper_recipe_meets_the_papers_scores(seed))));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
