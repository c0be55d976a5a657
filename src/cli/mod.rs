//! Arguments, progress and printing. Results go to standard output, and all else to standard error.

mod analyze;
mod data;
#[cfg(feature = "learn")]
mod demo;
mod devices;
#[cfg(feature = "learn")]
mod model;
mod print;
mod results;
#[cfg(unix)]
mod signals;
mod solve;

use std::process::ExitCode;

use cheap2rich::device::DeviceChoice;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use self::print::{Answer, say};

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
    Sweep(solve::Sweep),
    /// Join the shards of a sweep into one file
    Merge(solve::Merge),
    /// Draw a sweep's regimes, or a run or a field over angle and time
    Plot(results::Plot),
    /// Make a field from CFD snapshots; crop, resample, turn or scale a field
    Prepare(Box<data::Prepare>),
    /// Name the waves in a sensor log, a field or video, through one firing or a campaign
    Analyze(Box<analyze::Analyze>),
    /// Read a field as sensors at some angles would
    Sample(data::Sample),
    /// Train a model on a sensor log
    #[cfg(feature = "learn")]
    Train(Box<model::Train>),
    /// Rebuild the ring at every row of a sensor log
    #[cfg(feature = "learn")]
    Reconstruct(model::Reconstruct),
    /// Score a field against the truth
    Evaluate(results::Evaluate),
    /// Find the equation that a field obeys, or the physics that a model lacks
    Discover(results::Discover),
    /// Make one HTML page about result files
    Report(results::Report),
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
    print::show_notes();
    #[cfg(unix)]
    signals::clean_up_on_stop();
    let answer = match cli.command {
        #[cfg(feature = "learn")]
        Command::Demo(command) => command.run(cli.device),
        Command::Devices(command) => command.run(cli.device),
        Command::Simulate(command) => command.run(cli.device),
        Command::Sweep(command) => return finish(command.run(cli.device), cli.json),
        Command::Merge(command) => return finish(command.run(), cli.json),
        Command::Plot(command) => command.run(),
        Command::Sample(command) => command.run(),
        #[cfg(feature = "learn")]
        Command::Train(command) => command.run(cli.device),
        #[cfg(feature = "learn")]
        Command::Reconstruct(command) => command.run(cli.device),
        Command::Evaluate(command) => command.run(),
        Command::Analyze(command) => match command.run() {
            Ok((answer, false)) => {
                let _ = answer.print(cli.json);
                Err(cheap2rich::Error::Invalid("some logs could not be analysed".to_owned()))
            }
            result => result.map(|(answer, _)| answer),
        },
        Command::Prepare(command) => command.run(),
        Command::Report(command) => command.run(),
        #[cfg(feature = "learn")]
        Command::Reproduce(command) => command.run(cli.device),
        Command::Discover(command) => command.run(),
        #[cfg(feature = "learn")]
        Command::Place(command) => command.run(),
    };
    finish(answer, cli.json)
}

fn finish(answer: cheap2rich::Result<Answer<impl serde::Serialize>>, as_json: bool) -> ExitCode {
    match answer {
        Ok(answer) => answer.print(as_json),
        Err(error) => {
            say(format!("error: {}", with_flags(&error.to_string())));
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

/// The library names settings in backticks. Users of the command line know them by their flags.
fn with_flags(message: &str) -> String {
    let cli = Cli::command();
    let flags = cli.get_subcommands().flat_map(|command| command.get_arguments());
    let flags = flags.filter_map(|arg| Some((arg.get_id(), arg.get_long()?)));
    flags.fold(message.to_owned(), |text, (id, flag)| {
        text.replace(&format!("`{id}`"), &format!("--{flag}"))
            .replace(&format!("`{flag}`"), &format!("--{flag}"))
    })
}
