//! The posterior of the effect along the genome: its model, its draws and their archive.
//!
//! [`FunctionalModel::fit`] turns a stretch of loci into a [`Recipe`], for the shrinkage prior on
//! trees (`adaptive`, `tree`), for a fixed wavelet (`moderated`) or as published (`published`). A [`Sampler`] draws from the recipe directly, with no Markov chain, and
//! an [`Archive`] holds the draws or replays them. `formats/posterior.md` specifies the files.

mod adaptive;
mod archive;
mod draws;
mod estimator;
mod moderated;
mod noise;
mod published;
mod sampler;
mod shrinkage;
mod summary;
mod tile;
mod tree;
mod writer;

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use archive::{Archive, CHUNK, Encoding, Extent, Layout};
pub use draws::{Answers, Draws, Link, Margins, Question};
pub use estimator::Estimator;
pub use noise::tail_and_sd;
pub use sampler::{Recipe, Sampler, Sampling};
pub use shrinkage::{Compression, Slab};
pub use summary::{AnswerSink, RegionPosterior, Sweep};
pub use tree::TreePrior;

use crate::design::{Design, Factor};
use crate::error::Result;
use crate::model::study::Study;
use crate::model::{LocusFits, LocusModel, Moderated, Residuals, VariancePrior};
use crate::numeric::simd::Row;
use crate::numeric::wavelet::{Scratch, Transform, Wavelet};

/// What is estimated once for the whole genome, from a subsample.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Priors {
    /// The prior of the loci's variances.
    pub variance: VariancePrior,
    /// The spike-and-slab prior of each level of details, the finest first; empty for a flat prior.
    pub slabs: Vec<Slab>,
    /// Which coefficients are set to zero.
    pub compression: Option<Compression>,
    /// The prior of the adaptive wavelet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<TreePrior>,
    /// The least and the greatest difference that there can be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bounds: Option<[f32; 2]>,
}

/// The functional mixed model of one test.
#[derive(Debug, Clone, Copy)]
pub struct FunctionalModel<'a> {
    /// The data.
    pub study: &'a Study<'a>,
    /// The model at each locus, which is also that of each coefficient.
    pub locus: &'a LocusModel,
    /// The wavelet.
    pub wavelet: Wavelet,
    /// Its transform, if it is a fixed one.
    pub transform: &'a Transform,
    /// Where the mixed model is fitted.
    pub estimator: Estimator,
    /// Whether the effect's noise includes the random effects.
    pub sees_random_effects: bool,
}

/// The posterior of a stretch of loci.
#[derive(Debug, Clone)]
pub struct Fitted {
    /// The locus model, from `recipe.start` on.
    pub fits: LocusFits,
    /// Its standard errors, likewise.
    pub moderated: Moderated,
    /// What the draws follow from.
    pub recipe: Recipe,
    /// The margins of the stretch alone, before any smoothing by the trees.
    pub margins: Margins,
    /// The variance function of each random effect and residual, for the stretch alone, if wanted.
    pub components: Vec<Vec<f32>>,
}

