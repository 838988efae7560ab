//! What the scan learns once from a subsample, and the weighted vectors that it then makes of any loci.

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Scanner;
use super::planes::{Matrix, Planes, WIDTHS};
use super::residuals::{Facts, Residuals};
use super::whitening::{Operator, Whitening, separate_copies};
use super::windows::{Clusters, Windows};
use crate::error::Result;
use crate::model::VariancePrior;
use crate::numeric::simd::{self, LANES, ROW};

/// Windows do not span a longer gap than this, in bases, unless the loci are sparser.
const LEAST_GAP: u32 = 500;

/// The covariance leaves out this share of runs of loci: those that any labelling fits best.
const LEFT_OUT: f64 = 0.3;
const RUN: usize = 8;

/// A width is scanned if the subsample has this many windows of it.
const FEWEST_WINDOWS: usize = 30;

/// The scan's estimates for the whole genome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScanPriors {
    /// The longest gap within a window, in bases.
    pub gap: u32,
    /// The prior of a locus's variance before whitening.
    pub(super) plain: VariancePrior,
    /// The maps of the tracks that are not whitened, and of those that are.
    whitenings: [Whitening; 2],
    /// The prior after whitening.
    pub(super) whitened: VariancePrior,
    /// One over the median locus's weight.
    mass_scale: f32,
    /// The prior of each width from 2 on that is scanned.
    pub(super) windows: Vec<VariancePrior>,
}

/// The priors with the labellings, ready to scan.
#[derive(Debug)]
pub struct Prepared<'a> {
    pub(super) scanner: &'a Scanner<'a>,
    pub(super) priors: ScanPriors,
    operator: Operator,
    /// Each labelling's directions after whitening.
    pub(super) directions: Vec<Vec<Vec<f64>>>,
    pub(super) gains: Vec<f32>,
    /// Their gains without whitening.
    pub(super) plain_gains: Vec<f32>,
    /// For each width, the least ratio of sums of squares that can make a candidate.
    pub(super) least_ratios: OnceLock<Vec<f32>>,
    /// For each 64 labellings, their directions before and after whitening.
    pub(super) matrices: Vec<[Matrix; 2]>,
}

/// Whitened residuals, each locus scaled so that its sum of squares is about `mass` a unit.
pub(super) struct Weighted {
    pub units: Planes,
    /// The rows [`MASS`], [`LEVEL`], [`COVER`] and [`PRIOR`].
    pub sides: Planes,
}

/// A locus's weight: one over its sd on the 0–1 scale, so that a window estimates a common difference.
pub(super) const MASS: usize = 0;
/// The weight times each of the trend's covariates.
pub(super) const LEVEL: usize = 1;
pub(super) const COVER: usize = 2;
/// The prior's sum of squares for the locus alone, per unit of mass.
pub(super) const PRIOR: usize = 3;

fn median(mut values: Vec<f32>) -> Option<f32> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f32::total_cmp).1)
}

#[inline(always)]
fn moderated_variance<S: Simd>(
    simd: S,
    units: &Planes,
    first: usize,
    facts: &Facts<S>,
    prior: &VariancePrior,
) -> f32x16<S> {
    ((units.squares(simd, 0..units.rows(), first) + prior.squares(facts.trend)) / (facts.df + prior.df))
        .max(1e-20)
}

