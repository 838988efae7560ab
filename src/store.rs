//! The imported study: blocks of loci by samples, in Arrow IPC files that are mapped as needed.
//!
//! `formats/store.md` specifies the files. Loci are numbered from 0 across the whole genome.

pub(crate) mod record;
pub(crate) mod writer;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt16Type, UInt32Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::FileDecoder;
use serde::{Deserialize, Serialize};

use crate::disk::files;
use crate::error::{AtPath, Error, Result, refuse};
use crate::progress::Warning;
use record::{BlockEntry, StoreRecord};

/// What the values of a store are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// Methylated and total reads.
    Counts,
    /// Methylation from 0 to 1, without depths.
    Proportions,
    /// Any other signal, untransformed.
    Signal,
}

/// A chromosome or scaffold that has loci.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contig {
    /// Its name.
    pub name: String,
    /// Its loci, whose positions never decrease.
    pub loci: Range<usize>,
}

/// A file that was imported.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// The path as it was given.
    pub path: String,
    /// The format it was read as.
    pub format: String,
    /// The rows taken from it, before strands were pooled and loci filtered.
    pub records: u64,
    /// The sample whose file it is, unless it is a matrix or release 0.1 imported it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<String>,
    /// A checksum of its size and some of its content, unless release 0.1 imported it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksum: Option<u64>,
}

/// Some loci of some samples. Sample `s` at locus `l` is at `s * positions.len() + l`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Block {
    /// 1-based positions.
    pub positions: Vec<u32>,
    /// Proportions from 0 to 1, or the signal. NaN where missing or uncovered.
    pub values: Vec<f32>,
    /// Total reads, 0 where uncovered. Empty unless the store holds [`Kind::Counts`].
    pub depths: Vec<f32>,
}

/// An open store. It holds no file open, and any number of threads may read it.
#[derive(Debug)]
pub struct Store {
    dir: PathBuf,
    manifest: StoreRecord,
    contigs: Vec<Contig>,
    /// Each block's first locus, file, and index within that file.
    blocks: Vec<(usize, usize, usize)>,
    /// Which blocks have passed their checksum. Their files never change, so once is enough.
    checked: Vec<AtomicBool>,
    decoder: FileDecoder,
}

impl Store {
    /// Opens the store in `dir`, checking its manifest and the sizes of its files.
    pub fn open(dir: &Path) -> Result<Self> {
        let mut manifest = StoreRecord::read(dir)?;
        let mut loci = 0;
        let mut contigs = Vec::with_capacity(manifest.contigs.len());
        for (name, count) in std::mem::take(&mut manifest.contigs) {
            contigs.push(Contig { name, loci: loci..loci + count });
            loci += count;
        }
        let (mut blocks, mut first) = (Vec::new(), 0);
        for (index, file) in manifest.files.iter().enumerate() {
            let path = dir.join(manifest.folder()).join(&file.name);
            match std::fs::metadata(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                    return Err(Error::damaged(&path, "it is missing"));
                }
                Ok(found) if found.len() != file.bytes => {
                    return Err(Error::damaged(&path, "its size is not the one in the manifest"));
                }
                other => other.at(&path)?,
            };
            for (within, block) in file.blocks.iter().enumerate() {
                blocks.push((first, index, within));
                first += block.loci;
            }
        }
        if first != loci {
            return Err(Error::damaged(&dir.join(record::FILE), "its contigs and blocks disagree"));
        }
        let decoder = FileDecoder::new(manifest.layout.schema(), MetadataVersion::V5);
        let checked = blocks.iter().map(|_| AtomicBool::new(false)).collect();
        Ok(Self { dir: dir.into(), manifest, contigs, blocks, checked, decoder })
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The sample names.
    pub fn samples(&self) -> &[String] {
        &self.manifest.layout.samples
    }

    /// What the values are.
    pub fn kind(&self) -> Kind {
        self.manifest.layout.kind
    }

    /// The number of loci.
    pub fn loci(&self) -> usize {
        self.contigs.last().map_or(0, |contig| contig.loci.end)
    }

    /// The contigs, in natural order.
    pub fn contigs(&self) -> &[Contig] {
        &self.contigs
    }

    /// Whether loci have probe ids.
    pub fn has_probes(&self) -> bool {
        self.manifest.layout.probes
    }

    /// A checksum of the samples, contigs and blocks.
    pub fn fingerprint(&self) -> u64 {
        self.manifest.fingerprint
    }

    /// The files that were imported.
    pub fn inputs(&self) -> &[Input] {
        &self.manifest.inputs
    }

    /// What the import understood, kept and dropped, as lines for the user.
    pub fn notes(&self) -> &[String] {
        &self.manifest.notes
    }

    /// The import's doubts about the samples.
    pub fn warnings(&self) -> &[Warning] {
        &self.manifest.warnings
    }

    /// The import's settings as JSON, if the store keeps them.
    pub(crate) fn import_json(&self) -> Option<&serde_json::Value> {
        self.manifest.import.as_ref()
    }

    /// The fingerprint of the inputs and settings that it was imported from.
    pub(crate) fn origin(&self) -> u64 {
        self.manifest.origin
    }

    /// Reads a range of loci for these samples, in this order.
    pub fn read(&self, loci: Range<usize>, samples: &[usize]) -> Result<Block> {
        let mut block = Block::default();
        self.read_into(loci, samples, &mut block).map(|()| block)
    }

