//! Each locus as a vector of weighted residuals, one for each unit, of the model without the tested term.
//!
//! A unit is a sample, or the samples that a relabelling moves together.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::arcsine::{expected_arcsine, table_place};
use super::covariates::{LEAST_LEFT, NormalEquations};
use super::planes::{Matrix, Planes};
use crate::design::{Contrast, Relabelling};
use crate::error::Result;
use crate::model::study::Study;
use crate::model::{Cells, Scale, Trend, lanes};
use crate::numeric::dense::{Columns, FEWEST_COLUMNS};
use crate::numeric::simd::{self, LANES};
use crate::store::Kind;

/// The rows of [`Residuals::facts`]: the degrees of freedom, or zero where nothing varies; the weighted
/// mean; the units' mean root of their weights; and the two covariates of the variance's trend.
pub(super) const DF: usize = 0;
pub(super) const MEAN: usize = 1;
pub(super) const ROOT_WEIGHT: usize = 2;
const TREND: [usize; 2] = [3, 4];

/// The data of a test as units.
#[derive(Debug)]
pub(super) struct Units<'a> {
    pub study: &'a Study<'a>,
    pub relabelling: &'a Relabelling,
    /// The scale that ranks, and last the one that is reported. They may be the same.
    pub scales: &'static [Scale],
    /// The difference on the reported scale for a coefficient of 1 along a labelling.
    pub difference: f32,
    /// One over each unit's relative variance across the genome.
    pub precisions: Vec<f32>,
    /// The true labelling's directions.
    pub truth: Matrix,
    /// The covariates, if they are many.
    many: Option<Columns<f32>>,
}

/// The residuals of consecutive loci.
#[derive(Debug, Clone)]
pub(super) struct Residuals {
    /// The first locus.
    pub start: usize,
    pub positions: Vec<u32>,
    /// For each scale, a row for each unit.
    pub vectors: Vec<Planes>,
    pub facts: Planes,
    /// Each unit's weight, if it was asked for.
    pub weights: Planes,
}

impl Residuals {
    #[inline(always)]
    pub fn trend<S: Simd>(&self, simd: S, first: usize) -> Trend<f32x16<S>> {
        Trend { level: self.facts.get(simd, TREND[0], first), cover: self.facts.get(simd, TREND[1], first) }
    }
}

#[inline(always)]
fn is_positive<S: Simd>(values: f32x16<S>) -> f32x16<S> {
    values.simd_gt(0.0).select(f32x16::splat(values.simd, 1.0), f32x16::splat(values.simd, 0.0))
}

#[inline(always)]
fn inner<S: Simd>(simd: S, left: &[f32x16<S>], right: &[f32x16<S>]) -> f32x16<S> {
    let mut sum = f32x16::splat(simd, 0.0);
    for (left, right) in left.iter().zip(right) {
        sum += *left * *right;
    }
    sum
}

/// Weighted least squares on the null model, at sixteen loci. A unit of weight zero is absent.
struct NullModel<'a, S: Simd> {
    relabelling: &'a Relabelling,
    strata: Vec<Vec<usize>>,
    weights: Vec<f32x16<S>>,
    roots: Vec<f32x16<S>>,
    /// The weighted covariates, orthonormal within the strata; zero where the units cannot support one.
    basis: Vec<Vec<f32x16<S>>>,
    /// What stands for the basis if they are many, and room for a copy of the values.
    equations: Option<NormalEquations<'a, S>>,
    centred: Vec<f32x16<S>>,
    /// The degrees of freedom that a relabelling sees, on average.
    df: f32x16<S>,
    /// For each true direction, what gives its coefficient an average relabelling's variance.
    factors: Vec<f32x16<S>>,
}

