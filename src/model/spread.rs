//! The response of `--variability`: each sample's absolute deviation from the median, as in Brown and
//! Forsythe's test, without what a shift of the level or a difference in depth explains.
//!
//! The groups share one median unless theirs clearly differ. The deviations then owe nothing to the labels,
//! and relabellings remain a fair null.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::cells::{Cells, batch, lanes, put_lanes};
use super::thinning::match_depths;
use super::{BATCH, Equations, Solver};
use crate::design::{Contrast, Design};
use crate::error::{Result, refuse};
use crate::numeric::linear::Basis;
use crate::numeric::simd::{self, LANES};

/// A compared group needs this many samples with a value.
pub const LEAST_FOR_SPREAD: usize = 3;
/// The dispersion by which counts are weighted.
const DISPERSION: f32 = 0.05;
/// The groups start to get their own medians at a shift of this many standard errors, and have them at one more.
const CLEAR_SHIFT: f32 = 2.0;
/// A median's standard error over that of a mean, times a standard deviation over a mean deviation.
const MEDIAN_ERROR: f32 = 1.57;
/// The samples' worth of deviation that a group loses to its own median.
const MEDIAN_COST: f32 = 0.8;
/// Levels are kept this far from 0 and 1.
const EDGE: f32 = 0.002;

/// How one test's deviations are made.
#[derive(Debug, Clone)]
pub struct Spread {
    /// The compared groups, and last all other samples.
    groups: Vec<Vec<usize>>,
    /// The samples of all compared groups.
    compared: Vec<usize>,
    /// The sets of samples whose depths are made alike.
    matched: Vec<Vec<usize>>,
    /// None if the design is only the groups.
    covariates: Option<Covariates>,
    is_bounded: bool,
}

#[derive(Debug, Clone)]
struct Covariates {
    equations: Equations,
    /// What gives each sample's residual the size that it would have without them.
    inflations: Vec<f32>,
    /// The tested columns, orthonormal and freed of the others.
    tested: Vec<Vec<f64>>,
    is_slope: bool,
}

/// One of each for every sample, at sixteen loci.
struct Samples<S: Simd> {
    values: Vec<f32x16<S>>,
    weights: Vec<f32x16<S>>,
    /// The size of one read, or zero.
    steps: Vec<f32x16<S>>,
    /// What a tested slope adds to the level of the sample's group.
    levels: Vec<f32x16<S>>,
    sorted: Vec<f32x16<S>>,
}

#[inline(always)]
fn is_positive<S: Simd>(values: f32x16<S>) -> f32x16<S> {
    values.simd_gt(0.0).select(f32x16::splat(values.simd, 1.0), f32x16::splat(values.simd, 0.0))
}

/// How much of a shift of so many standard errors is taken out of the deviations.
#[inline(always)]
fn removed_share<S: Simd>(shift: f32x16<S>) -> f32x16<S> {
    (shift - CLEAR_SHIFT).max(0.0).min(1.0)
}

/// Sorts each lane by Batcher's merge exchange (Knuth's algorithm 5.2.2M).
#[inline(always)]
fn sort_lanes<S: Simd>(values: &mut [f32x16<S>]) {
    let top = values.len().next_power_of_two() / 2;
    let mut bit = top;
    while bit > 0 {
        let (mut next, mut start, mut gap) = (top, 0, bit);
        while gap > 0 {
            let end = values.len() - gap;
            for run in (start..end).step_by(2 * bit) {
                for at in run..end.min(run + bit) {
                    (values[at], values[at + gap]) =
                        (values[at].min(values[at + gap]), values[at].max(values[at + gap]));
                }
            }
            (gap, next, start) = (next - bit, next / 2, bit);
        }
        bit /= 2;
    }
}

