//! The space in which the labellings lie: what the strata and the covariates leave of the units'.

use crate::numeric::linear::{Basis, dot};

/// Replaces each value by the mean of its group.
pub(super) fn group_means(values: &[f64], codes: &[usize]) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); codes.iter().max().map_or(0, |last| last + 1)];
    for (value, &code) in values.iter().zip(codes) {
        sums[code] = (sums[code].0 + value, sums[code].1 + 1.0);
    }
    sums.iter().map(|(sum, count)| sum / count).collect()
}

pub(super) fn centred(values: &[f64], codes: &[usize]) -> Vec<f64> {
    let means = group_means(values, codes);
    values.iter().zip(codes).map(|(value, &code)| value - means[code]).collect()
}

/// Vectors with a value for each unit that are orthogonal to the strata and the covariates.
#[derive(Debug, Clone)]
pub struct Space {
    stratum_of: Vec<usize>,
    strata: usize,
    /// The other effects, orthogonal to the strata.
    covariates: Basis,
}

impl Space {
    /// The space that these strata leave. Units that are alone in theirs share one, where they can change
    /// places.
    pub(super) fn new(stratum_of: &[usize]) -> Self {
        let mut sizes = vec![0; stratum_of.iter().max().map_or(0, |last| last + 1)];
        stratum_of.iter().for_each(|&stratum| sizes[stratum] += 1);
        let pooled: Vec<_> =
            stratum_of.iter().map(|&stratum| (sizes[stratum] > 1).then_some(stratum)).collect();
        let (stratum_of, strata) = renumber(&pooled);
        Self { stratum_of, strata, covariates: Basis::default() }
    }

    /// The units of each stratum. A relabelling moves them only within it.
    pub fn strata(&self) -> Vec<Vec<usize>> {
        members(&self.stratum_of, 0..)
    }

    /// The number of units.
    pub fn units(&self) -> usize {
        self.stratum_of.len()
    }

    /// Orthonormal columns for the other effects.
    pub fn covariates(&self) -> &[Vec<f64>] {
        &self.covariates.vectors
    }

    /// The part of `column` in this space.
    pub fn project(&self, column: &[f64]) -> Vec<f64> {
        self.covariates.residual(&centred(column, &self.stratum_of))
    }

    /// The degrees of freedom that are left.
    pub fn dimension(&self) -> usize {
        self.units() - self.strata - self.covariates.rank()
    }

    /// The projection, unless rounding explains it.
    fn part(&self, column: &[f64]) -> Option<Vec<f64>> {
        let part = self.project(column);
        (dot(&part, &part) > 1e-10 * dot(column, column).max(1e-14)).then_some(part)
    }

    /// Makes a column a covariate.
    pub(super) fn remove(&mut self, column: &[f64]) {
        if let Some(part) = self.part(column) {
            self.covariates.extend(&part);
        }
    }

    /// Orthonormal directions for the parts of these columns, if those are independent.
    pub(super) fn directions(&self, columns: &[Vec<f64>]) -> Option<Vec<Vec<f64>>> {
        let basis = Basis::spanning(columns.iter().filter_map(|column| self.part(column)));
        (basis.rank() == columns.len()).then_some(basis.vectors)
    }
}

/// Each value's rank among the distinct ones, and their number.
pub(super) fn renumber<T: Ord + Clone>(values: &[T]) -> (Vec<usize>, usize) {
    let mut distinct = values.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    (values.iter().map(|value| distinct.partition_point(|other| other < value)).collect(), distinct.len())
}

/// The `items` that have each code.
pub(super) fn members(codes: &[usize], items: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); codes.iter().max().map_or(0, |last| last + 1)];
    codes.iter().zip(items).for_each(|(&code, item)| members[code].push(item));
    members
}
