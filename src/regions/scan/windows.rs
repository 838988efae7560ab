//! Windows of 1 to 48 loci: their evidence under each labelling, and a disjoint choice of the best.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::planes::{Matrix, Planes, WIDTHS, window_sums};
use super::priors::{COVER, LEVEL, MASS, PRIOR, Prepared, Weighted};
use super::residuals::Residuals;
use crate::model::{Trend, lanes};
use crate::numeric::distribution::bisect;
use crate::numeric::simd::{self, LANES, set_lanes};

/// The least score of a candidate, on the scale of z².
pub const CANDIDATE: f32 = 8.0;

/// Clusters of fewer loci than this are less likely to hold a region.
const FULL_CLUSTER: usize = 8;

/// Regions are not joined across this many times the gap that ends a cluster.
const BRIDGE: u32 = 10;

/// A window that a labelling chose.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pick {
    /// The labelling; 0 is the true one.
    pub track: u16,
    /// The first locus.
    pub first: usize,
    /// The number of loci.
    pub width: u8,
    /// How many of the loci before it, up to two, are in its cluster.
    pub behind: u8,
    /// Whether its difference is positive.
    pub rises: bool,
    /// Whether its loci are over half methylated, on their weighted average.
    pub is_methylated: bool,
    /// Its evidence, with that of the windows that it displaced, on the scale of z².
    pub score: f32,
}

/// The square of the normal score for `ratio`, the explained sum of squares over the rest.
#[inline(always)]
pub(super) fn evidence<S: Simd>(ratio: f32x16<S>, df: f32, tested: usize) -> f32x16<S> {
    let logarithm = simd::ln(ratio + 1.0);
    if tested == 1 {
        // Wallace (1959).
        let factor = (8.0 * df + 1.0) / (8.0 * df + 3.0);
        return logarithm * (df * factor * factor);
    }
    // Bartlett's χ², moved to one degree of freedom through the cube roots of Wilson and Hilferty.
    let (tested, spread) = (tested as f32, 2.0 / (9.0 * tested as f32));
    let root =
        simd::exp(simd::ln((logarithm * ((df + tested / 2.0 - 1.0) / tested)).max(1e-20)) * (1.0 / 3.0));
    let root = ((root - (1.0 - spread)) * tested.sqrt() + 7.0 / 9.0).max(0.0);
    root * root * root
}

/// Runs of loci with no long gap between them.
pub(super) struct Clusters {
    /// The first locus.
    start: usize,
    /// For each locus: the loci left in its cluster, itself included; and its cluster's score.
    planes: Planes,
    behind: Vec<u8>,
    /// The loci, counted from `start`, at which no region may go on.
    pub breaks: Vec<usize>,
}

impl Clusters {
    pub fn new(scan: &Prepared, residuals: &Residuals) -> Self {
        let (start, positions, gap) = (residuals.start, &residuals.positions, scan.priors.gap);
        let mut clusters = Self {
            start,
            planes: Planes::new(2, positions.len()),
            behind: Vec::with_capacity(positions.len()),
            breaks: Vec::new(),
        };
        let scores: [f32; FULL_CLUSTER + 1] =
            std::array::from_fn(|size| libm::logf(size as f32 / FULL_CLUSTER as f32));
        for piece in scan.scanner.study.genome.pieces(start..start + positions.len()) {
            for cluster in positions[piece.from(start)].chunk_by(|a, b| b - a <= gap) {
                let first = clusters.behind.len();
                if first == piece.loci.start - start
                    || positions[first] - positions[first - 1] > gap.saturating_mul(BRIDGE)
                {
                    clusters.breaks.push(first);
                }
                clusters.behind.extend((0..cluster.len()).map(|locus| locus.min(2) as u8));
                clusters.planes.row_mut(0)[first..]
                    .iter_mut()
                    .zip((1..=cluster.len() as u32).rev())
                    .for_each(|(room, left)| *room = left as f32);
                clusters.planes.row_mut(1)[first..][..cluster.len()]
                    .fill(scores[cluster.len().min(FULL_CLUSTER)]);
            }
        }
        clusters
    }

    /// Which of sixteen loci start a window of this width. Wide ones start at fewer loci.
    #[inline(always)]
    fn starts<S: Simd>(&self, simd: S, width: usize, first: usize) -> u64 {
        const EVERY: [u64; 11] =
            [0xffff, 0xffff, 0xffff, 0xffff, 0xffff, 0x5555, 0x5555, 0x1111, 0x1111, 0x0101, 0x0101];
        self.planes.get(simd, 0, first).simd_ge(WIDTHS[width] as f32).to_bitmask() & EVERY[width]
    }
}

