//! The second half of the external sort: cuts the genome into windows that each fit in memory, and
//! fetches a window's rows from the parts.
//!
//! The cuts depend only on the parts, so the store is the same for any threads and shards.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use super::part::{Findings, Page, Part};
use super::records::{Contigs, Records, SortBuffers, renumber};
use crate::error::{AtPath, Error, Result};

/// About how many (locus, sample) pairs a window holds, unless that makes fewer than
/// [`FEWEST_LOCI`] loci.
const WINDOW_PAIRS: usize = 1 << 19;
const FEWEST_LOCI: usize = 2048;

/// A page and where it belongs.
struct Entry {
    part: u32,
    /// An index into [`Windows::ranks`].
    run: u32,
    page: Page,
}

struct Window {
    keys: Range<u64>,
    /// The entries that overlap it, by part and then by their first key.
    entries: Vec<u32>,
}

pub struct Windows<'a> {
    parts: &'a [Part],
    pub findings: Vec<Findings>,
    /// Every contig, in natural order.
    pub contigs: Vec<String>,
    /// How many parts have each contig.
    pub holders: Vec<u32>,
    /// For each run, the index in `contigs` of each of its own.
    ranks: Vec<Vec<u32>>,
    entries: Vec<Entry>,
    windows: Vec<Window>,
}

/// Space that [`Windows::load`] reuses.
#[derive(Default)]
pub struct LoadBuffers {
    bytes: Vec<u8>,
    sort: SortBuffers,
}

impl<'a> Windows<'a> {
    /// Reads the indexes of finished parts, which together hold this many samples.
    pub fn plan(parts: &'a [Part], samples: usize) -> Result<Self> {
        let (mut findings, mut ranks, mut entries) = (Vec::new(), Vec::<Vec<u32>>::new(), Vec::new());
        // For each contig, how many parts have it, and the last that did.
        let (mut contigs, mut seen) = (Contigs::default(), Vec::new());
        for (part, index) in (0..).zip(parts.iter().map(Part::index)) {
            let index = index?;
            findings.push(index.findings);
            for run in index.runs {
                let numbers: Vec<u32> =
                    run.contigs.split_terminator('\n').map(|name| contigs.number(name)).collect();
                for &number in &numbers {
                    seen.resize(seen.len().max(number as usize + 1), (0, u32::MAX));
                    let (count, last) = &mut seen[number as usize];
                    *count += u32::from(std::mem::replace(last, part) != part);
                }
                entries.extend(run.pages.into_iter().map(|page| Entry {
                    part,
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
        let rows = WINDOW_PAIRS.max(FEWEST_LOCI * samples) * parts.len() / samples;
        let windows = cut(&mut entries, &ranks, rows);
        Ok(Self { parts, findings, contigs, holders, ranks, entries, windows })
    }

    /// Whether a contig is in only one of several parts, so that nothing on it can be compared.
    pub fn is_lone(&self, contig: usize) -> bool {
        self.holders[contig] == 1 && self.parts.len() > 1
    }

    pub fn len(&self) -> usize {
        self.windows.len()
    }

    /// Replaces `out` with one part's rows in one window, sorted.
    pub fn load(
        &self,
        window: usize,
        part: usize,
        out: &mut Records,
        buffers: &mut LoadBuffers,
    ) -> Result<()> {
        let (window, path) = (&self.windows[window], &self.parts[part].pages);
        let entry = |index: &u32| &self.entries[*index as usize];
        let before = |part| window.entries.partition_point(|index| (entry(index).part as usize) < part);
        let end = |index: &u32| entry(index).page.offset + u64::from(entry(index).page.bytes);
        out.clear(self.findings[part].width);
        let mut file = File::open(path).at(path)?;
        let wanted = &window.entries[before(part)..before(part + 1)];
        for adjacent in wanted.chunk_by(|a, b| end(a) == entry(b).page.offset) {
            let start = entry(&adjacent[0]).page.offset;
            let length = (end(&adjacent[adjacent.len() - 1]) - start) as usize;
            buffers.bytes.resize(buffers.bytes.len().max(length), 0);
            match file
                .seek(SeekFrom::Start(start))
                .and_then(|_| file.read_exact(&mut buffers.bytes[..length]))
            {
                Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                    return Err(Error::damaged(path, "it is truncated"));
                }
                other => other.at(path)?,
            }
            for Entry { run, page, .. } in adjacent.iter().map(entry) {
                let bytes = &buffers.bytes[(page.offset - start) as usize..][..page.bytes as usize];
                page.decode(path, bytes, &self.ranks[*run as usize], &window.keys, out)?;
            }
        }
        out.sort(&mut buffers.sort);
        Ok(())
    }
}

/// Starts a window wherever the pages that began since the last one hold `rows` rows.
fn cut(entries: &mut [Entry], ranks: &[Vec<u32>], rows: usize) -> Vec<Window> {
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
    let mut windows: Vec<Window> = starts
        .iter()
        .zip(ends)
        .map(|(&start, end)| Window { keys: start..end, entries: Vec::new() })
        .collect();
    for (index, entry) in (0..).zip(&*entries) {
        let window_of = |key| starts.partition_point(|&start| start <= place(entry, key)) - 1;
        for window in &mut windows[window_of(entry.page.first)..=window_of(entry.page.last)] {
            window.entries.push(index);
        }
    }
    windows.iter_mut().for_each(|window| window.entries.sort_by_key(|&index| entries[index as usize].part));
    windows
}
