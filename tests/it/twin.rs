//! The twin recipe on synthetic engines. `benches/reconstruction.rs` has the full suite.

use std::sync::LazyLock;

use cheap2rich::analysis::{Direction, Hints};
use cheap2rich::device::Device;
use cheap2rich::koch::Quantity;
use cheap2rich::learn::twin::{self, Options, Report};
use cheap2rich::learn::{Model, Reconstruction, Request};
use cheap2rich::ndarray::{Array2, s};
use cheap2rich::ring::{Angles, Field, ReferenceFrame, Sensors, coverage, score};

use crate::engines::{Engine, Motion, read, uneven_angles};
use crate::support::gpu;

const ROWS: usize = 1000;
const SPLIT: usize = 700;

fn engine(motion: Motion) -> Field {
    Engine {
        motion,
        quantity: Quantity::Temperature,
        injectors: false,
        wander: 0.015,
        rows_per_revolution: 90,
        rows: ROWS,
        cells: 100,
        seed: 40,
    }
    .truth()
}

fn quick() -> Options {
    Options { effort: 0.15, ..Options::default() }
}

fn train(sensors: &Sensors, options: &Options) -> (Model, Report) {
    twin::train(&sensors.slice_rows(0..SPLIT), options, &Device::Cpu, &mut |_| ()).unwrap()
}

fn rebuild(model: &Model, sensors: &Sensors) -> Reconstruction {
    model.reconstruct(sensors, &Device::Cpu).unwrap()
}

fn rmse(estimate: &Field, truth: &Field) -> f64 {
    score(estimate, truth, SPLIT..ROWS).unwrap().rmse
}

/// Two waves toward smaller angles, and a model trained on six sensors.
struct Rig {
    truth: Field,
    sensors: Sensors,
    model: Model,
    report: Report,
}

static RIG: LazyLock<Rig> = LazyLock::new(|| {
    let truth = engine(Motion::Waves(-2));
    let sensors = read(&truth, &uneven_angles(6, 100, 1), 0.03, 0.0, 1);
    let (model, report) = train(&sensors, &quick());
    Rig { truth, sensors, model, report }
});

impl Rig {
    fn error(&self) -> f64 {
        rmse(&rebuild(&self.model, &self.sensors).field, &self.truth)
    }

    fn edited(&self, edit: impl FnOnce(&mut Array2<f64>)) -> Sensors {
        let mut readings = self.sensors.readings().clone();
        edit(&mut readings);
        Sensors::new(readings, self.sensors.angles().clone()).unwrap()
    }
}

#[test]
fn it_finds_the_waves_and_the_networks_beat_kriging() {
    let findings = &RIG.report.findings;
    let family = &findings.families[0];
    assert_eq!(
        (findings.frame, family.count, family.aliases.len()),
        (Some(ReferenceFrame::Wall), 2, 0)
    );
    assert!((family.frequency * -90.0 - 1.0).abs() < 0.01, "{family:?}");

    let rebuilt = rebuild(&RIG.model, &RIG.sensors);
    let kriging = rmse(rebuilt.kriging.as_ref().unwrap(), &RIG.truth);
    assert!(
        RIG.error() < 0.9 * kriging
            && kriging < 0.3 * rmse(&RIG.sensors.interpolate(100), &RIG.truth),
        "{} and {kriging}",
        RIG.error()
    );
    assert!(
        rebuilt.hf.values.std(0.0) < 0.2 * rebuilt.lf.values.std(0.0),
        "the waves belong in LF"
    );
    let covered = coverage(
        &rebuilt.field,
        rebuilt.std.as_ref().unwrap(),
        &RIG.truth,
        RIG.sensors.angles(),
        SPLIT..ROWS,
    )
    .unwrap()
    .unwrap();
    println!("the intervals cover {covered:.3}");
    assert!((0.85..=0.95).contains(&covered), "{covered}");
    assert!(
        (0.8..2.5).contains(&(RIG.report.hidden_rmse.model / RIG.error())),
        "{:?}",
        RIG.report.hidden_rmse
    );
}

