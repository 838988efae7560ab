//! The first half of an external sort: an input file's rows on disk, as sorted runs of small pages.
//!
//! A part is temporary. Its index is written last, so a part that has one is complete and an import
//! that was killed need not parse its file again.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::records::{Batch, Records, contig_of, renumber};
use crate::disk::files::{self, AtomicFile};
use crate::disk::sealed::Record;
use crate::error::{AtPath, Error, Result};

/// Cells to a page. A window of the genome reads only the pages that overlap it.
const PAGE_CELLS: usize = 2048;

/// How many rows or loci were dropped for each reason.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Dropped(pub BTreeMap<String, u64>);

impl Dropped {
    pub fn add(&mut self, reason: &str, count: u64) {
        if count > 0 {
            *self.0.entry(reason.into()).or_default() += count;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(reason, &count)| self.add(reason, count));
    }

    /// The counts and reasons as a phrase.
    pub fn describe(&self) -> String {
        self.0.iter().map(|(reason, count)| format!("{count} {reason}")).collect::<Vec<_>>().join(", ")
    }
}

/// Consecutive rows of a run: their keys, their cells, and their probe ids one to a line. Keys lose
/// their upper half if they share a contig, and cells if they all fit.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Page {
    pub first: u64,
    pub last: u64,
    pub rows: u32,
    narrow: bool,
    pub offset: u64,
    pub bytes: u32,
    checksum: u64,
}

/// Rows in natural order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// The contigs that its keys refer to, one to a line.
    pub contigs: String,
    pub pages: Vec<Page>,
}

/// What was learnt of a file by parsing it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    pub format: String,
    /// Cells to a row.
    pub width: usize,
    pub records: u64,
    pub dropped: Dropped,
    /// The most reads in a row.
    pub deepest: u32,
    /// Whether each CpG is known to be one locus.
    pub pooled: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Index {
    pub findings: Findings,
    pub runs: Vec<Run>,
}

impl Record for Index {
    const FORMAT: &'static str = "methwave-part";
    const REMEDY: &'static str = Error::MAKE_AGAIN;
}

/// Where the part for one input file lies.
#[derive(Debug, Clone)]
pub struct Part {
    pub pages: PathBuf,
    index: PathBuf,
}

impl Part {
    pub fn new(folder: &Path, number: usize) -> Self {
        // Another release may lay parts out differently, and so does not resume from these.
        let name = |ending| folder.join(format!("{number:06}-{}.{ending}", env!("CARGO_PKG_VERSION")));
        Self { pages: name("pages"), index: name("json") }
    }

    pub fn is_complete(&self) -> bool {
        self.index.exists() && self.pages.exists()
    }

    pub fn index(&self) -> Result<Index> {
        Index::load(&self.index)
    }

    pub fn create(&self) -> Result<PartWriter<'_>> {
        Ok(PartWriter { part: self, file: Mutex::new((AtomicFile::create(&self.pages)?, 0)) })
    }
}

/// Takes runs from any number of threads.
pub struct PartWriter<'a> {
    part: &'a Part,
    /// The file and its length.
    file: Mutex<(AtomicFile, u64)>,
}

impl PartWriter<'_> {
    /// Sorts and writes the rows of `batch`, and empties it. `bytes` is space to reuse.
    pub fn write_run(&self, batch: &mut Batch, bytes: &mut Vec<u8>) -> Result<Run> {
        let contigs = batch.sort().join("\n");
        let records = &mut batch.records;
        let step = (PAGE_CELLS / records.width).max(1);
        bytes.clear();
        let starts = (0..records.len()).step_by(step);
        let mut pages: Vec<Page> = starts
            .map(|start| Page::encode(records, start..records.len().min(start + step), bytes))
            .collect();
        records.clear(records.width);
        let (file, length) = &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(bytes).at(&self.part.pages)?;
        pages.iter_mut().for_each(|page| page.offset += *length);
        *length += bytes.len() as u64;
        Ok(Run { contigs, pages })
    }

    pub fn finish(self, index: &Index) -> Result<()> {
        self.file.into_inner().unwrap_or_else(PoisonError::into_inner).0.commit()?;
        index.save_under(&self.part.index, 0).map(drop)
    }
}

impl Page {
    fn encode(records: &Records, rows: Range<usize>, bytes: &mut Vec<u8>) -> Self {
        let (keys, cells, offset) =
            (&records.keys[rows.clone()], records.cells_of(rows.clone()), bytes.len());
        let (first, last) = (keys[0], keys[keys.len() - 1]);
        if contig_of(first) == contig_of(last) {
            bytes.extend(keys.iter().flat_map(|&key| (key as u32).to_le_bytes()));
        } else {
            bytes.extend(keys.iter().flat_map(|key| key.to_le_bytes()));
        }
        let narrow = cells.iter().fold(0, |bits, cell| bits | cell) <= u32::from(u16::MAX);
        if narrow {
            bytes.extend(cells.iter().flat_map(|&cell| (cell as u16).to_le_bytes()));
        } else {
            bytes.extend(cells.iter().flat_map(|cell| cell.to_le_bytes()));
        }
        if records.has_probes() {
            rows.for_each(|row| bytes.extend(records.probe(row).bytes().chain([b'\n'])));
        }
        let (length, checksum) = ((bytes.len() - offset) as u32, files::checksum(&bytes[offset..]));
        Self { first, last, rows: keys.len() as u32, narrow, offset: offset as u64, bytes: length, checksum }
    }

    /// Appends the page's rows whose keys, with contigs renumbered by `ranks`, lie in `window`.
    pub fn decode(
        &self,
        path: &Path,
        bytes: &[u8],
        ranks: &[u32],
        window: &Range<u64>,
        out: &mut Records,
    ) -> Result<()> {
        files::verify(path, bytes, self.checksum)?;
        let (before, count) = (out.len(), self.rows as usize);
        let one_contig = contig_of(self.first) == contig_of(self.last);
        let (keys, rest) = bytes.split_at(count * if one_contig { 4 } else { 8 });
        if one_contig {
            let contig = renumber(self.first, ranks) & !0xffff_ffff;
            out.keys
                .extend(keys.as_chunks().0.iter().map(|&low| contig | u64::from(u32::from_le_bytes(low))));
        } else {
            out.keys.extend(keys.as_chunks().0.iter().map(|&key| renumber(u64::from_le_bytes(key), ranks)));
        }
        let below = |limit| out.keys[before..].partition_point(|&key| key < limit);
        let rows = below(window.start)..below(window.end);
        out.keys.truncate(before + rows.end);
        out.keys.drain(before..before + rows.start);
        let row_bytes = out.width * if self.narrow { 2 } else { 4 };
        let cells = &rest[rows.start * row_bytes..rows.end * row_bytes];
        if self.narrow {
            out.cells.extend(cells.as_chunks().0.iter().map(|&cell| u32::from(u16::from_le_bytes(cell))));
        } else {
            out.cells.extend(cells.as_chunks().0.iter().map(|&cell| u32::from_le_bytes(cell)));
        }
        let probes = String::from_utf8_lossy(&rest[count * row_bytes..]);
        probes.split_terminator('\n').take(rows.end).skip(rows.start).for_each(|id| out.push_probe(id));
        Ok(())
    }
}
