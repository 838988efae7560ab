//! Splits lines into fields without copying them.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use fearless_simd::{dispatch, prelude::*, u8x64};

use super::number;
use crate::error::{Error, Result};
use crate::text::{Chunk, quote};

/// As a separator, stands for any run of spaces and tabs.
pub const BLANKS: u8 = b' ';

/// One line's fields. Columns count from 0, and one beyond the last is empty.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    path: &'a Path,
    line: u64,
    bytes: &'a [u8],
    spans: &'a [(u32, u32)],
}

impl<'a> Row<'a> {
    /// The 1-based line number.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The number of fields.
    pub fn width(&self) -> usize {
        self.spans.len()
    }

    /// The text from the field's start onwards, and the field's length.
    #[inline(always)]
    fn onwards(&self, column: usize) -> (&'a [u8], usize) {
        let (start, end) = self.spans.get(column).copied().unwrap_or_default();
        (&self.bytes[start as usize..], (end - start) as usize)
    }

    /// A field without the spaces and quotes around it.
    #[inline(always)]
    pub fn bytes(&self, column: usize) -> &'a [u8] {
        let (text, length) = self.onwards(column);
        let plain = |byte: u8| (b'#'..0x80).contains(&byte);
        match &text[..length] {
            field @ ([first, .., last] | [first @ last]) if plain(*first) && plain(*last) => field,
            field => match trim(field) {
                [b'"', inner @ .., b'"'] => trim(inner),
                field => field,
            },
        }
    }

    /// The same as text.
    pub fn text(&self, column: usize) -> Cow<'a, str> {
        let text = String::from_utf8_lossy(self.bytes(column));
        if text.contains("\"\"") { text.replace("\"\"", "\"").into() } else { text }
    }

    /// Every field as text.
    pub fn cells(&self) -> Vec<String> {
        (0..self.width()).map(|column| self.text(column).into_owned()).collect()
    }

    /// Whether the row starts with `#`, or with `!` as GEO's notes do.
    #[inline(always)]
    pub fn is_comment(&self) -> bool {
        matches!(self.onwards(0).0.first(), Some(..=b'#'))
            && matches!(self.bytes(0), [b'#' | b'!', ..])
            && !self.is_missing(0)
    }

    /// Whether a field is empty, `NA` or the like.
    pub fn is_missing(&self, column: usize) -> bool {
        number::is_missing(self.bytes(column))
    }

    /// A number with a decimal point or comma, NaN if it is missing. It may be infinite.
    #[inline(always)]
    pub fn number(&self, column: usize) -> Result<f64> {
        let (text, length) = self.onwards(column);
        number::plain_decimal(text, length).map_or_else(|| self.other_number(column), Ok)
    }

    fn other_number(&self, column: usize) -> Result<f64> {
        number::parse_or_missing(self.bytes(column)).map_err(|problem| self.bad_cell(column, problem))
    }

    /// A count or position, from 0 to 2³¹ − 1.
    #[inline(always)]
    pub fn integer(&self, column: usize) -> Result<u32> {
        let (text, length) = self.onwards(column);
        number::plain_whole(text, length).map_or_else(|| self.other_integer(column), Ok)
    }

    #[cold]
    fn other_integer(&self, column: usize) -> Result<u32> {
        number::parse_whole(self.bytes(column)).map_err(|problem| self.bad_cell(column, problem))
    }

    /// An error at this line.
    #[cold]
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::at_line(self.path, self.line, problem)
    }

    /// An error that shows a field: "`x` in column 3 `problem`".
    #[cold]
    pub fn bad_cell(&self, column: usize, problem: &str) -> Error {
        self.error(format!("{} in column {} {problem}", quote(&self.text(column)), column + 1))
    }

    /// Fails unless the row has `width` fields, not counting empty ones beyond them.
    #[inline(always)]
    pub fn expect_width(&self, width: usize) -> Result<()> {
        if self.width() == width || self.width() > width && self.is_empty_from(width) {
            return Ok(());
        }
        Err(self.error(format!(
            "the line has {} where {width} are expected; it may be cut short, or hold a stray separator",
            super::words::counted(self.width(), "field", "fields")
        )))
    }

    fn is_empty_from(&self, column: usize) -> bool {
        (column..self.width()).all(|column| self.bytes(column).is_empty())
    }
}

