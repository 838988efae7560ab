//! The order in which the equations' columns are eliminated.

use super::equations::Sparse;
use crate::numeric::simd::set_lanes;

/// Sparse columns come first. The first `crossed` columns, which belong to several random terms, share their
/// places by least degree, since eliminating one joins all its neighbours.
pub(super) fn elimination_order(cells: &[Sparse], crossed: usize, samples: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..cells.len());
    order.sort_by_key(|&column| cells[column].len());
    let mut waiting = Vec::from_iter(order.iter().copied().filter(|&column| column < crossed));
    let mut by_sample = vec![Vec::new(); samples];
    for (column, cells) in cells[..crossed].iter().enumerate() {
        cells.iter().for_each(|&(sample, _)| by_sample[sample].push(column));
    }
    // Each column's neighbours as bits, itself among them.
    let neighbours_of = |cells: &Sparse| {
        let mut words = vec![0_u64; crossed.div_ceil(64)];
        let others = cells.iter().flat_map(|&(sample, _)| &by_sample[sample]);
        others.for_each(|other| words[other / 64] |= 1 << (other % 64));
        words
    };
    let degree = |words: &Vec<u64>| words.iter().map(|word| word.count_ones()).sum::<u32>();
    let mut neighbours = Vec::from_iter(cells[..crossed].iter().map(neighbours_of));
    let mut degrees = Vec::from_iter(neighbours.iter().map(degree));
    for slot in order.iter_mut().filter(|column| **column < crossed) {
        *slot = waiting.remove((0..waiting.len()).min_by_key(|&at| degrees[waiting[at]]).unwrap_or(0));
        let own = std::mem::take(&mut neighbours[*slot]);
        let others =
            own.iter().enumerate().flat_map(|(word, &bits)| set_lanes(bits).map(move |bit| 64 * word + bit));
        for other in others.filter(|other| other != slot) {
            neighbours[other].iter_mut().zip(&own).for_each(|(word, more)| *word |= more);
            neighbours[other][*slot / 64] &= !(1 << (*slot % 64));
            degrees[other] = degree(&neighbours[other]);
        }
    }
    order
}
