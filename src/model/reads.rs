//! The response of `--no-replicates`: copies of two samples, scattered as resampled reads would be.
//!
//! The copies of a sample have its value as their mean, and just the variance that gives the difference its
//! standard error under equal methylation. Their scatter is correlated between loci as the data's is. The model
//! and the relabellings then treat them as replicates.

use std::ops::Range;

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use super::Cells;
use super::response::{mix, uniform};
use super::study::Study;
use crate::disk::parallel;
use crate::error::Result;
use crate::genome::cut;
use crate::numeric::simd::{self, LANES};

/// The copies of each sample. Those of both fill a vector.
pub const COPIES: usize = LANES / 2;

/// Shared noise comes in stretches of 2⁵ to 2¹⁵ bases.
const LENGTHS: Range<u32> = 5..16;
/// A neighbourhood that shares more than is usual has the genome's stretches if those share this much, and otherwise
/// some of this length.
const LEAST_USUAL: f32 = 0.1;
const LOCAL_LENGTH: u32 = 1024;
/// Reads agree more in some places than the mean shows, so every locus shares this many times the fitted noise.
const CAUTION: f32 = 1.3;
/// A neighbourhood has this many loci on each side, and its pairs are at most this many bases apart.
const NEAR: (usize, u32) = (8, 250);
/// The correlation is learnt from loci with no window of a |z| above this within so many loci.
const QUIET: (f32, usize) = (3.5, 16);

/// How the noise of reads is shared between loci.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReadNoise {
    /// Lengths in bases, each with the share of the variance that loci have in common as reads of that length
    /// would give it.
    pub shared: Vec<(u32, f32)>,
}

/// Two samples at one locus.
#[derive(Debug, Clone, Copy)]
struct Pair {
    contig: u32,
    position: u32,
    values: [f32; 2],
    depths: [f32; 2],
}

impl Pair {
    fn read(study: &Study, loci: Range<usize>) -> Result<Vec<Self>> {
        let mut pairs = Vec::with_capacity(loci.len());
        study.visit_stored(loci.clone(), true, |cells| {
            for (locus, &position) in cells.positions.iter().enumerate() {
                let [values, depths] =
                    [&cells.values, &cells.depths].map(|own| [own[locus], own[cells.len() + locus]]);
                pairs.push(Self { contig: 0, position, values, depths });
            }
            cells
        })?;
        for piece in study.genome.pieces(loci.clone()) {
            pairs[piece.from(loci.start)].iter_mut().for_each(|pair| pair.contig = piece.whole.start as u32);
        }
        Ok(pairs)
    }

    fn difference(&self) -> f32 {
        self.values[1] - self.values[0]
    }

    fn pooled(&self) -> f32 {
        (self.values[0] * self.depths[0] + self.values[1] * self.depths[1])
            / (self.depths[0] + self.depths[1])
    }

    /// The variance of the difference if the reads were dealt at random, at this level.
    fn variance_at(&self, level: f32) -> f32 {
        let [first, second] = self.depths;
        level * (1.0 - level) * (1.0 / first + 1.0 / second) * (first + second) / (first + second - 1.0)
    }

    /// The same, at a level that half a read has moved inwards. That covers the long tail of a shallow sample.
    fn variance(&self) -> f32 {
        let depth = self.depths[0].min(self.depths[1]);
        self.variance_at((self.pooled() * depth + 0.5) / (depth + 1.0))
    }

    /// One over each sample's part of that variance. Their weighted mean is then the pooled level, which owes nothing
    /// to the difference.
    fn weights(&self) -> [f32; 2] {
        let ([first, second], variance) = (self.depths, self.variance());
        [(first + second) / second / variance, (first + second) / first / variance]
    }

    /// The variance of the difference at each sample's own level.
    fn own_variance(&self) -> f32 {
        (0..2)
            .map(|own| self.values[own] * (1.0 - self.values[own]) / (self.depths[own] - 1.0).max(1.0))
            .sum()
    }

    /// The bases to a later locus, if it is on the same contig.
    fn distance(&self, later: &Self) -> Option<u32> {
        (self.contig == later.contig).then(|| later.position - self.position)
    }
}

/// Distances fall in classes, two to each doubling.
const CLASSES: usize = 2 * LENGTHS.end as usize;

