//! The user's own regions, each tested as one window under every labelling.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::Region;
use super::constants::WIDTHS;
use super::list::{Judge, NullRegions, RegionList};
use super::planes::{Matrix, Planes};
use super::priors::{PRIOR, RESPONSE, TREND, WEIGHT};
use super::scan::Scanner;
use super::spread::confirmed;
use super::sums::sum_regions;
use super::windows::score;
use crate::error::Result;
use crate::model::Trend;
use crate::numeric::simd;

/// Regions that are scored together, under the same relabellings.
const BATCH: usize = 256;

impl Scanner<'_> {
    /// Scores and calibrates the user's regions. They keep their order.
    pub fn test_given(&self, mut regions: Vec<Region>) -> Result<RegionList> {
        let loci: Vec<_> = regions.iter().map(|region| region.loci.clone()).collect();
        let (relabelling, rounds) = (self.units.relabelling, self.units.relabelling.rounds(loci.len()));
        let (scores, nulls) = self.score_given(&loci, 0..rounds.0)?;
        regions.iter_mut().zip(scores).for_each(|(region, score)| region.score = score);
        let judge = Judge { relabelling, level: self.level, places: loci.len(), other_p: 1.0 };
        let list =
            judge.settle(regions.clone(), nulls, rounds, |rounds| Ok(self.score_given(&loci, rounds)?.1))?;
        // They come back in genome order, and regions with the same loci have the same figures.
        let place = |region: &Region| (region.loci.start, region.loci.end);
        let find = |region: &Region| {
            list.regions[list.regions.partition_point(|other| place(other) < place(region))].clone()
        };
        Ok(RegionList { regions: regions.iter().map(find).collect(), ..list })
    }

    /// The true labels' scores, and those of these rounds of relabellings.
    fn score_given(&self, loci: &[Range<usize>], rounds: Range<usize>) -> Result<(Vec<f32>, NullRegions)> {
        let read = |loci| {
            Ok(self.standardised(loci)?.1.into_iter().flat_map(|own| [own.units, own.sides]).collect())
        };
        let (mut scores, mut nulls) = (vec![0.0; loci.len()], NullRegions::default());
        let mut finish = |width: usize, batch: Vec<(usize, Vec<f64>)>| {
            let own = self.score_batch(width, &batch, rounds.clone(), &mut nulls);
            batch.iter().zip(own).for_each(|((region, _), score)| scores[*region] = score);
        };
        // A region borrows the variance prior of the widest window that fits in it.
        let mut batches = vec![Vec::new(); WIDTHS.len()];
        sum_regions(&self.units.study.genome, loci, read, |region, sums| {
            let width = WIDTHS.partition_point(|&width| width <= loci[region].len()) - 1;
            batches[width].push((region, sums));
            if batches[width].len() == BATCH {
                finish(width, std::mem::take(&mut batches[width]));
            }
        })?;
        batches
            .into_iter()
            .enumerate()
            .filter(|(_, batch)| !batch.is_empty())
            .for_each(|(width, batch)| finish(width, batch));
        Ok((scores, nulls))
    }

    /// The summed vectors of a batch on the `index`th scale, and their sums of squares with the prior's.
    fn batch_vectors(&self, width: usize, batch: &[(usize, Vec<f64>)], index: usize) -> (Planes, Planes) {
        let (units, prior) = (self.units.count(), &self.priors.variances[index][width]);
        let rows = |first: usize, count: usize| {
            let mut planes = Planes::new(count, batch.len());
            for (place, (_, sums)) in batch.iter().enumerate() {
                (0..count).for_each(|row| planes.row_mut(row)[place] = sums[first + row] as f32);
            }
            planes
        };
        let first = index * (units + RESPONSE + 1);
        let (vectors, sides, mut total) =
            (rows(first, units), rows(first + units, PRIOR + 1), Planes::new(1, batch.len()));
        dispatch!(simd::level(), simd => for first in total.starts() {
            let weight = sides.get(simd, WEIGHT, first).max(1e-20);
            let trend = Trend { level: sides.get(simd, TREND[0], first) / weight, cover: sides.get(simd, TREND[1], first) / weight };
            let added = if width == 0 { sides.get(simd, PRIOR, first) } else { prior.squares(trend) * weight };
            total.set(0, first, vectors.squares(simd, 0..units, first) + added);
        });
        (vectors, total)
    }

    fn score_batch(
        &self,
        width: usize,
        batch: &[(usize, Vec<f64>)],
        rounds: Range<usize>,
        nulls: &mut NullRegions,
    ) -> Vec<f32> {
        let (tested, scales) = (self.units.tested(), self.units.scales.len());
        let vectors: Vec<_> = (0..scales).map(|index| self.batch_vectors(width, batch, index)).collect();
        let z_scores = |index: usize, labellings: &Matrix| {
            let (roots, df) = (
                labellings.times(&vectors[index].0),
                self.units.residual_df() + self.priors.variances[index][width].df,
            );
            let mut z = Planes::new(roots.rows() / tested, batch.len());
            dispatch!(simd::level(), simd => for track in 0..z.rows() {
                for first in z.starts() {
                    let explained = roots.squares(simd, track * tested..(track + 1) * tested, first);
                    let size = score(explained, vectors[index].1.get(simd, 0, first) - explained, df, tested).sqrt();
                    z.set(track, first, if tested == 1 { size.copysign(roots.get(simd, track, first)) } else { size });
                }
            });
            z
        };
        for round in rounds {
            let labellings = self.units.relabelling.draw(round, batch[0].0);
            let z = z_scores(0, &Matrix::new(labellings.directions.iter().flatten()));
            for index in 1..z.rows() {
                let mut calls: Vec<_> = z.row(index)[..batch.len()].iter().map(|z| (z * z, 0.0)).collect();
                nulls.count(&labellings, index, &mut calls);
            }
        }
        let [z, plain] = [0, scales - 1].map(|index| z_scores(index, &self.units.truth));
        let confirm = |place: usize| dispatch!(simd::level(), simd => confirmed(f32x16::splat(simd, z.row(0)[place]), f32x16::splat(simd, plain.row(0)[place]), self.priors.allowance)[0]);
        (0..batch.len()).map(|place| confirm(place).powi(2)).collect()
    }
}
