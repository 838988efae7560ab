//! Direct posterior draws: noise for each coefficient, the inverse transform, and one byte a draw.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use super::archive::CHUNK;
use super::draws::{Draws, ESCAPE, LARGEST_CODE, Margins, STEPS_PER_SD};
use super::noise::{DrawWords, Stream, StudentMap, Tail};
use super::tree::{Drawer, Forest, RESIDUALS, Target, TreePrior};
use crate::genome::{Genome, cut};
use crate::numeric::simd::{self, ROUNDER, ROW, Row, RowVectors, each};
use crate::numeric::wavelet::{SPAN, Scratch, Slots, Transform, Wavelet};

/// All that the draws follow from, for a stretch of loci and the coefficients with the same indices.
///
/// With a fixed wavelet, a standardised draw is `gain` times the inverse transform of centred coefficients.
/// The adaptive one uses only `tail` and the last four columns.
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
    /// Each locus's position.
    pub positions: Vec<u32>,
    /// Its plain estimate.
    pub estimate: Vec<f32>,
    /// That estimate's standard error.
    pub error: Vec<f32>,
    /// Its samples' residuals, whose angles between loci give the noise's correlation.
    pub residuals: Vec<[i8; RESIDUALS]>,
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
    /// The prior of the adaptive wavelet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<TreePrior>,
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
    forest: Option<(Forest<'a>, Drawer)>,
    /// Under the adaptive wavelet, the mean and the scale of each locus of the last draws; otherwise empty.
    pub(super) moments: Vec<[f32; 2]>,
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
            forest: sampling
                .tree
                .as_ref()
                .map(|prior| (Forest::new(prior, sampling.draws), Drawer::default())),
            moments: Vec::new(),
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

    /// Replaces `draws` by those of these ranges of loci, which are in order and lie in one chunk.
    pub fn sample(&mut self, recipe: &Recipe, ranges: &[Range<usize>], draws: &mut Draws) {
        self.moments.clear();
        self.draw(recipe, ranges, draws);
    }

    /// The same for loci whose `margins` are known.
    pub(super) fn replay(&mut self, recipe: &Recipe, ranges: &[Range<usize>], margins: &Margins) -> Draws {
        let mut draws = Draws::new(false);
        self.moments = margins.mean.iter().zip(&margins.sd).map(|(&mean, &scale)| [mean, scale]).collect();
        self.draw(recipe, ranges, &mut draws);
        draws
    }

    fn draw(&mut self, recipe: &Recipe, ranges: &[Range<usize>], draws: &mut Draws) {
        draws.resize(ranges.iter().map(Range::len).sum::<usize>() * self.sampling.draws);
        if self.forest.is_some() {
            self.descend(recipe, ranges, draws);
        } else {
            self.invert(recipe, ranges, draws);
        }
        if let Draws::Codes { outliers, .. } = draws {
            outliers.sort_unstable_by_key(|&(cell, _)| cell);
        }
    }

    /// Draws from the trees of each contig in the chunk.
    fn descend(&mut self, recipe: &Recipe, ranges: &[Range<usize>], draws: &mut Draws) {
        let (Some((forest, drawer)), Some(first)) = (&mut self.forest, ranges.first()) else { return };
        let (count, mut ranges, mut before) = (self.sampling.draws, ranges.iter().peekable(), Vec::new());
        let mut row = 0;
        for piece in self.genome.pieces(self.genome.stretch(first.start / CHUNK, CHUNK)) {
            before.clear();
            before.push(0);
            for locus in piece.loci.clone() {
                while ranges.next_if(|range| range.end <= locus).is_some() {}
                before.push(
                    before[before.len() - 1]
                        + usize::from(ranges.peek().is_some_and(|range| range.start <= locus)),
                );
            }
            if before[piece.loci.len()] == 0 {
                continue;
            }
            forest.grow(recipe, piece.from(recipe.start));
            let stream = Stream::new(self.sampling.seed, &self.genome.names[piece.contig]);
            if self.moments.len() == row {
                let wanted = forest.moments().zip(before.windows(2)).filter(|(_, ends)| ends[1] > ends[0]);
                self.moments.extend(wanted.map(|(moments, _)| moments));
            }
            let (first, before, moments) = (piece.along_contig().start, &before[..], &self.moments[row..]);
            let (words, maxima) = (&self.words, &mut self.maxima);
            drawer.draw(forest, Target { stream, first, before, moments, row, count, words, maxima, draws });
            row += before[piece.loci.len()];
        }
    }

    /// Draws the coefficients of a fixed wavelet, and inverts them.
    fn invert(&mut self, recipe: &Recipe, ranges: &[Range<usize>], draws: &mut Draws) {
        let (count, on_coefficients) = (self.sampling.draws, self.sampling.tails_on_coefficients);
        let mut written = 0;
        for piece in
            ranges.iter().flat_map(|loci| cut(loci.clone(), SPAN)).flat_map(|span| self.genome.pieces(span))
        {
            let stream = Stream::new(self.sampling.seed, &self.genome.names[piece.contig]);
            let contig = ContigRecipe { recipe, start: piece.whole.start, stream, on_coefficients };
            for (block, (words, maxima)) in self.words.iter().zip(&mut self.maxima).enumerate() {
                let fill = &mut |mut slots: Slots| dispatch!(simd::level(), simd => contig.coefficients(simd, words, &mut slots));
                let take = &mut |first: usize, rows: &[Row]| {
                    let cell = (written + first - piece.along_contig().start) * count + block * ROW;
                    let place = Place { first, cell, width: ROW.min(count - block * ROW), count };
                    dispatch!(simd::level(), simd => contig.finish(simd, rows, &place, maxima, draws));
                };
                self.transform.inverse(
                    piece.whole.len(),
                    piece.along_contig(),
                    &mut self.scratch,
                    fill,
                    take,
                );
            }
            written += piece.loci.len();
        }
    }
}

