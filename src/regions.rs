//! Regions: the scan of every labelling, its candidates, and their edges.

mod boundaries;
mod candidates;
mod direction;
pub mod published;
pub mod scan;

use std::ops::Range;

pub use boundaries::{Terms, refine};
pub use candidates::{Comparison, Region};

use crate::design::Relabelling;
use crate::error::Result;
use crate::progress::Progress;
use candidates::{Census, Cover, Joiner};
use direction::Directions;
use scan::{CANDIDATE, Pick, Prepared};

/// Passes every labelling's chosen windows, in genome order, to a receiver.
pub type Picks<'a> = &'a dyn Fn(&mut (dyn FnMut(&Pick) + Send)) -> Result<()>;

/// Joins the windows of the tracks that are `wanted`, and passes each region to `take`.
fn join(
    picks: Picks,
    tracks: Range<usize>,
    min_loci: usize,
    mut take: impl FnMut(usize, Region) + Send,
) -> Result<()> {
    let mut joiners = vec![Joiner::default(); tracks.end];
    let mut done = |track, region: Option<Region>| {
        region.filter(|region| region.loci.len() >= min_loci).map(|region| take(track, region))
    };
    picks(&mut |pick| {
        let track = usize::from(pick.track);
        if tracks.contains(&track) {
            done(track, joiners[track].push(pick));
        }
    })?;
    for (track, joiner) in joiners.iter_mut().enumerate() {
        done(track, joiner.finish());
    }
    Ok(())
}

/// The true labels' regions among so many loci, with their p- and q-values.
pub fn find(
    picks: Picks,
    loci: usize,
    relabelling: &Relabelling,
    min_loci: usize,
) -> Result<(Vec<Region>, Comparison)> {
    let mut regions = Vec::new();
    join(picks, 0..1, min_loci, |_, region| regions.push(region))?;
    let mut census = Census::new(loci, relabelling.counted(), relabelling.nulls());
    let directions = Directions::learn(&regions, census.threshold);
    for region in &mut regions {
        let bonus = directions.bonus(0, region);
        census.count(0, region.score, bonus, || 0.0);
        region.score += bonus;
    }
    let cover = Cover::new(&regions, loci);
    join(picks, 1..relabelling.nulls() + 1, min_loci, |track, region| {
        census.count(track, region.score, directions.bonus(track, &region), || cover.best(&region.loci))
    })?;
    let comparison = census.calibrate(&mut regions);
    Ok((regions, comparison))
}

/// Scores and calibrates the user's regions.
pub fn test_given(
    scan: &Prepared,
    relabelling: &Relabelling,
    regions: &mut [Region],
    progress: &dyn Progress,
) -> Result<Comparison> {
    let mut census = Census::new(regions.len(), relabelling.counted(), relabelling.nulls());
    let loci: Vec<_> = regions.iter().map(|region| region.loci.clone()).collect();
    scan.score_regions(&loci, progress, |region, scores| {
        regions[region].score = scores[0];
        // Only a region with real evidence is taken for true signal, and so leaves the null.
        let observed = if scores[0] > CANDIDATE { scores[0] } else { 0.0 };
        scores.iter().enumerate().for_each(|(track, &score)| census.count(track, score, 0.0, || observed));
    })?;
    Ok(census.calibrate(regions))
}
