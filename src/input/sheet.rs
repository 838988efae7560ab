//! The sample sheet: CSV, TSV, a workbook, or Illumina's sectioned form.

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use calamine::{Data, Reader};

use crate::error::{AtPath, Error, Result};
use crate::text::number;
use crate::text::row::BLANKS;
use crate::text::table::{Line, after_start_mark, find_separator, used_width};
use crate::text::{self, count_lines, list, quote};

const SAMPLE_COLUMNS: [&str; 6] =
    ["sample", "sample_name", "sample_id", "sample name", "sample id", "sampleid"];

/// The largest sheet that is read, in bytes.
const LARGEST: u64 = 64 << 20;

/// A row for each sample. Cells are checked only when their column is asked for.
#[derive(Debug, Clone)]
pub struct Sheet {
    path: PathBuf,
    columns: Vec<String>,
    samples: Vec<String>,
    rows: Vec<Line>,
    /// Semicolons between fields show that a comma in a number is a decimal one.
    semicolons: bool,
}

impl Sheet {
    /// Reads a sheet, whose header is the first row that has a `sample` or `Sample_Name` cell.
    pub fn read(path: &Path) -> Result<Self> {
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
        let lines = after_start_mark(&lines);
        let Some(start) = find_header(lines) else {
            let Some((line, cells)) = lines.iter().rev().max_by_key(|(_, cells)| used_width(cells)) else {
                return Err(Error::at_line(path, 1, "the sample sheet is empty"));
            };
            let problem = format!("the sheet needs a header with a `sample` column, but has {}", list(cells));
            return Err(Error::at_line(path, *line, problem));
        };
        let (header_line, mut columns) = lines[start].clone();
        columns[0] = columns[0].trim_start_matches(['#', ' ']).into();
        let is_comment =
            |cells: &[String]| cells[0].starts_with('#') && !cells[0][1..].starts_with(char::is_numeric);
        let rows = lines[start + 1..].iter().filter(|(_, cells)| !is_comment(cells)).cloned().collect();
        let mut sheet =
            Self { path: path.into(), columns, samples: Vec::new(), rows, semicolons: separator == b';' };
        if sheet.rows.is_empty() {
            return Err(Error::at_line(path, header_line, "no samples follow the header"));
        }
        sheet.check_widths()?;
        sheet.samples = sheet.sample_names()?;
        Ok(sheet)
    }

    /// A row of another width may be shifted, which would put samples in the wrong groups. Only
    /// last columns that most rows leave empty, such as notes, may be left off.
    fn check_widths(&self) -> Result<()> {
        let mostly_filled = |column: &usize| {
            let filled = |(_, cells): &&Line| cells.get(*column).is_some_and(|cell| !cell.is_empty());
            2 * self.rows.iter().filter(filled).count() > self.rows.len()
        };
        let needed = (0..used_width(&self.columns)).rfind(mostly_filled).map_or(0, |last| last + 1);
        let width = self.columns.len();
        match self.rows.iter().find(|(_, cells)| cells.len() < needed || used_width(cells) > width) {
            None => Ok(()),
            Some((line, cells)) => Err(Error::at_line(
                &self.path,
                *line,
                format!(
                    "the row has {} fields but the header has {width}; name every column (row names too), \
                     and quote cells that hold the separator",
                    cells.len()
                ),
            )),
        }
    }

    fn sample_names(&self) -> Result<Vec<String>> {
        let mut present = SAMPLE_COLUMNS.into_iter().filter(|name| self.has_column(name));
        let is_used =
            |name: &&str| self.column(name).map_or(true, |cells| cells.iter().any(|cell| !cell.is_empty()));
        let names = self.column(present.find(is_used).unwrap_or(SAMPLE_COLUMNS[0]))?;
        let mut lines = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            let problem = match lines.insert(name, self.line(index)) {
                _ if name.is_empty() => "the row has no sample name; add it or delete the row".into(),
                Some(line) => format!("sample {} is also on line {line}; names must differ", quote(name)),
                None => continue,
            };
            return Err(Error::at_line(&self.path, self.line(index), problem));
        }
        Ok(names.into_iter().map(String::from).collect())
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The sample names, in the sheet's order.
    pub fn samples(&self) -> &[String] {
        &self.samples
    }

    /// The column names.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The 1-based line of a sample.
    pub fn line(&self, sample: usize) -> u64 {
        self.rows[sample].0
    }

