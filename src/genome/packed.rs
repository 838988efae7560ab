//! A reference genome in a temporary file, at two bits a base.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fearless_simd::{dispatch, prelude::*, u8x64};

use super::contig::canonical;
use super::fasta::Fasta;
use crate::disk::spill::{Spill, SpillWriter};
use crate::error::{Error, Result};
use crate::text::quote;

/// The bases of a group, which is a mask of its C and a mask of its G. An unknown base is in both.
const GROUP: usize = 64;
/// The words that a group takes in the file.
const GROUP_WORDS: usize = 4;
/// Groups that are read at a time.
const PAGE: usize = 256;

/// As much of a base as methylation depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Base {
    AOrT,
    C,
    G,
    /// Any other letter, or a place beyond the contig.
    Unknown,
}

/// Counts of the bases in a stretch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Composition {
    pub known: u32,
    pub gc: u32,
    /// Those that are the C of a CpG.
    pub cpg: u32,
}

#[derive(Debug)]
pub struct PackedGenome {
    path: PathBuf,
    groups: Spill,
    /// Each contig's first group and its length in bases, by canonical name.
    contigs: HashMap<String, (usize, usize)>,
}

/// Writes the whole groups of `bases`, and removes them.
fn pack(bases: &mut Vec<u8>, file: &mut SpillWriter) -> Result<()> {
    let mut words = Vec::with_capacity(bases.len() / GROUP * GROUP_WORDS);
    dispatch!(crate::numeric::simd::level(), simd => {
        for group in bases.as_chunks::<GROUP>().0 {
            let group = u8x64::from_slice(simd, group);
            let (c, g) = (group.simd_eq(b'C').to_bitmask(), group.simd_eq(b'G').to_bitmask());
            let unknown = !(c | g | (group.simd_eq(b'A') | group.simd_eq(b'T')).to_bitmask());
            let (c, g) = (c | unknown, g | unknown);
            words.extend([c as u32, (c >> 32) as u32, g as u32, (g >> 32) as u32]);
        }
    });
    bases.drain(..bases.len() / GROUP * GROUP);
    file.write(&words)
}

impl PackedGenome {
    /// Packs a FASTA file onto the disk of `scratch`.
    pub fn read(path: &Path, scratch: &Path) -> Result<Self> {
        let (mut fasta, mut file) = (Fasta::open(path)?, SpillWriter::create(scratch)?);
        let (mut contigs, mut bases) = (HashMap::new(), Vec::new());
        while let Some(name) = fasta.next_name()? {
            let first = file.words() / GROUP_WORDS;
            while fasta.append_bases(&mut bases)? {
                pack(&mut bases, &mut file)?;
            }
            let length = (file.words() / GROUP_WORDS - first) * GROUP + bases.len();
            bases.resize(GROUP, b'N');
            pack(&mut bases, &mut file)?;
            if contigs.insert(canonical(&name).to_owned(), (first, length)).is_some() {
                return Err(Error::input(path, format!("contig {} appears twice; keep one", quote(&name))));
            }
        }
        Ok(Self { path: path.into(), groups: file.finish()?, contigs })
    }

    /// The FASTA file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn reader(&self) -> BaseReader<'_> {
        BaseReader { genome: self, name: Vec::new(), contig: None, page: usize::MAX, words: Vec::new() }
    }
}

/// Looks bases up, fastest in ascending order.
pub struct BaseReader<'a> {
    genome: &'a PackedGenome,
    name: Vec<u8>,
    contig: Option<(usize, usize)>,
    page: usize,
    words: Vec<u32>,
}

impl BaseReader<'_> {
    /// Moves to a contig, and gives its length if the genome has it.
    #[inline]
    pub fn seek(&mut self, name: &[u8]) -> Option<usize> {
        if self.name != name {
            self.name = name.into();
            self.contig = self.genome.contigs.get(canonical(&String::from_utf8_lossy(name))).copied();
        }
        self.contig.map(|(_, length)| length)
    }

    /// The masks of one of the contig's groups.
    #[inline]
    fn group(&mut self, group: usize) -> Result<[u64; 2]> {
        let Some((first, _)) = self.contig.filter(|(_, length)| group <= length / GROUP) else {
            return Ok([u64::MAX; 2]);
        };
        let (page, start) = ((first + group) / PAGE, (first + group) % PAGE * GROUP_WORDS);
        if page != self.page {
            let (groups, words) = (&self.genome.groups, PAGE * GROUP_WORDS);
            self.words = groups.read(page * words..groups.words().min((page + 1) * words))?;
            self.page = page;
        }
        Ok([start, start + 2].map(|low| u64::from(self.words[low + 1]) << 32 | u64::from(self.words[low])))
    }

    /// The base at a 1-based position.
    #[inline]
    pub fn base(&mut self, position: i64) -> Result<Base> {
        let Ok(index) = usize::try_from(position - 1) else { return Ok(Base::Unknown) };
        let [c, g] = self.group(index / GROUP)?.map(|mask| mask >> (index % GROUP) & 1);
        Ok([Base::AOrT, Base::C, Base::G, Base::Unknown][(c | g << 1) as usize])
    }

    /// Counts these bases of the contig, which are numbered from 0.
    pub fn composition(&mut self, bases: Range<usize>) -> Result<Composition> {
        let (mut counts, mut next) = (Composition::default(), self.group(bases.start / GROUP)?);
        for group in bases.start / GROUP..bases.end.div_ceil(GROUP) {
            let [c, g] = std::mem::replace(&mut next, self.group(group + 1)?);
            let before = |base: usize| ((1_u128 << base.saturating_sub(group * GROUP).min(GROUP)) - 1) as u64;
            let inside = before(bases.end) & !before(bases.start);
            let before_g = (g & !c) >> 1 | (next[1] & !next[0]) << (GROUP - 1);
            counts.known += (inside & !(c & g)).count_ones();
            counts.gc += (inside & (c ^ g)).count_ones();
            counts.cpg += (inside & c & !g & before_g).count_ones();
        }
        Ok(counts)
    }
}
