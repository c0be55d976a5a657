//! Training and reconstruction on synthetic hot fires. `benches/hot_fire.rs` has the full suite.

use std::sync::LazyLock;

use cheap2rich::analysis::{self, Direction, Hints};
use cheap2rich::device::Device;
use cheap2rich::gauges::{Calibration, Trust};
use cheap2rich::io::{self, Output, Source};
use cheap2rich::koch::Quantity;
use cheap2rich::learn::twin::{self, Options};
use cheap2rich::learn::{Model, Request};
use cheap2rich::ndarray::{Array2, Axis, s};
use cheap2rich::ring::{Angles, Sensors};
use rand::prelude::*;

use crate::hot_fire::{Faults, HotFire, Stage};
use crate::support::Shell;

fn angles() -> Angles {
    "0,50,170,260".parse().unwrap()
}

fn firing(counts: &[i32], rows_per_revolution: f64) -> HotFire {
    HotFire::new(
        counts.iter().map(|&waves| Stage { waves, opposed: None, length: 150.0 }).collect(),
        rows_per_revolution,
        7,
    )
}

fn train(log: &Sensors, calibration: Calibration) -> Model {
    let options = Options {
        quantity: Some(Quantity::Pressure),
        effort: 0.1,
        calibration,
        ..Options::default()
    };
    twin::train(log, &options, &Device::Cpu, &mut |_| ()).unwrap().0
}

/// Two waves and then three, read by gauges with every fault, and a model trained on all of it.
static RIG: LazyLock<(HotFire, Sensors, Model)> = LazyLock::new(|| {
    let fire = firing(&[2, 3], 100.0);
    let log = fire.read(&angles(), Faults { calibration: true, clipping: true, death: Some(0.75) });
    let model = train(&log, Calibration::default());
    (fire, log, model)
});

#[test]
fn the_gauges_faults_are_found_and_cost_little() {
    let (fire, log, model) = &*RIG;
    let conditioning = model.training().conditioning.unwrap();
    for (sensor, (gauge, gain)) in conditioning.gauges.iter().zip(fire.gains(4)).enumerate() {
        assert!((gauge.gain / gain - 1.0).abs() < 0.04, "{gauge:?}");
        assert_eq!(gauge.rails.map(|rail| rail.is_some()), [false, sensor % 2 == 0]);
        assert_eq!(
            gauge.died_at.map(|row| row.abs_diff(log.rows() * 3 / 4) < 300),
            (sensor == 1).then_some(true),
            "{gauge:?}"
        );
    }
    assert!(conditioning.level.is_some());

    let clean = fire.read_without(&angles(), Some(0.75));
    let faultless = train(&clean, Calibration::default());
    let untouched = faultless.training().conditioning.unwrap();
    assert!(
        untouched.level.is_none()
            && untouched.gauges.iter().all(|gauge| (gauge.gain, gauge.offset) == (1.0, 0.0))
    );
    let (error, least) = (fire.error_of(model, log), fire.error_of(&faultless, &clean));
    println!("error {error:.3}, and {least:.3} without the faults");
    assert!(error < 1.15 * least && least < 0.45);
}

#[test]
fn rows_unlike_the_training_are_flagged_and_get_wider_bars() {
    let (fire, log, model) = &*RIG;
    let flagged = |log: &Sensors, rows| {
        let rebuilt = model
            .reconstruct_part(log, &Request { rows, stride: 11, look_ahead: 0 }, &Device::Cpu)
            .unwrap();
        let share = rebuilt.unfamiliar.iter().filter(|&&flag| flag).count() as f64
            / rebuilt.unfamiliar.len() as f64;
        (
            share,
            rebuilt.std.unwrap().values.mean().unwrap(),
            rebuilt.field.values.std_axis(Axis(1), 0.0).mean().unwrap(),
        )
    };
    let [first, second] = [0, 1].map(|stage| flagged(log, fire.rows_of(stage)));
    assert!(first.0 < 0.05 && second.0 < 0.05, "{first:?}, {second:?}");
    let quiet = flagged(log, 500..2400);
    assert!(
        quiet.0 > 0.95 && quiet.1 > 1.3 * first.1 && quiet.2 < 0.15 * first.2,
        "{quiet:?}, {first:?}"
    );
    let other = firing(&[-1], 100.0);
    let unseen = flagged(
        &other.read(&angles(), Faults { calibration: true, ..Faults::default() }),
        other.rows_of(0),
    );
    assert!(unseen.0 > 0.9 && unseen.1 > 1.5 * first.1, "{unseen:?}, {first:?}");
}

