//! The model matrix, with R's treatment coding.

use std::sync::Arc;

use super::curve::Curve;
use super::formula::{Formula, Function, Term};
use super::variable::ColumnValues;
use crate::error::{Result, refuse};
use crate::numeric::linear::{Basis, dot, least_squares};

/// The model matrix may have this many columns.
const MOST_COLUMNS: usize = 2000;

/// What a regressor takes of one variable.
#[derive(Debug, Clone)]
enum Part {
    Number,
    /// The indicator of a level.
    Level(usize),
    /// One of a curve's columns.
    Curve(Arc<Curve>, usize),
}

/// A column of the model matrix: a product of indicators and numbers.
#[derive(Debug, Clone)]
pub(super) struct Regressor {
    parts: Vec<(usize, Part)>,
    /// Subtracted from the product where the intercept absorbs it, to keep the fit well conditioned.
    centre: f64,
}

impl Regressor {
    /// The column's value where each variable has `value(variable)`.
    pub fn at(&self, value: impl Fn(usize) -> f64) -> f64 {
        let part = |(variable, part): &(usize, Part)| match part {
            Part::Number => value(*variable),
            Part::Level(level) => f64::from(value(*variable) == *level as f64),
            Part::Curve(curve, column) => curve.at(*column, value(*variable)),
        };
        self.parts.iter().map(part).product::<f64>() - self.centre
    }

    pub fn values(&self, values: &[ColumnValues], samples: usize) -> Vec<f64> {
        (0..samples).map(|sample| self.at(|variable| values[variable].at(sample))).collect()
    }

    /// R's name for the column; empty for the intercept.
    pub fn name(&self, formula: &Formula, values: &[ColumnValues]) -> String {
        let part = |(variable, part): &(usize, Part)| match (part, values[*variable].factor()) {
            (Part::Level(level), Some(factor)) => {
                format!("{}{}", formula.variables[*variable], factor.levels[*level])
            }
            (Part::Curve(_, column), _) => format!("{}{}", formula.variables[*variable], column + 1),
            _ => formula.variables[*variable].to_string(),
        };
        self.parts.iter().map(part).collect::<Vec<_>>().join(":")
    }

    pub fn term(&self) -> Term {
        self.parts.iter().map(|(variable, _)| *variable).collect()
    }
}

/// Every part of a variable.
fn parts(formula: &Formula, values: &[ColumnValues], variable: usize) -> Result<Vec<Part>> {
    Ok(match (&values[variable], &formula.variables[variable].function) {
        (ColumnValues::Levels(factor), _) => (0..factor.levels.len()).map(Part::Level).collect(),
        (ColumnValues::Numbers(numbers), &Function::Curve(_, shape, degrees)) => {
            let Some(curve) = Curve::new(shape, degrees, numbers).map(Arc::new) else {
                refuse!(
                    "{} has too few distinct values for so many columns; lower the number",
                    formula.variables[variable]
                );
            };
            (0..curve.degrees()).map(|column| Part::Curve(curve.clone(), column)).collect()
        }
        _ => vec![Part::Number],
    })
}

/// The columns of `terms`. As in R, a factor leaves out its reference level where an earlier term
/// holds the rest of its term, but for the first factor of a model without an intercept.
pub(super) fn columns(
    formula: &Formula,
    terms: &[Term],
    values: &[ColumnValues],
    centred: bool,
) -> Result<Vec<Regressor>> {
    let mut has_constant = terms.contains(&Term::new());
    let mut columns = Vec::new();
    for (index, term) in terms.iter().enumerate() {
        let mut own = vec![Regressor { parts: Vec::new(), centre: 0.0 }];
        for &variable in term {
            let mut parts = parts(formula, values, variable)?;
            let holds_rest =
                |earlier: &Term| term.iter().all(|other| *other == variable || earlier.contains(other));
            if values[variable].factor().is_some()
                && std::mem::replace(&mut has_constant, true)
                && terms[..index].iter().any(holds_rest)
            {
                parts.remove(0);
            }
            let is_centred = centred && has_constant && term.len() == 1 && matches!(parts[0], Part::Number);
            let centre = if is_centred { values[variable].typical() } else { 0.0 };
            if columns.len() + own.len() * parts.len() > MOST_COLUMNS {
                refuse!(
                    "the design has more than {MOST_COLUMNS} columns; make a factor with many levels a random term, as in (1|patient)"
                );
            }
            let extended = |column: &Regressor, part: &Part| Regressor {
                parts: [&column.parts[..], &[(variable, part.clone())]].concat(),
                centre,
            };
            own =
                parts.iter().flat_map(|part| own.iter().map(move |column| extended(column, part))).collect();
        }
        columns.extend(own);
    }
    Ok(columns)
}

/// The fixed columns. An interaction may lose those of its empty or nested cells; any other
/// redundancy is confounding, and is refused.
pub(super) fn independent_columns(
    formula: &Formula,
    values: &[ColumnValues],
    samples: usize,
) -> Result<Vec<Regressor>> {
    let all = columns(formula, &formula.fixed, values, true)?;
    let mut basis = Basis::default();
    let mut kept: Vec<Regressor> = Vec::new();
    let mut dropped = Vec::new();
    for column in &all {
        if basis.extend(&column.values(values, samples)) {
            kept.push(column.clone())
        } else {
            dropped.push(column)
        }
    }
    let lost_whole = |column: &&Regressor| {
        column.parts.len() < 2 || !kept.iter().any(|other| other.term() == column.term())
    };
    if kept.len() >= samples {
        let last = formula.name(&all[all.len() - 1].term());
        refuse!(
            "the design leaves no residual degrees of freedom: with {last} it has {} coefficients for {samples} samples. \
             The noise can only be measured from replicates, so one sample a group is not enough; add samples or remove terms{}",
            all.len(),
            if samples == 2 { format!(". {}", super::unreplicated::REMEDY) } else { String::new() }
        );
    }
    if let Some(column) = dropped.into_iter().find(lost_whole) {
        let matrix: Vec<_> = kept.iter().map(|column| column.values(values, samples)).collect();
        let own = column.values(values, samples);
        let mut others: Vec<String> = (kept.iter().zip(&matrix).zip(least_squares(&matrix, &own)))
            .filter(|((other, values), weight)| {
                weight * weight * dot(values, values) > 1e-8 * dot(&own, &own)
                    && other.term() != column.term()
                    && !other.parts.is_empty()
            })
            .map(|((other, _), _)| formula.name(&other.term()))
            .collect();
        others.dedup();
        let others = if others.is_empty() { "the other terms".into() } else { others.join(" and ") };
        refuse!(
            "the design is confounded: {} cannot be told apart from {others} in these samples; remove one of them, \
             or make a subject a random term, as in (1|patient)",
            formula.name(&column.term())
        );
    }
    Ok(kept)
}