impl<'a> Scanner<'a> {
    /// Estimates the priors from these stretches, with latent factors or without.
    pub fn fit_priors(&'a self, stretches: &[Range<usize>], latent_factors: bool) -> Result<ScanPriors> {
        let sample =
            stretches.par_iter().map(|loci| self.residuals(loci.clone())).collect::<Result<Vec<_>>>()?;
        let gaps = sample.iter().flat_map(|part| {
            part.positions.windows(2).filter(|pair| pair[1] > pair[0]).map(|pair| (pair[1] - pair[0]) as f32)
        });
        let gap = LEAST_GAP.max((1.3 * median(gaps.collect()).unwrap_or(0.0)) as u32);
        let plain = VariancePrior::fit(
            &sample
                .par_iter()
                .flat_map_iter(|part| part.variances(&part.units, &self.relabelling.labellings[0]))
                .collect::<Vec<_>>(),
        );
        let ((covariance, loci), space) = (self.covariance(&sample, &plain), &self.relabelling.space);
        let none = Whitening::none(&covariance, space);
        let covariance = if latent_factors { covariance } else { none.independent_covariance(space) };
        let whitenings = [none, Whitening::fit(&covariance, loci, space)];
        let mut scan = self.prepare(ScanPriors {
            gap,
            plain,
            whitenings,
            whitened: VariancePrior::default(),
            mass_scale: 1.0,
            windows: Vec::new(),
        });

        let variances = sample.par_iter().flat_map_iter(|part| {
            part.variances(
                &dispatch!(simd::level(), simd => scan.operator.apply(simd, &part.units)),
                &scan.directions[0],
            )
        });
        scan.priors.whitened = VariancePrior::fit(&variances.collect::<Vec<_>>());
        let masses = sample
            .par_iter()
            .flat_map_iter(|part| scan.weighted(part).sides.row(MASS)[..part.units.loci].to_vec());
        scan.priors.mass_scale = 1.0 / median(masses.filter(|&mass| mass > 0.0).collect()).unwrap_or(1.0);

        let points: Vec<_> = sample
            .par_iter()
            .map(|part| Windows::variances(&scan, &scan.weighted(part), &Clusters::new(&scan, part)))
            .collect();
        let of_width =
            |width: usize| points.iter().flat_map(|points| &points[width]).copied().collect::<Vec<_>>();
        let fitted: Vec<_> = (1..WIDTHS.len())
            .into_par_iter()
            .map(of_width)
            .map(|points| (points.len() >= FEWEST_WINDOWS).then(|| VariancePrior::fit(&points)))
            .collect();
        scan.priors.windows = fitted.into_iter().map_while(|prior| prior).collect();
        Ok(scan.priors)
    }

