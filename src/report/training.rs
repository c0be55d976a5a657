//! What a model's training found, and how it went.

use super::charts::{Chart, Style};
use super::{Figure, Page, Table};
use crate::learn::twin::{self, Family};
use crate::learn::{Training, TrainingReport};
use crate::number::figure;
use crate::ring::ReferenceFrame;

impl Page {
    /// Adds what training found, its curves, and for the paper's recipe its attention over lags.
    pub fn training(&mut self, training: &Training) {
        let mut charts = Vec::new();
        for curve in training.curves {
            let losses =
                (1..).zip(&curve.losses).map(|(round, &loss)| (f64::from(round), f64::from(loss)));
            charts.push(Chart::new(&curve.stage, "round", "loss").logarithmic().with(
                "",
                Style::Line,
                losses,
            ));
        }
        match training.report {
            TrainingReport::Twin(report) => self.findings(report, training.interval),
            TrainingReport::Paper(report) => {
                self.text(format!(
                    "RMSE on held-out rows of the prior, scaled to [0, 1]: {}",
                    figure(report.prior_rmse)
                ));
                self.text(format!(
                    "RMSE at the sensors, on the training rows: {}",
                    figure(report.sensor_rmse)
                ));
                self.text(format!("leading HF wavenumbers: {:?}", report.hf_wavenumbers));
                let weights = (0..).map(f64::from).zip(report.attention.iter().copied());
                let chart =
                    Chart::new("Attention over lags", "rows before the one rebuilt", "mean weight")
                        .with("", Style::Bars, weights);
                self.figure(
                    "attention",
                    Figure::of_charts(vec![chart]),
                    "The HF network's attention, averaged over the training rows.",
                );
            }
        }
        if !charts.is_empty() {
            self.figure(
                "training",
                Figure::of_charts(charts),
                "The loss in each stage of training.",
            );
        }
    }

    /// `interval` is the time between rows.
    fn findings(&mut self, report: &twin::Report, interval: Option<f64>) {
        let findings = &report.findings;
        let period = |frequency: f64| {
            let rate = interval.map(|interval| {
                format!(
                    " ({} per second, or per unit of a time without one)",
                    figure(frequency.abs() / interval)
                )
            });
            format!("every {} rows{}", figure(frequency.abs().recip()), rate.unwrap_or_default())
        };
        let mut lines = Vec::new();
        for family in &findings.families {
            let share = format!("{:.0}% of the variance", 100.0 * family.share);
            lines.push(match (findings.frame, findings.wall_frequency) {
            (Some(ReferenceFrame::Wall), _) => format!("wall frame: {}, a revolution {}; {share}", waves(family.count, family.frequency), period(family.frequency)),
            (_, Some(wall)) => format!("waves' frame: {}, a revolution {} by the wall's drift; {share}", waves(family.count, family.frequency - wall), period(family.frequency - wall)),
            (_, None) => format!("waves' frame: {} standing still, with no sign of their direction or speed; {share}", family.count),
        });
            lines.extend(ambiguity(family));
        }
        lines.extend(
            findings.pulse_frequency.map(|frequency| format!("pulsing, {}", period(frequency))),
        );
        if lines.is_empty() {
            lines.push("no waves found; if there are some, --waves N says how many".to_owned());
        }
        lines.extend(
            report.prior.iter().map(|prior| {
                format!("prior: {}, correlation {:.2}", prior.source, prior.correlation)
            }),
        );
        if !report.dead_sensors.is_empty() {
            lines.push(format!(
                "left out as empty or constant: columns {:?}, counted from 0",
                report.dead_sensors
            ));
        }
        let hidden = report.hidden_rmse;
        let errors = [
            ("model", hidden.model),
            ("kriging", hidden.kriging),
            ("interpolation", hidden.interpolation),
            ("constant", hidden.constant),
        ];
        lines.into_iter().for_each(|line| self.text(line));
        self.table(Table::new(
            &["at hidden sensors", "RMSE"],
            errors.map(|(name, error)| vec![name.to_owned(), figure(error)]),
        ));
    }
}

fn waves(count: usize, frequency: f64) -> String {
    let way = if frequency > 0.0 { "larger" } else { "smaller" };
    format!("{count} wave{} toward {way} angles", if count == 1 { "" } else { "s" })
}

fn ambiguity(family: &Family) -> Option<String> {
    let others: Vec<_> =
        family.aliases.iter().map(|alias| waves(alias.count, alias.frequency)).collect();
    let options = [
        ("--waves N", family.aliases.iter().any(|alias| alias.count != family.count)),
        (
            "--direction positive|negative",
            family.aliases.iter().any(|alias| alias.count == family.count),
        ),
    ];
    let options: Vec<_> =
        options.into_iter().filter_map(|(option, helps)| helps.then_some(option)).collect();
    (!others.is_empty()).then(|| {
        format!(
            "  ambiguous (aliasing): these sensors cannot tell that from {}; settle it with {}",
            others.join(" or "),
            options.join(" and ")
        )
    })
}
