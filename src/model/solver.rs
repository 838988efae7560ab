//! The one mixed-model fit: eight responses at once, one in each lane.
//!
//! The model is y = Xβ + Zb + e with Var(e) = s·diag(r/w) for known weights w, and Var(b) = s·G.
//! Given G and r, one factorisation yields the estimates and the restricted likelihood with s
//! profiled out. A sample of weight zero is absent, and a fixed column that the remaining samples
//! cannot support is dropped in that lane alone. While the weights stay the same, so do the design's
//! cross-products and, without variance parameters, their factorisation. That changes no bit.

use fearless_simd::{f64x8, mask64x8, prelude::*};
use fearless_simd_macros::simd;

use super::equations::{Equations, MOST_PARAMETERS};
use crate::numeric::dense::{SPARE, TILE, eliminate_into};
use crate::numeric::simd::{exp_double, ln_double};

/// Responses fitted at once.
pub const BATCH: usize = 8;

/// A value for each response of a batch.
pub type Batch<S> = f64x8<S>;

/// The variance parameters of a batch; see `Parameter`.
pub(super) type Parameters<S> = [Batch<S>; MOST_PARAMETERS];

/// The most effects in one random term, given [`MOST_PARAMETERS`].
const MOST_EFFECTS: usize = 4;

/// A pivot this small beside its diagonal entry is rounding error.
const SINGULAR: f64 = 1e-11;

/// The fit of one batch, and the buffers that the next one reuses.
#[derive(Debug)]
pub struct Solver<'a, S: Simd> {
    pub(super) equations: &'a Equations,
    /// Each sample's response; any finite number where the weight is zero.
    pub response: Vec<Batch<S>>,
    /// Each sample's weight.
    pub weight: Vec<Batch<S>>,
    /// The weights of the last fit.
    weighed: Vec<Batch<S>>,
    /// The samples of non-zero weight in each group of residual variance.
    counts: Vec<Batch<S>>,
    /// The weighted cross-products of each group.
    sums: Vec<Batch<S>>,
    /// For each random term, the mean weight of a level.
    level_weights: Vec<Batch<S>>,
    /// The entries after elimination, not yet divided by their pivots.
    pub(super) factor: Vec<Batch<S>>,
    /// One over each pivot; zero for a dropped column.
    pub(super) inverse: Vec<Batch<S>>,
    work: Vec<Batch<S>>,
    tiles: Vec<[Batch<S>; TILE]>,
    coefficients: Vec<Batch<S>>,
    /// The penalised residual sum of squares.
    pub(super) rss: Batch<S>,
    /// Its least value, below which it is rounding error.
    rounding: Batch<S>,
    /// The samples present, less the fixed columns that they support.
    pub df: Batch<S>,
}

impl<'a, S: Simd> Solver<'a, S> {
    /// Makes the buffers for a model.
    pub fn new(simd: S, equations: &'a Equations) -> Self {
        let zero = Batch::splat(simd, 0.0);
        let (entries, columns) = (equations.rows.len(), equations.columns.len());
        Self {
            equations,
            response: vec![zero; equations.samples()],
            weight: vec![zero; equations.samples()],
            weighed: vec![zero - 1.0; equations.samples()],
            counts: vec![zero; equations.groups],
            sums: vec![zero; equations.groups * (entries + SPARE)],
            level_weights: vec![zero; equations.terms.len()],
            factor: vec![zero; entries + SPARE],
            inverse: vec![zero; columns],
            work: vec![zero; equations.samples().max(columns + 1)],
            tiles: Vec::new(),
            coefficients: vec![zero; columns + TILE],
            rss: zero,
            rounding: zero,
            df: zero,
        }
    }

    /// Forms the design's cross-products, and says so, unless the weights are those of the last fit.
    #[simd]
    pub(super) fn weigh(&mut self, simd: S) -> bool {
        let mut is_same = mask64x8::splat(simd, true);
        for (last, weight) in self.weighed.iter_mut().zip(&self.weight) {
            is_same &= last.simd_eq(*weight);
            *last = *weight;
        }
        if is_same.all_true() {
            return false;
        }
        let (equations, zero) = (self.equations, Batch::splat(simd, 0.0));
        let weights = &mut self.work[..equations.samples()];
        for (group, sums) in self.sums.chunks_exact_mut(self.factor.len()).enumerate() {
            let mut count = zero;
            for (sample, weight) in weights.iter_mut().enumerate() {
                *weight = if equations.group_of[sample] == group { self.weight[sample] } else { zero };
                count += weight.simd_gt(0.0).select(zero + 1.0, zero);
            }
            self.counts[group] = count;
            for (sum, products) in sums.iter_mut().zip(&equations.products) {
                *sum = weighted_sum(zero, weights, products);
            }
            if let (_, dense @ [first, ..]) = equations.sparse_and_dense() {
                let triangle = (&mut sums[first.entries.start..], dense.len() + 1);
                equations.dense.add_products(simd, triangle, weights, &mut self.tiles);
            }
        }
        for (term, level_weight) in equations.terms.iter().zip(&mut self.level_weights) {
            let mut total = zero + 1e-9;
            for sums in self.sums.chunks_exact(self.factor.len()) {
                for &entry in &term.entries[0] {
                    total += sums[entry];
                }
            }
            *level_weight = total / term.levels as f64;
        }
        true
    }

