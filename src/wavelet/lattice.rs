//! One level of the transform as a lattice of plane rotations.
//!
//! An orthonormal filter pair of 2K taps factors into K stages (Vaidyanathan and Hoang 1988). Each
//! stage rotates neighbouring values in pairs, and the pairing shifts by one from stage to stage. A
//! value with no partner, at a contig's end, is left as it is. Every stage is therefore orthonormal
//! at every length, and nothing wraps around.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};

use crate::simd::{Row, RowVectors};

/// The most stages of any wavelet on offer.
const MOST_STAGES: usize = 10;

/// Stages in the order in which they act, each a 2 × 2 matrix by rows.
#[derive(Debug, Clone)]
pub(super) struct Lattice {
    stages: Vec<[f32; 4]>,
    /// The parity of the index at which the first stage's pairs start.
    parity: isize,
}

impl Lattice {
    /// The analysis and the synthesis lattice of a scaling filter. Analysis leaves smooth
    /// coefficients at even indices and details at odd ones.
    pub fn pair(low_pass: &[f64]) -> (Self, Self) {
        let mut first = low_pass.to_vec();
        let mut second: Vec<f64> =
            low_pass.iter().rev().enumerate().map(|(n, &tap)| if n % 2 == 0 { tap } else { -tap }).collect();
        let mut synthesis = Vec::new();
        // Undo the last stage: the rotation that clears the ends of both filters shortens them by two.
        while first.len() > 2 {
            let last = first.len() - 1;
            let end = if first[last].hypot(second[last]) > first[last - 1].hypot(second[last - 1]) {
                last
            } else {
                last - 1
            };
            let length = (first[end] * first[end] + second[end] * second[end]).sqrt();
            let (cos, sin) = (second[end] / length, -first[end] / length);
            let early = (0..last - 1).map(|n| cos * first[n] + sin * second[n]).collect();
            first = (2..=last).map(|n| cos * second[n] - sin * first[n]).collect();
            second = early;
            synthesis.push([cos, sin, -sin, cos].map(|entry| entry as f32));
        }
        if !first.is_empty() {
            synthesis.push([first[0], second[0], first[1], second[1]].map(|entry| entry as f32));
        }
        let analysis: Vec<_> = synthesis.iter().rev().map(|&[a, b, c, d]| [a, c, b, d]).collect();
        let parity = (analysis.len() as isize + 1) % 2;
        (Self { stages: analysis, parity }, Self { stages: synthesis, parity: 0 })
    }

    /// The number of stages, which is also how far an input's influence reaches.
    pub fn stages(&self) -> usize {
        self.stages.len()
    }

    /// The inputs that the `outputs` of a sequence of this `length` depend on.
    pub fn inputs(&self, outputs: &Range<usize>, length: usize) -> Range<usize> {
        outputs.start.saturating_sub(self.stages())..(outputs.end + self.stages()).min(length)
    }

    /// Passes a sequence through all stages in one sweep. `source` is asked for indices within
    /// [`Self::inputs`], and `sink` receives the `outputs` in order.
    #[inline(always)]
    pub fn apply<S: Simd>(
        &self,
        simd: S,
        length: usize,
        outputs: Range<usize>,
        mut source: impl FnMut(usize) -> RowVectors<S>,
        mut sink: impl FnMut(usize, RowVectors<S>),
    ) {
        let lag = self.stages.len() as isize - 1;
        let within = |index: isize| (index as usize) < length;
        let zero = [f32x16::splat(simd, 0.0); 4];
        let mut waiting = [Row::ZERO; MOST_STAGES];
        let mut at = ((outputs.start as isize - lag - self.parity) & !1) + self.parity;
        while at - lag < outputs.end as isize {
            let mut left = if within(at) { source(at as usize) } else { zero };
            let mut right = if within(at + 1) { source((at + 1) as usize) } else { zero };
            for (stage, (&[a, b, c, d], waiting)) in self.stages.iter().zip(&mut waiting).enumerate() {
                if stage > 0 {
                    let earlier = waiting.load(simd);
                    waiting.store(right);
                    (left, right) = (earlier, left);
                }
                let first = at - stage as isize;
                if within(first) && within(first + 1) {
                    for (x, y) in left.iter_mut().zip(&mut right) {
                        (*x, *y) = (*x * a + *y * b, *x * c + *y * d);
                    }
                }
            }
            if outputs.contains(&((at - lag) as usize)) {
                sink((at - lag) as usize, left);
            }
            if outputs.contains(&((at - lag + 1) as usize)) {
                sink((at - lag + 1) as usize, right);
            }
            at += 2;
        }
    }
}
