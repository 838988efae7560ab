//! What a sheet's column is not, though it reads so: barcodes are no slope, and quantities no factor.

use std::collections::{HashMap, HashSet};

use super::formula::Function;
use super::{ColumnValues, Contrast, Design};
use crate::error::{Result, refuse};
use crate::input::sheet::Sheet;
use crate::numeric::linear::{Basis, dot};
use crate::progress::Warning;
use crate::text::{number, quote};

/// Words in the name of a column whose numbers are usually labels.
const LABEL_WORDS: [&str; 16] = [
    "id", "batch", "plate", "slide", "chip", "sentrix", "barcode", "lane", "run", "patient", "subject",
    "donor", "pair", "family", "site", "centre",
];

/// More distinct quantities than this are no set of doses or times.
const MOST_DOSES: usize = 6;

fn distinct<'a>(cells: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    cells.iter().for_each(|&cell| *counts.entry(cell).or_default() += 1);
    counts
}

fn names_labels(column: &str) -> bool {
    column
        .to_lowercase()
        .split(|letter: char| !letter.is_alphabetic())
        .any(|word| LABEL_WORDS.contains(&word))
}

/// How many distinct numbers there are, if most cells are a number and a unit, as in `45y` or `5 uM`.
fn quantities<'a>(cells: impl ExactSizeIterator<Item = &'a str>) -> usize {
    let (all, mut matching, mut numbers, mut units) = (cells.len(), 0, HashSet::new(), HashSet::new());
    for cell in cells {
        let unit = cell.trim_start_matches(|letter: char| letter.is_ascii_digit() || ".,-".contains(letter));
        if let Some(size) = number::parse(&cell.as_bytes()[..cell.len() - unit.len()])
            && !unit.contains(|letter: char| letter.is_ascii_digit())
        {
            matching += 1;
            numbers.insert(size.to_bits());
            units.extend(Some(unit.trim()).filter(|unit| !unit.is_empty()));
        }
    }
    // Stages and wells, such as 1A and 2C, have several letters to few numbers.
    let is_quantity =
        2 * matching > all && !units.is_empty() && (units.len() <= 2 || numbers.len() > MOST_DOSES);
    if is_quantity { numbers.len() } else { 0 }
}

/// Refuses text that is a quantity, unless it is a few doses or times with replicates.
pub(super) fn check_text(column: &str, sheet: &Sheet) -> Result<()> {
    let cells = sheet.column(column)?;
    let count = quantities(cells.iter().copied());
    if count > MOST_DOSES || count > 2 && distinct(&cells).values().any(|&samples| samples == 1) {
        let sample = cells.iter().position(|cell| number::parse(cell.as_bytes()).is_none()).unwrap_or(0);
        let problem = format!(
            ", a number with a unit; remove the unit from every cell to fit a slope, or write factor({column}) \
             if these are categories"
        );
        return Err(sheet.fault(sample, column, cells[sample], &problem));
    }
    Ok(())
}

/// Whether a column of `numbers` holds labels, which their spelling tells apart, as with 1.1 and 1.10.
/// Barcodes are refused.
pub(super) fn are_labels(column: &str, numbers: &[f64], sheet: &Sheet) -> Result<bool> {
    let cells = sheet.column(column)?;
    let spellings = distinct(&cells).len();
    let are_repeated = 2 * spellings <= cells.len();
    // Programs write a whole number with or without a fraction of zeros.
    let bare = |sample: usize| match cells[sample].split_once(['.', ',']) {
        Some((whole, zeros)) if zeros.bytes().all(|digit| digit == b'0') => whole,
        _ => cells[sample],
    };
    let mut firsts = HashMap::new();
    for (sample, number) in numbers.iter().enumerate() {
        let first = *firsts.entry(number.to_bits()).or_insert(sample);
        if bare(first) != bare(sample) {
            let problem = format!(
                " and another has {}; spell one number alike, or write factor({column}) if these are labels",
                quote(cells[first])
            );
            return if are_repeated {
                Ok(true)
            } else {
                Err(sheet.fault(sample, column, cells[sample], &problem))
            };
        }
    }
    let all_reach = |least: f64| numbers.iter().all(|&number| number >= least && number.fract() == 0.0);
    if firsts.len() > 2 && (all_reach(1e9) || all_reach(1e5) && (are_repeated || names_labels(column))) {
        let problem = format!(
            ", which looks like a barcode or a date and not a quantity; write factor({column}) or (1|{column}), \
             or I({column}) for a slope"
        );
        return Err(sheet.fault(0, column, cells[0], &problem));
    }
    Ok(false)
}

impl Design {
    /// Warns of columns that may have been meant as the other type, and of a power that is none.
    pub fn doubts(&self) -> Vec<Warning> {
        let fixed =
            self.formula.variables.iter().zip(&self.values).enumerate().filter(|(index, (variable, _))| {
                matches!(variable.function, Function::None)
                    && self.formula.fixed.iter().any(|term| term.contains(index))
            });
        let texts = fixed.filter_map(|(_, (name, values))| match values {
            ColumnValues::Levels(factor) if quantities(factor.levels.iter().map(String::as_str)) > 2 => Some(format!(
                "{name} has numbers with units, and is fitted as {} unordered levels. Remove the units to fit a \
                 slope, or write factor({name})",
                factor.levels.len()
            )),
            ColumnValues::Numbers(numbers) if names_labels(&name.name) && numbers.iter().all(|x| x.fract() == 0.0) => {
                Some(format!(
                    "{name} is fitted as a slope. If its numbers are labels, write factor({name}) or (1|{name}); \
                     if not, I({name})"
                ))
            }
            _ => None,
        });
        let powers = self.formula.idle_powers.iter().map(|power| {
            Warning::new(
                "formula",
                format!("As in R, ^ crosses terms, so {power} adds no power. Write I({power}) for one"),
            )
        });
        texts.map(|text| Warning::new("column_type", text)).chain(powers).collect()
    }

    /// Refuses a new test of a cell without replicates, or of a variable that the others all but equal.
    pub fn check(&self, contrast: &Contrast) -> Result<()> {
        if let Some(group) = &contrast.thin_group {
            refuse!(
                "cannot test {} ({}): the group '{group}' has fewer than two such samples; choose another level \
                 with --reference, or remove the interaction",
                contrast.name,
                contrast.description
            );
        }
        let is_tested = |term: &[usize]| term.iter().any(|variable| contrast.variables.contains(variable));
        let columns = || self.columns.iter().map(|column| column.term()).zip(&self.fixed);
        let others: Vec<_> = columns().filter(|(term, _)| !is_tested(term)).collect();
        let (all, constant) =
            (Basis::spanning(others.iter().map(|other| other.1)), Basis::spanning([vec![1.0; self.samples]]));
        for (term, column) in columns().filter(|(term, _)| term.len() == 1 && is_tested(term)) {
            let (own, centred) = (all.residual(column), constant.residual(column));
            if dot(&own, &own) < 1e-5 * dot(&centred, &centred) {
                let likeness = |other: &[f64]| {
                    constant.new_direction(other).map_or(0.0, |unit| dot(&unit, &centred).abs())
                };
                let nearest = others.iter().max_by(|a, b| likeness(a.1).total_cmp(&likeness(b.1)));
                refuse!(
                    "the design is confounded: {} can hardly be told apart from {} in these samples; remove one of them",
                    self.formula.name(&term),
                    self.formula.name(nearest.map_or(&[], |other| &other.0))
                );
            }
        }
        Ok(())
    }
}
