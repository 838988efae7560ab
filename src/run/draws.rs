//! The second pass over a test's draws.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use super::Thresholds;
use super::folder::POSTERIOR;
use super::plan::Test;
use crate::calibration::lists::DrawCounts;
use crate::calibration::step_up::{QValues, Ranking};
use crate::disk::parallel::in_order;
use crate::error::{AtPath, Result};
use crate::posterior::{AnswerSink, Answers, Archive, Extent, RegionPosterior, Sweep};
use crate::progress::Progress;
use crate::regions::Region;

/// A finished archive, and the thresholds that it is read with.
pub(super) struct Draws<'a> {
    test: &'a Test<'a>,
    pub thresholds: &'a Thresholds,
    pub archive: Archive,
    /// The loci whose fits did not converge.
    pub unsettled: usize,
    /// Whether the first pass answered the thresholds' question.
    pub is_answered: bool,
}

/// The bytes of one locus's answers in a temporary file.
const RECORD: usize = 10;

/// What each locus's draws say, with the ranking of Pr(|diff| > δ).
pub(super) struct LocusDraws {
    /// The answers, unless the tiles hold them.
    file: Option<Mutex<File>>,
    counts: DrawCounts,
    ranking: QValues,
}

impl LocusDraws {
    /// The answers at a tile's loci.
    pub fn answers(&self, test: &Test, tile: usize) -> Result<Answers> {
        let Some(file) = &self.file else {
            let fitted = test.fitted(tile)?;
            let (low, high) = (fitted.get("smooth_low")?.to_vec(), fitted.get("smooth_high")?.to_vec());
            return Ok(Answers { beyond: fitted.get("beyond")?.to_vec(), low, high });
        };
        let (loci, mut file) = (test.tile(tile), file.lock().unwrap_or_else(PoisonError::into_inner));
        let (mut bytes, mut answers) = (vec![0; RECORD * loci.len()], Answers::default());
        file.seek(SeekFrom::Start((RECORD * loci.start) as u64))
            .and_then(|_| file.read_exact(&mut bytes))
            .at(&test.folder)?;
        for &[a, b, ends @ ..] in bytes.as_chunks::<RECORD>().0 {
            let ends = ends.as_chunks().0;
            answers.beyond.push(u16::from_le_bytes([a, b]));
            answers.low.push(f32::from_le_bytes(ends[0]));
            answers.high.push(f32::from_le_bytes(ends[1]));
        }
        Ok(answers)
    }

    /// Pr(|diff| > δ) at the loci with these answers, and the published q-value.
    pub fn beyond(&self, answers: &Answers) -> (Vec<f64>, Vec<f64>) {
        answers
            .beyond
            .iter()
            .map(|&count| (self.counts.beyond(count), self.ranking.q(self.counts.within(count))))
            .unzip()
    }
}

impl<'a> Draws<'a> {
    /// Completes the archive of a test whose tiles are all fitted.
    pub fn finish(test: &'a Test, thresholds: &'a Thresholds) -> Result<Self> {
        let (mut extent, mut unsettled, mut is_answered) = (Extent::default(), 0, true);
        let (layout, folder) = (test.layout(), test.folder.join(POSTERIOR));
        let read = |&tile: &usize| {
            // A call reads few of the draws, but must not leave damaged ones beside a new summary.
            if test.run.is_reopened {
                layout.check_tile(&folder, tile)?;
            }
            let fitted = test.fitted(tile)?;
            // Release 0.1.0 recorded neither of these.
            let unsettled = fitted.get::<u32>("unsettled").map_or(0, |count| count[0] as usize);
            Ok((fitted.json("extent")?, unsettled, fitted.json("question").ok()))
        };
        in_order(&test.tiles(), read, |(own, count, question)| {
            extent.merge(&own);
            unsettled += count;
            is_answered &= question == Some(thresholds.question());
            Ok(())
        })?;
        let archive = layout.finish(&folder, extent)?;
        Ok(Self { test, thresholds, archive, unsettled, is_answered })
    }

    /// The regions' posteriors.
    pub fn posteriors(&self, regions: &[Region], progress: &dyn Progress) -> Result<Vec<RegionPosterior>> {
        self.sweep(regions, None, progress)
    }

    /// The regions' posteriors, and what each locus's draws say.
    pub fn read(
        &self,
        regions: &[Region],
        progress: &dyn Progress,
    ) -> Result<(Vec<RegionPosterior>, LocusDraws)> {
        let (test, counts) = (self.test, DrawCounts(self.archive.layout().sampling.draws));
        let mut ranking = Ranking::default();
        let mut rank = |beyond: &[u16]| beyond.iter().for_each(|&count| ranking.add(counts.within(count)));
        let (posteriors, file) = if self.is_answered {
            let read = |&tile: &usize| Ok(test.fitted(tile)?.get("beyond")?.to_vec());
            in_order(&test.tiles(), read, |beyond| {
                rank(&beyond);
                Ok(())
            })?;
            (self.posteriors(regions, progress)?, None)
        } else {
            let mut file = tempfile::tempfile_in(&test.folder).at(&test.folder)?;
            let mut keep = |Answers { beyond, low, high }: &Answers| {
                rank(beyond);
                let records = beyond.iter().zip(low).zip(high).flat_map(|((count, low), high)| {
                    count.to_le_bytes().into_iter().chain(low.to_le_bytes()).chain(high.to_le_bytes())
                });
                file.write_all(&records.collect::<Vec<_>>()).at(&test.folder)
            };
            (self.sweep(regions, Some(&mut keep), progress)?, Some(Mutex::new(file)))
        };
        Ok((posteriors, LocusDraws { file, counts, ranking: ranking.q_values() }))
    }

    fn sweep(
        &self,
        regions: &[Region],
        answers: Option<AnswerSink>,
        progress: &dyn Progress,
    ) -> Result<Vec<RegionPosterior>> {
        let regions: Vec<_> = regions.iter().map(|region| region.loci.clone()).collect();
        let sweep = Sweep { regions: &regions, question: self.thresholds.question() };
        let known = |tile| {
            let parts = self.is_answered.then(|| self.test.fitted(tile)).transpose()?;
            Ok(parts.and_then(|fitted| fitted.json("regions").ok()).unwrap_or_default())
        };
        self.test.run.timed("reading draws", || sweep.run(&self.archive, Some(&known), answers, progress))
    }
}
