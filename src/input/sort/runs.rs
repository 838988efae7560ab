//! Sorted runs on disk.

use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::records::{Records, RunBuffer, contig_of, renumber};
use crate::disk::files;
use crate::error::{AtPath, Result};

/// Cells to a page.
const PAGE_CELLS: usize = 2048;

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
pub struct SortedRun {
    /// The contigs that its keys refer to, one to a line.
    pub contigs: String,
    pub pages: Vec<Page>,
}

/// Takes runs from any number of threads.
pub struct RunWriter<W> {
    path: PathBuf,
    /// The file and its length.
    file: Mutex<(W, u64)>,
}

impl<W: Write> RunWriter<W> {
    /// `path` stands for the file in errors.
    pub fn new(path: &Path, file: W) -> Self {
        Self { path: path.into(), file: Mutex::new((file, 0)) }
    }

    /// Sorts and writes the rows of `buffer`, and empties it.
    pub fn write(&self, buffer: &mut RunBuffer) -> Result<SortedRun> {
        let contigs = buffer.sort().join("\n");
        let RunBuffer { records, bytes, .. } = buffer;
        let step = (PAGE_CELLS / records.width).max(1);
        bytes.clear();
        let starts = (0..records.len()).step_by(step);
        let mut pages: Vec<Page> = starts
            .map(|start| Page::encode(records, start..records.len().min(start + step), bytes))
            .collect();
        records.clear(records.width);
        let (file, length) = &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(bytes).at(&self.path)?;
        pages.iter_mut().for_each(|page| page.offset += *length);
        *length += bytes.len() as u64;
        Ok(SortedRun { contigs, pages })
    }

    pub fn into_file(self) -> W {
        self.file.into_inner().unwrap_or_else(PoisonError::into_inner).0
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

    /// Appends the page's rows whose keys, with contigs renumbered by `ranks`, lie in `partition`.
    pub fn decode(
        &self,
        path: &Path,
        bytes: &[u8],
        ranks: &[u32],
        partition: &Range<u64>,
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
        let rows = below(partition.start)..below(partition.end);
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
