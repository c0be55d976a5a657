//! `analyze` on firings that real gauges record. `benches/analysis.rs` scores many more.

use std::f64::consts::{PI, TAU};

use cheap2rich::analysis::{Analysis, Direction, Explanation, Hints, Options, Phase, analyze};
use cheap2rich::koch::{Params, Precision, Quantity, Solver};
use cheap2rich::ndarray::{Array2, s};
use cheap2rich::ring::Sensors;
use rand::prelude::*;
use rand_distr::StandardNormal;

use crate::scoring::{Score, outcomes};
use crate::stand::{Firing, Mount, Train};

pub const UNEVEN: [f64; 4] = [0.0, 50.0, 170.0, 260.0];

/// On the 150 mm engine of [`Firing::of`].
pub fn waves(count: i32, speed: f64) -> Train {
    Train::new(count, speed / (PI * 0.15))
}

/// The analysis of a firing, which must be right.
fn read(firing: &Firing) -> Analysis {
    let found = analyze(&firing.log(), &firing.options()).unwrap();
    assert!(
        firing.judge(&found).is_some_and(|miss| miss < 3.0),
        "{firing:?}: {:?}",
        found.timeline
    );
    found
}

fn edited(log: &Sensors, edit: impl FnOnce(&mut Array2<f64>)) -> Sensors {
    let mut readings = log.readings().clone();
    edit(&mut readings);
    Sensors::new(readings, log.angles().clone())
        .unwrap()
        .with_times(log.times().unwrap().to_vec())
        .unwrap()
}

#[test]
fn random_firings_are_read_rightly_or_called_ambiguous() {
    let outcomes = outcomes(0..300, true);
    for wrong in outcomes.iter().filter(|outcome| outcome.miss.is_none() && !outcome.is_ambiguous) {
        println!("wrong, and not marked: {:?}, seed {}", wrong.firing.kind, wrong.firing.seed);
    }
    let score: Score = outcomes.iter().collect();
    println!("{score:?}");
    assert!(
        100 * score.right >= 90 * score.identifiable
            && 4 * score.right_but_ambiguous <= score.right
    );
    assert!(100 * score.confidently_wrong <= score.all && score.worst_change < 3.0);
}

#[test]
fn each_gauges_sign_delay_and_ringing_are_found() {
    let mut firing = Firing::of(vec![waves(1, 1650.0)], &[0.0, 50.0, 110.0, 170.0, 260.0, 300.0]);
    firing.gauges[1].mount = Mount::Capillary(60e-6, 1e-6);
    firing.gauges[2].gain = -0.7;
    firing.gauges[4].mount = Mount::Cavity(45e3, 5.0);
    let found = read(&firing);
    assert!(!found.ambiguous, "{found:?}");
    for (index, gauge) in found.gauges.iter().enumerate() {
        assert_eq!(gauge.inverted, index == 2);
        assert!(
            (gauge.delay.unwrap() - if index == 1 { 61e-6 } else { 0.0 }).abs() < 7e-6,
            "{gauge:?}"
        );
        assert_eq!(gauge.resonance.is_some(), index == 4, "{gauge:?}");
    }
    let resonance = found.gauges[4].resonance.unwrap();
    assert!(
        (resonance.frequency / 45e3 - 1.0).abs() < 0.05 && (3.5..7.0).contains(&resonance.quality)
    );
}

#[test]
fn pulsing_is_named_and_is_a_rival_where_the_angles_cannot_tell() {
    let pulses = read(&Firing::of(vec![Train::new(0, 3800.0)], &UNEVEN));
    assert!(
        pulses.modes.is_empty() && !pulses.ambiguous && pulses.timeline[0].phase == Phase::Pulsing
    );

    let firing = Firing::of(vec![waves(3, 1300.0)], &[0.0, 120.0, 240.0]);
    let found = analyze(&firing.log(), &firing.options()).unwrap();
    let rivals = found.modes.first().map_or(&found.timeline[0].rivals, |mode| &mode.rivals);
    let kinds = Vec::from_iter(rivals.iter().map(|rival| rival.kind));
    assert!(found.ambiguous && kinds.contains(&Explanation::Waves), "{found:?}");
    assert_eq!(kinds.contains(&Explanation::Pulsing), !found.modes.is_empty(), "{found:?}");
}

