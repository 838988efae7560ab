//! The options of a run.

mod adjust;
mod method;

use std::path::PathBuf;

use clap::Args;
use serde::{Deserialize, Serialize};

pub use adjust::{AdjustSettings, FactorCount};
pub(crate) use method::Method;

use crate::design::DesignSettings;
use crate::error::{AtPath, Result, refuse};
use crate::genome::SECTION;
use crate::hmm;
use crate::input::covariates;
use crate::input::{ImportSettings, Selection};
use crate::model::Scale;
use crate::numeric::wavelet::{MOST_LEVELS, Wavelet};
use crate::posterior::{Encoding, Estimator, Question};
use crate::store::Kind;

/// Everything that decides a run's results.
#[derive(Debug, Clone, Default, PartialEq, Args, Serialize, Deserialize)]
#[command(about = None, long_about = None)]
#[group(id = "run_settings")]
#[serde(default)]
pub struct Settings {
    /// The sample sheet: a `sample` column, covariates, and a `path` column unless there is a --matrix
    #[arg(long, value_name = "SHEET")]
    pub samples: PathBuf,
    /// The sheet's factors and the order of their levels, as JSON: {"stage": ["3", "1", "2"], "batch": []}
    #[arg(long, value_name = "FILE")]
    pub levels: Option<PathBuf>,
    /// A store that `methwave import` made, instead of importing into the run's folder
    #[arg(long, value_name = "DIR")]
    pub store: Option<PathBuf>,
    /// Genes, as GTF, GFF3 or BED, to annotate the regions and their figures
    #[arg(long, value_name = "GTF")]
    pub genes: Option<PathBuf>,
    /// The formula and the tests.
    #[command(flatten)]
    pub design: DesignSettings,
    /// Which samples are analysed.
    #[command(flatten)]
    pub selection: Selection,
    /// What is estimated from the data and adjusted for.
    #[command(flatten)]
    pub adjust: AdjustSettings,
    /// How the input is read.
    #[command(flatten)]
    pub import: ImportSettings,
    /// What is called.
    #[command(flatten)]
    pub thresholds: Thresholds,
    /// The posterior.
    #[command(flatten)]
    pub model: ModelSettings,
    /// The hidden Markov model.
    #[command(flatten)]
    pub hmm: hmm::Settings,
    /// Its covariates.
    #[command(flatten)]
    pub covariates: covariates::Settings,
}

/// The choices of the second pass. In [`Run::call`](crate::run::Run::call), one that is not set keeps the run's value.
#[derive(Debug, Clone, Default, PartialEq, Args, Serialize, Deserialize)]
#[command(next_help_heading = "Calls", about = None, long_about = None)]
#[serde(default)]
pub struct Thresholds {
    /// The level of every list; bands and intervals leave out this much [default: 0.05]
    #[arg(long, value_name = "LEVEL")]
    pub fdr: Option<f64>,
    /// The smallest difference that matters, on the 0-1 scale [default: 0.05]
    #[arg(long, value_name = "DIFF")]
    pub delta: Option<f64>,
    /// The fewest loci in a region [default: 1; 3 as published]
    #[arg(long, value_name = "N")]
    pub min_loci: Option<usize>,
    /// Test these regions, such as promoters, instead of searching for regions
    #[arg(long, value_name = "BED")]
    pub regions: Option<PathBuf>,
}

/// The strictest level that the relabellings can resolve.
const LEAST_FDR: f64 = 0.001;

impl Thresholds {
    /// The level of every list.
    pub fn fdr(&self) -> f64 {
        self.fdr.unwrap_or(0.05)
    }

    /// The smallest difference that matters.
    pub fn delta(&self) -> f64 {
        self.delta.unwrap_or(0.05)
    }

    /// What they ask of the draws.
    pub(crate) fn question(&self) -> Question {
        Question { level: self.fdr(), delta: self.delta() as f32 }
    }

    /// The fewest loci in a region, once the run has filled in its own.
    pub fn min_loci(&self) -> usize {
        self.min_loci.unwrap_or(1)
    }

