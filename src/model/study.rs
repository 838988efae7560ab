//! The part of a store that one test analyses: its samples, and the loci that they cover well enough.

use std::collections::HashMap;
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::design::{Contrast, Design};
use crate::error::{Result, refuse};
use crate::genome::{Genome, SECTION, cut};
use crate::model::{BATCH, COPIES, Cells, Equations, Response, Solver, batch};
use crate::numeric::simd::{self, set_lanes};
use crate::store::{Block, Store};
use crate::text::list;

/// Words of the selection under one running count.
const WORDS: usize = 16;

/// The store's column for each sample.
pub fn find_samples(store: &Store, samples: &[String]) -> Result<Vec<usize>> {
    let columns: HashMap<&String, usize> = store.samples().iter().zip(0..).collect();
    let absent: Vec<&String> = samples.iter().filter(|sample| !columns.contains_key(sample)).collect();
    if !absent.is_empty() {
        refuse!(
            "the store in {} has no sample {}; its samples are {}. Correct the sheet, or import again with it",
            store.dir().display(),
            list(&absent),
            list(store.samples())
        );
    }
    Ok(samples.iter().map(|sample| columns[sample]).collect())
}

/// Why loci of the store were left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dropped {
    /// A compared group has too few samples with a value.
    pub too_few_samples: usize,
    /// The samples with a value do not determine the effect and its error.
    pub not_estimable: usize,
    /// Contigs that lost all their loci.
    pub contigs: usize,
}

/// A store, seen through a choice of samples and loci.
#[derive(Debug)]
pub struct Study<'a> {
    /// The store.
    pub store: &'a Store,
    /// The analysed loci.
    pub genome: Genome,
    samples: &'a [usize],
    /// The dispersion by which counts are weighted for their depth, if they are.
    pub dispersion: Option<f32>,
    /// What is made of the stored values.
    pub response: Response,
    kept: Vec<u64>,
    /// The analysed loci before each run of [`WORDS`] words.
    before: Vec<usize>,
}

/// How many loci to read at a time: some hundred thousand cells, in whole words.
fn piece_loci(samples: usize) -> usize {
    ((1 << 17) / samples).clamp(1024, 8192) / 64 * 64
}

/// Chooses the loci at which each compared group has `least` samples with a value, and the samples
/// determine the contrast with a degree of freedom to spare.
pub fn select(
    store: &Store,
    samples: &[usize],
    design: &Design,
    contrast: &Contrast,
    least: usize,
) -> Result<(Vec<u64>, Dropped)> {
    let equations = Equations::fixed_only(&design.fixed, design.samples)?;
    let pieces: Vec<_> = cut(0..store.loci(), piece_loci(samples.len())).collect();
    let chosen = pieces.into_par_iter().map(|loci| {
        let block = store.read(loci, samples)?;
        let has_enough = contrast.groups.iter().all(|group| group.samples.len() >= least);
        if has_enough && !block.values.iter().fold(false, |any, value| any | value.is_nan()) {
            let words = cut(0..block.positions.len(), 64).map(|word| u64::MAX >> (64 - word.len()));
            return Ok((words.collect(), Dropped::default()));
        }
        Ok(select_piece(
            &Cells { positions: block.positions, values: block.values, ..Cells::default() }.weighed(0.0),
            &equations,
            contrast,
            least,
        ))
    });
    let (mut kept, mut dropped) = (Vec::new(), Dropped::default());
    for (words, own) in chosen.collect::<Result<Vec<_>>>()? {
        kept.extend(words);
        dropped.too_few_samples += own.too_few_samples;
        dropped.not_estimable += own.not_estimable;
    }
    Ok((kept, dropped))
}

fn select_piece(
    cells: &Cells,
    equations: &Equations,
    contrast: &Contrast,
    least: usize,
) -> (Vec<u64>, Dropped) {
    let (mut words, mut dropped) = (vec![0; cells.len().div_ceil(64)], Dropped::default());
    dispatch!(simd::level(), simd => {
        let mut solver = Solver::new(simd, equations);
        for first in (0..cells.len()).step_by(BATCH) {
            let real = (1_u64 << BATCH.min(cells.len() - first)) - 1;
            let (mut covered, mut complete) = (real, real);
            for (sample, weight) in solver.weight.iter_mut().enumerate() {
                *weight = batch(simd, &cells.weights, sample * cells.len() + first);
                complete &= weight.simd_gt(0.0).to_bitmask();
            }
            for group in &contrast.groups {
                let mut present = solver.weight[0] * 0.0;
                for &sample in &group.samples {
                    present += solver.weight[sample];
                }
                covered &= present.simd_ge(least as f64).to_bitmask();
            }
            let mut kept = covered;
            if covered & !complete != 0 {
                solver.fit(simd);
                kept &= solver.df.simd_ge(1.0).to_bitmask();
                for weights in &contrast.directions {
                    kept &= solver.determines(simd, weights).to_bitmask();
                }
            }
            words[first / 64] |= kept << (first % 64);
            dropped.too_few_samples += (real & !covered).count_ones() as usize;
            dropped.not_estimable += (covered & !kept).count_ones() as usize;
        }
    });
    (words, dropped)
}

impl<'a> Study<'a> {
    /// The loci that [`select`] kept.
    pub fn new(store: &'a Store, samples: &'a [usize], kept: Vec<u64>, dispersion: Option<f32>) -> Self {
        let mut before = vec![0];
        for words in kept.chunks(WORDS) {
            before.push(
                before[before.len() - 1] + words.iter().map(|word| word.count_ones() as usize).sum::<usize>(),
            );
        }
        let (genome, response) = (Genome::default(), Response::Level);
        let mut study = Self { store, genome, samples, dispersion, response, kept, before };
        for contig in store.contigs() {
            let end = study.kept_before(contig.loci.end);
            if end > study.genome.loci() {
                study.genome.names.push(contig.name.clone());
                study.genome.ends.push(end);
            }
        }
        study
    }

