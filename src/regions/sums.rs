//! Sums of rows of values over any regions, in one pass.

use std::collections::HashMap;
use std::ops::Range;

use super::planes::Planes;
use crate::disk::parallel::in_order;
use crate::error::Result;
use crate::genome::{Genome, SECTION, overlap, touching};
use crate::numeric::linear::add_scaled;

/// Passes `take` each region that has loci, with its sum of every row that `read` gives for a section.
pub(super) fn sum_regions(
    genome: &Genome,
    regions: &[Range<usize>],
    read: impl Fn(Range<usize>) -> Result<Vec<Planes>> + Sync,
    mut take: impl FnMut(usize, Vec<f64>) + Send,
) -> Result<()> {
    let sections = touching(regions, genome.loci(), SECTION).into_iter().enumerate();
    let sections: Vec<_> = sections.filter(|(_, regions)| !regions.is_empty()).collect();
    let sum = |(section, own): &(usize, Vec<usize>)| {
        let loci = genome.stretch(*section, SECTION);
        let planes = read(loci.clone())?;
        let part = |&region: &usize| {
            let inside = overlap(&regions[region], &loci);
            let rows = planes.iter().flat_map(|own| (0..own.rows()).map(|row| &own.row(row)[inside.clone()]));
            let sums: Vec<f64> = rows.map(|row| row.iter().map(|&value| f64::from(value)).sum()).collect();
            (region, sums, regions[region].end <= loci.end)
        };
        Ok(own.iter().map(part).collect::<Vec<_>>())
    };
    let mut open: HashMap<usize, Vec<f64>> = HashMap::new();
    in_order(&sections, sum, |parts| {
        for (region, mut sums, ends) in parts {
            add_scaled(&mut sums, 1.0, &open.remove(&region).unwrap_or_default());
            if ends {
                take(region, sums);
            } else {
                open.insert(region, sums);
            }
        }
        Ok(())
    })
}
