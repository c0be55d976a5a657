//! From CFD snapshots to a ring, and turning and scaling a field.

use std::f64::consts::TAU;
use std::fmt::Write;

use cheap2rich::cloud::{Cloud, Projection};
use cheap2rich::io::{self, Output, Source};
use cheap2rich::ndarray::Array2;
use cheap2rich::ring::{Field, ReferenceFrame};
use rand::prelude::*;

use crate::support::Shell;

/// Two waves that go round once in unit time, and a slope along the axis.
fn analytic(angle: f64, height: f64, time: f64) -> f64 {
    1000.0 + 300.0 * (2.0 * (angle - TAU * time)).cos() + 5.0 * height
}

/// Random points in an annulus of radii 33 to 38 and 40 long, as (angle, radius, height).
fn annulus(count: usize, seed: u64) -> impl Iterator<Item = [f64; 3]> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(move |_| [0.0..TAU, 33.0..38.0, 0.0..40.0].map(|range| rng.random_range(range)))
}

fn cloud(count: usize) -> Cloud {
    let place = |[angle, radius, height]: [f64; 3]| {
        ([radius * angle.cos(), radius * angle.sin(), height], analytic(angle, height, 0.0))
    };
    let (points, values) = annulus(count, 0).map(place).unzip();
    Cloud { points, values, time: None }
}

#[test]
fn the_ring_is_the_papers_formula_over_the_whole_cloud() {
    // With many neighbours, some lie beyond the first slab.
    for neighbours in [1, 8, 200] {
        let (cloud, mut projection) = (
            cloud(20_000),
            Projection { radii: Some([34.0, 37.0]), cells: 12, neighbours, ..Projection::at(20.0) },
        );
        let (ring, grid) =
            (projection.ring(&cloud).unwrap(), projection.grid(&cloud, &[5.0, 20.0]).unwrap());
        for (cell, found) in ring.iter().enumerate() {
            let (sin, cos) = (TAU * cell as f64 / 12.0).sin_cos();
            let at = |radius: f64| {
                let distance = |[x, y, z]: &[f64; 3]| {
                    (x - radius * cos).hypot(y - radius * sin).hypot(z - 20.0)
                };
                let mut near: Vec<_> =
                    cloud.points.iter().map(distance).zip(&cloud.values).collect();
                near.sort_by(|a, b| a.0.total_cmp(&b.0));
                let weights = near[..neighbours].iter().map(|near| near.0.powf(-0.5));
                weights.clone().zip(&near).map(|(weight, near)| weight * near.1).sum::<f64>()
                    / weights.sum::<f64>()
            };
            assert!((found - (at(34.0) + at(35.5) + at(37.0)) / 3.0).abs() < 1e-6);
            assert!((grid[[1, cell, 2]] - at(37.0)).abs() < 1e-6);
        }
    }
}

/// Structured meshes repeat each coordinate thousands of times, which some k-d trees cannot take.
#[test]
fn a_structured_mesh_gives_the_analytic_field() {
    let nodes = (0..600 * 6 * 41).map(|node| {
        [TAU * (node % 600) as f64 / 600.0, 33.0 + (node / 600 % 6) as f64, (node / 3600) as f64]
    });
    let (points, values) = nodes
        .map(|[angle, radius, height]| {
            ([radius * angle.cos(), radius * angle.sin(), height], analytic(angle, height, 0.0))
        })
        .unzip();
    let cloud = Cloud { points, values, time: None };
    for ring in [Projection::at(20.0).ring(&cloud), Projection::at(20.0).sector_means(&cloud, None)]
    {
        let error = |(cell, found): (usize, &f64)| {
            (found - analytic(TAU * cell as f64 / 100.0, 20.0, 0.0)).abs()
        };
        assert!(ring.unwrap().iter().enumerate().map(error).fold(0.0, f64::max) < 5.0);
    }
}

