//! What many firings did, side by side.

use serde::{Deserialize, Serialize};

use super::{Analysis, Phase, Stretch};
use crate::number::mean;

/// The analyses of many logs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Campaign {
    /// In the order in which they were given.
    pub firings: Vec<Shot>,
    /// The conditions that are numbers and differ between firings. The first two span the operating map.
    pub axes: Vec<String>,
}

/// One firing of a campaign.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shot {
    /// Its log.
    pub file: String,
    /// The manifest's other columns, each with its text.
    pub conditions: Vec<(String, String)>,
    /// What it did, without its spectra. `None` if its log could not be analysed.
    pub analysis: Option<Analysis>,
    /// Why not.
    pub error: Option<String>,
}

/// A value in a campaign's table.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Words. They are empty where there is no value.
    Text(String),
    /// A whole number.
    Count(i64),
    /// Any other number.
    Number(f64),
}

impl Analysis {
    /// What the engine does in a stretch, in a few words.
    pub fn regime(&self, stretch: &Stretch) -> String {
        let count = |place: usize| self.modes[stretch.modes[place]].count;
        match (stretch.phase, stretch.modes.len()) {
            (Phase::Quiet, _) => "not lit".to_owned(),
            (Phase::Pulsing | Phase::Standing, _) => stretch.phase.name().to_owned(),
            (_, 0) => "no waves".to_owned(),
            (_, 1) => format!("{} wave{}", count(0), if count(0) == 1 { "" } else { "s" }),
            _ => format!("{} + {} opposed", count(0), count(1)),
        }
    }

    /// The stretches of each thing that the engine did, from the longest in all. Where it had waves or
    /// pulses, only those count.
    pub fn states(&self) -> Vec<Vec<&Stretch>> {
        let rank = |stretch: &Stretch| {
            (matches!(stretch.phase, Phase::Steady | Phase::Pulsing), stretch.phase != Phase::Quiet)
        };
        let best = self.timeline.iter().map(rank).max();
        let mut states = Vec::<Vec<&Stretch>>::new();
        for stretch in self.timeline.iter().filter(|stretch| Some(rank(stretch)) == best) {
            match states.iter_mut().find(|state| state[0].modes == stretch.modes) {
                Some(state) => state.push(stretch),
                None => states.push(vec![stretch]),
            }
        }
        states.sort_by_key(|state| {
            std::cmp::Reverse(state.iter().map(|stretch| stretch.rows.len()).sum::<usize>())
        });
        states
    }
}

impl Shot {
    /// A condition, if it is a number.
    pub fn number(&self, name: &str) -> Option<f64> {
        self.conditions
            .iter()
            .find(|known| known.0 == name)?
            .1
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())
    }
}

