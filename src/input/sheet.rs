//! The sample sheet: CSV, TSV, a workbook, or Illumina's sectioned form.

mod lines;
mod selection;
mod values;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use selection::Selection;

use super::settings::ImportSettings;
use crate::error::{Error, Result};
use crate::progress::{Progress, Warning};
use crate::text::table::{Line, after_start_mark, used_width};
use crate::text::{list, number, quote};

/// The names of the column of samples, best first. The last two also name other things.
const SAMPLE_COLUMNS: [&str; 11] = [
    "sample",
    "sample_name",
    "sample_id",
    "sample name",
    "sample id",
    "sampleid",
    "samplename",
    "sample.name",
    "sample.id",
    "id",
    "name",
];

const PATH_COLUMNS: [&str; 2] = ["path", "file"];

/// A row for each sample. Cells are checked only when their column is asked for.
#[derive(Debug, Clone)]
pub struct Sheet {
    path: PathBuf,
    columns: Vec<String>,
    samples: Vec<String>,
    /// Each sample's rows, which are several only if its files are summed.
    rows: Vec<Vec<Line>>,
    /// Titles and comments, each with the reason why it is no sample.
    skipped: Vec<(&'static str, Line)>,
    /// Semicolons between fields show that a comma in a number is a decimal one.
    semicolons: bool,
    /// The columns that are declared to be factors, with their levels in order or with none.
    factors: HashMap<String, Vec<String>>,
}

/// A row's file, unless its cell is empty.
pub(super) struct ListedPath {
    pub sample: usize,
    pub line: u64,
    pub path: Option<PathBuf>,
}

/// The first row that names a column of samples and is not just a title, or else that stands above
/// R's row names.
fn find_header(lines: &[Line]) -> Option<usize> {
    let first = |names: &[&str], least_width: usize| {
        let is_name =
            |cell: &String| names.contains(&cell.trim_start_matches(['#', ' ']).to_lowercase().as_str());
        lines.iter().position(|(_, cells)| used_width(cells) >= least_width && cells.iter().any(is_name))
    };
    let is_above_row_names = |pair: &[Line]| {
        pair[0].1[0].is_empty() && used_width(&pair[0].1) > 1 || pair[0].1.len() + 1 == used_width(&pair[1].1)
    };
    let plain = first(&SAMPLE_COLUMNS[..SAMPLE_COLUMNS.len() - 2], 2);
    // A row as wide as a later header is the header itself, and that other row holds a value like `sample`.
    let vague = first(&SAMPLE_COLUMNS, 2).filter(|&vague| {
        plain.is_none_or(|plain| used_width(&lines[vague].1) >= used_width(&lines[plain].1))
    });
    vague
        .or(plain)
        .or_else(|| first(&SAMPLE_COLUMNS, 1))
        .or_else(|| lines.get(..2).is_some_and(is_above_row_names).then_some(0))
}

impl Sheet {
    /// Reads a sheet, whose header is the first row that has a cell such as `sample`, `Sample_Name` or `id`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_for(path, &ImportSettings::default())
    }

    /// As [`Sheet::read`], but a sample may have several rows if the import sums their files.
    pub fn read_for(path: &Path, import: &ImportSettings) -> Result<Self> {
        let (lines, separator) = lines::read(path)?;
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
            |(_, cells): &Line| cells[0].starts_with('#') && !cells[0][1..].starts_with(char::is_numeric);
        let (comments, rows): (Vec<_>, Vec<_>) = lines[start + 1..].iter().cloned().partition(is_comment);
        let titles = lines[..start].iter().map(|line| ("lies above the header", line.clone()));
        let skipped = titles.chain(comments.into_iter().map(|line| ("starts with #", line))).collect();
        if rows.is_empty() {
            return Err(Error::at_line(path, header_line, "no samples follow the header"));
        }
        let (samples, semicolons) = (Vec::new(), separator == b';');
        let factors = HashMap::new();
        let mut sheet =
            Self { path: path.into(), columns, samples, rows: Vec::new(), skipped, semicolons, factors };
        let column = sheet.find_samples(&rows, header_line)?;
        sheet.check_widths(&rows)?;
        sheet.gather(rows, column, import.sum_files)?;
        Ok(sheet)
    }

    /// The column of the samples' names. R's row names get a column, and are the names if no other has them.
    fn find_samples(&mut self, rows: &[Line], header_line: u64) -> Result<usize> {
        let is_filled = |column: usize| rows.iter().any(|row| !cell(row, column).is_empty());
        let mut present = SAMPLE_COLUMNS.into_iter().filter(|name| self.has_column(name));
        let named =
            present.clone().find(|name| self.find_column(name).map_or(true, is_filled)).or(present.next());
        let named = named.map(|name| self.find_column(name)).transpose()?;
        let are_numbered = rows.iter().all(|row| cell(row, 0).parse::<u32>().is_ok());
        // An extra field could as well be a last column that lacks its name.
        let has_row_names = rows.iter().all(|(_, cells)| cells.len() == self.columns.len() + 1)
            && is_filled(self.columns.len())
            && named.is_none_or(|named| {
                are_numbered || rows.iter().all(|row| cell(row, 0) == cell(row, named + 1))
            });
        if has_row_names {
            self.columns.insert(0, String::new());
        }
        match named {
            Some(column) => Ok(column + usize::from(has_row_names)),
            None if self.columns[0].is_empty() && !are_numbered => Ok(0),
            None => {
                let problem = format!("the sheet needs a `sample` column, but has {}", list(&self.columns));
                Err(Error::at_line(&self.path, header_line, problem))
            }
        }
    }

