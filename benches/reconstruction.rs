//! The twin recipe beside its baselines on synthetic engines, as a Markdown table.
//!
//! Each case trains on the first 70% of its rows and is scored on the rest. Arguments pick cases by
//! number. It fails if the recipe is more than 2% behind the better of interpolation and a constant.

#[path = "../tests/common/engines.rs"]
mod engines;

use std::time::Instant;

use cheap2rich::device::Device;
use cheap2rich::koch::Quantity::{self, Pressure as P, Temperature as T};
use cheap2rich::learn::twin;
use cheap2rich::ring::{Field, coverage, score};
use engines::Motion::{self, ChangeOfMode, CounterRotating, Pulsing, Waves};
use engines::{Engine, read, uneven_angles};

/// Motion, quantity, injectors, speed wander, rows a revolution, rows, cells, sensors and noise.
type Case = (Motion, Quantity, bool, f64, usize, usize, usize, usize, f64);

#[rustfmt::skip]
const CASES: [Case; 32] = [
    (Waves(1),        P, false, 0.02,  100, 1500, 100,   3, 0.02),
    (Waves(-1),       T, true,  0.01,  200, 2000, 120,   4, 0.0),
    (Waves(2),        P, true,  0.02,  150, 1500, 100,   4, 0.05),
    (Waves(-2),       T, false, 0.01,   60, 1000, 100,   5, 0.02),
    (Waves(3),        T, false, 0.02,  250, 1500, 150,   6, 0.05),
    (Waves(-3),       P, true,  0.01,  100, 1200, 180,   8, 0.02),
    (Waves(4),        P, false, 0.005,  80, 1200, 200,   7, 0.1),
    (Waves(-4),       T, true,  0.02,  300, 1800, 120,   8, 0.0),
    (Waves(1),        T, false, 0.0,    20,  500, 100,   3, 0.05),
    (Waves(-2),       P, false, 0.03, 2000, 12000, 100,  4, 0.05),
    (Waves(3),        P, true,  0.005,  40,  800, 100,   3, 0.02),
    (Waves(-1),       P, true,  0.02,  500, 4000, 360,   6, 0.1),
    (Waves(2),        T, true,  0.0,   100, 1000, 100,   8, 0.2),
    (Waves(-3),       T, false, 0.01,  800, 5000, 240,   5, 0.01),
    (CounterRotating, P, false, 0.01,  120, 1500, 100,   6, 0.02),
    (Pulsing,         P, false, 0.0,   100, 2000, 100,   8, 0.02),
    (ChangeOfMode,    P, false, 0.01,  100, 1500, 120,   7, 0.05),
    (Waves(1),        T, true,  0.01,  100,  600, 100,  12, 0.05),
    (Waves(-2),       P, true,  0.02,   20,  400, 100,  25, 0.0),
    (Waves(3),        T, true,  0.01,  250,  600, 100,  25, 0.02),
    (Waves(-4),       P, false, 0.01, 2000, 4000, 200,  16, 0.1),
    (Waves(2),        T, false, 0.01,   50,  500, 240,  60, 0.05),
    (Waves(-3),       P, true,  0.02,  100,  500, 360, 180, 0.0),
    (Waves(1),        P, false, 0.01,   30,  400, 360, 180, 0.2),
    (Waves(4),        T, true,  0.005,  20,  400, 200, 100, 0.02),
    (CounterRotating, T, true,  0.02,  200, 1000, 180,  20, 0.05),
    (CounterRotating, P, false, 0.0,    40,  600, 100,   3, 0.0),
    (Pulsing,         T, true,  0.0,    60, 1000, 150,  30, 0.0),
    (Pulsing,         T, false, 0.0,   200, 3000, 100,   3, 0.05),
    (ChangeOfMode,    T, true,  0.01,  150, 1000, 180,  45, 0.02),
    (ChangeOfMode,    P, false, 0.02,   50, 1000, 100,   4, 0.0),
    (Waves(-1),       T, false, 0.02, 1000, 3000, 100,  50, 0.3),
];

fn main() {
    let picked: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    println!(
        "| Case | Engine | Sensors | Cells | Rows a turn | Found | Constant | Interpolation | Kriging | Twin | Gain | Coverage | Seconds |"
    );
    println!("{}|", "|---".repeat(13));
    let (mut sparse_gains, mut behind) = (Vec::new(), Vec::new());
    for (
        number,
        &(motion, quantity, injectors, wander, rows_per_revolution, rows, cells, count, noise),
    ) in CASES.iter().enumerate()
    {
        if !picked.is_empty() && !picked.contains(&number) {
            continue;
        }
        let seed = number as u64;
        let truth =
            Engine { motion, quantity, injectors, wander, rows_per_revolution, rows, cells, seed }
                .truth();
        let sensors = read(&truth, &uneven_angles(count, cells, seed), noise, 0.0, seed);
        let (split, started) = (rows * 7 / 10, Instant::now());
        let options = twin::Options { cells, ..twin::Options::default() };
        let (model, report) =
            twin::train(&sensors.slice_rows(0..split), &options, &Device::Cpu, &mut |_| ())
                .unwrap();
        let seconds = started.elapsed().as_secs_f64();

        let rebuilt = model.reconstruct(&sensors, &Device::Cpu).unwrap();
        let error =
            |field: &Field| score(field, &truth, split..rows).unwrap().rmse / truth.values.std(0.0);
        let [constant, interpolation, kriging, recipe] = [
            &sensors.constant(cells),
            &sensors.interpolate(cells),
            rebuilt.kriging.as_ref().unwrap(),
            &rebuilt.field,
        ]
        .map(error);
        let gain = 100.0 * (1.0 - recipe / kriging);
        let covered = 100.0
            * coverage(
                &rebuilt.field,
                rebuilt.std.as_ref().unwrap(),
                &truth,
                sensors.angles(),
                split..rows,
            )
            .unwrap()
            .unwrap_or(f64::NAN);
        let found = Vec::from_iter(
            report
                .findings
                .families
                .iter()
                .map(|family| format!("{:+}", family.count as f64 * family.frequency.signum())),
        )
        .join(" ");
        println!(
            "| {number} | {motion:?}, {}{} | {count} | {cells} | {rows_per_revolution} | {found} | {constant:.3} | {interpolation:.3} | {kriging:.3} | {recipe:.3} | {gain:.0}% | {covered:.0}% | {seconds:.0} |",
            quantity.name(),
            if injectors { ", injectors" } else { "" },
        );
        sparse_gains.extend((count <= 8).then_some(gain));
        behind.extend((recipe > 1.02 * constant.min(interpolation)).then_some(number));
    }
    sparse_gains.sort_by(f64::total_cmp);
    if let Some(last) = sparse_gains.len().checked_sub(1) {
        let median = 0.5 * (sparse_gains[last / 2] + sparse_gains[last.div_ceil(2)]);
        println!(
            "\nMedian gain over kriging with 3 to 8 sensors: {median:.1}% ({} cases)",
            last + 1
        );
    }
    assert!(behind.is_empty(), "behind the simple answer in cases {behind:?}");
}
