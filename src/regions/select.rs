//! From one labelling's overlapping windows to disjoint candidates, for focal regions and blocks alike.
//!
//! A place is a locus, or a bin of loci. The best window is moved to its edges and takes its places. Each
//! weaker window then adds its evidence to the strongest candidate that it overlaps, or starts another.

use std::ops::Range;

use super::constants::{EDGE_SHARE, LOOK};
use super::planes::Planes;

const FREE: u32 = u32::MAX;

/// A window that scores enough. Hits sort the best first, then the leftmost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Hit {
    rank: u64,
    end: u32,
    /// The track that it is on.
    pub track: u32,
}

impl Hit {
    #[inline(always)]
    pub fn new(score: f32, places: Range<usize>, track: usize) -> Self {
        Self {
            rank: u64::from(!score.to_bits()) << 32 | places.start as u64,
            end: places.end as u32,
            track: track as u32,
        }
    }

    pub fn score(&self) -> f32 {
        f32::from_bits(!(self.rank >> 32) as u32)
    }

    pub fn places(&self) -> Range<usize> {
        self.rank as u32 as usize..self.end as usize
    }
}

/// A labelling's coefficients at each place, and the places' weights.
#[derive(Clone)]
pub(super) struct Track<'a> {
    pub roots: &'a Planes,
    /// A row for each tested direction.
    pub rows: Range<usize>,
    pub weights: &'a [f32],
}

impl Track<'_> {
    /// Appends the unit vector along the sum of these places' coefficients, and returns the sum's length.
    pub fn direction(&self, places: Range<usize>, direction: &mut Vec<f32>) -> f32 {
        let start = direction.len();
        direction
            .extend(self.rows.clone().map(|row| self.roots.row(row)[places.clone()].iter().sum::<f32>()));
        let length = direction[start..].iter().map(|sum| sum * sum).sum::<f32>().sqrt();
        direction[start..].iter_mut().for_each(|sum| *sum /= length.max(1e-30));
        length
    }

    /// A place's coefficient along a direction.
    #[inline(always)]
    pub fn along(&self, direction: &[f32], place: usize) -> f32 {
        self.rows.clone().zip(direction).map(|(row, share)| self.roots.row(row)[place] * share).sum()
    }
}

/// Where candidates may lie.
pub(super) trait Ground {
    /// How often the edges are moved.
    const PASSES: usize;

    /// A candidate is split at a stretch that costs more than this share of its excess.
    const SPLIT: Option<f32> = None;

    /// The places that a hit may grow over, or none if it is to be passed over.
    fn bounds(&self, hit: &Hit) -> Option<Range<usize>>;

    /// Whether these places make a candidate.
    fn accepts(&mut self, _hit: &Hit, _places: Range<usize>, _direction: &[f32]) -> bool {
        true
    }
}

/// A labelling's candidate.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Candidate {
    pub places: Range<usize>,
    pub score: f32,
    /// Whether a stronger one of its sign lies within a place before it, and after it.
    pub joins: [bool; 2],
    /// The track that it is on.
    pub track: usize,
}

/// How many of the first terms have the largest sum. The search ends `look` terms beyond both the best
/// and the `inside` ones.
#[inline(always)]
fn best_run(terms: impl Iterator<Item = f32>, inside: usize) -> usize {
    let (mut sum, mut best, look) = (0.0, (f32::MIN, 1), inside.max(LOOK));
    for (count, term) in (1..).zip(terms) {
        sum += term;
        if sum > best.0 {
            best = (sum, count);
        } else if count >= best.1.max(inside) + look {
            break;
        }
    }
    best.1
}

/// Of the places before and after the stretch with the lowest sum, those with the higher one, if that
/// stretch costs more than a `share` of the sum of all, and both it and they are at least [`LOOK`] long.
fn better_side(places: Range<usize>, term: impl Fn(usize) -> f32, share: f32) -> Option<Range<usize>> {
    let (mut sum, mut peak) = (0.0, (0.0, places.start));
    // The sums and the places at the two ends of the worst stretch.
    let mut worst = (peak, peak);
    for place in places.clone() {
        sum += term(place);
        if sum > peak.0 {
            peak = (sum, place + 1);
        } else if peak.0 - sum > worst.0.0 - worst.1.0 {
            worst = (peak, (sum, place + 1));
        }
    }
    let ((before, start), (after, end)) = worst;
    let side = if before >= sum - after { places.start..start } else { end..places.end };
    (before - after > share * sum && side.len().min(end - start) >= LOOK).then_some(side)
}

