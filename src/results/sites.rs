//! Reads some rows and columns of `sites.parquet`.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_buffer::ScalarBuffer;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::statistics::Statistics;

use super::{changed, joined};
use crate::disk::numbers::doubles;
use crate::error::{AtPath, Result};
use crate::genome::Genome;
use crate::genome::contig::canonical;

/// The file's name.
pub const FILE: &str = "sites.parquet";

/// The columns of the smoothed difference and its interval, which release 0.1.0 did not write.
pub const SMOOTH: [&str; 3] = ["smooth", "smooth_low", "smooth_high"];

/// Whether a column holds a group's means.
pub fn is_mean(column: &str) -> bool {
    matches!(column.split('_').next(), Some("mean" | "spread"))
}

/// A column of numbers.
pub type Numbers = ScalarBuffer<f64>;

/// A test's table of loci. Its rows are the tested loci, in order. Any number of threads may read it.
#[derive(Debug)]
pub struct SiteTable {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    /// The rows of each row group.
    pub groups: Vec<Range<usize>>,
}

impl SiteTable {
    /// Opens the table in a test's folder, which must have this many rows.
    pub fn open(folder: &Path, loci: usize) -> Result<Self> {
        let path = folder.join(FILE);
        let metadata = ArrowReaderMetadata::load(&File::open(&path).at(&path)?, ArrowReaderOptions::new())
            .map_err(|error| changed(&path, error))?;
        let (mut groups, mut rows) = (Vec::new(), 0_usize);
        for group in metadata.metadata().row_groups() {
            groups.push(rows..rows.saturating_add(group.num_rows() as usize));
            rows = groups[groups.len() - 1].end;
        }
        if rows != loci {
            return Err(changed(&path, format!("it has {rows} rows for {loci} loci")));
        }
        Ok(Self { path, metadata, groups })
    }

    /// The names of the columns.
    pub fn columns(&self) -> Vec<&str> {
        self.metadata.schema().fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn column(&self, name: &str) -> Result<usize> {
        self.metadata
            .schema()
            .index_of(name)
            .map_err(|_| changed(&self.path, format!("it has no column {name}")))
    }

    /// Reads some rows. The columns come in the file's order.
    pub fn read(&self, rows: Range<usize>, names: &[&str]) -> Result<RecordBatch> {
        let columns = names.iter().map(|name| self.column(name)).collect::<Result<Vec<_>>>()?;
        let first = self.groups.partition_point(|group| group.end <= rows.start);
        let last = self.groups.partition_point(|group| group.start < rows.end);
        let file = File::open(&self.path).at(&self.path)?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), columns))
            .with_row_groups((first..last).collect())
            .with_offset(self.groups.get(first).map_or(0, |group| rows.start - group.start))
            .with_limit(rows.len())
            .with_batch_size(rows.len().max(1))
            .build()
            .map_err(|error| changed(&self.path, error))?;
        let batch = joined(reader).map_err(|error| changed(&self.path, error))?;
        if batch.num_rows() == rows.len() { Ok(batch) } else { Err(changed(&self.path, "rows are missing")) }
    }

    /// Reads columns of numbers, in the order of their names.
    pub fn numbers<const N: usize>(&self, rows: Range<usize>, names: [&str; N]) -> Result<[Numbers; N]> {
        let (batch, mut columns) = (self.read(rows, &names)?, names.map(|_| Numbers::from(Vec::new())));
        for (column, name) in columns.iter_mut().zip(names) {
            *column = doubles(&batch[name]).map_err(|error| changed(&self.path, error))?.values().clone();
        }
        Ok(columns)
    }

    /// Each row group's least and greatest position, or the widest bounds if the file does not say.
    fn bounds(&self) -> Result<impl Iterator<Item = (i64, i64)>> {
        let column = self.column("pos")?;
        Ok(self.metadata.metadata().row_groups().iter().map(move |group| {
            match group.column(column).statistics() {
                Some(Statistics::Int64(own)) => own.min_opt().copied().zip(own.max_opt().copied()),
                _ => None,
            }
            .unwrap_or((0, u32::MAX.into()))
        }))
    }

    /// No position is greater than this.
    pub fn greatest_position(&self) -> Result<i64> {
        Ok(self.bounds()?.map(|(_, greatest)| greatest).max().unwrap_or(0))
    }

    /// The rows in each interval, given as in BED. Only the row groups in which one begins or ends are read.
    pub fn locate<'a>(
        &self,
        genome: &Genome,
        intervals: impl Iterator<Item = (&'a str, u32, u32)>,
    ) -> Result<Vec<Range<usize>>> {
        let contigs: HashMap<_, _> = genome.names.iter().map(|name| canonical(name)).zip(0..).collect();
        // Each end's contig, position and slot; and in each slot, the rows up to that end.
        let (mut ends, mut rows) = (Vec::<(usize, i64, usize)>::new(), Vec::new());
        for (chrom, start, end) in intervals {
            let contig = contigs.get(canonical(chrom)).copied();
            for position in [start, end] {
                ends.extend(contig.map(|contig| (contig, position.into(), rows.len())));
                rows.push(contig.map_or(0, |contig| genome.contig(contig).start));
            }
        }
        ends.sort_unstable();
        for (group, (least, greatest)) in self.groups.iter().zip(self.bounds()?) {
            let mut positions: Option<Numbers> = None;
            for piece in genome.pieces(group.clone()) {
                let own = &ends[ends.partition_point(|end| *end < (piece.contig, least, 0))..];
                for &(_, position, slot) in own.iter().take_while(|end| end.0 == piece.contig) {
                    if position < greatest && positions.is_none() {
                        [positions] = self.numbers(group.clone(), ["pos"])?.map(Some);
                    }
                    rows[slot] +=
                        positions.as_ref().filter(|_| position < greatest).map_or(piece.loci.len(), |all| {
                            all[piece.from(group.start)].partition_point(|&own| own <= position as f64)
                        });
                }
            }
        }
        Ok(rows.chunks(2).map(|ends| ends[0]..ends[1]).collect())
    }
}