impl FunctionalModel<'_> {
    fn fit_loci(&self, loci: Range<usize>, residuals: Residuals) -> Result<LocusFits> {
        self.locus.fit_loci(self.study, loci, residuals)
    }

    fn folded_residuals(&self) -> Residuals {
        Residuals::Standardised { keep_random: self.sees_random_effects, fold: true }
    }

    /// Fits the priors on the study's subsample. Only coefficients can have a spike-and-slab prior, or be
    /// compressed to a share of their `energy`.
    pub fn fit_priors(&self, spike_and_slab: bool, energy: Option<f64>) -> Result<Priors> {
        let stretches = self.study.subsample();
        match self.estimator {
            Estimator::Loci => {
                let is_adaptive = self.wavelet == Wavelet::Adaptive;
                let residuals = if is_adaptive { self.folded_residuals() } else { Residuals::None };
                let fits = stretches.par_iter().map(|loci| self.fit_loci(loci.clone(), residuals));
                let mut fits = fits.collect::<Result<Vec<_>>>()?;
                let variance =
                    VariancePrior::fit(&fits.iter().flat_map(LocusFits::variances).collect::<Vec<_>>());
                let tree = is_adaptive.then(|| self.fit_tree_prior(&stretches, &mut fits, &variance));
                let greatest = self.locus.largest_difference().min(f32::MAX);
                let least =
                    if is_adaptive && self.locus.contrast.directions.len() > 1 { 0.0 } else { -greatest };
                Ok(Priors { variance, tree, bounds: Some([least, greatest]), ..Priors::default() })
            }
            _ if spike_and_slab || energy.is_some() => self.fit_shrinkage(&stretches, spike_and_slab, energy),
            Estimator::Coefficients => Ok(Priors::default()),
        }
    }

    /// How an effect becomes a difference.
    pub fn link(&self, priors: &Priors) -> Link {
        let contrast = &self.locus.contrast;
        Link {
            scale: self.locus.scale,
            span: contrast.comparisons[0].span as f32,
            delta_on_effect: self.estimator == Estimator::Coefficients && contrast.is_slope,
            bounds: priors.bounds,
        }
    }

    /// How to make so many draws.
    pub fn sampling(&self, draws: usize, seed: u64, depth: usize, priors: &Priors) -> Sampling {
        Sampling {
            draws,
            seed,
            wavelet: self.wavelet,
            depth,
            tails_on_coefficients: self.estimator == Estimator::Coefficients,
            tree: priors.tree.clone(),
        }
    }

    /// The locus model's positions and z-scores, NaN where every sample is the same.
    pub fn z_scores(&self, loci: Range<usize>, priors: &Priors) -> Result<(Vec<u32>, Vec<f32>)> {
        let mut fits = self.fit_loci(loci, Residuals::None)?;
        let moderated = self.locus.moderate(&mut fits, &priors.variance);
        let z = fits.variances().enumerate().map(|(locus, (variance, ..))| {
            if variance > 0.0 || fits.effect[locus].abs() > 1e-6 { moderated.z(locus) } else { f32::NAN }
        });
        let z = z.collect();
        Ok((fits.positions, z))
    }

    /// The tested groups, if a third of the subsample shows that they need their own residual variances.
    pub fn unequal_groups(&self, design: &Design) -> Result<Option<Factor>> {
        let groups = design.noise_groups(&self.locus.contrast).filter(|_| self.estimator == Estimator::Loci);
        let Some(groups) = groups else { return Ok(None) };
        let stretches = self.study.subsample().into_par_iter().step_by(3).map(|loci| self.residuals(loci));
        let loci: Vec<_> = stretches.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(groups.are_unequal(&loci).then_some(groups.factor))
    }

    /// The standardised residuals of each of these loci.
    fn residuals(&self, loci: Range<usize>) -> Result<Vec<Vec<f32>>> {
        let residuals = Residuals::Standardised { keep_random: self.sees_random_effects, fold: false };
        let curves = self.fit_loci(loci.clone(), residuals)?.residuals;
        let of_locus = |locus: usize| curves.iter().flat_map(move |rows| rows[locus].values()).copied();
        Ok((0..loci.len()).map(|locus| of_locus(locus).take(self.study.samples()).collect()).collect())
    }

    /// Fits the posterior of these loci, which rests on those within twice the transform's reach.
    pub fn fit(&self, loci: Range<usize>, priors: &Priors, with_components: bool) -> Result<Fitted> {
        let held = self.study.genome.around(&loci, 2 * self.transform.reach());
        let residuals = match self.estimator {
            Estimator::Coefficients => Residuals::Completed,
            Estimator::Loci => self.folded_residuals(),
        };
        let mut fits = self.fit_loci(held.clone(), residuals)?;
        let moderated = self.locus.moderate(&mut fits, &priors.variance);
        let own = loci.start - held.start..loci.end - held.start;
        let margins = Margins {
            positions: fits.positions[own.clone()].to_vec(),
            midpoint: fits.midpoint[own.clone()].to_vec(),
            offset: fits.offset[own].to_vec(),
            ..Margins::default()
        };
        let recipe = match priors.tree {
            Some(_) => self.tree_recipe(held.start, &fits, &moderated),
            None => Recipe { start: held.start, gain: vec![0.0; held.len()], ..Recipe::default() },
        };
        let coefficients = self.forward(held, &mut fits);
        let mut fitted = Fitted { fits, moderated, recipe, margins, components: Vec::new() };
        match self.estimator {
            Estimator::Coefficients => {
                self.published(loci, &coefficients, priors, with_components, &mut fitted)
            }
            Estimator::Loci => {
                if priors.tree.is_none() {
                    self.correlate(loci.clone(), &coefficients, &mut fitted.recipe);
                }
                fitted.keep_plain(loci, with_components);
            }
        }
        Ok(fitted)
    }

    /// Takes each sample's curve out of the fits of the `held` loci, and transforms it.
    fn forward(&self, held: Range<usize>, fits: &mut LocusFits) -> Vec<Vec<Row>> {
        let mut curves = std::mem::take(&mut fits.residuals);
        for rows in &mut curves {
            for piece in self.study.genome.pieces(held.clone()) {
                self.transform.forward(
                    piece.whole.len(),
                    piece.along_contig().start,
                    &mut rows[piece.from(held.start)],
                );
            }
        }
        curves
    }

    /// The variance at each of the `loci`, given the sd of each coefficient from `start` on.
    fn variance(&self, loci: Range<usize>, start: usize, sd: impl Fn(usize) -> f32) -> Vec<f32> {
        let (mut variances, mut scratch) = (Vec::with_capacity(loci.len()), Scratch::default());
        for piece in self.study.genome.pieces(loci) {
            self.transform.variance(
                piece.whole.len(),
                piece.along_contig(),
                &mut scratch,
                |index| sd(piece.whole.start + index - start),
                &mut variances,
            );
        }
        variances
    }
}
