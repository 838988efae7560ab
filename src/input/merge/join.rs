//! Joins the rows of one partition into loci by samples.

use std::ops::RangeInclusive;

use crate::input::call::MOST_READS;
use crate::input::matrix::NO_READS;
use crate::input::sort::Records;

/// The rows of a partition, which are either one matrix's or each sample's.
pub trait Joined {
    /// Each locus's key, ascending.
    fn keys(&self) -> &[u64];

    /// A locus's probe id.
    fn probe(&self, locus: usize) -> &str;

    /// For each locus, how many samples have data.
    fn covered(&self) -> &[u32];

    /// Writes the cells of some ascending loci, column after column.
    fn fill(&self, loci: &[u32], cells: &mut Vec<u32>);
}

/// The row that repeats the place of the one before it with other values.
pub struct Conflict(pub usize);

/// How the tables of methylated and of total reads fail to match.
pub enum Mismatch {
    /// Only one of them has this row.
    Unpaired {
        table: usize,
        row: usize,
    },
    Exceeds {
        row: usize,
        sample: usize,
    },
}

/// A matrix's rows, without exact repeats.
#[derive(Default)]
pub struct JoinedMatrix {
    pub records: Records,
    /// The rows that are not repeats, and their keys.
    rows: Vec<u32>,
    keys: Vec<u64>,
    covered: Vec<u32>,
}

impl JoinedMatrix {
    /// Makes `records` of methylated and total reads in turn, from a table of each.
    pub fn pair(&mut self, methylated: &Records, totals: &Records) -> Result<(), Mismatch> {
        let place =
            |own: &'_ Records, row: usize| own.keys.get(row).map(|&key| (key, own.probe(row).to_owned()));
        let is_same = |row: usize| {
            methylated.keys.get(row) == totals.keys.get(row) && methylated.probe(row) == totals.probe(row)
        };
        if let Some(row) = (0..methylated.len().max(totals.len())).find(|&row| !is_same(row)) {
            let in_totals =
                place(methylated, row).is_none_or(|own| place(totals, row).is_some_and(|other| other < own));
            return Err(Mismatch::Unpaired { table: in_totals.into(), row });
        }
        self.records.clear(2 * methylated.width);
        self.records.extend_places(methylated);
        for (cell, pair) in methylated.cells.iter().zip(&totals.cells).enumerate() {
            self.records.cells.extend(match pair {
                (&NO_READS, _) | (_, &NO_READS) => [0, 0],
                (part, total) if part <= total => [*part, *total],
                _ => return Err(Mismatch::Exceeds { row: cell / totals.width, sample: cell % totals.width }),
            });
        }
        Ok(())
    }

    /// Makes `records` from each sample's own probes and values. The error names a sample too.
    pub fn unite(&mut self, samples: &[Records]) -> Result<(), (usize, Conflict)> {
        let places = |own| (0..Records::len(own)).map(move |row| (own.keys[row], Records::probe(own, row)));
        let mut union: Vec<(u64, &str)> = Vec::new();
        for own in samples {
            if !places(own).eq(union.iter().copied()) {
                union.extend(places(own));
                union.sort();
                union.dedup();
            }
        }
        self.records.clear(samples.len());
        self.records.keys.extend(union.iter().map(|place| place.0));
        union.iter().for_each(|place| self.records.push_probe(place.1));
        self.records.cells.resize(union.len() * samples.len(), f32::NAN.to_bits());
        for (sample, own) in samples.iter().enumerate() {
            let (mut locus, mut before) = (0, None);
            for (row, place) in places(own).enumerate() {
                if before.replace(place) == Some(place) && own.cells[row] != own.cells[row - 1] {
                    return Err((sample, Conflict(row)));
                }
                locus += union[locus..].iter().take_while(|&&other| other < place).count();
                self.records.cells[locus * samples.len() + sample] = own.cells[row];
            }
        }
        Ok(())
    }