/// A line whose bounds the compiler knows, so that reading its fields needs no checks.
pub(crate) struct ShortLine<'a, const N: usize> {
    text: &'a [u8; 80],
    ends: [usize; N],
}

impl<'a, const N: usize> ShortLine<'a, N> {
    /// The first field, untrimmed.
    #[inline(always)]
    pub fn first(&self) -> &'a [u8] {
        &self.text[..self.ends[0]]
    }

    /// A later field, if it is just digits.
    #[inline(always)]
    pub fn integer(&self, column: usize) -> Option<u32> {
        let start = self.ends[column - 1] + 1;
        number::plain_whole(&self.text[start..], self.ends[column].wrapping_sub(start))
    }
}

/// Removes ASCII and no-break spaces.
fn trim(field: &[u8]) -> &[u8] {
    let field = field.trim_ascii();
    if field.is_ascii() { field } else { str::from_utf8(field).map_or(field, |text| text.trim().as_bytes()) }
}

/// Walks through the rows of a [`Chunk`], skipping empty ones. A quoted field may hold the
/// separator, but not a line break.
#[derive(Debug)]
pub struct Splitter {
    path: PathBuf,
    separator: u8,
    /// Call [`Splitter::rewind`] after changing it.
    pub chunk: Chunk,
    /// A bit for each byte that ends a field, and for each that ends a line.
    marks: Vec<[u64; 2]>,
    has_quotes: bool,
    cursor: usize,
    line: u64,
    /// The current row's fields are the first `width` of these.
    spans: Vec<(u32, u32)>,
    width: usize,
}

