//! What the tests share.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::koch::{Precision, Solver};
use serde_json::Value;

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
    run.states().unwrap().cells.swap_remove(row)
}

/// A scratch folder to run commands in.
pub struct Shell(tempfile::TempDir);

impl Shell {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cheap2rich"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    pub fn json(&self, line: &str) -> Value {
        let output = self.command(line).arg("--json").output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub fn assert_refuses(&self, line: &str, cause: &str) {
        self.assert_fails(self.command(line), cause);
    }

    /// The command must fail with one line that names `cause`, and write nothing.
    pub fn assert_fails(&self, mut command: Command, cause: &str) {
        let count_files = || self.0.path().read_dir().unwrap().count();
        let (before, output) = (count_files(), command.output().unwrap());
        let stderr = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<_> = stderr.lines().filter(|line| !line.starts_with("device: ")).collect();
        assert!(
            matches!(lines[..], [line] if line.starts_with("error: ") && line.contains(cause)),
            "{command:?}: {stderr}"
        );
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(),
            "{command:?}"
        );
        assert_eq!(count_files(), before, "{command:?} left a file");
    }
}
