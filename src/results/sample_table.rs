//! The sample checks as a table: `samples.tsv`, and the report's.

use std::io;

use arrow_array::{RecordBatch, StringArray};

use super::columns::NamedColumns;
use crate::samples::{Checks, Profile, SheetColumn};
use crate::store::Kind;

/// The components that are shown.
pub const COMPONENTS: usize = 5;

/// The checks of some samples, with what the sheet and the warnings say of them.
#[derive(Debug)]
pub struct SampleTable<'a> {
    /// The checks.
    pub checks: &'a Checks,
    /// The samples' names.
    pub names: &'a [String],
    /// The columns of the sheet that may be shown.
    pub columns: Vec<SheetColumn>,
    /// Each sample's distance from the rest of its group.
    pub distances: Vec<f64>,
    /// The kinds of the warnings that name each.
    pub flags: Vec<Vec<String>>,
}

impl SampleTable<'_> {
    /// A row for each sample.
    pub fn batch(&self) -> io::Result<RecordBatch> {
        let measure = |measure: fn(&Profile) -> f64| self.checks.profiles.iter().map(measure).collect();
        let mut table = NamedColumns::default()
            .with("sample", StringArray::from_iter_values(self.names))
            .doubles("covered", measure(|own| own.covered));
        if self.checks.kind == Kind::Counts {
            table = table.doubles("depth", measure(|own| own.depth));
        }
        table = table.doubles("mean", measure(|own| own.mean)).doubles("distance", self.distances.clone());
        for (component, number) in self.checks.components.iter().zip(1..=COMPONENTS) {
            table = table.doubles(&format!("pc{number}"), component.scores.clone());
        }
        if let Some(sexes) = &self.checks.sexes {
            if let Some(column) = SheetColumn::of_sexes(&self.columns) {
                table = table.with_gaps("sex_in_sheet", StringArray::from(column.cells(self.names.len())));
            }
            table = table
                .with_gaps("sex_inferred", StringArray::from(sexes.inferred.clone()))
                .doubles("x_unmethylated", sexes.x_unmethylated.clone())
                .doubles("y_coverage", sexes.y_coverage.clone());
        }
        let flags = self.flags.iter().map(|flags| (!flags.is_empty()).then(|| flags.join(", ")));
        table.with_gaps("flags", StringArray::from_iter(flags)).batch()
    }
}
