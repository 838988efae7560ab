//! The columns of a table of results, gathered one by one.

use std::io;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float32Array, Float64Array, RecordBatch, StringArray};

/// Columns of one length, in order.
#[derive(Debug, Clone, Default)]
pub struct NamedColumns(Vec<(String, ArrayRef, bool)>);

impl From<&RecordBatch> for NamedColumns {
    fn from(batch: &RecordBatch) -> Self {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        Self(
            columns
                .map(|(field, column)| (field.name().clone(), column.clone(), field.is_nullable()))
                .collect(),
        )
    }
}

impl NamedColumns {
    /// Starts with the places of loci, and their probes if they have any.
    pub fn of_loci<P: AsRef<str>>(
        chroms: Vec<&str>,
        positions: impl Array + 'static,
        probes: Option<Vec<P>>,
    ) -> Self {
        let places =
            Self::default().with("chrom", StringArray::from_iter_values(chroms)).with("pos", positions);
        match probes {
            Some(probes) => places.with("probe", StringArray::from_iter_values(probes)),
            None => places,
        }
    }

    /// Adds a column in which no cell is null.
    pub fn with(mut self, name: impl Into<String>, column: impl Array + 'static) -> Self {
        self.0.push((name.into(), Arc::new(column), false));
        self
    }

    /// Adds a column whose cells may be null.
    pub fn with_gaps(mut self, name: &str, column: impl Array + 'static) -> Self {
        self.0.push((name.into(), Arc::new(column), true));
        self
    }

    /// Adds a column in single precision.
    pub fn singles(self, name: impl Into<String>, values: impl Into<Vec<f32>>) -> Self {
        self.with(name, Float32Array::from(values.into()))
    }

    /// Adds a column in double precision.
    pub fn doubles(self, name: &str, values: Vec<f64>) -> Self {
        self.with(name, Float64Array::from(values))
    }

    /// Adds a column with the same text in every row, if there is such a text.
    pub fn repeating(self, name: &str, text: Option<&str>) -> Self {
        let (Some(text), Some(rows)) = (text, self.0.first().map(|own| own.1.len())) else { return self };
        self.with(name, StringArray::from_iter_values(std::iter::repeat_n(text, rows)))
    }

    /// Leaves out the columns of these names.
    pub fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|(name, ..)| !names.contains(&&**name));
        self
    }

    /// Moves a column to the end, if there is one of this name.
    pub fn ending_with(mut self, name: &str) -> Self {
        self.0.sort_by_key(|own| own.0 == name);
        self
    }

    /// The table.
    pub fn batch(self) -> io::Result<RecordBatch> {
        RecordBatch::try_from_iter_with_nullable(self.0).map_err(io::Error::other)
    }
}
