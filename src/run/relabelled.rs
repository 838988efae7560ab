//! The scan of a test under one set of relabellings and one δ, kept in a folder of its own.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Thresholds;
use super::columns::{Columns, ColumnsWriter};
use super::fit::{complete, pending, tile_file};
use super::folder::{self, TILES};
use super::identity::RELEASE;
use super::plan::Test;
use crate::covariates::Term;
use crate::design::Relabelling;
use crate::error::{AtPath, Result};
use crate::model::Residuals;
use crate::progress::Progress;
use crate::scan::{Chains, HmmFits, Pick, Prepared, ScanPriors, Scanned, Scanner};
use crate::sealed::{Record, descend};
use crate::simd::ROW;

/// The null labellings for a level: enough that its share of all labellings is at least two.
pub(super) fn relabellings(level: f64) -> usize {
    ((2.0 / level).ceil() as usize).next_multiple_of(ROW) - 1
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ScanPlan {
    /// None as published, which relabels nothing.
    pub priors: Option<ScanPriors>,
    pub hmm: HmmFits,
    pub covariates: Vec<Term>,
}

impl Record for ScanPlan {
    const FORMAT: &'static str = "methwave-scan";
}

pub(super) struct Relabelled<'a> {
    test: &'a Test<'a>,
    folder: PathBuf,
    /// The checksum of the plan, which the tiles descend from.
    origin: u64,
    delta: f32,
    pub relabelling: Relabelling,
    pub plan: ScanPlan,
}

impl Test<'_> {
    /// The number of null labellings and the folder of the scan for these thresholds.
    fn scan_folder(&self, thresholds: &Thresholds) -> (usize, PathBuf) {
        let nulls = if self.run.settings().model.as_published { 0 } else { relabellings(thresholds.fdr()) };
        let delta = if nulls == 0 { 0 } else { (thresholds.delta() as f32).to_bits() };
        (nulls, self.folder.join(TILES).join(format!("scan-{nulls}-{delta:08x}")))
    }

    /// The locus model's positions and z-scores, NaN where every sample is the same.
    fn scores(&self, loci: Range<usize>) -> Result<(Vec<u32>, Vec<f32>)> {
        let mut fits = self.model().fit_loci(loci, Residuals::None)?;
        let moderated = self.locus.moderate(&mut fits, &self.plan.priors.variance);
        let z = fits.variances().enumerate().map(|(locus, (variance, ..))| {
            if variance > 0.0 || fits.effect[locus].abs() > 1e-6 { moderated.z(locus) } else { f32::NAN }
        });
        let z = z.collect();
        Ok((fits.positions, z))
    }
}

impl<'a> Relabelled<'a> {
    /// Reads the scan's priors and HMM, or fits them if they are not on disk.
    pub fn plan(test: &'a Test<'a>, thresholds: &Thresholds) -> Result<Self> {
        let (settings, (nulls, folder)) = (test.run.settings(), test.scan_folder(thresholds));
        let relabelling = test.design.relabel(&test.locus.contrast, nulls, settings.model.seed)?;
        // The scan follows from the store and the seed, so each release makes its own.
        let above =
            descend(descend(test.origin, RELEASE), &folder.file_name().unwrap_or_default().to_string_lossy());
        let (plan, origin) = ScanPlan::load_under(&folder.join("plan.json"), above).or_else(|_| {
            let chains = Chains::new(&test.study, test.run.covariates()?);
            let covariates = test.run.covariates()?.terms().to_vec();
            let plan = if nulls == 0 {
                ScanPlan {
                    priors: None,
                    covariates,
                    hmm: chains.fit(&settings.hmm, &|loci| test.scores(loci))?,
                }
            } else {
                let scanner =
                    Scanner::new(&test.study, &relabelling, &test.locus.contrast, &test.plan.variances)?;
                let priors = scanner.fit_priors(&test.subsample(), !settings.model.no_latent_factors)?;
                let prepared = scanner.prepare(priors.clone());
                ScanPlan {
                    priors: Some(priors),
                    covariates,
                    hmm: chains.fit(&settings.hmm, &|loci| prepared.observed_scores(loci))?,
                }
            };
            fs::create_dir_all(&folder).at(&folder)?;
            plan.save_under(&folder.join("plan.json"), above).map(|origin| (plan, origin))
        })?;
        Ok(Self { test, folder, origin, delta: thresholds.delta() as f32, relabelling, plan })
    }

    /// Lets `work` use the scanner, which a run as published does not have.
    pub fn with_scanner<T>(&self, work: impl FnOnce(Option<&Prepared>) -> Result<T>) -> Result<T> {
        let scanner = Scanner::new(
            &self.test.study,
            &self.relabelling,
            &self.test.locus.contrast,
            &self.test.plan.variances,
        )?;
        work(self.plan.priors.clone().map(|priors| scanner.prepare(priors)).as_ref())
    }

    /// Scans those of these tiles that are not done.
    pub fn scan(&self, tiles: &[usize], progress: &dyn Progress) -> Result<()> {
        let (test, tiles) = (self.test, pending(tiles, (&self.folder, self.origin), progress, |_| Ok(())));
        if tiles.is_empty() {
            return Ok(());
        }
        let chains = Chains::new(&test.study, test.run.covariates()?).with(&self.plan.hmm);
        self.with_scanner(|prepared| {
            let scan_tile = |tile: usize| {
                let scanned = match prepared {
                    Some(prepared) => prepared.scan(test.tile(tile), &chains, self.delta)?,
                    None => Scanned {
                        lis: chains.lis(test.tile(tile), &|loci| test.scores(loci))?,
                        ..Scanned::default()
                    },
                };
                encode(scanned, test.tile(tile).start).save(&tile_file(&self.folder, tile), self.origin)
            };
            complete(
                if prepared.is_some() { "Relabelling" } else { "Decoding the HMM" },
                &tiles,
                progress,
                scan_tile,
            )
        })
    }

    /// A scanned tile's columns.
    pub fn open(&self, tile: usize) -> Result<Columns> {
        Columns::open(&tile_file(&self.folder, tile), self.origin)
    }

    /// Passes `take` a scanned tile's picks.
    pub fn picks(&self, tile: usize, columns: &Columns, mut take: impl FnMut(&Pick)) -> Result<()> {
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

    /// Removes the scans of earlier calls, but for the run's own.
    pub fn remove_others(&self) -> Result<()> {
        let (_, own) = self.test.scan_folder(&self.test.run.settings().thresholds);
        folder::scans(&self.test.folder)?
            .filter(|scan| *scan != own && *scan != self.folder)
            .try_for_each(|scan| folder::remove_work(&scan))
    }
}

fn encode(
    Scanned { lis, beyond_delta, root, mass, breaks, picks, counts }: Scanned,
    start: usize,
) -> ColumnsWriter {
    let mut columns = ColumnsWriter::default();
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
