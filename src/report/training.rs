//! What a model's training found, and how it went.

use super::charts::{Chart, Style};
use super::{Figure, Page, Table};
use crate::analysis::Alias;
use crate::learn::twin;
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
            TrainingReport::Twin(report) => {
                training
                    .conditioning
                    .inspect(|conditioning| self.conditioning(conditioning, training.interval));
                report.modes().for_each(|mode| self.findings(mode, training.interval));
            }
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
                format!(" ({} a second, or a unit of time)", figure(frequency.abs() / interval))
            });
            format!("every {} rows{}", figure(frequency.abs().recip()), rate.unwrap_or_default())
        };
        let mut lines = Vec::new();
        self.heading(format!("From rows {}:{}", report.rows.start, report.rows.end));
        for family in &findings.families {
            let share = format!("{:.0}% of the variance", 100.0 * family.share);
            lines.push(match (findings.frame, findings.wall_frequency) {
            (Some(ReferenceFrame::Wall), _) => format!("wall frame: {}, a revolution {}; {share}", family.waves(), period(family.frequency)),
            (_, Some(wall)) => format!("waves' frame: {}, a revolution {} by the wall's drift; {share}", Alias { frequency: family.frequency - wall, ..family.waves() }, period(family.frequency - wall)),
            (_, None) => format!("waves' frame: {} standing still, with no sign of their direction or speed; {share}", family.count),
        });
            lines.extend(super::analysis::ambiguity(family.waves(), &family.aliases));
        }
        if let Some(leading) = findings.families.first() {
            let per = if interval.is_some() { "second" } else { "row" };
            lines.extend(super::analysis::frame_rate_ambiguity(
                leading.waves(),
                &report.frame_rate_aliases,
                per,
                "",
            ));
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
        if hidden.model > 0.95 * hidden.constant {
            lines.push("the model is hardly better than a constant at hidden sensors; check the angles, the order of the columns, each gauge's sign (--gain) and what `analyze` says".to_owned());
        }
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