    /// Forms the cross-products with the current responses.
    #[simd]
    pub(super) fn accumulate(&mut self, simd: S) {
        let (equations, zero) = (self.equations, Batch::splat(simd, 0.0));
        let (weighted, (sparse, dense)) =
            (&mut self.work[..equations.samples()], equations.sparse_and_dense());
        for (group, sums) in self.sums.chunks_exact_mut(self.factor.len()).enumerate() {
            let mut squares = zero;
            for (sample, (weighted, response)) in weighted.iter_mut().zip(&self.response).enumerate() {
                *weighted =
                    if equations.group_of[sample] == group { self.weight[sample] } else { zero } * *response;
                squares += *weighted * *response;
            }
            for column in sparse {
                sums[column.entries.end - 1] = weighted_sum(zero, weighted, &column.cells);
            }
            equations.dense.sum(simd, (weighted, 0..equations.samples()), &mut self.coefficients);
            for (column, sum) in dense.iter().zip(&self.coefficients) {
                sums[column.entries.end - 1] = *sum;
            }
            sums[equations.rows.len() - 1] = squares;
        }
    }

    /// Does the steps of the last factorisation for new responses, in a model without variance parameters.
    #[simd]
    pub(super) fn substitute(&mut self, _: S) {
        let (equations, response) = (self.equations, self.equations.columns.len());
        for (place, rest) in self.work[..=response].iter_mut().enumerate() {
            *rest = self.sums[equations.response_entry(place)];
        }
        let total = self.work[response];
        for (place, (column, inverse)) in equations.columns.iter().zip(&self.inverse).enumerate() {
            let (own, below) = (self.work[place], column.entries.start + 1..column.entries.end);
            self.factor[column.entries.end - 1] = own;
            for (entry, &row) in self.factor[below.clone()].iter().zip(&equations.rows[below]) {
                self.work[row] -= own * (*entry * *inverse);
            }
        }
        self.keep_squares(total, self.work[response]);
    }

    /// Records what the fit leaves of the responses' `total` squares.
    #[inline(always)]
    fn keep_squares(&mut self, total: Batch<S>, left: Batch<S>) {
        self.rounding = total * 1e-13 + 1e-30;
        self.rss = left.max(self.rounding);
    }

    /// Brings a column of the dense triangle, or the response after it, up to date.
    #[inline(always)]
    fn update_dense(&mut self, simd: S, place: usize) {
        let (columns, first) = (&self.equations.columns, self.equations.triangle);
        if place >= first {
            let triangle = (&mut self.factor[columns[first].entries.start..], columns.len() + 1 - first);
            eliminate_into(simd, triangle, place - first, &self.inverse[first..], &mut self.tiles);
        }
    }

    /// The variance ratio that a `Variance` parameter of a term stands for.
    #[inline(always)]
    pub(super) fn ratio(&self, term: usize, parameter: Batch<S>) -> Batch<S> {
        (exp_double(parameter) - 1.0) / self.level_weights[term]
    }

