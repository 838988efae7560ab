//! The files that results are written to, and their reading for the report and the exports.

pub mod annotation;
mod bigwig;
pub mod build;
pub mod colour;
pub mod columns;
pub mod enrichment;
pub mod loci;
pub mod means;
pub mod regions;
pub mod sample_table;
pub mod site_writer;
pub mod sites;
pub mod sites_text;
pub mod summary;
mod tabix;
pub mod tracks;
pub mod tsv;

use std::fs::File;
use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchReader};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use crate::disk::files::AtomicFile;
use crate::disk::parquet::TableWriter;
use crate::error::{AtPath, Error, Result};

/// A small table as Parquet, yet to be moved into place.
fn values_file(path: &Path, table: &RecordBatch) -> Result<AtomicFile> {
    let mut file = TableWriter::create(path, table.schema())?;
    file.write(table)?;
    file.close()
}

/// Reads such a table whole.
fn read_values(path: &Path) -> Result<RecordBatch> {
    let reader = ParquetRecordBatchReader::try_new(File::open(path).at(path)?, 1 << 16);
    joined(reader.map_err(|error| changed(path, error))?).map_err(|error| changed(path, error))
}

/// All of a reader's rows.
fn joined(reader: ParquetRecordBatchReader) -> Result<RecordBatch, arrow_schema::ArrowError> {
    let schema = reader.schema();
    arrow_select::concat::concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>()?)
}

/// The fault of a table that is not as a call wrote it.
fn changed(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::input(path, format!("it is damaged ({problem}); `methwave call` writes it again"))
}
