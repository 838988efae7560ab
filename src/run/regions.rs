//! A test's regions: found by the scan, given by the user, or runs of flagged loci as published.

use std::ops::Range;

use super::Thresholds;
use super::columns::Columns;
use super::plan::Test;
use super::relabelled::Relabelled;
use crate::error::{Result, refuse};
use crate::inference::boundaries;
use crate::inference::direction::Directions;
use crate::inference::regions::{Census, Comparison, Cover, Joiner, Region};
use crate::input::bed::Interval;
use crate::parallel::in_order;
use crate::posterior::Archive;
use crate::progress::Progress;

/// Locates intervals of a BED file among an archive's loci.
pub(super) fn locate(archive: &Archive, intervals: &[Interval]) -> Result<Vec<Range<usize>>> {
    archive.locate(
        &intervals
            .iter()
            .map(|interval| (&*interval.chrom, interval.start.saturating_add(1), interval.end))
            .collect::<Vec<_>>(),
    )
}

/// The intervals that hold enough loci, and a region for each.
pub(super) fn given(
    archive: &Archive,
    intervals: Vec<Interval>,
    min_loci: usize,
    progress: &dyn Progress,
) -> Result<(Vec<Interval>, Vec<Region>)> {
    let (all, located) = (intervals.len(), locate(archive, &intervals)?);
    let kept = intervals.into_iter().zip(located).filter(|(_, loci)| loci.len() >= min_loci.max(1));
    let (intervals, regions): (Vec<_>, Vec<_>) =
        kept.map(|(interval, loci)| (interval, Region::new(loci, 0.0, true))).unzip();
    let too_few = if min_loci > 1 {
        format!("under --min-loci {min_loci} tested loci")
    } else {
        "no tested locus".into()
    };
    if regions.is_empty() {
        let remedy = if min_loci > 1 { "lower that, or check" } else { "check" };
        refuse!(
            "all {all} regions of --regions hold {too_few}; {remedy} that they have the data's genome build"
        );
    }
    let rest = if regions.len() < all { format!("; the rest hold {too_few}") } else { String::new() };
    progress.note(&format!("Testing {} of the {all} given regions{rest}", regions.len()));
    Ok((intervals, regions))
}

