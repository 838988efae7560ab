//! Cuts the genome into partitions that each fit in memory, and fetches a partition's rows.
//!
//! The cuts depend only on the runs, so the result is the same for any threads and shards.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use super::records::{ContigNumbers, Records, SortBuffers, renumber};
use super::runs::{Page, SortedRun};
use crate::error::{AtPath, Error, Result};

/// A page and where it belongs.
struct Entry {
    file: u32,
    /// An index into [`Partitions::ranks`].
    run: u32,
    page: Page,
}

struct Partition {
    keys: Range<u64>,
    /// The entries that overlap it, by file and then by their first key.
    entries: Vec<u32>,
}

pub struct Partitions {
    /// Every contig, in natural order.
    pub contigs: Vec<String>,
    /// How many owners have each contig.
    pub holders: Vec<u32>,
    /// For each run, the index in `contigs` of each of its own.
    ranks: Vec<Vec<u32>>,
    entries: Vec<Entry>,
    partitions: Vec<Partition>,
}

/// Space that [`Partitions::load`] reuses.
#[derive(Default)]
pub struct LoadBuffers {
    bytes: Vec<u8>,
    sort: SortBuffers,
}

impl Partitions {
    /// Plans partitions of about `rows` rows, given the runs of each file and its owner. An owner's files
    /// come together.
    pub fn plan(files: impl Iterator<Item = Result<(u32, Vec<SortedRun>)>>, rows: usize) -> Result<Self> {
        let (mut ranks, mut entries) = (Vec::<Vec<u32>>::new(), Vec::new());
        // For each contig, how many owners have it, and the last that did.
        let (mut contigs, mut seen) = (ContigNumbers::default(), Vec::new());
        for (file, runs) in (0..).zip(files) {
            let (owner, runs) = runs?;
            for run in runs {
                let numbers: Vec<u32> =
                    run.contigs.split_terminator('\n').map(|name| contigs.number(name)).collect();
                for &number in &numbers {
                    seen.resize(seen.len().max(number as usize + 1), (0, u32::MAX));
                    let (count, last) = &mut seen[number as usize];
                    *count += u32::from(std::mem::replace(last, owner) != owner);
                }
                entries.extend(run.pages.into_iter().map(|page| Entry {
                    file,
                    run: ranks.len() as u32,
                    page,
                }));
                ranks.push(numbers);
            }
        }
        let (contigs, order) = contigs.take_sorted();
        let mut holders = vec![0; contigs.len()];
        order.iter().zip(seen).for_each(|(&rank, (count, _))| holders[rank as usize] = count);
        ranks.iter_mut().flatten().for_each(|number| *number = order[*number as usize]);
        let partitions = cut(&mut entries, &ranks, rows);
        Ok(Self { contigs, holders, ranks, entries, partitions })
    }

    pub fn len(&self) -> usize {
        self.partitions.len()
    }

    /// Adds one file's rows in one partition to `out`, and sorts it. `opened` is that file.
    pub fn load(
        &self,
        partition: usize,
        file: usize,
        (path, mut opened): (&Path, &File),
        out: &mut Records,
        buffers: &mut LoadBuffers,
    ) -> Result<()> {
        let partition = &self.partitions[partition];
        let entry = |index: &u32| &self.entries[*index as usize];
        let before = |file| partition.entries.partition_point(|index| (entry(index).file as usize) < file);
        let end = |index: &u32| entry(index).page.offset + u64::from(entry(index).page.bytes);
        let wanted = &partition.entries[before(file)..before(file + 1)];
        for adjacent in wanted.chunk_by(|a, b| end(a) == entry(b).page.offset) {
            let start = entry(&adjacent[0]).page.offset;
            let length = (end(&adjacent[adjacent.len() - 1]) - start) as usize;
            buffers.bytes.resize(buffers.bytes.len().max(length), 0);
            match opened
                .seek(SeekFrom::Start(start))
                .and_then(|_| opened.read_exact(&mut buffers.bytes[..length]))
            {
                Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                    return Err(Error::damaged(path, "it is truncated"));
                }
                other => other.at(path)?,
            }
            for Entry { run, page, .. } in adjacent.iter().map(entry) {
                let bytes = &buffers.bytes[(page.offset - start) as usize..][..page.bytes as usize];
                page.decode(path, bytes, &self.ranks[*run as usize], &partition.keys, out)?;
            }
        }
        out.sort(&mut buffers.sort);
        Ok(())
    }
}

/// Starts a partition wherever the pages that began since the last one hold `rows` rows.
fn cut(entries: &mut [Entry], ranks: &[Vec<u32>], rows: usize) -> Vec<Partition> {
    let place = |entry: &Entry, key| renumber(key, &ranks[entry.run as usize]);
    entries.sort_unstable_by_key(|entry| (place(entry, entry.page.first), entry.run));
    let (mut starts, mut held) = (vec![0], 0);
    for entry in &*entries {
        // Both strands of a CpG stay together.
        let start = place(entry, entry.page.first) & !1;
        if held >= rows && Some(&start) > starts.last() {
            starts.push(start);
            held = 0;
        }
        held += entry.page.rows as usize;
    }
    let ends = starts[1..].iter().copied().chain([u64::MAX]);
    let mut partitions: Vec<Partition> = starts
        .iter()
        .zip(ends)
        .map(|(&start, end)| Partition { keys: start..end, entries: Vec::new() })
        .collect();
    for (index, entry) in (0..).zip(&*entries) {
        let window_of = |key| starts.partition_point(|&start| start <= place(entry, key)) - 1;
        for partition in &mut partitions[window_of(entry.page.first)..=window_of(entry.page.last)] {
            partition.entries.push(index);
        }
    }
    partitions
        .iter_mut()
        .for_each(|partition| partition.entries.sort_by_key(|&index| entries[index as usize].file));
    partitions
}
