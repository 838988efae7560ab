//! Consecutive loci by samples, ready for vector code.

use fearless_simd::{dispatch, f32x8, f32x16, prelude::*};

use super::solver::{BATCH, Batch};
use crate::numeric::simd::{self, LANES};

/// Sample `s` at locus `l` is at `s * len() + l`. Each plane ends in a spare vector of zeros, so
/// that a whole vector can be loaded at any locus.
#[derive(Debug, Clone, Default)]
pub struct Cells {
    /// 1-based positions.
    pub positions: Vec<u32>,
    /// Proportions or signals; zero where missing.
    pub values: Vec<f32>,
    /// Zero where missing. Otherwise n/(1 + (n − 1)φ) for n reads, or 1 without depths.
    pub weights: Vec<f32>,
    /// Reads, or empty.
    pub depths: Vec<f32>,
}

impl Cells {
    /// Completes cells whose values are still NaN where missing, and which have no weights or padding.
    /// The `dispersion` φ is the correlation between two reads of one sample.
    pub fn weighed(mut self, dispersion: f32) -> Self {
        let Self { values, weights, depths, .. } = &mut self;
        weights.resize(values.len(), 0.0);
        dispatch!(simd::level(), _ => {
            if depths.is_empty() {
                weights.iter_mut().zip(&*values).for_each(|(weight, value)| *weight = f32::from(!value.is_nan()));
            }
            for (weight, depth) in weights.iter_mut().zip(&*depths) {
                *weight = depth / (1.0 + (depth - 1.0) * dispersion);
            }
            for value in values.iter_mut() {
                *value = if value.is_nan() { 0.0 } else { *value };
            }
        });
        [values, weights, depths]
            .into_iter()
            .filter(|plane| !plane.is_empty())
            .for_each(|plane| plane.extend([0.0; LANES]));
        self
    }

    /// The number of loci.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// The weighted mean value and the total weight of these samples, at sixteen loci.
    #[inline(always)]
    pub fn mean<S: Simd>(
        &self,
        simd: S,
        first: usize,
        samples: impl IntoIterator<Item = usize>,
    ) -> (f32x16<S>, f32x16<S>) {
        let (mut sum, mut total) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
        for sample in samples {
            let weight = lanes(simd, &self.weights, sample * self.len() + first);
            sum += weight * lanes(simd, &self.values, sample * self.len() + first);
            total += weight;
        }
        (sum / total.max(1e-9), total)
    }
}

/// The sixteen values from `first` on.
#[inline(always)]
pub fn lanes<S: Simd>(simd: S, values: &[f32], first: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[first..first + LANES])
}

/// Overwrites the sixteen values from `first` on.
#[inline(always)]
pub fn put_lanes<S: Simd>(vector: f32x16<S>, values: &mut [f32], first: usize) {
    vector.store_slice(&mut values[first..first + LANES]);
}

/// The eight values from `first` on, in double precision.
#[inline(always)]
pub fn batch<S: Simd>(simd: S, values: &[f32], first: usize) -> Batch<S> {
    let (low, high) = f32x8::from_slice(simd, &values[first..first + BATCH]).widen();
    low.combine(high)
}
