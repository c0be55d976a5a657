//! Files as instruments and other programs write them.

use cheap2rich::io::{self, Layout, Source};
use cheap2rich::ndarray::{array, s};
use cheap2rich::ring::Sensors;

use crate::support::{Shell, fixture};

fn source(name: &str) -> Source {
    let Ok(source) = fixture(name).to_string_lossy().parse();
    source
}

fn log(name: &str, layout: Layout) -> cheap2rich::Result<Sensors> {
    source(&format!("instruments/{name}"))
        .with_layout(layout)
        .read_sensors(Some(&"0,50,170,260".parse()?))
}

#[test]
fn every_instruments_file_gives_the_same_log() {
    let clean = log("whole.tdms", Layout::default()).unwrap();
    let texts = "elapsed_ms.csv microseconds_word.csv pico_german.csv time_step_column.csv su2_history.csv \
        fluent_report.out pico_mixed_units.csv rigol.csv rigol_no_index.csv keysight.csv tek.csv labview.lvm";
    let whole = "some_slashes.tdms daqmx_names.tdms timestamps.tdms timestamps.tdms:g linear_scale.tdms \
        linear_scale_no_status.tdms notes.tdms open_ended.tdms packed.nc dangling.h5";
    let cut = [("cut.tdms", 899..=899), ("cut_in_header.tdms", 750..=750)];
    let all = texts
        .split(' ')
        .map(|name| (name, 50..=80))
        .chain(whole.split(' ').map(|name| (name, 1000..=1000)));
    for (name, rows) in all.chain(cut) {
        let read = log(name, Layout::default()).unwrap_or_else(|error| panic!("{error}"));
        let errors = (read.readings() - &clean.readings().slice(s![..read.rows(), ..])).abs();
        let gaps = errors.iter().filter(|error| error.is_nan()).count();
        assert!(rows.contains(&read.rows()) && !errors.iter().any(|&error| error > 2e-4), "{name}");
        assert!((gaps > 0) == (name == "packed.nc") && gaps < 100, "{name}");
        assert!((read.interval().unwrap() / 1e-6 - 1.0).abs() < 1e-4, "{name}");
    }
    let columns = ["g/P0", "p1", "g/P2", "g/P3"].map(String::from).into();
    assert_eq!(log("whole.tdms", Layout { columns, ..Layout::default() }).unwrap(), clean);
}

#[test]
fn a_unit_that_does_not_decode_is_refused_until_it_is_given() {
    let message = log("latin1_us.csv", Layout::default()).unwrap_err().to_string();
    assert!(message.contains("not understood") && message.contains("`time_unit`"), "{message}");
    let given = log("latin1_us.csv", Layout { time_unit: Some("us".into()), ..Layout::default() });
    assert!((given.unwrap().interval().unwrap() / 1e-6 - 1.0).abs() < 1e-9);
}

#[test]
fn a_reading_out_of_range_is_its_gauges_highest() {
    let read = log("pico_over_range.csv", Layout::default()).unwrap();
    let first = read.readings().column(0);
    assert!(first[0].is_finite() && first.iter().all(|&value| value <= first[0]));
}

#[test]
fn what_was_changed_or_left_out_is_said() {
    let shell = Shell::new();
    for (name, note) in [
        ("cut.tdms", "cut short"),
        ("pico_mixed_units.csv", "Channel C is in mV"),
        ("pico_over_range.csv", "clipped"),
    ] {
        let mut command = shell.command("analyze --angles 0,50,170,260");
        let output = command.arg(fixture("instruments").join(name)).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(note), "{output:?}");
    }
}

#[test]
fn tdms_in_any_layout_has_the_values_that_nptdms_reads() {
    for name in ["interleaved", "big_endian", "daqmx"] {
        let [read, expected] = [format!("{name}.tdms"), format!("tdms_values.npz:{name}")]
            .map(|name| source(&name).read_field().unwrap());
        let errors = (&read.values - &expected.values).abs() / (expected.values.abs() + 1.0);
        assert!(errors.iter().all(|&error| error < 1e-5), "{name}");
        assert_eq!(read.times().unwrap()[..2], [-1.0, -0.5]);
    }
}

