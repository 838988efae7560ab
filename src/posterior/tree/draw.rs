//! Direct draws down a tree, in blocks of 64. A vector's lanes are the draws.
//!
//! While a draw's node is mixed, its value is the standardised noise of that node's mean. The first node
//! with another state turns that into a draw of its mean, and each node below adds a draw of its detail.

use fearless_simd::{dispatch, f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::shape::{GAPS, Node};
use super::{Forest, MIXED, SIZES, Shrunk};
use crate::numeric::simd::{self, LANES, ROW, Row, RowVectors, each, fma, lane_key, look_up};
use crate::numeric::wavelet::Slots;
use crate::posterior::draws::Draws;
use crate::posterior::noise::{DrawWords, Stream};
use crate::posterior::sampler::put;

/// Nodes whose normal noise is made at once.
const BATCH: usize = 16;

/// A tree cuts a region into parts, whose means are shrunk alike. They therefore share their noise within
/// a node of this many loci that has no gap of the widest class.
const TOGETHER: usize = 256;

/// The index of the noise that the roots of a contig share, as a sample's loci do over long distances.
const ROOTS: usize = u32::MAX as usize;

/// Where the draws of a forest's loci go.
pub(in crate::posterior) struct Target<'a> {
    /// The contig's noise, and the index of the forest's first locus along it.
    pub stream: Stream,
    pub first: usize,
    /// For each locus and for the end, the number of wanted loci before it.
    pub before: &'a [usize],
    /// The mean and the scale of each wanted locus.
    pub moments: &'a [[f32; 2]],
    /// The row of the first wanted locus, and the draws in a row.
    pub row: usize,
    pub count: usize,
    /// For each 64 draws, their random words and their largest sizes.
    pub words: &'a [DrawWords],
    pub maxima: &'a mut [Row],
    pub draws: &'a mut Draws,
}

/// A node in 64 draws.
#[derive(Debug, Clone)]
struct Frame {
    values: Row,
    /// Their states, as keys to the lanes of a vector of states.
    states: [[u32; LANES]; 4],
}

/// Buffers for drawing.
#[derive(Debug, Default)]
pub struct Drawer {
    /// The nodes that are yet to be visited, and whether their parents are mixed in any draw.
    waiting: Vec<(usize, bool)>,
    /// A frame for each of them and each block of draws.
    frames: Vec<Frame>,
    normals: Vec<Row>,
}

const IS_MIXED: u32 = lane_key(MIXED);

/// A coefficient's posterior in each state.
#[derive(Clone, Copy)]
struct Normal<S: Simd> {
    mean: f32x16<S>,
    sd: f32x16<S>,
}

impl<S: Simd> Normal<S> {
    #[inline(always)]
    fn new(value: f32, shrunk: Shrunk<S>) -> Self {
        Self { mean: shrunk.shift + value, sd: shrunk.variance.sqrt() }
    }

    /// Draws in these states, from standard `normals`.
    #[inline(always)]
    fn draw(self, states: u32x16<S>, normals: f32x16<S>) -> f32x16<S> {
        fma(normals, look_up(self.sd, states), look_up(self.mean, states))
    }
}

/// The running sums of the states' chances.
#[inline(always)]
fn running<S: Simd>(mut sums: f32x16<S>) -> f32x16<S> {
    sums += sums.shift_elements_right::<1>(0.0);
    sums += sums.shift_elements_right::<2>(0.0);
    sums += sums.shift_elements_right::<4>(0.0);
    sums + sums.shift_elements_right::<8>(0.0)
}

/// By bisection, the first state whose running sum exceeds each of the `uniforms`, or the last.
#[inline(always)]
fn states_at<S: Simd>(sums: f32x16<S>, uniforms: f32x16<S>) -> u32x16<S> {
    const STEP: u32 = lane_key(1) - lane_key(0);
    let mut probes = u32x16::splat(sums.simd, lane_key(7));
    for step in [4 * STEP, 2 * STEP, STEP] {
        probes = uniforms.simd_ge(look_up(sums, probes)).select(probes + step, probes - step);
    }
    uniforms.simd_ge(look_up(sums, probes)).select(probes + STEP, probes)
}

impl Frame {
    const MIXED: Self = Self { values: Row::ZERO, states: [[IS_MIXED; LANES]; 4] };

    #[inline(always)]
    fn states<S: Simd>(&self, simd: S) -> [u32x16<S>; 4] {
        each!(k => u32x16::load_array_ref(simd, &self.states[k]))
    }

    #[inline(always)]
    fn has_mixed<S: Simd>(&self, simd: S) -> bool {
        let [a, b, c, d] = each!(k => self.states(simd)[k].simd_eq(IS_MIXED));
        (a | b | c | d).any_true()
    }

    /// Chooses a node's state by the running `sums` of its chances, in the draws in which its parent is mixed.
    #[inline(always)]
    fn choose<S: Simd>(&mut self, sums: f32x16<S>, mean: Normal<S>, uniforms: RowVectors<S>) {
        let (values, states) = (self.values.load(sums.simd), self.states(sums.simd));
        let chosen = each!(k => states[k].simd_eq(IS_MIXED).select(states_at(sums, uniforms[k]), states[k]));
        self.values.store(
            each!(k => chosen[k].simd_eq(states[k]).select(values[k], mean.draw(chosen[k], values[k]))),
        );
        self.states = each!(k => chosen[k].to_array());
    }

