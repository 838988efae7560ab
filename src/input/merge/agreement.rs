//! Notices samples whose positions do not mean the same thing: one is off by a base, or has its
//! strands pooled while another has not. Such samples would join without error, on the wrong loci.

use crate::error::{Result, refuse};
use crate::input::sort::Records;
use crate::text::quote;

/// How many loci of the fullest sample the others are compared with.
const LOCI: usize = 2048;

/// Fewer loci than this say little, unless they are all there is.
const ENOUGH: usize = 100;

/// One base, in keys.
const BASE: u64 = 2;

/// How many of `keys`, moved by `shift`, are among `others`. Both ascend.
fn matches(keys: &[u64], shift: u64, others: &[u64]) -> usize {
    let (mut left, mut right, mut count) = (0, 0, 0);
    while let (Some(key), Some(&other)) = (keys.get(left), others.get(right)) {
        let key = key + shift;
        count += usize::from(key == other);
        left += usize::from(key <= other);
        right += usize::from(other <= key);
    }
    count
}

/// The keys that lie within a base of the stretch that `anchor` covers.
fn beside<'a>(anchor: &[u64], keys: &'a [u64]) -> &'a [u64] {
    let (Some(first), Some(last)) = (anchor.first(), anchor.last()) else { return &[] };
    &keys[keys.partition_point(|key| key + BASE < *first)..keys.partition_point(|key| *key <= last + BASE)]
}

fn start(own: &Records) -> &[u64] {
    &own.keys[..own.len().min(LOCI)]
}

/// Refuses a sample that fits the fullest one much better when moved by a base. `whole` says that
/// they hold the whole study.
pub fn check_shift(by_sample: &[Records], samples: &[String], whole: bool) -> Result<()> {
    let Some(fullest) = (0..by_sample.len()).rev().max_by_key(|&sample| by_sample[sample].len()) else {
        return Ok(());
    };
    let anchor = start(&by_sample[fullest]);
    for (sample, own) in by_sample.iter().enumerate() {
        let keys = beside(anchor, &own.keys);
        let (loci, same) = (keys.len().min(anchor.len()), matches(keys, 0, anchor) as f64);
        if same > 0.8 * loci as f64 || loci < ENOUGH && !whole {
            continue;
        }
        let moved = matches(keys, BASE, anchor).max(matches(anchor, BASE, keys)) as f64;
        if moved > 1.3 * same + 2.0 * same.sqrt() + 2.0 && moved >= 0.3 * loci as f64 {
            refuse!(
                "the positions of samples {} and {} are one base apart, so one file is 0-based and the other \
                 1-based; name the format with --format, or give --fasta to check each against the genome",
                quote(&samples[fullest]),
                quote(&samples[sample])
            );
        }
    }
    Ok(())
}

/// Refuses a sample that has only the C of the CpGs for which another has both the C and the G.
pub fn check_pooling(by_sample: &[Records], samples: &[String], is_pooled: &[bool]) -> Result<()> {
    // In a longer run, as in CGCG, a pair could be a G and the next C.
    let pairs = |keys: &[u64]| -> Vec<u64> {
        keys.chunk_by(|a, b| a + BASE == *b).filter(|run| run.len() == 2).map(|pair| pair[0]).collect()
    };
    let unpooled = (0..by_sample.len()).filter(|&sample| !is_pooled[sample]);
    let candidates = unpooled.map(|sample| (sample, pairs(start(&by_sample[sample]))));
    let Some((split, cytosines)) = candidates.max_by_key(|(_, pairs)| pairs.len()) else { return Ok(()) };
    for (sample, own) in by_sample.iter().enumerate() {
        let keys = beside(&cytosines, &own.keys);
        let (on_c, on_g) = (matches(&cytosines, 0, keys), matches(&cytosines, BASE, keys));
        let is_telling =
            on_c >= 30 || on_c >= 3 && 2 * on_c >= cytosines.len() || on_c > 0 && is_pooled[sample];
        if sample != split && is_telling && 20 * on_g <= on_c {
            refuse!(
                "sample {} has a row for each strand of a CpG, but in {} the strands are pooled; give --fasta so \
                 that every sample can be pooled",
                quote(&samples[split]),
                quote(&samples[sample])
            );
        }
    }
    Ok(())
}
