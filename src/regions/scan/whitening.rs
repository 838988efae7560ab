//! Discounts the noise that samples share across the genome: cell mixture, purity, chip, conversion.
//!
//! With Σ the covariance between units of the standardised residuals, a labelling x is tested along
//! Σ⁻¹x, as in generalised least squares. True signal adds a multiple of xx′ to Σ, which leaves that
//! direction as it is but would shrink the statistic, as genomic control does. Each labelling's
//! *gain* undoes that: it takes the noise from each unit's own variance, which neither signal nor
//! factors inflate. That also evens out the labellings when one group is noisier than the other.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::prelude::*;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::planes::{Matrix, Planes};
use crate::design::{Relabelling, Space};
use crate::numeric::linear::{Basis, add_scaled, dot};

/// The most factors. Beyond them the noise is taken to be even.
const MOST_FACTORS: usize = 48;

/// Added to Σ's eigenvalues, whose mean is 1.
const RIDGE: f64 = 0.1;

/// The map W = (rest·I + mixes′·factors)·diag(scales), with W′W ≈ Σ⁻¹.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Whitening {
    scales: Vec<f64>,
    rest: f64,
    /// An orthonormal basis of the leading factors.
    factors: Vec<Vec<f64>>,
    /// For each factor, what a unit of it adds to the result.
    mixes: Vec<Vec<f64>>,
    /// Each unit's variance, as far as the map leaves it.
    variances: Vec<f64>,
}

/// The map in single precision, for many loci at once.
#[derive(Debug, Clone)]
pub(super) struct Operator {
    /// The diagonal part, and the two factors of the rest.
    diagonal: Vec<f32>,
    factors: Matrix,
    mixes: Matrix,
}

fn times(matrix: &[Vec<f64>], vector: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| dot(row, vector)).collect()
}

/// The residuals of a value of 1 in one unit alone.
fn alone(unit: usize, space: &Space) -> Vec<f64> {
    space.project(&(0..space.units()).map(|other| f64::from(other == unit)).collect::<Vec<_>>())
}

fn normalise(covariance: &mut [Vec<f64>], dimension: usize) {
    let trace: f64 = covariance.iter().enumerate().map(|(unit, row)| row[unit]).sum();
    covariance.iter_mut().flatten().for_each(|value| *value *= dimension as f64 / trace.max(1e-300));
}

/// Gives the difference between two copies of one sample an ordinary variance. It has none, and would
/// otherwise draw all the weight.
pub(super) fn separate_copies(covariance: &mut [Vec<f64>]) {
    let units = covariance.len();
    let typical = (0..units).map(|unit| covariance[unit][unit]).sum::<f64>() / units as f64;
    for (a, b) in (0..units).flat_map(|a| (0..a).map(move |b| (a, b))) {
        if covariance[a][a] + covariance[b][b] - 2.0 * covariance[a][b] < 1e-3 * covariance[a][a].min(typical)
        {
            for (row, column, sign) in [(a, a, 1.0), (b, b, 1.0), (a, b, -1.0), (b, a, -1.0)] {
                covariance[row][column] += sign * typical / 2.0;
            }
        }
    }
}

impl Whitening {
    /// The map that changes nothing, for this covariance.
    pub fn none(covariance: &[Vec<f64>], space: &Space) -> Self {
        let scales = vec![1.0; covariance.len()];
        Self { scales, rest: 1.0, factors: Vec::new(), mixes: Vec::new(), variances: Vec::new() }
            .with_variances(covariance, space)
    }

    /// From the summed outer products of the residuals of some `loci`.
    pub fn fit(products: &[Vec<f64>], loci: usize, space: &Space) -> Self {
        let (mut covariance, dimension) = (products.to_vec(), space.dimension());
        let units = covariance.len();
        let ridge = RIDGE + 5.0 * dimension as f64 / loci.max(1) as f64;

        normalise(&mut covariance, dimension);
        let scales: Vec<f64> = (0..units).map(|unit| 1.0 / (covariance[unit][unit] + ridge).sqrt()).collect();
        for (row, left) in covariance.iter_mut().zip(&scales) {
            row.iter_mut().zip(&scales).for_each(|(value, right)| *value *= left * right);
        }
        normalise(&mut covariance, dimension);
        let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(0);
        let mut factors: Vec<Vec<f64>> = (0..dimension.min(MOST_FACTORS))
            .map(|_| (0..units).map(|_| random.random_range(-1.0..1.0)).collect())
            .collect();
        for _ in 0..if dimension > MOST_FACTORS { 12 } else { 2 } {
            factors = Basis::spanning(factors.iter().map(|factor| times(&covariance, factor))).vectors;
        }
        let inner: Vec<Vec<f64>> =
            factors.iter().map(|factor| times(&factors, &times(&covariance, factor))).collect();
        let explained: f64 = inner.iter().enumerate().map(|(factor, row)| row[factor]).sum();
        let rest = 1.0
            / ((dimension as f64 - explained).max(0.0) / (dimension - factors.len()).max(1) as f64 + ridge)
                .sqrt();

        // Gram–Schmidt in the metric of Σ + ridge gives the rows of the inverse Cholesky factor.
        let metric =
            |left: &[f64], right: &[f64]| dot(left, &times(&inner, right)) + ridge * dot(left, right);
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for factor in 0..factors.len() {
            let mut row: Vec<f64> = (0..factors.len()).map(|other| f64::from(other == factor)).collect();
            for earlier in &rows {
                let along = metric(earlier, &row);
                add_scaled(&mut row, -along, earlier);
            }
            let length = metric(&row, &row).sqrt();
            rows.push(row.iter().map(|value| value / length).collect());
        }
        let mix = |factor: usize| {
            let mut mix: Vec<f64> = factors[factor].iter().map(|value| -rest * value).collect();
            rows.iter().zip(&factors).for_each(|(row, axis)| add_scaled(&mut mix, row[factor], axis));
            mix
        };
        Self { scales, rest, mixes: (0..factors.len()).map(mix).collect(), factors, variances: Vec::new() }
            .with_variances(products, space)
    }

