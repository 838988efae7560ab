//! Streams delimited text, with or without a header, whatever its separator.

use std::cmp::Reverse;
use std::path::Path;

use super::number;
use super::row::{BLANKS, Row, Splitter};
use crate::error::{Error, Result};
use crate::text::{Chunk, Chunks, list, quote};

/// How many lines are looked at to recognise a file.
const PREVIEW_LINES: usize = 300;

/// Lines after which the table proper starts, in Illumina's and GEO's files.
const START_MARKS: [&str; 5] = [
    "[Assay]",
    "[Data]",
    "[Sample Methylation Profile]",
    "[Group Methylation Profile]",
    "!series_matrix_table_begin",
];

/// A line's number and its cells.
pub type Line = (u64, Vec<String>);

/// The rows of a file that need not have a header.
pub struct Rows {
    chunks: Chunks,
    splitter: Splitter,
}

impl Rows {
    /// Opens a file and finds its separator: tab, comma, semicolon, bar or spaces.
    pub fn open(path: &Path) -> Result<Self> {
        let mut chunks = Chunks::open(path)?;
        let (mut head, mut more) = (Chunk::default(), Chunk::default());
        // A header may have a comment for each contig.
        let mut lines = 0;
        while lines < PREVIEW_LINES && head.bytes.len() < 16 << 20 && chunks.next(&mut more, 1 << 15)? {
            lines += memchr::memchr_iter(b'\n', &more.bytes)
                .filter(|end| more.bytes.get(end + 1) != Some(&b'#'))
                .count();
            head.bytes.extend_from_slice(&more.bytes);
        }
        if head.bytes.contains(&0) {
            return Err(Error::input(path, "it is not text; export it as tab- or comma-separated UTF-8"));
        }
        Ok(Self { chunks, splitter: Splitter::new(path, find_separator(&head.bytes), head) })
    }

    /// The file.
    pub fn path(&self) -> &Path {
        self.splitter.path()
    }

    /// Splits at runs of spaces and tabs instead. Call it before reading.
    pub fn split_at_blanks(&mut self) {
        let head = std::mem::take(&mut self.splitter.chunk);
        self.splitter = Splitter::new(self.path(), BLANKS, head);
    }

    /// The first few hundred rows, which remain to be read. Call it before reading.
    pub fn preview(&mut self) -> Vec<Line> {
        let (mut lines, mut comments) = (Vec::new(), 0);
        while lines.len() < PREVIEW_LINES + comments && self.splitter.advance() {
            comments += usize::from(self.splitter.row().bytes(0).starts_with(b"#"));
            lines.push((self.splitter.row().line(), self.splitter.row().cells()));
        }
        self.splitter.rewind();
        lines
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<bool> {
        while !self.splitter.advance() {
            let more = self.chunks.next(&mut self.splitter.chunk, 1 << 17)?;
            self.splitter.rewind();
            if !more {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The current chunk's splitter.
    pub(crate) fn splitter(&mut self) -> &mut Splitter {
        &mut self.splitter
    }

    /// The next row that is not empty.
    #[inline(always)]
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        Ok(self.advance()?.then(|| self.splitter.row()))
    }
}

/// The separator that cuts most of the first lines alike, and then into most numbers.
pub(crate) fn find_separator(text: &[u8]) -> u8 {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let lines: Vec<&[u8]> = lines
        .filter(|line| !line.trim_ascii().is_empty() && !b"#!".contains(&line[0]))
        .take(PREVIEW_LINES)
        .collect();
    let lines = &lines[lines.len().saturating_sub(40)..];
    let has_tab = |line: &&&[u8]| {
        line.trim_ascii().split(|&byte| byte == b'"').step_by(2).any(|unquoted| unquoted.contains(&b'\t'))
    };
    if 2 * lines.iter().filter(has_tab).count() >= lines.len() {
        return b'\t';
    }
    let score = |&separator: &u8| {
        let chunk = Chunk { bytes: lines.concat(), lines_before: 0 };
        let mut splitter = Splitter::new(Path::new(""), separator, chunk);
        let (mut widths, mut numbers) = (Vec::new(), 0);
        while splitter.advance() {
            let row = splitter.row();
            widths.extend(Some(row.width()).filter(|&width| width > 1));
            numbers += (0..row.width()).filter_map(|column| number::parse(row.bytes(column))).count();
        }
        let usual = commonest(&widths);
        Reverse((widths.iter().filter(|&&width| width == usual).count(), numbers))
    };
    [b',', b';', b'\t', b'|', BLANKS].into_iter().min_by_key(score).unwrap_or(b'\t')
}

/// The commonest value, the largest if several are, or 0.
pub(crate) fn commonest(values: &[usize]) -> usize {
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    sorted.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0])
}

/// Whether a first cell, such as `[Controls]`, starts a section of an Illumina file.
pub(crate) fn is_section(cell: &[u8]) -> bool {
    matches!(cell.trim_ascii(), [b'[', first, .., b']'] if first.is_ascii_alphabetic())
}

/// The lines after the first start mark, or all if there is none.
pub(crate) fn after_start_mark(lines: &[Line]) -> &[Line] {
    let is_mark = |(_, cells): &Line| {
        cells.first().is_some_and(|cell| START_MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(cell)))
    };
    &lines[lines.iter().position(is_mark).map_or(0, |mark| mark + 1)..]
}

