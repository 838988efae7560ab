//! Parsed rows in memory, keyed by their place in the genome.

use std::collections::HashMap;
use std::ops::Range;

use crate::genome::contig::order_key;

/// Orders rows by contig, then position. The lowest bit marks the minus strand of a CpG, which has
/// the position of its partner on the plus strand.
#[inline(always)]
pub fn key(contig: u32, position: u32, minus: bool) -> u64 {
    u64::from(contig) << 32 | u64::from(position) << 1 | u64::from(minus)
}

#[inline(always)]
pub fn contig_of(key: u64) -> usize {
    (key >> 32) as usize
}

#[inline(always)]
pub fn position_of(key: u64) -> u32 {
    key as u32 >> 1
}

/// Replaces the contig in `key` with its entry in `numbers`.
#[inline(always)]
pub fn renumber(key: u64, numbers: &[u32]) -> u64 {
    u64::from(numbers[contig_of(key)]) << 32 | key & 0xffff_ffff
}

/// Rows that each have a key, `width` cells and perhaps a probe id. A cell is a count, or the bits
/// of a value.
#[derive(Debug, Default)]
pub struct Records {
    pub width: usize,
    pub keys: Vec<u64>,
    pub cells: Vec<u32>,
    probe_text: String,
    probe_ends: Vec<usize>,
}

impl Records {
    pub fn clear(&mut self, width: usize) {
        self.width = width;
        self.keys.clear();
        self.cells.clear();
        self.probe_text.clear();
        self.probe_ends.clear();
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.cells[row * self.width..][..self.width]
    }

    pub fn has_probes(&self) -> bool {
        !self.probe_ends.is_empty()
    }

    pub fn push_probe(&mut self, id: &str) {
        self.probe_text.push_str(id);
        self.probe_ends.push(self.probe_text.len());
    }

    /// Appends the keys and probe ids of other rows.
    pub fn extend_places(&mut self, other: &Self) {
        self.keys.extend(&other.keys);
        (0..other.probe_ends.len()).for_each(|row| self.push_probe(other.probe(row)));
    }

    /// A row's probe id, or nothing if rows have none.
    #[inline]
    pub fn probe(&self, row: usize) -> &str {
        let Some(&end) = self.probe_ends.get(row) else { return "" };
        &self.probe_text[row.checked_sub(1).map_or(0, |before| self.probe_ends[before])..end]
    }

    /// Whether each key is above the one before. Keys are below 2⁶³, so the signs of their differences
    /// tell, and those go through vectors.
    pub fn ascends(&self) -> bool {
        let pairs = self.keys.iter().zip(self.keys.get(1..).unwrap_or_default());
        pairs.fold(u64::MAX, |signs, (key, next)| signs & key.wrapping_sub(*next)) >> 63 == 1
    }

    /// Sorts by key, and then probe id.
    pub fn sort(&mut self, scratch: &mut SortBuffers) {
        if self.ascends() {
            return;
        }
        let SortBuffers { order, sorted } = scratch;
        order.clear();
        order.extend(self.keys.iter().copied().zip(0..));
        // The stable sort merges ascending stretches, and the other is faster on shuffled rows.
        if self.keys.windows(2).filter(|pair| pair[0] > pair[1]).count() < 8 {
            order.sort_by_key(|&(key, _)| key);
        } else {
            order.sort_unstable_by_key(|&(key, _)| key);
        }
        sorted.clear(self.width);
        if self.has_probes() {
            for tied in order.chunk_by_mut(|a, b| a.0 == b.0) {
                tied.sort_unstable_by_key(|&(_, row)| self.probe(row));
                tied.iter().for_each(|&(_, row)| sorted.push_probe(self.probe(row)));
            }
        }
        sorted.keys.extend(order.iter().map(|&(key, _)| key));
        if self.width == 2 {
            let pairs = self.cells.as_chunks::<2>().0;
            sorted.cells.extend(order.iter().flat_map(|&(_, row)| pairs[row]));
        } else {
            order.iter().for_each(|&(_, row)| sorted.cells.extend_from_slice(self.row(row)));
        }
        std::mem::swap(self, sorted);
    }

