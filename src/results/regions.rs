//! `regions.tsv` and `regions.bed`.

use std::io::{self, Write};
use std::path::Path;

use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Result};
use crate::genome::bed::Interval;
use crate::posterior::RegionPosterior;
use crate::regions::Region;
use crate::results::annotation::Annotation;
use crate::text::cells::{Cell, Number};

/// What a region's loci add up to.
#[derive(Debug, Clone, Default)]
pub struct RegionLoci {
    /// The loci that SimBaS, the Bayesian FDR and LIS flag.
    pub flagged: [usize; 3],
    /// The sum of each group's means.
    pub sums: Vec<f64>,
}

impl RegionLoci {
    /// Adds more of its loci.
    pub fn merge(&mut self, other: &Self) {
        self.flagged.iter_mut().zip(other.flagged).for_each(|(sum, count)| *sum += count);
        self.sums.resize(other.sums.len(), 0.0);
        crate::numeric::linear::add_scaled(&mut self.sums, 1.0, &other.sums);
    }
}

/// All that is known of a region.
#[derive(Debug, Clone, Copy)]
pub struct RegionRow<'a> {
    /// Its contig.
    pub chrom: &'a str,
    /// The user's interval, if it was given.
    pub interval: Option<&'a Interval>,
    /// Its loci and its test.
    pub region: &'a Region,
    /// Its difference.
    pub posterior: &'a RegionPosterior,
    /// Its loci's calls and means.
    pub loci: &'a RegionLoci,
}

impl RegionRow<'_> {
    /// Its start and end, as in BED.
    pub fn span(&self) -> (u32, u32) {
        self.interval.map_or((self.posterior.first.saturating_sub(1), self.posterior.last), |interval| {
            (interval.start, interval.end)
        })
    }
}

/// The finished tables, which are yet to be moved into place.
#[derive(Debug)]
pub struct RegionTables {
    /// The two files.
    pub files: [AtomicFile; 2],
}

impl RegionTables {
    /// Writes every region, best first, and those with q at most `level`, in genome order.
    pub fn write(
        folder: &Path,
        mut rows: Vec<RegionRow>,
        mean_columns: &[String],
        annotation: &Annotation,
        level: f64,
    ) -> Result<Self> {
        rows.sort_by(|a, b| {
            let (a, b) = (a.region, b.region);
            a.q.total_cmp(&b.q).then(b.score.total_cmp(&a.score)).then(a.loci.start.cmp(&b.loci.start))
        });
        let write = |name: &str, fill: &dyn Fn(&mut AtomicFile) -> io::Result<()>| {
            let (path, mut file) = (folder.join(name), AtomicFile::create(&folder.join(name))?);
            fill(&mut file).and_then(|()| file.flush()).at(&path).map(|()| file)
        };
        Ok(Self {
            files: [
                write("regions.tsv", &|file| table(file, &rows, mean_columns, annotation))?,
                write("regions.bed", &|file| bed(file, &rows, level))?,
            ],
        })
    }
}

fn table(
    out: &mut impl Write,
    rows: &[RegionRow],
    mean_columns: &[String],
    annotation: &Annotation,
) -> io::Result<()> {
    let named = rows.iter().any(|row| row.interval.is_some());
    write!(
        out,
        "chrom\tstart\tend\tn_loci\tdiff\tdiff_low\tdiff_high\tp\tq\tscore\tn_simbas\tn_bfdr\tn_lis"
    )?;
    mean_columns
        .iter()
        .map(String::as_str)
        .chain(named.then_some("name"))
        .chain(annotation.columns().iter().copied())
        .try_for_each(|name| write!(out, "\t{}", Cell(name)))?;
    writeln!(out)?;
    for row in rows {
        let (RegionRow { region, posterior, loci, .. }, (start, end)) = (row, row.span());
        write!(out, "{}\t{start}\t{end}\t{}", Cell(row.chrom), region.loci.len())?;
        [posterior.mean, posterior.low, posterior.high]
            .iter()
            .try_for_each(|&value| write!(out, "\t{}", Number(value.into())))?;
        // The q-value is written in full, so that filtering on it gives the BED file's regions.
        write!(out, "\t{}\t{}\t{}", Number(region.p), region.q, Number(region.score.into()))?;
        loci.flagged.iter().try_for_each(|count| write!(out, "\t{count}"))?;
        loci.sums.iter().try_for_each(|sum| write!(out, "\t{}", Number(sum / region.loci.len() as f64)))?;
        if let Some(interval) = row.interval {
            write!(out, "\t{}", Cell(interval.name.as_deref().unwrap_or(".")))?;
        }
        writeln!(out, "{}", annotation.cells(row.chrom, start, end))?;
    }
    Ok(())
}

/// BED5.
fn bed(out: &mut impl Write, ranked: &[RegionRow], level: f64) -> io::Result<()> {
    let mut called: Vec<_> = (1..).zip(ranked).take_while(|(_, row)| row.region.q <= level).collect();
    called.sort_by_key(|(_, row)| (row.region.loci.start, row.span()));
    for (rank, row) in called {
        let ((start, end), name) = (row.span(), bed_name(row.posterior.mean.into(), rank));
        writeln!(out, "{}\t{start}\t{end}\t{name}\t{}", Cell(row.chrom), bed_score(row.region.q))?;
    }
    Ok(())
}

/// A region's direction and its rank in `regions.tsv`.
pub(super) fn bed_name(diff: f64, rank: usize) -> String {
    format!("{}_{rank}", if diff < 0.0 { "loss" } else { "gain" })
}

/// −10·log₁₀ q, within BED's limit.
pub(super) fn bed_score(q: f64) -> u32 {
    (-10.0 * libm::log10(q)).min(1000.0).round() as u32
}
