//! `analyze` on synthetic hot fires.

use std::f64::consts::TAU;

use cheap2rich::analysis::{Alias, Analysis, Direction, Hints, Options, Phase, Stretch, analyze};
use cheap2rich::koch::{Params, Precision, Quantity, Solver};
use cheap2rich::ndarray::{Array2, s};
use cheap2rich::ring::{Angles, Sensors};
use rand::prelude::*;

use crate::hot_fire::{Faults, HotFire, Stage};
use crate::scoring::likeness;

const ALL_FAULTS: Faults = Faults { calibration: true, clipping: true, death: None };

fn stage(waves: i32, length: f64) -> Stage {
    Stage { waves, opposed: None, length }
}

fn stretch_at(analysis: &Analysis, row: usize) -> &Stretch {
    analysis.timeline.iter().find(|stretch| stretch.rows.contains(&row)).unwrap()
}

fn signed(waves: Alias) -> i32 {
    waves.count as i32 * waves.frequency.signum() as i32
}

/// Whether no other count up to 8 gives these gauges nearly the same phases.
fn is_identifiable(waves: i32, degrees: &[f64]) -> bool {
    (-8..=8).all(|other| other == waves || other == 0 || likeness(degrees, other - waves) < 0.99)
}

/// Two modes, at random: their counts and directions, the rate, the gauges' places, and their faults.
#[test]
fn the_waves_and_their_change_are_found_in_a_hundred_firings() {
    let (mut identifiable, mut right, mut others, mut named) = (0, 0, 0, 0);
    let (mut worst_frequency, mut worst_change, mut worst_ignition) = (0f64, 0f64, 0f64);
    let first_seed = std::env::var("HOT_FIRE_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first_seed.. {
        let mut rng = StdRng::seed_from_u64(seed);
        let counts: [i32; 2] = [-4, -3, -2, -1, 1, 2, 3, 4].sample_array(&mut rng).unwrap();
        let stages = counts.map(|waves| stage(waves, rng.random_range(80.0..200.0)));
        let fire = HotFire::new(stages.into(), rng.random_range(50.0..160.0), seed);
        let mut degrees: Vec<f64> = (0..4)
            .map(|gauge| {
                90.0 * f64::from(gauge)
                    + if seed % 5 == 0 { 0.0 } else { rng.random_range(0.0..80.0) }
            })
            .collect();
        let death = rng.random_bool(0.3).then(|| rng.random_range(0.2..0.9));
        let found = analyze(
            &fire.read(&Angles::new(degrees.clone()).unwrap(), Faults { death, ..ALL_FAULTS }),
            &Options::default(),
        )
        .unwrap();

        let (mut is_right, mut is_named, mut can_tell) = (true, true, true);
        for (index, waves) in counts.into_iter().enumerate() {
            let rows = fire.rows_of(index);
            if death.is_some_and(|death| death * (fire.rows() as f64) < rows.start as f64)
                && degrees.len() == 4
            {
                degrees.remove(1);
            }
            let stretch = stretch_at(&found, (rows.start + rows.end) / 2);
            let mode = &found.modes[stretch.modes[0]];
            can_tell &= is_identifiable(waves, &degrees);
            is_right &= signed(mode.waves()) == waves && stretch.modes.len() == 1;
            let readings = || mode.aliases.iter().copied().chain([mode.waves()]).map(signed);
            // Harmonics may settle a near alias, but never an exact one.
            is_named &=
                readings().any(|reading| reading == waves) && (mode.ambiguous || seed % 5 != 0);
            if signed(mode.waves()) == waves && stretch.rows.len() < rows.len() * 5 / 4 {
                worst_frequency = worst_frequency
                    .max((1e-6 * stretch.frequencies[0] / fire.frequency(index) - 1.0).abs());
            }
        }
        let revolutions_off = |event: &str, row: usize| {
            let marked: Vec<_> =
                found.events.iter().filter(|marked| marked.event == event).collect();
            if let [only] = marked[..] {
                only.row.abs_diff(row) as f64 / fire.rows_per_revolution
            } else {
                f64::INFINITY
            }
        };
        let change = revolutions_off("change_of_mode", fire.edges()[2]);
        worst_ignition = worst_ignition
            .max(revolutions_off("ignition", fire.edges()[0]))
            .max(revolutions_off("shutdown", fire.edges()[3]));
        assert!(worst_ignition < 5.0, "seed {seed}: {:?}, {:?}", fire.edges(), found.timeline);
        assert!(change < 5.0 || !can_tell, "seed {seed}: {counts:?}, {:?}", found.timeline);
        if can_tell {
            (identifiable, right, worst_change) =
                (identifiable + 1, right + usize::from(is_right), worst_change.max(change));
        } else {
            (others, named) = (others + 1, named + usize::from(is_named));
        }
        if identifiable == 100 {
            break;
        }
    }
    println!(
        "right in {right} of 100; ambiguity named in {named} of {others}; frequency within {:.3}%; change of mode within {worst_change:.2} revolutions; ignition and shutdown within {worst_ignition:.2}",
        100.0 * worst_frequency
    );
    assert!(right == 100 && named == others && others >= 20);
    assert!(worst_frequency < 0.0025 && worst_change < 0.8);
}