/// For each width, a row of what every labelling shares.
pub(super) struct Windows<'a> {
    scan: &'a Prepared<'a>,
    clusters: &'a Clusters,
    /// Each locus's weight times its level, which is zero at half methylation.
    levels: Vec<f32>,
    /// The sum of squares, the prior's included; infinite where no window starts.
    pub total: Planes,
    /// What the window's score gains from its precision and its cluster.
    bonus: Planes,
    /// The degrees of freedom of each width, and the least ratio that can make a candidate.
    pub df: Vec<f32>,
    least: &'a [f32],
    scratch: Vec<f32>,
    earlier: Planes,
}

/// For each width, the sum over these rows of their squared window sums.
#[simd]
fn summed_squares<S: Simd>(simd: S, planes: &Planes, rows: Range<usize>, sums: &mut Planes) {
    sums.reshape(WIDTHS.len(), planes.loci);
    (0..WIDTHS.len()).for_each(|width| sums.row_mut(width).fill(0.0));
    let mut scratch = Vec::new();
    for row in rows {
        window_sums(
            simd,
            planes.row(row),
            planes.loci,
            &mut scratch,
            #[inline(always)]
            |width, first, sum| {
                sums.set(width, first, sums.get(simd, width, first) + sum * sum);
            },
        );
    }
}

/// Each window's sum of squares, its mass, and its mass times each covariate of the trend.
#[simd]
fn shared<S: Simd>(simd: S, weighted: &Weighted) -> [Planes; 4] {
    let mut planes: [Planes; 4] = std::array::from_fn(|_| Planes::new(WIDTHS.len(), weighted.units.loci));
    summed_squares(simd, &weighted.units, 0..weighted.units.rows(), &mut planes[0]);
    for (sums, side) in planes[1..].iter_mut().zip([MASS, LEVEL, COVER]) {
        window_sums(
            simd,
            weighted.sides.row(side),
            weighted.sides.loci,
            &mut Vec::new(),
            #[inline(always)]
            |width, first, sum| sums.set(width, first, sum),
        );
    }
    planes
}