    /// Fills what is not set from `other`.
    pub(crate) fn or(&self, other: &Self) -> Self {
        Self {
            fdr: self.fdr.or(other.fdr),
            delta: self.delta.or(other.delta),
            min_loci: self.min_loci.or(other.min_loci),
            regions: self.regions.clone().or_else(|| other.regions.clone()),
        }
    }

    /// `bounded` says whether differences are those of proportions.
    pub(crate) fn check(&self, draws: usize, bounded: bool) -> Result<()> {
        if !(LEAST_FDR..1.0).contains(&self.fdr()) {
            refuse!("--fdr must be at least {LEAST_FDR} and below 1, as in 0.05, but is {}", self.fdr());
        }
        if !(0.0..if bounded { 1.0 } else { f64::INFINITY }).contains(&self.delta()) {
            refuse!(
                "--delta is a difference on the 0-1 scale, as in 0.05 for five percentage points, but is {}",
                self.delta()
            );
        }
        if ((draws + 1) as f64) * self.fdr() < 1.0 - 1e-9 {
            refuse!(
                "{draws} draws cannot give a band at level {}; run with --draws {:.0} or more",
                self.fdr(),
                (1.0 / self.fdr()).ceil()
            );
        }
        Ok(())
    }
}

/// The prior of the effect's wavelet coefficients.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Prior {
    /// No shrinkage
    #[default]
    Flat,
    /// Zero or normal, by empirical Bayes at each level
    SpikeSlab,
}

/// The model and its draws.
#[derive(Debug, Clone, PartialEq, Args, Serialize, Deserialize)]
#[command(next_help_heading = "Model", about = None, long_about = None)]
#[serde(default)]
pub struct ModelSettings {
    /// Posterior draws
    #[arg(long, default_value_t = Self::default().draws, value_name = "N")]
    pub draws: usize,
    /// The wavelet. `adaptive` smooths the effect, and is db4 as published; the others smooth nothing, and `none` makes the loci independent
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub wavelet: Wavelet,
    /// Levels of any transform but the adaptive one; short contigs get fewer
    #[arg(long, default_value_t = Self::default().depth, value_name = "N")]
    pub depth: usize,
    /// The scale of `effect` [default: identity for counts, signals and interactions, arcsine for betas, logit as published]
    #[arg(long, value_enum)]
    pub scale: Option<Scale>,
    /// The seed of the draws and the relabellings
    #[arg(long, default_value_t = Self::default().seed, value_name = "N")]
    pub seed: u64,
    /// How the draws are stored; the results are the same for `bytes` and `compact`
    #[arg(long, value_enum, default_value_t)]
    pub archive: Encoding,
    /// Also write variances.parquet: the variance of each random effect and of the residual
    #[arg(long)]
    pub variances: bool,
    /// Adjust for no latent factors, which is the default
    #[arg(long, help_heading = "Adjustments", overrides_with = "latent_factors")]
    pub no_latent_factors: bool,
    /// The two papers' estimators, uncalibrated, for reproduction
    #[arg(long)]
    pub as_published: bool,
    /// The prior of the effect's wavelet coefficients (with --as-published)
    #[arg(long, value_enum, default_value_t)]
    pub prior: Prior,
    /// Keep only the coefficients that hold this share of every sample's energy (with --as-published)
    #[arg(long, value_name = "SHARE")]
    pub compress: Option<f64>,
    /// Loci in a unit of work, rounded up to a multiple of 4096; results do not depend on it
    #[arg(long, value_name = "N")]
    pub tile_loci: Option<usize>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            draws: 1000,
            wavelet: Wavelet::default(),
            depth: 8,
            scale: None,
            seed: 1,
            archive: Encoding::default(),
            variances: false,
            no_latent_factors: false,
            as_published: false,
            prior: Prior::default(),
            compress: None,
            tile_loci: None,
        }
    }
}

impl ModelSettings {
    pub(crate) fn method(&self) -> Method {
        Method::new(self.as_published)
    }

    /// The scale of the response for this kind of data.
    pub fn scale(&self, kind: Kind, is_interaction: bool) -> Result<Scale> {
        Ok(match (kind, self.scale) {
            (Kind::Signal, None | Some(Scale::Identity)) => Scale::Identity,
            (Kind::Signal, _) => {
                refuse!("the data are a signal, not proportions, so they have no --scale but identity")
            }
            (_, Some(scale)) => scale,
            (_, None) => self.method().estimator.scale(kind, is_interaction),
        })
    }

