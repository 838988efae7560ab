//! The calibrated lists: every tile scanned under the true labels and the relabellings.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Thresholds;
use super::draws::Draws;
use super::lists::{Called, Lists};
use super::plan::Test;
use super::scans::ScanFolder;
use crate::calibration::bands::Bands;
use crate::calibration::lists::{LocusLists, Relabelled};
use crate::calibration::relabellings;
use crate::calibration::step_up::Ranking;
use crate::design::Relabelling;
use crate::disk::arrays::{Arrays, ArraysWriter};
use crate::disk::parallel::in_order;
use crate::disk::sealed::Record;
use crate::error::Result;
use crate::genome::overlap;
use crate::hmm::{Chains, HmmFits};
use crate::input::covariates::Covariate;
use crate::progress::Progress;
use crate::regions::scan::{Counts, Pick, ScanPriors, Scanned, Scanner};
use crate::regions::{self, Comparison, Region};
use crate::results::summary::{Calibrated, small_design};

pub(super) struct CalibratedLists;

#[derive(Debug, Serialize, Deserialize)]
struct ScanPlan {
    priors: ScanPriors,
    hmm: HmmFits,
    covariates: Vec<Covariate>,
}

impl Record for ScanPlan {
    const FORMAT: &'static str = "methwave-scan";
}

/// A test's scan under one set of relabellings and one δ.
struct Scan<'a> {
    test: &'a Test<'a>,
    thresholds: &'a Thresholds,
    relabelling: Relabelling,
    folder: ScanFolder,
    plan: ScanPlan,
}

fn scanner<'a>(test: &'a Test, relabelling: &'a Relabelling) -> Result<Scanner<'a>> {
    Scanner::new(&test.study, relabelling, &test.locus.contrast, &test.plan.variances)
}

impl<'a> Scan<'a> {
    /// Reads the scan's priors and HMM, or fits them if they are not on disk.
    fn open(test: &'a Test<'a>, thresholds: &'a Thresholds) -> Result<Self> {
        let settings = test.run.settings();
        let relabelling =
            test.design.relabel(&test.locus.contrast, relabellings(thresholds.fdr()), settings.model.seed)?;
        let (folder, plan) = ScanFolder::open(test, &CalibratedLists.key(thresholds), || {
            let (scanner, covariates) = (scanner(test, &relabelling)?, test.run.covariates()?);
            let priors = scanner.fit_priors(&test.study.subsample(), !settings.model.no_latent_factors)?;
            let prepared = scanner.prepare(priors.clone());
            let hmm = Chains::new(&test.study, covariates)
                .fit(&settings.hmm, &|loci| prepared.observed_scores(loci))?;
            Ok(ScanPlan { priors, hmm, covariates: covariates.terms().to_vec() })
        })?;
        Ok(Self { test, thresholds, relabelling, folder, plan })
    }

    /// Scans those of these tiles that are not done.
    fn complete(&self, tiles: &[usize], progress: &dyn Progress) -> Result<()> {
        let (test, tiles) = (self.test, self.folder.pending(tiles, progress));
        if tiles.is_empty() {
            return Ok(());
        }
        let chains = Chains::new(&test.study, test.run.covariates()?).with(&self.plan.hmm);
        let scanner = scanner(test, &self.relabelling)?;
        let (prepared, delta) = (scanner.prepare(self.plan.priors.clone()), self.thresholds.delta() as f32);
        self.folder.complete("Relabelling", &tiles, progress, |tile| {
            Ok(encode(prepared.scan(test.tile(tile), &chains, delta)?, test.tile(tile).start))
        })
    }

    /// The tiles' counts and LIS, and the loci at which regions must end.
    fn merge(&self) -> Result<(Counts, Ranking, Vec<usize>)> {
        let (mut counts, mut lis, mut breaks) = (Counts::default(), Ranking::default(), Vec::new());
        let read = |&tile: &usize| {
            let scanned = self.folder.tile(tile)?;
            Ok((self.test.tile(tile).start, scanned.json("counts")?, scanned))
        };
        in_order(&self.test.tiles(), read, |(start, own, scanned)| {
            counts.merge(&own);
            lis.add_rounded(scanned.get("lis")?);
            breaks.extend(scanned.get::<u32>("breaks")?.iter().map(|&locus| start + locus as usize));
            Ok(())
        })?;
        breaks.push(self.test.study.genome.loci());
        Ok((counts, lis, breaks))
    }

    /// Passes `take` a scanned tile's picks.
    fn picks(&self, tile: usize, columns: &Arrays, mut take: impl FnMut(&Pick)) -> Result<()> {
        let start = self.test.tile(tile).start;
        let shapes = columns.get::<u8>("pick_width")?.iter().zip(columns.get::<u8>("pick_flags")?);
        let places = columns.get::<u16>("pick_track")?.iter().zip(columns.get::<u32>("pick_first")?);
        for (((&track, &first), (&width, &flags)), &score) in
            places.zip(shapes).zip(columns.get("pick_score")?)
        {
            take(&Pick {
                track,
                first: start + first as usize,
                width,
                behind: flags >> 2,
                is_methylated: flags & 2 == 2,
                rises: flags & 1 == 1,
                score,
            });
        }
        Ok(())
    }

