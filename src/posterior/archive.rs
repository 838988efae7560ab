//! The `posterior/` folder: written tile by tile, and read chunk by chunk.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::draws::{Answers, Chunk, Draws, Link, Margins, STEPS_PER_SD};
use super::sampler::{Recipe, Sampler, Sampling};
use super::summary::{RegionPart, Sweep};
use super::tile::{ChunkRows, TileReader, tile_path};
use super::writer::TileWriter;
use crate::disk::sealed::{Record, SealedFile};
use crate::error::{Error, Result, refuse};
use crate::genome::bed::Interval;
use crate::genome::contig::canonical;
use crate::genome::{Genome, cut, overlap};

/// The loci in a row group: the least that a query reads.
pub const CHUNK: usize = 2048;

const MANIFEST: &str = "manifest.json";

/// How an archive holds its draws.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Encoding {
    /// `bytes` up to about 2 GB, and `compact` beyond
    #[default]
    Auto,
    /// A compressed byte for each draw, within sd/16 of its value
    Bytes,
    /// Single precision, six times larger
    Lossless,
    /// Only what the draws follow from, some 20 times smaller; they are replayed when read
    Compact,
}

/// The most bytes of draws that [`Encoding::Auto`] stores.
const MOST_STORED: f64 = 2e9;

impl Encoding {
    /// The encoding of an archive of so many loci and draws, which is never [`Self::Auto`].
    pub fn chosen(self, loci: usize, draws: usize) -> Self {
        match self {
            Self::Auto if Self::Bytes.bytes_per_locus(draws) * loci as f64 > MOST_STORED => Self::Compact,
            Self::Auto => Self::Bytes,
            named => named,
        }
    }

    /// About how many bytes a locus takes.
    pub fn bytes_per_locus(self, draws: usize) -> f64 {
        match self {
            Self::Auto | Self::Bytes => 16.0 + 0.65 * draws as f64,
            Self::Lossless => 16.0 + 3.8 * draws as f64,
            Self::Compact => 40.0,
        }
    }
}

/// What is settled about an archive before its first tile is written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The loci.
    pub genome: Genome,
    /// The loci in a tile, a multiple of [`CHUNK`].
    pub tile_loci: usize,
    /// How the draws are held.
    pub encoding: Encoding,
    /// How they are made.
    pub sampling: Sampling,
    /// How an effect becomes a difference.
    pub link: Link,
    /// What the tiles' seals descend from, which tells them from another run's.
    pub origin: u64,
}

/// What a tile adds to the manifest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    /// For each draw, the largest |draw − mean| / sd.
    maxima: Vec<f32>,
    /// The first position of each chunk.
    first_positions: Vec<u32>,
}

