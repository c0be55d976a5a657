//! The twin recipe's cost for each row, with 25 sensors and 100 cells.

use std::f64::consts::TAU;

use cheap2rich::device::Device;
use cheap2rich::learn::twin;
use cheap2rich::ndarray::Array2;
use cheap2rich::ring::{Angles, Field};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use rand::prelude::*;

const ROWS: usize = 4000;

fn inference(criterion: &mut Criterion) {
    // Three waves, and fine structure that drifts through them.
    let mut rng = StdRng::seed_from_u64(0);
    let mut fine = [0.0; 100];
    let field = Field::new(Array2::from_shape_fn((ROWS, 100), |(row, cell)| {
        let place = (cell + row / 2) % 100;
        fine[place] = 0.9 * fine[place] + rng.random_range(-0.4..0.4);
        (3.0 * TAU * (cell as f64 / 100.0 - row as f64 / 270.0)).sin().exp() + fine[place]
    }));
    let sensors = field.sample(&Angles::uniform(25).unwrap());
    let options = twin::Options { effort: 0.05, ..twin::Options::default() };
    let (model, _) =
        twin::train(&sensors.slice_rows(0..400), &options, &Device::Cpu, &mut |_| ()).unwrap();

    for look_ahead in [0, 12] {
        let mut stream = model.stream(look_ahead).unwrap();
        let mut rows = sensors
            .readings()
            .rows()
            .into_iter()
            .map(|row| row.to_vec())
            .collect::<Vec<_>>()
            .into_iter()
            .cycle();
        criterion.bench_function(
            &format!("a streamed row, looking {look_ahead} ahead"),
            |bencher| {
                bencher.iter(|| stream.push(&rows.next().unwrap()).unwrap());
            },
        );
    }
    let mut group = criterion.benchmark_group("rows");
    group.sample_size(10).throughput(Throughput::Elements(ROWS as u64));
    group.bench_function("in a batch", |bencher| {
        bencher.iter(|| model.reconstruct(&sensors, &Device::Cpu).unwrap())
    });
}

criterion_group!(benches, inference);
criterion_main!(benches);
