//! The columns that say where regions and loci lie. The user's genes and islands come before a manifest's.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use arrow_array::{Int64Array, StringArray};

use super::Annotation;
use super::probes::ProbeNotes;
use crate::genome::Genome;
use crate::genome::genes::{Genes, Nearest};
use crate::input::covariates::island_relation;
use crate::results::columns::NamedColumns;
use crate::results::regions::Listed;

/// The columns that annotation can add. Only regions get the last.
pub const COLUMNS: [&str; 5] = ["gene", "tss_distance", "gene_relation", "island_relation", "genes"];

/// Neighbouring loci that share one search for the genes near them.
const NEIGHBOURS: usize = 64;

/// Where an interval lies among the genes.
#[derive(Default)]
struct GenePlace<'a> {
    gene: Option<Cow<'a, str>>,
    distance: Option<i64>,
    relation: Option<&'static str>,
}

impl<'a> From<Option<Nearest<'a>>> for GenePlace<'a> {
    fn from(nearest: Option<Nearest<'a>>) -> Self {
        nearest.map_or(Self::default(), |Nearest { gene, distance, relation }| Self {
            gene: Some((&*gene.name).into()),
            distance: Some(distance),
            relation: Some(relation),
        })
    }
}

/// The gene that most of an interval's probes name, among those whose promoter it touches if any.
fn by_probes<'a>(probes: &'a ProbeNotes, chrom: &str, start: u32, end: u32) -> GenePlace<'a> {
    let (notes, mut votes) = (probes.within(chrom, start, end), HashMap::new());
    for (order, (gene, in_promoter)) in notes.clone().flat_map(|(_, note)| &note.genes).enumerate() {
        let (is_promoter, count, _) = votes.entry(&**gene).or_insert((false, 0, Reverse(order)));
        (*is_promoter, *count) = (*is_promoter | in_promoter, *count + 1);
    }
    let best = votes.into_iter().max_by_key(|(_, vote)| *vote);
    let relation = best.map_or("intergenic", |(_, vote)| if vote.0 { "promoter" } else { "body" });
    let relation = (notes.count() > 0).then_some(relation);
    GenePlace { gene: best.map(|(gene, _)| gene.into()), distance: None, relation }
}

impl Annotation {
    /// The manifest's notes, if the genes come from them.
    pub fn probe_genes(&self) -> Option<&ProbeNotes> {
        self.probes.as_ref().map(|own| &own.features).filter(|own| own.has_genes && self.genes.is_none())
    }

    /// The manifest's notes, if the relations to islands come from them.
    pub fn probe_islands(&self) -> Option<&ProbeNotes> {
        self.probes.as_ref().map(|own| &own.features).filter(|own| own.has_islands && self.islands.is_none())
    }

    /// Whether it knows of genes.
    pub fn has_genes(&self) -> bool {
        self.genes.is_some() || self.probe_genes().is_some()
    }

    /// Every gene whose promoter or body an interval touches, once and joined by semicolons.
    fn genes_in(&self, chrom: &str, start: u32, end: u32) -> Option<String> {
        let given = self.genes.iter().flat_map(|genes| genes.features.touching(chrom, start, end));
        let notes = self.probe_genes().into_iter().flat_map(|probes| probes.within(chrom, start, end));
        let names =
            given.map(|gene| &*gene.name).chain(notes.flat_map(|(_, note)| &note.genes).map(|own| &*own.0));
        let mut seen = HashSet::new();
        Some(names.filter(|name| seen.insert(*name)).collect::<Vec<_>>().join(";"))
            .filter(|all| !all.is_empty())
    }

    fn island_relation(&self, chrom: &str, start: u32, end: u32) -> Option<&'static str> {
        let relation = match &self.islands {
            Some(islands) => Some(islands.features.spans(chrom))
                .filter(|spans| !spans.is_empty())
                .map(|spans| island_relation(spans, start + 1, end)),
            None => self.probe_islands()?.within(chrom, start, end).filter_map(|(_, note)| note.island).min(),
        };
        Some(["island", "shore", "shelf"].get(relation?).unwrap_or(&"open_sea"))
    }

    /// Adds the columns that this annotation can fill. `places` is empty if it has no genes.
    fn add<'a>(
        &self,
        mut columns: NamedColumns,
        places: &[GenePlace],
        intervals: impl Iterator<Item = (&'a str, u32, u32)>,
    ) -> NamedColumns {
        if self.has_genes() {
            columns = columns
                .with_gaps(COLUMNS[0], StringArray::from_iter(places.iter().map(|own| own.gene.as_ref())));
        }
        if self.genes.is_some() {
            columns =
                columns.with_gaps(COLUMNS[1], Int64Array::from_iter(places.iter().map(|own| own.distance)));
        }
        if self.genes.is_some() || self.probe_genes().is_some_and(|probes| probes.has_parts) {
            columns =
                columns.with_gaps(COLUMNS[2], StringArray::from_iter(places.iter().map(|own| own.relation)));
        }
        if self.islands.is_some() || self.probe_islands().is_some() {
            let relations = intervals.map(|(chrom, start, end)| self.island_relation(chrom, start, end));
            columns = columns.with_gaps(COLUMNS[3], StringArray::from_iter(relations));
        }
        columns
    }

    /// Adds the columns for some regions.
    pub fn add_to_regions(&self, columns: NamedColumns, regions: &[Listed]) -> NamedColumns {
        let intervals = || regions.iter().map(|own| (&*own.chrom, own.start, own.end));
        let place = |(chrom, start, end)| match &self.genes {
            Some(genes) => Some(genes.features.nearest(chrom, start, end).into()),
            None => self.probe_genes().map(|probes| by_probes(probes, chrom, start, end)),
        };
        let columns = self.add(columns, &intervals().filter_map(place).collect::<Vec<_>>(), intervals());
        if !self.has_genes() {
            return columns;
        }
        let genes = intervals().map(|(chrom, start, end)| self.genes_in(chrom, start, end));
        columns.with_gaps(COLUMNS[4], StringArray::from_iter(genes))
    }

    /// Adds the columns for consecutive loci at these positions. A manifest gives each all its genes.
    pub fn add_to_loci(
        &self,
        columns: NamedColumns,
        genome: &Genome,
        loci: Range<usize>,
        positions: &[u32],
    ) -> NamedColumns {
        let mut places = Vec::new();
        for piece in genome.pieces(loci.clone()) {
            let (chrom, positions) = (&*genome.names[piece.contig], &positions[piece.from(loci.start)]);
            if let Some(genes) = &self.genes {
                for positions in positions.chunks(NEIGHBOURS) {
                    let near = genes.features.near(
                        chrom,
                        positions[0].saturating_sub(1),
                        positions[positions.len() - 1],
                    );
                    let nearest =
                        |&at: &u32| Genes::nearest_of(near.iter().copied(), at.saturating_sub(1), at);
                    places.extend(positions.iter().map(nearest).map(GenePlace::from));
                }
            } else if let Some(probes) = self.probe_genes() {
                places.extend(positions.iter().map(|&at| GenePlace {
                    gene: self.genes_in(chrom, at.saturating_sub(1), at).map(Into::into),
                    ..by_probes(probes, chrom, at.saturating_sub(1), at)
                }));
            }
        }
        let intervals =
            genome.chroms(loci).zip(positions).map(|(chrom, &at)| (chrom, at.saturating_sub(1), at));
        self.add(columns, &places, intervals)
    }
}
