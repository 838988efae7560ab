//! LIS for many tracks of z-scores over the same loci, with the tracks along the vector lanes.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::decode::Decoder;
use super::density::{MIDDLE, PER_UNIT, POINTS};
use super::transition::LARGEST_LOGIT;
use crate::numeric::simd::{self, LANES, Lanes};

/// Limits on one locus's log ratio, which keep every product of odds a normal single.
const EVIDENCE: (f32, f32) = (-40.0, 70.0);
/// The largest posterior odds, whose reciprocal is still a normal single.
const LARGEST_ODDS: f32 = 1e37;

/// Working memory for [`Decoder::lis_tracks`], which grows to the longest chain and is reused.
#[derive(Debug, Default)]
pub struct Scratch {
    /// For every 16 loci, the probabilities of null→null, null→non-null, non-null→null and staying.
    matrices: Vec<[Lanes; 4]>,
    ratios: Vec<Lanes>,
    backward: Vec<Lanes>,
}

impl Decoder {
    /// Decodes one chain for many tracks. `z` holds the same number of vectors for each position,
    /// locus by locus, and `lis`, which must be as long, is filled in the same order.
    ///
    /// Each LIS is within a relative 1e-3 of [`Decoder::lis`], except that a locus's evidence is
    /// limited to that of |z| = 12, and LIS to at least 1e-37. A NaN gives no evidence.
    pub fn lis_tracks(
        &self,
        positions: &[u32],
        covariates: &[Vec<f32>],
        z: &[Lanes],
        lis: &mut [Lanes],
        scratch: &mut Scratch,
    ) {
        assert!(z.len() == lis.len() && z.len().is_multiple_of(positions.len()), "tracks differ in length");
        if z.is_empty() {
            return;
        }
        if scratch.ratios.len() < z.len() {
            scratch.ratios.resize(z.len(), [0.0; LANES]);
        }
        dispatch!(simd::level(), simd => {
            fill_matrices(simd, self, positions, covariates, &mut scratch.matrices);
            fill_ratios(simd, self, z, &mut scratch.ratios);
            smooth(simd, scratch, z.len() / positions.len(), lis);
        });
    }
}

#[simd]
fn fill_matrices<S: Simd>(
    simd: S,
    decoder: &Decoder,
    positions: &[u32],
    covariates: &[Vec<f32>],
    matrices: &mut Vec<[Lanes; 4]>,
) {
    let model = &decoder.transitions;
    let per_logarithm = (model.distance * std::f64::consts::LOG2_E) as f32;
    let largest_decay = model.largest_decay.map_or(f32::MAX, |limit| limit as f32);
    matrices.clear();
    for start in (0..positions.len()).step_by(LANES) {
        let (mut gaps, mut offsets) = ([0.0; LANES], [0.0; LANES]);
        for (lane, locus) in (start..positions.len().min(start + LANES)).enumerate() {
            gaps[lane] = positions[locus].abs_diff(positions[locus.saturating_sub(1)]) as f32;
            offsets[lane] = model.offset(covariates, locus) as f32;
        }
        let decay = (simd::ln(f32x16::load_array(simd, gaps) + 2.0) * per_logarithm).min(largest_decay);
        let offset = f32x16::load_array(simd, offsets);
        let mut logits = [offset + decay + model.enter as f32, offset - decay + model.stay as f32];
        if start == 0 {
            logits[0][0] = offsets[0] + model.first as f32;
        }
        let mut matrix = [[0.0; LANES]; 4];
        for from in 0..2 {
            let odds = simd::exp(logits[from].max(-LARGEST_LOGIT as f32).min(LARGEST_LOGIT as f32));
            let null = f32x16::splat(simd, 1.0) / (odds + 1.0);
            matrix[2 * from] = null.to_array();
            matrix[2 * from + 1] = (odds * null).to_array();
        }
        matrices.push(matrix);
    }
}

#[simd]
fn fill_ratios<S: Simd>(simd: S, decoder: &Decoder, z: &[Lanes], ratios: &mut [Lanes]) {
    // Looking up a batch at a time lets the scalar stores finish before the vector loads.
    const BATCH: usize = 16;
    let (table, mean) = (&*decoder.table, decoder.null.mean as f32);
    let scale = (PER_UNIT / decoder.null.sd) as f32;
    let zero = f32x16::splat(simd, 0.0);
    let mut points = [[0; LANES]; BATCH];
    let mut entries = [[[0.0; 2]; LANES]; BATCH];
    for (z, ratios) in z.chunks(BATCH).zip(ratios.chunks_mut(BATCH)) {
        for ((z, fraction), points) in z.iter().zip(&mut *ratios).zip(&mut points) {
            let z = f32x16::load_array_ref(simd, z);
            let place = z.is_nan().select(zero, (z - mean) * scale + MIDDLE as f32);
            let place = place.max(0.0).min((POINTS - 1) as f32);
            let point: i32x16<S> = place.to_int();
            *fraction = (place - point.to_float::<f32x16<S>>()).to_array();
            *points = point.to_array();
        }
        for (entries, points) in entries.iter_mut().zip(&points[..z.len()]) {
            for lane in 0..LANES {
                // The bounds check keeps the compiler from using gathers, which are slower.
                entries[lane] = table[points[lane] as usize];
            }
        }
        for ((z, ratio), entries) in z.iter().zip(ratios).zip(&entries) {
            let (low, high) = entries.as_flattened().split_at(LANES);
            let (value, rise) = f32x16::from_slice(simd, low).deinterleave(f32x16::from_slice(simd, high));
            let evidence =
                (value + rise * f32x16::load_array_ref(simd, ratio)).max(EVIDENCE.0).min(EVIDENCE.1);
            *ratio = simd::exp(f32x16::load_array_ref(simd, z).is_nan().select(zero, evidence)).to_array();
        }
    }
}

/// The recursions of [`super::forward_backward::smooth`]. `lis` holds the forward odds in between.
#[simd]
fn smooth<S: Simd>(simd: S, scratch: &mut Scratch, groups: usize, lis: &mut [Lanes]) {
    let Scratch { matrices, ratios, backward } = scratch;
    let loci = lis.len() / groups;
    let matrix = |locus: usize| matrices[locus / LANES].each_ref().map(|cells| cells[locus % LANES]);
    for locus in 0..loci {
        let [keep, enter, leave, stay] = matrix(locus);
        for index in locus * groups..(locus + 1) * groups {
            let before =
                f32x16::load_array(simd, if locus == 0 { [0.0; LANES] } else { lis[index - groups] });
            let predicted = (before * stay + enter) / (before * leave + keep);
            lis[index] = (predicted * f32x16::load_array_ref(simd, &ratios[index])).to_array();
        }
    }
    backward.clear();
    backward.resize(groups, [1.0; LANES]);
    for locus in (0..loci).rev() {
        let [keep, enter, leave, stay] = matrix(locus);
        for (index, state) in (locus * groups..).zip(backward.iter_mut()) {
            let later = f32x16::load_array_ref(simd, state);
            let odds = (f32x16::load_array_ref(simd, &lis[index]) * later).min(LARGEST_ODDS);
            lis[index] = (f32x16::splat(simd, 1.0) / (odds + 1.0)).to_array();
            let ahead = later * f32x16::load_array_ref(simd, &ratios[index]);
            *state = ((ahead * stay + leave) / (ahead * enter + keep)).to_array();
        }
    }
}
