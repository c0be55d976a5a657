//! Rebuilds a synthetic engine from its sensors: `cargo run --release --example train`.

use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::koch::{Params, Quantity, Solver};
use cheap2rich::learn::{koch_prior, paper};
use cheap2rich::ring::{Angles, score};

fn main() -> cheap2rich::Result<()> {
    let device = Device::open(DeviceChoice::Auto)?;
    let mut solver = Solver::new(&device);

    // The engine has a finer grid than the prior, and injectors that the prior lacks.
    let engine = Params {
        cells: 400,
        injectors: 20,
        feed_depth: 0.5,
        save_from: 170.0,
        frames: 249,
        ..Params::default()
    };
    let run = solver.simulate(engine)?;
    let truth = run
        .field(Quantity::Temperature)
        .expect("every field is saved")
        .in_waves_frame()?
        .regrid(100, 0.0);
    let sensors = truth.sample(&Angles::uniform(25)?);

    let prior = koch_prior(&mut solver, 3, 100)?;
    let (model, _) = paper::train(
        &sensors.slice_rows(0..200),
        &prior,
        &paper::Options::default(),
        &device,
        &mut |_| (),
    )?;
    let rebuilt = model.reconstruct(&sensors, &device)?;
    println!("RMSE on unseen rows: {:.4}", score(&rebuilt.field, &truth, 200..250)?.rmse);
    Ok(())
}