    /// A bit for each locus of the store, set if it is analysed.
    pub fn kept(&self) -> &[u64] {
        &self.kept
    }

    /// The number of samples in the response.
    pub fn samples(&self) -> usize {
        self.samples.len() * self.copies()
    }

    /// How many of them each stored sample gives.
    pub fn copies(&self) -> usize {
        if matches!(self.response, Response::Reads(_)) { COPIES } else { 1 }
    }

    /// Whether the response is derived from the samples' values. No other scale then applies to it.
    pub fn is_derived(&self) -> bool {
        !matches!(self.response, Response::Level)
    }

    /// Evenly spread stretches for fitting priors: 65,536 loci, or fewer when samples are many.
    pub fn subsample(&self) -> Vec<Range<usize>> {
        const STRETCH: usize = SECTION / 2;
        let all = self.genome.loci().div_ceil(STRETCH);
        let wanted = ((1 << 21) / STRETCH / self.samples.len()).clamp(8, 32).min(all);
        (0..wanted).map(|index| self.genome.stretch((2 * index + 1) * all / (2 * wanted), STRETCH)).collect()
    }

    fn kept_before(&self, stored: usize) -> usize {
        let (word, run) = (stored / 64, stored / 64 / WORDS);
        let whole: u32 = self.kept[run * WORDS..word].iter().map(|word| word.count_ones()).sum();
        self.before[run]
            + (whole + self.kept.get(word).map_or(0, |bits| (bits & ((1 << (stored % 64)) - 1)).count_ones()))
                as usize
    }

    /// The store's number for each of these analysed loci.
    pub fn stored(&self, loci: Range<usize>) -> impl Iterator<Item = usize> {
        let run = self.before.partition_point(|&before| before <= loci.start) - 1;
        let words = self.kept.iter().enumerate().skip(run * WORDS);
        words
            .flat_map(|(word, &bits)| set_lanes(bits).map(move |bit| word * 64 + bit))
            .skip(loci.start - self.before[run])
            .take(loci.len())
    }

    /// Cuts analysed loci into ranges of the store, each with the rows to take from it.
    fn pieces(
        &self,
        loci: Range<usize>,
        mut take: impl FnMut(Range<usize>, &[usize]) -> Result<()>,
    ) -> Result<()> {
        let stored: Vec<usize> = self.stored(loci).collect();
        let mut rest = &stored[..];
        while let Some(&first) = rest.first() {
            let piece;
            (piece, rest) =
                rest.split_at(rest.partition_point(|&locus| locus < first + piece_loci(self.samples.len())));
            take(
                first..piece[piece.len() - 1] + 1,
                &piece.iter().map(|locus| locus - first).collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }

    /// Passes the response at these loci to `take`, in order and a few thousand at a time.
    pub fn visit(&self, loci: Range<usize>, mut take: impl FnMut(&Cells)) -> Result<()> {
        let spread = match &self.response {
            Response::Level => None,
            Response::Spread(spread) => Some(spread),
            Response::Reads(noise) => return noise.visit(self, loci, take),
        };
        self.visit_stored(loci, spread.is_some() || self.dispersion.is_some(), |cells| {
            let cells = match spread {
                Some(spread) => spread.deviations(cells),
                None => cells.weighed(self.dispersion.unwrap_or(0.0)),
            };
            take(&cells);
            cells
        })
    }

    /// The same for the stored values, not yet weighed. `take` gives their memory back.
    pub(super) fn visit_stored(
        &self,
        loci: Range<usize>,
        with_depths: bool,
        mut take: impl FnMut(Cells) -> Cells,
    ) -> Result<()> {
        let mut cells = Cells::default();
        self.pieces(loci, |range, rows| {
            let Cells { positions, values, weights, depths } = std::mem::take(&mut cells);
            let mut block = Block { positions, values, depths };
            self.store.read_into(range.clone(), self.samples, &mut block)?;
            if !with_depths {
                block.depths.clear();
            }
            let [values, depths] =
                [block.values, block.depths].map(|plane| keep_rows(plane, range.len(), rows));
            cells = take(Cells {
                positions: keep_rows(block.positions, range.len(), rows),
                values,
                weights,
                depths,
            });
            Ok(())
        })
    }

    /// The probe ids of these loci, if the store has any.
    pub fn probes(&self, loci: Range<usize>) -> Result<Option<Vec<String>>> {
        if !self.store.has_probes() {
            return Ok(None);
        }
        let mut probes = Vec::new();
        self.pieces(loci, |range, rows| {
            let mut all = self.store.probes(range)?.unwrap_or_default();
            probes.extend(rows.iter().map(|&row| std::mem::take(&mut all[row])));
            Ok(())
        })?;
        Ok(Some(probes))
    }
}

/// Keeps these rows of each `length` values, in place.
fn keep_rows<T: Copy>(mut plane: Vec<T>, length: usize, rows: &[usize]) -> Vec<T> {
    let columns = plane.len() / length;
    if rows.len() < length {
        let runs: Vec<&[usize]> = rows.chunk_by(|row, next| row + 1 == *next).collect();
        let mut slot = 0;
        for column in 0..columns {
            for run in &runs {
                plane.copy_within(column * length + run[0]..column * length + run[0] + run.len(), slot);
                slot += run.len();
            }
        }
        plane.truncate(columns * rows.len());
    }
    plane
}