#[test]
fn sector_means_keep_a_front_that_is_thinner_than_a_cell() {
    let mut cloud = cloud(200_000);
    for ([x, y, _], value) in cloud.points.iter().zip(&mut cloud.values) {
        *value = f64::from((4.0..7.0).contains(&y.atan2(*x).to_degrees()));
    }
    let mut projection = Projection { cells: 20, ..Projection::at(20.0) };
    assert!((projection.sector_means(&cloud, Some(20.0)).unwrap()[0] - 3.0 / 18.0).abs() < 0.02);
    assert_eq!(projection.ring(&cloud).unwrap().sum(), 0.0);
}

#[test]
fn snapshots_in_millimetres_about_x_become_a_ring_at_their_own_times() {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("cfd")).unwrap();
    let times = [0.0, 0.03, 0.05, 0.09, 0.1, 0.14];
    for (index, time) in times.into_iter().enumerate() {
        let mut text = "\"Points:0\",\"Points:1\",\"Points:2\",\"Temp (K)\"\n".to_owned();
        for [angle, radius, height] in annulus(40_000, index as u64) {
            let (y, z) = (radius * angle.cos() + 50.0, radius * angle.sin());
            writeln!(text, "{},{y:.4},{z:.4},{:.3}", height - 7.0, analytic(angle, height, time))
                .unwrap();
        }
        std::fs::write(shell.path(&format!("cfd/s{}.csv", 4 * index)), text).unwrap();
    }
    let common = "prepare cfd --variable temp --axis x --origin -7,50,0 --times 0,0.03,0.05,0.09,0.1,0.14 --out ring.h5";
    for options in [
        "--height 0.02 --radius 0.035",
        "--height 20 --radius 35mm",
        "--height 20mm",
        "--height 0.02",
    ] {
        shell.assert_refuses(&format!("{common} {options}"), "check the length unit");
    }
    shell.assert_refuses(
        "prepare cfd --variable temp --height 3 --radius 35 --out ring.h5",
        "outside the cloud",
    );
    shell.json(&format!("{common} --length-unit mm --height 2cm --grid grid.h5 --layers 5"));
    let ring = Source::new(shell.path("ring.h5")).read_field().unwrap();
    let expected = Array2::from_shape_fn((6, 100), |(row, cell)| {
        analytic(TAU * cell as f64 / 100.0, 20.0, times[row])
    });
    assert!((&ring.values - expected).pow2().mean().unwrap().sqrt() < 4.0);
    assert_eq!(ring.times().unwrap(), times);
    assert_eq!(
        hdf5::File::open(shell.path("grid.h5")).unwrap().dataset("grid").unwrap().shape(),
        [6, 5, 100, 3]
    );

    // The rotation is measured at the uneven times, so the waves then stand still.
    let still = shell.json("prepare ring.h5 --frame waves --row-count 15 --out still.h5");
    assert!((still["revolution"].as_f64().unwrap() / 100.0 - 1.0).abs() < 0.01);
    let still = Source::new(shell.path("still.h5")).read_field().unwrap();
    assert!((&still.values - &still.values.row(0)).pow2().mean().unwrap().sqrt() < 6.0);
}

#[test]
fn a_cropped_turned_and_scaled_field_comes_back() {
    let shell = Shell::new();
    let values = Array2::from_shape_fn((80, 64), |(row, cell)| {
        (3.0 * TAU * (cell as f64 / 64.0 + 0.0123 * row as f64)).sin().exp() + (cell % 2) as f64
    });
    let mut field = Field::new(values);
    field.frame = Some(ReferenceFrame::Wall);
    io::write_field(&Output::new(shell.path("wall.h5")).unwrap(), &field).unwrap();
    let made = shell.json("prepare wall.h5 --frame waves --scale --out still.h5");
    assert!((made["revolution"].as_f64().unwrap() * -0.0123 - 1.0).abs() < 1e-6);
    shell.json("prepare still.h5 --rows 7:50 --out part.h5");
    shell.json("prepare part.h5 --out bare.npy");
    for line in ["prepare part.h5", "prepare bare.npy --recorded-in part.h5"] {
        shell.json(&format!("{line} --frame wall --unscale --out back.h5"));
        let back = Source::new(shell.path("back.h5")).read_field().unwrap();
        assert!(
            (back.values - field.slice_rows(7..50).values).abs().iter().all(|&error| error < 1e-9)
        );
    }
    shell.assert_refuses("prepare bare.npy --unscale --out none.h5", "does not record a scaling");
    shell.assert_refuses("prepare wall.h5 --from 900 --out none.h5", "no row lies in that window");
}

