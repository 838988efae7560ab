//! Columns of the sheet that a strong component follows, and that the design leaves out.

use super::{Checks, SheetColumn};
use crate::design::Design;
use crate::numeric::distribution::ln_f_tail;
use crate::numeric::linear::{Basis, dot};
use crate::progress::Warning;
use crate::text::{quote, words};

/// So many components are looked at, if they hold this share of the variance.
const STRONG: (usize, f64) = (3, 0.1);
/// A column must explain this share of a component beyond the design,
const LEAST_EXPLAINED: f64 = 0.25;
/// with a p-value under this after Bonferroni's correction.
const LEVEL: f64 = 0.01;
/// A design or a column of more parameters than this is passed over.
const MOST_PARAMETERS: usize = 200;

impl SheetColumn {
    /// Its columns in a model of so many samples. Those with a gap have a mean of their own.
    fn regressors(&self, samples: usize) -> Vec<Vec<f64>> {
        match &self.numbers {
            Some(numbers) => vec![
                numbers.iter().map(|own| f64::from(own.is_nan())).collect(),
                numbers.iter().map(|&own| if own.is_nan() { 0.0 } else { own }).collect(),
            ],
            None => {
                let cells = self.cells(samples);
                let indicator =
                    |level: &str| cells.iter().map(|&own| f64::from(own == Some(level))).collect();
                self.levels.iter().map(|(level, _)| indicator(level)).collect()
            }
        }
    }
}

impl Checks {
    /// A warning about the column that best explains what the design leaves of a strong component.
    pub fn omitted_column(&self, columns: &[SheetColumn], design: &Design) -> Option<Warning> {
        let levels: usize = design.random.iter().map(|term| term.grouping.levels.len()).sum();
        let strong = || self.components.iter().take(STRONG.0).filter(|own| own.share >= STRONG.1);
        if design.fixed.len() + levels > MOST_PARAMETERS || strong().count() == 0 {
            return None;
        }
        let known = Basis::spanning(design.fixed.iter().cloned().chain(design.groupings().flatten()));
        let is_candidate = |column: &&SheetColumn| {
            column.is_informative() && (column.numbers.is_some() || column.levels.len() <= MOST_PARAMETERS)
        };
        let candidates: Vec<_> = columns.iter().filter(is_candidate).collect();
        let mut best = (libm::log(LEVEL / (candidates.len() * strong().count()).max(1) as f64), None);
        for column in candidates {
            let mut wider = known.clone();
            column.regressors(design.samples).iter().for_each(|own| _ = wider.extend(own));
            let (added, left) =
                ((wider.rank() - known.rank()) as f64, (design.samples - wider.rank()) as f64);
            for (index, component) in strong().enumerate().filter(|_| added * left > 0.0) {
                let [before, after] = [&known, &wider]
                    .map(|basis| basis.residual(&component.scores))
                    .map(|own| dot(&own, &own));
                let ln_p =
                    ln_f_tail((before - after).max(0.0) / added / (after.max(1e-12) / left), added, left);
                if before - after >= LEAST_EXPLAINED && ln_p < best.0 {
                    best = (ln_p, Some((column, index, component.share)));
                }
            }
        }
        let (column, index, share) = best.1?;
        let text = format!(
            "component {} of the samples, with {} of the variance, follows column {}, which the design leaves out; add it \
             to --design, unless it is itself an effect of what you test",
            index + 1,
            words::percent(share),
            quote(&column.name)
        );
        Some(Warning::new("omitted_column", text))
    }
}
