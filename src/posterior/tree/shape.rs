//! The tree of a stretch of loci, and the Haar coefficients of their plain estimates with their noise.
//!
//! On evenly spaced loci the tree is that of the ordinary Haar transform, shifted. A gap four times as
//! wide as its neighbours is bridged one level later.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{Coefficient, TreePrior};
use crate::numeric::simd::Lanes;
use crate::posterior::noise::df_of;
use crate::posterior::sampler::Recipe;

/// Nodes are classed by their width: 1, 2, up to 4, up to 8 loci and so on.
pub(super) const WIDTHS: usize = 10;

/// And by how many of these lengths, in bases, their widest gap reaches.
const GAP_LENGTHS: [u32; 3] = [50, 400, 3200];
pub(super) const GAPS: usize = GAP_LENGTHS.len() + 1;
pub(super) const CLASSES: usize = WIDTHS * GAPS;

/// Gaps well under this many bases count as equal.
const SHORT_GAP: u64 = 20;

/// The loci by which each tree is shifted from the one before.
const SHIFT: usize = 37;

/// A locus, or the join of two neighbouring nodes.
#[derive(Debug, Clone, Default)]
pub(super) struct Node {
    /// Its loci, counted from the tree's first.
    pub loci: Range<u16>,
    /// The left and the right one, if it is a join.
    pub children: [u16; 2],
    pub class: u8,
    /// The weighted mean of its loci, and its left child's mean less its right one's.
    pub mean: Coefficient,
    pub detail: Coefficient,
    /// The sums of the loci's squared coefficients in those.
    pub concentration: f32,
    pub detail_concentration: f32,
    /// The left child's share of the weight.
    pub share: f32,
    /// The degrees of freedom of its noise.
    pub df: f32,
    /// The correlation between its children's noise, and that which their samples show.
    pub correlation: f32,
    pub cosine: f32,
    weight: f32,
}

impl Node {
    /// How many of the classes' lengths its widest gap reaches.
    pub fn gap_class(&self) -> usize {
        usize::from(self.class) % GAPS
    }

    /// The join of two nodes, so many bases apart, whose summed residuals make an angle of this `cosine`.
    #[inline(always)]
    fn join([left, right]: [&Self; 2], children: [u16; 2], gap: u32, cosine: f32, prior: &TreePrior) -> Self {
        let loci = left.loci.start..right.loci.end;
        let gap_class = GAP_LENGTHS.iter().filter(|&&length| gap >= length).count();
        let class = (1 + (loci.len() - 1).ilog2() as usize).min(WIDTHS - 1) * GAPS
            + gap_class.max(left.gap_class()).max(right.gap_class());
        let correlation = (prior.trust * cosine
            + (1.0 - prior.trust) * prior.correlations.as_flattened()[class])
            .clamp(-0.99, 0.99);
        let (a, b, weight) = (left.mean, right.mean, left.weight + right.weight);
        let (share, covariance) = (left.weight / weight, correlation * (a.variance * b.variance).sqrt());
        let rest = 1.0 - share;
        Self {
            loci,
            children,
            class: class as u8,
            mean: Coefficient {
                value: share * a.value + rest * b.value,
                variance: share * share * a.variance
                    + rest * rest * b.variance
                    + 2.0 * share * rest * covariance,
            },
            detail: Coefficient {
                value: a.value - b.value,
                variance: a.variance + b.variance - 2.0 * covariance,
            },
            concentration: share * share * left.concentration + rest * rest * right.concentration,
            detail_concentration: left.concentration + right.concentration,
            share,
            df: (left.df + right.df) / 2.0,
            correlation,
            cosine,
            weight,
        }
    }
}

/// The loci that the trees of one stretch share.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    loci: Vec<Node>,
    /// Each node's summed residuals, and their squared length.
    residuals: Vec<(Lanes, f32)>,
    /// The nodes that wait for a right sibling, with the rank of the gap after each.
    waiting: Vec<(u16, u64)>,
}

impl Scratch {
    pub fn loci(&self) -> &[Node] {
        &self.loci
    }

    /// Takes the loci in these rows of a recipe.
    #[simd]
    pub fn set_loci<S: Simd>(&mut self, simd: S, prior: &TreePrior, recipe: &Recipe, rows: Range<usize>) {
        self.loci.clear();
        self.residuals.clear();
        for (locus, row) in (0..).zip(rows) {
            let variance = (recipe.error[row] / prior.typical_error).clamp(1e-8, 1e8);
            self.loci.push(Node {
                loci: locus..locus + 1,
                mean: Coefficient { value: recipe.estimate[row] / prior.unit(recipe.error[row]), variance },
                concentration: 1.0,
                df: df_of(recipe.tail[row]),
                // A precise locus departs from its neighbours as much as any.
                weight: 1.0 / (variance + 1.0),
                ..Node::default()
            });
            let residuals = recipe.residuals[row].map(f32::from);
            let vector = f32x16::load_array_ref(simd, &residuals);
            self.residuals.push((residuals, (vector * vector).reduce_sum()));
        }
    }

    /// Replaces `nodes` by those of the `index`th tree. The gap of the highest rank is bridged last.
    #[simd]
    pub fn join<S: Simd>(
        &mut self,
        simd: S,
        prior: &TreePrior,
        positions: &[u32],
        index: usize,
        nodes: &mut Vec<Node>,
    ) {
        nodes.clone_from(&self.loci);
        self.residuals.truncate(nodes.len());
        self.waiting.clear();
        for (locus, position) in positions.iter().enumerate() {
            let level = (locus + 1 + index * SHIFT).trailing_zeros();
            let rank = positions
                .get(locus + 1)
                .map_or(u64::MAX, |next| (u64::from(next - position) + SHORT_GAP) << (2 * level));
            let mut right = locus as u16;
            while let Some((left, _)) = self.waiting.pop_if(|(_, earlier)| *earlier <= rank) {
                let (a, b) = (&self.residuals[usize::from(left)], &self.residuals[usize::from(right)]);
                let vectors = (f32x16::load_array_ref(simd, &a.0), f32x16::load_array_ref(simd, &b.0));
                let product = (vectors.0 * vectors.1).reduce_sum();
                let cosine = product / (a.1 * b.1).max(1.0).sqrt();
                self.residuals
                    .push(((vectors.0 + vectors.1).to_array(), (a.1 + b.1 + 2.0 * product).max(0.0)));

                let pair = [&nodes[usize::from(left)], &nodes[usize::from(right)]];
                let split = usize::from(pair[1].loci.start);
                let node =
                    Node::join(pair, [left, right], positions[split] - positions[split - 1], cosine, prior);
                right = nodes.len() as u16;
                nodes.push(node);
            }
            self.waiting.push((right, rank));
        }
    }
}
