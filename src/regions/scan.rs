//! The focal scan: one section after another, under the true labels and rounds of relabellings.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use super::blocks::{self, Blocks};
use super::constants::{LEAST_SCORE, WIDTHS, rise_of_least_score};
use super::list::{Judge, NullRegions, RegionList};
use super::loci::{LisBuffers, LocusScores, LocusTracks, NullLoci, Z};
use super::planes::{Matrix, Planes};
use super::priors::{ScanPriors, Standardised, WEIGHT, standardise};
use super::residuals::{DF, Residuals, Units};
use super::select::{Candidate, Hit, Selector, Track, cover, null_calls};
use super::spread::confirmed;
use super::windows::{Clusters, Windows, least_share};
use super::{Region, join};
use crate::design::{Contrast, Relabelling};
use crate::disk::parallel;
use crate::error::Result;
use crate::genome::{FLANK, SECTION, cut};
use crate::hmm::Chains;
use crate::model::study::Study;
use crate::numeric::distribution::two_sided_p;
use crate::numeric::simd::{self, set_lanes};

/// The labellings of one test, applied to its data.
#[derive(Debug)]
pub struct Scanner<'a> {
    pub(super) units: Units<'a>,
    /// What was learnt from the subsample.
    pub priors: ScanPriors,
    /// The level of the lists.
    pub(super) level: f64,
}

/// What the focal scan needs to know of the whole genome.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FocalPlan {
    /// The blocks, against whose level it looks.
    pub blocks: Blocks,
    /// The least score of a candidate.
    pub least_score: f32,
}

/// The scan of consecutive sections.
#[derive(Debug, Clone, Default)]
pub struct Scanned {
    /// The true labels' candidates.
    pub candidates: Vec<Region>,
    /// The relabellings'.
    pub nulls: NullRegions,
    /// The true labels' statistics at each locus.
    pub scores: LocusScores,
    /// The relabellings' calls of single loci.
    pub null_loci: NullLoci,
}

impl Scanned {
    /// Adds the candidates and the counts of the next sections.
    pub fn merge(&mut self, next: Self) {
        self.candidates.extend(next.candidates);
        self.nulls.merge(&next.nulls);
        self.null_loci.merge(&next.null_loci);
    }
}

/// A stretch of loci, ready for its windows to be scored.
pub(super) struct Section {
    pub clusters: Clusters,
    /// The vectors that rank, less the blocks' level.
    pub vectors: Standardised,
    pub windows: Windows,
    /// The true labels' z for each width and first locus.
    pub z: Planes,
}

impl Section {
    /// The true labels' windows that score more than `least`.
    pub fn hits(&self, least: f32) -> Vec<Hit> {
        let mut hits = Vec::new();
        dispatch!(simd::level(), simd => for (index, width) in WIDTHS.into_iter().enumerate() {
            for first in self.z.starts() {
                let scores = self.z.squares(simd, index..index + 1, first);
                for lane in set_lanes(scores.simd_gt(least).to_bitmask()) {
                    hits.push(Hit::new(scores[lane], first + lane..first + lane + width, 0));
                }
            }
        });
        hits
    }
}

impl<'a> Scanner<'a> {
    /// A scanner with these priors, or with ones that it fits.
    pub fn new(
        study: &'a Study<'a>,
        relabelling: &'a Relabelling,
        contrast: &Contrast,
        level: f64,
        priors: Option<ScanPriors>,
    ) -> Result<Self> {
        let mut units = Units::new(study, relabelling, contrast);
        let priors = priors.map_or_else(|| ScanPriors::fit(&mut units), Ok)?;
        units.precisions.clone_from(&priors.precisions);
        Ok(Self { units, priors, level })
    }

    /// Whether it ranks on the arcsine scale, and not on the reported one.
    pub fn ranks_on_arcsine(&self) -> bool {
        self.units.scales.len() > 1
    }

    /// The rounds of relabellings that every section gets, and the most that it may get.
    pub fn rounds(&self) -> (usize, usize) {
        self.units.relabelling.rounds(self.units.study.genome.loci())
    }

    /// Finds the blocks, and then the least score: that which the subsample's windows would need to pass
    /// Benjamini and Hochberg's rule at twice the level.
    pub fn plan(&self) -> Result<FocalPlan> {
        let (blocks, (lowest, highest)) =
            (blocks::find(&self.units, self.priors.allowance, self.level)?, LEAST_SCORE);
        let highest = highest + rise_of_least_score(self.units.study.genome.loci());
        let stretches = self.units.study.subsample();
        let stretches: Vec<_> = stretches.iter().step_by(stretches.len().div_ceil(8)).collect();
        let parts = parallel::map(&stretches, |&loci| {
            let (residuals, scales) = self.standardised(loci.clone())?;
            let section = self.section(&residuals, scales, &blocks);
            Ok((section.windows.count(), section.hits(lowest)))
        })?;
        let windows = parts.iter().map(|(windows, _)| *windows as f64).sum::<f64>();
        let passes = |&score: &f32| {
            let hits = parts.iter().flat_map(|(_, hits)| hits).filter(|hit| hit.score() > score).count();
            two_sided_p(f64::from(score).sqrt()) * windows <= 2.0 * self.level * hits as f64
        };
        let least_score =
            (0..).map(|step| lowest + 0.5 * step as f32).take_while(|&score| score < highest).find(passes);
        Ok(FocalPlan { blocks, least_score: least_score.unwrap_or(highest) })
    }

