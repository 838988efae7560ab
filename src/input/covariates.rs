//! Covariates of the hidden Markov model's transitions, for any loci in any order.

mod annotation;
mod sequence;
mod table;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

pub use annotation::island_relation;
pub use table::TableCovariates;

use crate::error::{Error, Result, refuse};
use crate::genome::bed::{self, Cover};
use crate::genome::packed::PackedGenome;
use crate::input::loci::Loci;
use crate::text::quote;
use annotation::Chemistry;

/// The choice of covariates.
#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Hidden Markov model", about = None, long_about = None)]
#[group(id = "covariate_settings")]
pub struct Settings {
    /// CpG islands; transitions then depend on island, shore and shelf, and a run's regions are annotated
    #[arg(long, value_name = "BED")]
    pub islands: Option<PathBuf>,
    /// More that transitions depend on: `gc` and `cpg` (need --fasta), `infinium` (needs --manifest),
    /// or columns of the table; `factor(NAME)` reads numbers as categories
    #[arg(long, alias = "covariate", value_name = "NAMES", value_delimiter = ',')]
    pub covariates: Vec<String>,
    /// A table of chrom, pos and covariates, all of which are used unless --covariates names some
    #[arg(long, value_name = "FILE")]
    pub covariate_table: Option<PathBuf>,
}

impl Settings {
    /// Whether a covariate is read from the reference genome.
    pub(crate) fn needs_genome(&self) -> bool {
        self.covariates.iter().any(|name| ["gc", "cpg"].iter().any(|own| own.eq_ignore_ascii_case(name)))
    }

    /// The files that these settings name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.islands, &self.covariate_table].into_iter().filter_map(Option::as_deref)
    }
}

/// Files that other options name, and which some covariates need.
#[derive(Debug, Clone, Copy, Default)]
pub struct References<'a> {
    /// The array's manifest.
    pub manifest: Option<&'a Path>,
    /// The genome.
    pub fasta: Option<&'a Path>,
}

/// One covariate, which takes several columns if it is categorical.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Covariate {
    /// Its name.
    pub name: String,
    /// The names of its columns.
    pub columns: Vec<String>,
}

impl Covariate {
    fn single(name: &str) -> Self {
        Self { name: name.into(), columns: vec![name.into()] }
    }
}

/// The name and the column indices of each term, when their columns stand side by side.
pub fn spans(terms: &[Covariate]) -> Vec<(&str, Range<usize>)> {
    let ends = terms.iter().scan(0, |end, term| {
        *end += term.columns.len();
        Some(*end)
    });
    terms.iter().zip(ends).map(|(term, end)| (&*term.name, end - term.columns.len()..end)).collect()
}

#[derive(Debug)]
enum Provider {
    Islands(Cover),
    Infinium(Chemistry),
    /// The genome, and whether GC content and CpG content are wanted.
    Sequence(PackedGenome, [bool; 2]),
    Table(Loci, TableCovariates),
}

/// A file of covariates, with counts of the loci that it was asked about and that it knew.
#[derive(Debug)]
struct Source {
    path: PathBuf,
    provider: Provider,
    asked: AtomicUsize,
    known: AtomicUsize,
}

/// Every chosen covariate. Islands and manifests are held in memory. A genome (a quarter of a byte
/// for each base) and a table go to temporary files.
#[derive(Debug, Default)]
pub struct Covariates {
    sources: Vec<Source>,
    terms: Vec<Covariate>,
}

