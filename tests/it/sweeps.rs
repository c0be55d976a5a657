//! Sweeps as a researcher uses them, and as clusters interrupt them.

use std::process::Stdio;
use std::time::{Duration, Instant};

use cheap2rich::io::{Row, Source, SweepFile};
use cheap2rich::koch::Quantity;
use serde_json::Value;

use crate::support::Shell;

fn column<'a>(answer: &'a Value, name: &str) -> Vec<&'a Value> {
    answer["runs"].as_array().unwrap().iter().map(|run| &run[name]).collect()
}

fn rows(shell: &Shell, name: &str) -> Vec<Row> {
    SweepFile::open(&shell.path(name)).unwrap().rows().unwrap()
}

#[test]
fn the_map_along_s_is_the_reference_one() {
    let answer = Shell::new().json("sweep --preset paper --vary s=0.005:0.09:35 --out map.csv");
    for run in answer["runs"].as_array().unwrap() {
        let expected = match (run["s"].as_f64().unwrap() * 1e4).round() as u32 {
            ..=200 | 850.. => ("no_waves", 0),
            250..=425 => ("pulsing", 0),
            450..=525 => ("rotating", 1),
            550..=625 => ("rotating", 2),
            650..=750 => ("rotating", 3),
            800 => ("rotating", 4),
            _ => continue,
        };
        assert!(
            run["regime"].as_str().unwrap().ends_with(expected.0)
                && run["wave_count"] == expected.1,
            "{run}"
        );
    }
    let one_wave = &answer["runs"][18];
    assert!((one_wave["cj_share"].as_f64().unwrap() - 2.664 / 5.933).abs() < 0.005, "{one_wave}");
}

#[test]
fn a_run_that_ends_too_soon_is_flagged_and_a_finer_grid_marks_what_it_moves() {
    let shell = Shell::new();
    assert_eq!(
        column(
            &shell.json("sweep --preset paper --set s=0.06 --vary t_end=40,180 --out a.h5"),
            "settled"
        ),
        [0, 1]
    );
    let refined = shell.json("sweep --preset paper --vary s=0.05,0.085,0.12 --refine 4 --out b.h5");
    assert_eq!(column(&refined, "grid_sensitive"), [true, true, false]);
    assert!(rows(&shell, "b.h5")[1].refined.as_ref().unwrap().wave_count >= 4);
}

#[test]
fn a_ramp_shows_hysteresis_on_either_device() {
    let shell = Shell::new();
    for device in ["cpu", "gpu"] {
        let ramp = shell.json(&format!(
            "sweep --preset paper --vary s=0.05:0.07:5 --ramp --device {device} --out {device}.h5"
        ));
        let counts: Vec<_> =
            column(&ramp, "wave_count").into_iter().map(|count| count.as_u64().unwrap()).collect();
        assert!(
            (0..4).all(|up| counts[up] <= counts[8 - up])
                && (0..4).any(|up| counts[up] < counts[8 - up]),
            "{counts:?}"
        );
    }
    shell.json("plot cpu.h5 --out ramp.png");
}

#[test]
fn a_saved_run_continues_where_it_stopped() {
    let shell = Shell::new();
    shell.json("simulate --preset paper --set s=0.05 --set dt=0.001 --set t_end=60 --out whole.h5");
    shell.json("simulate --preset paper --set s=0.05 --set dt=0.001 --set t_end=50 --out first.h5");
    shell.json("simulate --start first.h5 --set t_end=10 --out rest.h5");
    let [whole, rest] = ["whole.h5", "rest.h5"]
        .map(|name| Source::new(shell.path(name)).read_field().unwrap().values);
    assert!((&whole.row(1000) - &rest.row(1000)).iter().all(|gap| gap.abs() < 1e-3));
}

#[test]
fn seeds_give_repeatable_odds_of_each_regime() {
    let shell = Shell::new();
    let [first, again] = ["a", "b"].map(|name| {
        shell.json(&format!(
            "sweep --preset paper --set s=0.055 --vary seed=1:16:16 --out {name}.h5"
        ))
    });
    assert_eq!(first, again);
    let directions = column(&first, "direction");
    assert!(
        directions.contains(&&1.into()) && directions.contains(&&(-1).into()),
        "{directions:?}"
    );
}

