//! When a test's groups cannot share one residual variance.

use super::{Contrast, Design, Factor};
use crate::linear::Basis;

/// A pooled variance is given up if one group's is this many times another's, and it understates the
/// effect's by this factor. Relabellings correct its scale, but not the heavy tails of a few noisy samples.
const UNEQUAL: f64 = 2.0;
const UNDERSTATED: f64 = 1.1;

/// A test's groups, for which one pooled variance could be too small.
#[derive(Debug, Clone)]
pub struct Imbalance {
    groups: Factor,
    /// Each group's share of the effect's variance if all were equally noisy, and of the residuals'.
    shares: Vec<(f64, f64)>,
}

impl Design {
    /// None if the test is balanced enough to bear any difference in noise, or its groups have their own
    /// variances already or are too small for them.
    pub fn imbalance(&self, contrast: &Contrast) -> Option<Imbalance> {
        let tested = || {
            let variables = self.variables().enumerate().filter(|(at, _)| contrast.variables.contains(at));
            variables.filter_map(|(_, (name, values))| Some((name, values.factor()?)))
        };
        let name = tested().map(|(name, _)| name).collect::<Vec<_>>().join(":");
        let mut groups = Factor::crossing(name, tested().map(|(_, factor)| factor));
        groups.levels.iter_mut().for_each(|level| *level = level.replace('\t', "_"));
        let (effect, fitted) = (Basis::spanning(self.split(contrast).1), Basis::spanning(&self.fixed));
        let leverage = |basis: &Basis, sample: usize| -> f64 {
            basis.vectors.iter().map(|vector| vector[sample] * vector[sample]).sum()
        };
        let mut shares = vec![(0.0, 0.0); groups.levels.len()];
        for (sample, &group) in groups.codes.iter().enumerate() {
            shares[group].0 += leverage(&effect, sample) / effect.rank() as f64;
            shares[group].1 += (1.0 - leverage(&fitted, sample)) / self.residual_df() as f64;
        }
        let is_estimable = shares.iter().all(|(_, residual)| residual * self.residual_df() as f64 > 0.5);
        let is_at_risk = shares.iter().any(|(effect, residual)| *effect > UNDERSTATED * residual);
        (self.variance_groups.is_none() && is_estimable && is_at_risk).then_some(Imbalance { groups, shares })
    }
}

impl Imbalance {
    /// The groups, if they need their own variances, given each sample's mean squared residual.
    pub fn unequal_groups(self, squares: &[f64]) -> Option<Factor> {
        let mut variances = vec![0.0; self.shares.len()];
        for (square, &group) in squares.iter().zip(&self.groups.codes) {
            variances[group] += square / self.shares[group].1;
        }
        let needed: f64 =
            variances.iter().zip(&self.shares).map(|(variance, (effect, _))| variance * effect).sum();
        let least = variances.iter().copied().fold(f64::INFINITY, f64::min);
        let are_unequal = variances.iter().any(|&variance| variance > UNEQUAL * least);
        (are_unequal && needed > UNDERSTATED * squares.iter().sum::<f64>()).then_some(self.groups)
    }
}
