//! One level of the transform as a lattice of plane rotations.
//!
//! An orthonormal filter pair of 2K taps factors into K stages (Vaidyanathan and Hoang 1988). Each
//! stage rotates neighbouring values in pairs, and the pairing shifts by one from stage to stage. A
//! value with no partner, at a contig's end, is left as it is. Every stage is therefore orthonormal
//! at every length, and nothing wraps around.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::numeric::simd::{Row, each};

/// Values that pass through all stages together, so that they stay in the fastest cache.
const BLOCK: usize = 64;

/// Stages in the order in which they act, each a 2 × 2 matrix by rows.
#[derive(Debug, Clone)]
pub(super) struct Lattice {
    stages: Vec<[f32; 4]>,
    /// The parity of the index at which the first stage's pairs start.
    parity: usize,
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
        let parity = (analysis.len() + 1) % 2;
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

    /// Passes the values with these `indices` through the stages, in place. They are every `stride`th
    /// of the `rows`, and those within reach of an end that is not the sequence's come out arbitrary.
    ///
    /// The sweep goes block by block. `fill` may supply a range of the values just before they are
    /// needed, and `done` sees each range as it is finished. Both count from the first value.
    pub fn apply(
        &self,
        indices: Range<usize>,
        (rows, stride): (&mut [Row], usize),
        mut fill: impl FnMut(Range<usize>, &mut [Row]),
        mut done: impl FnMut(Range<usize>, &[Row]),
    ) {
        let count = indices.len();
        for before in (0..count).step_by(BLOCK) {
            let filled = before + BLOCK;
            fill(before..filled.min(count), rows);
            // Each stage stays one value behind the one before, until the end lets them all catch up.
            let front = if filled < count { filled } else { count + self.stages() };
            fearless_simd::dispatch!(crate::numeric::simd::level(), simd => self.advance(simd, &indices, (rows, stride), before..front));
            done(before.saturating_sub(self.stages())..front - self.stages(), rows);
        }
    }

    #[simd]
    fn advance<S: Simd>(
        &self,
        simd: S,
        indices: &Range<usize>,
        (rows, stride): (&mut [Row], usize),
        fronts: Range<usize>,
    ) {
        for (stage, &[a, b, c, d]) in self.stages.iter().enumerate() {
            let first = fronts.start.saturating_sub(stage + 1);
            let mut at = first + (indices.start + first + self.parity + stage) % 2;
            while at + 1 < indices.len().min(fronts.end - stage) {
                let [left, .., right] = &mut rows[at * stride..=(at + 1) * stride] else { break };
                let (x, y) = (left.load(simd), right.load(simd));
                left.store(each!(k => crate::numeric::simd::fma(x[k], a, y[k] * b)));
                right.store(each!(k => crate::numeric::simd::fma(x[k], c, y[k] * d)));
                at += 2;
            }
        }
    }
}