#[test]
fn mending_is_causal_and_a_part_equals_the_whole() {
    let (_, log, model) = &*RIG;
    let whole = model.reconstruct(&log.slice_rows(0..5000), &Device::Cpu).unwrap();
    let part = model
        .reconstruct_part(
            log,
            &Request { rows: 3000..5000, stride: 37, look_ahead: 0 },
            &Device::Cpu,
        )
        .unwrap();
    let gap = &part.field.values - &whole.field.values.slice(s![3000..;37, ..]);
    assert!(gap.iter().all(|gap| gap.abs() < 1e-5));
    assert_eq!(part.field.times().unwrap()[1], 3037e-6);
}

#[test]
fn the_users_own_calibration_gives_back_the_true_readings() {
    let clean = firing(&[2], 100.0).read(&angles(), Faults::default());
    let (gains, offsets, delays) = ([2.0, -0.5, 1.0, 30.0], [1.0, 0.0, -7.0, 100.0], [0, 3, 1, -2]);
    let late = |(row, gauge): (usize, usize)| {
        let then = row.saturating_add_signed(-delays[gauge]).min(clean.rows() - 1);
        gains[gauge] * clean.readings()[[then, gauge]] + offsets[gauge]
    };
    let mut log =
        Sensors::new(Array2::from_shape_fn(clean.readings().dim(), late), angles()).unwrap();
    log = log.with_times(clean.times().unwrap().to_vec()).unwrap();
    let known = Calibration {
        gains: gains.into(),
        offsets: offsets.into(),
        delays: delays.map(|rows| rows as f64 * 1e-6).into(),
        trust: Trust::Auto,
    };
    let rebuilt = train(&log, known)
        .reconstruct_part(
            &log,
            &Request { rows: 9000..usize::MAX, stride: 101, look_ahead: 2 },
            &Device::Cpu,
        )
        .unwrap();
    let gap = rebuilt.sensors.readings() - &clean.readings().slice(s![9000..;101, ..]);
    assert!(gap.iter().all(|gap| gap.abs() < 1e-9));
}

#[test]
fn video_is_rebuilt_behind_its_mask_and_without_its_shading() {
    let fire = firing(&[-2], 21.0);
    let frames = crate::analysis::video(&fire);
    let model = train(&frames, Calibration::default());
    let request = Request { rows: 1000..3500, stride: 3, look_ahead: 0 };
    let rebuilt = model.reconstruct_part(&frames, &request, &Device::Cpu).unwrap().field.values;
    let truth = fire.truth(&Vec::from_iter(request.chosen(frames.rows())), 100).values;
    // The brightness that is common to all angles is the video's unit.
    let errors = &rebuilt * (truth.std(0.0) / rebuilt.std(0.0)) - &truth;
    let [all, masked] = [errors.std(0.0), errors.slice(s![.., 23..30]).std(0.0)]
        .map(|error| error / truth.std(0.0));
    let shading = rebuilt.mean_axis(Axis(0)).unwrap().std(0.0) / rebuilt.std(0.0);
    println!("video: error {all:.3}, {masked:.3} behind the mask; shading {shading:.3}");
    assert!(all < 0.35 && masked < 0.6 && shading < 0.1);
}

