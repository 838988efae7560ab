//! How noisy each group of samples is across the genome, and whether they can share one variance.

use super::{Contrast, Design, Factor};
use crate::linear::{Basis, dot};

/// A pooled variance is given up if one group's is this many times another's, and it understates the
/// effect's by this factor. Relabellings correct its scale, but not the heavy tails of a few noisy samples.
const UNEQUAL: f64 = 2.0;
const UNDERSTATED: f64 = 1.1;

/// Groups of samples whose noise matters to a test.
#[derive(Debug, Clone)]
pub struct NoiseGroups {
    /// The groups.
    pub factor: Factor,
    /// Each group's share of the effect's variance, if all were equally noisy.
    of_effect: Vec<f64>,
    /// Its share of the residual degrees of freedom.
    of_residual: Vec<f64>,
}

impl Design {
    /// The groups that have their own variances, or else the tested ones if they are so unbalanced that
    /// they may need them.
    pub fn noise_groups(&self, contrast: &Contrast) -> Option<NoiseGroups> {
        let factor = self.variance_groups.clone().unwrap_or_else(|| self.tested_groups(contrast));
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
            of_effect.iter().zip(&of_residual).any(|(effect, residual)| *effect > UNDERSTATED * residual);
        (is_estimable && (is_at_risk || self.variance_groups.is_some())).then_some(NoiseGroups {
            factor,
            of_effect,
            of_residual,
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
    /// Each group's sum of squares and degrees of freedom, from a locus's residuals of unit length. A
    /// missing sample has zero. None if a group does not vary there.
    pub fn sums(&self, residuals: impl Iterator<Item = f32>) -> Option<Vec<(f64, f64)>> {
        let (mut sums, sizes) = (vec![(0.0, 0.0); self.of_residual.len()], self.factor.sizes());
        for (residual, &group) in residuals.zip(&self.factor.codes).filter(|(residual, _)| *residual != 0.0) {
            sums[group].0 += f64::from(residual * residual);
            sums[group].1 += self.of_residual[group] / sizes[group] as f64;
        }
        sums.iter().all(|(squares, _)| *squares > 1e-8).then_some(sums)
    }

    /// The groups' relative variances, from many loci's [`Self::sums`]. They are those that leave each
    /// group its due share of a locus's squares on average (Tyler 1987), so no locus can dominate.
    pub fn variances(&self, loci: &[Vec<(f64, f64)>]) -> Vec<f64> {
        let mut variances = vec![1.0; self.of_residual.len()];
        for _ in 0..12 {
            // One locus of equal noise is assumed.
            let mut shares: Vec<_> = self.of_residual.iter().map(|&share| (share, share)).collect();
            for sums in loci {
                let scaled =
                    || sums.iter().zip(&variances).map(|((squares, df), variance)| (squares / variance, df));
                let (total, total_df) =
                    scaled().fold((0.0, 0.0), |(sum, all), (own, df)| (sum + own, all + df));
                for ((found, due), (own, df)) in shares.iter_mut().zip(scaled()) {
                    (*found, *due) = (*found + own / total, *due + df / total_df);
                }
            }
            variances.iter_mut().zip(shares).for_each(|(variance, (found, due))| *variance *= found / due);
        }
        variances
    }

    /// Whether groups with these variances need their own.
    pub fn are_unequal(&self, variances: &[f64]) -> bool {
        let least = variances.iter().copied().fold(f64::INFINITY, f64::min);
        variances.iter().any(|&variance| variance > UNEQUAL * least)
            && dot(variances, &self.of_effect) > UNDERSTATED * dot(variances, &self.of_residual)
    }
}
