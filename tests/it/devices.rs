//! Every device beside the reference, and the choice between them.

use cheap2rich::device::{Speeds, adapters};
use cheap2rich::koch::{Params, Sweep};

use crate::support::Shell;

#[test]
fn every_device_here_agrees_with_the_reference() {
    let checked = Shell::new().json("devices --check");
    let devices = checked["devices"].as_array().unwrap();
    assert!(devices.len() >= 2 && devices.len() == 1 + adapters().len());
    for checks in devices.iter().map(|device| device["checks"].as_array().unwrap()) {
        assert!(
            checks.len() >= 11
                && checks
                    .iter()
                    .all(|check| check["error"].as_f64() <= check["tolerance"].as_f64())
        );
    }
}

#[test]
fn only_a_large_job_suits_a_gpu() {
    let sweep = |axis: &str, cells| {
        Sweep::grid(Params { cells, ..Params::paper() }, vec![axis.parse().unwrap()])
            .unwrap()
            .workload()
    };
    let card = Speeds { core: 3e-9, gpu: 3e-11, lane: 1e-6, dispatch: 2.5e-5, start: 0.5 };
    let suits = |job| card.favour_the_gpu(job, 8);
    assert!(!suits(sweep("s=0.05:0.07:16", 100)) && suits(sweep("s=0.03:0.09:4096", 100)));
    assert!(!suits(sweep("s=0.05,0.07", 4800)));
    assert!(!Speeds { gpu: 1e-9, ..card }.favour_the_gpu(sweep("s=0.03:0.09:4096", 100), 8));
    #[cfg(feature = "learn")]
    {
        use cheap2rich::learn::paper::Options;
        use cheap2rich::ring::{Angles, Field};
        let log = |rows, sensors| {
            Field::new(cheap2rich::ndarray::Array2::zeros((rows, 8)))
                .sample(&Angles::uniform(sensors).unwrap())
        };
        assert!(!suits(Options::default().workload(&log(200, 25), 100)));
        assert!(suits(Options { batch: 512, ..Options::default() }.workload(&log(2000, 64), 1024)));
    }
}
