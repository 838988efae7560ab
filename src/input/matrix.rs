//! Parses a matrix of loci by samples into a part, a chunk to each thread.

mod arrays;
mod columnar;
mod columns;
pub(super) mod places;
mod row;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::call::MOST_READS;
use columnar::{Columnar, Slice};
use columns::MatrixColumns;
use places::{Coordinates, split_name};
use row::MatrixRow;

use super::part::{DropCounts, FileSummary, Part, PartIndex};
use super::settings::{Context, ImportSettings, Values};
use super::sheet::Sheet;
use super::sort::{RunBuffer, RunWriter, SortedRun, key};
use super::{MOST_THREADS, scale};
use crate::disk::files::AtomicFile;
use crate::disk::parallel;
use crate::error::{Error, Result};
use crate::genome::contig::{NOT_A_NAME, canonical, is_name};
use crate::genome::manifest::{Manifest, ProbeKind, is_unplaced, probe_kind};
use crate::text::number;
use crate::text::row::Splitter;
use crate::text::table::{Header, Table};
use crate::text::{Chunk, quote};

/// Bytes of text in the first chunks, which are small so that small files use every thread, and in
/// the later ones, which are large so that a shuffled file makes few runs.
const FIRST_CHUNK: usize = 1 << 18;
const LATER_CHUNK: usize = 1 << 23;

/// How many cells are looked at to find the scale.
const HEAD_CELLS: usize = 20_000;

/// What a matrix's numbers are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Levels(Values),
    /// Methylated reads, or total reads. A missing one is [`NO_READS`].
    Reads,
    /// Methylated and unmethylated reads in turn, which become methylated and total reads.
    United,
}

pub const NO_READS: u32 = u32::MAX;

pub struct Matrix {
    pub path: PathBuf,
    pub columns: MatrixColumns,
    pub reading: Reading,
    /// That of one array's file, which may have none of its own.
    header: Option<Header>,
    detection_p: f64,
    is_cpg_only: bool,
}

/// What one thread holds while it turns chunks into runs.
#[derive(Default)]
struct Parser {
    buffer: RunBuffer,
    numbers: Vec<f64>,
    /// For each of the [`DROP_REASONS`].
    dropped: [u64; 4],
    deepest: u32,
}

const DROP_REASONS: [&str; 4] = [
    "probes that the manifest lacks",
    "probes without a position",
    "values that failed detection (--detection-p)",
    "SNP, control and non-CpG probes (--context)",
];

/// A chunk's run, what was dropped from it, and its most reads.
type Parsed = (SortedRun, [u64; 4], u32);

/// A row's contig and position, or the index in [`DROP_REASONS`] of why it has none.
type Place<'a> = Result<(Cow<'a, [u8]>, u32), usize>;

impl Matrix {
    fn new(path: &Path, columns: MatrixColumns, reading: Reading, settings: &ImportSettings) -> Self {
        let (detection_p, is_cpg_only) =
            (settings.detection_p.unwrap_or(0.01), settings.context() == Context::Cg);
        Self { path: path.into(), columns, reading, header: None, detection_p, is_cpg_only }
    }

