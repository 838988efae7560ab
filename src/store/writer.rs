//! Writes one of a store's Arrow IPC files, block by block.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, RecordBatch, StringArray, UInt16Array, UInt32Array};
use arrow_ipc::writer::FileWriter;

use super::Kind;
use super::record::{BlockEntry, BlockSchema, FileEntry};
use crate::disk::files::{self, AtomicFile};
use crate::error::{AtPath, Result};

/// The most loci in a block: a few thousand, or fewer where that keeps a block near a megabyte.
pub fn block_loci(samples: usize) -> usize {
    ((1 << 19) / samples.max(1)).clamp(512, 4096)
}

pub struct BlockWriter<'a> {
    layout: &'a BlockSchema,
    path: PathBuf,
    file: AtomicFile,
    /// Encodes into memory, so that each block's bytes can be checksummed.
    encoder: FileWriter<Vec<u8>>,
    entry: FileEntry,
}

impl<'a> BlockWriter<'a> {
    /// Starts the file with this number.
    pub fn create(folder: &Path, number: usize, layout: &'a BlockSchema) -> Result<Self> {
        let entry = FileEntry { name: format!("{number:06}.arrow"), bytes: 0, blocks: Vec::new() };
        let path = folder.join(&entry.name);
        let encoder =
            FileWriter::try_new(Vec::new(), &layout.schema()).map_err(io::Error::other).at(&path)?;
        let mut writer = Self { layout, file: AtomicFile::create(&path)?, path, encoder, entry };
        writer.drain()?;
        Ok(writer)
    }

    /// Appends a block. `cells` holds column after column: methylated and total reads for each
    /// sample, or the bits of its values.
    pub fn write(&mut self, positions: &[u32], probes: &[&str], cells: &[u32]) -> Result<()> {
        let mut columns: Vec<ArrayRef> = vec![Arc::new(UInt32Array::from(positions.to_vec()))];
        if self.layout.probes {
            columns.push(Arc::new(StringArray::from_iter_values(probes)));
        }
        let all: ArrayRef = match (self.layout.kind, self.layout.count_bits) {
            (Kind::Counts, 16) => {
                Arc::new(UInt16Array::from(cells.iter().map(|&cell| cell as u16).collect::<Vec<_>>()))
            }
            (Kind::Counts, _) => Arc::new(UInt32Array::from(cells.to_vec())),
            _ => Arc::new(Float32Array::from(
                cells.iter().map(|&cell| f32::from_bits(cell)).collect::<Vec<_>>(),
            )),
        };
        columns
            .extend((0..cells.len()).step_by(positions.len()).map(|start| all.slice(start, positions.len())));
        RecordBatch::try_new(self.encoder.schema().clone(), columns)
            .and_then(|batch| self.encoder.write(&batch))
            .map_err(io::Error::other)
            .at(&self.path)?;
        let bytes = self.encoder.get_ref();
        self.entry.blocks.push(BlockEntry {
            loci: positions.len(),
            offset: self.entry.bytes,
            bytes: bytes.len() as u64,
            checksum: files::checksum(bytes),
        });
        self.drain()
    }

    fn drain(&mut self) -> Result<()> {
        let bytes = self.encoder.get_mut();
        self.file.write_all(bytes).at(&self.path)?;
        self.entry.bytes += bytes.len() as u64;
        bytes.clear();
        Ok(())
    }

    /// Moves the file into place, unless it has no blocks.
    pub fn finish(mut self) -> Result<Option<FileEntry>> {
        if self.entry.blocks.is_empty() {
            return Ok(None);
        }
        self.encoder.finish().map_err(io::Error::other).at(&self.path)?;
        self.drain()?;
        self.file.commit_working()?;
        Ok(Some(self.entry))
    }
}
