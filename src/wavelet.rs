//! The discrete wavelet transform along a contig's locus index, orthonormal at every length.
//!
//! Coefficients are numbered in place: detail k of level j sits at index (2k + 1)·2^(j−1), and the
//! smooth coefficients at the multiples of 2^levels. Away from the ends they equal those of
//! PyWavelets' `periodization` mode. A coefficient depends only on loci within [`Transform::reach`]
//! of its index, so any stretch can be transformed alone and gives the same bits. Sixty-four curves
//! (samples or draws) are transformed at once, in time and memory linear in the stretch.

mod family;
mod lattice;

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

pub use family::Wavelet;
use lattice::Lattice;

use crate::simd::{self, ROW, Row, RowVectors};

/// The deepest transform on offer.
pub const MOST_LEVELS: usize = 12;

/// A wavelet and a depth.
#[derive(Debug, Clone)]
pub struct Transform {
    analysis: Lattice,
    synthesis: Lattice,
    depth: usize,
}

/// Buffers that [`Transform::inverse`] reuses.
#[derive(Debug, Default)]
pub struct Scratch {
    coarse: Vec<Row>,
    fine: Vec<Row>,
}

impl Transform {
    /// A transform of `depth` levels, at most [`MOST_LEVELS`].
    pub fn new(wavelet: Wavelet, depth: usize) -> Self {
        let (analysis, synthesis) = Lattice::pair(wavelet.low_pass());
        Self { analysis, synthesis, depth: if wavelet == Wavelet::None { 0 } else { depth.min(MOST_LEVELS) } }
    }

    /// The levels used on a contig of this length.
    pub fn levels(&self, length: usize) -> usize {
        self.depth.min(length.max(1).ilog2() as usize)
    }

    /// The level of a detail coefficient, counted from 0 for the finest; `None` for a smooth one.
    pub fn level_of(&self, index: usize, length: usize) -> Option<usize> {
        Some(index.trailing_zeros() as usize).filter(|&level| level < self.levels(length))
    }

    /// The greatest distance between a coefficient's index and a locus that it involves.
    pub fn reach(&self) -> usize {
        self.analysis.stages() * ((1 << self.depth) - 1)
    }

    /// Replaces the `rows` of a contig's loci from index `start` on by their coefficients. Loci
    /// outside the rows count as zero.
    pub fn forward(&self, length: usize, start: usize, rows: &mut [Row]) {
        let rows = std::cell::Cell::from_mut(rows).as_slice_of_cells();
        dispatch!(simd::level(), simd => for level in 0..self.levels(length) {
            let held = start.div_ceil(1 << level)..(start + rows.len()).div_ceil(1 << level);
            // The sweep writes only behind the place that it reads, so it can work in place.
            self.analysis.apply(
                simd,
                length.div_ceil(1 << level),
                held.clone(),
                #[inline(always)]
                |index| if held.contains(&index) { rows[(index << level) - start].get() } else { Row::ZERO }.load(simd),
                #[inline(always)]
                |index, values| rows[(index << level) - start].set(Row::from(values)),
            );
        });
    }

    /// Rebuilds the `loci` of a contig, in order, from the coefficients within reach of them.
    #[inline(always)]
    pub fn inverse<S: Simd>(
        &self,
        simd: S,
        length: usize,
        loci: Range<usize>,
        scratch: &mut Scratch,
        mut coefficient: impl FnMut(usize) -> RowVectors<S>,
        mut locus: impl FnMut(usize, RowVectors<S>),
    ) {
        let levels = self.levels(length);
        let mut needed: [Range<usize>; MOST_LEVELS + 1] = std::array::from_fn(|_| loci.clone());
        for level in 0..levels {
            let inputs = self.synthesis.inputs(&needed[level], length.div_ceil(1 << level));
            needed[level + 1] = inputs.start.div_ceil(2)..inputs.end.div_ceil(2);
        }
        let Scratch { coarse, fine } = scratch;
        fine.clear();
        for index in needed[levels].clone() {
            let values = coefficient(index << levels);
            if levels == 0 { locus(index, values) } else { fine.push(Row::from(values)) }
        }
        for level in (0..levels).rev() {
            std::mem::swap(coarse, fine);
            fine.clear();
            let first = needed[level + 1].start;
            self.synthesis.apply(
                simd,
                length.div_ceil(1 << level),
                needed[level].clone(),
                #[inline(always)]
                |index| {
                    if index % 2 == 0 {
                        coarse[index / 2 - first].load(simd)
                    } else {
                        coefficient(index << level)
                    }
                },
                #[inline(always)]
                |index, values| if level == 0 { locus(index, values) } else { fine.push(Row::from(values)) },
            );
        }
    }

    /// [`Self::inverse`] for callers that hold their rows in memory.
    pub fn inverse_rows(
        &self,
        length: usize,
        loci: Range<usize>,
        coefficient: &dyn Fn(usize) -> Row,
        locus: &mut dyn FnMut(usize, &Row),
    ) {
        dispatch!(simd::level(), simd => self.inverse(
            simd,
            length,
            loci,
            &mut Scratch::default(),
            #[inline(always)]
            |index| coefficient(index).load(simd),
            #[inline(always)]
            |index, values| locus(index, &Row::from(values)),
        ));
    }

