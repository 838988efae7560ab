//! Rounds of null labellings, fresh for each stretch of the genome.
//!
//! The tested column is freed of the other fixed effects and then shuffled, which gives the numerators of
//! Freedman and Lane (1983) without touching the data. When the distinct shuffles run out, random rotations
//! (Langsrud 2005), which assume normal noise, make up the number.

use std::collections::HashSet;

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::space::Space;
use crate::numeric::linear::{Basis, dot};
use crate::numeric::simd::ROW;

/// The null labellings in a round. With the true one they fill a row of vectors.
const ROUND: usize = ROW - 1;

/// With fewer shuffles than this, the rotations too are counted for the FDR.
const FEWEST_COUNTED: usize = 7;

/// Places times rounds that are always scanned, in at most 8 rounds, and that may be, in at most 512.
const FIRST_WORK: (usize, usize) = (1 << 16, 8);
const MOST_WORK: (usize, usize) = (1 << 21, 512);

/// Orthonormal directions in the space of units: one for each degree of freedom under test.
type Labelling = Vec<Vec<f64>>;

/// The true labelling of one test, and the ways to change it.
#[derive(Debug, Clone)]
pub struct Relabelling {
    /// The samples of each unit.
    pub units: Vec<Vec<usize>>,
    /// Where the labellings lie.
    pub space: Space,
    /// The true labelling.
    pub truth: Labelling,
    /// A coefficient on its first direction, times this, is the effect.
    pub effect_scale: f64,
    /// Whether the noise of the effect includes random effects, and not only the residual.
    pub sees_random_effects: bool,
    /// What moves and where, in words.
    pub(super) moves: String,
    /// If signs are flipped, the group that each unit flips with.
    pub(super) flip_of: Option<Vec<usize>>,
    pub(super) seed: u64,
    /// The rounds that resolve the level.
    pub(super) least_rounds: usize,
    /// Every shuffle, if they do not fill those rounds.
    pub(super) all_shuffles: Option<Vec<Labelling>>,
}

/// One round.
#[derive(Debug, Clone)]
pub struct Labellings {
    /// Its number.
    pub round: usize,
    /// The true labelling, then the shuffles, and then the rotations.
    pub directions: Vec<Labelling>,
    /// The number of shuffles.
    pub shuffles: usize,
    /// How many null labellings, from the first on, estimate a list's false calls.
    pub counted: usize,
}

impl Relabelling {
    /// Enough rounds for a third of the level to be at least one labelling's share.
    pub(super) fn at_level(self, level: f64, seed: u64) -> Self {
        let own = Self { seed, least_rounds: (3.0 / level / ROUND as f64).ceil() as usize, ..self };
        let wanted = own.least_rounds * ROUND;
        // Whether the shuffles run out is a fact of the design, so the seed has no part in it.
        let shuffles = own.distinct_shuffles(wanted + 1, &mut ChaCha8Rng::seed_from_u64(0));
        Self { all_shuffles: (shuffles.len() <= wanted).then_some(shuffles), ..own }
    }

    /// The number of shuffles, if there are so few that all are used.
    pub fn shuffles(&self) -> Option<usize> {
        self.all_shuffles.as_ref().map(Vec::len)
    }

    /// Whether rotations estimate a list's false calls too. They give one odd sample more weight than any
    /// real labelling does, so they serve only when there are hardly any shuffles. The global test always
    /// has them.
    pub fn counts_rotations(&self) -> bool {
        self.shuffles().is_some_and(|shuffles| shuffles < FEWEST_COUNTED)
    }

    /// For a scan of so many places, the rounds that it always gets and the most that it may get.
    pub fn rounds(&self, places: usize) -> (usize, usize) {
        let within = |(work, most): (usize, usize)| (work / places.max(1)).min(most);
        (self.least_rounds.max(within(FIRST_WORK)), (4 * self.least_rounds).max(within(MOST_WORK)))
    }

    /// The shuffles and the rotations in so many first rounds.
    pub fn tracks(&self, rounds: usize) -> (usize, usize) {
        let shuffles = self.shuffles().unwrap_or(rounds * ROUND);
        (shuffles, rounds * ROUND - shuffles)
    }

    /// The relabellings in words, with their numbers if the `rounds` are known.
    pub fn describe(&self, rounds: Option<usize>) -> String {
        let moves = &self.moves;
        match (self.shuffles(), rounds.map(|rounds| self.tracks(rounds))) {
            (None, None) => moves.clone(),
            (None, Some((shuffles, _))) => format!("{shuffles} {moves}"),
            (Some(shuffles), None) => format!("all {shuffles} {moves}, and random rotations"),
            (Some(_), Some((shuffles, rotations))) => {
                format!("all {shuffles} {moves} and {rotations} random rotations")
            }
        }
    }

