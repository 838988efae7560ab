//! The results and the samples' values in intervals, in at most a figure's width of bins.

use std::ops::Range;

use super::Finished;
use super::colours::Colouring;
use super::figure::Axis;
use crate::disk::parallel;
use crate::error::Result;
use crate::genome::bed::Interval;
use crate::genome::overlap;
use crate::numeric::distribution::z_from_ln_p;
use crate::results::means::StretchReader;
use crate::results::regions::Listed;
use crate::results::sites::{SMOOTH, SiteTable};
use crate::store::Kind;

/// Chances are drawn down to this power of ten.
pub const DEEPEST: f64 = 4.0;

/// How much a view shows.
#[derive(Debug, Clone, Copy)]
pub struct Detail {
    /// With more loci than this, neighbours share a bin.
    pub bins: usize,
    /// With more dots than this, only some samples get any.
    pub dots: usize,
}

impl Detail {
    pub const FULL: Self = Self { bins: 300, dots: 2400 };

    /// The loci in each bin but perhaps the last, and the bins.
    pub fn binning(self, loci: usize) -> (usize, usize) {
        let bin_loci = loci.div_ceil(self.bins).max(1);
        (bin_loci, loci.div_ceil(bin_loci))
    }

    /// The most samples of one group that get dots. Small groups are the last to lose any.
    pub fn quota(self, bins: usize, groups: &Colouring) -> usize {
        let fits = |quota: &usize| {
            groups.compared.iter().map(|group| group.samples.len().min(*quota) * bins).sum::<usize>()
                <= self.dots
        };
        let largest = groups.compared.iter().map(|group| group.samples.len()).max().unwrap_or(0);
        (1..=largest).take_while(fits).count()
    }
}

/// A region with some room on each side.
pub fn surroundings(region: &Listed) -> Interval {
    let flank = ((region.end - region.start) / 2).clamp(500, 1_000_000);
    let (start, end) = (region.start.saturating_sub(flank), region.end.saturating_add(flank));
    Interval { chrom: region.chrom.clone(), start, end, name: None }
}

/// A locus, or the means over some neighbours.
#[derive(Debug, Clone, Default)]
pub struct Bin {
    pub position: f64,
    pub effect: f64,
    sd: f64,
    pub band: [f64; 2],
    /// The plain difference, the smoothed one and that one's interval.
    pub diff: f64,
    pub smooth: f64,
    pub smooth_ends: [f64; 2],
    /// The least SimBaS, LIS and q-value of LIS.
    pub least: [f64; 3],
    loci: f64,
}

impl Bin {
    /// The pointwise interval that leaves out the level whose `spread` this is.
    pub fn pointwise(&self, spread: f64) -> [f64; 2] {
        [-spread, spread].map(|sds| self.effect + sds * self.sd)
    }

    /// −log₁₀ of SimBaS and of LIS, as far as they are drawn.
    pub fn evidence(&self) -> [f64; 2] {
        [0, 1].map(|list| (-libm::log10(self.least[list])).min(DEEPEST))
    }
}

/// The standard deviations that a pointwise interval spans on each side.
pub fn spread(level: f64) -> f64 {
    z_from_ln_p(libm::log(level))
}

/// A group's values in each bin, NaN where it has none.
#[derive(Debug, Clone)]
pub struct Series {
    pub means: Vec<f64>,
    /// The value and the mean reads of the samples that are drawn.
    pub samples: Vec<Vec<[f32; 2]>>,
}

#[derive(Debug)]
pub struct View {
    pub interval: Interval,
    /// At least one.
    pub loci: Range<usize>,
    /// The loci in each bin but perhaps the last.
    pub bin_loci: usize,
    /// The most samples of a group that get dots.
    pub quota: usize,
    pub bins: Vec<Bin>,
    /// One for each compared group.
    pub series: Vec<Series>,
}

