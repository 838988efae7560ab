//! The second pass over a test's draws.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::Thresholds;
use super::folder::POSTERIOR;
use super::plan::Test;
use crate::calibration::lists::DrawCounts;
use crate::calibration::step_up::{QValues, Ranking};
use crate::disk::parallel::in_order;
use crate::error::{AtPath, Result};
use crate::posterior::{Archive, CountSink, Extent, RegionPosterior, Sweep};
use crate::progress::Progress;
use crate::regions::Region;

/// A finished archive, and the thresholds that it is read with.
pub(super) struct Draws<'a> {
    test: &'a Test<'a>,
    pub thresholds: &'a Thresholds,
    pub archive: Archive,
    /// The loci whose fits did not converge.
    pub unsettled: usize,
}

/// Each locus's count of draws beyond δ, in a temporary file, with their ranking.
pub(super) struct Beyond {
    file: Mutex<File>,
    counts: DrawCounts,
    ranking: QValues,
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
        Ok(counts.map(|count| (self.counts.beyond(count), self.ranking.q(self.counts.within(count)))).unzip())
    }
}

impl<'a> Draws<'a> {
    /// Completes the archive of a test whose tiles are all fitted.
    pub fn finish(test: &'a Test, thresholds: &'a Thresholds) -> Result<Self> {
        let (mut extent, mut unsettled) = (Extent::default(), 0);
        let read = |&tile: &usize| {
            let fitted = test.fitted(tile)?;
            // Release 0.1.0 did not count them.
            Ok((fitted.json("extent")?, fitted.get::<u32>("unsettled").map_or(0, |count| count[0] as usize)))
        };
        in_order(&test.tiles(), read, |(own, count)| {
            extent.merge(&own);
            unsettled += count;
            Ok(())
        })?;
        let archive = test.layout().finish(&test.folder.join(POSTERIOR), extent)?;
        Ok(Self { test, thresholds, archive, unsettled })
    }

    /// The regions' posteriors.
    pub fn posteriors(&self, regions: &[Region], progress: &dyn Progress) -> Result<Vec<RegionPosterior>> {
        self.sweep(regions, None, progress)
    }

    /// The regions' posteriors, and each locus's draws beyond δ.
    pub fn read(
        &self,
        regions: &[Region],
        progress: &dyn Progress,
    ) -> Result<(Vec<RegionPosterior>, Beyond)> {
        let (test, counts) = (self.test, DrawCounts(self.archive.layout().sampling.draws));
        let (mut file, mut ranking) =
            (tempfile::tempfile_in(&test.folder).at(&test.folder)?, Ranking::default());
        let mut keep = |beyond: &[u16]| {
            beyond.iter().for_each(|&count| ranking.add(counts.within(count)));
            file.write_all(&beyond.iter().flat_map(|count| count.to_le_bytes()).collect::<Vec<_>>())
                .at(&test.folder)
        };
        // The first pass counted the draws beyond the run's own δ.
        let is_counted = self.thresholds.delta() == test.run.settings().thresholds.delta();
        if is_counted {
            let read = |&tile: &usize| Ok(test.fitted(tile)?.get("beyond")?.to_vec());
            in_order(&test.tiles(), read, |beyond| keep(&beyond))?;
        }
        let posteriors = self.sweep(regions, if is_counted { None } else { Some(&mut keep) }, progress)?;
        Ok((posteriors, Beyond { file: Mutex::new(file), counts, ranking: ranking.q_values() }))
    }

    fn sweep(
        &self,
        regions: &[Region],
        counts: Option<CountSink>,
        progress: &dyn Progress,
    ) -> Result<Vec<RegionPosterior>> {
        let regions: Vec<_> = regions.iter().map(|region| region.loci.clone()).collect();
        let (level, delta) = (self.thresholds.fdr(), self.thresholds.delta() as f32);
        let sweep = Sweep { regions: &regions, level, delta };
        self.test.run.timed("reading draws", || sweep.run(&self.archive, counts, progress))
    }
}
