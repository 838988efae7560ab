//! Turns the parts into a store's files: a partition to each thread, filtered and written in blocks.

use std::fs::File;
use std::path::Path;

use super::files::{Files, StudyFiles};
use super::join::{self, Conflict, Joined, JoinedMatrix, SampleRows};
use super::part::{DropCounts, FileSummary, Part};
use super::settings::{Context, ImportSettings};
use super::sort::{LoadBuffers, Partitions, Records, contig_of, position_of};
use super::{MOST_THREADS, agreement};
use crate::disk::parallel;
use crate::error::{AtPath, Result, refuse};
use crate::genome::bed::{self, Cover};
use crate::progress::Progress;
use crate::store::record::{BlockSchema, FileEntry, StoreRecord};
use crate::store::writer::{BlockWriter, block_loci};
use crate::store::{Input, Kind};
use crate::text::list;

/// About how many (locus, sample) pairs a partition holds, unless that makes fewer than [`FEWEST_LOCI`] loci.
const PARTITION_PAIRS: usize = 1 << 19;
const FEWEST_LOCI: usize = 2048;

/// Which loci to keep.
#[derive(serde::Serialize)]
pub struct Filter {
    include: Option<Cover>,
    exclude: Option<Cover>,
    min_samples: u32,
}

impl Filter {
    pub fn new(settings: &ImportSettings) -> Result<Self> {
        let cover = |path: Option<&Path>| path.map(|path| Ok(Cover::new(&bed::read(path)?))).transpose();
        Ok(Self {
            include: cover(settings.include.as_deref())?,
            exclude: cover(settings.exclude.as_deref())?,
            min_samples: settings.min_samples.unwrap_or(1).max(1),
        })
    }

    /// The indices of the loci that pass.
    fn apply(&self, joined: &impl Joined, merge: &Merge, outcome: &mut Outcome) -> Vec<u32> {
        let partitions = merge.partitions;
        let (mut kept, mut dropped, mut first) = (Vec::with_capacity(joined.keys().len()), [0; 5], 0);
        for keys in joined.keys().chunk_by(|a, b| contig_of(*a) == contig_of(*b)) {
            let (contig, before) = (contig_of(keys[0]), kept.len());
            let [include, exclude] = [&self.include, &self.exclude]
                .map(|cover| Some(cover.as_ref()?.spans(&partitions.contigs[contig])));
            // Nothing can be compared on a contig that only one of several files has.
            let is_lone = partitions.holders[contig] == 1 && merge.parts.len() > 1;
            for ((locus, &key), &covered) in (first..).zip(keys).zip(&joined.covered()[first as usize..]) {
                match covered {
                    _ if include.is_some_and(|spans| !bed::covers(spans, position_of(key))) => {
                        dropped[0] += 1
                    }
                    _ if exclude.is_some_and(|spans| bed::covers(spans, position_of(key))) => dropped[1] += 1,
                    0 => dropped[2] += 1,
                    _ if covered < self.min_samples => dropped[3] += 1,
                    _ if is_lone => dropped[4] += 1,
                    _ => kept.push(locus),
                }
            }
            outcome.contigs.push((contig, kept.len() - before));
            first += keys.len() as u32;
        }
        let reasons = [
            "outside --include",
            "inside --exclude",
            "with data in no sample",
            "below --min-samples",
            "on contigs that only one sample has",
        ];
        reasons.iter().zip(dropped).for_each(|(reason, count)| outcome.loci.add(reason, count));
        kept
    }
}

/// What one partition came to.
#[derive(Default)]
struct Outcome {
    file: Option<FileEntry>,
    /// Each contig's index and kept loci.
    contigs: Vec<(usize, usize)>,
    rows: DropCounts,
    loci: DropCounts,
    /// Kept probes at the position of the one before.
    replicates: usize,
    /// Whether each sample has data at a kept locus that another has too.
    comparable: Vec<bool>,
}

