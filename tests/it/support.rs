//! What the tests share.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::koch::{Precision, Solver};

/// The adapter that tests share. A machine without one fails them.
pub fn gpu() -> Device {
    static GPU: LazyLock<Device> = LazyLock::new(|| Device::open(DeviceChoice::Gpu).unwrap());
    GPU.clone()
}

/// Every way to solve, with its name. The reference comes first.
pub fn solvers() -> [(&'static str, Solver); 3] {
    [
        ("cpu f64", Solver::cpu(Precision::F64)),
        ("cpu f32", Solver::cpu(Precision::F32)),
        ("wgsl", Solver::new(&gpu())),
    ]
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// ‖found − expected‖ / ‖expected‖.
pub fn relative_error(
    found: impl IntoIterator<Item = f64>,
    expected: impl IntoIterator<Item = f64>,
) -> f64 {
    let pairs = found.into_iter().zip(expected);
    let (error, size) =
        pairs.fold((0.0, 0.0), |(error, size), (a, b)| (error + (a - b) * (a - b), size + b * b));
    (error / size).sqrt()
}

/// The conserved state (ρ, ρu, E, ρz) of each cell in one saved row.
pub fn conserved(run: &cheap2rich::koch::Run, row: usize) -> Vec<[f64; 4]> {
    use cheap2rich::koch::Quantity::*;
    let state = |cell| {
        let [density, velocity, pressure, progress] = [Density, Velocity, Pressure, Progress]
            .map(|quantity| run.field(quantity).unwrap().values[[row, cell]]);
        cheap2rich::koch::conserved([density, velocity, pressure, progress], run.params.gamma)
    };
    (0..run.params.cells).map(state).collect()
}
