//! Each sample's mean over regions, from the store: `region_means.tsv` and the heatmap's values.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use super::regions::Listed;
use crate::disk::files::AtomicFile;
use crate::disk::parallel;
use crate::error::{AtPath, Result};
use crate::genome::overlap;
use crate::model::study::Study;
use crate::store::{Block, Store};
use crate::text::cells::{Cell, Number};

/// The file's name.
pub const FILE: &str = "region_means.tsv";
/// The loci that are read together.
const STRETCH: usize = 1024;
/// The means that are in memory together.
const MOST_MEANS: usize = 1 << 22;

/// Reads short ranges of a store cheaply, if they come in about genome order.
#[derive(Debug, Default)]
pub struct StretchReader {
    block: Block,
    held: Range<usize>,
}

impl StretchReader {
    /// The stretch that holds a locus, and its loci. `columns` must be the same in every call.
    pub fn around(
        &mut self,
        store: &Store,
        columns: &[usize],
        locus: usize,
    ) -> Result<(&Block, Range<usize>)> {
        if !self.held.contains(&locus) {
            let start = locus / STRETCH * STRETCH;
            self.held = start..store.loci().min(start + STRETCH);
            store.read_into(self.held.clone(), columns, &mut self.block)?;
        }
        Ok((&self.block, self.held.clone()))
    }
}

/// The stored loci on the contig of some tested ones, from the tested locus before them to that after.
fn stored_around(study: &Study, tested: &Range<usize>) -> Range<usize> {
    let stored = |locus: usize| study.stored(locus..locus + 1).next();
    let (first, contigs) = (stored(tested.start).unwrap_or(0), study.store.contigs());
    let contig = &contigs[contigs.partition_point(|contig| contig.loci.end <= first)].loci;
    let start = tested.start.checked_sub(1).and_then(stored).unwrap_or(0);
    start.max(contig.start)..stored(tested.end).map_or(contig.end, |next| contig.end.min(next + 1))
}

/// For each region, given with its tested loci, the plain mean of each column's values at every stored
/// locus in it. That is NaN for a sample with no value there.
pub fn sample_means(
    study: &Study,
    columns: &[usize],
    regions: &[(&Listed, Range<usize>)],
) -> Result<Vec<Vec<f64>>> {
    let mut order = Vec::from_iter(0..regions.len());
    order.sort_by_key(|&region| regions[region].1.start);
    let means = |reader: &mut StretchReader, task: usize| {
        let (region, tested) = &regions[order[task]];
        let (mut loci, mut totals) = (stored_around(study, tested), vec![(0.0, 0.0); columns.len()]);
        while !loci.is_empty() {
            let (block, held) = reader.around(study.store, columns, loci.start)?;
            let near = overlap(&loci, &held);
            let [first, end] = [region.start, region.end]
                .map(|bound| near.start + block.positions[near.clone()].partition_point(|&own| own <= bound));
            for ((sum, count), values) in totals.iter_mut().zip(block.values.chunks(held.len())) {
                for &value in values[first..end].iter().filter(|value| !value.is_nan()) {
                    (*sum, *count) = (*sum + f64::from(value), *count + 1.0);
                }
            }
            loci.start = held.end;
        }
        Ok(totals.into_iter().map(|(sum, count): (f64, f64)| sum / count).collect::<Vec<_>>())
    };
    let mut means: Vec<_> =
        order.iter().zip(parallel::with_buffers(usize::MAX, order.len(), means)?).collect();
    means.sort_by_key(|(region, _)| **region);
    Ok(means.into_iter().map(|(_, means)| means).collect())
}

/// The table of these regions, yet to be moved into place. `samples` names the `columns`.
pub fn file(
    folder: &Path,
    study: &Study,
    (samples, columns): (&[String], &[usize]),
    regions: &[(&Listed, Range<usize>)],
) -> Result<AtomicFile> {
    let path = folder.join(FILE);
    let mut file = AtomicFile::create(&path)?;
    let names: Vec<_> = samples.iter().map(|name| Cell(name).to_string()).collect();
    writeln!(file, "chrom\tstart\tend\t{}", names.join("\t")).at(&path)?;
    for regions in regions.chunks(MOST_MEANS.div_ceil(columns.len())) {
        for ((region, _), means) in regions.iter().zip(sample_means(study, columns, regions)?) {
            write!(file, "{}\t{}\t{}", Cell(&region.chrom), region.start, region.end)
                .and_then(|()| means.iter().try_for_each(|&mean| write!(file, "\t{}", Number(mean))))
                .and_then(|()| writeln!(file))
                .at(&path)?;
        }
    }
    Ok(file)
}
