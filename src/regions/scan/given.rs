//! The user's own regions, each tested as one window under every labelling.

use std::collections::HashMap;
use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::SECTION;
use super::planes::WIDTHS;
use super::priors::{PRIOR, Prepared};
use super::windows::evidence;
use crate::disk::parallel::in_order;
use crate::error::Result;
use crate::genome::{overlap, touching};
use crate::model::Trend;
use crate::numeric::linear::{add_scaled, dot};
use crate::numeric::simd;
use crate::progress::Progress;

impl Prepared<'_> {
    /// Passes `take` each region that has loci, with its score under each labelling, on the scale of z².
    pub fn score_regions(
        &self,
        regions: &[Range<usize>],
        progress: &dyn Progress,
        mut take: impl FnMut(usize, &[f32]) + Send,
    ) -> Result<()> {
        let genome = &self.scanner.study.genome;
        let sections: Vec<_> = touching(regions, genome.loci(), SECTION)
            .into_iter()
            .enumerate()
            .filter(|(_, regions)| !regions.is_empty())
            .collect();
        progress.begin("Testing the regions", sections.len() as u64);
        let sum = |(section, own): &(usize, Vec<usize>)| {
            let loci = genome.stretch(*section, SECTION);
            let weighted = self.weighted(&self.scanner.residuals(loci.clone())?);
            let rows = || {
                (0..weighted.units.rows())
                    .map(|unit| weighted.units.row(unit))
                    .chain((0..=PRIOR).map(|side| weighted.sides.row(side)))
            };
            let part = |&region: &usize| {
                let inside = overlap(&regions[region], &loci);
                let sums: Vec<f64> = rows()
                    .map(|row| row[inside.clone()].iter().map(|&value| f64::from(value)).sum())
                    .collect();
                (region, sums, regions[region].end <= loci.end)
            };
            progress.advance(1);
            Ok(own.iter().map(part).collect::<Vec<_>>())
        };
        let mut open: HashMap<usize, Vec<f64>> = HashMap::new();
        in_order(&sections, sum, |parts| {
            for (region, mut sums, ends) in parts {
                add_scaled(&mut sums, 1.0, &open.remove(&region).unwrap_or_default());
                if ends {
                    take(region, &self.region_scores(&sums, regions[region].len()));
                } else {
                    open.insert(region, sums);
                }
            }
            Ok(())
        })
    }

    /// A region borrows the variance prior of the widest scanned window that fits in it.
    fn region_scores(&self, sums: &[f64], loci: usize) -> Vec<f32> {
        let (units, sides) = sums.split_at(sums.len() - PRIOR - 1);
        let [mass, level, cover, own_prior] = [0, 1, 2, 3].map(|side| sides[side] as f32);
        let mass = mass.max(1e-20);
        let wider = self
            .priors
            .windows
            .iter()
            .zip(&WIDTHS[1..])
            .rfind(|(_, width)| **width <= loci)
            .map(|(prior, _)| prior);
        let df = self.scanner.residual_df() + wider.unwrap_or(&self.priors.whitened).df;
        dispatch!(simd::level(), simd => {
            let trend = Trend { level: f32x16::splat(simd, level / mass), cover: f32x16::splat(simd, cover / mass) };
            let total = dot(units, units) + f64::from(mass * wider.map_or(own_prior / loci as f32, |prior| prior.squares(trend)[0]));
            let mut scores = Vec::with_capacity(self.gains.len());
            for (directions, gain) in self.directions.iter().zip(&self.gains) {
                let fitted: f64 = directions.iter().map(|direction| dot(direction, units).powi(2)).sum();
                let ratio = gain * (fitted / (total - fitted).max(fitted * 1e-6 + 1e-30)) as f32;
                scores.push(evidence(f32x16::splat(simd, ratio), df, directions.len())[0]);
            }
            scores
        })
    }
}