    /// The scan's regions, calibrated and then refined.
    fn regions(&self, breaks: &[usize]) -> Result<(Vec<Region>, Comparison)> {
        let (test, min_loci) = (self.test, self.thresholds.min_loci());
        let picks = |take: &mut (dyn FnMut(&Pick) + Send)| {
            let read = |&tile: &usize| Ok((tile, self.folder.tile(tile)?));
            in_order(&test.tiles(), read, |(tile, scanned)| self.picks(tile, &scanned, &mut *take))
        };
        let (found, comparison) =
            regions::find(&picks, test.study.genome.loci(), &self.relabelling, min_loci)?;

        let mut open: Vec<(usize, Arrays)> = Vec::new();
        let terms: regions::Terms = &mut |loci: Range<usize>| {
            let (first, mut terms) = (loci.start / test.plan.tile_loci, Vec::with_capacity(loci.len()));
            for tile in first..loci.end.div_ceil(test.plan.tile_loci) {
                if !open.iter().any(|(own, _)| *own == tile) {
                    open.retain(|(own, _)| own.abs_diff(tile) < 2);
                    open.push((tile, self.folder.tile(tile)?));
                }
                for (_, scanned) in open.iter().filter(|(own, _)| *own == tile) {
                    let rows = overlap(&loci, &test.tile(tile));
                    let (roots, masses) = (scanned.get::<f32>("root")?, scanned.get::<f32>("mass")?);
                    terms.extend(rows.map(|row| (roots[row], masses[row])));
                }
            }
            Ok(terms)
        };
        let mut regions = regions::refine(found, self.thresholds.fdr(), breaks, terms)?;
        regions.retain(|region| region.loci.len() >= min_loci);
        Ok((regions, comparison))
    }
}

impl Lists for CalibratedLists {
    fn plan(&self, test: &Test) -> Result<()> {
        Scan::open(test, &test.run.settings().thresholds).map(drop)
    }

    fn scan(&self, test: &Test, tiles: &[usize], progress: &dyn Progress) -> Result<()> {
        Scan::open(test, &test.run.settings().thresholds)?.complete(tiles, progress)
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
        let started = std::time::Instant::now();
        progress.begin("Ranking", 1);
        let (counts, lis, breaks) = scan.merge()?;
        let (mut regions, mut comparison) = scan.regions(&breaks)?;
        let (floor, relabelling, level) = (comparison.floor, &scan.relabelling, draws.thresholds.fdr());
        if let Some(given) = given {
            let scanner = scanner(test, relabelling)?;
            regions = given;
            comparison = regions::test_given(
                &scanner.prepare(scan.plan.priors.clone()),
                relabelling,
                &mut regions,
                progress,
            )?;
        }
        test.run.record_time("regions", started);

        let (posteriors, beyond) = draws.read(&regions, progress)?;
        let bands = Bands::new(draws.archive.maxima()).widened(&counts.maxima, draws.largest, level);
        let [beyond_delta, by_lis] = [&counts.beyond_delta, &counts.lis]
            .map(|tally| tally.calibrate_from(relabelling.counted(), relabelling.nulls(), 0.0));
        let calibration = Some(Calibrated {
            description: relabelling.description.clone(),
            relabellings: relabelling.nulls(),
            shuffles: relabelling.shuffles,
            limit: small_design(relabelling, level),
            band_widening: bands.widening,
            regions: comparison,
        });
        let relabelled = Some(Relabelled { beyond_delta, lis: by_lis, floor });
        let loci = LocusLists { bands, lis: lis.q_values(), relabelled };
        let Scan { folder: scan, plan: ScanPlan { hmm, covariates, .. }, .. } = scan;
        Ok(Called { regions, posteriors, beyond, loci, scan, hmm, covariates, calibration })
    }

    fn key(&self, thresholds: &Thresholds) -> String {
        format!("{}-{:08x}", relabellings(thresholds.fdr()), (thresholds.delta() as f32).to_bits())
    }
}

fn encode(
    Scanned { lis, beyond_delta, root, mass, breaks, picks, counts }: Scanned,
    start: usize,
) -> ArraysWriter {
    let mut columns = ArraysWriter::default();
    columns
        .add("lis", lis)
        .add("beyond_delta", beyond_delta)
        .add("root", root)
        .add("mass", mass)
        .add_json("counts", &counts);
    columns.add("breaks", breaks.iter().map(|locus| (locus - start) as u32).collect());
    columns.add("pick_track", picks.iter().map(|pick| pick.track).collect());
    columns.add("pick_first", picks.iter().map(|pick| (pick.first - start) as u32).collect());
    columns.add("pick_width", picks.iter().map(|pick| pick.width).collect());
    let flags = |pick: &Pick| pick.behind << 2 | u8::from(pick.is_methylated) << 1 | u8::from(pick.rises);
    columns.add("pick_flags", picks.iter().map(flags).collect());
    columns.add("pick_score", picks.iter().map(|pick| pick.score).collect());
    columns
}
