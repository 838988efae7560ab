//! The columns of a sheet as they stand, gaps and all, and how closely a component follows each.

use std::collections::HashMap;

use crate::design::{ColumnValues, Design};
use crate::input::Sheet;
use crate::numeric::distribution::ln_f_tail;
use crate::numeric::linear::dot;
use crate::text::number;

/// Whole numbers from here on are barcodes, and measure nothing.
const LEAST_BARCODE: f64 = 1e8;

/// A column in which samples differ.
#[derive(Debug, Clone)]
pub struct SheetColumn {
    /// Its name.
    pub name: String,
    /// Each distinct cell with its samples. A sample whose cell is missing is in none.
    pub levels: Vec<(String, Vec<usize>)>,
    /// Each sample's number or NaN, if the column measures something.
    pub numbers: Option<Vec<f64>>,
}

impl SheetColumn {
    fn new(name: &str, cells: &[&str]) -> Self {
        let mut levels: HashMap<&str, Vec<usize>> = HashMap::new();
        for (sample, cell) in
            cells.iter().enumerate().filter(|(_, cell)| !number::is_missing(cell.as_bytes()))
        {
            levels.entry(cell).or_default().push(sample);
        }
        let mut levels: Vec<_> =
            levels.into_iter().map(|(level, samples)| (level.to_owned(), samples)).collect();
        levels.sort_by_cached_key(|(level, _)| (level.to_lowercase(), level.clone()));
        let measure = |cell: &str| {
            number::parse(cell.as_bytes()).filter(|own| own.abs() < LEAST_BARCODE || own.fract().abs() > 0.0)
        };
        let measures = levels.len() > 2 && levels.iter().all(|(level, _)| measure(level).is_some());
        let numbers = measures.then(|| cells.iter().map(|cell| measure(cell).unwrap_or(f64::NAN)).collect());
        Self { name: name.into(), levels, numbers }
    }

    /// Every column of a sheet that has a name of its own.
    pub fn all(sheet: &Sheet) -> Vec<Self> {
        let named = sheet.columns().iter().filter(|name| !name.is_empty());
        named.filter_map(|name| Some(Self::new(name, &sheet.column(name).ok()?))).collect()
    }

    /// The variables of a design.
    pub fn of_design(design: &Design) -> Vec<Self> {
        design.variables().map(|(name, values)| Self::of_variable(name, values)).collect()
    }

    fn of_variable(name: String, values: &ColumnValues) -> Self {
        match values {
            ColumnValues::Numbers(numbers) => {
                Self { name, levels: Vec::new(), numbers: Some(numbers.clone()) }
            }
            ColumnValues::Levels(factor) => {
                let mut levels: Vec<_> =
                    factor.levels.iter().map(|level| (level.clone(), Vec::new())).collect();
                factor.codes.iter().enumerate().for_each(|(sample, &level)| levels[level].1.push(sample));
                Self { name, levels, numbers: None }
            }
        }
    }

    /// Whether it measures or groups the samples, unlike their names, their paths or a constant.
    pub fn is_informative(&self) -> bool {
        self.numbers.is_some() || self.levels.len() > 1 && self.levels.iter().any(|(_, own)| own.len() > 1)
    }

    /// Each of so many samples' cell.
    pub fn cells(&self, samples: usize) -> Vec<Option<&str>> {
        let mut cells = vec![None; samples];
        self.levels
            .iter()
            .for_each(|(level, own)| own.iter().for_each(|&sample| cells[sample] = Some(&**level)));
        cells
    }

    /// The adjusted R² of some scores on it, and the p-value of their F test.
    pub fn association(&self, scores: &[f64]) -> Option<(f64, f64)> {
        let centred = |values: &[f64], samples: &[usize]| {
            let mean = samples.iter().map(|&sample| values[sample]).sum::<f64>() / samples.len() as f64;
            samples.iter().map(|&sample| values[sample] - mean).collect::<Vec<_>>()
        };
        let squares = |values: Vec<f64>| dot(&values, &values);
        let (samples, share, parameters) = match &self.numbers {
            Some(numbers) => {
                let known: Vec<_> = (0..scores.len()).filter(|&sample| !numbers[sample].is_nan()).collect();
                let (x, y) = (centred(numbers, &known), centred(scores, &known));
                (known.len(), dot(&x, &y).powi(2) / squares(x) / squares(y), 2)
            }
            None => {
                let known: Vec<_> = self.levels.iter().flat_map(|(_, own)| own).copied().collect();
                let within: f64 = self.levels.iter().map(|(_, own)| squares(centred(scores, own))).sum();
                (known.len(), 1.0 - within / squares(centred(scores, &known)), self.levels.len())
            }
        };
        let (model, residual) = (parameters as f64 - 1.0, samples as f64 - parameters as f64);
        let f = (share / (1.0 - share).max(1e-15) * residual / model).max(0.0);
        let adjusted = (1.0 - (1.0 - share) * (model + residual) / residual).max(0.0);
        (model * residual > 0.0 && share.is_finite())
            .then(|| (adjusted, libm::exp(ln_f_tail(f, model, residual))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn associations_are_those_of_least_squares_on_the_known_cells() {
        let scores = [1.0, 2.0, 3.0, 9.0, 5.0, 6.0, 7.0];
        // Between the groups the sum of squares is 24, and within them 4: F = 24 on 1 and 4.
        let (share, p) =
            SheetColumn::new("", &["a", "a", "a", "NA", "b", "b", "b"]).association(&scores).unwrap();
        assert!((share - (1.0 - 4.0 / 28.0 * 5.0 / 4.0)).abs() < 1e-12 && (p - 0.008_049_893).abs() < 1e-8);
        let ages = SheetColumn::new("", &["10", "20", "30", "", "50", "60", "70"]);
        assert!(ages.association(&scores).unwrap().0 > 0.999_999);
        assert!(SheetColumn::new("", &["6042316035", "6042316165", "7668610110"]).numbers.is_none());
    }
}
