//! The locus model: each locus's estimate, standard error and degrees of freedom.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::cells::{Cells, batch, lanes, put_lanes};
use super::equations::Equations;
use super::prior::{Trend, VariancePrior};
use super::scale::Scale;
use super::solver::{BATCH, Batch, Solver};
use super::study::Study;
use crate::design::{Comparison, Contrast, Design};
use crate::error::Result;
use crate::numeric::distribution::{ln_f_tail, z_from_ln_p, z_from_t};
use crate::numeric::linear::Basis;
use crate::numeric::simd::{self, LANES, ROW, Row};

/// No moderated variance of proportions falls below this share of the binomial one, which a run of
/// equal counts would otherwise undercut.
const BINOMIAL_FLOOR: f32 = 0.5;

/// What [`LocusModel::fit`] keeps of each sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Residuals {
    /// Nothing.
    None,
    /// Weighted residuals, scaled to unit length at each locus.
    Standardised {
        /// Whether the random effects stay in them.
        keep_random: bool,
        /// Whether the samples beyond 64 are added to the first 64 with random signs. The sums have the
        /// same correlation between loci, in one row.
        fold: bool,
    },
    /// The response, with its fitted value where it is missing.
    Completed,
}

/// A design and a contrast, to be fitted at every locus.
#[derive(Debug, Clone)]
pub struct LocusModel {
    /// The design's equations.
    pub equations: Equations,
    /// The contrast.
    pub contrast: Contrast,
    /// The scale of the response.
    pub scale: Scale,
    proportions: bool,
    /// Whether each locus's mean is taken out first. A signal far from zero would otherwise leave too few
    /// digits to search for the variances.
    is_centred: bool,
}

/// The fits of consecutive loci. Every column has a value for each locus.
#[derive(Debug, Clone, Default)]
pub struct LocusFits {
    /// 1-based positions.
    pub positions: Vec<u32>,
    /// The samples with a value.
    pub samples: Vec<f32>,
    /// The estimate; for an overall test, the largest pairwise one.
    pub effect: Vec<f32>,
    /// The mean of the compared cells.
    pub midpoint: Vec<f32>,
    /// The cells' difference on the 0–1 scale, less that about the midpoint.
    pub offset: Vec<f32>,
    /// Each compared group's weighted mean, on the 0–1 scale.
    pub group_means: Vec<Vec<f32>>,
    /// The variance of each random effect and each group's residual.
    pub components: Vec<Vec<f32>>,
    /// For each 64 samples, a row at each locus; see [`Residuals`].
    pub residuals: Vec<Vec<Row>>,
    /// Whether the search for the variance parameters ran out of steps, as 0 or 1.
    pub unsettled: Vec<f32>,
    /// The noise in the contrast's stratum, relative to `shape`, and its degrees of freedom.
    variance: Vec<f32>,
    df: Vec<f32>,
    /// The effect's variance over `variance`.
    leverage: Vec<f32>,
    /// The mean square that the contrast explains, on the scale of `variance`.
    explained: Vec<f32>,
    floor: Vec<f32>,
    trend: Trend<Vec<f32>>,
}

/// Standard errors after moderation.
#[derive(Debug, Clone, Default)]
pub struct Moderated {
    /// The effect's standard error.
    pub error: Vec<f32>,
    /// Its degrees of freedom.
    pub df: Vec<f32>,
    /// The t or F statistic's root, with the effect's sign.
    root: Vec<f32>,
    tested: usize,
}

impl Moderated {
    /// The F statistic of a locus's test.
    pub fn statistic(&self, locus: usize) -> f32 {
        self.root[locus] * self.root[locus]
    }

    /// The normal score with the same two-sided p-value as a locus's test.
    pub fn z(&self, locus: usize) -> f32 {
        let (root, df) = (f64::from(self.root[locus]), f64::from(self.df[locus]));
        (if self.tested == 1 {
            z_from_t(root, df)
        } else {
            z_from_ln_p(ln_f_tail(root * root, self.tested as f64, df))
        }) as f32
    }
}

/// Sixteen loci's values from two batches.
#[inline(always)]
fn join<S: Simd>(halves: [Batch<S>; 2]) -> f32x16<S> {
    halves[0].narrow(halves[1])
}

#[inline(always)]
fn append<S: Simd>(column: &mut Vec<f32>, values: f32x16<S>, count: usize) {
    column.extend_from_slice(values.as_slice());
    column.truncate(column.len() - LANES + count);
}

