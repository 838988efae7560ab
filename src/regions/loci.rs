//! Single loci under every labelling: what calibrates LIS, the Bayesian FDR and SimBaS.

use std::ops::Range;

use fearless_simd::{f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use super::list::RegionList;
use super::planes::Planes;
use super::priors::{PRIOR, RESPONSE, ScanPriors, Standardised};
use super::residuals::Units;
use super::scan::{FocalPlan, Scanner};
use super::spread::confirmed;
use super::windows::score;
use super::{BLOCK_LOCI, Region};
use crate::calibration::bands::Bands;
use crate::calibration::lists::{LARGEST_LIS, LocusLists, OwnSupport, Relabelled, lis_strength};
use crate::calibration::step_up::Ranking;
use crate::calibration::tally::Tally;
use crate::design::Labellings;
use crate::hmm::{self, Links};
use crate::numeric::distribution::{t_from_z, z_from_ln_p};
use crate::numeric::simd::{self, LANES, Lanes, ROW, set_lanes};
use crate::posterior::tail_and_sd;

/// A locus whose difference exceeds δ by fewer standard errors than this is never flagged.
const LEAST_EXCESS: f32 = 1.0;

/// A smoothed band is at least as wide as Bonferroni's for this many places. A prior that is learnt from few
/// loci, or from none that differs, is too sure of itself.
const LEAST_PLACES: f64 = 100.0;

/// The true labels' statistics at consecutive loci.
#[derive(Debug, Clone, Default)]
pub struct LocusScores {
    /// The size of z.
    pub size: Vec<f32>,
    /// The standard errors by which the difference exceeds δ, or zero.
    pub excess: Vec<f32>,
    /// The LIS.
    pub lis: Vec<f32>,
}

/// The calls of all labellings.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct NullLoci {
    /// Each relabelling's largest |z| in each section, among loci where it is at least the true labels'.
    pub maxima: Tally,
    /// Calls by their excess over δ.
    pub excess: Tally,
    /// Calls by their LIS.
    pub lis: Tally,
}

impl NullLoci {
    /// Adds another stretch's.
    pub fn merge(&mut self, other: &Self) {
        self.maxima.merge(&other.maxima);
        self.excess.merge(&other.excess);
        self.lis.merge(&other.lis);
    }
}

impl Scanner<'_> {
    /// The calibrated lists of loci, from the published `bands` and ranking of `lis`, and from the blocks and the
    /// `focal` candidates of any size. Unless the posterior `is_smoothed`, the loci's own statistics confirm it.
    pub fn locus_lists(
        &self,
        nulls: &NullLoci,
        (bands, is_smoothed): (Bands, bool),
        lis: &Ranking,
        (plan, focal): (&FocalPlan, &RegionList),
    ) -> LocusLists {
        let (shuffles, rotations) = self.units.relabelling.tracks(self.rounds().0);
        let tracks = shuffles + rotations;
        let counted = if self.units.relabelling.counts_rotations() { tracks } else { shuffles };
        let (own, least) = if is_smoothed {
            (None, z_from_ln_p(libm::log(self.level / LEAST_PLACES)) as f32)
        } else {
            let family_wise = nulls.maxima.family_wise(tracks);
            // The relabellings' critical z, as a multiple of the sd of a typical locus's t.
            let df = self.units.residual_df() + self.priors.variances[0][0].df;
            let z = family_wise.threshold(self.level).filter(|_| self.units.tested() == 1);
            let least = z.map_or(0.0, |z| t_from_z(z.into(), df.into()) as f32 / tail_and_sd(df).1);
            (Some(OwnSupport { family_wise, beyond_delta: nulls.excess.calibrate(counted, tracks) }), least)
        };
        let loci = self.units.study.genome.loci();
        let list = |regions: &[Region], places: usize| {
            regions.iter().map(|own| (own.loci.clone(), own.p * places as f64, own.q)).collect()
        };
        let regions = vec![list(&focal.regions, loci), list(&plan.blocks.candidates, loci / BLOCK_LOCI)];
        let (by_lis, floor) = (nulls.lis.calibrate(counted, tracks), focal.test.p);
        let relabelled = Some(Relabelled { regions, own, lis: by_lis, floor });
        LocusLists { bands: bands.widened(least, self.level), lis: lis.q_values(), relabelled }
    }
}

