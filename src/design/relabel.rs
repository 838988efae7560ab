//! Relabellings that respect the design.
//!
//! The tested column is freed of the other fixed effects and then shuffled, which gives the
//! numerators of Freedman and Lane (1983) without touching the data. Where it varies mostly between
//! the levels of a random term, those levels are the *units* that move whole. Where it varies within
//! them, they are *blocks* that it moves inside. A column with its own random slope or its own
//! residual variance has its signs flipped instead. When the distinct shuffles run out, random
//! rotations (Langsrud 2005), which assume normal noise, make up the number.

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::{Contrast, Design, Factor};
use crate::error::{Result, refuse};
use crate::numeric::linear::{Basis, add_scaled, dot};

/// With less of its variation than this within a grouping's levels, a column varies between them.
const WITHIN_SHARE: f64 = 0.25;

/// With fewer shuffles than this, the rotations too are counted for the FDR.
const FEWEST_COUNTED: usize = 7;

/// The true labelling and the null ones, as directions in the space of units.
#[derive(Debug, Clone)]
pub struct Relabelling {
    /// Each sample's unit.
    pub unit_of: Vec<usize>,
    /// Where the labellings lie.
    pub space: Space,
    /// For each labelling, the true one first, orthonormal directions in that space: one for each
    /// degree of freedom under test.
    pub labellings: Vec<Vec<Vec<f64>>>,
    /// A coefficient on the first direction, times this, is the effect.
    pub effect_scale: f64,
    /// How many null labellings are shuffles. The rest, which come after them, are rotations.
    pub shuffles: usize,
    /// Whether the noise of the effect includes random effects, and not only the residual.
    pub sees_random_effects: bool,
    /// What moves and where, in words.
    pub description: String,
}

/// Replaces each value by the mean of its group.
fn group_means(values: &[f64], codes: &[usize]) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); codes.iter().max().map_or(0, |last| last + 1)];
    for (value, &code) in values.iter().zip(codes) {
        sums[code] = (sums[code].0 + value, sums[code].1 + 1.0);
    }
    sums.iter().map(|(sum, count)| sum / count).collect()
}

fn centred(values: &[f64], codes: &[usize]) -> Vec<f64> {
    let means = group_means(values, codes);
    values.iter().zip(codes).map(|(value, &code)| value - means[code]).collect()
}

/// Puts the units that are alone in their blocks into one, where they can change places.
fn pool_lone_units(block_of: Vec<usize>) -> Vec<usize> {
    let is_shared = |block: &usize| block_of.iter().filter(|&other| other == block).count() > 1;
    let pooled: Vec<Option<usize>> =
        block_of.iter().copied().map(|block| Some(block).filter(is_shared)).collect();
    let mut blocks = pooled.clone();
    blocks.sort_unstable();
    blocks.dedup();
    pooled.iter().map(|block| blocks.partition_point(|other| other < block)).collect()
}

impl Relabelling {
    /// The number of null labellings.
    pub fn nulls(&self) -> usize {
        self.labellings.len() - 1
    }

    /// For each unit, one over its sd, given each sample's variance or none. Residuals times these are
    /// exchangeable. They are scaled so that a true effect keeps its size.
    pub fn evening(&self, variances: &[f64]) -> Vec<f32> {
        if variances.is_empty() {
            return vec![1.0; self.space.units()];
        }
        let scales: Vec<f64> =
            group_means(variances, &self.unit_of).iter().map(|variance| 1.0 / variance.sqrt()).collect();
        let scaled = |column: &Vec<f64>| -> Vec<f64> {
            column.iter().zip(&scales).map(|(value, scale)| value * scale.sqrt()).collect()
        };
        let effect = Basis::spanning(self.space.complement().iter().map(scaled))
            .residual(&scaled(&self.labellings[0][0]));
        scales.iter().map(|scale| (scale / dot(&effect, &effect)) as f32).collect()
    }

    /// How many of them, from the first on, estimate a list's false calls. Rotations give one odd
    /// sample more weight than any real labelling does, and so overcount: they serve only when there
    /// are hardly any shuffles. The global tests use them all.
    pub fn counted(&self) -> usize {
        if self.shuffles >= FEWEST_COUNTED { self.shuffles } else { self.nulls() }
    }
}

