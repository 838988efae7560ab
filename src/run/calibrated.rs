//! The calibrated lists: every tile scanned under the true labels and the relabellings.

use serde::{Deserialize, Serialize};

use super::Thresholds;
use super::draws::Draws;
use super::lists::{Called, Candidates, Lists};
use super::plan::Test;
use super::scans::ScanFolder;
use crate::calibration::bands::Bands;
use crate::calibration::step_up::Ranking;
use crate::design::Relabelling;
use crate::disk::arrays::ArraysWriter;
use crate::disk::parallel::in_order;
use crate::disk::sealed::Record;
use crate::error::Result;
use crate::hmm::{Chains, Covariate, HmmFits};
use crate::model::{LocusModel, Scale};
use crate::progress::Progress;
use crate::regions::{self, FocalPlan, Region, ScanPriors, Scanned, Scanner};
use crate::results::summary::{Calibrated, ScanSummary, Shift, small_design};
use crate::store::Kind;

pub(super) struct CalibratedLists;

#[derive(Debug, Serialize, Deserialize)]
struct ScanPlan {
    priors: ScanPriors,
    focal: FocalPlan,
    hmm: HmmFits,
    covariates: Vec<Covariate>,
}

impl Record for ScanPlan {
    const FORMAT: &'static str = "methwave-scan";
}

/// A test's scan at one level and one δ.
struct Scan<'a> {
    test: &'a Test<'a>,
    thresholds: &'a Thresholds,
    relabelling: Relabelling,
    folder: ScanFolder,
    plan: ScanPlan,
}

impl<'a> Scan<'a> {
    /// Reads the scan's priors, blocks and HMM, or finds them if they are not on disk.
    fn open(test: &'a Test<'a>, thresholds: &'a Thresholds) -> Result<Self> {
        let (settings, contrast) = (test.run.settings(), &test.locus.contrast);
        let relabelling = test.design.relabel(contrast, thresholds.fdr(), settings.model.seed)?;
        let (folder, plan) = ScanFolder::open(test, &CalibratedLists.key(thresholds), || {
            let scanner = Scanner::new(&test.study, &relabelling, contrast, thresholds.fdr(), None)?;
            let covariates = test.run.covariates()?;
            let hmm =
                Chains::new(&test.study, covariates).fit(&settings.hmm, &|loci| scanner.z_scores(loci))?;
            Ok(ScanPlan {
                focal: scanner.plan()?,
                priors: scanner.priors,
                hmm,
                covariates: covariates.terms().to_vec(),
            })
        })?;
        Ok(Self { test, thresholds, relabelling, folder, plan })
    }

    fn scanner(&self) -> Result<Scanner<'_>> {
        let (test, priors) = (self.test, Some(self.plan.priors.clone()));
        Scanner::new(&test.study, &self.relabelling, &test.locus.contrast, self.thresholds.fdr(), priors)
    }

    /// Scans those of these tiles that are not done.
    fn complete(&self, tiles: &[usize], progress: &dyn Progress) -> Result<()> {
        let (test, tiles) = (self.test, self.folder.pending(tiles, progress));
        if tiles.is_empty() {
            return Ok(());
        }
        let chains = Chains::new(&test.study, test.run.covariates()?).with(&self.plan.hmm);
        // A smoothed locus is confirmed by its region, and not by its own statistics.
        let delta = test.plan.priors.tree.is_none().then_some(self.thresholds.delta() as f32);
        let (scanner, single) = (self.scanner()?, Some((&chains, delta)));
        self.folder.complete("Relabelling", &tiles, progress, |tile| {
            let Scanned { candidates, nulls, scores, null_loci } =
                scanner.scan(test.tile(tile), 0..scanner.rounds().0, (&self.plan.focal, 1), single)?;
            let mut arrays = ArraysWriter::default();
            if delta.is_some() {
                arrays.add("size", scores.size).add("excess", scores.excess);
            }
            arrays.add("lis", scores.lis).add_json("candidates", &candidates);
            arrays.add_json("counts", &(nulls, null_loci));
            Ok(arrays)
        })
    }

    /// What the tiles add up to, and the ranking of their LIS.
    fn merge(&self) -> Result<(Scanned, Ranking)> {
        let (mut all, mut lis) = (Scanned::default(), Ranking::default());
        let read = |&tile: &usize| {
            let arrays = self.folder.tile(tile)?;
            let (candidates, (nulls, null_loci)) = (arrays.json("candidates")?, arrays.json("counts")?);
            Ok((Scanned { candidates, nulls, null_loci, scores: Default::default() }, arrays))
        };
        in_order(&self.test.tiles(), read, |(own, arrays)| {
            all.merge(own);
            lis.add_rounded(arrays.get("lis")?);
            Ok(())
        })?;
        Ok((all, lis))
    }
}

