//! The two ways to a posterior, and what each asks of the data and the design.

use crate::design::{Contrast, Design};
use crate::error::{Result, refuse};
use crate::model::Scale;
use crate::store::Kind;

/// Where the mixed model is fitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Estimator {
    /// At each locus, with weights and a moderated variance.
    Loci,
    /// At each wavelet coefficient of the samples' curves, as in Lee and Morris (2016).
    Coefficients,
}

impl Estimator {
    /// The default scale of proportions.
    pub fn scale(self, kind: Kind, is_interaction: bool) -> Scale {
        match self {
            Self::Coefficients => Scale::Logit,
            Self::Loci if kind == Kind::Proportions && !is_interaction => Scale::Arcsine,
            Self::Loci => Scale::Identity,
        }
    }

    /// Whether counts are weighted by their depth.
    pub fn weighs_depth(self) -> bool {
        self == Self::Loci
    }

    /// How many curves a tile holds in memory.
    pub fn curves(self, samples: usize) -> usize {
        if self == Self::Coefficients { samples } else { 1 }
    }

    /// Refuses a test that has no posterior.
    pub fn check(self, design: &Design, contrast: &Contrast) -> Result<()> {
        match self {
            Self::Coefficients if contrast.directions.len() > 1 => refuse!(
                "the papers have no overall test, so --as-published cannot test {}; compare its levels with --contrast",
                contrast.name
            ),
            Self::Coefficients if design.residual_df() <= 2 => refuse!(
                "--as-published needs at least 3 residual degrees of freedom, or its posterior has no sd, and this design has {}; \
                 leave the option out, since the default borrows strength between loci",
                design.residual_df()
            ),
            _ => Ok(()),
        }
    }
}