/// One contig's view of a recipe.
struct ContigRecipe<'a> {
    recipe: &'a Recipe,
    /// The contig's first locus.
    start: usize,
    stream: Stream,
    on_coefficients: bool,
}

/// Where the draws of consecutive loci go.
struct Place {
    /// The first locus, counted along the contig, and the cell of its first draw.
    first: usize,
    cell: usize,
    /// The draws in this block, and in all blocks.
    width: usize,
    count: usize,
}

impl ContigRecipe<'_> {
    /// The recipe's row for an index along the contig.
    #[inline(always)]
    fn row(&self, index: usize) -> usize {
        self.start + index - self.recipe.start
    }

    /// The coefficients' draws, less their means.
    #[simd]
    fn coefficients<S: Simd>(&self, simd: S, words: &DrawWords, slots: &mut Slots) {
        let recipe = self.recipe;
        words.normals(simd, self.stream, slots, |index| {
            if self.on_coefficients { 1.0 } else { recipe.spread[self.row(index)] }
        });
        if !self.on_coefficients {
            return;
        }
        for (index, row) in slots.each() {
            let (at, normals) = (self.row(index), row.load(simd));
            let map = StudentMap::of(recipe.tail[at]);
            let mut values = each!(k => map.apply(normals[k]) * recipe.spread[at]);
            if let Some(&inclusion) = recipe.inclusion.get(at) {
                let (centre, uniforms, zero) =
                    (recipe.centre[at], words.uniforms(simd, self.stream, index), f32x16::splat(simd, 0.0));
                values = each!(k => uniforms[k].simd_lt(inclusion).select(values[k] + centre, zero) - inclusion * centre);
            }
            row.store(values);
        }
    }

    /// Standardises rebuilt rows, and stores them.
    #[simd]
    fn finish<S: Simd>(&self, simd: S, rows: &[Row], place: &Place, maxima: &mut Row, draws: &mut Draws) {
        let margins =
            self.recipe.gain[self.row(place.first)..].iter().zip(&self.recipe.tail[self.row(place.first)..]);
        let (mut largest, mut cell) = (maxima.load(simd), place.cell);
        for (row, (&gain, &tail)) in rows.iter().zip(margins) {
            let map = (!self.on_coefficients).then(|| StudentMap::of(tail));
            let mut values = row.load(simd);
            values = each!(k => values[k] * gain);
            if let Some(map) = map {
                values = each!(k => map.apply(values[k]));
            }
            put(values, cell..cell + place.width, &mut largest, draws);
            cell += place.count;
        }
        maxima.store(largest);
    }
}

/// Stores a row of standardised draws, and keeps each draw's `largest` size.
#[inline(always)]
pub(super) fn put<S: Simd>(
    values: RowVectors<S>,
    cells: Range<usize>,
    largest: &mut RowVectors<S>,
    draws: &mut Draws,
) {
    let sizes = each!(k => values[k].abs());
    *largest = each!(k => largest[k].max(sizes[k]));
    let size = sizes[0].max(sizes[1]).max(sizes[2].max(sizes[3]));
    match draws {
        Draws::Exact(exact) => {
            exact[cells.clone()].copy_from_slice(&Row::from(values).values()[..cells.len()])
        }
        Draws::Codes { codes, outliers } => {
            // The low byte of the rounded sum is the code.
            let whole = each!(k => simd::fma(values[k], STEPS_PER_SD, ROUNDER).bitcast::<i32x16<S>>());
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
