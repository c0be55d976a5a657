//! Arrays through every format.

use cheap2rich::io::{self, Layout, Output, Source};
use cheap2rich::ndarray::{Array2, array};
use cheap2rich::ring::{Field, ReferenceFrame, Rotation};
use rand::prelude::*;

use crate::support::fixture;

#[test]
fn every_format_returns_the_exact_values_and_hdf5_the_axes_too() {
    let folder = tempfile::tempdir().unwrap();
    let values = Array2::from_shape_fn((5, 8), |(row, cell)| {
        (row as f64 - 0.3 * cell as f64).sin() * 10f64.powi(9 * row as i32 - 18)
    });
    let mut field = Field::new(values).with_times(vec![0.0, 0.1, 0.2, 0.3, 0.4]).unwrap();
    (field.quantity, field.units) = (Some("temperature".to_owned()), Some("°C".to_owned()));
    (field.first_angle, field.length, field.scaled_from) =
        (22.5, Some(0.24), Some([300.0, 3000.0]));
    field.frame = Some(ReferenceFrame::Waves);
    field.rotation = Some(Rotation { per_row: -0.01, start: 0.3 });
    let sensors = field.sample(&"350,3,77.7".parse().unwrap());
    for name in ["a.csv", "a.NPY", "a.h5"] {
        let (output, source) = (
            Output::for_arrays(folder.path().join(name)).unwrap(),
            Source::new(folder.path().join(name)),
        );
        io::write_field(&output, &field).unwrap();
        assert_eq!(source.read_field().unwrap().values, field.values, "{name}");
        assert_eq!(source.read_field().unwrap() == field, name == "a.h5");
        std::fs::remove_file(output.path()).unwrap();
        io::write_sensors(&output, &sensors).unwrap();
        assert_eq!(
            source.read_sensors(Some(sensors.angles())).unwrap().readings(),
            sensors.readings(),
            "{name}"
        );
        assert_eq!(source.read_sensors(None).ok().as_ref(), (name == "a.h5").then_some(&sensors));
    }
}

#[test]
fn numpy_arrays_read_in_any_order_and_float_type() {
    for name in ["half_fortran.npy", "single_big_endian.npy"] {
        assert_eq!(
            Source::new(fixture(name)).read_field().unwrap().values,
            array![[0.0, 0.25, 0.5], [0.75, 1.0, 1.25]]
        );
    }
}

#[test]
fn a_file_cut_short_is_an_error_at_any_length() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["whole.npy", "whole.h5"] {
        let path = folder.path().join(name);
        io::write_field(&Output::new(&path).unwrap(), &Field::new(Array2::ones((20, 20)))).unwrap();
        let bytes = std::fs::read(&path).unwrap();
        for length in (0..bytes.len()).step_by(61) {
            std::fs::write(&path, &bytes[..length]).unwrap();
            assert!(Source::new(&path).read_field().is_err(), "{name} at {length} bytes");
        }
    }
}

fn read(name: &str, layout: Layout) -> cheap2rich::Result<Field> {
    let Ok(source) = fixture(name).to_string_lossy().parse::<Source>();
    source.with_layout(layout).read_field()
}

#[test]
fn other_programs_files_give_one_table_with_its_times() {
    let table = array![[0.0, 0.25, 0.5], [0.75, 1.0, 1.25]];
    for (name, scale) in [
        ("v5.mat:usol", 1.0),
        ("v5_plain.mat:USOL", 1.0),
        ("v73.mat:usol", 1.0),
        ("v5.mat:s.counts", 4.0),
        ("v73.mat:s.counts", 4.0),
        ("arrays.npz", 1.0),
        ("channels.npz", 1.0),
        ("foreign.h5:counts", 4.0),
        ("foreign.h5:run", 4.0),
        ("log.tdms:Gauges", 1.0),
    ] {
        let field = read(name, Layout::default()).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(
            (&field.values, field.times()),
            (&(&table * scale), Some(&[0.0, 0.5][..])),
            "{name}"
        );
        assert_eq!(field.length, name.contains(".mat").then_some(6.0), "{name}");
    }
    let picked =
        Layout { columns: vec!["AI10".into(), "ai1".into()], rate: Some(4.0), ..Layout::default() };
    let field = read("log.tdms", picked).unwrap();
    assert_eq!(
        (&field.values, field.times()),
        (&array![[0.5, 0.0], [1.25, 0.75]], Some(&[0.0, 0.25][..]))
    );
    let turned = Layout { transpose: true, ..Layout::default() };
    assert_eq!(read("v73.mat:usol", turned.clone()).unwrap().values, table);
    assert_eq!(read("half_fortran.npy", turned).unwrap().values, table.t());
}

