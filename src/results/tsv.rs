//! Batches of results as tab-separated text that is safe in a spreadsheet.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;

use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Result};
use crate::text::cells::{Cell, Number};

/// A spreadsheet spills a cell of over 32,767 characters into the next rows.
const LONGEST_CELL: usize = 32_000;

/// Writes numbers to five significant digits.
#[derive(Debug, Clone, Copy, Default)]
pub struct TsvWriter<'a> {
    /// The columns whose numbers are written in full.
    pub exact: &'a [&'a str],
}

impl TsvWriter<'_> {
    /// A complete file of one batch, yet to be committed.
    pub fn file(self, path: &Path, batch: &RecordBatch) -> Result<AtomicFile> {
        let mut file = AtomicFile::create(path)?;
        self.header(batch, &mut file).and_then(|()| self.rows(batch, &mut file)).at(path)?;
        Ok(file)
    }

    /// Writes the columns' names.
    pub fn header(self, batch: &RecordBatch, out: &mut impl Write) -> io::Result<()> {
        let names = batch.schema_ref().fields().iter().map(|field| Cell(field.name()).to_string());
        writeln!(out, "{}", names.collect::<Vec<_>>().join("\t"))
    }

    /// Writes the rows.
    pub fn rows(self, batch: &RecordBatch, out: &mut impl Write) -> io::Result<()> {
        let columns = batch.columns().iter().map(widened).collect::<io::Result<Vec<_>>>()?;
        let fields = batch.schema_ref().fields().iter();
        let are_exact: Vec<_> = fields.map(|field| self.exact.contains(&&**field.name())).collect();
        for row in 0..batch.num_rows() {
            for (index, (column, &is_exact)) in columns.iter().zip(&are_exact).enumerate() {
                out.write_all(if index > 0 { b"\t" } else { b"" })?;
                match value(column, row) {
                    CellValue::Missing => write!(out, "NA"),
                    CellValue::Whole(number) => write!(out, "{number}"),
                    CellValue::Real(number) if !is_exact => write!(out, "{}", Number(number)),
                    CellValue::Real(number) if number != 0.0 && number.abs() < 1e-5 => {
                        write!(out, "{number:e}")
                    }
                    CellValue::Real(number) => write!(out, "{number}"),
                    CellValue::Text(text) => write!(out, "{}", Cell(&text)),
                }?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

/// A cell of a table.
#[derive(Debug, serde::Serialize)]
#[serde(untagged)]
pub enum CellValue<'a> {
    /// A null.
    Missing,
    /// An integer.
    Whole(i64),
    /// Any other number.
    Real(f64),
    /// Text, or a list that is cut after an item and then ends in `;…`.
    Text(Cow<'a, str>),
}

/// A cell of a column of 64-bit integers, doubles or text.
pub fn value(column: &ArrayRef, row: usize) -> CellValue<'_> {
    match column.data_type() {
        _ if column.is_null(row) => CellValue::Missing,
        DataType::Int64 => CellValue::Whole(column.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => CellValue::Real(column.as_primitive::<Float64Type>().value(row)),
        _ => column.as_string_opt::<i32>().map_or(CellValue::Missing, |texts| {
            let text = texts.value(row);
            let end = text.as_bytes().get(..LONGEST_CELL).and_then(|start| memchr::memrchr(b';', start));
            CellValue::Text(end.map_or(text.into(), |end| format!("{};…", &text[..end]).into()))
        }),
    }
}

fn widened(column: &ArrayRef) -> io::Result<ArrayRef> {
    let wide = match column.data_type() {
        own if own.is_integer() => DataType::Int64,
        own if own.is_floating() => DataType::Float64,
        _ => DataType::Utf8,
    };
    arrow_cast::cast(column, &wide).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use arrow_array::StringArray;

    use super::*;
    use crate::results::columns::NamedColumns;

    #[test]
    fn a_list_that_would_spill_is_cut_after_an_item_and_small_numbers_stay_short() {
        let batch = NamedColumns::default()
            .with_gaps("probes", StringArray::from(vec![Some(["cg0000001"; 4000].join(";")), None]))
            .doubles("p", vec![1.234_567_8e-200, 0.123_456_78]);
        let mut text = Vec::new();
        TsvWriter { exact: &["p"] }.rows(&batch.batch().unwrap(), &mut text).unwrap();
        assert_eq!(text, ("cg0000001;".repeat(3200) + "…\t1.2345678e-200\nNA\t0.12345678\n").as_bytes());
    }
}
