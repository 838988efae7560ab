//! The default posterior: Haar wavelets on trees that follow the loci's distances, under a hidden Markov prior.
//!
//! `shape` joins neighbouring loci into a tree, which gives each node a mean and a detail with their noise.
//! Each node has a state: *null*, *mixed* (its children have states of their own), or a signed size that
//! holds for all below it. `evidence` weighs the states, `learn` fits their prior, and `moments` and `draw`
//! give the posterior, averaged over shifted trees. `docs/methods.md` has the equations.
//!
//! Compact archives replay these draws, so every constant that enters one is part of the stored format.

mod draw;
mod evidence;
mod learn;
mod moments;
mod shape;

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use serde::{Deserialize, Serialize};

pub(super) use draw::{Drawer, Target};

use super::sampler::Recipe;
use crate::numeric::simd::{self, LANES, Lanes, ROW};
use moments::Moments;
use shape::{CLASSES, GAPS, Node, WIDTHS};

/// The most trees that are averaged. Each 64 draws come from the next one.
const TREES: usize = 4;

/// The two states that have no size.
const NULL: usize = 0;
const MIXED: usize = 1;

/// Each state's size, in standard errors of a typical locus.
const SIZES: Lanes =
    [0.0, 0.0, -0.5, -1.0, -2.0, -4.0, -8.0, -16.0, -32.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0];

/// The prior variance of a node's mean about its state's size, over that size squared.
const SIZE_VARIANCE: f32 = 0.36;

/// Samples respond unequally, which variances that are moderated toward the null loci's miss. A mean's
/// posterior variance gains this share of its size squared, but no more than its noise's variance.
const RESPONSE_VARIANCE: f32 = 0.05;

/// A coefficient of this many standard errors is shrunk half as much as its state says, and a larger one less:
/// in the null state, and in one with a size.
const LARGE: [f32; 2] = [10.0, 5.0];

/// The numbers that describe how a locus's noise goes with its neighbours'.
pub const RESIDUALS: usize = LANES;

/// The prior of the trees' states and coefficients, learnt from a subsample.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TreePrior {
    /// The standard error of a typical locus.
    typical_error: f32,
    /// The share of every coefficient that is kept, whatever its state.
    pub least_kept: f32,
    /// The prior variances, over the size squared, of a locus's own departure and of each detail.
    roughness: [f32; 2],
    /// For each width and class of gap, the usual correlation between its children's noise.
    correlations: [[f32; GAPS]; WIDTHS],
    /// The weight of a node's own samples beside that.
    trust: f32,
    /// The odds of each state under a mixed parent are the product of a row for the node's width and one for
    /// its widest gap.
    by_width: [Lanes; WIDTHS],
    by_gap: [Lanes; GAPS],
}

impl TreePrior {
    /// For each class of node, its chance of each state under a mixed parent.
    fn chances(&self) -> [Lanes; CLASSES] {
        std::array::from_fn(|class| {
            let odds: Lanes = std::array::from_fn(|state| {
                self.by_width[class / GAPS][state] * self.by_gap[class % GAPS][state]
            });
            let total: f32 = odds.iter().sum();
            odds.map(|odds| odds / total)
        })
    }

    /// A locus's effect is counted in this unit, so that noisier loci may differ more.
    fn unit(&self, error: f32) -> f32 {
        (error * self.typical_error).sqrt()
    }

    /// The prior variance of a node's mean, over its state's size squared.
    #[inline(always)]
    fn of_mean(&self, node: &Node) -> f32 {
        SIZE_VARIANCE + self.roughness[0] * node.concentration
    }

    /// The same for its detail.
    #[inline(always)]
    fn of_detail(&self, node: &Node) -> f32 {
        self.roughness[1] + self.roughness[0] * node.detail_concentration
    }
}

/// A mean or a detail of the plain estimates, and the variance of its noise.
#[derive(Debug, Clone, Copy, Default)]
struct Coefficient {
    value: f32,
    variance: f32,
}

/// The normal posterior of a coefficient in sixteen states or draws.
#[derive(Clone, Copy)]
struct Shrunk<S: Simd> {
    /// Its mean, less the coefficient's value.
    shift: f32x16<S>,
    variance: f32x16<S>,
}

