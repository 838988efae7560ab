//! LIS for one chain, in double precision.

use std::f64::consts::PI;

use super::density::{POINTS, place, score};
use super::forward_backward::{self, Odds};
use super::null::Normal;
use super::transition::Transitions;
use super::{Chain, Fit};

/// The most evidence that one locus can give, as a log ratio: about that of |z| = 28.
const STRONGEST: f64 = 400.0;

/// A [`Fit`], prepared for decoding.
#[derive(Debug, Clone)]
pub struct Decoder {
    pub(super) transitions: Transitions,
    pub(super) null: Normal,
    /// The log ratio of the densities at each point of the grid, and its rise to the next point.
    pub(super) table: Vec<[f32; 2]>,
}

impl Decoder {
    /// Tabulates the ratio of the fit's densities.
    pub fn new(fit: &Fit) -> Self {
        let ratios = fit.non_null.log_ratios();
        let at = |point: usize| ratios[point.min(POINTS - 1)] as f32;
        let table = (0..POINTS).map(|point| [at(point), at(point + 1) - at(point)]).collect();
        Self { transitions: fit.transitions.clone(), null: fit.null, table }
    }

    /// The log ratio of the non-null density to the null one at `z`, or 0 if `z` is NaN.
    pub fn evidence(&self, z: f32) -> f64 {
        if z.is_nan() {
            return 0.0;
        }
        let score = self.null.standardise(f64::from(z));
        let place = place(score);
        let [value, rise] = self.table[place as usize].map(f64::from);
        let beyond = (score * score - edge() * edge()).max(0.0) / 2.0;
        (value + rise * (place - f64::from(place as u32)) + beyond).min(STRONGEST)
    }

    /// The posterior probability that a locus is null, given only its own `z`.
    pub fn local_fdr(&self, z: f32) -> f64 {
        1.0 / (1.0 + libm::exp(self.transitions.first + self.evidence(z)))
    }

    /// The posterior probability that each locus is null. Memory is 64 bytes a locus.
    pub fn lis(&self, chain: Chain) -> Vec<f64> {
        self.smooth(chain, |z| self.evidence(z)).0.into_iter().map(Odds::lis).collect()
    }

    /// The log-likelihood of a chain, with scores limited to the grid as they are in the fit.
    pub(super) fn log_likelihood(&self, chain: Chain) -> f64 {
        let reach = edge() * self.null.sd;
        let limit = |z: f32| z.clamp((self.null.mean - reach) as f32, (self.null.mean + reach) as f32);
        let constant = libm::log(self.null.sd * (2.0 * PI).sqrt());
        let scores = chain.z.iter().filter(|z| !z.is_nan()).map(|&z| self.null.standardise(limit(z).into()));
        let null: f64 = scores.map(|score| -0.5 * score * score - constant).sum();
        null + self.smooth(chain, |z| self.evidence(limit(z))).1
    }

    fn smooth(&self, chain: Chain, evidence: impl Fn(f32) -> f64) -> (Vec<Odds>, f64) {
        let step = |(locus, &z)| {
            (self.transitions.matrix(chain.positions, chain.covariates, locus), libm::exp(evidence(z)))
        };
        let steps: Vec<_> = chain.z.iter().enumerate().map(step).collect();
        let mut odds = vec![Odds::default(); steps.len()];
        let log_ratio = forward_backward::smooth(&mut odds, |locus| steps[locus]);
        (odds, log_ratio)
    }
}

/// The largest score of the grid.
fn edge() -> f64 {
    score(POINTS - 1)
}
