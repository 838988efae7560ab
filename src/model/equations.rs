//! The layout of a design's mixed-model equations, worked out once for all responses.
//!
//! The equations are Henderson's, bordered by the response. Sparse columns are eliminated first, and
//! the steps of the LDL′ factorisation are listed here so that the solver only follows them. Where the
//! last columns fill up, they form a dense triangle, which needs no list.

use std::collections::BTreeSet;
use std::ops::Range;

use super::order::elimination_order;
use crate::design::{Design, RandomEffect};
use crate::error::{Result, refuse};
use crate::numeric::dense::{Columns, FEWEST_COLUMNS};
use crate::numeric::linear::{Basis, least_squares};

/// A model may have this many variance and covariance parameters beside the residual variance.
pub const MOST_PARAMETERS: usize = 12;

/// One fit may take this many multiplications.
const MOST_STEPS: usize = 20_000_000;

/// A column's non-zero values, by sample.
pub(super) type Sparse = Vec<(usize, f64)>;

/// A column of the equations, in the order of elimination.
#[derive(Debug, Clone)]
pub(super) struct Unknown {
    pub cells: Sparse,
    pub is_random: bool,
    /// Its entries: the diagonal, those below it, and last the response's.
    pub entries: Range<usize>,
}

/// A random term, its effects made orthonormal so that the search is well conditioned.
#[derive(Debug, Clone)]
pub(super) struct RandomTerm {
    pub levels: usize,
    /// For each of the user's effects, its weight on each orthonormal one.
    pub effects: Vec<Vec<f64>>,
    /// For each pair of effects (a, b ≤ a), the entry of each level.
    pub entries: Vec<Vec<usize>>,
}

/// What a variance parameter means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    /// ln(1 + mθ), θ being a variance over the residual's and m a level's weight.
    Variance,
    /// The regression of one effect of a term on an earlier one, negated.
    Dependence,
    /// The log ratio of a group's residual variance to the first group's.
    Residual,
}

/// A linear mixed model's structure.
#[derive(Debug, Clone)]
pub struct Equations {
    pub(super) columns: Vec<Unknown>,
    /// Each entry's row. The response's row is `columns.len()`.
    pub(super) rows: Vec<usize>,
    /// The last columns, if many of them have a value for most samples.
    pub(super) dense: Columns<f64>,
    /// For each entry of the others outside the response's row, the products of its two columns.
    pub(super) products: Vec<Sparse>,
    /// The place from which the entries form a dense triangle with the response's. It is beyond the
    /// response's if they do not.
    pub(super) triangle: usize,
    /// The entry that each step of the factorisation updates, before the triangle.
    pub(super) targets: Vec<u32>,
    /// The place of each fixed column.
    pub(super) fixed: Vec<usize>,
    pub(super) terms: Vec<RandomTerm>,
    /// Each sample's group of residual variance.
    pub(super) group_of: Vec<usize>,
    pub(super) groups: usize,
    pub(super) parameters: Vec<Parameter>,
}

fn sparse(values: impl IntoIterator<Item = f64>) -> Sparse {
    values.into_iter().enumerate().filter(|&(_, value)| value != 0.0).collect()
}

/// The last columns that are at least a quarter full, unless they are few.
fn dense_columns(columns: &[Unknown], samples: usize) -> Columns<f64> {
    let count = columns.iter().rev().take_while(|column| 4 * column.cells.len() >= samples).count();
    let spread = |column: &Unknown| {
        let mut values = vec![0.0; samples];
        column.cells.iter().for_each(|&(sample, value)| values[sample] = value);
        values
    };
    let taken = if count < FEWEST_COLUMNS { &[] } else { &columns[columns.len() - count..] };
    let values = Vec::from_iter(taken.iter().map(spread));
    Columns::new(samples, values.len(), |sample, column| values[column][sample])
}

impl Equations {
    /// The equations of a whole design.
    pub fn new(design: &Design) -> Result<Self> {
        let group_of =
            design.variance_groups.as_ref().map_or(vec![0; design.samples], |groups| groups.codes.clone());
        Self::build(&design.fixed, &design.random, group_of)
    }

    /// The equations of weighted least squares on these columns.
    pub fn fixed_only(columns: &[Vec<f64>], samples: usize) -> Result<Self> {
        Self::build(columns, &[], vec![0; samples])
    }

    /// The number of samples.
    pub fn samples(&self) -> usize {
        self.group_of.len()
    }

    /// The columns before the dense ones, and those.
    pub(super) fn sparse_and_dense(&self) -> (&[Unknown], &[Unknown]) {
        self.columns.split_at(self.columns.len() - self.dense.count())
    }

    /// The entry that joins a column, or the response, with the response.
    #[inline(always)]
    pub(super) fn response_entry(&self, place: usize) -> usize {
        self.columns.get(place).map_or(self.rows.len(), |column| column.entries.end) - 1
    }