/// Each locus's z, unless it has few reads of either kind or lies near a clear difference.
fn quiet_scores(pairs: &[Pair]) -> Vec<Option<f32>> {
    let z = |pair: &Pair| {
        let (level, reads) = (pair.pooled(), pair.depths[0] + pair.depths[1]);
        (level.min(1.0 - level) * reads > 1.5).then(|| pair.difference() / pair.variance_at(level).sqrt())
    };
    let mut quiet = Vec::from_iter(pairs.iter().map(z));
    let scores = Vec::from_iter(quiet.iter().zip(0_usize..).filter_map(|(z, locus)| Some((locus, (*z)?))));
    // A true difference is smooth, so this correlation of neighbours owes little to it.
    let correlation = (1.0 - roughness(&steps(pairs))).max(0.0);
    for width in [1, 4, 16] {
        let limit = QUIET.0 * (width as f32 * (1.0 + (width - 1) as f32 * correlation)).sqrt();
        for window in
            scores.windows(width).filter(|own| own.iter().map(|own| own.1).sum::<f32>().abs() > limit)
        {
            let end = pairs.len().min(window[width - 1].0 + QUIET.1 + 1);
            quiet[window[0].0.saturating_sub(QUIET.1)..end].fill(None);
        }
    }
    quiet
}

/// For each class of distance: the pairs of quiet loci, and the sums of their distances, products and squares.
fn products(pairs: &[Pair]) -> [[f64; 4]; CLASSES] {
    let (quiet, mut sums) = (quiet_scores(pairs), [[0.0; 4]; CLASSES]);
    for lag in
        std::iter::successors(Some(1), |lag| Some(lag + 1 + lag / 4)).take_while(|&lag| lag < pairs.len())
    {
        for first in 0..pairs.len() - lag {
            let (Some(a), Some(b), Some(distance)) =
                (quiet[first], quiet[first + lag], pairs[first].distance(&pairs[first + lag]))
            else {
                continue;
            };
            if let Some(sums) = sums.get_mut(u64::from(distance.max(1)).pow(2).ilog2() as usize) {
                let more = [1.0, distance as f32, a * b, (a * a + b * b) / 2.0];
                sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += f64::from(more));
            }
        }
    }
    sums
}

/// For each locus but the last: how much its difference and the next one's differ, and would if no read held both.
fn steps(pairs: &[Pair]) -> Vec<[f32; 2]> {
    let step = |two: &[Pair]| {
        let is_near = two[0].distance(&two[1]).is_some_and(|bases| bases <= NEAR.1);
        let (gap, total) = (two[0].difference() - two[1].difference(), two[0].variance() + two[1].variance());
        [gap * gap, two[0].own_variance() + two[1].own_variance()].map(|own| f32::from(is_near) * own / total)
    };
    pairs.windows(2).map(step).collect()
}

/// The size of some steps over the size that independent reads would give them.
#[inline(always)]
fn roughness(steps: &[[f32; 2]]) -> f32 {
    let [found, due] = steps.iter().fold([0.5; 2], |sums, own| [sums[0] + own[0], sums[1] + own[1]]);
    found / due
}

impl ReadNoise {
    /// Fits the correlation of the differences by distance, on a study's subsample.
    pub fn fit(study: &Study) -> Result<Self> {
        let parts =
            parallel::map(&study.subsample(), |loci| Ok(products(&Pair::read(study, loci.clone())?)))?;
        let overlap = |power: u32, distance: f64| (1.0 - distance / f64::from(1 << power)).max(0.0);
        let class = |class: usize| {
            let [count, distances, products, squares] =
                [0, 1, 2, 3].map(|sum| parts.iter().map(|own| own[class][sum]).sum::<f64>());
            // One pair of wholly shared short reads is assumed.
            let distance = (distances + libm::exp2(class as f64 / 2.0)) / (count + 1.0);
            (count + 1.0, distance, (products + overlap(8, distance)) / (squares + 1.0))
        };
        // Least squares by coordinate descent, with no share below zero.
        let (mut classes, mut shares) = (Vec::from_iter((0..CLASSES).map(class)), vec![0.0; LENGTHS.len()]);
        for _ in 0..500 {
            for (share, power) in shares.iter_mut().zip(LENGTHS) {
                let (along, length) =
                    classes.iter().fold((0.0, 0.0), |(along, length), &(count, distance, rest)| {
                        let own = overlap(power, distance);
                        (along + count * own * rest, length + count * own * own)
                    });
                let change = (along / length).max(-*share);
                *share += change;
                classes
                    .iter_mut()
                    .for_each(|(_, distance, rest)| *rest -= change * overlap(power, *distance));
            }
        }
        let total = shares.iter().sum::<f64>().max(1.0);
        let shared = LENGTHS.zip(shares).map(|(power, share)| (1 << power, (share / total) as f32));
        Ok(Self { shared: shared.filter(|own| own.1 > 1e-4).collect() })
    }

