//! What every picture shares: its file, its font and its colours.

use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::error::{Result, ensure};
use crate::io::Output;

pub(super) type Canvas<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), Box<dyn std::error::Error>>;

pub(super) const LABEL: (&str, u32) = ("sans-serif", 17);
pub(super) const TITLE: (&str, u32) = ("sans-serif", 21);

/// Draws a PNG file.
pub(super) fn draw(
    output: &Output,
    size: (u32, u32),
    paint: impl FnOnce(&Canvas) -> Drawn,
) -> Result<()> {
    let is_png =
        output.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"));
    ensure!(is_png, "{}: a picture's name must end in .png", output.path().display());
    // The font is built in, so pictures are the same on a machine that has none.
    static FONT: Once = Once::new();
    FONT.call_once(|| {
        drop(plotters::style::register_font(
            "sans-serif",
            FontStyle::Normal,
            dejavu::sans::regular(),
        ))
    });
    output.write_with(|path| {
        let canvas = BitMapBackend::new(path, size).into_drawing_area();
        canvas.fill(&WHITE)?;
        paint(&canvas)?;
        Ok(canvas.present()?)
    })
}

/// The smallest and largest finite values, kept apart so that an axis can span them.
pub(super) fn extent(values: impl IntoIterator<Item = f64>) -> std::ops::Range<f64> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    match finite.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
    {
        (low, high) if low < high => low..high,
        (low, high) if low == high => {
            low - 0.5 * low.abs().max(1.0)..high + 0.5 * high.abs().max(1.0)
        }
        _ => 0.0..1.0,
    }
}

/// A range with a little room at both ends.
pub(super) fn padded(range: std::ops::Range<f64>) -> std::ops::Range<f64> {
    let room = 0.05 * (range.end - range.start);
    range.start - room..range.end + room
}

/// A tick's number, without the noise of its last bits.
pub(super) fn tick(value: &f64) -> String {
    let tidy: f64 = format!("{value:.8e}").parse().unwrap_or(*value);
    match tidy.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e6 => tidy.to_string(),
        _ => format!("{tidy:e}"),
    }
}