impl<S: Simd> Samples<S> {
    /// The median and the number of those of some samples that have a value.
    #[inline(always)]
    fn median(&mut self, simd: S, samples: &[usize]) -> (f32x16<S>, f32x16<S>) {
        let zero = f32x16::splat(simd, 0.0);
        let (mut count, mut median) = (zero, zero);
        self.sorted.clear();
        for &sample in samples {
            count += is_positive(self.weights[sample]);
            self.sorted.push(self.weights[sample].simd_gt(0.0).select(self.values[sample], zero + f32::MAX));
        }
        sort_lanes(&mut self.sorted);
        let (low, high) = (((count - 1.0) * 0.5).floor(), (count * 0.5).floor().min(count - 1.0));
        for (rank, value) in self.sorted[..samples.len().min(samples.len() / 2 + 1)].iter().enumerate() {
            median += low.simd_eq(rank as f32).select(*value, zero)
                + high.simd_eq(rank as f32).select(*value, zero);
        }
        (median * 0.5, count)
    }

    /// The weighted mean of what some samples have in `of`.
    #[inline(always)]
    fn mean(&self, simd: S, samples: &[usize], of: &[f32x16<S>]) -> f32x16<S> {
        let (mut sum, mut total) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1e-20));
        for &sample in samples {
            sum += self.weights[sample] * of[sample];
            total += self.weights[sample];
        }
        sum / total
    }
}

impl Spread {
    /// Refuses a test whose residuals cannot show a spread.
    pub fn check(design: &Design, contrast: &Contrast) -> Result<()> {
        if let Some(group) = contrast.groups.iter().find(|group| group.samples.len() < LEAST_FOR_SPREAD) {
            refuse!(
                "--variability needs {LEAST_FOR_SPREAD} samples a group, but '{}' has {}",
                group.name,
                group.samples.len()
            );
        }
        if 2 * design.residual_df() < design.samples {
            refuse!(
                "--variability needs half the samples' degrees of freedom for their spread, but the design leaves {} of \
                 {}; remove terms, or make pairs a random term, as in (1|patient)",
                design.residual_df(),
                design.samples
            );
        }
        Ok(())
    }

    /// `is_bounded` says whether the values are proportions.
    pub fn new(design: &Design, contrast: &Contrast, is_bounded: bool) -> Result<Self> {
        let mut is_free = vec![true; design.samples];
        let mut take = |samples: &[usize]| -> Vec<usize> {
            samples.iter().copied().filter(|&sample| std::mem::take(&mut is_free[sample])).collect()
        };
        let mut groups: Vec<_> = contrast.groups.iter().map(|group| take(&group.samples)).collect();
        groups.retain(|group| !group.is_empty());
        let (compared, tested) = (groups.concat(), Basis::spanning(design.split(contrast).1).vectors);
        let mut matched = groups.clone();
        if contrast.is_slope {
            let thirds = |mut group: Vec<usize>| {
                group.sort_by(|&a, &b| tested[0][a].total_cmp(&tested[0][b]));
                group.chunks(group.len().div_ceil(3)).map(<[_]>::to_vec).collect::<Vec<_>>()
            };
            matched = matched.into_iter().flat_map(thirds).collect();
        }
        groups.push(take(&Vec::from_iter(0..design.samples)));
        let is_plain =
            compared.len() == design.samples && design.fixed.len() + 1 == groups.len() && !contrast.is_slope;
        let covariates = (!is_plain).then(|| {
            let (basis, mut inflations) = (Basis::spanning(&design.fixed), vec![1.0; design.samples]);
            for (sample, size) in
                groups.iter().flat_map(|group| group.iter().map(|&own| (own, group.len() as f64)))
            {
                let free = 1.0 - basis.vectors.iter().map(|axis| axis[sample] * axis[sample]).sum::<f64>();
                inflations[sample] = ((1.0 - 1.0 / size) / free.max(0.05)).sqrt() as f32;
            }
            let equations = Equations::fixed_only(&design.fixed, design.samples)?;
            Ok(Covariates { equations, inflations, tested, is_slope: contrast.is_slope })
        });
        Ok(Self { groups, compared, matched, covariates: covariates.transpose()?, is_bounded })
    }

    /// The deviations of cells that are yet to be weighed.
    pub(super) fn deviations(&self, mut cells: Cells) -> Cells {
        if !cells.depths.is_empty() {
            match_depths(&cells.positions, &mut cells.values, &mut cells.depths, &self.matched);
        }
        let mut cells = cells.weighed(DISPERSION);
        dispatch!(simd::level(), simd => self.replace(simd, &mut cells));
        cells.depths.clear();
        cells
    }