impl Covariates {
    /// Reads the files that the chosen covariates need. Temporary files go to the disk of `scratch`.
    /// A table's column takes precedence over a built-in covariate of the same name.
    pub fn open(settings: &Settings, references: References, scratch: &Path) -> Result<Self> {
        let mut covariates = Self::default();
        let mut names = settings.covariates.clone();
        if let Some(path) = &settings.covariate_table {
            let (loci, columns) = table::read_table(path, &mut names, scratch)?;
            covariates.add(path, columns.terms(), Provider::Table(loci, columns));
        }
        if let Some(name) = names.iter().find(|name| !table::is_built_in(name)) {
            let name = quote(name);
            refuse!("the covariate {name} is not gc, cpg or infinium; give its table with --covariate-table");
        }
        let wants = |wanted: &str| names.iter().any(|name| name.eq_ignore_ascii_case(wanted));
        if let Some(path) = &settings.islands {
            let term =
                Covariate { name: "islands".into(), columns: annotation::RELATIONS.map(Into::into).into() };
            covariates.add(path, vec![term], Provider::Islands(Cover::new(&bed::read(path)?)));
        }
        if wants("infinium") {
            let Some(path) = references.manifest else { refuse!("the covariate infinium needs --manifest") };
            covariates.add(
                path,
                vec![Covariate::single("infinium")],
                Provider::Infinium(Chemistry::read(path)?),
            );
        }
        if wants("gc") || wants("cpg") {
            let Some(path) = references.fasta else { refuse!("the covariates gc and cpg need --fasta") };
            let terms = ["gc", "cpg"].into_iter().filter(|name| wants(name)).map(Covariate::single).collect();
            let genome = PackedGenome::read(path, scratch)?;
            covariates.add(path, terms, Provider::Sequence(genome, ["gc", "cpg"].map(wants)));
        }
        Ok(covariates)
    }

    fn add(&mut self, path: &Path, terms: Vec<Covariate>, provider: Provider) {
        self.terms.extend(terms);
        self.sources.push(Source { path: path.into(), provider, asked: 0.into(), known: 0.into() });
    }

    /// The covariates, in the order of their columns.
    pub fn terms(&self) -> &[Covariate] {
        &self.terms
    }

    /// The columns for loci at these 1-based positions, with NaN where a value is unknown. Probe ids
    /// tell replicate probes apart; without them a probe is found by its position.
    pub fn columns(&self, contig: &str, positions: &[u32], probes: Option<&[&str]>) -> Result<Vec<Vec<f32>>> {
        let mut all = Vec::new();
        for source in &self.sources {
            let first = all.len();
            let mut known = None;
            match &source.provider {
                Provider::Islands(cover) => {
                    known = Some(if cover.spans(contig).is_empty() { 0 } else { positions.len() });
                    all.extend(annotation::relations(cover.spans(contig), positions));
                }
                Provider::Infinium(chemistry) => all.push(chemistry.column(contig, positions, probes)),
                Provider::Sequence(genome, wanted) => {
                    let contents = sequence::contents(genome, contig, positions)?.into_iter().zip(wanted);
                    all.extend(contents.filter_map(|(column, wanted)| wanted.then_some(column)));
                }
                Provider::Table(loci, columns) => {
                    let (values, found) = loci.look_up(contig, positions)?;
                    known = Some(found);
                    all.extend(columns.expand(values));
                }
            }
            let known = known.unwrap_or_else(|| all[first].iter().filter(|value| !value.is_nan()).count());
            source.asked.fetch_add(positions.len(), Relaxed);
            source.known.fetch_add(known, Relaxed);
        }
        Ok(all)
    }

    /// Fails if a file knew under half of the loci asked about so far, or the islands lay on none of
    /// their contigs. Call it once the loci to fit on have their columns.
    pub fn verify(&self) -> Result<()> {
        for source in &self.sources {
            let (asked, known) = (source.asked.load(Relaxed), source.known.load(Relaxed));
            let needed = if matches!(source.provider, Provider::Islands(_)) {
                asked.min(1)
            } else {
                asked.div_ceil(2)
            };
            if known < needed {
                let problem = format!(
                    "it covers only {known} of {asked} loci; check that it has the same genome build, \
                     contig names and 1-based positions"
                );
                return Err(Error::input(&source.path, problem));
            }
        }
        Ok(())
    }
}
