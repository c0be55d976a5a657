//! `devices`.

use cheap2rich::device::{Device, DeviceChoice, Speeds, adapters, missing_driver};
use cheap2rich::report::Table;
use cheap2rich::workflow::{self, Check};
use cheap2rich::{Error, Result};
use clap::Args;
use serde_json::json;

use super::print::{Answer, Narrator, say};

#[derive(Args)]
pub struct Devices {
    /// Compare the solver, each op and a short training with the CPU's reference: on the device that
    /// --device names, or else on all
    #[arg(long)]
    check: bool,
}

impl Devices {
    pub fn run(self, choice: DeviceChoice) -> Result<Answer> {
        if self.check { check(choice) } else { Ok(list()) }
    }
}

fn list() -> Answer {
    let adapters = adapters();
    missing_driver(&adapters).inspect(|advice| say(format!("note: {advice}")));
    let measure = |adapter: &cheap2rich::device::Adapter| {
        (!adapter.is_software()).then(|| {
            Speeds::anew(adapter).inspect_err(|cause| say(format!("note: {cause}"))).ok()
        })?
    };
    let speeds = Vec::from_iter(adapters.iter().map(measure));
    let automatic = adapters
        .iter()
        .position(|adapter| !adapter.is_software())
        .and_then(|index| Some((index, speeds[index]?)));
    let on_cores = automatic.map(|(_, speeds)| speeds.core / rayon::current_num_threads() as f64);
    let automatic =
        automatic.filter(|(_, speeds)| Some(speeds.gpu) < on_cores).map(|(index, _)| index);
    let rate = |seconds: Option<f64>| {
        seconds.map_or(String::new(), |seconds| cheap2rich::figure(1e-9 / seconds))
    };
    let jobs = if automatic.is_some() { "small jobs" } else { "every job" };
    let mut rows =
        vec![vec!["cpu".to_owned(), Device::Cpu.to_string(), jobs.to_owned(), rate(on_cores)]];
    let mut listed = Vec::new();
    for (index, (adapter, speeds)) in adapters.iter().zip(speeds).enumerate() {
        let jobs = if automatic == Some(index) { "large jobs" } else { "" };
        rows.push(vec![
            index.to_string(),
            adapter.to_string(),
            jobs.to_owned(),
            rate(speeds.map(|speeds| speeds.gpu)),
        ]);
        listed.push(json!({ "index": index, "name": adapter.name(), "backend": adapter.backend(), "software": adapter.is_software(), "seconds": speeds }));
    }
    let automatic = automatic.map_or("cpu".to_owned(), |index| index.to_string());
    let header = [
        "--device",
        "what it is",
        "auto takes it for",
        on_cores.map_or("", |_| "billion cell-steps a second"),
    ];
    Answer {
        text: Table::new(&header, rows).to_string(),
        json: json!({ "cpu": Device::Cpu.to_string(), "adapters": listed, "auto": automatic }),
    }
}

fn check(choice: DeviceChoice) -> Result<Answer> {
    let all =
        std::iter::once(DeviceChoice::Cpu).chain((0..adapters().len()).map(DeviceChoice::Index));
    let (mut text, mut results, mut failures) = (String::new(), Vec::new(), Vec::new());
    for choice in if choice == DeviceChoice::Auto { all.collect() } else { vec![choice] } {
        let device = choice.open(&mut Narrator::default())?;
        let checks = workflow::check_device(&device)?;
        let row = |check: &Check| {
            let verdict = if check.passed { "ok" } else { "FAILED" };
            vec![
                check.name.clone(),
                format!("{:.1e}", check.error),
                format!("{:.0e}", check.tolerance),
                verdict.to_owned(),
            ]
        };
        text += &format!(
            "{device}\n{}\n",
            Table::new(&["check", "error", "tolerance", ""], checks.iter().map(row))
        );
        failures.extend(checks.iter().any(|check| !check.passed).then(|| device.to_string()));
        results.push(json!({ "device": device.to_string(), "checks": checks }));
    }
    if !failures.is_empty() {
        say(text);
        return Err(Error::Device(format!(
            "do not trust {}: it differs from the reference",
            failures.join(" or ")
        )));
    }
    Ok(Answer {
        text: text + "Every check passed.",
        json: json!({ "passed": true, "devices": results }),
    })
}
