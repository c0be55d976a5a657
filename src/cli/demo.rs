//! `demo`.

use std::path::PathBuf;

use cheap2rich::Result;
use cheap2rich::device::DeviceChoice;
use cheap2rich::workflow::demo;
use clap::Args;
use serde_json::json;

use super::open;
use super::print::{Answer, say, score_table};
use super::train::{TrainingBars, describe};

#[derive(Args)]
pub struct Demo {
    /// The folder for its files and pictures
    #[arg(long, value_name = "DIR", default_value = "demo")]
    out: PathBuf,
    /// Decides everything random in training
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Demo {
    pub fn run(self, choice: DeviceChoice) -> Result<Answer> {
        let mut bars = TrainingBars::default();
        let outcome = demo::run(&self.out, &open(choice)?, self.seed, &mut |event| match event {
            demo::Event::Step(step) => say(step),
            demo::Event::Training(progress) => bars.show(progress),
        })?;
        let files: Vec<_> = outcome.files.iter().map(|path| path.display().to_string()).collect();
        let scores: serde_json::Map<_, _> =
            outcome.scores.iter().map(|(name, scores)| (name.to_string(), json!(scores))).collect();
        Ok(Answer {
            text: format!(
                "\n{}\nOver the whole ring, on the rows that training never saw:\n{}The engine is synthetic: these scores say nothing about a real one.\n\nwrote {}",
                describe(&outcome.report, None),
                score_table(&outcome.scores),
                files.join("\n      ")
            ),
            json: json!({ "synthetic": true, "found": outcome.report, "scores": scores, "files": files }),
        })
    }
}
