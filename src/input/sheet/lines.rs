//! A sheet's file as lines of trimmed cells.

use std::io::{Cursor, Read};
use std::path::Path;

use calamine::{Data, Reader};

use super::find_header;
use crate::error::{AtPath, Error, Result};
use crate::text::row::BLANKS;
use crate::text::table::{Line, find_separator, used_width};
use crate::text::{self, count_lines};

/// The largest sheet that is read, in bytes.
const LARGEST: u64 = 64 << 20;

/// The lines that are not empty, and their separator.
pub fn read(path: &Path) -> Result<(Vec<Line>, u8)> {
    let mut bytes = Vec::new();
    let reading = text::open(path)?.take(LARGEST + 1).read_to_end(&mut bytes);
    reading.map_err(|error| text::read_error(path, count_lines(&bytes) + 1, error))?;
    if bytes.len() as u64 > LARGEST {
        return Err(Error::input(path, "it is larger than the limit of 64 MiB for a sample sheet"));
    }
    let is_workbook = bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0");
    let (mut lines, separator) =
        if is_workbook { (workbook_lines(path, &bytes)?, b'\t') } else { text_lines(path, bytes)? };
    lines.retain(|(_, cells)| used_width(cells) > 0);
    Ok((lines, separator))
}

fn text_lines(path: &Path, mut bytes: Vec<u8>) -> Result<(Vec<Line>, u8)> {
    if !bytes.contains(&b'\n') {
        bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    bytes.push(b'\n');
    let separator = find_separator(&bytes);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(&bytes[..]);
    let (mut lines, mut counted, mut line) = (Vec::new(), 0, 1);
    for record in reader.byte_records() {
        let record = record.map_err(std::io::Error::from).at(path)?;
        // The reader's position lies before the empty lines that it skips.
        let mut start = record.position().map_or(counted, |position| position.byte() as usize);
        start += bytes[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line += count_lines(&bytes[counted..start]);
        counted = start;
        // A note may run over lines, but one that holds a whole row has swallowed samples.
        let is_row =
            |text: &[u8]| text.iter().filter(|&&byte| byte == separator).count() + 1 >= record.len().max(2);
        if record.iter().any(|cell| cell.split(|&byte| byte == b'\n').skip(1).any(is_row)) {
            return Err(Error::at_line(
                path,
                line,
                "a quote opens here and takes in the next row; close or remove it",
            ));
        }
        let cells = record.iter().filter(|cell| separator != BLANKS || !cell.is_empty());
        lines.push((line, cells.map(|cell| clean(&String::from_utf8_lossy(cell))).collect()));
    }
    Ok((lines, separator))
}

/// Trims a cell, and the quotes that remain when a space came before them.
fn clean(cell: &str) -> String {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{200b}' || c == '\u{feff}');
    cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell).trim().into()
}

/// The first worksheet that has a sample column.
fn workbook_lines(path: &Path, bytes: &[u8]) -> Result<Vec<Line>> {
    let unreadable =
        |error| Error::input(path, format!("the workbook cannot be read ({error}); save it as CSV"));
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(unreadable)?;
    let mut first = None;
    for name in workbook.sheet_names() {
        let range = workbook.worksheet_range(&name).map_err(unreadable)?;
        let top = range.start().map_or(0, |(row, _)| u64::from(row));
        let cells = |row: &[Data]| row.iter().map(|cell| clean(&cell.to_string())).collect();
        let lines: Vec<Line> = (top + 1..).zip(range.rows().map(cells)).collect();
        if find_header(&lines).is_some() {
            return Ok(lines);
        }
        first.get_or_insert(lines);
    }
    Ok(first.unwrap_or_default())
}