    #[simd]
    fn replace<S: Simd>(&self, simd: S, cells: &mut Cells) {
        let (loci, mut kept) = (cells.len(), [0.0; LANES]);
        let zeros = vec![f32x16::splat(simd, 0.0); self.groups.iter().map(Vec::len).sum()];
        let [values, weights, steps, levels, sorted] = [(); 5].map(|()| zeros.clone());
        let mut own = Samples { values, weights, steps, levels, sorted };
        let mut fit =
            self.covariates.as_ref().map(|covariates| (covariates, Solver::new(simd, &covariates.equations)));
        for first in (0..loci).step_by(LANES) {
            for sample in 0..zeros.len() {
                own.values[sample] = lanes(simd, &cells.values, sample * loci + first);
                own.weights[sample] = lanes(simd, &cells.weights, sample * loci + first);
                own.levels[sample] = zeros[0];
                if !cells.depths.is_empty() {
                    own.steps[sample] =
                        (zeros[0] + 1.0) / lanes(simd, &cells.depths, sample * loci + first).max(1.0);
                }
            }
            if let Some((covariates, solver)) = &mut fit {
                self.adjust(simd, (covariates, solver), (cells, first), &mut own);
            }
            self.deviate(simd, &mut own);
            if self.is_bounded {
                self.discount(simd, &mut own);
            }
            let count = LANES.min(loci - first);
            for (sample, (value, weight)) in own.values.iter().zip(&own.weights).enumerate() {
                put_lanes(weight.simd_gt(0.0).select(*value, zeros[0]), &mut kept, 0);
                cells.values[sample * loci + first..][..count].copy_from_slice(&kept[..count]);
            }
        }
    }

    /// Takes the covariates out of the values, and any clear slope.
    #[simd]
    fn adjust<S: Simd>(
        &self,
        simd: S,
        (covariates, solver): (&Covariates, &mut Solver<S>),
        (cells, first): (&Cells, usize),
        own: &mut Samples<S>,
    ) {
        let (zero, mut halves) = (f32x16::splat(simd, 0.0), [Vec::new(), Vec::new()]);
        for (half, residuals) in halves.iter_mut().enumerate() {
            for sample in 0..own.values.len() {
                let at = sample * cells.len() + first + half * BATCH;
                solver.response[sample] = batch(simd, &cells.values, at);
                solver.weight[sample] = batch(simd, &cells.weights, at);
            }
            solver.fit(simd);
            solver.solve(simd);
            solver.residuals(simd, false, residuals);
        }
        let residual = |sample: usize| halves[0][sample].narrow(halves[1][sample]);
        let (mean, mut explained, mut squares) =
            (own.mean(simd, &self.compared, &own.values), zero, zero + 1e-20);
        for axis in &covariates.tested {
            let mut along = zero;
            for (sample, &entry) in axis.iter().enumerate() {
                along += (own.values[sample] - residual(sample)) * entry as f32;
            }
            for (level, &entry) in own.levels.iter_mut().zip(axis) {
                *level += along * entry as f32;
            }
            explained += along * along;
        }
        let mut present = zero;
        for (sample, inflation) in covariates.inflations.iter().enumerate() {
            own.values[sample] = residual(sample) * *inflation;
            squares += own.values[sample] * own.values[sample] * is_positive(own.weights[sample]);
            present += is_positive(own.weights[sample]);
        }
        let kept =
            -removed_share((explained * present / squares / covariates.tested.len() as f32).sqrt()) + 1.0;
        for group in &self.groups {
            let shift = own.mean(simd, group, &own.levels);
            for &sample in group {
                own.levels[sample] = if covariates.is_slope { own.levels[sample] - shift } else { zero };
                own.values[sample] += mean + shift + own.levels[sample] * kept;
            }
        }
    }

