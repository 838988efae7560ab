//! The section on the regions: their table, and the figures of the best.

use std::ops::Range;

use rayon::prelude::*;
use serde_json::json;

use super::colours::Groups;
use super::page::Page;
use super::window::Window;
use super::{Finished, region, words};
use crate::error::Result;
use crate::genome::bed::Interval;
use crate::results::listed::{Listed, RegionList};
use crate::results::sites::SiteTable;
use crate::text::cells::Cell;

/// The table holds the called regions, and candidates up to this many rows,
const LEAST_ROWS: usize = 1000;
/// within this many bytes.
const TABLE_BYTES: usize = 2_500_000;
/// Figures of regions are added while the page stays within this many bytes, without the table.
const PAGE_BYTES: usize = 6_500_000;

/// The head of `regions.tsv`.
pub struct Regions {
    header: Vec<String>,
    /// Best first. Those beyond the report's table do not keep their lines.
    pub listed: Vec<Listed>,
    /// How many of them pass.
    pub called: usize,
    /// How many the table holds.
    rows: usize,
    /// How many get a figure, if the bytes allow.
    figures: usize,
}

impl Regions {
    pub fn read(test: &Finished) -> Result<Self> {
        let list = RegionList::open(&test.folder)?;
        let mut regions =
            Self { header: list.header.clone(), listed: Vec::new(), called: 0, rows: 0, figures: 0 };
        let mut bytes = 0;
        for region in list {
            let mut region = region?;
            if region.q <= test.level() && regions.called == regions.listed.len() {
                regions.called += 1;
            } else if regions.listed.len() >= LEAST_ROWS {
                break;
            }
            // In the page, a tab takes two bytes and `<` takes six.
            bytes += region.line.len() + regions.header.len() + 5 * region.line.matches('<').count();
            if bytes > TABLE_BYTES {
                region.line = String::new();
            } else {
                regions.rows += 1;
            }
            regions.listed.push(region);
        }
        // A larger study can afford more figures.
        let affordable = (30 + test.summary.loci / 40_000).min(200);
        regions.figures = regions.called.clamp(10, affordable).min(regions.rows);
        Ok(regions)
    }

    pub fn drawn(&self) -> &[Listed] {
        &self.listed[..self.figures]
    }

    /// The called regions that overlap an interval.
    pub fn called_in(&self, Interval { chrom, start, end, .. }: &Interval) -> Vec<(u32, u32)> {
        let overlaps = |own: &&Listed| own.start < *end && *start < own.end && own.chrom == *chrom;
        self.listed[..self.called].iter().filter(overlaps).map(|own| (own.start, own.end)).collect()
    }

    /// The gene whose promoter or body a region touches.
    pub fn gene<'a>(&self, region: &'a Listed) -> Option<&'a str> {
        let cell = |name| RegionList::cell(&self.header, &region.line, name);
        cell("gene").filter(|_| matches!(cell("gene_relation"), Some("promoter" | "body"))).map(Cell::restore)
    }

    pub fn section(
        &self,
        page: &mut Page,
        test: &Finished,
        table: &SiteTable,
        groups: &Groups,
        windows: &[(Interval, Range<usize>)],
    ) -> Result<()> {
        page.section("Regions");
        if self.rows == 0 {
            page.paragraph("There is no candidate region, so regions.tsv has only its header.");
            return Ok(());
        }
        let draw = |(own, (interval, rows)): (&Listed, &(Interval, Range<usize>))| {
            if rows.is_empty() {
                return Ok(None);
            }
            let gene =
                self.gene(own).map(|gene| format!(" ({})", words::shortened(gene, 20))).unwrap_or_default();
            let title = format!(
                "{}. {}{gene}: difference {:+.3}, q = {}",
                own.rank,
                words::place(&words::shortened(&own.chrom, 24), own.start, own.end),
                own.diff,
                words::rounded(own.q, 2)
            );
            let window = Window::read(test, table, groups, interval.clone(), rows.clone())?;
            Ok(Some((own.rank, region::draw(test, groups, &window, &title, &[(own.start, own.end)]).svg())))
        };
        let mut figures: Vec<_> = self
            .drawn()
            .par_iter()
            .zip(windows)
            .map(draw)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        let mut bytes = page.bytes();
        figures.retain(|(_, svg)| {
            bytes += svg.len();
            bytes <= PAGE_BYTES
        });

        page.paragraph(&self.introduction(test, figures.len()));
        let lines: Vec<&str> = self.listed[..self.rows].iter().map(|region| &*region.line).collect();
        let folder = if test.has_siblings { format!("DIR/{}", test.summary.test) } else { "DIR".into() };
        page.data_table(
            "region-table",
            &json!({ "header": self.header, "lines": lines, "level": test.level(), "folder": folder }),
        );
        page.element("p class=\"hint\"", "Differences and their intervals do not allow for the choice of the best regions, and so tend to overstate them.");
        page.markup("<figure id=\"view\"><div id=\"drawing\"></div>").element(
            "figcaption",
            "The region is shaded. Top: each sample, and the plain mean of each group. Middle: the model's effect; where the \
             simultaneous band leaves out zero, SimBaS flags the locus. Below: SimBaS, with its level dashed, and LIS, the \
             chance that a locus does not differ.",
        );
        page.element("p class=\"hint\"", "To draw this region as SVG or PNG, with DIR the run's folder:");
        page.markup("<pre id=\"command\"></pre></figure>");
        figures.iter().for_each(|(rank, svg)| page.hidden_figure(*rank, svg));
        Ok(())
    }

    fn introduction(&self, test: &Finished, figures: usize) -> String {
        let (all, level) = (test.summary.calls.candidates, test.level());
        let held = match self.rows {
            rows if rows == all => format!("all {} of regions.tsv", words::counted(all, "row", "rows")),
            rows => {
                format!("the first {} of the {} rows of regions.tsv", words::count(rows), words::count(all))
            }
        };
        let weak = if self.rows > self.called {
            format!(" Those in grey have q above {level} and are not findings.")
        } else {
            String::new()
        };
        format!(
            "The table holds {held}, best first, with 1-based positions.{weak} Choose a row to see its region; the first {} \
             are drawn here.",
            words::count(figures)
        )
    }
}
