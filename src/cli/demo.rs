//! `demo` and `reproduce`.

use std::path::PathBuf;

use cheap2rich::prelude::*;
use clap::Args;
use serde_json::json;

use super::print::{Answer, Narrator};

#[derive(Args)]
pub struct Demo {
    /// The folder for its files and pictures
    #[arg(long, value_name = "DIR", default_value = "demo")]
    out: PathBuf,
    #[command(flatten)]
    settings: DemoSettings,
}

impl Demo {
    pub fn run(self, device: DeviceChoice) -> Result<Answer> {
        let outcome =
            demo(&self.out, &DemoSettings { device, ..self.settings }, &mut Narrator::default())?;
        let files: Vec<_> = outcome.files.iter().map(|path| path.display().to_string()).collect();
        let (report, others) = files.split_last().expect("the demo writes a report");
        Ok(Answer {
            text: format!(
                "\n{}\nwrote {}\n\nOpen the report: {report}",
                outcome.summary,
                others.join("\n      ")
            ),
            json: json!({ "synthetic": true, "found": outcome.report, "scores": outcome.scoreboard.by_name(), "equation": outcome.equation, "files": files }),
        })
    }
}

#[derive(Args)]
pub struct Reproduce {
    /// A copy of https://github.com/kro0l1k/Cheap2Rich, or any folder with its two processed .npy files
    data_dir: PathBuf,
    /// Also write the figures, as report.html and results.json, into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    settings: DemoSettings,
}

impl Reproduce {
    pub fn run(self, device: DeviceChoice) -> Result<Answer> {
        let outputs = self.out.as_ref().map(|folder| {
            std::fs::create_dir_all(folder)
                .map_err(|cause| Error::File { path: folder.clone(), cause: cause.to_string() })?;
            Ok::<_, Error>((
                Output::new(folder.join("report.html"))?.reserve(io::Kind::Page)?,
                Output::new(folder.join("results.json"))?.reserve(io::Kind::Json)?,
            ))
        });
        let outputs = outputs.transpose()?;
        let all = reproduce(
            &self.data_dir,
            &DemoSettings { device, ..self.settings },
            &mut Narrator::default(),
        )?;
        let mut answer = Answer { text: all.summary.to_string(), json: json!(all) };
        if let Some((page, results)) = outputs {
            all.page.save(&page)?;
            results.write_json(&answer.json)?;
            answer.text +=
                &format!("\nwrote {} and {}", results.path().display(), page.path().display());
        }
        Ok(answer)
    }
}
