//! The one writer of tables of loci: `sites.parquet`, of a run and of `lis`, and `variances.parquet`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float32Array, Float64Array, RecordBatch, StringArray};

use crate::disk::files::AtomicFile;
use crate::disk::parquet::TableWriter;
use crate::error::{AtPath, Error, Result};

/// The named columns of consecutive loci. No cell is null.
#[derive(Debug, Clone)]
pub struct SiteColumns(Vec<(String, ArrayRef)>);

impl SiteColumns {
    /// Starts with the loci's places, and their probes if they have any.
    pub fn new<P: AsRef<str>>(
        chroms: Vec<&str>,
        positions: impl Array + 'static,
        probes: Option<Vec<P>>,
    ) -> Self {
        let places =
            Self(Vec::new()).with("chrom", StringArray::from_iter_values(chroms)).with("pos", positions);
        match probes {
            Some(probes) => places.with("probe", StringArray::from_iter_values(probes)),
            None => places,
        }
    }

    /// Adds a column.
    pub fn with(mut self, name: impl Into<String>, column: impl Array + 'static) -> Self {
        self.0.push((name.into(), Arc::new(column)));
        self
    }

    /// Adds a column in single precision.
    pub fn singles(self, name: impl Into<String>, values: impl Into<Vec<f32>>) -> Self {
        self.with(name, Float32Array::from(values.into()))
    }

    /// Adds a column in double precision.
    pub fn doubles(self, name: &str, values: Vec<f64>) -> Self {
        self.with(name, Float64Array::from(values))
    }
}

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
    pub fn write(&mut self, columns: SiteColumns) -> Result<()> {
        let batch = RecordBatch::try_from_iter(columns.0).map_err(io::Error::other).at(&self.path)?;
        let table = self.table.take().map_or_else(|| TableWriter::create(&self.path, batch.schema()), Ok)?;
        self.table.insert(table).write(&batch)
    }

    /// The finished file, which is yet to be moved into place.
    pub fn close(self) -> Result<AtomicFile> {
        self.table
            .ok_or_else(|| Error::Refused(format!("{} would have no loci", self.path.display())))?
            .close()
    }
}
