//! The command line, as a user types it.

use cheap2rich::io::Source;

use serde_json::Value;

use crate::support::Shell;

#[test]
fn a_sweep_marks_a_failed_run_and_saves_the_same_field_as_simulate() {
    let shell = Shell::new();
    std::fs::write(shell.path("case.toml"), "t_end = 12\nDT = 0.001\nframes = 9\n").unwrap();
    let sweep = shell.json("sweep --preset paper --config case.toml --set frames=4 --vary da=1e7,289 --save temperature --out sweep.h5");
    assert_eq!([&sweep["runs"][0]["status"], &sweep["runs"][1]["status"]], ["failed", "ok"]);
    shell.json("simulate --preset paper --config case.toml --set frames=4 --out run.npy");

    let file = hdf5::File::open(shell.path("sweep.h5")).unwrap();
    assert_eq!(file.dataset("da").unwrap().read_raw::<f64>().unwrap(), [1e7, 289.0]);
    assert_eq!(
        file.dataset("time").unwrap().read_raw::<f64>().unwrap(),
        [0.0, 3.0, 6.0, 9.0, 12.0]
    );
    let saved = file.dataset("temperature").unwrap().read_slice_2d::<f32, _>((1, .., ..)).unwrap();
    assert_eq!(
        saved,
        Source::new(shell.path("run.npy")).read_field().unwrap().values.mapv(|value| value as f32)
    );
}

#[test]
fn a_model_goes_from_a_log_to_scores_on_either_device() {
    let shell = Shell::new();
    shell.json("simulate --preset paper --set save_from=175 --set frames=59 --out run.h5");
    shell.json("sample run.h5:pressure --angles 3,50,97.5,170,222,300 --out log.csv");
    shell.json("train log.csv --recipe paper --angles 3,50,97.5,170,222,300 --rows :50 --effort 0.02 --out model.c2r");
    shell.json("reconstruct model.c2r log.csv --device cpu --out cpu.h5");
    shell.json("reconstruct model.c2r log.csv --device gpu --out gpu.npy");
    assert!(shell.json("evaluate gpu.npy --truth cpu.h5")["rmse"].as_f64().unwrap() < 1e-5);
    assert!(shell.json("evaluate cpu.h5 --truth run.h5:pressure --rows 50:")["ssim"].is_f64());
    let [field, lf, hf] = ["field", "lf", "hf"]
        .map(|name| Source::new(shell.path("cpu.h5")).dataset(name).read_field().unwrap().values);
    assert_eq!((field.dim(), field), ((60, 100), lf + hf));

    let model = std::fs::read(shell.path("model.c2r")).unwrap();
    for place in [3, 40, 200, model.len() / 2, model.len() - 1] {
        let mut damaged = model.clone();
        damaged[place] ^= 1;
        for bytes in [&damaged[..], &model[..place]] {
            std::fs::write(shell.path("bad.c2r"), bytes).unwrap();
            shell.assert_refuses("reconstruct bad.c2r log.csv --out x.h5", "damaged");
        }
    }
    shell.assert_refuses("reconstruct model.c2r log.csv --look-ahead 3 --out x.h5", "twin recipe");
    shell
        .assert_refuses("reconstruct model.c2r gpu.npy --out x.h5", "100 columns, but there are 6");
    shell.assert_refuses("reconstruct model.c2r log.csv --out ./log.csv", "would replace an input");
}

#[test]
fn the_default_recipe_says_what_it_found_and_is_scored_beside_its_baselines() {
    let shell = Shell::new();
    shell.json(
        "simulate --preset paper --set s=0.05 --set save_from=150 --set frames=299 --out run.h5",
    );
    shell.json("sample run.h5 --angles uniform:4 --out log.h5");
    let printed =
        shell.command("train log.h5 --effort 0.02 --out model.c2r").output().unwrap().stdout;
    let printed = String::from_utf8(printed).unwrap();
    assert!(
        ["wall frame: 1 wave", "smaller angles from 3 waves", "--waves", "hidden sensors"]
            .iter()
            .all(|part| printed.contains(part)),
        "{printed}"
    );

    shell.json("train log.h5 --waves 1 --effort 0.02 --out model.c2r");
    shell.json("reconstruct model.c2r log.h5 --look-ahead 5 --out field.h5");
    let scores = shell.json("evaluate field.h5 --truth run.h5 --rows 100:");
    let rmse = |scores: &Value| scores["rmse"].as_f64().unwrap();
    for baseline in ["interpolation", "constant"] {
        assert!(
            rmse(&scores).max(rmse(&scores["baselines"]["kriging"]))
                < 0.3 * rmse(&scores["baselines"][baseline]),
            "{scores}"
        );
    }
    assert!(scores["coverage"].is_f64());
    shell.json(
        "simulate --preset paper --set s=0.05 --set save_from=150 --set frames=99 --out slow.h5",
    );
    shell.json("sample slow.h5 --angles uniform:4 --out slow_log.h5");
    shell.assert_refuses("reconstruct model.c2r slow_log.h5 --out x.h5", "apart in time");
    assert_eq!(shell.json("place model.c2r --count 3")["angles"].as_array().unwrap().len(), 3);
}

