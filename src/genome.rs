//! Places in a genome: the analysed loci, numbered from zero in genome order, and the files that name
//! contigs, intervals, genes and probes.

pub mod bed;
pub mod contig;
pub mod fasta;
pub mod genes;
pub mod gff;
pub mod manifest;
pub mod packed;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use crate::numeric::cut;

/// The loci that are scanned together. Sections start at multiples of this whatever the tile size.
pub const SECTION: usize = 4096;

/// The loci on each side of a section that its windows and its HMM also see.
pub const FLANK: usize = 128;

/// The contigs that hold analysed loci.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Genome {
    /// Their names.
    pub names: Vec<String>,
    /// The number of loci up to the end of each.
    pub ends: Vec<usize>,
}

/// The part of a range of loci that lies on one contig.
#[derive(Debug, Clone)]
pub struct Piece {
    /// The contig's index.
    pub contig: usize,
    /// The loci of the part.
    pub loci: Range<usize>,
    /// All loci of the contig.
    pub whole: Range<usize>,
}

impl Piece {
    /// The part's loci, counted from the contig's start.
    pub fn along_contig(&self) -> Range<usize> {
        self.from(self.whole.start)
    }

    /// The part's loci, counted from locus `origin`.
    pub fn from(&self, origin: usize) -> Range<usize> {
        self.loci.start - origin..self.loci.end - origin
    }
}

impl Genome {
    /// The number of loci.
    pub fn loci(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The loci of a contig.
    pub fn contig(&self, contig: usize) -> Range<usize> {
        contig.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[contig]
    }

    /// The contig of a locus.
    pub fn contig_of(&self, locus: usize) -> usize {
        self.ends.partition_point(|&end| end <= locus)
    }

    /// Cuts a range of loci at the contigs' ends.
    pub fn pieces(&self, loci: Range<usize>) -> impl Iterator<Item = Piece> {
        (self.contig_of(loci.start)..self.ends.len())
            .map(move |contig| {
                let whole = self.contig(contig);
                Piece { contig, loci: whole.start.max(loci.start)..whole.end.min(loci.end), whole }
            })
            .take_while(|piece| !piece.loci.is_empty())
    }

    /// The contig's name for each of these loci.
    pub fn chroms(&self, loci: Range<usize>) -> impl Iterator<Item = &str> {
        self.pieces(loci)
            .flat_map(|piece| std::iter::repeat_n(self.names[piece.contig].as_str(), piece.loci.len()))
    }

    /// A range with `margin` more loci on each side, within the genome.
    pub fn around(&self, loci: &Range<usize>, margin: usize) -> Range<usize> {
        loci.start.saturating_sub(margin)..(loci.end + margin).min(self.loci())
    }

    /// The loci of the `index`th stretch of `length`.
    pub fn stretch(&self, index: usize, length: usize) -> Range<usize> {
        index * length..((index + 1) * length).min(self.loci())
    }
}

/// For each stretch of `length` of a genome's `loci`, the indices of the regions that overlap it.
pub fn touching(regions: &[Range<usize>], loci: usize, length: usize) -> Vec<Vec<usize>> {
    let mut touching = vec![Vec::new(); loci.div_ceil(length)];
    for (region, own) in regions.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
        touching[own.start / length..own.end.div_ceil(length)]
            .iter_mut()
            .for_each(|regions| regions.push(region));
    }
    touching
}

/// The part of `loci` that lies in `stretch`, counted from the stretch's start.
pub fn overlap(loci: &Range<usize>, stretch: &Range<usize>) -> Range<usize> {
    loci.start.saturating_sub(stretch.start)..loci.end.min(stretch.end) - stretch.start
}