impl Splitter {
    /// Stands before the first row of `chunk`.
    pub fn new(path: &Path, separator: u8, chunk: Chunk) -> Self {
        let (path, marks, spans) = (path.into(), Vec::new(), Vec::new());
        let mut splitter =
            Self { path, separator, chunk, marks, has_quotes: false, cursor: 0, line: 0, spans, width: 0 };
        splitter.rewind();
        splitter
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The byte between fields, or [`BLANKS`].
    pub fn separator(&self) -> u8 {
        self.separator
    }

    /// Goes back to before the chunk's first row.
    pub fn rewind(&mut self) {
        let (blocks, rest) = self.chunk.bytes.as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        let ends = [self.separator, if self.separator == BLANKS { b'\t' } else { self.separator }];
        self.marks.resize(blocks.len() + 2, [0; 2]);
        let (marks, last_mark) = self.marks.split_at_mut(blocks.len());
        dispatch!(crate::numeric::simd::level(), simd => {
            mark(simd, blocks, ends, marks);
            mark(simd, &[last], ends, last_mark);
        });
        self.has_quotes = memchr::memchr(b'"', &self.chunk.bytes).is_some();
        (self.cursor, self.line) = (0, self.chunk.lines_before);
    }

    /// Moves to the next row, if the chunk has one.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        while self.cursor < self.chunk.bytes.len() {
            let first = self.chunk.bytes[self.cursor];
            self.split_line();
            if self.has_quotes {
                self.join_quoted();
            }
            if self.separator == BLANKS {
                self.drop_empty();
            }
            if first.is_ascii_alphanumeric() || !self.row().is_empty_from(0) {
                return true;
            }
        }
        false
    }

    /// A fast path: passes the coming lines, with their numbers, for as long as they have `N` fields
    /// in 64 bytes and `take` accepts them. [`Splitter::advance`] goes on from the first other line.
    #[inline(always)]
    pub(crate) fn take_short<const N: usize>(
        &mut self,
        mut take: impl FnMut(u64, &ShortLine<N>) -> Result<bool>,
    ) -> Result<()> {
        if self.has_quotes || self.separator == BLANKS {
            return Ok(());
        }
        let (mut cursor, mut line) = (self.cursor, self.line);
        while let Some(text) = self.chunk.bytes[cursor..].first_chunk() {
            let (mut bits, lines) = marks_from(&self.marks, cursor);
            let mut ends = [0; N];
            for end in &mut ends {
                *end = bits.trailing_zeros() as usize;
                bits &= bits.wrapping_sub(1);
            }
            if lines == 0
                || ends[N - 1] != lines.trailing_zeros() as usize
                || !take(line + 1, &ShortLine { text, ends })?
            {
                break;
            }
            (cursor, line) = (cursor + ends[N - 1] + 1, line + 1);
        }
        (self.cursor, self.line) = (cursor, line);
        Ok(())
    }

    /// The current row.
    #[inline(always)]
    pub fn row(&self) -> Row<'_> {
        Row { path: &self.path, line: self.line, bytes: &self.chunk.bytes, spans: &self.spans[..self.width] }
    }

    #[inline(always)]
    fn split_line(&mut self) {
        let (mut start, mut base, mut width) = (self.cursor as u32, self.cursor, 0);
        loop {
            let (mut ends, lines) = marks_from(&self.marks, base);
            if self.spans.len() < width + 64 {
                self.spans.resize(width + 64, (0, 0));
            }
            for span in &mut self.spans[width..] {
                if ends == 0 {
                    break;
                }
                *span = (start, base as u32 + ends.trailing_zeros());
                (start, ends, width) = (span.1 + 1, ends & (ends - 1), width + 1);
            }
            if lines != 0 {
                let end = base + lines.trailing_zeros() as usize;
                if end > self.cursor && self.chunk.bytes[end - 1] == b'\r' {
                    self.spans[width - 1].1 -= 1;
                }
                (self.cursor, self.line, self.width) = (end + 1, self.line + 1, width);
                return;
            }
            base += 64;
        }
    }

    fn drop_empty(&mut self) {
        let mut kept = 0;
        for index in 0..self.width {
            self.spans[kept] = self.spans[index];
            kept += usize::from(self.spans[kept].0 < self.spans[kept].1);
        }
        self.width = kept;
    }

    /// Joins the pieces of fields that were split at a separator between quotes.
    fn join_quoted(&mut self) {
        let piece = |(start, end): (u32, u32)| &self.chunk.bytes[start as usize..end as usize];
        let is_odd = |span| piece(span).iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        let (mut from, mut to) = (0, 0);
        while let Some(&(mut span)) = self.spans[..self.width].get(from) {
            from += 1;
            if piece(span).trim_ascii_start().starts_with(b"\"")
                && is_odd(span)
                && let Some(closing) = self.spans[from..self.width].iter().position(|&span| is_odd(span))
            {
                from += closing + 1;
                span.1 = self.spans[from - 1].1;
            }
            self.spans[to] = span;
            to += 1;
        }
        self.width = to;
    }
}

/// Among the 64 bytes from `base`: the ends of fields up to the first line feed, and the line feeds.
#[inline(always)]
fn marks_from(marks: &[[u64; 2]], base: usize) -> (u64, u64) {
    let (low, high) = (marks[base / 64], marks[base / 64 + 1]);
    let shifted =
        |kind: usize| ((u128::from(high[kind]) << 64 | u128::from(low[kind])) >> (base % 64)) as u64;
    let (fields, lines) = (shifted(0), shifted(1));
    (fields & (lines ^ lines.wrapping_sub(1)), lines)
}

#[inline(always)]
fn mark<S: Simd>(simd: S, blocks: &[[u8; 64]], ends: [u8; 2], marks: &mut [[u64; 2]]) {
    for (block, mark) in blocks.iter().zip(marks) {
        let block = u8x64::from_slice(simd, block);
        let lines = block.simd_eq(b'\n').to_bitmask();
        *mark = [lines | (block.simd_eq(ends[0]) | block.simd_eq(ends[1])).to_bitmask(), lines];
    }
}