#[test]
fn bad_input_gets_one_line_that_names_the_cause() {
    let shell = Shell::new();
    let rows =
        |count: usize| (0..count).map(|row| format!("{}.5,2,3,1\n", row % 7)).collect::<String>();
    for (name, text) in [
        ("short.csv", rows(9)),
        ("log.csv", rows(40)),
        ("gap.csv", rows(40) + "1,inf,3,4\n"),
        ("flat.csv", "1,1\n".repeat(40)),
    ] {
        std::fs::write(shell.path(name), text).unwrap();
    }
    for (line, cause) in [
        ("simulate --preset paper --set beta=14 --out x.h5", "unknown parameter \"beta\""),
        ("simulate --preset paper --set gamma=0.9 --out x.h5", "gamma must be above 1"),
        ("simulate --preset paper --set dt=0.05 --out x.h5", "blew up"),
        ("simulate --preset paper --set cells=30000 --set frames=99999 --out x.h5", "too many"),
        ("simulate --preset paper --out x.txt", "extension"),
        ("simulate --preset paper --out nowhere/x.h5", "does not exist"),
        ("simulate --preset paper --config log.csv --out x.h5", "line 1"),
        ("simulate --preset paper --device 99 --out x.h5", "no GPU adapter 99"),
        ("simulate --preset paper --device gpu --precision f64 --out x.h5", "only on the CPU"),
        ("sweep --preset paper --vary s=0.1:0.2 --out x.h5", "START:STOP:COUNT"),
        ("sweep --preset paper --vary s=0.1,0.2 --save heat --out x.h5", "unknown field"),
        ("sample missing.npy --angles 0 --out x.csv", "missing.npy"),
        ("train log.csv --angles 0,90 --out x.c2r", "4 columns, but there are 2"),
        ("train log.csv --out x.c2r", "--angles"),
        ("train short.csv --angles uniform:4 --out x.c2r", "too few rows"),
        ("train gap.csv --angles uniform:4 --out x.c2r", "row 40, column 1"),
        ("train gap.csv --recipe paper --angles uniform:4 --out x.c2r", "row 40, column 1"),
        ("train log.csv --angles uniform:4 --waves 0 --out x.c2r", "number of waves"),
        ("train flat.csv --angles uniform:2 --out x.c2r", "constant"),
        ("evaluate short.csv --truth log.csv", "shapes differ"),
        ("evaluate log.csv --truth log.csv --rows 200:", "40 rows"),
    ] {
        shell.assert_refuses(line, cause);
    }
    let mut blind = shell.command("simulate --preset paper --device gpu --out x.h5");
    blind.env("WGPU_BACKEND", "gl");
    shell.assert_fails(blind, "no GPU adapter");
}

#[test]
fn a_killed_training_resumes_to_the_same_model() {
    let shell = Shell::new();
    shell.json("simulate --preset paper --set save_from=160 --set frames=199 --out run.h5");
    shell.json("sample run.h5 --angles 0,50,130,215,280 --out log.h5");
    for (recipe, first_stage) in
        [("--recipe paper --effort 0.2", "GAN:"), ("--effort 0.1", "kriging:")]
    {
        shell.json(&format!("train log.h5 {recipe} --out whole.c2r"));
        let line = format!("train log.h5 {recipe} --out broken.c2r");
        let mut child = shell.command(&line).stderr(std::process::Stdio::piped()).spawn().unwrap();
        let said = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
        assert!(said.map_while(Result::ok).any(|line| line.contains(first_stage)));
        while !shell.path("broken.c2r.parts/part-00000000.stage").exists() {
            std::thread::yield_now();
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(!shell.path("broken.c2r").exists());

        shell.assert_refuses(&format!("{line} --seed 1"), "--restart");
        let resumed = shell.command(&line).output().unwrap();
        assert!(String::from_utf8_lossy(&resumed.stderr).contains("resuming after"));
        assert!(
            std::fs::read(shell.path("broken.c2r")).unwrap()
                == std::fs::read(shell.path("whole.c2r")).unwrap()
        );
        assert!(!shell.path("broken.c2r.parts").exists());
        std::fs::remove_file(shell.path("broken.c2r")).unwrap();
    }
}
