//! `poly()` and `ns()`: several columns that together fit a curve in one number.
//!
//! The columns are orthonormal over the samples, and span what R's do. The fit and every test depend on
//! the span alone.

use crate::numeric::linear::{Basis, dot, least_squares, quantile};

/// The most columns of a curve.
pub const MOST_DEGREES: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Powers, made orthogonal to the constant.
    Polynomial,
    /// Powers, which are 0 at 0.
    RawPolynomial,
    /// A natural cubic spline with knots at even quantiles, which is 0 at the least value.
    Spline,
}

#[derive(Debug)]
pub struct Curve {
    shape: Shape,
    degrees: usize,
    least: f64,
    range: f64,
    /// A spline's knots, the outer two included, on a scale from 0 to 1.
    knots: Vec<f64>,
    /// Each column's weights on the [`Self::features`].
    weights: Vec<Vec<f64>>,
}

impl Curve {
    /// None if the numbers have too few distinct values.
    pub fn new(shape: Shape, degrees: usize, numbers: &[f64]) -> Option<Self> {
        let mut sorted = numbers.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (least, range) = (sorted[0], sorted[sorted.len() - 1] - sorted[0]);
        let knots =
            (0..=degrees).map(|knot| (quantile(&sorted, knot as f64 / degrees as f64) - least) / range);
        let mut curve = Self { shape, degrees, least, range, knots: knots.collect(), weights: Vec::new() };
        sorted.dedup();
        if sorted.len() <= degrees || shape == Shape::Spline && !curve.knots.is_sorted_by(|a, b| a < b) {
            return None;
        }
        let rows: Vec<_> = numbers.iter().map(|&number| curve.features(number)).collect();
        let columns: Vec<Vec<f64>> =
            (0..rows[0].len()).map(|feature| rows.iter().map(|row| row[feature]).collect()).collect();
        for last in columns.len() - degrees..columns.len() {
            let direction = Basis::spanning(&columns[..last]).new_direction(&columns[last])?;
            curve.weights.push(least_squares(&columns[..=last], &direction));
        }
        Some(curve)
    }

    /// Functions that span the curve, after the constant for an orthogonal polynomial.
    fn features(&self, number: f64) -> Vec<f64> {
        let place = (number - self.least) / self.range;
        let powers =
            |first: f64| std::iter::successors(Some(first), move |power| Some(power * (2.0 * place - 1.0)));
        // Hastie, Tibshirani and Friedman (2009), equations 5.4 and 5.5.
        let cube = |knot: f64| (place - knot).max(0.0) * (place - knot) * (place - knot);
        let bend = |knot: f64| (cube(knot) - cube(1.0)) / (1.0 - knot);
        match self.shape {
            Shape::Polynomial => powers(1.0).take(self.degrees + 1).collect(),
            Shape::RawPolynomial => powers(number / self.range).take(self.degrees).collect(),
            Shape::Spline => {
                let (inner, last) = (&self.knots[..self.degrees - 1], self.knots[self.degrees - 1]);
                [place].into_iter().chain(inner.iter().map(|&knot| bend(knot) - bend(last))).collect()
            }
        }
    }

    pub fn degrees(&self) -> usize {
        self.degrees
    }

    /// A column's value at any number.
    pub fn at(&self, column: usize, number: f64) -> f64 {
        dot(&self.weights[column], &self.features(number))
    }
}
