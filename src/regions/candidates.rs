//! From every labelling's windows to regions with p- and q-values.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::calibration::tally::Tally;
use crate::genome::SECTION;
use crate::regions::scan::{CANDIDATE, Pick};

/// Touching windows join if both score more than this.
const JOIN: f32 = 11.0;

/// Standard errors added to the count of null regions. A short list would otherwise end wherever that
/// count happens to be low.
const CAUTION: f64 = 1.0;

/// Consecutive loci that may differ.
#[derive(Debug, Clone, PartialEq)]
pub struct Region {
    /// The loci.
    pub loci: Range<usize>,
    /// The evidence, on the scale of z².
    pub score: f32,
    /// Whether the difference is positive.
    pub rises: bool,
    /// Whether its strongest window is over half methylated.
    pub is_methylated: bool,
    /// The share of the relabellings' regions that score at least as much.
    pub p: f64,
    /// The least FDR of a list that holds it.
    pub q: f64,
}

impl Region {
    /// A region that is yet to be calibrated.
    pub fn new(loci: Range<usize>, score: f32, rises: bool) -> Self {
        Self { loci, score, rises, is_methylated: false, p: 1.0, q: 1.0 }
    }
}

/// Joins one labelling's picks, which come in order. Counting the pieces would overstate the calls.
#[derive(Debug, Clone, Default)]
pub struct Joiner(Option<Region>);

impl Joiner {
    /// Takes the next pick, and gives back the region before it if that is now complete.
    pub fn push(&mut self, pick: &Pick) -> Option<Region> {
        let mut loci = pick.first..pick.first + usize::from(pick.width);
        if let Some(last) = &mut self.0 {
            let touches = pick.first < last.loci.end + usize::from(pick.behind);
            // Picks of neighbouring sections can overlap.
            let inside = loci.end <= last.loci.end;
            if inside || touches && last.rises == pick.rises && pick.score.min(last.score) > JOIN {
                last.loci.end = last.loci.end.max(loci.end);
                if pick.score > last.score {
                    (last.score, last.is_methylated) = (pick.score, pick.is_methylated);
                }
                return None;
            }
            loci.start = loci.start.max(last.loci.end);
        }
        self.0.replace(Region {
            is_methylated: pick.is_methylated,
            ..Region::new(loci, pick.score, pick.rises)
        })
    }

    /// The last region.
    pub fn finish(&mut self) -> Option<Region> {
        self.0.take()
    }
}

/// How the true labels' regions compare with the relabellings'.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// The rank of the true labels' summed evidence among all labellings', as a p-value.
    pub p: f64,
    /// What every q-value is raised to: `p`, or zero if no relabelling reaches the true labels.
    pub floor: f64,
    /// At each of some scores: the score, the regions that reach it, and their mean number in a relabelling.
    pub curve: Vec<(f32, u64, f64)>,
}

/// Counts the regions of all labellings.
#[derive(Debug)]
pub struct Census {
    tally: Tally,
    /// The tallied null regions by the observed score at their place, and their number.
    places: Tally,
    total: u64,
    /// Each labelling's sum of scores beyond `threshold`.
    evidence: Vec<f64>,
    /// About the largest score that chance gives.
    pub threshold: f32,
    counted: usize,
}

impl Census {
    /// For a number of `tests`, and `nulls` relabellings of which the first `counted` are tallied.
    pub fn new(tests: usize, counted: usize, nulls: usize) -> Self {
        let threshold = (2.0 * libm::logf(tests as f32) - 2.0).max(0.0);
        Self {
            tally: Tally::default(),
            places: Tally::default(),
            total: 0,
            evidence: vec![0.0; nulls + 1],
            threshold,
            counted,
        }
    }

    /// Counts a labelling's region. `observed` gives the best score of the true labels at that place.
    /// The global test leaves out the `bonus`, which is learnt from the true labels.
    pub fn count(&mut self, track: usize, score: f32, bonus: f32, observed: impl FnOnce() -> f32) {
        self.evidence[track] += f64::from((score - self.threshold).max(0.0));
        let score = score + bonus;
        if track == 0 {
            self.tally.observe(score);
        } else if track <= self.counted {
            let observed = observed();
            self.tally.null(score, observed);
            self.places.observe(observed);
            self.total += 1;
        }
    }

