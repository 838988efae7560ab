//! Genes and CpG islands from the user's own files, and where a region lies among them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use arrow_array::{Int64Array, StringArray};
use serde::{Deserialize, Serialize};

use super::columns::NamedColumns;
use super::regions::Listed;
use crate::disk::sealed::Record;
use crate::error::{Error, Result};
use crate::genome::bed::{self, Cover, Interval};
use crate::genome::contig::canonical;
use crate::genome::genes::Genes;
use crate::genome::gff;
use crate::input::covariates::island_relation;
use crate::progress::Progress;
use crate::store::Contig;
use crate::text::quote;

/// The files in a run's folder that keep its genes and its islands.
pub const KEPT: [&str; 2] = ["kept-genes.json", "kept-islands.json"];

/// The columns that annotation can add to `regions.tsv`: three for genes and one for islands.
pub const COLUMNS: [&str; 4] = ["gene", "tss_distance", "gene_relation", "island_relation"];

/// The user's files.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Annotation", about = None, long_about = None)]
pub struct Sources {
    /// Genes, as GTF or GFF3 [default: those that the run's folder keeps]
    #[arg(long, value_name = "GTF")]
    pub genes: Option<PathBuf>,
    /// CpG islands, only to annotate [default: those that the run's folder keeps]
    #[arg(long, value_name = "BED")]
    pub islands: Option<PathBuf>,
}

/// What was read from a file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Track<T> {
    /// The file's name, without its folder.
    pub file: String,
    /// What it holds.
    pub features: T,
}

impl Record for Track<Genes> {
    const FORMAT: &'static str = "methwave-genes";
    const REMEDY: &'static str = "give the file again with --genes, or delete this one";
}

impl Record for Track<Cover> {
    const FORMAT: &'static str = "methwave-islands";
    const REMEDY: &'static str = "give the file again with --islands, or delete this one";
}

impl<T> Track<T> {
    fn new(path: &Path, features: T) -> Self {
        Self { file: path.file_name().unwrap_or_default().to_string_lossy().into(), features }
    }
}

/// Genes, islands, both or neither.
#[derive(Debug, Clone, Default)]
pub struct Annotation {
    /// The genes.
    pub genes: Option<Track<Genes>>,
    /// The islands.
    pub islands: Option<Track<Cover>>,
}

impl Annotation {
    /// Reads the user's files.
    pub fn read(sources: &Sources, progress: &dyn Progress) -> Result<Self> {
        let genes = |path: &Path| Ok(Track::new(path, gff::read(path, progress)?));
        let islands = |path: &Path| Ok(Track::new(path, Cover::new(&bed::read(path)?)));
        Ok(Self {
            genes: sources.genes.as_deref().map(genes).transpose()?,
            islands: sources.islands.as_deref().map(islands).transpose()?,
        })
    }

    /// Refuses a file that names none of the data's contigs, and tells of one that misses many loci.
    pub fn check(&self, contigs: &[Contig], progress: &dyn Progress) -> Result<()> {
        let genes = self.genes.iter().map(|own| (&own.file, own.features.contigs().collect::<HashSet<_>>()));
        let islands = self.islands.iter().map(|own| (&own.file, own.features.contigs().collect()));
        let loci = contigs.last().map_or(0, |contig| contig.loci.end);
        for (file, known) in genes.chain(islands) {
            let absent = || contigs.iter().filter(|contig| !known.contains(canonical(&contig.name)));
            let Some(example) = absent().next().map(|contig| quote(&contig.name)) else { continue };
            let missed: usize = absent().map(|contig| contig.loci.len()).sum();
            if missed == loci {
                let problem = format!(
                    "it has nothing on the data's contigs, such as {example}, but names contigs like {}; \
                     use a file of the same genome build and contig names",
                    quote(known.iter().min().unwrap_or(&""))
                );
                return Err(Error::input(Path::new(file), problem));
            }
            if missed > loci / 100 {
                progress.note(&format!(
                    "{file} has nothing on {} contig(s) with {missed} loci, such as {example}; regions there get NA",
                    absent().count()
                ));
            }
        }
        Ok(())
    }

    /// Fills what is missing from what a run's folder keeps.
    pub fn or_kept(self, folder: &Path) -> Result<Self> {
        fn or_load<T: Record>(given: Option<T>, path: PathBuf) -> Result<Option<T>> {
            if given.is_none() && path.exists() { T::load(&path).map(Some) } else { Ok(given) }
        }
        let [genes, islands] = KEPT.map(|name| folder.join(name));
        Ok(Self { genes: or_load(self.genes, genes)?, islands: or_load(self.islands, islands)? })
    }

    /// Keeps it in a run's folder, so that the user's files are not needed again.
    pub fn keep(&self, folder: &Path) -> Result<()> {
        self.genes.iter().try_for_each(|genes| genes.save(&folder.join(KEPT[0])))?;
        self.islands.iter().try_for_each(|islands| islands.save(&folder.join(KEPT[1])))
    }

    /// The names of the columns that it fills.
    pub fn columns(&self) -> &'static [&'static str] {
        &COLUMNS[if self.genes.is_some() { 0 } else { 3 }..3 + usize::from(self.islands.is_some())]
    }

    /// Adds those columns for some regions.
    pub fn add_to_regions(&self, mut columns: NamedColumns, regions: &[Listed]) -> NamedColumns {
        if let Some(genes) = &self.genes {
            let nearest: Vec<_> =
                regions.iter().map(|own| genes.features.nearest(&own.chrom, own.start, own.end)).collect();
            let nearest = || nearest.iter().copied();
            columns = columns
                .with_gaps("gene", StringArray::from_iter(nearest().map(|own| Some(&own?.gene.name))))
                .with_gaps("tss_distance", Int64Array::from_iter(nearest().map(|own| Some(own?.distance))))
                .with_gaps("gene_relation", StringArray::from_iter(nearest().map(|own| Some(own?.relation))));
        }
        if let Some(islands) = &self.islands {
            let relations = regions.iter().map(|own| {
                let spans = islands.features.spans(&own.chrom);
                let relation =
                    ["island", "shore", "shelf"].get(island_relation(spans, own.start + 1, own.end));
                (!spans.is_empty()).then_some(*relation.unwrap_or(&"open_sea"))
            });
            columns = columns.with_gaps("island_relation", StringArray::from_iter(relations));
        }
        columns
    }

    /// The islands that overlap an interval.
    pub fn islands_in(&self, Interval { chrom, start, end, .. }: &Interval) -> &[(u32, u32)] {
        let spans = self.islands.as_ref().map_or(&[][..], |islands| islands.features.spans(chrom));
        let spans = &spans[spans.partition_point(|span| span.1 <= *start)..];
        &spans[..spans.partition_point(|span| span.0 < *end)]
    }
}
