//! The cheap statistics, for the true labels and for every relabelling.
//!
//! Apart from the variance priors, nothing here looks at the labels until the last step, so that the
//! relabelled tracks are a true null. Each locus becomes a vector of residuals of the model
//! without the tested term (`residuals`). The noise that samples share across the genome is
//! discounted (`whitening`). A labelling's statistic for a locus or a window is then the part of the
//! window's summed vector that lies along that labelling (`windows`). [`Prepared::scan`] counts
//! each labelling's calls (`tracks`). `docs/methods.md` gives the formulas.

mod given;
mod planes;
mod priors;
mod residuals;
mod tracks;
mod whitening;
mod windows;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use priors::{Prepared, ScanPriors};
pub use windows::{CANDIDATE, Pick};

use crate::calibration::tally::Tally;
use crate::design::{Contrast, Relabelling};
use crate::error::Result;
use crate::genome::{FLANK, SECTION};
use crate::model::study::Study;
use crate::model::{Equations, Scale};
use crate::store::Kind;

/// The loci in the widest window.
pub const WIDEST: usize = planes::WIDTHS[planes::WIDTHS.len() - 1];

/// The labellings of one test, applied to its data.
#[derive(Debug)]
pub struct Scanner<'a> {
    study: &'a Study<'a>,
    relabelling: &'a Relabelling,
    /// The units' model without the tested term.
    null: Equations,
    /// Units of effect between the compared cells.
    span: f32,
    scale: Scale,
    /// What evens out each unit's noise.
    evening: Vec<f32>,
}

/// What the labellings found in the whole of a stretch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    /// Calls by their LIS.
    pub lis: Tally,
    /// Calls by how surely their difference exceeds δ.
    pub beyond_delta: Tally,
    /// Each labelling's largest |estimate| / sd, among loci where it is at least the true labels'.
    pub maxima: Vec<f32>,
}

impl Counts {
    /// Adds another stretch's.
    pub fn merge(&mut self, other: &Self) {
        self.lis.merge(&other.lis);
        self.beyond_delta.merge(&other.beyond_delta);
        self.maxima.resize(other.maxima.len(), 0.0);
        self.maxima.iter_mut().zip(&other.maxima).for_each(|(most, other)| *most = most.max(*other));
    }
}

/// The scan of consecutive sections. The columns are those of the true labels.
#[derive(Debug, Clone, Default)]
pub struct Scanned {
    /// Each locus's LIS.
    pub lis: Vec<f32>,
    /// The strength under which each locus was counted in [`Counts::beyond_delta`].
    pub beyond_delta: Vec<f32>,
    /// Each locus's term in a window's numerator.
    pub root: Vec<f32>,
    /// Its weight in a window.
    pub mass: Vec<f32>,
    /// The loci that no region may join to the one before: a contig starts or a long gap ends there.
    pub breaks: Vec<usize>,
    /// Every labelling's disjoint windows, in order within each labelling.
    pub picks: Vec<Pick>,
    /// The calls of all labellings.
    pub counts: Counts,
}

impl<'a> Scanner<'a> {
    /// Proportions are scanned on the arcsine scale. An interaction depends on the scale, so it is
    /// scanned on the one that it is reported on. `variances` has each sample's, or is empty if they are equal.
    pub fn new(
        study: &'a Study<'a>,
        relabelling: &'a Relabelling,
        contrast: &Contrast,
        variances: &[f64],
    ) -> Result<Self> {
        let as_they_are = study.store.kind() == Kind::Signal || contrast.is_interaction();
        let (span, scale) =
            (contrast.comparisons[0].span as f32, if as_they_are { Scale::Identity } else { Scale::Arcsine });
        let null = Equations::fixed_only(&relabelling.space.complement(), relabelling.space.units())?;
        Ok(Self { study, relabelling, null, span, scale, evening: relabelling.evening(variances) })
    }

    fn has_proportions(&self) -> bool {
        self.study.store.kind() != Kind::Signal
    }

    /// The degrees of freedom under test.
    fn tested(&self) -> usize {
        self.relabelling.labellings[0].len()
    }

    /// The residual degrees of freedom of a locus with no missing value.
    fn residual_df(&self) -> f32 {
        (self.relabelling.space.dimension() - self.tested()) as f32
    }

    /// A section's loci with their flanks, and where the section lies among them.
    fn flanked(&self, loci: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let held = self.study.genome.around(loci, FLANK);
        (held.clone(), loci.start - held.start..loci.end - held.start)
    }
}
