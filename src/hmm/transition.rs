//! Transition probabilities as logistic functions of distance and covariates, and their M step.

use serde::{Deserialize, Serialize};

use super::forward_backward::Matrix;

/// Logits are limited to this size, so that no state is ever impossible.
pub const LARGEST_LOGIT: f64 = 15.0;
/// The precision of a vague normal prior, which keeps collinear or separating covariates finite.
const RIDGE: f64 = 0.01;
/// The most that one Newton step may move a coefficient.
const LONGEST_STEP: f64 = 1.0;
/// The index of the distance's coefficient, after the two intercepts and before the covariates'.
pub const DISTANCE: usize = 2;

/// With g = log2(distance + 2) and standardised covariates x, the logit of being non-null is
/// `first` + ρ′x at a chain's start, `enter` + `distance`·g + ρ′x after a null locus, and
/// `stay` − `distance`·g + ρ′x after a non-null one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Transitions {
    /// The logit of the share of non-null loci.
    pub first: f64,
    /// The paper's σ01.
    pub enter: f64,
    /// The paper's σ11.
    pub stay: f64,
    /// The coefficient of g, never negative.
    pub distance: f64,
    /// The limit on `distance`·g, at which neighbours are independent. None as published.
    pub largest_decay: Option<f64>,
    /// The paper's ρ, one for each covariate.
    pub covariates: Vec<Effect>,
}

/// A covariate's part in the transitions.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    /// The covariate's mean.
    pub mean: f64,
    /// Its standard deviation, 0 if it is constant.
    pub sd: f64,
    /// The change of the logit for one standard deviation.
    pub coefficient: f64,
}

impl Effect {
    /// A value in standard deviations from the mean: 0 if it is missing or the covariate constant.
    pub fn standardise(&self, value: f32) -> f64 {
        if self.sd > 0.0 && value.is_finite() { (f64::from(value) - self.mean) / self.sd } else { 0.0 }
    }
}

/// The paper's g for the gap before a locus.
pub fn log_distance(positions: &[u32], locus: usize) -> f64 {
    libm::log2(f64::from(positions[locus].abs_diff(positions[locus.saturating_sub(1)])) + 2.0)
}

/// The logit of a share, kept within the limits.
pub fn logit(share: f64) -> f64 {
    let share = share.clamp(0.0, 1.0);
    libm::log(share / (1.0 - share)).clamp(-LARGEST_LOGIT, LARGEST_LOGIT)
}

/// The matrix with these logits of being non-null after a null and after a non-null locus.
pub fn matrix(logits: [f64; 2]) -> Matrix {
    logits.map(|logit| {
        let odds = libm::exp(logit.clamp(-LARGEST_LOGIT, LARGEST_LOGIT));
        let null = 1.0 / (1.0 + odds);
        [null, odds * null]
    })
}

impl Transitions {
    /// The covariates' term ρ′x at a locus.
    pub(super) fn offset(&self, covariates: &[Vec<f32>], locus: usize) -> f64 {
        let terms = self.covariates.iter().zip(covariates);
        terms.map(|(effect, column)| effect.coefficient * effect.standardise(column[locus])).sum()
    }

    /// The chance of being non-null after a null and after a non-null locus that lies `gap` bases
    /// before, with the covariates at their means.
    pub fn non_null_after(&self, gap: u32) -> [f64; 2] {
        Self { covariates: Vec::new(), ..self.clone() }.matrix(&[0, gap], &[], 1).map(|row| row[1])
    }

    /// The matrix that leads into a locus of a chain.
    pub(super) fn matrix(&self, positions: &[u32], covariates: &[Vec<f32>], locus: usize) -> Matrix {
        let offset = self.offset(covariates, locus);
        if locus == 0 {
            return matrix([self.first + offset; 2]);
        }
        let decay = self.distance * log_distance(positions, locus);
        let decay = decay.min(self.largest_decay.unwrap_or(f64::INFINITY));
        matrix([self.enter + decay + offset, self.stay - decay + offset])
    }
}

/// The covariates' term for a row of features: g less its mean, then the standardised covariates.
pub fn row_offset(coefficients: &[f64], row: &[f64]) -> f64 {
    coefficients[DISTANCE + 1..].iter().zip(&row[1..]).map(|(coefficient, x)| coefficient * x).sum()
}

