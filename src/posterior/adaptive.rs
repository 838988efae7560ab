//! From the locus model to what the trees start from: each locus's estimate, standard error and residuals.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};

use super::noise::tail_and_sd;
use super::tree::{RESIDUALS, TreePrior};
use super::{FunctionalModel, Recipe};
use crate::model::{LocusFits, Moderated, VariancePrior};
use crate::numeric::simd::{self, LANES, Lanes, ROW, Row};

/// The signs with which samples beyond the sixteenth are added to the first sixteen: a bit for each.
const SIGNS: u64 = 0x9e37_79b9_7f4a_0000;

/// A locus's residuals in sixteen bytes, as a vector of length 127. Their angles between loci are kept on average.
#[inline(always)]
fn packed<S: Simd>(simd: S, residuals: &Row) -> [i8; RESIDUALS] {
    const FACTORS: [Lanes; 4] = {
        let (mut factors, mut sample) = ([[1.0; LANES]; 4], 0);
        while sample < ROW {
            factors[sample / LANES][sample % LANES] -= 2.0 * (SIGNS >> sample & 1) as f32;
            sample += 1;
        }
        factors
    };
    let mut sums = f32x16::splat(simd, 0.0);
    for (values, factors) in residuals.load(simd).into_iter().zip(&FACTORS) {
        sums += values * f32x16::load_array_ref(simd, factors);
    }
    let whole: i32x16<S> = (sums * (127.0 / (sums * sums).reduce_sum().sqrt().max(1e-2))).to_int();
    whole.to_array().map(|value| value as i8)
}

impl FunctionalModel<'_> {
    /// The recipe of the loci from `start` on that have these fits.
    pub(super) fn tree_recipe(&self, start: usize, fits: &LocusFits, moderated: &Moderated) -> Recipe {
        let mut recipe = Recipe {
            start,
            positions: fits.positions.clone(),
            estimate: fits.effect.clone(),
            error: moderated.error.clone(),
            tail: moderated.df.iter().map(|&df| tail_and_sd(df).0).collect(),
            residuals: vec![[0; RESIDUALS]; fits.positions.len()],
            ..Recipe::default()
        };
        dispatch!(simd::level(), simd => for (own, row) in recipe.residuals.iter_mut().zip(&fits.residuals[0]) {
            *own = packed(simd, row);
        });
        // Noise alone makes an overall test's largest difference positive. Times the signed root of 1 − 1/F it
        // lies about zero, and the mean of |F − 1| gives its spread.
        let tested = self.locus.contrast.directions.len() as f32;
        for (locus, (estimate, error)) in
            recipe.estimate.iter_mut().zip(&mut recipe.error).enumerate().filter(|_| tested > 1.0)
        {
            let statistic = moderated.statistic(locus);
            let at_one = if statistic > 1e-6 { (*estimate / statistic.sqrt()).max(*error) } else { *error };
            *estimate = at_one * (statistic - 1.0).abs().sqrt().copysign(statistic - 1.0);
            *error = at_one * (0.8 * (2.0 / tested).sqrt()).sqrt();
        }
        recipe
    }

    /// Fits the trees' prior to these stretches, with their fits.
    pub(super) fn fit_tree_prior(
        &self,
        stretches: &[Range<usize>],
        fits: &mut [LocusFits],
        prior: &VariancePrior,
    ) -> TreePrior {
        let recipe = |(loci, fits): (&Range<usize>, &mut LocusFits)| {
            let moderated = self.locus.moderate(fits, prior);
            self.tree_recipe(loci.start, fits, &moderated)
        };
        let recipes: Vec<_> = stretches.iter().zip(&mut *fits).map(recipe).collect();
        let pieces = recipes.iter().zip(stretches).map(|(recipe, loci)| {
            self.study.genome.pieces(loci.clone()).map(|piece| (recipe, piece.from(loci.start))).collect()
        });
        let df: f32 = fits.iter().flat_map(LocusFits::variances).map(|(_, df, _)| df).sum();
        TreePrior::fit(
            &pieces.collect::<Vec<_>>(),
            df / stretches.iter().map(Range::len).sum::<usize>() as f32,
        )
    }
}