impl Test<'_> {
    /// Joins the picks of the tracks that are `wanted`, and passes each region to `take`.
    fn join(
        &self,
        scan: &Relabelled,
        wanted: fn(usize) -> bool,
        min_loci: usize,
        mut take: impl FnMut(usize, Region) + Send,
    ) -> Result<()> {
        let mut joiners = vec![Joiner::default(); scan.relabelling.labellings.len()];
        let mut done = |track, region: Option<Region>| {
            region.filter(|region| region.loci.len() >= min_loci).map(|region| take(track, region))
        };
        in_order(
            &self.tiles(),
            |&tile| Ok((tile, scan.open(tile)?)),
            |(tile, columns)| {
                scan.picks(tile, &columns, |pick| {
                    let track = usize::from(pick.track);
                    if wanted(track) {
                        done(track, joiners[track].push(pick));
                    }
                })
            },
        )?;
        for (track, joiner) in joiners.iter_mut().enumerate() {
            done(track, joiner.finish());
        }
        Ok(())
    }

    /// The scan's regions, calibrated and then refined. `breaks` are those of all its tiles.
    pub fn found_regions(
        &self,
        scan: &Relabelled,
        thresholds: &Thresholds,
        breaks: &[usize],
    ) -> Result<(Vec<Region>, Comparison)> {
        let (loci, min_loci) = (self.study.genome.loci(), thresholds.min_loci());
        let mut regions = Vec::new();
        self.join(scan, |track| track == 0, min_loci, |_, region| regions.push(region))?;
        let mut census = Census::new(loci, scan.relabelling.counted(), scan.relabelling.nulls());
        let directions = Directions::learn(&regions, census.threshold);
        for region in &mut regions {
            let bonus = directions.bonus(0, region);
            census.count(0, region.score, bonus, || 0.0);
            region.score += bonus;
        }
        let cover = Cover::new(&regions, loci);
        self.join(
            scan,
            |track| track > 0,
            min_loci,
            |track, region| {
                census
                    .count(track, region.score, directions.bonus(track, &region), || cover.best(&region.loci))
            },
        )?;
        let comparison = census.calibrate(&mut regions);

        let mut open: Vec<(usize, Columns)> = Vec::new();
        let mut terms = |loci: Range<usize>| {
            let (first, mut terms) = (loci.start / self.plan.tile_loci, Vec::with_capacity(loci.len()));
            for tile in first..loci.end.div_ceil(self.plan.tile_loci) {
                if !open.iter().any(|(own, _)| *own == tile) {
                    open.retain(|(own, _)| own.abs_diff(tile) < 2);
                    open.push((tile, scan.open(tile)?));
                }
                for (_, columns) in open.iter().filter(|(own, _)| *own == tile) {
                    let rows = crate::genome::overlap(&loci, &self.tile(tile));
                    terms.extend(
                        columns.get::<f32>("root")?[rows.clone()]
                            .iter()
                            .copied()
                            .zip(columns.get::<f32>("mass")?[rows].iter().copied()),
                    );
                }
            }
            Ok(terms)
        };
        let mut regions = boundaries::refine(regions, thresholds.fdr(), breaks, &mut terms)?;
        regions.retain(|region| region.loci.len() >= min_loci);
        Ok((regions, comparison))
    }

    /// Scores and calibrates the user's regions, unless the run is as published.
    pub fn test_given(
        &self,
        scan: &Relabelled,
        regions: &mut [Region],
        progress: &dyn Progress,
    ) -> Result<Option<Comparison>> {
        scan.with_scanner(|prepared| {
            let Some(prepared) = prepared else { return Ok(None) };
            let mut census = Census::new(regions.len(), scan.relabelling.counted(), scan.relabelling.nulls());
            let loci: Vec<_> = regions.iter().map(|region| region.loci.clone()).collect();
            prepared.score_regions(&loci, progress, |region, scores| {
                regions[region].score = scores[0];
                // Only a region with real evidence is taken for true signal, and so leaves the null.
                let observed = if scores[0] > crate::scan::CANDIDATE { scores[0] } else { 0.0 };
                scores
                    .iter()
                    .enumerate()
                    .for_each(|(track, &score)| census.count(track, score, 0.0, || observed));
            })?;
            Ok(Some(census.calibrate(regions)))
        })
    }

    /// Runs of at least `min_loci` loci whose `q_values` are at most the level, each with its largest.
    pub fn runs(
        &self,
        thresholds: &Thresholds,
        q_values: impl Fn(usize) -> Result<Vec<f64>>,
    ) -> Result<Vec<Region>> {
        let mut runs: Vec<Region> = Vec::new();
        for tile in self.tiles() {
            let (loci, q_values) = (self.tile(tile), q_values(tile)?);
            for piece in self.study.genome.pieces(loci.clone()) {
                for (locus, &q) in piece
                    .loci
                    .clone()
                    .zip(&q_values[piece.from(loci.start)])
                    .filter(|(_, q)| **q <= thresholds.fdr())
                {
                    match runs.last_mut().filter(|run| run.loci.end == locus && locus > piece.whole.start) {
                        Some(run) => (run.loci.end, run.q) = (locus + 1, run.q.max(q)),
                        None => {
                            runs.pop_if(|run| run.loci.len() < thresholds.min_loci());
                            runs.push(Region { q, ..Region::new(locus..locus + 1, 0.0, true) });
                        }
                    }
                }
            }
        }
        runs.pop_if(|run| run.loci.len() < thresholds.min_loci());
        Ok(runs)
    }
}