/// The rows of [`LocusTracks`]: the sum of squares with the prior's, the coefficient that δ gives, and the
/// true labels' z and excess.
const TOTAL: usize = 0;
const DELTA: usize = 1;
pub(super) const Z: usize = 2;
const EXCESS: usize = 3;

/// What every labelling shares at the loci of a section.
pub(super) struct LocusTracks {
    pub shared: Planes,
    df: f32,
    tested: usize,
    /// Whether the loci's own statistics are counted, beside their LIS.
    counts_own: bool,
}

/// Buffers that a tile's sections reuse.
#[derive(Default)]
pub(super) struct LisBuffers {
    z: Vec<Lanes>,
    lis: Vec<Lanes>,
    hmm: hmm::Scratch,
}

/// The signed z and the size of the coefficient at sixteen loci, for the labelling in these rows.
#[inline(always)]
fn z_scores<S: Simd>(
    roots: &Planes,
    rows: Range<usize>,
    first: usize,
    total: f32x16<S>,
    df: f32,
) -> [f32x16<S>; 2] {
    let (explained, root) =
        (roots.squares(total.simd, rows.clone(), first), roots.get(total.simd, rows.start, first));
    let size = score(explained, total - explained, df, rows.len()).sqrt();
    [size.copysign(root), if rows.len() == 1 { root.abs() } else { explained.sqrt() }]
}

#[inline(always)]
fn excess<S: Simd>(z: f32x16<S>, size: f32x16<S>, delta: f32x16<S>) -> f32x16<S> {
    let excess = z.abs() * (size - delta) / size.max(1e-30);
    excess.simd_ge(LEAST_EXCESS).select(excess, f32x16::splat(z.simd, 0.0))
}