#[test]
fn opposed_waves_are_two_families() {
    for (waves, opposed) in [(2, -2), (-1, 1), (3, -2), (-2, 1), (1, -3)] {
        let fire =
            HotFire::new(vec![Stage { waves, opposed: Some(opposed), length: 150.0 }], 90.0, 3);
        let found = analyze(
            &fire.read(&"0,50,130,215,280".parse().unwrap(), ALL_FAULTS),
            &Options::default(),
        )
        .unwrap();
        let mut counts: Vec<_> = found.modes.iter().map(|mode| signed(mode.waves())).collect();
        counts.sort_by_key(|&count| count != waves);
        assert_eq!(counts, [waves, opposed], "{:?}", found.timeline);
    }
}

#[test]
fn four_even_gauges_are_settled_by_a_hint_or_by_the_speed() {
    let fire = HotFire::new(vec![stage(3, 100.0)], 100.0, 4);
    let sensors = fire.read(&"uniform:4".parse().unwrap(), ALL_FAULTS);
    let mode = |options: Options| analyze(&sensors, &options).unwrap().modes.remove(0);
    let open = mode(Options::default());
    let readings = Vec::from_iter(open.aliases.iter().copied().chain([open.waves()]).map(signed));
    assert!(open.ambiguous && readings.contains(&-1) && readings.contains(&3), "{open:?}");
    let by_count =
        mode(Options { hints: Hints { count: Some(3), direction: None }, ..Options::default() });
    assert!(
        !by_count.ambiguous && (1e-6 * by_count.frequency / fire.frequency(0) - 1.0).abs() < 0.005
    );
    assert_eq!(
        signed(
            mode(Options {
                hints: Hints { count: None, direction: Some(Direction::Positive) },
                ..Options::default()
            })
            .waves()
        ),
        3
    );
    // One wave would run at 5,300 m/s.
    let by_speed =
        mode(Options { diameter: Some(0.076), cj_speed: Some(2400.0), ..Options::default() });
    assert_eq!(signed(by_speed.waves()), 3);
    assert!(
        (by_speed.speed.unwrap() / (0.5 * TAU * 0.076 * 1e6 * fire.frequency(0)) - 1.0).abs()
            < 0.005
    );
    let peak =
        (0..64).max_by(|&a, &b| by_speed.profile[a].total_cmp(&by_speed.profile[b])).unwrap();
    assert!((16..22).contains(&peak), "the front rises to its peak a quarter of the way along");
}

