//! Direct draws down a tree, in blocks of 64. A vector's lanes are the draws.
//!
//! While a draw's node is mixed, its value is the standardised noise of that node's mean. The first node
//! with another state turns that into a draw of its mean, and each node below adds a draw of its detail.

use fearless_simd::{dispatch, f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;

use super::shape::{GAPS, Node};
use super::{Forest, MIXED, NULL, SIZES, Shrunk, TreePrior};
use crate::numeric::simd::{self, LANES, Lanes, ROW, Row, RowVectors, each};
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
    /// The sizes of their states; stale if none has any.
    sizes: Row,
    /// A bit for each draw in which it is mixed, and for each in which it has a size.
    mixed: u64,
    sized: u64,
}

/// Buffers for drawing.
#[derive(Debug, Default)]
pub struct Drawer {
    /// The nodes that are yet to be visited, and a frame for each of them and each block of draws.
    waiting: Vec<usize>,
    frames: Vec<Frame>,
    normals: Vec<Row>,
}

#[inline(always)]
fn masks<S: Simd>(simd: S, bits: u64) -> [mask32x16<S>; 4] {
    each!(k => mask32x16::from_bitmask(simd, bits >> (k * LANES) & 0xffff))
}

#[inline(always)]
fn bits<S: Simd>(masks: [mask32x16<S>; 4]) -> u64 {
    let [a, b, c, d] = each!(k => masks[k].to_bitmask() << (k * LANES));
    a | b | c | d
}

/// A coefficient's posterior in sixteen draws. That of the null state is found once for all draws.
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

    /// Draws from standard `normals`.
    #[inline(always)]
    fn draw(self, normals: f32x16<S>) -> f32x16<S> {
        normals.mul_add_precise(self.sd, self.mean)
    }
}

impl Frame {
    const EMPTY: Self = Self { values: Row::ZERO, sizes: Row::ZERO, mixed: 0, sized: 0 };

    /// Chooses a node's state by its `chances`, in the draws in which its parent is mixed.
    #[inline(always)]
    fn choose<S: Simd>(
        &mut self,
        prior: &TreePrior,
        (node, chances): (&Node, &Lanes),
        null: Normal<S>,
        uniforms: RowVectors<S>,
    ) {
        let (simd, mut below) = (null.sd.simd, chances[NULL] + chances[MIXED]);
        let sized = self.mixed & bits(each!(k => uniforms[k].simd_ge(below)));
        let settled = sized | self.mixed & bits(each!(k => uniforms[k].simd_lt(chances[NULL])));
        let (values, is_settled) = (self.values.load(simd), masks(simd, settled));
        let means = if sized == 0 {
            each!(k => null.draw(values[k]))
        } else {
            let (zero, is_sized) = (f32x16::splat(simd, 0.0), masks(simd, sized));
            let mut sizes = [zero; 4];
            for (size, chance) in SIZES.iter().zip(chances).skip(MIXED + 1) {
                sizes = each!(k => uniforms[k].simd_ge(below).select(f32x16::splat(simd, *size), sizes[k]));
                below += chance;
            }
            let inherited = if self.sized == 0 { [zero; 4] } else { self.sizes.load(simd) };
            self.sizes.store(each!(k => is_sized[k].select(sizes[k], inherited[k])));
            each!(k => Normal::new(node.mean.value, node.shrunk_mean(sizes[k], prior)).draw(values[k]))
        };
        self.values.store(each!(k => is_settled[k].select(means[k], values[k])));
        (self.mixed, self.sized) = (self.mixed & !settled, self.sized | sized);
    }

