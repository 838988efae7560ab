//! Rows of values along the loci, and the few operations that the scan is made of.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::constants::WIDTHS;
use crate::model::{lanes, put_lanes};
use crate::numeric::simd::{self, LANES};

/// Equally long rows. Each is followed by room for a vector of the widest windows to be read.
#[derive(Debug, Clone, Default)]
pub(super) struct Planes {
    values: Vec<f32>,
    pub loci: usize,
    stride: usize,
}

impl Planes {
    pub fn new(rows: usize, loci: usize) -> Self {
        let mut planes = Self::default();
        planes.reshape(rows, loci);
        planes
    }

    /// Changes the shape, leaving arbitrary finite values.
    pub fn reshape(&mut self, rows: usize, loci: usize) {
        // An odd number of cache lines keeps the rows from competing for one cache set.
        (self.loci, self.stride) = (loci, ((loci.div_ceil(LANES) + 4) | 1) * LANES);
        self.values.resize(rows * self.stride, 0.0);
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.stride.max(1)
    }

    /// The first locus of each vector.
    #[inline(always)]
    pub fn starts(&self) -> std::iter::StepBy<std::ops::Range<usize>> {
        (0..self.loci).step_by(LANES)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, row: usize, first: usize) -> f32x16<S> {
        lanes(simd, &self.values, row * self.stride + first)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, row: usize, first: usize, vector: f32x16<S>) {
        put_lanes(vector, &mut self.values, row * self.stride + first);
    }

    /// The sum of squares of these rows at sixteen loci.
    #[inline(always)]
    pub fn squares<S: Simd>(&self, simd: S, rows: std::ops::Range<usize>, first: usize) -> f32x16<S> {
        let mut sum = f32x16::splat(simd, 0.0);
        for row in rows {
            sum += self.get(simd, row, first) * self.get(simd, row, first);
        }
        sum
    }

    /// Copies the rows of `other` in, from locus `first` on.
    pub fn paste(&mut self, first: usize, other: &Self) {
        for row in 0..other.rows() {
            self.row_mut(row)[first..][..other.loci].copy_from_slice(&other.row(row)[..other.loci]);
        }
    }

    /// Adds a multiple of `source` to a row.
    pub fn add_scaled(&mut self, row: usize, scale: f32, source: &[f32]) {
        self.row_mut(row).iter_mut().zip(source).for_each(|(value, source)| *value += scale * source);
    }

    /// Multiplies every row at sixteen loci.
    #[inline(always)]
    pub fn scale<S: Simd>(&mut self, first: usize, factor: f32x16<S>) {
        for row in 0..self.rows() {
            self.set(row, first, self.get(factor.simd, row, first) * factor);
        }
    }
}

/// Output rows that a product makes at once.
const BAND: usize = 6;

/// A small matrix, laid out for multiplying [`Planes`].
#[derive(Debug, Clone)]
pub(super) struct Matrix {
    /// For each band of rows, each column's entries.
    bands: Vec<Vec<[f32; BAND]>>,
    rows: usize,
}

impl Matrix {
    pub fn new<'a>(rows: impl IntoIterator<Item = &'a Vec<f64>>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let column = |band: &[&Vec<f64>], column: usize| {
            std::array::from_fn(|row| band.get(row).map_or(0.0, |row| row[column] as f32))
        };
        Self {
            bands: rows
                .chunks(BAND)
                .map(|band| (0..band[0].len()).map(|index| column(band, index)).collect())
                .collect(),
            rows: rows.len(),
        }
    }

    /// This matrix times `planes`.
    pub fn times(&self, planes: &Planes) -> Planes {
        let mut product = Planes::default();
        dispatch!(simd::level(), simd => self.multiply(simd, planes, &mut product));
        product
    }

    /// Replaces `product` by this matrix times `planes`.
    #[simd]
    pub fn multiply<S: Simd>(&self, simd: S, planes: &Planes, product: &mut Planes) {
        product.reshape(self.rows, planes.loci);
        // The widest registers hold the sums of two vectors of loci.
        if S::f32s::LEN == LANES {
            self.multiply_by::<S, 2>(simd, planes, product)
        } else {
            self.multiply_by::<S, 1>(simd, planes, product)
        }
    }

    #[inline(always)]
    fn multiply_by<S: Simd, const VECTORS: usize>(&self, simd: S, planes: &Planes, product: &mut Planes) {
        for first in (0..planes.loci).step_by(VECTORS * LANES) {
            for (band, columns) in self.bands.iter().enumerate() {
                let mut sums = [[f32x16::splat(simd, 0.0); BAND]; VECTORS];
                for (entries, row) in columns.iter().zip(planes.values.chunks_exact(planes.stride)) {
                    for (vector, sums) in sums.iter_mut().enumerate() {
                        let values = lanes(simd, &row[first..first + VECTORS * LANES], vector * LANES);
                        for (sum, &entry) in sums.iter_mut().zip(entries) {
                            *sum = simd::fma(values, entry, *sum);
                        }
                    }
                }
                for (vector, sums) in sums.into_iter().enumerate() {
                    for (offset, sum) in sums.into_iter().enumerate() {
                        if band * BAND + offset < self.rows {
                            product.set(band * BAND + offset, first + vector * LANES, sum);
                        }
                    }
                }
            }
        }
    }
}

/// Passes `take` the sums of a row over the windows of each width from each sixteen loci: the
/// width's index, the first locus, and the sums. They are built by doubling, so that none depends
/// on where the row starts. Windows that run past the last locus have arbitrary sums.
#[inline(always)]
pub(super) fn window_sums<S: Simd>(
    simd: S,
    row: &[f32],
    loci: usize,
    scratch: &mut Vec<f32>,
    mut take: impl FnMut(usize, usize, f32x16<S>),
) {
    scratch.clear();
    scratch.extend_from_slice(row);
    for first in (0..loci).step_by(LANES) {
        take(0, first, lanes(simd, row, first));
    }
    for level in 0..WIDTHS.len() / 2 {
        let half = 1 << level;
        for first in (0..loci).step_by(LANES) {
            let near = &mut scratch[first..first + 2 * half + LANES];
            let double = lanes(simd, near, 0) + lanes(simd, near, half);
            let triple = double + lanes(simd, near, 2 * half);
            put_lanes(double, near, 0);
            take(2 * level + 1, first, double);
            take(2 * level + 2, first, triple);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn window_sums_and_products_match_plain_loops() {
        let mut planes = Planes::new(2, 100);
        (0..100).for_each(|locus| {
            (planes.row_mut(0)[locus], planes.row_mut(1)[locus]) = ((locus * locus % 17) as f32, 1.0)
        });
        let rows: Vec<_> = (0..7).map(|row| vec![f64::from(row), 2.0]).collect();
        let (mut product, mut seen) = (Planes::default(), 0);
        dispatch!(crate::numeric::simd::level(), simd => {
            Matrix::new(&rows).multiply(simd, &planes, &mut product);
            window_sums(simd, planes.row(0), 100, &mut Vec::new(), |width, first, sums| {
                for start in (first..first + LANES).filter(|start| start + WIDTHS[width] <= 100) {
                    assert_eq!(sums[start - first], planes.row(0)[start..][..WIDTHS[width]].iter().sum::<f32>());
                    seen += 1;
                }
            });
        });
        assert_eq!(seen, WIDTHS.iter().map(|width| 101 - width).sum::<usize>());
        assert_eq!(product.row(6)[99], 6.0 * planes.row(0)[99] + 2.0);
    }
}
