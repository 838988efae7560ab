//! The options that estimate covariates from the data.

use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ModelSettings;
use crate::error::{Result, refuse};
use crate::samples::MOST_FACTORS;

/// What is estimated from the data and added to the design.
#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Adjustments", about = None, long_about = None)]
#[serde(default)]
#[non_exhaustive]
pub struct AdjustSettings {
    /// Estimate each sample's cell types from a table of probes or places by types, and adjust for them
    #[arg(long, value_name = "PANEL")]
    pub cell_types: Option<PathBuf>,
    /// Estimate unmeasured factors such as batches, and adjust for them; without N, choose their number
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "auto")]
    pub latent_factors: Option<FactorCount>,
}

/// How many latent factors are estimated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FactorCount {
    /// As many as stand out from the noise.
    Auto,
    /// This many.
    Given(usize),
}

impl FromStr for FactorCount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "auto" {
            Ok(Self::Auto)
        } else {
            text.parse().map(Self::Given).or(Err("write a whole number"))
        }
    }
}

impl AdjustSettings {
    /// Whether anything is estimated.
    pub(crate) fn estimates(&self) -> bool {
        *self != Self::default()
    }

    pub(super) fn check(&self, model: &ModelSettings) -> Result<()> {
        match self.latent_factors {
            Some(_) if model.no_latent_factors => refuse!("choose --latent-factors or --no-latent-factors"),
            Some(FactorCount::Given(count)) if count > MOST_FACTORS => {
                refuse!("--latent-factors must be at most {MOST_FACTORS}, but is {count}")
            }
            _ => Ok(()),
        }
    }
}
