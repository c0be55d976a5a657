//! Rebuilds a synthetic engine from five wall sensors: `cargo run --release --example train`.

use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::koch::{Params, Quantity, Solver};
use cheap2rich::learn::twin;
use cheap2rich::ring::score;

fn main() -> cheap2rich::Result<()> {
    let device = Device::open(DeviceChoice::Auto)?;
    let engine = Params {
        s: 0.06,
        cells: 400,
        injectors: 20,
        injector_depth: 0.05,
        feed_depth: 0.2,
        save_from: 130.0,
        frames: 799,
        ..Params::default()
    };
    let run = Solver::new(&device).simulate(engine)?;
    let truth = run.field(Quantity::Pressure).expect("every field is saved").regrid(100, 0.0);
    let sensors = truth.sample(&"0,50,130,215,280".parse()?);

    let (model, report) =
        twin::train(&sensors.slice_rows(0..600), &twin::Options::default(), &device, &mut |_| ())?;
    println!("found {:?}", report.findings.families);
    let rebuilt = model.reconstruct(&sensors, &device)?;
    println!("RMSE on unseen rows: {:.4}", score(&rebuilt.field, &truth, 600..800)?.rmse);

    // The same model, as the readings arrive.
    let mut stream = model.stream(0)?;
    for readings in sensors.readings().rows().into_iter().take(3) {
        if let Some(ring) = stream.push(&readings.to_vec())? {
            println!("pressure at 90°: {:.3} ± {:.3}", ring.field[25], ring.std[25]);
        }
    }
    Ok(())
}
