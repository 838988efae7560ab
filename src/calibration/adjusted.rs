//! Benjamini and Hochberg's adjusted p-values of a whole genome, exactly and in bounded memory.
//!
//! Every value depends on its exact rank, which no histogram gives. So the loci are dealt by |z| into
//! slices that fit in memory, on disk, and the slices are sorted one by one from the weakest.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use crate::disk::parallel::in_order;
use crate::disk::spill::{Spill, SpillWriter};
use crate::error::Result;
use crate::numeric::distribution::two_sided_p;

/// About the loci in a slice.
const SLICE_LOCI: usize = 1 << 20;
/// Slices end between values of |z| that differ above this bit.
const BIN_SHIFT: u32 = 14;

/// A locus's p-value, which is never zero.
pub fn p_value(z: f32) -> f64 {
    two_sided_p(z.into()).max(f64::MIN_POSITIVE)
}

/// Sorts as |z| does.
fn key(z: f32) -> u32 {
    z.abs().to_bits()
}

/// The adjusted p-values of z-scores that come in parts.
#[derive(Debug)]
pub struct Adjusted {
    slice_of_bin: Vec<u32>,
    /// For each slice, where each part's values start, and where the last end.
    starts: Vec<Vec<usize>>,
    /// Two words a value.
    values: Spill,
}

impl Adjusted {
    /// Reads each part twice. Its temporary files take 12 bytes a locus on the disk of `folder`.
    pub fn new(folder: &Path, parts: usize, read: impl Fn(usize) -> Result<Vec<f32>> + Sync) -> Result<Self> {
        Self::in_slices(SLICE_LOCI, folder, parts, read)
    }

    fn in_slices(
        slice_loci: usize,
        folder: &Path,
        parts: usize,
        read: impl Fn(usize) -> Result<Vec<f32>> + Sync,
    ) -> Result<Self> {
        let (parts, mut counts) = (Vec::from_iter(0..parts), vec![0_usize; 1 << (31 - BIN_SHIFT)]);
        let count = |z: Vec<f32>| {
            z.iter().for_each(|&z| counts[(key(z) >> BIN_SHIFT) as usize] += 1);
            Ok(())
        };
        in_order(&parts, |&part| read(part), count)?;
        let mut loci = 0;
        let mut slice_of_bin = Vec::with_capacity(counts.len());
        for count in counts {
            slice_of_bin.push((loci / slice_loci) as u32);
            loci += count;
        }

        let (mut keys, mut dealt) = (SpillWriter::create(folder)?, vec![Vec::new(); loci / slice_loci + 1]);
        let slices = dealt.len();
        let deal = |&part: &usize| {
            let mut hands = vec![Vec::new(); slices];
            for key in read(part)?.into_iter().map(key) {
                hands[slice_of_bin[(key >> BIN_SHIFT) as usize] as usize].push(key);
            }
            Ok(hands)
        };
        in_order(&parts, deal, |hands| {
            dealt.iter_mut().zip(hands).try_for_each(|(places, hand): (&mut Vec<Range<usize>>, _)| {
                places.push(keys.words()..keys.words() + hand.len());
                keys.write(&hand)
            })
        })?;

        let (keys, mut values, mut starts) = (keys.finish()?, SpillWriter::create(folder)?, Vec::new());
        let (mut rank, mut least) = (loci, 1.0_f64);
        for places in dealt {
            let (mut sorted, mut own) = (Vec::new(), vec![values.words()]);
            for place in places {
                let numbered = keys.read(place)?.into_iter().zip(sorted.len() as u64..);
                sorted.extend(numbered.map(|(key, index)| u64::from(key) << 32 | index));
                own.push(values.words() + 2 * sorted.len());
            }
            sorted.par_sort_unstable();
            let mut words = vec![[0; 2]; sorted.len()];
            for entry in sorted {
                least = least.min(loci as f64 / rank as f64 * p_value(f32::from_bits((entry >> 32) as u32)));
                words[entry as u32 as usize] = [least.to_bits() as u32, (least.to_bits() >> 32) as u32];
                rank -= 1;
            }
            values.write(words.as_flattened())?;
            starts.push(own);
        }
        Ok(Self { slice_of_bin, starts, values: values.finish()? })
    }

    /// The values of a part, whose scores are `z`.
    pub fn of_part(&self, part: usize, z: &[f32]) -> Result<Vec<f64>> {
        let hands = self.starts.iter().map(|starts| self.values.read(starts[part]..starts[part + 1]));
        let hands = hands.collect::<Result<Vec<_>>>()?;
        let mut hands: Vec<_> = hands.iter().map(|words| words.as_chunks().0.iter()).collect();
        let next = |&z: &f32| {
            let words = hands[self.slice_of_bin[(key(z) >> BIN_SHIFT) as usize] as usize].next();
            words.map_or(f64::NAN, |&[low, high]| f64::from_bits(u64::from(high) << 32 | u64::from(low)))
        };
        Ok(z.iter().map(next).collect())
    }
}

/// The adjusted values of a few p-values.
pub fn adjust(p: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p.len());
    order.sort_by(|&a, &b| p[a].total_cmp(&p[b]));
    let (mut adjusted, mut least) = (vec![0.0; p.len()], 1.0_f64);
    for (rank, &test) in order.iter().enumerate().rev() {
        least = least.min(p.len() as f64 / (rank + 1) as f64 * p[test]);
        adjusted[test] = least;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_few_values_are_those_of_r() {
        // p.adjust(c(0.04, 0.01, 0.5, 0.03), "BH")
        assert_eq!(adjust(&[0.04, 0.01, 0.5, 0.03]), [4.0 / 3.0 * 0.04, 0.04, 0.5, 4.0 / 3.0 * 0.04]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn slices_and_parts_change_no_bit(
            z in prop::collection::vec(prop_oneof![-4.0..4.0_f32, 30.0..50.0_f32, Just(0.0), Just(-2.5)], 1..400),
            (slice_loci, part_loci) in (1..200_usize, 1..100_usize),
        ) {
            let (parts, folder) = (Vec::from_iter(z.chunks(part_loci)), tempfile::tempdir().unwrap());
            let adjusted = Adjusted::in_slices(slice_loci, folder.path(), parts.len(), |part| Ok(parts[part].into()))?;
            let found = parts.iter().enumerate().flat_map(|(part, z)| adjusted.of_part(part, z).unwrap());
            prop_assert_eq!(Vec::from_iter(found), adjust(&Vec::from_iter(z.iter().map(|&z| p_value(z)))));
        }
    }
}
