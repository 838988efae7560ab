//! Parses a matrix of loci by samples into a part, a chunk to each thread.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::columnar::{Columnar, Slice};
use super::matrix_columns::MatrixColumns;
use super::part::{DropCounts, FileSummary, Part, PartIndex};
use super::settings::{ImportSettings, Values};
use super::sheet::Sheet;
use super::sort::{RunBuffer, RunWriter, SortedRun, key};
use super::{MOST_THREADS, scale};
use crate::disk::files::AtomicFile;
use crate::disk::parallel;
use crate::error::{Error, Result};
use crate::genome::contig::{NOT_A_NAME, canonical, is_name};
use crate::genome::manifest::{Manifest, is_unplaced};
use crate::progress::Progress;
use crate::text::number;
use crate::text::row::{Row, Splitter};
use crate::text::table::{Header, Table};
use crate::text::{Chunk, quote};

/// Bytes of text in the first chunks, which are small so that small files use every thread, and in
/// the later ones, which are large so that a shuffled file makes few runs.
const FIRST_CHUNK: usize = 1 << 18;
const LATER_CHUNK: usize = 1 << 23;

/// How many cells are looked at to find the scale.
const HEAD_CELLS: usize = 20_000;

/// One row of a matrix, whether text or columnar.
pub trait MatrixRow {
    /// Its line, or its row in a columnar file.
    fn line(&self) -> u64;
    fn bytes(&self, column: usize) -> Cow<'_, [u8]>;
    fn number(&self, column: usize) -> Result<f64>;
    fn integer(&self, column: usize) -> Result<u32>;
    fn bad_cell(&self, column: usize, problem: &str) -> Error;

    /// The numbers in these columns. In a loop of their own, no branch waits for a division.
    #[inline(never)]
    fn numbers(&self, columns: &[usize], numbers: &mut [f64]) -> Result<()> {
        for (number, &column) in numbers.iter_mut().zip(columns) {
            *number = self.number(column)?;
        }
        Ok(())
    }
}

impl MatrixRow for Row<'_> {
    fn line(&self) -> u64 {
        Row::line(self)
    }

    #[inline(always)]
    fn bytes(&self, column: usize) -> Cow<'_, [u8]> {
        Row::bytes(self, column).into()
    }

    #[inline(always)]
    fn number(&self, column: usize) -> Result<f64> {
        Row::number(self, column)
    }

    #[inline(always)]
    fn integer(&self, column: usize) -> Result<u32> {
        Row::integer(self, column)
    }

    fn bad_cell(&self, column: usize, problem: &str) -> Error {
        Row::bad_cell(self, column, problem)
    }
}

pub struct Matrix {
    pub path: PathBuf,
    pub columns: MatrixColumns,
    pub scale: Values,
    detection_p: f64,
}

/// What one thread holds while it turns chunks into runs.
#[derive(Default)]
struct Parser {
    buffer: RunBuffer,
    numbers: Vec<f64>,
    /// Rows that the manifest lacks, rows without a place, and values that failed detection.
    dropped: [u64; 3],
}

const DROP_REASONS: [&str; 3] = [
    "probes that the manifest lacks",
    "probes without a position",
    "values that failed detection (--detection-p)",
];

/// A row's contig and position, or the index in [`DROP_REASONS`] of why it has none.
type Place<'a> = Result<(Cow<'a, [u8]>, u32), usize>;

