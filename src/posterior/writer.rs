//! Writes one Parquet file of the archive.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_buffer::ToByteSlice;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding as Packing, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, FloatType, Int32Type};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{
    SerializedFileWriter, SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite,
};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::ColumnDescPtr;

use super::archive::{Encoding, Layout};
use super::draws::{Draws, Margins, among};
use super::sampler::Recipe;
use super::tile::tile_path;
use super::tree::RESIDUALS;
use crate::disk::parquet::to_io;
use crate::disk::sealed::SealedWriter;
use crate::error::{AtPath, Result};

/// The bytes of draws in a page: few, since a reader decompresses whole pages to get a region.
const PAGE: usize = 1 << 16;

type RowGroup<'a> = SerializedRowGroupWriter<'a, SealedWriter>;

pub(super) struct TileWriter<'a> {
    layout: &'a Layout,
    recipe: &'a Recipe,
    path: PathBuf,
    file: SerializedFileWriter<SealedWriter>,
    compressor: zstd::bulk::Compressor<'static>,
}

impl Margins {
    fn columns(&self) -> [(&'static str, &[f32]); 4] {
        [("mean", &self.mean), ("sd", &self.sd), ("midpoint", &self.midpoint), ("offset", &self.offset)]
    }
}

impl Recipe {
    fn columns(&self) -> impl Iterator<Item = (&'static str, &Vec<f32>)> {
        let all = [
            ("spread", &self.spread),
            ("gain", &self.gain),
            ("inclusion", &self.inclusion),
            ("centre", &self.centre),
            ("estimate", &self.estimate),
            ("error", &self.error),
        ];
        all.into_iter().filter(|(_, values)| !values.is_empty())
    }
}

impl<'a> TileWriter<'a> {
    pub fn create(layout: &'a Layout, folder: &Path, tile: usize, recipe: &'a Recipe) -> Result<Self> {
        let float = |name: &str| format!("required float {name};");
        let (path, draws) = (tile_path(folder, tile), layout.sampling.draws);
        let last = match layout.encoding {
            Encoding::Auto | Encoding::Bytes => format!(
                "required group outliers (LIST) {{ repeated group list {{ required float element; }} }} \
                 required fixed_len_byte_array({draws}) codes;"
            ),
            Encoding::Lossless => format!("required fixed_len_byte_array({}) exact;", 4 * draws),
            Encoding::Compact => {
                let floats: String = recipe.columns().map(|(name, _)| float(name)).collect();
                let residuals = (!recipe.residuals.is_empty())
                    .then(|| format!("required fixed_len_byte_array({RESIDUALS}) residuals;"));
                format!("required int32 tail (UINT_8); {floats} {}", residuals.unwrap_or_default())
            }
        };
        let floats = Margins::default().columns().map(|(name, _)| float(name)).concat();
        let schema = format!(
            "message posterior {{ required binary chrom (STRING); required int32 pos (UINT_32); {floats} {last} }}"
        );
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .set_column_dictionary_enabled("chrom".into(), true)
            .set_column_dictionary_enabled("tail".into(), true)
            .set_column_encoding("pos".into(), Packing::DELTA_BINARY_PACKED)
            .set_column_statistics_enabled("chrom".into(), EnabledStatistics::Chunk)
            .set_column_statistics_enabled("pos".into(), EnabledStatistics::Chunk);
        let sink = SealedWriter::create(&path, layout.origin)?;
        let file = parse_message_type(&schema).and_then(|schema| {
            SerializedFileWriter::new(sink, Arc::new(schema), Arc::new(properties.build()))
        });
        let (file, compressor) = (file.map_err(to_io).at(&path)?, zstd::bulk::Compressor::new(1).at(&path)?);
        Ok(Self { layout, recipe, path, file, compressor })
    }

    /// Writes these loci as a row group.
    pub fn write(&mut self, loci: Range<usize>, margins: &Margins, draws: &Draws) -> Result<()> {
        self.write_group(loci, margins, draws).map_err(to_io).at(&self.path)
    }