#[test]
fn a_wrong_prior_does_no_harm() {
    let square = Field::new(Array2::from_shape_fn((4, 140), |(_, cell)| f64::from(cell % 20 < 10)));
    let rebuilt =
        rebuild(&train(&RIG.sensors, &Options { prior: Some(square), ..quick() }).0, &RIG.sensors);
    assert!(
        rmse(&rebuilt.field, &RIG.truth) <= rmse(rebuilt.kriging.as_ref().unwrap(), &RIG.truth)
    );
}

#[test]
fn the_logs_units_do_not_matter_and_a_seed_decides_the_model() {
    let pascals = RIG.edited(|readings| readings.mapv_inplace(|reading| 3e5 * reading + 1e8));
    let rebuilt = rebuild(&train(&pascals, &quick()).0, &pascals).field.values;
    assert!(
        (rmse(&Field::new((rebuilt - 1e8) / 3e5), &RIG.truth) / RIG.error() - 1.0).abs() < 0.05
    );
    assert!(train(&RIG.sensors, &quick()).0 == RIG.model);
}

/// With clean, sharp fronts the error is nearly all in their timing, and even the exact Kalman filter
/// loses 16% here. The real engine's loss, which must be under 10%, is tested in `real_data.rs`.
#[test]
fn with_a_tenth_of_the_readings_missing_the_networks_still_beat_kriging() {
    let holed = read(&RIG.truth, RIG.sensors.angles(), 0.03, 0.1, 1);
    let whole = rmse(&rebuild(&RIG.model, &RIG.sensors).kriging.unwrap(), &RIG.truth);
    for model in [&RIG.model, &train(&holed, &quick()).0] {
        let rebuilt = rebuild(model, &holed);
        let [error, kriging] = [&rebuilt.field, rebuilt.kriging.as_ref().unwrap()]
            .map(|field| rmse(field, &RIG.truth));
        assert!(error < 0.95 * kriging && kriging < 1.25 * whole, "{error}, {kriging}, {whole}");
    }
}

#[test]
fn a_dead_sensor_is_left_out_in_training_and_survived_in_use() {
    let stuck = RIG.edited(|readings| readings.column_mut(2).fill(0.0));
    let (model, report) = train(&stuck, &quick());
    assert_eq!(report.dead_sensors, [2]);
    assert!(rmse(&rebuild(&model, &stuck).field, &RIG.truth) < 1.4 * RIG.error());

    let dying = RIG.edited(|readings| readings.slice_mut(s![400.., 2]).fill(f64::NAN));
    assert!(rmse(&rebuild(&RIG.model, &dying).field, &RIG.truth) < 1.4 * RIG.error());
    let silent = rebuild(
        &RIG.model,
        &RIG.edited(|readings| readings.slice_mut(s![400.., ..]).fill(f64::NAN)),
    );
    let std = silent.std.unwrap().values;
    assert!(
        std.row(ROWS - 1).sum() > 3.0 * std.row(390).sum(),
        "with no readings, the error bars must grow"
    );
}

#[test]
fn no_row_depends_on_rows_past_its_look_ahead() {
    let changed = RIG
        .edited(|readings| readings.slice_mut(s![500.., ..]).mapv_inplace(|reading| 3.0 - reading));
    for look_ahead in [0, 12] {
        let [before, after] = [&RIG.sensors, &changed].map(|sensors| {
            RIG.model
                .reconstruct_part(
                    sensors,
                    &Request { look_ahead, ..Request::default() },
                    &Device::Cpu,
                )
                .unwrap()
        });
        let first_changed = 500 - look_ahead;
        for (before, after) in [
            (&before.field, &after.field),
            (&before.lf, &after.lf),
            (before.std.as_ref().unwrap(), after.std.as_ref().unwrap()),
        ] {
            assert!(before.slice_rows(0..first_changed) == after.slice_rows(0..first_changed));
            assert!(before.values.row(first_changed) != after.values.row(first_changed));
        }
        assert!(rmse(&before.field, &RIG.truth) <= RIG.error());
    }
}

#[test]
fn a_stream_gives_the_batch_result() {
    let holed = read(&RIG.truth, RIG.sensors.angles(), 0.03, 0.1, 2);
    for (look_ahead, rows) in [(0, ROWS), (7, ROWS), (30, 4)] {
        let log = holed.slice_rows(0..rows);
        let batch = RIG
            .model
            .reconstruct_part(&log, &Request { look_ahead, ..Request::default() }, &Device::Cpu)
            .unwrap();
        let mut stream = RIG.model.stream(look_ahead).unwrap();
        let mut streamed: Vec<_> = log
            .readings()
            .rows()
            .into_iter()
            .filter_map(|row| stream.push(&row.to_vec()).unwrap())
            .collect();
        streamed.extend(stream.finish().unwrap());
        assert!(streamed.iter().flat_map(|row| &row.field).eq(&batch.field.values));
        assert!(streamed.iter().flat_map(|row| &row.std).eq(&batch.std.unwrap().values));
    }
}