#[test]
fn the_koch_models_pulses_and_opposed_waves_are_named_from_a_few_gauges() {
    let of = |s: f64, angles: &str| {
        let run = Solver::cpu(Precision::F32)
            .simulate(Params { s, save_from: 100.0, ..Params::paper() })
            .unwrap();
        analyze(
            &run.field(Quantity::Pressure).unwrap().sample(&angles.parse().unwrap()),
            &Options::default(),
        )
        .unwrap()
    };
    let pulsing = of(0.04, "0,50,170,260");
    assert!(pulsing.modes.is_empty() && pulsing.timeline[0].phase == Phase::Pulsing, "{pulsing:?}");
    let mut counts =
        Vec::from_iter(of(0.08, "0,50,130,215,280").modes.iter().map(|mode| mode.wavenumber()));
    counts.sort();
    assert_eq!(counts, [-4, 4]);
}

#[test]
fn ringing_noise_is_no_wave_and_a_failed_ignition_is_not_burning() {
    let phases = |log: &Sensors| {
        Vec::from_iter(
            analyze(log, &Options::default()).unwrap().timeline.iter().map(|stretch| stretch.phase),
        )
    };
    let cold = Firing { roughness: 0.0, duration: 0.1, ..Firing::of(Vec::new(), &UNEVEN) }.log();
    assert_eq!(phases(&cold), [Phase::Quiet]);
    let mut rng = StdRng::seed_from_u64(1);
    let mut noise = move || rng.sample::<f64, _>(StandardNormal);
    let lit = edited(&cold, |readings| {
        readings.slice_mut(s![20_000..70_000, ..]).mapv_inplace(|reading| reading + 0.1 * noise())
    });
    assert_eq!(phases(&lit), [Phase::Quiet, Phase::Unsteady, Phase::Quiet]);
    let ringing = edited(&cold, |readings| {
        for (row, gauge) in
            (2..readings.nrows()).flat_map(|row| (0..4).map(move |gauge| (row, gauge)))
        {
            let [last, before] = [1, 2].map(|back| readings[[row - back, gauge]]);
            readings[[row, gauge]] =
                noise() + 2.0 * 0.995 * 0.2f64.cos() * last - 0.995 * 0.995 * before;
        }
    });
    assert_eq!(phases(&ringing), [Phase::Unsteady]);
}

#[test]
fn a_weak_opposed_family_is_found_and_galloping_waves_are_one() {
    for count in [-1, -2, -4] {
        let weak = Train { height: 0.2, clock: 1, ..waves(count, 1020.0) };
        assert!(!read(&Firing::of(vec![waves(2, 1600.0), weak], &UNEVEN)).ambiguous, "{count}");
    }
    let galloping =
        read(&Firing::of(vec![Train { gallop: (0.15, 9.0), ..waves(2, 1500.0) }], &UNEVEN));
    let found = galloping.modes[0].galloping.unwrap();
    // Each front's place swings by 0.075 of a lap, so its lap time swings by 2 sin(π/9) times that.
    assert!(
        (found.modulation / 0.0513 - 1.0).abs() < 0.2 && (found.period - 9.0).abs() < 0.5,
        "{found:?}"
    );
    assert!(read(&Firing::of(vec![waves(2, 1500.0)], &UNEVEN)).modes[0].galloping.is_none());
}

#[test]
fn every_one_of_many_reversals_is_placed() {
    let lap = 1.0 / waves(1, 1650.0).frequency;
    let stretch = |index: i32| Train {
        during: [index, index + 1].map(|edge| f64::from(edge) * 10.0 * lap),
        clock: index as u64,
        ..waves(1 - 2 * (index % 2), 1650.0)
    };
    let firing =
        Firing { duration: 240.0 * lap, ..Firing::of((0..24).map(stretch).collect(), &UNEVEN) };
    assert_eq!(read(&firing).events.len(), 23);
}

#[test]
fn a_throttle_ramp_shows_in_the_laps() {
    let found = read(&Firing {
        duration: 0.08,
        ..Firing::of(vec![Train { ramp: 0.2, ..waves(-2, 1500.0) }], &UNEVEN)
    });
    let [from, to] = found.timeline[0].ramp.unwrap();
    assert!(
        (from / 1350.0 - 1.0).abs() < 0.015 && (to / 1650.0 - 1.0).abs() < 0.015,
        "{from}, {to}"
    );
    assert!((250..=256).contains(&found.laps.len()));
    for lap in &found.laps {
        assert!(
            (lap.speed / (1350.0 + 300.0 * lap.time / 0.08) - 1.0).abs() < 0.04
                && (0.2..2.0).contains(&lap.peak),
            "{lap:?}"
        );
    }
}

