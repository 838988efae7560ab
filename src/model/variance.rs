//! The variance parameters of a batch: their restricted maximum likelihood, and their posterior.

use fearless_simd::{mask64x8, prelude::*};
use fearless_simd_macros::simd;

use super::equations::{MOST_PARAMETERS, Parameter};
use super::solver::{Batch, Parameters, Solver};
use crate::numeric::simd::{exp_double, ln_double};

/// The step of the finite differences.
const STEP: f64 = 1e-4;

/// The search stops when Newton's method expects the deviance to fall by less than this.
const TOLERANCE: f64 = 1e-6;

const MOST_ITERATIONS: usize = 40;

impl Parameter {
    /// The lowest value, the start and the highest value.
    fn range(self) -> (f64, f64, f64) {
        match self {
            Self::Variance => (1.01 * STEP, 1.0, 12.0),
            Self::Dependence => (-100.0, 0.0, 100.0),
            Self::Residual => (-7.0, 0.0, 7.0),
        }
    }
}

/// The deviance's Hessian as LDL′, made positive definite, without the parameters on a bound.
#[derive(Debug)]
struct Curvature<S: Simd> {
    /// L below the diagonal, and on it 1/D, which is zero for a parameter on a bound.
    factor: Vec<Batch<S>>,
    size: usize,
}

impl<S: Simd> Curvature<S> {
    /// Replaces `vector` by H⁻¹·vector, and returns vector′·H⁻¹·vector.
    #[inline(always)]
    fn solve(&self, vector: &mut Parameters<S>) -> Batch<S> {
        let mut form = vector[0] * 0.0;
        for i in 0..self.size {
            let value = vector[i];
            vector[i] = value * self.factor[i * self.size + i];
            form += value * vector[i];
            for (j, later) in vector.iter_mut().enumerate().take(self.size).skip(i + 1) {
                *later -= self.factor[j * self.size + i] * value;
            }
        }
        for i in (0..self.size).rev() {
            for j in i + 1..self.size {
                let later = vector[j];
                vector[i] -= self.factor[j * self.size + i] * later;
            }
        }
        form
    }
}

/// The variance parameters at which the restricted likelihood is greatest.
#[derive(Debug)]
pub struct Optimum<S: Simd> {
    parameters: Parameters<S>,
    curvature: Curvature<S>,
    deviance: Batch<S>,
    /// The lanes in which the search ran out of steps.
    pub unsettled: mask64x8<S>,
}

/// A Student t distribution in each lane.
#[derive(Debug, Clone, Copy)]
pub struct Student<S: Simd> {
    /// The centre.
    pub centre: Batch<S>,
    /// The squared scale.
    pub variance: Batch<S>,
    /// The degrees of freedom.
    pub df: Batch<S>,
}