    /// A row of another width may be shifted, which would put samples in the wrong groups. Only
    /// last columns that most rows leave empty, such as notes, may be left off.
    fn check_widths(&self, rows: &[Line]) -> Result<()> {
        let mostly_filled = |column: &usize| {
            let filled = |(_, cells): &&Line| cells.get(*column).is_some_and(|cell| !cell.is_empty());
            2 * rows.iter().filter(filled).count() > rows.len()
        };
        let needed = (0..used_width(&self.columns)).rfind(mostly_filled).map_or(0, |last| last + 1);
        let width = self.columns.len();
        match rows.iter().find(|(_, cells)| cells.len() < needed || used_width(cells) > width) {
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

    /// Gives each sample its rows.
    fn gather(&mut self, rows: Vec<Line>, column: usize, allows_repeats: bool) -> Result<()> {
        let mut known = HashMap::new();
        for row in rows {
            let name = cell(&row, column);
            let sample = *known.entry(name.to_owned()).or_insert(self.samples.len());
            let refusal = |problem: String| Err(Error::at_line(&self.path, row.0, problem));
            if name.is_empty() {
                return refusal("the row has no sample name; add it or delete the row".into());
            } else if sample == self.samples.len() {
                self.samples.push(name.into());
                self.rows.push(Vec::new());
            } else if !allows_repeats {
                let remedy =
                    if self.has_paths() { ", unless --sum-files adds up one sample's files" } else { "" };
                let (name, line) = (quote(name), self.line(sample));
                return refusal(format!("sample {name} is also on line {line}; names must differ{remedy}"));
            }
            self.rows[sample].push(row);
        }
        Ok(())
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
        self.rows[sample][0].0
    }

    /// Whether a column has this name, in any letter case.
    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.to_lowercase() == name.to_lowercase())
    }

    /// Each sample's trimmed cell in the column with exactly this name, or else with this name in
    /// another letter case.
    pub fn column(&self, name: &str) -> Result<Vec<&str>> {
        let column = self.find_column(name)?;
        for (sample, rows) in self.rows.iter().enumerate() {
            if let Some(other) = rows.iter().find(|row| cell(row, column) != cell(&rows[0], column)) {
                let problem =
                    format!(" and {} on line {}; its rows must agree", quote(cell(other, column)), other.0);
                return Err(self.fault(sample, name, cell(&rows[0], column), &problem));
            }
        }
        Ok(self.rows.iter().map(|rows| cell(&rows[0], column)).collect())
    }

    /// Adds a number for each sample, in place of any columns of that name.
    pub(crate) fn set_column(&mut self, name: &str, numbers: &[f64]) {
        self.columns
            .iter_mut()
            .filter(|own| own.to_lowercase() == name.to_lowercase())
            .for_each(String::clear);
        for (rows, number) in self.rows.iter_mut().zip(numbers) {
            for (_, cells) in rows {
                cells.resize(self.columns.len(), String::new());
                cells.push(number.to_string());
            }
        }
        self.columns.push(name.into());
    }

    fn find_column(&self, name: &str) -> Result<usize> {
        let matching = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.columns.len()).filter(|&index| same(&self.columns[index])).collect()
        };
        let mut found = matching(&|column| column == name);
        if found.is_empty() {
            found = matching(&|column| column.to_lowercase() == name.to_lowercase());
        }
        let problem = match found[..] {
            [index] => return Ok(index),
            [] => format!("there is no column {}; the columns are {}", quote(name), list(&self.columns)),
            _ => format!("{} columns are named {}; rename all but one", found.len(), quote(name)),
        };
        Err(Error::input(&self.path, problem))
    }

    /// Whether it has a column of files.
    pub(super) fn has_paths(&self) -> bool {
        PATH_COLUMNS.iter().any(|name| self.has_column(name))
    }

    /// The folder that its paths are relative to.
    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// Each row's file, sample by sample.
    pub(super) fn paths(&self) -> Result<Vec<ListedPath>> {
        let Some(name) = PATH_COLUMNS.into_iter().find(|name| self.has_column(name)) else {
            let columns = list(&self.columns);
            let problem = format!(
                "add a `path` column with each sample's file, or give --matrix; the columns are {columns}"
            );
            return Err(Error::input(&self.path, problem));
        };
        let column = self.find_column(name)?;
        let rows =
            self.rows.iter().enumerate().flat_map(|(sample, rows)| rows.iter().map(move |row| (sample, row)));
        let listed = rows.map(|(sample, row)| {
            let text = Some(cell(row, column)).filter(|text| !number::is_missing(text.as_bytes()));
            ListedPath { sample, line: row.0, path: text.map(|text| self.folder().join(text)) }
        });
        Ok(listed.collect())
    }

    /// Names each row that is not read. One that has several cells may be a sample, and gets a warning.
    pub(crate) fn tell_skipped(&self, progress: &dyn Progress) {
        for (reason, (line, cells)) in &self.skipped {
            let (path, row) = (self.path.display(), quote(&cells[..used_width(cells)].join(" ")));
            let text = format!("{path}, line {line}: {row} is skipped, as it {reason}");
            if used_width(cells) > 1 {
                progress.warn(&Warning::new("skipped_row", text));
            } else {
                progress.note(&text);
            }
        }
    }
}

fn cell((_, cells): &Line, column: usize) -> &str {
    cells.get(column).map_or("", String::as_str)
}