    /// Replaces the values by their deviations, and adds to each sample's level that of its group.
    #[simd]
    fn deviate<S: Simd>(&self, simd: S, own: &mut Samples<S>) {
        let (zero, compared) = (f32x16::splat(simd, 0.0), self.groups.len() - 1);
        let (pooled, mut centres) =
            (own.median(simd, &self.compared).0, Vec::with_capacity(self.groups.len()));
        for group in &self.groups {
            let (median, count) = own.median(simd, group);
            let (mut size, mut excess) = (zero, zero);
            for &sample in group {
                let gap = (own.values[sample] - median) * is_positive(own.weights[sample]);
                size += gap.abs();
                // A median of counts moves in whole reads, and this mean within a read of it does not.
                excess += gap.min(own.steps[sample]).max(-own.steps[sample]);
            }
            let count = count.max(1.0);
            let error = size / count * MEDIAN_ERROR;
            centres.push([median, count, median + excess / count, count / (error * error + 1e-12)]);
        }
        let [mut middle, mut weighted, mut total, mut shift] = [zero; 4];
        for &[_, _, level, precision] in &centres[..compared] {
            middle += level / compared as f32;
            weighted += (level - pooled) * precision;
            total += precision;
        }
        for &[_, _, level, precision] in &centres[..compared] {
            let gap = level - pooled - weighted / total;
            shift += gap * gap * precision / (compared - 1).max(1) as f32;
        }
        let (removed, believed) = (removed_share(shift.sqrt()), -(zero + 1.0) / shift.max(1.0).sqrt() + 1.0);
        for (index, (group, &[median, count, level, _])) in self.groups.iter().zip(&centres).enumerate() {
            let removed = if index < compared { removed } else { zero + 1.0 };
            let (centre, scale) =
                (pooled + (median - pooled) * removed, removed * MEDIAN_COST / (count - MEDIAN_COST) + 1.0);
            for &sample in group {
                own.values[sample] = (own.values[sample] - centre).abs() * scale;
                own.levels[sample] += middle + (level - middle) * believed;
            }
        }
    }

    /// A proportion's spread may follow its level m, or 1 − m, or anything between, such as both or neither. This
    /// takes as much of a trend in the log odds out of the deviations as that allows, and keeps their mean.
    #[simd]
    fn discount<S: Simd>(&self, simd: S, own: &mut Samples<S>) {
        let one = f32x16::splat(simd, 1.0);
        let (mut least, mut most) = (one, one * 0.0);
        for &sample in &self.compared {
            let level = own.levels[sample].max(EDGE).min(1.0 - EDGE);
            (least, most) = (least.min(level), most.max(level));
            own.levels[sample] = simd::ln(level / (one - level));
        }
        let (centre, before) =
            (own.mean(simd, &self.compared, &own.levels), own.mean(simd, &self.compared, &own.values));
        let (rise, fall) = (simd::ln(most / least), simd::ln((one - least) / (one - most)));
        let (mut slope, mut step) = (rise / (rise + fall).max(1e-6) - 0.5, 0.25);
        for _ in 0..7 {
            let mut trend = one * 0.0;
            for &sample in &self.compared {
                let odds = own.levels[sample] - centre;
                trend += own.weights[sample] * own.values[sample] * odds * simd::exp(-slope * odds);
            }
            slope += (one * step).copysign(trend);
            step /= 2.0;
        }
        for &sample in &self.compared {
            own.values[sample] *= simd::exp(-slope * (own.levels[sample] - centre));
        }
        let scale = before / own.mean(simd, &self.compared, &own.values).max(1e-20);
        for &sample in &self.compared {
            own.values[sample] = (own.values[sample] * scale).min(1.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::response::uniform;

    #[test]
    fn the_network_sorts_any_number_of_values() {
        dispatch!(simd::level(), simd => for count in 0..70 {
            let random = |at: u32| f32x16::load_array(simd, std::array::from_fn(|lane| uniform(at * 16 + lane as u32)));
            let mut values: Vec<_> = (0..count).map(random).collect();
            sort_lanes(&mut values);
            for lane in 0..LANES {
                let mut expected: Vec<f32> = (0..count).map(|at| random(at)[lane]).collect();
                expected.sort_by(f32::total_cmp);
                assert!(values.iter().map(|own| own[lane]).eq(expected));
            }
        });
    }
}