    /// Appends the variance at each of the `loci` when the coefficients are independent with
    /// standard deviations `sd`.
    ///
    /// Coefficients of one level that are 2K − 1 apart share no locus, so one curve can carry them
    /// all; the squares of a few dozen such curves sum to the exact variance.
    pub fn variance(
        &self,
        length: usize,
        loci: Range<usize>,
        sd: impl Fn(usize) -> f32,
        variances: &mut Vec<f32>,
    ) {
        let levels = self.levels(length);
        let colours = (2 * self.synthesis.stages()).max(2) - 1;
        let written = variances.len();
        variances.resize(written + loci.len(), 0.0);
        for first_curve in (0..(levels + 1) * colours).step_by(ROW) {
            let coefficient = |index: usize| {
                let level = self.level_of(index, length).unwrap_or(levels);
                let curve = level * colours + (index >> levels.min(level + 1)) % colours;
                let mut row = Row::ZERO;
                if let Some(value) = row.values_mut().get_mut(curve.wrapping_sub(first_curve)) {
                    *value = sd(index);
                }
                row
            };
            self.inverse_rows(length, loci.clone(), &coefficient, &mut |index, row| {
                variances[written + index - loci.start] += row.sum_of_squares();
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use proptest::prelude::*;

    use super::*;

    fn any_transform() -> impl Strategy<Value = Transform> {
        (prop::sample::select(Wavelet::value_variants()), 1..9_usize)
            .prop_map(|(wavelet, depth)| Transform::new(wavelet, depth))
    }

    fn curves(length: usize) -> Vec<Row> {
        let value = |index: usize, lane: usize| ((index * 64 + lane) as f32 * 0.7).powi(2).sin();
        (0..length).map(|index| Row::from_fn(|lane| value(index, lane))).collect()
    }

    fn inverse(transform: &Transform, coefficients: &[Row], loci: Range<usize>) -> Vec<Row> {
        let mut rows = Vec::new();
        let near = loci.start.saturating_sub(transform.reach())..loci.end + transform.reach();
        let coefficient = |index: usize| {
            assert!(near.contains(&index));
            coefficients[index]
        };
        transform.inverse_rows(coefficients.len(), loci, &coefficient, &mut |_, row| rows.push(*row));
        rows
    }

    #[test]
    fn is_orthonormal_at_every_length() {
        for &wavelet in Wavelet::value_variants() {
            for length in 1..=64 {
                let mut basis: Vec<Row> =
                    (0..length).map(|index| Row::from_fn(|lane| f32::from(lane == index))).collect();
                Transform::new(wavelet, 8).forward(length, 0, &mut basis);
                for (i, first) in basis.iter().enumerate() {
                    for (j, second) in basis.iter().enumerate() {
                        let product: f32 =
                            first.values().iter().zip(second.values()).map(|(x, y)| x * y).sum();
                        assert!((product - f32::from(i == j)).abs() < 1e-5, "{wavelet:?} at length {length}");
                    }
                }
            }
        }
    }

    #[test]
    fn equals_the_filter_away_from_the_ends() {
        for &wavelet in &Wavelet::value_variants()[1..] {
            let (data, taps) = (curves(80), wavelet.low_pass());
            let mut coefficients = data.clone();
            Transform::new(wavelet, 1).forward(80, 0, &mut coefficients);
            let smooth: f64 = taps
                .iter()
                .zip(&data[41 - taps.len() / 2..])
                .map(|(tap, row)| tap * f64::from(row.values()[0]))
                .sum();
            assert!((f64::from(coefficients[40].values()[0]) - smooth).abs() < 1e-5, "{wavelet:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_stretch_inverts_and_has_the_stated_variance(transform in any_transform(), length in 1..3000_usize, cut in 0.0..1.0) {
            let data = curves(length);
            let mut coefficients = data.clone();
            transform.forward(length, 0, &mut coefficients);
            let start = (cut * length as f64) as usize;
            let loci = start..length.min(start + 50);
            let rebuilt = inverse(&transform, &coefficients, loci.clone());
            prop_assert_eq!(&rebuilt[..], &inverse(&transform, &coefficients, 0..length)[loci.clone()]);
            for (found, expected) in rebuilt.iter().zip(&data[start..]) {
                prop_assert!((found.values()[5] - expected.values()[5]).abs() < 1e-4);
            }

            let near = start.saturating_sub(transform.reach())..length.min(loci.end + transform.reach());
            let mut stretch = data[near.clone()].to_vec();
            transform.forward(length, near.start, &mut stretch);
            prop_assert_eq!(&stretch[start - near.start..][..loci.len()], &coefficients[loci]);

            // The coefficients of a spike are that locus's weights.
            let mut spike = vec![Row::ZERO; length];
            spike[start] = Row::from_fn(|_| 1.0);
            transform.forward(length, 0, &mut spike);
            let sd = |index: usize| 1.0 + (index % 5) as f32;
            let expected: f32 = spike.iter().enumerate().map(|(index, row)| (row.values()[0] * sd(index)).powi(2)).sum();
            let mut found = Vec::new();
            transform.variance(length, start..start + 1, sd, &mut found);
            prop_assert!((found[0] / expected - 1.0).abs() < 1e-4);
        }
    }
}
