//! The null density, and Efron's (2004) estimate of it from the central z-scores.

use std::f64::consts::{PI, SQRT_2};

use serde::{Deserialize, Serialize};

/// The half-width of the centre, in robust standard deviations.
const CENTRE: f64 = 1.5;
/// The interquartile range of the standard normal.
const NORMAL_IQR: f64 = 1.349;
/// The fewest loci from which a null is estimated.
const FEWEST_LOCI: usize = 200;

/// A normal density.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Normal {
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub sd: f64,
}

impl Normal {
    /// The standard normal.
    pub const STANDARD: Self = Self { mean: 0.0, sd: 1.0 };

    /// The distance of `z` from the mean, in standard deviations.
    pub fn standardise(&self, z: f64) -> f64 {
        (z - self.mean) / self.sd
    }

    /// The density at `z`.
    pub fn density(&self, z: f64) -> f64 {
        let score = self.standardise(z);
        libm::exp(-0.5 * score * score) / (self.sd * (2.0 * PI).sqrt())
    }

    /// The truncated normal of greatest likelihood for the central values of `z`, none of which is
    /// NaN. It is the standard normal when they are too few or mostly equal.
    pub fn from_centre(z: &mut [f32]) -> Self {
        let [low, median, high] = quartiles(z);
        let start = Self { mean: median, sd: (high - low) / NORMAL_IQR };
        if z.len() < FEWEST_LOCI || !(start.sd > 1e-6 && start.sd.is_finite()) {
            return Self::STANDARD;
        }
        // The second window is centred on the first estimate, which non-null loci have moved less.
        start.refit(z).refit(z)
    }

    /// Matches the moments within this normal's centre, which maximises the truncated likelihood.
    fn refit(self, z: &[f32]) -> Self {
        let scores = z.iter().map(|&z| self.standardise(f64::from(z))).filter(|u| u.abs() <= CENTRE);
        let (count, sum, squares) = scores.fold((0.0, 0.0, 0.0), |(n, s, q), u| (n + 1.0, s + u, q + u * u));
        if count < 2.0 {
            return self;
        }
        let (mean, variance) = (sum / count, (squares / count - sum * sum / (count * count)).max(0.0));
        let mut fit = Self::STANDARD;
        for _ in 0..200 {
            let (a, b) = (fit.standardise(-CENTRE), fit.standardise(CENTRE));
            let mass = (libm::erf(b / SQRT_2) - libm::erf(a / SQRT_2)) / 2.0;
            let (at_a, at_b) = (Self::STANDARD.density(a) / mass, Self::STANDARD.density(b) / mass);
            let shift = at_a - at_b;
            let expected = fit.sd * fit.sd * (1.0 + a * at_a - b * at_b - shift * shift);
            fit.mean = (mean - fit.sd * shift).clamp(-1.0, 1.0);
            fit.sd = (fit.sd * (variance / expected).sqrt()).clamp(0.5, 2.0);
        }
        Self { mean: self.mean + self.sd * fit.mean, sd: self.sd * fit.sd }
    }
}

/// The three quartiles of `values`, which are reordered. They are 0 when there are no values.
pub fn quartiles(values: &mut [f32]) -> [f64; 3] {
    let count = values.len();
    [1, 2, 3].map(|quarter| match count {
        0 => 0.0,
        _ => f64::from(*values.select_nth_unstable_by(count * quarter / 4, f32::total_cmp).1),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use statrs::distribution::ContinuousCDF;

    #[test]
    fn the_centre_gives_the_null_despite_a_tenth_of_signal() {
        let truth = statrs::distribution::Normal::new(0.4, 1.3).unwrap();
        let mut z: Vec<f32> = (1..9000).map(|i| truth.inverse_cdf(f64::from(i) / 9000.0) as f32).collect();
        z.extend([7.0; 1000]);
        let null = Normal::from_centre(&mut z);
        assert!((null.mean - 0.4).abs() < 0.01 && (null.sd - 1.3).abs() < 0.01, "{null:?}");
        assert_eq!(Normal::from_centre(&mut [2.0; 500]), Normal::STANDARD);
    }
}
