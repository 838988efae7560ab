//! The section on the regions: their table, the figure of any one, and the heatmap of the best.

use std::ops::Range;

use askama::Template;
use serde_json::json;

use super::colours::Colouring;
use super::page::{Captioned, Json, Section};
use super::{Finished, heatmap, packed, words};
use crate::error::Result;
use crate::results::regions::{Listed, RegionTable};
use crate::results::sites::SiteTable;

/// The table holds the called regions, and candidates up to this many rows,
const LEAST_ROWS: usize = 1000;
/// within this many bytes.
const TABLE_BYTES: usize = 2_500_000;
/// Views of regions are added while the page stays within this many bytes.
const PAGE_BYTES: usize = 9_500_000;

/// The regions, and the loci of those that pass.
pub struct RegionList {
    pub table: RegionTable,
    pub loci: Vec<Range<usize>>,
}

#[derive(Template)]
#[template(path = "regions.html")]
struct RegionsSection {
    rows: usize,
    candidates: usize,
    called: usize,
    drawn: usize,
    level: f64,
    table: Json,
    heatmap: Option<Captioned>,
    is_smoothed: bool,
}

impl RegionList {
    pub fn read(test: &Finished, sites: &SiteTable) -> Result<Self> {
        let table = RegionTable::open(&test.folder)?;
        let loci = sites.locate(&test.study.genome, table.called(test.level()).iter().map(Listed::place))?;
        Ok(Self { table, loci })
    }

    pub fn called(&self) -> &[Listed] {
        &self.table.listed[..self.loci.len()]
    }

    /// The gene whose promoter or body a region touches.
    pub fn gene(&self, region: &Listed) -> Option<&str> {
        self.table
            .text(region, "gene")
            .filter(|_| self.table.text(region, "gene_relation") != Some("intergenic"))
    }

    /// The section, for a page whose other sections take so many bytes.
    pub fn section(
        &self,
        bytes: usize,
        test: &Finished,
        sites: &SiteTable,
        groups: &Colouring,
    ) -> Result<Section> {
        let (called, candidates, level) = (self.loci.len(), self.table.listed.len(), test.level());
        let heatmap = heatmap::draw(test, self, groups, heatmap::COLOURS)?.map(|figure| {
            let caption = "Each sample's plain mean, as in region_means.tsv. The regions were chosen because the groups \
                           differ in them, so that the samples cluster by group is no further evidence.";
            Captioned::new("The best regions in each sample", figure, caption)
        });
        let left = PAGE_BYTES.saturating_sub(bytes + heatmap.as_ref().map_or(0, |own| own.to_string().len()));
        let mut table = Json::table(
            &self.table.batch,
            0..candidates.min(called.max(LEAST_ROWS)),
            TABLE_BYTES.min(left / 2),
        );
        let rows = table.rows();
        let figures =
            packed::views(test, sites, self, groups, rows, left.saturating_sub(Json::bytes(&table.0)))?;
        let drawn = figures["views"].as_array().map_or(0, Vec::len);
        let folder = if test.has_siblings { format!("DIR/{}", test.summary.test) } else { "DIR".into() };
        table.0["test"] = json!({ "level": level, "called": called, "folder": folder });
        table.0["figures"] = figures;
        Ok(Section::new(
            "Regions",
            RegionsSection {
                rows,
                candidates,
                called,
                drawn,
                level,
                table,
                heatmap,
                is_smoothed: test.is_smoothed(),
            },
        ))
    }
}
