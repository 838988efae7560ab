//! A few numbers for each locus of a genome, sorted out of core and read back in any order.

mod sorter;

use std::collections::HashMap;
use std::ops::Range;

pub use sorter::Sorter;

use crate::disk::spill::Spill;
use crate::error::Result;
use crate::genome::contig::canonical;

/// A record starts with its contig's number and its position. The values follow.
const HEAD: usize = 2;
/// Records between two entries of the index.
const BLOCK: usize = 256;

/// What records are sorted by.
fn key(record: &[u32]) -> u64 {
    u64::from(record[0]) << 32 | u64::from(record[1])
}

/// One contig's loci.
#[derive(Debug, Clone)]
pub struct SortedContig {
    /// Its name.
    pub name: String,
    records: Range<usize>,
}

impl SortedContig {
    /// The number of loci.
    pub fn size(&self) -> usize {
        self.records.len()
    }
}

/// Consecutive loci of a contig.
#[derive(Debug, Clone, Default)]
pub struct LocusValues {
    /// Their positions.
    pub positions: Vec<u32>,
    /// A column for each of their values.
    pub columns: Vec<Vec<f32>>,
}

/// The sorted loci, which a [`Sorter`] makes. They lie in a temporary file.
#[derive(Debug)]
pub struct Loci {
    /// In genome order.
    contigs: Vec<SortedContig>,
    /// The contigs' numbers, by canonical name.
    numbers: HashMap<String, u32>,
    width: usize,
    records: Spill,
    /// The key of each block's first record.
    index: Vec<u64>,
}

impl Loci {
    /// The contigs, in genome order.
    pub fn contigs(&self) -> &[SortedContig] {
        &self.contigs
    }

    /// The number of loci.
    pub fn count(&self) -> usize {
        self.records.words() / self.width
    }

    fn records(&self, range: Range<usize>) -> Result<Vec<u32>> {
        self.records.read(range.start * self.width..range.end * self.width)
    }

    /// Reads a contig's loci with these indices.
    pub fn read(&self, contig: usize, loci: Range<usize>) -> Result<LocusValues> {
        let start = self.contigs[contig].records.start;
        let words = self.records(start + loci.start..start + loci.end)?;
        let field = |index: usize| words.chunks_exact(self.width).map(move |record| record[index]);
        let columns = (HEAD..self.width).map(|index| field(index).map(f32::from_bits).collect()).collect();
        Ok(LocusValues { positions: field(1).collect(), columns })
    }

    /// The values at these positions, a column for each, and how many of the positions were found.
    /// The others get NaN.
    pub fn look_up(&self, contig: &str, positions: &[u32]) -> Result<(Vec<Vec<f32>>, usize)> {
        let mut columns = vec![vec![f32::NAN; positions.len()]; self.width - HEAD];
        let Some(&number) = self.numbers.get(canonical(contig)) else { return Ok((columns, 0)) };
        let (mut loaded, mut words, mut keys, mut found) = (None, Vec::new(), Vec::new(), 0);
        for (locus, &position) in positions.iter().enumerate() {
            let wanted = key(&[number, position]);
            let block = self.index.partition_point(|&first| first <= wanted).saturating_sub(1);
            if loaded.replace(block) != Some(block) {
                words = self.records(block * BLOCK..self.count().min((block + 1) * BLOCK))?;
                keys = words.chunks_exact(self.width).map(key).collect();
            }
            if let Ok(record) = keys.binary_search(&wanted) {
                let values = columns.iter_mut().zip(&words[record * self.width + HEAD..]);
                values.for_each(|(column, &bits)| column[locus] = f32::from_bits(bits));
                found += 1;
            }
        }
        Ok((columns, found))
    }
}
