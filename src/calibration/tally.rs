//! The one calibration behind every list: count the calls that null tracks make.
//!
//! A null track is the analysis repeated on relabelled samples, or simulated noise. At a threshold
//! that k observed calls pass, the estimated FDR is (null calls + 1) / (tracks + 1) / k. A null call
//! stops counting where a stronger observed call lies, so that true signal does not fill the null.
//!
//! Strengths are non-negative and binned, 256 bins to an octave. Counts are integers, so tallies
//! merge to the same result in any order.

use serde::{Deserialize, Serialize};

/// Calls weaker than this are not counted, and get a q-value of 1.
pub const WEAKEST: f32 = 0.0625;

const BINS: usize = 16 * 256;

/// The bin of a strength that is counted.
pub fn bin(strength: f32) -> Option<usize> {
    (strength >= WEAKEST).then(|| (((strength.to_bits() - WEAKEST.to_bits()) >> 15) as usize).min(BINS - 1))
}

/// Observed and null calls by strength.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    #[serde(with = "sparse")]
    observed: Vec<u64>,
    /// Null calls that start to count as the threshold falls to each bin.
    #[serde(with = "sparse")]
    entering: Vec<u64>,
    /// Null calls that stop counting as the threshold falls below each bin.
    #[serde(with = "sparse")]
    leaving: Vec<u64>,
    /// The batches of null calls, and what each bin adds to the sum of their squared sizes.
    batches: u64,
    #[serde(with = "sparse")]
    squares: Vec<u64>,
}

/// Most bins are empty, so only the others are stored.
mod sparse {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(counts: &[u64], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(counts.iter().enumerate().filter(|(_, count)| **count > 0))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<Vec<u64>, D::Error> {
        let mut counts = vec![0; super::BINS];
        for (bin, count) in Vec::<(usize, u64)>::deserialize(input)? {
            *counts.get_mut(bin).ok_or_else(|| serde::de::Error::custom("no such bin"))? = count;
        }
        Ok(counts)
    }
}

/// The null calls at one threshold.
#[derive(Debug, Clone, Copy)]
pub struct NullCount {
    /// Those that reach it, and are at least as strong as the observed call at their place.
    pub reaching: f64,
    /// Those among them at whose place no observed call reaches it.
    pub standing: f64,
    /// The variance of the first count, if they came in batches.
    pub variance: f64,
}

impl Default for Tally {
    fn default() -> Self {
        let zeros = || vec![0; BINS];
        Self { observed: zeros(), entering: zeros(), leaving: zeros(), batches: 0, squares: zeros() }
    }
}

impl Tally {
    /// Counts an observed call.
    pub fn observe(&mut self, strength: f32) {
        if let Some(bin) = bin(strength) {
            self.observed[bin] += 1;
        }
    }

    /// Counts a null call that lies where the strongest observed call has strength `observed`.
    #[inline]
    pub fn null(&mut self, strength: f32, observed: f32) {
        let covered = bin(observed);
        if let Some(bin) = bin(strength).filter(|&bin| Some(bin) >= covered) {
            self.entering[bin] += 1;
            if let Some(covered) = covered {
                self.leaving[covered] += 1;
            }
        }
    }

    /// Counts the null calls of one track in one stretch, each with the observed strength at its place.
    pub fn null_batch(&mut self, calls: &mut [(f32, f32)]) {
        calls.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let counted = calls.iter().filter(|call| bin(call.0) >= bin(call.1));
        for (earlier, &(strength, observed)) in (0..).zip(counted) {
            self.null(strength, observed);
            bin(strength).into_iter().for_each(|bin| self.squares[bin] += 2 * earlier + 1);
        }
        self.batches += 1;
    }

    /// Adds the counts of another part of the genome.
    pub fn merge(&mut self, other: &Self) {
        self.batches += other.batches;
        let pairs = [
            (&mut self.observed, &other.observed),
            (&mut self.entering, &other.entering),
            (&mut self.leaving, &other.leaving),
            (&mut self.squares, &other.squares),
        ];
        for (sums, counts) in pairs {
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
    }

    /// The null calls at the threshold of each bin.
    pub fn nulls(&self) -> Vec<NullCount> {
        let (mut reaching, mut left, mut squares) = (0.0, 0.0, 0.0);
        let count = |bin: usize| {
            (reaching, squares) = (reaching + self.entering[bin] as f64, squares + self.squares[bin] as f64);
            let variance = (squares - reaching * reaching / self.batches.max(1) as f64).max(0.0);
            let count = NullCount { reaching, standing: reaching - left, variance };
            left += self.leaving[bin] as f64;
            count
        };
        let mut counts: Vec<_> = (0..BINS).rev().map(count).collect();
        counts.reverse();
        counts
    }

    /// For each strength, the mean number of null calls that reach it, in so many tracks and the observed
    /// one. That bounds the chance of any.
    pub fn family_wise(&self, tracks: usize) -> Calibration {
        Calibration {
            q: self
                .nulls()
                .iter()
                .map(|null| ((null.reaching + 1.0) / (tracks + 1) as f64).min(1.0))
                .collect(),
        }
    }

    /// The q-value of each strength, when the calls of the `counted` tracks stand for those of all `tracks`.
    pub fn calibrate(&self, counted: usize, tracks: usize) -> Calibration {
        let weight = (tracks + 1) as f64 / (counted + 1) as f64;
        let (mut calls, mut least) = (self.observed.iter().sum::<u64>(), 1.0_f64);
        let q = self.nulls().into_iter().zip(&self.observed).map(|(null, observed)| {
            least = least.min((null.standing * weight + 1.0) / (tracks + 1) as f64 / calls as f64);
            calls -= observed;
            least
        });
        Calibration { q: q.collect() }
    }
}

/// The least estimated FDR of any list that holds a call of a given strength.
#[derive(Debug, Clone)]
pub struct Calibration {
    q: Vec<f64>,
}

impl Calibration {
    /// The q-value of an observed call.
    pub fn q(&self, strength: f32) -> f64 {
        bin(strength).map_or(1.0, |bin| self.q[bin])
    }

    /// The least strength whose q-value is at most `level`, if any is.
    pub fn threshold(&self, level: f64) -> Option<f32> {
        let bin = self.q.iter().position(|&q| q <= level)?;
        Some(f32::from_bits(WEAKEST.to_bits() + ((bin as u32) << 15)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_null_call_counts_until_a_stronger_observed_call_covers_it() {
        let mut tally = Tally::default();
        for strength in [8.0, 6.0, 4.0] {
            tally.observe(strength);
        }
        (0..5).for_each(|_| tally.null(9.0, 8.0));
        (0..8).for_each(|_| tally.null(5.0, 0.0));
        let calibration = tally.calibrate(9, 9);
        assert_eq!(calibration.q(8.0), 1.0 / 10.0 / 2.0);
        assert_eq!(calibration.q(4.0), 9.0 / 10.0 / 3.0);
        assert_eq!(calibration.q(0.0), 1.0);
    }
}