#[test]
fn a_doubtful_file_is_refused_with_the_cause() {
    for (name, cause) in [
        ("v5.mat", "FILE:NAME: usol [3, 2], s/counts [2, 3], s/wave [2, 3]"),
        ("v73.mat:nothing", "usol [3, 2]"),
        ("v5.mat:wave", "complex"),
        ("v73.mat:wave", "complex"),
        ("foreign.h5:absurd", "stores only 0 bytes"),
        ("log.tdms", "choose a group"),
    ] {
        let message = read(name, Layout::default()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_clock_is_never_a_sensor_and_uneven_rows_are_resampled_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let read = |header: &str, skipped: usize, layout: Layout| {
        let line = |row: usize| format!("{},{},{}\n", row as f64 / 8.0, row % 3, 20 - row);
        let path = folder.path().join("log.csv");
        std::fs::write(
            &path,
            header.to_owned() + &String::from_iter((0..12).filter(|&row| row != skipped).map(line)),
        )
        .unwrap();
        Source::new(path).with_layout(layout).read_sensors(Some(&"0,90".parse().unwrap()))
    };
    let clean = read("time,a,b\n", 99, Layout::default()).unwrap();
    assert_eq!((clean.interval(), clean.readings().dim()), (Some(0.125), (12, 2)));
    let chosen = Layout { time: Some("zeit".into()), ..Layout::default() };
    let resampled = Layout { resample: true, ..Layout::default() };
    for sensors in [
        read("", 99, Layout::default()),
        read("X_Value,a,b\n", 99, Layout::default()),
        read("Zeit [s],a,b\n", 99, chosen),
        read("", 4, resampled),
    ] {
        let sensors = sensors.unwrap();
        assert!(
            (sensors.readings() - clean.readings()).abs().sum() < 1e-9
                && sensors.interval() == clean.interval()
        );
    }
    assert!(
        read("time,a,b\n", 4, Layout::default()).unwrap_err().to_string().contains("`resample`")
    );
}

const GRIDS: [&str; 6] =
    ["ascii.vtu", "base64.vtu", "base64_zlib.vtu", "appended_zlib.vtu", "raw.vtu", "raw_lz4.vtu"];

#[test]
fn vtk_grids_give_point_and_cell_data_in_every_encoding() {
    for name in GRIDS {
        let [at_points, in_cells] =
            ["T", "p"].map(|variable| io::read_cloud(&fixture(name), variable, &[]).unwrap());
        assert_eq!(
            (at_points.points[4], at_points.values[4], at_points.time),
            ([1.0; 3], 304.0, Some(0.25)),
            "{name}"
        );
        assert_eq!(
            (in_cells.points, in_cells.values),
            (vec![[0.25; 3], [0.5; 3]], vec![7.0, 9.0]),
            "{name}"
        );
    }
}

/// A damaged file may still read, but never panics, hangs, or gives far more than it holds.
#[test]
fn no_damage_to_a_file_makes_a_reader_panic() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(0));
    let tables = [
        "v5.mat",
        "v5_plain.mat",
        "arrays.npz",
        "channels.npz",
        "half_fortran.npy",
        "log.tdms",
        "daqmx.tdms",
        "interleaved.tdms",
        "big_endian.tdms",
        "cells_v5.mat",
    ];
    for name in tables
        .into_iter()
        .chain(GRIDS)
        .chain(["instruments/meshio_lzma.vtu", "instruments/tecplot.dat"])
    {
        let (whole, path) = (std::fs::read(fixture(name)).unwrap(), folder.path().join("damaged"));
        let mut refused = 0;
        for _ in 0..1500 {
            let mut bytes = whole.clone();
            for _ in 0..rng.random_range(1..4) {
                let (at, any) = (rng.random_range(0..bytes.len()), rng.random());
                match rng.random_range(0..8) {
                    0 => bytes.truncate(at + 1),
                    1 => drop(bytes.splice(at..at, *b"99999999")),
                    2 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
                    _ => bytes[at] = *[0, 1, 0x7f, b'9', any].choose(&mut rng).unwrap(),
                }
            }
            std::fs::write(&path, &bytes).unwrap();
            let size = |source: Source| source.read_field().map(|field| field.values.len());
            let read = match name.split_once('.').unwrap().1 {
                "vtu" | "dat" => io::read_cloud(&path, ["T", "p"].choose(&mut rng).unwrap(), &[])
                    .map(|cloud| cloud.values.len()),
                "mat" if name.starts_with("v5") => {
                    size(Source::new(&path).dataset(["usol", "counts"].choose(&mut rng).unwrap()))
                }
                "tdms" if name == "log.tdms" => size(Source::new(&path).dataset("Gauges")),
                _ => size(Source::new(&path)),
            };
            refused += usize::from(read.is_err());
            assert!(read.unwrap_or(0) <= bytes.len(), "{name}");
        }
        assert!(refused > 100, "{name}");
    }
}
