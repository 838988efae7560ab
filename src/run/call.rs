//! The second pass: genome-wide maxima, rankings and calibrations, and then the tables.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::Thresholds;
use super::fit::tile_file;
use super::folder::{POSTERIOR, TILES};
use super::plan::Test;
use super::regions;
use super::relabelled::Relabelled;
use super::sites::Lists;
use super::summary::Summary;
use crate::error::{AtPath, Result, refuse};
use crate::inference::bands::Bands;
use crate::inference::regions::Region;
use crate::inference::step_up::{self, QValues, Ranking};
use crate::input::bed;
use crate::output::regions::{RegionRow, RegionTables};
use crate::parallel::in_order;
use crate::posterior::{Archive, Extent, RegionPosterior, Sweep};
use crate::progress::Progress;
use crate::scan::Counts;
use crate::sealed::seal_path;
use crate::store::Kind;

/// Each locus's count of draws beyond δ, in a temporary file, with their ranking.
pub(super) struct Beyond {
    file: Mutex<File>,
    draws: usize,
    ranking: QValues,
}

/// The chance that a locus does not differ by δ.
fn chance_within(count: u16, draws: usize) -> f32 {
    (draws - usize::from(count)) as f32 / draws as f32
}

impl Beyond {
    /// Pr(|diff| > δ) at these loci, with the published q-value.
    pub fn read(&self, loci: Range<usize>) -> std::io::Result<(Vec<f64>, Vec<f64>)> {
        let (mut file, mut bytes) =
            (self.file.lock().unwrap_or_else(PoisonError::into_inner), vec![0; 2 * loci.len()]);
        file.seek(SeekFrom::Start(2 * loci.start as u64))?;
        file.read_exact(&mut bytes)?;
        drop(file);
        let counts = bytes.as_chunks().0.iter().map(|bytes| u16::from_le_bytes(*bytes));
        Ok(counts
            .map(|count| {
                (f64::from(count) / self.draws as f64, self.ranking.q(chance_within(count, self.draws)))
            })
            .unzip())
    }
}

/// What the tiles add up to.
#[derive(Default)]
struct Merged {
    extent: Extent,
    /// The largest |mean| / sd.
    largest: f32,
    counts: Counts,
    lis: Ranking,
    breaks: Vec<usize>,
}

