//! The one pass over every locus, which gathers what the genome-wide figures need.

use std::collections::HashMap;
use std::ops::Range;

use super::Finished;
use super::grid::Grid;
use super::regions::RegionList;
use crate::error::Result;
use crate::genome::bed::Interval;
use crate::results::regions::Listed;
use crate::results::sites::SiteTable;

/// The classes of loci: outside the called regions, and in one that loses or gains.
pub const CLASSES: [u8; 3] = [0, 1, 2];
/// Bins of the histogram for each unit of z.
pub const PER_UNIT: f64 = 5.0;
/// The histogram spans this z each way.
pub const REACH: f64 = 8.0;
/// The parts of the genome whose first position is noted.
const MARKS: usize = 6;

pub struct Overview {
    /// z against the locus's place in genome order, from −1 to 1.
    pub genome: Grid,
    /// |z| against the difference.
    pub volcano: Grid,
    /// The loci in each bin of z.
    pub histogram: Vec<u64>,
    /// The number and position of a few evenly spread loci.
    pub marks: Vec<(usize, f64)>,
    /// For each region that is drawn, its surroundings and their rows.
    pub views: Vec<(Interval, Range<usize>)>,
    /// For each of those regions, the number and z of its strongest locus.
    pub peaks: Vec<(usize, f64)>,
}

/// The rows of some ascending positions that lie in an interval.
fn within(positions: &[f64], start: u32, end: u32) -> Range<usize> {
    let [first, last] =
        [start, end].map(|bound| positions.partition_point(|&position| position <= bound.into()));
    first..last
}

impl Overview {
    pub fn read(test: &Finished, table: &SiteTable, regions: &RegionList) -> Result<Self> {
        let (genome, drawn) = (&test.study.genome, regions.drawn());
        let surroundings = |region: &Listed| {
            let flank = ((region.end - region.start) / 2).max(500);
            let (start, end) = (region.start.saturating_sub(flank), region.end.saturating_add(flank));
            (Interval { chrom: region.chrom.clone(), start, end, name: None }, 0..0)
        };
        let mut overview = Self {
            genome: Grid::new([1.0, 5.0]),
            volcano: Grid::new([1.01 / 16.0, 5.0]),
            histogram: vec![0; (2.0 * REACH * PER_UNIT) as usize],
            marks: Vec::new(),
            views: drawn.iter().map(surroundings).collect(),
            peaks: vec![(0, 0.0); drawn.len()],
        };
        let mut by_contig: HashMap<&str, Vec<&Listed>> = HashMap::new();
        for region in &regions.table.listed[..regions.called.max(drawn.len())] {
            by_contig.entry(&region.chrom).or_default().push(region);
        }
        let (step, mut classes) = (2.0 / genome.loci() as f64, Vec::new());
        for rows in &table.groups {
            let [positions, differences, z] = table.numbers(rows.clone(), ["pos", "diff", "z"])?;
            classes.clear();
            classes.resize(rows.len(), CLASSES[0]);
            for piece in genome.pieces(rows.clone()) {
                let own = piece.from(rows.start);
                let locate = |start, end| {
                    let found = within(&positions[own.clone()], start, end);
                    own.start + found.start..own.start + found.end
                };
                for region in by_contig.get(&*genome.names[piece.contig]).into_iter().flatten() {
                    let inside = locate(region.start, region.end);
                    if region.rank <= regions.called {
                        classes[inside.clone()]
                            .fill(CLASSES[if region.diff < 0.0 && test.has_direction() { 1 } else { 2 }]);
                    }
                    let Some((interval, view)) = overview.views.get_mut(region.rank - 1) else {
                        continue;
                    };
                    let around = locate(interval.start, interval.end);
                    if !around.is_empty() {
                        *view = if view.end == 0 { rows.start + around.start } else { view.start }
                            ..rows.start + around.end;
                    }
                    let peak = &mut overview.peaks[region.rank - 1];
                    for row in inside {
                        if z[row].abs() >= peak.1.abs() {
                            *peak = (rows.start + row, z[row]);
                        }
                    }
                }
            }
            let marks = (0..MARKS)
                .map(|mark| (2 * mark + 1) * genome.loci() / (2 * MARKS))
                .filter(|row| rows.contains(row));
            overview.marks.extend(marks.map(|row| (row, positions[row - rows.start])));
            for (row, ((&z, &difference), &class)) in
                rows.clone().zip(z.iter().zip(&differences).zip(&classes))
            {
                overview.genome.add(((row as f64 + 0.5) * step - 1.0, z), class);
                overview.volcano.add((difference, z.abs()), class);
                if z.abs() < REACH {
                    overview.histogram[((z + REACH) * PER_UNIT) as usize] += 1;
                }
            }
        }
        Ok(overview)
    }
}
