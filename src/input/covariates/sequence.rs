//! GC and CpG content around loci.

use crate::error::{Error, Result};
use crate::genome::packed::{Composition, PackedGenome};
use crate::text::quote;

/// Bases on each side of the middle of a CpG.
const REACH: usize = 100;

/// Among the known bases of the 200 around each position, the share that are G or C and the
/// share that start a CpG. Both are NaN where no base is known.
pub fn contents(genome: &PackedGenome, contig: &str, positions: &[u32]) -> Result<[Vec<f32>; 2]> {
    let (mut columns, mut reader) = ([(); 2].map(|()| vec![f32::NAN; positions.len()]), genome.reader());
    let Some(length) = reader.seek(contig.as_bytes()) else { return Ok(columns) };
    for (locus, position) in positions.iter().map(|&position| position as usize).enumerate() {
        if position > length {
            let problem = format!(
                "contig {} has {length} bases, but a locus lies at {position}; is it the same genome build?",
                quote(contig)
            );
            return Err(Error::input(genome.path(), problem));
        }
        let Composition { known, gc, cpg } =
            reader.composition(position.saturating_sub(REACH)..position + REACH)?;
        columns[0][locus] = gc as f32 / known as f32;
        columns[1][locus] = cpg as f32 / known as f32;
    }
    Ok(columns)
}
