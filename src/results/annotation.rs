//! Genes and CpG islands, from the user's own files or an array's manifest.

mod placement;
mod probes;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use placement::COLUMNS;

use crate::disk::sealed::Record;
use crate::error::{Error, Result};
use crate::genome::bed::{self, Cover, Interval};
use crate::genome::contig::canonical;
use crate::genome::genes::Genes;
use crate::genome::gff;
use crate::progress::Progress;
use crate::store::{Contig, Store};
use crate::text::{quote, words};
use probes::ProbeNotes;

/// The files in a run's folder that keep its genes, its islands and its manifest's notes.
pub const KEPT: [&str; 3] = ["kept-genes.json", "kept-islands.json", "kept-probes.json"];

/// The user's files.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Annotation", about = None, long_about = None)]
pub struct Sources {
    /// Genes, as GTF, GFF3 or BED [default: those that the run's folder keeps]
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

impl Record for Track<ProbeNotes> {
    const FORMAT: &'static str = "methwave-probes";
    const REMEDY: &'static str =
        "repeat the `methwave run` command, which keeps the draws, or delete this file";
}

impl<T> Track<T> {
    fn new(path: &Path, features: T) -> Self {
        Self { file: path.file_name().unwrap_or_default().to_string_lossy().into(), features }
    }
}

/// What is known of genes and islands, which may be nothing.
#[derive(Debug, Clone, Default)]
pub struct Annotation {
    /// The genes.
    pub genes: Option<Track<Genes>>,
    /// The islands.
    pub islands: Option<Track<Cover>>,
    /// What a manifest says of both.
    pub probes: Option<Track<ProbeNotes>>,
}

impl Annotation {
    /// Reads the user's files.
    pub fn read(sources: &Sources, progress: &dyn Progress) -> Result<Self> {
        let genes = |path: &Path| Ok(Track::new(path, gff::read(path, progress)?));
        let islands = |path: &Path| Ok(Track::new(path, Cover::new(&bed::read(path)?)));
        Ok(Self {
            genes: sources.genes.as_deref().map(genes).transpose()?,
            islands: sources.islands.as_deref().map(islands).transpose()?,
            probes: None,
        })
    }

    /// Adds what a manifest says of a store's probes.
    pub fn add_manifest(&mut self, manifest: &Path, store: &Store, progress: &dyn Progress) -> Result<()> {
        if !manifest.is_file() {
            let path = manifest.display();
            progress.note(&format!(
                "{path} cannot be read again for its genes and islands; give the file with --manifest"
            ));
            return Ok(());
        }
        self.probes = ProbeNotes::read(manifest, store, progress)?.map(|notes| Track::new(manifest, notes));
        Ok(())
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
                    "{file} has nothing on {} with {}, such as {example}; regions there get NA",
                    words::counted(absent().count(), "contig", "contigs"),
                    words::counted(missed, "locus", "loci")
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
        let [genes, islands, probes] = KEPT.map(|name| folder.join(name));
        Ok(Self {
            genes: or_load(self.genes, genes)?,
            islands: or_load(self.islands, islands)?,
            probes: or_load(self.probes, probes)?,
        })
    }

    /// Keeps it in a run's folder, so that the user's files are not needed again.
    pub fn keep(&self, folder: &Path) -> Result<()> {
        self.genes.iter().try_for_each(|genes| genes.save(&folder.join(KEPT[0])))?;
        self.islands.iter().try_for_each(|islands| islands.save(&folder.join(KEPT[1])))?;
        self.probes.iter().try_for_each(|probes| probes.save(&folder.join(KEPT[2])))
    }

    /// The islands that overlap an interval.
    pub fn islands_in(&self, Interval { chrom, start, end, .. }: &Interval) -> &[(u32, u32)] {
        let spans = self.islands.as_ref().map_or(&[][..], |islands| islands.features.spans(chrom));
        let spans = &spans[spans.partition_point(|span| span.1 <= *start)..];
        &spans[..spans.partition_point(|span| span.0 < *end)]
    }
}
