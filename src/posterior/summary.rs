//! One pass over the archive's draws: each locus's interval and Pr(|diff| > δ), and the posterior of regions.

use std::collections::HashMap;
use std::ops::Range;

use super::archive::{Archive, CHUNK, Reader};
use super::draws::{Answers, Question};
use crate::disk::parallel::in_order;
use crate::error::Result;
use crate::genome::touching;
use crate::progress::Progress;

/// Chunks in one unit of work.
const CHUNKS: usize = 8;

/// Chunks that are always read in order, as disks prefer.
const STRETCH: usize = 128;

/// The posterior of a region's mean difference, on the 0–1 scale.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct RegionPosterior {
    /// The position of the first locus.
    pub first: u32,
    /// The position of the last locus.
    pub last: u32,
    /// The mean.
    pub mean: f32,
    /// The standard deviation.
    pub sd: f32,
    /// The lower end of the equal-tailed credible interval.
    pub low: f32,
    /// Its upper end.
    pub high: f32,
    /// Pr(|mean difference| > δ).
    pub prob_delta: f32,
    /// Twice the smaller chance of lying on one side of zero, and never zero.
    pub tail: f64,
}

/// What to take from the draws.
#[derive(Debug, Clone, Copy)]
pub struct Sweep<'a> {
    /// Ranges of loci, which may overlap. An empty one gets the default posterior.
    pub regions: &'a [Range<usize>],
    /// What is asked of them.
    pub question: Question,
}

/// The summed draws of a region's loci so far.
struct Sums {
    first: u32,
    last: u32,
    draws: Vec<f32>,
}

enum RegionPart {
    Whole(RegionPosterior),
    Piece(Sums, bool),
}

/// Receives, in order, each locus's answers.
pub type AnswerSink<'a> = &'a mut (dyn FnMut(&Answers) -> Result<()> + Send);

impl Sweep<'_> {
    /// Reads the regions' draws or, to give each locus's `answers`, all draws.
    pub fn run(
        &self,
        archive: &Archive,
        mut answers: Option<AnswerSink>,
        progress: &dyn Progress,
    ) -> Result<Vec<RegionPosterior>> {
        let touching = touching(self.regions, archive.layout().genome.loci(), CHUNK);
        let reads_all = answers.is_some();
        let chunks: Vec<usize> =
            (0..touching.len()).filter(|&chunk| reads_all || !touching[chunk].is_empty()).collect();
        let chunks = if reads_all { chunks } else { self.latest_first(&chunks, &touching) };
        progress.begin("Reading the draws", chunks.len() as u64);
        let read = |chunks: &&[usize]| {
            let (mut reader, mut own, mut parts) = (archive.reader(), Answers::default(), Vec::new());
            for &chunk in *chunks {
                self.read_chunk(
                    &mut reader,
                    chunk,
                    &touching[chunk],
                    reads_all.then_some(&mut own),
                    &mut parts,
                )?;
                progress.advance(1);
            }
            Ok((own, parts))
        };
        let (mut posteriors, mut open) =
            (vec![RegionPosterior::default(); self.regions.len()], HashMap::new());
        in_order(&chunks.chunks(CHUNKS).collect::<Vec<_>>(), read, |(own, parts)| {
            for (region, part) in parts {
                match part {
                    RegionPart::Whole(posterior) => posteriors[region] = posterior,
                    RegionPart::Piece(mut sums, ends) => {
                        if let Some(Sums { first, draws, .. }) = open.remove(&region) {
                            sums.first = first;
                            sums.draws.iter_mut().zip(draws).for_each(|(sum, earlier)| *sum += earlier);
                        }
                        if ends {
                            posteriors[region] = self.summarise(sums, self.regions[region].len());
                        } else {
                            open.insert(region, sums);
                        }
                    }
                }
            }
            answers.as_mut().map_or(Ok(()), |take| take(&own))
        })?;
        Ok(posteriors)
    }

    /// Puts the last stretches of chunks first. An archive that is larger than the memory has only
    /// those in the system's cache, and reading from the start would push them out. No region is split.
    fn latest_first(&self, chunks: &[usize], touching: &[Vec<usize>]) -> Vec<usize> {
        let belong_together = |&one: &usize, &next: &usize| {
            one / STRETCH == next / STRETCH
                || touching[one].iter().any(|&region| self.regions[region].end > next * CHUNK)
        };
        chunks.chunk_by(belong_together).rev().flatten().copied().collect()
    }

    fn read_chunk(
        &self,
        reader: &mut Reader,
        index: usize,
        regions: &[usize],
        answers: Option<&mut Answers>,
        parts: &mut Vec<(usize, RegionPart)>,
    ) -> Result<()> {
        let all = answers.is_some().then(|| index * CHUNK..(index + 1) * CHUNK);
        let chunk =
            reader.chunk(index, regions.iter().map(|&region| self.regions[region].clone()).chain(all))?;
        if let Some(answers) = answers {
            chunk.answer(self.question, answers);
        }
        for &region in regions {
            let loci = &self.regions[region];
            let rows = chunk.rows(loci);
            let (first, last) = (chunk.margins.positions[rows.start], chunk.margins.positions[rows.end - 1]);
            let sums = Sums { first, last, draws: chunk.summed_differences(rows.clone()) };
            let whole = rows.len() == loci.len();
            parts.push((
                region,
                if whole {
                    RegionPart::Whole(self.summarise(sums, loci.len()))
                } else {
                    RegionPart::Piece(sums, loci.end <= (index + 1) * CHUNK)
                },
            ));
        }
        Ok(())
    }

    fn summarise(&self, Sums { first, last, mut draws }: Sums, loci: usize) -> RegionPosterior {
        draws.iter_mut().for_each(|draw| *draw /= loci as f32);
        let count = draws.len();
        let mean = (draws.iter().map(|&draw| f64::from(draw)).sum::<f64>() / count as f64) as f32;
        let sd =
            (draws.iter().map(|draw| (draw - mean) * (draw - mean)).sum::<f32>() / (count - 1) as f32).sqrt();
        let beyond = draws.iter().filter(|draw| draw.abs() > self.question.delta).count();
        let (above, below) = (
            draws.iter().filter(|&&draw| draw >= 0.0).count(),
            draws.iter().filter(|&&draw| draw <= 0.0).count(),
        );
        let outside = self.question.end_rank(count);
        let [low, high] =
            [outside, count - 1 - outside].map(|rank| *draws.select_nth_unstable_by(rank, f32::total_cmp).1);
        let tail = (2.0 * (above.min(below) + 1) as f64 / (count + 1) as f64).min(1.0);
        RegionPosterior { first, last, mean, sd, low, high, prob_delta: beyond as f32 / count as f32, tail }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_stretches_come_first_but_a_regions_chunks_stay_in_order() {
        let regions =
            [0..1, STRETCH * CHUNK - 1..STRETCH * CHUNK + 1, 2 * STRETCH * CHUNK..2 * STRETCH * CHUNK + 1];
        let (sweep, touching) = (
            Sweep { regions: &regions, question: Question { level: 0.05, delta: 0.05 } },
            touching(&regions, 3 * STRETCH * CHUNK, CHUNK),
        );
        let chunks = [0, STRETCH - 1, STRETCH, 2 * STRETCH];
        assert_eq!(sweep.latest_first(&chunks, &touching), [2 * STRETCH, 0, STRETCH - 1, STRETCH]);
    }
}
