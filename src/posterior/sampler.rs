//! Direct posterior draws: noise for each coefficient, the inverse transform, and one byte a draw.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use super::draws::{Draws, ESCAPE, LARGEST_CODE, STEPS_PER_SD};
use super::noise::{DrawWords, Stream, StudentMap, Tail};
use crate::genome::{Genome, cut};
use crate::simd::{self, ROUNDER, ROW, Row, RowVectors, each};
use crate::wavelet::{Scratch, Transform, Wavelet};

/// Loci rebuilt at a time, so that their codes stay in the cache.
const SPAN: usize = 1024;

/// All that the draws follow from, for a stretch of loci and the coefficients with the same indices.
///
/// A standardised draw is `gain` times the inverse transform of centred coefficients.
#[derive(Debug, Clone, Default)]
pub struct Recipe {
    /// The first locus.
    pub start: usize,
    /// Each coefficient's standard deviation, given that it is not zero.
    pub spread: Vec<f32>,
    /// One over the standard deviation of the rebuilt value at each locus.
    pub gain: Vec<f32>,
    /// The tail of each coefficient or of each locus; see [`Sampling::tails_on_coefficients`].
    pub tail: Vec<Tail>,
    /// Under the sparsity prior, each coefficient's chance of not being zero; otherwise empty.
    pub inclusion: Vec<f32>,
    /// Under the sparsity prior, its mean when it is not zero; otherwise empty.
    pub centre: Vec<f32>,
}

/// The settings that turn a [`Recipe`] into draws.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// The number of draws.
    pub draws: usize,
    /// The seed.
    pub seed: u64,
    /// The wavelet.
    pub wavelet: Wavelet,
    /// The levels of the transform.
    pub depth: usize,
    /// Whether the coefficients are Student's t, as published. Otherwise they are normal, and each
    /// rebuilt value is mapped to its locus's t.
    pub tails_on_coefficients: bool,
}

/// Makes draws, and keeps each draw's largest standardised value.
#[derive(Debug)]
pub struct Sampler<'a> {
    sampling: &'a Sampling,
    genome: &'a Genome,
    transform: Transform,
    words: Vec<DrawWords>,
    maxima: Vec<Row>,
    scratch: Scratch,
}

impl<'a> Sampler<'a> {
    /// A sampler that has seen no locus.
    pub fn new(sampling: &'a Sampling, genome: &'a Genome) -> Self {
        let blocks = sampling.draws.div_ceil(ROW);
        Self {
            sampling,
            genome,
            transform: Transform::new(sampling.wavelet, sampling.depth),
            words: (0..blocks).map(DrawWords::new).collect(),
            maxima: vec![Row::ZERO; blocks],
            scratch: Scratch::default(),
        }
    }

    /// How far beyond the sampled loci a recipe must extend.
    pub fn reach(&self) -> usize {
        self.transform.reach()
    }

    /// For each draw, the largest |draw − mean| / sd so far, before any rounding.
    pub fn maxima(&self) -> Vec<f32> {
        self.maxima.iter().flat_map(Row::values).copied().take(self.sampling.draws).collect()
    }

    /// Replaces `draws` by those of these loci.
    pub fn sample(&mut self, recipe: &Recipe, loci: Range<usize>, draws: &mut Draws) {
        draws.resize(loci.len() * self.sampling.draws);
        for span in cut(loci.clone(), SPAN) {
            for piece in self.genome.pieces(span) {
                let stream = Stream::new(self.sampling.seed, &self.genome.names[piece.contig]);
                let place = Place {
                    contig: piece.whole.clone(),
                    loci: piece.along_contig(),
                    origin: loci.start,
                    stream,
                };
                dispatch!(simd::level(), simd => self.sample_piece(simd, recipe, &place, draws));
            }
        }
        if let Draws::Codes { outliers, .. } = draws {
            outliers.sort_unstable_by_key(|&(cell, _)| cell);
        }
    }