    /// Gives the true labels' regions their p- and q-values.
    ///
    /// The estimated FDR alone lets a labelling with many modest regions through too often. No q is
    /// therefore below the global p-value, which bounds the chance of any call when nothing differs.
    pub fn calibrate(&self, regions: &mut [Region]) -> Comparison {
        let reached = self.evidence[1..].iter().filter(|&&evidence| evidence >= self.evidence[0]).count();
        let p = (reached + 1) as f64 / self.evidence.len() as f64;
        let floor = if reached > 0 { p } else { 0.0 };
        let (q_values, p_values) = (
            self.tally.calibrate_from(self.counted, self.evidence.len() - 1, CAUTION),
            self.tally.p_values(&self.places, self.total),
        );
        for region in regions {
            (region.p, region.q) = (p_values.q(region.score), q_values.q(region.score).max(floor));
        }
        Comparison { p, floor, curve: self.tally.curve(CANDIDATE.min(self.threshold), self.counted) }
    }
}

/// Finds the best score among disjoint, sorted regions at any place.
#[derive(Debug)]
pub struct Cover<'a> {
    regions: &'a [Region],
    /// For each section, the first region that ends beyond its start.
    firsts: Vec<usize>,
}

impl<'a> Cover<'a> {
    /// For regions of a genome with this many loci.
    pub fn new(regions: &'a [Region], loci: usize) -> Self {
        let first = |section: usize| regions.partition_point(|region| region.loci.end <= section * SECTION);
        Self { regions, firsts: (0..loci / SECTION + 2).map(first).collect() }
    }

    /// The best score of the regions that overlap these loci, or zero.
    pub fn best(&self, loci: &Range<usize>) -> f32 {
        let near = self.firsts[loci.start / SECTION]..self.firsts[loci.start / SECTION + 1];
        let first = near.start + self.regions[near].partition_point(|region| region.loci.end <= loci.start);
        self.regions[first..]
            .iter()
            .take_while(|region| region.loci.start < loci.end)
            .map(|region| region.score)
            .fold(0.0, f32::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_strong_neighbours_of_one_sign_and_cluster_join() {
        let mut joiner = Joiner::default();
        let picks = [
            (0, 2, true, 20.0),
            (5, 2, true, 30.0),
            (9, 0, true, 20.0),
            (13, 2, false, 20.0),
            (16, 2, false, 9.0),
        ];
        let picks = picks.map(|(first, behind, rises, score)| Pick {
            track: 0,
            first,
            width: 4,
            behind,
            rises,
            is_methylated: false,
            score,
        });
        let mut regions: Vec<_> = picks.iter().filter_map(|pick| joiner.push(pick)).collect();
        regions.extend(joiner.finish());
        assert_eq!(
            regions.iter().map(|region| region.loci.clone()).collect::<Vec<_>>(),
            [0..9, 9..13, 13..17, 17..20]
        );
        assert_eq!(
            [8..10, 17..30, 20..30].map(|loci| Cover::new(&regions, 30).best(&loci)),
            [30.0, 9.0, 0.0]
        );
    }

    #[test]
    fn no_q_is_below_the_global_p() {
        let mut regions: Vec<_> = (0..50).map(|locus| Region::new(locus..locus + 1, 20.0, true)).collect();
        let mut census = Census::new(10_000, 19, 19);
        regions.iter().for_each(|region| census.count(0, region.score, 0.0, || 0.0));
        assert_eq!((census.calibrate(&mut regions).p, regions[0].q), (0.05, 0.001));
        (1..4).for_each(|track| census.count(track, 500.0, 0.0, || 0.0));
        assert_eq!((census.calibrate(&mut regions).p, regions[0].q), (0.2, 0.2));
    }
}
