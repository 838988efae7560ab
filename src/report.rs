//! `report.html`, the figure of a region, and the file for MultiQC.
//!
//! Everything is read back from a test's finished tables and from the store, in bounded memory: one
//! pass over three columns of the loci (`overview`), an even subsample of the store (`checks`), and
//! the surroundings of the top regions (`view`). Each section of the page has its own module.

mod answer;
mod checks;
mod colours;
mod components;
mod figure;
mod fit;
mod genome;
mod grid;
mod methods;
mod multiqc;
mod overview;
mod page;
mod region;
mod regions;
mod samples;
mod view;
mod words;

use std::io::Write;
use std::path::{Path, PathBuf};

pub(crate) use answer::write_index;
pub(crate) use checks::Checks;

use crate::design::{Contrast, Design};
use crate::disk::files;
use crate::error::{Result, refuse};
use crate::genome::bed::Interval;
use crate::genome::contig::canonical;
use crate::model::study::Study;
use crate::results::annotation::Annotation;
use crate::results::sites::SiteTable;
use crate::results::summary::Summary;
use crate::store::Kind;
use crate::text::{list, quote};
use colours::Colouring;
use overview::Overview;
use regions::RegionList;
use view::View;

const FILE: &str = "report.html";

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

    /// Whether a difference's sign means the same at every locus, which an overall test's does not.
    fn has_direction(&self) -> bool {
        self.contrast.comparisons.len() == 1
    }

    /// What a negative and a positive difference mean, as in "regions are …".
    fn directions(&self) -> [String; 2] {
        match self.contrast.raised_group.and_then(|group| self.contrast.groups.get(group)) {
            Some(group) => ["lower", "higher"].map(|word| format!("{word} in {}", group.name)),
            None if self.is_plain_slope() => ["falling", "rising"].map(Into::into),
            None => ["negative", "positive"].map(Into::into),
        }
    }

    /// Whether the test is of one continuous variable alone.
    fn is_plain_slope(&self) -> bool {
        self.contrast.is_slope && self.contrast.variables.len() == 1
    }

    /// What the values are called.
    fn quantity(&self) -> &'static str {
        if self.summary.data == Kind::Signal { "signal" } else { "methylation" }
    }
}

/// Writes a test's report and its file for MultiQC.
pub(crate) fn write(test: &Finished, checks: &Checks) -> Result<()> {
    let table = SiteTable::open(&test.folder, test.study.genome.loci())?;
    let (regions, groups) = (RegionList::read(test)?, Colouring::of_test(test));
    let (overview, samples) = (Overview::read(test, &table, &regions)?, checks.by_group(&groups));
    let mut sections = vec![
        answer::section(test, &regions, &samples),
        samples::section(test, checks, &groups, &samples),
        genome::section(test, &overview, &regions),
    ];
    let bytes = sections.iter().map(page::Section::bytes).sum();
    sections.push(regions.section(bytes, test, &table, &groups, &overview.views)?);
    sections.extend([fit::section(test, &overview), methods::section(test)]);
    multiqc::write(test, &groups, &samples)?;
    page::write(&test.folder.join(FILE), &test.summary.comparison, &sections)
}

/// The kind of a figure's file.
#[derive(Debug, Clone, Copy)]
pub(crate) enum FileType {
    Svg,
    Png,
}

impl FileType {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => Ok(Self::Svg),
            Some("png") => Ok(Self::Png),
            _ => refuse!("--out {} must end in .svg or .png, which chooses the format", path.display()),
        }
    }
}

/// Draws an interval, with the called regions in it shaded.
pub(crate) fn plot(test: &Finished, interval: &Interval, format: FileType, out: &Path) -> Result<()> {
    let (genome, Interval { chrom, start, end, .. }) = (&test.study.genome, interval);
    let Some(contig) = genome.names.iter().position(|name| canonical(name) == canonical(chrom)) else {
        refuse!("the run has no loci on {}; its contigs are {}", quote(chrom), list(&genome.names));
    };
    let (table, whole) = (SiteTable::open(&test.folder, genome.loci())?, genome.contig(contig));
    let rows = table.locate(whole.clone(), *start, *end)?;
    let position = |row: usize| table.numbers(row..row + 1, ["pos"]).map(|[positions]| positions[0] as u32);
    if rows.is_empty() {
        let near =
            (rows.start.saturating_sub(1).max(whole.start)..whole.end.min(rows.start + 1)).map(position);
        let near: Vec<_> = near.map(|position| Ok(position?.to_string())).collect::<Result<_>>()?;
        refuse!(
            "no tested locus lies in {chrom}:{}-{end}; widen it to reach {}",
            start + 1,
            near.join(" or ")
        );
    }
    // A region that names only its contig ends with the last locus.
    let end = if *end == u32::MAX { position(rows.end - 1)? } else { *end };
    let interval = Interval { chrom: genome.names[contig].clone(), start: *start, end, name: None };
    let (regions, groups) = (RegionList::read(test)?, Colouring::of_test(test));
    let title = format!("{}: {}", words::place(&interval.chrom, *start, end), test.summary.comparison);
    let shaded = regions.called_in(&interval);
    let figure =
        region::draw(test, &groups, &View::read(test, &table, &groups, interval, rows)?, &title, &shaded);
    files::write_atomic(out, |file| match format {
        FileType::Svg => file.write_all(figure.svg().as_bytes()),
        FileType::Png => figure.write_png(file),
    })
}
