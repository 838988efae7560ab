//! Two options of the published model that set coefficients to zero (Morris and Carroll 2006;
//! Morris et al. 2011).

use serde::{Deserialize, Serialize};

/// The spike-and-slab prior of one level: an effect is zero, or else normal.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Slab {
    /// The chance that it is not zero.
    pub share: f64,
    /// Its variance then, over the sampling variance.
    pub ratio: f64,
}

impl Slab {
    /// Empirical Bayes by EM, from each estimate over its standard error.
    pub fn fit(scores: &[f32]) -> Self {
        let mut slab = Self { share: 0.2, ratio: 4.0 };
        for _ in 0..300 {
            let (mut included, mut squares) = (1e-9, 0.0);
            for &score in scores {
                let inclusion = slab.inclusion(f64::from(score));
                included += inclusion;
                squares += inclusion * f64::from(score * score);
            }
            let share = (included / scores.len().max(1) as f64).clamp(1e-6, 1.0 - 1e-6);
            let last =
                std::mem::replace(&mut slab, Self { share, ratio: (squares / included - 1.0).max(0.0) });
            if (slab.share - last.share).abs() < 1e-4 * last.share
                && (slab.ratio - last.ratio).abs() < 1e-4 * (1.0 + last.ratio)
            {
                break;
            }
        }
        slab
    }

    fn inclusion(&self, score: f64) -> f64 {
        let evidence = libm::exp(-0.5 * score * score * self.ratio / (1.0 + self.ratio));
        self.share / (self.share + (1.0 - self.share) * (1.0 + self.ratio).sqrt() * evidence)
    }

    /// The chance that the effect is not zero, and the factor on its estimate and variance if so.
    pub(super) fn posterior(&self, score: f32) -> (f32, f32) {
        (self.inclusion(f64::from(score)) as f32, (self.ratio / (1.0 + self.ratio)) as f32)
    }
}

/// Joint compression: a coefficient stays if it holds enough of any one sample's energy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compression {
    /// Each sample's sum of squares.
    energies: Vec<f32>,
    /// The least share of a sample's energy that keeps a coefficient.
    threshold: f32,
    /// The share of the coefficients that stay.
    pub kept: f64,
}

impl Compression {
    /// The highest threshold that leaves every sample `share` of its energy. Each coefficient has a
    /// value for each sample.
    pub fn fit(coefficients: &[Vec<f32>], share: f64) -> Self {
        let energy = |sample: usize| {
            coefficients.iter().map(|values| f64::from(values[sample] * values[sample])).sum::<f64>()
        };
        let mut lacking: Vec<f64> = (0..coefficients[0].len()).map(energy).collect();
        let mut compression = Self {
            energies: lacking.iter().map(|&energy| (energy as f32).max(1e-20)).collect(),
            threshold: 0.0,
            kept: 0.0,
        };
        lacking.iter_mut().for_each(|energy| *energy *= share);
        let mut ranked: Vec<_> =
            coefficients.iter().map(|values| (compression.score(values.iter().copied()), values)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (rank, (score, values)) in ranked.into_iter().enumerate() {
            lacking.iter_mut().zip(values).for_each(|(energy, value)| *energy -= f64::from(value * value));
            (compression.threshold, compression.kept) =
                (score, (rank + 1) as f64 / coefficients.len() as f64);
            if lacking.iter().all(|&energy| energy <= 0.0) {
                break;
            }
        }
        compression
    }

    fn score(&self, values: impl Iterator<Item = f32>) -> f32 {
        values.zip(&self.energies).map(|(value, energy)| value * value / energy).fold(0.0, f32::max)
    }

    pub(super) fn keeps(&self, values: impl Iterator<Item = f32>) -> bool {
        self.score(values) >= self.threshold
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn em_recovers_the_spike_and_the_slab() {
        let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
        let scores: Vec<f32> = (0..20_000)
            .map(|index| random.sample::<f32, _>(StandardNormal) * if index % 10 == 0 { 5.0 } else { 1.0 })
            .collect();
        let slab = Slab::fit(&scores);
        assert!((slab.share - 0.1).abs() < 0.01 && (slab.ratio - 24.0).abs() < 3.0, "{slab:?}");
    }

    #[test]
    fn compression_keeps_what_any_sample_needs() {
        let coefficients = [vec![9.0, 0.1], vec![0.1, 0.1], vec![0.1, 2.0], vec![1.0, 0.0]];
        let kept = |share| {
            let compression = Compression::fit(&coefficients, share);
            coefficients.each_ref().map(|values| compression.keeps(values.iter().copied()))
        };
        assert_eq!(kept(0.95), [true, false, true, false]);
        assert_eq!(kept(0.99), [true, false, true, true]);
    }
}
