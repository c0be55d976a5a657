//! The solver's cost for each cell-step. `CHEAP2RICH_DEVICE` picks the device; the default is `auto`.

use cheap2rich::device::Device;
use cheap2rich::koch::{Case, Params, Quantity, Solver};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

/// Short runs that still reach burning, of about the same total work at every size.
fn cases(runs: usize, cells: usize) -> Vec<Case> {
    let steps = (4e7 / (runs * cells) as f64).clamp(100.0, 20_000.0);
    let t_end = 0.0002 * steps;
    let params = |run| Params {
        s: 0.03 + 0.06 * run as f64 / runs as f64,
        cells,
        t_end,
        dt: Some(0.0002),
        spark_start: 0.0,
        on_time: 0.0,
        frames: steps as usize / 20,
        ..Params::paper()
    };
    (0..runs).map(|run| params(run).into()).collect()
}

fn solver(criterion: &mut Criterion) {
    let choice =
        std::env::var("CHEAP2RICH_DEVICE").map_or(Ok(Default::default()), |choice| choice.parse());
    let device = Device::open(choice.unwrap()).unwrap();
    let mut solver = Solver::new(&device);
    let mut group = criterion.benchmark_group(format!("cell-steps on {device}"));
    group.sample_size(10);
    for (runs, cells) in [
        (1, 100),
        (64, 100),
        (4096, 100),
        (65_536, 100),
        (64, 137),
        (64, 1000),
        (1, 4800),
        (64, 4800),
    ] {
        let cases = cases(runs, cells);
        let steps: u64 = solver.solve(&cases, &[]).unwrap().iter().map(|run| run.steps).sum();
        group.throughput(Throughput::Elements(steps * cells as u64));
        for (label, save) in [("", &[][..]), (", saving temperature", &[Quantity::Temperature])] {
            group.bench_function(format!("{runs} × {cells} cells{label}"), |bencher| {
                bencher.iter(|| solver.solve(&cases, save).unwrap())
            });
        }
    }
}

criterion_group!(benches, solver);
criterion_main!(benches);
