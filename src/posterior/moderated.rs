//! The posterior under a flat prior: each locus keeps its own moderated t, and a fixed wavelet joins the loci.
//!
//! Each coefficient's variance is that of the standardised residuals' coefficients. Normal
//! coefficients with those variances invert to a field, which is scaled to unit variance and mapped
//! to each locus's t. A noisy locus therefore never lends its variance to its neighbours.

use std::ops::Range;

use super::noise::tail_and_sd;
use super::{Fitted, FunctionalModel, Recipe};
use crate::numeric::simd::Row;

/// Independent noise added to the field, so that loci with no residuals have some.
const NUGGET: f32 = 1e-3;

impl FunctionalModel<'_> {
    /// Gives a recipe the spreads of the residuals' `coefficients`, and the gains of these loci.
    pub(super) fn correlate(&self, loci: Range<usize>, coefficients: &[Vec<Row>], recipe: &mut Recipe) {
        let variance =
            |index: usize| coefficients.iter().map(|rows| rows[index].sum_of_squares()).sum::<f32>() + NUGGET;
        recipe.spread = (0..recipe.gain.len()).map(|index| variance(index).sqrt()).collect();
        let field = self.variance(loci.clone(), recipe.start, |index| recipe.spread[index]);
        let gains = recipe.gain[loci.start - recipe.start..].iter_mut();
        gains.zip(field).for_each(|(gain, variance)| *gain = 1.0 / variance.sqrt());
    }
}

impl Fitted {
    /// Takes the tails, and these loci's margins and variances, from their own fits.
    pub(super) fn keep_plain(&mut self, loci: Range<usize>, with_components: bool) {
        let Self { fits, moderated, recipe, margins, components } = self;
        let own = loci.start - recipe.start..loci.end - recipe.start;
        let (tails, sds): (_, Vec<f32>) = moderated.df.iter().map(|&df| tail_and_sd(df)).unzip();
        recipe.tail = tails;
        margins.mean = fits.effect[own.clone()].to_vec();
        margins.sd = own.clone().map(|locus| moderated.error[locus] * sds[locus]).collect();
        if with_components {
            *components = fits.components.iter().map(|column| column[own.clone()].to_vec()).collect();
        }
    }
}
