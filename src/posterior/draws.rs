//! Standardised draws in memory, and their meaning as differences on the 0–1 scale.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, i8x64, prelude::*};
use serde::{Deserialize, Serialize};

use crate::genome::{cut, overlap};
use crate::model::{Scale, lanes, put_lanes};
use crate::numeric::simd::{self, LANES, Lanes};

/// Codes to a standard deviation. Rounding thus moves a draw by less than sd/16.
pub const STEPS_PER_SD: f32 = 8.125;

/// The code of a draw that is stored whole because it lies too far out.
pub const ESCAPE: i8 = i8::MIN;

pub(super) const LARGEST_CODE: f32 = 127.0;

/// (draw − mean) / sd for each locus in turn and each of its draws.
#[derive(Debug, Clone, PartialEq)]
pub enum Draws {
    /// A byte for each.
    Codes {
        /// Multiples of 1/8.125, or −128 for an outlier.
        codes: Vec<i8>,
        /// The place and value of each outlier, in order.
        outliers: Vec<(usize, f32)>,
    },
    /// Single precision.
    Exact(Vec<f32>),
}

impl Draws {
    /// An empty buffer of either kind.
    pub fn new(exact: bool) -> Self {
        if exact { Self::Exact(Vec::new()) } else { Self::Codes { codes: Vec::new(), outliers: Vec::new() } }
    }

    fn cells(&self) -> usize {
        match self {
            Self::Exact(values) => values.len(),
            Self::Codes { codes, .. } => codes.len(),
        }
    }

    pub(super) fn resize(&mut self, cells: usize) {
        match self {
            Self::Exact(values) => values.resize(cells, 0.0),
            Self::Codes { codes, outliers } => {
                codes.resize(cells, 0);
                outliers.clear();
            }
        }
    }

    #[inline(always)]
    fn decode(&self, cells: Range<usize>, values: &mut [f32]) {
        match self {
            Self::Exact(exact) => values.copy_from_slice(&exact[cells]),
            Self::Codes { codes, outliers } => {
                for (value, &code) in values.iter_mut().zip(&codes[cells.clone()]) {
                    *value = f32::from(code) * (1.0 / STEPS_PER_SD);
                }
                among(outliers, &cells).iter().for_each(|&(cell, value)| values[cell - cells.start] = value);
            }
        }
    }

    /// For each locus of `count` draws, those at this place from the lowest and from the highest.
    fn ends(&self, count: usize, rank: usize) -> Vec<[f32; 2]> {
        let (mut values, mut guesses, mut ends) = (vec![0.0; count], [0; 2], Vec::new());
        let mut rows = vec![[ESCAPE; 64]; count.div_ceil(64)];
        dispatch!(simd::level(), simd => for cells in cut(0..self.cells(), count) {
            match self {
                Self::Codes { codes, outliers } if among(outliers, &cells).is_empty() => {
                    rows.as_flattened_mut()[..count].copy_from_slice(&codes[cells]);
                    guesses = [highest(simd, &rows, count - 1 - rank, guesses[0]), highest(simd, &rows, rank, guesses[1])];
                    ends.push(guesses.map(|code| f32::from(code) * (1.0 / STEPS_PER_SD)));
                }
                _ => {
                    self.decode(cells, &mut values);
                    ends.push([rank, count - 1 - rank].map(|rank| *values.select_nth_unstable_by(rank, f32::total_cmp).1));
                }
            }
        });
        ends
    }

    /// How many of these cells lie below `low` or above `high`.
    fn count_outside(&self, cells: Range<usize>, low: f32, high: f32) -> usize {
        let outside = |value: f32| usize::from(value < low || value > high);
        match self {
            Self::Exact(exact) => exact[cells].iter().map(|&value| outside(value)).sum(),
            Self::Codes { codes, outliers } => {
                let (codes, outliers) = (&codes[cells.clone()], among(outliers, &cells));
                let inside = dispatch!(simd::level(), simd => count_inside(simd, codes, low, high));
                codes.len() - inside - outliers.len()
                    + outliers.iter().map(|&(_, value)| outside(value)).sum::<usize>()
            }
        }
    }
}

/// The code at this place from the highest, escapes aside. Neighbouring loci have much the same, so the
/// search walks from a `guess`.
#[inline(always)]
fn highest<S: Simd>(simd: S, rows: &[[i8; 64]], rank: usize, mut guess: i8) -> i8 {
    loop {
        let (mut above, mut reaching) = (0, 0);
        for row in rows {
            let row = i8x64::load_array_ref(simd, row);
            above += row.simd_gt(guess).to_bitmask().count_ones() as usize;
            reaching += row.simd_ge(guess).to_bitmask().count_ones() as usize;
        }
        if above <= rank && reaching > rank {
            return guess;
        }
        guess += if above > rank { 1 } else { -1 };
    }
}

