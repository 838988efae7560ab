//! One sample against one.

use super::formula::Formula;
use super::{ColumnValues, Contrast, Design};
use crate::error::{Result, refuse};

/// What a refusal for want of replicates offers.
pub(super) const REMEDY: &str = "To compare just two samples by their reads, add --no-replicates";

/// Refuses any design but one factor in two samples.
pub(super) fn check(formula: &Formula, values: &[ColumnValues], samples: usize) -> Result<()> {
    if samples != 2 {
        refuse!(
            "--no-replicates compares one sample with one, but there are {samples}; choose two with --keep or --drop, \
             or leave the option out to use the replicates"
        );
    }
    if !matches!(values, [ColumnValues::Levels(_)]) || !formula.random.is_empty() {
        refuse!(
            "--no-replicates needs a design of one column that tells the two samples apart, such as '~ group'"
        );
    }
    Ok(())
}

impl Design {
    /// The design and a contrast of it, with each sample so many times in a row.
    pub(crate) fn with_copies(&self, contrast: &Contrast, copies: usize) -> (Self, Contrast) {
        fn repeat<T: Copy>(values: &mut Vec<T>, copies: usize) {
            *values = values.iter().flat_map(|&value| std::iter::repeat_n(value, copies)).collect();
        }
        let (mut design, mut contrast) = (self.clone(), contrast.clone());
        design.samples *= copies;
        design.fixed.iter_mut().for_each(|column| repeat(column, copies));
        for values in &mut design.values {
            match values {
                ColumnValues::Levels(factor) => repeat(&mut factor.codes, copies),
                ColumnValues::Numbers(numbers) => repeat(numbers, copies),
            }
        }
        for group in &mut contrast.groups {
            group.samples =
                group.samples.iter().flat_map(|sample| sample * copies..(sample + 1) * copies).collect();
        }
        (design, contrast)
    }
}