impl Coefficient {
    /// The posterior under a normal prior, when the noise has `df` degrees of freedom.
    #[inline(always)]
    fn shrunk<S: Simd>(
        self,
        (mean, variance): (f32x16<S>, f32x16<S>),
        df: f32,
        least_kept: f32,
    ) -> Shrunk<S> {
        let [null, sized] = LARGE.map(|large| {
            let largeness = self.value * self.value / (self.variance * large * large);
            f32x16::splat(mean.simd, (1.0 - least_kept) * self.variance / (1.0 + largeness * largeness))
        });
        let lost = variance.simd_gt(0.0).select(sized, null) / (variance + self.variance);
        Shrunk {
            shift: lost * (mean - self.value),
            variance: (-lost + 1.0) * (self.variance * df / (df - 2.0)),
        }
    }
}

impl Node {
    /// The posterior of its mean, in states of these sizes.
    #[inline(always)]
    fn shrunk_mean<S: Simd>(&self, sizes: f32x16<S>, prior: &TreePrior) -> Shrunk<S> {
        let mut own =
            self.mean.shrunk((sizes, sizes * sizes * prior.of_mean(self)), self.df, prior.least_kept);
        own.variance += (sizes * sizes * RESPONSE_VARIANCE).min(self.mean.variance);
        own
    }

    /// That of its detail.
    #[inline(always)]
    fn shrunk_detail<S: Simd>(&self, sizes: f32x16<S>, prior: &TreePrior) -> Shrunk<S> {
        let zero = f32x16::splat(sizes.simd, 0.0);
        self.detail.shrunk((zero, sizes * sizes * prior.of_detail(self)), self.df, prior.least_kept)
    }
}

/// One tree over consecutive loci of a contig.
#[derive(Debug, Clone, Default)]
struct Tree {
    /// The loci, and then each join after its children.
    nodes: Vec<Node>,
    /// Each node's chance of each state, given its own loci and a mixed parent.
    chances: Vec<Lanes>,
}

impl Tree {
    fn loci(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }
}

/// The trees of consecutive loci of a contig, with buffers that the next loci reuse.
#[derive(Debug)]
pub(super) struct Forest<'a> {
    prior: &'a TreePrior,
    chances: [Lanes; CLASSES],
    /// Each tree, and its share of the draws.
    trees: Vec<(Tree, f32)>,
    shaping: shape::Scratch,
    weighing: evidence::Scratch,
    /// Each locus's plain estimate, its standard error and the unit that the trees count it in.
    plain: Vec<[f32; 3]>,
    moments: Moments,
}

impl<'a> Forest<'a> {
    /// As many trees as so many draws use.
    pub fn new(prior: &'a TreePrior, draws: usize) -> Self {
        let mut trees = vec![(Tree::default(), 0.0); draws.div_ceil(ROW).min(TREES)];
        for (block, own) in crate::numeric::cut(0..draws, ROW).enumerate() {
            trees[block % TREES].1 += own.len() as f32 / draws as f32;
        }
        let (shaping, weighing, plain, moments) = Default::default();
        Self { prior, chances: prior.chances(), trees, shaping, weighing, plain, moments }
    }

    /// Finds the posterior of these rows of a recipe.
    pub fn grow(&mut self, recipe: &Recipe, rows: Range<usize>) {
        let Self { prior, chances, trees, shaping, weighing, plain, .. } = self;
        plain.clear();
        plain.extend(
            rows.clone().map(|row| [recipe.estimate[row], recipe.error[row], prior.unit(recipe.error[row])]),
        );
        dispatch!(simd::level(), simd => {
            shaping.set_loci(simd, prior, recipe, rows.clone());
            weighing.set_loci(simd, (prior, chances), shaping.loci());
            for (index, (tree, _)) in trees.iter_mut().enumerate() {
                shaping.join(simd, prior, &recipe.positions[rows.clone()], index, &mut tree.nodes);
                weighing.weigh(simd, (prior, chances), tree);
            }
        });
    }

    /// Each locus's posterior mean and scale.
    pub fn moments(&mut self) -> impl Iterator<Item = [f32; 2]> {
        self.moments.reset(self.plain.len());
        dispatch!(simd::level(), simd => for (tree, share) in &self.trees {
            self.moments.add(simd, self.prior, tree, *share);
        });
        self.moments.finish(&self.plain)
    }
}
