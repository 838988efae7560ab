//! The user's own numeric and categorical columns.

use std::path::Path;

use super::Covariate;
use crate::error::{Error, Result};
use crate::genome::contig::{CONTIG_COLUMNS, POSITION_COLUMNS};
use crate::input::loci::{Loci, Sorter};
use crate::text::number;
use crate::text::quote;
use crate::text::row::Row;
use crate::text::table::Table;

/// The most categories of one column.
const MOST_LEVELS: usize = 32;
/// The category of a missing value, such as Illumina's empty cell for open sea.
const MISSING: &[u8] = b"NA";

pub(super) fn is_built_in(name: &str) -> bool {
    ["gc", "cpg", "infinium"].iter().any(|built_in| name.eq_ignore_ascii_case(built_in))
}

#[derive(Debug)]
struct TableCovariate {
    name: String,
    index: usize,
    /// Decided by `factor(…)`, or by the first value that is not missing.
    categorical: Option<bool>,
    /// In order of appearance. A category is stored as its index here, or as NaN if it is missing.
    levels: Vec<Vec<u8>>,
    has_missing: bool,
}

impl TableCovariate {
    fn encode(&mut self, row: &Row) -> Result<f32> {
        let cell = row.bytes(self.index);
        if number::is_missing(cell) {
            self.has_missing = true;
            return Ok(f32::NAN);
        }
        let name = &self.name;
        if !*self.categorical.get_or_insert_with(|| number::parse(cell).is_none()) {
            return number::parse(cell)
                .map(|value| value as f32)
                .filter(|value| value.is_finite())
                .ok_or_else(|| {
                    let problem = format!("is not a finite number; correct it, or ask for `factor({name})`");
                    row.bad_cell(self.index, &problem)
                });
        }
        let level = self.levels.iter().position(|level| level == cell).unwrap_or(self.levels.len());
        if level == MOST_LEVELS {
            let (name, first) = (quote(name), quote(&String::from_utf8_lossy(&self.levels[0])));
            return Err(row.error(format!(
                "the covariate {name} has more than {MOST_LEVELS} categories, starting with {first}; \
                 join some, or make every value a number"
            )));
        }
        if level == self.levels.len() {
            self.levels.push(cell.into());
        }
        Ok(level as f32)
    }

    /// The categories that get an indicator, which are all but the first in sorted order, and their
    /// codes. None for a numeric column.
    fn indicators(&self) -> Option<Vec<(&[u8], f32)>> {
        let mut levels: Vec<_> =
            self.levels.iter().zip(0_u8..).map(|(name, i)| (&name[..], i.into())).collect();
        levels.sort_unstable_by_key(|level| level.0);
        levels.extend(self.has_missing.then_some((MISSING, f32::NAN)));
        (self.categorical == Some(true)).then(|| levels.into_iter().skip(1).collect())
    }
}

/// Turns some columns of a table into numbers.
#[derive(Debug, Default)]
pub struct TableCovariates(Vec<TableCovariate>);

impl TableCovariates {
    /// Takes the columns of `table` out of `names`, which keeps the built-in covariates.
    pub fn take(table: &Table, names: &mut Vec<String>) -> Result<Self> {
        let mut columns: Vec<TableCovariate> = Vec::new();
        for wanted in std::mem::take(names) {
            let factor = wanted.trim().strip_prefix("factor(").and_then(|rest| rest.strip_suffix(')'));
            let name = factor.unwrap_or(&wanted).trim();
            if is_built_in(name) && !table.header().names.iter().any(|column| column == name) {
                names.push(name.into());
                continue;
            }
            let (index, categorical) = (table.require(&[name])?, factor.map(|_| true));
            if columns.iter().all(|column| column.index != index) {
                columns.push(TableCovariate {
                    name: name.into(),
                    index,
                    categorical,
                    levels: vec![],
                    has_missing: false,
                });
            }
        }
        Ok(Self(columns))
    }

    /// The number of values that [`TableCovariates::encode`] gives.
    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// Appends a row's values.
    pub fn encode(&mut self, row: &Row, values: &mut Vec<f32>) -> Result<()> {
        self.0.iter_mut().try_for_each(|column| column.encode(row).map(|value| values.push(value)))
    }

    /// The covariates, once every row is encoded.
    pub fn terms(&self) -> Vec<Covariate> {
        let term = |column: &TableCovariate| {
            let Some(levels) = column.indicators() else { return Covariate::single(&column.name) };
            let name = |(level, _)| format!("{}={}", column.name, String::from_utf8_lossy(level));
            Covariate { name: column.name.clone(), columns: levels.into_iter().map(name).collect() }
        };
        self.0.iter().map(term).collect()
    }

    /// Replaces each categorical column of encoded values with its indicators.
    pub fn expand(&self, encoded: Vec<Vec<f32>>) -> Vec<Vec<f32>> {
        let expand = |(column, values): (&TableCovariate, Vec<f32>)| {
            let Some(levels) = column.indicators() else { return vec![values] };
            let is =
                |code: f32| values.iter().map(|value| f32::from(value.total_cmp(&code).is_eq())).collect();
            levels.into_iter().map(|(_, code)| is(code)).collect()
        };
        self.0.iter().zip(encoded).flat_map(expand).collect()
    }
}

/// Reads the columns among `names` from a table of chrom and pos, or all its columns if they are none.
pub(super) fn read_table(
    path: &Path,
    names: &mut Vec<String>,
    scratch: &Path,
) -> Result<(Loci, TableCovariates)> {
    let mut table = Table::open(path)?;
    let place = [table.require(&CONTIG_COLUMNS)?, table.require(&POSITION_COLUMNS)?];
    let mut columns = TableCovariates::take(&table, names)?;
    if columns.width() == 0 {
        let others = table.header().names.iter().enumerate();
        let others = others.filter(|(index, name)| !place.contains(index) && !name.is_empty());
        columns = TableCovariates::take(&table, &mut others.map(|(_, name)| name.clone()).collect())?;
    }
    if columns.width() == 0 {
        return Err(Error::input(path, "it needs a column of covariates beside chrom and pos"));
    }
    let (mut sorter, mut values) = (Sorter::new(path, columns.width(), scratch)?, Vec::new());
    while let Some(row) = table.next_row()? {
        values.clear();
        columns.encode(&row, &mut values)?;
        sorter.push(row.bytes(place[0]), row.integer(place[1])?, row.line(), &values)?;
    }
    Ok((sorter.finish(Some("keep one row for each position"))?, columns))
}
