//! What a method's lists take from the two passes, and what they give to the tables.

use std::ops::Range;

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
    fn scan(&self, test: &Test, tiles: &[usize], progress: &dyn Progress) -> Result<Candidates>;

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

/// The regions that are known before the draws are made. Most of them will be rows of the table.
#[derive(Default)]
pub(super) struct Candidates {
    pub blocks: Vec<Range<usize>>,
    /// The scan whose tiles hold the focal ones.
    pub focal: Option<ScanFolder>,
}

impl Candidates {
    /// The loci of those that reach into a scanned tile.
    pub fn of_tile(&self, test: &Test, tile: usize) -> Result<Vec<Range<usize>>> {
        let focal = self.focal.as_ref().map(|scan| scan.tile(tile)?.json::<Vec<Region>>("candidates"));
        let (focal, loci) = (focal.transpose()?.unwrap_or_default(), test.tile(tile));
        let blocks = self.blocks.iter().filter(|block| block.start < loci.end && block.end > loci.start);
        Ok(focal.into_iter().map(|region| region.loci).chain(blocks.cloned()).collect())
    }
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