#[derive(Default)]
struct Buffers {
    load: LoadBuffers,
    matrix: JoinedMatrix,
    by_sample: SampleRows,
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

/// Merges the parts in the folder `parts` into files in `blocks`, and returns their manifest with
/// notes on what was kept and dropped.
pub fn merge(
    study: &StudyFiles,
    filter: &Filter,
    parts: &Path,
    blocks: &Path,
    progress: &dyn Progress,
) -> Result<StoreRecord> {
    let (scratch, parts, samples) = (parts, &study.parts(parts), study.samples.len());
    let mut summaries = Vec::new();
    let runs = parts.iter().map(|part| {
        let index = part.index()?;
        summaries.push(index.summary);
        Ok(index.runs)
    });
    let partitions =
        Partitions::plan(runs, PARTITION_PAIRS.max(FEWEST_LOCI * samples) * parts.len() / samples)?;
    // Pooling can double a depth.
    let is_deep = summaries.iter().any(|found| found.deepest > u32::from(u16::MAX / 2));
    let layout = BlockSchema {
        kind: study.kind(),
        count_bits: if study.kind() == Kind::Counts { 16 << u8::from(is_deep) } else { 0 },
        probes: matches!(&study.files, Files::Matrix(matrix) if matrix.columns.probe.is_some()),
        samples: study.samples.to_vec(),
    };
    progress.begin("Merging", partitions.len() as u64);
    let merge = Merge {
        study,
        filter,
        partitions: &partitions,
        summaries: &summaries,
        layout: &layout,
        parts,
        scratch,
        blocks,
    };
    let outcomes = parallel::with_buffers(MOST_THREADS, partitions.len(), |buffers, partition| {
        merge.partition(partition, buffers).inspect(|_| progress.advance(1))
    })?;
    merge.conclude(outcomes)
}

impl Merge<'_> {
    fn load(
        &self,
        partition: usize,
        part: usize,
        out: &mut Records,
        buffers: &mut LoadBuffers,
    ) -> Result<()> {
        let path = &self.parts[part].pages;
        self.partitions.load(partition, part, (path, &File::open(path).at(path)?), out, buffers)
    }

    fn partition(&self, partition: usize, buffers: &mut Buffers) -> Result<Outcome> {
        let Buffers { load, matrix, by_sample, cells } = buffers;
        let mut outcome = Outcome { comparable: vec![false; self.study.samples.len()], ..Outcome::default() };
        let mut count_repeats = |file, records: &Records, joined: Result<u64, Conflict>| match joined {
            Ok(repeats) => {
                outcome.rows.add("exact repeats", repeats);
                Ok(())
            }
            Err(Conflict(row)) => {
                let contig = &self.partitions.contigs[contig_of(records.keys[row])];
                Err(self.study.conflict(self.scratch, file, contig, records.keys[row], records.probe(row)))
            }
        };
        let Files::Samples(files) = &self.study.files else {
            matrix.records.clear(self.study.samples.len());
            self.load(partition, 0, &mut matrix.records, load)?;
            let joined = matrix.join();
            count_repeats(0, &matrix.records, joined)?;
            return self.write(partition, matrix, cells, outcome);
        };
        by_sample.counts = self.layout.kind == Kind::Counts;
        by_sample.by_sample.resize_with(files.len(), Records::default);
        let mut masked = 0;
        for (sample, (own, file)) in by_sample.by_sample.iter_mut().zip(files).enumerate() {
            own.clear(2);
            self.load(partition, sample, own, load)?;
            let pooled = join::pool(own, file.has_counts());
            count_repeats(sample, own, pooled)?;
            masked += self.adjust_counts(own, file.has_counts());
        }
        outcome.rows.add("values outside the coverage limits", masked);
        self.check_agreement(partition, &by_sample.by_sample)?;
        by_sample.join();
        self.write(partition, by_sample, cells, outcome)
    }

