//! The table of regions: its values in `regions.parquet`, and `regions.tsv` and `regions.bed` from them.

mod version_1;

use std::io::{self, Write};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Float64Array, Int64Array, RecordBatch, StringArray};

use super::annotation::{self, Annotation};
use super::columns::NamedColumns;
use super::tsv::TsvWriter;
use super::{changed, read_values, values_file};
use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Result};
use crate::genome::bed::Interval;
use crate::posterior::RegionPosterior;
use crate::regions::Region;
use crate::text::cells::Cell;

const VALUES: &str = "regions.parquet";
const TEXT: &str = "regions.tsv";

/// What a region's loci add up to.
#[derive(Debug, Clone, Default)]
pub struct RegionLoci {
    /// The loci that SimBaS, the Bayesian FDR and LIS flag.
    pub flagged: [usize; 3],
    /// The sum of each group's means.
    pub sums: Vec<f64>,
    /// Their probes, each followed by a semicolon.
    pub probes: String,
}

impl RegionLoci {
    /// Adds more of its loci.
    pub fn merge(&mut self, other: &Self) {
        self.flagged.iter_mut().zip(other.flagged).for_each(|(sum, count)| *sum += count);
        self.probes += &other.probes;
        self.sums.resize(other.sums.len(), 0.0);
        crate::numeric::linear::add_scaled(&mut self.sums, 1.0, &other.sums);
    }
}

/// All that a call knows of a region.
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

    /// Puts the best first.
    pub fn rank(rows: &mut [Self]) {
        rows.sort_by(|a, b| {
            let (a, b) = (a.region, b.region);
            a.q.total_cmp(&b.q).then(b.score.total_cmp(&a.score)).then(a.loci.start.cmp(&b.loci.start))
        });
    }
}

/// What figures and tracks need of a row of the table.
#[derive(Debug, Clone)]
pub struct Listed {
    /// Its place in the table, from 1.
    pub rank: usize,
    /// Its contig.
    pub chrom: String,
    /// The number of bases before it.
    pub start: u32,
    /// Its last position.
    pub end: u32,
    /// Its mean difference.
    pub diff: f64,
    /// Its q-value.
    pub q: f64,
}

impl Listed {
    /// Its contig, start and end.
    pub fn place(&self) -> (&str, u32, u32) {
        (&self.chrom, self.start, self.end)
    }
}

/// Every candidate region of a test, best first.
#[derive(Debug)]
pub struct RegionTable {
    /// All columns.
    pub batch: RecordBatch,
    /// The rows.
    pub listed: Vec<Listed>,
}

impl RegionTable {
    /// The table of ranked rows, without annotation.
    pub fn new(rows: &[RegionRow], mean_columns: &[String], scope: Option<&str>) -> io::Result<Self> {
        let counts = |count: &dyn Fn(&RegionRow) -> usize| {
            Int64Array::from_iter_values(rows.iter().map(|row| count(row) as i64))
        };
        let numbers =
            |number: &dyn Fn(&RegionRow) -> f64| Float64Array::from_iter_values(rows.iter().map(number));
        let mut columns = NamedColumns::default()
            .with("chrom", StringArray::from_iter_values(rows.iter().map(|row| row.chrom)))
            .with("start", counts(&|row| row.span().0 as usize))
            .with("end", counts(&|row| row.span().1 as usize))
            .with("n_loci", counts(&|row| row.region.loci.len()))
            .with("diff", numbers(&|row| row.posterior.mean.into()))
            .with("diff_low", numbers(&|row| row.posterior.low.into()))
            .with("diff_high", numbers(&|row| row.posterior.high.into()))
            .with("p", numbers(&|row| row.region.p))
            .with("q", numbers(&|row| row.region.q))
            .with("score", numbers(&|row| row.region.score.into()));
        for (list, name) in ["n_simbas", "n_bfdr", "n_lis"].into_iter().enumerate() {
            columns = columns.with(name, counts(&|row| row.loci.flagged[list]));
        }
        for (group, name) in mean_columns.iter().enumerate() {
            columns = columns.with(name, numbers(&|row| row.loci.sums[group] / row.region.loci.len() as f64));
        }
        columns = columns
            .with("kind", StringArray::from_iter_values(rows.iter().map(|row| row.region.kind.name())))
            .repeating("scope", scope);
        if rows.iter().any(|row| row.interval.is_some()) {
            let names =
                rows.iter().map(|row| row.interval.and_then(|own| own.name.as_deref()).unwrap_or("."));
            columns = columns.with("name", StringArray::from_iter_values(names));
        }
        if rows.iter().any(|row| !row.loci.probes.is_empty()) {
            let probes = rows.iter().map(|row| row.loci.probes.trim_end_matches(';'));
            columns = columns.with("probes", StringArray::from_iter_values(probes));
        }
        Self::from_batch(columns.batch()?)
    }