impl LocusModel {
    /// `proportions` says whether the values lie between 0 and 1.
    pub fn new(design: &Design, contrast: Contrast, scale: Scale, proportions: bool) -> Result<Self> {
        let has_constant = Basis::spanning(&design.fixed).new_direction(&vec![1.0; design.samples]).is_none();
        Ok(Self {
            equations: Equations::new(design)?,
            contrast,
            scale,
            proportions,
            is_centred: has_constant && !proportions,
        })
    }

    /// Room for the fits of this many loci.
    pub fn empty_fits(&self, loci: usize, residuals: Residuals) -> LocusFits {
        let curves = match residuals {
            Residuals::None => 0,
            Residuals::Standardised { fold: true, .. } => 1,
            _ => self.equations.samples().div_ceil(ROW),
        };
        let residuals = (0..curves).map(|_| Vec::with_capacity(loci)).collect();
        LocusFits {
            group_means: vec![Vec::new(); self.contrast.groups.len()],
            residuals,
            ..LocusFits::default()
        }
    }

    /// Fits these loci of a study.
    pub fn fit_loci(&self, study: &Study, loci: Range<usize>, residuals: Residuals) -> Result<LocusFits> {
        let mut fits = self.empty_fits(loci.len(), residuals);
        study.visit(loci, |cells| self.fit(cells, residuals, &mut fits))?;
        fits.samples.iter_mut().for_each(|count| *count /= study.copies() as f32);
        Ok(fits)
    }

    /// The size that no difference can exceed.
    pub fn largest_difference(&self) -> f32 {
        let cells = &self.contrast.comparisons[0].cells;
        if self.proportions {
            cells.iter().map(|(weight, _)| weight.abs() as f32).sum::<f32>() / 2.0
        } else {
            f32::INFINITY
        }
    }

    /// Fits more loci and appends them to `fits`.
    pub fn fit(&self, cells: &Cells, residuals: Residuals, fits: &mut LocusFits) {
        fits.positions.extend(&cells.positions);
        dispatch!(simd::level(), simd => self.fit_cells(simd, cells, residuals, fits));
    }

