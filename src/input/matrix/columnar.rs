//! Matrices in Parquet and Arrow files.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch, RecordBatchReader, StringArray};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::MatrixRow;
use crate::disk::numbers::doubles;
use crate::error::{AtPath, Error, Result};
use crate::text::number;
use crate::text::quote;
use crate::text::table::Header;

/// About how many cells are handed out at a time.
const SLICE_CELLS: usize = 1 << 20;

/// Hands out a file's rows a slice at a time.
pub struct Columnar {
    path: PathBuf,
    reader: Box<dyn RecordBatchReader + Send>,
    /// What is left of the last batch, which its writer may have made very large.
    rest: Option<RecordBatch>,
    rows: u64,
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> Error {
    let remedy = "it must be complete, and Parquet may be compressed only with Snappy, zstd or gzip";
    Error::input(path, format!("the table cannot be read ({error}); {remedy}"))
}

impl Columnar {
    /// Opens the file, unless it starts as neither Parquet nor Arrow does.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let mut magic = Vec::new();
        File::open(path).and_then(|file| file.take(6).read_to_end(&mut magic)).at(path)?;
        let file = File::open(path).at(path)?;
        let reader: Box<dyn RecordBatchReader + Send> = match magic[..] {
            [b'P', b'A', b'R', b'1', ..=0x1f, _] => {
                let reader = ParquetRecordBatchReaderBuilder::try_new(file).and_then(|builder| {
                    let rows = SLICE_CELLS / builder.schema().fields().len().max(1);
                    builder.with_batch_size(rows.max(1)).build()
                });
                Box::new(reader.map_err(|error| unreadable(path, error))?)
            }
            [b'A', b'R', b'R', b'O', b'W', b'1'] => Box::new(
                FileReader::try_new(BufReader::new(file), None).map_err(|error| unreadable(path, error))?,
            ),
            [0xff, 0xff, 0xff, 0xff, ..] => Box::new(
                StreamReader::try_new(BufReader::new(file), None).map_err(|error| unreadable(path, error))?,
            ),
            _ => return Ok(None),
        };
        Ok(Some(Self { path: path.into(), reader, rest: None, rows: 0 }))
    }

    pub fn header(&self) -> Header {
        Header {
            names: self.reader.schema().fields().iter().map(|field| field.name().clone()).collect(),
            line: 0,
        }
    }

    pub fn next_slice(&mut self) -> Result<Option<Slice>> {
        let Some(batch) = self.rest.take().map(Ok).or_else(|| self.reader.next()) else { return Ok(None) };
        let batch = batch.map_err(|error| unreadable(&self.path, error))?;
        let rows = batch.num_rows().min(1 + SLICE_CELLS / batch.num_columns().max(1));
        self.rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        self.rows += rows as u64;
        Ok(Some(Slice {
            path: self.path.clone(),
            batch: batch.slice(0, rows),
            rows_before: self.rows - rows as u64,
        }))
    }
}

pub struct Slice {
    path: PathBuf,
    batch: RecordBatch,
    rows_before: u64,
}

enum TypedArray {
    Numbers(Float64Array),
    Text(StringArray),
    /// Lists and the like, which matter only if they are read.
    Other,
}

impl TypedArray {
    fn new(array: &ArrayRef) -> Self {
        if array.data_type().is_numeric() {
            doubles(array).map(Self::Numbers)
        } else {
            arrow_cast::cast(array, &DataType::Utf8).map(|cast| Self::Text(cast.as_string().clone()))
        }
        .unwrap_or(Self::Other)
    }
}

impl Slice {
    /// Passes each row until `take` returns false, and tells whether it never did.
    pub fn each_row(&self, mut take: impl FnMut(&SliceRow) -> Result<bool>) -> Result<bool> {
        let columns: Vec<TypedArray> = self.batch.columns().iter().map(TypedArray::new).collect();
        for row in 0..self.batch.num_rows() {
            if !take(&SliceRow { slice: self, columns: &columns, row })? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub struct SliceRow<'a> {
    slice: &'a Slice,
    columns: &'a [TypedArray],
    row: usize,
}

impl MatrixRow for SliceRow<'_> {
    fn line(&self) -> u64 {
        self.slice.rows_before + self.row as u64 + 1
    }

    fn bytes(&self, column: usize) -> Cow<'_, [u8]> {
        match &self.columns[column] {
            TypedArray::Numbers(array) if array.is_valid(self.row) => {
                array.value(self.row).to_string().into_bytes().into()
            }
            TypedArray::Text(array) if array.is_valid(self.row) => {
                array.value(self.row).trim().lines().next().unwrap_or_default().as_bytes().into()
            }
            TypedArray::Other => b"(nested)".into(),
            _ => b"".into(),
        }
    }

    #[inline]
    fn number(&self, column: usize) -> Result<f64> {
        if let TypedArray::Numbers(array) = &self.columns[column] {
            return Ok(if array.is_valid(self.row) { array.value(self.row) } else { f64::NAN });
        }
        number::parse_or_missing(&self.bytes(column)).map_err(|problem| self.bad_cell(column, problem))
    }

    fn integer(&self, column: usize) -> Result<u32> {
        number::to_whole(self.number(column)?).map_err(|problem| self.bad_cell(column, problem))
    }

    fn bad_cell(&self, column: usize, problem: &str) -> Error {
        let cell = quote(&String::from_utf8_lossy(&self.bytes(column)));
        let name = quote(self.slice.batch.schema_ref().field(column).name());
        Error::input(&self.slice.path, format!("{cell} in row {} of column {name} {problem}", self.line()))
    }
}