/// How many codes, escapes aside, stand for values from `low` to `high`.
#[inline(always)]
fn count_inside<S: Simd>(simd: S, codes: &[i8], low: f32, high: f32) -> usize {
    let (least, most) =
        ((low * STEPS_PER_SD).ceil().max(-LARGEST_CODE), (high * STEPS_PER_SD).floor().min(LARGEST_CODE));
    if least > most {
        return 0;
    }
    let (rows, rest) = codes.as_chunks::<64>();
    let mut last = [ESCAPE; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut count = 0;
    for row in rows.iter().chain([&last]) {
        let row = i8x64::load_array_ref(simd, row);
        count += (row.simd_ge(least as i8) & row.simd_le(most as i8)).to_bitmask().count_ones();
    }
    count as usize
}

pub(super) fn among<'a>(outliers: &'a [(usize, f32)], cells: &Range<usize>) -> &'a [(usize, f32)] {
    let place = |cell: usize| outliers.partition_point(|&(other, _)| other < cell);
    &outliers[place(cells.start)..place(cells.end)]
}

/// Each locus's posterior mean and spread, and the point about which it becomes a difference.
#[derive(Debug, Clone, Default)]
pub struct Margins {
    /// 1-based positions.
    pub positions: Vec<u32>,
    /// The effect's posterior mean.
    pub mean: Vec<f32>,
    /// Its posterior standard deviation; under the adaptive wavelet, the scale of its band.
    pub sd: Vec<f32>,
    /// The mean of the compared cells, on the model's scale.
    pub midpoint: Vec<f32>,
    /// What the difference about the midpoint lacks when more than two cells are compared.
    pub offset: Vec<f32>,
}

impl Margins {
    pub(super) fn of_rows(&self, rows: Range<usize>) -> Self {
        let [mean, sd, midpoint, offset] =
            [&self.mean, &self.sd, &self.midpoint, &self.offset].map(|column| column[rows.clone()].to_vec());
        Self { positions: self.positions[rows].to_vec(), mean, sd, midpoint, offset }
    }

    /// Gives the rows from `first` on the adaptive posterior's means and scales. An offset shrinks as its
    /// effect does.
    pub(super) fn smooth(&mut self, first: usize, moments: &[[f32; 2]]) {
        for (row, &[mean, scale]) in (first..).zip(moments) {
            if self.mean[row] != 0.0 {
                self.offset[row] *= (mean / self.mean[row]).clamp(0.0, 1.0);
            }
            (self.mean[row], self.sd[row]) = (mean, scale);
        }
    }
}

/// Turns an effect b into a difference: g⁻¹(m + b·span/2) − g⁻¹(m − b·span/2) + offset.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// The model's scale g.
    pub scale: Scale,
    /// Units of effect between the compared cells.
    pub span: f32,
    /// Whether δ applies to the effect itself, as the first paper has it for a slope.
    pub delta_on_effect: bool,
    /// The least and the greatest difference, to which any other is moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bounds: Option<[f32; 2]>,
}

/// What is asked of each locus's draws.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// The chance that an interval leaves out.
    pub level: f64,
    /// The smallest difference that matters.
    pub delta: f32,
}

impl Question {
    /// The place, from either end of so many sorted draws, of the ends of an equal-tailed interval.
    pub(super) fn end_rank(self, draws: usize) -> usize {
        ((self.level / 2.0 * (draws + 1) as f64) as usize).clamp(1, draws / 2) - 1
    }
}

/// What the draws of consecutive loci answer.
#[derive(Debug, Clone, Default)]
pub struct Answers {
    /// The draws whose difference exceeds δ in size.
    pub beyond: Vec<u16>,
    /// The lower end of the difference's interval.
    pub low: Vec<f32>,
    /// Its upper end.
    pub high: Vec<f32>,
}

impl Link {
    /// The least and the greatest effect. Any scale but the identity keeps its differences within bounds.
    pub fn effect_limits(self) -> [f32; 2] {
        self.limits().map(|limit| {
            if self.scale == Scale::Identity || limit == 0.0 {
                limit / self.span
            } else {
                f32::MAX.copysign(limit)
            }
        })
    }

    /// The least and the greatest difference.
    fn limits(self) -> [f32; 2] {
        self.bounds.unwrap_or([f32::MIN, f32::MAX])
    }

