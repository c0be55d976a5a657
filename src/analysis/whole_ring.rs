//! What only a whole ring can show: a pattern that stands still, and ripples too faint to be waves.

use super::component::Component;
use super::evidence::Motion;
use super::group::Group;
use super::{Analysis, Mode, Phase, Spectra, Stretch};
use crate::error::{Result, invalid};
use crate::ring::{Field, Regime, Sensors};

/// The rows of a component that the sweep's classifier is shown.
const CLASSIFIED_ROWS: usize = 4096;

/// Lets the sweep's classifier, which sees every cell, tell ripples and pulses from waves.
pub(super) fn overrule(groups: &mut [Group], components: &[Component], log: &Sensors) {
    for index in 0..groups.len() {
        let rows = super::middle(&components[groups[index].members[0]].track.rows, CLASSIFIED_ROWS);
        let has_partner = groups[index].partner.is_some();
        // The classifier takes the beats of two families for pulses.
        let has_opposed =
            groups.iter().any(|group| group.partner.is_some() && !group.readings[0].is_modulation)
                || groups[index].readings[0].motion == Motion::Pulsing;
        let readings = &mut groups[index].readings;
        match log.as_field(rows).map(|field| field.waves().regime) {
            Some(Regime::NoWaves) if readings[0].motion != Motion::Pulsing => {
                readings.iter_mut().for_each(|reading| reading.is_modulation = true)
            }
            Some(Regime::Pulsing) if readings[0].motion == Motion::Uneven || !has_opposed => {
                readings.retain(|reading| reading.motion == Motion::Uneven);
                (readings[0].probability, readings[0].is_modulation) = (1.0, has_partner);
            }
            _ => {}
        }
    }
}

/// A pattern that does not move, if it holds much of a whole ring's variance.
fn standing(field: &Field) -> Option<Mode> {
    let mean = Field::new(field.values.mean_axis(ndarray::Axis(0))?.insert_axis(ndarray::Axis(0)));
    let powers =
        Vec::from_iter(mean.spectrum().iter().map(|amplitude| 2.0 * amplitude * amplitude));
    let strongest = powers[1..].iter().copied().fold(0.0, f64::max);
    let count = (1..powers.len()).find(|&k| powers[k] >= 0.6 * strongest)?;
    let share = powers[count..].iter().step_by(count).take(4).sum::<f64>() / field.values.var(0.0);
    let is_clear = share > 0.15 && strongest.sqrt() > 0.01 * powers[0].sqrt();
    is_clear.then(|| Mode { count, share, ambiguous: true, ..Mode::default() })
}

/// Names the standing pattern of a ring in which nothing repeats.
pub(super) fn add_standing(analysis: &mut Analysis, log: &Sensors) {
    let repeats = |stretch: &Stretch| matches!(stretch.phase, Phase::Steady | Phase::Pulsing);
    if !analysis.timeline.iter().any(repeats)
        && let Some(mode) = log.as_field(0..log.rows()).as_ref().and_then(standing)
    {
        analysis.modes.push(mode);
        let is_whole = analysis.timeline.len() == 1;
        let burning = analysis
            .timeline
            .iter_mut()
            .filter(|stretch| is_whole || stretch.phase == Phase::Unsteady);
        burning.for_each(|stretch| stretch.phase = Phase::Standing);
        analysis.ambiguous = true;
        analysis.notes.push("The pattern stands still: waves seen from their own frame, a frame rate in step with them, or something fixed to the wall.".to_owned());
    }
}

/// The analysis of a log in which no reading changes. Only a whole ring has one.
pub(super) fn unchanging(log: &Sensors) -> Result<Analysis> {
    let rows = 0..log.rows();
    log.as_field(rows.clone())
        .ok_or_else(|| invalid!("the readings are constant, or mostly missing"))?;
    let [from, to] = [rows.start, rows.end].map(|row| super::account::time_at(log, row as f64));
    let blank = ndarray::Array2::zeros((1, 1));
    let mut analysis = Analysis {
        timeline: vec![Stretch { rows, from, to, ..Stretch::default() }],
        interval: log.interval(),
        spectra: Spectra {
            frequencies: vec![0.0],
            times: vec![from],
            spectrogram: blank.clone(),
            wavenumber_frequency: blank,
        },
        ..Analysis::default()
    };
    add_standing(&mut analysis, log);
    Ok(analysis)
}