    /// Turns a node's frame into its left child's, and fills in the right one's. A mixed node's children get
    /// its noise and their own in these `parts`.
    #[inline(always)]
    fn split<S: Simd>(
        &mut self,
        right: &mut Self,
        prior: &TreePrior,
        node: &Node,
        (null, parts): (Normal<S>, [f32; 2]),
        normals: &Row,
    ) {
        let simd = null.sd.simd;
        let (values, normals) = (self.values.load(simd), normals.load(simd));
        let details = if self.sized == 0 {
            each!(k => null.draw(normals[k]))
        } else {
            let sizes = self.sizes.load(simd);
            right.sizes.store(sizes);
            each!(k => Normal::new(node.detail.value, node.shrunk_detail(sizes[k], prior)).draw(normals[k]))
        };
        let mut lefts = each!(k => details[k].mul_add_precise(1.0 - node.share, values[k]));
        let mut rights = each!(k => details[k].mul_add_precise(-node.share, values[k]));
        if self.mixed != 0 {
            let ([shared, own], is_mixed) = (parts, masks(simd, self.mixed));
            lefts =
                each!(k => is_mixed[k].select(normals[k].mul_add_precise(own, values[k] * shared), lefts[k]));
            rights = each!(k => is_mixed[k].select(normals[k].mul_add_precise(-own, values[k] * shared), rights[k]));
        }
        self.values.store(lefts);
        right.values.store(rights);
        (right.mixed, right.sized) = (self.mixed, self.sized);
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
        let &mut Target { stream, first, before, row, count, words, ref mut maxima, ref mut draws } = target;
        let (prior, (tree, _), zero) = (forest.prior, &forest.trees[which], f32x16::splat(simd, 0.0));
        let (loci, blocks) = (tree.loci(), Vec::from_iter((which..words.len()).step_by(forest.trees.len())));
        let cells = |block: usize| block * ROW..count.min((block + 1) * ROW);
        self.normals.resize(BATCH * blocks.len(), Row::ZERO);
        self.frames.clear();
        for &block in &blocks {
            words[block].normals(
                simd,
                stream,
                &mut Slots::consecutive(ROOTS, &mut self.normals[..1]),
                |_| 1.0,
            );
            self.frames.push(Frame {
                values: self.normals[0],
                mixed: u64::MAX >> (ROW - cells(block).len()),
                ..Frame::EMPTY
            });
        }
        self.waiting.push(tree.nodes.len() - 1);
        // The joins whose noise is at hand start with this one. They are visited from the last to the first.
        let mut ready = usize::MAX;
        while let Some(index) = self.waiting.pop() {
            let (node, start) = (&tree.nodes[index], self.waiting.len() * blocks.len());
            let wanted = before[usize::from(node.loci.end)] - before[usize::from(node.loci.start)];
            if wanted == 0 {
                continue;
            }
            if self.frames.len() < start + 2 * blocks.len() {
                self.frames.resize(start + 2 * blocks.len(), Frame::EMPTY);
            }
            let (frames, next) = self.frames[start..].split_at_mut(blocks.len());
            if frames.iter().fold(0, |any, frame| any | frame.mixed) != 0 {
                let null = Normal::new(node.mean.value, node.shrunk_mean(zero, prior));
                for (frame, &block) in frames.iter_mut().zip(&blocks).filter(|(frame, _)| frame.mixed != 0) {
                    let uniforms = words[block].uniforms(simd, stream, 2 * first + index);
                    frame.choose(prior, (node, &tree.chances[index]), null, uniforms);
                }
            }
            if index < loci {
                let (gain, start) = (1.0 / forest.moments.scale[index], (row + before[index]) * count);
                let (factor, centre) = (forest.plain[index][2] * gain, forest.moments.mean[index] * gain);
                for (frame, &block) in frames.iter().zip(&blocks) {
                    let (values, mut largest, cells) =
                        (frame.values.load(simd), maxima[block].load(simd), cells(block));
                    put(
                        each!(k => values[k].mul_add_precise(factor, -centre)),
                        start + cells.start..start + cells.end,
                        &mut largest,
                        draws,
                    );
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
                    words[block].normals(
                        simd,
                        stream,
                        &mut Slots::consecutive(first + ready, &mut rows[..=join - ready]),
                        |_| 1.0,
                    );
                }
            }
            let is_together = node.loci.len() <= TOGETHER && node.gap_class() < GAPS - 1;
            let correlation = if is_together { 1.0 } else { node.correlation };
            let parts = [((1.0 + correlation) / 2.0).sqrt(), ((1.0 - correlation) / 2.0).sqrt()];
            let null = Normal::new(node.detail.value, node.shrunk_detail(zero, prior));
            for (block, (frame, right)) in frames.iter_mut().zip(next).enumerate() {
                frame.split(right, prior, node, (null, parts), &self.normals[block * BATCH + join - ready]);
            }
            self.waiting.extend(node.children.map(usize::from));
        }
    }
}
