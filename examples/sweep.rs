//! Maps the regimes along the mixing rate: `cargo run --release --example sweep`.

use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::koch::{Params, Solver, Sweep};

fn main() -> cheap2rich::Result<()> {
    let device = Device::open(DeviceChoice::Auto)?;
    let sweep = Sweep::grid(Params::default(), vec!["s=0.03:0.09:13".parse()?])?;
    sweep.run(&mut Solver::new(&device), |batch| {
        for run in batch.into_iter().map(|point| point.run) {
            match run.summary {
                Some(found) => println!(
                    "s = {:.3}: {}, {} waves at {:.3}",
                    run.params.s,
                    found.regime.name(),
                    found.wave_count,
                    found.wave_speed
                ),
                None => println!("s = {:.3}: {}", run.params.s, run.status.name()),
            }
        }
        Ok(())
    })
}