impl<'a, S: Simd> NullModel<'a, S> {
    #[inline(always)]
    fn new(simd: S, relabelling: &'a Relabelling, many: Option<&'a Columns<f32>>) -> Self {
        let (zero, space) = (f32x16::splat(simd, 0.0), &relabelling.space);
        let (strata, few) = (space.strata(), if many.is_some() { 0 } else { space.covariates().len() });
        Self {
            relabelling,
            equations: many.map(|columns| NormalEquations::new(simd, columns, space.units(), strata.len())),
            centred: Vec::new(),
            strata,
            weights: vec![zero - 1.0; space.units()],
            roots: vec![zero; space.units()],
            basis: vec![vec![zero; space.units()]; few],
            df: zero,
            factors: vec![zero; relabelling.truth.len()],
        }
    }

    /// Fits the model to these weights, unless they are those of the last loci.
    #[inline(always)]
    fn weigh(&mut self, simd: S, weights: &[f32x16<S>]) {
        let mut changed = fearless_simd::mask32x16::splat(simd, false);
        for (own, new) in self.weights.iter_mut().zip(weights) {
            changed |= !own.simd_eq(*new);
            *own = *new;
        }
        if changed.all_false() {
            return;
        }
        let zero = f32x16::splat(simd, 0.0);
        for (root, weight) in self.roots.iter_mut().zip(weights) {
            *root = weight.sqrt();
        }
        self.df = zero;
        self.factors.fill(zero);
        for stratum in &self.strata {
            let [mut present, mut roots, mut total] = [zero, zero, zero + 1e-20];
            for &unit in stratum {
                present += is_positive(weights[unit]);
                roots += self.roots[unit];
                total += weights[unit];
            }
            self.df += (present - 1.0).max(0.0) - (present - roots * roots / total) / stratum.len() as f32;
            for (variance, direction) in self.factors.iter_mut().zip(&self.relabelling.truth) {
                let mut along = zero;
                for &unit in stratum {
                    let entry = direction[unit] as f32;
                    *variance += is_positive(weights[unit]) * (entry * entry);
                    along += self.roots[unit] * entry;
                }
                *variance -= along * along / total;
            }
        }
        if let Some(equations) = &mut self.equations {
            equations.weigh(simd, weights, &self.strata);
            for inverse in &equations.inverses {
                self.df -= is_positive(*inverse);
            }
        }
        for (index, covariate) in
            self.relabelling.space.covariates().iter().enumerate().take(self.basis.len())
        {
            let mut column = std::mem::take(&mut self.basis[index]);
            let mut whole = zero;
            for ((own, &value), weight) in column.iter_mut().zip(covariate).zip(weights) {
                *own = zero + value as f32;
                whole += *own * *own * *weight;
            }
            self.remove(simd, &mut column, index);
            let length = inner(simd, &column, &column);
            let scale =
                length.simd_gt(whole * LEAST_LEFT).select((zero + 1.0) / length.max(1e-30).sqrt(), zero);
            for own in &mut column {
                *own *= scale;
            }
            self.df -= is_positive(scale);
            self.basis[index] = column;
        }
        let average = self.df.max(0.0) / self.relabelling.space.dimension() as f32;
        for factor in &mut self.factors {
            *factor = (average / factor.max(1e-6)).sqrt().min(2.0);
        }
    }

