//! The two-state hidden Markov model of Kuan and Chiang (2012), and its local index of significance.
//!
//! Each locus is null or non-null. Its z-score comes from its state's density, and the chance of
//! changing state depends on the distance from the previous locus and on covariates. The local index
//! of significance (LIS) is the posterior probability of the null state.
//!
//! [`fit`] estimates the parameters by EM, and
//! a [`Decoder`] gives LIS for any chain. Time and memory are linear in the length of a chain.
//!
//! ```
//! use methwave::hmm::{self, Chain, Decoder, Settings};
//!
//! let positions: Vec<u32> = (1..=400).map(|locus| 50 * locus).collect();
//! let noise = |locus: i32| (locus * 37 % 21 - 10) as f32 / 6.0;
//! let z: Vec<f32> = (0..400).map(|i| noise(i) + if i % 100 < 10 { 5.0 } else { 0.0 }).collect();
//! let chain = Chain { positions: &positions, z: &z, covariates: &[] };
//! let lis = Decoder::new(&hmm::fit(&[chain], &Settings::default())).lis(chain);
//! assert!(lis[105] < 0.01 && lis[150] > 0.9);
//! ```

mod chains;
mod compare;
pub(crate) mod correlation;
mod decode;
mod density;
mod em;
mod forward_backward;
mod groups;
mod null;
pub(crate) mod null_tracks;
mod sample;
mod tracks;
mod transition;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use chains::HmmFits;
pub(crate) use chains::{Chains, Links};
pub use compare::ModelScore;
pub(crate) use compare::compare;
pub use decode::Decoder;
pub use density::{Component, NonNull};
pub use em::fit;
pub(crate) use groups::{ContigLoci, ParameterGroup, ParameterGroups, parameter_groups};
pub use null::Normal;
pub use tracks::Scratch;
pub use transition::{Effect, Transitions};

use crate::error::{Result, refuse};
use crate::input::covariates;
pub use crate::input::covariates::{Covariate, Settings as CovariateSettings};

/// How a locus's state depends on the one before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Model {
    /// Not at all: LIS is then the local FDR
    Independent,
    /// In the same way everywhere
    Homogeneous,
    /// Through the distance between them and any covariates
    #[default]
    NonHomogeneous,
}

/// The form of the non-null density.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Density {
    /// A mixture of normals
    Mixture,
    /// A kernel estimate
    Kernel,
    /// A kernel estimate that treats gains and losses alike
    #[default]
    SymmetricKernel,
}

/// The density of null z-scores.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Null {
    /// The standard normal
    #[default]
    Theoretical,
    /// A normal fitted to the central z-scores, which takes most loci to be null
    Empirical,
}

/// How the parameters are estimated. It is stored as whether it is the paper's way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
#[non_exhaustive]
pub enum Estimation {
    /// With limits on the non-null density and on the effect of distance.
    #[default]
    Constrained,
    /// As in the paper and its package.
    Unconstrained,
}

impl From<bool> for Estimation {
    fn from(is_unconstrained: bool) -> Self {
        if is_unconstrained { Self::Unconstrained } else { Self::Constrained }
    }
}

impl From<Estimation> for bool {
    fn from(estimation: Estimation) -> Self {
        estimation == Estimation::Unconstrained
    }
}

/// The choice of model.
#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Hidden Markov model", about = None, long_about = None)]
#[group(id = "hmm_settings")]
pub struct Settings {
    /// How a locus's state depends on the one before
    #[arg(id = "hmm", long = "hmm", value_enum, default_value_t, value_name = "MODEL")]
    pub model: Model,
    /// The density of non-null z-scores
    #[arg(long, value_enum, default_value_t)]
    pub density: Density,
    /// Normals in `--density mixture` [default: 1 to 5, by BIC]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=10))]
    pub components: Option<u8>,
    /// The density of null z-scores
    #[arg(long, value_enum, default_value_t)]
    pub null: Null,
    /// Let transitions depend on the covariates alone, not on distance
    #[arg(long)]
    pub no_distance: bool,
    /// How the parameters are estimated. Commands set it from their `--as-published`.
    #[arg(skip)]
    #[serde(rename = "as_published")]
    pub estimation: Estimation,
}

impl Settings {
    fn is_constrained(&self) -> bool {
        self.estimation == Estimation::Constrained
    }

    /// Refuses an option, or covariates, that the chosen model would ignore.
    pub(crate) fn check(&self, covariates: &covariates::Settings) -> Result<()> {
        if self.components.is_some() && self.density != Density::Mixture {
            refuse!("--components needs `--density mixture`");
        }
        if self.model != Model::NonHomogeneous && *covariates != covariates::Settings::default() {
            refuse!("only `--hmm non-homogeneous` has covariates; leave out one or the other");
        }
        Ok(())
    }
}

/// Consecutive loci of one contig.
#[derive(Debug, Clone, Copy)]
pub struct Chain<'a> {
    /// Positions, in increasing order.
    pub positions: &'a [u32],
    /// A z-score for each locus. NaN marks a locus that gives no evidence.
    pub z: &'a [f32],
    /// A column for each covariate, as long as the chain. NaN stands for the covariate's mean.
    pub covariates: &'a [Vec<f32>],
}

/// The estimated parameters of one group of contigs. All numbers are finite.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fit {
    /// The loci with a z-score that the fit saw.
    pub loci: usize,
    /// The log-likelihood of those loci.
    pub log_likelihood: f64,
    /// −2 log L + k log n, where a kernel counts for no parameters. Smaller is better.
    pub bic: f64,
    /// Forward-backward passes.
    pub iterations: usize,
    /// Whether the posterior probabilities settled before the limit on passes.
    pub converged: bool,
    /// The expected share of non-null loci.
    pub non_null_share: f64,
    /// The coefficients of the transition probabilities.
    pub transitions: Transitions,
    /// The null density.
    pub null: Normal,
    /// The non-null density, of z-scores standardised by the null.
    pub non_null: NonNull,
}

/// One parameter group's fit.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GroupFit {
    /// The contig, or none for all the small contigs.
    pub contig: Option<String>,
    /// Its parameters.
    #[serde(flatten)]
    pub fit: Fit,
}
