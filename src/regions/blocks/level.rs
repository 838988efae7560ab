//! The level of the called blocks, against which focal regions inside them are judged.

use std::ops::Range;

use super::bins::profiles;
use super::{Blocks, Shifted};
use crate::genome::overlap;
use crate::numeric::linear::{dot, least_squares};
use crate::numeric::simd::LANES;
use crate::regions::planes::Planes;
use crate::regions::priors::{RESPONSE, Standardised, WEIGHT};
use crate::regions::residuals::{Residuals, Units};
use crate::regions::select::Track;

/// A block's edges are known only to a bin, so its level is taken to hold for this many more loci.
const MARGIN: usize = LANES;

/// The least-squares fit on one or two columns whose coefficients cannot be negative.
fn non_negative_fit(columns: &[Vec<f64>], response: &[f64]) -> Vec<f64> {
    let free = least_squares(columns, response);
    if free.iter().all(|&coefficient| coefficient >= 0.0) {
        return free;
    }
    let alone = |column: &Vec<f64>| dot(column, response).max(0.0) / dot(column, column).max(1e-300);
    let explained = |index: usize| alone(&columns[index]) * dot(&columns[index], response);
    let best = usize::from(explained(columns.len() - 1) > explained(0));
    columns
        .iter()
        .enumerate()
        .map(|(index, column)| if index == best { alone(column) } else { 0.0 })
        .collect()
}

impl Blocks {
    /// The called blocks that overlap these loci.
    fn near(&self, loci: &Range<usize>) -> impl Iterator<Item = &Shifted> {
        let first = self.called.partition_point(|block| block.loci.end <= loci.start);
        self.called[first..].iter().take_while(|block| block.loci.start < loci.end)
    }

    /// Whether there is any.
    pub(in crate::regions) fn overlap(&self, loci: &Range<usize>) -> bool {
        self.near(loci).next().is_some()
    }

    /// Fits each block's difference at these loci as a sum of the profiles, all with the block's sign, and
    /// takes it out of the `vectors`. Returns its size at each locus, if there is any block.
    pub(in crate::regions) fn remove_level(
        &self,
        units: &Units,
        residuals: &Residuals,
        Standardised { units: vectors, sides }: &mut Standardised,
    ) -> Option<Planes> {
        let held = residuals.start..residuals.start + vectors.loci;
        self.near(&held).next()?;
        let (roots, profiles, mut sizes) =
            (units.truth.times(vectors), profiles(units, residuals), Planes::new(1, held.len()));
        let track = Track { roots: &roots, rows: 0..units.tested(), weights: sides.row(WEIGHT) };
        let shape = |profile: usize, locus: usize| profiles.row(profile)[locus] * sides.row(RESPONSE)[locus];
        let mut done = 0;
        for Shifted { loci, direction } in self.near(&held) {
            let inside = overlap(loci, &held);
            let weighted = |value: &dyn Fn(usize) -> f32| -> Vec<f64> {
                inside
                    .clone()
                    .map(|locus| f64::from(value(locus) / track.weights[locus].max(1e-20).sqrt()))
                    .collect()
            };
            let columns: Vec<_> =
                (0..profiles.rows()).map(|profile| weighted(&|locus| shape(profile, locus))).collect();
            let fit = non_negative_fit(&columns, &weighted(&|locus| track.along(direction, locus)));

            let reach = inside.start.saturating_sub(MARGIN).max(done)..held.len().min(inside.end + MARGIN);
            let level = |locus| {
                fit.iter().enumerate().map(|(profile, &own)| own as f32 * shape(profile, locus)).sum::<f32>()
            };
            reach.clone().for_each(|locus| sizes.row_mut(0)[locus] = level(locus));
            for unit in 0..units.count() {
                let entry: f32 = units
                    .relabelling
                    .truth
                    .iter()
                    .zip(direction)
                    .map(|(axis, share)| axis[unit] as f32 * share)
                    .sum();
                let row = vectors.row_mut(unit)[reach.clone()].iter_mut();
                row.zip(&sizes.row(0)[reach.clone()]).for_each(|(value, size)| *value -= entry * size);
            }
            done = reach.end;
        }
        Some(sizes)
    }
}
