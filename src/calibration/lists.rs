//! From a locus's statistics to its place in the three lists of loci.

use super::bands::Bands;
use super::step_up::{self, QValues};
use super::tally::Calibration;

/// A locus with a larger LIS is never flagged.
pub const LARGEST_LIS: f32 = 0.8;

/// The strength under which a LIS is calibrated.
pub fn lis_strength(lis: f32) -> f32 {
    if lis < LARGEST_LIS { -libm::logf(lis) } else { 0.0 }
}

/// The one rule for a calibrated q-value: the largest of the model's own estimate of the FDR, the null
/// tracks' estimate, and the p-value of the test that nothing differs.
pub fn q_value(own: f64, by_null_tracks: f64, global_p: f64) -> f64 {
    own.max(by_null_tracks).max(global_p)
}

/// Turns a count among this many draws into a probability.
#[derive(Debug, Clone, Copy)]
pub struct DrawCounts(pub usize);

impl DrawCounts {
    /// The chance that a locus differs by δ.
    pub fn beyond(self, count: u16) -> f64 {
        f64::from(count) / self.0 as f64
    }

    /// The chance that it does not.
    pub fn within(self, count: u16) -> f32 {
        (self.0 - usize::from(count)) as f32 / self.0 as f32
    }
}

/// What the relabellings say of the lists of loci.
#[derive(Debug, Clone)]
pub struct Relabelled {
    /// Of SimBaS, by the size of z.
    pub family_wise: Calibration,
    /// Of the Bayesian FDR.
    pub beyond_delta: Calibration,
    /// Of LIS.
    pub lis: Calibration,
    /// The least q-value, from the global test.
    pub floor: f64,
}

/// The genome-wide rankings of the loci.
#[derive(Debug, Clone)]
pub struct LocusLists {
    /// The bands, which give SimBaS.
    pub bands: Bands,
    /// The published ranking of LIS.
    pub lis: QValues,
    /// None if the lists are not calibrated.
    pub relabelled: Option<Relabelled>,
}

impl LocusLists {
    /// A locus's q-value in the list by LIS. Two estimates add up: the relabellings see whole false
    /// stretches, and only the HMM sees the false loci at the edges of true ones.
    pub fn lis_q(&self, lis: f32) -> f64 {
        let own = self.lis.q(step_up::round(lis));
        let with =
            |null: &Relabelled| q_value(own, (own + null.lis.q(lis_strength(lis))).min(1.0), null.floor);
        self.relabelled.as_ref().map_or(own, with)
    }

    /// Calibrates the bands' SimBaS, given the size of each locus's z.
    pub fn calibrate_simbas(&self, simbas: &mut [f64], sizes: &[f32]) {
        if let Some(null) = &self.relabelled {
            for (simbas, &size) in simbas.iter_mut().zip(sizes) {
                *simbas = q_value(*simbas, null.family_wise.q(size), null.floor);
            }
        }
    }

    /// Calibrates the published q-values of the Bayesian FDR, given each locus's strength.
    pub fn calibrate_bfdr(&self, q_values: &mut [f64], strengths: &[f32]) {
        if let Some(null) = &self.relabelled {
            for (q, &strength) in q_values.iter_mut().zip(strengths) {
                *q = q_value(*q, null.beyond_delta.q(strength), null.floor);
            }
        }
    }
}
