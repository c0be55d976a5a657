//! Tables, progress bars and the final answer.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

pub use cheap2rich::figure;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A command's result, for people and for scripts.
pub struct Answer {
    pub text: String,
    pub json: serde_json::Value,
}

impl Answer {
    pub fn print(self, as_json: bool) -> ExitCode {
        let text = if as_json { self.json.to_string() } else { self.text };
        match writeln!(std::io::stdout(), "{}", text.trim_end()) {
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

/// A bar on standard error, drawn only on a terminal and cleared when dropped.
pub fn bar(what: &'static str, total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:>10} {bar:32} {pos}/{len} {eta} {msg}");
    ProgressBar::new(total as u64)
        .with_style(style.expect("the template is valid"))
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear)
}