    /// The cells of a range of rows.
    pub fn cells_of(&self, rows: Range<usize>) -> &[u32] {
        &self.cells[rows.start * self.width..rows.end * self.width]
    }
}

/// Space that [`Records::sort`] reuses.
#[derive(Debug, Default)]
pub struct SortBuffers {
    order: Vec<(u64, usize)>,
    sorted: Records,
}

/// Numbers contigs as they appear. Spellings of one contig share a number.
#[derive(Debug, Default)]
pub struct ContigNumbers {
    numbers: HashMap<Vec<u8>, u32>,
    names: Vec<String>,
}

impl ContigNumbers {
    pub fn number(&mut self, name: &str) -> u32 {
        let number = *self.numbers.entry(order_key(name)).or_insert_with(|| {
            self.names.push(name.into());
            self.names.len() as u32 - 1
        });
        // The longest spelling is kept, `chr1` rather than `1`, whichever came first.
        let kept = &mut self.names[number as usize];
        if (name.len(), name) > (kept.len(), kept) {
            *kept = name.into();
        }
        number
    }

    /// Empties the list. Returns the names in natural order, and each number's rank among them.
    pub fn take_sorted(&mut self) -> (Vec<String>, Vec<u32>) {
        let mut order: Vec<(Vec<u8>, u32)> = self.numbers.drain().collect();
        order.sort_unstable();
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&(_, number), rank)| ranks[number as usize] = rank);
        let names =
            order.iter().map(|&(_, number)| std::mem::take(&mut self.names[number as usize])).collect();
        self.names.clear();
        (names, ranks)
    }
}

/// Rows on their way to a run, with the contigs that their keys refer to.
#[derive(Debug, Default)]
pub struct RunBuffer {
    pub records: Records,
    /// Space for the encoded run.
    pub(super) bytes: Vec<u8>,
    buffers: SortBuffers,
    contigs: ContigNumbers,
    /// Spares most rows the search for their contig: a slot for each hash of a short name.
    recent: Vec<(u64, u32)>,
    last: (Vec<u8>, u32),
}

impl RunBuffer {
    /// Whether a run of narrow rows should end. Rows that arrive in order make short runs, which stay in
    /// the cache, and others long ones, of which each partition must read a page.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.records.len() == 1 << 19
            || self.records.len() == 1 << 15 && (self.records.ascends() || self.records.keys.is_sorted())
    }

    /// The number of a contig, whose name is not empty.
    #[inline(always)]
    pub fn contig(&mut self, name: &[u8]) -> u32 {
        if name.len() >= 8 {
            if self.last.0 != name {
                self.last = (name.into(), self.contigs.number(&String::from_utf8_lossy(name)));
            }
            return self.last.1;
        }
        let packed = name.iter().fold(1, |packed, &byte| packed << 8 | u64::from(byte));
        let slot = (packed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize;
        match self.recent.get(slot) {
            Some(&(known, number)) if known == packed => number,
            _ => self.remember(name, packed, slot),
        }
    }

    #[cold]
    fn remember(&mut self, name: &[u8], packed: u64, slot: usize) -> u32 {
        self.recent.resize(1 << 10, (0, 0));
        self.recent[slot] = (packed, self.contigs.number(&String::from_utf8_lossy(name)));
        self.recent[slot].1
    }

    /// Sorts the rows into natural order. Their keys then refer to the names returned.
    pub fn sort(&mut self) -> Vec<String> {
        let (names, ranks) = self.contigs.take_sorted();
        self.recent.clear();
        self.last.0.clear();
        if !ranks.is_sorted() {
            self.records.keys.iter_mut().for_each(|key| *key = renumber(*key, &ranks));
        }
        self.records.sort(&mut self.buffers);
        names
    }
}
