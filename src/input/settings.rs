//! The options of an import.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::layout::ColumnLayout;

/// How to read a study's files, and which loci to keep.
#[derive(Debug, Clone, Default, PartialEq, Args, Serialize, Deserialize)]
#[serde(default)]
#[command(about = None, long_about = None)]
pub struct ImportSettings {
    /// A table of loci by samples (text, Parquet or Arrow), instead of a file for each sample
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub matrix: Option<PathBuf>,
    /// Total reads, shaped as --matrix, which then holds methylated reads
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub coverage: Option<PathBuf>,
    /// Places an array's probes: an Illumina or Zhou manifest, or a table of probe, chrom and pos
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub manifest: Option<PathBuf>,
    /// The genome build whose columns of the manifest are used, such as hg38 [default: its main ones]
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    pub build: Option<String>,
    /// The format of the samples' files whose content and name leave it open
    #[arg(long, value_enum, help_heading = "Input")]
    pub format: Option<Format>,
    /// The layout of the samples' files, such as chrom,start,end,meth,total
    #[arg(long, value_enum, value_name = "FIELDS", value_delimiter = ',', ignore_case = true)]
    #[arg(allow_hyphen_values = true, conflicts_with = "format", help_heading = "Input")]
    pub columns: Vec<Field>,
    /// What the numbers of a matrix or bedGraph are [default: recognised from their range]
    #[arg(long, value_enum, help_heading = "Input")]
    pub values: Option<Values>,
    /// The reference genome, which gives strand and context to files that lack them
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub fasta: Option<PathBuf>,
    /// The cytosine context to keep [default: cg; all for 4mc and 6ma]
    #[arg(long, value_enum, ignore_case = true, help_heading = "Input")]
    pub context: Option<Context>,
    /// The modification to count in nanopore files [default: 5mc]
    #[arg(long, value_enum, ignore_case = true, help_heading = "Input")]
    pub modification: Option<Modification>,
    /// Add up the reads of a sample's files, such as lanes: rows of the sheet with one name, or files joined into one
    #[arg(long, help_heading = "Input")]
    pub sum_files: bool,
    /// Fewest reads for a sample to count as covered at a locus [default: 1]
    #[arg(long, value_name = "N", help_heading = "Filters")]
    pub min_coverage: Option<u32>,
    /// Most reads for a sample to count as covered at a locus
    #[arg(long, value_name = "N", help_heading = "Filters")]
    pub max_coverage: Option<u32>,
    /// Fewest covered samples for a locus to be kept [default: 1]
    #[arg(long, value_name = "N", help_heading = "Filters")]
    pub min_samples: Option<u32>,
    /// A value is missing where its detection p-value is above this [default: 0.01]
    #[arg(long, value_name = "P", help_heading = "Filters")]
    pub detection_p: Option<f64>,
    /// Keep only the loci in these BED intervals, or in this list of probe ids
    #[arg(long, value_name = "FILE", help_heading = "Filters")]
    pub include: Option<PathBuf>,
    /// Drop the loci in these BED intervals, or in this list of probe ids
    #[arg(long, value_name = "FILE", help_heading = "Filters")]
    pub exclude: Option<PathBuf>,
}

impl ImportSettings {
    /// The files that the options name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let options =
            [&self.matrix, &self.coverage, &self.manifest, &self.fasta, &self.include, &self.exclude];
        options.into_iter().filter_map(Option::as_deref)
    }

    /// The context that is kept.
    pub fn context(&self) -> Context {
        let is_bacterial =
            matches!(self.modification, Some(Modification::N4Methyl | Modification::Methyladenine));
        self.context.unwrap_or(if is_bacterial { Context::All } else { Context::Cg })
    }

    /// The layout of `--columns`, or what is wrong with it.
    pub(super) fn layout(&self) -> Option<Result<ColumnLayout, String>> {
        let layout =
            || ColumnLayout::new(self.columns.clone()).map_err(|problem| format!("--columns {problem}"));
        (!self.columns.is_empty()).then(layout)
    }

    /// The same settings with other paths.
    pub(super) fn with_paths(&self, change: impl Fn(&Path) -> PathBuf) -> Self {
        let mut settings = self.clone();
        let Self { matrix, coverage, manifest, fasta, include, exclude, .. } = &mut settings;
        [matrix, coverage, manifest, fasta, include, exclude]
            .into_iter()
            .flatten()
            .for_each(|path| *path = change(path));
        settings
    }

    /// As a store keeps them. A path need not be UTF-8, but JSON must.
    pub(super) fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self.with_paths(|path| path.display().to_string().into()))
    }
}

/// The layout of a file that holds one sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)] // Comments here would fill `--help`; docs/inputs.md describes each format.
#[non_exhaustive]
pub enum Format {
    BismarkCov,
    BismarkZeroCov,
    BismarkMergedCov,
    BismarkReport,
    BismarkZeroReport,
    Methyldackel,
    Methylkit,
    Modkit,
    Modbam2bed,
    Encode,
    PbCpgTools,
    Methbat,
    Dss,
    MethUnmeth,
    Biscuit,
    PercentDepth,
    Allc,
    Cgmap,
    Dnmtools,
    Bedgraph,
    Nanopolish,
    Wgbstools,
}

/// What a column of a sample's file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)] // As for formats.
#[non_exhaustive]
pub enum Field {
    Chrom,
    Start,
    Pos,
    End,
    Meth,
    Unmeth,
    Total,
    Beta,
    Percent,
    Value,
    Strand,
    Context,
    Mod,
    Other,
    UnmethPercent,
    Haplotype,
    Motifs,
    #[value(name = "-")]
    #[serde(rename = "-")]
    Skip,
}

impl Field {
    pub(super) const COUNTS: [Self; 3] = [Self::Meth, Self::Unmeth, Self::Total];
    pub(super) const LEVELS: [Self; 3] = [Self::Beta, Self::Percent, Self::Value];
}

/// The scale of numbers that are not counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Values {
    /// Methylation from 0 to 1
    Beta,
    /// Methylation from 0 to 100
    Percent,
    /// M-values, the logit in base 2
    M,
    /// The logit in base e
    Logit,
    /// Another signal, such as copy-number log ratios, which is never transformed
    Signal,
}

/// The bases after a cytosine. H is A, C or T.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Context {
    /// CpG, whose two strands are pooled
    #[default]
    #[value(alias = "cpg")]
    Cg,
    /// CHG
    Chg,
    /// CHH
    Chh,
    /// Every cytosine, with no pooling
    All,
}

/// A modification of a base.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Modification {
    /// 5-methylcytosine
    #[default]
    #[value(name = "5mc")]
    #[serde(rename = "5mc")]
    Methyl,
    /// 5-hydroxymethylcytosine
    #[value(name = "5hmc")]
    #[serde(rename = "5hmc")]
    Hydroxymethyl,
    /// Their sum, which is what bisulfite measures
    #[serde(rename = "both")]
    Both,
    /// 4-methylcytosine
    #[value(name = "4mc")]
    #[serde(rename = "4mc")]
    N4Methyl,
    /// 6-methyladenine
    #[value(name = "6ma")]
    #[serde(rename = "6ma")]
    Methyladenine,
}

/// How the command line spells a choice.
pub(super) fn spelling(choice: &impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