    /// For each unit, the share of its noise that stays in its residual under the true labelling.
    pub fn residual_shares(&self) -> Vec<f64> {
        let mut shares = vec![1.0; self.units.len()];
        for stratum in self.space.strata() {
            stratum.iter().for_each(|&unit| shares[unit] -= 1.0 / stratum.len() as f64);
        }
        for axis in self.space.covariates().iter().chain(&self.truth) {
            shares.iter_mut().zip(axis).for_each(|(share, entry)| *share -= entry * entry);
        }
        shares
    }

    /// The same relabellings under a seed of their own, for estimates that the user's must not move.
    pub fn unseeded(&self) -> Self {
        Self { seed: u64::MAX, ..self.clone() }
    }

    /// A round for the stretch with this number.
    pub fn draw(&self, round: usize, stretch: usize) -> Labellings {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&self.seed.to_le_bytes());
        key[8..16].copy_from_slice(&(round as u64).to_le_bytes());
        key[16..24].copy_from_slice(&(stretch as u32 as u64).to_le_bytes());
        let (mut random, mut directions) = (ChaCha8Rng::from_seed(key), vec![self.truth.clone()]);
        match &self.all_shuffles {
            Some(all) => directions.extend(all.iter().skip(round * ROUND).take(ROUND).cloned()),
            // The last few of a small design's shuffles can be hard to find, so some may come twice.
            None => {
                while directions.len() <= ROUND {
                    directions.extend(self.distinct_shuffles(ROUND + 1 - directions.len(), &mut random));
                }
            }
        }
        let shuffles = directions.len() - 1;
        while directions.len() <= ROUND {
            let mut normals =
                || (0..self.units.len()).map(|_| random.sample(StandardNormal)).collect::<Vec<f64>>();
            let rotated = match &self.flip_of {
                Some(groups) => self.scaled(groups, &normals()),
                None => self.truth.iter().map(|_| normals()).collect(),
            };
            directions.extend(self.space.directions(&rotated));
        }
        Labellings {
            round,
            directions,
            shuffles,
            counted: if self.counts_rotations() { ROUND } else { shuffles },
        }
    }

    /// The true columns, with each group of units multiplied by its own number.
    fn scaled(&self, groups: &[usize], scales: &[f64]) -> Labelling {
        let scale = |column: &Vec<f64>| {
            column.iter().zip(groups).map(|(value, &group)| value * scales[group]).collect()
        };
        self.truth.iter().map(scale).collect()
    }

    /// Up to so many shuffles that differ from each other, and in every direction from the true labelling. One that
    /// leaves a group in place would keep all of that group's difference from the rest.
    fn distinct_shuffles(&self, wanted: usize, random: &mut ChaCha8Rng) -> Vec<Labelling> {
        let (units, strata) = (self.units.len(), self.space.strata());
        // Labellings that span the same directions hold the same share of any vector.
        let probe: Vec<f64> = (0..units).map(|_| random.random_range(-1.0..1.0)).collect();
        let mark = |own: &Labelling| {
            (own.iter().map(|axis| dot(axis, &probe).powi(2)).sum::<f64>().sqrt() * 1e8) as u64
        };
        let (mut seen, mut source) = (HashSet::from([mark(&self.truth)]), Vec::from_iter(0..units));
        let most = self.space.dimension().min(2 * self.truth.len());
        let is_apart =
            |own: &Labelling| own.len() == 1 || Basis::spanning(own.iter().chain(&self.truth)).rank() == most;
        let shuffle = |_| {
            let shuffled = if let Some(groups) = &self.flip_of {
                self.scaled(
                    groups,
                    &(0..units).map(|_| if random.random() { 1.0 } else { -1.0 }).collect::<Vec<_>>(),
                )
            } else {
                for stratum in &strata {
                    (1..stratum.len()).for_each(|at| {
                        source.swap(stratum[at], stratum[random.random_range(0..=at as u32) as usize])
                    });
                }
                self.truth.iter().map(|column| source.iter().map(|&unit| column[unit]).collect()).collect()
            };
            self.space.directions(&shuffled).filter(|new| seen.insert(mark(new)) && is_apart(new))
        };
        (0..20 * wanted.max(ROUND)).filter_map(shuffle).take(wanted).collect()
    }
}