impl Extent {
    /// Adds the next tile's.
    pub fn merge(&mut self, next: &Self) {
        self.maxima.resize(next.maxima.len(), 0.0);
        self.maxima.iter_mut().zip(&next.maxima).for_each(|(most, other)| *most = most.max(*other));
        self.first_positions.extend(&next.first_positions);
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Manifest {
    layout: Layout,
    extent: Extent,
    steps_per_sd: f32,
}

impl Record for Manifest {
    const FORMAT: &'static str = "methwave-posterior";
    const VERSION: u32 = 2;

    fn version(&self) -> u32 {
        1 + u32::from(self.layout.sampling.tree.is_some() || self.layout.link.bounds.is_some())
    }
}

impl Layout {
    /// The number of tiles.
    pub fn tiles(&self) -> usize {
        self.genome.loci().div_ceil(self.tile_loci)
    }

    /// The loci of a tile.
    pub fn tile(&self, tile: usize) -> Range<usize> {
        self.genome.stretch(tile, self.tile_loci)
    }

    /// Samples a tile and writes its file. The recipe must reach beyond the tile on both sides.
    /// It also answers the `sweep` at each locus and region, which spares reading the draws back. The adaptive
    /// wavelet's posterior replaces the plain one in the `margins`.
    pub fn write_tile(
        &self,
        folder: &Path,
        tile: usize,
        margins: &mut Margins,
        recipe: &Recipe,
        sweep: Sweep,
    ) -> Result<(Extent, Answers, Vec<RegionPart>)> {
        let mut sampler = Sampler::new(&self.sampling, &self.genome);
        let mut writer = TileWriter::create(self, folder, tile, recipe)?;
        let mut draws = Draws::new(self.encoding == Encoding::Lossless);
        let (mut answers, mut parts) = (Answers::default(), Vec::new());
        for loci in cut(self.tile(tile), CHUNK) {
            sampler.sample(recipe, std::slice::from_ref(&loci), &mut draws);
            let rows = overlap(&loci, &self.tile(tile));
            margins.smooth(rows.start, &sampler.moments);
            let (held, margins, count) = (vec![loci.clone()], margins.of_rows(rows), self.sampling.draws);
            let chunk = Chunk { held, margins, draws, count, link: self.link };
            chunk.answer(sweep.question, &mut answers);
            let touching =
                sweep.regions.iter().filter(|region| region.start < loci.end && region.end > loci.start);
            parts.extend(touching.map(|region| sweep.part(&chunk, loci.start / CHUNK, region)));
            writer.write(loci, &chunk.margins, &chunk.draws)?;
            draws = chunk.draws;
        }
        writer.finish()?;
        let first_positions = margins.positions.iter().copied().step_by(CHUNK).collect();
        Ok((Extent { maxima: sampler.maxima(), first_positions }, answers, parts))
    }

    /// Checks every byte of a tile's file.
    pub fn check_tile(&self, folder: &Path, tile: usize) -> Result<()> {
        SealedFile::open(&tile_path(folder, tile), self.origin)?.check()
    }

    /// Completes the archive, given the merged extent of all its tiles.
    pub fn finish(self, folder: &Path, extent: Extent) -> Result<Archive> {
        let manifest = Manifest { layout: self, extent, steps_per_sd: STEPS_PER_SD };
        manifest.save(&folder.join(MANIFEST))?;
        Ok(Archive { folder: folder.into(), manifest })
    }
}

/// A finished archive of posterior draws.
#[derive(Debug)]
pub struct Archive {
    folder: PathBuf,
    manifest: Manifest,
}

impl Archive {
    /// Opens a run's `posterior/` folder.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.into(), manifest: Manifest::load(&folder.join(MANIFEST))? })
    }

    /// The loci and the settings.
    pub fn layout(&self) -> &Layout {
        &self.manifest.layout
    }

    /// For each draw, the largest |draw − mean| / sd in the genome.
    pub fn maxima(&self) -> &[f32] {
        &self.manifest.extent.maxima
    }

    /// A reader for one thread.
    pub fn reader(&self) -> Reader<'_> {
        Reader { archive: self, tiles: VecDeque::new(), positions: VecDeque::new() }
    }

    /// The loci of each interval, whether or not it writes `chr`.
    /// It is an error if no interval is on a contig of the archive.
    pub fn locate(&self, intervals: &[Interval]) -> Result<Vec<Range<usize>>> {
        let genome = &self.layout().genome;
        let contigs: HashMap<_, _> =
            genome.names.iter().enumerate().map(|(contig, name)| (canonical(name), contig)).collect();
        let mut ends = Vec::new();
        for (index, Interval { chrom, start, end, .. }) in intervals.iter().enumerate() {
            if let Some(&contig) = contigs.get(canonical(chrom)) {
                let first = u64::from(*start) + 1;
                ends.extend([
                    (contig, first, 2 * index),
                    (contig, first.max(u64::from(*end) + 1), 2 * index + 1),
                ]);
            }
        }
        if let (Some(Interval { chrom, .. }), true) = (intervals.first(), ends.is_empty()) {
            refuse!("the run has no loci on '{chrom}'; its contigs are named like '{}'", genome.names[0]);
        }
        ends.sort_unstable();
        let (mut reader, mut loci) = (self.reader(), vec![0; 2 * intervals.len()]);
        for (contig, position, slot) in ends {
            loci[slot] = reader.first_from(contig, position)?;
        }
        Ok(loci.chunks(2).map(|ends| ends[0]..ends[1]).collect())
    }
}

