//! Intervals from BED files and UCSC's `cpgIslandExt` table.

use std::collections::BTreeMap;
use std::path::Path;

use super::contig::{NOT_A_NAME, canonical, is_name};
use crate::error::{Error, Result};
use crate::text::number;
use crate::text::table::Rows;

/// A stretch of a contig, 0-based and half-open as in BED: it holds the 1-based positions
/// `start + 1 ..= end`.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Interval {
    /// The contig, as the file spells it.
    pub chrom: String,
    /// The number of bases before it.
    pub start: u32,
    /// Its last position.
    pub end: u32,
    /// The fourth column, if there is one.
    pub name: Option<String>,
}

impl std::str::FromStr for Interval {
    type Err = &'static str;

    /// Reads `chr19:1,000-5,000` (1-based and inclusive), `chr19:1000` or `chr19`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (chrom, span) = text.trim().rsplit_once(':').unwrap_or((text.trim(), "1-4294967295"));
        let (first, last) = span.split_once(['-', '–']).unwrap_or((span, span));
        match [first, last].map(|end| end.trim().replace([',', '_'], "").parse::<u32>()) {
            [Ok(first), Ok(end)] if first <= end => {
                Ok(Self { chrom: chrom.into(), start: first.saturating_sub(1), end, name: None })
            }
            _ => Err("write CHROM:FIRST-LAST, such as chr19:1000-5000, with FIRST at most LAST"),
        }
    }
}

/// Reads every interval, in the file's order. Track lines, comments and a header are skipped.
pub fn read(path: &Path) -> Result<Vec<Interval>> {
    let mut rows = Rows::open(path)?;
    let preview = rows.preview();
    let is_number =
        |cell: &String| number::parse(cell.as_bytes()).or(number::parse_grouped(cell.as_bytes())).is_some();
    let starts_at = |cells: &[String], chrom: usize| {
        cells.len() >= chrom + 3
            && cells[chrom + 1..chrom + 3].iter().all(is_number)
            && !cells[0].starts_with('#')
    };
    // UCSC's tables start with a numeric bin, before the contig.
    let Some((first_line, chrom)) = preview.iter().find_map(|(line, cells)| {
        let binned = starts_at(cells, 1) && is_number(&cells[0]) && !is_number(&cells[1]);
        (binned || starts_at(cells, 0)).then_some((*line, usize::from(binned)))
    }) else {
        return Err(Error::input(path, "it holds no intervals; a BED file has a contig, a start and an end"));
    };
    let mut intervals = Vec::new();
    while let Some(row) = rows.next_row()? {
        let is_title = row.line() < first_line && !row.cells().iter().skip(1).take(2).any(is_number);
        if is_title || [&b"#"[..], b"track", b"browser"].iter().any(|mark| row.bytes(0).starts_with(mark)) {
            continue;
        }
        if !is_name(row.bytes(chrom)) {
            return Err(row.bad_cell(chrom, NOT_A_NAME));
        }
        let (start, end) = (row.integer(chrom + 1)?, row.integer(chrom + 2)?);
        if end < start {
            return Err(row.error(format!("the interval ends at {end}, before its start at {start}")));
        }
        let name = (!row.is_missing(chrom + 3)).then(|| row.text(chrom + 3).into_owned());
        intervals.push(Interval { chrom: row.text(chrom).into_owned(), start, end, name });
    }
    Ok(intervals)
}

/// The positions that some intervals cover.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Cover(BTreeMap<String, Vec<(u32, u32)>>);

impl Cover {
    /// Joins the intervals that overlap.
    pub fn new(intervals: &[Interval]) -> Self {
        let mut contigs: BTreeMap<String, Vec<(u32, u32)>> = BTreeMap::new();
        for interval in intervals {
            contigs
                .entry(canonical(&interval.chrom).into())
                .or_default()
                .push((interval.start, interval.end));
        }
        contigs.values_mut().for_each(join_overlaps);
        Self(contigs)
    }

    /// The canonical names of the contigs that have intervals.
    pub fn contigs(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The disjoint, ascending (start, end) pairs on a contig.
    pub fn spans(&self, contig: &str) -> &[(u32, u32)] {
        self.0.get(canonical(contig)).map_or(&[], Vec::as_slice)
    }
}

/// Sorts (start, end) pairs, and joins those that overlap or touch.
pub fn join_overlaps(spans: &mut Vec<(u32, u32)>) {
    spans.sort_unstable();
    spans.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        if overlaps {
            kept.1 = kept.1.max(next.1);
        }
        overlaps
    });
}

/// Whether the 1-based `position` lies in one of the [`Cover::spans`].
pub fn covers(spans: &[(u32, u32)], position: u32) -> bool {
    spans.get(spans.partition_point(|span| span.1 < position)).is_some_and(|span| span.0 < position)
}