    /// Applies the priors to the labellings.
    pub fn prepare(&'a self, priors: ScanPriors) -> Prepared<'a> {
        let [(_, plain_gains), (directions, gains)] =
            priors.whitenings.each_ref().map(|map| map.labellings(self.relabelling));
        let both = self.relabelling.labellings.chunks(ROW).zip(directions.chunks(ROW));
        let matrices = both
            .map(|(plain, whitened)| {
                [plain, whitened].map(|labellings| Matrix::new(labellings.iter().flatten()))
            })
            .collect();
        Prepared {
            scanner: self,
            operator: priors.whitenings[1].operator(),
            least_ratios: OnceLock::new(),
            plain_gains,
            priors,
            directions,
            gains,
            matrices,
        }
    }

    /// The summed outer products of the standardised residuals, and the number of loci in them.
    fn covariance(&self, sample: &[Residuals], prior: &VariancePrior) -> (Vec<Vec<f64>>, usize) {
        let labellings = Matrix::new(self.relabelling.labellings.iter().flatten());
        let standardise =
            |part| dispatch!(simd::level(), simd => self.standardise(simd, part, prior, &labellings));
        let parts: Vec<(Planes, Vec<f32>)> = sample.par_iter().map(standardise).collect();
        let mut fits: Vec<f32> = parts.iter().flat_map(|(_, fits)| fits).copied().collect();
        fits.sort_by(f32::total_cmp);
        let worst = fits[((fits.len() - 1) as f64 * (1.0 - LEFT_OUT)) as usize];
        let products = parts.into_par_iter().map(|(mut units, fits)| {
            for unit in 0..units.rows() {
                let loci = units.loci;
                let (row, spare) = units.row_mut(unit).split_at_mut(loci);
                spare.fill(0.0);
                row.chunks_mut(RUN)
                    .zip(&fits)
                    .filter(|(_, fit)| **fit > worst)
                    .for_each(|(run, _)| run.fill(0.0));
            }
            dispatch!(simd::level(), simd => outer_products(simd, &units))
        });
        let (products, units): (Vec<_>, _) = (products.collect(), self.null.samples());
        let entry = |a: usize, b: usize| products.iter().map(|own| f64::from(own[a.max(b)][a.min(b)])).sum();
        let mut covariance: Vec<_> = (0..units).map(|a| (0..units).map(|b| entry(a, b)).collect()).collect();
        separate_copies(&mut covariance);
        (covariance, fits.iter().filter(|&&fit| fit <= worst).count() * RUN)
    }

    /// Residuals of unit variance, and for each run the largest share that a labelling explains.
    #[simd]
    fn standardise<S: Simd>(
        &self,
        simd: S,
        part: &Residuals,
        prior: &VariancePrior,
        labellings: &Matrix,
    ) -> (Planes, Vec<f32>) {
        let mut units = part.units.clone();
        for first in units.starts() {
            let variance = moderated_variance(simd, &units, first, &part.facts(simd, first), prior);
            units.scale(first, f32x16::splat(simd, 1.0) / variance.sqrt());
        }
        let (mut sums, mut roots) = (Planes::new(units.rows(), units.loci.div_ceil(RUN)), Planes::default());
        for unit in 0..units.rows() {
            sums.row_mut(unit)
                .iter_mut()
                .zip(units.row(unit)[..units.loci].chunks(RUN))
                .for_each(|(sum, run)| *sum = run.iter().sum());
        }
        labellings.multiply(simd, &sums, &mut roots);
        let mut fits = Vec::new();
        for first in sums.starts() {
            let mut best = f32x16::splat(simd, 0.0);
            for row in (0..roots.rows()).step_by(self.tested()) {
                best = best.max(roots.squares(simd, row..row + self.tested(), first));
            }
            fits.extend(
                (best / (sums.squares(simd, 0..sums.rows(), first) + 1e-9))
                    .iter()
                    .take(LANES.min(sums.loci - first)),
            );
        }
        (units, fits)
    }
}

/// The lower triangle of the rows' inner products.
#[simd]
fn outer_products<S: Simd>(simd: S, units: &Planes) -> Vec<Vec<f32>> {
    let mut products = vec![Vec::new(); units.rows()];
    for (a, products) in products.iter_mut().enumerate() {
        for b in 0..=a {
            let mut sum = f32x16::splat(simd, 0.0);
            for (left, right) in units.row(a).as_chunks().0.iter().zip(units.row(b).as_chunks().0) {
                sum += f32x16::load_array_ref(simd, left) * f32x16::load_array_ref(simd, right);
            }
            products.push(sum.reduce_sum());
        }
    }
    products
}

impl Prepared<'_> {
    pub(super) fn weighted(&self, residuals: &Residuals) -> Weighted {
        let prior = &self.priors.whitened;
        dispatch!(simd::level(), simd => {
            let mut units = self.operator.apply(simd, &residuals.units);
            let mut sides = Planes::new(4, units.loci);
            for first in units.starts() {
                let facts = residuals.facts(simd, first);
                let variance = moderated_variance(simd, &units, first, &facts, prior);
                let mass = facts.slope.simd_gt(0.0).select(f32x16::splat(simd, self.priors.mass_scale) / (variance.sqrt() * facts.slope), facts.slope);
                units.scale(first, (mass / variance).sqrt());
                sides.set(MASS, first, mass);
                sides.set(LEVEL, first, mass * facts.trend.level);
                sides.set(COVER, first, mass * facts.trend.cover);
                sides.set(PRIOR, first, prior.squares(facts.trend) / variance);
            }
            Weighted { units, sides }
        })
    }
}
