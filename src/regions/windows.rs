//! Focal windows: each one's summed vector, and its score under a labelling.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;

use super::constants::WIDTHS;
use super::planes::{Planes, window_sums};
use super::priors::{PRIOR, Standardised, TREND, WEIGHT};
use super::residuals::{Residuals, Units};
use super::select::{Ground, Hit};
use crate::model::{Trend, VariancePrior, lanes};
use crate::numeric::distribution::bisect;
use crate::numeric::simd::{self, set_lanes};

/// The square of the normal score, given the sum of squares that a labelling explains and the rest.
#[inline(always)]
pub(super) fn score<S: Simd>(explained: f32x16<S>, rest: f32x16<S>, df: f32, tested: usize) -> f32x16<S> {
    let logarithm = simd::ln(explained / rest.max(explained * 1e-6 + 1e-30) + 1.0);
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

/// [`score`] for one window.
#[inline(never)]
pub(super) fn one_score(explained: f32, rest: f32, df: f32, tested: usize) -> f32 {
    dispatch!(simd::level(), simd => score(f32x16::splat(simd, explained), f32x16::splat(simd, rest), df, tested)[0])
}

/// A little under the share of a sum of squares that gives the `least` score.
pub(super) fn least_share(least: f32, df: f32, tested: usize) -> f32 {
    0.999 * bisect(0.0, 1.0, |share| one_score(share as f32, 1.0 - share as f32, df, tested) > least) as f32
}

/// Runs of loci with no long gap between them.
pub(super) struct Clusters {
    /// For each locus, the loci of its cluster from it on.
    ahead: Planes,
    /// And those before it.
    behind: Vec<u32>,
}

impl Clusters {
    pub fn new(units: &Units, residuals: &Residuals, gap: u32) -> Self {
        let (start, positions) = (residuals.start, &residuals.positions);
        let mut clusters = Self { ahead: Planes::new(1, positions.len()), behind: Vec::new() };
        for piece in units.study.genome.pieces(start..start + positions.len()) {
            for cluster in positions[piece.from(start)].chunk_by(|a, b| b - a <= gap) {
                let ahead = clusters.ahead.row_mut(0)[clusters.behind.len()..].iter_mut();
                ahead.zip((1..=cluster.len() as u32).rev()).for_each(|(room, left)| *room = left as f32);
                clusters.behind.extend(0..cluster.len() as u32);
            }
        }
        clusters
    }

    /// Which of sixteen loci start a window of the `width`th size. Wide ones start at fewer loci.
    #[inline(always)]
    fn starts<S: Simd>(&self, simd: S, width: usize, first: usize) -> u64 {
        const EVERY: [u64; 11] =
            [0xffff, 0xffff, 0xffff, 0xffff, 0xffff, 0x5555, 0x5555, 0x1111, 0x1111, 0x0101, 0x0101];
        self.ahead.get(simd, 0, first).simd_ge(WIDTHS[width] as f32).to_bitmask() & EVERY[width]
    }
}

impl Ground for &Clusters {
    const PASSES: usize = 1;

    fn bounds(&self, hit: &Hit) -> Option<Range<usize>> {
        let first = hit.places().start;
        Some(first - self.behind[first] as usize..first + self.ahead.row(0)[first] as usize)
    }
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
            |width, first, sum| sums.set(width, first, sums.get(simd, width, first) + sum * sum),
        );
    }
}

/// For each width, a row's window sums.
#[simd]
fn sums<S: Simd>(simd: S, planes: &Planes, row: usize) -> Planes {
    let mut sums = Planes::new(WIDTHS.len(), planes.loci);
    window_sums(
        simd,
        planes.row(row),
        planes.loci,
        &mut Vec::new(),
        #[inline(always)]
        |width, first, sum| sums.set(width, first, sum),
    );
    sums
}

/// Each window's sum of squares, its weight, and its weight times each covariate of the trend.
#[simd]
fn shared<S: Simd>(simd: S, Standardised { units, sides }: &Standardised) -> [Planes; 4] {
    let mut squares = Planes::default();
    summed_squares(simd, units, 0..units.rows(), &mut squares);
    [squares, sums(simd, sides, WEIGHT), sums(simd, sides, TREND[0]), sums(simd, sides, TREND[1])]
}

