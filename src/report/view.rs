//! The results and the samples' values in an interval, in at most a figure's width of bins.

use std::ops::Range;

use super::Finished;
use super::colours::Colouring;
use crate::error::Result;
use crate::genome::bed::Interval;
use crate::genome::cut;
use crate::results::sites::SiteTable;
use crate::store::Block;

/// With more loci than this, neighbours share a bin.
const MOST_BINS: usize = 300;
/// With more dots than this, only some samples get any.
const MOST_DOTS: usize = 2400;

/// A locus, or the means over some neighbours.
#[derive(Debug, Clone, Default)]
pub struct Bin {
    pub position: f64,
    pub effect: f64,
    pub sd: f64,
    pub band: [f64; 2],
    /// The least SimBaS, LIS and q-value of LIS.
    pub least: [f64; 3],
    loci: f64,
}

/// A group's values in each bin, NaN where it has none.
#[derive(Debug, Clone)]
pub struct Series {
    pub means: Vec<f64>,
    /// Those of the samples that are drawn.
    pub samples: Vec<Vec<f64>>,
}

#[derive(Debug)]
pub struct View {
    pub interval: Interval,
    pub loci: usize,
    /// The loci in each bin but perhaps the last.
    pub bin_loci: usize,
    pub bins: Vec<Bin>,
    /// One for each compared group.
    pub series: Vec<Series>,
}

impl View {
    /// Reads an interval's `rows`, of which there is at least one.
    pub fn read(
        test: &Finished,
        table: &SiteTable,
        groups: &Colouring,
        interval: Interval,
        rows: Range<usize>,
    ) -> Result<Self> {
        let bin_loci = rows.len().div_ceil(MOST_BINS);
        let mut bins = vec![Bin { least: [1.0; 3], ..Bin::default() }; rows.len().div_ceil(bin_loci)];
        for part in cut(rows.clone(), 1 << 16) {
            let names = ["pos", "effect", "effect_sd", "band_low", "band_high", "simbas", "lis", "lis_q"];
            let columns = table.numbers(part.clone(), names)?;
            for (row, locus) in part.enumerate() {
                let bin = &mut bins[(locus - rows.start) / bin_loci];
                bin.loci += 1.0;
                let [low, high] = &mut bin.band;
                for (mean, column) in
                    [&mut bin.position, &mut bin.effect, &mut bin.sd, low, high].into_iter().zip(&columns)
                {
                    *mean += (column[row] - *mean) / bin.loci;
                }
                bin.least
                    .iter_mut()
                    .zip(&columns[5..])
                    .for_each(|(least, column)| *least = least.min(column[row]));
            }
        }

        let columns: Vec<usize> = groups
            .compared
            .iter()
            .flat_map(|group| &group.samples)
            .map(|&sample| test.columns[sample])
            .collect();
        let (mut totals, mut block) = (vec![vec![(0.0, 0.0); bins.len()]; columns.len()], Block::default());
        let mut stored = test.study.stored(rows.clone()).enumerate().peekable();
        while let Some(&(_, first)) = stored.peek() {
            let own: Vec<_> =
                std::iter::from_fn(|| stored.next_if(|(_, locus)| *locus < first + 1024)).collect();
            let length = own[own.len() - 1].1 + 1 - first;
            test.study.store.read_into(first..first + length, &columns, &mut block)?;
            for (totals, values) in totals.iter_mut().zip(block.values.chunks(length)) {
                for &(row, locus) in own.iter().filter(|(_, locus)| !values[locus - first].is_nan()) {
                    let (sum, count) = &mut totals[row / bin_loci];
                    (*sum, *count) = (*sum + f64::from(values[locus - first]), *count + 1.0);
                }
            }
        }
        let stride = (columns.len() * bins.len()).div_ceil(MOST_DOTS);
        let mut totals = totals.into_iter();
        let series = groups.compared.iter().map(|group| {
            let own: Vec<_> = totals.by_ref().take(group.samples.len()).collect();
            let mean = |bin: usize| {
                let (sum, count) =
                    own.iter().fold((0.0, 0.0), |all, sample| (all.0 + sample[bin].0, all.1 + sample[bin].1));
                sum / count
            };
            let samples =
                own.iter().step_by(stride).map(|own| own.iter().map(|(sum, count)| sum / count).collect());
            Series { means: (0..bins.len()).map(mean).collect(), samples: samples.collect() }
        });
        Ok(Self { interval, loci: rows.len(), bin_loci, series: series.collect(), bins })
    }
}