    /// Tiles are small enough to share out and to fit in memory, and otherwise large.
    pub(crate) fn tile_loci(&self, loci: usize, samples: usize) -> usize {
        let curves = self.method().estimator.curves(samples);
        let chosen = (loci / 8).min((1 << 22) / curves).clamp(2 * SECTION, 8 * SECTION);
        self.tile_loci.unwrap_or(chosen).next_multiple_of(SECTION)
    }

    fn check(&self) -> Result<()> {
        let limits = [
            ("--draws", self.draws, 20..=50_000),
            ("--depth", self.depth, 1..=MOST_LEVELS),
            ("--tile-loci", self.tile_loci.unwrap_or(1), 1..=1 << 20),
        ];
        for (option, value, limits) in limits {
            if !limits.contains(&value) {
                refuse!("{option} must be from {} to {}, but is {value}", limits.start(), limits.end());
            }
        }
        if self.compress.is_some_and(|share| !(share > 0.0 && share <= 1.0)) {
            refuse!("--compress is a share of energy above 0 and at most 1, as in 0.995");
        }
        if (self.compress.is_some() || self.prior != Prior::Flat)
            && (self.method().estimator != Estimator::Coefficients || self.wavelet == Wavelet::None)
        {
            refuse!(
                "--prior and --compress act on the effect's wavelet coefficients, so they need --as-published and a wavelet"
            );
        }
        Ok(())
    }
}

impl Settings {
    /// Refuses the options that do not go with `--variability` or `--no-replicates`.
    fn check_question(&self) -> Result<()> {
        let DesignSettings { variability, no_replicates, .. } = self.design;
        let others = [
            ("--as-published", !self.model.method().is_calibrated),
            ("--scale", self.model.scale.is_some_and(|scale| scale != Scale::Identity)),
            ("--variability", no_replicates && variability),
            ("--cell-types", no_replicates && self.adjust.cell_types.is_some()),
            ("--latent-factors", no_replicates && self.adjust.latent_factors.is_some()),
            ("--variances", no_replicates && self.model.variances),
        ];
        if let Some((other, _)) = others.iter().find(|own| own.1 && (variability || no_replicates)) {
            let option = if no_replicates { "--no-replicates" } else { "--variability" };
            refuse!("{option} does not work with {other}; leave one out");
        }
        Ok(())
    }

    /// Checks what needs no file, fills in the defaults, and makes paths independent of the
    /// working directory where a later command needs them.
    pub(crate) fn resolved(&self) -> Result<Self> {
        self.model.check()?;
        self.adjust.check(&self.model)?;
        self.check_question()?;
        self.thresholds.check(self.model.draws, false)?;
        let mut settings = self.clone();
        if self.hmm.model != hmm::Model::NonHomogeneous {
            // The islands then only annotate.
            settings.covariates.islands = None;
        }
        self.hmm.check(&settings.covariates)?;
        let for_covariates = ImportSettings {
            manifest: self.import.manifest.clone(),
            fasta: self.import.fasta.clone(),
            ..Default::default()
        };
        if self.store.is_some() && self.import != for_covariates {
            refuse!(
                "--store is already imported, so --matrix and the other input options and filters cannot apply; give them to `methwave import`"
            );
        }
        let method = self.model.method();
        settings.thresholds = self.thresholds.or(&Thresholds {
            fdr: Some(self.thresholds.fdr()),
            delta: Some(self.thresholds.delta()),
            min_loci: Some(method.min_loci),
            regions: None,
        });
        settings.hmm.estimation = method.hmm;
        if self.model.wavelet == Wavelet::default() {
            settings.model.wavelet = method.wavelet;
        }
        let Self { store, import, covariates, .. } = &mut settings;
        for path in [
            store,
            &mut import.manifest,
            &mut import.fasta,
            &mut covariates.islands,
            &mut covariates.covariate_table,
        ]
        .into_iter()
        .flatten()
        {
            *path = std::path::absolute(&path).at(path)?;
        }
        Ok(settings)
    }
}
