//! What the scan learns once from a subsample, and the standardised vectors that it then makes of any loci.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::constants::{GAP, UNIT_VARIANCE, WIDTHS, WINDOW_PRIOR_DF};
use super::planes::Planes;
use super::residuals::{DF, MEAN, ROOT_WEIGHT, Residuals, Units};
use super::spread;
use super::windows::{Clusters, window_variances};
use crate::disk::parallel;
use crate::error::Result;
use crate::model::{Scale, Trend, VariancePrior};
use crate::numeric::simd::{self, LANES};

/// The scan's estimates for the whole genome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScanPriors {
    /// The groups' difference in spread, over a high relabelling's.
    pub spread_ratio: f32,
    /// By how much a z on the arcsine scale may exceed that of the plain means.
    pub allowance: f32,
    /// The longest gap within a focal region, in bases.
    pub gap: u32,
    /// One over each unit's relative variance.
    pub(super) precisions: Vec<f32>,
    /// For each scale, the variance prior of each width of window.
    pub(super) variances: Vec<Vec<VariancePrior>>,
}

/// Residuals on one scale, ready to be summed over a window.
#[derive(Debug, Clone)]
pub(super) struct Standardised {
    /// A row for each unit.
    pub units: Planes,
    /// The rows [`WEIGHT`] to [`RESPONSE`].
    pub sides: Planes,
}

/// A locus's weight in a window, which is also the variance of its coefficient along a labelling.
pub(super) const WEIGHT: usize = 0;
/// The weight times each covariate of the variance's trend.
pub(super) const TREND: [usize; 2] = [1, 2];
/// The sum of squares that the prior adds for the locus alone.
pub(super) const PRIOR: usize = 3;
/// The coefficient that a difference of 1 on the reported scale gives.
pub(super) const RESPONSE: usize = 4;

/// Scales each locus to unit variance, and weights it by one over its sd on the reported scale.
#[simd]
pub(super) fn standardise<S: Simd>(
    simd: S,
    units: &Units,
    residuals: &Residuals,
    (mut vectors, scale): (Planes, Scale),
    prior: &VariancePrior,
) -> Standardised {
    let (zero, mut sides) = (f32x16::splat(simd, 0.0), Planes::new(RESPONSE + 1, vectors.loci));
    for first in vectors.starts() {
        let (df, mean) = (residuals.facts.get(simd, DF, first), residuals.facts.get(simd, MEAN, first));
        let (trend, share) = (residuals.trend(simd, first), df / units.relabelling.space.dimension() as f32);
        let squares = vectors.squares(simd, 0..vectors.rows(), first) + prior.squares(trend);
        let variance = (squares / (df + prior.df).max(0.1)).max(1e-20);
        let slope = if scale == Scale::Arcsine { (mean * (-mean + 1.0)).max(1e-9) } else { zero + 1.0 };
        let weight = df
            .simd_gt(0.0)
            .select(residuals.facts.get(simd, ROOT_WEIGHT, first) / (variance * slope).sqrt(), zero);
        vectors.scale(first, (weight / variance).sqrt());
        sides.set(WEIGHT, first, weight * share);
        sides.set(TREND[0], first, weight * share * trend.level);
        sides.set(TREND[1], first, weight * share * trend.cover);
        sides.set(PRIOR, first, weight * share * (prior.squares(trend) / variance));
        sides.set(RESPONSE, first, weight * weight.sqrt() / units.difference);
    }
    Standardised { units: vectors, sides }
}

/// What the true labels leave of each vector.
fn errors(units: &Units, vectors: &Planes) -> Planes {
    let (roots, mut errors) = (units.truth.times(vectors), vectors.clone());
    for (row, direction) in units.relabelling.truth.iter().enumerate() {
        direction
            .iter()
            .enumerate()
            .for_each(|(unit, &entry)| errors.add_scaled(unit, -entry as f32, roots.row(row)));
    }
    errors
}

/// The prior of single loci on the `index`th scale. With the signal left in, its trend would learn that
/// as the noise of half-methylated loci.
fn locus_prior(units: &Units, sample: &[Residuals], index: usize) -> VariancePrior {
    let left = units.residual_df() / units.relabelling.space.dimension() as f32;
    let points = sample.par_iter().flat_map_iter(|part| {
        let (errors, mut points) = (errors(units, &part.vectors[index]), Vec::new());
        dispatch!(simd::level(), simd => for first in errors.starts() {
            let (df, trend) = (part.facts.get(simd, DF, first) * left, part.trend(simd, first));
            let variance = errors.squares(simd, 0..errors.rows(), first) / df.max(0.1);
            for lane in 0..LANES.min(errors.loci - first) {
                points.push((variance[lane], df[lane].round(), Trend { level: trend.level[lane], cover: trend.cover[lane] }));
            }
        });
        points
    });
    VariancePrior::fit(&points.collect::<Vec<_>>())
}

