//! `sites.tsv.gz`: the table of loci as bgzipped text, with its index.

use std::fmt::Write as _;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::sites::SiteTable;
use super::tabix::{self, Blocks, Index, TABIX_REACH};
use super::text::Cell;
use crate::error::{AtPath, Result};
use crate::files::AtomicFile;
use crate::genome::{Genome, cut};
use crate::input::text::BGZF_END;
use crate::parallel::in_order;
use crate::progress::Progress;

/// Rows in a unit of work.
const ROWS: usize = 1 << 15;

/// Appends a row's cell to a line.
type Column = Box<dyn Fn(usize, &mut String)>;

/// Numbers have the fewest digits that read back as the same value.
fn column(array: &ArrayRef) -> Result<Column, arrow_schema::ArrowError> {
    fn floats<T>(values: arrow_buffer::ScalarBuffer<T>) -> Column
    where
        T: arrow_buffer::ArrowNativeType + Into<f64> + zmij::Float,
    {
        Box::new(move |row, line| {
            let (value, mut digits) = (values[row], zmij::Buffer::new());
            line.push_str(if value.into().is_nan() { "NA" } else { digits.format(value) });
        })
    }
    Ok(match array.data_type() {
        DataType::Float32 => floats(array.as_primitive::<Float32Type>().values().clone()),
        DataType::Float64 => floats(array.as_primitive::<Float64Type>().values().clone()),
        _ => {
            let texts = arrow_cast::cast(array, &DataType::Utf8)?.as_string::<i32>().clone();
            Box::new(move |row, line| write!(line, "{}", Cell(texts.value(row))).unwrap_or_default())
        }
    })
}

/// Rows in one bin of the index: their contig, the bin, and where their text starts.
type Run = (usize, u32, usize);

/// The text of some rows, and their runs.
fn encode(table: &SiteTable, genome: &Genome, rows: Range<usize>) -> Result<(String, Vec<Run>)> {
    let (batch, path) = (table.read(rows.clone(), &table.columns())?, Path::new("sites.parquet"));
    let columns = batch.columns().iter().map(column).collect::<Result<Vec<_>, _>>();
    let positions = batch.column_by_name("pos").and_then(|column| column.as_primitive_opt::<Int64Type>());
    let (Ok(columns), Some(positions)) = (columns, positions) else {
        return Err(crate::Error::damaged(path, "a column has another type"));
    };
    let (mut text, mut runs) = (String::new(), Vec::<Run>::new());
    for piece in genome.pieces(rows.clone()) {
        for row in piece.from(rows.start) {
            let bin = tabix::bin(positions.value(row) as u32);
            if runs.last().is_none_or(|run| (run.0, run.1) != (piece.contig, bin)) {
                runs.push((piece.contig, bin, text.len()));
            }
            for column in &columns {
                column(row, &mut text);
                text.push('\t');
            }
            text.pop();
            text.push('\n');
        }
    }
    Ok((text, runs))
}

/// Writes a test's `sites.tsv.gz` from its `sites.parquet`. The index is tabix's, or CSI if a
/// position is beyond 2²⁹.
pub fn write(folder: &Path, genome: &Genome, progress: &dyn Progress) -> Result<PathBuf> {
    let (table, path) = (SiteTable::open(folder, genome.loci())?, folder.join("sites.tsv.gz"));
    let header: Vec<_> = table.columns().iter().map(|name| Cell(name).to_string()).collect();
    let header = Blocks::compress((header.join("\t") + "\n").as_bytes()).at(&path)?.bytes;
    let (mut file, mut written) = (AtomicFile::create(&path)?, header.len());
    file.write_all(&header).at(&path)?;
    let (units, mut index) =
        (cut(0..genome.loci(), ROWS).collect::<Vec<_>>(), Index::new(genome.names.len()));
    progress.begin("Writing sites.tsv.gz", units.len() as u64);
    let work = |rows: &Range<usize>| {
        let (text, runs) = encode(&table, genome, rows.clone())?;
        Ok((Blocks::compress(text.as_bytes()).at(&path)?, runs))
    };
    in_order(&units, work, |(blocks, runs)| {
        let ends = runs.iter().skip(1).map(|run| run.2).chain([usize::MAX]);
        for (&(contig, bin, start), end) in runs.iter().zip(ends) {
            index.add(
                contig,
                bin,
                blocks.virtual_offset(written, start)..blocks.virtual_offset(written, end),
            );
        }
        written += blocks.bytes.len();
        progress.advance(1);
        file.write_all(&blocks.bytes).at(&path)
    })?;
    file.write_all(BGZF_END).at(&path)?;
    file.commit()?;
    let is_csi = table.greatest_position()? > TABIX_REACH;
    let names: Vec<_> = genome.names.iter().map(|name| Cell(name).to_string()).collect();
    let index_path = folder.join(if is_csi { "sites.tsv.gz.csi" } else { "sites.tsv.gz.tbi" });
    crate::files::write_atomic(&index_path, |file| index.write(&names, is_csi, file)).map(|()| path)
}
