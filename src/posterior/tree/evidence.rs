//! The pass up a tree: what the loci below each node say of its state. A vector's lanes are the states.

use fearless_simd::{f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;

use super::shape::{CLASSES, Node};
use super::{Coefficient, MIXED, SIZES, Tree, TreePrior};
use crate::numeric::simd::{self, Lanes};

/// A prior, and its chances for each class of node.
pub(super) type Model<'a> = (&'a TreePrior, &'a [Lanes; CLASSES]);

/// No state's likelihood is taken to be under e to the minus this times the best one's.
const DEEPEST: f32 = 30.0;

/// The logarithm of Student's density, less a constant, at a coefficient with this prior mean and variance.
#[inline(always)]
fn log_density<S: Simd>(own: Coefficient, mean: f32x16<S>, variance: f32x16<S>, df: f32) -> f32x16<S> {
    let (total, distance) = (variance + own.variance, mean - own.value);
    let tail = simd::ln((distance * distance / (total * df) + 1.0).min(1e30));
    simd::ln(total) * -0.5 - tail * ((df + 1.0) / 2.0)
}

/// That of a node's mean in each state.
#[inline(always)]
fn of_mean<S: Simd>(simd: S, prior: &TreePrior, node: &Node) -> f32x16<S> {
    let sizes = f32x16::load_array_ref(simd, &SIZES);
    log_density(node.mean, sizes, sizes * sizes * prior.of_mean(node), node.df)
}

/// The states' posterior chances and the logarithm of the marginal likelihood.
#[inline(always)]
fn normalised<S: Simd>(logs: f32x16<S>, prior: &Lanes) -> (Lanes, f32) {
    let best = logs.reduce_max();
    let joint = simd::exp((logs - best).max(-DEEPEST)) * f32x16::load_array_ref(logs.simd, prior);
    let total = f32x16::splat(logs.simd, joint.reduce_sum());
    ((joint / total).to_array(), best + simd::ln(total)[0])
}

/// The evidence at the loci, which the trees of one stretch share.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    chances: Vec<Lanes>,
    /// For each node, the log likelihood of all details below it in each state, and that of its loci.
    details: Vec<Lanes>,
    marginal: Vec<f32>,
}

impl Scratch {
    #[simd]
    pub fn set_loci<S: Simd>(&mut self, simd: S, (prior, chances): Model, loci: &[Node]) {
        self.chances.clear();
        self.marginal.clear();
        for locus in loci {
            let (own, marginal) = normalised(of_mean(simd, prior, locus), &chances[0]);
            self.chances.push(own);
            self.marginal.push(marginal);
        }
        self.marginal.resize(2 * loci.len() - 1, 0.0);
        self.details.clear();
        self.details.resize(2 * loci.len() - 1, Lanes::default());
    }

    /// Fills in a tree's chances.
    #[simd]
    pub fn weigh<S: Simd>(&mut self, simd: S, (prior, chances): Model, tree: &mut Tree) {
        let (sizes, zero) = (f32x16::load_array_ref(simd, &SIZES), f32x16::splat(simd, 0.0));
        tree.chances.clone_from(&self.chances);
        let joins = || tree.nodes.iter().enumerate().skip(self.chances.len());
        // Two short loops run faster than one long one, whose steps wait for each other.
        for (index, node) in joins() {
            let [left, right] = node.children.map(usize::from);
            let details = f32x16::load_array_ref(simd, &self.details[left])
                + f32x16::load_array_ref(simd, &self.details[right])
                + log_density(node.detail, zero, sizes * sizes * prior.of_detail(node), node.df);
            details.store_array(&mut self.details[index]);
            tree.chances.push((details + of_mean(simd, prior, node)).to_array());
        }
        let is_mixed = mask32x16::from_bitmask(simd, 1 << MIXED);
        for (index, node) in joins() {
            let [left, right] = node.children.map(usize::from);
            let apart = f32x16::splat(simd, self.marginal[left] + self.marginal[right]);
            let logs = is_mixed.select(apart, f32x16::load_array_ref(simd, &tree.chances[index]));
            (tree.chances[index], self.marginal[index]) = normalised(logs, &chances[usize::from(node.class)]);
        }
    }
}
