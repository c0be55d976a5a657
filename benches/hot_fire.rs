//! What the gauges' faults cost a reconstruction of synthetic hot fires. Prints a Markdown table.
//!
//! Errors are over the steady rows, as a share of the pressure's standard deviation there. Gauges carry
//! no mean, so each stage's is taken out of the estimate and the truth.

#[path = "../tests/common/engines.rs"]
#[expect(dead_code)]
mod engines;
#[path = "../tests/common/hot_fire.rs"]
#[expect(dead_code)]
mod hot_fire;

use cheap2rich::device::Device;
use cheap2rich::koch::Quantity;
use cheap2rich::learn::twin::{Options, train};
use cheap2rich::ndarray::ArrayView1;
use cheap2rich::ring::{Angles, Sensors};
use hot_fire::{Faults, HotFire, Stage};

/// Each stage's waves, the rows in one wave's revolution, and the gauges' angles.
const CASES: [(&[i32], f64, &str); 6] = [
    (&[2], 100.0, "0,50,170,260"),
    (&[-1], 140.0, "10,95,160,290"),
    (&[3, 2], 120.0, "0,70,150,255"),
    (&[-2, 1], 80.0, "20,130,200,310"),
    (&[-4], 160.0, "0,35,140,230"),
    (&[1, 2, -3], 110.0, "0,60,165,280"),
];

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    // `--bench hot_fire -- FILE.csv` writes the manual's example of 500,000 rows.
    if let Some(path) = words.iter().find(|word| word.contains('.')) {
        let stages = [(2, 2200.0), (3, 2744.0)].map(|(waves, length)| Stage {
            waves,
            opposed: None,
            length,
        });
        let log = HotFire::new(stages.into(), 100.0, 3).read(
            &CASES[0].2.parse().unwrap(),
            Faults { calibration: true, clipping: true, death: Some(0.8) },
        );
        let line = |(time, row): (&f64, ArrayView1<f64>)| {
            format!("{time:.6},{:.5},{:.5},{:.5},{:.5}\n", row[0], row[1], row[2], row[3])
        };
        let lines = String::from_iter(
            log.times().into_iter().flatten().zip(log.readings().rows()).map(line),
        );
        return std::fs::write(path, format!("Time (s),P1,P2,P3,P4\n{lines}")).unwrap();
    }
    println!(
        "| Waves | No faults | Gains, drift and clipping | Ratio | Three gauges from half way | … with every fault | Ratio |"
    );
    println!("{}|", "|---".repeat(7));
    for (seed, (counts, rows_per_revolution, angles)) in
        (0..).zip(CASES).filter(|(seed, _)| words.is_empty() || words.contains(&format!("{seed}")))
    {
        let stages = counts.iter().map(|&waves| Stage {
            waves,
            opposed: None,
            length: 600.0 / counts.len() as f64,
        });
        let (fire, angles) = (
            HotFire::new(stages.collect(), rows_per_revolution, seed),
            angles.parse::<Angles>().unwrap(),
        );
        let error = |log: Sensors| {
            let options = Options { quantity: Some(Quantity::Pressure), ..Options::default() };
            fire.error_of(&train(&log, &options, &Device::Cpu, &mut |_| ()).unwrap().0, &log)
        };
        let pair = |death: Option<f64>| {
            let [clean, faulty] = [
                fire.read_without(&angles, death),
                fire.read(&angles, Faults { calibration: true, clipping: true, death }),
            ]
            .map(error);
            format!("{clean:.3} | {faulty:.3} | {:.2}", faulty / clean)
        };
        println!("| {counts:?} | {} | {} |", pair(None), pair(Some(0.5)));
    }
}
