//! The regions of a folder from release 0.1.0, which kept them only as `regions.tsv`.

use std::path::Path;

use arrow_array::{RecordBatch, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use crate::error::{AtPath, Error, Result};
use crate::results::sites::is_mean;
use crate::text::cells::Cell;

const REMEDY: &str = "`methwave call` writes the file again";

pub fn read(path: &Path) -> Result<RecordBatch> {
    let text = std::fs::read_to_string(path).at(path)?;
    let mut lines = text.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let (names, rows) = (lines.next().unwrap_or_default(), lines.collect::<Vec<_>>());
    if let Some(row) = rows.iter().position(|cells| cells.len() != names.len()) {
        return Err(Error::at_line(path, row as u64 + 2, format!("the row has changed; {REMEDY}")));
    }
    let column = |(index, &name): (usize, &&str)| {
        let data_type = match name {
            "start" | "end" | "n_loci" | "n_simbas" | "n_bfdr" | "n_lis" | "tss_distance" => DataType::Int64,
            "diff" | "diff_low" | "diff_high" | "p" | "q" | "score" => DataType::Float64,
            _ if is_mean(name) => DataType::Float64,
            _ => DataType::Utf8,
        };
        let cells = rows.iter().map(|cells| match cells[index] {
            "NA" if data_type == DataType::Float64 => Some("NaN"),
            "NA" if !["chrom", "name"].contains(&name) => None,
            cell => Some(Cell::restore(cell)),
        });
        let strict = CastOptions { safe: false, ..Default::default() };
        Ok((name.to_owned(), cast_with_options(&StringArray::from_iter(cells), &data_type, &strict)?))
    };
    let columns: Result<Vec<_>, _> = names.iter().enumerate().map(column).collect();
    columns
        .and_then(RecordBatch::try_from_iter)
        .map_err(|error| Error::input(path, format!("it has changed ({error}); {REMEDY}")))
}
