//! The one pass over every locus, which gathers what the genome-wide figures need.

use super::Finished;
use super::grid::Grid;
use super::regions::RegionList;
use crate::error::Result;
use crate::genome::overlap;
use crate::results::sites::SiteTable;

/// The classes of loci: outside the called regions, and in one that loses or gains.
pub const CLASSES: [u8; 3] = [0, 1, 2];
/// Bins of the histogram for each unit of z.
pub const PER_UNIT: f64 = 5.0;
/// The histogram spans this z each way.
pub const REACH: f64 = 8.0;
/// Bins for each unit of |z| in the finer one, which ends at the largest |z| whose p-value is not zero.
pub const FINE_PER_UNIT: f64 = 512.0;
const FINE_BINS: usize = 38 * FINE_PER_UNIT as usize;
/// The parts of the genome whose first position is noted.
const MARKS: usize = 6;
/// The best regions whose strongest locus is noted.
const PEAKS: usize = 10;

pub struct Overview {
    /// z against the locus's place in genome order, from −1 to 1.
    pub genome: Grid,
    /// |z| against the difference.
    pub volcano: Grid,
    /// The loci in each bin of z.
    pub histogram: Vec<u64>,
    /// The loci in each fine bin of |z|.
    pub sizes: Vec<u64>,
    /// The number and position of a few evenly spread loci.
    pub marks: Vec<(usize, f64)>,
    /// For each of the best regions, the number and z of its strongest locus.
    pub peaks: Vec<(usize, f64)>,
}

impl Overview {
    pub fn read(test: &Finished, table: &SiteTable, regions: &RegionList) -> Result<Self> {
        let genome = &test.study.genome;
        let mut overview = Self {
            genome: Grid::new([1.0, 5.0]),
            volcano: Grid::new([1.01 / 16.0, 5.0]),
            histogram: vec![0; (2.0 * REACH * PER_UNIT) as usize],
            sizes: vec![0; FINE_BINS],
            marks: Vec::new(),
            peaks: vec![(0, 0.0); regions.loci.len().min(PEAKS)],
        };
        // A region inside a longer one shows its own direction.
        let mut longest_first: Vec<_> = regions.called().iter().zip(&regions.loci).collect();
        longest_first.sort_by_key(|(_, loci)| std::cmp::Reverse(loci.len()));
        let (step, mut classes) = (2.0 / genome.loci() as f64, Vec::new());
        for rows in &table.groups {
            let [differences, z] = table.numbers(rows.clone(), ["diff", "z"])?;
            classes.clear();
            classes.resize(rows.len(), CLASSES[0]);
            for (region, loci) in
                longest_first.iter().filter(|(_, own)| own.start < rows.end && rows.start < own.end)
            {
                let inside = overlap(loci, rows);
                classes[inside.clone()]
                    .fill(CLASSES[if region.diff < 0.0 && test.has_direction() { 1 } else { 2 }]);
                let Some(peak) = overview.peaks.get_mut(region.rank - 1) else { continue };
                for row in inside {
                    if z[row].abs() >= peak.1.abs() {
                        *peak = (rows.start + row, z[row]);
                    }
                }
            }
            for (row, ((&z, &difference), &class)) in
                rows.clone().zip(z.iter().zip(&differences).zip(&classes))
            {
                overview.genome.add(((row as f64 + 0.5) * step - 1.0, z), class);
                overview.volcano.add((difference, z.abs()), class);
                overview.sizes[((z.abs() * FINE_PER_UNIT) as usize).min(FINE_BINS - 1)] += 1;
                if z.abs() < REACH {
                    overview.histogram[((z + REACH) * PER_UNIT) as usize] += 1;
                }
            }
        }
        for row in (0..MARKS).map(|mark| (2 * mark + 1) * genome.loci() / (2 * MARKS)) {
            overview.marks.push((row, table.numbers(row..row + 1, ["pos"])?[0][0]));
        }
        Ok(overview)
    }

    /// The inflation factor λ: the median z² over that of a standard normal z.
    pub fn inflation(&self) -> f64 {
        let (half, mut below) = (self.sizes.iter().sum::<u64>() as f64 / 2.0, 0.0);
        let median = self.sizes.iter().enumerate().find_map(|(bin, &count)| {
            below += count as f64;
            (below >= half).then(|| (bin as f64 + 1.0 - (below - half) / count as f64) / FINE_PER_UNIT)
        });
        (median.unwrap_or(f64::NAN) / super::view::spread(0.5)).powi(2)
    }
}
