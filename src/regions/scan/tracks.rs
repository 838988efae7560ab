//! One section under every labelling: the calls of each list, counted for calibration.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::planes::{Matrix, Planes};
use super::priors::{MASS, PRIOR, Prepared, Weighted};
use super::residuals::Residuals;
use super::windows::{Clusters, Windows, evidence};
use super::{Counts, SECTION, Scanned};
use crate::calibration::lists::{LARGEST_LIS, lis_strength};
use crate::calibration::tally::Tally;
use crate::error::Result;
use crate::genome::cut;
use crate::hmm;
use crate::hmm::Chains;
use crate::numeric::simd::{self, LANES, Lanes, ROW, set_lanes};

/// A locus whose difference exceeds δ by fewer standard errors than this is never flagged.
const LEAST_EXCESS: f32 = 1.0;

/// Buffers that a tile's sections reuse.
#[derive(Default)]
struct Buffers {
    roots: Planes,
    z: Vec<Lanes>,
    lis: Vec<Lanes>,
    hmm: hmm::Scratch,
}

/// The lanes of the sixteen loci from `first` that lie in `own`.
#[inline(always)]
fn own_lanes(first: usize, own: &Range<usize>) -> u64 {
    (1 << LANES.min(own.end - first)) - 1
}

impl Prepared<'_> {
    /// Scans whole sections, with `delta` as the smallest difference that matters.
    pub fn scan(&self, loci: Range<usize>, chains: &Chains, delta: f32) -> Result<Scanned> {
        let mut scanned = Scanned {
            counts: Counts { maxima: vec![0.0; self.gains.len()], ..Counts::default() },
            ..Scanned::default()
        };
        let mut buffers = Buffers::default();
        for section in cut(loci, SECTION) {
            let (held, own) = self.scanner.flanked(&section);
            let residuals = self.scanner.residuals(held)?;
            dispatch!(simd::level(), simd => {
                self.plain_tracks(simd, &residuals, own.clone(), delta, &mut buffers.roots, &mut scanned);
                self.whitened_tracks(simd, &residuals, own, chains, &mut buffers, &mut scanned)
            })?;
        }
        Ok(scanned)
    }

    /// SimBaS and the Bayesian FDR rest on each locus's own estimate, so their tracks are not whitened.
    #[simd]
    fn plain_tracks<S: Simd>(
        &self,
        simd: S,
        residuals: &Residuals,
        own: Range<usize>,
        delta: f32,
        roots: &mut Planes,
        scanned: &mut Scanned,
    ) {
        const TOTAL: usize = 0;
        const SD_SHARE: usize = 1;
        const DELTA: usize = 2;
        const SEEN: usize = 3;
        const EXCESS: usize = 4;
        let (scanner, prior, zero) = (self.scanner, &self.priors.plain, f32x16::splat(simd, 0.0));
        let (tested, df) = (scanner.tested(), scanner.residual_df() + prior.df);
        let mut shared = Planes::new(5, residuals.units.loci);
        for first in own.clone().step_by(LANES) {
            let facts = residuals.facts(simd, first);
            let own_df = (facts.df + (prior.df - tested as f32)).max(2.5);
            shared.set(
                TOTAL,
                first,
                residuals.units.squares(simd, 0..residuals.units.rows(), first) + prior.squares(facts.trend),
            );
            shared.set(SD_SHARE, first, ((own_df - 2.0) / own_df).sqrt());
            shared.set(
                DELTA,
                first,
                (zero + delta)
                    / (facts.slope * (scanner.relabelling.effect_scale.abs() as f32 * scanner.span))
                        .max(1e-20),
            );
        }
        let Counts { beyond_delta, maxima, .. } = &mut scanned.counts;
        for (group, [plain, _]) in self.matrices.iter().enumerate() {
            plain.multiply(simd, &residuals.units, roots);
            for (track, row) in (group * ROW..).zip((0..roots.rows()).step_by(tested)) {
                let (mut largest, gain) = (zero, self.plain_gains[track]);
                for first in own.clone().step_by(LANES) {
                    let real = fearless_simd::mask32x16::from_bitmask(simd, own_lanes(first, &own));
                    let fitted = real.select(roots.squares(simd, row..row + tested, first), zero);
                    let per_error = ((zero + df * gain)
                        / (shared.get(simd, TOTAL, first) - fitted).max(fitted * 1e-6 + 1e-30))
                    .sqrt();
                    let root = if tested == 1 {
                        real.select(roots.get(simd, row, first).abs(), zero)
                    } else {
                        fitted.sqrt()
                    };
                    let (size, excess) = (
                        root * per_error * shared.get(simd, SD_SHARE, first),
                        (root - shared.get(simd, DELTA, first)) * per_error,
                    );
                    let excess = excess.simd_ge(LEAST_EXCESS).select(excess, zero);
                    if track == 0 {
                        shared.set(SEEN, first, size);
                        shared.set(EXCESS, first, excess);
                    } else if track <= scanner.relabelling.counted() {
                        let seen = shared.get(simd, EXCESS, first);
                        for lane in set_lanes(excess.simd_gt(seen * 0.99).to_bitmask()) {
                            beyond_delta.null(excess[lane], seen[lane]);
                        }
                    }
                    largest = largest.max(size.simd_ge(shared.get(simd, SEEN, first)).select(size, zero));
                }
                maxima[track] = maxima[track].max(largest.reduce_max());
            }
        }
        shared.row(EXCESS)[own.clone()].iter().for_each(|&excess| beyond_delta.observe(excess));
        scanned.beyond_delta.extend(&shared.row(EXCESS)[own]);
    }

    #[simd]
    fn whitened_tracks<S: Simd>(
        &self,
        simd: S,
        residuals: &Residuals,
        own: Range<usize>,
        chains: &Chains,
        buffers: &mut Buffers,
        scanned: &mut Scanned,
    ) -> Result<()> {
        let (weighted, clusters) = (self.weighted(residuals), Clusters::new(self, residuals));
        let mut windows = Windows::new(simd, self, &weighted, &clusters);
        let links = chains.links(residuals.start, &residuals.positions)?;
        let Buffers { roots, z, lis, hmm } = buffers;
        let (tested, written) = (self.scanner.tested(), scanned.lis.len());
        for (group, [_, whitened]) in self.matrices.iter().enumerate() {
            whitened.multiply(simd, &weighted.units, roots);
            let tracks = roots.rows() / tested;
            for track in 0..tracks {
                windows.pick(
                    simd,
                    group * ROW + track,
                    roots,
                    track * tested..(track + 1) * tested,
                    &own,
                    &mut scanned.picks,
                );
            }
            let tracks = tracks.min((self.scanner.relabelling.counted() + 1).saturating_sub(group * ROW));
            if tracks == 0 {
                continue;
            }
            self.scores(simd, &weighted, roots, &self.gains[group * ROW..][..tracks], z);
            let vectors = tracks.div_ceil(LANES);
            links.decode(z, lis, hmm);
            let lis = &lis[own.start * vectors..own.end * vectors];
            if group == 0 {
                scanned.lis.extend(lis.iter().step_by(vectors).map(|tracks| tracks[0]));
                scanned.lis[written..].iter().for_each(|&lis| scanned.counts.lis.observe(lis_strength(lis)));
                scanned.root.extend(
                    roots.row(0)[own.clone()].iter().map(|&root| if tested == 1 { root } else { 0.0 }),
                );
            }
            let nulls = (u64::MAX >> (ROW - tracks)) & !u64::from(group == 0);
            count_null_lis(simd, lis, &scanned.lis[written..], nulls, &mut scanned.counts.lis);
        }
        scanned.mass.extend(&weighted.sides.row(MASS)[own.clone()]);
        scanned.breaks.extend(
            clusters.breaks.iter().filter(|locus| own.contains(locus)).map(|locus| residuals.start + locus),
        );
        Ok(())
    }

    /// Each locus's normal score under the labellings with these roots and gains, the labellings
    /// along the lanes.
    #[simd]
    fn scores<S: Simd>(
        &self,
        simd: S,
        weighted: &Weighted,
        roots: &Planes,
        gains: &[f32],
        z: &mut Vec<Lanes>,
    ) {
        let (tested, df) = (self.scanner.tested(), self.scanner.residual_df() + self.priors.whitened.df);
        let vectors = gains.len().div_ceil(LANES);
        z.resize(roots.loci.next_multiple_of(LANES) * vectors, [0.0; LANES]);
        for first in roots.starts() {
            let prior = weighted.sides.get(simd, PRIOR, first) * weighted.sides.get(simd, MASS, first);
            let total = weighted.units.squares(simd, 0..weighted.units.rows(), first) + prior;
            for (vector, gains) in gains.chunks(LANES).enumerate() {
                let mut square = [f32x16::splat(simd, 0.0); LANES];
                for (lane, (score, &gain)) in square.iter_mut().zip(gains).enumerate() {
                    let row = (vector * LANES + lane) * tested;
                    let fitted = roots.squares(simd, row..row + tested, first);
                    let ratio = fitted * gain / (total - fitted).max(fitted * 1e-6 + 1e-30);
                    *score = evidence(ratio, df, tested).sqrt().copysign(roots.get(simd, row, first));
                }
                for (locus, scores) in simd::transpose(square).into_iter().enumerate() {
                    scores.store_array(&mut z[(first + locus) * vectors + vector]);
                }
            }
        }
        z.truncate(roots.loci * vectors);
    }

    /// The true labels' positions and normal scores, NaN where nothing varies.
    pub fn observed_scores(&self, loci: Range<usize>) -> Result<(Vec<u32>, Vec<f32>)> {
        let residuals = self.scanner.residuals(loci)?;
        let (weighted, mut roots, mut z) = (self.weighted(&residuals), Planes::default(), Vec::new());
        dispatch!(simd::level(), simd => {
            Matrix::new(&self.directions[0]).multiply(simd, &weighted.units, &mut roots);
            self.scores(simd, &weighted, &roots, &self.gains[..1], &mut z);
        });
        let z = (0..roots.loci)
            .map(|locus| if residuals.varies(locus) { z[locus][0] } else { f32::NAN })
            .collect();
        Ok((residuals.positions, z))
    }
}

/// Counts the LIS of the tracks in the mask `nulls`, beside each locus's `observed` one.
#[simd]
fn count_null_lis<S: Simd>(simd: S, lis: &[Lanes], observed: &[f32], nulls: u64, tally: &mut Tally) {
    for (vectors, &observed) in lis.chunks_exact(lis.len() / observed.len()).zip(observed) {
        // A null call that is clearly weaker than the observed one never counts.
        let (limit, mut seen) = ((observed * 1.3).min(LARGEST_LIS), None);
        for (vector, values) in vectors.iter().enumerate() {
            let values = f32x16::load_array_ref(simd, values);
            let calls = values.simd_lt(limit).to_bitmask() & (nulls >> (vector * LANES));
            if calls != 0 {
                let (strengths, seen) =
                    (-simd::ln(values), *seen.get_or_insert_with(|| lis_strength(observed)));
                set_lanes(calls).for_each(|lane| tally.null(strengths[lane], seen));
            }
        }
    }
}
