//! Fits the trees' prior to a subsample, by expectation and maximisation.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::moments::split;
use super::shape::{CLASSES, GAPS, WIDTHS};
use super::{MIXED, NULL, RESIDUALS, SIZES, Tree, TreePrior, evidence, shape};
use crate::numeric::simd::{self, LANES, Lanes};
use crate::posterior::noise::df_of;
use crate::posterior::sampler::Recipe;

const STEPS: usize = 6;

/// The least share of a coefficient that is kept. No locus is thus taken to differ by exactly nothing.
const LEAST_KEPT: f32 = 0.15;

/// The usual correlation of a class of nodes is worth this many degrees of freedom.
const CORRELATION_DF: f32 = 6.0;

/// Nodes that are added to each count and to what is expected of it, so that rare states move slowly.
const PSEUDO_COUNT: f32 = 0.5;

/// The odds of each size against the null state: where they start, and the least.
const ODDS: (f32, f32) = (0.02, 1e-6);

/// Where the two variances of roughness start.
const ROUGHNESS: [f32; 2] = [0.1, 0.02];

/// What some trees are expected to hold.
#[derive(Clone)]
struct Counts {
    /// For each class of node, those in each state under a mixed parent.
    states: [Lanes; CLASSES],
    /// For each variance of roughness, its part of the squared details, and the part that is expected.
    roughness: [[f32; 2]; 2],
}

impl Counts {
    const NONE: Self = Self { states: [[0.0; LANES]; CLASSES], roughness: [[0.0; 2]; 2] };

    fn merged(mut self, other: &Self) -> Self {
        let own = self.states.as_flattened_mut().iter_mut().chain(self.roughness.as_flattened_mut());
        own.zip(other.states.as_flattened().iter().chain(other.roughness.as_flattened()))
            .for_each(|(sum, more)| *sum += more);
        self
    }

    #[simd]
    fn add<S: Simd>(&mut self, simd: S, prior: &TreePrior, tree: &Tree) {
        let (sizes, zero) = (f32x16::load_array_ref(simd, &SIZES), f32x16::splat(simd, 0.0));
        let (mut waiting, mut sums) = (vec![(tree.nodes.len() - 1, 1.0, zero)], [[zero; 2]; 2]);
        while let Some((index, mixed, inherited)) = waiting.pop() {
            let (node, fresh) =
                (&tree.nodes[index], f32x16::load_array_ref(simd, &tree.chances[index]) * mixed);
            let counts = &mut self.states[usize::from(node.class)];
            (f32x16::load_array_ref(simd, counts) + fresh).store_array(counts);
            if index >= tree.loci() {
                let (chance, mixed) = split(inherited + fresh);
                waiting.extend(node.children.map(|child| (usize::from(child), mixed, chance)));
                let total = sizes * sizes * prior.of_detail(node) + node.detail.variance;
                let square = (f32x16::splat(simd, node.detail.value * node.detail.value) / total).min(1e20);
                let (weight, square) =
                    (chance * sizes * sizes / total, square * (node.df + 1.0) / (square + node.df));
                for ([found, expected], part) in sums.iter_mut().zip([node.detail_concentration, 1.0]) {
                    (*found, *expected) = (*found + weight * square * part, *expected + weight * part);
                }
            }
        }
        for ((counts, sums), variance) in self.roughness.iter_mut().zip(sums).zip(prior.roughness) {
            *counts =
                [counts[0] + sums[0].reduce_sum() * variance, counts[1] + sums[1].reduce_sum() * variance];
        }
    }
}

fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<f32> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f32::total_cmp).1
}

impl TreePrior {
    /// Fits it to these `stretches`, each of which is some rows of a recipe on one contig. A locus's samples
    /// leave about `df` degrees of freedom.
    pub(in crate::posterior) fn fit(stretches: &[Vec<(&Recipe, Range<usize>)>], df: f32) -> Self {
        let mut prior = Self::start(stretches, df);
        let shapes = |prior: &Self| -> Vec<Vec<Tree>> {
            let of_stretch = |(index, pieces): (usize, &Vec<(&Recipe, Range<usize>)>)| {
                let (mut scratch, mut trees) =
                    (shape::Scratch::default(), vec![Tree::default(); pieces.len()]);
                dispatch!(simd::level(), simd => for ((recipe, rows), tree) in pieces.iter().zip(&mut trees) {
                    scratch.set_loci(simd, prior, recipe, rows.clone());
                    scratch.join(simd, prior, &recipe.positions[rows.clone()], index, &mut tree.nodes);
                });
                trees
            };
            stretches.par_iter().enumerate().map(of_stretch).collect()
        };
        // Two nodes of no correlation steady a rare class.
        let mut sums = [(0.0, 2.0); CLASSES];
        for node in shapes(&prior).iter().flatten().flat_map(|tree| &tree.nodes) {
            let (sum, count) = &mut sums[usize::from(node.class)];
            (*sum, *count) = (*sum + node.cosine, *count + 1.0);
        }
        prior.correlations.as_flattened_mut().copy_from_slice(&sums.map(|(sum, count)| sum / count));

        let mut trees = shapes(&prior);
        for _ in 0..STEPS {
            let chances = prior.chances();
            let count = |trees: &mut Vec<Tree>| {
                let (mut scratch, mut counts) = (evidence::Scratch::default(), Counts::NONE);
                dispatch!(simd::level(), simd => for tree in trees {
                    scratch.set_loci(simd, (&prior, &chances), &tree.nodes[..tree.loci()]);
                    scratch.weigh(simd, (&prior, &chances), tree);
                    counts.add(simd, &prior, tree);
                });
                counts
            };
            let counts: Vec<_> = trees.par_iter_mut().map(count).collect();
            prior.improve(&counts.iter().fold(Counts::NONE, Counts::merged));
        }
        prior
    }