/// The number of cells up to the last that is not empty.
pub(crate) fn used_width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// The names of a table's columns.
#[derive(Debug, Clone)]
pub struct Header {
    /// A name for each field of a row. That of R's row names is empty.
    pub names: Vec<String>,
    /// The header's line.
    pub line: u64,
}

impl Header {
    /// Finds the header among a file's first lines, below any titles and comments.
    fn find(lines: &[Line]) -> Option<Self> {
        let mut lines = after_start_mark(lines);
        if lines.first().is_some_and(|(_, cells)| cells[0].eq_ignore_ascii_case("[Header]")) {
            let table = lines.iter().skip(1).position(|(_, cells)| is_section(cells[0].as_bytes()));
            lines = &lines[table.map_or(0, |mark| mark + 2)..];
        }
        let next_section = lines.iter().skip(1).position(|(_, cells)| is_section(cells[0].as_bytes()));
        lines = &lines[..next_section.map_or(lines.len(), |found| found + 1)];
        let is_comment = |cells: &[String]| cells[0].starts_with(['#', '!']);
        let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
        let body = lines.iter().map(|(_, cells)| cells).filter(|cells| !is_comment(cells));
        let (widths, fills): (Vec<_>, Vec<_>) = body.map(|cells| (cells.len(), filled(cells))).unzip();
        let (width, fill) = (commonest(&widths), commonest(&fills));
        let (line, cells) = lines.iter().enumerate().find_map(|(index, line @ (_, cells))| {
            let next = lines.get(index + 1).map(|(_, cells)| cells);
            let above_numbers = next.is_some_and(|next| {
                !is_comment(next) && next.iter().any(|cell| number::parse(cell.as_bytes()).is_some())
            });
            let fits = if is_comment(cells) {
                above_numbers && cells.len() == width && 2 * filled(cells) > fill
            } else {
                2 * filled(cells) > fill && (above_numbers || filled(cells) + 1 >= width)
                    || above_numbers && width == 2 && (cells.len() == 1 || cells[0].is_empty())
            };
            fits.then_some(line)
        })?;
        let mut names = cells.clone();
        names[0] = names[0].trim_start_matches(['#', ' ']).into();
        let body = || lines.iter().filter(|(number, cells)| number > line && !is_comment(cells));
        let used = body().map(|(_, cells)| used_width(cells)).max().unwrap_or(0);
        if names.len() < width && used == used_width(&names) + 1 {
            names.insert(0, String::new());
        }
        names.truncate(used_width(&names).max(used));
        Some(Self { names, line: *line })
    }

    /// The column with the first of these names that there is, in any letter case.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|wanted| {
            let exact = self.names.iter().position(|name| name == wanted);
            exact.or_else(|| self.names.iter().position(|name| name.eq_ignore_ascii_case(wanted)))
        })
    }

    /// Whether `row` is data rather than a title, the header or a comment. Data of another width
    /// than the header is an error.
    #[inline(always)]
    pub fn is_data(&self, row: &Row) -> Result<bool> {
        if row.line() <= self.line || row.is_comment() {
            return Ok(false);
        }
        row.expect_width(self.names.len()).map(|()| true)
    }
}

/// A table with a header, read row by row.
///
/// Titles above the header, `#` and `!` comments and empty rows are skipped. A header that is one
/// field short, as R writes it, gets an empty first name. The table ends at a line such as `[Controls]`.
pub struct Table {
    rows: Rows,
    header: Header,
}

impl Table {
    /// Opens a file and finds its header.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_under(path, None)
    }

    /// As [`Table::open`], but a `known` header stands for the file's own.
    pub(crate) fn open_under(path: &Path, known: Option<&Header>) -> Result<Self> {
        let mut rows = Rows::open(path)?;
        let lines = rows.preview();
        let Some(header) = known.cloned().or_else(|| Header::find(&lines)) else {
            let problem = match lines.first() {
                None => "the file is empty".into(),
                Some((_, cells)) => format!("no table with a header follows {}", quote(&cells[0])),
            };
            return Err(Error::at_line(path, lines.first().map_or(1, |line| line.0), problem));
        };
        let text = &mut rows.splitter.chunk.bytes;
        let above =
            text.split_inclusive(|&byte| byte == b'\n').take(header.line as usize).map(<[u8]>::len).sum();
        rows.chunks.cut_at_section(text, above);
        rows.splitter.rewind();
        Ok(Self { rows, header })
    }

    /// The column names.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// As [`Header::column`], with an error that lists the columns.
    pub fn require(&self, names: &[&str]) -> Result<usize> {
        self.header.column(names).ok_or_else(|| {
            let found = list(&self.header.names);
            let problem = format!("the header needs one of the columns {}, but has {found}", list(names));
            Error::at_line(self.rows.path(), self.header.line, problem)
        })
    }

    /// The next row of data, which has a field for each column.
    #[inline]
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        while self.rows.advance()? {
            let row = self.rows.splitter.row();
            if self.header.is_data(&row)? {
                return Ok(Some(self.rows.splitter.row()));
            }
        }
        Ok(None)
    }

    /// Takes an unread table apart, so that several threads can parse it: the splitter holds the
    /// first chunk, and the others follow.
    pub fn into_chunks(self) -> (Header, Splitter, Chunks) {
        (self.header, self.rows.splitter, self.rows.chunks)
    }
}