impl Design {
    /// Makes `wanted` null labellings.
    pub fn relabel(&self, contrast: &Contrast, wanted: usize, seed: u64) -> Result<Relabelling> {
        let (others, tested) = self.split(contrast);
        let within = |factor: &Factor| {
            let inside: f64 = tested
                .iter()
                .map(|column| centred(column, &factor.codes))
                .map(|part| dot(&part, &part))
                .sum();
            inside / tested.iter().map(|column| dot(column, column)).sum::<f64>()
        };
        let groupings = self.random.iter().map(|term| &term.grouping);
        let units = groupings
            .filter(|grouping| within(grouping) < WITHIN_SHARE)
            .min_by_key(|grouping| grouping.levels.len());
        let unit_of = units.map_or((0..self.samples).collect(), |units| units.codes.clone());
        let of_units = |factor: &Factor| {
            let mut codes = vec![0; units.map_or(self.samples, |units| units.levels.len())];
            unit_of.iter().zip(&factor.codes).for_each(|(&unit, &code)| codes[unit] = code);
            unit_of.iter().zip(&factor.codes).all(|(&unit, &code)| codes[unit] == code).then_some(codes)
        };
        let singles = group_means(&tested[0], &unit_of).len();

        let crossing: Vec<_> =
            self.random.iter().filter(|term| within(&term.grouping) >= WITHIN_SHARE).collect();
        let strata = self
            .formula
            .fixed
            .iter()
            .filter(|term| term.len() == 1)
            .filter_map(|term| self.values[term[0]].factor());
        let strata = strata.chain(&self.variance_groups).filter(|factor| within(factor) > 0.99);
        let candidates =
            crossing.iter().map(|term| (true, &term.grouping)).chain(strata.map(|factor| (false, factor)));
        let blocks = candidates
            .filter(|(_, factor)| of_units(factor).is_some())
            .rev()
            .max_by_key(|(random, factor)| (*random, factor.levels.len()))
            .map(|(_, factor)| factor);
        let block_of = blocks.and_then(of_units).map_or(vec![0; singles], pool_lone_units);

        let sloped = crossing
            .iter()
            .filter(|term| term.slopes.iter().any(|variable| contrast.variables.contains(variable)));
        let sloped = sloped.map(|term| &term.grouping).min_by_key(|grouping| grouping.levels.len());
        let own_variance = self.variance_groups.as_ref().is_some_and(|groups| Some(groups) != blocks);
        let flip_of = sloped.and_then(of_units).or_else(|| own_variance.then(|| (0..singles).collect()));

        let mut space = Space { block_of, nuisance: Basis::default() };
        others.iter().for_each(|column| space.remove(&group_means(column, &unit_of)));
        let tested: Vec<_> = tested.iter().map(|column| group_means(column, &unit_of)).collect();
        // Other groupings that the tested column crosses become covariates while there is room.
        for term in crossing.iter().filter(|term| Some(&term.grouping) != blocks) {
            let mut wider = space.clone();
            for level in 0..term.grouping.levels.len() {
                wider.remove(&group_means(
                    &term.grouping.codes.iter().map(|&code| f64::from(code == level)).collect::<Vec<_>>(),
                    &unit_of,
                ));
            }
            if 2 * wider.dimension() > space.dimension() + tested.len() && wider.directions(&tested).is_some()
            {
                space = wider;
            }
        }
        let unit_name = units.map_or("samples".into(), |units| format!("levels of {}", units.name));
        let lone = contrast
            .groups
            .iter()
            .any(|group| group.samples.iter().all(|&sample| unit_of[sample] == unit_of[group.samples[0]]));
        let Some(truth) = space.directions(&tested).filter(|_| space.dimension() > tested.len() && !lone)
        else {
            refuse!(
                "cannot test {}: the {singles} {unit_name} leave no replicates to measure its noise; each group needs at least two",
                contrast.name
            );
        };

        let moved = match (sloped, blocks) {
            (Some(grouping), _) => format!("whole levels of {}", grouping.name),
            (None, Some(blocks)) if flip_of.is_none() => format!("{unit_name} within {}", blocks.name),
            _ => unit_name,
        };
        let effect_scale = 1.0 / dot(&truth[0], &tested[0]);
        let (labellings, shuffles) = space.labellings(truth, flip_of.as_deref(), wanted, seed);
        let mut description = format!(
            "{shuffles} {} of {moved}",
            if flip_of.is_some() { "sign flips" } else { "permutations" }
        );
        if shuffles < wanted {
            description += &format!(" and {} random rotations", wanted - shuffles);
        }
        let sees_random_effects = units.or(sloped).is_some();
        Ok(Relabelling {
            unit_of,
            space,
            labellings,
            effect_scale,
            shuffles,
            sees_random_effects,
            description,
        })
    }

