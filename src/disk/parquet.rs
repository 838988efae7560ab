//! Flat Parquet tables of loci, written in bounded memory.

use std::io;
use std::path::{Path, PathBuf};

use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, ArrowWriter, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Result};

/// Rows in every row group but the last.
const GROUP_ROWS: usize = 1 << 17;

/// Writes a table, which appears under its name when it is finished. The bytes depend on neither
/// the thread count nor the sizes of the batches.
pub struct TableWriter {
    path: PathBuf,
    schema: SchemaRef,
    file: SerializedFileWriter<AtomicFile>,
    columns: ArrowRowGroupWriterFactory,
    waiting: Vec<RecordBatch>,
    waiting_rows: usize,
}

impl TableWriter {
    /// Starts a table with no nested columns. `chrom` and `pos` get statistics, so that readers can
    /// skip to a region.
    pub fn create(path: &Path, schema: SchemaRef) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_write_batch_size(8192);
        for field in schema.fields() {
            let name = field.name().as_str();
            if matches!(name, "chrom" | "pos") {
                properties = properties.set_column_statistics_enabled(name.into(), EnabledStatistics::Chunk);
            }
            if ["chrom", "gene", "gene_relation", "island_relation"].contains(&name)
                || matches!(field.data_type(), DataType::Dictionary(..))
            {
                properties = properties.set_column_dictionary_enabled(name.into(), true);
            }
        }
        let writer =
            ArrowWriter::try_new(AtomicFile::create(path)?, schema.clone(), Some(properties.build()));
        let (file, columns) = writer.and_then(ArrowWriter::into_serialized_writer).map_err(to_io).at(path)?;
        Ok(Self { path: path.into(), schema, file, columns, waiting: Vec::new(), waiting_rows: 0 })
    }

    /// Appends rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut done = 0;
        while done < batch.num_rows() {
            let rows = (batch.num_rows() - done).min(GROUP_ROWS - self.waiting_rows);
            self.waiting.push(batch.slice(done, rows));
            self.waiting_rows += rows;
            done += rows;
            if self.waiting_rows == GROUP_ROWS {
                self.write_group().map_err(to_io).at(&self.path)?;
            }
        }
        Ok(())
    }

    /// Writes the last rows and moves the file into place.
    pub fn finish(self) -> Result<()> {
        self.close()?.commit()
    }

    /// Writes the last rows, and leaves it to the caller to move the file into place.
    pub fn close(mut self) -> Result<AtomicFile> {
        if self.waiting_rows > 0 {
            self.write_group().map_err(to_io).at(&self.path)?;
        }
        // Flushing here reports a full disk as such, which closing would not.
        self.file.flush().at(&self.path)?;
        self.file.into_inner().map_err(to_io).at(&self.path)
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let writers = self.columns.create_column_writers(self.file.flushed_row_groups().len())?;
        let (batches, schema) = (std::mem::take(&mut self.waiting), &self.schema);
        self.waiting_rows = 0;
        let chunks = writers.into_par_iter().enumerate().map(|(index, mut writer)| {
            let parts: Vec<&dyn Array> = batches.iter().map(|batch| batch.column(index).as_ref()).collect();
            for leaf in compute_leaves(schema.field(index), &arrow_select::concat::concat(&parts)?)? {
                writer.write(&leaf)?;
            }
            writer.close()
        });
        let chunks = chunks.collect::<Result<Vec<_>, ParquetError>>()?;
        let mut group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }
}

/// Unwraps the system's error, if that is the cause, so that it keeps its kind.
pub fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Float32Array, StringArray, UInt32Array};
    use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

    use super::*;

    #[test]
    fn batches_of_any_size_give_the_same_readable_bytes() {
        let rows = GROUP_ROWS + 1000;
        let table = RecordBatch::try_from_iter([
            ("chrom", Arc::new(StringArray::from(vec!["chr1"; rows])) as ArrayRef),
            ("pos", Arc::new(UInt32Array::from_iter_values(0..rows as u32))),
            ("z", Arc::new(Float32Array::from_iter((0..rows).map(|i| (i % 7 > 0).then_some(i as f32))))),
        ])
        .unwrap();
        let folder = tempfile::tempdir().unwrap();
        let [whole, pieces] = [rows, 999].map(|size| {
            let path = folder.path().join("table.parquet");
            let mut writer = TableWriter::create(&path, table.schema()).unwrap();
            for start in (0..rows).step_by(size) {
                writer.write(&table.slice(start, size.min(rows - start))).unwrap();
            }
            writer.finish().unwrap();
            bytes::Bytes::from(std::fs::read(path).unwrap())
        });
        assert!(whole == pieces);
        let reader = ParquetRecordBatchReaderBuilder::try_new(whole).unwrap();
        assert!(reader.metadata().row_group(1).column(1).statistics().is_some());
        assert_eq!(reader.with_batch_size(rows).build().unwrap().next().unwrap().unwrap(), table);
    }

    #[test]
    fn a_full_disk_keeps_its_kind() {
        let error = ParquetError::from(io::Error::from(io::ErrorKind::StorageFull));
        assert_eq!(to_io(error).kind(), io::ErrorKind::StorageFull);
    }
}