    fn write_group(&mut self, loci: Range<usize>, margins: &Margins, draws: &Draws) -> ParquetResult<()> {
        let genome = &self.layout.genome;
        let last = self.file.schema_descr().column(self.file.schema_descr().num_columns() - 1);
        let mut group = self.file.next_row_group()?;
        let chroms = genome.pieces(loci.clone()).flat_map(|piece| {
            std::iter::repeat_n(ByteArray::from(genome.names[piece.contig].as_str()), piece.loci.len())
        });
        column::<ByteArrayType>(&mut group, &chroms.collect::<Vec<_>>(), None)?;
        column::<Int32Type>(
            &mut group,
            &margins.positions.iter().map(|position| position.cast_signed()).collect::<Vec<_>>(),
            None,
        )?;
        margins.columns().iter().try_for_each(|(_, values)| column::<FloatType>(&mut group, values, None))?;
        match draws {
            _ if self.layout.encoding == Encoding::Compact => {
                let rows = loci.start - self.recipe.start..loci.end - self.recipe.start;
                column::<Int32Type>(
                    &mut group,
                    &self.recipe.tail[rows.clone()].iter().map(|&tail| tail.into()).collect::<Vec<_>>(),
                    None,
                )?;
                self.recipe.columns().try_for_each(|(_, values)| {
                    column::<FloatType>(&mut group, &values[rows.clone()], None)
                })?;
                if let Some(residuals) = self.recipe.residuals.get(rows) {
                    pages(&mut group, last, residuals.as_flattened().to_byte_slice(), &mut self.compressor)?;
                }
            }
            Draws::Exact(values) => pages(&mut group, last, values.to_byte_slice(), &mut self.compressor)?,
            Draws::Codes { codes, outliers } => {
                let (count, mut levels) = (self.layout.sampling.draws, [Vec::new(), Vec::new()]);
                for own in (0..loci.len()).map(|row| among(outliers, &(row * count..(row + 1) * count)).len())
                {
                    levels[0].extend(std::iter::repeat_n(i16::from(own > 0), own.max(1)));
                    levels[1].extend((0..own.max(1)).map(|place| i16::from(place > 0)));
                }
                column::<FloatType>(
                    &mut group,
                    &outliers.iter().map(|&(_, value)| value).collect::<Vec<_>>(),
                    Some(&levels),
                )?;
                pages(&mut group, last, codes.to_byte_slice(), &mut self.compressor)?;
            }
        }
        group.close().map(drop)
    }

    pub fn finish(self) -> Result<()> {
        self.file.into_inner().map_err(to_io).at(&self.path)?.commit()
    }
}

/// Writes the next column. A list has definition and repetition `levels`.
fn column<T: DataType>(
    group: &mut RowGroup,
    values: &[T::T],
    levels: Option<&[Vec<i16>; 2]>,
) -> ParquetResult<()> {
    let mut writer = group.next_column()?.ok_or_else(|| ParquetError::General("too many columns".into()))?;
    writer.typed::<T>().write_batch(
        values,
        levels.map(|levels| &levels[0][..]),
        levels.map(|levels| &levels[1][..]),
    )?;
    writer.close()
}

/// Writes the last column, of draws or residuals. They already lie as a plain page does, so compressing them where they are
/// saves the three copies that a column writer would make.
fn pages(
    group: &mut RowGroup,
    column: ColumnDescPtr,
    bytes: &[u8],
    compressor: &mut zstd::bulk::Compressor,
) -> ParquetResult<()> {
    let width = column.type_length() as usize;
    let mut sink = TrackedWrite::new(Vec::with_capacity(bytes.len()));
    let mut uncompressed = 0;
    for page in bytes.chunks((PAGE / width).max(1) * width) {
        let plain = Page::DataPage {
            buf: compressor.compress(page)?.into(),
            num_values: (page.len() / width) as u32,
            encoding: Packing::PLAIN,
            def_level_encoding: Packing::RLE,
            rep_level_encoding: Packing::RLE,
            statistics: None,
        };
        uncompressed += SerializedPageWriter::new(&mut sink)
            .write_page(CompressedPage::new(plain, page.len()))?
            .uncompressed_size;
    }
    let (chunk, rows) = (Bytes::from(sink.into_inner()?), bytes.len() / width);
    let metadata = ColumnChunkMetaData::builder(column)
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_encodings(vec![Packing::PLAIN])
        .set_num_values(rows as i64)
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size(uncompressed as i64)
        .set_data_page_offset(0)
        .build()?;
    let (bytes_written, rows_written) = (chunk.len() as u64, rows as u64);
    group.append_column(
        &chunk,
        ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        },
    )
}
