//! Genes in order of their starts, and the choice of a region's gene.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::genome::contig::canonical;

/// A promoter reaches this many bases before a gene's start.
pub const UPSTREAM: i64 = 2000;
/// A promoter reaches this many bases after a gene's start.
pub const DOWNSTREAM: i64 = 500;

/// A gene. Its coordinates are as in BED.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gene {
    /// Its name, or else its id.
    pub name: String,
    /// The number of bases before it.
    pub start: u32,
    /// Its last position.
    pub end: u32,
    /// Whether it is on the plus strand.
    pub forward: bool,
    /// What any of its exons cover, in order.
    pub exons: Vec<(u32, u32)>,
}

impl Gene {
    /// The 1-based position of its first transcribed base.
    pub fn first_base(&self) -> u32 {
        if self.forward { self.start + 1 } else { self.end }
    }

    /// The start and end of its body and its promoter together.
    pub fn reach(&self) -> (u32, u32) {
        let (before, after) = if self.forward { (UPSTREAM, DOWNSTREAM) } else { (DOWNSTREAM, UPSTREAM) };
        let start = self.first_base().saturating_sub(before as u32 + 1);
        (self.start.min(start), self.end.max(self.first_base().saturating_add(after as u32)))
    }

    fn overlaps(&self, start: u32, end: u32) -> bool {
        self.start < end && start < self.end
    }
}

/// A region's gene.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Nearest<'a> {
    /// The gene.
    pub gene: &'a Gene,
    /// Bases from the gene's start to the region's nearest base, negative upstream.
    pub distance: i64,
    /// `promoter`, `body` or `intergenic`.
    pub relation: &'static str,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct ContigGenes {
    /// In order of their first bases.
    genes: Vec<Gene>,
    longest: u32,
}

/// The genes of each contig, by its canonical name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Genes(BTreeMap<String, ContigGenes>);

impl Genes {
    /// Sets a contig's genes.
    pub(crate) fn insert(&mut self, contig: String, mut genes: Vec<Gene>) {
        genes.sort_by(|a, b| (a.first_base(), &a.name).cmp(&(b.first_base(), &b.name)));
        if let Some(longest) = genes.iter().map(|gene| gene.end - gene.start).max() {
            self.0.insert(contig, ContigGenes { genes, longest });
        }
    }

    /// The canonical names of the contigs that have genes.
    pub fn contigs(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Every gene that may overlap an interval or have its promoter there, and one more on each side.
    fn around(&self, chrom: &str, start: u32, end: u32) -> &[Gene] {
        let Some(ContigGenes { genes, longest }) = self.0.get(canonical(chrom)) else { return &[] };
        let reach = UPSTREAM.max(i64::from(*longest));
        let before = |place: i64| genes.partition_point(|gene| i64::from(gene.first_base()) <= place);
        &genes[before(i64::from(start) - reach).saturating_sub(1)
            ..genes.len().min(before(i64::from(end) + reach) + 1)]
    }

    /// The genes that overlap an interval.
    pub fn overlapping(&self, chrom: &str, start: u32, end: u32) -> impl Iterator<Item = &Gene> {
        self.around(chrom, start, end).iter().filter(move |gene| gene.overlaps(start, end))
    }

    /// The genes whose promoter or body an interval touches.
    pub fn touching(&self, chrom: &str, start: u32, end: u32) -> impl Iterator<Item = &Gene> {
        self.around(chrom, start, end)
            .iter()
            .filter(move |gene| gene.reach().0 < end && start < gene.reach().1)
    }

    /// The few genes that can be [nearest](Self::nearest) to any part of an interval.
    pub fn near(&self, chrom: &str, start: u32, end: u32) -> Vec<&Gene> {
        let genes = self.around(chrom, start, end);
        let before = genes.iter().map(Gene::first_base).rfind(|&base| base <= start).unwrap_or(0);
        let after = genes.iter().map(Gene::first_base).find(|&base| base > end).unwrap_or(u32::MAX);
        let is_near = |gene: &&Gene| {
            (before..=after).contains(&gene.first_base()) || gene.reach().0 < end && start < gene.reach().1
        };
        genes.iter().filter(is_near).collect()
    }

    /// The gene with the nearest start: among those whose promoter the interval touches, or else
    /// among those that it overlaps, or else among all of the contig.
    pub fn nearest(&self, chrom: &str, start: u32, end: u32) -> Option<Nearest<'_>> {
        Self::nearest_of(self.around(chrom, start, end).iter(), start, end)
    }

    /// The same choice among some genes.
    pub fn nearest_of<'a>(
        genes: impl Iterator<Item = &'a Gene>,
        start: u32,
        end: u32,
    ) -> Option<Nearest<'a>> {
        let placed = genes.map(|gene| {
            let [first, last] = [i64::from(start) + 1, i64::from(end)]
                .map(|position| position - i64::from(gene.first_base()));
            let distance = first.max(last.min(0)) * if gene.forward { 1 } else { -1 };
            let in_promoter = (-UPSTREAM..=DOWNSTREAM).contains(&distance);
            (if in_promoter { 0 } else { 2 - usize::from(gene.overlaps(start, end)) }, distance, gene)
        });
        let (rank, distance, gene) = placed.min_by_key(|&(rank, distance, _)| (rank, distance.abs()))?;
        Some(Nearest { gene, distance, relation: ["promoter", "body", "intergenic"][rank] })
    }
}
