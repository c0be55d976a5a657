//! A campaign's table as CSV.

use super::{Kind, Output};
use crate::analysis::{Campaign, Cell};
use crate::error::Result;

/// Saves [`Campaign::table`].
pub fn write_campaign(output: &Output, campaign: &Campaign) -> Result<()> {
    // A spreadsheet would run text that starts as a formula does.
    let inert = |text: &String| {
        if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
            format!("'{text}")
        } else {
            text.clone()
        }
    };
    let text = |cell: &Cell| match cell {
        Cell::Text(text) => inert(text),
        Cell::Count(count) => count.to_string(),
        Cell::Number(number) => number.to_string(),
    };
    output.write_with(Kind::Campaign, |path| {
        let ((header, rows), mut writer) = (campaign.table(), csv::Writer::from_path(path)?);
        writer.write_record(header.iter().map(inert))?;
        rows.iter().try_for_each(|row| writer.write_record(row.iter().map(text)))?;
        Ok(writer.flush()?)
    })
}
