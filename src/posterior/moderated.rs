//! The default posterior: each locus keeps its own moderated t, and the wavelets join the loci.
//!
//! Each coefficient's variance is that of the standardised residuals' coefficients. Normal
//! coefficients with those variances invert to a field, which is scaled to unit variance and mapped
//! to each locus's t. A noisy locus therefore never lends its variance to its neighbours.

use std::ops::Range;

use super::noise::tail_and_sd;
use super::{Fitted, FunctionalModel};
use crate::numeric::simd::Row;

/// Independent noise added to the field, so that loci with no residuals have some.
const NUGGET: f32 = 1e-3;

impl FunctionalModel<'_> {
    pub(super) fn moderated(
        &self,
        loci: Range<usize>,
        coefficients: &[Vec<Row>],
        with_components: bool,
        fitted: &mut Fitted,
    ) {
        let Fitted { fits, moderated, recipe, margins, components } = fitted;
        let own = loci.start - recipe.start..loci.end - recipe.start;
        let variance =
            |index: usize| coefficients.iter().map(|rows| rows[index].sum_of_squares()).sum::<f32>() + NUGGET;
        recipe.spread = (0..recipe.gain.len()).map(|index| variance(index).sqrt()).collect();
        let field = self.variance(loci, recipe.start, |index| recipe.spread[index]);
        recipe.gain[own.clone()]
            .iter_mut()
            .zip(field)
            .for_each(|(gain, variance)| *gain = 1.0 / variance.sqrt());

        let (tails, sds): (_, Vec<f32>) = moderated.df.iter().map(|&df| tail_and_sd(df)).unzip();
        recipe.tail = tails;
        margins.mean = fits.effect[own.clone()].to_vec();
        margins.sd = own.clone().map(|locus| moderated.error[locus] * sds[locus]).collect();
        if with_components {
            *components = fits.components.iter().map(|column| column[own.clone()].to_vec()).collect();
        }
    }
}