impl Test<'_> {
    pub fn call(&self, changes: &Thresholds, progress: &dyn Progress) -> Result<Summary> {
        let (run, thresholds) = (self.run, &changes.or(&self.run.settings().thresholds));
        thresholds.check(run.settings().model.draws, run.store.kind() != Kind::Signal)?;
        let given = match (&changes.regions, &thresholds.regions) {
            (Some(path), _) => Some(bed::read(path)?),
            (None, Some(_)) => Some(self.given()?),
            _ => None,
        };
        let missing = self
            .tiles()
            .into_iter()
            .filter(|&tile| !seal_path(&tile_file(&self.folder.join(TILES), tile)).exists())
            .count();
        if missing > 0 {
            refuse!(
                "the run in {} is unfinished: {missing} tile(s) have no draws. Repeat the `methwave run` command or the `methwave fit` jobs, which resume",
                run.folder.display()
            );
        }
        let scan = run.timed("relabellings", || {
            let scan = Relabelled::plan(self, thresholds)?;
            scan.scan(&self.tiles(), progress).map(|()| scan)
        })?;

        let started = std::time::Instant::now();
        progress.begin("Ranking", 1);
        let merged = self.merge(&scan)?;
        let archive = self.layout().finish(&self.folder.join(POSTERIOR), merged.extent)?;
        let calibrated = scan.plan.priors.is_some();
        let found = calibrated.then(|| self.found_regions(&scan, thresholds, &merged.breaks)).transpose()?;
        let (mut regions, mut comparison) =
            found.map_or((Vec::new(), None), |(regions, comparison)| (regions, Some(comparison)));
        let floor = comparison.as_ref().map_or(0.0, |comparison| comparison.floor);
        let mut intervals = None;
        if let Some(given) = given {
            let kept;
            (kept, regions) = regions::given(&archive, given, thresholds.min_loci(), progress)?;
            (intervals, comparison) = (Some(kept), self.test_given(&scan, &mut regions, progress)?);
        }
        run.record_time("regions", started);

        let (mut posteriors, beyond) =
            run.timed("reading draws", || self.read_draws(&archive, &regions, thresholds, progress))?;
        if !calibrated {
            if intervals.is_none() {
                regions =
                    self.runs(thresholds, |tile| Ok(beyond.read(self.tile(tile)).at(&self.folder)?.1))?;
                posteriors = sweep(&archive, &regions, thresholds, None, progress)?;
            }
            score_as_published(&mut regions, &posteriors, intervals.is_some());
        }

        let mut bands = Bands::new(archive.maxima());
        if calibrated {
            bands = bands.widened(&merged.counts.maxima, merged.largest, thresholds.fdr());
        }
        let (counted, nulls) = (scan.relabelling.counted(), scan.relabelling.nulls());
        let calibrations = calibrated.then(|| {
            [&merged.counts.beyond_delta, &merged.counts.lis]
                .map(|tally| tally.calibrate_from(counted, nulls, 0.0))
        });
        let lists =
            Lists { level: thresholds.fdr(), bands, beyond, lis: merged.lis.q_values(), calibrations, floor };
        let started = std::time::Instant::now();
        let written = self.write_sites(&scan, &lists, &regions, progress)?;
        let rows = regions.iter().zip(&posteriors).zip(&written.regions).enumerate().map(
            |(index, ((region, posterior), loci))| {
                let chrom = &self.study.genome.names[self.study.genome.contig_of(region.loci.start)];
                RegionRow {
                    chrom,
                    interval: intervals.as_ref().map(|intervals| &intervals[index]),
                    region,
                    posterior,
                    loci,
                }
            },
        );
        let tables = RegionTables::write(
            &self.folder,
            rows.collect(),
            &self.mean_columns(),
            run.annotation()?,
            thresholds.fdr(),
        )?;
        run.record_time("tables", started);

        let summary = self.summary(
            thresholds,
            &scan,
            &lists,
            lists.bands.simbas(merged.largest),
            written.calls(&regions, thresholds.fdr()),
            comparison,
        );
        self.commit(written.files.into_iter().chain(tables.files), &summary)?;
        scan.remove_others()?;
        summary.describe().iter().for_each(|line| progress.note(line));
        Ok(summary)
    }

    fn merge(&self, scan: &Relabelled) -> Result<Merged> {
        let read = |&tile: &usize| {
            let (fitted, scanned) = (self.fitted(tile)?, scan.open(tile)?);
            let breaks: Vec<_> = scanned
                .get::<u32>("breaks")?
                .iter()
                .map(|&locus| self.tile(tile).start + locus as usize)
                .collect();
            Ok((
                fitted.json("extent")?,
                fitted.get::<f32>("largest")?[0],
                scanned.json("counts")?,
                breaks,
                scanned.get::<f32>("lis")?.to_vec(),
            ))
        };
        let mut merged = Merged::default();
        in_order(&self.tiles(), read, |(extent, largest, counts, breaks, lis)| {
            merged.extent.merge(&extent);
            merged.largest = merged.largest.max(largest);
            merged.counts.merge(&counts);
            merged.breaks.extend(breaks);
            lis.into_iter().for_each(|lis| merged.lis.add(step_up::round(lis)));
            Ok(())
        })?;
        merged.breaks.push(self.study.genome.loci());
        Ok(merged)
    }

    fn read_draws(
        &self,
        archive: &Archive,
        regions: &[Region],
        thresholds: &Thresholds,
        progress: &dyn Progress,
    ) -> Result<(Vec<RegionPosterior>, Beyond)> {
        let (mut file, mut ranking) =
            (tempfile::tempfile_in(&self.folder).at(&self.folder)?, Ranking::default());
        let draws = self.run.settings().model.draws;
        let mut keep = |counts: &[u16]| {
            counts.iter().for_each(|&count| ranking.add(chance_within(count, draws)));
            file.write_all(&counts.iter().flat_map(|count| count.to_le_bytes()).collect::<Vec<_>>())
                .at(&self.folder)
        };
        // The first pass counted the draws beyond the run's own δ.
        let is_counted = thresholds.delta() == self.run.settings().thresholds.delta();
        if is_counted {
            in_order(
                &self.tiles(),
                |&tile| Ok(self.fitted(tile)?.get("beyond")?.to_vec()),
                |counts| keep(&counts),
            )?;
        }
        let posteriors =
            sweep(archive, regions, thresholds, if is_counted { None } else { Some(&mut keep) }, progress)?;
        Ok((posteriors, Beyond { file: Mutex::new(file), draws, ranking: ranking.q_values() }))
    }
}

fn sweep(
    archive: &Archive,
    regions: &[Region],
    thresholds: &Thresholds,
    counts: Option<crate::posterior::Counts>,
    progress: &dyn Progress,
) -> Result<Vec<RegionPosterior>> {
    let regions: Vec<_> = regions.iter().map(|region| region.loci.clone()).collect();
    Sweep { regions: &regions, level: thresholds.fdr(), delta: thresholds.delta() as f32 }
        .run(archive, counts, progress)
}

/// As published, a region's p and score come from its draws, and so does a given region's q: the
/// Bayesian FDR of its mean difference.
fn score_as_published(regions: &mut [Region], posteriors: &[RegionPosterior], given: bool) {
    let (mut ranking, within) =
        (Ranking::default(), |posterior: &RegionPosterior| step_up::round(1.0 - posterior.prob_delta));
    posteriors.iter().for_each(|posterior| ranking.add(within(posterior)));
    let q_values = ranking.q_values();
    for (region, posterior) in regions.iter_mut().zip(posteriors) {
        (region.p, region.score) = (posterior.tail, (posterior.mean / posterior.sd.max(1e-12)).powi(2));
        if given {
            region.q = q_values.q(within(posterior));
        }
    }
}
