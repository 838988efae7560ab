//! Sorted loci as blocked gzip (BGZF), compressed piece by piece, and their tabix or CSI index.

use std::io::{self, Write};

use noodles_bgzf::VirtualPosition;
use noodles_bgzf::io::writer::{Builder, CompressionLevel};
use noodles_core::Position;
use noodles_csi::binning_index::Indexer;
use noodles_csi::binning_index::index::Header;
use noodles_csi::binning_index::index::reference_sequence::bin::Chunk;
use noodles_csi::binning_index::index::reference_sequence::index::{BinnedIndex, LinearIndex};

/// A tabix index reaches this position. Beyond it only CSI will do.
const TABIX_REACH: i64 = 1 << 29;

/// Compresses lines into blocks. Its `into_inner` leaves out the empty block that ends a file, so
/// pieces from several threads can be joined.
pub fn compressor() -> noodles_bgzf::io::Writer<Vec<u8>> {
    let level = CompressionLevel::new(2).unwrap_or_default();
    Builder::default().set_compression_level(level).build_from_writer(Vec::new())
}

/// A locus, and where its line starts among the blocks of its piece.
pub struct IndexedLine {
    pub contig: usize,
    pub position: u32,
    pub start: VirtualPosition,
}

/// The index of a table whose columns begin with contig and position, under one header line.
pub enum TextIndex {
    Tabix(Indexer<LinearIndex>),
    Csi(Indexer<BinnedIndex>),
}

impl TextIndex {
    pub fn new(names: impl Iterator<Item = String>, greatest_position: i64) -> Self {
        let header = Header::builder()
            .set_reference_sequence_name_index(0)
            .set_start_position_index(1)
            .set_end_position_index(None)
            .set_line_skip_count(1)
            .set_reference_sequence_names(names.map(Into::into).collect())
            .build();
        // Bins of 2¹⁴ bases under six levels reach 2³².
        match Indexer::new(14, 6).filter(|_| greatest_position > TABIX_REACH) {
            Some(indexer) => Self::Csi(indexer.set_header(header)),
            None => Self::Tabix(Indexer::default().set_header(header)),
        }
    }

    /// What follows the table's name in the index's.
    pub fn extension(&self) -> &'static str {
        match self {
            Self::Tabix(_) => "tbi",
            Self::Csi(_) => "csi",
        }
    }

    /// Adds the lines of the next piece, which has `length` bytes from `offset` in the file.
    pub fn add(&mut self, lines: &[IndexedLine], offset: u64, length: u64) -> io::Result<()> {
        let in_file = |within: u64| VirtualPosition::from((offset << 16) + within);
        let ends = lines.iter().skip(1).map(|line| line.start.into()).chain([length << 16]);
        lines.iter().zip(ends).try_for_each(|(line, end)| {
            let position = Position::new(line.position as usize).unwrap_or(Position::MIN);
            let locus = Some((line.contig, position, position, true));
            let chunk = Chunk::new(in_file(line.start.into()), in_file(end));
            match self {
                Self::Tabix(indexer) => indexer.add_record(locus, chunk),
                Self::Csi(indexer) => indexer.add_record(locus, chunk),
            }
            .map_err(io::Error::other)
        })
    }

    pub fn write(self, contigs: usize, out: impl Write) -> io::Result<()> {
        match self {
            Self::Tabix(indexer) => {
                let mut writer = noodles_tabix::io::Writer::new(out);
                writer.write_index(&indexer.build(contigs))?;
                writer.try_finish()
            }
            Self::Csi(indexer) => {
                let mut writer = noodles_csi::io::Writer::new(out);
                writer.write_index(&indexer.build(contigs))?;
                writer.get_mut().try_finish()
            }
        }
    }
}