#[test]
fn a_raw_log_becomes_a_report() {
    let (shell, (fire, log, model)) = (Shell::new(), &*RIG);
    let line = |(row, readings): (usize, _)| {
        format!(
            "{row};{}\n",
            Vec::from_iter(
                <&[f64]>::into_iter(readings)
                    .map(|reading| format!("{reading:.5}").replace('.', ","))
            )
            .join(";")
        )
    };
    let rows = log.readings().as_slice().unwrap().chunks(4).enumerate();
    std::fs::write(
        shell.path("<b>&.csv"),
        format!(
            "Hot fire 12\nTime;P1;P2;P3;<i>P4\nus;bar;bar;bar;bar\n{}",
            String::from_iter(rows.map(line))
        ),
    )
    .unwrap();
    let found = shell.json(
        "analyze <b>&.csv --angles 0,50,170,260 --diameter 76mm --cj-speed 2400 --out <b>waves.h5",
    );
    let mode = found["modes"].as_array().unwrap().iter().find(|mode| mode["count"] == 2).unwrap();
    assert!((mode["frequency"].as_f64().unwrap() / (1e6 * fire.frequency(0)) - 1.0).abs() < 0.005);
    assert!((mode["cj_share"].as_f64().unwrap() - 0.835).abs() < 0.03);
    shell.assert_refuses("analyze <b>&.csv --angles 0,50,170", "--columns from P1, P2");

    io::write_model(&Output::new(shell.path("model.c2r")).unwrap(), model).unwrap();
    let made = shell
        .json("reconstruct model.c2r <b>&.csv --from 0.01 --to 0.012 --stride 4 --out ring.h5");
    assert_eq!(
        (made["rows"].as_u64(), Source::new(shell.path("ring.h5")).read_field().unwrap().rows()),
        (Some(501), 501)
    );
    let files = shell.json(
        "report <b>waves.h5 ring.h5 model.c2r --figures figures --format svg --out report.html",
    );
    let page = std::fs::read_to_string(shell.path("report.html")).unwrap();
    assert_eq!(
        page.matches("<img src=\"data:image/svg+xml").count() + 1,
        files["files"].as_array().unwrap().len()
    );
    assert!(
        page.contains("&lt;b&gt;waves.h5")
            && !page.contains("<b>")
            && page.contains("change of mode")
            && page.contains("gain removed")
    );
}

/// Sawtooth waves on a level of 400, after some quiet rows at 100. They go round in `revolution` rows.
fn sawtooth(angles: &Angles, count: f64, revolution: f64, quiet: usize) -> Array2<f64> {
    let mut rng = StdRng::seed_from_u64(5);
    Array2::from_shape_fn((12_000, angles.count()), |(row, gauge)| {
        let phase =
            (count * (row as f64 / revolution - angles.degrees()[gauge] / 360.0)).rem_euclid(1.0);
        let wave = (phase / 0.04).min(((0.04 - phase) / 0.22).exp());
        rng.random_range(-20.0..20.0) + if row < quiet { 100.0 } else { 400.0 + 1000.0 * wave }
    })
}

#[test]
fn glitches_are_missing_and_a_quiet_engine_is_flat() {
    let mut readings = sawtooth(&angles(), 2.0, 163.7, 2000);
    for (row, glitch) in [(2500, 5e4), (6000, 9.9e37), (9000, -9999.0)] {
        readings[[row, 1]] = glitch;
    }
    let log = Sensors::new(readings, angles()).unwrap();
    let model = train(&log, Calibration::default());
    let gauge = &model.training().conditioning.unwrap().gauges[1];
    assert_eq!((gauge.glitches, gauge.died_at, gauge.gain), (3, None, 1.0));
    let rebuilt = model.reconstruct(&log.slice_rows(0..6100), &Device::Cpu).unwrap().field.values;
    assert!(rebuilt.slice(s![500..2000, ..]).iter().all(|value| (value - 100.0).abs() < 60.0));
    assert!(rebuilt.slice(s![5900.., ..]).iter().all(|value| (200.0..1700.0).contains(value)));
}

#[test]
fn peaks_that_every_gauge_clipped_get_wide_error_bars() {
    let log =
        Sensors::new(sawtooth(&angles(), 2.0, 163.7, 0).mapv(|value| value.min(900.0)), angles())
            .unwrap();
    let rebuilt = train(&log, Calibration::default()).reconstruct(&log, &Device::Cpu).unwrap();
    let truth = sawtooth(&Angles::uniform(100).unwrap(), 2.0, 163.7, 0);
    let (misses, bars) = ((&rebuilt.field.values - &truth).abs(), rebuilt.std.unwrap().values);
    let peaks = Vec::from_iter(truth.indexed_iter().filter(|(_, value)| **value > 900.0));
    assert!(
        peaks.iter().map(|(at, _)| rebuilt.field.values[*at]).sum::<f64>()
            > 870.0 * peaks.len() as f64
    );
    let covered = peaks.iter().filter(|(at, _)| misses[*at] < 1.645 * bars[*at]).count();
    assert!(covered as f64 > 0.75 * peaks.len() as f64, "{covered} of {}", peaks.len());
}