    /// The standardised draws beyond which a row's difference exceeds `delta` in size.
    fn beyond(self, margins: &Margins, row: usize, delta: f32) -> [f32; 2] {
        let Margins { mean, sd, midpoint, offset, .. } = margins;
        let effect = |difference: f32| {
            if self.delta_on_effect {
                difference
            } else {
                self.scale.gap(midpoint[row], difference - offset[row]) / self.span
            }
        };
        let high = effect(delta);
        let low = if offset[row] == 0.0 { -high } else { effect(-delta) };
        let low = if self.limits()[0] < -delta { low } else { f32::NEG_INFINITY };
        [low, high].map(|effect| (effect - mean[row]) / sd[row])
    }

    #[inline(always)]
    fn difference<S: Simd>(self, effect: f32x16<S>, midpoint: f32x16<S>, offset: f32x16<S>) -> f32x16<S> {
        let [least, greatest] = self.limits();
        (self.scale.difference(midpoint, effect * self.span) + offset).max(least).min(greatest)
    }

    /// The differences of these `effects`, one for each row of the margins.
    pub fn differences(self, margins: &Margins, effects: &[f32]) -> Vec<f32> {
        let [mut values, midpoint, offset] =
            [effects, &margins.midpoint, &margins.offset].map(|column| [column, &[0.0; LANES][..]].concat());
        dispatch!(simd::level(), simd => for first in (0..effects.len()).step_by(LANES) {
            let difference = self.difference(lanes(simd, &values, first), lanes(simd, &midpoint, first), lanes(simd, &offset, first));
            put_lanes(difference, &mut values, first);
        });
        values.truncate(effects.len());
        values
    }
}

/// Some loci with their draws, a row for each.
#[derive(Debug, Clone)]
pub struct Chunk {
    /// The loci, as disjoint ranges in order.
    pub(super) held: Vec<Range<usize>>,
    /// Their margins.
    pub margins: Margins,
    pub(super) draws: Draws,
    pub(super) count: usize,
    pub(super) link: Link,
}

impl Chunk {
    /// The rows of those of these loci that it holds, which must lie in one of its ranges.
    pub fn rows(&self, loci: &Range<usize>) -> Range<usize> {
        let (earlier, rest) = self.held.split_at(self.held.partition_point(|held| held.end <= loci.start));
        let (before, own) = (earlier.iter().map(Range::len).sum::<usize>(), overlap(loci, &rest[0]));
        before + own.start..before + own.end
    }

    fn cells(&self, row: usize) -> Range<usize> {
        row * self.count..(row + 1) * self.count
    }

    /// The draws of the effect at the chunk's `row`th locus.
    pub fn effects(&self, row: usize) -> Vec<f32> {
        let mut values = vec![0.0; self.count];
        self.draws.decode(self.cells(row), &mut values);
        values.iter_mut().for_each(|value| *value = self.margins.mean[row] + self.margins.sd[row] * *value);
        values
    }

    /// Appends every row's answers.
    pub fn answer(&self, question: Question, answers: &mut Answers) {
        let Self { margins, draws, count, link, .. } = self;
        answers.beyond.extend((0..margins.mean.len()).map(|row| {
            let [low, high] = link.beyond(margins, row, question.delta);
            draws.count_outside(self.cells(row), low, high) as u16
        }));
        let ends = draws.ends(*count, question.end_rank(*count));
        for (side, column) in [&mut answers.low, &mut answers.high].into_iter().enumerate() {
            let effects = margins.mean.iter().zip(&margins.sd).zip(&ends);
            let effects: Vec<_> = effects.map(|((mean, sd), ends)| mean + sd * ends[side]).collect();
            column.extend(link.differences(margins, &effects));
        }
    }

    /// For each draw, the sum of the differences at these rows.
    pub fn summed_differences(&self, rows: Range<usize>) -> Vec<f32> {
        let (Margins { mean, sd, midpoint, offset, .. }, link) = (&self.margins, self.link);
        let mut sums: Vec<Lanes> = vec![[0.0; LANES]; self.count.div_ceil(LANES)];
        let mut values = sums.clone();
        dispatch!(simd::level(), simd => for row in rows {
            self.draws.decode(self.cells(row), &mut values.as_flattened_mut()[..self.count]);
            for (sum, values) in sums.iter_mut().zip(&values) {
                let effect = f32x16::load_array_ref(simd, values) * sd[row] + mean[row];
                let difference = link.difference(effect, f32x16::splat(simd, midpoint[row]), f32x16::splat(simd, offset[row]));
                (f32x16::load_array_ref(simd, sum) + difference).store_array(sum);
            }
        });
        sums.as_flattened()[..self.count].to_vec()
    }
}