/// Chooses candidates, with buffers that the next labelling reuses.
#[derive(Debug, Default)]
pub(super) struct Selector {
    /// Each place's candidate; the strongest has the lowest number.
    owners: Vec<u32>,
    /// Each candidate's direction, one after another.
    directions: Vec<f32>,
    /// Each one's summed likelihood ratios, over its best window's.
    pooled: Vec<f32>,
}

impl Selector {
    /// Moves the start of some places, and then their end, to where the sum of their `excess` is largest. A
    /// split leaves less `room`.
    fn edges<G: Ground>(
        &self,
        mut places: Range<usize>,
        room: &mut Range<usize>,
        excess: impl Fn(usize) -> f32 + Copy,
    ) -> Range<usize> {
        let is_free = |place: &usize| self.owners[*place] == FREE;
        let before = (room.start..places.end).rev().take_while(is_free).map(excess);
        places.start = places.end - best_run(before, places.len());
        let after = (places.start..room.end).take_while(is_free).map(excess);
        places.end = places.start + best_run(after, places.len());
        while let Some(side) = G::SPLIT.and_then(|share| better_side(places.clone(), excess, share)) {
            *room = if side.start == places.start { room.start..side.end } else { side.start..room.end };
            places = side;
        }
        places
    }

    /// Whether two candidates differ in much the same one of so many `tested` directions.
    fn are_alike(&self, one: usize, other: u32, tested: usize) -> bool {
        let [one, other] = [one, other as usize].map(|own| &self.directions[own * tested..][..tested]);
        one.iter().zip(other).map(|(a, b)| a * b).sum::<f32>() > 0.5
    }

    /// The candidates, by falling score of their best windows.
    pub fn select<G: Ground>(&mut self, hits: &mut [Hit], tracks: &[Track], mut ground: G) -> Vec<Candidate> {
        let (mut chosen, tested) = (Vec::<Candidate>::new(), tracks[0].rows.len());
        self.owners.clear();
        self.owners.resize(if hits.is_empty() { 0 } else { tracks[0].roots.loci }, FREE);
        self.pooled.clear();
        hits.sort_unstable();
        for hit in hits {
            let owner = self.owners[hit.places()].iter().fold(FREE, |best, &owner| best.min(owner)) as usize;
            if let Some(candidate) = chosen.get(owner) {
                self.pooled[owner] += libm::expf((hit.score() - candidate.score) / 2.0);
                continue;
            }
            let Some(bounds) = ground.bounds(hit) else { continue };
            let (track, mut places) = (&tracks[hit.track as usize], hit.places());
            let mut room = bounds.clone();
            for _ in 0..G::PASSES {
                self.directions.truncate(chosen.len() * tested);
                let size = track.direction(places.clone(), &mut self.directions);
                let least = EDGE_SHARE * size / track.weights[places.clone()].iter().sum::<f32>().max(1e-30);
                let (direction, earlier) = (&self.directions[chosen.len() * tested..], places.clone());
                // One direction is the usual case, and its loop is several times as fast.
                let (roots, weights) = (track.roots.row(track.rows.start), track.weights);
                places = if let [sign] = *direction {
                    self.edges::<G>(places, &mut room, |place| roots[place] * sign - least * weights[place])
                } else {
                    self.edges::<G>(places, &mut room, |at| track.along(direction, at) - least * weights[at])
                };
                if places == earlier {
                    break;
                }
            }
            if ground.accepts(hit, places.clone(), &self.directions[chosen.len() * tested..]) {
                let is_alike = |&owner: &u32| owner != FREE && self.are_alike(chosen.len(), owner, tested);
                let sides = [
                    places.start.saturating_sub(2).max(bounds.start)..places.start,
                    places.end..(places.end + 2).min(bounds.end),
                ];
                let joins = sides.map(|side| self.owners[side].iter().any(is_alike));
                self.owners[places.clone()].fill(chosen.len() as u32);
                self.pooled.push(1.0);
                chosen.push(Candidate { places, score: hit.score(), joins, track: hit.track as usize });
            }
        }
        for (index, (own, &pooled)) in chosen.iter_mut().zip(&self.pooled).enumerate() {
            own.score += 2.0 * libm::logf(pooled);
            // Nothing is joined across a candidate of another sign.
            for (joins, next) in own.joins.iter_mut().zip([own.places.start.wrapping_sub(1), own.places.end])
            {
                *joins =
                    *joins && (self.owners[next] == FREE || self.are_alike(index, self.owners[next], tested));
            }
        }
        chosen
    }
}

