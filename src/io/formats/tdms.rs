//! LabVIEW's TDMS. Each channel is a vector, named `GROUP/CHANNEL`.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use tedium::{ChannelPath, PropertyPath, PropertyValue, TdmsError, TdmsFile, TdmsStorageType};

use super::{Archive, Entry};
use crate::io::Fallible;
use crate::io::table::Table;

pub(super) struct Tdms {
    file: TdmsFile<BufReader<File>>,
    channels: Vec<ChannelPath>,
    entries: Vec<Entry>,
}

impl Tdms {
    pub(super) fn open(path: &Path) -> Fallible<Self> {
        let file = TdmsFile::new(BufReader::new(File::open(path)?))?;
        let groups: Vec<_> = file.list_groups().map(PropertyPath::group).collect();
        let channels: Vec<_> =
            groups.iter().flat_map(|group| file.list_channels_in_group(group)).collect();
        let entry = |channel: &ChannelPath| Entry {
            name: format!("{}/{}", channel.group_name(), channel.channel_name()),
            shape: vec![file.channel_length(channel).unwrap_or(0) as usize],
            is_column_major: false,
        };
        let entries: Vec<_> = channels.iter().map(entry).collect();
        let bytes = path.metadata()?.len() as usize;
        if let Some(entry) = entries.iter().find(|entry| entry.size() > bytes) {
            return Err(
                format!("it is cut short: {} claims {} values", entry.name, entry.size()).into()
            );
        }
        Ok(Self { file, channels, entries })
    }

    fn property(&self, index: usize, name: &str) -> Option<&PropertyValue> {
        self.file.read_property(self.channels[index].as_ref(), name).ok()?
    }

    fn interval(&self, index: usize) -> Option<f64> {
        match self.property(index, "wf_increment") {
            Some(&PropertyValue::DoubleFloat(interval)) if interval > 0.0 => Some(interval),
            _ => None,
        }
    }

    /// `None` if the channel holds another type.
    fn load_as<T: TdmsStorageType + Copy + Default>(
        &mut self,
        index: usize,
        widen: fn(T) -> f64,
    ) -> Fallible<Option<Vec<f64>>> {
        let mut values = vec![T::default(); self.entries[index].size()];
        match self.file.read_channel(&self.channels[index], &mut values) {
            Err(TdmsError::DataTypeMismatch(..)) => Ok(None),
            read => Ok(read.map(|()| Some(values.into_iter().map(widen).collect()))?),
        }
    }
}

impl Archive for Tdms {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        if matches!(self.property(index, "NI_Scaling_Status"), Some(PropertyValue::String(status)) if status == "unscaled")
        {
            return Err(
                "it holds raw counts and a scale, which is not applied; export it scaled".into()
            );
        }
        macro_rules! first_of {
            ($($stored:ty),+) => {$(
                if let Some(values) = self.load_as(index, |value: $stored| value as f64)? {
                    return Ok(values);
                }
            )+};
        }
        first_of!(f64, f32, i16, i32, u16, u32, i8, u8, i64, u64);
        Err("it does not hold numbers".into())
    }

    fn describe(&self, index: usize, table: &mut Table) -> Fallible {
        if let Some(interval) = self.interval(index) {
            table.times = Some((0..table.field.rows()).map(|row| row as f64 * interval).collect());
        }
        if let Some(PropertyValue::String(units)) = self.property(index, "unit_string") {
            table.field.units = Some(units.clone()).filter(|units| !units.is_empty());
        }
        Ok(())
    }
}
