//! The pass down a tree: each locus's exact posterior mean and spread. A vector's lanes are the states.

use fearless_simd::{f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{MIXED, NULL, SIZES, Tree, TreePrior};
use crate::numeric::simd::Lanes;

/// What a null locus's squared scale gains, over the sum of its squared standard error and unit. More would
/// let SimBaS flag more loci, and widen the bands where nothing differs.
const NULL_WIDTH: f32 = 0.6;

/// The posterior of consecutive loci.
#[derive(Debug, Default)]
pub(super) struct Moments {
    /// Each one's chance of being null, and the two moments of its shift from the plain estimate.
    sums: Vec<[f32; 3]>,
    /// The nodes that are yet to be visited, each with those three for every state.
    waiting: Vec<(usize, [Lanes; 3])>,
}

/// The chance of each state but the mixed one, and that of the mixed one. A tiny chance becomes zero, so that
/// no product of them is a slow, subnormal number.
#[inline(always)]
pub(super) fn split<S: Simd>(chances: f32x16<S>) -> (f32x16<S>, f32) {
    let zero = f32x16::splat(chances.simd, 0.0);
    let mixed = if chances[MIXED] > 1e-9 { chances[MIXED] } else { 0.0 };
    (mask32x16::from_bitmask(chances.simd, 1 << MIXED).select(zero, chances), mixed)
}

impl Moments {
    pub(super) fn reset(&mut self, loci: usize) {
        self.sums.clear();
        self.sums.resize(loci, [0.0; 3]);
    }

    /// Reaches the `index`th node, with what it inherits in each state and its parent's chance of being `mixed`.
    #[inline(always)]
    fn visit<S: Simd>(
        &mut self,
        (prior, tree, share): (&TreePrior, &Tree, f32),
        index: usize,
        mixed: f32,
        [mut chance, mut first, mut second]: [f32x16<S>; 3],
    ) {
        let fresh = f32x16::load_array_ref(chance.simd, &tree.chances[index]) * mixed;
        let (settled, own) = (
            split(fresh).0,
            tree.nodes[index].shrunk_mean(f32x16::load_array_ref(chance.simd, &SIZES), prior),
        );
        chance += fresh;
        first += settled * own.shift;
        second += settled * (own.shift * own.shift + own.variance);
        if index < tree.loci() {
            let [null, mean, square] = &mut self.sums[index];
            *null += share * chance[NULL];
            *mean += share * first.reduce_sum();
            *square += share * second.reduce_sum();
        } else {
            self.waiting.push((index, [chance.to_array(), first.to_array(), second.to_array()]));
        }
    }

    /// Adds a tree that has this `share` of the draws.
    #[simd]
    pub(super) fn add<S: Simd>(&mut self, simd: S, prior: &TreePrior, tree: &Tree, share: f32) {
        let sizes = f32x16::load_array_ref(simd, &SIZES);
        self.visit((prior, tree, share), tree.nodes.len() - 1, 1.0, [f32x16::splat(simd, 0.0); 3]);
        while let Some((index, [chance, first, second])) = self.waiting.pop() {
            let (node, (chance, mixed)) = (&tree.nodes[index], split(f32x16::load_array_ref(simd, &chance)));
            let (first, second) =
                (f32x16::load_array_ref(simd, &first), f32x16::load_array_ref(simd, &second));
            let detail = node.shrunk_detail(sizes, prior);
            for (child, part) in node.children.into_iter().zip([1.0 - node.share, -node.share]) {
                let shift = detail.shift * part;
                let added = first * shift * 2.0 + chance * (shift * shift + detail.variance * (part * part));
                self.visit(
                    (prior, tree, share),
                    child.into(),
                    mixed,
                    [chance, first + chance * shift, second + added],
                );
            }
        }
    }

    /// Each locus's mean and the scale of its band, given its `plain` estimate, standard error and unit.
    ///
    /// The scale is its sd, widened as far as it may be null. The rare large draws of such loci, from their own
    /// noise or from their neighbours' states, would otherwise set every band's width.
    pub(super) fn finish(&self, plain: &[[f32; 3]]) -> impl Iterator<Item = [f32; 2]> {
        self.sums.iter().zip(plain).map(|(&[null, shift, square], &[estimate, error, unit])| {
            let variance = (square - shift * shift).max(1e-3 * square) * unit * unit;
            [
                estimate + shift * unit,
                (variance + null.sqrt() * NULL_WIDTH * (error * error + unit * unit)).sqrt(),
            ]
        })
    }
}
