//! The sample sheet's columns as factors and numbers.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::arithmetic::Arithmetic;
use super::doubts;
use super::formula::{Formula, Function, Variable};
use crate::error::{Error, Result, refuse};
use crate::input::sheet::Sheet;
use crate::numeric::linear::quantile;

/// A categorical variable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Factor {
    /// The column's name.
    pub name: String,
    /// The levels, the reference first.
    pub levels: Vec<String>,
    /// Each sample's level.
    pub codes: Vec<usize>,
}

impl Factor {
    /// Sorts the levels by value if they are numbers, and otherwise without regard to letter case.
    fn new(name: String, cells: &[String]) -> Self {
        let mut levels = cells.to_vec();
        levels.sort_by_cached_key(|level| (level.to_lowercase(), level.clone()));
        levels.dedup();
        let number = |level: &str| level.replace(',', ".").parse::<f64>().ok();
        if levels.iter().all(|level| number(level).is_some()) {
            levels.sort_by(|a, b| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
        }
        let mut factor = Self { name, levels, codes: Vec::new() };
        factor.encode(cells);
        factor
    }

    fn encode(&mut self, cells: &[String]) {
        self.codes =
            cells.iter().filter_map(|cell| self.levels.iter().position(|level| level == cell)).collect();
    }

    /// Reads a column that must vary.
    pub(super) fn read(column: &str, sheet: &Sheet) -> Result<Self> {
        let cells = sheet.levels(column)?;
        let mut factor = Self::new(column.into(), &cells);
        if let Some(order @ [_, ..]) = sheet.declared_levels(column) {
            if let Some(sample) = cells.iter().position(|cell| !order.contains(cell)) {
                return Err(sheet.fault(
                    sample,
                    column,
                    &cells[sample],
                    ", which --levels lacks; add it there",
                ));
            }
            factor.levels.sort_by_cached_key(|level| order.iter().position(|own| own == level));
            factor.encode(&cells);
        }
        if factor.levels.len() < 2 {
            return Err(constant(column, sheet));
        }
        Ok(factor)
    }

    /// The factor whose levels are the combinations that occur.
    pub(super) fn crossing<'a>(name: String, factors: impl Iterator<Item = &'a Self>) -> Self {
        let factors: Vec<_> = factors.collect();
        let cell = |sample| factors.iter().map(|factor| factor.level(sample)).collect::<Vec<_>>().join("\t");
        Self::new(
            name,
            &(0..factors.first().map_or(0, |factor| factor.codes.len())).map(cell).collect::<Vec<_>>(),
        )
    }

    /// A sample's level.
    pub fn level(&self, sample: usize) -> &str {
        &self.levels[self.codes[sample]]
    }

    /// The number of samples at each level.
    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.levels.len()];
        self.codes.iter().for_each(|&code| sizes[code] += 1);
        sizes
    }

    /// A level with only one sample.
    pub(super) fn lone_level(&self) -> Option<&str> {
        self.sizes().iter().position(|&size| size == 1).map(|level| self.levels[level].as_str())
    }

    fn put_first(&mut self, level: usize) {
        let cells: Vec<String> = (0..self.codes.len()).map(|sample| self.level(sample).into()).collect();
        self.levels[..=level].rotate_right(1);
        self.encode(&cells);
    }
}

/// The place of `wanted` among `names`: exactly, or else without regard to letter case.
pub(super) fn find<T: AsRef<str>>(names: &[T], wanted: &str) -> Option<usize> {
    let exact = names.iter().position(|name| name.as_ref() == wanted);
    exact.or_else(|| names.iter().position(|name| name.as_ref().to_lowercase() == wanted.to_lowercase()))
}

fn constant(column: &str, sheet: &Sheet) -> Error {
    Error::input(
        sheet.path(),
        format!(
            "every sample has the same '{column}'; remove it from the design, or name a column that differs"
        ),
    )
}

/// A variable's value for each sample.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnValues {
    /// A factor.
    Levels(Factor),
    /// A continuous variable.
    Numbers(Vec<f64>),
}

impl ColumnValues {
    pub(super) fn factor(&self) -> Option<&Factor> {
        match self {
            Self::Levels(factor) => Some(factor),
            Self::Numbers(_) => None,
        }
    }

    /// The levels by which it groups samples in a random term, where numbers are labels.
    pub(super) fn as_grouping(&self) -> Factor {
        match self {
            Self::Levels(factor) => factor.clone(),
            Self::Numbers(numbers) => {
                Factor::new(String::new(), &Vec::from_iter(numbers.iter().map(f64::to_string)))
            }
        }
    }

    /// A sample's number, or its level's index.
    pub(super) fn at(&self, sample: usize) -> f64 {
        match self {
            Self::Levels(factor) => factor.codes[sample] as f64,
            Self::Numbers(numbers) => numbers[sample],
        }
    }

    /// The reference level's index, or the mean.
    pub(super) fn typical(&self) -> f64 {
        match self {
            Self::Levels(_) => 0.0,
            Self::Numbers(numbers) => numbers.iter().sum::<f64>() / numbers.len() as f64,
        }
    }

