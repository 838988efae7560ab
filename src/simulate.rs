//! Studies of any size with known truth, written as the files that users have.
//!
//! Methylation follows islands and open sea, and the noise is correlated along the genome, within
//! subjects and through one factor that all loci share (`landscape`). The files are streamed, and do
//! not depend on the number of threads.

mod landscape;

use std::fmt::Write as _;
use std::io::Write;
use std::path::Path;

use flate2::{Compression, write::GzEncoder};

use crate::design::DesignSettings;
use crate::disk::files::{self, AtomicFile};
use crate::disk::ledger::{Ledger, has_mark};
use crate::disk::parallel::{self, in_order};
use crate::error::{AtPath, Result, refuse};
use crate::input::ImportSettings;
use crate::progress::Progress;
use crate::run;
use landscape::{Sample, Stretch};

const SHEET: &str = "samples.csv";
const TRUTH: &str = "truth.bed";
const HEADER: &str = "sample,group,patient,age,sex,batch";

/// What kind of files to write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Data {
    /// A Bismark coverage file for each sample
    #[default]
    Counts,
    /// One matrix of betas
    Betas,
}

/// What the differences follow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Plan {
    /// `group`, in unrelated samples
    #[default]
    Groups,
    /// `group`, with a sample of each from every `patient`
    Paired,
    /// `age`
    Continuous,
}

/// The study to simulate.
#[derive(Debug, Clone, PartialEq, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// Samples in all
    #[arg(long, default_value_t = Self::default().samples, value_name = "N")]
    pub samples: usize,
    /// Loci in all
    #[arg(long, default_value_t = Self::default().loci, value_name = "N")]
    pub loci: usize,
    /// Contigs [default: one for every 1.25 million loci]
    #[arg(long, value_name = "N")]
    pub contigs: Option<usize>,
    /// The kind of files
    #[arg(long, value_enum, default_value_t)]
    pub data: Data,
    /// What the differences follow
    #[arg(long, value_enum, default_value_t)]
    pub design: Plan,
    /// Mean reads at a locus
    #[arg(long, default_value_t = Self::default().coverage, value_name = "READS")]
    pub coverage: f32,
    /// About this share of the loci differ; 0 gives a null study
    #[arg(long, default_value_t = Self::default().share)]
    pub share: f32,
    /// The typical difference in a region, on the logit scale
    #[arg(long, default_value_t = Self::default().effect)]
    pub effect: f32,
    /// Compress the files
    #[arg(long)]
    pub gzip: bool,
    /// The seed
    #[arg(long, default_value_t = Self::default().seed, value_name = "N")]
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            samples: 10,
            loci: 100_000,
            contigs: None,
            data: Data::Counts,
            design: Plan::Groups,
            coverage: 20.0,
            share: 0.02,
            effect: 1.5,
            gzip: false,
            seed: 1,
        }
    }
}

impl Settings {
    fn contigs(&self) -> usize {
        self.contigs.unwrap_or(self.loci.div_ceil(1_250_000))
    }

    fn check(&self) -> Result<()> {
        if !(4..=100_000).contains(&self.samples) || self.design == Plan::Paired && self.samples % 2 == 1 {
            refuse!("--samples must be from 4 to 100,000, and even for a paired design");
        }
        if !(1..=self.loci.min(10_000_000)).contains(&self.contigs())
            || self.loci / self.contigs() > 20_000_000
        {
            refuse!("--loci and --contigs must give at most 10 million contigs of 1 to 20 million loci each");
        }
        if !((0.0..=0.5).contains(&self.share)
            && (0.1..=10_000.0).contains(&self.coverage)
            && self.effect.abs() <= 20.0)
        {
            refuse!("--share must be from 0 to 0.5, --coverage from 0.1 to 10,000, and --effect at most 20");
        }
        Ok(())
    }

    fn suffix(&self) -> &'static str {
        if self.gzip { ".gz" } else { "" }
    }

    /// The settings that analyse this study, once it is written to `out`.
    pub fn analysis(&self, out: &Path) -> run::Settings {
        let matrix = (self.data == Data::Betas).then(|| out.join(format!("betas.tsv{}", self.suffix())));
        let (design, test) = match self.design {
            Plan::Groups => ("~ group", "group"),
            Plan::Paired => ("~ group + (1|patient)", "group"),
            Plan::Continuous => ("~ age", "age"),
        };
        run::Settings {
            samples: out.join(SHEET),
            design: DesignSettings { design: design.into(), test: vec![test.into()], ..Default::default() },
            import: ImportSettings { matrix, ..Default::default() },
            ..Default::default()
        }
    }

    /// Text as it goes into a data file. Gzip members can follow one another.
    fn encode(&self, text: String) -> std::io::Result<Vec<u8>> {
        if !self.gzip {
            return Ok(text.into_bytes());
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish())
    }
}