#[test]
fn one_gauge_gives_a_frequency_and_then_a_speed() {
    let firing = Firing::of(vec![waves(2, 1500.0)], &[0.0]);
    let open = analyze(&firing.log(), &firing.options()).unwrap();
    let passing = open.modes[0].frequency.abs() * open.modes[0].count as f64;
    assert!(
        open.ambiguous && open.modes[0].speed.is_none() && (passing / 6366.0 - 1.0).abs() < 0.005
    );
    let told = |direction| {
        analyze(
            &firing.log(),
            &Options { hints: Hints { count: Some(2), direction }, ..firing.options() },
        )
        .unwrap()
    };
    assert!((told(None).modes[0].speed.unwrap() / 1500.0 - 1.0).abs() < 0.005);
    assert!(told(None).ambiguous && !told(Some(Direction::Positive)).ambiguous);
}

#[test]
fn an_impossible_speed_is_withheld_and_the_setup_is_questioned() {
    let firing = Firing::of(vec![waves(2, 1500.0)], &UNEVEN);
    let log = firing.log();
    let in_milliseconds = log
        .clone()
        .with_times(log.times().unwrap().iter().map(|time| 1e3 * time).collect())
        .unwrap();
    let found = analyze(&in_milliseconds, &firing.options()).unwrap();
    assert!(found.ambiguous && found.modes[0].count == 2 && found.modes[0].speed.is_none());
    assert!(found.notes.concat().contains("Check the time's unit"));

    let radians =
        cheap2rich::ring::Angles::new(UNEVEN.map(|degrees| degrees / 360.0 * TAU).into()).unwrap();
    let found =
        analyze(&Sensors::new(log.readings().clone(), radians).unwrap(), &Options::default())
            .unwrap();
    assert!(found.ambiguous && found.notes.concat().contains("not radians"));
}

#[test]
fn gaps_and_a_loggers_marks_change_nothing() {
    let firing = Firing::of(vec![waves(3, 1350.0)], &UNEVEN);
    let edits: [fn(&mut Array2<f64>); 4] = [
        |readings| readings.slice_mut(s![..;2, ..]).fill(f64::NAN),
        |readings| readings.slice_mut(s![9000..12_000, ..]).fill(f64::NAN),
        |readings| readings.slice_mut(s![500..520, 1]).fill(-9999.0),
        |readings| readings.slice_mut(s![500..4000, 1]).fill(9.9e37),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        let found = analyze(&edited(&firing.log(), edit), &firing.options()).unwrap();
        assert!(
            firing.judge(&found).is_some() && !found.ambiguous && found.timeline.len() == 1,
            "{index}: {found:?}"
        );
    }
}

#[test]
fn no_log_makes_it_panic() {
    for seed in 0..300 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (rows, gauges) = (
            16 << rng.random_range(0..7) | rng.random_range(0..16),
            [1, 2, 3, 5, 40][rng.random_range(0..5)],
        );
        let (period, noise, gaps) = (
            2f64.powf(rng.random_range(1.0..9.0)),
            [0.0, 0.1, 3.0][rng.random_range(0..3)],
            [0.0, 0.0, 0.5, 0.99][rng.random_range(0..4)],
        );
        let (scale, [from, to]) = (
            10f64.powi(rng.random_range(-200..200) / [1, 100][rng.random_range(0..2)]),
            [(); 2].map(|()| rng.random_range(0..2 * rows)),
        );
        let readings =
            Array2::from_shape_fn((rows, gauges), |(row, gauge)| match rng.random_bool(gaps) {
                true => f64::NAN,
                false if (from..to).contains(&row) => [0.0, f64::NAN][seed as usize % 2],
                false => {
                    scale
                        * ((row as f64 / period - gauge as f64 / gauges as f64)
                            .rem_euclid(1.0)
                            .powi(3)
                            + noise * rng.random::<f64>())
                }
            });
        let log =
            Sensors::new(readings, cheap2rich::ring::Angles::uniform(gauges).unwrap()).unwrap();
        if let Ok(found) = analyze(&log, &Options::default()) {
            let edges = Vec::from_iter(
                found.timeline.iter().flat_map(|stretch| [stretch.rows.start, stretch.rows.end]),
            );
            assert!(
                edges.is_sorted() && edges[0] == 0 && edges[edges.len() - 1] == rows,
                "seed {seed}"
            );
            // JSON has no NaN, so one would not come back.
            serde_json::from_str::<Analysis>(&serde_json::to_string(&found).unwrap())
                .unwrap_or_else(|cause| panic!("seed {seed}: {cause}"));
        }
    }
}
