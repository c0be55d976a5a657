//! The README's program, run as it stands. It has a process to itself, because it uses the working folder.

include!("../examples/reconstruct.rs");

#[test]
fn the_readmes_program_goes_from_a_log_to_a_ring_and_a_report() {
    let program = include_str!("../examples/reconstruct.rs");
    assert!(include_str!("../README.md").contains(program));
    assert!(program.lines().count() <= 10 && program.matches("use ").count() == 1);

    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    let engine = Params { s: 0.06, save_from: 140.0, frames: 500, ..Params::default() };
    let run = cheap2rich::koch::Solver::new(&Device::Cpu).simulate(engine).unwrap();
    let truth = &run.field(Quantity::Pressure).unwrap().regrid(100, 0.0);
    let log = truth.sample(&"0,50,170,260".parse().unwrap());
    io::write_sensors(&Output::new("log.csv").unwrap(), &log).unwrap();

    main().unwrap();
    let scores =
        evaluate(&Source::new("ring.h5"), truth, &EvaluateSettings::default()).unwrap().by_name();
    assert!(scores["field"].rmse < 0.3 * scores["interpolation"].rmse, "{scores:?}");
    assert!(std::fs::read_to_string("report.html").unwrap().contains("From 4 sensors"));
}