    #[simd]
    fn fit_cells<S: Simd>(&self, simd: S, cells: &Cells, residuals: Residuals, fits: &mut LocusFits) {
        let (samples, zero) = (self.equations.samples(), Batch::splat(simd, 0.0));
        let mut solver = Solver::new(simd, &self.equations);
        let (mut response, mut own, mut components) =
            (vec![0.0; samples * LANES], Vec::new(), [Vec::new(), Vec::new()]);
        let most_cells =
            self.contrast.comparisons.iter().map(|comparison| comparison.cells.len()).max().unwrap_or(0);
        let mut predictions = vec![[zero; 2]; most_cells];
        for first in (0..cells.len()).step_by(LANES) {
            let count = LANES.min(cells.len() - first);
            let (mean, total) = cells.mean(simd, first, 0..samples);
            let centre = mean * f32::from(self.is_centred && residuals != Residuals::Completed);
            let (mut present, mut binomial) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
            for sample in 0..samples {
                let at = sample * cells.len() + first;
                put_lanes(
                    self.scale.apply(lanes(simd, &cells.values, at)) - centre,
                    &mut response,
                    sample * LANES,
                );
                present += (lanes(simd, &cells.weights, at) * 2.0).min(1.0);
                if !cells.depths.is_empty() {
                    binomial += lanes(simd, &cells.weights, at) / lanes(simd, &cells.depths, at).max(1.0);
                }
            }
            let [mut effect, mut variance, mut df, mut leverage, mut explained, mut unsettled] =
                [[zero; 2]; 6];
            for half in 0..2 {
                for sample in 0..samples {
                    solver.response[sample] = batch(simd, &response, sample * LANES + half * BATCH);
                    solver.weight[sample] =
                        batch(simd, &cells.weights, sample * cells.len() + first + half * BATCH);
                }
                let optimum = solver.fit(simd);
                unsettled[half] = optimum.unsettled.select(zero + 1.0, zero);
                let weights = &self.contrast.directions[0];
                let plain;
                (df[half], plain) = solver.stratum(simd, &optimum, weights);
                let inflation = solver.contrast(simd, weights).1 / plain.max(1e-300);
                variance[half] = solver.residual_variance() * inflation;
                solver.solve(simd);
                let unit;
                (effect[half], unit) = self.largest(simd, &mut solver, half, &mut predictions);
                leverage[half] = unit / inflation;
                explained[half] = match self.contrast.directions.len() {
                    1 => effect[half] * effect[half] / leverage[half],
                    tested => solver.explained(simd, &self.contrast.directions) * inflation / tested as f64,
                };
                solver.components(simd, &optimum, &mut components[half]);
                keep(
                    simd,
                    &solver,
                    residuals,
                    &mut own,
                    count.saturating_sub(half * BATCH).min(BATCH),
                    &mut fits.residuals,
                );
            }

            let counted = !cells.depths.is_empty() && self.scale == Scale::Identity;
            let shrunk = (mean * total + 0.5) / (total + 1.0);
            let shape = if counted { shrunk * (-shrunk + 1.0) } else { f32x16::splat(simd, 1.0) };
            let trend = Trend::new(self.proportions.then_some(mean), total / samples as f32);
            let (midpoint, offset) = self.midpoint(join(effect), &predictions);
            let floor = binomial / present.max(1.0) * if counted { BINOMIAL_FLOOR } else { 0.0 };
            for (column, values) in [
                (&mut fits.samples, present),
                (&mut fits.effect, join(effect)),
                (&mut fits.midpoint, midpoint),
                (&mut fits.offset, offset),
                (&mut fits.variance, join(variance) / shape),
                (&mut fits.df, join(df)),
                (&mut fits.leverage, join(leverage) * shape),
                (&mut fits.explained, join(explained) / shape),
                (&mut fits.unsettled, join(unsettled)),
                (&mut fits.floor, floor),
                (&mut fits.trend.level, trend.level),
                (&mut fits.trend.cover, trend.cover),
            ] {
                append(column, values, count);
            }
            for (column, group) in fits.group_means.iter_mut().zip(&self.contrast.groups) {
                append(column, cells.mean(simd, first, group.samples.iter().copied()).0, count);
            }
            fits.components.resize(components[0].len(), Vec::new());
            for (index, column) in fits.components.iter_mut().enumerate() {
                append(column, join([components[0][index], components[1][index]]), count);
            }
        }
    }

    /// The largest comparison's estimate and variance in units of s, with its cells' predictions.
    /// Among several, it is taken as the higher minus the lower.
    #[inline(always)]
    fn largest<S: Simd>(
        &self,
        simd: S,
        solver: &mut Solver<S>,
        half: usize,
        predictions: &mut [[Batch<S>; 2]],
    ) -> (Batch<S>, Batch<S>) {
        let (mut effect, mut variance) = (Batch::splat(simd, 0.0), Batch::splat(simd, 0.0));
        for (index, Comparison { weights, cells, .. }) in self.contrast.comparisons.iter().enumerate() {
            let (estimate, own) = solver.contrast(simd, weights);
            let larger = estimate.abs().simd_gt(if index == 0 { effect - 1.0 } else { effect.abs() });
            (effect, variance) = (larger.select(estimate, effect), larger.select(own, variance));
            for ((_, row), prediction) in cells.iter().zip(&mut *predictions) {
                prediction[half] = larger.select(solver.predict(row), prediction[half]);
            }
        }
        (effect, variance)
    }

    /// Every comparison of a contrast gives its cells the same weights.
    #[inline(always)]
    fn midpoint<S: Simd>(&self, effect: f32x16<S>, predictions: &[[Batch<S>; 2]]) -> (f32x16<S>, f32x16<S>) {
        let (comparison, zero) = (&self.contrast.comparisons[0], f32x16::splat(effect.simd, 0.0));
        if self.scale == Scale::Identity {
            return (zero, zero);
        }
        let (mut midpoint, mut difference, mut total) = (zero, zero, 0.0);
        for (&(weight, _), &prediction) in comparison.cells.iter().zip(predictions) {
            midpoint += join(prediction) * weight.abs() as f32;
            difference += self.scale.invert(join(prediction)) * weight as f32;
            total += weight.abs() as f32;
        }
        midpoint /= total;
        if comparison.cells.len() == 2 && total == 2.0 {
            return (midpoint, zero);
        }
        let offset = difference - self.scale.difference(midpoint, effect * comparison.span as f32);
        (
            midpoint,
            if self.contrast.comparisons.len() > 1 {
                effect.simd_lt(0.0).select(-offset, offset)
            } else {
                offset
            },
        )
    }