#[test]
fn training_names_and_settles_what_the_frame_rate_leaves_open() {
    let log = Sensors::new(sawtooth(&angles(), 2.0, 3.279, 0), angles()).unwrap();
    let report = |direction| {
        let options =
            Options { effort: 0.01, hints: Hints { count: None, direction }, ..Options::default() };
        twin::train(&log, &options, &Device::Cpu, &mut |_| ()).unwrap().1
    };
    let is_true = |frequency: f64| (frequency * 3.279 - 1.0).abs() < 0.005;
    assert!(report(None).frame_rate_aliases.iter().any(|alias| is_true(alias.frequency)));
    assert!(is_true(report(Some(Direction::Positive)).findings.families[0].frequency));
}

#[test]
fn a_masks_dark_noise_is_left_out() {
    let (pixels, mut rng) = (Angles::uniform(60).unwrap(), StdRng::seed_from_u64(6));
    let mut frames =
        (sawtooth(&pixels, 3.0, 19.23, 400).slice(s![..4000, ..]).to_owned() / 7.0).round();
    frames
        .slice_mut(s![.., 10..17])
        .mapv_inplace(|_| rng.sample(rand_distr::Poisson::new(4.0).unwrap()));
    let log = Sensors::new(frames, pixels).unwrap();
    let found = analysis::analyze(&log, &Default::default()).unwrap();
    assert!(
        found.events[0].event == "ignition" && found.events[0].row.abs_diff(400) < 30,
        "{:?}",
        found.events
    );
    let options = Options { effort: 0.01, ..Options::default() };
    let (_, report) = twin::train(&log, &options, &Device::Cpu, &mut |_| ()).unwrap();
    assert_eq!(report.dead_sensors, Vec::from_iter(10..17));
}

#[test]
fn many_waves_are_counted_from_four_gauges() {
    let found = |count| {
        let log = Sensors::new(sawtooth(&angles(), count, 333.3, 0), angles()).unwrap();
        analysis::analyze(&log, &Default::default()).unwrap().modes[0].count
    };
    assert_eq!([8.0, 9.0].map(found), [8, 9]);
}

#[test]
fn a_later_logs_columns_are_found_by_name() {
    let (shell, readings) = (Shell::new(), sawtooth(&angles(), 2.0, 163.7, 0));
    for (name, order) in [("first.csv", &[0, 1, 2, 3][..]), ("later.csv", &[2, 0, 3, 1])] {
        let line = |cell: &dyn Fn(usize) -> String| {
            Vec::from_iter(order.iter().map(|&gauge| cell(gauge))).join(",") + "\n"
        };
        let rows = (0..1500).map(|row| line(&|gauge| readings[[row, gauge]].to_string()));
        std::fs::write(
            shell.path(name),
            line(&|gauge| format!("P{gauge}")) + &String::from_iter(rows),
        )
        .unwrap();
    }
    shell.json("train first.csv --angles 0,50,170,260 --effort 0.01 --out model.c2r");
    let [first, later] = ["first", "later"].map(|name| {
        shell.json(&format!("reconstruct model.c2r {name}.csv --out {name}.npy"));
        std::fs::read(shell.path(&format!("{name}.npy"))).unwrap()
    });
    assert!(first == later);
    let text = std::fs::read_to_string(shell.path("later.csv")).unwrap();
    std::fs::write(
        shell.path("typed.csv"),
        text.replacen("P2,P0,P3,P1", "p2 (bar),p0 (bar),p3 (bar),p1 (bar)", 1),
    )
    .unwrap();
    shell.json("reconstruct model.c2r typed.csv --out typed.npy");
    assert!(std::fs::read(shell.path("typed.npy")).unwrap() == first);
    std::fs::write(shell.path("part.csv"), text.replacen("P3", "P3b", 1)).unwrap();
    shell.assert_refuses("reconstruct model.c2r part.csv --out x.npy", "no single column \"P3\"");
    shell.json("reconstruct model.c2r part.csv --columns P0,P1,P2,P3b --out part.npy");
    shell.assert_refuses(
        "reconstruct model.c2r later.csv --columns 0,1,2,3 --out x.npy",
        "not in the order",
    );
}