    /// The correlation that it gives loci so many bases apart.
    pub fn correlation(&self, bases: u32) -> f32 {
        self.shared
            .iter()
            .map(|&(length, share)| share * (1.0 - bases as f32 / length as f32).max(0.0))
            .sum::<f32>()
            + 0.0
    }

    /// Passes the copies at these loci of a study to `take`.
    pub(super) fn visit(
        &self,
        study: &Study,
        loci: Range<usize>,
        mut take: impl FnMut(&Cells),
    ) -> Result<()> {
        let (mut cells, usual) = (Cells::default(), self.correlation(0));
        let least = (CAUTION * usual).min(1.0);
        for loci in cut(loci, 4096) {
            let held = loci.start.saturating_sub(NEAR.0)..study.genome.loci().min(loci.end + NEAR.0);
            let pairs = Pair::read(study, held.clone())?;
            let (steps, own) = (steps(&pairs), loci.start - held.start..loci.end - held.start);
            cells.positions = pairs[own.clone()].iter().map(|pair| pair.position).collect();
            for plane in [&mut cells.values, &mut cells.weights] {
                plane.clear();
                plane.resize(LANES * (loci.len() + 1), 0.0);
            }
            dispatch!(simd::level(), _ => for (row, locus) in own.enumerate() {
                // Differences that are much smoother than independent reads would make them show shared ones. It takes
                // less to show that if the genome has many.
                let near = &steps[locus.saturating_sub(NEAR.0)..steps.len().min(locus + NEAR.0)];
                let shared = (1.0 - roughness(near) / (0.5 + usual).min(1.0)).clamp(least, 1.0);
                let (pair, weights) = (&pairs[locus], pairs[locus].weights());
                let sds = weights.map(|weight| 1.0 / weight.sqrt());
                for (copy, noise) in self.scatter(pair, usual, shared).into_iter().enumerate() {
                    cells.values[copy * loci.len() + row] = pair.values[copy / COPIES] + noise * sds[copy / COPIES];
                    cells.weights[copy * loci.len() + row] = weights[copy / COPIES];
                }
            });
            take(&cells);
        }
        Ok(())
    }

    /// Each copy's departure from its sample, at a weight of 1. There is none where all reads agree. The share of
    /// the noise that is `shared` here is at least the `usual` one.
    #[inline(always)]
    fn scatter(&self, pair: &Pair, usual: f32, shared: f32) -> [f32; LANES] {
        let mut noise = [0.0; LANES];
        if pair.values == [0.0; 2] || pair.values == [1.0; 2] {
            return noise;
        }
        let scale = shared / usual.max(LEAST_USUAL);
        let fitted = self.shared.iter().map(|&(length, share)| (length, share * scale.max(1.0)));
        let parts =
            [(1, 1.0 - shared), (LOCAL_LENGTH, shared - usual * scale.max(1.0))].into_iter().chain(fitted);
        for (part, (length, share)) in (0..).zip(parts).filter(|(_, own)| own.1 > 1e-4) {
            // Each copy has its own stretches, which start at even steps.
            let (key, size, power) = (mix(mix(pair.contig) ^ part), share.sqrt(), length.trailing_zeros());
            for (copy, noise) in (0..).zip(&mut noise) {
                let stretch = pair.position.wrapping_add(length * copy / LANES as u32) >> power;
                *noise += size * (uniform(mix(key ^ stretch).wrapping_add(copy)) - 0.5);
            }
        }
        for copies in noise.chunks_exact_mut(COPIES) {
            let mean = copies.iter().sum::<f32>() / COPIES as f32;
            copies.iter_mut().for_each(|own| *own -= mean);
        }
        let squares: f32 = noise.iter().map(|own| own * own).sum();
        let scale = ((COPIES * (COPIES - 1)) as f32 * 2.0 / squares.max(1e-12)).sqrt();
        noise.map(|own| own * scale)
    }
}
