//! One row of a matrix, whether text or columnar.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::text::row::Row;

pub trait MatrixRow {
    /// Its line, or its row in a columnar file.
    fn line(&self) -> u64;
    fn bytes(&self, column: usize) -> Cow<'_, [u8]>;
    fn number(&self, column: usize) -> Result<f64>;
    fn integer(&self, column: usize) -> Result<u32>;
    fn bad_cell(&self, column: usize, problem: &str) -> Error;

    /// The numbers in these columns. In a loop of their own, no branch waits for a division.
    #[inline(never)]
    fn numbers(&self, columns: &[usize], numbers: &mut [f64]) -> Result<()> {
        for (number, &column) in numbers.iter_mut().zip(columns) {
            *number = self.number(column)?;
        }
        Ok(())
    }
}

impl MatrixRow for Row<'_> {
    fn line(&self) -> u64 {
        Row::line(self)
    }

    #[inline(always)]
    fn bytes(&self, column: usize) -> Cow<'_, [u8]> {
        Row::bytes(self, column).into()
    }

    #[inline(always)]
    fn number(&self, column: usize) -> Result<f64> {
        Row::number(self, column)
    }

    #[inline(always)]
    fn integer(&self, column: usize) -> Result<u32> {
        Row::integer(self, column)
    }

    fn bad_cell(&self, column: usize, problem: &str) -> Error {
        Row::bad_cell(self, column, problem)
    }
}
