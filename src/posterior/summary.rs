//! One pass over the archive's draws: each locus's interval and Pr(|diff| > δ), and the posterior of regions.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::archive::{Archive, CHUNK, Reader};
use super::draws::{Answers, Chunk, Question};
use crate::disk::parallel::in_order;
use crate::error::Result;
use crate::genome::touching;
use crate::progress::Progress;

/// Chunks in one unit of work.
const CHUNKS: usize = 8;

/// Chunks that are always read in order, as disks prefer.
const STRETCH: usize = 128;

/// The posterior of a region's mean difference, on the 0–1 scale.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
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

/// The summed draws of some of a region's loci.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Sums {
    first: u32,
    last: u32,
    draws: Vec<f32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Found {
    Whole(RegionPosterior),
    Piece(Sums),
}

/// What one chunk holds of a region.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RegionPart {
    chunk: usize,
    region: Range<usize>,
    found: Found,
}

/// Gives the parts that writing a tile found, for the same question.
pub type KnownParts<'a> = &'a (dyn Fn(usize) -> Result<Vec<RegionPart>> + Sync);

/// Receives, in order, each locus's answers.
pub type AnswerSink<'a> = &'a mut (dyn FnMut(&Answers) -> Result<()> + Send);

impl Sweep<'_> {
    /// Reads the regions' draws, as far as they are not `known`; or, to give each locus's `answers`, all draws.
    pub fn run(
        &self,
        archive: &Archive,
        known: Option<KnownParts>,
        mut answers: Option<AnswerSink>,
        progress: &dyn Progress,
    ) -> Result<Vec<RegionPosterior>> {
        let touching = touching(self.regions, archive.layout().genome.loci(), CHUNK);
        let reads_all = answers.is_some();
        let chunks: Vec<usize> =
            (0..touching.len()).filter(|&chunk| reads_all || !touching[chunk].is_empty()).collect();
        let chunks = if reads_all { chunks } else { self.latest_first(&chunks, &touching) };
        progress.begin("Reading the draws", chunks.len() as u64);
        let per_tile = archive.layout().tile_loci / CHUNK;
        let read = |chunks: &&[usize]| {
            let (mut reader, mut own, mut parts) = (archive.reader(), Answers::default(), Vec::new());
            for chunks in chunks.chunk_by(|one, next| one / per_tile == next / per_tile) {
                let known = known.map_or(Ok(Vec::new()), |known| known(chunks[0] / per_tile))?;
                let known: HashMap<_, _> = known.iter().map(|own| ((own.chunk, &own.region), own)).collect();
                for &chunk in chunks {
                    let mut unknown = Vec::new();
                    for &region in &touching[chunk] {
                        match known.get(&(chunk, &self.regions[region])) {
                            Some(&part) => parts.push((region, part.clone())),
                            None => unknown.push(region),
                        }
                    }
                    let answers = reads_all.then_some(&mut own);
                    parts.extend(self.read_chunk(&mut reader, chunk, &unknown, answers)?);
                    progress.advance(1);
                }
            }
            Ok((own, parts))
        };
        let (mut posteriors, mut open) =
            (vec![RegionPosterior::default(); self.regions.len()], HashMap::new());
        in_order(&chunks.chunks(CHUNKS).collect::<Vec<_>>(), read, |(own, parts)| {
            for (region, RegionPart { chunk, region: loci, found }) in parts {
                match found {
                    Found::Whole(posterior) => posteriors[region] = posterior,
                    Found::Piece(mut sums) => {
                        if let Some(Sums { first, draws, .. }) = open.remove(&region) {
                            sums.first = first;
                            sums.draws.iter_mut().zip(draws).for_each(|(sum, earlier)| *sum += earlier);
                        }
                        if loci.end <= (chunk + 1) * CHUNK {
                            posteriors[region] = self.summarise(sums, loci.len());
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
    ) -> Result<Vec<(usize, RegionPart)>> {
        let all = answers.is_some().then(|| index * CHUNK..(index + 1) * CHUNK);
        let wanted = Vec::from_iter(regions.iter().map(|&region| self.regions[region].clone()).chain(all));
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let chunk = reader.chunk(index, wanted)?;
        if let Some(answers) = answers {
            chunk.answer(self.question, answers);
        }
        Ok(regions.iter().map(|&region| (region, self.part(&chunk, index, &self.regions[region]))).collect())
    }

    /// What the `index`th chunk holds of a region that reaches into it.
    pub(super) fn part(&self, chunk: &Chunk, index: usize, region: &Range<usize>) -> RegionPart {
        let rows = chunk.rows(region);
        let (first, last) = (chunk.margins.positions[rows.start], chunk.margins.positions[rows.end - 1]);
        let sums = Sums { first, last, draws: chunk.summed_differences(rows.clone()) };
        let is_whole = rows.len() == region.len();
        let found =
            if is_whole { Found::Whole(self.summarise(sums, rows.len())) } else { Found::Piece(sums) };
        RegionPart { chunk: index, region: region.clone(), found }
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
