//! Joins the rows of one partition into loci by samples.

use super::sort::Records;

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
    /// Call it after loading `records`. Returns how many rows were exact repeats.
    pub fn join(&mut self) -> Result<u64, Conflict> {
        let Self { records, rows, keys, covered } = self;
        rows.clear();
        keys.clear();
        covered.clear();
        for (row, &key) in records.keys.iter().enumerate() {
            if keys.last() != Some(&key) || records.probe(row) != records.probe(row - 1) {
                rows.push(row as u32);
                keys.push(key);
                covered.push(
                    records.row(row).iter().map(|&cell| u32::from(!f32::from_bits(cell).is_nan())).sum(),
                );
            } else if records.row(row) != records.row(row - 1) {
                return Err(Conflict(row));
            }
        }
        Ok((records.len() - rows.len()) as u64)
    }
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
    if own.keys.is_sorted_by(|a, b| a < b) && own.keys.iter().fold(0, |bits, key| bits | key) & 1 == 0 {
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
    pub by_sample: Vec<Records>,
    /// Whether the store takes both cells of a row, or only the first.
    pub counts: bool,
    union: Vec<u64>,
    spare: Vec<u64>,
    covered: Vec<u32>,
}

impl SampleRows {
    /// Call it after pooling `by_sample`. Rows whose second cell is 0 keep their locus but have no data.
    pub fn join(&mut self) {
        self.union.clear();
        for own in &self.by_sample {
            if own.keys != self.union {
                unite(&self.union, &own.keys, &mut self.spare);
                std::mem::swap(&mut self.union, &mut self.spare);
            }
        }
        self.covered.clear();
        self.covered.resize(self.union.len(), 0);
        for own in &mut self.by_sample {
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
        cells.resize(loci.len() * per_sample * self.by_sample.len(), missing);
        for (own, columns) in self.by_sample.iter().zip(cells.chunks_exact_mut(loci.len() * per_sample)) {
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