#[test]
fn snapshots_are_ordered_by_the_numbers_in_their_paths() {
    for names in [
        &["s2.csv", "s10.csv", "s100.csv"][..],
        &["t0.25.vtu", "t0.5.vtu", "t1.vtu"],
        &["case/5e-05/T.csv", "case/0.0001/T.csv", "case/0.00015/T.csv"],
        &["s_9e-06.csv", "s_9.5e-06.csv", "s_1e-05.csv"],
        &["flow.2.csv", "flow.10.csv"],
        &["run1.1.csv", "run1.2.csv", "run1.10.csv"],
        &["fire-7-2.h5", "fire-7-10.h5", "fire-8-1.h5"],
    ] {
        let paths = Vec::from_iter(names.iter().map(std::path::PathBuf::from));
        assert_eq!(
            io::list_snapshots(&Vec::from_iter(paths.iter().rev().cloned())).unwrap(),
            paths
        );
    }
}

#[test]
fn snapshots_own_times_set_their_order_in_seconds() {
    let shell = Shell::new();
    for (name, milliseconds) in [("a", 200.0), ("b", 0.0), ("c", 100.0)] {
        let mut text = "#  x  y  z  T  Time[ms]\n".to_owned();
        for [angle, radius, height] in annulus(5000, 0) {
            let (x, y) = (radius * angle.cos(), radius * angle.sin());
            writeln!(text, "{x} {y} {height} {milliseconds} {milliseconds}").unwrap();
        }
        std::fs::write(shell.path(name), text).unwrap();
    }
    shell.json("prepare a b c --variable T --height 20 --out ring.h5");
    let ring = Source::new(shell.path("ring.h5")).read_field().unwrap();
    assert_eq!(ring.times().unwrap(), [0.0, 0.1, 0.2]);
    assert_eq!(ring.values.column(0).round().to_vec(), [0.0, 100.0, 200.0]);
    shell.assert_refuses("prepare a a --variable T --height 20 --out ring.h5", "is not after");
}

#[test]
fn a_cloud_with_a_gap_or_off_its_axis_is_refused() {
    let whole = cloud(200_000);
    let is_kept =
        |([x, y, _], _): &([f64; 3], f64)| !(40.0..65.0).contains(&y.atan2(*x).to_degrees());
    let (points, values) =
        whole.points.iter().copied().zip(whole.values.clone()).filter(is_kept).unzip();
    for refused in [
        Projection::at(20.0).ring(&Cloud { points, values, time: None }),
        Projection { origin: [3.0, 0.0, 0.0], ..Projection::at(20.0) }.ring(&whole),
    ] {
        assert!(refused.unwrap_err().to_string().contains("outside the cloud"));
    }
}

#[test]
fn evenly_matched_waves_have_no_frame_of_their_own() {
    let opposed = |strength: f64| {
        Field::new(Array2::from_shape_fn((400, 64), |(row, cell)| {
            let wave =
                |way: f64| (TAU * (cell as f64 / 64.0 - way * row as f64 / 40.0)).cos().exp();
            wave(1.0) + strength * wave(-1.0)
        }))
    };
    assert!(
        (opposed(0.6).in_waves_frame().unwrap().rotation.unwrap().per_row * 40.0 - 1.0).abs()
            < 0.01
    );
    assert!(opposed(1.0).in_waves_frame().unwrap_err().to_string().contains("both ways"));
}
