//! Least squares with many columns, a problem in each lane: cross-products and their LDL′ factorisation, in
//! tiles that stay in registers. Sums run in a fixed order, which no lane's neighbours affect.
//!
//! A *triangle* holds the lower half of a symmetric matrix, column after column, and then [`SPARE`] values.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::simd::each;

/// The side of a tile, which is the length of `each!`.
pub const TILE: usize = 4;

/// Tiles read this far beyond a triangle's end.
pub const SPARE: usize = TILE - 1;

/// With fewer columns than this, tiles gain nothing.
pub const FEWEST_COLUMNS: usize = 8;

/// Where a column starts in a triangle of `size` rows. That after the last gives its length.
#[inline(always)]
pub fn diagonal(size: usize, column: usize) -> usize {
    column * (2 * size + 1 - column) / 2
}

/// Subtracts Σₖ `left`(k, row)·`right`\[k\]\[column\] from the tile's worth of columns that starts at `first`,
/// in the rows before `rows`. `left` also gets the triangle, and gives a tile's worth of rows.
#[inline(always)]
fn subtract<S: Simd, V: SimdFloat<S>>(
    (triangle, size): (&mut [V], usize),
    (first, rows): (usize, usize),
    right: &[[V; TILE]],
    left: impl Fn(&[V], usize, usize) -> [V; TILE],
) {
    // The loops over a tile are spelled out, or it would pass through memory.
    let starts = each!(k => (first + k).min(size - 1));
    let starts = each!(k => diagonal(size, starts[k]) - starts[k]);
    for row in (first..rows).step_by(TILE) {
        let mut sums = each!(column => tile_at(triangle, starts[column] + row));
        for (k, right) in right.iter().enumerate() {
            let left = left(triangle, k, row);
            sums = each!(column => each!(down => sums[column][down] - left[down] * right[column]));
        }
        each!(column => each!(down => if first + column <= row + down && row + down < rows {
            triangle[starts[column] + row + down] = sums[column][down];
        }));
    }
}

#[inline(always)]
fn tile_at<V: Copy>(values: &[V], first: usize) -> [V; TILE] {
    let tile = &values[first..first + TILE];
    each!(k => tile[k])
}

/// One step of the factorisation: gives a column what all earlier ones take from it, so that its diagonal
/// is its pivot. They hold their entries undivided, and `inverses` one over their pivots.
#[simd]
pub fn eliminate_into<S: Simd, V: SimdFloat<S>>(
    _: S,
    (triangle, size): (&mut [V], usize),
    column: usize,
    inverses: &[V],
    scratch: &mut Vec<[V; TILE]>,
) {
    let first = column / TILE * TILE;
    if column == first && first > 0 {
        scratch.clear();
        for (k, inverse) in inverses[..first].iter().enumerate() {
            let entries = tile_at(triangle, diagonal(size, k) + first - k);
            scratch.push(each!(at => entries[at] * *inverse));
        }
        subtract(
            (triangle, size),
            (first, size),
            scratch,
            #[inline(always)]
            |triangle, k, row| tile_at(triangle, diagonal(size, k) + row - k),
        );
    }
    let (earlier, own) = triangle.split_at_mut(diagonal(size, column));
    for (k, inverse) in inverses.iter().enumerate().take(column).skip(first) {
        let entries = &earlier[diagonal(size, k) + column - k..][..size - column];
        let multiplier = entries[0] * *inverse;
        for (own, entry) in own.iter_mut().zip(entries) {
            *own -= *entry * multiplier;
        }
    }
}

/// Subtracts `scales`\[k\]·vₖvₖ′ for each k. The vectors stand in a row, each padded to whole tiles.
#[simd]
pub fn subtract_squares<S: Simd, V: SimdFloat<S>>(
    _: S,
    (triangle, size): (&mut [V], usize),
    (vectors, scales): (&[V], &[V]),
    scratch: &mut Vec<[V; TILE]>,
) {
    let length = size.next_multiple_of(TILE);
    for first in (0..size).step_by(TILE) {
        scratch.clear();
        for (k, scale) in scales.iter().enumerate() {
            let entries = tile_at(vectors, k * length + first);
            scratch.push(each!(at => entries[at] * *scale));
        }
        subtract(
            (triangle, size),
            (first, size),
            scratch,
            #[inline(always)]
            |_, k, row| tile_at(vectors, k * length + row),
        );
    }
}

/// Replaces b by M⁻¹b, given M's factorisation. A column whose inverse is zero gets zero.
#[simd]
pub fn solve<S: Simd, V: SimdFloat<S>>(_: S, triangle: &[V], inverses: &[V], values: &mut [V]) {
    let size = inverses.len();
    let below = |column: usize| &triangle[diagonal(size, column) + 1..diagonal(size, column + 1)];
    for column in 0..size {
        let scaled = values[column] * inverses[column];
        for (value, entry) in values[column + 1..].iter_mut().zip(below(column)) {
            *value -= *entry * scaled;
        }
    }
    for column in (0..size).rev() {
        let mut rest = values[column];
        for (value, entry) in values[column + 1..].iter().zip(below(column)) {
            rest -= *entry * *value;
        }
        values[column] = rest * inverses[column];
    }
}