impl View {
    /// Reads intervals, each with its loci, in one pass over the table and one over the store.
    pub fn read(
        test: &Finished,
        table: &SiteTable,
        groups: &Colouring,
        wanted: impl IntoIterator<Item = (Interval, Range<usize>, Detail)>,
    ) -> Result<Vec<Self>> {
        let empty = |(interval, loci, detail): (Interval, Range<usize>, Detail)| {
            let (bin_loci, bins) = detail.binning(loci.len());
            let (quota, bins) =
                (detail.quota(bins, groups), vec![Bin { least: [1.0; 3], ..Bin::default() }; bins]);
            Self { interval, loci, bin_loci, quota, bins, series: Vec::new() }
        };
        let mut views: Vec<_> = wanted.into_iter().map(empty).collect();
        let [smooth, low, high] = if test.is_smoothed() { SMOOTH } else { ["diff"; 3] };
        let names = [
            "pos",
            "effect",
            "effect_sd",
            "band_low",
            "band_high",
            "diff",
            smooth,
            low,
            high,
            "simbas",
            "lis",
            "lis_q",
        ];
        for group in &table.groups {
            let touches = |view: &&mut Self| view.loci.start < group.end && group.start < view.loci.end;
            let touching: Vec<_> = views.iter_mut().filter(touches).collect();
            let hull = touching
                .iter()
                .map(|view| view.loci.clone())
                .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            let Some(rows) = hull.map(|hull| hull.start.max(group.start)..hull.end.min(group.end)) else {
                continue;
            };
            let columns = table.numbers(rows.clone(), names)?;
            for view in touching {
                for row in overlap(&view.loci, &rows) {
                    let bin = &mut view.bins[(rows.start + row - view.loci.start) / view.bin_loci];
                    bin.loci += 1.0;
                    let Bin {
                        position,
                        effect,
                        sd,
                        band: [below, above],
                        diff,
                        smooth,
                        smooth_ends: [low, high],
                        ..
                    } = bin;
                    for (mean, column) in [position, effect, sd, below, above, diff, smooth, low, high]
                        .into_iter()
                        .zip(&columns)
                    {
                        *mean += (column[row] - *mean) / bin.loci;
                    }
                    bin.least
                        .iter_mut()
                        .zip(&columns[9..])
                        .for_each(|(least, column)| *least = least.min(column[row]));
                }
            }
        }

        let mut order = Vec::from_iter(0..views.len());
        order.sort_by_key(|&view| views[view].loci.start);
        let read = |reader: &mut StretchReader, task: usize| views[order[task]].series(test, groups, reader);
        for (series, &view) in parallel::with_buffers(usize::MAX, order.len(), read)?.into_iter().zip(&order)
        {
            views[view].series = series;
        }
        Ok(views)
    }

    fn series(&self, test: &Finished, groups: &Colouring, reader: &mut StretchReader) -> Result<Vec<Series>> {
        // For each sample and bin: the sums of its values, of its reads, and of ones.
        let mut totals = vec![vec![[0.0_f32; 3]; self.bins.len()]; test.columns.len()];
        let mut stored = test.study.stored(self.loci.clone()).enumerate().peekable();
        while let Some(&(_, first)) = stored.peek() {
            let (block, held) = reader.around(test.study.store, test.columns, first)?;
            let own = std::iter::from_fn(|| stored.next_if(|(_, locus)| *locus < held.end));
            let own: Vec<_> = own.map(|(row, locus)| (row / self.bin_loci, locus - held.start)).collect();
            for (sample, totals) in totals.iter_mut().enumerate() {
                for (bin, cell) in own.iter().map(|&(bin, locus)| (bin, sample * held.len() + locus)) {
                    let more = [block.values[cell], block.depths.get(cell).copied().unwrap_or(0.0), 1.0];
                    if !more[0].is_nan() {
                        totals[bin].iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
                    }
                }
            }
        }
        let series = groups.compared.iter().map(|group| {
            let sum = |bin: usize, part: usize| {
                group.samples.iter().map(|&own| f64::from(totals[own][bin][part])).sum::<f64>()
            };
            let dots = |sample: usize| {
                totals[sample].iter().map(|[sum, reads, count]| [sum / count, reads / count]).collect()
            };
            let means = (0..self.bins.len()).map(|bin| sum(bin, 0) / sum(bin, 2)).collect();
            Series { means, samples: group.some(self.quota).map(dots).collect() }
        });
        Ok(series.collect())
    }

    /// The ends of the axis of the samples' values.
    pub fn value_range(&self, kind: Kind) -> (f64, f64) {
        let dots =
            self.series.iter().flat_map(|own| own.samples.iter().flatten()).map(|dot| f64::from(dot[0]));
        let (low, high) =
            Axis::spanning("", dots.chain(self.series.iter().flat_map(|own| own.means.clone()))).range;
        match kind {
            Kind::Signal => (low, high),
            // Small differences are lost on the whole scale.
            _ if high - low < 0.4 => ((low - 0.05).max(-0.01), (high + 0.05).min(1.01)),
            _ => (-0.04, 1.04),
        }
    }

    /// The ends of the smoothed difference's axis.
    pub fn smooth_range(&self) -> (f64, f64) {
        let values = self.bins.iter().flat_map(|bin| [bin.diff, bin.smooth_ends[0], bin.smooth_ends[1]]);
        Axis::spanning("", values.chain([0.0])).range
    }

    /// The ends of the effect's axis. In a tiny design the simultaneous band is so wide that it would hide the rest.
    pub fn effect_range(&self, spread: f64) -> (f64, f64) {
        let reach =
            2.0 * self.bins.iter().flat_map(|bin| bin.pointwise(spread)).map(f64::abs).fold(0.0, f64::max);
        let ends = self.bins.iter().flat_map(|bin| bin.band.map(|end| end.clamp(-reach, reach)));
        Axis::spanning("", ends.chain([0.0])).range
    }
}
