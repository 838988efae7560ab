//! The working files in `tiles/`: named columns of any lengths, as one sealed row of Arrow IPC lists.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt8Type, UInt16Type, UInt32Type, UInt64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, ListArray, PrimitiveArray, RecordBatch};
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer};
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Field};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::disk::files;
use crate::disk::sealed::{SealedFile, SealedWriter};
use crate::error::{AtPath, Error, Result};

/// A number that a column can hold.
pub(crate) trait Element: ArrowNativeType {
    type Arrow: ArrowPrimitiveType<Native = Self>;
}

macro_rules! elements {
    ($($native:ty => $arrow:ty),*) => { $(impl Element for $native { type Arrow = $arrow; })* };
}
elements!(u8 => UInt8Type, u16 => UInt16Type, u32 => UInt32Type, u64 => UInt64Type, f32 => Float32Type);

#[derive(Default)]
pub(crate) struct ArraysWriter(Vec<(String, ArrayRef)>);

impl ArraysWriter {
    pub fn add<T: Element>(&mut self, name: impl Into<String>, values: Vec<T>) -> &mut Self {
        let (field, offsets) =
            (Field::new_list_field(T::Arrow::DATA_TYPE, false), OffsetBuffer::from_lengths([values.len()]));
        let values = PrimitiveArray::<T::Arrow>::new(values.into(), None);
        self.0
            .push((name.into(), Arc::new(ListArray::new(Arc::new(field), offsets, Arc::new(values), None))));
        self
    }

    /// Adds a column of JSON text.
    pub fn add_json(&mut self, name: &str, value: &impl Serialize) -> &mut Self {
        self.add(name, serde_json::to_vec(value).unwrap_or_default())
    }

    /// Adds those of a file's columns that are `wanted`.
    pub fn copy(&mut self, from: &Arrays, wanted: impl Fn(&str) -> bool) -> &mut Self {
        for (name, column) in from.names().zip(from.batch.columns()).filter(|(name, _)| wanted(name)) {
            let Some(values) = column.as_list_opt::<i32>().map(ListArray::values) else { continue };
            macro_rules! copy_as {
                ($($native:ty),*) => { $(if let Some(values) = values.as_primitive_opt::<<$native as Element>::Arrow>() {
                    self.add::<$native>(name, values.values().to_vec());
                })* };
            }
            copy_as!(u8, u16, u32, u64, f32);
        }
        self
    }

    /// A checksum of the columns' values, in the order of their names.
    pub fn checksum(&self) -> u64 {
        let columns: BTreeMap<_, _> =
            self.0.iter().map(|(name, list)| (name, list.as_list::<i32>())).collect();
        let values = columns.values().map(|list| list.values().to_data());
        values.fold(0, |sum, values| files::keyed_checksum(&values.buffers()[0], sum))
    }

    pub fn save(&mut self, path: &Path, origin: u64) -> Result<()> {
        let mut file = SealedWriter::create(path, origin)?;
        let written = RecordBatch::try_from_iter(self.0.drain(..)).and_then(|batch| {
            let mut writer = StreamWriter::try_new(&mut file, &batch.schema())?;
            writer.write(&batch)?;
            writer.finish()
        });
        written
            .map_err(|error| {
                if let ArrowError::IoError(_, source) = error { source } else { io::Error::other(error) }
            })
            .at(path)?;
        file.commit()
    }
}

/// A mapped and checked working file.
pub(crate) struct Arrays {
    path: PathBuf,
    batch: RecordBatch,
}

impl Arrays {
    pub fn open(path: &Path, origin: u64) -> Result<Self> {
        let file = SealedFile::open(path, origin)?;
        let batch = StreamDecoder::new().decode(&mut Buffer::from(file.read(0..file.length())?));
        let batch = batch
            .map_err(|error| Error::damaged(path, error))?
            .ok_or_else(|| Error::damaged(path, "it is empty"))?;
        Ok(Self { path: path.into(), batch })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.batch.schema_ref().fields().iter().map(|field| field.name().as_str())
    }

    pub fn get<T: Element>(&self, name: &str) -> Result<&[T]> {
        let column = self
            .batch
            .column_by_name(name)
            .and_then(|list| list.as_list_opt::<i32>()?.values().as_primitive_opt::<T::Arrow>());
        column
            .map(|column| &column.values()[..])
            .ok_or_else(|| Error::damaged(&self.path, format!("it has no column {name}")))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(self.get(name)?).map_err(|error| Error::damaged(&self.path, error))
    }
}