#[test]
fn an_overflow_on_every_gauge_is_no_peak() {
    let mut readings = sawtooth(&angles(), 2.0, 163.7, 0);
    readings.slice_mut(s![5000..5012, ..]).fill(9.9e37);
    readings.slice_mut(s![7000..7006, 2]).fill(-9999.0);
    let log = Sensors::new(readings, angles()).unwrap();
    let rebuilt = train(&log, Calibration::default()).reconstruct(&log, &Device::Cpu).unwrap();
    assert!(
        rebuilt
            .field
            .values
            .slice(s![1000.., ..])
            .iter()
            .all(|value| (0.0..2000.0).contains(value))
    );
}

#[test]
fn a_drift_that_all_gauges_share_is_not_unfamiliar() {
    let ramp = Array2::from_shape_fn((12_000, 1), |(row, _)| 0.6 * row as f64);
    let log = Sensors::new(sawtooth(&angles(), 2.0, 163.7, 0) + &ramp, angles()).unwrap();
    let rebuilt = train(&log, Calibration::default()).reconstruct(&log, &Device::Cpu).unwrap();
    assert!(rebuilt.unfamiliar.iter().filter(|&&flag| flag).count() < 600);
    let errors =
        rebuilt.field.values - sawtooth(&Angles::uniform(100).unwrap(), 2.0, 163.7, 0) - ramp;
    let error = errors.slice(s![1000.., ..]).std_axis(Axis(1), 0.0).mean().unwrap();
    assert!(error < 80.0, "{error}, where the waves rms by 260");
}

#[test]
fn rows_in_step_with_the_waves_do_not_make_good_gauges_look_unequal() {
    let log = Sensors::new(sawtooth(&angles(), 2.0, 20.0, 0), angles()).unwrap();
    let found = analysis::analyze(&log, &Default::default()).unwrap();
    let corrected =
        cheap2rich::gauges::Conditioning::estimate(&log, Some(&found), &Calibration::default())
            .unwrap();
    assert!(
        corrected.gauges.iter().all(|gauge| (gauge.gain, gauge.offset) == (1.0, 0.0)),
        "{corrected:?}"
    );
}

#[test]
fn a_burst_of_wild_readings_is_soon_forgotten_and_rows_before_any_are_flagged() {
    let readings = sawtooth(&angles(), 2.0, 163.7, 0).slice(s![..5000, ..]).to_owned();
    let log = |edit: &dyn Fn(&mut Array2<f64>)| {
        let mut readings = readings.clone();
        edit(&mut readings);
        Sensors::new(readings, angles()).unwrap()
    };
    let model = train(&log(&|_| ()), Calibration::default());
    let truth = sawtooth(&Angles::uniform(100).unwrap(), 2.0, 163.7, 0);
    let misses = |log: &Sensors, rows: std::ops::Range<usize>| {
        let rebuilt = model
            .reconstruct_part(
                log,
                &Request { rows: rows.clone(), ..Request::default() },
                &Device::Cpu,
            )
            .unwrap();
        (&rebuilt.field.values - &truth.slice(s![rows, ..]), rebuilt)
    };
    let usual = misses(&log(&|_| ()), 2410..3400).0.std(0.0);
    for (first, gauges) in [(1996, 1..2), (1000, 1..2), (1900, 0..4)] {
        let burst =
            log(&|readings| readings.slice_mut(s![first..2000, gauges.clone()]).fill(-9999.0));
        let (misses, rebuilt) = misses(&burst, 2410..3400);
        assert!(
            misses.std(0.0) < 1.05 * usual && !rebuilt.unfamiliar.contains(&true),
            "{first}: {} against {usual}",
            misses.std(0.0)
        );
    }
    let (misses, rebuilt) =
        misses(&log(&|readings| readings.slice_mut(s![..1000, ..]).fill(f64::NAN)), 0..1000);
    let covered = misses
        .iter()
        .zip(&rebuilt.std.unwrap().values)
        .filter(|(miss, bar)| miss.abs() < 1.645 * *bar)
        .count();
    assert!(
        (85_000..95_000).contains(&covered) && !rebuilt.unfamiliar.contains(&false),
        "{covered}"
    );
    assert!(model.reconstruct(&log(&|readings| readings.fill(f64::NAN)), &Device::Cpu).is_err());
}
