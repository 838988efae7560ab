//! What a method's lists take from the two passes, and what they give to the tables.

use super::Thresholds;
use super::draws::{Draws, LocusDraws};
use super::plan::Test;
use super::scans::ScanFolder;
use crate::calibration::lists::LocusLists;
use crate::error::Result;
use crate::hmm::HmmFits;
use crate::input::covariates::Covariate;
use crate::posterior::RegionPosterior;
use crate::progress::Progress;
use crate::regions::Region;
use crate::results::summary::Calibrated;

/// The steps in which the calibrated lists and the published ones differ.
pub(super) trait Lists: Sync {
    /// Fits what all tiles' scans share, unless that is done.
    fn plan(&self, test: &Test) -> Result<()>;

    /// Scans those of these tiles that are not done.
    fn scan(&self, test: &Test, tiles: &[usize], progress: &dyn Progress) -> Result<()>;

    /// Ranks the loci, and finds the regions unless they are `given`.
    fn call(
        &self,
        test: &Test,
        draws: &Draws,
        given: Option<Vec<Region>>,
        progress: &dyn Progress,
    ) -> Result<Called>;

    /// Names the scan that these thresholds need.
    fn key(&self, thresholds: &Thresholds) -> String;
}

/// A test's regions, and all that ranks its loci.
pub(super) struct Called {
    pub regions: Vec<Region>,
    pub posteriors: Vec<RegionPosterior>,
    pub drawn: LocusDraws,
    pub loci: LocusLists,
    pub scan: ScanFolder,
    pub hmm: HmmFits,
    pub covariates: Vec<Covariate>,
    pub calibration: Option<Calibrated>,
}
