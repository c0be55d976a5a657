//! An analysis as HDF5: its findings as JSON in the attribute `analysis`, and its arrays.

use std::path::Path;

use ndarray::Array2;

use super::{Fallible, Format, Kind, Output, h5};
use crate::analysis::{Analysis, Lap, Mode, Spectra};
use crate::error::{Error, Result};
use crate::ring::Annulus;

/// Saves an analysis.
pub fn write_analysis(output: &Output, analysis: &Analysis) -> Result<()> {
    if output.format().ok() != Some(Format::Hdf5) {
        return Err(output.error("an analysis is saved only as .h5"));
    }
    output.write_with(Kind::Analysis, |path| {
        let (mut file, spectra, modes) =
            (h5::Writer::create(path, Kind::Analysis)?, &analysis.spectra, &analysis.modes);
        file.note("analysis", &serde_json::to_string(analysis)?)?;
        let (reach, bins) = (
            spectra.wavenumber_frequency.ncols() as i64 / 2,
            modes.first().map_or(0, |mode| mode.profile.len()),
        );
        file.dimension("time", &spectra.times)?;
        file.dimension("frequency", &spectra.frequencies)?;
        file.dimension("wavenumber", &Vec::from_iter(-reach..=reach))?;
        file.variable::<f64>("spectrogram", &["time", "frequency"])?.write(&spectra.spectrogram)?;
        file.variable::<f64>("wavenumber_frequency", &["frequency", "wavenumber"])?
            .write(&spectra.wavenumber_frequency)?;
        if bins > 0 {
            file.dimension("mode", &Vec::from_iter(0..modes.len() as i64))?;
            file.dimension(
                "phase",
                &Vec::from_iter((0..bins).map(|bin| (bin as f64 + 0.5) / bins as f64)),
            )?;
            file.variable::<i64>("mode_count", &["mode"])?
                .write(&Vec::from_iter(modes.iter().map(|mode| mode.count as i64)))?;
            file.variable::<f64>("mode_frequency", &["mode"])?
                .write(&Vec::from_iter(modes.iter().map(|mode: &Mode| mode.frequency)))?;
            let profiles =
                Array2::from_shape_fn((modes.len(), bins), |(mode, bin)| modes[mode].profile[bin]);
            file.variable::<f64>("profile", &["mode", "phase"])?.write(&profiles)?;
        }
        let laps = |of: fn(&Lap) -> f64| Vec::from_iter(analysis.laps.iter().map(of));
        if !analysis.laps.is_empty() {
            file.dimension("lap", &Vec::from_iter(0..analysis.laps.len() as i64))?;
            file.variable::<f64>("lap_time", &["lap"])?.write(&laps(|lap| lap.time))?;
            file.variable::<f64>("lap_peak", &["lap"])?.write(&laps(|lap| lap.peak))?;
            file.variable::<i64>("lap_mode", &["lap"])?.write(&laps(|lap| lap.mode as f64))?;
            let speeds = file.variable::<f64>("lap_speed", &["lap"])?;
            speeds.write(&laps(|lap| lap.speed))?;
            h5::label(&speeds, "units", analysis.speed_unit())?;
        }
        if let Some(Annulus { activity, .. }) = &analysis.annulus {
            file.dimension("y", &Vec::from_iter(0..activity.nrows() as i64))?;
            file.dimension("x", &Vec::from_iter(0..activity.ncols() as i64))?;
            file.variable::<f64>("activity", &["y", "x"])?.write(activity)?;
        }
        file.close()
    })
}

/// Reads what [`write_analysis`] saved.
pub fn read_analysis(path: &Path) -> Result<Analysis> {
    let read = || -> Fallible<Analysis> {
        let file = h5::open(path)?;
        let mut findings: Analysis =
            serde_json::from_str(&h5::text(&file, "analysis").ok_or("it is not from `analyze`")?)?;
        let spectra = Spectra {
            frequencies: file.dataset("frequency")?.read_raw()?,
            times: file.dataset("time")?.read_raw()?,
            spectrogram: file.dataset("spectrogram")?.read_2d()?,
            wavenumber_frequency: file.dataset("wavenumber_frequency")?.read_2d()?,
        };
        if file.link_exists("lap") {
            let [times, speeds, peaks, modes] = ["lap_time", "lap_speed", "lap_peak", "lap_mode"]
                .map(|name| file.dataset(name)?.read_raw::<f64>());
            let laps = times?.into_iter().zip(speeds?).zip(peaks?).zip(modes?);
            findings.laps = laps
                .map(|(((time, speed), peak), mode)| Lap { time, speed, peak, mode: mode as usize })
                .collect();
        }
        if let Some(annulus) = &mut findings.annulus {
            annulus.activity = file.dataset("activity")?.read_2d()?;
        }
        let is_whole = findings
            .timeline
            .iter()
            .flat_map(|stretch| &stretch.modes)
            .chain(findings.laps.iter().map(|lap| &lap.mode))
            .all(|&mode| mode < findings.modes.len());
        if !is_whole || spectra.spectrogram.is_empty() || spectra.wavenumber_frequency.is_empty() {
            return Err("it is damaged".into());
        }
        Ok(Analysis { spectra, ..findings })
    };
    read().map_err(|cause| Error::file(path, cause))
}