impl LocusTracks {
    /// From the standardised vectors on each scale.
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        units: &Units,
        priors: &ScanPriors,
        scales: &[Standardised],
        delta: Option<f32>,
    ) -> Self {
        let (tested, mut shared) = (units.tested(), Planes::new(EXCESS + 1, scales[0].units.loci));
        let df = |scale: usize| units.residual_df() + priors.variances[scale][0].df;
        // The reported scale comes first, and leaves its z for the scale that ranks.
        for (index, Standardised { units: vectors, sides }) in scales.iter().enumerate().rev() {
            let roots = units.truth.times(vectors);
            for first in shared.starts() {
                let total = vectors.squares(simd, 0..vectors.rows(), first) + sides.get(simd, PRIOR, first);
                let [mut z, size] = z_scores(&roots, 0..tested, first, total, df(index));
                z = if tested > 1 { z.abs() } else { z };
                if index == 0 {
                    let plain = if scales.len() > 1 { shared.get(simd, Z, first) } else { z };
                    z = confirmed(z, plain, priors.allowance).copysign(roots.get(simd, 0, first));
                    shared.set(TOTAL, first, total);
                    shared.set(DELTA, first, sides.get(simd, RESPONSE, first) * delta.unwrap_or(0.0));
                    shared.set(EXCESS, first, excess(z, size, shared.get(simd, DELTA, first)));
                }
                shared.set(Z, first, z);
            }
        }
        Self { shared, df: df(0), tested, counts_own: delta.is_some() }
    }

    /// Counts the calls that some labellings, with these `roots`, make among a section's `own` loci. The
    /// first labellings of a section also give the true labels' `scores`.
    #[simd]
    pub fn count<S: Simd>(
        &self,
        simd: S,
        (labellings, roots): (&Labellings, &Planes),
        (links, own): (&Links, Range<usize>),
        buffers: &mut LisBuffers,
        (scores, nulls): (&mut LocusScores, &mut NullLoci),
    ) {
        let (zero, shared, tested) = (f32x16::splat(simd, 0.0), &self.shared, self.tested);
        let (vectors, mut maxima) = ((labellings.counted + 1).div_ceil(LANES), [zero; ROW]);
        buffers.z.resize(roots.loci.next_multiple_of(LANES) * vectors, [0.0; LANES]);
        for first in roots.starts() {
            let inside = if own.contains(&first) { (1 << LANES.min(own.end - first)) - 1 } else { 0 };
            let [total, delta, seen, seen_excess] = simd::each!(row => shared.get(simd, row, first));
            let least = mask32x16::from_bitmask(simd, inside).select(seen.abs(), zero + f32::MAX);
            for (vector, maxima) in maxima.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let mut square = [seen; LANES];
                for (lane, (z, largest)) in
                    square.iter_mut().zip(maxima).enumerate().skip(usize::from(vector == 0))
                {
                    let track = vector * LANES + lane;
                    let [own_z, size] =
                        z_scores(roots, track * tested..(track + 1) * tested, first, total, self.df);
                    *z = own_z;
                    if !self.counts_own {
                        continue;
                    }
                    *largest = largest.max(z.abs().simd_ge(least).select(z.abs(), zero));
                    // Most loci are far from δ, so the test that spares a division comes first.
                    if track <= labellings.counted
                        && (z.abs() * (size - delta)).simd_gt(size * LEAST_EXCESS).to_bitmask() & inside != 0
                    {
                        let excess = excess(*z, size, delta);
                        for lane in set_lanes(excess.simd_gt(seen_excess * 0.99).to_bitmask() & inside) {
                            nulls.excess.null(excess[lane], seen_excess[lane]);
                        }
                    }
                }
                if vector < vectors {
                    for (locus, scores) in simd::transpose(square).into_iter().enumerate() {
                        scores.store_array(&mut buffers.z[(first + locus) * vectors + vector]);
                    }
                }
            }
        }
        maxima[1..].iter().for_each(|largest| nulls.maxima.null(largest.reduce_max(), 0.0));
        if labellings.counted == 0 {
            return;
        }

        buffers.z.truncate(roots.loci * vectors);
        links.decode(&buffers.z, &mut buffers.lis, &mut buffers.hmm);
        let lis = &buffers.lis[own.start * vectors..own.end * vectors];
        if labellings.round == 0 {
            for (locus, tracks) in own.clone().zip(lis.iter().step_by(vectors)) {
                scores.size.push(shared.row(Z)[locus].abs());
                scores.excess.push(shared.row(EXCESS)[locus]);
                scores.lis.push(tracks[0]);
                nulls.excess.observe(shared.row(EXCESS)[locus]);
                nulls.lis.observe(lis_strength(tracks[0]));
            }
        }
        count_null_lis(simd, lis, vectors, (u64::MAX >> (ROW - 1 - labellings.counted)) & !1, &mut nulls.lis);
    }
}

/// Counts the LIS of the tracks in the mask `nulls`, beside each locus's observed one in its first lane.
#[simd]
fn count_null_lis<S: Simd>(simd: S, lis: &[Lanes], vectors: usize, nulls: u64, tally: &mut Tally) {
    for tracks in lis.chunks_exact(vectors) {
        // A null call that is clearly weaker than the observed one never counts.
        let (limit, mut seen) = ((tracks[0][0] * 1.3).min(LARGEST_LIS), None);
        for (vector, values) in tracks.iter().enumerate() {
            let values = f32x16::load_array_ref(simd, values);
            let calls = values.simd_lt(limit).to_bitmask() & (nulls >> (vector * LANES));
            if calls != 0 {
                let (strengths, seen) =
                    (-simd::ln(values), *seen.get_or_insert_with(|| lis_strength(tracks[0][0])));
                set_lanes(calls).for_each(|lane| tally.null(strengths[lane], seen));
            }
        }
    }
}