    /// Finds the independent variances that would give each unit, once the map has freed it of the
    /// others, the variance that it has.
    fn with_variances(mut self, covariance: &[Vec<f64>], space: &Space) -> Self {
        let units = covariance.len();
        let probe = |unit: usize| {
            let weights = self.weights(&self.whiten(&alone(unit, space)), space);
            (
                dot(&weights, &times(covariance, &weights)),
                weights.iter().map(|weight| weight * weight).collect(),
            )
        };
        let (found, squares): (Vec<f64>, Vec<Vec<f64>>) = (0..units).into_par_iter().map(probe).unzip();
        let total: f64 = squares.iter().flatten().sum();
        let typical = (found.iter().sum::<f64>() / total).max(1e-30);
        self.variances = vec![typical; units];
        for _ in 0..20 {
            let expected = times(&squares, &self.variances);
            for ((variance, found), expected) in self.variances.iter_mut().zip(&found).zip(expected) {
                *variance = (*variance * found / expected.max(1e-300)).clamp(0.01 * typical, 100.0 * typical);
            }
        }
        self
    }

    /// The covariance that the residuals would have if the units were independent.
    pub fn independent_covariance(&self, space: &Space) -> Vec<Vec<f64>> {
        let row = |unit: usize| {
            space.project(
                &alone(unit, space)
                    .iter()
                    .zip(&self.variances)
                    .map(|(weight, variance)| weight * variance)
                    .collect::<Vec<_>>(),
            )
        };
        (0..space.units()).map(row).collect()
    }

    fn whiten(&self, vector: &[f64]) -> Vec<f64> {
        self.low_rank(&self.factors, &self.mixes, &self.scaled(vector))
    }

    /// The weight that a direction after whitening puts on each unit's value.
    fn weights(&self, direction: &[f64], space: &Space) -> Vec<f64> {
        space.project(&self.scaled(&self.low_rank(&self.mixes, &self.factors, direction)))
    }

    fn scaled(&self, vector: &[f64]) -> Vec<f64> {
        vector.iter().zip(&self.scales).map(|(value, scale)| value * scale).collect()
    }

    /// rest·vector + added′·taken·vector.
    fn low_rank(&self, taken: &[Vec<f64>], added: &[Vec<f64>], vector: &[f64]) -> Vec<f64> {
        let mut result: Vec<f64> = vector.iter().map(|value| value * self.rest).collect();
        times(taken, vector)
            .into_iter()
            .zip(added)
            .for_each(|(amount, added)| add_scaled(&mut result, amount, added));
        result
    }

    /// Each labelling's orthonormal directions after whitening, and its gain.
    pub fn labellings(&self, relabelling: &Relabelling) -> (Vec<Vec<Vec<f64>>>, Vec<f32>) {
        let noise = |direction: &Vec<f64>| {
            let weights = self.weights(direction, &relabelling.space);
            weights
                .iter()
                .zip(&self.variances)
                .map(|(weight, variance)| weight * weight * variance)
                .sum::<f64>()
        };
        let directions: Vec<_> = relabelling
            .labellings
            .iter()
            .map(|own| Basis::spanning(own.iter().map(|direction| self.whiten(direction))).vectors)
            .collect();
        let noises: Vec<f64> = directions.iter().map(|own| own.iter().map(noise).sum()).collect();
        let mut sorted = noises.clone();
        sorted.sort_by(f64::total_cmp);
        (directions, noises.iter().map(|noise| (sorted[sorted.len() / 2] / noise) as f32).collect())
    }

    pub fn operator(&self) -> Operator {
        let by_unit: Vec<Vec<f64>> =
            (0..self.scales.len()).map(|unit| self.mixes.iter().map(|mix| mix[unit]).collect()).collect();
        let factors: Vec<_> = self.factors.iter().map(|factor| self.scaled(factor)).collect();
        Operator {
            diagonal: self.scales.iter().map(|scale| (scale * self.rest) as f32).collect(),
            factors: Matrix::new(&factors),
            mixes: Matrix::new(&by_unit),
        }
    }
}

impl Operator {
    #[simd]
    pub fn apply<S: Simd>(&self, simd: S, units: &Planes) -> Planes {
        let (mut amounts, mut whitened) = (Planes::default(), Planes::default());
        self.factors.multiply(simd, units, &mut amounts);
        self.mixes.multiply(simd, &amounts, &mut whitened);
        for (unit, scale) in self.diagonal.iter().enumerate() {
            whitened
                .row_mut(unit)
                .iter_mut()
                .zip(units.row(unit))
                .for_each(|(value, own)| *value += scale * own);
        }
        whitened
    }
}
