//! Arrays through every format.

use cheap2rich::io::{self, Output, Source};
use cheap2rich::ndarray::{Array2, array};
use cheap2rich::ring::{Field, ReferenceFrame, Rotation};

use crate::support::fixture;

#[test]
fn every_format_returns_the_exact_values_and_hdf5_the_axes_too() {
    let folder = tempfile::tempdir().unwrap();
    let field = Field {
        values: Array2::from_shape_fn((5, 8), |(row, cell)| {
            (row as f64 - 0.3 * cell as f64).sin() * 10f64.powi(9 * row as i32 - 18)
        }),
        times: Some(vec![0.0, 0.1, 0.2, 0.3, 0.4]),
        first_angle: 22.5,
        units: Some("°C".to_owned()),
        frame: Some(ReferenceFrame::Waves),
        rotation: Some(Rotation { per_row: -0.01, start: 0.3 }),
        scaled_from: Some([300.0, 3000.0]),
        length: Some(0.24),
    };
    let sensors = field.sample(&"350,3,77.7".parse().unwrap());
    for name in ["a.csv", "a.NPY", "a.h5"] {
        let (output, source) = (
            Output::for_arrays(folder.path().join(name)).unwrap(),
            Source::new(folder.path().join(name)),
        );
        io::write_field(&output, &field).unwrap();
        assert_eq!(source.read_field().unwrap().values, field.values, "{name}");
        assert_eq!(source.read_field().unwrap() == field, name == "a.h5");
        io::write_sensors(&output, &sensors).unwrap();
        assert_eq!(
            source.read_sensors(Some(sensors.angles())).unwrap().readings(),
            sensors.readings(),
            "{name}"
        );
        assert_eq!(
            source.read_sensors(None).ok().as_ref(),
            Some(&sensors).filter(|_| name == "a.h5")
        );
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
