//! Arrow columns of any type of number, as doubles.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type, UInt16Type, UInt32Type};
use arrow_array::{Array, Float64Array};
use arrow_schema::{ArrowError, DataType};

/// The usual types are converted here, because arrow's casts are built without optimisation.
pub fn doubles(column: &dyn Array) -> Result<Float64Array, ArrowError> {
    Ok(match column.data_type() {
        DataType::Float32 => column.as_primitive::<Float32Type>().unary(f64::from),
        DataType::UInt16 => column.as_primitive::<UInt16Type>().unary(f64::from),
        DataType::UInt32 => column.as_primitive::<UInt32Type>().unary(f64::from),
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(f64::from),
        DataType::Int64 => column.as_primitive::<Int64Type>().unary(|value| value as f64),
        _ => arrow_cast::cast(column, &DataType::Float64)?.as_primitive::<Float64Type>().clone(),
    })
}