    /// The model's columns under the null, and the tested ones freed of them.
    pub(super) fn split(&self, contrast: &Contrast) -> (Vec<Vec<f64>>, Vec<Vec<f64>>) {
        let combine = |weights: &[f64]| {
            let mut column = vec![0.0; self.samples];
            weights
                .iter()
                .zip(&self.fixed)
                .for_each(|(weight, values)| add_scaled(&mut column, weight / dot(weights, weights), values));
            column
        };
        let mut weights = Basis::spanning(&contrast.directions);
        for axis in 0..self.fixed.len() {
            weights.extend(&(0..self.fixed.len()).map(|other| f64::from(other == axis)).collect::<Vec<_>>());
        }
        let others = Basis::spanning(
            weights.vectors[contrast.directions.len()..].iter().map(|weights| combine(weights)),
        );
        let tested = contrast.directions.iter().map(|weights| others.residual(&combine(weights))).collect();
        (others.vectors, tested)
    }
}

/// The part of the units' space that the blocks and the nuisance leave.
#[derive(Debug, Clone)]
pub struct Space {
    block_of: Vec<usize>,
    /// The other effects, orthogonal to the blocks.
    nuisance: Basis,
}

impl Space {
    fn blocks(&self) -> Vec<Vec<usize>> {
        let mut blocks = vec![Vec::new(); self.block_of.iter().max().map_or(0, |last| last + 1)];
        self.block_of.iter().enumerate().for_each(|(unit, &block)| blocks[block].push(unit));
        blocks
    }

    /// The number of units.
    pub fn units(&self) -> usize {
        self.block_of.len()
    }

    /// Columns that span the blocks and the nuisance.
    pub fn complement(&self) -> Vec<Vec<f64>> {
        let indicator = |block| self.block_of.iter().map(|&own| f64::from(own == block)).collect();
        (0..self.blocks().len()).map(indicator).chain(self.nuisance.vectors.iter().cloned()).collect()
    }

    /// The part of `column` in this space.
    pub fn project(&self, column: &[f64]) -> Vec<f64> {
        self.nuisance.residual(&centred(column, &self.block_of))
    }

    /// The degrees of freedom that are left.
    pub fn dimension(&self) -> usize {
        self.block_of.len() - self.blocks().len() - self.nuisance.rank()
    }

    /// The projection, unless rounding explains it.
    fn part(&self, column: &[f64]) -> Option<Vec<f64>> {
        let part = self.project(column);
        (dot(&part, &part) > 1e-10 * dot(column, column).max(1e-14)).then_some(part)
    }

    fn remove(&mut self, column: &[f64]) {
        if let Some(part) = self.part(column) {
            self.nuisance.extend(&part);
        }
    }

    fn directions(&self, columns: &[Vec<f64>]) -> Option<Vec<Vec<f64>>> {
        let basis = Basis::spanning(columns.iter().filter_map(|column| self.part(column)));
        (basis.rank() == columns.len()).then_some(basis.vectors)
    }

    fn labellings(
        &self,
        truth: Vec<Vec<f64>>,
        flip_of: Option<&[usize]>,
        wanted: usize,
        seed: u64,
    ) -> (Vec<Vec<Vec<f64>>>, usize) {
        let (units, blocks) = (self.block_of.len(), self.blocks());
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let scaled = |groups: &[usize], scales: Vec<f64>| -> Vec<Vec<f64>> {
            truth
                .iter()
                .map(|column| {
                    column.iter().zip(groups).map(|(value, &group)| value * scales[group]).collect()
                })
                .collect()
        };
        let same = |first: &[Vec<f64>], second: &[Vec<f64>]| {
            first.iter().flat_map(|a| second.iter().map(move |b| dot(a, b).powi(2))).sum::<f64>()
                > first.len() as f64 - 1e-6
        };

        let mut found = vec![truth.clone()];
        for _ in 0..20 * wanted {
            if found.len() > wanted {
                break;
            }
            let shuffled = if let Some(groups) = flip_of {
                scaled(groups, (0..units).map(|_| if random.random() { 1.0 } else { -1.0 }).collect())
            } else {
                let mut source = vec![0; units];
                for block in &blocks {
                    let mut moved = block.clone();
                    moved.shuffle(&mut random);
                    block.iter().zip(moved).for_each(|(&unit, from)| source[unit] = from);
                }
                truth.iter().map(|column| source.iter().map(|&unit| column[unit]).collect()).collect()
            };
            found.extend(self.directions(&shuffled).filter(|new| !found.iter().any(|old| same(old, new))));
        }
        let shuffles = found.len() - 1;
        while found.len() <= wanted {
            let mut normals = || (0..units).map(|_| random.sample(StandardNormal)).collect::<Vec<f64>>();
            let rotated = flip_of
                .map(|groups| scaled(groups, normals()))
                .unwrap_or_else(|| truth.iter().map(|_| normals()).collect());
            found.extend(self.directions(&rotated));
        }
        (found, shuffles)
    }
}
