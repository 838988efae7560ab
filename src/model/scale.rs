//! The scale on which proportions are modelled, and the way back to differences of proportions.

use std::f32::consts::FRAC_PI_2;

use fearless_simd::{f32x16, prelude::*};
use serde::{Deserialize, Serialize};

use crate::numeric::simd::{self, polynomial};

/// The logit scale keeps proportions this far from 0 and 1.
const LOGIT_MARGIN: f32 = 0.001;

/// A transformation of proportions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scale {
    /// The values as they are
    Identity,
    /// arcsin(2p − 1)
    Arcsine,
    /// ln(p / (1 − p)), with p kept within [0.001, 0.999]
    Logit,
}

impl Scale {
    /// Proportions on this scale.
    #[inline(always)]
    pub fn apply<S: Simd>(self, value: f32x16<S>) -> f32x16<S> {
        match self {
            Self::Identity => value,
            Self::Arcsine => {
                // Abramowitz and Stegun 4.4.46.
                let series = [
                    FRAC_PI_2,
                    -0.214_598_8,
                    0.088_978_99,
                    -0.050_174_303,
                    0.030_891_88,
                    -0.017_088_126,
                    0.006_670_09,
                    -0.001_262_491_1,
                ];
                let edge = (value.min(-value + 1.0) * 2.0).max(0.0);
                (-(edge.sqrt() * polynomial(-edge + 1.0, series)) + FRAC_PI_2).copysign(value - 0.5)
            }
            Self::Logit => {
                let value = value.max(LOGIT_MARGIN).min(1.0 - LOGIT_MARGIN);
                simd::ln(value / (-value + 1.0))
            }
        }
    }

    /// The inverse of [`Self::apply`].
    #[inline(always)]
    pub fn invert<S: Simd>(self, value: f32x16<S>) -> f32x16<S> {
        match self {
            Self::Identity => value,
            Self::Arcsine => simd::sin(value.max(-FRAC_PI_2).min(FRAC_PI_2)) * 0.5 + 0.5,
            Self::Logit => f32x16::splat(value.simd, 1.0) / (simd::exp(-value) + 1.0),
        }
    }

    /// The difference of proportions between two values `gap` apart about `midpoint`.
    #[inline(always)]
    pub fn difference<S: Simd>(self, midpoint: f32x16<S>, gap: f32x16<S>) -> f32x16<S> {
        if self == Self::Identity {
            gap
        } else {
            self.invert(midpoint + gap * 0.5) - self.invert(midpoint - gap * 0.5)
        }
    }

    /// The gap at which [`Self::difference`] equals `difference`; infinite if it never does.
    pub fn gap(self, midpoint: f32, difference: f32) -> f32 {
        let size = difference.abs();
        let gap = match self {
            Self::Identity => size,
            _ if size >= 1.0 => f32::INFINITY,
            Self::Arcsine => match libm::cosf(midpoint.abs().min(FRAC_PI_2)) {
                cos if size < cos * cos => 2.0 * libm::asinf(size / cos),
                _ => 2.0 * (midpoint.abs() - libm::asinf(1.0 - 2.0 * size)),
            },
            Self::Logit => {
                let half = size * libm::coshf(midpoint);
                2.0 * libm::logf((half + (half * half + 1.0 - size * size).sqrt()) / (1.0 - size))
            }
        };
        gap.copysign(difference)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

    #[test]
    fn scales_match_their_formulas_and_gaps_invert_differences() {
        dispatch!(simd::level(), simd => for percent in 1..100 {
            let proportion = percent as f32 / 100.0;
            let formulas = [(Scale::Arcsine, (2.0 * proportion - 1.0).asin()), (Scale::Logit, (proportion / (1.0 - proportion)).ln())];
            for (scale, expected) in formulas {
                let midpoint = scale.apply(f32x16::splat(simd, proportion));
                assert!((midpoint[0] - expected).abs() < 2e-6);
                assert!((scale.invert(midpoint)[0] - proportion).abs() < 1e-5);
                for difference in [-0.6, -0.05, 0.01, 0.3] {
                    let gap = f32x16::splat(simd, scale.gap(expected, difference));
                    assert!((scale.difference(midpoint, gap)[0] - difference).abs() < 2e-5);
                }
            }
        });
    }
}