    fn build(fixed: &[Vec<f64>], random: &[RandomEffect], group_of: Vec<usize>) -> Result<Self> {
        let samples = group_of.len();
        let groups = group_of.iter().max().map_or(1, |last| last + 1);
        let mut cells: Vec<Sparse> = Vec::new();
        let mut terms = Vec::new();
        let mut parameters = Vec::new();
        for term in random {
            let given: Vec<Vec<f64>> = term.effects.iter().map(|(_, values)| values.clone()).collect();
            let mut effects = Basis::spanning(&given).vectors;
            effects.iter_mut().flatten().for_each(|value| *value *= (samples as f64).sqrt());
            for level in 0..term.grouping.levels.len() {
                let inside = |effect: &Vec<f64>| {
                    (0..samples)
                        .filter(|&sample| term.grouping.codes[sample] == level)
                        .map(|sample| (sample, effect[sample]))
                        .collect()
                };
                cells.extend(effects.iter().map(inside));
            }
            let weights: Vec<_> = effects.iter().map(|effect| least_squares(&given, effect)).collect();
            let effects =
                (0..given.len()).map(|own| weights.iter().map(|weights| weights[own]).collect()).collect();
            terms.push(RandomTerm { levels: term.grouping.levels.len(), effects, entries: Vec::new() });
            for effect in 0..given.len() {
                parameters.push(Parameter::Variance);
                parameters.extend(vec![Parameter::Dependence; effect]);
            }
        }
        parameters.extend(vec![Parameter::Residual; groups - 1]);
        if parameters.len() > MOST_PARAMETERS {
            refuse!(
                "the design has {} variance parameters, and at most {MOST_PARAMETERS} can be fitted; simplify its random terms",
                parameters.len()
            );
        }
        let random_columns = cells.len();
        cells.extend(fixed.iter().map(|column| sparse(column.iter().copied())));

        let order = elimination_order(&cells, if random.len() > 1 { random_columns } else { 0 }, samples);
        let mut place = vec![0; order.len()];
        order.iter().enumerate().for_each(|(at, &column)| place[column] = at);
        let columns: Vec<_> = order
            .iter()
            .map(|&column| Unknown {
                cells: std::mem::take(&mut cells[column]),
                is_random: column < random_columns,
                entries: 0..0,
            })
            .collect();
        let fixed = place[random_columns..].to_vec();
        let mut equations = Self {
            dense: dense_columns(&columns, samples),
            triangle: columns.len() + 1,
            columns,
            rows: Vec::new(),
            products: Vec::new(),
            targets: Vec::new(),
            fixed,
            terms,
            group_of,
            groups,
            parameters,
        };
        equations.lay_out()?;

        let mut first = 0;
        for term in 0..equations.terms.len() {
            let (levels, size) = (equations.terms[term].levels, equations.terms[term].effects.len());
            let pairs = (0..size).flat_map(|a| (0..=a).map(move |b| (a, b)));
            let entry = |level: usize, (a, b): (usize, usize)| {
                equations.entry(place[first + level * size + a], place[first + level * size + b])
            };
            equations.terms[term].entries =
                pairs.map(|pair| (0..levels).map(|level| entry(level, pair)).collect()).collect();
            first += levels * size;
        }
        Ok(equations)
    }

    /// Finds the entries that are not zero before or during elimination, and lists the steps.
    fn lay_out(&mut self) -> Result<()> {
        let (response, sparse) = (self.columns.len(), self.sparse_and_dense().0.len());
        let mut by_sample: Vec<Vec<(usize, f64)>> = vec![Vec::new(); self.samples()];
        for (place, column) in self.columns.iter().enumerate() {
            column.cells.iter().for_each(|&(sample, value)| by_sample[sample].push((place, value)));
        }
        // Elimination spreads a sample's columns from the first of them to the rest.
        let mut below: Vec<BTreeSet<usize>> =
            (0..response).map(|place| BTreeSet::from([place, response])).collect();
        for row in by_sample.iter().filter(|row| !row.is_empty()) {
            below[row[0].0].extend(row.iter().map(|&(place, _)| place));
        }
        let mut steps: usize = by_sample.iter().map(|row| row.len().pow(2) / 2).sum();
        for place in 0..response {
            let mut rows: Vec<usize> = std::mem::take(&mut below[place]).into_iter().collect();
            let left = response - place;
            if place == sparse || left >= 2 * FEWEST_COLUMNS && 3 * rows.len() > 2 * left {
                self.triangle = self.triangle.min(place);
            }
            if place >= self.triangle {
                rows = (place..=response).collect();
            }
            steps += rows.len().pow(2) / 2;
            if steps > MOST_STEPS {
                refuse!(
                    "the design is too large: one locus would take more than {MOST_STEPS} steps; use fewer covariates or crossed levels"
                );
            }
            if let Some(parent) = below.get_mut(rows[1]).filter(|_| place < self.triangle) {
                parent.extend(&rows[1..]);
            }
            self.columns[place].entries = self.rows.len()..self.rows.len() + rows.len();
            self.rows.extend(rows);
        }
        self.rows.push(response);

        self.products = vec![Vec::new(); self.rows.len()];
        for (sample, row) in by_sample.iter().enumerate() {
            for (at, &(column, left)) in row.iter().enumerate().take_while(|(_, own)| own.0 < sparse) {
                for &(other, right) in &row[at..] {
                    let entry = self.entry(other, column);
                    self.products[entry].push((sample, left * right));
                }
            }
        }
        for column in self.columns.iter().take(self.triangle) {
            for upper in column.entries.start + 1..column.entries.end {
                let targets: Vec<u32> = (upper..column.entries.end)
                    .map(|lower| self.entry(self.rows[lower], self.rows[upper]) as u32)
                    .collect();
                self.targets.extend(targets);
            }
        }
        Ok(())
    }

    /// The entry that joins two columns.
    fn entry(&self, first: usize, second: usize) -> usize {
        self.columns.get(first.min(second)).map_or(self.rows.len() - 1, |column| {
            column.entries.start
                + self.rows[column.entries.clone()].partition_point(|&row| row < first.max(second))
        })
    }
}