    /// Moderates the fits' variances. The default prior leaves them as they are.
    pub fn moderate(&self, fits: &mut LocusFits, prior: &VariancePrior) -> Moderated {
        if self.contrast.comparisons.len() > 1 {
            fits.effect.iter_mut().for_each(|effect| *effect = effect.abs());
        }
        let loci = fits.positions.len();
        let padded = |column: &[f32]| [column, &[0.0; LANES]].concat();
        let (mut squares, cover) = (padded(&fits.trend.level), padded(&fits.trend.cover));
        dispatch!(simd::level(), simd => for first in (0..loci).step_by(LANES) {
            let at = Trend { level: lanes(simd, &squares, first), cover: lanes(simd, &cover, first) };
            put_lanes(prior.squares(at), &mut squares, first);
        });
        let mut moderated = Moderated { tested: self.contrast.directions.len(), ..Moderated::default() };
        for (locus, squares) in squares[..loci].iter().enumerate() {
            let df = fits.df[locus] + prior.df;
            let variance =
                ((fits.variance[locus] * fits.df[locus] + squares) / df).max(fits.floor[locus]).max(1e-14);
            moderated.error.push((variance * fits.leverage[locus]).sqrt());
            moderated.df.push(df);
            moderated.root.push((fits.explained[locus] / variance).sqrt().copysign(fits.effect[locus]));
        }
        moderated
    }
}

/// Appends what is wanted of each sample at the batch's first `count` loci.
#[inline(always)]
fn keep<S: Simd>(
    simd: S,
    solver: &Solver<S>,
    wanted: Residuals,
    own: &mut Vec<Batch<S>>,
    count: usize,
    rows: &mut [Vec<Row>],
) {
    match wanted {
        Residuals::None => return,
        Residuals::Completed => {
            solver.residuals(simd, false, own);
            for ((own, response), weight) in own.iter_mut().zip(&solver.response).zip(&solver.weight) {
                *own = weight.simd_gt(0.0).select(*response, *response - *own);
            }
        }
        Residuals::Standardised { keep_random, fold } => {
            solver.residuals(simd, keep_random, own);
            let mut squares = Batch::splat(simd, 1e-14);
            for (own, weight) in own.iter_mut().zip(&solver.weight) {
                *own *= weight.sqrt();
                squares += *own * *own;
            }
            if fold && own.len() > ROW {
                for sample in ROW..own.len() {
                    // The top bit of a multiplicative hash.
                    let is_flipped = ((sample * sample) as u32).wrapping_mul(0x9e37_79b9) >> 31 == 1;
                    let value = if is_flipped { -own[sample] } else { own[sample] };
                    own[sample % ROW] += value;
                }
                own.truncate(ROW);
            }
            let scale = Batch::splat(simd, 1.0) / squares.sqrt();
            for own in own.iter_mut() {
                *own *= scale;
            }
        }
    }
    for (rows, samples) in rows.iter_mut().zip(own.chunks(ROW)) {
        let first = rows.len();
        rows.resize(first + count, Row::ZERO);
        for (vector, samples) in samples.chunks(LANES).enumerate() {
            // Two samples at eight loci fill a vector, and three rounds of interleaving turn those
            // into a vector of samples for each locus.
            let zero = Batch::splat(simd, 0.0);
            let mut square = [f32x16::splat(simd, 0.0); BATCH];
            for (index, pair) in square.iter_mut().enumerate() {
                let (low, high) = samples
                    .get(index)
                    .unwrap_or(&zero)
                    .interleave(*samples.get(index + BATCH).unwrap_or(&zero));
                *pair = low.narrow(high);
            }
            for (row, values) in rows[first..].iter_mut().zip(simd::transpose(square)) {
                values.store_array(&mut row.0[vector]);
            }
        }
    }
}

impl LocusFits {
    /// The points that a [`VariancePrior`] is fitted to.
    pub fn variances(&self) -> impl Iterator<Item = (f32, f32, Trend<f32>)> {
        (0..self.positions.len()).map(|locus| {
            (
                self.variance[locus],
                self.df[locus],
                Trend { level: self.trend.level[locus], cover: self.trend.cover[locus] },
            )
        })
    }
}
