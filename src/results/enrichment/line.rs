//! Some of a genome's tested loci, laid end to end.

use std::ops::Range;

/// Sorts ranges, joins those that overlap, and drops the empty ones. Those that only touch stay apart.
pub fn disjoint(ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    ranges
}

/// The loci of a background, numbered from zero.
pub struct LocusLine {
    ranges: Vec<Range<usize>>,
    /// The loci before each range, and in all.
    before: Vec<usize>,
}

impl LocusLine {
    pub fn new(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        let (ranges, mut before) = (disjoint(ranges), vec![0]);
        ranges.iter().for_each(|range| before.push(before[before.len() - 1] + range.len()));
        Self { ranges, before }
    }

    /// Its loci that also lie in some ranges.
    pub fn within(&self, others: Vec<Range<usize>>) -> Self {
        Self::new(disjoint(others).into_iter().flat_map(|other| {
            let own = &self.ranges[self.ranges.partition_point(|own| own.end <= other.start)..];
            let own = own.iter().take_while(move |own| own.start < other.end);
            own.map(move |own| own.start.max(other.start)..own.end.min(other.end))
        }))
    }

    pub fn loci(&self) -> usize {
        self.before[self.ranges.len()]
    }

    /// The parts of these ranges of the genome that lie on the line, in its numbers.
    pub fn project(&self, ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
        let number = |locus: usize| {
            let next = self.ranges.partition_point(|own| own.end <= locus);
            self.before[next] + self.ranges.get(next).map_or(0, |own| locus.saturating_sub(own.start))
        };
        disjoint(ranges.map(|range| number(range.start)..number(range.end)))
    }
}
