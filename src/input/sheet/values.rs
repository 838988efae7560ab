//! A sheet's columns as numbers and as levels.

use std::collections::HashMap;
use std::path::Path;

use super::Sheet;
use crate::error::{AtPath, Error, Result};
use crate::text::{number, quote};

/// The samples whose cells are missing, or hold a spreadsheet's error.
pub(super) fn gaps(cells: &[&str]) -> impl Iterator<Item = usize> {
    // A minus sign is a level where there is also a plus sign.
    let signs = cells.contains(&"+");
    (0..cells.len()).filter(move |&sample| {
        let cell = cells[sample];
        let is_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
        is_error || number::is_missing(cell.as_bytes()) && !(signs && cell == "-")
    })
}

/// What two spellings of one level share: the words in lower case, whatever parts them.
pub(super) fn folded(cell: &str) -> String {
    let words = cell.split(|letter: char| letter.is_whitespace() || letter.is_control());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ").to_lowercase()
}

impl Sheet {
    /// Declares the factors that a file of `--levels` names.
    pub(crate) fn with_levels(mut self, path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(self) };
        let text = std::io::read_to_string(crate::text::open(path)?).at(path)?;
        let declared: HashMap<String, Vec<String>> = serde_json::from_str(&text).map_err(|error| {
            Error::input(path, format!(r#"{error}; write JSON such as {{"stage": ["3", "1", "2"]}}"#))
        })?;
        for (name, levels) in declared {
            let column = self.columns[self.find_column(name.trim())?].clone();
            self.factors.insert(column, levels.iter().map(|level| level.trim().into()).collect());
        }
        Ok(self)
    }

    /// The levels of a declared factor in their order, which may be left open.
    pub(crate) fn declared_levels(&self, name: &str) -> Option<&[String]> {
        self.factors.get(&self.columns[self.find_column(name).ok()?]).map(Vec::as_slice)
    }

    /// An error about one cell.
    pub(crate) fn fault(&self, sample: usize, column: &str, cell: &str, problem: &str) -> Error {
        let (name, column) = (quote(&self.samples[sample]), quote(column));
        let cell = if cell.is_empty() { "nothing".into() } else { quote(cell) };
        Error::at_line(
            &self.path,
            self.line(sample),
            format!("sample {name} has {cell} in column {column}{problem}"),
        )
    }

    /// A column in which no cell may be missing.
    fn complete(&self, name: &str) -> Result<Vec<&str>> {
        let cells = self.column(name)?;
        if let Some(sample) = gaps(&cells).next() {
            let problem =
                ": the value is missing; fill it in, or leave such samples out with --drop-incomplete";
            return Err(self.fault(sample, name, cells[sample], problem));
        }
        for (sample, &cell) in cells.iter().enumerate() {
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
    /// only in letter case or spacing.
    pub fn levels(&self, name: &str) -> Result<Vec<String>> {
        let cells = self.complete(name)?;
        let mut spellings = HashMap::new();
        for (sample, &cell) in cells.iter().enumerate() {
            if cell.split_once("E+").is_some_and(|(_, power)| power.len() == 2)
                && number::parse(cell.as_bytes()).is_some()
            {
                let problem =
                    ", which a spreadsheet has rounded; format the column as text, and enter it again";
                return Err(self.fault(sample, name, cell, problem));
            }
            let first = *spellings.entry(folded(cell)).or_insert(cell);
            if first != cell {
                let problem =
                    format!(" and another has {}; spell them alike, or more distinctly", quote(first));
                return Err(self.fault(sample, name, cell, &problem));
            }
        }
        Ok(cells.into_iter().map(String::from).collect())
    }
}