    /// Makes proportions of counts if other samples have none. Otherwise empties the rows outside
    /// the coverage limits, and counts them.
    fn adjust_counts(&self, own: &mut Records, has_counts: bool) -> u64 {
        let rows = own.cells.as_chunks_mut::<2>().0.iter_mut();
        let (least, most) = (self.study.settings.min_coverage, self.study.settings.max_coverage);
        if has_counts && self.layout.kind != Kind::Counts {
            rows.for_each(|[methylated, total]| *methylated = (*methylated as f32 / *total as f32).to_bits());
        } else if least > Some(1) || most.is_some() {
            let allowed = least.unwrap_or(1)..=most.unwrap_or(u32::MAX);
            return rows.filter(|row| !allowed.contains(&row[1])).map(|row| *row = [0, 0]).count() as u64;
        }
        0
    }

    /// A few partitions are enough, and a reference genome has already checked every row.
    fn check_agreement(&self, partition: usize, by_sample: &[Records]) -> Result<()> {
        let (settings, partitions) = (self.study.settings, self.partitions.len());
        if settings.fasta.is_some()
            || self.layout.kind == Kind::Signal
            || !partition.is_multiple_of(partitions.div_ceil(3))
        {
            return Ok(());
        }
        if settings.context.unwrap_or_default() == Context::Cg {
            agreement::check_pooling(by_sample, self.study.samples, self.summaries)?;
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
        let (keys, samples) = (joined.keys(), self.study.samples.len());
        let kept = self.filter.apply(joined, self, &mut outcome);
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

    fn conclude(&self, outcomes: Vec<Outcome>) -> Result<StoreRecord> {
        let (partitions, samples) = (self.partitions, self.study.samples);
        let (mut rows, mut dropped) = (DropCounts::default(), DropCounts::default());
        let mut counts = vec![0; partitions.contigs.len()];
        self.summaries.iter().for_each(|found| rows.merge(&found.dropped));
        for outcome in &outcomes {
            rows.merge(&outcome.rows);
            dropped.merge(&outcome.loci);
            outcome.contigs.iter().for_each(|&(contig, loci)| counts[contig] += loci);
        }
        let loci: usize = counts.iter().sum();
        if loci == 0 {
            refuse!(
                "no locus is left: {}; check the filters, and that the files name contigs alike",
                dropped.describe()
            );
        }
        let is_alone = |&sample: &usize| !outcomes.iter().any(|outcome| outcome.comparable[sample]);
        let alone: Vec<&String> =
            (0..samples.len()).filter(is_alone).map(|sample| &samples[sample]).collect();
        if !alone.is_empty() {
            refuse!(
                "no locus has data both in sample {} and in another; check its contig names, its genome build and \
                 the filters, or remove it from the sheet",
                list(&alone)
            );
        }
        let contigs: Vec<_> =
            partitions.contigs.iter().cloned().zip(counts).filter(|(_, loci)| *loci > 0).collect();
        let mut notes =
            vec![format!("Imported {loci} loci on {} contigs for {} samples", contigs.len(), samples.len())];
        for (what, dropped) in [("Left out while reading", rows), ("Loci dropped", dropped)] {
            notes.extend((!dropped.0.is_empty()).then(|| format!("{what}: {}", dropped.describe())));
        }
        let tallies = [
            (
                "Contigs that only some samples cover",
                partitions.holders.iter().filter(|&&count| (count as usize) < self.summaries.len()).count(),
            ),
            ("Contigs skipped for want of loci", partitions.contigs.len() - contigs.len()),
            (
                "Replicate probes, kept as loci of their own",
                outcomes.iter().map(|outcome| outcome.replicates).sum(),
            ),
        ];
        notes.extend(
            tallies.iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{what}: {count}")),
        );
        let files = outcomes.into_iter().filter_map(|outcome| outcome.file).collect();
        let mut manifest = StoreRecord::new(self.layout.clone(), contigs, files);
        manifest.notes = notes;
        for (path, found) in self.study.paths().iter().zip(self.summaries) {
            manifest.inputs.push(Input {
                path: path.display().to_string(),
                format: found.format.clone(),
                records: found.records,
                sample: self.study.owners.get(manifest.inputs.len()).map(|&sample| samples[sample].clone()),
                checksum: Some(super::provenance::checksum(path)?),
            });
        }
        Ok(manifest)
    }
}