    /// The loci's residuals, whose vectors are taken out and standardised on each scale.
    pub(super) fn standardised(&self, loci: Range<usize>) -> Result<(Residuals, Vec<Standardised>)> {
        let mut residuals = self.units.residuals(loci, self.units.scales, false)?;
        let vectors =
            std::mem::take(&mut residuals.vectors).into_iter().zip(self.units.scales.iter().copied());
        let scales = vectors.zip(&self.priors.variances).map(|(vectors, priors)| {
            dispatch!(simd::level(), simd => standardise(simd, &self.units, &residuals, vectors, &priors[0]))
        });
        let scales = scales.collect();
        Ok((residuals, scales))
    }

    pub(super) fn section(
        &self,
        residuals: &Residuals,
        scales: Vec<Standardised>,
        blocks: &Blocks,
    ) -> Section {
        let clusters = Clusters::new(&self.units, residuals, self.priors.gap);
        let score = |(mut vectors, priors): (Standardised, &Vec<_>)| {
            let level = blocks.remove_level(&self.units, residuals, &mut vectors);
            dispatch!(simd::level(), simd => {
                let windows = Windows::new(simd, &self.units, &vectors, &clusters, priors);
                let z = windows.z_scores(simd, &self.units.truth.times(&vectors.units), level.as_ref());
                (vectors, windows, z)
            })
        };
        let mut scored: Vec<_> = scales.into_iter().zip(&self.priors.variances).map(score).collect();
        let (vectors, windows, mut z) = scored.remove(0);
        let plain = scored.first().map(|(.., z)| z);
        dispatch!(simd::level(), simd => confirm(simd, &mut z, plain, self.priors.allowance));
        Section { clusters, vectors, windows, z }
    }

    /// The true labels' positions and z-scores, NaN where nothing varies.
    pub fn z_scores(&self, loci: Range<usize>) -> Result<(Vec<u32>, Vec<f32>)> {
        let (residuals, scales) = self.standardised(loci)?;
        let tracks = dispatch!(simd::level(), simd => LocusTracks::new(simd, &self.units, &self.priors, &scales, None));
        let z = tracks.shared.row(Z)[..residuals.positions.len()].iter().zip(residuals.facts.row(DF));
        let z = z.map(|(&z, &df)| if df > 0.0 { z } else { f32::NAN }).collect();
        Ok((residuals.positions, z))
    }

    /// Scans whole sections for regions of at least `min_loci`. Given the HMM, it scans the single loci too, and
    /// given δ their own excess and size.
    pub fn scan(
        &self,
        loci: Range<usize>,
        rounds: Range<usize>,
        (plan, min_loci): (&FocalPlan, usize),
        single: Option<(&Chains, Option<f32>)>,
    ) -> Result<Scanned> {
        let (units, tested, least) = (&self.units, self.units.tested(), plan.least_score);
        let shares = std::array::from_fn(|width| {
            least_share(least, units.residual_df() + self.priors.variances[0][width].df, tested)
        });
        let (mut scanned, mut selector, mut buffers) =
            (Scanned::default(), Selector::default(), LisBuffers::default());
        let mut roots = Planes::default();
        for stretch in cut(loci, SECTION) {
            let held = units.study.genome.around(&stretch, FLANK);
            let own = stretch.start - held.start..stretch.end - held.start;
            let (residuals, scales) = self.standardised(held.clone())?;
            let single = single.map(|(chains, delta)| {
                let tracks = dispatch!(simd::level(), simd => LocusTracks::new(simd, units, &self.priors, &scales, delta));
                // Single loci are compared with zero, also inside a block.
                let whole = plan.blocks.overlap(&held).then(|| scales[0].units.clone());
                chains.links(held.start, &residuals.positions).map(|links| (tracks, links, whole))
            });
            let (single, mut section) = (single.transpose()?, self.section(&residuals, scales, &plan.blocks));
            let (mut hits, weights) = (section.hits(least), section.vectors.sides.row(WEIGHT));
            let is_listed = |candidate: &&Candidate| {
                let places = &candidate.places;
                places.start < own.end && places.end > own.start && places.len() >= min_loci
            };

            let truth = Track { roots: &units.truth.times(&section.vectors.units), rows: 0..tested, weights };
            let observed = selector.select(&mut hits, &[truth], &section.clusters);
            let cover = cover(&observed, held.len());
            scanned.candidates.extend(observed.iter().filter(is_listed).map(
                |Candidate { places, score, joins, .. }| Region {
                    score: *score,
                    joins: *joins,
                    ..Region::new(held.start + places.start..held.start + places.end)
                },
            ));

            for round in rounds.clone() {
                let labellings = units.relabelling.draw(round, stretch.start / SECTION);
                let matrix = Matrix::new(labellings.directions.iter().flatten());
                dispatch!(simd::level(), simd => matrix.multiply(simd, &section.vectors.units, &mut roots));
                for index in 1..labellings.directions.len() {
                    let rows = index * tested..(index + 1) * tested;
                    dispatch!(simd::level(), simd => section.windows.hits(simd, (&roots, rows.clone()), (least, &shares), &mut hits));
                    let found = selector.select(
                        &mut hits,
                        &[Track { roots: &roots, rows, weights }],
                        &section.clusters,
                    );
                    scanned.nulls.count(
                        &labellings,
                        index,
                        &mut null_calls(found.iter().filter(is_listed), &cover),
                    );
                }
                if let Some((tracks, links, whole)) = &single {
                    dispatch!(simd::level(), simd => {
                        if let Some(whole) = whole {
                            matrix.multiply(simd, whole, &mut roots);
                        }
                        let counts = (&mut scanned.scores, &mut scanned.null_loci);
                        tracks.count(simd, (&labellings, &roots), (links, own.clone()), &mut buffers, counts);
                    });
                }
            }
        }
        Ok(scanned)
    }

