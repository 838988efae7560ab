//! `sites.tsv.gz`: the table of loci as bgzipped text, with its index.

use std::fmt::Write as _;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;

use super::sites::SiteTable;
use super::tabix::{self, IndexedLine, TextIndex};
use crate::disk::files::{self, AtomicFile};
use crate::disk::parallel::in_order;
use crate::error::{AtPath, Result};
use crate::genome::{Genome, cut};
use crate::progress::Progress;
use crate::text::BGZF_END;
use crate::text::cells::Cell;

/// The file's name.
pub const FILE: &str = "sites.tsv.gz";
/// Rows in a unit of work.
const ROWS: usize = 1 << 15;

/// Appends a row's cell to a line.
type CellWriter = Box<dyn Fn(usize, &mut String)>;

/// Numbers have the fewest digits that read back as the same value.
fn column(array: &ArrayRef) -> Result<CellWriter, arrow_schema::ArrowError> {
    fn floats<T>(values: arrow_buffer::ScalarBuffer<T>) -> CellWriter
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
            Box::new(move |row, line| {
                let text = if texts.is_null(row) { "NA" } else { texts.value(row) };
                write!(line, "{}", Cell(text)).unwrap_or_default()
            })
        }
    })
}

fn columns(batch: &RecordBatch) -> Result<Vec<CellWriter>> {
    batch.columns().iter().map(column).collect::<Result<_, _>>().map_err(|_| another_type())
}

fn another_type() -> crate::Error {
    crate::Error::damaged(Path::new("sites.parquet"), "a column has another type")
}

fn push_line(columns: &[CellWriter], row: usize, text: &mut String) {
    for column in columns {
        column(row, text);
        text.push('\t');
    }
    text.pop();
    text.push('\n');
}

/// A batch of loci as plain text, with or without its header.
pub fn sites_as_text(batch: &RecordBatch, has_header: bool) -> Result<String> {
    let names =
        Vec::from_iter(batch.schema_ref().fields().iter().map(|field| Cell(field.name()).to_string()));
    let (columns, mut text) =
        (columns(batch)?, if has_header { names.join("\t") + "\n" } else { String::new() });
    (0..batch.num_rows()).for_each(|row| push_line(&columns, row, &mut text));
    Ok(text)
}

/// Some rows as compressed text for the file at `out`, and where their lines start.
fn encode(
    table: &SiteTable,
    genome: &Genome,
    rows: Range<usize>,
    out: &Path,
) -> Result<(Vec<u8>, Vec<IndexedLine>)> {
    let batch = table.read(rows.clone(), &table.columns())?;
    let positions = batch.column_by_name("pos").and_then(|column| column.as_primitive_opt::<Int64Type>());
    let (columns, positions) = (columns(&batch)?, positions.ok_or_else(another_type)?);
    let (mut blocks, mut lines, mut text) =
        (tabix::compressor(), Vec::with_capacity(rows.len()), String::new());
    for piece in genome.pieces(rows.clone()) {
        for row in piece.from(rows.start) {
            let (position, start) = (positions.value(row) as u32, blocks.virtual_position());
            lines.push(IndexedLine { contig: piece.contig, position, start });
            text.clear();
            push_line(&columns, row, &mut text);
            blocks.write_all(text.as_bytes()).at(out)?;
        }
    }
    blocks.flush().at(out)?;
    Ok((blocks.into_inner(), lines))
}

/// Writes a test's `sites.tsv.gz` from its `sites.parquet`. The index is tabix's, or CSI if a
/// position is beyond 2²⁹.
pub fn write(folder: &Path, genome: &Genome, progress: &dyn Progress) -> Result<PathBuf> {
    let (table, path) = (SiteTable::open(folder, genome.loci())?, folder.join(FILE));
    let header: Vec<_> = table.columns().iter().map(|name| Cell(name).to_string()).collect();
    let (mut file, mut blocks) = (AtomicFile::create(&path)?, tabix::compressor());
    writeln!(blocks, "{}", header.join("\t")).and_then(|()| blocks.flush()).at(&path)?;
    let mut written = blocks.position();
    file.write_all(&blocks.into_inner()).at(&path)?;
    let names = genome.names.iter().map(|name| Cell(name).to_string());
    let mut index = TextIndex::new(names, table.greatest_position()?);
    let units: Vec<_> = cut(0..genome.loci(), ROWS).collect();
    progress.begin("Writing sites.tsv.gz", units.len() as u64);
    let work = |rows: &Range<usize>| encode(&table, genome, rows.clone(), &path);
    in_order(&units, work, |(blocks, lines)| {
        index.add(&lines, written, blocks.len() as u64).at(&path)?;
        written += blocks.len() as u64;
        progress.advance(1);
        file.write_all(&blocks).at(&path)
    })?;
    file.write_all(BGZF_END).at(&path)?;
    let index_path = path.with_added_extension(index.extension());
    let mut index_file = AtomicFile::create(&index_path)?;
    index.write(genome.names.len(), &mut index_file).at(&index_path)?;
    files::commit_all([file, index_file], || Ok(())).map(|()| path)
}