    /// Turns values into their weighted residuals on the strata and on the first `covariates`.
    #[inline(always)]
    fn remove(&self, simd: S, values: &mut [f32x16<S>], covariates: usize) {
        for stratum in &self.strata {
            let (mut sum, mut total) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1e-20));
            for &unit in stratum {
                sum += self.weights[unit] * values[unit];
                total += self.weights[unit];
            }
            let mean = sum / total;
            for &unit in stratum {
                values[unit] = (values[unit] - mean) * self.roots[unit];
            }
        }
        for axis in &self.basis[..covariates] {
            let along = inner(simd, axis, values);
            for (value, axis) in values.iter_mut().zip(axis) {
                *value -= along * *axis;
            }
        }
    }

    #[simd]
    fn subtract_many(&mut self, simd: S, values: &mut [f32x16<S>]) {
        let mut centred = std::mem::take(&mut self.centred);
        (*values).clone_into(&mut centred);
        self.remove(simd, &mut centred, 0);
        if let Some(equations) = &mut self.equations {
            equations.subtract(simd, (&centred, &self.roots), values);
        }
        self.centred = centred;
    }

    /// Turns values into the vector that every labelling reads. Unequal or missing weights give the true
    /// labels another variance than a relabelling has, which the last step undoes.
    #[inline(always)]
    fn residuals(&mut self, simd: S, values: &mut [f32x16<S>]) {
        if self.equations.is_some() {
            self.subtract_many(simd, values);
        }
        self.remove(simd, values, self.basis.len());
        for stratum in &self.strata {
            let mut sum = f32x16::splat(simd, 0.0);
            for &unit in stratum {
                sum += values[unit];
            }
            for &unit in stratum {
                values[unit] -= sum * (1.0 / stratum.len() as f32);
            }
        }
        for (direction, factor) in self.relabelling.truth.iter().zip(&self.factors) {
            let mut along = f32x16::splat(simd, 0.0);
            for (value, &entry) in values.iter().zip(direction) {
                along += *value * entry as f32;
            }
            along *= *factor - 1.0;
            for (value, &entry) in values.iter_mut().zip(direction) {
                *value += along * entry as f32;
            }
        }
    }
}

impl<'a> Units<'a> {
    /// Proportions are ranked on the arcsine scale, unless the test is of an interaction, which depends on
    /// the scale.
    pub fn new(study: &'a Study<'a>, relabelling: &'a Relabelling, contrast: &Contrast) -> Self {
        let as_they_are =
            study.store.kind() == Kind::Signal || contrast.is_interaction() || study.is_derived();
        let covariates = relabelling.space.covariates();
        let value = |unit: usize, column: usize| covariates[column][unit] as f32;
        Self {
            many: (covariates.len() >= FEWEST_COLUMNS)
                .then(|| Columns::new(relabelling.space.units(), covariates.len(), value)),
            study,
            relabelling,
            scales: if as_they_are { &[Scale::Identity] } else { &[Scale::Arcsine, Scale::Identity] },
            difference: (relabelling.effect_scale * contrast.comparisons[0].span).abs() as f32,
            precisions: vec![1.0; relabelling.space.units()],
            truth: Matrix::new(&relabelling.truth),
        }
    }

    pub fn count(&self) -> usize {
        self.precisions.len()
    }

    pub fn has_proportions(&self) -> bool {
        self.study.store.kind() != Kind::Signal
    }

    /// The degrees of freedom under test.
    pub fn tested(&self) -> usize {
        self.relabelling.truth.len()
    }

    /// The residual degrees of freedom of a locus with no missing value.
    pub fn residual_df(&self) -> f32 {
        (self.relabelling.space.dimension() - self.tested()) as f32
    }

    /// The residuals on these scales.
    pub fn residuals(&self, loci: Range<usize>, scales: &[Scale], with_weights: bool) -> Result<Residuals> {
        let mut residuals = Residuals {
            start: loci.start,
            positions: Vec::with_capacity(loci.len()),
            vectors: scales.iter().map(|_| Planes::new(self.count(), loci.len())).collect(),
            facts: Planes::new(TREND[1] + 1, loci.len()),
            weights: Planes::new(if with_weights { self.count() } else { 0 }, loci.len()),
        };
        self.study.visit(loci, |cells| {
            dispatch!(simd::level(), simd => self.append(simd, cells, scales, &mut residuals));
            residuals.positions.extend(&cells.positions);
        })?;
        Ok(residuals)
    }

