//! Reads one Parquet file of the archive: a row for each locus, a row group for each chunk.

use std::io::Cursor;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt8Type, UInt32Type};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::reader::{ChunkReader, Length};

use super::draws::{Draws, ESCAPE, Margins};
use super::sampler::Recipe;
use crate::disk::sealed::SealedFile;
use crate::error::{Error, Result};

pub(super) fn tile_path(folder: &Path, tile: usize) -> PathBuf {
    folder.join(format!("tile-{tile:06}.parquet"))
}

/// An open tile. It maps and checks only the row groups that are asked for.
#[derive(Debug)]
pub(super) struct TileReader {
    file: SealedFile,
    metadata: ArrowReaderMetadata,
}

impl TileReader {
    pub fn open(folder: &Path, tile: usize, origin: u64) -> Result<Self> {
        let path = tile_path(folder, tile);
        let file = SealedFile::open(&path, origin)?;
        let end = file.length().saturating_sub(8);
        let length = file
            .read(end..file.length())?
            .first_chunk()
            .map_or(0, |bytes| u64::from(u32::from_le_bytes(*bytes)));
        let metadata = ParquetMetaDataReader::decode_metadata(&file.read(end.saturating_sub(length)..end)?)
            .and_then(|metadata| ArrowReaderMetadata::try_new(Arc::new(metadata), Default::default()))
            .map_err(|error| Error::damaged(&path, error))?;
        Ok(Self { file, metadata })
    }

    /// Reads a row group: its positions alone, or everything but the contigs' names. With `rows`, it
    /// gives only those, and leaves the pages that hold none of them compressed.
    pub fn read(
        &self,
        group: usize,
        positions_only: bool,
        rows: Option<&[Range<usize>]>,
    ) -> Result<ChunkRows> {
        let damaged = |error: &dyn std::fmt::Display| Error::damaged(self.file.path(), error);
        let layout = self
            .metadata
            .metadata()
            .row_groups()
            .get(group)
            .ok_or_else(|| damaged(&"it has too few rows"))?;
        let wanted = 1..if positions_only { 2 } else { layout.num_columns() };
        let (start, _) = layout.column(wanted.start).byte_range();
        let (last, length) = layout.column(wanted.end - 1).byte_range();
        let window = CheckedBytes { start, bytes: self.file.read(start..last + length)? };
        let count = layout.num_rows() as usize;
        let selection = RowSelection::from_consecutive_ranges(
            rows.unwrap_or(std::slice::from_ref(&(0..count))).iter().cloned(),
            count,
        );
        let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(window, self.metadata.clone())
            .with_row_groups(vec![group])
            .with_projection(ProjectionMask::leaves(self.metadata.parquet_schema(), wanted))
            .with_batch_size(count)
            .with_row_selection(selection)
            .with_row_selection_policy(RowSelectionPolicy::Selectors)
            .build()
            .map_err(|error| damaged(&error))?;
        reader
            .next()
            .ok_or_else(|| damaged(&"a row group is empty"))?
            .map(ChunkRows)
            .map_err(|error| damaged(&error))
    }
}

/// The columns of a row group. One that is absent reads as empty.
#[derive(Debug, Clone)]
pub(super) struct ChunkRows(RecordBatch);

impl ChunkRows {
    fn column<T: arrow_array::ArrowPrimitiveType>(&self, name: &str) -> &[T::Native] {
        self.0
            .column_by_name(name)
            .and_then(|array| array.as_primitive_opt::<T>())
            .map_or(&[], |array| array.values())
    }

    pub fn margins(&self) -> Margins {
        let [mean, sd, midpoint, offset] =
            ["mean", "sd", "midpoint", "offset"].map(|name| self.column::<Float32Type>(name).to_vec());
        Margins { positions: self.column::<UInt32Type>("pos").to_vec(), mean, sd, midpoint, offset }
    }

    /// Appends these rows to a recipe.
    pub fn extend(&self, recipe: &mut Recipe) {
        recipe.tail.extend(self.column::<UInt8Type>("tail"));
        recipe.positions.extend(self.column::<UInt32Type>("pos"));
        if let Some(residuals) =
            self.0.column_by_name("residuals").and_then(|array| array.as_fixed_size_binary_opt())
        {
            recipe
                .residuals
                .extend(residuals.value_data().as_chunks().0.iter().map(|bytes| bytes.map(u8::cast_signed)));
        }
        let Recipe { spread, gain, inclusion, centre, estimate, error, .. } = recipe;
        for (name, values) in [
            ("spread", spread),
            ("gain", gain),
            ("inclusion", inclusion),
            ("centre", centre),
            ("estimate", estimate),
            ("error", error),
        ] {
            values.extend(self.column::<Float32Type>(name));
        }
    }

    /// The stored draws, unless the archive is compact.
    pub fn into_draws(self) -> Option<Draws> {
        let [outliers, codes, exact] = ["outliers", "codes", "exact"].map(|name| self.0.column_by_name(name));
        if let Some(exact) = exact.and_then(|array| array.as_fixed_size_binary_opt()) {
            return Some(Draws::Exact(
                exact.value_data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect(),
            ));
        }
        let (lists, codes) = (outliers?.as_list_opt::<i32>()?, codes?.as_fixed_size_binary_opt()?);
        let escapes = |row: usize| {
            memchr::memchr_iter(ESCAPE as u8, codes.value(row))
                .map(move |draw| row * codes.value_length() as usize + draw)
        };
        let cells = lists
            .offsets()
            .lengths()
            .enumerate()
            .filter(|&(_, length)| length > 0)
            .flat_map(|(row, _)| escapes(row));
        let outliers =
            cells.zip(lists.values().as_primitive_opt::<Float32Type>()?.values().iter().copied()).collect();
        let bytes = codes.values().clone();
        drop(self);
        let bytes = bytes.into_vec::<u8>().unwrap_or_else(|shared| shared.to_vec());
        Some(Draws::Codes { codes: bytes.into_iter().map(u8::cast_signed).collect(), outliers })
    }
}

/// Checked bytes of a file, addressed by their place in the whole file.
struct CheckedBytes {
    start: u64,
    bytes: Bytes,
}

impl Length for CheckedBytes {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for CheckedBytes {
    type T = Cursor<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.get_bytes(start, self.len().saturating_sub(start) as usize).map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.bytes.get_bytes(start.saturating_sub(self.start), length)
    }
}