impl<S: Simd> Solver<'_, S> {
    /// Fits the current responses by projected Newton steps, and leaves the solver at the optimum.
    #[simd]
    pub fn fit(&mut self, simd: S) -> Optimum<S> {
        let (kinds, zero) = (&self.equations.parameters, Batch::splat(simd, 0.0));
        let size = kinds.len();
        let mut parameters = [zero; MOST_PARAMETERS];
        for (parameter, kind) in parameters.iter_mut().zip(kinds) {
            *parameter += kind.range().1;
        }
        let (is_new, mut deviance) = (self.weigh(simd), zero);
        self.accumulate(simd);
        if is_new || size > 0 {
            deviance = self.factorise(simd, &parameters);
        } else {
            self.substitute(simd);
        }
        let mut curvature = Curvature { factor: vec![zero; size * size], size };
        if size == 0 {
            return Optimum { parameters, curvature, deviance, unsettled: mask64x8::splat(simd, false) };
        }
        let mut searching = mask64x8::splat(simd, true);
        for _ in 0..MOST_ITERATIONS {
            let mut step = self.derivatives(simd, &parameters, deviance, &mut curvature);
            searching &= curvature.solve(&mut step).simd_gt(2.0 * TOLERANCE);
            if searching.all_false() {
                break;
            }
            let mut longest = zero + 2.0;
            for step in &step[..size] {
                longest = longest.max(step.abs());
            }
            let (mut share, mut waiting) = ((zero + 2.0) / longest, searching);
            for _ in 0..8 {
                let mut trial = parameters;
                for (i, kind) in kinds.iter().enumerate() {
                    trial[i] = (parameters[i] - step[i] * share).max(kind.range().0).min(kind.range().2);
                }
                let found = self.factorise(simd, &trial);
                let better = waiting & found.simd_lt(deviance);
                for i in 0..size {
                    parameters[i] = better.select(trial[i], parameters[i]);
                }
                deviance = better.select(found, deviance);
                waiting &= !better;
                if waiting.all_false() {
                    break;
                }
                share *= 0.3;
            }
            searching &= !waiting;
        }
        self.factorise(simd, &parameters);
        Optimum { parameters, curvature, deviance, unsettled: searching }
    }

    /// The gradient, with the Hessian left in `curvature`.
    #[inline(always)]
    fn derivatives(
        &mut self,
        simd: S,
        at: &Parameters<S>,
        deviance: Batch<S>,
        curvature: &mut Curvature<S>,
    ) -> Parameters<S> {
        let (kinds, zero) = (&self.equations.parameters, Batch::splat(simd, 0.0));
        let (size, hessian) = (curvature.size, &mut curvature.factor);
        let (mut gradient, mut ahead, mut point) = (*at, *at, *at);
        for i in 0..size {
            point[i] = at[i] - STEP;
            let behind = self.factorise(simd, &point);
            point[i] = at[i] + STEP;
            ahead[i] = self.factorise(simd, &point);
            gradient[i] = (ahead[i] - behind) * (0.5 / STEP);
            hessian[i * size + i] = (ahead[i] + behind - deviance * 2.0) * (1.0 / (STEP * STEP));
            for j in 0..i {
                point[j] = at[j] + STEP;
                hessian[i * size + j] =
                    (self.factorise(simd, &point) - ahead[i] - ahead[j] + deviance) * (1.0 / (STEP * STEP));
                point[j] = at[j];
            }
            point[i] = at[i];
        }
        for i in 0..size {
            let (low, _, high) = kinds[i].range();
            let bound = (at[i].simd_le(low) & gradient[i].simd_ge(0.0))
                | (at[i].simd_ge(high) & gradient[i].simd_le(0.0));
            let inverse = bound.select(zero, (zero + 1.0) / hessian[i * size + i].abs().max(1e-3));
            hessian[i * size + i] = inverse;
            for j in (i + 1..size).rev() {
                let multiplier = hessian[j * size + i] * inverse;
                for k in i + 1..=j {
                    let other = hessian[k * size + i];
                    hessian[j * size + k] -= multiplier * other;
                }
                hessian[j * size + i] = multiplier;
            }
        }
        gradient
    }

    /// Satterthwaite's degrees of freedom for a contrast, and the variance that it would have
    /// without random effects, in units of s. The solver is left at the optimum.
    #[simd]
    pub fn stratum(&mut self, simd: S, optimum: &Optimum<S>, weights: &[f64]) -> (Batch<S>, Batch<S>) {
        let kinds = &self.equations.parameters;
        let variance = self.contrast(simd, weights).1;
        if kinds.is_empty() {
            return (self.df, variance);
        }
        let here = (variance * self.rss).max(1e-300);
        let (mut gradient, mut plain) = (optimum.parameters, optimum.parameters);
        for (i, &kind) in kinds.iter().enumerate() {
            let mut point = optimum.parameters;
            point[i] += STEP;
            self.factorise(simd, &point);
            gradient[i] = (self.contrast(simd, weights).1 * self.rss / here - 1.0) * (1.0 / STEP);
            plain[i] = Batch::splat(simd, if kind == Parameter::Variance { 1e-7 } else { 0.0 });
        }
        self.factorise(simd, &plain);
        let plain = self.contrast(simd, weights).1;
        self.factorise(simd, &optimum.parameters);
        let df = self.df.max(1.0);
        ((df / (optimum.curvature.solve(&mut gradient) * df + 1.0)).max(1.0), plain)
    }

    /// The variance of each random effect and then of each group's residual, at the optimum.
    #[inline(always)]
    pub fn components(&self, simd: S, optimum: &Optimum<S>, components: &mut Vec<Batch<S>>) {
        self.ratios(simd, &optimum.parameters, components);
        for component in components {
            *component *= self.residual_variance();
        }
    }

    /// The posterior of a contrast under a flat prior for β, 1/s for the residual variance, and a
    /// uniform prior on the shares of variance.
    ///
    /// Given the parameters it is Student's t. They are integrated out on a quasi-random grid around
    /// the optimum, and the mixture is replaced by the t whose mixing variance has the same mean
    /// logarithm and mean reciprocal. The solver is left at an arbitrary point.
    #[simd]
    pub fn posterior(&mut self, simd: S, optimum: &Optimum<S>, weights: &[f64]) -> Student<S> {
        let (kinds, zero) = (&self.equations.parameters, Batch::splat(simd, 0.0));
        let (peak, variance) = self.contrast(simd, weights);
        let df = self.df;
        if kinds.is_empty() {
            return Student { centre: peak, variance: variance * self.rss / df, df };
        }
        let (mut low, mut width) = (optimum.parameters, optimum.parameters);
        for (i, &kind) in kinds.iter().enumerate() {
            let mut unit = [zero; MOST_PARAMETERS];
            unit[i] += 1.0;
            let spread = (optimum.curvature.solve(&mut unit) * 2.0).sqrt();
            let reach = spread.simd_gt(0.0).select((spread * 4.5).min(5.0), zero + 4.0);
            low[i] = (optimum.parameters[i] - reach).max(kind.range().0);
            width[i] = (optimum.parameters[i] + reach).min(kind.range().2) - low[i];
        }
        let points = 24 * kinds.len() * kinds.len().min(3);
        let [mut mass, mut shift, mut square, mut precision, mut logarithm] =
            [zero + 1e-300, zero, zero, zero, zero];
        for index in 0..points {
            let mut point = low;
            for i in 0..kinds.len() {
                point[i] += width[i] * hammersley(index, points, i);
            }
            let log_density =
                (optimum.deviance - self.factorise(simd, &point)) * 0.5 + self.log_prior(simd, &point);
            let weight = exp_double(log_density.max(-300.0));
            let (estimate, variance) = self.contrast(simd, weights);
            let variance = (variance * self.rss / df).max(1e-100);
            mass += weight;
            shift += weight * (estimate - peak);
            square += weight * (estimate - peak) * (estimate - peak);
            precision += weight / variance;
            logarithm += weight * ln_double(variance);
        }
        let (shift, precision) = (shift / mass, precision / mass);
        // For a t, the gap is ln(ν/2) − ψ(ν/2) ≈ 1/ν + 1/(3ν²).
        let gap = (ln_double(precision) + logarithm / mass).max(0.0) + (df * 3.0 + 1.0) / (df * df * 3.0);
        let df = ((gap * (4.0 / 3.0) + 1.0).sqrt() + 1.0) / (gap * 2.0);
        Student {
            centre: peak + shift,
            variance: (zero + 1.0) / precision + (square / mass - shift * shift).max(0.0),
            df,
        }
    }

    #[inline(always)]
    fn log_prior(&self, simd: S, point: &Parameters<S>) -> Batch<S> {
        let zero = Batch::splat(simd, 0.0);
        let (mut density, mut total, mut shares, mut next) = (zero, zero + 1.0, 1.0, 0);
        for (index, term) in self.equations.terms.iter().enumerate() {
            for effect in 0..term.effects.len() {
                density += point[next];
                total += self.ratio(index, point[next]);
                shares += 1.0;
                for dependence in &point[next + 1..][..effect] {
                    density -= ln_double(*dependence * *dependence + 1.0);
                }
                next += effect + 1;
            }
        }
        density - ln_double(total) * shares
    }
}

/// One coordinate of a point of the Hammersley set, which for one dimension is the midpoint rule.
fn hammersley(index: usize, points: usize, dimension: usize) -> f64 {
    let Some(&base) = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31].get(dimension.wrapping_sub(1)) else {
        return (index as f64 + 0.5) / points as f64;
    };
    let (mut value, mut scale, mut rest) = (0.0, 1.0, index + 1);
    while rest > 0 {
        scale /= base as f64;
        value += scale * (rest % base) as f64;
        rest /= base;
    }
    value
}
