//! The files that each release wrote open, whole, in this one.

use std::path::PathBuf;

use cheap2rich::io::{self, Source, SweepFile};
use cheap2rich::koch::{Params, Quantity};
use cheap2rich::ndarray::{Array2, s};
use hdf5::types::VarLenUnicode;
use serde_json::{Value, json};

use crate::support::{Shell, fixture};

fn released(name: &str) -> PathBuf {
    fixture("format-1").join(name)
}

/// A released file as HDF5 itself reads it.
struct Raw(hdf5::File);

impl Raw {
    fn open(name: &str) -> Self {
        Self(hdf5::File::open(released(name)).unwrap())
    }

    fn table(&self, name: &str) -> Array2<f64> {
        self.0.dataset(name).unwrap().read_2d().unwrap()
    }

    fn vector(&self, name: &str) -> Vec<f64> {
        self.0.dataset(name).unwrap().read_raw().unwrap()
    }

    fn text(&self, name: &str) -> String {
        self.0.attr(name).unwrap().read_scalar::<VarLenUnicode>().unwrap().to_string()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    /// Every parameter that it records must be the one that was read.
    fn assert_has(&self, params: &Params, skipped: &[&str]) {
        let recorded = params.values().filter(|(name, _)| !skipped.contains(name));
        let recorded =
            recorded.filter_map(|(name, value)| Some((name, value, self.0.attr(name).ok()?)));
        let compared = recorded.inspect(|(name, value, raw)| {
            assert_eq!(raw.read_scalar::<f64>().unwrap(), *value, "{name}")
        });
        assert!(compared.count() >= 25);
    }
}

/// A later release may add keys, and must keep every value.
fn assert_contains(found: &Value, stored: &Value, at: &str) {
    match stored {
        Value::Object(entries) => entries
            .iter()
            .for_each(|(key, value)| assert_contains(&found[key], value, &format!("{at}.{key}"))),
        Value::Array(items) => {
            assert_eq!(found.as_array().map(Vec::len), Some(items.len()), "{at}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| assert_contains(&found[index], item, at));
        }
        _ => assert_eq!(found, stored, "{at}"),
    }
}

#[test]
fn a_run_opens_and_is_continued() {
    let (raw, path) = (Raw::open("run.h5"), released("run.h5"));
    for quantity in Quantity::ALL {
        let field = Source::new(&path).dataset(quantity.name()).read_field().unwrap();
        assert_eq!(field.values, raw.table(quantity.name()));
        assert_eq!(field.times().unwrap(), raw.vector("time"));
        assert!(field.angles().iter().zip(raw.vector("angle")).all(|(a, b)| (a - b).abs() < 1e-9));
    }
    let (record, params) = io::read_record(&path).unwrap();
    raw.assert_has(&params, &["save_from", "save_until"]);
    assert_eq!(record.regime, raw.text("regime"));
    assert_eq!(record.wave_speed, raw.0.attr("wave_speed").unwrap().read_scalar::<f64>().unwrap());

    let shell = Shell::new();
    let mut command = shell.command("simulate --set t_end=30 --set frames=1 --out next.h5 --start");
    assert!(command.arg(&path).output().unwrap().status.success());
    let (next, last) =
        (Source::new(shell.path("next.h5")).read_field().unwrap().values, raw.table("temperature"));
    assert!((&next.row(0) - &last.slice(s![-1, ..])).iter().all(|gap| gap.abs() < 1e-5));
    let (later, _) = io::read_record(&shell.path("next.h5")).unwrap();
    assert_eq!((later.regime, later.wave_count), (record.regime, record.wave_count));
}

#[test]
fn a_sweep_opens_and_its_runs_are_made_again() {
    let (raw, file) = (Raw::open("sweep.h5"), SweepFile::open(&released("sweep.h5")).unwrap());
    let (sweep, rows) = (&file.identity().sweep, file.rows().unwrap());
    assert_contains(&json!(file.identity()), &raw.json("sweep"), "sweep");
    assert_eq!(Vec::from_iter(file.runs().map(|run| sweep.coordinates(run)[0])), raw.vector("s"));
    let columns = raw.0.member_names().unwrap();
    let mut compared = 0;
    for (run, row) in rows.iter().enumerate() {
        for (name, value) in
            json!(row.run).as_object().unwrap().iter().filter(|(name, _)| columns.contains(name))
        {
            let words = || raw.0.dataset(name).unwrap().read_raw::<VarLenUnicode>().unwrap();
            match value.as_str() {
                Some(word) => assert_eq!(word, words()[run].as_str()),
                None => assert_eq!(value.as_f64(), Some(raw.vector(name)[run]), "{name}"),
            }
            compared += 1;
        }
    }
    assert_eq!(compared, 13 * raw.vector("run").len());

    let cases = Vec::from_iter(file.runs().map(|run| sweep.case(run).unwrap()));
    let again =
        cheap2rich::koch::Solver::cpu(file.identity().precision).solve(&cases, &[]).unwrap();
    for (run, row) in again.iter().map(io::RunRecord::of).zip(&rows) {
        assert_eq!(
            (&run.regime, run.wave_count, run.steps),
            (&row.run.regime, row.run.wave_count, row.run.steps)
        );
        let measures =
            |run: &io::RunRecord| [run.wave_speed, run.mean_temperature, run.peak_pressure];
        assert!(
            measures(&run).into_iter().zip(measures(&row.run)).all(|(a, b)| (a - b).abs() < 1e-9)
        );
    }
}

#[test]
fn an_analysis_opens() {
    let (raw, found) = (Raw::open("waves.h5"), io::read_analysis(&released("waves.h5")).unwrap());
    assert_contains(&json!(found), &raw.json("analysis"), "analysis");
    assert_eq!(found.spectra.spectrogram, raw.table("spectrogram"));
    assert_eq!(found.spectra.wavenumber_frequency, raw.table("wavenumber_frequency"));
    assert_eq!(
        [found.spectra.times, found.spectra.frequencies],
        ["time", "frequency"].map(|name| raw.vector(name))
    );
    assert_eq!(found.modes[0].profile, raw.table("profile").row(0).to_vec());
}

#[test]
fn an_equation_opens_and_the_solver_takes_it() {
    let path = released("equation.json");
    let mut stored: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    assert_eq!(stored.as_object_mut().unwrap().remove("cheap2rich_format"), Some(json!(1)));
    assert_contains(&json!(io::read_discoveries(&path).unwrap()[0]), &stored, "equation");
    let shell = Shell::new();
    let output = shell
        .command("simulate --set t_end=20 --out run.h5 --equation")
        .arg(&path)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[cfg(feature = "learn")]
mod models {
    use cheap2rich::device::Device;

    use super::*;
    use crate::support::gpu;

    /// A model file's description, and the rest of its bytes.
    fn parts(path: &std::path::Path) -> (Value, Vec<u8>) {
        let bytes = std::fs::read(path).unwrap();
        let end = 8 + u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize;
        let inner = |text: &Value| serde_json::from_str::<Value>(text.as_str().unwrap()).unwrap();
        let header: Value = serde_json::from_slice(&bytes[8..end]).unwrap();
        (inner(&inner(&header["__metadata__"]["cheap2rich"])["description"]), bytes[end..].to_vec())
    }

    #[test]
    fn both_models_open_whole_and_rebuild_their_fields_on_either_device() {
        for recipe in ["twin", "paper"] {
            let (path, shell) = (released(&format!("{recipe}.c2r")), Shell::new());
            let model = io::read_model(&path).unwrap();
            io::write_model(&io::Output::new(shell.path("again.c2r")).unwrap(), &model).unwrap();
            let [again, stored] = [shell.path("again.c2r"), path].map(|path| parts(&path));
            assert_contains(&again.0, &stored.0, recipe);
            assert!(again.1 == stored.1, "{recipe}: the weights differ");

            let read = |name: &str| Source::new(released(&format!("{recipe}-{name}")));
            let log = read("log.csv").read_sensors(Some(model.angles())).unwrap();
            let expected = read("field.npy").read_field().unwrap().values;
            for device in [Device::Cpu, gpu()] {
                let gaps = model.reconstruct(&log, &device).unwrap().field.values - &expected;
                let worst =
                    gaps.fold(0.0, |worst: f64, gap| worst.max(gap.abs())) / expected.std(0.0);
                assert!(worst < 1e-4, "{recipe} on {device}: {worst:e}");
            }
        }
    }

    #[test]
    fn a_reconstruction_opens() {
        let (raw, file) =
            (Raw::open("ring.h5"), io::ReconstructionFile::open(&released("ring.h5")).unwrap());
        let all = file.read(0..file.sensors().rows()).unwrap();
        let parts = [
            &all.field,
            &all.lf,
            &all.hf,
            all.std.as_ref().unwrap(),
            all.kriging.as_ref().unwrap(),
        ];
        for (part, name) in parts.into_iter().zip(["field", "lf", "hf", "std", "kriging"]) {
            assert_eq!(part.values, raw.table(name), "{name}");
        }
        assert_eq!(all.sensors.readings(), raw.table("sensors"));
        assert_eq!(all.sensors.angles().degrees(), raw.vector("sensor_angle"));
        assert_eq!(
            Vec::from_iter(all.unfamiliar.iter().map(|&flag| f64::from(flag))),
            raw.vector("unfamiliar")
        );
        assert_contains(&json!(all.training().report), &raw.json("model")["report"], "report");
        let truth = Source::new(released("twin-truth.npy")).read_field().unwrap().values;
        let truth =
            cheap2rich::ring::Field::new(truth.select(cheap2rich::ndarray::Axis(0), &all.rows));
        let score = |field| cheap2rich::ring::score(field, &truth, 0..truth.rows()).unwrap().rmse;
        assert!(score(&all.field) < score(&all.sensors.interpolate(truth.cells())));
    }

    #[test]
    fn one_report_shows_them_all() {
        let shell = Shell::new();
        let names =
            ["run.h5", "sweep.h5", "waves.h5", "ring.h5", "twin.c2r", "paper.c2r", "equation.json"];
        let output =
            shell.command("report --out all.html").args(names.map(released)).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let page = std::fs::read_to_string(shell.path("all.html")).unwrap();
        assert!(names.iter().all(|name| page.contains(&format!(": {name}</h2>"))));
    }
}
