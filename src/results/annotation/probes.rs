//! The genes and island relations that an array's manifest gives its probes.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::genome::cut;
use crate::genome::manifest::{PROBE_COLUMNS, stem};
use crate::progress::{Progress, Warning};
use crate::store::Store;
use crate::text::number::is_missing;
use crate::text::quote;
use crate::text::table::Table;

/// As Illumina, Zhou and GDC name them, and then as people do.
const GENE_COLUMNS: [&str; 7] =
    ["UCSC_RefGene_Name", "genesUniq", "Gene_Symbol", "gene", "genes", "gene_name", "symbol"];
const ISLAND_COLUMNS: [&str; 5] =
    ["Relation_to_UCSC_CpG_Island", "Relation_to_Island", "CGIposition", "Feature_Type", "island_relation"];
/// The part of each of `UCSC_RefGene_Name`'s transcripts that a probe lies in.
const PART_COLUMN: &str = "UCSC_RefGene_Group";
const PROMOTER_PARTS: [&str; 6] = ["TSS200", "TSS1500", "5'UTR", "5UTR", "1stExon", "exon_1"];

/// What a manifest says of a probe. Many probes share one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProbeNote {
    /// Each gene, and whether the probe lies in a promoter of it.
    pub genes: Vec<(String, bool)>,
    /// 0 in an island, 1 on a shore, 2 on a shelf and 3 in open sea.
    pub island: Option<usize>,
}

/// The notes on a store's probes, by place.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProbeNotes {
    /// Whether the manifest names genes,
    pub has_genes: bool,
    /// their parts,
    pub has_parts: bool,
    /// and relations to islands.
    pub has_islands: bool,
    notes: Vec<ProbeNote>,
    /// Each contig's positions, ascending, with the indices of their notes.
    contigs: BTreeMap<String, Vec<(u32, u32)>>,
}

fn items(cell: &str) -> impl Iterator<Item = &str> {
    cell.split([';', ',']).map(str::trim)
}

fn island_relation(label: &str) -> Option<usize> {
    let label = label.to_lowercase();
    ["island", "shore", "shelf", "sea"]
        .iter()
        .position(|word| label.ends_with(word) && !label.starts_with("no"))
}

impl ProbeNotes {
    /// Reads the notes on a store's probes, if it has probes and the manifest has such columns.
    pub fn read(path: &Path, store: &Store, progress: &dyn Progress) -> Result<Option<Self>> {
        let mut table = Table::open(path)?;
        let header = table.header();
        let (genes, islands) = (header.column(&GENE_COLUMNS), header.column(&ISLAND_COLUMNS));
        let parts = header.column(&GENE_COLUMNS[..1]).and(header.column(&[PART_COLUMN]));
        if !store.has_probes() || genes.or(islands).is_none() {
            return Ok(None);
        }
        let used: Vec<_> = genes.into_iter().chain(islands).map(|column| &*header.names[column]).collect();
        progress.note(&format!("Annotation: the manifest's {}", used.join(" and ")));
        let id = header.column(&PROBE_COLUMNS).unwrap_or(0);
        let (mut indices, mut probes) = (HashMap::<ProbeNote, u32>::new(), HashMap::<Box<str>, u32>::new());
        let mut unknown = None;
        while let Some(row) = table.next_row()? {
            let [names, parts, labels] =
                [genes, parts, islands].map(|column| column.map(|own| row.text(own)).unwrap_or_default());
            let (mut note, mut parts) = (ProbeNote::default(), items(&parts));
            for (name, part) in items(&names).map(|name| (name, parts.next().unwrap_or_default())) {
                match note.genes.iter_mut().find(|(known, _)| known == name) {
                    Some((_, in_promoter)) => *in_promoter |= PROMOTER_PARTS.contains(&part),
                    None if is_missing(name.as_bytes()) => {}
                    None => note.genes.push((name.into(), PROMOTER_PARTS.contains(&part))),
                }
            }
            // Illumina and Zhou leave open sea blank.
            note.island = if is_missing(labels.as_bytes()) {
                Some(3)
            } else {
                items(&labels).filter_map(island_relation).min()
            };
            if note.island.is_none() && unknown.is_none() {
                unknown = Some(format!("line {}: {}", row.line(), quote(&labels)));
            }
            let (next, id) = (indices.len() as u32, row.text(id));
            let index = *indices.entry(note).or_insert(next);
            probes.extend([Some(&*id), stem(&id)].into_iter().flatten().map(|id| (id.into(), index)));
        }
        if let Some(unknown) = unknown {
            let name = path.file_name().unwrap_or_default().display();
            let text =
                format!("{name}, {unknown} is not Island, Shore, Shelf or OpenSea; such probes get NA");
            progress.warn(&Warning::new("manifest_islands", text));
        }

        let mut contigs = BTreeMap::<String, Vec<_>>::new();
        for contig in store.contigs() {
            for loci in cut(contig.loci.clone(), 1 << 16) {
                let placed =
                    store.positions(loci.clone())?.into_iter().zip(store.probes(loci)?.unwrap_or_default());
                let note = |id: &str| probes.get(id).or_else(|| probes.get(stem(id)?)).copied();
                let noted = placed.filter_map(|(position, id)| Some((position, note(&id)?)));
                contigs.entry(contig.name.clone()).or_default().extend(noted);
            }
        }
        let mut notes = vec![ProbeNote::default(); indices.len()];
        indices.into_iter().for_each(|(note, index)| notes[index as usize] = note);
        let [has_genes, has_parts, has_islands] = [genes, parts, islands].map(|column| column.is_some());
        Ok(Some(Self { has_genes, has_parts, has_islands, notes, contigs }))
    }

    /// The position and note of each probe in an interval, given as in BED.
    pub fn within(
        &self,
        chrom: &str,
        start: u32,
        end: u32,
    ) -> impl Iterator<Item = (u32, &ProbeNote)> + Clone {
        let probes = self.contigs.get(chrom).map_or(&[][..], Vec::as_slice);
        let [first, last] = [start, end].map(|bound| probes.partition_point(|probe| probe.0 <= bound));
        probes[first..last]
            .iter()
            .filter_map(|&(position, note)| Some((position, self.notes.get(note as usize)?)))
    }
}
