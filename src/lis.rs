//! `methwave lis`: the hidden Markov model's list for anyone's table of z-scores.
//!
//! [`run`] sorts the table into a temporary file (`scores`), fits the model and ranks the loci
//! (`ranked`), and writes a folder. Memory does not grow with the genome.

mod folder;
mod ranked;
mod scores;
mod sites;
mod statistic;

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};

pub use crate::hmm::correlation::{Band, Correlation};
use ranked::{Ranked, RankedLoci};
pub use scores::DroppedRows;
use scores::Scores;
pub use sites::Calls;
pub use statistic::ColumnNames;

use crate::error::{Result, refuse};
use crate::hmm::{self, GroupFit, ModelScore};
use crate::input::covariates::{self, Covariate};
use crate::progress::Progress;
use crate::settings::Method;
use folder::Folder;

/// Everything that the results depend on, besides the table.
#[derive(Debug, Clone, PartialEq, clap::Args, Serialize, Deserialize)]
#[command(about = None, long_about = None)]
#[group(id = "lis_settings")]
pub struct Settings {
    /// The level at which calls are counted; lis_q serves any level
    #[arg(long, default_value_t = Self::default().fdr, value_name = "LEVEL")]
    pub fdr: f64,
    /// The paper's procedure, which takes null z-scores to be independent
    #[arg(long)]
    pub as_published: bool,
    /// Also compare models and covariates by BIC
    #[arg(long)]
    pub compare_models: bool,
    /// Seeds the simulated null tracks
    #[arg(long, default_value_t = Self::default().seed)]
    pub seed: u64,
    /// Places probes and gives their Infinium type: an Illumina or Zhou manifest
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub manifest: Option<PathBuf>,
    /// The genome build whose columns of the manifest are used, such as hg38 [default: its main ones]
    #[arg(long, value_name = "NAME", requires = "manifest", help_heading = "Input")]
    #[serde(default)]
    pub build: Option<String>,
    /// The reference genome, for the covariates gc and cpg
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub fasta: Option<PathBuf>,
    /// Where the table keeps what.
    #[command(flatten)]
    pub columns: ColumnNames,
    /// The model.
    #[command(flatten)]
    pub hmm: hmm::Settings,
    /// Its covariates.
    #[command(flatten)]
    pub covariates: covariates::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            fdr: 0.05,
            as_published: false,
            compare_models: false,
            seed: 1,
            manifest: None,
            build: None,
            fasta: None,
            columns: ColumnNames::default(),
            hmm: hmm::Settings::default(),
            covariates: covariates::Settings::default(),
        }
    }
}

impl Settings {
    fn method(&self) -> Method {
        Method::new(self.as_published)
    }

    fn model(&self) -> hmm::Settings {
        hmm::Settings { estimation: self.method().hmm, ..self.hmm.clone() }
    }
}

/// The results in `summary.json`, which also names the version, the settings and the inputs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The loci with a place and a statistic.
    pub loci: usize,
    /// The contigs that they lie on.
    pub contigs: usize,
    /// The other rows.
    pub dropped: DroppedRows,
    /// Where the z-scores came from, in words.
    pub statistic: String,
    /// The loci on each list at the level `fdr`.
    pub calls: Calls,
    /// The covariates, in the order of the fits' coefficients.
    pub covariates: Vec<Covariate>,
    /// Each parameter group's fit.
    pub hmm: Vec<GroupFit>,
    /// The correlation of the simulated null tracks, unless the procedure is the published one.
    pub null_correlation: Option<Correlation>,
    /// The number of those tracks.
    pub null_tracks: usize,
    /// The share of them with a run as strong as the strongest observed. No `lis_q` is smaller.
    pub global_p: Option<f64>,
    /// The models by BIC, if they were compared.
    pub model_comparison: Option<Vec<ModelScore>>,
    /// The time of each stage.
    pub seconds: Seconds,
}

/// Elapsed seconds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seconds {
    /// Reading and sorting the table and the covariates.
    pub read: f64,
    /// Fitting, decoding and calibrating.
    pub rank: f64,
    /// Writing `sites.parquet`.
    pub write: f64,
}

/// Analyses `table` and writes `sites.parquet` and `summary.json` to the folder `out`. A folder that
/// holds anything but this same analysis is refused, unless `overwrite` is set.
pub fn run(
    table: &Path,
    out: &Path,
    settings: &Settings,
    overwrite: bool,
    progress: &dyn Progress,
) -> Result<Summary> {
    if !(settings.fdr > 0.0 && settings.fdr < 1.0) {
        refuse!("--fdr must lie between 0 and 1, as in 0.05, but is {}", settings.fdr);
    }
    settings.hmm.check(&settings.covariates)?;
    let folder = Folder::claim(out, table, settings, overwrite)?;
    let mut clock = Instant::now();
    let mut lap = || std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();

    let scores = Scores::read(table, settings, out, progress)?;
    let (loci, contigs) = (scores.loci.count(), scores.loci.contigs().len());
    progress.note(&format!(
        "{loci} loci on {}; {}",
        crate::text::words::counted(contigs, "contig", "contigs"),
        scores.statistic
    ));
    for (count, reason) in [(scores.dropped.no_statistic, "statistic"), (scores.dropped.no_place, "position")]
    {
        if count > 0 {
            progress.note(&format!("Rows left out for having no {reason}: {count}"));
        }
    }
    let read = lap();
    let ranked = Ranked::new(&scores, settings, out, progress)?;
    let rank = lap();
    let (calls, writer) = sites::write(&folder.sites(), &scores, &ranked, settings.fdr, progress)?;
    let summary = Summary {
        loci,
        contigs,
        dropped: scores.dropped,
        statistic: scores.statistic.clone(),
        calls,
        covariates: scores.terms(),
        hmm: ranked.fits,
        null_correlation: ranked.correlation,
        null_tracks: ranked.tracks,
        global_p: ranked.global_p,
        model_comparison: ranked.comparison,
        seconds: Seconds { read, rank, write: lap() },
    };
    folder.commit(writer, &summary)?;
    Ok(summary)
}