#[test]
fn an_empty_cell_in_a_table_of_cases_is_named() {
    let shell = Shell::new();
    std::fs::write(shell.path("cases.csv"), "s,hv\n0.05,24\n0.06,\n").unwrap();
    shell.assert_refuses(
        "sweep --preset paper --cases cases.csv --out out.h5",
        "case 1, counted from 0, has no value for hv",
    );
}

#[test]
fn a_table_of_cases_saves_probes_over_a_window() {
    let shell = Shell::new();
    std::fs::write(shell.path("cases.csv"), "Our cases\nS;Da\n0,05;289\n0,06;250\n").unwrap();
    let window = "--set t_end=30 --set save_from=20 --set save_until=25 --set frames=5";
    assert_eq!(
        column(
            &shell.json(&format!(
                "sweep --preset paper --cases cases.csv {window} --save pressure --probes 0,77 --out p.h5"
            )),
            "da"
        ),
        [289.0, 250.0]
    );
    shell.json(&format!("simulate --preset paper --set s=0.06 --set da=250 {window} --out run.h5"));
    let expected = Source::new(shell.path("run.h5"))
        .dataset("pressure")
        .read_field()
        .unwrap()
        .sample(&"0,77".parse().unwrap());
    let (probed, times) =
        SweepFile::open(&shell.path("p.h5")).unwrap().saved(1, Quantity::Pressure).unwrap();
    assert_eq!(times, [20.0, 21.0, 22.0, 23.0, 24.0, 25.0]);
    assert!((probed - expected.readings()).iter().all(|gap| gap.abs() < 1e-6));
    shell.json("plot p.h5 --out map.png");
    shell.json("plot p.h5 --run 1 --out run.png");
}

#[test]
fn the_largest_grids_agree_between_the_devices() {
    let shell = Shell::new();
    for device in ["cpu", "gpu"] {
        shell.json(&format!("simulate --preset paper --set cells=32768 --set t_end=0.01 --set spark_start=0 --set frames=40 --device {device} --out {device}.npy"));
    }
    assert!(shell.json("evaluate gpu.npy --truth cpu.npy")["rmse"].as_f64().unwrap() < 1e-5);
    shell.json(
        &format!(
            "simulate --preset paper --config {}/examples/koch2020.toml --set t_end=1 --out koch.npy",
            env!("CARGO_MANIFEST_DIR")
        )
        .replace('\\', "/"),
    );
}