/// Video: 180 angles, uneven brightness, a masked sector, and few frames to a wave.
pub fn video(fire: &HotFire) -> Sensors {
    let clean = fire.read(&Angles::uniform(180).unwrap(), Faults::default());
    let brightness = Array2::from_shape_fn((1, 180), |(_, cell)| {
        1.0 + 0.5 * (TAU * cell as f64 / 180.0).sin() + 0.1 * (cell as f64).cos()
    });
    let mut readings = clean.readings() * brightness;
    readings.slice_mut(s![.., 40..55]).fill(0.0);
    readings.slice_mut(s![.., 120..128]).fill(f64::NAN);
    let mut sensors = Sensors::new(readings, clean.angles().clone()).unwrap();
    sensors = sensors.with_times(clean.times().unwrap().to_vec()).unwrap();
    sensors
}

#[test]
fn video_gives_the_waves_and_names_a_slow_frame_rate() {
    let fire = HotFire::new(vec![stage(-2, 120.0), stage(3, 120.0)], 21.0, 5);
    let found = analyze(&video(&fire), &Options::default()).unwrap();
    assert_eq!(
        Vec::from_iter(
            found
                .timeline
                .iter()
                .flat_map(|stretch| &stretch.modes)
                .map(|&mode| signed(found.modes[mode].waves()))
        ),
        [-2, 3]
    );
    assert!(found.modes.iter().all(|mode| !mode.ambiguous));

    // The waves move 0.9 of a wavelength a frame, and so seem to creep backward.
    let fire = HotFire::new(vec![stage(3, 900.0)], 2.47, 6);
    let (frames, truth) = (video(&fire), 1e6 * fire.frequency(0));
    let is_true = |waves: Alias| waves.count == 3 && (waves.frequency / truth - 1.0).abs() < 0.005;
    let seeming = analyze(&frames, &Options::default()).unwrap().modes.remove(0);
    assert!(
        seeming.frequency < 0.0 && seeming.frame_rate_aliases.iter().any(|alias| is_true(*alias)),
        "{seeming:?}"
    );
    let by_direction = Options {
        hints: Hints { count: None, direction: Some(Direction::Positive) },
        ..Options::default()
    };
    assert!(is_true(analyze(&frames, &by_direction).unwrap().modes[0].waves()));
}

#[test]
fn it_agrees_with_the_sweeps_classifier_on_koch_runs() {
    for s in [0.015, 0.04, 0.05, 0.06, 0.07, 0.095] {
        let run = Solver::cpu(Precision::F32)
            .simulate(Params { s, t_end: 300.0, save_from: 150.0, ..Params::paper() })
            .unwrap();
        let (summary, field) = (run.summary.unwrap(), run.field(Quantity::Temperature).unwrap());
        let found =
            analyze(&field.sample(&Angles::new(field.angles()).unwrap()), &Options::default())
                .unwrap();
        assert_eq!(
            found.modes.first().map_or(0, |mode| mode.count),
            summary.wave_count,
            "s = {s}: {:?}",
            found.timeline
        );
        assert!(
            found
                .modes
                .iter()
                .all(|mode| (24.0 * mode.frequency / summary.wave_speed - 1.0).abs() < 0.005),
            "s = {s}"
        );
        assert_eq!(
            found.timeline.iter().any(|stretch| stretch.phase == Phase::Pulsing),
            s == 0.04,
            "s = {s}: {:?}",
            found.timeline
        );
    }
}

#[test]
fn noise_and_drift_are_not_waves() {
    for seed in 0..20 {
        let (mut rng, mut walks) = (StdRng::seed_from_u64(seed), [0.0; 4]);
        let keep = [0.0, 0.9, 0.99, 1.0][seed as usize % 4];
        let readings = Array2::from_shape_fn((1000 << (seed % 5), 4), |(_, gauge)| {
            walks[gauge] = keep * walks[gauge] + rng.random_range(-1.0..1.0);
            walks[gauge]
        });
        let found = analyze(
            &Sensors::new(readings, "0,50,170,260".parse().unwrap()).unwrap(),
            &Options::default(),
        )
        .unwrap();
        assert!(found.modes.is_empty(), "seed {seed}: {:?}", found.timeline);
    }
}