    /// Gives each unit's weight and mean at sixteen loci, and returns the weighted mean of them all. A
    /// unit's samples count for less than independent ones, and for more than one.
    #[inline(always)]
    pub fn means<S: Simd>(
        &self,
        simd: S,
        (cells, first): (&Cells, usize),
        weights: &mut [f32x16<S>],
        means: &mut [f32x16<S>],
    ) -> f32x16<S> {
        let (mut sum, mut total) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1e-20));
        for (unit, samples) in self.relabelling.units.iter().enumerate() {
            (means[unit], weights[unit]) = if let [sample] = samples[..] {
                let at = sample * cells.len() + first;
                (lanes(simd, &cells.values, at), lanes(simd, &cells.weights, at))
            } else {
                let (mean, weight) = cells.mean(simd, first, samples.iter().copied());
                let mut present = f32x16::splat(simd, 0.0);
                for &sample in samples {
                    present += is_positive(lanes(simd, &cells.weights, sample * cells.len() + first));
                }
                (mean, weight / present.max(1.0).sqrt())
            };
            weights[unit] *= self.precisions[unit];
            sum += weights[unit] * means[unit];
            total += weights[unit];
        }
        sum / total
    }

    /// Each unit's mean arcsine. For counts, it is less what that depth gives at the locus's `level`.
    #[inline(always)]
    fn arcsines<S: Simd>(&self, (cells, first): (&Cells, usize), level: f32x16<S>, means: &mut [f32x16<S>]) {
        let (simd, place) = (level.simd, table_place(level));
        for (mean, samples) in means.iter_mut().zip(&self.relabelling.units) {
            let (mut sum, mut total) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1e-20));
            for &sample in samples {
                let at = sample * cells.len() + first;
                *mean = Scale::Arcsine.apply(lanes(simd, &cells.values, at));
                if !cells.depths.is_empty() {
                    *mean -= expected_arcsine(lanes(simd, &cells.depths, at), place);
                }
                sum += lanes(simd, &cells.weights, at) * *mean;
                total += lanes(simd, &cells.weights, at);
            }
            if samples.len() > 1 {
                *mean = sum / total;
            }
        }
    }

    #[simd]
    fn append<S: Simd>(&self, simd: S, cells: &Cells, scales: &[Scale], residuals: &mut Residuals) {
        let (zero, mut model) =
            (f32x16::splat(simd, 0.0), NullModel::new(simd, self.relabelling, self.many.as_ref()));
        let (mut weights, mut plain, mut arcsines) =
            (vec![zero; self.count()], vec![zero; self.count()], vec![zero; self.count()]);
        for first in (0..cells.len()).step_by(LANES) {
            let mean = self.means(simd, (cells, first), &mut weights, &mut plain);
            model.weigh(simd, &weights);
            model.residuals(simd, &mut plain);
            let (mut roots, mut total) = (zero, zero);
            for (root, weight) in model.roots.iter().zip(&weights) {
                (roots, total) = (roots + *root, total + *weight);
            }
            // Less than this is rounding.
            let varies =
                model.df.simd_gt(0.25) & inner(simd, &plain, &plain).simd_gt(total * mean * mean * 1e-12);
            let at = residuals.positions.len() + first;
            for (planes, &scale) in residuals.vectors.iter_mut().zip(scales) {
                if scale == Scale::Arcsine {
                    self.arcsines((cells, first), mean, &mut arcsines);
                    model.residuals(simd, &mut arcsines);
                }
                for (unit, value) in
                    (if scale == Scale::Arcsine { &arcsines } else { &plain }).iter().enumerate()
                {
                    planes.set(unit, at, varies.select(*value, zero));
                }
            }
            for (unit, weight) in weights.iter().enumerate().take(residuals.weights.rows()) {
                residuals.weights.set(unit, at, *weight);
            }
            let trend = Trend::new(self.has_proportions().then_some(mean), total / self.count() as f32);
            let facts =
                [varies.select(model.df, zero), mean, roots / self.count() as f32, trend.level, trend.cover];
            for (row, values) in facts.into_iter().enumerate() {
                residuals.facts.set(row, at, values);
            }
        }
    }
}