    #[simd]
    fn sample_piece<S: Simd>(&mut self, simd: S, recipe: &Recipe, place: &Place, draws: &mut Draws) {
        let (count, on_coefficients) = (self.sampling.draws, self.sampling.tails_on_coefficients);
        let held = place.contig.start.wrapping_sub(recipe.start);
        for (block, (words, maxima)) in self.words.iter().zip(&mut self.maxima).enumerate() {
            let width = ROW.min(count - block * ROW);
            self.transform.inverse(
                simd,
                place.contig.len(),
                place.loci.clone(),
                &mut self.scratch,
                #[inline(always)]
                |index| {
                    let at = held.wrapping_add(index);
                    if on_coefficients {
                        student_coefficient(simd, recipe, at, words, place.stream, index)
                    } else {
                        words.normals(simd, place.stream, index, recipe.spread[at])
                    }
                },
                #[inline(always)]
                |index, values| {
                    let at = held.wrapping_add(index);
                    let mut values = each!(k => values[k] * recipe.gain[at]);
                    if !on_coefficients {
                        let map = StudentMap::of(recipe.tail[at]);
                        values = each!(k => map.apply(values[k]));
                    }
                    let (sizes, largest) = (each!(k => values[k].abs()), maxima.load(simd));
                    maxima.store(each!(k => largest[k].max(sizes[k])));
                    let size = sizes[0].max(sizes[1]).max(sizes[2].max(sizes[3]));
                    let first = (place.contig.start + index - place.origin) * count + block * ROW;
                    put(values, size, first..first + width, draws);
                },
            );
        }
    }
}

/// Where a piece of a contig lies.
struct Place {
    contig: Range<usize>,
    /// Counted from the contig's start.
    loci: Range<usize>,
    /// The locus whose draws come first in the output.
    origin: usize,
    stream: Stream,
}

/// A coefficient's draws less their mean, as published.
#[simd]
fn student_coefficient<S: Simd>(
    simd: S,
    recipe: &Recipe,
    at: usize,
    words: &DrawWords,
    stream: Stream,
    index: usize,
) -> RowVectors<S> {
    let (normals, map) = (words.normals(simd, stream, index, 1.0), StudentMap::of(recipe.tail[at]));
    let slab = each!(k => map.apply(normals[k]) * recipe.spread[at]);
    let Some(&inclusion) = recipe.inclusion.get(at) else { return slab };
    let (centre, uniforms) = (recipe.centre[at], words.uniforms(simd, stream, index));
    each!(k => uniforms[k].simd_lt(inclusion).select(slab[k] + centre, f32x16::splat(simd, 0.0)) - inclusion * centre)
}

/// Stores a row of standardised draws, whose sizes are at most `size`.
#[inline(always)]
fn put<S: Simd>(values: RowVectors<S>, size: f32x16<S>, cells: Range<usize>, draws: &mut Draws) {
    match draws {
        Draws::Exact(exact) => {
            exact[cells.clone()].copy_from_slice(&Row::from(values).values()[..cells.len()])
        }
        Draws::Codes { codes, outliers } => {
            // The low byte of the rounded sum is the code.
            let whole = each!(k => (values[k] * STEPS_PER_SD + ROUNDER).bitcast::<i32x16<S>>());
            let bytes = whole[0].narrow(whole[1]).narrow(whole[2].narrow(whole[3])).to_array();
            let codes = &mut codes[cells.clone()];
            match <&mut [i8; ROW]>::try_from(&mut *codes) {
                Ok(full) => *full = bytes,
                Err(_) => codes.copy_from_slice(&bytes[..cells.len()]),
            }
            if size.simd_gt(LARGEST_CODE / STEPS_PER_SD).any_true() {
                escape(&Row::from(values), cells.start, codes, outliers);
            }
        }
    }
}

#[cold]
fn escape(values: &Row, first: usize, codes: &mut [i8], outliers: &mut Vec<(usize, f32)>) {
    for (offset, (code, &value)) in codes.iter_mut().zip(values.values()).enumerate() {
        if value.abs() > LARGEST_CODE / STEPS_PER_SD {
            *code = ESCAPE;
            outliers.push((first + offset, value));
        }
    }
}