#[test]
fn a_tdms_file_cut_anywhere_gives_its_first_rows_or_an_error() {
    let shell = Shell::new();
    for name in ["interleaved.tdms", "big_endian.tdms", "daqmx.tdms"] {
        let (bytes, whole) =
            (std::fs::read(fixture(name)).unwrap(), source(name).read_field().unwrap());
        let mut rows = 0;
        for length in 0..=bytes.len() {
            std::fs::write(shell.path(name), &bytes[..length]).unwrap();
            match Source::new(shell.path(name)).read_field() {
                Ok(read) => {
                    assert!(
                        read.rows() >= rows
                            && read.values == whole.values.slice(s![..read.rows(), ..]),
                        "{name} at {length}"
                    );
                    rows = read.rows();
                }
                Err(error) => assert_eq!(rows, 0, "{name} at {length}: {error}"),
            }
        }
    }
}

#[test]
fn matlab_cells_and_struct_arrays_are_read() {
    let table = array![[0.0, 0.25, 0.5], [0.75, 1.0, 1.25]];
    for file in ["cells_v5.mat", "cells_v73.mat"] {
        for name in ["", ":c", ":c{2}", ":ch", ":log"] {
            let field = source(&format!("{file}{name}"))
                .read_field()
                .unwrap_or_else(|error| panic!("{name}: {error}"));
            assert_eq!(field.values, table, "{file}{name}");
            assert_eq!(field.times(), [":ch", ":log"].contains(&name).then_some(&[0.0, 0.5][..]));
        }
    }
}

#[test]
fn a_dimension_without_coordinates_turns_a_table_but_is_no_clock() {
    let field = source("bare_dimensions.nc").read_field().unwrap();
    assert_eq!((&field.values, field.times()), (&array![[0.0, 2.0], [1.0, 3.0]], None));
}

#[test]
fn an_hdf5_times_unit_is_found_in_any_text_and_a_falling_angle_is_refused() {
    let shell = Shell::new();
    for (place, name, text) in
        [("time", "long_name", "time (ms)"), ("time", "EU", "ms"), ("p", "time_units", "ms")]
    {
        let file = hdf5::File::create(shell.path("a.h5")).unwrap();
        let add = |name, values: &[f64]| {
            file.new_dataset_builder().with_data(values).create(name).unwrap()
        };
        file.new_dataset::<f64>().shape((2, 3)).create("p").unwrap();
        add("time", &[0.0, 2.0]);
        let attribute = file
            .dataset(place)
            .unwrap()
            .new_attr::<hdf5::types::VarLenUnicode>()
            .create(name)
            .unwrap();
        attribute.write_scalar(&text.parse::<hdf5::types::VarLenUnicode>().unwrap()).unwrap();
        let read = || Source::new(shell.path("a.h5")).read_field();
        file.flush().unwrap();
        assert_eq!(read().unwrap().interval(), Some(0.002), "{name}");
        add("theta", &[240.0, 120.0, 0.0]);
        assert!(read().unwrap_err().to_string().contains("even steps"));
    }
}

#[test]
fn a_format_that_is_not_read_is_named() {
    for (name, what) in [("v4.mat", "MAT v4"), ("classic.nc", "netCDF-3")] {
        assert!(source(name).read_field().unwrap_err().to_string().contains(what), "{name}");
    }
}

