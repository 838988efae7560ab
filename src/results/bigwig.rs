//! A bigWig file of single bases (Kent and others 2010), written in one pass.
//!
//! The tree of contigs comes first, as UCSC's tools write it and some readers assume. Blocks of values
//! and of summaries go to the file as they fill, and the trees that index them follow.
//! Each level of summaries waits in a temporary file, since it must be contiguous.
//!
//! The bigtools crate (0.5.8) will not do: it lists all contigs in one node with a 16-bit count, so
//! readers lose contigs once there are more than 65,535.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Result};

const MAGIC: u32 = 0x888f_fc26;
const NAME_TREE_MAGIC: u32 = 0x78ca_8c91;
const RANGE_TREE_MAGIC: u32 = 0x2468_ace0;
/// Values or summaries in a block.
const ITEMS: usize = 1024;
/// Children of a tree's node.
const BRANCHES: usize = 256;
/// The bases under a summary, at each level.
const ZOOMS: [u32; 5] = [1 << 12, 1 << 15, 1 << 18, 1 << 21, 1 << 24];
/// The bytes of the header, of the levels' headers and of the total summary.
const PREAMBLE: usize = 64 + 24 * ZOOMS.len() + 40;

/// Joins numbers of any types in little-endian order.
macro_rules! bytes {
    ($($number:expr),*) => { [$(&$number.to_le_bytes()[..]),*].concat() };
}

/// A contig's number and a position on it, counted from 0.
type Place = (u32, u32);

#[derive(Debug, Clone)]
struct Summary {
    places: Range<Place>,
    count: u64,
    least: f32,
    greatest: f32,
    sum: f64,
    squares: f64,
}

impl Summary {
    fn of(place: Place, value: f32) -> Self {
        let (places, sum) = (place..(place.0, place.1 + 1), f64::from(value));
        Self { places, count: 1, least: value, greatest: value, sum, squares: sum * sum }
    }

    fn merge(&mut self, next: &Self) {
        (self.least, self.greatest) = (self.least.min(next.least), self.greatest.max(next.greatest));
        (self.sum, self.squares) = (self.sum + next.sum, self.squares + next.squares);
        (self.places.end, self.count) = (next.places.end, self.count + next.count);
    }

    fn bytes(&self) -> Vec<u8> {
        let Range { start: (contig, start), end: (_, end) } = self.places;
        let (sum, squares) = (self.sum as f32, self.squares as f32);
        bytes![contig, start, end, (self.count as u32), self.least, self.greatest, sum, squares]
    }
}

/// Compressed blocks, each of one contig.
struct Blocks<W> {
    out: W,
    encoder: ZlibEncoder<Vec<u8>>,
    /// Whether the items are values, whose blocks have a header.
    holds_values: bool,
    items: Vec<u8>,
    count: usize,
    places: Range<Place>,
    /// Each written block's places and bytes.
    written: Vec<(Range<Place>, Range<u64>)>,
}

impl<W: Write> Blocks<W> {
    fn new(out: W, holds_values: bool) -> Self {
        let encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        Self { out, encoder, holds_values, items: vec![], count: 0, places: (0, 0)..(0, 0), written: vec![] }
    }

    fn length(&self) -> u64 {
        self.written.last().map_or(0, |(_, bytes)| bytes.end)
    }

    fn push(&mut self, places: Range<Place>, item: &[u8]) -> io::Result<()> {
        if self.count == ITEMS || places.start.0 != self.places.start.0 {
            self.flush()?;
        }
        self.places = if self.count == 0 { places.start } else { self.places.start }..places.end;
        self.items.extend(item);
        self.count += 1;
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.count > 0 {
            if self.holds_values {
                // No fixed step, a span of one base, and the type "variable step".
                let Range { start: (contig, start), end: (_, end) } = self.places;
                self.encoder.write_all(&bytes![
                    contig,
                    start,
                    end,
                    0_u32,
                    1_u32,
                    2_u16,
                    (self.count as u16)
                ])?;
            }
            self.encoder.write_all(&self.items)?;
            let block = self.encoder.reset(Vec::new())?;
            self.out.write_all(&block)?;
            self.written.push((self.places.clone(), self.length()..self.length() + block.len() as u64));
            self.items.clear();
            self.count = 0;
        }
        Ok(())
    }

