//! Finding the numeric datasets in an HDF5 file.

use std::collections::HashSet;

use hdf5::types::{TypeDescriptor, VarLenArray};
use hdf5::{Dataset, File, Group, Location, ObjectReference1, ReferencedObject};

use crate::io::Fallible;
use crate::io::formats::matlab::{MAX_DEPTH, cell_name, field_name, unread};
use crate::io::formats::{Entry, names_the_time_unit};
use crate::io::h5::{ROW_UNITS, text, texts, texts_in};

/// netCDF's mark on the placeholder for a dimension that has no coordinates.
const PLACEHOLDER: &str = "This is a netCDF dimension but not a netCDF variable";

const SMALL_GROUP: usize = 100;

/// How an entry's dataset is opened again. Thousands that stay open slow the library down.
pub(super) enum Place {
    ByName,
    Reference(ObjectReference1),
}

#[derive(Default)]
pub(super) struct Listing {
    pub entries: Vec<Entry>,
    pub places: Vec<Place>,
    pub unread: Vec<String>,
    pub time_unit: Option<String>,
    /// The groups that were entered, since links can lead back to one.
    seen: HashSet<String>,
}

fn join(group: &str, own: &str) -> String {
    if group.is_empty() { own.to_owned() } else { format!("{group}/{own}") }
}

impl Listing {
    /// Adds the members that pass `keep`, which is given a group's path and a name in it. A small
    /// group's datasets are all added, since one's unit may show that it is an axis.
    pub(super) fn walk(
        &mut self,
        group: &Group,
        path: &str,
        keep: &dyn Fn(&str, &str) -> bool,
    ) -> Fallible {
        let members = group.member_names()?;
        for own in members.iter().filter(|own| members.len() <= SMALL_GROUP || keep(path, own)) {
            let name = join(path, own);
            if let Ok(dataset) = group.dataset(own) {
                if !holds_numbers(&dataset) && names_the_time_unit(own) {
                    self.time_unit = texts_in(&dataset).and_then(|mut texts| texts.pop());
                } else if holds_numbers(&dataset) && !is_placeholder(&dataset) {
                    self.push(Entry::new(name, dataset.shape()), Place::ByName);
                }
            } else if let Ok(inner) = group.group(own) {
                let place =
                    inner.loc_info().map(|info| format!("{} {:?}", info.fileno, info.token))?;
                if keep(path, own)
                    && name.matches('/').count() < MAX_DEPTH
                    && self.seen.insert(place)
                {
                    self.walk(&inner, &name, keep)?;
                }
            } else if group.loc_type_by_name(own).is_err() {
                self.unread.push(format!("{name} (a link to something that is not there)"));
            }
        }
        Ok(())
    }

    fn push(&mut self, entry: Entry, place: Place) {
        self.entries.push(entry);
        self.places.push(place);
    }

    /// Adds a MAT file's variables. The insides of its cells and objects lie in groups such as #refs#.
    pub(super) fn walk_matlab(&mut self, file: &File) -> Fallible {
        for name in file.member_names()?.into_iter().filter(|name| !name.starts_with('#')) {
            self.add_matlab(file, file.reference(&name)?, name, 0)?;
        }
        Ok(())
    }

    fn add_matlab(
        &mut self,
        file: &File,
        reference: ObjectReference1,
        name: String,
        depth: usize,
    ) -> Fallible {
        let class_of =
            |place: &Location| text(place, "MATLAB_class").unwrap_or("double".to_owned());
        match file.dereference(&reference)? {
            _ if depth > MAX_DEPTH => {}
            ReferencedObject::Dataset(dataset) => match class_of(&dataset).as_str() {
                _ if dataset.attr("MATLAB_empty").is_ok() => {
                    self.push(Entry::new(name, vec![0, 0]), Place::Reference(reference))
                }
                "cell" => {
                    for (element, inner) in references(&dataset)?.into_iter().enumerate() {
                        self.add_matlab(file, inner, cell_name(&name, element), depth + 1)?;
                    }
                }
                "char" if names_the_time_unit(&name) => {
                    super::check_stored(&dataset)?;
                    self.time_unit = Some(String::from_utf16_lossy(&dataset.read_raw()?));
                }
                "char" | "logical" => {}
                class
                    if ["double", "single"].contains(&class)
                        || class.trim_start_matches('u').starts_with("int") =>
                {
                    // MATLAB stores its column-major arrays as they lie, so their shapes are reversed.
                    let entry = Entry::new(name, dataset.shape().into_iter().rev().collect());
                    self.push(
                        Entry { is_column_major: true, ..entry },
                        Place::Reference(reference),
                    );
                }
                class => self.unread.push(unread(&name, class)),
            },
            ReferencedObject::Group(group) if group.attr("MATLAB_sparse").is_ok() => {
                self.unread.push(unread(&name, "sparse matrix"))
            }
            ReferencedObject::Group(group) => {
                for field in group.member_names()? {
                    // A struct array's field has no class, and refers to each element's value.
                    let each = group
                        .dataset(&field)
                        .ok()
                        .filter(|each| each.attr("MATLAB_class").is_err() && !holds_numbers(each));
                    let each = each.map_or_else(
                        || Ok(vec![group.reference(&field)?]),
                        |each| references(&each),
                    )?;
                    for (element, &inner) in each.iter().enumerate() {
                        self.add_matlab(
                            file,
                            inner,
                            field_name(&name, element, each.len(), &field),
                            depth + 1,
                        )?;
                    }
                }
            }
            ReferencedObject::Datatype(_) => {}
        }
        Ok(())
    }
}

fn references(dataset: &Dataset) -> Fallible<Vec<ObjectReference1>> {
    super::check_stored(dataset)?;
    Ok(dataset.read_raw()?)
}

fn holds_numbers(dataset: &Dataset) -> bool {
    use TypeDescriptor::*;
    !matches!(
        dataset.dtype().and_then(|kind| kind.to_descriptor()),
        Ok(FixedAscii(_) | FixedUnicode(_) | VarLenAscii | VarLenUnicode | Reference(_))
    )
}

/// Whether it only stands for a dimension, or numbers the rows of one of our files.
fn is_placeholder(dataset: &Dataset) -> bool {
    dataset.ndim() == 1
        && dataset.attr_names().is_ok_and(|names| names.iter().any(|name| name == "CLASS"))
        && (text(dataset, "NAME").is_some_and(|name| name.starts_with(PLACEHOLDER))
            || text(dataset, "units").as_deref() == Some(ROW_UNITS))
}

/// The name of each dimension, from its scale or its label. A scale is its own dimension.
pub(super) fn dimensions(dataset: &Dataset) -> Vec<String> {
    let own = |place: &Location| place.name().rsplit('/').next().unwrap_or_default().to_owned();
    if text(dataset, "CLASS").as_deref() == Some("DIMENSION_SCALE") && dataset.ndim() == 1 {
        return vec![own(dataset)];
    }
    let name = |scales: &VarLenArray<ObjectReference1>| match scales
        .first()
        .map(|scale| dataset.dereference(scale))
    {
        Some(Ok(ReferencedObject::Dataset(scale))) => own(&scale),
        _ => String::new(),
    };
    let scales = dataset.attr("DIMENSION_LIST").and_then(|list| list.read_raw());
    scales.map_or_else(
        |_| texts(dataset, "DIMENSION_LABELS").unwrap_or_default(),
        |scales| scales.iter().map(name).collect(),
    )
}