#[test]
fn the_gpu_trains_and_reconstructs_as_the_cpu_does() {
    let (log, options) =
        (RIG.sensors.slice_rows(0..200), Options { effort: 0.01, cells: 40, ..Options::default() });
    let [cpu_loss, gpu_loss] = [Device::Cpu, gpu()].map(|device| {
        let mut loss = None;
        twin::train(&log, &options, &device, &mut |progress| loss = progress.loss.or(loss))
            .unwrap();
        loss.unwrap()
    });
    assert!((gpu_loss / cpu_loss - 1.0).abs() < 1e-2, "{gpu_loss} against {cpu_loss}");
    let [here, there] = [Device::Cpu, gpu()]
        .map(|device| RIG.model.reconstruct(&log, &device).unwrap().field.values);
    assert!((here - there).iter().all(|gap| gap.abs() < 1e-5));
}

#[test]
fn aliasing_is_named_hedged_and_settled_by_a_hint() {
    let truth = engine(Motion::Waves(3));
    let sensors = read(&truth, &Angles::uniform(4).unwrap(), 0.03, 0.0, 3);
    let (hedged, report) = train(&sensors, &quick());
    let family = &report.findings.families[0];
    assert!(
        family.count == 1
            && family.aliases.iter().any(|alias| alias.count == 3 && alias.frequency > 0.0),
        "{family:?}"
    );
    let simple = rmse(&sensors.constant(100), &truth).min(rmse(&sensors.interpolate(100), &truth));
    assert!(rmse(&rebuild(&hedged, &sensors).field, &truth) < simple);

    let (settled, report) =
        train(&sensors, &Options { hints: Hints { count: Some(3), direction: None }, ..quick() });
    assert!(report.findings.families[0].aliases.is_empty());
    assert!(rmse(&rebuild(&settled, &sensors).field, &truth) < 0.3 * simple);
}

/// Four sensors at right angles cannot tell which way two waves go.
#[test]
fn suggested_angles_beat_even_spacing_where_that_aliases() {
    let error_with = |angles: &Angles, direction| {
        let sensors = read(&RIG.truth, angles, 0.03, 0.0, 4);
        let (model, report) =
            train(&sensors, &Options { hints: Hints { count: None, direction }, ..quick() });
        (
            rmse(&rebuild(&model, &sensors).field, &RIG.truth),
            report.findings.families[0].aliases.iter().any(|alias| alias.count == 2),
        )
    };
    let placement = twin::suggest_angles(&RIG.model, 4).unwrap();
    let even = Angles::uniform(4).unwrap();
    let [suggested, evenly, told] =
        [(&placement.angles, None), (&even, None), (&even, Some(Direction::Negative))]
            .map(|(angles, direction)| error_with(angles, direction));
    println!(
        "{placement:?}: RMSE {:.4}; even {:.4}; even with a direction {:.4}",
        suggested.0, evenly.0, told.0
    );
    assert_eq!([suggested.1, evenly.1, told.1], [false, true, false]);
    assert!(suggested.0 < 0.5 * evenly.0 && placement.expected_rmse < placement.even_rmse);
}

#[test]
fn it_is_never_behind_the_simple_answers_without_steady_waves() {
    for (motion, count) in
        [(Motion::CounterRotating, 5), (Motion::Pulsing, 4), (Motion::ChangeOfMode, 40)]
    {
        let truth = engine(motion);
        let sensors = read(&truth, &uneven_angles(count, 100, 5), 0.05, 0.0, 5);
        let error = rmse(&rebuild(&train(&sensors, &quick()).0, &sensors).field, &truth);
        let simple =
            rmse(&sensors.constant(100), &truth).min(rmse(&sensors.interpolate(100), &truth));
        assert!(error <= 1.02 * simple, "{motion:?}: {error} against {simple}");
    }
}
