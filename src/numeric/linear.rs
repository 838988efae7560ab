//! Small dense algebra: orthonormal bases, least squares and eigenvectors.

use nalgebra::DMatrix;

/// The inner product. Long ones are summed in lanes, which the compiler can vectorise in that very order.
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let (length, mut sums) = (left.len().min(right.len()), [0.0; 8]);
    let whole = if length < 64 { 0 } else { length / 8 * 8 };
    for (left, right) in left[..whole].as_chunks::<8>().0.iter().zip(right.as_chunks::<8>().0) {
        (0..8).for_each(|lane| sums[lane] += left[lane] * right[lane]);
    }
    let rest = left[whole..].iter().zip(&right[whole..]).map(|(x, y)| x * y);
    if whole == 0 { rest.sum() } else { rest.chain(sums).sum() }
}

/// Adds `scale` times `source` to `target`.
pub fn add_scaled(target: &mut [f64], scale: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += scale * source);
}

/// An orthonormal basis that grows by Gram–Schmidt.
#[derive(Debug, Clone, Default)]
pub struct Basis {
    /// The vectors, in the order in which they were added.
    pub vectors: Vec<Vec<f64>>,
}

impl Basis {
    /// The basis of the span of `vectors`.
    pub fn spanning<V: AsRef<[f64]>>(vectors: impl IntoIterator<Item = V>) -> Self {
        let mut basis = Self::default();
        for vector in vectors {
            basis.extend(vector.as_ref());
        }
        basis
    }

    /// The dimension of the span.
    pub fn rank(&self) -> usize {
        self.vectors.len()
    }

    /// The part of `vector` outside the span.
    pub fn residual(&self, vector: &[f64]) -> Vec<f64> {
        let mut residual = vector.to_vec();
        for axis in &self.vectors {
            let along = dot(axis, &residual);
            add_scaled(&mut residual, -along, axis);
        }
        residual
    }

    /// The unit vector along the part of `vector` outside the span, unless rounding explains that part.
    pub fn new_direction(&self, vector: &[f64]) -> Option<Vec<f64>> {
        let residual = self.residual(vector);
        let length = dot(&residual, &residual).sqrt();
        (length > 1e-5 * dot(vector, vector).sqrt())
            .then(|| residual.iter().map(|value| value / length).collect())
    }

    /// Extends the span to hold `vector`, and says whether it grew.
    pub fn extend(&mut self, vector: &[f64]) -> bool {
        self.new_direction(vector).map(|direction| self.vectors.push(direction)).is_some()
    }
}

/// The least-squares coefficients of `response` on `columns`. A redundant column gets zero.
pub fn least_squares(columns: &[Vec<f64>], response: &[f64]) -> Vec<f64> {
    let mut basis = Basis::default();
    let used: Vec<usize> = (0..columns.len()).filter(|&column| basis.extend(&columns[column])).collect();
    let mut rest = response.to_vec();
    let mut coefficients = vec![0.0; columns.len()];
    for (&column, axis) in used.iter().zip(&basis.vectors).rev() {
        coefficients[column] = dot(axis, &rest) / dot(axis, &columns[column]);
        add_scaled(&mut rest, -coefficients[column], &columns[column]);
    }
    coefficients
}

/// The eigenvalues of a symmetric matrix, largest first, each with its unit eigenvector, whose largest
/// entry is positive. There are none if an entry is not finite.
///
/// nalgebra is built without run-time dispatch and on `libm`, so every processor gives the same bits.
pub fn symmetric_eigen(rows: &[Vec<f64>]) -> Vec<(f64, Vec<f64>)> {
    if rows.is_empty() || !rows.iter().flatten().all(|entry| entry.is_finite()) {
        return Vec::new();
    }
    let solved = DMatrix::from_fn(rows.len(), rows.len(), |row, column| rows[row][column]).symmetric_eigen();
    let vectors = solved.eigenvectors.column_iter().map(|vector| {
        let sign = vector[vector.iamax()].signum();
        vector.iter().map(|entry| sign * entry).collect()
    });
    let mut pairs: Vec<_> = solved.eigenvalues.iter().copied().zip(vectors).collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs
}

/// The quantile of sorted values by linear interpolation, as R's default.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + place.fract() * (above - below)
}