    /// The tree that finds the blocks, if they begin at `base` and it follows them.
    fn index(&self, base: u64) -> Vec<u8> {
        let key = |blocks: &[(Range<Place>, Range<u64>)]| {
            let (start, end) = blocks
                .first()
                .zip(blocks.last())
                .map_or_else(Default::default, |(first, last)| (first.0.start, last.0.end));
            bytes![start.0, start.1, end.0, end.1]
        };
        let (blocks, end) = (&self.written, base + self.length());
        let header =
            [bytes![RANGE_TREE_MAGIC, (BRANCHES as u32), (blocks.len() as u64)], key(blocks)].concat();
        let header = [header, bytes![end, (ITEMS as u32), 0_u32]].concat();
        tree(header, end, blocks, key, |(_, bytes)| bytes![(base + bytes.start), (bytes.end - bytes.start)])
    }
}

/// Appends a tree of sorted items to its `header`, which will lie at `offset`. A leaf holds each
/// item's key and `value`; any other node holds each child's key and offset.
fn tree<T>(
    mut header: Vec<u8>,
    offset: u64,
    items: &[T],
    key: impl Fn(&[T]) -> Vec<u8>,
    value: impl Fn(&T) -> Vec<u8>,
) -> Vec<u8> {
    let Some(first) = items.first() else { return [header, bytes![1_u16, 0_u16]].concat() };
    let (key_length, value_length) = (key(&items[..1]).len(), value(first).len());
    // The items under one entry of the level at hand.
    let mut span = 1;
    while span * BRANCHES < items.len() {
        span *= BRANCHES;
    }
    while span > 0 {
        let level_length =
            4 * items.len().div_ceil(span * BRANCHES) + (key_length + 8) * items.len().div_ceil(span);
        let child_length = 4 + BRANCHES * (key_length + if span == BRANCHES { value_length } else { 8 });
        let mut child = offset + (header.len() + level_length) as u64;
        for node in items.chunks(span * BRANCHES) {
            header.extend(bytes![u16::from(span == 1), (node.len().div_ceil(span) as u16)]);
            for entry in node.chunks(span) {
                header.extend(key(entry));
                header.extend(if span == 1 { value(&entry[0]) } else { bytes![child] });
                child += child_length as u64;
            }
        }
        span /= BRANCHES;
    }
    header
}

struct Zoom {
    open: Option<Summary>,
    blocks: Blocks<File>,
    summaries: u32,
}

/// Takes values in genome order.
pub struct BigWig {
    values: Blocks<AtomicFile>,
    /// Where the blocks of values start, after their count.
    start: u64,
    zooms: Vec<Zoom>,
    total: Option<Summary>,
}

impl BigWig {
    pub fn create(path: &Path, names: &[String]) -> Result<Self> {
        let mut file = AtomicFile::create(path)?;
        // The preamble, the contigs' lengths and the count of blocks are known only at the end.
        let start = PREAMBLE + name_tree(names, &vec![0; names.len()]).len() + 8;
        file.write_all(&vec![0; start]).at(path)?;
        let zoom = |_| {
            let file = tempfile::tempfile_in(path.parent().unwrap_or(Path::new("."))).at(path)?;
            Ok(Zoom { open: None, blocks: Blocks::new(file, false), summaries: 0 })
        };
        Ok(Self {
            values: Blocks::new(file, true),
            start: start as u64,
            zooms: ZOOMS.iter().map(zoom).collect::<Result<_>>()?,
            total: None,
        })
    }

    /// Adds the value at a 1-based position, which lies beyond the one before.
    pub fn push(&mut self, contig: u32, position: u32, value: f32) -> io::Result<()> {
        let summary = Summary::of((contig, position.saturating_sub(1)), value);
        let item = [summary.places.start.1.to_le_bytes(), value.to_le_bytes()];
        self.values.push(summary.places.clone(), item.as_flattened())?;
        self.summarise(0, Some(summary))
    }