/// The score of the candidate at each of so many places, or zero.
pub(super) fn cover(candidates: &[Candidate], places: usize) -> Vec<f32> {
    let mut scores = vec![0.0; places];
    candidates.iter().for_each(|own| scores[own.places.clone()].fill(own.score));
    scores
}

/// Each null candidate that would make a row, with the best of the true labels' scores at its places.
pub(super) fn null_calls<'a>(
    candidates: impl Iterator<Item = &'a Candidate>,
    cover: &[f32],
) -> Vec<(f32, f32)> {
    let rows = candidates.filter(|own| own.joins == [false; 2]);
    rows.map(|own| (own.score, cover[own.places.clone()].iter().copied().fold(0.0, f32::max))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Open(Range<usize>);

    impl Ground for Open {
        const PASSES: usize = 1;

        fn bounds(&self, _: &Hit) -> Option<Range<usize>> {
            Some(self.0.clone())
        }
    }

    fn select(
        levels: &[(Range<usize>, f32)],
        hits: &[(f32, Range<usize>)],
        bounds: Range<usize>,
    ) -> Vec<Candidate> {
        let mut roots = Planes::new(1, 100);
        levels.iter().for_each(|(places, level)| roots.row_mut(0)[places.clone()].fill(*level));
        let mut hits: Vec<_> =
            hits.iter().map(|(score, places)| Hit::new(*score, places.clone(), 0)).collect();
        Selector::default().select(
            &mut hits,
            &[Track { roots: &roots, rows: 0..1, weights: &[1.0; 100] }],
            Open(bounds),
        )
    }

    #[test]
    fn a_window_moves_to_the_edges_of_the_difference_within_its_bounds() {
        assert_eq!(select(&[(17..60, -1.0)], &[(30.0, 12..36)], 0..100)[0].places, 17..60);
        assert_eq!(select(&[(17..60, -1.0)], &[(30.0, 20..24)], 19..50)[0].places, 19..50);
    }

    #[test]
    fn no_candidate_joins_across_one_of_the_other_sign() {
        let levels = [(10..20, -1.0), (20..21, 20.0), (21..23, -1.0)];
        for between in [40.0, 20.0, 8.0] {
            let chosen = select(&levels, &[(30.0, 10..18), (between, 20..21), (9.0, 21..23)], 0..100);
            assert!(chosen.len() == 3 && chosen.iter().all(|own| own.joins == [false; 2]), "{chosen:?}");
        }
    }

    #[test]
    fn weaker_windows_add_their_evidence_or_join_if_they_have_the_sign() {
        let levels = [(10..20, -0.3), (20..30, 1.0), (30..40, 0.3)];
        let chosen = select(&levels, &[(9.0, 10..18), (30.0, 20..24), (30.0, 26..30), (9.0, 32..40)], 0..100);
        let found: Vec<_> = chosen.iter().map(|own| (own.places.clone(), own.joins)).collect();
        assert_eq!(found, [(20..30, [false; 2]), (10..20, [false; 2]), (30..40, [true, false])]);
        assert!((chosen[0].score - 30.0 - 2.0 * 2_f32.ln()).abs() < 1e-5);
    }
}