impl Matrix {
    /// Matches the sheet with the header, and finds the scale from the first rows.
    pub fn inspect(path: &Path, sheet: &Sheet, settings: &ImportSettings) -> Result<Self> {
        let mut head: Vec<Vec<String>> = Vec::new();
        let header = each_row(path, |row, width| {
            head.push((0..width).map(|column| String::from_utf8_lossy(&row.bytes(column)).into()).collect());
            Ok(head.len() < (HEAD_CELLS / width.max(1)).max(50))
        })?;
        let refusal = |problem: String| Error::Input {
            path: path.into(),
            line: Some(header.line).filter(|&line| line > 0),
            problem,
        };
        if head.is_empty() {
            return Err(refusal(
                "the table has no rows; GEO often puts the values in a supplementary file".into(),
            ));
        }
        let columns = MatrixColumns::find(&header, &head, sheet, settings).map_err(refusal)?;
        let numbers = |&column: &usize| {
            head.iter().filter_map(|cells| number::parse(cells[column].as_bytes())).collect()
        };
        let samples: Vec<Vec<f64>> = columns.values.iter().map(numbers).collect();
        let scale = settings.values.or_else(|| scale::recognise(&samples.concat()));
        let scale = scale.ok_or_else(|| refusal(scale::UNCLEAR.into()))?;
        let is_beta =
            |numbers: &Vec<f64>| numbers.len() >= 10 && numbers.iter().all(|x| (0.0..=1.0).contains(x));
        if settings.values.is_none()
            && scale != Values::Beta
            && let Some(sample) = samples.iter().position(is_beta)
        {
            return Err(refusal(format!(
                "sample {} lies between 0 and 1 while others look like {}; put all on one scale, or name it with --values",
                quote(&sheet.samples()[sample]),
                scale::describe(scale)
            )));
        }
        Ok(Self { path: path.into(), columns, scale, detection_p: settings.detection_p.unwrap_or(0.01) })
    }

    /// The format in words.
    pub fn describe(&self) -> String {
        let starts = if self.columns.coordinates.is_some_and(|at| at.zero_based) { ", 0-based" } else { "" };
        let detection = if self.columns.detection.is_empty() { "" } else { ", with detection p-values" };
        format!("matrix of {}{starts}{detection}", scale::describe(self.scale))
    }

    pub fn parse(&self, manifest: Option<&Manifest>, part: &Part, progress: &dyn Progress) -> Result<()> {
        let writer = part.create()?;
        let runs = match Columnar::open(&self.path)? {
            Some(mut file) => parallel::stream(
                MOST_THREADS,
                || (self.parser(), None),
                |(_, slice), _| file.next_slice().map(|next| *slice = next).map(|()| slice.is_some()),
                |(parser, slice), _| {
                    let take =
                        |slice: Slice| slice.each_row(|row| self.take(row, manifest, parser).map(|()| true));
                    slice.take().map(take).transpose()?;
                    parser.finish_run(&writer)
                },
            )?,
            None => self.parse_text(manifest, &writer)?,
        };
        let mut dropped = DropCounts::default();
        for (_, counts) in &runs {
            DROP_REASONS.iter().zip(counts).for_each(|(reason, &count)| dropped.add(reason, count));
        }
        let runs: Vec<SortedRun> = runs.into_iter().map(|(run, _)| run).collect();
        let records = runs.iter().flat_map(|run| &run.pages).map(|page| u64::from(page.rows)).sum();
        if records == 0 {
            let problem = format!("no row is left: {}; is the manifest for this array?", dropped.describe());
            return Err(Error::input(&self.path, problem));
        }
        let summary = FileSummary { format: self.describe(), records, dropped, ..FileSummary::default() };
        progress.advance(1);
        part.finish(writer, &PartIndex { summary, runs })
    }

    fn parser(&self) -> Parser {
        let mut parser = Parser::default();
        parser.buffer.records.clear(self.columns.values.len());
        parser.numbers.resize(self.columns.values.len(), 0.0);
        parser
    }

    fn parse_text(
        &self,
        manifest: Option<&Manifest>,
        writer: &RunWriter<AtomicFile>,
    ) -> Result<Vec<(SortedRun, [u64; 3])>> {
        let (header, mut first, mut chunks) = Table::open(&self.path)?.into_chunks();
        let separator = first.separator();
        parallel::stream(
            MOST_THREADS,
            || (self.parser(), Splitter::new(&self.path, separator, Chunk::default())),
            |(_, splitter), task| {
                if task == 0 {
                    std::mem::swap(&mut splitter.chunk, &mut first.chunk);
                    return Ok(true);
                }
                chunks.next(&mut splitter.chunk, LATER_CHUNK.min(FIRST_CHUNK * (1 + task / 8)))
            },
            |(parser, splitter), _| {
                splitter.rewind();
                while splitter.advance() {
                    if header.is_data(&splitter.row())? {
                        self.take(&splitter.row(), manifest, parser)?;
                    }
                }
                parser.finish_run(writer)
            },
        )
    }