#[test]
fn snapshots_are_whole_however_their_pieces_are_named() {
    let (shell, folder) = (Shell::new(), fixture("instruments/parallel"));
    let wholes = ["step0.pvtu", "step1.pvtu"].map(|name| folder.join(name).canonicalize().unwrap());
    let pieces = ["step1_1.vtu", "step0_0.vtu", "step0_1.vtu"].map(|name| folder.join(name));
    for inputs in [std::slice::from_ref(&folder), &pieces] {
        let listed = io::list_snapshots(inputs).unwrap();
        assert!(
            listed.iter().map(|path| path.canonicalize().unwrap()).eq(wholes.clone()),
            "{listed:?}"
        );
    }
    let step = |time, name: &str| {
        format!(r#"<DataSet timestep="{time}" file="{}"/>"#, folder.join(name).display())
    };
    let steps = [step(2, "step0_0.vtu"), step(2, "step0_1.vtu"), step(5, "step1.pvtu")].concat();
    std::fs::write(
        shell.path("run.pvd"),
        format!(r#"<VTKFile type="Collection"><Collection>{steps}</Collection></VTKFile>"#),
    )
    .unwrap();
    let listed = io::list_snapshots(&[shell.path("run.pvd")]).unwrap();
    let read = |path: &std::path::PathBuf| io::read_cloud(path, "T", &[]).unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|path| read(path).time)), [Some(2.0), Some(5.0)]);
    assert!(
        listed.iter().zip(&wholes).all(|(step, whole)| read(step).values == read(whole).values)
    );

    for name in ["parallel/step0.pvtu", "tecplot.dat", "meshio_lzma.vtu"] {
        let cloud = read(&fixture("instruments").join(name));
        let is_right = |([x, y, _], value): (&[f64; 3], &f64)| {
            (1000.0 + 500.0 * x / x.hypot(*y) - value).abs() < 0.01
        };
        assert!(
            cloud.values.len() >= 432 && cloud.points.iter().zip(&cloud.values).all(is_right),
            "{name}"
        );
    }
}

#[test]
fn a_vectors_component_or_magnitude_is_picked() {
    let shell = Shell::new();
    std::fs::write(
        shell.path("a.csv"),
        "x,y,z,U:0,U:1,U:2,Time (ms)\n0,0,0,3,0,4,2\n1,0,0,0,1,0,2\n",
    )
    .unwrap();
    let read = |variable| io::read_cloud(&shell.path("a.csv"), variable, &[]).unwrap();
    assert_eq!(
        (read("U:z").values, read("U:magnitude").values, read("U:0").time),
        (vec![4.0, 0.0], vec![5.0, 1.0], Some(0.002))
    );
    std::fs::write(shell.path("b.csv"), "time,x,y,z,T\n0,0,0,0,1\n1,0,0,0,2\n").unwrap();
    assert!(
        io::read_cloud(&shell.path("b.csv"), "T", &[])
            .unwrap_err()
            .to_string()
            .contains("different times")
    );
    let heights = io::read_cloud(&fixture("raw.vtu"), "Points:z", &[]).unwrap();
    assert!(heights.points.iter().map(|point| point[2]).eq(heights.values));
}

#[test]
fn tecplot_zones_are_joined_in_either_packing() {
    let shell = Shell::new();
    let head = "# made up\nvariables = X, Y\n\"Z\" \"T (K)\"\n";
    let zones = "ZONE T=\"a, b\" I=2, DATAPACKING=BLOCK\n SOLUTIONTIME=0.5\n1 2 2*0\n0 0 3.0D2 301\nZONE N=1, E=1, F=FEPOINT\n3 0 0 302\n1 1 1\n";
    std::fs::write(shell.path("a.dat"), [head, zones].concat()).unwrap();
    let cloud = io::read_cloud(&shell.path("a.dat"), "T", &[]).unwrap();
    assert_eq!(
        (cloud.values, cloud.points[2], cloud.time),
        (vec![300.0, 301.0, 302.0], [3.0, 0.0, 0.0], Some(0.5))
    );
}

#[test]
fn a_doubtful_case_is_an_error_with_its_line() {
    let shell = Shell::new();
    for (text, cause) in [
        ("da\tcells\n289\t100\n1,200\t100\n", "line 3: \"1,200\" is ambiguous"),
        ("s;da\n1;1,200\n", "ambiguous"),
        ("s,da\n0.05,TBD\n0.06,TBD\n", "line 2, column 2"),
        ("s,da\nTBD,TBD\n0.06,200\n", "line 2"),
        ("s,da\n0.05,200\n\n0.06,\n", "line 4"),
        ("s,da\n0.05,200\ns,ea\n0.06,10\n0.07,11\n", "both headers"),
        ("name,s\na,0.05\nb,0.06\nTotal,0.11\n", "line 4"),
        ("", "it is empty"),
    ] {
        std::fs::write(shell.path("cases.csv"), text).unwrap();
        shell.assert_refuses("sweep --cases cases.csv --out o.csv", cause);
    }
}