    /// Turns a node's frame into its left child's, and fills in the right one's. If it is mixed in any draw, its
    /// children there get its noise and their own in these `parts`.
    #[inline(always)]
    fn split<S: Simd>(
        &mut self,
        right: &mut Self,
        (detail, share): (Normal<S>, f32),
        parts: Option<[f32; 2]>,
        normals: &Row,
    ) {
        let simd = detail.sd.simd;
        let (values, states, normals) = (self.values.load(simd), self.states(simd), normals.load(simd));
        let details = each!(k => detail.draw(states[k], normals[k]));
        let mut lefts = each!(k => fma(details[k], 1.0 - share, values[k]));
        let mut rights = each!(k => fma(details[k], -share, values[k]));
        if let Some([shared, own]) = parts {
            let is_mixed = each!(k => states[k].simd_eq(IS_MIXED));
            lefts = each!(k => is_mixed[k].select(fma(normals[k], own, values[k] * shared), lefts[k]));
            rights = each!(k => is_mixed[k].select(fma(normals[k], -own, values[k] * shared), rights[k]));
        }
        self.values.store(lefts);
        right.values.store(rights);
        right.states = each!(k => states[k].to_array());
    }
}

impl Node {
    /// The parts of a mixed node's noise, and of their own, that its children get.
    #[inline(always)]
    fn noise_parts(&self) -> [f32; 2] {
        let is_together = self.loci.len() <= TOGETHER && self.gap_class() < GAPS - 1;
        let correlation = if is_together { 1.0 } else { self.correlation };
        [((1.0 + correlation) / 2.0).sqrt(), ((1.0 - correlation) / 2.0).sqrt()]
    }
}

impl Drawer {
    /// Makes the draws of a forest's wanted loci.
    pub(in crate::posterior) fn draw(&mut self, forest: &Forest, mut target: Target) {
        dispatch!(simd::level(), simd => for tree in 0..forest.trees.len() {
            self.descend(simd, forest, tree, &mut target);
        });
    }

    /// Makes those of the `which`th tree. All its blocks visit a node together, and share the work on it.
    #[simd]
    fn descend<S: Simd>(&mut self, simd: S, forest: &Forest, which: usize, target: &mut Target) {
        let &mut Target { stream, first, before, moments, row, count, words, ref mut maxima, ref mut draws } =
            target;
        let (prior, (tree, _)) = (forest.prior, &forest.trees[which]);
        let (loci, blocks) = (tree.loci(), Vec::from_iter((which..words.len()).step_by(forest.trees.len())));
        let sizes = f32x16::load_array_ref(simd, &SIZES);
        self.normals.resize(BATCH * blocks.len(), Row::ZERO);
        self.frames.clear();
        for &block in &blocks {
            let mut slots = Slots::consecutive(ROOTS, &mut self.normals[..1]);
            words[block].normals(simd, stream, &mut slots, |_| 1.0);
            self.frames.push(Frame { values: self.normals[0], ..Frame::MIXED });
        }
        self.waiting.push((tree.nodes.len() - 1, true));
        // The joins whose noise is at hand start with this one. They are visited from the last to the first.
        let mut ready = usize::MAX;
        while let Some((index, was_mixed)) = self.waiting.pop() {
            let (node, start) = (&tree.nodes[index], self.waiting.len() * blocks.len());
            let wanted = before[usize::from(node.loci.end)] - before[usize::from(node.loci.start)];
            if wanted == 0 {
                continue;
            }
            if self.frames.len() < start + 2 * blocks.len() {
                self.frames.resize(start + 2 * blocks.len(), Frame::MIXED);
            }
            let ((frames, next), mut is_mixed) = (self.frames[start..].split_at_mut(blocks.len()), false);
            if was_mixed {
                let mean = Normal::new(node.mean.value, node.shrunk_mean(sizes, prior));
                let sums = running(f32x16::load_array_ref(simd, &tree.chances[index]));
                for (frame, &block) in frames.iter_mut().zip(&blocks) {
                    if frame.has_mixed(simd) {
                        frame.choose(sums, mean, words[block].uniforms(simd, stream, 2 * first + index));
                        is_mixed |= frame.has_mixed(simd);
                    }
                }
            }
            if index < loci {
                let ([mean, scale], start) = (moments[before[index]], (row + before[index]) * count);
                let gain = 1.0 / scale;
                let (factor, centre) = (forest.plain[index][2] * gain, mean * gain);
                for (frame, &block) in frames.iter().zip(&blocks) {
                    let (values, mut largest) = (frame.values.load(simd), maxima[block].load(simd));
                    let cells = start + block * ROW..start + count.min((block + 1) * ROW);
                    put(each!(k => fma(values[k], factor, -centre)), cells, &mut largest, draws);
                    maxima[block].store(largest);
                }
                continue;
            }
            let join = index - loci;
            if join < ready {
                let run = if before[loci] == loci {
                    join + 1
                } else if wanted == node.loci.len() {
                    wanted - 1
                } else {
                    1
                };
                ready = join + 1 - run.min(BATCH);
                for (rows, &block) in self.normals.chunks_mut(BATCH).zip(&blocks) {
                    let mut slots = Slots::consecutive(first + ready, &mut rows[..=join - ready]);
                    words[block].normals(simd, stream, &mut slots, |_| 1.0);
                }
            }
            let detail = (Normal::new(node.detail.value, node.shrunk_detail(sizes, prior)), node.share);
            let parts = is_mixed.then(|| node.noise_parts());
            for (block, (frame, right)) in frames.iter_mut().zip(next).enumerate() {
                frame.split(right, detail, parts, &self.normals[block * BATCH + join - ready]);
            }
            self.waiting.extend(node.children.map(|child| (usize::from(child), is_mixed)));
        }
    }
}
