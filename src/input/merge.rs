//! Turns the parts into a store's files: a partition to each thread, joined, filtered and written in blocks.

mod agreement;
mod conclusion;
mod excerpt;
mod filter;
mod join;

use std::fs::File;
use std::ops::RangeInclusive;
use std::path::Path;

use excerpt::Excerpt;
pub use excerpt::{COPIES, SHARED_READS};
pub use filter::Filter;
use filter::Passed;
use join::{Conflict, Joined, JoinedMatrix, Mismatch, SampleRows};

use super::MOST_THREADS;
use super::files::{Files, StudyFiles};
use super::part::{DropCounts, FileSummary, Part};
use super::sample::SampleFile;
use super::settings::Context;
use super::sort::{LoadBuffers, Partitions, Records, contig_of, position_of};
use crate::disk::parallel;
use crate::error::{AtPath, Error, Result};
use crate::progress::Progress;
use crate::store::Kind;
use crate::store::record::{BlockSchema, FileEntry, StoreRecord};
use crate::store::writer::{BlockWriter, block_loci};
use crate::text::quote;

/// About how many (locus, sample) pairs a partition holds, unless that makes fewer than [`FEWEST_LOCI`] loci.
const PARTITION_PAIRS: usize = 1 << 19;
const FEWEST_LOCI: usize = 2048;

const REPEATS: &str = "exact repeats";
const MASKED: &str = "values outside the coverage limits";

/// What one partition came to.
#[derive(Default)]
struct Outcome {
    file: Option<FileEntry>,
    passed: Passed,
    rows: DropCounts,
    /// Kept probes at the position of the one before.
    replicates: usize,
    /// Whether each sample has data at a kept locus that another has too.
    comparable: Vec<bool>,
    excerpt: Excerpt,
}

#[derive(Default)]
struct Buffers {
    load: LoadBuffers,
    matrix: JoinedMatrix,
    /// The rows of each sample, or of each table.
    apart: SampleRows,
    cells: Vec<u32>,
}

struct Merge<'a> {
    study: &'a StudyFiles<'a>,
    filter: &'a Filter,
    partitions: &'a Partitions,
    summaries: &'a [FileSummary],
    layout: &'a BlockSchema,
    parts: &'a [Part],
    scratch: &'a Path,
    blocks: &'a Path,
}

/// Merges the parts in the folder `scratch` into files in `blocks`, and returns their record.
pub fn merge(
    study: &StudyFiles,
    filter: &Filter,
    scratch: &Path,
    blocks: &Path,
    progress: &dyn Progress,
) -> Result<StoreRecord> {
    let (parts, samples, mut summaries) = (&study.parts(scratch), study.samples.len(), Vec::new());
    let runs = parts.iter().enumerate().map(|(file, part)| {
        let index = part.index()?;
        summaries.push(index.summary);
        Ok((study.owners.get(file).map_or(0, |&sample| sample as u32), index.runs))
    });
    let partitions =
        &Partitions::plan(runs, PARTITION_PAIRS.max(FEWEST_LOCI * samples) * parts.len() / samples)?;
    // Pooling can double a depth, and summing raise it without bound.
    let is_deep =
        study.settings.sum_files || summaries.iter().any(|found| found.deepest > u32::from(u16::MAX / 2));
    let layout = &BlockSchema {
        kind: study.kind(),
        count_bits: if study.kind() == Kind::Counts { 16 << u8::from(is_deep) } else { 0 },
        probes: study.has_probes(),
        samples: study.samples.to_vec(),
    };
    progress.begin("Merging", partitions.len() as u64);
    let merge = Merge { study, filter, partitions, summaries: &summaries, layout, parts, scratch, blocks };
    let outcomes = parallel::with_buffers(MOST_THREADS, partitions.len(), |buffers, partition| {
        merge.partition(partition, buffers).inspect(|_| progress.advance(1))
    })?;
    merge.conclude(outcomes)
}