/// For each unit, its summed squared errors over their loci's variances, and the number of those loci.
#[simd]
fn unit_errors<S: Simd>(simd: S, units: &Units, part: &Residuals, prior: &VariancePrior) -> Vec<[f32; 2]> {
    let (errors, zero) = (errors(units, &part.vectors[0]), f32x16::splat(simd, 0.0));
    let mut sums = vec![[zero; 2]; units.count()];
    for first in (0..errors.loci / LANES).map(|vector| vector * LANES) {
        let df = part.facts.get(simd, DF, first);
        let squares = errors.squares(simd, 0..errors.rows(), first) + prior.squares(part.trend(simd, first));
        let precision = (df + (prior.df - units.tested() as f32)).max(0.1) / squares.max(1e-20);
        for (unit, [sum, count]) in sums.iter_mut().enumerate() {
            let (error, counts) =
                (errors.get(simd, unit, first), (part.weights.get(simd, unit, first) * df).simd_gt(0.0));
            *sum += counts.select(error * error * precision, zero);
            *count += counts.select(zero + 1.0, zero);
        }
    }
    sums.iter().map(|[sum, count]| [sum.reduce_sum(), count.reduce_sum()]).collect()
}

/// One step toward the precisions that give every unit errors of the size that the design leaves it.
fn refit_precisions(units: &mut Units, stretches: &[Range<usize>]) -> Result<()> {
    let sample = parallel::map(stretches, |loci| units.residuals(loci.clone(), &units.scales[..1], true))?;
    let prior = locus_prior(units, &sample, 0);
    let parts: Vec<_> = sample
        .par_iter()
        .map(|part| dispatch!(simd::level(), simd => unit_errors(simd, units, part, &prior)))
        .collect();
    let log_variance = |(unit, share): (usize, f64)| {
        // Sixteen loci of typical noise are assumed, so that a unit with few values stays near it.
        let [sum, count] = [0, 1].map(|part| parts.iter().map(|own| f64::from(own[unit][part])).sum::<f64>());
        if share < 0.05 { 0.0 } else { libm::log((sum / share + LANES as f64) / (count + LANES as f64)) }
    };
    let logs: Vec<f64> =
        units.relabelling.residual_shares().into_iter().enumerate().map(log_variance).collect();
    let typical = logs.iter().sum::<f64>() / logs.len() as f64;
    for (precision, log) in units.precisions.iter_mut().zip(logs) {
        *precision =
            (*precision * libm::exp(typical - log) as f32).clamp(1.0 / UNIT_VARIANCE.1, UNIT_VARIANCE.1);
    }
    Ok(())
}

impl ScanPriors {
    /// Estimates them from the study's subsample, and gives the units their precisions.
    pub(super) fn fit(units: &mut Units) -> Result<Self> {
        let stretches = units.study.subsample();
        let spread_ratio = spread::ratio(units, &stretches)?;
        let fewer: Vec<_> = stretches.iter().step_by(stretches.len().div_ceil(8)).cloned().collect();
        (0..UNIT_VARIANCE.0).try_for_each(|_| refit_precisions(units, &fewer))?;

        let sample = parallel::map(&stretches, |loci| units.residuals(loci.clone(), units.scales, false))?;
        let steps = sample.iter().flat_map(|part| part.positions.windows(2).filter(|pair| pair[1] > pair[0]));
        let mut steps: Vec<u32> = steps.map(|pair| pair[1] - pair[0]).chain([0]).collect();
        let middle = steps.len() / 2;
        let gap = GAP.0.max((GAP.1 * *steps.select_nth_unstable(middle).1 as f32) as u32);

        let of_scale = |(index, &scale): (usize, &Scale)| {
            let single = locus_prior(units, &sample, index);
            let of_part = |part: &Residuals| {
                let vectors = (part.vectors[index].clone(), scale);
                let standardised =
                    dispatch!(simd::level(), simd => standardise(simd, units, part, vectors, &single));
                window_variances(units, &standardised, &Clusters::new(units, part, gap))
            };
            let points: Vec<_> = sample.par_iter().map(of_part).collect();
            let of_width = |width: usize| {
                let points: Vec<_> = points.iter().flat_map(|own| &own[width]).copied().collect();
                VariancePrior::fit_up_to(&points, WINDOW_PRIOR_DF)
            };
            [vec![single.clone()], (1..WIDTHS.len()).into_par_iter().map(of_width).collect()].concat()
        };
        let variances = units.scales.iter().enumerate().map(of_scale).collect();
        let allowance = spread::allowance(spread_ratio);
        Ok(Self { spread_ratio, allowance, gap, precisions: units.precisions.clone(), variances })
    }
}
