//! What a test stand needs of `analyze`: laps, slow channels, campaigns and raw video.

use std::f64::consts::TAU;

use cheap2rich::io;
use cheap2rich::ndarray::{Array3, Axis};
use rand::prelude::*;
use serde_json::Value;

use crate::stand::{Firing, Train};
use crate::stands::{UNEVEN, waves};
use crate::support::Shell;

const GAUGES: &str = "--angles 0,50,170,260 --columns P1,P2,P3,P4 --diameter 150mm";

/// The log has a thrust of 400 for its first half, and of 600 after.
fn save(shell: &Shell, name: &str, trains: Vec<Train>) {
    let log = Firing { rate: 4e5, ..Firing::of(trains, &UNEVEN) }.log();
    let line = |(row, time): (usize, &f64)| {
        let readings =
            Vec::from_iter(log.readings().row(row).iter().map(|reading| format!("{reading:.4}")))
                .join(",");
        format!("{time:.8},{readings},{}\n", if 2 * row < log.rows() { 400 } else { 600 })
    };
    let lines = String::from_iter(log.times().unwrap().iter().enumerate().map(line));
    std::fs::write(shell.path(name), format!("time,P1,P2,P3,P4,thrust (N)\n{lines}")).unwrap();
}

fn one_then_two() -> Vec<Train> {
    vec![
        Train { during: [-1.0, 0.015], ..waves(1, 1700.0) },
        Train { during: [0.015, 9.0], ..waves(2, 1450.0) },
    ]
}

#[test]
fn laps_and_slow_channels_are_saved_for_each_mode() {
    let shell = Shell::new();
    save(&shell, "fire.csv", one_then_two());
    let found = shell.json(&format!("analyze fire.csv {GAUGES} --out waves.h5"));
    let saved = io::read_analysis(&shell.path("waves.h5")).unwrap();
    assert_eq!(serde_json::json!(saved), found);
    for (stretch, (speed, thrust)) in saved.timeline.iter().zip([(1700.0, 400.0), (1450.0, 600.0)])
    {
        let laps = saved.modes[stretch.modes[0]].laps.unwrap();
        assert!(
            (laps.speed / speed - 1.0).abs() < 0.01 && laps.speed_std < 0.02 * speed,
            "{laps:?}"
        );
        assert!((stretch.means["thrust (N)"] - thrust).abs() < 5.0, "{stretch:?}");
    }
    assert!(saved.timeline.len() == 2 && (94..=101).contains(&saved.laps.len()));
}

#[test]
fn a_campaign_gives_one_table_and_a_bad_file_does_not_stop_it() {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("day")).unwrap();
    save(&shell, "day/a.csv", one_then_two());
    save(&shell, "day/=b.csv", vec![Train::new(0, 3800.0)]);
    std::fs::write(shell.path("day/c.csv"), "the logger failed").unwrap();
    let tables = [
        "file,flow,phi,cj_speed\na.csv,0.5,1.1,2000\nc.csv,0.4,1,1950\n=b.csv,0.25,0.8,1900\n",
        "\u{feff}Tests of 3 May\r\n\r\nFile;flow;phi;CJ Speed (km/s)\r\na.csv;0,5;1,1;2\r\n;;;\r\nc.csv;0,4;1;1,95\r\n=b.csv;0,25;0,8;1,9\r\n",
    ];
    for table in tables {
        std::fs::write(shell.path("day/all.csv"), table).unwrap();
        let output = shell
            .command(&format!(
                "analyze --manifest day/all.csv {GAUGES} --out table.csv --out map.svg --json"
            ))
            .output()
            .unwrap();
        let found: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(output.status.code() == Some(1) && found["firings"][1]["error"].is_string());
        assert_eq!(found["axes"].as_array().unwrap()[..2], ["flow", "phi"]);
        let mut reader = csv::Reader::from_path(shell.path("table.csv")).unwrap();
        let mut rows: Vec<std::collections::HashMap<String, String>> =
            reader.deserialize().map(Result::unwrap).collect();
        rows.sort_by_key(|row| row["regime"].clone());
        let column = |name: &str| Vec::from_iter(rows.iter().map(|row| row[name].as_str()));
        assert_eq!(column("regime"), ["1 wave", "2 waves", "not read", "pulsing"]);
        assert_eq!(
            (column("file"), column("flow")),
            (vec!["a.csv", "a.csv", "c.csv", "'=b.csv"], vec!["0.5", "0.5", "0.4", "0.25"])
        );
        let number = |row: usize, name: &str| rows[row][name].parse::<f64>().unwrap();
        assert!(
            (number(0, "cj_share") - 0.85).abs() < 0.01
                && (number(1, "mean thrust (N)") - 600.0).abs() < 5.0
        );
        assert!(std::fs::read_to_string(shell.path("map.svg")).unwrap().contains("pulsing"));
    }
    std::fs::write(shell.path("day/all.csv"), "shot,flow\n1,0.5\n").unwrap();
    shell.assert_refuses("analyze --manifest day/all.csv", "a column named file");
    shell
        .assert_refuses(&format!("analyze day/a.csv day/=b.csv {GAUGES} --out day/a.csv"), "input");
}

