//! `analyze`, for one log or a campaign.

use std::path::PathBuf;

use cheap2rich::io::{Firing, Kind, Layout};
use cheap2rich::prelude::*;
use cheap2rich::report::{Figure, Page};
use clap::Args;
use serde_json::json;

use super::print::{Answer, Narrator};

#[derive(Args)]
pub struct Analyze {
    /// A [time, sensor] log, a [time, angle] field, or video; FILE:NAME picks a variable. Several
    /// make a campaign
    #[arg(value_name = "LOG", required_unless_present = "manifest")]
    logs: Vec<Source>,
    /// A table with a column named file, and each firing's conditions
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Degrees, one for each column, as 0,50,170 or uniform:N. Not needed for a field or video
    #[arg(long, allow_hyphen_values = true)]
    angles: Option<Angles>,
    /// For one log, an .h5 file, which `report` draws. For a campaign, its table as .csv, its map as
    /// .png or .svg, or both as .html; give it again for more than one
    #[arg(long, value_name = "FILE")]
    out: Vec<PathBuf>,
    #[command(flatten)]
    settings: AnalyzeSettings,
    #[command(flatten)]
    layout: Layout,
}

impl Analyze {
    /// Also says whether every log was analysed.
    pub fn run(self) -> Result<(Answer, bool)> {
        let listed =
            self.manifest.as_deref().map(io::read_manifest).transpose()?.unwrap_or_default();
        let with_conditions = |log: &Source| {
            let is_same = |firing: &&Firing| {
                same_file::is_same_file(firing.source.path(), log.path()).unwrap_or(false)
            };
            let conditions = listed.iter().find(is_same).map(|firing| firing.conditions.clone());
            Firing { conditions: conditions.unwrap_or_default(), ..log.clone().into() }
        };
        let firings = if self.logs.is_empty() {
            listed.clone()
        } else {
            self.logs.iter().map(with_conditions).collect()
        };
        let is_campaign = self.manifest.is_some() || firings.len() > 1;
        let reserve = |path: &PathBuf| {
            let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            let kind = match extension.as_str() {
                _ if !is_campaign => Kind::Analysis,
                "csv" => Kind::Campaign,
                "png" | "svg" => Kind::Picture,
                "html" | "htm" => Kind::Page,
                _ => {
                    return Err(Error::Invalid(format!(
                        "{}: a campaign is saved as .csv, .png, .svg or .html",
                        path.display()
                    )));
                }
            };
            let inputs =
                firings.iter().map(|firing| firing.source.path()).chain(self.manifest.as_deref());
            Ok((Output::new(path)?.apart_from(inputs)?.reserve(kind)?, kind))
        };
        let (outputs, mut page) =
            (self.out.iter().map(reserve).collect::<Result<Vec<_>>>()?, Page::default());
        let (json, is_whole) = if is_campaign {
            let found = campaign(
                &firings,
                self.angles.as_ref(),
                &self.layout,
                &self.settings,
                &mut Narrator::default(),
            )?;
            page.campaign(&found);
            outputs.iter().try_for_each(|(output, kind)| match kind {
                Kind::Campaign => io::write_campaign(output, &found),
                Kind::Picture => Figure::of_campaign(&found).save(output),
                _ => page.save(output),
            })?;
            (json!(found), found.firings.iter().all(|shot| shot.error.is_none()))
        } else {
            let found = analyze_file(
                &firings[0].source.clone().with_layout(self.layout),
                self.angles.as_ref(),
                &self.settings,
            )?;
            page.analysis(&found);
            outputs.iter().try_for_each(|(output, _)| io::write_analysis(output, &found))?;
            (json!(found), true)
        };
        let written = String::from_iter(
            outputs.iter().map(|(output, _)| format!("wrote {}\n", output.path().display())),
        );
        Ok((Answer { text: super::with_flags(&page.to_string()) + &written, json }, is_whole))
    }
}
