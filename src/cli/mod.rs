//! Arguments, progress and printing. Results go to standard output, and all else to standard error.

mod analyze;
mod data;
#[cfg(feature = "learn")]
mod demo;
mod devices;
mod discover;
mod input;
#[cfg(feature = "learn")]
mod model;
mod plot;
mod prepare;
mod print;
mod report;
mod snapshots;
mod solve;
mod sweep;
#[cfg(feature = "learn")]
mod train;

use std::process::ExitCode;

use cheap2rich::Result;
use cheap2rich::device::{Device, DeviceChoice, Workload};
use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

use self::print::say;

/// Simulate rotating detonation engines, and rebuild the whole ring from a few sensors.
#[derive(Parser)]
#[command(name = "cheap2rich", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Where to compute: auto, cpu, gpu or an index from `devices`. Only `gpu` and an index accept
    /// a software adapter
    #[arg(long, global = true, default_value = "auto")]
    device: DeviceChoice,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole method on a synthetic engine
    #[cfg(feature = "learn")]
    Demo(demo::Demo),
    /// List the devices that can compute, or check that they compute correctly
    Devices(devices::Devices),
    /// Make one Koch run and save every field
    Simulate(solve::Simulate),
    /// Make many Koch runs and name each one's regime
    Sweep(sweep::SweepArgs),
    /// Join the shards of a sweep into one file
    Merge(sweep::Merge),
    /// Draw a sweep's regimes, or a run or a field over angle and time
    Plot(plot::Plot),
    /// Make a field from CFD snapshots; crop, resample, turn or scale a field
    Prepare(Box<prepare::Prepare>),
    /// Name the waves in a sensor log or a field, and follow them through a firing
    Analyze(analyze::Analyze),
    /// Read a field as sensors at some angles would
    Sample(data::Sample),
    /// Train a model on a sensor log
    #[cfg(feature = "learn")]
    Train(train::Train),
    /// Rebuild the ring at every row of a sensor log
    #[cfg(feature = "learn")]
    Reconstruct(model::Reconstruct),
    /// Score a field against the truth
    Evaluate(data::Evaluate),
    /// Find the equation that a field obeys, or the physics that a model lacks
    Discover(discover::Discover),
    /// Make one HTML page about result files
    Report(report::Report),
    /// Print our figures beside the paper's, from its authors' data
    #[cfg(feature = "learn")]
    Reproduce(demo::Reproduce),
    /// Suggest angles for a number of sensors on the engine that a model knows
    #[cfg(feature = "learn")]
    Place(model::Place),
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return refuse(&error),
    };
    let answer = match cli.command {
        #[cfg(feature = "learn")]
        Command::Demo(command) => command.run(cli.device),
        Command::Devices(command) => command.run(cli.device),
        Command::Simulate(command) => command.run(cli.device),
        Command::Sweep(command) => command.run(cli.device, cli.json),
        Command::Merge(command) => command.run(cli.json),
        Command::Plot(command) => command.run(),
        Command::Sample(command) => command.run(),
        #[cfg(feature = "learn")]
        Command::Train(command) => command.run(cli.device),
        #[cfg(feature = "learn")]
        Command::Reconstruct(command) => command.run(cli.device),
        Command::Evaluate(command) => command.run(),
        Command::Analyze(command) => command.run(),
        Command::Prepare(command) => command.run(),
        Command::Report(command) => command.run(),
        #[cfg(feature = "learn")]
        Command::Reproduce(command) => command.run(cli.device),
        Command::Discover(command) => command.run(),
        #[cfg(feature = "learn")]
        Command::Place(command) => command.run(),
    };
    match answer {
        Ok(answer) => answer.print(cli.json),
        Err(error) => {
            say(format!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

/// Prints help as clap does, and a bad value as the one line that names it.
fn refuse(error: &clap::Error) -> ExitCode {
    match std::error::Error::source(error).filter(|_| error.kind() == ErrorKind::ValueValidation) {
        Some(_) => say(error.to_string().lines().next().unwrap_or_default()),
        None => drop(error.print()),
    }
    ExitCode::from(error.exit_code() as u8)
}

/// Opens a device and says which it is.
fn open(choice: DeviceChoice) -> Result<Device> {
    Device::open(choice).inspect(|device| say(format!("device: {device}")))
}

/// Opens the device for a job: the one that it was `started_on`, or else the faster for its size.
fn open_for(
    choice: DeviceChoice,
    workload: Workload,
    started_on: Option<String>,
) -> Result<Device> {
    let (device, reason) = match (choice, started_on) {
        (DeviceChoice::Auto, Some(fingerprint)) => {
            (Device::reopen(&fingerprint)?, "on which the job was started")
        }
        (DeviceChoice::Auto, None) => {
            (Device::open(choice.for_job(workload))?, "the best here for a job of this size")
        }
        _ => return open(choice),
    };
    say(format!("device: {device}, {reason}"));
    Ok(device)
}