    /// Whether a column has this name, in any letter case.
    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.to_lowercase() == name.to_lowercase())
    }

    /// Each sample's trimmed cell in the column with exactly this name, or else with this name in
    /// another letter case.
    pub fn column(&self, name: &str) -> Result<Vec<&str>> {
        let matching = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.columns.len()).filter(|&index| same(&self.columns[index])).collect()
        };
        let mut found = matching(&|column| column == name);
        if found.is_empty() {
            found = matching(&|column| column.to_lowercase() == name.to_lowercase());
        }
        let problem = match found[..] {
            [index] => {
                return Ok(self
                    .rows
                    .iter()
                    .map(|(_, cells)| cells.get(index).map_or("", String::as_str))
                    .collect());
            }
            [] => format!("there is no column {}; the columns are {}", quote(name), list(&self.columns)),
            _ => format!("{} columns are named {}; rename all but one", found.len(), quote(name)),
        };
        Err(Error::input(&self.path, problem))
    }

    /// An error about one cell.
    fn fault(&self, sample: usize, column: &str, cell: &str, problem: &str) -> Error {
        let (name, column) = (quote(&self.samples[sample]), quote(column));
        let cell = if cell.is_empty() { "nothing".into() } else { quote(cell) };
        Error::at_line(
            &self.path,
            self.line(sample),
            format!("sample {name} has {cell} in column {column}{problem}"),
        )
    }

    /// A column in which no cell may be missing.
    pub(super) fn complete(&self, name: &str) -> Result<Vec<&str>> {
        let cells = self.column(name)?;
        // A minus sign is a level where there is also a plus sign.
        let signs = cells.contains(&"+");
        for (sample, &cell) in cells.iter().enumerate() {
            let is_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
            if is_error || number::is_missing(cell.as_bytes()) && !(signs && cell == "-") {
                return Err(self.fault(
                    sample,
                    name,
                    cell,
                    ": the value is missing; fill it in or remove the sample",
                ));
            }
            if cell.contains(char::REPLACEMENT_CHARACTER) {
                return Err(self.fault(
                    sample,
                    name,
                    cell,
                    ", which is not UTF-8; save the sheet as CSV UTF-8",
                ));
            }
        }
        Ok(cells)
    }

    /// A column as numbers, or `None` if it is text. Missing cells are refused, and so is text in a
    /// column that is mostly numbers.
    pub fn numbers(&self, name: &str) -> Result<Option<Vec<f64>>> {
        let cells = self.complete(name)?;
        let numbers: Vec<Option<f64>> =
            cells.iter().map(|cell| number::parse(cell.as_bytes()).filter(|x| x.is_finite())).collect();
        if 2 * numbers.iter().flatten().count() <= cells.len() {
            return Ok(None);
        }
        if let Some(sample) = numbers.iter().position(Option::is_none) {
            let problem = ", where most cells are numbers; correct it, or make every cell text";
            return Err(self.fault(sample, name, cells[sample], problem));
        }
        let grouped = |cell: &&str| number::parse_grouped(cell.as_bytes()).is_some();
        let mut commas = cells.iter().filter(|cell| cell.contains(','));
        if !self.semicolons
            && commas.all(grouped)
            && let Some(sample) = cells.iter().position(|cell| cell.contains(','))
        {
            let problem = ", where the comma could mark decimals or thousands; write a point or plain digits";
            return Err(self.fault(sample, name, cells[sample], problem));
        }
        Ok(numbers.into_iter().collect())
    }

    /// A column as the levels of a factor. Missing cells are refused, and so are levels that differ
    /// only in letter case.
    pub fn levels(&self, name: &str) -> Result<Vec<String>> {
        let cells = self.complete(name)?;
        let mut spellings = HashMap::new();
        for (sample, &cell) in cells.iter().enumerate() {
            let first = *spellings.entry(cell.to_lowercase()).or_insert(cell);
            if first != cell {
                let problem =
                    format!(" and another has {}; spell them alike, or more distinctly", quote(first));
                return Err(self.fault(sample, name, cell, &problem));
            }
        }
        Ok(cells.into_iter().map(String::from).collect())
    }
}

/// The first row that names a sample column and is not just a title.
fn find_header(lines: &[Line]) -> Option<usize> {
    let names_samples = |(_, cells): &Line| {
        cells
            .iter()
            .any(|cell| SAMPLE_COLUMNS.contains(&cell.trim_start_matches(['#', ' ']).to_lowercase().as_str()))
    };
    let wide = lines.iter().position(|line| names_samples(line) && used_width(&line.1) > 1);
    wide.or_else(|| lines.iter().position(names_samples))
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
