//! Blocked gzip (SAM specification, section 4.1), and the tabix and CSI indexes of sorted loci in it.

use std::io::{self, Write};
use std::ops::Range;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use crate::input::text::BGZF_END;

/// The text in a block, which leaves room for text that does not compress.
const BLOCK: usize = 0xff00;
/// The finest bins of an index hold 2¹⁴ bases.
const BIN_SHIFT: u32 = 14;
/// A tabix index reaches this position. Beyond it only CSI will do.
pub const TABIX_REACH: i64 = 1 << 29;

/// Text in compressed blocks, without the empty one that ends a file.
#[derive(Debug)]
pub struct Blocks {
    /// The blocks.
    pub bytes: Vec<u8>,
    /// Where each begins.
    starts: Vec<usize>,
    text_length: usize,
}

impl Blocks {
    pub fn compress(text: &[u8]) -> io::Result<Self> {
        let (mut bytes, mut starts) = (Vec::new(), Vec::new());
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(2));
        for block in text.chunks(BLOCK) {
            encoder.write_all(block)?;
            let (deflated, mut crc) = (encoder.reset(Vec::new())?, Crc::new());
            crc.update(block);
            starts.push(bytes.len());
            bytes.extend(&BGZF_END[..16]);
            bytes.extend(u16::try_from(deflated.len() + 25).map_err(io::Error::other)?.to_le_bytes());
            bytes.extend(deflated);
            bytes.extend([crc.sum(), crc.amount()].map(u32::to_le_bytes).as_flattened());
        }
        Ok(Self { bytes, starts, text_length: text.len() })
    }

    /// The virtual offset of a place in the text, if the blocks begin at `base` in their file.
    pub fn virtual_offset(&self, base: usize, place: usize) -> u64 {
        let (block, within) = if place < self.text_length {
            (self.starts[place / BLOCK], place % BLOCK)
        } else {
            (self.bytes.len(), 0)
        };
        ((base + block) as u64) << 16 | within as u64
    }
}

/// The bin of a 1-based position.
pub fn bin(position: u32) -> u32 {
    position.saturating_sub(1) >> BIN_SHIFT
}

/// The virtual offsets of each contig's bins. A locus is one base, so only the finest bins are used.
#[derive(Debug)]
pub struct Index(Vec<Vec<(u32, Range<u64>)>>);

impl Index {
    pub fn new(contigs: usize) -> Self {
        Self(vec![Vec::new(); contigs])
    }

    /// Adds the next rows, which lie in one bin.
    pub fn add(&mut self, contig: usize, bin: u32, rows: Range<u64>) {
        match self.0[contig].last_mut() {
            Some((last, earlier)) if *last == bin => earlier.end = rows.end,
            _ => self.0[contig].push((bin, rows)),
        }
    }

    /// Writes the index of a table whose columns begin with contig and position, under one header line.
    pub fn write(&self, names: &[String], is_csi: bool, out: &mut impl Write) -> io::Result<()> {
        let words =
            |out: &mut Vec<u8>, words: &[u32]| out.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        let names: Vec<u8> = names.iter().flat_map(|name| name.bytes().chain([0])).collect();
        let mut layout = Vec::new();
        // The format, the columns of contig, start and end, the mark of comments, and the lines to skip.
        words(&mut layout, &[0, 1, 2, 2, b'#'.into(), 1, names.len() as u32]);
        layout.extend(names);
        let (contigs, depth) = (self.0.len() as u32, if is_csi { 6 } else { 5 });
        let mut index = if is_csi { b"CSI\x01" } else { b"TBI\x01" }.to_vec();
        if is_csi {
            words(&mut index, &[BIN_SHIFT, depth, layout.len() as u32]);
            index.extend(layout);
            words(&mut index, &[contigs]);
        } else {
            words(&mut index, &[contigs]);
            index.extend(layout);
        }
        let coarser_bins = ((1 << (3 * depth)) - 1) / 7;
        for bins in &self.0 {
            words(&mut index, &[bins.len() as u32]);
            // For each bin up to the last, the first row in it or after it.
            let mut firsts = Vec::new();
            for (bin, rows) in bins {
                words(&mut index, &[coarser_bins + bin]);
                index.extend(is_csi.then_some(rows.start.to_le_bytes()).iter().flatten());
                words(&mut index, &[1]);
                index.extend([rows.start, rows.end].map(u64::to_le_bytes).as_flattened());
                firsts.resize(*bin as usize + 1, rows.start.to_le_bytes());
            }
            if !is_csi {
                words(&mut index, &[firsts.len() as u32]);
                index.extend(firsts.as_flattened());
            }
        }
        out.write_all(&Blocks::compress(&index)?.bytes)?;
        out.write_all(BGZF_END)
    }
}
