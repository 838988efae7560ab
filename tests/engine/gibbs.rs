//! A plain Metropolis-within-Gibbs sampler of one coefficient's mixed model: the reference for the
//! direct sampler, and the baseline of the benchmarks.
//!
//! The response is N(Xβ, s·V), with V = R + Σ θₕ·ZₕZₕ′. The priors are flat for β, 1/s for s, uniform
//! on the shares of variance, and 1/r for the second group's residual ratio r in R.

use rand::prelude::*;
use rand_distr::StandardNormal;

pub struct Model {
    /// The columns of X. The tested one is last.
    pub fixed: Vec<Vec<f64>>,
    /// Each random intercept's level for each sample.
    pub random: Vec<Vec<usize>>,
    /// Which samples have their own residual variance, if any do.
    pub second_group: Option<Vec<bool>>,
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(x, y)| x * y).sum()
}

fn cholesky(size: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<Vec<f64>> {
    let mut rows: Vec<Vec<f64>> = Vec::new();
    for i in 0..size {
        let mut row = forward(&rows, &(0..i).map(|j| entry(i, j)).collect::<Vec<_>>());
        row.push((entry(i, i) - dot(&row, &row)).sqrt());
        rows.push(row);
    }
    rows
}

fn forward(lower: &[Vec<f64>], values: &[f64]) -> Vec<f64> {
    let mut solved = Vec::new();
    for (row, value) in lower.iter().zip(values) {
        solved.push((value - dot(row, &solved)) / row[solved.len()]);
    }
    solved
}

/// What the likelihood needs at given variance ratios.
struct Whitened {
    /// The Cholesky factor of the cross-products of X and the response.
    factor: Vec<Vec<f64>>,
    /// The log prior of the ratios' logarithms, less half of ln |V|.
    constant: f64,
}

impl Whitened {
    fn squares(&self, beta: &[f64]) -> f64 {
        let last = &self.factor[beta.len()];
        let part = |j: usize| last[j] - (j..beta.len()).map(|i| self.factor[i][j] * beta[i]).sum::<f64>();
        (0..=beta.len()).map(|j| part(j).powi(2)).sum()
    }
}

impl Model {
    fn whiten(&self, response: &[f64], logs: &[f64]) -> Whitened {
        let mut columns = self.fixed.clone();
        columns.push(response.to_vec());
        let (ratios, shares) = (logs.iter().map(|log| log.exp()).collect::<Vec<_>>(), self.random.len());
        let mut constant = logs[..shares].iter().sum::<f64>()
            - (shares + 1) as f64 * (1.0 + ratios[..shares].iter().sum::<f64>()).ln();
        if !logs.is_empty() {
            let own = |i: usize| {
                if self.second_group.as_ref().is_some_and(|second| second[i]) { ratios[shares] } else { 1.0 }
            };
            let shared = |i: usize, j: usize| {
                self.random
                    .iter()
                    .zip(&ratios)
                    .map(|(levels, ratio)| ratio * f64::from(levels[i] == levels[j]))
                    .sum::<f64>()
            };
            let lower = cholesky(response.len(), |i, j| shared(i, j) + if i == j { own(i) } else { 0.0 });
            constant -= lower.iter().enumerate().map(|(i, row)| row[i].ln()).sum::<f64>();
            columns = columns.iter().map(|column| forward(&lower, column)).collect();
        }
        Whitened { factor: cholesky(columns.len(), |i, j| dot(&columns[i], &columns[j])), constant }
    }

    /// Draws of the tested coefficient: one in every `thinning` steps, after `burn_in` steps.
    pub fn sample(
        &self,
        response: &[f64],
        burn_in: usize,
        draws: usize,
        thinning: usize,
        random: &mut impl Rng,
    ) -> Vec<f64> {
        let (size, samples) = (self.fixed.len(), response.len() as f64);
        let mut logs = vec![0.0; self.random.len() + usize::from(self.second_group.is_some())];
        let mut state = self.whiten(response, &logs);
        let (mut beta, mut kept) = (vec![0.0; size], Vec::with_capacity(draws));
        let mut log_s = (state.factor[size][size].powi(2) / samples).ln();
        let density = |squares: f64, log_s: f64| -0.5 * (samples * log_s + squares * (-log_s).exp());
        for step in 0..burn_in + draws * thinning {
            let sd = (log_s / 2.0).exp();
            for j in (0..size).rev() {
                let known: f64 = (j + 1..size).map(|i| state.factor[i][j] * beta[i]).sum();
                beta[j] = (state.factor[size][j] + sd * random.sample::<f64, _>(StandardNormal) - known)
                    / state.factor[j][j];
            }
            let (squares, proposed) = (
                state.squares(&beta),
                log_s + 3.4 / samples.sqrt() * random.sample::<f64, _>(StandardNormal),
            );
            if random.random::<f64>().ln() < density(squares, proposed) - density(squares, log_s) {
                log_s = proposed;
            }
            for ratio in 0..logs.len() {
                let mut proposed = logs.clone();
                proposed[ratio] += 1.5 * random.sample::<f64, _>(StandardNormal);
                let other = self.whiten(response, &proposed);
                let [new, old] = [&other, &state].map(|at| at.constant + density(at.squares(&beta), log_s));
                if random.random::<f64>().ln() < new - old {
                    (logs, state) = (proposed, other);
                }
            }
            if step >= burn_in && (step - burn_in).is_multiple_of(thinning) {
                kept.push(beta[size - 1]);
            }
        }
        kept
    }
}
