//! Tables, progress bars and the final answer.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::Mutex;

use cheap2rich::figure;
use cheap2rich::io::Output;
use cheap2rich::progress::{Event, Monitor, Progress};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A command's result, for people and for scripts.
pub struct Answer<J = serde_json::Value> {
    pub text: String,
    pub json: J,
}

impl<J: serde::Serialize> Answer<J> {
    /// `text` runs on into the name of the file that was written.
    pub fn wrote(text: impl Display, output: &Output, json: J) -> Self {
        Self { text: format!("{text}wrote {}", output.path().display()), json }
    }

    pub fn print(self, as_json: bool) -> ExitCode {
        let mut out = std::io::BufWriter::new(std::io::stdout().lock());
        let written = match as_json {
            true => serde_json::to_writer(&mut out, &self.json).map_err(Into::into),
            false => write!(out, "{}", self.text.trim_end()),
        };
        match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
            // A reader such as `head` may leave early.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                say(format!("error: cannot print the result: {error}"));
                ExitCode::FAILURE
            }
            _ => ExitCode::SUCCESS,
        }
    }
}

/// A line on standard error. Unlike `eprintln!`, it does not panic where that is closed.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Prints the library's notes about files, each once.
pub fn show_notes() {
    struct Notes(Mutex<Vec<String>>);

    impl log::Log for Notes {
        fn enabled(&self, about: &log::Metadata) -> bool {
            about.target().starts_with("cheap2rich")
        }

        fn log(&self, record: &log::Record) {
            let (note, Ok(mut said)) = (record.args().to_string(), self.0.lock()) else { return };
            if self.enabled(record.metadata()) && !said.contains(&note) {
                say(format!("note: {}", super::with_flags(&note)));
                said.push(note);
            }
        }

        fn flush(&self) {}
    }

    static NOTES: Notes = Notes(Mutex::new(Vec::new()));
    if log::set_logger(&NOTES).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
}

/// Says what a job does, on standard error. Its bar is drawn only on a terminal.
#[derive(Default)]
pub struct Narrator(Option<ProgressBar>);

impl Monitor for Narrator {
    fn observe(&mut self, event: Event) -> ControlFlow<()> {
        let line = match event {
            Event::Device(device) => Some(format!("device: {device}")),
            Event::Step(step) => Some(step),
            Event::Note(note) => Some(format!("note: {}", super::with_flags(&note))),
            Event::Training(progress) => self.draw(progress),
            Event::Progress(progress) => self.draw(progress).and(None),
            _ => None,
        };
        line.inspect(|line| {
            self.0.as_ref().map_or_else(|| say(line), |bar| bar.suspend(|| say(line)))
        });
        ControlFlow::Continue(())
    }
}

impl Narrator {
    /// At the end of a stage, returns a line about it.
    fn draw(&mut self, Progress { stage, done, total, loss }: Progress) -> Option<String> {
        let bar = self.0.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template("{prefix:>10} {bar:32} {pos}/{len} {eta} {msg}");
            let bar = ProgressBar::new(total as u64).with_finish(ProgressFinish::AndClear);
            bar.with_style(style.expect("the template is valid")).with_prefix(stage)
        });
        let loss = loss.map_or(String::new(), |loss| format!("loss {}", figure(loss)));
        bar.set_position(done as u64);
        bar.set_message(loss.clone());
        let seconds = self.0.take_if(|_| done == total)?.elapsed().as_secs_f64();
        Some(format!("{stage:>10}: {seconds:4.1} s  {loss}").trim_end().to_owned())
    }
}
