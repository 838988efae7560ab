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

fn bin(strength: f32) -> Option<usize> {
    (strength >= WEAKEST).then(|| (((strength.to_bits() - WEAKEST.to_bits()) >> 15) as usize).min(BINS - 1))
}

/// Observed and null calls by strength.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    observed: Vec<u64>,
    /// Null calls that start to count as the threshold falls to each bin.
    entering: Vec<u64>,
    /// Null calls that stop counting as the threshold falls below each bin.
    leaving: Vec<u64>,
}

impl Default for Tally {
    fn default() -> Self {
        Self { observed: vec![0; BINS], entering: vec![0; BINS], leaving: vec![0; BINS] }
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

    /// Adds the counts of another part of the genome.
    pub fn merge(&mut self, other: &Self) {
        let pairs = [
            (&mut self.observed, &other.observed),
            (&mut self.entering, &other.entering),
            (&mut self.leaving, &other.leaving),
        ];
        for (sums, counts) in pairs {
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
    }

    /// At some strengths from `least` up: the strength, the observed calls at least as strong, and
    /// the mean number of such null calls in `tracks` tracks.
    pub fn curve(&self, least: f32, tracks: usize) -> Vec<(f32, u64, f64)> {
        let at = |bin: usize| {
            let (observed, null): (u64, u64) =
                (self.observed[bin..].iter().sum(), self.entering[bin..].iter().sum());
            (f32::from_bits(WEAKEST.to_bits() + ((bin as u32) << 15)), observed, null as f64 / tracks as f64)
        };
        (bin(least).unwrap_or(0)..BINS)
            .step_by(16)
            .map(at)
            .take_while(|&(_, observed, null)| observed > 0 || null > 0.0)
            .collect()
    }

    /// For each strength, the share of null calls that are at least as strong. Those that lie where a
    /// stronger observed call does are left out of both counts; `places` tallies every null call by
    /// the observed strength there, and `total` is their number.
    pub fn p_values(&self, places: &Self, mut total: u64) -> Calibration {
        let (mut p, mut null, mut most) = (vec![1.0; BINS], 0, 0.0_f64);
        for bin in (0..BINS).rev() {
            null += self.entering[bin];
            most = most.max((null + 1) as f64 / (total + 1) as f64);
            p[bin] = most;
            null -= self.leaving[bin];
            total -= places.observed[bin];
        }
        Calibration { q: p }
    }

    /// The q-value of each strength, from `tracks` null tracks.
    pub fn calibrate(&self, tracks: usize) -> Calibration {
        self.calibrate_from(tracks, tracks, 0.0)
    }

    /// The same when the calls of only `counted` of the tracks were tallied, and stand for them all.
    /// Their count is raised by `caution` standard errors.
    pub fn calibrate_from(&self, counted: usize, tracks: usize, caution: f64) -> Calibration {
        let weight = (tracks + 1) as f64 / (counted + 1) as f64;
        let (mut calls, mut null) = (0, 0);
        let mut q = vec![1.0; BINS];
        for bin in (0..BINS).rev() {
            calls += self.observed[bin];
            null += self.entering[bin];
            if calls > 0 {
                let null = null as f64 + caution * (null as f64).sqrt();
                q[bin] = (null * weight + 1.0) / (tracks + 1) as f64 / calls as f64;
            }
            null -= self.leaving[bin];
        }
        let mut least = 1.0_f64;
        for q in &mut q {
            least = least.min(*q);
            *q = least;
        }
        Calibration { q }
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
        let calibration = tally.calibrate(9);
        assert_eq!(calibration.q(8.0), 1.0 / 10.0 / 2.0);
        assert_eq!(calibration.q(4.0), 9.0 / 10.0 / 3.0);
        assert_eq!(calibration.q(0.0), 1.0);
    }
}
