//! GC and CpG content around loci, from a genome packed to two bits a base.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::disk::spill::{Spill, SpillWriter};
use crate::error::{Error, Result};
use crate::genome::contig::canonical;
use crate::genome::fasta::Fasta;
use crate::text::quote;

/// Bases on each side of the middle of a CpG.
const REACH: usize = 100;
/// Bases in a pair of words.
const BASES: usize = 32;
/// Pairs of words that are read at a time.
const READ_PAIRS: usize = 512;

/// A genome as pairs of masks. The first marks G and C. The second marks the C of each CpG, and
/// unknown bases.
#[derive(Debug)]
pub struct Composition {
    path: PathBuf,
    masks: Spill,
    /// Each contig's first word and its length in bases, by canonical name.
    contigs: HashMap<String, (usize, usize)>,
}

/// The masks of up to 32 bases, which the next base follows.
fn pack(bases: &[u8]) -> [u32; 2] {
    let mut masks = [0; 2];
    for (bit, (&base, &next)) in bases.iter().zip(&bases[1..]).enumerate() {
        let strong = (base == b'C') | (base == b'G');
        let unknown = !(strong | (base == b'A') | (base == b'T'));
        masks[0] |= u32::from(strong) << bit;
        masks[1] |= u32::from(unknown | ((base == b'C') & (next == b'G'))) << bit;
    }
    masks
}

impl Composition {
    pub fn read(path: &Path, scratch: &Path) -> Result<Self> {
        let (mut fasta, mut masks) = (Fasta::open(path)?, SpillWriter::create(scratch)?);
        let (mut contigs, mut bases) = (HashMap::new(), Vec::new());
        while let Some(name) = fasta.next_name()? {
            let (first, mut length) = (masks.words(), 0);
            while fasta.append_bases(&mut bases)? {
                let packed = bases.len().saturating_sub(1) / BASES * BASES;
                (0..packed).step_by(BASES).try_for_each(|at| masks.write(&pack(&bases[at..=at + BASES])))?;
                bases.drain(..packed);
                length += packed;
            }
            length += bases.len();
            bases.push(b'N');
            masks.write(&pack(&bases))?;
            bases.clear();
            if contigs.insert(canonical(&name).to_owned(), (first, length)).is_some() {
                return Err(Error::input(
                    path,
                    format!("it holds the contig {} twice; keep one", quote(&name)),
                ));
            }
        }
        Ok(Self { path: path.into(), masks: masks.finish()?, contigs })
    }

    /// Among the known bases of the 200 around each position, the share that are G or C and the
    /// share that start a CpG. Both are NaN where no base is known.
    pub fn contents(&self, contig: &str, positions: &[u32]) -> Result<[Vec<f32>; 2]> {
        let mut columns = [(); 2].map(|()| vec![f32::NAN; positions.len()]);
        let Some(&(first, length)) = self.contigs.get(canonical(contig)) else { return Ok(columns) };
        let (mut loaded, mut words) = (0..0, Vec::new());
        for (locus, position) in positions.iter().map(|&position| position as usize).enumerate() {
            if position > length {
                let problem = format!(
                    "contig {} has {length} bases, but a locus lies at {position}; is it the same genome build?",
                    quote(contig)
                );
                return Err(Error::input(&self.path, problem));
            }
            let (start, end) = (position.saturating_sub(REACH), length.min(position + REACH));
            let pairs = start / BASES..end.div_ceil(BASES);
            if pairs.start < loaded.start || pairs.end > loaded.end {
                loaded = pairs.start..length.div_ceil(BASES).min(pairs.start + READ_PAIRS);
                words = self.masks.read(first + 2 * loaded.start..first + 2 * loaded.end)?;
            }
            let (mut strong, mut cpg, mut known) = (0, 0, 0);
            for (pair, &[gc, marked]) in pairs.clone().zip(&words.as_chunks().0[pairs.start - loaded.start..])
            {
                let before =
                    |base: usize| ((1_u64 << base.saturating_sub(pair * BASES).min(BASES)) - 1) as u32;
                let inside = before(end) & !before(start);
                strong += (inside & gc).count_ones();
                cpg += (inside & gc & marked).count_ones();
                known += (inside & (gc | !marked)).count_ones();
            }
            columns[0][locus] = strong as f32 / known as f32;
            columns[1][locus] = cpg as f32 / known as f32;
        }
        Ok(columns)
    }
}
