//! Covariates that a run estimates from the data and adds to the user's formula.

use super::formula::{Formula, Function, Variable};
use super::variable::find;
use super::{Contrast, Design, DesignData, DesignSettings};
use crate::error::Result;
use crate::numeric::linear::{Basis, dot};

impl Formula {
    /// Gives each of these columns a main effect, if it has none.
    pub(super) fn adjusted_for(mut self, columns: &[String]) -> Self {
        for column in columns {
            let names: Vec<_> = self.variables.iter().map(|own| &own.name).collect();
            let variable = find(&names, column).unwrap_or(names.len());
            if variable == names.len() {
                self.variables.push(Variable {
                    name: column.clone(),
                    column: column.clone(),
                    function: Function::None,
                });
            }
            self.fixed.extend((!self.fixed.contains(&vec![variable])).then(|| vec![variable]));
        }
        self.fixed.sort_by_key(Vec::len);
        self
    }
}

impl DesignSettings {
    /// The columns of the sheet that these settings name.
    pub(crate) fn columns(&self) -> Result<Vec<String>> {
        let of_variable = |variable: Variable| match &variable.function {
            Function::Computed(inner) | Function::Curve(inner, ..) => {
                inner.columns().iter().map(ToString::to_string).collect()
            }
            _ => vec![variable.column],
        };
        let variables = Formula::parse(&self.design)?.variables;
        Ok(variables.into_iter().flat_map(of_variable).chain(self.variance_by.clone()).collect())
    }
}

impl DesignData {
    /// The same without so many last added columns, which the formula does not name.
    pub(crate) fn without_last(&self, count: usize) -> Self {
        let mut data = self.clone();
        data.values.truncate(self.values.len() - count);
        data.added.truncate(self.added.len() - count);
        data
    }
}

impl Design {
    /// For each random term, an indicator of each of its levels.
    pub(crate) fn groupings(&self) -> impl Iterator<Item = Vec<Vec<f64>>> {
        self.random.iter().map(|term| {
            let indicator =
                |level| term.grouping.codes.iter().map(|&code| f64::from(code == level)).collect();
            (0..term.grouping.levels.len()).map(indicator).collect()
        })
    }

    /// The columns that none of these contrasts tests; those with the groupings within which the tested ones all
    /// vary; and the tested ones.
    pub(crate) fn protecting(&self, contrasts: &[Contrast]) -> [Vec<Vec<f64>>; 3] {
        let directions = Basis::spanning(contrasts.iter().flat_map(|contrast| &contrast.directions));
        let (others, tested) = self.split_along(&directions.vectors);
        let mut grouped = others.clone();
        for levels in self.groupings() {
            let wider = Basis::spanning(grouped.iter().chain(&levels));
            let whole = Basis::spanning(wider.vectors.iter().chain(&tested));
            if whole.rank() == wider.rank() + tested.len() && whole.rank() < self.samples {
                grouped = wider.vectors;
            }
        }
        [others, grouped, tested]
    }

    /// The share of each of some variables that the tested term explains, both freed of the other terms.
    pub(crate) fn followed_shares(&self, contrast: &Contrast, variables: &[Vec<f64>]) -> Vec<f64> {
        let [others, tested] = <[_; 2]>::from(self.split(contrast)).map(Basis::spanning);
        let share = |variable: &Vec<f64>| {
            let own = others.residual(variable);
            tested.vectors.iter().map(|axis| dot(axis, &own).powi(2)).sum::<f64>()
                / dot(&own, &own).max(1e-300)
        };
        variables.iter().map(share).collect()
    }
}
