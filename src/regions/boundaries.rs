//! The extent of the called regions: their edges, and the broad blocks that many of them make up.

use std::ops::Range;

use super::candidates::Region;
use crate::error::Result;
use crate::regions::scan::WIDEST;

/// A region takes in loci that show, on average, this share of its difference.
const EDGE_SHARE: f32 = 0.5;

/// It looks as far as its own width for them, within these limits.
const LOOK: Range<usize> = 8..256;

/// It gives up edges that show less than this share of its core's difference: a chance window that
/// joined it, or the slack of a wide one.
const SLACK_SHARE: f32 = 0.25;

/// A chain of regions is a block if it has this many more loci inside them than between.
const BLOCK: isize = 100;

/// Gives each locus's term in a window's numerator, and its weight.
pub type Terms<'a> = &'a mut dyn FnMut(Range<usize>) -> Result<Vec<(f32, f32)>>;

/// Trims and grows the regions with q at most `level`, joins those that then touch or form a block, and drops
/// the other candidates that they cover. A joined region keeps its best part's score, p and q.
///
/// The regions are in order. `breaks` holds the loci that no region may join to the one before, and
/// ends with the number of loci.
pub fn refine(regions: Vec<Region>, level: f64, breaks: &[usize], terms: Terms) -> Result<Vec<Region>> {
    let stretch = |locus: usize| breaks.partition_point(|&start| start <= locus);
    let (mut called, mut others): (Vec<_>, Vec<_>) =
        regions.into_iter().partition(|region| region.q <= level);
    for region in &mut called {
        let own = stretch(region.loci.start);
        trim(region, terms)?;
        grow(region, breaks[own - 1]..breaks[own], terms)?;
    }
    called.sort_by_key(|region| (region.loci.start, region.loci.end));
    let mut merged: Vec<Region> = Vec::new();
    for mut region in called {
        match merged.last_mut().filter(|last| {
            region.loci.start <= last.loci.end && stretch(region.loci.start) == stretch(last.loci.start)
        }) {
            Some(last) if last.rises == region.rises || region.loci.end <= last.loci.end => {
                absorb(last, &region)
            }
            last => {
                region.loci.start = last.map_or(region.loci.start, |last| last.loci.end);
                merged.push(region);
            }
        }
    }
    let mut called = chain_blocks(&merged, stretch);
    others.retain(|other| {
        let next = called.partition_point(|region| region.loci.end <= other.loci.start);
        called.get(next).is_none_or(|region| region.loci.start >= other.loci.end)
    });
    called.append(&mut others);
    Ok(called)
}

fn absorb(region: &mut Region, part: &Region) {
    region.loci.end = region.loci.end.max(part.loci.end);
    if part.rises == region.rises && part.score > region.score {
        (region.score, region.p, region.q) = (part.score, part.p, part.q);
    }
}

fn sums(terms: &[(f32, f32)]) -> (f32, f32) {
    terms.iter().fold((0.0, 0.0), |(roots, masses), (root, mass)| (roots + root, masses + mass))
}

/// How many of the first terms have the sums with the largest positive `gain`.
fn best_run<'a>(terms: impl Iterator<Item = &'a (f32, f32)>, gain: impl Fn(f32, f32) -> f32) -> usize {
    let (mut roots, mut masses, mut best) = (0.0, 0.0, (0.0, 0));
    for (loci, (root, mass)) in (1..).zip(terms) {
        (roots, masses) = (roots + root, masses + mass);
        if gain(roots, masses) > best.0 {
            best = (gain(roots, masses), loci);
        }
    }
    best.1
}

fn trim(region: &mut Region, terms: Terms) -> Result<()> {
    let terms = terms(region.loci.clone())?;
    let (sign, mut core) = (sums(&terms).0.signum(), 0..terms.len());
    let evidence = |root: f32, mass: f32| sign * root / mass.sqrt();
    for _ in 0..2 {
        core.start = core.end - best_run(terms[..core.end].iter().rev(), evidence);
        core.end = core.start + best_run(terms[core.start..].iter(), evidence);
    }
    let (root, mass) = sums(&terms[core.clone()]);
    let shortfall = |own_root: f32, own_mass: f32| SLACK_SHARE * own_mass - own_root * mass / root;
    region.loci.start += best_run(terms[..core.start].iter().take(WIDEST), shortfall);
    region.loci.end -= best_run(terms[core.end..].iter().rev().take(WIDEST), shortfall);
    Ok(())
}

