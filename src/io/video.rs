//! Raw video as a log with a column for each angle. It is read twice, a frame at a time: to find the
//! ring, and to bin it.

use std::path::Path;

use ndarray::{Array2, aview1};

use super::clock::Meaning;
use super::formats::{self, Archive, OnFrame};
use super::table::Table;
use super::{Fallible, Layout, MAX_VALUES, variables};
use crate::ring::{Angles, Annulus};

/// The fewest pixels on a side of a frame.
const SMALLEST: usize = 8;

/// The `[frame, y, x]` array that `name` picks, or that is an archive's largest.
pub(super) fn stack_in(archive: &dyn Archive, name: Option<&str>) -> Option<usize> {
    let entries = archive.entries();
    let index = match (name, archive.main()) {
        (Some(name), _) => <[usize; 1]>::try_from(variables::matches(entries, name)).ok()?[0],
        (None, None) => (0..entries.len()).max_by_key(|&index| entries[index].size())?,
        (None, Some(_)) => return None,
    };
    let shape = &entries[index].shape;
    let is_only =
        name.is_some() || entries.iter().filter(|entry| entry.extents().len() > 1).count() == 1;
    (is_only && shape.len() == 3 && shape.iter().all(|&length| length >= SMALLEST)).then_some(index)
}

pub(super) fn read_tiff(path: &Path, layout: &Layout, bins: Option<usize>) -> Fallible<Table> {
    let explained = |cause: Box<dyn std::error::Error>| match cause.downcast_ref() {
        Some(tiff::TiffError::UnsupportedError(_)) => {
            format!("{cause}; save it as grey, with no compression, LZW or Deflate").into()
        }
        Some(_) => format!("it is cut short or damaged: {cause}").into(),
        None => cause,
    };
    read(&mut |visit| formats::tiff::frames(path, visit).map_err(explained), layout, bins)
}

/// A vector of as many times beside the frames gives their times.
pub(super) fn read_stack(
    archive: &mut dyn Archive,
    index: usize,
    layout: &Layout,
    bins: Option<usize>,
) -> Fallible<Table> {
    let mut table = read(&mut |visit| archive.frames(index, visit), layout, bins)?;
    for (index, entry) in archive.entries().to_vec().into_iter().enumerate() {
        let meaning = Meaning::of(entry.split().1, archive.units(index).as_slice());
        if table.clock.is_none() && entry.extents() == [table.field.rows()] && meaning.may_be_time()
        {
            let times = archive.read(index)?;
            table.clock =
                meaning.is_time(aview1(&times)).then(|| table.clock_of(times, entry.name, meaning));
        }
    }
    Ok(table)
}

fn read(
    frames: &mut dyn FnMut(OnFrame) -> Fallible,
    layout: &Layout,
    bins: Option<usize>,
) -> Fallible<Table> {
    // For each pixel: its first value, and the sums of its changes from that and of their squares.
    let (mut sums, mut size, mut count) = (Vec::<[f64; 3]>::new(), [0; 2], 0);
    frames(&mut |shape, frame| {
        if count == 0 {
            (sums, size) = (frame.iter().map(|&first| [first, 0.0, 0.0]).collect(), shape);
        } else if shape != size {
            return Err(format!(
                "frame {count}, counted from 0, has {shape:?} pixels, and the first has {size:?}"
            )
            .into());
        }
        for ([first, sum, square], value) in sums.iter_mut().zip(frame) {
            (*sum, *square) = (*sum + (value - *first), *square + (value - *first).powi(2));
        }
        count += 1;
        Ok(())
    })?;
    if count < 2 {
        return Err("it is one picture, and video needs a stack of them in one file".into());
    }
    let spread = |[_, sum, square]: [f64; 3]| {
        (square / count as f64 - (sum / count as f64).powi(2)).max(0.0).sqrt()
    };
    let activity = Array2::from_shape_vec(size, sums.into_iter().map(spread).collect())?;
    let annulus = match &layout.annulus[..] {
        [] => Annulus::find(activity)?,
        given => Annulus::given(given, activity)?,
    };
    let bins = bins.unwrap_or(annulus.usual_bins());
    let pixels = annulus.pixels(bins);
    if pixels.iter().all(Vec::is_empty) {
        return Err(format!("`annulus` holds none of its {} by {} pixels", size[1], size[0]).into());
    } else if count * bins > MAX_VALUES {
        return Err(format!(
            "its {count} frames of {bins} angles pass the limit of {MAX_VALUES} values"
        )
        .into());
    }
    let mut values = Vec::with_capacity(count * bins);
    frames(&mut |_, frame| {
        let mean = |own: &Vec<usize>| {
            crate::number::mean(own.iter().filter_map(|&pixel| frame.get(pixel).copied()))
        };
        values.extend(pixels.iter().map(mean));
        Ok(())
    })?;
    let mut table = Table::new(Array2::from_shape_vec((count, bins), values)?);
    let Annulus { centre: [x, y], radii: [inner, outer], .. } = annulus;
    table.notes.push(format!(
        "video: the ring is centred at x = {x:.1}, y = {y:.1}, from {inner:.1} to {outer:.1} pixels out; it is read at {bins} angles, anticlockwise from the right"
    ));
    table.field.quantity = Some("brightness".to_owned());
    (table.angles, table.annulus, table.is_ours) =
        (Some(Angles::uniform(bins)?.degrees().to_vec()), Some(annulus), true);
    Ok(table)
}