    /// The focal candidates of the whole genome, and those of these rounds of relabellings.
    fn scan_genome(&self, rounds: Range<usize>, plan: (&FocalPlan, usize)) -> Result<Scanned> {
        let loci = self.units.study.genome.loci();
        // A small genome shares its rounds out among the threads too.
        let parts =
            cut(rounds.clone(), rounds.len().div_ceil(1 + 8 * SECTION / loci.next_multiple_of(SECTION)));
        let tasks: Vec<_> =
            parts.flat_map(|part| cut(0..loci, 4 * SECTION).map(move |loci| (loci, part.clone()))).collect();
        let mut all = Scanned::default();
        let scan = |(loci, part): &(Range<usize>, Range<usize>)| {
            self.scan(loci.clone(), part.clone(), plan, None).map(|own| (own, part.start))
        };
        parallel::in_order(&tasks, scan, |(mut own, first)| {
            own.candidates.retain(|_| first == rounds.start);
            all.merge(own);
            Ok(())
        })?;
        Ok(all)
    }

    /// The list of focal regions of at least `min_loci`. The first rounds are scanned unless they are `known`.
    pub fn focal_regions(
        &self,
        plan: &FocalPlan,
        min_loci: usize,
        known: Option<(Vec<Region>, NullRegions)>,
    ) -> Result<RegionList> {
        let scan = |rounds| self.scan_genome(rounds, (plan, min_loci)).map(|own| (own.candidates, own.nulls));
        let (mut regions, nulls) = known.map_or_else(|| scan(0..self.rounds().0), Ok)?;
        // Two sections both see a region on their border.
        join(&mut regions, |last, next| next.loci.start < last.loci.end);
        let (relabelling, places) = (self.units.relabelling, self.units.study.genome.loci());
        let judge = Judge { relabelling, level: self.level, places, other_p: plan.blocks.p };
        judge.settle(regions, nulls, self.rounds(), |rounds| Ok(scan(rounds)?.1))
    }

    /// Both kinds of region of at least `min_loci`, given the list of `focal` ones of any size, whose global
    /// test stands.
    pub fn with_blocks(&self, plan: &FocalPlan, focal: RegionList, min_loci: usize) -> Result<RegionList> {
        let mut list = if min_loci > 1 {
            RegionList { test: focal.test, ..self.focal_regions(plan, min_loci, None)? }
        } else {
            focal
        };
        list.regions
            .extend(plan.blocks.candidates.iter().filter(|block| block.loci.len() >= min_loci).cloned());
        list.regions.iter_mut().for_each(|region| region.q = region.q.max(list.test.p));
        Ok(list)
    }
}

/// Limits every window's z by that of its plain means, which is itself if there is one scale.
#[simd]
fn confirm<S: Simd>(simd: S, z: &mut Planes, plain: Option<&Planes>, allowance: f32) {
    for width in 0..z.rows() {
        for first in z.starts() {
            let (own, plain) = (z.get(simd, width, first), plain.unwrap_or(z).get(simd, width, first));
            z.set(width, first, confirmed(own, plain, allowance));
        }
    }
}