fn grow(region: &mut Region, within: Range<usize>, terms: Terms) -> Result<()> {
    let look = region.loci.len().clamp(LOOK.start, LOOK.end);
    let near =
        region.loci.start.saturating_sub(look).max(within.start)..(region.loci.end + look).min(within.end);
    let terms = terms(near.clone())?;
    let (before, rest) = terms.split_at(region.loci.start - near.start);
    let (inside, after) = rest.split_at(region.loci.len());
    let (root, mass) = sums(inside);
    let excess = |own_root: f32, own_mass: f32| own_root * mass / root - EDGE_SHARE * own_mass;
    region.loci.start -= best_run(before.iter().rev(), excess);
    region.loci.end += best_run(after.iter(), excess);
    Ok(())
}

/// Chains regions of one sign, scoring +1 for a locus inside them and −1 for any other, and cuts
/// each chain back to its peak. A region of the other sign, such as an island that gains inside a
/// domain that loses, ends the chain and so keeps its own row.
fn chain_blocks(mut regions: &[Region], stretch: impl Fn(usize) -> usize) -> Vec<Region> {
    let mut chained = Vec::new();
    while let [first, later @ ..] = regions {
        let (mut score, mut end) = (first.loci.len() as isize, first.loci.end);
        let (mut peak, mut members) = (score, 0);
        for (count, next) in (1..).zip(later) {
            score -= (next.loci.start - end) as isize;
            if next.rises != first.rises
                || score < (peak - BLOCK).max(0)
                || stretch(next.loci.start) != stretch(first.loci.start)
            {
                break;
            }
            (score, end) = (score + next.loci.len() as isize, next.loci.end);
            if score > peak {
                (peak, members) = (score, count);
            }
        }
        let (inside, rest) = later.split_at(if peak >= BLOCK { members } else { 0 });
        let mut block = first.clone();
        inside.iter().for_each(|part| absorb(&mut block, part));
        chained.push(block);
        regions = rest;
    }
    chained
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refined(called: &[Range<usize>], breaks: &[usize], differs: Range<usize>) -> Vec<Range<usize>> {
        let regions =
            called.iter().map(|loci| Region { q: 0.01, ..Region::new(loci.clone(), 30.0, true) }).collect();
        let term = |locus: usize| {
            (f32::from(differs.contains(&locus) || called.iter().any(|loci| loci.contains(&locus))), 1.0)
        };
        refine(regions, 0.05, breaks, &mut |loci| Ok(loci.map(term).collect()))
            .unwrap()
            .into_iter()
            .map(|region| region.loci)
            .collect()
    }

    #[test]
    fn regions_grow_to_the_edges_of_the_difference_but_not_past_a_break() {
        assert_eq!(refined(&[20..24, 28..30, 60..62], &[0, 33, 100], 17..36), [17..33, 60..62]);
    }

    #[test]
    fn a_flank_with_little_of_the_difference_is_given_up() {
        for (flank, start) in [(0.1, 30), (0.3, 0)] {
            let term = |locus: usize| (if locus < 30 { -flank } else { -1.0 }, 1.0);
            let mut region = Region::new(0..45, 30.0, false);
            trim(&mut region, &mut |loci| Ok(loci.map(term).collect())).unwrap();
            assert_eq!(region.loci, start..45);
        }
    }

    #[test]
    fn many_close_regions_become_a_block() {
        let pieces: Vec<_> = (0..20).map(|piece| 70 * piece..70 * piece + 40).collect();
        assert_eq!(refined(&pieces, &[0, 700, 2000], 0..0), [0..670, 700..1370]);
        assert_eq!(refined(&pieces[..2], &[0, 2000], 0..0), pieces[..2]);
    }
}
