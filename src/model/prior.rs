//! The empirical Bayes prior for variances (Smyth 2004), with a trend in methylation and coverage.

use fearless_simd::{f32x16, prelude::*};
use serde::{Deserialize, Serialize};

use crate::numeric::distribution::{bisect, digamma, trigamma};
use crate::numeric::linear::least_squares;
use crate::numeric::simd::{self, polynomial};

/// The prior is worth at most this many degrees of freedom.
const MOST_DF: f64 = 50.0;

/// A fit uses at most this many variances, evenly spread.
const MOST_POINTS: usize = 8192;

/// A trend needs this many variances.
const FEWEST_FOR_TREND: usize = 200;

/// What a variance is expected to depend on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Trend<T> {
    /// √p − √(1 − p) for the mean methylation p.
    pub level: T,
    /// The logarithm of the samples' mean weight.
    pub cover: T,
}

impl<S: Simd> Trend<f32x16<S>> {
    /// From a mean proportion, or `None` for another signal, and a mean weight.
    #[inline(always)]
    pub fn new(proportion: Option<f32x16<S>>, weight: f32x16<S>) -> Self {
        let level = match proportion {
            Some(proportion) => proportion.max(0.0).sqrt() - (-proportion + 1.0).max(0.0).sqrt(),
            None => f32x16::splat(weight.simd, 0.0),
        };
        Self { level, cover: simd::ln(weight.max(1e-9)) }
    }
}

/// A scaled inverse χ² whose log scale is a quartic in the level plus a line in the cover.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VariancePrior {
    /// The degrees of freedom that it adds. The default, zero, leaves variances as they are.
    pub df: f32,
    level: [f32; 5],
    cover: f32,
    /// The trend is flat beyond the values that the fit saw.
    seen: [Trend<f32>; 2],
}

impl VariancePrior {
    /// Matches the moments of the log variances. Each point is a variance, its degrees of freedom
    /// and its place; one with no variation tells nothing and is left out.
    pub fn fit(points: &[(f32, f32, Trend<f32>)]) -> Self {
        Self::fit_up_to(points, MOST_DF)
    }

    /// The same, for a prior that is worth at most so many degrees of freedom.
    pub fn fit_up_to(points: &[(f32, f32, Trend<f32>)], most_df: f64) -> Self {
        let informative: Vec<_> =
            points.iter().filter(|&&(variance, df, _)| variance > 0.0 && df >= 1.0).collect();
        let points: Vec<_> =
            informative.iter().step_by(informative.len().div_ceil(MOST_POINTS).max(1)).collect();
        if points.len() < 2 {
            return Self::default();
        }
        let mut variances: Vec<f32> = points.iter().map(|point| point.0).collect();
        let least = 1e-3 * *variances.select_nth_unstable_by(points.len() / 2, f32::total_cmp).1;
        let (mut noise, mut last) = (0.0, (0.0, 0.0, 0.0));
        let mut logs = Vec::new();
        for &&&(variance, df, _) in &points {
            let half = f64::from(df) / 2.0;
            if half != last.0 {
                last = (half, libm::log(half) - digamma(half), trigamma(half));
            }
            logs.push(libm::log(f64::from(variance.max(least))) + last.1);
            noise += last.2 / points.len() as f64;
        }
        let power = |power: usize| {
            points.iter().map(|point| (0..power).map(|_| f64::from(point.2.level)).product()).collect()
        };
        let mut columns: Vec<Vec<f64>> = (0..5)
            .map(power)
            .chain([points.iter().map(|point| f64::from(point.2.cover)).collect()])
            .collect();
        columns.truncate(if points.len() < FEWEST_FOR_TREND { 1 } else { 6 });
        let mut trend = least_squares(&columns, &logs);
        for (column, coefficient) in columns.iter().zip(&trend) {
            crate::numeric::linear::add_scaled(&mut logs, -coefficient, column);
        }
        let spread = crate::numeric::linear::dot(&logs, &logs) / (points.len() - 1) as f64 - noise;
        let half = bisect(0.05, most_df.min(points.len() as f64) / 2.0, |half| trigamma(half) < spread);
        trend[0] += digamma(half) - libm::log(half);
        trend.resize(6, 0.0);
        let extreme = |pick: fn(f32, f32) -> f32| {
            let both = |a: Trend<f32>, b: Trend<f32>| Trend {
                level: pick(a.level, b.level),
                cover: pick(a.cover, b.cover),
            };
            points.iter().map(|point| point.2).reduce(both).unwrap_or_default()
        };
        Self {
            df: 2.0 * half as f32,
            level: std::array::from_fn(|power| trend[power] as f32),
            cover: trend[5] as f32,
            seen: [extreme(f32::min), extreme(f32::max)],
        }
    }

    /// The sum of squares that the prior adds.
    #[inline(always)]
    pub fn squares<S: Simd>(&self, at: Trend<f32x16<S>>) -> f32x16<S> {
        let [low, high] = self.seen;
        let (level, cover) =
            (at.level.max(low.level).min(high.level), at.cover.max(low.cover).min(high.cover));
        simd::exp(polynomial(level, self.level) + cover * self.cover) * self.df
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use rand::prelude::*;
    use rand_distr::ChiSquared;

    use super::*;

    #[test]
    fn recovers_the_prior_that_made_the_variances() {
        let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
        let mut share = |df: f32| random.sample(ChiSquared::new(df).unwrap()) / df;
        let at = |index: usize| Trend { level: index as f32 / 4000.0 - 1.0, cover: 0.0 };
        let points: Vec<_> = (0..8000)
            .map(|index| (0.3 * at(index).level.exp() / share(6.0) * share(4.0), 4.0, at(index)))
            .collect();
        let prior = VariancePrior::fit(&points);
        assert!((prior.df - 6.0).abs() < 0.7, "{}", prior.df);
        let squares = dispatch!(simd::level(), simd => prior.squares(Trend { level: f32x16::splat(simd, 0.5), cover: f32x16::splat(simd, 0.0) })[0]);
        assert!((squares / prior.df / (0.3 * 0.5_f32.exp()) - 1.0).abs() < 0.06);
    }
}
