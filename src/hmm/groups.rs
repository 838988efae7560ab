//! Which contigs share parameters, and which of their loci the parameters are fitted on.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Fewer loci than this do not determine parameters of their own.
const FEWEST_LOCI: usize = 4_000;
/// A contig with less than one part in this many of the genome is small, which limits the groups.
const MOST_GROUPS: usize = 200;
/// Loci in each run of a subsample.
const RUN: usize = 1_024;
/// The most runs for one group, and for the whole genome.
const GROUP_RUNS: usize = 64;
const GENOME_RUNS: usize = 1_536;

/// Consecutive loci of one contig.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContigLoci {
    /// The contig's index.
    pub contig: usize,
    /// Indices of loci within the contig.
    pub loci: Range<usize>,
}

/// Contigs that share parameters.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParameterGroup {
    /// The one large contig, or `None` for all the small ones.
    pub contig: Option<usize>,
    /// The chains to fit on, in genome order. They come from the whole genome when the group's own
    /// loci are too few.
    pub sample: Vec<ContigLoci>,
}

/// The parameter groups of a genome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParameterGroups {
    /// The large contigs in order, then the small ones, if there are any.
    pub groups: Vec<ParameterGroup>,
}

impl ParameterGroups {
    /// The index of the group whose parameters apply to a contig.
    pub fn of_contig(&self, contig: usize) -> usize {
        let found = self.groups.binary_search_by_key(&contig, |group| group.contig.unwrap_or(usize::MAX));
        found.unwrap_or(self.groups.len().saturating_sub(1))
    }
}

/// ParameterGroups contigs that hold these numbers of loci. The samples hold at most 65,536 loci for a group
/// and 1.6 million in all.
pub fn parameter_groups(sizes: &[usize]) -> ParameterGroups {
    let least = FEWEST_LOCI.max(sizes.iter().sum::<usize>().div_ceil(MOST_GROUPS));
    let occupied = || (0..sizes.len()).filter(|&contig| sizes[contig] > 0);
    let (large, small): (Vec<_>, Vec<_>) = occupied().partition(|&contig| sizes[contig] >= least);
    let runs = GROUP_RUNS.min(GENOME_RUNS / (large.len() + 1));
    let own =
        |&contig: &usize| ParameterGroup { contig: Some(contig), sample: spread(&[contig], sizes, runs) };
    let mut groups: Vec<ParameterGroup> = large.iter().map(own).collect();
    if !small.is_empty() {
        let enough = small.iter().map(|&contig| sizes[contig]).sum::<usize>() >= FEWEST_LOCI;
        let source = if enough { small } else { occupied().collect() };
        groups.push(ParameterGroup { contig: None, sample: spread(&source, sizes, runs) });
    }
    ParameterGroups { groups }
}

/// Evenly spaced runs of the contigs laid end to end, cut at the contigs' ends.
fn spread(contigs: &[usize], sizes: &[usize], runs: usize) -> Vec<ContigLoci> {
    let total: usize = contigs.iter().map(|&contig| sizes[contig]).sum();
    let (runs, length) = if total <= runs * RUN { (1, total) } else { (runs, RUN) };
    let mut pieces = Vec::new();
    let (mut index, mut offset) = (0, 0);
    for run in 0..runs {
        let mut start = run * total / runs + (total / runs - length) / 2;
        let end = start + length;
        while start < end {
            let contig = contigs[index];
            let stop = end.min(offset + sizes[contig]);
            if start < stop {
                pieces.push(ContigLoci { contig, loci: start - offset..stop - offset });
                start = stop;
            } else {
                offset += sizes[contig];
                index += 1;
            }
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loci(group: &ParameterGroup) -> usize {
        group.sample.iter().map(|piece| piece.loci.len()).sum()
    }

    #[test]
    fn large_contigs_stand_alone_and_small_ones_share() {
        let mut sizes = vec![1_000_000, 0, 20_000];
        sizes.extend([7; 20_000]);
        let plan = parameter_groups(&sizes);
        assert_eq!([0, 2, 3, 20_002].map(|contig| plan.of_contig(contig)), [0, 1, 2, 2]);
        assert_eq!(plan.groups.iter().map(loci).collect::<Vec<_>>(), [65_536, 20_000, 65_536]);
        assert!(plan.groups[0].sample[63].loci.start > 980_000);
        assert!(plan.groups[2].sample.iter().all(|piece| piece.contig > 2 && piece.loci.end <= 7));
    }

    #[test]
    fn a_few_stray_loci_borrow_from_the_genome() {
        let plan = parameter_groups(&[30_000, 12]);
        assert_eq!(loci(&plan.groups[plan.of_contig(1)]), 30_012);
    }

    #[test]
    fn the_total_is_capped() {
        let plan = parameter_groups(&[200_000; 150]);
        assert!(plan.groups.iter().map(loci).sum::<usize>() <= GENOME_RUNS * RUN);
    }
}
