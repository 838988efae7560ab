//! The model matrix, with R's treatment coding.

use super::formula::{Formula, Term};
use super::variable::Values;
use crate::error::{Result, refuse};
use crate::numeric::linear::{Basis, dot, least_squares};

/// The model matrix may have this many columns.
const MOST_COLUMNS: usize = 2000;

/// A column of the model matrix: a product of indicators and numbers.
#[derive(Debug, Clone)]
pub(super) struct Regressor {
    /// Each variable, with the level that it indicates if it is a factor.
    parts: Vec<(usize, Option<usize>)>,
    /// Subtracted from the product where the intercept absorbs it, to keep the fit well conditioned.
    centre: f64,
}

impl Regressor {
    /// The column's value where each variable has `value(variable)`.
    pub fn at(&self, value: impl Fn(usize) -> f64) -> f64 {
        let part = |&(variable, level): &(usize, Option<usize>)| {
            level.map_or(value(variable), |level| f64::from(value(variable) == level as f64))
        };
        self.parts.iter().map(part).product::<f64>() - self.centre
    }

    pub fn values(&self, values: &[Values], samples: usize) -> Vec<f64> {
        (0..samples).map(|sample| self.at(|variable| values[variable].at(sample))).collect()
    }

    /// R's name for the column; empty for the intercept.
    pub fn name(&self, formula: &Formula, values: &[Values]) -> String {
        let part = |&(variable, level): &(usize, Option<usize>)| {
            let level =
                values[variable].factor().zip(level).map_or("", |(factor, level)| &factor.levels[level]);
            format!("{}{level}", formula.variables[variable])
        };
        self.parts.iter().map(part).collect::<Vec<_>>().join(":")
    }

    fn term(&self) -> Term {
        self.parts.iter().map(|&(variable, _)| variable).collect()
    }
}

/// The columns of `terms`. A factor leaves out its reference level where the term without that
/// factor is present too.
pub(super) fn columns(terms: &[Term], values: &[Values], centred: bool) -> Result<Vec<Regressor>> {
    let mut has_constant = terms.contains(&Term::new());
    let mut columns = Vec::new();
    for term in terms {
        let centre = match term[..] {
            [variable] if centred && has_constant => values[variable].typical(),
            _ => 0.0,
        };
        let mut own = vec![Regressor { parts: Vec::new(), centre }];
        for &variable in term {
            let margin: Term = term.iter().copied().filter(|&other| other != variable).collect();
            let levels: Vec<_> = values[variable].factor().map_or(vec![None], |factor| {
                let covered = if margin.is_empty() {
                    std::mem::replace(&mut has_constant, true)
                } else {
                    terms.contains(&margin)
                };
                (usize::from(covered)..factor.levels.len()).map(Some).collect()
            });
            if columns.len() + own.len() * levels.len() > MOST_COLUMNS {
                refuse!(
                    "the design has more than {MOST_COLUMNS} columns; make a factor with many levels a random term, as in (1|patient)"
                );
            }
            let extended = |column: &Regressor, level| Regressor {
                parts: [&column.parts[..], &[(variable, level)]].concat(),
                centre,
            };
            own = levels
                .iter()
                .flat_map(|&level| own.iter().map(move |column| extended(column, level)))
                .collect();
        }
        columns.extend(own);
    }
    Ok(columns)
}

/// The fixed columns. An interaction may lose those of its empty or nested cells; any other
/// redundancy is confounding, and is refused.
pub(super) fn independent_columns(
    formula: &Formula,
    values: &[Values],
    samples: usize,
) -> Result<Vec<Regressor>> {
    let all = columns(&formula.fixed, values, true)?;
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
             The noise can only be measured from replicates, so one sample a group is not enough; add samples or remove terms",
            all.len()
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
