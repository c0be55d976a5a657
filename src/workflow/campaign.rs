//! Analysing many firings.

use super::{AnalyzeSettings, analyze_file};
use crate::analysis::{Analysis, Campaign, Shot};
use crate::error::{Error, Result, invalid};
use crate::io::{Firing, Layout, is_named};
use crate::progress::Monitor;
use crate::ring::Angles;

/// The names of the manifest's columns that take the place of settings.
const CJ_SPEED: &str =
    "cjspeed cj cjvelocity ucj vcj dcj chapmanjouguetspeed chapmanjouguetvelocity";
const DIAMETER: &str = "diameter";
const RATE: &str = "rate samplerate";
const ANGLES: &str = "angles";

/// Analyses each firing. One that fails gets its error, and does not stop the rest.
///
/// A firing's conditions named `cj_speed`, `diameter`, `rate` or `angles` replace those of `settings`,
/// `layout` and `angles`.
pub fn campaign(
    firings: &[Firing],
    angles: Option<&Angles>,
    layout: &Layout,
    settings: &AnalyzeSettings,
    monitor: &mut dyn Monitor,
) -> Result<Campaign> {
    let mut shots = Vec::new();
    for firing in firings {
        monitor.count("logs", shots.len(), firings.len())?;
        let found = analyze_one(firing, angles, layout.clone(), settings.clone());
        shots.push(Shot {
            file: firing.name.clone(),
            conditions: firing.conditions.clone(),
            error: found.as_ref().err().map(Error::to_string),
            analysis: found.ok().map(|found| Analysis { spectra: Default::default(), ..found }),
        });
    }
    monitor.count("logs", shots.len(), firings.len())?;
    let varies = |name: &&String| {
        let [least, most] =
            crate::number::bounds(shots.iter().filter_map(|shot| shot.number(name)));
        least < most
            && !is_named(name, &format!("{RATE} {ANGLES} id index number no run shot test"))
    };
    let names = firings
        .iter()
        .map(|firing| &firing.conditions)
        .max_by_key(|all| all.len())
        .into_iter()
        .flatten();
    let mut axes = Vec::from_iter(names.map(|(name, _)| name).filter(varies).cloned());
    // The Chapman–Jouguet speed follows from the mixture, which has its own column.
    axes.sort_by_key(|name| is_named(name, CJ_SPEED));
    Ok(Campaign { firings: shots, axes })
}

fn analyze_one(
    firing: &Firing,
    angles: Option<&Angles>,
    mut layout: Layout,
    mut settings: AnalyzeSettings,
) -> Result<Analysis> {
    let number = |names: &str, units: &[(&str, f64)]| {
        let read = |(text, unit): (&str, &str)| {
            let scale =
                units.iter().find(|known| unit.is_empty() || known.0.eq_ignore_ascii_case(unit));
            let value =
                text.parse::<f64>().ok().zip(scale).map(|(value, (_, scale))| value * scale);
            value.ok_or_else(|| {
                invalid!(
                    "the manifest gives {text:?} {unit}, where a number of {} is needed",
                    units[0].0
                )
            })
        };
        firing.condition(names).map(read).transpose()
    };
    settings.cj_speed = number(CJ_SPEED, &[("m/s", 1.0), ("km/s", 1e3)])?.or(settings.cj_speed);
    layout.rate = number(RATE, &[("Hz", 1.0), ("kHz", 1e3), ("MHz", 1e6)])?.or(layout.rate);
    if let Some((text, unit)) = firing.condition(DIAMETER) {
        settings.diameter =
            Some(format!("{text}{}", if text.parse::<f64>().is_ok() { unit } else { "" }).parse()?);
    }
    // A manifest may record the Chapman–Jouguet speed where no diameter is known.
    settings
        .cj_speed
        .take_if(|_| settings.diameter.is_none() && firing.condition(CJ_SPEED).is_some());
    let listed = |(text, _): (&str, _)| {
        Vec::from_iter(text.split([',', ';', ' ']).filter(|angle| !angle.is_empty()))
            .join(",")
            .parse()
    };
    let own: Option<Angles> = firing.condition(ANGLES).map(listed).transpose()?;
    analyze_file(&firing.source.clone().with_layout(layout), own.as_ref().or(angles), &settings)
}
