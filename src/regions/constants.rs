//! Every constant that decides a region. `docs/methods.md` gives the equations that they enter, and
//! `docs/accuracy.md` what happens without each rule.

/// The widths of the focal windows, in loci: the powers of two, and half as much again.
pub const WIDTHS: [usize; 11] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48];

/// A focal region spans no longer gap than this many bases, or this many median spacings if that is more.
pub const GAP: (u32, f32) = (500, 1.3);

/// The prior of a window's variance is worth at most this many degrees of freedom.
pub const WINDOW_PRIOR_DF: f64 = 10.0;

/// Each unit's variance is refitted so many times, and stays within this factor of the typical one.
pub const UNIT_VARIANCE: (usize, f32) = (2, 30.0);

/// The least score of a candidate, on the scale of z². In a dense study it falls, as far as the first.
pub const LEAST_SCORE: (f32, f32) = (2.0, 7.0);

/// Beyond this many loci, it starts higher by the logarithm of their ratio, and for blocks by half of that. The
/// score of a call rises twice as fast, unless the study is dense.
const MANY_LOCI: usize = 1 << 16;

/// That rise.
pub fn rise_of_least_score(loci: usize) -> f32 {
    libm::logf(loci as f32 / MANY_LOCI as f32).max(0.0)
}

/// A region ends where its loci stop showing this share of its difference.
pub const EDGE_SHARE: f32 = 0.4;

/// Its edges are sought at least this many places beyond a window, and otherwise as far as that is wide.
pub const LOOK: usize = 8;

/// The allowance by which a z on the arcsine scale may exceed the z of the plain means, at two ratios of
/// the groups' difference in spread to the relabellings'. It is linear between them, and flat beyond.
pub const ALLOWANCE: [(f32, f32); 2] = [(1.0, 1.5), (1.4, -0.2)];

/// The relabellings' difference in spread is this quantile of theirs.
pub const SPREAD_QUANTILE: f64 = 0.9;

/// The fewest loci in a block. A quarter as many must have the level of methylation at which it acts.
pub const BLOCK_LOCI: usize = 128;

/// The interquartile mean of a block's differences is at least this share of their mean.
pub const BLOCK_BREADTH: f32 = 0.85;

/// A focal region could carry a block of fewer loci than this.
pub const SMALL_BLOCK: usize = 4 * BLOCK_LOCI;

/// Without its strongest bins that hold a focal window, a small block must keep this share of its score, or
/// loses in proportion.
pub const BLOCK_SPARED: (usize, f32) = (WIDTHS[WIDTHS.len() - 1], 0.8);

/// A block is split at a stretch that costs more than this share of its loci's excess over the edges' level.
pub const BLOCK_SPLIT: f32 = 0.1;

/// The global p-value is this many times the least estimated FDR of any list: Bonferroni's rule for two kinds.
pub const GLOBAL_FACTOR: f64 = 2.0;

/// The relabellings' count is multiplied by this where it rests on rotations alone, which miss the ties
/// that real data have.
pub const ROTATION_CAUTION: f64 = 2.0;

/// Relabelling stops when two standard errors of the null counts move the called loci by under this share.
pub const SETTLED: f64 = 0.05;
