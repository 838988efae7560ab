//! From the candidates of the true labels and of the relabellings to one kind's list.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::constants::{GLOBAL_FACTOR, ROTATION_CAUTION, SETTLED};
use super::{Region, RegionKind, join};
use crate::calibration::tally::{NullCount, Tally, bin};
use crate::design::{Labellings, Relabelling};
use crate::error::Result;

/// The relabellings' candidates, by their scores.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NullRegions {
    shuffled: Tally,
    rotated: Tally,
}

impl NullRegions {
    /// Adds another stretch's, or another round's.
    pub fn merge(&mut self, other: &Self) {
        self.shuffled.merge(&other.shuffled);
        self.rotated.merge(&other.rotated);
    }

    /// Counts the calls of the `index`th of some labellings in one stretch.
    pub(super) fn count(&mut self, labellings: &Labellings, index: usize, calls: &mut [(f32, f32)]) {
        (if index <= labellings.shuffles { &mut self.shuffled } else { &mut self.rotated }).null_batch(calls);
    }
}

/// The test that nothing differs, and the counts behind it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GlobalTest {
    /// Its p-value. No q-value is below it.
    pub p: f64,
    /// At each of some scores: the score, the regions that reach it, and their mean number in a relabelling.
    pub curve: Vec<(f32, u64, f64)>,
}

/// Every candidate of a list, with its p- and q-value.
#[derive(Debug, Clone)]
pub struct RegionList {
    /// The candidates.
    pub regions: Vec<Region>,
    /// The test that nothing differs.
    pub test: GlobalTest,
    /// The rounds of relabellings that it took.
    pub rounds: usize,
}

/// What a list is judged by.
pub(super) struct Judge<'a> {
    pub relabelling: &'a Relabelling,
    pub level: f64,
    /// The number of places at which a region could lie.
    pub places: usize,
    /// The global p-value without this list.
    pub other_p: f64,
}

/// A relabelling's mean number of candidates at each score.
struct Expected<'a> {
    relabelling: &'a Relabelling,
    /// Those of the shuffles and of the rotations, with the number of each.
    counts: [(Vec<NullCount>, usize); 2],
    /// The standard errors that are added to the counts.
    doubt: f64,
}

impl Expected<'_> {
    /// The number among which a list's false calls are counted, and that for the global test.
    fn at(&self, score: f32) -> (f64, f64) {
        let Some(bin) = bin(score) else { return (f64::INFINITY, f64::INFINITY) };
        let [(shuffled, shuffles), (rotated, rotations)] =
            self.counts.each_ref().map(|(own, tracks)| (own[bin], *tracks as f64));
        let is_exact = self.relabelling.shuffles().is_some();
        let mean = |count: NullCount, tracks: f64, doubt: f64| {
            let error = doubt * (count.variance + 1.0).sqrt();
            [count.standing + error * (count.standing + 1.0) / (count.reaching + 1.0), count.reaching + error]
                .map(|own| if tracks > 0.0 { own.max(0.0) / tracks } else { 0.0 })
        };
        let (by_shuffles, by_rotations) = (
            mean(shuffled, shuffles, if is_exact { 0.0 } else { self.doubt }),
            mean(rotated, rotations, self.doubt),
        );
        // The true labels are one of the labellings too, which matters less the more there are.
        let own = if self.doubt < 0.0 { 0.0 } else { 1.0 / (shuffles + rotations + 1.0) };
        let [list, global] = [0, 1].map(|which| by_shuffles[which].max(by_rotations[which]));
        if self.relabelling.counts_rotations() {
            (list + own, global * ROTATION_CAUTION + own)
        } else if is_exact {
            let mixed = (by_shuffles[1] * shuffles + by_rotations[1] * rotations) / (shuffles + rotations);
            (by_shuffles[0] + own, (mixed + own).min((shuffled.reaching + 1.0) / (shuffles + 1.0)))
        } else {
            (list + own, global + own)
        }
    }
}

impl Judge<'_> {
    /// Gives regions, which are by falling score, their p- and q-values, and returns the global p-value.
    fn assess(&self, regions: &mut [Region], expected: &Expected) -> f64 {
        let (mut rows, mut global) = (0, self.other_p);
        for region in regions.iter_mut() {
            rows += usize::from(region.stands_alone());
            let (false_rows, reaching) = expected.at(region.score);
            (region.p, region.q) =
                ((reaching / self.places as f64).min(1.0), false_rows / rows.max(1) as f64);
            global = global.min(reaching / rows.max(1) as f64 * GLOBAL_FACTOR);
        }
        let mut least = 1.0_f64;
        for region in regions.iter_mut().rev() {
            least = least.min(region.q);
            region.q = least.max(region.p).max(global);
        }
        global
    }

    /// Calibrates the candidates against the `nulls` of so many `rounds`, and asks for `more` rounds, up to
    /// the `most`, while they could change the list. Then joins the called regions that touch, and puts
    /// all in genome order.
    pub fn settle(
        &self,
        mut regions: Vec<Region>,
        mut nulls: NullRegions,
        (mut rounds, most): (usize, usize),
        mut more: impl FnMut(Range<usize>) -> Result<NullRegions>,
    ) -> Result<RegionList> {
        regions.sort_by(|a, b| b.score.total_cmp(&a.score));
        loop {
            let (shuffles, rotations) = self.relabelling.tracks(rounds);
            let counts = [(nulls.shuffled.nulls(), shuffles), (nulls.rotated.nulls(), rotations)];
            let mut expected = Expected { relabelling: self.relabelling, counts, doubt: 0.0 };
            let mut assess = |doubt: f64| {
                expected.doubt = doubt;
                let p = self.assess(&mut regions, &expected);
                let called = regions.iter().filter(|region| region.q <= self.level);
                (p, called.map(|region| region.loci.len() as f64).sum::<f64>())
            };
            let [(_, fewest), (_, most_loci), (p, _)] = [2.0, -2.0, 0.0].map(&mut assess);
            if fewest >= (1.0 - SETTLED) * most_loci || rounds >= most {
                let curve = curve(&regions, &expected);
                let is_called = |region: &Region| region.q <= self.level;
                // `--min-loci` can leave out the focal region that another would join.
                let are_near = |last: &Region, next: &Region| {
                    next.kind == RegionKind::Block || next.loci.start <= last.loci.end + 1
                };
                join(&mut regions, |last, next| {
                    (last.joins[1] || next.joins[0])
                        && is_called(last)
                        && is_called(next)
                        && are_near(last, next)
                });
                return Ok(RegionList { regions, test: GlobalTest { p, curve }, rounds });
            }
            let next = most.min(4 * rounds);
            nulls.merge(&more(rounds..next)?);
            rounds = next;
        }
    }
}

/// The observed and the expected counts, at scores 4% apart.
fn curve(regions: &[Region], expected: &Expected) -> Vec<(f32, u64, f64)> {
    let (Some(best), Some(worst)) = (regions.first(), regions.last()) else { return Vec::new() };
    let scores = std::iter::successors(Some(worst.score.max(1.0)), |score| Some(score * 1.04));
    let (counts, tracks) = &expected.counts[usize::from(expected.relabelling.counts_rotations())];
    let point = |score: f32| {
        let null = bin(score).map_or(0.0, |bin| counts[bin].reaching / *tracks as f64);
        (score, regions.partition_point(|region| region.score >= score) as u64, null)
    };
    scores.take_while(|&score| score <= best.score).map(point).collect()
}
