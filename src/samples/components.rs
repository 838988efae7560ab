//! The leading principal components of the samples, by Lanczos's method.

use crate::numeric::linear::{Basis, add_scaled, dot, symmetric_eigen};

/// Products with the data. For up to this many samples the components are exact.
pub const STEPS: usize = 24;

/// One principal component.
#[derive(Debug, Clone)]
pub struct PrincipalComponent {
    /// Its share of the variance.
    pub share: f64,
    /// Each sample's place on it, with unit length in all.
    pub scores: Vec<f64>,
}

/// Sums in lanes, which the compiler can vectorise without changing the order.
pub fn single_dot(left: &[f32], right: &[f32]) -> f64 {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut sums = [0.0_f32; 16];
    for (left, right) in left.iter().zip(right) {
        (0..16).for_each(|lane| sums[lane] += left[lane] * right[lane]);
    }
    left_rest.iter().zip(right_rest).map(|(x, y)| x * y).chain(sums).map(f64::from).sum()
}

/// The weighted sum of the rows.
pub fn combine(rows: &[Vec<f32>], weights: &[f64]) -> Vec<f32> {
    let mut sums = vec![0.0; rows[0].len()];
    for (row, &weight) in rows.iter().zip(weights) {
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight as f32 * value);
    }
    sums
}

/// The components of `rows`, a row for each sample, whose columns are centred.
pub fn leading(rows: &[Vec<f32>], steps: usize) -> Vec<PrincipalComponent> {
    let total: f64 = rows.iter().map(|row| single_dot(row, row)).sum();
    let (mut basis, mut products) = (Basis::default(), Vec::<Vec<f64>>::new());
    let mut next: Vec<f64> = (1..=rows.len()).map(|sample| libm::sin((sample * sample) as f64)).collect();
    while total > 0.0 && products.len() < steps && basis.extend(&next) {
        let loadings = combine(rows, &basis.vectors[products.len()]);
        products.push(rows.iter().map(|row| single_dot(row, &loadings) / total).collect());
        next = basis.residual(&products[products.len() - 1]);
        if dot(&next, &next) < 1e-14 {
            break;
        }
    }
    let small: Vec<Vec<f64>> = products
        .iter()
        .map(|product| basis.vectors.iter().map(|axis| dot(axis, product)).collect())
        .collect();
    let component = |(share, vector): (f64, Vec<f64>)| {
        let mut scores = vec![0.0; rows.len()];
        basis.vectors.iter().zip(&vector).for_each(|(axis, &weight)| add_scaled(&mut scores, weight, axis));
        PrincipalComponent { share, scores }
    };
    symmetric_eigen(&small).into_iter().take_while(|own| own.0 >= 1e-5).map(component).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planted_components_are_found_with_their_shares() {
        // Orthogonal waves over samples and over loci, with singular values in the ratio 4 : 2 : 1.
        for samples in [8, 200] {
            let wave = |number: usize, at: usize, of: usize| {
                libm::cos(std::f64::consts::PI * number as f64 * (at as f64 + 0.5) / of as f64)
            };
            let cell = |sample, locus| {
                (1..=3)
                    .map(|k| f64::from(8 >> k) * wave(k, sample, samples) * wave(k, locus, 100))
                    .sum::<f64>()
            };
            let rows: Vec<Vec<f32>> = (0..samples)
                .map(|sample| (0..100).map(|locus| cell(sample, locus) as f32).collect())
                .collect();
            let found = leading(&rows, STEPS);
            assert_eq!(found.len(), 3);
            for (index, (component, share)) in found.iter().zip([16.0, 4.0, 1.0]).enumerate() {
                let planted: Vec<f64> = (0..samples).map(|sample| wave(index + 1, sample, samples)).collect();
                assert!((component.share - share / 21.0).abs() < 1e-4);
                assert!(dot(&component.scores, &planted).abs() / dot(&planted, &planted).sqrt() > 0.9999);
            }
        }
        assert!(leading(&[vec![0.0; 5], vec![0.0; 5]], STEPS).is_empty());
    }
}
