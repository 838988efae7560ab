//! `report.html`, the figures for print, and the file for MultiQC.
//!
//! Everything is read back from a test's finished tables and from the store, in bounded memory: one
//! pass over two columns of the loci (`overview`), the sample checks, and the surroundings of the
//! regions (`view`), which the page keeps as compact data (`packed`) for its script to draw. Each
//! section of the page has its own module and template.

mod adjustments;
mod answer;
mod colours;
mod enrichment;
mod figure;
mod fit;
mod genome;
mod grid;
mod heatmap;
mod methods;
mod multiqc;
mod overview;
mod packed;
mod page;
mod plot;
mod region;
mod regions;
mod samples;
mod view;

use std::path::{Path, PathBuf};

use askama::Template;

pub(crate) use answer::write_index;
pub(crate) use plot::plot;
pub use plot::{PlotSettings, StudyFigure};
pub use region::RegionPanel;

use crate::design::{Contrast, Design};
use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Result};
use crate::model::study::Study;
use crate::progress::Warning;
use crate::results::annotation::Annotation;
use crate::results::sample_table::SampleTable;
use crate::results::sites::SiteTable;
use crate::results::summary::Summary;
use crate::samples::{Checks, SheetColumn, flags};
use crate::store::Kind;
use crate::text::words;
use colours::Colouring;
use overview::Overview;
use page::Section;
use regions::RegionList;

pub(crate) const FILE: &str = "report.html";

/// A test whose tables are written.
pub(crate) struct Finished<'a> {
    pub folder: PathBuf,
    pub summary: &'a Summary,
    pub study: Study<'a>,
    /// The store's column for each sample.
    pub columns: &'a [usize],
    /// The samples' names.
    pub samples: &'a [String],
    pub design: &'a Design,
    pub contrast: &'a Contrast,
    pub annotation: &'a Annotation,
    /// Whether the run has other tests.
    pub has_siblings: bool,
}

impl Finished<'_> {
    fn level(&self) -> f64 {
        self.summary.settings.thresholds.fdr()
    }

    /// Whether the posterior borrows strength between loci.
    fn is_smoothed(&self) -> bool {
        self.summary.priors.tree.is_some()
    }

    /// Whether a difference's sign means the same at every locus, which an overall test's does not.
    fn has_direction(&self) -> bool {
        self.contrast.comparisons.len() == 1
    }

    /// What a negative and a positive difference mean, as in "regions are …".
    fn directions(&self) -> [String; 2] {
        match self.contrast.raised_group.and_then(|group| self.contrast.groups.get(group)) {
            Some(group) => {
                let is_spread = self.summary.settings.design.variability;
                let words = if is_spread { ["less varied", "more varied"] } else { ["lower", "higher"] };
                words.map(|word| format!("{word} in {}", group.name))
            }
            None if self.is_plain_slope() => ["falling", "rising"].map(Into::into),
            None => ["negative", "positive"].map(Into::into),
        }
    }

    /// Whether the test is of one continuous variable alone.
    fn is_plain_slope(&self) -> bool {
        self.contrast.is_slope && self.contrast.variables.len() == 1
    }

    /// Its columns are the design's variables, which are all that a run keeps of the sheet.
    fn sample_table<'a>(&'a self, checks: &'a Checks, groups: &Colouring) -> SampleTable<'a> {
        let distances = checks.distances(groups.all().map(|group| &group.samples));
        let flags = flags(self.samples, &self.summary.warnings);
        SampleTable {
            checks,
            names: self.samples,
            columns: SheetColumn::of_design(self.design),
            distances,
            flags,
        }
    }
}

/// What the values are called.
fn quantity(kind: Kind) -> &'static str {
    if kind == Kind::Signal { "signal" } else { "methylation" }
}

/// A colouring for each column that measures or groups the samples.
fn colourings(samples: &SampleTable) -> impl Iterator<Item = (String, Colouring)> {
    let columns = samples.columns.iter().filter(|column| column.is_informative());
    columns.map(|column| (column.name.clone(), Colouring::of_column(column, samples.names.len())))
}

/// Writes a test's report and its file for MultiQC.
pub(crate) fn write(test: &Finished, checks: &Checks) -> Result<()> {
    let (sites, path) = (SiteTable::open(&test.folder, test.study.genome.loci())?, test.folder.join(FILE));
    let (regions, groups) = (RegionList::read(test, &sites)?, Colouring::of_test(test));
    let (overview, samples) = (Overview::read(test, &sites, &regions)?, test.sample_table(checks, &groups));
    let others = colourings(&samples).filter(|(name, _)| *name != test.summary.test);
    let colourings: Vec<_> =
        [(test.summary.test.clone(), groups.clone())].into_iter().chain(others).collect();
    let mut sections = vec![answer::section(test, &regions)];
    sections.extend(enrichment::section(test)?);
    sections.extend([
        genome::section(test, &overview, &regions),
        samples::section(&samples, &colourings).at(&path)?,
    ]);
    sections.extend(adjustments::section(test, &groups));
    sections.extend([fit::section(test, &overview), methods::section(test)]);
    sections.insert(1, regions.section(sections.iter().map(Section::bytes).sum(), test, &sites, &groups)?);
    multiqc::write(test, &groups, &samples)?;
    page::file(&path, &test.summary.comparison, &sections)?.commit()
}

#[derive(Template)]
#[template(path = "qc.html")]
struct QcSection<'a> {
    samples: usize,
    loci: usize,
    warnings: &'a [Warning],
}

/// The page of `qc`, yet to be moved into place.
pub(crate) fn qc_file(folder: &Path, samples: &SampleTable, warnings: &[Warning]) -> Result<AtomicFile> {
    let (path, count) = (folder.join(FILE), samples.names.len());
    let mut colourings: Vec<_> = colourings(samples).collect();
    if colourings.is_empty() {
        colourings.push((
            "nothing".into(),
            Colouring::of_levels(vec![("samples".into(), (0..count).collect())], count),
        ));
    }
    let top = Section::new("", QcSection { samples: count, loci: samples.checks.imported, warnings });
    page::file(&path, "Sample checks", &[top, samples::section(samples, &colourings).at(&path)?])
}