/// The matrix for a row of features.
pub fn row_matrix(coefficients: &[f64], row: &[f64]) -> Matrix {
    let (decay, offset) = (coefficients[DISTANCE] * row[0], row_offset(coefficients, row));
    matrix([coefficients[0] + decay + offset, coefficients[1] - decay + offset])
}

/// Takes one damped Newton step of the weighted logistic regression. Each row of features comes
/// with its matrix under the present coefficients and its expected counts of transitions.
pub fn improve<'a>(
    coefficients: &mut [f64],
    rows: impl Iterator<Item = (&'a [f64], (&'a Matrix, &'a Matrix))>,
) {
    let size = coefficients.len();
    let mut gradient: Vec<f64> = coefficients.iter().map(|value| -RIDGE * value).collect();
    let mut curvature = vec![0.0; size * size];
    curvature.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal = RIDGE);
    let mut features = vec![0.0; size];
    for (row, (matrix, counts)) in rows {
        features[DISTANCE..].copy_from_slice(row);
        for (from, head) in [[1.0, 0.0, row[0]], [0.0, 1.0, -row[0]]].iter().enumerate() {
            features[..=DISTANCE].copy_from_slice(head);
            let total = counts[from][0] + counts[from][1];
            let residual = counts[from][1] - total * matrix[from][1];
            let weight = total * matrix[from][0] * matrix[from][1];
            for (i, &feature) in features.iter().enumerate() {
                gradient[i] += residual * feature;
                let cells = curvature[i * size..].iter_mut().zip(&features[..=i]);
                cells.for_each(|(cell, other)| *cell += weight * feature * other);
            }
        }
    }
    let mut step = solve(curvature.clone(), gradient.clone());
    if coefficients[DISTANCE] + step[DISTANCE] < 0.0 {
        // The sign restriction binds: a stiff spring pulls the distance's coefficient to zero.
        const STIFFNESS: f64 = 1e30;
        curvature[DISTANCE * (size + 1)] = STIFFNESS;
        gradient[DISTANCE] = -STIFFNESS * coefficients[DISTANCE];
        step = solve(curvature, gradient);
    }
    let damping = LONGEST_STEP / step.iter().fold(LONGEST_STEP, |longest, step| step.abs().max(longest));
    coefficients.iter_mut().zip(step).for_each(|(value, step)| *value += damping * step);
    if coefficients[DISTANCE] < 1e-12 {
        coefficients[DISTANCE] = 0.0;
    }
}

/// Solves a positive definite system, given by its lower triangle, by elimination.
fn solve(mut lower: Vec<f64>, mut right: Vec<f64>) -> Vec<f64> {
    let size = right.len();
    for pivot in 0..size {
        for row in pivot + 1..size {
            let factor = lower[row * size + pivot] / lower[pivot * (size + 1)];
            right[row] -= factor * right[pivot];
            for column in pivot + 1..=row {
                lower[row * size + column] -= factor * lower[column * size + pivot];
            }
        }
    }
    for pivot in (0..size).rev() {
        let known: f64 = (pivot + 1..size).map(|row| lower[row * size + pivot] * right[row]).sum();
        right[pivot] = (right[pivot] - known) / lower[pivot * (size + 1)];
    }
    right
}

#[cfg(test)]
mod tests {
    use super::*;

    fn regress(truth: [f64; 4]) -> [f64; 4] {
        let rows = [[-2.0, 1.0], [0.0, -1.0], [3.0, 0.5], [1.0, 0.0]];
        let counts = rows.map(|row| row_matrix(&truth, &row).map(|from| from.map(|share| 1e6 * share)));
        let mut found = [0.0; 4];
        for _ in 0..20 {
            let matrices = rows.map(|row| row_matrix(&found, &row));
            improve(&mut found, rows.iter().map(|row| &row[..]).zip(matrices.iter().zip(&counts)));
        }
        found
    }

    #[test]
    fn newton_recovers_the_coefficients_within_the_sign_restriction() {
        let truth = [-4.0, 1.5, 0.3, -0.7];
        assert!(regress(truth).iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 1e-4));
        assert_eq!(regress([-4.0, 1.5, -0.3, -0.7])[DISTANCE], 0.0);
    }
}