    #[inline(always)]
    fn place<'a, R: MatrixRow + ?Sized>(
        &self,
        row: &'a R,
        manifest: Option<&'a Manifest>,
    ) -> Result<Place<'a>> {
        let Some(at) = self.columns.coordinates else {
            let found = self.columns.probe.zip(manifest).and_then(|(column, manifest)| {
                let place = manifest.get(&String::from_utf8_lossy(&row.bytes(column)))?.place;
                Some(place.map(|(contig, position)| {
                    (manifest.contigs()[contig as usize].as_bytes().into(), position)
                }))
            });
            return Ok(found.ok_or(0).and_then(|place| place.ok_or(1)));
        };
        let contig = row.bytes(at.contig);
        if self.columns.probe.is_some() && is_unplaced(&contig, &row.bytes(at.position)) {
            return Ok(Err(1));
        }
        if !is_name(&contig) {
            return Err(row.bad_cell(at.contig, NOT_A_NAME));
        }
        match row.integer(at.position)? + u32::from(at.zero_based) {
            position @ 1..=0x7fff_ffff => Ok(Ok((contig, position))),
            _ => Err(row.bad_cell(
                at.position,
                "is not a position from 1 up; name the column `chromStart` if it is 0-based",
            )),
        }
    }

    #[inline(always)]
    fn take(&self, row: &impl MatrixRow, manifest: Option<&Manifest>, parser: &mut Parser) -> Result<()> {
        let key = match self.place(row, manifest)? {
            Ok((contig, position)) => key(parser.buffer.contig(&contig), position, false),
            Err(reason) => {
                parser.dropped[reason] += 1;
                return Ok(());
            }
        };
        let records = &mut parser.buffer.records;
        records.keys.push(key);
        if let Some(column) = self.columns.probe {
            records.push_probe(&String::from_utf8_lossy(&row.bytes(column)));
        }
        let start = records.cells.len();
        records.cells.resize(start + records.width, 0);
        row.numbers(&self.columns.values, &mut parser.numbers)?;
        scale::convert_all(self.scale, &parser.numbers, &mut records.cells[start..])
            .map_err(|at| row.bad_cell(self.columns.values[at], scale::out_of_range(self.scale)))?;
        for (cell, &column) in records.cells[start..].iter_mut().zip(&self.columns.detection) {
            let p = row.number(column)?;
            if scale::convert(Values::Beta, p).is_none() {
                return Err(row.bad_cell(column, "is not a p-value"));
            }
            if p > self.detection_p {
                *cell = f32::NAN.to_bits();
                parser.dropped[2] += 1;
            }
        }
        Ok(())
    }

    /// The lines that hold the rows with this place and probe id.
    pub fn lines_at(
        &self,
        manifest: Option<&Manifest>,
        contig: &str,
        position: u32,
        probe: &str,
    ) -> Result<Vec<u64>> {
        let mut lines = Vec::new();
        each_row(&self.path, |row, _| {
            if let Ok((name, found)) = self.place(row, manifest)?
                && (canonical(&String::from_utf8_lossy(&name)), found) == (canonical(contig), position)
                && self.columns.probe.is_none_or(|column| *row.bytes(column) == *probe.as_bytes())
            {
                lines.push(row.line());
            }
            Ok(true)
        })?;
        Ok(lines)
    }
}

impl Parser {
    fn finish_run(&mut self, writer: &RunWriter<AtomicFile>) -> Result<(SortedRun, [u64; 3])> {
        Ok((writer.write(&mut self.buffer)?, std::mem::take(&mut self.dropped)))
    }
}

/// Passes rows and their width one by one, until `take` returns false.
fn each_row(path: &Path, mut take: impl FnMut(&dyn MatrixRow, usize) -> Result<bool>) -> Result<Header> {
    if let Some(mut file) = Columnar::open(path)? {
        let header = file.header();
        while let Some(slice) = file.next_slice()?
            && slice.each_row(|row| take(row, header.names.len()))?
        {}
        return Ok(header);
    }
    let mut table = Table::open(path)?;
    let header = table.header().clone();
    while let Some(row) = table.next_row()?
        && take(&row, header.names.len())?
    {}
    Ok(header)
}