    /// Up to `count` of a number's distinct values, evenly spread from the least to the greatest.
    pub(super) fn spread(&self, count: usize) -> Vec<f64> {
        let Self::Numbers(numbers) = self else { return Vec::new() };
        let mut distinct = numbers.clone();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        let mut chosen: Vec<_> =
            (0..count).map(|step| distinct[step * (distinct.len() - 1) / (count - 1)]).collect();
        chosen.dedup();
        chosen
    }

    /// A number's quartiles, or its extremes when they coincide.
    pub(super) fn quartiles(&self) -> Option<(f64, f64)> {
        let Self::Numbers(numbers) = self else { return None };
        let mut sorted = numbers.clone();
        sorted.sort_by(f64::total_cmp);
        let (low, high) = (quantile(&sorted, 0.25), quantile(&sorted, 0.75));
        Some(if low < high { (low, high) } else { (sorted[0], sorted[sorted.len() - 1]) })
    }
}

/// Reads each of the formula's variables, and applies the `--reference` options.
pub(super) fn read(formula: &Formula, references: &[String], sheet: &Sheet) -> Result<Vec<ColumnValues>> {
    let mut all = Vec::new();
    for (index, variable) in formula.variables.iter().enumerate() {
        let mut effects = formula.fixed.iter().chain(formula.random.iter().flat_map(|term| &term.effects));
        let (column, is_effect) = (&variable.column, effects.any(|term| term.contains(&index)));
        all.push(match &variable.function {
            Function::None if is_effect => plain(column, sheet)?,
            Function::None | Function::Factor => ColumnValues::Levels(Factor::read(column, sheet)?),
            Function::Computed(arithmetic) | Function::Curve(arithmetic, ..) => {
                computed(variable, arithmetic, sheet)?
            }
        });
    }
    let names: Vec<_> = formula.variables.iter().map(|variable| &variable.name).collect();
    for reference in references {
        let Some((column, level)) =
            reference.split_once('=').map(|(column, level)| (column.trim(), level.trim()))
        else {
            refuse!("--reference '{reference}' must be COLUMN=LEVEL, as in group=normal");
        };
        let Some(ColumnValues::Levels(factor)) = find(&names, column).map(|index| &mut all[index]) else {
            refuse!("--reference '{reference}': '{column}' is not a factor in --design");
        };
        match find(&factor.levels, level) {
            Some(level) => factor.put_first(level),
            None => {
                refuse!("--reference '{reference}': the levels of {column} are {}", factor.levels.join(", "))
            }
        }
    }
    Ok(all)
}

/// A column whose cells decide its type.
fn plain(column: &str, sheet: &Sheet) -> Result<ColumnValues> {
    let as_factor = || Factor::read(column, sheet).map(ColumnValues::Levels);
    let numbers = match sheet.declared_levels(column) {
        Some([_, ..]) => return as_factor(),
        Some([]) => None,
        None => sheet.numbers(column)?,
    };
    let Some(numbers) = numbers else {
        return doubts::check_text(column, sheet).and_then(|()| as_factor());
    };
    if doubts::are_labels(column, &numbers, sheet)? {
        return as_factor();
    }
    let other =
        numbers.iter().position(|&number| number != numbers[0]).ok_or_else(|| constant(column, sheet))?;
    if numbers.iter().any(|number| ![numbers[0], numbers[other]].contains(number)) {
        return Ok(ColumnValues::Numbers(numbers));
    }
    // A column of two numbers, such as 0 and 1, codes two groups.
    let cells = sheet.column(column)?;
    let labels = numbers.iter().map(|&number| cells[if number == numbers[0] { 0 } else { other }].to_owned());
    Ok(ColumnValues::Levels(Factor::new(column.into(), &labels.collect::<Vec<_>>())))
}

fn computed(variable: &Variable, arithmetic: &Arithmetic, sheet: &Sheet) -> Result<ColumnValues> {
    let mut columns = HashMap::new();
    for column in arithmetic.columns() {
        let Some(numbers) = sheet.numbers(column)? else {
            refuse!("{variable} needs numbers, but '{column}' is text")
        };
        columns.insert(column, numbers);
    }
    let numbers = arithmetic.evaluate(&columns, sheet.samples().len());
    if let Some(sample) = numbers.iter().position(|number| !number.is_finite()) {
        let (column, problem) = (&variable.column, format!(", for which {variable} is not a finite number"));
        return Err(sheet.fault(sample, column, sheet.column(column)?[sample], &problem));
    }
    if numbers.iter().all(|&number| number == numbers[0]) {
        return Err(constant(&variable.name, sheet));
    }
    let Function::Computed(Arithmetic::Logical(_)) = variable.function else {
        return Ok(ColumnValues::Numbers(numbers));
    };
    let labels: Vec<_> = numbers.iter().map(|&truth| ["FALSE", "TRUE"][truth as usize].to_owned()).collect();
    Ok(ColumnValues::Levels(Factor::new(variable.name.clone(), &labels)))
}