impl Lists for CalibratedLists {
    fn plan(&self, test: &Test) -> Result<()> {
        Scan::open(test, &test.run.settings().thresholds).map(drop)
    }

    fn scan(&self, test: &Test, tiles: &[usize], progress: &dyn Progress) -> Result<Candidates> {
        let scan = Scan::open(test, &test.run.settings().thresholds)?;
        scan.complete(tiles, progress)?;
        let blocks = scan.plan.focal.blocks.candidates.into_iter().map(|block| block.loci).collect();
        Ok(Candidates { blocks, focal: Some(scan.folder) })
    }

    fn call(
        &self,
        test: &Test,
        draws: &Draws,
        given: Option<Vec<Region>>,
        progress: &dyn Progress,
    ) -> Result<Called> {
        let scan = test.run.timed("relabellings", || {
            let scan = Scan::open(test, draws.thresholds)?;
            scan.complete(&test.tiles(), progress).map(|()| scan)
        })?;
        let (started, level, contrast) =
            (std::time::Instant::now(), draws.thresholds.fdr(), &test.locus.contrast);
        progress.begin("Ranking", 1);
        let (scanner, (scanned, lis)) = (scan.scanner()?, scan.merge()?);
        let everywhere =
            scanner.focal_regions(&scan.plan.focal, 1, Some((scanned.candidates, scanned.nulls)))?;
        let bands = (Bands::new(draws.archive.maxima()), test.plan.priors.tree.is_some());
        let loci = scanner.locus_lists(&scanned.null_loci, bands, &lis, (&scan.plan.focal, &everywhere));
        let list = match given {
            Some(given) => scanner.test_given(given)?,
            None => scanner.with_blocks(&scan.plan.focal, everywhere, draws.thresholds.min_loci())?,
        };
        test.run.record_time("regions", started);

        let (mut posteriors, drawn) = draws.read(&list.regions, progress)?;
        if contrast.directions.len() > 1 {
            let has_proportions = test.run.store.kind() != Kind::Signal;
            let model = LocusModel::new(&test.design, contrast.clone(), Scale::Identity, has_proportions)?;
            regions::overall_sizes(&test.study, &model, &list.regions, level, &mut posteriors)?;
        }
        let ((shuffles, rotations), ScanPriors { spread_ratio, allowance, gap, .. }) =
            (scan.relabelling.tracks(list.rounds), scanner.priors.clone());
        let shift = Shift::find(&list.regions, &posteriors, level, test.study.genome.loci());
        let calibration = Some(Calibrated {
            description: scan.relabelling.describe(Some(list.rounds)),
            relabellings: shuffles + rotations,
            shuffles,
            limit: small_design(&scan.relabelling, level),
            band_widening: loci.bands.widening,
            regions: list.test,
            scan: Some(ScanSummary {
                spread_ratio,
                is_arcsine: scanner.ranks_on_arcsine(),
                allowance,
                gap,
                least_score: scan.plan.focal.least_score,
                shift,
            }),
        });
        let Scan { folder: scan, plan: ScanPlan { hmm, covariates, .. }, .. } = scan;
        Ok(Called { regions: list.regions, posteriors, drawn, loci, scan, hmm, covariates, calibration })
    }

    fn key(&self, thresholds: &Thresholds) -> String {
        format!("{:08x}-{:08x}", (thresholds.fdr() as f32).to_bits(), (thresholds.delta() as f32).to_bits())
    }
}
