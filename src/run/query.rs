//! A finished test as values: its tables, and new questions for its archive.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;

use super::Summary;
use super::finished::finished_summary;
use super::folder::{POSTERIOR, test_folder};
use crate::error::{AtPath, Result, refuse};
use crate::genome::bed::Interval;
use crate::posterior::{Archive, CHUNK, Question, RegionPosterior, Sweep};
use crate::progress::Progress;
use crate::results::regions::RegionTable;
use crate::results::sites::SiteTable;
use crate::text::cells::{Cell, Number};

/// The posterior of one interval's mean difference.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// The tested loci in it.
    pub loci: usize,
    /// None if there are none.
    pub posterior: Option<RegionPosterior>,
}

/// A finished test. It takes no lock and needs no store.
#[derive(Debug)]
pub struct Results {
    folder: PathBuf,
    archive: Archive,
}

impl Results {
    /// Opens a run's folder or, if it has several tests, one of its subfolders.
    pub fn open(folder: &Path) -> Result<Self> {
        let archive = test_folder(folder)?.join(POSTERIOR);
        if !archive.join("manifest.json").exists() {
            refuse!(
                "the run in {} is unfinished; repeat the `methwave run` command, which resumes",
                folder.display()
            );
        }
        Ok(Self { folder: folder.into(), archive: Archive::open(&archive)? })
    }

    /// The results in brief.
    pub fn summary(&self) -> Result<Summary> {
        finished_summary(&self.folder)
    }

    /// Every candidate region, best first, with the columns of `regions.tsv` unrounded.
    pub fn regions(&self) -> Result<RecordBatch> {
        self.summary()?;
        Ok(RegionTable::open(&self.folder)?.batch)
    }

    /// Every tested locus in genome order, with the columns of `sites.parquet`. A batch is read only
    /// when it is asked for.
    pub fn sites(&self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let table = self.site_table()?;
        Ok(table.groups.clone().into_iter().map(move |rows| table.read(rows, &table.columns())))
    }

    /// The tested loci in an interval.
    pub fn sites_in(&self, interval: &Interval) -> Result<RecordBatch> {
        let (table, mut located) = (self.site_table()?, self.archive.locate(std::slice::from_ref(interval))?);
        table.read(located.pop().unwrap_or_default(), &table.columns())
    }

    /// The same for each of several intervals, read when it is asked for.
    pub fn sites_in_each(
        &self,
        intervals: &[Interval],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let (table, located) = (self.site_table()?, self.archive.locate(intervals)?);
        Ok(located.into_iter().map(move |rows| table.read(rows, &table.columns())))
    }

    /// Repeats the warning of a run that compares two samples and no populations.
    pub fn warn_of_scope(&self, progress: &dyn Progress) {
        let warnings = self.summary().into_iter().flat_map(|summary| summary.warnings);
        warnings.filter(|own| own.kind == "no_replicates").for_each(|warning| progress.warn(&warning));
    }

    fn site_table(&self) -> Result<SiteTable> {
        SiteTable::open(&self.folder, self.summary()?.loci)
    }

    /// The posterior of the mean difference over each interval, with credible intervals that leave
    /// out `level`, and the chance of exceeding `delta`.
    pub fn query(
        &self,
        intervals: &[Interval],
        level: f64,
        delta: f64,
        progress: &dyn Progress,
    ) -> Result<Vec<Answer>> {
        if !(level > 0.0 && level < 1.0 && delta >= 0.0) {
            refuse!("--fdr must lie between 0 and 1, and --delta cannot be negative");
        }
        self.warn_of_scope(progress);
        let regions = self.archive.locate(intervals)?;
        let posteriors = Sweep { regions: &regions, question: Question { level, delta: delta as f32 } }.run(
            &self.archive,
            None,
            None,
            progress,
        )?;
        Ok(regions
            .iter()
            .zip(posteriors)
            .map(|(loci, posterior)| Answer {
                loci: loci.len(),
                posterior: (!loci.is_empty()).then_some(posterior),
            })
            .collect())
    }

    /// Passes `take` the contig, position and draws of the effect at each locus of an interval.
    pub fn draws(
        &self,
        interval: &Interval,
        mut take: impl FnMut(&str, u32, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let (genome, mut reader) = (&self.archive.layout().genome, self.archive.reader());
        for loci in
            self.archive.locate(std::slice::from_ref(interval))?.into_iter().filter(|loci| !loci.is_empty())
        {
            for index in loci.start / CHUNK..loci.end.div_ceil(CHUNK) {
                let (chrom, chunk) =
                    (&genome.names[genome.contig_of(loci.start)], reader.chunk(index, [loci.clone()])?);
                chunk
                    .rows(&loci)
                    .try_for_each(|row| take(chrom, chunk.margins.positions[row], &chunk.effects(row)))?;
            }
        }
        Ok(())
    }

    /// Writes an interval's draws as a table with a row for each locus.
    pub fn write_draws(&self, interval: &Interval, out: &mut dyn Write) -> Result<()> {
        // The header waits for the first row, so that an error leaves no output.
        let mut line = (1..=self.archive.layout().sampling.draws)
            .fold("chrom\tpos".to_owned(), |line, draw| line + &format!("\tdraw_{draw}"))
            + "\n";
        let mut write =
            |line: &mut String| out.write_all(std::mem::take(line).as_bytes()).at(Path::new("the output"));
        let mut digits = zmij::Buffer::new();
        self.draws(interval, |chrom, position, draws| {
            line += &format!("{}\t{position}", Cell(chrom));
            draws.iter().for_each(|&draw| line.extend(["\t", digits.format(draw)]));
            line.push('\n');
            write(&mut line)
        })?;
        write(&mut line)
    }
}

impl Answer {
    /// Writes each interval's answer as a table.
    pub fn write_table(intervals: &[Interval], answers: &[Self], out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "chrom\tstart\tend\tname\tn_loci\tdiff\tdiff_sd\tdiff_low\tdiff_high\tprob_delta")?;
        for (Interval { chrom, start, end, name }, answer) in intervals.iter().zip(answers) {
            write!(
                out,
                "{}\t{start}\t{end}\t{}\t{}",
                Cell(chrom),
                Cell(name.as_deref().unwrap_or(".")),
                answer.loci
            )?;
            let values = answer
                .posterior
                .map_or([f32::NAN; 5], |own| [own.mean, own.sd, own.low, own.high, own.prob_delta]);
            values.iter().try_for_each(|&value| write!(out, "\t{}", Number(value.into())))?;
            writeln!(out)?;
        }
        Ok(())
    }
}