    /// Call it after making `records`. Drops exact repeats, whose number it returns, and pools strands.
    pub fn join(&mut self) -> Result<u64, Conflict> {
        let Self { records, rows, keys, .. } = self;
        rows.clear();
        keys.clear();
        let mut repeats = 0;
        for row in 0..records.len() {
            let key = records.keys[row];
            match rows
                .last()
                .filter(|_| keys.last() == Some(&(key & !1)) && records.probe(row) == records.probe(row - 1))
            {
                None => {
                    rows.push(row as u32);
                    keys.push(key & !1);
                }
                Some(&plus) if key != records.keys[row - 1] => {
                    let (before, own) = records.cells.split_at_mut(row * records.width);
                    let sums = before[plus as usize * records.width..].iter_mut().zip(&own[..records.width]);
                    sums.for_each(|(sum, reads)| *sum += reads);
                }
                Some(_) if records.row(row) == records.row(row - 1) => repeats += 1,
                Some(_) => return Err(Conflict(row)),
            }
        }
        Ok(repeats)
    }

    /// Call it after [`Self::join`]. Reads outside the `allowed` depths, if they are reads, become missing, and
    /// their number is returned.
    pub fn count_covered(&mut self, allowed: Option<&RangeInclusive<u32>>) -> u64 {
        let (width, mut masked) = (self.records.width, 0);
        self.covered.clear();
        for &row in &self.rows {
            let cells = &mut self.records.cells[row as usize * width..][..width];
            self.covered.push(match allowed {
                None => cells.iter().map(|&cell| u32::from(!f32::from_bits(cell).is_nan())).sum(),
                Some(allowed) => {
                    masked += mask(cells, allowed);
                    cells.as_chunks::<2>().0.iter().map(|pair| u32::from(pair[1] > 0)).sum()
                }
            });
        }
        masked
    }
}

/// Empties the pairs of methylated and total reads whose depth is not allowed, and counts them.
pub fn mask(cells: &mut [u32], allowed: &RangeInclusive<u32>) -> u64 {
    let outside =
        cells.as_chunks_mut::<2>().0.iter_mut().filter(|pair| pair[1] > 0 && !allowed.contains(&pair[1]));
    outside.map(|pair| *pair = [0, 0]).count() as u64
}

/// Adds up the reads of one sample's sorted rows that share a place and a strand.
pub fn sum_repeats(own: &mut Records) {
    let (keys, cells, mut kept) = (&mut own.keys, own.cells.as_chunks_mut::<2>().0, 0);
    for row in 0..keys.len() {
        if kept > 0 && keys[kept - 1] == keys[row] {
            cells[kept - 1] = [0, 1].map(|cell| (cells[kept - 1][cell] + cells[row][cell]).min(MOST_READS));
        } else {
            (keys[kept], cells[kept]) = (keys[row], cells[row]);
            kept += 1;
        }
    }
    own.keys.truncate(kept);
    own.cells.truncate(2 * kept);
}

impl Joined for JoinedMatrix {
    fn keys(&self) -> &[u64] {
        &self.keys
    }

    fn probe(&self, locus: usize) -> &str {
        self.records.probe(self.rows[locus] as usize)
    }

    fn covered(&self) -> &[u32] {
        &self.covered
    }

    fn fill(&self, loci: &[u32], cells: &mut Vec<u32>) {
        // Sixteen rows at a time fill whole cache lines of each column.
        const TILE: usize = 16;
        cells.resize(loci.len() * self.records.width, 0);
        for (tile, some) in loci.chunks(TILE).enumerate() {
            let rows: [&[u32]; TILE] = std::array::from_fn(|row| {
                self.records.row(self.rows[some[row.min(some.len() - 1)] as usize] as usize)
            });
            for (sample, column) in cells.chunks_exact_mut(loci.len()).enumerate() {
                column[tile * TILE..].iter_mut().zip(rows).for_each(|(cell, row)| *cell = row[sample]);
            }
        }
    }
}

