//! Regions, and the statistics by which relabellings calibrate every list.
//!
//! Each locus becomes a vector of residuals of the model without the tested term (`residuals`). A
//! labelling's statistic for any stretch of loci is the part of their summed vectors that lies along it.
//! `blocks` scans stretches of up to a contig, and `scan` then scans focal `windows` against the blocks'
//! level, and single `loci`. In both, `select` turns overlapping windows into candidates, and `list` gives
//! those their q-values. `docs/methods.md` has the equations.

mod arcsine;
mod blocks;
mod constants;
mod covariates;
mod given;
mod list;
mod loci;
mod planes;
mod priors;
pub mod published;
mod residuals;
mod scan;
mod select;
mod size;
mod spread;
mod sums;
mod windows;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use constants::{BLOCK_LOCI, WIDTHS};
pub use list::GlobalTest;
pub use priors::ScanPriors;
pub use scan::{FocalPlan, Scanned, Scanner};
pub use size::overall_sizes;

/// Which of the two lists a region is in. Each has its own error rate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RegionKind {
    /// Neighbouring loci, with no long gap between them.
    Focal,
    /// A broad stretch, most of which differs.
    Block,
}

impl RegionKind {
    /// Its name in the tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Focal => "focal",
            Self::Block => "block",
        }
    }
}

/// Consecutive loci that may differ.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// The loci.
    pub loci: Range<usize>,
    /// Its list.
    pub kind: RegionKind,
    /// The evidence, on the scale of z².
    pub score: f32,
    /// Whether it touches a stronger region of its sign before it and after it, which it joins if it is called.
    pub joins: [bool; 2],
    /// The chance that a relabelling has a region as strong at any one place.
    pub p: f64,
    /// The least FDR of a list that holds it.
    pub q: f64,
}

impl Region {
    /// A focal region that is yet to be scored.
    pub fn new(loci: Range<usize>) -> Self {
        Self { loci, kind: RegionKind::Focal, score: 0.0, joins: [false; 2], p: 1.0, q: 1.0 }
    }

    /// Whether it adds a row to a list that holds every stronger region.
    fn stands_alone(&self) -> bool {
        self.joins == [false; 2]
    }

    /// Takes in the next region, and keeps the stronger one's figures.
    fn absorb(&mut self, next: &Self) {
        (self.loci.end, self.joins[1]) = (self.loci.end.max(next.loci.end), next.joins[1]);
        if next.score > self.score {
            (self.score, self.p, self.q) = (next.score, next.p, next.q);
        }
    }
}

/// Sorts regions, and joins each to the next where they `belong` together.
fn join(regions: &mut Vec<Region>, belong: impl Fn(&Region, &Region) -> bool) {
    regions.sort_by_key(|region| (region.loci.start, region.loci.end));
    regions.dedup_by(|next, last| {
        let joins = belong(last, next);
        if joins {
            last.absorb(next);
        }
        joins
    });
}