    /// As [`Store::read`], reusing the memory of `block`. Fresh memory can cost more than the reading.
    pub fn read_into(&self, loci: Range<usize>, samples: &[usize], block: &mut Block) -> Result<()> {
        if let Some(sample) = samples.iter().find(|&&sample| sample >= self.samples().len()) {
            refuse!("the store has {} samples, and none with index {sample}", self.samples().len());
        }
        self.check_range(&loci)?;
        let (length, counts) = (loci.len(), self.kind() == Kind::Counts);
        block.positions.clear();
        block.values.resize(length * samples.len(), 0.0);
        block.depths.resize(if counts { block.values.len() } else { 0 }, 0.0);
        self.visit(loci, |batch, rows| {
            let columns = &batch.columns()[1 + usize::from(self.has_probes())..];
            for (slot, &sample) in samples.iter().enumerate() {
                let start = slot * length + block.positions.len();
                let values = &mut block.values[start..start + rows.len()];
                if !counts {
                    values.copy_from_slice(&cells::<Float32Type>(&columns[sample])[rows.clone()]);
                } else if self.manifest.layout.count_bits == 16 {
                    divide::<UInt16Type>(
                        &columns[2 * sample..],
                        rows.start,
                        values,
                        &mut block.depths[start..],
                    );
                } else {
                    divide::<UInt32Type>(
                        &columns[2 * sample..],
                        rows.start,
                        values,
                        &mut block.depths[start..],
                    );
                }
            }
            block.positions.extend_from_slice(&cells::<UInt32Type>(batch.column(0))[rows]);
        })
    }

    /// The 1-based positions of a range of loci.
    pub fn positions(&self, loci: Range<usize>) -> Result<Vec<u32>> {
        Ok(self.read(loci, &[])?.positions)
    }

    /// The probe ids of a range of loci, if the store has them.
    pub fn probes(&self, loci: Range<usize>) -> Result<Option<Vec<String>>> {
        self.check_range(&loci)?;
        if !self.has_probes() {
            return Ok(None);
        }
        let mut probes = Vec::with_capacity(loci.len());
        self.visit(loci, |batch, rows| {
            let ids = batch.column(1).as_string::<i32>();
            probes.extend(rows.map(|row| ids.value(row).to_owned()));
        })?;
        Ok(Some(probes))
    }

    fn check_range(&self, loci: &Range<usize>) -> Result<()> {
        if loci.end > self.loci() {
            refuse!("the store has {} loci, fewer than the {} asked for", self.loci(), loci.end);
        }
        Ok(())
    }

    /// Maps each block that overlaps `loci` in turn, and passes it with the rows that do.
    fn visit(&self, loci: Range<usize>, mut take: impl FnMut(&RecordBatch, Range<usize>)) -> Result<()> {
        let start = self.blocks.partition_point(|block| block.0 <= loci.start).saturating_sub(1);
        let blocks = self.blocks[start..].iter().take_while(|block| block.0 < loci.end);
        for (&(first, file, within), checked) in blocks.zip(&self.checked[start..]) {
            let file = &self.manifest.files[file];
            let path = self.dir.join(self.manifest.folder()).join(&file.name);
            let batch = self.decode(&path, &file.blocks[within], checked)?;
            let end = batch.num_rows().min(loci.end - first);
            take(&batch, loci.start.saturating_sub(first).min(end)..end);
        }
        Ok(())
    }

    fn decode(&self, path: &Path, entry: &BlockEntry, checked: &AtomicBool) -> Result<RecordBatch> {
        let map = files::map(path, entry.offset..entry.offset + entry.bytes)?;
        if !checked.load(Relaxed) {
            files::verify(path, &map, entry.checksum)?;
            checked.store(true, Relaxed);
        }
        // A message starts with a marker and the length of its metadata.
        let metadata = map.first_chunk().map_or(0, |start| (u64::from_le_bytes(*start) >> 32) as i32) + 8;
        let block = arrow_ipc::Block::new(0, metadata, entry.bytes as i64 - i64::from(metadata));
        let buffer = Buffer::from(bytes::Bytes::from_owner(map));
        let batch =
            self.decoder.read_record_batch(&block, &buffer).map_err(|error| Error::damaged(path, error))?;
        let batch = batch.filter(|batch| batch.num_rows() == entry.loci);
        batch.ok_or_else(|| Error::damaged(path, "a block is not the one in the manifest"))
    }
}

fn cells<T: ArrowPrimitiveType>(column: &ArrayRef) -> &[T::Native] {
    column.as_primitive::<T>().values()
}

/// Turns a column of methylated reads and the next, of total reads, into proportions and depths.
fn divide<T>(columns: &[ArrayRef], first: usize, values: &mut [f32], depths: &mut [f32])
where
    T: ArrowPrimitiveType<Native: Into<u32>>,
{
    let counts = cells::<T>(&columns[0])[first..].iter().zip(&cells::<T>(&columns[1])[first..]);
    for ((value, depth), (&methylated, &total)) in values.iter_mut().zip(depths).zip(counts) {
        *depth = total.into() as f32;
        // The sign of 0/0 differs between processors.
        *value = (methylated.into() as f32 / *depth).abs();
    }
}
