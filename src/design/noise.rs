//! How noisy each group of samples is across the genome, and whether they can share one variance.

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

use super::{Contrast, Design, Factor};
use crate::numeric::linear::{Basis, dot};

/// A pooled variance is given up if one group's is this many times another's, and it misstates the
/// effect's by this factor. Relabellings correct its scale, but not the heavy tails of a few noisy samples.
const UNEQUAL: f64 = 2.0;
const MISSTATED: f64 = 1.1;

/// It is also given up if their ratio varies between loci this many times more than random groups' does.
const PATCHY: f64 = 1.5;
const SHUFFLES: usize = 4;

/// Groups of samples whose noise matters to a test.
#[derive(Debug, Clone)]
pub struct NoiseGroups {
    /// The groups.
    pub factor: Factor,
    /// Each group's share of the effect's variance, if all were equally noisy.
    of_effect: Vec<f64>,
    /// Its share of the residual degrees of freedom.
    of_residual: Vec<f64>,
    /// The residual degrees of freedom for each sample.
    freedom: f64,
}

impl Design {
    /// The tested groups, if they share a variance with others or are so unbalanced that they may need
    /// their own.
    pub fn noise_groups(&self, contrast: &Contrast) -> Option<NoiseGroups> {
        let factor = self.tested_groups(contrast);
        let share = |basis: Basis, part: fn(f64) -> f64, total: usize| {
            let mut shares = vec![0.0; factor.levels.len()];
            for (sample, &group) in factor.codes.iter().enumerate() {
                shares[group] +=
                    part(basis.vectors.iter().map(|vector| vector[sample].powi(2)).sum()) / total as f64;
            }
            shares
        };
        let of_effect =
            share(Basis::spanning(self.split(contrast).1), |leverage| leverage, contrast.directions.len());
        let of_residual = share(Basis::spanning(&self.fixed), |leverage| 1.0 - leverage, self.residual_df());
        let is_estimable = of_residual.iter().all(|share| share * self.residual_df() as f64 > 0.5);
        let is_at_risk =
            of_effect.iter().zip(&of_residual).any(|(effect, residual)| *effect > MISSTATED * residual);
        (is_estimable && is_at_risk && self.variance_groups.is_none()).then_some(NoiseGroups {
            factor,
            of_effect,
            of_residual,
            freedom: self.residual_df() as f64 / self.samples as f64,
        })
    }

    fn tested_groups(&self, contrast: &Contrast) -> Factor {
        let tested = self.variables().enumerate().filter(|(at, _)| contrast.variables.contains(at));
        let (names, factors): (Vec<_>, Vec<_>) =
            tested.filter_map(|(_, (name, values))| Some((name, values.factor()?))).unzip();
        let mut groups = Factor::crossing(names.join(":"), factors.into_iter());
        groups.levels.iter_mut().for_each(|level| *level = level.replace('\t', "_"));
        groups
    }
}

impl NoiseGroups {
    /// Passes `take` the share that each group of `codes` has of each locus's squared residuals over their
    /// variances, and the share that it is due. Loci where a group does not vary are left out.
    fn shares(
        &self,
        loci: &[Vec<f32>],
        variances: &[f64],
        codes: &[usize],
        mut take: impl FnMut(usize, f64, f64),
    ) {
        let sizes = self.factor.sizes();
        let scales: Vec<_> = self
            .factor
            .codes
            .iter()
            .map(|&own| (1.0 / variances[own], self.of_residual[own] / sizes[own] as f64))
            .collect();
        let mut sums = vec![(0.0, 0.0); sizes.len()];
        for residuals in loci {
            sums.fill((0.0, 0.0));
            for ((&residual, &group), (precision, df)) in residuals.iter().zip(codes).zip(&scales) {
                sums[group].0 += f64::from(residual * residual) * precision;
                sums[group].1 += f64::from(residual != 0.0) * df;
            }
            let (total, total_df) =
                sums.iter().fold((0.0, 0.0), |(sum, all), (own, df)| (sum + own, all + df));
            if sums.iter().all(|(squares, _)| *squares > 1e-8) {
                sums.iter()
                    .enumerate()
                    .for_each(|(group, (own, df))| take(group, own / total, df / total_df));
            }
        }
    }

    /// The groups' relative variances, from loci's residuals of unit length, which are zero where missing.
    /// They leave each group its due share on average (Tyler 1987), so no locus can dominate.
    fn variances(&self, loci: &[Vec<f32>]) -> Vec<f64> {
        let mut variances = vec![1.0; self.of_residual.len()];
        for _ in 0..12 {
            // One locus of equal noise is assumed.
            let mut sums: Vec<_> = self.of_residual.iter().map(|&share| (share, share)).collect();
            self.shares(loci, &variances, &self.factor.codes, |group, found, due| {
                sums[group] = (sums[group].0 + found, sums[group].1 + due);
            });
            variances.iter_mut().zip(sums).for_each(|(variance, (found, due))| *variance *= found / due);
        }
        variances
    }

    /// Whether these loci show that the groups need their own variances.
    pub fn are_unequal(&self, loci: &[Vec<f32>]) -> bool {
        let variances = &self.variances(loci);
        let misstated = dot(variances, &self.of_effect) / dot(variances, &self.of_residual);
        let least = variances.iter().copied().fold(f64::INFINITY, f64::min);
        // A noisy group that is not compared only overstates the variance.
        let is_bystander =
            self.of_effect.iter().zip(&self.of_residual).any(|(effect, residual)| *effect < 0.1 * residual);
        let is_misstated = variances.iter().any(|&variance| variance > UNEQUAL * least)
            && (misstated > MISSTATED || is_bystander && misstated < 1.0 / MISSTATED);
        let scatter = |codes: &[usize]| {
            let (mut sum, mut count) = (0.0, 0.0_f64);
            self.shares(loci, variances, codes, |_, found, due| {
                (sum, count) = (sum + (found - due) * (found - due) / due, count + 1.0)
            });
            sum / count.max(1.0)
        };
        let (mut random, mut codes) = (ChaCha8Rng::seed_from_u64(0), self.factor.codes.clone());
        let shuffled = (0..SHUFFLES).map(|_| {
            codes.shuffle(&mut random);
            scatter(&codes)
        });
        // A true group's residuals sum to zero, which alone makes its share vary more.
        is_misstated
            || scatter(&self.factor.codes) * self.freedom > PATCHY * shuffled.sum::<f64>() / SHUFFLES as f64
    }
}