/// For each width beyond one locus, the points that its variance prior is fitted to.
pub(super) fn window_variances(
    units: &Units,
    standardised: &Standardised,
    clusters: &Clusters,
) -> Vec<Vec<(f32, f32, Trend<f32>)>> {
    let (df, roots, mut explained) =
        (units.residual_df(), units.truth.times(&standardised.units), Planes::default());
    let mut points = vec![Vec::new(); WIDTHS.len()];
    dispatch!(simd::level(), simd => {
        let [total, weight, level, cover] = shared(simd, standardised);
        summed_squares(simd, &roots, 0..roots.rows(), &mut explained);
        for (width, points) in points.iter_mut().enumerate().skip(1) {
            // Neighbouring windows tell little more, so every fourth start is enough.
            for locus in total.starts().flat_map(|first| set_lanes(clusters.starts(simd, width, first) & 0x1111).map(move |lane| first + lane)) {
                let [total, explained, weight, level, cover] = [&total, &explained, &weight, &level, &cover].map(|planes| planes.row(width)[locus]);
                if weight > 0.0 {
                    points.push(((total - explained) / weight / df, df, Trend { level: level / weight, cover: cover / weight }));
                }
            }
        }
    });
    points
}

/// What every labelling shares of the windows on one scale.
pub(super) struct Windows {
    /// For each width, the sum of squares with the prior's; infinite where no window starts.
    total: Planes,
    /// The degrees of freedom of each width.
    df: Vec<f32>,
    scratch: Vec<f32>,
    others: Planes,
}

impl Windows {
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        units: &Units,
        standardised: &Standardised,
        clusters: &Clusters,
        priors: &[VariancePrior],
    ) -> Self {
        let [mut total, weights, level, cover] = shared(simd, standardised);
        for (width, prior) in priors.iter().enumerate() {
            for first in total.starts() {
                let weight = weights.get(simd, width, first);
                let added = if width == 0 {
                    standardised.sides.get(simd, PRIOR, first)
                } else {
                    let share = f32x16::splat(simd, 1.0) / weight.max(1e-20);
                    let (level, cover) = (level.get(simd, width, first), cover.get(simd, width, first));
                    prior.squares(Trend { level: level * share, cover: cover * share }) * weight
                };
                let starts =
                    mask32x16::from_bitmask(simd, clusters.starts(simd, width, first)) & weight.simd_gt(0.0);
                let squares = total.get(simd, width, first) + added;
                total.set(width, first, starts.select(squares, f32x16::splat(simd, f32::INFINITY)));
            }
        }
        let df = priors.iter().map(|prior| units.residual_df() + prior.df).collect();
        Self { total, df, scratch: Vec::new(), others: Planes::default() }
    }

    /// The number of windows.
    pub fn count(&self) -> usize {
        let of_width =
            |width| self.total.row(width)[..self.total.loci].iter().filter(|own| own.is_finite()).count();
        (0..WIDTHS.len()).map(of_width).sum()
    }

    /// Each window's signed z under the labelling with these `roots`. What is `discounted` at each locus
    /// is first taken from the size of its coefficient.
    #[simd]
    pub fn z_scores<S: Simd>(&self, simd: S, roots: &Planes, discounted: Option<&Planes>) -> Planes {
        let (mut z, mut explained) = (sums(simd, roots, 0), Planes::default());
        summed_squares(simd, roots, 0..roots.rows(), &mut explained);
        let discounted = discounted.map(|discounted| sums(simd, discounted, 0));
        for (width, &df) in self.df.iter().enumerate() {
            for first in z.starts() {
                let mut own = explained.get(simd, width, first);
                let rest = self.total.get(simd, width, first) - own;
                if let Some(discounted) = &discounted {
                    own = (own.sqrt() - discounted.get(simd, width, first)).max(0.0);
                    own *= own;
                }
                let size = score(own, rest, df, roots.rows()).sqrt();
                z.set(
                    width,
                    first,
                    if roots.rows() == 1 { size.copysign(z.get(simd, width, first)) } else { size },
                );
            }
        }
        z
    }

    /// Gives the windows that score more than `least` under the labelling whose roots are these `rows`.
    /// For each width, none explains less than its `shares` of the total.
    #[simd]
    pub fn hits<S: Simd>(
        &mut self,
        simd: S,
        (roots, rows): (&Planes, Range<usize>),
        (least, shares): (f32, &[f32; WIDTHS.len()]),
        hits: &mut Vec<Hit>,
    ) {
        let tested = rows.len();
        if tested > 1 {
            summed_squares(simd, roots, rows.start + 1..rows.end, &mut self.others);
        }
        let totals: [&[f32]; WIDTHS.len()] = std::array::from_fn(|width| self.total.row(width));
        hits.clear();
        window_sums(
            simd,
            roots.row(rows.start),
            roots.loci,
            &mut self.scratch,
            #[inline(always)]
            |width, first, sum| {
                let explained =
                    if tested > 1 { sum * sum + self.others.get(simd, width, first) } else { sum * sum };
                let total = lanes(simd, totals[width], first);
                if explained.simd_gt(total * shares[width]).any_true() {
                    let scores = score(explained, total - explained, self.df[width], tested);
                    for lane in set_lanes(scores.simd_gt(least).to_bitmask()) {
                        hits.push(Hit::new(scores[lane], first + lane..first + lane + WIDTHS[width], 0));
                    }
                }
            },
        );
    }
}
