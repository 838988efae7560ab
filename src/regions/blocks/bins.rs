//! A contig's residuals, summed over bins of loci under each profile.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::disk::parallel::in_order;
use crate::error::Result;
use crate::genome::{SECTION, cut};
use crate::model::{Scale, lanes};
use crate::numeric::simd::{self, LANES};
use crate::regions::planes::Planes;
use crate::regions::residuals::{MEAN, ROOT_WEIGHT, Residuals, Units};
use crate::regions::select::Track;

/// The most values of a contig that are held. Bins are doubled until they fit.
const MOST_VALUES: usize = 1 << 23;

/// The parts of a bin, in which the true labels' differences are kept too.
pub(super) const PARTS: usize = 4;

/// The rows of [`Profile::sides`]: the coefficient that the profile's own shape gives; the variance that a
/// bin would have if its loci were independent; and its loci, each counted by its squared weight.
pub(super) const WEIGHT: usize = 0;
pub(super) const NOISE: usize = 1;
pub(super) const LOCI: usize = 2;

/// The bins under one weighting of the loci.
pub(super) struct Profile {
    /// A row for each unit.
    pub units: Planes,
    pub sides: Planes,
    /// For each part, the true labels' coefficients, and last its weight.
    pub parts: Planes,
}

/// The profiles of a contig.
pub(super) struct Bins {
    whole: Range<usize>,
    /// The loci in a bin.
    pub size: usize,
    pub profiles: Vec<Profile>,
}

/// Each locus's weight under each profile, and zero beyond the last.
pub(super) fn profiles(units: &Units, residuals: &Residuals) -> Planes {
    let loci = residuals.positions.len();
    let mut weights = Planes::new(1 + usize::from(units.has_proportions()), loci);
    weights.row_mut(0)[..loci].fill(1.0);
    if units.has_proportions() {
        for (locus, &mean) in residuals.facts.row(MEAN)[..loci].iter().enumerate() {
            (weights.row_mut(0)[locus], weights.row_mut(1)[locus]) = (mean, 1.0 - mean);
        }
    }
    weights
}

/// Writes the sums of `values` times `weights` over bins of `size`.
#[simd]
fn sum_bins<S: Simd>(
    simd: S,
    (values, weights): (&[f32], &[f32]),
    loci: usize,
    size: usize,
    sums: &mut [f32],
) {
    for (bin, sum) in cut(0..loci, size).zip(sums) {
        if size < LANES {
            *sum = values[bin.clone()].iter().zip(&weights[bin]).map(|(value, weight)| value * weight).sum();
        } else {
            let mut total = f32x16::splat(simd, 0.0);
            for first in bin.step_by(LANES) {
                total += lanes(simd, values, first) * lanes(simd, weights, first);
            }
            *sum = total.reduce_sum();
        }
    }
}

impl Profile {
    fn new(units: &Units, bins: usize) -> Self {
        Self {
            units: Planes::new(units.count(), bins),
            sides: Planes::new(LOCI + 1, bins),
            parts: Planes::new(units.tested() + 1, PARTS * bins),
        }
    }

    /// The true labels' coefficients in the parts.
    pub fn track(&self, tested: usize) -> Track<'_> {
        Track { roots: &self.parts, rows: 0..tested, weights: self.parts.row(tested) }
    }

    /// The profiles of a stretch that starts with a bin.
    fn read(units: &Units, loci: Range<usize>, size: usize) -> Result<Vec<Self>> {
        let residuals = units.residuals(loci.clone(), &[Scale::Identity], false)?;
        let (vectors, weights) = (&residuals.vectors[0], profiles(units, &residuals));
        let (roots, mut sides) = (units.truth.times(vectors), Planes::new(LOCI + 1, loci.len()));
        let of_profile = |profile: usize| {
            let mut own = Self::new(units, loci.len().div_ceil(size));
            dispatch!(simd::level(), simd => {
                for first in sides.starts() {
                    let weight = weights.get(simd, profile, first);
                    sides.set(WEIGHT, first, weight * residuals.facts.get(simd, ROOT_WEIGHT, first));
                    sides.set(NOISE, first, weight * vectors.squares(simd, 0..vectors.rows(), first));
                    sides.set(LOCI, first, weight);
                }
                let sum = |values: &[f32], size, sums: &mut [f32]| sum_bins(simd, (values, weights.row(profile)), loci.len(), size, sums);
                (0..units.count()).for_each(|unit| sum(vectors.row(unit), size, own.units.row_mut(unit)));
                (0..=LOCI).for_each(|side| sum(sides.row(side), size, own.sides.row_mut(side)));
                (0..units.tested()).for_each(|row| sum(roots.row(row), size / PARTS, own.parts.row_mut(row)));
                sum(sides.row(WEIGHT), size / PARTS, own.parts.row_mut(units.tested()));
            });
            own
        };
        Ok((0..weights.rows()).map(of_profile).collect())
    }
}

impl Bins {
    pub fn read(units: &Units, whole: Range<usize>) -> Result<Self> {
        let values = whole.len() * (units.count() + LANES * units.tested());
        let size = values.div_ceil(MOST_VALUES).next_power_of_two().clamp(LANES, SECTION);
        let (mut profiles, mut done) = (Vec::new(), 0);
        let stretches: Vec<_> = cut(whole.clone(), SECTION).collect();
        in_order(
            &stretches,
            |loci| Profile::read(units, loci.clone(), size),
            |some| {
                profiles.resize_with(some.len(), || Profile::new(units, whole.len().div_ceil(size)));
                for (all, own) in profiles.iter_mut().zip(&some) {
                    all.units.paste(done, &own.units);
                    all.sides.paste(done, &own.sides);
                    all.parts.paste(PARTS * done, &own.parts);
                }
                done += some[0].units.loci;
                Ok(())
            },
        )?;
        Ok(Self { whole, size, profiles })
    }

    pub fn count(&self) -> usize {
        self.whole.len().div_ceil(self.size)
    }

    /// The loci of some bins.
    pub fn loci(&self, bins: &Range<usize>) -> Range<usize> {
        self.whole.start + bins.start * self.size..self.whole.end.min(self.whole.start + bins.end * self.size)
    }
}
