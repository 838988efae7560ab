//! From a locus's statistics to its place in the three lists of loci.

use std::ops::Range;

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

/// A candidate region's loci, the chance that a relabelling has any as strong, and its q-value.
pub type Surrounding = (Range<usize>, f64, f64);

/// What the relabellings say of single loci, under a posterior that smooths nothing.
#[derive(Debug, Clone)]
pub struct OwnSupport {
    /// The calibration of the size of z.
    pub family_wise: Calibration,
    /// That of its excess over δ.
    pub beyond_delta: Calibration,
}

/// What the relabellings say of the lists of loci. Whatever rests on a locus's neighbours must be confirmed by a
/// region that holds it, whose test allows for the noise that they share.
#[derive(Debug, Clone)]
pub struct Relabelled {
    /// The candidates of each kind, in genome order.
    pub regions: Vec<Vec<Surrounding>>,
    /// What confirms SimBaS and the Bayesian FDR, if the regions do not.
    pub own: Option<OwnSupport>,
    /// The calibration of LIS.
    pub lis: Calibration,
    /// The least q-value, from the global test.
    pub floor: f64,
}

impl Relabelled {
    /// For each of some loci, the least chance and q-value of a region that holds it.
    fn surroundings(&self, loci: Range<usize>) -> Vec<(f64, f64)> {
        let mut support = vec![(1.0_f64, 1.0_f64); loci.len()];
        for list in &self.regions {
            let later = &list[list.partition_point(|own| own.0.end <= loci.start)..];
            for (inside, any, q) in later.iter().take_while(|own| own.0.start < loci.end) {
                let inside = inside.start.saturating_sub(loci.start)..inside.end.min(loci.end) - loci.start;
                support[inside].iter_mut().for_each(|own| *own = (own.0.min(any.max(*q)), own.1.min(*q)));
            }
        }
        support
    }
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
    /// Calibrates the bands' SimBaS and the published q-values of the Bayesian FDR at some `loci`, and gives
    /// their q-values by `lis`. The size of each one's z and its excess over δ serve only an [`OwnSupport`].
    pub fn calibrate(
        &self,
        loci: Range<usize>,
        [simbas, bfdr_q]: [&mut [f64]; 2],
        [lis, sizes, excesses]: [&[f32]; 3],
    ) -> Vec<f64> {
        let mut lis_q: Vec<_> = lis.iter().map(|&lis| self.lis.q(step_up::round(lis))).collect();
        let Some(null) = &self.relabelled else { return lis_q };
        for (row, around) in null.surroundings(loci).into_iter().enumerate() {
            let own = |own: &OwnSupport| (own.family_wise.q(sizes[row]), own.beyond_delta.q(excesses[row]));
            let (any, q) = null.own.as_ref().map_or(around, own);
            simbas[row] = q_value(simbas[row], any, null.floor);
            bfdr_q[row] = q_value(bfdr_q[row], q, null.floor);
            // Two estimates add up: the relabellings see whole false stretches, and only the HMM sees the
            // false loci at the edges of true ones.
            let both = (lis_q[row] + null.lis.q(lis_strength(lis[row]))).min(1.0);
            lis_q[row] = q_value(both, around.1, null.floor);
        }
        lis_q
    }
}
