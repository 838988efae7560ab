//! A batch of results as tab-separated text that is safe in a spreadsheet.

use std::io::{self, Write};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;

use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Result};
use crate::text::cells::{Cell, Number};

/// A complete file of the batch, yet to be committed. Numbers have five significant digits, but in the
/// `exact` columns.
pub fn file(path: &Path, batch: &RecordBatch, exact: &[&str]) -> Result<AtomicFile> {
    let mut file = AtomicFile::create(path)?;
    write(&mut file, batch, exact).and_then(|()| file.flush()).at(path)?;
    Ok(file)
}

fn write(out: &mut impl Write, batch: &RecordBatch, exact: &[&str]) -> io::Result<()> {
    let names: Vec<&str> = batch.schema_ref().fields().iter().map(|field| &**field.name()).collect();
    writeln!(out, "{}", names.iter().map(|name| Cell(name).to_string()).collect::<Vec<_>>().join("\t"))?;
    let columns = batch.columns().iter().map(widened).collect::<io::Result<Vec<_>>>()?;
    for row in 0..batch.num_rows() {
        for (index, (column, name)) in columns.iter().zip(&names).enumerate() {
            out.write_all(if index > 0 { b"\t" } else { b"" })?;
            match column.data_type() {
                _ if column.is_null(row) => write!(out, "NA"),
                DataType::Int64 => write!(out, "{}", column.as_primitive::<Int64Type>().value(row)),
                DataType::Float64 => match column.as_primitive::<Float64Type>().value(row) {
                    value if exact.contains(name) => write!(out, "{value}"),
                    value => write!(out, "{}", Number(value)),
                },
                _ => write!(out, "{}", Cell(column.as_string::<i32>().value(row))),
            }?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// A column as 64-bit integers, doubles or text.
pub fn widened(column: &ArrayRef) -> io::Result<ArrayRef> {
    let wide = match column.data_type() {
        own if own.is_integer() => DataType::Int64,
        own if own.is_floating() => DataType::Float64,
        _ => DataType::Utf8,
    };
    arrow_cast::cast(column, &wide).map_err(io::Error::other)
}
