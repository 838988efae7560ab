//! The posterior of the effect along the genome: its model, its draws and their archive.
//!
//! [`Model::fit`] turns a stretch of loci into a [`Recipe`], by default (`moderated`) or as
//! published (`published`). A [`Sampler`] draws from the recipe directly, with no Markov chain, and
//! an [`Archive`] holds the draws or replays them. `formats/posterior.md` specifies the files.

mod archive;
mod draws;
mod moderated;
mod noise;
mod published;
mod sampler;
mod shrinkage;
mod summary;
mod tile;
mod writer;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use archive::{Archive, CHUNK, Encoding, Extent, Layout, Reader};
pub use draws::{Chunk, Draws, Link, Margins};
pub use noise::tail_and_sd;
pub use sampler::{Recipe, Sampler, Sampling};
pub use shrinkage::{Compression, Slab};
pub use summary::{Counts, RegionPosterior, Sweep};

use crate::error::Result;
use crate::model::{LocusFits, LocusModel, Moderated, Residuals, VariancePrior};
use crate::simd::Row;
use crate::study::Study;
use crate::wavelet::{Scratch, Transform};

/// What is estimated once for the whole genome, from a subsample.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Priors {
    /// The prior of the loci's variances.
    pub variance: VariancePrior,
    /// The spike-and-slab prior of each level of details, the finest first; empty for a flat prior.
    pub slabs: Vec<Slab>,
    /// Which coefficients are set to zero.
    pub compression: Option<Compression>,
}

/// The functional mixed model of one test.
#[derive(Debug, Clone, Copy)]
pub struct Model<'a> {
    /// The data.
    pub study: &'a Study<'a>,
    /// The model at each locus, which is also that of each coefficient.
    pub locus: &'a LocusModel,
    /// The transform.
    pub transform: &'a Transform,
    /// Whether this is the first paper's estimator.
    pub as_published: bool,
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
    /// The margins of the stretch alone.
    pub margins: Margins,
    /// The variance function of each random effect and residual, for the stretch alone, if wanted.
    pub components: Vec<Vec<f32>>,
}

impl Model<'_> {
    /// Fits the locus model.
    pub fn fit_loci(&self, loci: Range<usize>, residuals: Residuals) -> Result<LocusFits> {
        let mut fits = self.locus.empty_fits(loci.len(), residuals);
        self.study.visit(loci, |cells| self.locus.fit(cells, residuals, &mut fits))?;
        Ok(fits)
    }

    /// The standardised residuals of each of these loci.
    pub fn residuals(&self, loci: Range<usize>) -> Result<Vec<Vec<f32>>> {
        let residuals = Residuals::Standardised { keep_random: self.sees_random_effects, fold: false };
        let curves = self.fit_loci(loci.clone(), residuals)?.residuals;
        let of_locus = |locus: usize| curves.iter().flat_map(move |rows| rows[locus].values()).copied();
        Ok((0..loci.len()).map(|locus| of_locus(locus).take(self.study.samples()).collect()).collect())
    }

    /// Fits the posterior of these loci, which rests on those within twice the transform's reach.
    pub fn fit(&self, loci: Range<usize>, priors: &Priors, with_components: bool) -> Result<Fitted> {
        let held = self.study.genome.around(&loci, 2 * self.transform.reach());
        let residuals = if self.as_published {
            Residuals::Completed
        } else {
            Residuals::Standardised { keep_random: self.sees_random_effects, fold: true }
        };
        let mut fits = self.fit_loci(held.clone(), residuals)?;
        let moderated = self.locus.moderate(&mut fits, &priors.variance);
        let coefficients = self.forward(held.clone(), &mut fits);
        let own = loci.start - held.start..loci.end - held.start;
        let margins = Margins {
            positions: fits.positions[own.clone()].to_vec(),
            midpoint: fits.midpoint[own.clone()].to_vec(),
            offset: fits.offset[own].to_vec(),
            ..Margins::default()
        };
        let recipe = Recipe { start: held.start, gain: vec![0.0; held.len()], ..Recipe::default() };
        let mut fitted = Fitted { fits, moderated, recipe, margins, components: Vec::new() };
        if self.as_published {
            self.published(loci, &coefficients, priors, with_components, &mut fitted);
        } else {
            self.moderated(loci, &coefficients, with_components, &mut fitted);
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
