//! The lists as published: one track through the hidden Markov model, and no relabellings.

use serde::{Deserialize, Serialize};

use super::Thresholds;
use super::draws::Draws;
use super::lists::{Called, Candidates, Lists};
use super::plan::Test;
use super::scans::ScanFolder;
use crate::calibration::bands::Bands;
use crate::calibration::lists::LocusLists;
use crate::calibration::step_up::Ranking;
use crate::disk::arrays::ArraysWriter;
use crate::disk::sealed::Record;
use crate::error::Result;
use crate::hmm::{Chains, HmmFits};
use crate::input::covariates::Covariate;
use crate::progress::Progress;
use crate::regions::Region;
use crate::regions::published::{self, Runs};

const KEY: &str = "published";

pub(super) struct PublishedLists;

#[derive(Debug, Serialize, Deserialize)]
struct DecodingPlan {
    hmm: HmmFits,
    covariates: Vec<Covariate>,
}

impl Record for DecodingPlan {
    const FORMAT: &'static str = "methwave-scan";
}

/// Opens the scan's folder, and decodes those of these tiles that are not done.
fn decode(test: &Test, tiles: &[usize], progress: &dyn Progress) -> Result<(ScanFolder, DecodingPlan)> {
    let scores = |loci| test.model().z_scores(loci, &test.plan.priors);
    let (folder, plan) = ScanFolder::open(test, KEY, || {
        let covariates = test.run.covariates()?;
        let hmm = Chains::new(&test.study, covariates).fit(&test.run.settings().hmm, &scores)?;
        Ok(DecodingPlan { hmm, covariates: covariates.terms().to_vec() })
    })?;
    let pending = folder.pending(tiles, progress);
    if !pending.is_empty() {
        let chains = Chains::new(&test.study, test.run.covariates()?).with(&plan.hmm);
        folder.complete("Decoding the HMM", &pending, progress, |tile| {
            let mut arrays = ArraysWriter::default();
            arrays.add("lis", chains.lis(test.tile(tile), &scores)?);
            Ok(arrays)
        })?;
    }
    Ok((folder, plan))
}

impl Lists for PublishedLists {
    fn plan(&self, test: &Test) -> Result<()> {
        self.scan(test, &[], &crate::progress::Silent).map(drop)
    }

    fn scan(&self, test: &Test, tiles: &[usize], progress: &dyn Progress) -> Result<Candidates> {
        decode(test, tiles, progress).map(|_| Candidates::default())
    }

    fn call(
        &self,
        test: &Test,
        draws: &Draws,
        given: Option<Vec<Region>>,
        progress: &dyn Progress,
    ) -> Result<Called> {
        let (scan, DecodingPlan { hmm, covariates }) = decode(test, &test.tiles(), progress)?;
        let (are_given, mut regions) = (given.is_some(), given.unwrap_or_default());
        let (mut posteriors, drawn) = draws.read(&regions, progress)?;
        let (mut lis, mut runs) =
            (Ranking::default(), Runs::new(draws.thresholds.fdr(), draws.thresholds.min_loci()));
        for tile in test.tiles() {
            lis.add_rounded(scan.tile(tile)?.get("lis")?);
            let q_values = drawn.beyond(&drawn.answers(test, tile)?).1;
            runs.extend(&test.study.genome, test.tile(tile).start, &q_values);
        }
        if !are_given {
            regions = runs.finish();
            posteriors = draws.posteriors(&regions, progress)?;
        }
        published::score(&mut regions, &posteriors, are_given);
        let loci =
            LocusLists { bands: Bands::new(draws.archive.maxima()), lis: lis.q_values(), relabelled: None };
        Ok(Called { regions, posteriors, drawn, loci, scan, hmm, covariates, calibration: None })
    }

    fn key(&self, _: &Thresholds) -> String {
        KEY.into()
    }
}
