//! Many covariates of the null model, fitted through their cross-products. Each lane then holds a small
//! triangle, and not a column of units for every covariate.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::numeric::dense::{self, Columns, SPARE, TILE, diagonal};

/// A covariate is dropped where the strata and the earlier ones leave less than this of its weighted squares.
pub(super) const LEAST_LEFT: f32 = 1e-4;

/// The covariates' normal equations within the strata, at sixteen loci.
pub(super) struct NormalEquations<'a, S: Simd> {
    columns: &'a Columns<f32>,
    factor: Vec<f32x16<S>>,
    /// One over each pivot; zero for a dropped covariate.
    pub inverses: Vec<f32x16<S>>,
    /// Each stratum's weighted sums of the covariates, and one over its weight.
    sums: Vec<f32x16<S>>,
    scales: Vec<f32x16<S>>,
    scratch: Vec<[f32x16<S>; TILE]>,
    weighted: Vec<f32x16<S>>,
    coefficients: Vec<f32x16<S>>,
}

impl<'a, S: Simd> NormalEquations<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, columns: &'a Columns<f32>, units: usize, strata: usize) -> Self {
        let (zero, size) = (f32x16::splat(simd, 0.0), columns.count());
        Self {
            columns,
            factor: vec![zero; diagonal(size, size) + SPARE],
            inverses: vec![zero; size],
            sums: vec![zero; strata * size.next_multiple_of(TILE)],
            scales: vec![zero; strata],
            scratch: Vec::new(),
            weighted: vec![zero; units],
            coefficients: vec![zero; size.next_multiple_of(TILE)],
        }
    }

    /// Factorises them for these weights.
    #[simd]
    pub fn weigh(&mut self, simd: S, weights: &[f32x16<S>], strata: &[Vec<usize>]) {
        let (zero, size) = (f32x16::splat(simd, 0.0), self.columns.count());
        self.factor.fill(zero);
        self.columns.add_products(simd, (&mut self.factor, size), weights, &mut self.scratch);
        for (column, whole) in self.inverses.iter_mut().enumerate() {
            *whole = self.factor[diagonal(size, column)];
        }
        let sums = self.sums.chunks_exact_mut(self.coefficients.len());
        for ((stratum, sums), scale) in strata.iter().zip(sums).zip(&mut self.scales) {
            self.columns.sum(simd, (weights, stratum.iter().copied()), sums);
            let mut total = zero + 1e-20;
            for &unit in stratum {
                total += weights[unit];
            }
            *scale = (zero + 1.0) / total;
        }
        dense::subtract_squares(
            simd,
            (&mut self.factor, size),
            (&self.sums, &self.scales),
            &mut self.scratch,
        );
        for column in 0..size {
            dense::eliminate_into(simd, (&mut self.factor, size), column, &self.inverses, &mut self.scratch);
            let pivot = self.factor[diagonal(size, column)];
            let is_sound = pivot.simd_gt(self.inverses[column] * LEAST_LEFT);
            self.inverses[column] = is_sound.select((zero + 1.0) / pivot.max(1e-30), zero);
        }
    }

    /// Takes the covariates' fit out of `values`, given what the strata leave of them, times the `roots` of
    /// their weights. The strata's means are still to be removed.
    #[simd]
    pub fn subtract(
        &mut self,
        simd: S,
        (centred, roots): (&[f32x16<S>], &[f32x16<S>]),
        values: &mut [f32x16<S>],
    ) {
        for ((weighted, centred), root) in self.weighted.iter_mut().zip(centred).zip(roots) {
            *weighted = *centred * *root;
        }
        self.columns.sum(simd, (&self.weighted, 0..values.len()), &mut self.coefficients);
        dense::solve(simd, &self.factor, &self.inverses, &mut self.coefficients);
        self.columns.subtract_fit(simd, &self.coefficients, values);
    }
}