    /// What needs no tree, and starting values for the rest.
    fn start(stretches: &[Vec<(&Recipe, Range<usize>)>], df: f32) -> Self {
        let loci = || {
            stretches.iter().flatten().flat_map(|(recipe, rows)| rows.clone().map(move |row| (recipe, row)))
        };
        // Where most loci differ by much, their noise is shared too widely to tell what to shrink. The median
        // of t² is about 0.455 (1 + 0.8/ν)² under the null.
        let inflation = median(loci().map(|(recipe, row)| {
            let t = recipe.estimate[row] / recipe.error[row] / (1.0 + 0.4 / df_of(recipe.tail[row]));
            t * t / 0.455
        }));
        let signal = 1.0 - 1.0 / inflation.max(1.0);
        let mut by_width = [SIZES.map(|size| if size == 0.0 { 1.0 } else { ODDS.0 }); WIDTHS];
        by_width[0][MIXED] = 0.0;
        let df = df.min(RESIDUALS as f32);
        Self {
            typical_error: median(loci().map(|(recipe, row)| recipe.error[row])),
            least_kept: LEAST_KEPT + (1.0 - LEAST_KEPT) * signal * signal,
            roughness: ROUGHNESS,
            correlations: [[0.0; GAPS]; WIDTHS],
            trust: df / (df + CORRELATION_DF),
            by_width,
            by_gap: [[1.0; LANES]; GAPS],
        }
    }

    /// Moves the odds toward the counts by proportional fitting: of each state over all nodes, of each size
    /// within a width, and of each kind of state within a class of gap.
    fn improve(&mut self, counts: &Counts) {
        let size = |state: usize| if state > MIXED { 2 + (state - 2) % 7 } else { state };
        let kind = |state: usize| state.min(MIXED + 1);
        for _ in 0..2 {
            let [all] = self.ratios(counts, |_| 0, |state| state);
            scale(&mut self.by_width, &[all; WIDTHS]);
            let ratios = self.ratios(counts, |class| class / GAPS, size);
            scale(&mut self.by_width, &ratios);
            let ratios = self.ratios(counts, |class| class % GAPS, kind);
            scale(&mut self.by_gap, &ratios);
        }
        for (variance, [found, expected]) in self.roughness.iter_mut().zip(counts.roughness) {
            let ratio = (found + 1.0) / (expected + 1.0);
            *variance = (*variance * ratio * ratio).clamp(1e-4, 1e4);
        }
    }

    /// For each `row` of classes and each state, the count of its `group` of states over the expected one.
    fn ratios<const ROWS: usize>(
        &self,
        counts: &Counts,
        row: impl Fn(usize) -> usize,
        group: impl Fn(usize) -> usize,
    ) -> [Lanes; ROWS] {
        let mut sums = [[(PSEUDO_COUNT, PSEUDO_COUNT); LANES]; ROWS];
        for (class, (found, chances)) in counts.states.iter().zip(self.chances()).enumerate() {
            let total: f32 = found.iter().sum();
            for state in 0..LANES {
                let sum = &mut sums[row(class)][group(state)];
                *sum = (sum.0 + found[state], sum.1 + total * chances[state]);
            }
        }
        sums.map(|sums| std::array::from_fn(|state| sums[group(state)].0 / sums[group(state)].1))
    }
}

/// Multiplies odds by ratios, and keeps those that are not zero within bounds of the null state's.
fn scale<const ROWS: usize>(odds: &mut [Lanes; ROWS], ratios: &[Lanes; ROWS]) {
    for (odds, ratios) in odds.iter_mut().zip(ratios) {
        for (odds, ratio) in odds.iter_mut().zip(ratios).filter(|(odds, _)| **odds > 0.0) {
            *odds = (*odds * ratio / ratios[NULL]).clamp(ODDS.1, 1.0 / ODDS.1);
        }
    }
}
