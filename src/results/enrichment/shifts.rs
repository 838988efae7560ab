//! The regions that meet each set, as they lie and when all slide round the background together.
//!
//! A shift keeps the regions' sizes and clusters, and the targets' too.

use std::ops::Range;

use rayon::prelude::*;

use super::sets::TargetSet;

/// They fix a variance to about 6%.
const SHIFTS: usize = 500;

/// Counts ascending marks on a circle, in about constant time.
struct Marks {
    marks: Vec<usize>,
    circle: usize,
    /// The marks before each stretch of 2^`shift` places.
    before: Vec<usize>,
    shift: u32,
}

impl Marks {
    fn new(marks: Vec<usize>, circle: usize) -> Self {
        let shift = (circle / (4 * marks.len() + 1)).max(1).ilog2();
        let before =
            (0..=circle >> shift).map(|at| marks.partition_point(|&mark| mark < at << shift)).collect();
        Self { marks, circle, before, shift }
    }

    /// The marks before a place within two turns.
    fn count(&self, place: usize) -> usize {
        let (turned, place) =
            if place >= self.circle { (self.marks.len(), place - self.circle) } else { (0, place) };
        let start = self.before[place >> self.shift];
        turned + start + self.marks[start..].iter().take_while(|&&mark| mark < place).count()
    }
}

/// The regions that meet a set.
#[derive(Debug, Clone, Default)]
pub struct ShiftedSet {
    /// As they lie.
    pub observed: usize,
    /// Over the shifts, counting the true place as one so that a count above zero has a chance.
    pub mean: f64,
    /// Over the shifts.
    pub variance: f64,
    /// The regions for each target that is hit.
    pub regions_per_hit: f64,
}

/// Regions and targets on a line of loci that is closed to a circle.
pub struct Hits<'a> {
    /// Each region's first locus and its last.
    ends: [Marks; 2],
    targets: &'a [Vec<Range<usize>>],
    sets: &'a [TargetSet],
    /// Whether a target counts only its first region, as a gene does.
    counts_once: bool,
}

impl<'a> Hits<'a> {
    /// The `regions` are disjoint and in order, as is each target's ranges.
    pub fn new(
        regions: &[Range<usize>],
        loci: usize,
        targets: &'a [Vec<Range<usize>>],
        sets: &'a [TargetSet],
        counts_once: bool,
    ) -> Self {
        let marks = |end: fn(&Range<usize>) -> usize| Marks::new(regions.iter().map(end).collect(), loci);
        Self {
            ends: [marks(|region| region.start), marks(|region| region.end - 1)],
            targets,
            sets,
            counts_once,
        }
    }

    /// The regions that each target meets after a shift, by their number along two turns.
    fn met(&self, shift: usize) -> Vec<Range<usize>> {
        let [firsts, lasts] = &self.ends;
        let met = |range: &Range<usize>| lasts.count(range.start + shift)..firsts.count(range.end + shift);
        let first = |ranges: &Vec<_>| ranges.iter().map(met).find(|met| !met.is_empty()).unwrap_or(0..0);
        self.targets.iter().map(first).collect()
    }

    /// Whether each target meets a region.
    pub fn targets_hit(&self) -> Vec<bool> {
        self.met(0).iter().map(|met| !met.is_empty()).collect()
    }

    /// For each set after a shift: its regions, their square, and its targets that are hit.
    fn counts(&self, shift: usize) -> Vec<[usize; 3]> {
        let met = self.met(shift);
        let count = |set: &TargetSet| {
            let (mut regions, mut targets, mut counted) = (0, 0, 0);
            for met in set.members.iter().map(|&target| &met[target]).filter(|met| !met.is_empty()) {
                if self.counts_once {
                    (regions, counted) = (regions + usize::from(met.start + 1 != counted), met.start + 1);
                } else {
                    (regions, counted) = (regions + met.end - met.start.max(counted), met.end);
                }
                targets += 1;
            }
            // Both ends of a set that fills the circle may meet the same region.
            regions = regions.min(self.ends[0].marks.len());
            [regions, regions * regions, targets]
        };
        self.sets.iter().map(count).collect()
    }

    pub fn shifted(&self) -> Vec<ShiftedSet> {
        // Steps of the golden ratio spread evenly and follow no period of the data.
        let shift = |step: usize| {
            ((step as f64 * 0.618_033_988_749_895).fract() * self.ends[0].circle as f64) as usize
        };
        let add = |mut sums: Vec<[usize; 3]>, more: Vec<[usize; 3]>| {
            sums.as_flattened_mut().iter_mut().zip(more.as_flattened()).for_each(|(sum, more)| *sum += more);
            sums
        };
        let sums = (1..=SHIFTS).into_par_iter().map(|step| self.counts(shift(step))).reduce_with(add);
        let describe = |([observed, _, hit], sums): ([usize; 3], [usize; 3])| {
            let ([regions, squares, targets], shifts) = (sums.map(|sum| sum as f64), SHIFTS as f64);
            ShiftedSet {
                observed,
                mean: (regions + observed as f64) / (shifts + 1.0),
                variance: (squares - regions * regions / shifts) / (shifts - 1.0),
                regions_per_hit: (regions + observed as f64) / (targets + hit as f64).max(1.0),
            }
        };
        self.counts(0).into_iter().zip(sums.unwrap_or_default()).map(describe).collect()
    }
}