/// The columns X of a design, which all lanes share.
#[derive(Debug, Clone, Default)]
pub struct Columns<E> {
    /// For each tile's worth of columns, their values in each row; zero beyond the last column.
    bands: Vec<Vec<[E; TILE]>>,
    count: usize,
}

impl<E: Copy + Default> Columns<E> {
    pub fn new(rows: usize, count: usize, value: impl Fn(usize, usize) -> E) -> Self {
        let cell = |row, column| if column < count { value(row, column) } else { E::default() };
        let band = |first| (0..rows).map(|row| std::array::from_fn(|at| cell(row, first + at))).collect();
        Self { bands: (0..count).step_by(TILE).map(band).collect(), count }
    }

    /// The number of columns.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Adds X′WX to the first rows and columns of a triangle.
    #[simd]
    pub fn add_products<S: Simd, V: SimdFloat<S, Element = E>>(
        &self,
        simd: S,
        (triangle, size): (&mut [V], usize),
        weights: &[V],
        scratch: &mut Vec<[V; TILE]>,
    ) {
        for (index, band) in self.bands.iter().enumerate() {
            scratch.clear();
            for (row, weight) in band.iter().zip(weights) {
                scratch.push(each!(at => -*weight * row[at]));
            }
            subtract(
                (triangle, size),
                (index * TILE, self.count),
                scratch,
                #[inline(always)]
                |_, k, row| {
                    let entries = &self.bands[row / TILE][k];
                    each!(at => V::splat(simd, entries[at]))
                },
            );
        }
    }

    /// Writes X′v over some rows to `sums`, which is padded to whole tiles.
    #[inline(always)]
    pub fn sum<S: Simd, V: SimdFloat<S, Element = E>>(
        &self,
        simd: S,
        (values, rows): (&[V], impl Iterator<Item = usize> + Clone),
        sums: &mut [V],
    ) {
        for (band, sums) in self.bands.iter().zip(sums.chunks_exact_mut(TILE)) {
            let mut own = [V::splat(simd, E::default()); TILE];
            for row in rows.clone() {
                let (value, entries) = (values[row], &band[row]);
                own = each!(at => own[at] + value * entries[at]);
            }
            each!(at => sums[at] = own[at]);
        }
    }

    /// Subtracts Xβ from `values`. The coefficients are padded to whole tiles.
    #[simd]
    pub fn subtract_fit<S: Simd, V: SimdFloat<S, Element = E>>(
        &self,
        _: S,
        coefficients: &[V],
        values: &mut [V],
    ) {
        for (index, band) in self.bands.iter().enumerate() {
            let [a, b, c, d] = tile_at(coefficients, index * TILE);
            for (value, row) in values.iter_mut().zip(band) {
                *value -= (a * row[0] + b * row[1]) + (c * row[2] + d * row[3]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{dispatch, f64x8};

    use super::*;
    use crate::numeric::linear::least_squares;

    #[test]
    fn every_size_solves_as_gram_schmidt_does() {
        let (rows, wave) = (30, |seed: usize| libm::sin((seed * seed) as f64));
        let root = |row: usize, lane: usize| ((row + lane) % 4) as f64;
        for count in 1..=13 {
            let value = |row: usize, column: usize| wave(1 + row * count + column);
            let columns = Columns::new(rows, count, value);
            dispatch!(crate::numeric::simd::level(), simd => {
                let (zero, mut scratch) = (f64x8::splat(simd, 0.0), Vec::new());
                let weights = Vec::from_iter((0..rows).map(|row| f64x8::from_fn(simd, |lane| root(row, lane).powi(2))));
                let weighted = Vec::from_iter((0..rows).map(|row| weights[row] * wave(999 + row)));
                let mut triangle = vec![zero; diagonal(count, count) + SPARE];
                let (mut inverses, mut found) = (Vec::new(), vec![zero; count.next_multiple_of(TILE)]);
                columns.add_products(simd, (&mut triangle, count), &weights, &mut scratch);
                for column in 0..count {
                    eliminate_into(simd, (&mut triangle, count), column, &inverses, &mut scratch);
                    inverses.push((zero + 1.0) / triangle[diagonal(count, column)]);
                }
                columns.sum(simd, (&weighted, 0..rows), &mut found);
                solve(simd, &triangle, &inverses, &mut found);
                for lane in 0..4 {
                    let column = |column| (0..rows).map(|row| root(row, lane) * value(row, column)).collect();
                    let response = Vec::from_iter((0..rows).map(|row| root(row, lane) * wave(999 + row)));
                    let wanted = least_squares(&Vec::from_iter((0..count).map(column)), &response);
                    assert!(found.iter().zip(wanted).all(|(found, wanted)| (found[lane] - wanted).abs() < 1e-9));
                }
            });
        }
    }
}
