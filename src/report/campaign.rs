//! A campaign's table and its operating map.

use std::collections::BTreeMap;

use super::charts::{Chart, Style};
use super::{Figure, Page, Table};
use crate::analysis::{Campaign, Cell};
use crate::number::figure;

impl Figure {
    /// What each firing mostly did, over the first two conditions that vary. With fewer, its speed or
    /// frequency is drawn upward, and its place in the campaign across.
    pub fn of_campaign(campaign: &Campaign) -> Self {
        let mut points = BTreeMap::<_, [Vec<_>; 2]>::new();
        let analyses = || campaign.firings.iter().filter_map(|shot| shot.analysis.as_ref());
        let has_speeds = analyses().flat_map(|found| &found.modes).any(|mode| mode.speed.is_some());
        for (place, shot) in (1..).zip(&campaign.firings) {
            let state = shot
                .analysis
                .as_ref()
                .and_then(|found| Some((found, *found.states().first()?.first()?)));
            let leading =
                state.and_then(|(found, stretch)| found.modes.get(*stretch.modes.first()?));
            let pace = leading.map_or(Some(0.0), |mode| {
                if has_speeds { mode.speed } else { Some(mode.frequency.abs()) }
            });
            let [across, up] = [(0, Some(f64::from(place))), (1, pace)].map(|(axis, otherwise)| {
                campaign.axes.get(axis).map_or(otherwise, |name| shot.number(name))
            });
            let regime =
                state.map_or("not read".to_owned(), |(found, stretch)| found.regime(stretch));
            let is_ambiguous = state.is_some_and(|(found, _)| found.ambiguous);
            points.entry(regime).or_default()[usize::from(is_ambiguous)].extend(across.zip(up));
        }
        let pace = if has_speeds { "wave speed (m/s)" } else { "revolutions a second or row" };
        let [across, up] = [(0, "firing"), (1, pace)]
            .map(|(axis, otherwise)| campaign.axes.get(axis).map_or(otherwise, String::as_str));
        let add = |chart: Chart, (regime, [sure, doubtful]): (String, [Vec<_>; 2])| {
            chart.with("", Style::Rings, doubtful).with(&regime, Style::Marks, sure)
        };
        Self::of_one_chart(points.into_iter().fold(
            Chart::new("Operating map (hollow: ambiguous)", across, up).with_legend_beside(),
            add,
        ))
    }
}

impl Page {
    /// Adds a campaign: a row for each state of each firing, the operating map, and what failed.
    pub fn campaign(&mut self, campaign: &Campaign) {
        let (header, rows) = campaign.table();
        let shown = Vec::from_iter((0..header.len()).filter(|&column| header[column] != "error"));
        let text = |cell: &Cell| match cell {
            Cell::Text(text) => text.clone(),
            Cell::Count(count) => format!("{count:+}"),
            Cell::Number(number) => figure(*number),
        };
        let names = Vec::from_iter(shown.iter().map(|&column| header[column].as_str()));
        self.table(Table::new(
            &names,
            rows.iter().map(|row| shown.iter().map(|&column| text(&row[column])).collect()),
        ));
        if campaign.firings.iter().flat_map(|shot| &shot.analysis).any(|found| found.ambiguous) {
            self.text("Analyse an ambiguous log alone to see its other readings.");
        }
        for shot in &campaign.firings {
            shot.error
                .iter()
                .for_each(|error| self.text(format!("{} is not read: {error}", shot.file)));
        }
        self.figure("map", Figure::of_campaign(campaign), "What each firing did for longest.");
    }
}
