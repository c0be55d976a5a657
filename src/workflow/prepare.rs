//! Making a field, and changing its rows, cells, frame or scale in the order that loses least.

use std::borrow::Cow;
use std::path::PathBuf;

use super::snapshots::{Prepared, SnapshotSettings};
use crate::cloud::Cloud;
use crate::error::{Result, ensure, invalid, require};
use crate::io::{self, Layout};
use crate::progress::Monitor;
use crate::ring::{Field, ReferenceFrame, Rotation, Window};

/// What to [`prepare`].
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Raw<'a> {
    /// A field, which is used up.
    Field(Field),
    /// CFD snapshots.
    Clouds(&'a [Cloud]),
    /// Their files, which are read one at a time. [`io::list_snapshots`] finds them in folders.
    Snapshots(&'a [PathBuf]),
}

/// How to [`prepare`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrepareSettings {
    /// The rows to keep.
    #[command(flatten)]
    pub window: Window,
    /// The frame to move to: waves, which cancels their rotation, or wall, which restores it.
    #[arg(long)]
    pub frame: Option<ReferenceFrame>,
    /// The rows in which a wave goes round, negative toward smaller angles. By default measured or recorded.
    #[arg(long, value_name = "ROWS", allow_hyphen_values = true)]
    pub revolution: Option<f64>,
    /// Resample to this many evenly spaced rows.
    #[arg(long, value_name = "N")]
    pub row_count: Option<usize>,
    /// Resample to this many cells. By default the field's own, or 100 for snapshots.
    #[arg(long, value_name = "N")]
    pub cells: Option<usize>,
    /// Scale the values to lie from 0 to 1.
    #[arg(long)]
    pub scale: bool,
    /// Undo a scaling.
    #[arg(long)]
    pub unscale: bool,
    /// The field that records the rotation and the scaling to undo, as for a reconstruction of its sensors.
    #[arg(skip)]
    #[serde(skip)]
    pub recorded_in: Option<Field>,
    /// The values' units, to record.
    #[arg(long)]
    pub units: Option<String>,
    /// Where the ring lies in snapshots.
    #[command(flatten)]
    pub snapshots: SnapshotSettings,
    /// Its `rate` and `resample` come before any other change.
    #[arg(skip)]
    pub layout: Layout,
}

/// Takes a ring out of CFD snapshots, or takes a field, and crops, turns, resamples and scales it.
pub fn prepare(
    raw: Raw,
    settings: &PrepareSettings,
    monitor: &mut dyn Monitor,
) -> Result<Prepared> {
    let PrepareSettings { snapshots, cells, revolution, .. } = settings;
    require(!(settings.scale && settings.unscale), "unscale", "cannot be used with `scale`")?;
    require(revolution.is_none() || settings.frame.is_some(), "revolution", "needs `frame`")?;
    require(
        revolution.is_none_or(|rows| rows.recip().is_normal()),
        "revolution",
        "needs a number of rows other than 0",
    )?;
    let made = match raw {
        Raw::Field(field) => Prepared { field, place: None, grids: None },
        Raw::Clouds(clouds) => {
            let names =
                Vec::from_iter((0..clouds.len()).map(|index| format!("snapshot {index}").into()));
            snapshots.project(&names, |index| Ok(Cow::Borrowed(&clouds[index])), *cells, monitor)?
        }
        Raw::Snapshots(files) => {
            let variable = snapshots
                .variable
                .as_ref()
                .ok_or_else(|| invalid!("snapshots need `variable` and `height`"))?;
            // Times that are replaced need no unit.
            let mut layout = settings.layout.clone();
            if snapshots.dt.is_some() || !snapshots.times.is_empty() || layout.rate.is_some() {
                layout.time_unit = Some("s".to_owned());
            }
            let read = |index: usize| {
                io::read_snapshot(&files[index], variable, &snapshots.coordinates, &layout)
                    .map(Cow::Owned)
            };
            snapshots.project(files, read, *cells, monitor)?
        }
    };
    let field = settings.annotate(settings.layout.retime(made.field)?)?;
    Ok(Prepared { field: settings.transform(field)?, ..made })
}

impl PrepareSettings {
    /// Adds what the settings say about the field as it is.
    fn annotate(&self, mut field: Field) -> Result<Field> {
        let to_wall = self.frame == Some(ReferenceFrame::Wall);
        if let Some(record) = &self.recorded_in {
            let (theirs, ours) = (record.rows(), field.rows());
            ensure!(
                !to_wall || theirs == ours,
                "the rotation is recorded for {theirs} rows, and the field has {ours}"
            );
            (field.rotation, field.scaled_from) = (record.rotation, record.scaled_from);
        }
        if let Some(rows) = self.revolution.filter(|_| to_wall) {
            field.frame.get_or_insert(ReferenceFrame::Waves);
            field.rotation = Some(Rotation { per_row: rows.recip(), start: 0.0 });
        }
        Ok(Field { units: self.units.clone().or(field.units), ..field })
    }

    /// Time is resampled in the waves' frame where there is a choice, because fronts stand still there.
    fn transform(&self, mut field: Field) -> Result<Field> {
        field = field.slice_rows(self.window.select(field.times(), field.rows())?);
        self.frame.map_or(Ok(()), |_| field.check_finite("the field"))?;
        let change = self.frame.filter(|&frame| field.frame != Some(frame));
        if change == Some(ReferenceFrame::Waves) {
            let given = self.revolution.map(|rows| Ok(field.in_frame_turning(rows.recip())));
            field = given.unwrap_or_else(|| field.in_waves_frame())?;
        }
        if let Some(count) = self.row_count {
            field = field.with_rows(count)?;
        }
        if change == Some(ReferenceFrame::Wall) {
            field = field.in_wall_frame()?;
        }
        if let Some(cells) = self.cells.filter(|&cells| cells != field.cells()) {
            field = field.with_cells(cells)?;
        }
        match (self.scale, self.unscale) {
            (true, _) => field.scaled(),
            (_, true) => field.unscaled(),
            _ => Ok(field),
        }
    }
}
