//! The GPU dispatches in one step of each stage of training, and the GPU memory that training takes.
//! Neither depends on the adapter, so a software one will do. Prints a Markdown table.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::koch::{Quantity, Solver};
use cheap2rich::learn::{Progress, koch_prior, paper, twin};
use cheap2rich::ring::Angles;

/// wgpu traces each dispatch that it records, whether it is ours or burn's.
struct Counter(AtomicUsize);

static DISPATCHES: Counter = Counter(AtomicUsize::new(0));

impl log::Log for Counter {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target() == "wgpu_core::command::compute"
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata())
            && record.args().to_string().starts_with("ComputePass::dispatch")
        {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn flush(&self) {}
}

fn main() {
    log::set_logger(&DISPATCHES).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    let device = Device::open(DeviceChoice::Gpu).unwrap();
    let prior = koch_prior(&mut Solver::new(&Device::Cpu), Quantity::Temperature, 3, 100).unwrap();
    let sensors = prior.rotated(0.004).slice_rows(0..200).sample(&Angles::uniform(25).unwrap());

    // A round ends by reading its loss back, so all of its dispatches have then been recorded.
    let (mut rounds, mut last) = (BTreeMap::new(), 0);
    let mut count = |Progress { stage, .. }| {
        let now = DISPATCHES.0.load(Ordering::Relaxed);
        rounds.insert(
            stage,
            (now - std::mem::replace(&mut last, now), device.memory_held().unwrap_or(0)),
        );
    };
    let options = paper::Options { epochs: [2, 2, 3, 0], ..paper::Options::default() };
    paper::train(&sensors, &prior, &options, &device, &mut count).unwrap();
    twin::train(
        &sensors,
        &twin::Options { effort: 0.02, ..twin::Options::default() },
        &device,
        &mut count,
    )
    .unwrap();

    println!("{device}\n\n| Stage | Dispatches a step | GPU memory, MB |\n|---|---|---|");
    // 176 windows make six batches, and a round of the twin recipe is 100 steps of each of two networks.
    for (stage, steps) in [("SHRED", 6), ("GAN", 6), ("HF", 6), ("networks", 200)] {
        let (dispatches, bytes) = rounds[stage];
        println!("| {stage} | {} | {} |", dispatches / steps, bytes >> 20);
    }
}