    /// Solves the equations at these parameters, and returns −2 × the restricted log likelihood,
    /// up to a constant.
    #[simd]
    pub(super) fn factorise(&mut self, simd: S, parameters: &Parameters<S>) -> Batch<S> {
        let (equations, zero) = (self.equations, Batch::splat(simd, 0.0));
        let (entries, stride) = (equations.rows.len(), self.factor.len());
        let searched = !equations.parameters.is_empty();
        let (mut deviance, mut df) = (zero, self.counts[0]);

        self.factor.copy_from_slice(&self.sums[..stride]);
        for group in 1..equations.groups {
            let log_ratio = parameters[equations.parameters.len() + group - equations.groups];
            let precision = exp_double(-log_ratio);
            for (entry, sum) in self.factor.iter_mut().zip(&self.sums[group * stride..]) {
                *entry += *sum * precision;
            }
            deviance += log_ratio * self.counts[group];
            df += self.counts[group];
        }
        // A term's precision is U′D⁻¹U, with U unit lower triangular.
        let mut next = 0;
        for (index, term) in equations.terms.iter().enumerate() {
            let mut precision = [zero; MOST_EFFECTS * (MOST_EFFECTS + 1) / 2];
            for effect in 0..term.effects.len() {
                let ratio = self.ratio(index, parameters[next]);
                deviance += ln_double(ratio) * term.levels as f64;
                let mut row = [zero + 1.0; MOST_EFFECTS];
                row[..effect].copy_from_slice(&parameters[next + 1..][..effect]);
                for a in 0..=effect {
                    for b in 0..=a {
                        precision[a * (a + 1) / 2 + b] += row[a] * row[b] / ratio;
                    }
                }
                next += effect + 1;
            }
            for (entries, precision) in term.entries.iter().zip(precision) {
                for &entry in entries {
                    self.factor[entry] += precision;
                }
            }
        }

        for (column, diagonal) in equations.columns.iter().zip(&mut self.inverse) {
            *diagonal = self.factor[column.entries.start];
        }
        let total = self.factor[entries - 1];
        let (mut targets, mut determinant) = (&equations.targets[..], zero + 1.0);
        for (place, column) in equations.columns.iter().enumerate() {
            self.update_dense(simd, place);
            let pivot = self.factor[column.entries.start];
            let sound = pivot.simd_gt(self.inverse[place] * SINGULAR);
            let pivot = sound.select(pivot, zero + 1.0);
            let inverse = sound.select((zero + 1.0) / pivot, zero);
            self.inverse[place] = inverse;
            if !column.is_random {
                df -= sound.select(zero + 1.0, zero);
            }
            determinant *= pivot;
            if searched && (place % 12 == 11 || place + 1 == equations.columns.len()) {
                deviance += ln_double(determinant);
                determinant = zero + 1.0;
            }
            if place >= equations.triangle {
                continue;
            }
            let (own, later) = self.factor.split_at_mut(column.entries.end);
            for upper in column.entries.start + 1..column.entries.end {
                let multiplier = own[upper] * inverse;
                let (now, rest) = targets.split_at(column.entries.end - upper);
                for (&target, lower) in now.iter().zip(&own[upper..]) {
                    later[target as usize - column.entries.end] -= *lower * multiplier;
                }
                targets = rest;
            }
        }
        self.update_dense(simd, equations.columns.len());
        self.keep_squares(total, self.factor[entries - 1]);
        self.df = df;
        if searched { deviance + df * ln_double(self.rss) } else { zero }
    }

    /// The estimate of s, which is zero where the fit is exact.
    #[inline(always)]
    pub fn residual_variance(&self) -> Batch<S> {
        self.rss.simd_gt(self.rounding).select(self.rss / self.df.max(1.0), self.rss * 0.0)
    }

    /// Writes L⁻¹c to `solved`, for weights c on the fixed coefficients, and returns c′M⁻¹c: the
    /// variance of c′β̂ in units of s.
    #[inline(always)]
    fn forward(&self, weights: &[f64], solved: &mut [Batch<S>]) -> Batch<S> {
        let (equations, zero) = (self.equations, Batch::splat(self.rss.simd, 0.0));
        let mut first = equations.columns.len();
        solved.fill(zero);
        for (&place, &weight) in equations.fixed.iter().zip(weights) {
            solved[place] = zero + weight;
            first = if weight == 0.0 { first } else { first.min(place) };
        }
        let mut variance = zero;
        for (place, column) in equations.columns.iter().enumerate().skip(first) {
            let scaled = solved[place] * self.inverse[place];
            variance += scaled * solved[place];
            for entry in column.entries.start + 1..column.entries.end {
                solved[equations.rows[entry]] -= self.factor[entry] * scaled;
            }
        }
        variance
    }

    /// The estimate of a contrast of the fixed coefficients, and its variance in units of s.
    #[simd]
    pub fn contrast(&mut self, _: S, weights: &[f64]) -> (Batch<S>, Batch<S>) {
        let mut solved = std::mem::take(&mut self.work);
        let response = self.equations.columns.len();
        let variance = self.forward(weights, &mut solved[..=response]);
        let estimate = -solved[response];
        self.work = solved;
        (estimate, variance)
    }

    /// The lanes whose samples determine this contrast.
    #[inline(always)]
    pub fn determines(&mut self, simd: S, weights: &[f64]) -> mask64x8<S> {
        self.contrast(simd, weights);
        let tolerance = 1e-6 * weights.iter().fold(0.0, |most: f64, weight| most.max(weight.abs()));
        let mut determined = mask64x8::splat(simd, true);
        for (inverse, solved) in self.inverse.iter().zip(&self.work) {
            determined &= inverse.simd_gt(0.0) | solved.abs().simd_le(tolerance);
        }
        determined
    }

