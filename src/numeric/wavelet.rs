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

use fearless_simd::dispatch;

pub use family::Wavelet;
use lattice::Lattice;

use crate::numeric::cut;
use crate::numeric::simd::{self, ROW, Row};

/// The deepest transform on offer.
pub const MOST_LEVELS: usize = 12;

/// As many loci as [`Transform::inverse`] can rebuild at once within the cache.
pub const SPAN: usize = 1024;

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

/// Rows for the caller to fill with coefficients.
#[derive(Debug)]
pub struct Slots<'a> {
    rows: &'a mut [Row],
    stride: usize,
    first: usize,
    step: usize,
}

impl<'a> Slots<'a> {
    /// The rows of the coefficients from `first` on.
    pub fn consecutive(first: usize, rows: &'a mut [Row]) -> Self {
        Self { rows, stride: 1, first, step: 1 }
    }

    /// Each coefficient's index and its row.
    #[inline(always)]
    pub fn each(&mut self) -> impl Iterator<Item = (usize, &mut Row)> {
        let (first, step) = (self.first, self.step);
        self.rows
            .iter_mut()
            .step_by(self.stride)
            .enumerate()
            .map(move |(slot, row)| (first + slot * step, row))
    }
}

impl Transform {
    /// A transform of `depth` levels, at most [`MOST_LEVELS`].
    pub fn new(wavelet: Wavelet, depth: usize) -> Self {
        let (analysis, synthesis) = Lattice::pair(wavelet.low_pass());
        Self {
            analysis,
            synthesis,
            depth: if wavelet.low_pass().is_empty() { 0 } else { depth.min(MOST_LEVELS) },
        }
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

    /// Replaces the `rows` of a contig's loci from index `start` on by their coefficients. Those
    /// within reach of a locus outside the rows come out arbitrary.
    pub fn forward(&self, length: usize, start: usize, rows: &mut [Row]) {
        for level in 0..self.levels(length) {
            let held = start.div_ceil(1 << level)..(start + rows.len()).div_ceil(1 << level);
            if let Some(rows) = rows.get_mut((held.start << level) - start..) {
                self.analysis.apply(held, (rows, 1 << level), |_, _| (), |_, _| ());
            }
        }
    }

    /// Rebuilds the `loci` of a contig from the coefficients within reach of them. `take` receives
    /// them in order, a few at a time, with the index of the first.
    pub fn inverse(
        &self,
        length: usize,
        loci: Range<usize>,
        scratch: &mut Scratch,
        fill: &mut dyn FnMut(Slots),
        take: &mut dyn FnMut(usize, &[Row]),
    ) {
        let levels = self.levels(length);
        let mut held: [Range<usize>; MOST_LEVELS + 1] = Default::default();
        let mut needed = loci.clone();
        for (level, held) in held.iter_mut().enumerate().take(levels) {
            *held = self.synthesis.inputs(&needed, length.div_ceil(1 << level));
            needed = held.start.div_ceil(2)..held.end.div_ceil(2);
        }
        held[levels] = needed;
        let Scratch { coarse, fine } = scratch;
        for rows in [&mut *coarse, &mut *fine] {
            rows.resize(rows.len().max(held[..=levels].iter().map(Range::len).max().unwrap_or(0)), Row::ZERO);
        }
        for smooth in cut(held[levels].clone(), 64) {
            let rows =
                &mut fine[if levels == 0 { 0 } else { smooth.start - held[levels].start }..][..smooth.len()];
            fill(Slots { rows, stride: 1, first: smooth.start << levels, step: 1 << levels });
            if levels == 0 {
                take(smooth.start, rows);
            }
        }
        for level in (0..levels).rev() {
            std::mem::swap(coarse, fine);
            let (start, coarse_start) = (held[level].start, held[level + 1].start);
            let supply = |own: Range<usize>, rows: &mut [Row]| {
                let (even, odd) =
                    ((start + own.start).next_multiple_of(2) - start, ((start + own.start) | 1) - start);
                let smooth = &coarse[(start + even) / 2 - coarse_start..];
                dispatch!(simd::level(), simd => for (row, smooth) in rows[even..own.end].iter_mut().step_by(2).zip(smooth) {
                    row.store(smooth.load(simd));
                });
                fill(Slots {
                    rows: &mut rows[odd..own.end],
                    stride: 2,
                    first: (start + odd) << level,
                    step: 2 << level,
                });
            };
            self.synthesis.apply(held[level].clone(), (fine, 1), supply, |own, rows| {
                let wanted = (start + own.start).max(loci.start)..(start + own.end).min(loci.end);
                if level == 0 && !wanted.is_empty() {
                    take(wanted.start, &rows[wanted.start - start..wanted.end - start]);
                }
            });
        }
    }

    /// [`Self::inverse`], one row at a time.
    pub fn inverse_rows(
        &self,
        length: usize,
        loci: Range<usize>,
        scratch: &mut Scratch,
        coefficient: impl Fn(usize) -> Row,
        mut locus: impl FnMut(usize, &Row),
    ) {
        let fill = &mut |mut slots: Slots| slots.each().for_each(|(index, row)| *row = coefficient(index));
        for span in cut(loci, SPAN) {
            self.inverse(length, span, scratch, fill, &mut |first, rows| {
                (first..).zip(rows).for_each(|(index, row)| locus(index, row))
            });
        }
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
        scratch: &mut Scratch,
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
            self.inverse_rows(length, loci.clone(), scratch, coefficient, |index, row| {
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
        transform.inverse_rows(coefficients.len(), loci, &mut Scratch::default(), coefficient, |_, row| {
            rows.push(*row)
        });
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
        for &wavelet in &Wavelet::value_variants()[2..] {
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
            transform.variance(length, start..start + 1, &mut Scratch::default(), sd, &mut found);
            prop_assert!((found[0] / expected - 1.0).abs() < 1e-4);
        }
    }
}