/// Writes `samples.csv`, the data and `truth.bed`, and returns the settings that analyse them.
pub fn write(
    settings: &Settings,
    out: &Path,
    overwrite: bool,
    progress: &dyn Progress,
) -> Result<run::Settings> {
    settings.check()?;
    if !overwrite && files::occupant(out, &[])?.is_some() {
        refuse!("{} is not empty; choose another folder, or add --overwrite", out.display());
    }
    // Release 0.1 left its lock, but no ledger.
    let is_unlisted = out.join(files::LOCK_FILE).exists()
        && !Ledger::exists(out)
        && out.join(TRUTH).exists()
        && has_mark(&out.join(SHEET), HEADER.as_bytes());
    let (samples, batches) = (Sample::all(settings), Stretch::batches(settings));
    let (suffix, analysis) = (settings.suffix(), settings.analysis(out));
    let file_of = |sample: &Sample| format!("{}.cov{suffix}", sample.name);
    let matrix = &analysis.import.matrix;
    let data = if matrix.is_some() {
        vec![format!("betas.tsv{suffix}")]
    } else {
        samples.iter().map(file_of).collect()
    };
    let names = [vec![SHEET.into(), TRUTH.into()], data].concat();
    if is_unlisted {
        Ledger::adopt(out, names.iter().filter(|name| out.join(name).is_file()))?;
    }
    let (_lock, ()) = files::FolderLock::claim(out, || Ledger::read(out)?.check(&names))?;
    Ledger::read(out)?.remove(&names)?;
    progress.begin("Simulating", (batches.len() * if matrix.is_some() { 1 } else { samples.len() }) as u64);
    if let Some(path) = matrix {
        write_matrix(settings, path, &samples, &batches, progress)?;
    } else {
        parallel::map(&samples, |sample| {
            write_counts(settings, &out.join(file_of(sample)), sample, &batches, progress)
        })?;
    }

    files::write_atomic(&out.join(TRUTH), |file| {
        let mut regions = batches.iter().flatten().flat_map(|stretch| {
            stretch.landscape(settings).truth.into_iter().map(|region| (stretch.contig + 1, region))
        });
        regions.try_for_each(|(contig, (start, end, difference))| {
            writeln!(file, "chr{contig}\t{start}\t{end}\t{difference:.4}")
        })
    })?;
    files::write_atomic(&out.join(SHEET), |file| {
        writeln!(file, "{HEADER}{}", if matrix.is_some() { "" } else { ",path" })?;
        samples.iter().try_for_each(|sample| {
            writeln!(
                file,
                "{sample}{}",
                if matrix.is_some() { String::new() } else { format!(",{}", file_of(sample)) }
            )
        })
    })?;
    Ok(analysis)
}

fn write_counts(
    settings: &Settings,
    path: &Path,
    sample: &Sample,
    batches: &[Vec<Stretch>],
    progress: &dyn Progress,
) -> Result<()> {
    files::write_atomic(path, |file| {
        for batch in batches {
            let mut text = String::new();
            for stretch in batch {
                let landscape = stretch.landscape(settings);
                for (position, (methylated, total)) in landscape
                    .positions
                    .iter()
                    .zip(landscape.counts(settings, sample))
                    .filter(|(_, counts)| counts.1 > 0)
                {
                    let (contig, percent) =
                        (stretch.contig + 1, (100.0 * methylated as f32 / total as f32 * 1e4).round() / 1e4);
                    writeln!(
                        text,
                        "chr{contig}\t{position}\t{position}\t{percent}\t{methylated}\t{}",
                        total - methylated
                    )
                    .map_err(std::io::Error::other)?;
                }
            }
            file.write_all(&settings.encode(text)?)?;
            progress.advance(1);
        }
        Ok(())
    })
}

fn write_matrix(
    settings: &Settings,
    path: &Path,
    samples: &[Sample],
    batches: &[Vec<Stretch>],
    progress: &dyn Progress,
) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    let header =
        samples.iter().fold("chrom\tpos".to_owned(), |header, sample| header + "\t" + &sample.name) + "\n";
    settings.encode(header).and_then(|bytes| file.write_all(&bytes)).at(path)?;
    let rows = |batch: &Vec<Stretch>| {
        let (mut text, mut digits) = (String::new(), zmij::Buffer::new());
        for stretch in batch {
            let landscape = stretch.landscape(settings);
            let columns: Vec<_> =
                samples.iter().map(|sample| landscape.proportions(settings, sample)).collect();
            for (locus, position) in landscape.positions.iter().enumerate() {
                text += &format!("chr{}\t{position}", stretch.contig + 1);
                columns.iter().for_each(|column| {
                    text.extend(["\t", digits.format((column[locus] * 1e5).round() / 1e5)])
                });
                text.push('\n');
            }
        }
        progress.advance(1);
        settings.encode(text).at(path)
    };
    in_order(batches, rows, |bytes| file.write_all(&bytes).at(path))?;
    file.commit()
}
