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

/// What must confirm a locus that the draws flag.
#[derive(Debug, Clone)]
pub enum Support {
    /// For a plain posterior, its own statistics.
    Own {
        /// The calibration of the size of z.
        family_wise: Calibration,
        /// That of its excess over δ.
        beyond_delta: Calibration,
    },
    /// For a posterior that rests on its neighbours, a region that holds it. Each list is in genome order.
    Regions(Vec<Vec<Surrounding>>),
}

/// What the relabellings say of the lists of loci.
#[derive(Debug, Clone)]
pub struct Relabelled {
    /// Of SimBaS and the Bayesian FDR.
    pub draws: Support,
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

    /// Calibrates the bands' SimBaS and the published q-values of the Bayesian FDR at some `loci`, given the
    /// size of each one's z and its excess over δ.
    pub fn calibrate(
        &self,
        loci: Range<usize>,
        [simbas, bfdr_q]: [&mut [f64]; 2],
        [sizes, excesses]: [&[f32]; 2],
    ) {
        let Some(null) = &self.relabelled else { return };
        let mut support = vec![(1.0_f64, 1.0_f64); loci.len()];
        match &null.draws {
            Support::Own { family_wise, beyond_delta } => {
                for ((own, &size), &excess) in support.iter_mut().zip(sizes).zip(excesses) {
                    *own = (family_wise.q(size), beyond_delta.q(excess));
                }
            }
            Support::Regions(lists) => {
                let near = lists.iter().flat_map(|list| {
                    list[list.partition_point(|own| own.0.end <= loci.start)..]
                        .iter()
                        .take_while(|own| own.0.start < loci.end)
                });
                for (inside, any, q) in near {
                    let inside =
                        inside.start.saturating_sub(loci.start)..inside.end.min(loci.end) - loci.start;
                    support[inside].iter_mut().for_each(|own| *own = (own.0.min(any.max(*q)), own.1.min(*q)));
                }
            }
        }
        for ((simbas, bfdr_q), (any, q)) in simbas.iter_mut().zip(bfdr_q).zip(support) {
            (*simbas, *bfdr_q) = (q_value(*simbas, any, null.floor), q_value(*bfdr_q, q, null.floor));
        }
    }
}
