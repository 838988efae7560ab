//! The correlation of null z-scores, estimated from the central ones.
//!
//! A null z-score is taken to be a smooth part, which is autoregressive from locus to locus, plus
//! independent noise. Neighbours give the correlation at each distance, and loci a few steps apart
//! tell how much of the variance is smooth.

use serde::{Deserialize, Serialize};

use crate::hmm::{Chain, Normal};
use crate::numeric::distribution::bisect;

/// Pairs count only if both standardised scores are within this of zero, where few are non-null.
const CENTRE: f64 = 1.5;
/// The most bands of distance, and the fewest pairs in one.
const MOST_BANDS: usize = 16;
const BAND_PAIRS: usize = 1500;
/// Fewer pairs than this in all say nothing, and the correlation is taken to be zero.
const FEWEST_PAIRS: usize = 20;
/// The farthest pair, in steps, that informs the smooth share.
const FARTHEST: usize = 4;
const STRONGEST: f64 = 0.98;

/// Neighbours within a range of distances.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Band {
    /// The least distance. The band ends where the next begins.
    pub from: u32,
    /// The correlation of their z-scores, never negative.
    pub correlation: f64,
}

/// The fitted model of null z-scores.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Correlation {
    /// In order of distance, starting from 0.
    pub bands: Vec<Band>,
    /// The smooth part's share of the variance: 1 for a plain autoregression.
    pub smooth_share: f64,
}

/// Sums over pairs of central scores.
#[derive(Debug, Default)]
struct Moments {
    weight: f64,
    sum: f64,
    squares: f64,
    products: f64,
}

impl Moments {
    fn add(&mut self, weight: f64, [x, y]: [f64; 2]) {
        self.weight += weight;
        self.sum += weight * (x + y) / 2.0;
        self.squares += weight * (x * x + y * y) / 2.0;
        self.products += weight * x * y;
    }

    fn truncated_correlation(&self) -> f64 {
        let centre = self.sum * self.sum / self.weight;
        (self.products - centre) / (self.squares - centre)
    }

    /// The correlation of standard normals whose central pairs look like these.
    fn correlation(&self) -> f64 {
        let observed = self.truncated_correlation();
        if self.weight < FEWEST_PAIRS as f64 || observed.is_nan() || observed <= 0.0 {
            return 0.0;
        }
        bisect(0.0, STRONGEST, |correlation| within_centre(correlation) > observed)
    }
}

/// The correlation that two standard normals show within the centre, by the midpoint rule.
fn within_centre(correlation: f64) -> f64 {
    const NODES: u32 = 32;
    let node = |index: u32| CENTRE * (f64::from(2 * index + 1) / f64::from(NODES) - 1.0);
    let mut moments = Moments::default();
    for [x, y] in (0..NODES * NODES).map(|cell| [node(cell / NODES), node(cell % NODES)]) {
        let exponent = (x * x - 2.0 * correlation * x * y + y * y) / (1.0 - correlation * correlation);
        moments.add(libm::exp(-exponent / 2.0), [x, y]);
    }
    moments.truncated_correlation()
}

/// The standardised scores of two loci, if both are central.
fn central(chain: &Chain, null: &Normal, loci: [usize; 2]) -> Option<[f64; 2]> {
    let pair = loci.map(|locus| null.standardise(f64::from(chain.z[locus])));
    pair.iter().all(|score| score.abs() <= CENTRE).then_some(pair)
}

impl Correlation {
    /// Estimates the model from chains, each with its null density.
    pub fn estimate(chains: &[(Chain, Normal)]) -> Self {
        let mut neighbours: Vec<(u32, [f32; 2])> = Vec::new();
        for (chain, null) in chains {
            neighbours.extend((1..chain.z.len()).filter_map(|locus| {
                let pair = central(chain, null, [locus - 1, locus])?;
                Some((chain.positions[locus] - chain.positions[locus - 1], pair.map(|score| score as f32)))
            }));
        }
        neighbours.sort_by_key(|pair| pair.0);
        let least = BAND_PAIRS.max(neighbours.len() / MOST_BANDS);
        let (mut bands, mut moments, mut from) = (Vec::new(), Moments::default(), 0);
        let mut left = neighbours.len();
        for tied in neighbours.chunk_by(|a, b| a.0 == b.0) {
            if moments.weight >= least as f64 && left >= least {
                bands.push(Band { from, correlation: std::mem::take(&mut moments).correlation() });
                from = tied[0].0;
            }
            tied.iter().for_each(|(_, pair)| moments.add(1.0, pair.map(f64::from)));
            left -= tied.len();
        }
        bands.push(Band { from, correlation: moments.correlation() });
        let mut model = Self { bands, smooth_share: 1.0 };
        model.smooth_share = model.fit_smooth_share(chains);
        model
    }

    /// The correlation of neighbours this far apart.
    pub fn at(&self, distance: u32) -> f64 {
        self.bands[self.bands.partition_point(|band| band.from <= distance) - 1].correlation
    }

    /// With a smooth share w, loci k steps apart have the product of their steps' correlations over
    /// wᵏ⁻¹. This matches the sum of those for 2 to 4 steps to what is observed.
    fn fit_smooth_share(&self, chains: &[(Chain, Normal)]) -> f64 {
        let mut lags: [(Moments, f64); FARTHEST - 1] = Default::default();
        for (chain, null) in chains {
            let steps: Vec<f64> = chain.positions.windows(2).map(|pair| self.at(pair[1] - pair[0])).collect();
            for (lag, (moments, products)) in (2..).zip(&mut lags) {
                for (locus, between) in steps.windows(lag).enumerate() {
                    if let Some(pair) = central(chain, null, [locus, locus + lag]) {
                        moments.add(1.0, pair);
                        *products += between.iter().product::<f64>();
                    }
                }
            }
        }
        let observed: f64 = lags.iter().map(|(moments, _)| moments.correlation()).sum();
        let expected = |share: f64| {
            lags.iter()
                .rev()
                .fold(0.0, |sum, (moments, products)| (sum + products / moments.weight.max(1.0)) / share)
        };
        let least = self.bands.iter().map(|band| band.correlation).fold(0.0, f64::max);
        bisect(least, 1.0, |share| expected(share) < observed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncation_shows_a_half_as_a_third() {
        assert!((within_centre(0.5) - 0.32).abs() < 0.01);
    }
}
