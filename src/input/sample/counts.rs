//! What a pass over a sample's file counts, to judge it by.

use crate::input::call::{Call, Strand};
use crate::input::layout::ColumnLayout;
use crate::text::row::Row;

#[derive(Default)]
pub struct RowCounts {
    pub skipped: [u64; 5],
    pub records: u64,
    pub deepest: u32,
    /// Reads in rows that are off and on a cytosine of the genome.
    pub placed_reads: [u64; 2],
    /// Rows whose arithmetic was checked, and the lines of those that failed.
    pub checked: usize,
    pub disagreeing: Vec<u64>,
    /// Rows that were kept with a known strand, and with no known context.
    pub stranded: u64,
    pub unlabelled: u64,
    /// Those of the latter whose spacing was looked at.
    surveyed: u64,
    /// Among them, the runs of 1, 2, 3, 4 and more consecutive positions, and the current one.
    runs: [u64; 5],
    run: usize,
    /// Those among them next to the row before and on its strand.
    neighbours: u64,
    before: (u32, Strand),
}

impl RowCounts {
    #[cold]
    pub fn check(&mut self, layout: &ColumnLayout, row: &Row) {
        if let Some(agrees) = layout.agrees(|column| row.number(column).ok()) {
            self.checked += 1;
            self.disagreeing.extend((!agrees).then_some(row.line()));
        }
    }

    #[inline(always)]
    pub fn count(&mut self, call: &Call) {
        self.records += 1;
        self.deepest = self.deepest.max(call.cells[1]);
        self.stranded += u64::from(call.strand != Strand::Unknown);
        self.unlabelled += u64::from(call.context.is_none());
        // A quarter of the rows, in long stretches, show as much as all.
        if call.context.is_none() && self.records & 0x3000 == 0 {
            let (position, strand) = std::mem::replace(&mut self.before, (call.position, call.strand));
            let gap = call.position.wrapping_sub(position);
            self.surveyed += 1;
            self.runs[self.run.min(4)] += u64::from(gap != 1);
            self.run = if gap == 1 { self.run + 1 } else { 0 };
            let is_single = matches!(call.strand, Strand::Plus | Strand::Minus);
            self.neighbours += u64::from(is_single & (gap == 1) & (call.strand == strand));
        }
    }

    /// CpGs on one strand are never neighbours. Without strands they come in pairs, and three in a row
    /// are rare at any depth. Cytosines of every context make runs whose lengths fall off geometrically.
    pub fn mixes_contexts(&self) -> bool {
        let [_, two, three, four, _] = self.runs;
        self.neighbours >= 10 && 20 * self.neighbours > self.surveyed
            || three >= 20 && 10 * three > two && four < three && three < two
    }
}