/// Drops exact repeats from one sample's sorted rows and pools the strands of each locus: counts
/// add up, and values are averaged. Returns how many rows were repeats.
pub fn pool(own: &mut Records, has_counts: bool) -> Result<u64, Conflict> {
    if own.keys.iter().fold(0, |bits, key| bits | key) & 1 == 0 && own.ascends() {
        return Ok(0);
    }
    let (keys, cells) = (&mut own.keys, own.cells.as_chunks_mut::<2>().0);
    let (mut kept, mut repeats, mut before) = (0, 0, (u64::MAX, [0; 2]));
    for row in 0..keys.len() {
        let (key, [first, second]) = (keys[row], cells[row]);
        if key == before.0 {
            if cells[row] != before.1 {
                return Err(Conflict(row));
            }
            repeats += 1;
            continue;
        }
        if key ^ before.0 != 1 {
            (keys[kept], cells[kept]) = (key & !1, [first, second]);
            kept += 1;
        } else if has_counts {
            cells[kept - 1] = [before.1[0] + first, before.1[1] + second];
        } else {
            cells[kept - 1][0] = f32::midpoint(f32::from_bits(before.1[0]), f32::from_bits(first)).to_bits();
        }
        before = (key, [first, second]);
    }
    own.keys.truncate(kept);
    own.cells.truncate(2 * kept);
    Ok(repeats)
}

/// Each sample's pooled rows, and their union.
#[derive(Default)]
pub struct SampleRows {
    /// Rows of two cells. After [`SampleRows::join`], their keys are indices into the union.
    pub samples: Vec<Records>,
    /// Whether the store takes both cells of a row, or only the first.
    pub counts: bool,
    union: Vec<u64>,
    spare: Vec<u64>,
    covered: Vec<u32>,
}

impl SampleRows {
    /// Call it after pooling `samples`. Rows whose second cell is 0 keep their locus but have no data.
    pub fn join(&mut self) {
        self.union.clear();
        for own in &self.samples {
            if own.keys != self.union {
                unite(&self.union, &own.keys, &mut self.spare);
                std::mem::swap(&mut self.union, &mut self.spare);
            }
        }
        self.covered.clear();
        self.covered.resize(self.union.len(), 0);
        for own in &mut self.samples {
            let mut locus = 0;
            for (key, [_, depth]) in own.keys.iter_mut().zip(own.cells.as_chunks().0) {
                while self.union[locus] < *key {
                    locus += 1;
                }
                self.covered[locus] += u32::from(*depth > 0);
                *key = locus as u64;
                locus += 1;
            }
        }
    }
}

/// Merges two ascending lists without repeating what they share.
fn unite(left: &[u64], right: &[u64], union: &mut Vec<u64>) {
    union.clear();
    let (mut from_left, mut from_right) = (0, 0);
    while let (Some(&a), Some(&b)) = (left.get(from_left), right.get(from_right)) {
        union.push(a.min(b));
        from_left += usize::from(a <= b);
        from_right += usize::from(b <= a);
    }
    union.extend(left[from_left..].iter().chain(&right[from_right..]));
}

impl Joined for SampleRows {
    fn keys(&self) -> &[u64] {
        &self.union
    }

    fn probe(&self, _: usize) -> &str {
        ""
    }

    fn covered(&self) -> &[u32] {
        &self.covered
    }

    fn fill(&self, loci: &[u32], cells: &mut Vec<u32>) {
        let (Some(&first), Some(&last)) = (loci.first(), loci.last()) else { return };
        let mut slots = vec![usize::MAX; (last - first) as usize + 1];
        loci.iter().enumerate().for_each(|(slot, locus)| slots[(locus - first) as usize] = slot);
        let (per_sample, missing) = if self.counts { (2, 0) } else { (1, f32::NAN.to_bits()) };
        cells.clear();
        cells.resize(loci.len() * per_sample * self.samples.len(), missing);
        for (own, columns) in self.samples.iter().zip(cells.chunks_exact_mut(loci.len() * per_sample)) {
            let (firsts, seconds) = columns.split_at_mut(loci.len());
            let start = own.keys.partition_point(|&locus| locus < u64::from(first));
            for (&locus, pair) in own.keys[start..].iter().zip(&own.cells.as_chunks::<2>().0[start..]) {
                let Some(&slot) = slots.get(locus as usize - first as usize) else { break };
                firsts.get_mut(slot).into_iter().for_each(|cell| *cell = pair[0]);
                seconds.get_mut(slot).into_iter().for_each(|cell| *cell = pair[1]);
            }
        }
    }
}