    /// Matches the sheet with the header, and finds the scale from the first rows.
    pub fn inspect(path: &Path, sheet: &Sheet, settings: &ImportSettings) -> Result<Self> {
        let mut head: Vec<Vec<String>> = Vec::new();
        let header = each_row(path, None, |row, width| {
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
        if columns.values.len() > sheet.samples().len() {
            return Ok(Self::new(path, columns, Reading::United, settings));
        } else if settings.coverage.is_some() {
            return Ok(Self::new(path, columns, Reading::Reads, settings));
        }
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
        Ok(Self::new(path, columns, Reading::Levels(scale), settings))
    }

    /// The format in words.
    pub fn describe(&self) -> String {
        let starts =
            if self.columns.coordinates.is_some_and(|at| at.is_zero_based()) { ", 0-based" } else { "" };
        let detection = if self.columns.detection.is_empty() { "" } else { ", with detection p-values" };
        let numbers = match self.reading {
            Reading::Levels(scale) => scale::describe(scale),
            Reading::Reads => "reads",
            Reading::United => "methylKit's reads",
        };
        format!("{} of {numbers}{starts}{detection}", if self.header.is_some() { "array" } else { "matrix" })
    }

    pub fn parse(&self, manifest: Option<&Manifest>, part: &Part) -> Result<()> {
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
        for (_, counts, _) in &runs {
            DROP_REASONS.iter().zip(counts).for_each(|(reason, &count)| dropped.add(reason, count));
        }
        let deepest = runs.iter().map(|run| run.2).max().unwrap_or(0);
        let runs: Vec<SortedRun> = runs.into_iter().map(|run| run.0).collect();
        let records = runs.iter().flat_map(|run| &run.pages).map(|page| u64::from(page.rows)).sum();
        if records == 0 {
            let problem = format!("no row is left: {}; is the manifest for this array?", dropped.describe());
            return Err(Error::input(&self.path, problem));
        }
        let build = manifest.and_then(Manifest::build);
        let notes = Vec::from_iter(build.map(|build| format!("The manifest places the probes on {build}")));
        let summary =
            FileSummary { format: self.describe(), records, dropped, deepest, pooled: false, notes };
        part.finish(writer, &PartIndex { summary, runs })
    }

    fn parser(&self) -> Parser {
        let mut parser = Parser::default();
        parser.buffer.records.clear(self.columns.values.len());
        parser.numbers.resize(self.columns.values.len(), 0.0);
        parser
    }

    fn parse_text(&self, manifest: Option<&Manifest>, writer: &RunWriter<AtomicFile>) -> Result<Vec<Parsed>> {
        let (header, mut first, mut chunks) =
            Table::open_under(&self.path, self.header.as_ref())?.into_chunks();
        // Arrays' files share the threads between them.
        let (separator, is_alone) = (first.separator(), self.header.is_none());
        let size =
            |task: usize| if is_alone { LATER_CHUNK.min(FIRST_CHUNK * (1 + task / 8)) } else { LATER_CHUNK };
        parallel::stream(
            if is_alone { MOST_THREADS } else { 1 },
            || (self.parser(), Splitter::new(&self.path, separator, Chunk::default())),
            |(_, splitter), task| {
                if task == 0 {
                    std::mem::swap(&mut splitter.chunk, &mut first.chunk);
                    return Ok(true);
                }
                chunks.next(&mut splitter.chunk, size(task))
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
        let kind =
            self.columns.probe.filter(|_| self.is_cpg_only).and_then(|column| probe_kind(&row.bytes(column)));
        if kind == Some(ProbeKind::Other) {
            return Ok(Err(3));
        }
        let Some(at) = self.columns.coordinates else {
            let found = self.columns.probe.zip(manifest).and_then(|(column, manifest)| {
                let place = manifest.get(&String::from_utf8_lossy(&row.bytes(column)))?.place;
                Some(place.map(|(contig, position)| {
                    (manifest.contigs()[contig as usize].as_bytes().into(), position)
                }))
            });
            return Ok(found.ok_or(0).and_then(|place| place.ok_or(1)));
        };
        let [contig_column, position_column] = at.columns();
        let (contig, position) = match at {
            Coordinates::Columns { contig, position, .. } => {
                let contig = row.bytes(contig);
                if self.columns.probe.is_some() && is_unplaced(&contig, &row.bytes(position)) {
                    return Ok(Err(1));
                }
                (contig, row.integer(position))
            }
            Coordinates::Names { column, has_end, .. } => {
                let mut name = row.bytes(column);
                let (length, position) = split_name(&name, has_end)
                    .map(|place| (place.0.len(), place.2))
                    .ok_or_else(|| row.bad_cell(column, "is not a place, as the other rows' names are"))?;
                match &mut name {
                    Cow::Borrowed(text) => *text = &text[..length],
                    Cow::Owned(text) => text.truncate(length),
                }
                (name, Ok(position))
            }
        };
        if !is_name(&contig) {
            return Err(row.bad_cell(contig_column, NOT_A_NAME));
        }
        match position?.saturating_add(at.is_zero_based().into()) {
            position @ 1..=0x7fff_ffff => Ok(Ok((contig, position))),
            _ => Err(row.bad_cell(
                position_column,
                "is not a position from 1 up; name the column `chromStart` if it is 0-based",
            )),
        }
    }

    #[inline(always)]
    fn take(&self, row: &impl MatrixRow, manifest: Option<&Manifest>, parser: &mut Parser) -> Result<()> {
        let key = match self.place(row, manifest)? {
            Ok((contig, position)) => {
                let is_minus = |column| matches!(*row.bytes(column), [b'-' | b'R']);
                let minus = self.columns.strand.is_some_and(is_minus) && position > 1;
                key(parser.buffer.contig(&contig), position - u32::from(minus && self.is_cpg_only), minus)
            }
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
        let Reading::Levels(scale) = self.reading else { return self.take_reads(row, parser, start) };
        scale::convert_all(scale, &parser.numbers, &mut records.cells[start..])
            .map_err(|at| row.bad_cell(self.columns.values[at], scale::out_of_range(scale)))?;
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

    /// Turns the parser's numbers into the cells from `start` on.
    fn take_reads(&self, row: &impl MatrixRow, parser: &mut Parser, start: usize) -> Result<()> {
        let cells = &mut parser.buffer.records.cells[start..];
        for ((cell, &number), &column) in cells.iter_mut().zip(&parser.numbers).zip(&self.columns.values) {
            *cell = match (!number.is_nan()).then(|| row.integer(column)) {
                None => NO_READS,
                Some(Ok(reads)) if reads <= MOST_READS / 2 => reads,
                _ => {
                    return Err(row.bad_cell(
                        column,
                        "is not a number of reads in plain digits; with --coverage, both tables hold counts",
                    ));
                }
            };
        }
        if self.reading == Reading::United {
            for pair in cells.as_chunks_mut::<2>().0 {
                *pair = if pair.contains(&NO_READS) { [0, 0] } else { [pair[0], pair[0] + pair[1]] };
            }
        }
        parser.deepest = cells
            .iter()
            .filter(|&&reads| reads != NO_READS)
            .fold(parser.deepest, |most, &reads| most.max(reads));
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
        each_row(&self.path, self.header.as_ref(), |row, _| {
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
    fn finish_run(&mut self, writer: &RunWriter<AtomicFile>) -> Result<Parsed> {
        Ok((writer.write(&mut self.buffer)?, std::mem::take(&mut self.dropped), self.deepest))
    }
}

/// Passes rows and their width one by one, until `take` returns false.
fn each_row(
    path: &Path,
    header: Option<&Header>,
    mut take: impl FnMut(&dyn MatrixRow, usize) -> Result<bool>,
) -> Result<Header> {
    if let Some(mut file) = Columnar::open(path)? {
        let header = file.header();
        while let Some(slice) = file.next_slice()?
            && slice.each_row(|row| take(row, header.names.len()))?
        {}
        return Ok(header);
    }
    let mut table = Table::open_under(path, header)?;
    let header = table.header().clone();
    while let Some(row) = table.next_row()?
        && take(&row, header.names.len())?
    {}
    Ok(header)
}