/// A state's columns.
fn describe(analysis: &Analysis, state: &[&Stretch]) -> Vec<(String, Option<Cell>)> {
    let rows: f64 = state.iter().map(|stretch| stretch.rows.len() as f64).sum();
    let over_rows = |of: &dyn Fn(&Stretch) -> Option<f64>| {
        state
            .iter()
            .map(|stretch| Some(of(stretch)? * stretch.rows.len() as f64 / rows))
            .sum::<Option<f64>>()
    };
    let [leading, opposed] =
        [0, 1].map(|place| state[0].modes.get(place).map(|&mode| &analysis.modes[mode]));
    let frequency =
        over_rows(&|stretch| stretch.frequencies.first().map(|frequency| frequency.abs()));
    let scaled = |of: fn(&super::Mode) -> Option<f64>| {
        Some(of(leading?)? * frequency? / leading?.frequency.abs())
    };
    let laps = || {
        analysis.laps.iter().filter(|lap| {
            state.iter().any(|stretch| (stretch.from..stretch.to).contains(&lap.time))
        })
    };
    let statistics = super::laps::statistics(laps());
    let is_ambiguous = analysis.ambiguous
        && (state.iter().any(|own| own.ambiguous)
            || !analysis.timeline.iter().any(|other| other.ambiguous));
    let numbers = [
        ("start", Some(state[0].from)),
        ("duration", Some(state.iter().map(|stretch| stretch.to - stretch.from).sum())),
        ("frequency", frequency),
        ("speed", scaled(|mode| mode.speed)),
        (
            "speed_std",
            statistics
                .filter(|_| leading.is_some_and(|mode| mode.speed.is_some()))
                .map(|laps| laps.speed_std),
        ),
        ("cj_share", scaled(|mode| mode.cj_share)),
        ("peak", Some(mean(laps().map(|lap| lap.peak)))),
        ("peak_std", statistics.map(|laps| laps.peak_std)),
    ];
    let means = state[0].means.keys().map(|name| {
        (format!("mean {name}"), over_rows(&|stretch| stretch.means.get(name).copied()))
    });
    let numbers = numbers.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(means);
    let words = [
        ("regime", Some(Cell::Text(analysis.regime(state[0])))),
        ("ambiguous", Some(Cell::Text(if is_ambiguous { "yes" } else { "no" }.to_owned()))),
        ("waves", leading.map(|mode| Cell::Count(mode.wavenumber()))),
        ("opposed_waves", opposed.map(|mode| Cell::Count(mode.wavenumber()))),
    ];
    let numbers = numbers
        .map(|(name, value)| (name, value.filter(|value| value.is_finite()).map(Cell::Number)));
    words.map(|(name, cell)| (name.to_owned(), cell)).into_iter().chain(numbers).collect()
}

impl Campaign {
    /// The header, and a row for each state of each firing. Columns that no row fills are left out.
    pub fn table(&self) -> (Vec<String>, Vec<Vec<Cell>>) {
        let rows_of = |shot: &Shot| {
            let condition = |(name, text): &(String, String)| {
                (
                    name.clone(),
                    Some(shot.number(name).map_or(Cell::Text(text.clone()), Cell::Number)),
                )
            };
            let start = Vec::from_iter(
                [("file".to_owned(), Some(Cell::Text(shot.file.clone())))]
                    .into_iter()
                    .chain(shot.conditions.iter().map(condition)),
            );
            let states = match &shot.analysis {
                Some(analysis) => {
                    analysis.states().iter().map(|state| describe(analysis, state)).collect()
                }
                None => vec![vec![
                    ("regime".to_owned(), Some(Cell::Text("not read".to_owned()))),
                    ("error".to_owned(), shot.error.clone().map(Cell::Text)),
                ]],
            };
            // A manifest may have a column of the same name, such as `waves`.
            let distinct = |(name, cell): (String, _)| {
                (
                    if start.iter().any(|known| known.0 == name) {
                        format!("{name} found")
                    } else {
                        name
                    },
                    cell,
                )
            };
            Vec::from_iter(states.into_iter().map(|state: Vec<_>| {
                Vec::from_iter(start.iter().cloned().chain(state.into_iter().map(distinct)))
            }))
        };
        let rows = Vec::from_iter(self.firings.iter().flat_map(rows_of));
        let mut widest = Vec::from_iter(&rows);
        widest.sort_by_key(|row| std::cmp::Reverse(row.len()));
        let mut header = Vec::<String>::new();
        for (name, _) in widest.into_iter().flatten() {
            header.extend((!header.contains(name)).then(|| name.clone()));
        }
        let cell = |row: &[(String, Option<Cell>)], name: &String| {
            row.iter().find(|known| known.0 == *name).and_then(|known| known.1.clone())
        };
        header.retain(|name| rows.iter().any(|row| cell(row, name).is_some()));
        let line = |row: &Vec<_>| {
            header.iter().map(|name| cell(row, name).unwrap_or(Cell::Text(String::new()))).collect()
        };
        let lines = rows.iter().map(line).collect();
        (header, lines)
    }
}