    /// Reads the table in a test's folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let (values, text) = (folder.join(VALUES), folder.join(TEXT));
        if !values.exists() && text.exists() {
            return Self::from_batch(version_1::read(&text)?).map_err(|error| changed(&text, error));
        }
        Self::from_batch(read_values(&values)?).map_err(|error| changed(&values, error))
    }

    fn from_batch(batch: RecordBatch) -> io::Result<Self> {
        let listed = || {
            let whole = |name| batch.column_by_name(name)?.as_primitive_opt::<Int64Type>();
            let number = |name| batch.column_by_name(name)?.as_primitive_opt::<Float64Type>();
            let chroms = batch.column_by_name("chrom")?.as_string_opt::<i32>()?;
            let (starts, ends, diffs, qs) = (whole("start")?, whole("end")?, number("diff")?, number("q")?);
            let row = |row: usize| {
                let [start, end] = [starts, ends].map(|column| u32::try_from(column.value(row)).ok());
                let (chrom, diff, q) = (chroms.value(row).into(), diffs.value(row), qs.value(row));
                (start < end).then_some(Listed { rank: row + 1, chrom, start: start?, end: end?, diff, q })
            };
            (0..batch.num_rows()).map(row).collect::<Option<Vec<_>>>()
        };
        let listed = listed().ok_or_else(|| io::Error::other("its columns are not those of regions"))?;
        Ok(Self { batch, listed })
    }

    /// The regions that pass at a level.
    pub fn called(&self, level: f64) -> &[Listed] {
        &self.listed[..self.listed.partition_point(|region| region.q <= level)]
    }

    /// A region's cell in a column of text, if there is one.
    pub fn text(&self, region: &Listed, column: &str) -> Option<&str> {
        let column = self.batch.column_by_name(column)?;
        column
            .as_string_opt::<i32>()
            .filter(|_| column.is_valid(region.rank - 1))
            .map(|texts| texts.value(region.rank - 1))
    }

    /// The table with the columns of this annotation in place of those that it has.
    pub fn annotated(self, annotation: &Annotation) -> io::Result<Self> {
        let own = NamedColumns::from(&self.batch).without(&annotation::COLUMNS);
        Ok(Self {
            batch: annotation.add_to_regions(own, &self.listed).ending_with("probes").batch()?,
            ..self
        })
    }

    /// The values and their text, which are yet to be moved into place.
    pub fn files(&self, folder: &Path) -> Result<[AtomicFile; 2]> {
        // The q-value is written in full, so that filtering on it gives the BED file's regions.
        let text = TsvWriter { exact: &["q"] }.file(&folder.join(TEXT), &self.batch)?;
        Ok([values_file(&folder.join(VALUES), &self.batch)?, text])
    }
}

/// `regions.bed`, yet to be moved into place: the ranked rows that pass, in genome order, as BED5.
pub fn bed_file(folder: &Path, ranked: &[RegionRow], level: f64) -> Result<AtomicFile> {
    let mut called: Vec<_> = (1..).zip(ranked).take_while(|(_, row)| row.region.q <= level).collect();
    called.sort_by_key(|(_, row)| (row.region.loci.start, row.span()));
    let path = folder.join("regions.bed");
    let mut file = AtomicFile::create(&path)?;
    for (rank, row) in called {
        let ((start, end), name) = (row.span(), bed_name(row.posterior.mean.into(), rank));
        writeln!(file, "{}\t{start}\t{end}\t{name}\t{}", Cell(row.chrom), bed_score(row.region.q))
            .at(&path)?;
    }
    Ok(file)
}

/// A region's direction and its rank in `regions.tsv`.
pub(super) fn bed_name(diff: f64, rank: usize) -> String {
    format!("{}_{rank}", if diff < 0.0 { "loss" } else { "gain" })
}

/// −10·log₁₀ q, within BED's limit.
pub(super) fn bed_score(q: f64) -> u32 {
    (-10.0 * libm::log10(q)).min(1000.0).round() as u32
}
