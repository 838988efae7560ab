//! `enrich`: a finished run's regions against gene sets and features.

use std::path::PathBuf;

use arrow_array::RecordBatch;

use super::finished::finished_summary;
use super::plan::Test;
use super::{Run, Summary};
use crate::disk::files;
use crate::error::{AtPath, Result, refuse};
use crate::progress::Progress;
use crate::results::enrichment::{self, Collection};
use crate::results::regions::{Listed, RegionTable};
use crate::results::sites::SiteTable;
use crate::text::words;

/// What the regions are tested against.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct EnrichSettings {
    /// Gene sets. Repeat it for several files
    #[arg(long, value_name = "GMT", required_unless_present = "features")]
    pub sets: Vec<PathBuf>,
    /// Features; intervals with one name in the fourth column form a set. Repeat it for several files
    #[arg(long, value_name = "BED")]
    pub features: Vec<PathBuf>,
    /// Test the blocks, and not the focal regions
    #[arg(long)]
    pub blocks: bool,
}

impl Run {
    /// Writes each test's `enrichment.tsv` and its report, and returns the tables.
    pub fn enrich(&self, settings: &EnrichSettings, progress: &dyn Progress) -> Result<Vec<RecordBatch>> {
        if settings.sets.is_empty() && settings.features.is_empty() {
            refuse!("there is nothing to test the regions against; give --sets or --features");
        }
        let (mut tables, mut results) = (Vec::new(), Vec::new());
        for test in self.chosen.clone() {
            let test = Test::open(self, test)?;
            let summary = finished_summary(&test.folder)?;
            tables.push(enrich(&test, &summary, settings, progress)?);
            results.extend(enrichment::files(&test.folder, &tables[tables.len() - 1])?);
        }
        let summaries = self.reannotate(progress)?;
        files::commit_all(results, || Ok(()))?;
        self.write_reports(&summaries, progress).map(|()| tables)
    }
}

fn enrich(
    test: &Test,
    summary: &Summary,
    settings: &EnrichSettings,
    progress: &dyn Progress,
) -> Result<RecordBatch> {
    let (genome, thresholds) = (&test.study.genome, &summary.settings.thresholds);
    let (sites, table) = (SiteTable::open(&test.folder, genome.loci())?, RegionTable::open(&test.folder)?);
    let called = table.called(thresholds.fdr());
    let is_wanted = |region: &&Listed| settings.blocks == (table.text(region, "kind") == Some("block"));
    let wanted: Vec<_> = called.iter().filter(is_wanted).collect();
    let (one, many, other) = match settings.blocks {
        true => ("block", "blocks", "leave out --blocks"),
        false if wanted.len() < called.len() => ("focal region", "focal regions", "add --blocks"),
        false => ("region", "regions", ""),
    };
    if wanted.is_empty() && test.run.chosen.len() == 1 {
        let remedy =
            if called.is_empty() { "`methwave call` with a larger --fdr may pass some" } else { other };
        refuse!("no {one} passes at level {}, so there is nothing to test; {remedy}", thresholds.fdr());
    }
    progress.note(&format!("Test {}: {}", summary.test, words::counted(wanted.len(), one, many)));
    progress.begin("Testing the sets", 1);
    let annotation = test.run.annotation()?;
    let genes =
        settings.sets.iter().map(|path| Collection::of_genes(path, annotation, &sites, genome, progress));
    let features =
        settings.features.iter().map(|path| Collection::of_features(path, &sites, genome, progress));
    let collections = genes.chain(features).collect::<Result<Vec<_>>>()?;
    let tested = match thresholds.regions {
        Some(_) => sites.locate(genome, table.listed.iter().map(Listed::place))?,
        None => vec![0..genome.loci(); 1],
    };
    let located = sites.locate(genome, wanted.iter().map(|region| region.place()))?;
    let regions: Vec<_> = wanted.into_iter().zip(located).collect();
    enrichment::test(&collections, &regions, &tested, test.locus.contrast.comparisons.len() == 1)
        .at(&test.folder)
}
