//! No job loses a file, or leaves one behind.

use std::fs;

use cheap2rich::io::{Kind, Output};

use crate::support::Shell;

const QUICK: &str = "--preset paper --set t_end=1 --set frames=40";

#[test]
fn an_output_replaces_only_its_own_kind() {
    let shell = Shell::new();
    fs::write(shell.path("log.csv"), "time,a,b\n0,1,2\n1,3,4\n").unwrap();
    fs::copy(crate::support::fixture("foreign.h5"), shell.path("theirs.h5")).unwrap();
    for _again in 0..2 {
        for name in ["h5", "npy", "csv"] {
            shell.json(&format!("simulate {QUICK} --out run.{name}"));
            shell.json(&format!("sample run.h5 --angles 0,90 --out gauges.{name}"));
            shell.json(&format!("sweep {QUICK} --vary s=0.05 --out table.{name}"));
        }
    }
    for name in [
        "log.csv",
        "theirs.h5",
        "gauges.h5",
        "gauges.npy",
        "gauges.csv",
        "table.h5",
        "table.csv",
        "table.npy",
    ] {
        let before = fs::read(shell.path(name)).unwrap();
        shell.assert_refuses(&format!("simulate {QUICK} --out {name}"), "choose another name");
        assert_eq!(fs::read(shell.path(name)).unwrap(), before);
    }
    shell.assert_refuses(
        &format!("sweep {QUICK} --vary s=0.05 --out log.csv"),
        "choose another name",
    );
    let table = fs::read(shell.path("table.npy")).unwrap();
    shell.json("sample run.h5 --angles 0,90 --out table.npy");
    assert_eq!(fs::read(shell.path("table.npy.old1")).unwrap(), table);
    shell.assert_refuses("discover run.h5 --out gauges.h5", "it holds a sensor log");
    shell.assert_refuses(
        "prepare log.csv --variable a --height 0 --grid same.h5 --out ./same.h5",
        "two outputs",
    );
}

#[test]
fn a_second_job_on_an_output_is_refused() {
    let shell = Shell::new();
    let held = Output::new(shell.path("a.h5")).unwrap().reserve(Kind::Run).unwrap();
    for job in ["simulate", "sweep --vary s=0.05"] {
        shell.assert_refuses(&format!("{job} {QUICK} --out a.h5"), "another job");
    }
    drop(held);
    shell.json(&format!("simulate {QUICK} --out a.h5"));
    assert_eq!(shell.path("").read_dir().unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn a_job_that_is_stopped_leaves_nothing() {
    use std::os::unix::process::ExitStatusExt;

    let shell = Shell::new();
    let mut child =
        shell.command("simulate --device cpu --set t_end=1e5 --out a.h5").spawn().unwrap();
    while !shell.path("a.h5.parts/lock").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
    // SAFETY: the child has not been waited for, so the number is still its own.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(shell.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn damage_anywhere_in_a_shard_is_noticed_and_hangs_nothing() {
    let shell = Shell::new();
    for shard in 1..=2 {
        shell.json(&format!("sweep {QUICK} --vary s=0.05,0.06 --shard {shard}/2 --out {shard}.h5"));
    }
    shell.json(&format!("simulate {QUICK} --out run.h5"));
    let zeroed = |name: &str, at: usize| {
        let mut bytes = fs::read(shell.path(name)).unwrap();
        let is_changed = bytes[at..].iter().take(512).any(|&byte| byte != 0);
        bytes[at..].iter_mut().take(512).for_each(|byte| *byte = 0);
        fs::write(shell.path("bad.h5"), bytes).unwrap();
        is_changed
    };
    let output = Output::new(shell.path("all.csv")).unwrap();
    for at in (0..shell.path("1.h5").metadata().unwrap().len() as usize)
        .step_by(400)
        .filter(|&at| zeroed("1.h5", at))
    {
        let merged = cheap2rich::workflow::merge(
            &[shell.path("bad.h5"), shell.path("2.h5")],
            &output,
            &mut (),
        );
        assert!(merged.unwrap_err().to_string().contains("damaged"), "at {at}");
    }
    let in_heap = |name: &str| {
        fs::read(shell.path(name)).unwrap().windows(4).position(|mark| mark == b"GCOL").unwrap()
            + 16
    };
    zeroed("run.h5", in_heap("run.h5"));
    shell.assert_refuses(&format!("simulate {QUICK} --out bad.h5"), "damaged");
    shell.assert_refuses("analyze bad.h5", "damaged");
    zeroed("1.h5", in_heap("1.h5"));
    shell.json(&format!("sweep {QUICK} --vary s=0.05 --out bad.h5"));
    assert!(shell.path("bad.h5.old1").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_too_large_for_memory_is_refused_at_once() {
    let shell = Shell::new();
    shell.json(&format!("simulate {QUICK} --out run.h5"));
    let mut command = std::process::Command::new("sh");
    let script = "ulimit -v 6000000; exec \"$0\" prepare run.h5 --from -1e-3 --row-count 10000000 --out big.npy";
    command.current_dir(shell.path("")).args(["-c", script, env!("CARGO_BIN_EXE_cheap2rich")]);
    shell.assert_fails(command, "GB of memory");
}
