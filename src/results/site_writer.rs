//! The one writer of tables of loci: `sites.parquet`, of a run and of `lis`, and `variances.parquet`.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;

use super::columns::NamedColumns;
use crate::disk::files::AtomicFile;
use crate::disk::parquet::TableWriter;
use crate::error::{AtPath, Error, Result};

/// A table that takes its columns from its first loci.
pub struct SiteWriter {
    path: PathBuf,
    table: Option<TableWriter>,
}

impl SiteWriter {
    /// Nothing is written before the first loci.
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), table: None }
    }

    /// Appends the next loci.
    pub fn write(&mut self, columns: NamedColumns) -> Result<()> {
        self.write_batch(&columns.batch().at(&self.path)?)
    }

    /// Appends the next loci.
    pub fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let table = self.table.take().map_or_else(|| TableWriter::create(&self.path, batch.schema()), Ok)?;
        self.table.insert(table).write(batch)
    }

    /// The finished file, which is yet to be moved into place.
    pub fn close(self) -> Result<AtomicFile> {
        self.table
            .ok_or_else(|| Error::Refused(format!("{} would have no loci", self.path.display())))?
            .close()
    }
}