impl<'a> Windows<'a> {
    /// For each width, the points that its variance prior is fitted to.
    pub fn variances(
        scan: &Prepared,
        weighted: &Weighted,
        clusters: &Clusters,
    ) -> Vec<Vec<(f32, f32, Trend<f32>)>> {
        let (df, mut roots, mut fitted) = (scan.scanner.residual_df(), Planes::default(), Planes::default());
        let mut points = vec![Vec::new(); WIDTHS.len()];
        dispatch!(simd::level(), simd => {
            let [total, mass, level, cover] = shared(simd, weighted);
            Matrix::new(&scan.directions[0]).multiply(simd, &weighted.units, &mut roots);
            summed_squares(simd, &roots, 0..roots.rows(), &mut fitted);
            for (width, points) in points.iter_mut().enumerate().skip(1) {
                for locus in total.starts().flat_map(|first| set_lanes(clusters.starts(simd, width, first)).map(move |lane| first + lane)) {
                    let [total, fitted, mass, level, cover] = [&total, &fitted, &mass, &level, &cover].map(|planes| planes.row(width)[locus]);
                    if mass > 0.0 {
                        points.push(((total - fitted) / mass / df, df, Trend { level: level / mass, cover: cover / mass }));
                    }
                }
            }
        });
        points
    }

    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        scan: &'a Prepared<'a>,
        weighted: &Weighted,
        clusters: &'a Clusters,
    ) -> Self {
        let [mut total, mut bonus, level, cover] = shared(simd, weighted);
        let priors = std::iter::once(&scan.priors.whitened).chain(&scan.priors.windows);
        let df: Vec<f32> = priors.map(|prior| scan.scanner.residual_df() + prior.df).collect();
        for (width, &loci) in WIDTHS.iter().enumerate() {
            let Some(&df) = df.get(width) else {
                total.row_mut(width).fill(f32::INFINITY);
                continue;
            };
            for first in total.starts() {
                let weight = bonus.get(simd, width, first);
                let mass = weight.max(1e-20);
                let prior = match width.checked_sub(1) {
                    None => weighted.sides.get(simd, PRIOR, first),
                    Some(wider) => scan.priors.windows[wider].squares(Trend {
                        level: level.get(simd, width, first) / mass,
                        cover: cover.get(simd, width, first) / mass,
                    }),
                };
                let squares = (total.get(simd, width, first) + prior * mass).max(1e-30);
                // A precise window needs more evidence, as a Bayes factor does against effects of a common size.
                let mean = mass * (1.0 / loci as f32);
                let occam = simd::ln((mean * mean * (df + 1.0) * mass / squares + 1.0) * 0.5);
                bonus.set(width, first, clusters.planes.get(simd, 1, first) - occam);
                let starts =
                    fearless_simd::mask32x16::from_bitmask(simd, clusters.starts(simd, width, first))
                        & weight.simd_gt(0.0);
                total.set(width, first, starts.select(squares, f32x16::splat(simd, f32::INFINITY)));
            }
        }
        let tested = scan.scanner.tested();
        let least = scan.least_ratios.get_or_init(|| {
            // No bonus exceeds ln 2.
            let enough = |df: f32, log: f64| {
                evidence(f32x16::splat(simd, libm::exp(log) as f32), df, tested)[0] > CANDIDATE - 0.7
            };
            let least = |width: usize| {
                df.get(width).map_or(1.0, |&df| libm::exp(bisect(-12.0, 12.0, |log| enough(df, log))) as f32)
            };
            (0..WIDTHS.len()).map(least).collect()
        });
        let levels = weighted.sides.row(LEVEL).to_vec();
        Self {
            scan,
            clusters,
            levels,
            total,
            bonus,
            df,
            least,
            scratch: Vec::new(),
            earlier: Planes::default(),
        }
    }

    /// Appends a labelling's picks that start among the `own` loci. Its roots are these `rows`.
    #[simd]
    pub fn pick<S: Simd>(
        &mut self,
        simd: S,
        track: usize,
        roots: &Planes,
        rows: Range<usize>,
        own: &Range<usize>,
        picks: &mut Vec<Pick>,
    ) {
        let (gain, tested) = (self.scan.gains[track], rows.len());
        if tested > 1 {
            summed_squares(simd, roots, rows.start + 1..rows.end, &mut self.earlier);
        }
        let shares: [f32; WIDTHS.len()] =
            std::array::from_fn(|width| self.least[width] / (gain + self.least[width]));
        let totals: [&[f32]; WIDTHS.len()] = std::array::from_fn(|width| self.total.row(width));
        let mut hits = Vec::new();
        window_sums(
            simd,
            roots.row(rows.start),
            roots.loci,
            &mut self.scratch,
            #[inline(always)]
            |width, first, sum| {
                let fitted =
                    if tested > 1 { sum * sum + self.earlier.get(simd, width, first) } else { sum * sum };
                let total = lanes(simd, totals[width], first);
                if fitted.simd_gt(total * shares[width]).any_true() {
                    let ratio = fitted * gain / (total - fitted).max(fitted * 1e-6 + 1e-30);
                    let scores = evidence(ratio, self.df[width], tested) + self.bonus.get(simd, width, first);
                    for lane in set_lanes(scores.simd_gt(CANDIDATE).to_bitmask()) {
                        // Sorts the best first, then the narrowest, then the leftmost.
                        let rises = tested > 1 || sum[lane] > 0.0;
                        hits.push(
                            u64::from(!scores[lane].to_bits()) << 32
                                | (WIDTHS[width] as u64) << 24
                                | ((first + lane) as u64) << 1
                                | u64::from(rises),
                        );
                    }
                }
            },
        );
        self.choose(simd, track, &mut hits, own, picks);
    }

    /// Takes the best windows that do not overlap. Each displaced one adds its evidence to the
    /// strongest pick that it overlaps.
    #[simd]
    fn choose<S: Simd>(
        &self,
        simd: S,
        track: usize,
        hits: &mut [u64],
        own: &Range<usize>,
        picks: &mut Vec<Pick>,
    ) {
        hits.sort_unstable();
        let mut owners = vec![u16::MAX; self.total.loci];
        let mut chosen: Vec<(Pick, f32)> = Vec::new();
        // Each displaced window's pick, and the logarithm of its evidence beside that pick's.
        let (mut displacers, mut logs) = (Vec::new(), Vec::new());
        for &mut hit in hits {
            let (score, width, first) =
                (f32::from_bits(!(hit >> 32) as u32), (hit >> 24) as u8, (hit as usize & 0xff_ffff) >> 1);
            let covered = &mut owners[first..first + usize::from(width)];
            let owner = usize::from(covered.iter().fold(u16::MAX, |best, &owner| best.min(owner)));
            match chosen.get(owner) {
                Some((pick, _)) => {
                    displacers.push(owner);
                    logs.push((score - pick.score) / 2.0);
                }
                None => {
                    covered.fill(chosen.len() as u16);
                    chosen.push((
                        Pick {
                            track: track as u16,
                            first,
                            width,
                            behind: self.clusters.behind[first],
                            rises: hit & 1 == 1,
                            is_methylated: self.levels[first..][..usize::from(width)].iter().sum::<f32>()
                                > 0.0,
                            score,
                        },
                        1.0,
                    ));
                }
            }
        }
        logs.resize(logs.len().next_multiple_of(LANES), 0.0);
        for (displacers, logs) in displacers.chunks(LANES).zip(logs.as_chunks().0) {
            let shares = simd::exp(f32x16::load_array_ref(simd, logs)).to_array();
            displacers.iter().zip(shares).for_each(|(&owner, share)| chosen[owner].1 += share);
        }
        chosen.retain(|(pick, _)| own.contains(&pick.first));
        chosen.sort_unstable_by_key(|(pick, _)| pick.first);
        picks.extend(chosen.into_iter().map(|(pick, pooled)| Pick {
            first: self.clusters.start + pick.first,
            score: pick.score + 2.0 * libm::logf(pooled),
            ..pick
        }));
    }
}