    /// The sum of squares that several contrasts explain together: their Wald statistic times s.
    #[simd]
    pub fn explained(&self, simd: S, directions: &[Vec<f64>]) -> Batch<S> {
        let (response, zero) = (self.equations.columns.len(), Batch::splat(simd, 0.0));
        let mut solved = vec![vec![zero; response + 1]; directions.len()];
        let mut explained = zero;
        for (weights, solved) in directions.iter().zip(&mut solved) {
            self.forward(weights, solved);
        }
        while let Some(axis) = solved.pop() {
            let length = inner(zero, &axis, &axis, &self.inverse).max(1e-300);
            explained += axis[response] * axis[response] / length;
            for other in &mut solved {
                let along = inner(zero, &axis, other, &self.inverse) / length;
                for (value, axis) in other.iter_mut().zip(&axis) {
                    *value -= along * *axis;
                }
            }
        }
        explained
    }

    /// Finds the coefficients, for [`Self::predict`] and [`Self::residuals`].
    #[simd]
    pub fn solve(&mut self, simd: S) {
        let equations = self.equations;
        self.coefficients[equations.columns.len()] = Batch::splat(simd, -1.0);
        for (place, column) in equations.columns.iter().enumerate().rev() {
            let mut sum = Batch::splat(simd, 0.0);
            for entry in column.entries.start + 1..column.entries.end {
                sum -= self.factor[entry] * self.coefficients[equations.rows[entry]];
            }
            self.coefficients[place] = sum * self.inverse[place];
        }
    }

    /// The fixed effects' prediction for a row of the model matrix.
    #[inline(always)]
    pub fn predict(&self, row: &[f64]) -> Batch<S> {
        let mut sum = Batch::splat(self.rss.simd, 0.0);
        for (&place, &value) in self.equations.fixed.iter().zip(row) {
            sum += self.coefficients[place] * value;
        }
        sum
    }

    /// Each sample's response less its fixed effects and, unless they are kept, its random effects.
    #[simd]
    pub fn residuals(&self, simd: S, keep_random: bool, residuals: &mut Vec<Batch<S>>) {
        let (sparse, dense) = self.equations.sparse_and_dense();
        residuals.clone_from(&self.response);
        for (column, coefficient) in sparse.iter().zip(&self.coefficients) {
            if !(column.is_random && keep_random) {
                for &(sample, value) in &column.cells {
                    residuals[sample] -= *coefficient * value;
                }
            }
        }
        let mut removed = vec![Batch::splat(simd, 0.0); dense.len().next_multiple_of(TILE)];
        for ((removed, column), coefficient) in
            removed.iter_mut().zip(dense).zip(&self.coefficients[sparse.len()..])
        {
            if !(column.is_random && keep_random) {
                *removed = *coefficient;
            }
        }
        self.equations.dense.subtract_fit(simd, &removed, residuals);
    }

    /// The variance of each random effect and then of each group's residual, in units of s.
    #[simd]
    pub(super) fn ratios(&self, simd: S, parameters: &Parameters<S>, ratios: &mut Vec<Batch<S>>) {
        let zero = Batch::splat(simd, 0.0);
        let mut rest = &parameters[..];
        ratios.clear();
        for (index, term) in self.equations.terms.iter().enumerate() {
            let size = term.effects.len();
            for weights in &term.effects {
                // The effect is weights′·U⁻¹ε, and the ε are independent.
                let mut loading = [zero; MOST_EFFECTS];
                let mut variance = zero;
                for effect in (0..size).rev() {
                    let own = &rest[effect * (effect + 1) / 2..];
                    let weight = loading[effect] + weights[effect];
                    variance += weight * weight * self.ratio(index, own[0]);
                    for earlier in 0..effect {
                        loading[earlier] -= weight * own[1 + earlier];
                    }
                }
                ratios.push(variance);
            }
            rest = &rest[size * (size + 1) / 2..];
        }
        ratios.push(zero + 1.0);
        for &log_ratio in &rest[..self.equations.groups - 1] {
            ratios.push(exp_double(log_ratio));
        }
    }
}

#[inline(always)]
fn weighted_sum<S: Simd>(mut sum: Batch<S>, values: &[Batch<S>], cells: &[(usize, f64)]) -> Batch<S> {
    for &(sample, scale) in cells {
        sum += values[sample] * scale;
    }
    sum
}

#[inline(always)]
fn inner<S: Simd>(mut sum: Batch<S>, left: &[Batch<S>], right: &[Batch<S>], metric: &[Batch<S>]) -> Batch<S> {
    for ((left, right), metric) in left.iter().zip(right).zip(metric) {
        sum += *left * *right * *metric;
    }
    sum
}