/// Three waves that go clockwise once in 31.7 frames, on a ring that is off the frame's centre.
fn frames() -> Array3<u8> {
    let mut rng = StdRng::seed_from_u64(1);
    Array3::from_shape_fn((600, 48, 56), |(frame, y, x)| {
        let [x, y] = [x as f64 - 30.5, 22.0 - y as f64];
        let behind = (3.0 * (frame as f64 / 31.7 + y.atan2(x) / TAU)).rem_euclid(1.0);
        let light =
            (-((x.hypot(y) - 18.0) / 2.0).powi(2)).exp() * (40.0 + 150.0 * (-4.0 * behind).exp());
        (light + rng.random_range(5.0..15.0)) as u8
    })
}

#[test]
fn raw_video_is_read_from_each_format() {
    let (shell, frames) = (Shell::new(), frames());
    let mut stack =
        tiff::encoder::TiffEncoder::new(std::fs::File::create(shell.path("video.tif")).unwrap())
            .unwrap();
    for frame in frames.axis_iter(Axis(0)) {
        stack
            .write_image::<tiff::encoder::colortype::Gray8>(56, 48, frame.as_slice().unwrap())
            .unwrap();
    }
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (600, 48, 56), }";
    std::fs::write(
        shell.path("video.npy"),
        [
            b"\x93NUMPY\x01\0\x76\0",
            format!("{header:117}\n").as_bytes(),
            frames.as_slice().unwrap(),
        ]
        .concat(),
    )
    .unwrap();
    hdf5::File::create(shell.path("video.h5"))
        .unwrap()
        .new_dataset_builder()
        .with_data(&frames)
        .create("frames")
        .unwrap();

    let found = shell.json("analyze video.tif --out waves.h5");
    assert!(
        found["ambiguous"] == false
            && found["modes"].as_array().unwrap().len() == 1
            && found["modes"][0]["count"] == 3,
        "{found}"
    );
    assert!((found["modes"][0]["frequency"].as_f64().unwrap() * 31.7 + 1.0).abs() < 0.002);
    let annulus = io::read_analysis(&shell.path("waves.h5")).unwrap().annulus.unwrap();
    assert!(
        (annulus.centre[0] - 30.5).hypot(annulus.centre[1] - 22.0) < 0.2
            && annulus.activity.dim() == (48, 56)
    );
    for other in ["video.npy", "video.h5"] {
        assert_eq!(shell.json(&format!("analyze {other}")), found);
    }
    assert_eq!(
        shell.json("analyze video.npy --annulus 30.5,22,16,20 --angles uniform:40")["modes"][0]["count"],
        3
    );
    shell.assert_refuses("analyze video.npy --annulus 500,22,16,20", "holds none");
    let cut = std::fs::read(shell.path("video.tif")).unwrap();
    std::fs::write(shell.path("video.tif"), &cut[..cut.len() / 2]).unwrap();
    shell.assert_refuses("analyze video.tif", "video.tif");
}