    /// Adds to a level's open summary or, if `next` lies beyond it or is none, closes that.
    fn summarise(&mut self, level: usize, next: Option<Summary>) -> io::Result<()> {
        let window =
            |own: &Summary| ZOOMS.get(level).map(|bases| (own.places.start.0, own.places.start.1 / bases));
        let open = self.zooms.get_mut(level).map_or(&mut self.total, |zoom| &mut zoom.open);
        let closed = match (open, next) {
            (Some(open), Some(next)) if window(open) == window(&next) => {
                open.merge(&next);
                None
            }
            (open, next) => std::mem::replace(open, next),
        };
        let Some(closed) = closed else { return Ok(()) };
        self.zooms[level].blocks.push(closed.places.clone(), &closed.bytes())?;
        self.zooms[level].summaries += 1;
        self.summarise(level + 1, Some(closed))
    }

    /// Ends the file, given each contig's name and length, and leaves it to be moved into place.
    pub fn finish(mut self, names: &[String], lengths: &[u32]) -> io::Result<AtomicFile> {
        (0..ZOOMS.len()).try_for_each(|level| self.summarise(level, None))?;
        self.values.flush()?;
        let index_offset = self.start + self.values.length();
        let (index, blocks) = (self.values.index(self.start), self.values.written.len() as u64);
        let (mut file, mut offset, mut levels) =
            (self.values.out, index_offset + index.len() as u64, Vec::new());
        file.write_all(&index)?;
        for (Zoom { mut blocks, summaries, .. }, bases) in self.zooms.into_iter().zip(ZOOMS) {
            blocks.flush()?;
            let (index, end) = (blocks.index(offset + 4), offset + 4 + blocks.length());
            file.write_all(&summaries.to_le_bytes())?;
            blocks.out.rewind()?;
            io::copy(&mut blocks.out, &mut file)?;
            file.write_all(&index)?;
            levels.extend(bytes![bases, 0_u32, offset, end]);
            offset = end + index.len() as u64;
        }
        file.write_all(&MAGIC.to_le_bytes())?;

        let total = self.total.unwrap_or(Summary { count: 0, ..Summary::of((0, 0), 0.0) });
        let preamble = [
            bytes![MAGIC, 4_u16, (ZOOMS.len() as u16), (PREAMBLE as u64), (self.start - 8), index_offset],
            // No fields or schema, where the total summary is, the largest block, and no extension.
            bytes![0_u32, 0_u64, (PREAMBLE as u64 - 40), (32 * ITEMS as u32), 0_u64],
            levels,
            bytes![total.count, f64::from(total.least), f64::from(total.greatest), total.sum, total.squares],
            name_tree(names, lengths),
            bytes![blocks],
        ];
        file.rewind()?;
        file.write_all(&preamble.concat()).map(|()| file)
    }
}

/// The tree from each contig's name to its number and length.
fn name_tree(names: &[String], lengths: &[u32]) -> Vec<u8> {
    let mut contigs: Vec<(&String, u32)> = names.iter().zip(0..).collect();
    contigs.sort_unstable();
    let width = names.iter().map(String::len).max().unwrap_or(1);
    let branches = BRANCHES.min(names.len()) as u32;
    let header = bytes![NAME_TREE_MAGIC, branches, (width as u32), 8_u32, (names.len() as u64), 0_u64];
    let key =
        |contigs: &[(&String, u32)]| contigs[0].0.bytes().chain(std::iter::repeat(0)).take(width).collect();
    tree(header, PREAMBLE as u64, &contigs, key, |&(_, number)| bytes![number, lengths[number as usize]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_of_contigs_ends_where_the_data_start() {
        let (folder, names) = (tempfile::tempdir().unwrap(), ["chr1".to_owned(), "chr22".into()]);
        let path = folder.path().join("track.bw");
        let mut track = BigWig::create(&path, &names).unwrap();
        track.push(1, 7, 0.5).unwrap();
        track.finish(&names, &[1, 7]).unwrap().commit().unwrap();
        let file = std::fs::read(path).unwrap();
        let number = |at: usize| u64::from_le_bytes(*file[at..].first_chunk().unwrap()) as usize;
        let (tree, data) = (number(8), number(16));
        assert!(file[tree..data].starts_with(&NAME_TREE_MAGIC.to_le_bytes()));
        assert!(file[tree..data].ends_with(b"chr22\x01\0\0\0\x07\0\0\0") && number(data) == 1);
    }
}