impl Merge<'_> {
    /// The samples that have files of their own, or 1 for a matrix.
    fn owners(&self) -> usize {
        self.study.owners.last().map_or(1, |last| last + 1)
    }

    /// The depths that the coverage filters allow.
    fn allowed(&self) -> RangeInclusive<u32> {
        self.study.settings.min_coverage.unwrap_or(1).max(1)
            ..=self.study.settings.max_coverage.unwrap_or(u32::MAX)
    }

    fn load(
        &self,
        partition: usize,
        file: usize,
        out: &mut Records,
        buffers: &mut LoadBuffers,
    ) -> Result<()> {
        let path = &self.parts[file].pages;
        self.partitions.load(partition, file, (path, &File::open(path).at(path)?), out, buffers)
    }

    /// An error at a row of a file. `problem` gets its place and the first line that has it.
    fn fault(
        &self,
        file: usize,
        records: &Records,
        row: usize,
        problem: impl Fn(&str, u64) -> String,
    ) -> Error {
        let (key, probe) = (records.keys[row], records.probe(row));
        self.study.fault(self.scratch, file, &self.partitions.contigs[contig_of(key)], key, probe, problem)
    }

    fn conflict(&self, file: usize, records: &Records, Conflict(row): Conflict) -> Error {
        let is_summable = matches!(self.study.files, Files::Samples(_)) && self.layout.kind == Kind::Counts;
        let remedy = if is_summable { ", or add up the reads with --sum-files" } else { "" };
        self.fault(file, records, row, |place, line| {
            format!("{place} is a duplicate of line {line} with other values; keep one row{remedy}")
        })
    }

    fn partition(&self, partition: usize, buffers: &mut Buffers) -> Result<Outcome> {
        let Buffers { load, matrix, apart, cells } = buffers;
        let mut outcome = Outcome { comparable: vec![false; self.study.samples.len()], ..Outcome::default() };
        let tables = match &self.study.files {
            Files::Samples(files) => {
                self.join_samples(partition, files, apart, load, &mut outcome.rows)?;
                return self.write(partition, apart, cells, outcome);
            }
            Files::Matrices(tables) | Files::Arrays(tables) => tables,
        };
        apart.samples.resize_with(tables.len(), Records::default);
        for (file, (own, table)) in apart.samples.iter_mut().zip(tables).enumerate() {
            let own =
                if tables.len() == 1 && self.study.owners.is_empty() { &mut matrix.records } else { own };
            own.clear(table.columns.values.len());
            self.load(partition, file, own, load)?;
        }
        match (&self.study.files, &apart.samples[..]) {
            (Files::Arrays(_), samples) => matrix
                .unite(samples)
                .map_err(|(file, conflict)| self.conflict(file, &samples[file], conflict))?,
            (_, both @ [methylated, totals]) => {
                matrix.pair(methylated, totals).map_err(|own| self.mismatch(both, own))?
            }
            _ => {}
        }
        let repeats = matrix.join().map_err(|conflict| self.conflict(0, &matrix.records, conflict))?;
        outcome.rows.add(REPEATS, repeats);
        outcome
            .rows
            .add(MASKED, matrix.count_covered((self.layout.kind == Kind::Counts).then_some(&self.allowed())));
        self.write(partition, matrix, cells, outcome)
    }

    fn mismatch(&self, tables: &[Records], mismatch: Mismatch) -> Error {
        match mismatch {
            Mismatch::Unpaired { table, row } => self.fault(table, &tables[table], row, |place, _| {
                format!("{place} is not in {}; both tables need the same rows", ["--coverage", "--matrix"][table])
            }),
            Mismatch::Exceeds { row, sample } => self.fault(0, &tables[0], row, |place, _| {
                let sample = quote(&self.study.samples[sample]);
                format!("sample {sample} has more methylated reads at {place} than --coverage has reads; are the tables swapped?")
            }),
        }
    }

    fn join_samples(
        &self,
        partition: usize,
        files: &[SampleFile],
        joined: &mut SampleRows,
        buffers: &mut LoadBuffers,
        dropped: &mut DropCounts,
    ) -> Result<()> {
        joined.counts = self.layout.kind == Kind::Counts;
        joined.samples.resize_with(self.owners(), Records::default);
        let (mut first, mut is_pooled) = (0, Vec::new());
        for (own, owned) in joined.samples.iter_mut().zip(self.study.owners.chunk_by(|a, b| a == b)) {
            let (numbers, has_counts) = (first..first + owned.len(), files[first].has_counts());
            own.clear(2);
            numbers.clone().try_for_each(|file| self.load(partition, file, own, buffers))?;
            if self.study.settings.sum_files {
                join::sum_repeats(own);
            }
            dropped.add(
                REPEATS,
                join::pool(own, has_counts).map_err(|conflict| self.conflict(first, own, conflict))?,
            );
            if has_counts && !joined.counts {
                let pairs = own.cells.as_chunks_mut::<2>().0.iter_mut();
                pairs.for_each(|[methylated, total]| {
                    *methylated = (*methylated as f32 / *total as f32).to_bits()
                });
            } else if self.allowed() != (1..=u32::MAX) {
                dropped.add(MASKED, join::mask(&mut own.cells, &self.allowed()));
            }
            is_pooled.push(self.summaries[numbers.clone()].iter().all(|found| found.pooled));
            first = numbers.end;
        }
        self.check_agreement(partition, &joined.samples, &is_pooled)?;
        joined.join();
        Ok(())
    }

    /// A few partitions are enough, and a reference genome has already checked every row.
    fn check_agreement(&self, partition: usize, by_sample: &[Records], is_pooled: &[bool]) -> Result<()> {
        let (settings, partitions) = (self.study.settings, self.partitions.len());
        if settings.fasta.is_some()
            || self.layout.kind == Kind::Signal
            || !partition.is_multiple_of(partitions.div_ceil(3))
        {
            return Ok(());
        }
        if settings.context() == Context::Cg {
            agreement::check_pooling(by_sample, self.study.samples, is_pooled)?;
        }
        agreement::check_shift(by_sample, self.study.samples, partitions == 1)
    }

    fn write(
        &self,
        partition: usize,
        joined: &impl Joined,
        cells: &mut Vec<u32>,
        mut outcome: Outcome,
    ) -> Result<Outcome> {
        let (keys, samples, partitions) = (joined.keys(), self.study.samples.len(), self.partitions);
        outcome.excerpt = Excerpt::take(joined, self.layout.kind, samples, [partition, partitions.len()]);
        let is_lone = |contig: usize| partitions.holders[contig] == 1 && self.owners() > 1;
        outcome.passed = self.filter.apply(joined, &partitions.contigs, is_lone);
        let kept = std::mem::take(&mut outcome.passed.loci);
        let mut writer = BlockWriter::create(self.blocks, partition, self.layout)?;
        for loci in kept.chunks(block_loci(samples)) {
            let positions: Vec<u32> = loci.iter().map(|&locus| position_of(keys[locus as usize])).collect();
            let with_probes = if self.layout.probes { loci } else { &[] };
            let probes: Vec<&str> = with_probes.iter().map(|&locus| joined.probe(locus as usize)).collect();
            joined.fill(loci, cells);
            writer.write(&positions, &probes, cells)?;
            for (comparable, columns) in
                outcome.comparable.iter_mut().zip(cells.chunks(cells.len() / samples))
            {
                // A sample's last column holds its depths or its values.
                let has_data = |cell: u32| {
                    if self.layout.kind == Kind::Counts { cell > 0 } else { !f32::from_bits(cell).is_nan() }
                };
                let is_shared = |(&cell, &locus): (&u32, &u32)| {
                    has_data(cell) && joined.covered()[locus as usize] as usize >= samples.min(2)
                };
                *comparable =
                    *comparable || columns[columns.len() - loci.len()..].iter().zip(loci).any(is_shared);
            }
        }
        if self.layout.probes {
            outcome.replicates =
                kept.windows(2).filter(|pair| keys[pair[0] as usize] == keys[pair[1] as usize]).count();
        }
        outcome.file = writer.finish()?;
        Ok(outcome)
    }
}