#[test]
fn neither_threads_nor_vector_width_nor_shards_change_a_bit() {
    let (shell, sweep) = (
        Shell::new(),
        "sweep --preset paper --vary s=0.03:0.09:11 --set t_end=40 --set frames=4 --save density --device cpu",
    );
    shell.json(&format!("{sweep} --out whole.h5"));
    for (shard, threads, simd) in [(1, "1", ""), (2, "3", "avx2"), (3, "2", "")] {
        let mut command = shell.command(&format!("{sweep} --shard {shard}/3 --out {shard}.h5"));
        assert!(
            command
                .env("RAYON_NUM_THREADS", threads)
                .env("CHEAP2RICH_SIMD", simd)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    shell.json("merge 2.h5 3.h5 1.h5 --out merged.h5");
    assert_same(&shell, "merged.h5", "whole.h5");

    shell.json(&format!("{sweep} --set hv=24 --shard 1/3 --out other.h5"));
    shell.assert_refuses("merge 2.h5 3.h5 --out x.h5", "missing: none has runs 3 to 6");
    shell.assert_refuses("merge 1.h5 2.h5 3.h5 2.h5 --out x.h5", "more than one shard");
    shell.assert_refuses("merge 2.h5 3.h5 other.h5 --out x.h5", "other settings");
}

/// The same table and the same densities.
fn assert_same(shell: &Shell, name: &str, other: &str) {
    assert_eq!(rows(shell, name), rows(shell, other));
    let [a, b] = [name, other].map(|name| SweepFile::open(&shell.path(name)).unwrap());
    assert!(
        a.runs().all(|run| a.saved(run, Quantity::Density).unwrap()
            == b.saved(run, Quantity::Density).unwrap())
    );
}

const LONG_SWEEP: &str = "sweep --preset paper --vary s=0.03:0.09:400 --set t_end=60 --set frames=20 --save density --device cpu";

fn assert_resumes(shell: &Shell) {
    assert!(!shell.path("out.h5").exists());
    shell.assert_refuses(&format!("{LONG_SWEEP} --set hv=20 --out out.h5"), "unfinished sweep");
    let resumed = shell.command(&format!("{LONG_SWEEP} --out out.h5")).output().unwrap();
    assert!(
        resumed.status.success()
            && String::from_utf8_lossy(&resumed.stderr).contains("resuming after"),
        "{resumed:?}"
    );
    assert!(!shell.path("out.h5.parts").exists());
    shell.json(&format!("{LONG_SWEEP} --out whole.h5"));
    assert_same(shell, "out.h5", "whole.h5");
}

#[cfg(unix)]
#[test]
fn it_resumes_after_an_interrupt_or_a_kill() {
    use std::os::unix::process::CommandExt;

    for signal in ["INT", "KILL"] {
        let shell = Shell::new();
        let mut command = shell.command(&format!("{LONG_SWEEP} --out out.h5"));
        // A shell's background jobs, as these tests may be, hand down an ignored SIGINT.
        let as_in_a_terminal = || {
            // SAFETY: the default action involves no handler.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: `signal` is safe to call between fork and exec.
        unsafe { command.pre_exec(as_in_a_terminal) };
        let mut child =
            command.env("RAYON_NUM_THREADS", "1").stderr(Stdio::null()).spawn().unwrap();
        let started = Instant::now();
        while !shell.path("out.h5.parts/part-00000000.h5").exists() {
            assert!(started.elapsed() < Duration::from_secs(120), "no checkpoint appeared");
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &format!("kill -s {signal} {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        assert!(!child.wait().unwrap().success());
        assert_resumes(&shell);
    }
}

/// A limit on the size of files stands in for a full disk: checkpoints fit, and the whole does not.
#[cfg(unix)]
#[test]
fn it_resumes_after_the_disk_was_full() {
    let shell = Shell::new();
    let script = format!("trap '' XFSZ; ulimit -f 2000; exec \"$0\" {LONG_SWEEP} --out out.h5");
    let mut command = std::process::Command::new("sh");
    let full = command
        .current_dir(shell.path(""))
        .env("RAYON_NUM_THREADS", "1")
        .args(["-c", &script, env!("CARGO_BIN_EXE_cheap2rich")])
        .output()
        .unwrap();
    assert!(
        full.status.code() == Some(1)
            && String::from_utf8_lossy(&full.stderr).contains("error: out.h5: it is larger than"),
        "{full:?}"
    );
    // A damaged part is made again, and the later ones are kept.
    let first = shell.path("out.h5.parts/part-00000000.h5");
    std::fs::write(&first, &std::fs::read(&first).unwrap()[..5000]).unwrap();
    assert_resumes(&shell);
}

#[test]
fn another_sweep_sets_a_finished_one_aside() {
    let shell = Shell::new();
    for name in ["out.h5", "out.csv", "out.npy"] {
        let mut tables = Vec::new();
        for values in ["0.05", "0.05", "0.06,0.07"] {
            shell.json(&format!(
                "sweep --preset paper --vary s={values} --set t_end=1 --out {name}"
            ));
            tables.push(std::fs::read(shell.path(name)).unwrap());
        }
        assert_eq!(std::fs::read(shell.path(&format!("{name}.old1"))).unwrap(), tables[1]);
        assert!(tables[2] != tables[1] && !shell.path(&format!("{name}.old2")).exists());
    }
    assert_eq!([rows(&shell, "out.h5").len(), rows(&shell, "out.h5.old1").len()], [2, 1]);
}