/// Reads chunks, keeping the last few tiles open.
#[derive(Debug)]
pub struct Reader<'a> {
    archive: &'a Archive,
    tiles: VecDeque<(usize, TileReader)>,
    positions: VecDeque<(usize, Vec<u32>)>,
}

/// The entry for `key` in a cache of the two latest.
fn cached<T>(cache: &mut VecDeque<(usize, T)>, key: usize, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    let known = cache.iter().position(|(known, _)| *known == key);
    if known.is_none() {
        cache.push_front((key, make()?));
        cache.truncate(2);
    }
    Ok(&cache[known.unwrap_or(0)].1)
}

impl Reader<'_> {
    fn rows(
        &mut self,
        chunk: usize,
        positions_only: bool,
        rows: Option<&[Range<usize>]>,
    ) -> Result<ChunkRows> {
        let per_tile = self.archive.layout().tile_loci / CHUNK;
        let tile = cached(&mut self.tiles, chunk / per_tile, || {
            TileReader::open(&self.archive.folder, chunk / per_tile, self.archive.layout().origin)
        })?;
        tile.read(chunk % per_tile, positions_only, rows)
    }

    /// The margins of the `index`th stretch of [`CHUNK`].
    pub fn margins(&mut self, index: usize) -> Result<Margins> {
        Ok(self.rows(index, false, None)?.margins())
    }

    /// The first locus of a contig at or after a position, or the contig's end.
    fn first_from(&mut self, contig: usize, position: u64) -> Result<usize> {
        let loci = self.archive.layout().genome.contig(contig);
        let later =
            &self.archive.manifest.extent.first_positions[loci.start / CHUNK + 1..loci.end.div_ceil(CHUNK)];
        let chunk = loci.start / CHUNK + later.partition_point(|&first| u64::from(first) < position);
        let mut cache = std::mem::take(&mut self.positions);
        let positions = cached(&mut cache, chunk, || Ok(self.rows(chunk, true, None)?.margins().positions))?;
        let own = loci.start.max(chunk * CHUNK)..loci.end.min((chunk + 1) * CHUNK);
        let found = own.start
            + positions[own.start % CHUNK..][..own.len()]
                .partition_point(|&other| u64::from(other) < position);
        self.positions = cache;
        Ok(found)
    }

    /// Those of the `wanted` loci that lie in the `index`th stretch of [`CHUNK`], with their draws read
    /// or replayed. Each range must reach into that stretch.
    pub fn chunk(&mut self, index: usize, wanted: impl IntoIterator<Item = Range<usize>>) -> Result<Chunk> {
        let layout = self.archive.layout();
        let loci = layout.genome.stretch(index, CHUNK);
        let mut own: Vec<_> = wanted.into_iter().map(|wanted| overlap(&wanted, &loci)).collect();
        own.sort_by_key(|rows| rows.start);
        own.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        let held: Vec<_> = own.iter().map(|rows| loci.start + rows.start..loci.start + rows.end).collect();
        let rows = self.rows(index, false, Some(&own))?;
        let margins = rows.margins();
        let draws = if layout.encoding == Encoding::Compact {
            let mut sampler = Sampler::new(&layout.sampling, &layout.genome);
            let near = layout.genome.around(&loci, sampler.reach());
            let mut recipe = Recipe { start: near.start / CHUNK * CHUNK, ..Recipe::default() };
            for neighbour in near.start / CHUNK..near.end.div_ceil(CHUNK) {
                self.rows(neighbour, false, None)?.extend(&mut recipe);
            }
            sampler.replay(&recipe, &held, &margins)
        } else {
            rows.into_draws().ok_or_else(|| Error::damaged(&self.archive.folder, "a tile has no draws"))?
        };
        Ok(Chunk { held, margins, draws, count: layout.sampling.draws, link: layout.link })
    }
}
