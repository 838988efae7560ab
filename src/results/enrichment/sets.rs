//! Gene sets from GMT files and features from BED files, as ranges of the tested loci.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use super::line::disjoint;
use crate::error::{Error, Result, refuse};
use crate::genome::Genome;
use crate::genome::bed::{self, Interval};
use crate::progress::Progress;
use crate::results::annotation::Annotation;
use crate::results::sites::SiteTable;
use crate::text::number::is_missing;
use crate::text::{Chunk, Chunks, list, quote, words};

const GMT_LINE: &str = "a line of a GMT file has a set's name, a description and its genes";
/// A BED file with more names than this, most of them used once, names intervals and not sets.
const MOST_LONE_NAMES: usize = 1000;

/// A gene set, or the features of one name.
#[derive(Debug, Clone)]
pub struct TargetSet {
    /// Its name.
    pub name: String,
    /// What a GMT file says of it.
    pub description: Option<String>,
    /// Its targets that hold tested loci, in genome order.
    pub members: Vec<usize>,
}

/// The sets of one file.
#[derive(Debug, Clone)]
pub struct Collection {
    /// The file's name.
    pub file: String,
    /// The loci of each gene or feature.
    pub(super) targets: Vec<Vec<Range<usize>>>,
    /// The targets' names, if they are genes.
    pub(super) genes: Option<Vec<String>>,
    pub(super) sets: Vec<TargetSet>,
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Whether a BED file's fourth cell is a bedGraph's value, or the number of CpGs by which UCSC names an island.
fn is_measure(cell: &str) -> bool {
    cell.starts_with("CpG:") || cell.contains('.') && cell.parse::<f64>().is_ok()
}

/// Each gene that has tested loci, with them, in genome order.
fn tested_genes(
    annotation: &Annotation,
    table: &SiteTable,
    genome: &Genome,
) -> Result<Vec<(String, Vec<Range<usize>>)>> {
    let mut intervals = Vec::new();
    for chrom in &genome.names {
        let given = annotation.genes.iter().flat_map(|genes| genes.features.touching(chrom, 0, u32::MAX));
        intervals.extend(given.map(|gene| (&*gene.name, (&**chrom, gene.reach().0, gene.reach().1))));
        for (at, note) in
            annotation.probe_genes().into_iter().flat_map(|probes| probes.within(chrom, 0, u32::MAX))
        {
            intervals.extend(note.genes.iter().map(|(gene, _)| (&**gene, (&**chrom, at - 1, at))));
        }
    }
    let mut genes: BTreeMap<String, (&str, Vec<Range<usize>>)> = BTreeMap::new();
    for ((name, _), loci) in intervals.iter().zip(table.locate(genome, intervals.iter().map(|own| own.1))?) {
        let ranges = &mut genes.entry(name.to_uppercase()).or_insert((name, Vec::new())).1;
        match ranges.last_mut() {
            Some(last) if last.end == loci.start => last.end = loci.end,
            _ => ranges.push(loci),
        }
    }
    let genes = genes.into_values().map(|(name, ranges)| (name.to_owned(), disjoint(ranges)));
    let mut genes: Vec<_> = genes.filter(|(_, ranges)| !ranges.is_empty()).collect();
    genes.sort_by_key(|(_, ranges)| ranges[0].start);
    Ok(genes)
}

/// Passes `take` each set's name, description and genes.
fn read_gmt(path: &Path, mut take: impl FnMut(&str, &str, &[&str])) -> Result<()> {
    let (mut chunks, mut chunk, mut lines) = (Chunks::open(path)?, Chunk::default(), HashMap::new());
    while chunks.next(&mut chunk, 1 << 17)? {
        for (text, line) in String::from_utf8_lossy(&chunk.bytes).lines().zip(chunk.lines_before + 1..) {
            // A spreadsheet may have put quotes round a cell.
            let cells: Vec<&str> =
                text.split('\t').map(|cell| cell.trim().trim_matches('"').trim()).collect();
            let problem = match &cells[..] {
                _ if text.starts_with('#') || cells.iter().all(|cell| cell.is_empty()) => continue,
                [name, description, genes @ ..] if !name.is_empty() => {
                    let Some(first) = lines.insert(name.to_string(), line) else {
                        take(name, description, genes);
                        continue;
                    };
                    format!(
                        "the set {} is also on line {first}; a GMT file has one line for each set",
                        quote(name)
                    )
                }
                _ => format!("{GMT_LINE}, with tabs between, but this is {}", quote(text)),
            };
            return Err(Error::at_line(path, line, problem));
        }
    }
    Ok(())
}

impl Collection {
    /// Reads gene sets. Names match in any letter case, and a set with no tested gene is left out.
    pub fn of_genes(
        path: &Path,
        annotation: &Annotation,
        table: &SiteTable,
        genome: &Genome,
        progress: &dyn Progress,
    ) -> Result<Self> {
        if !annotation.has_genes() {
            refuse!(
                "--sets needs to know where the genes lie; add --genes with a GTF or GFF3 file of the data's genome build"
            );
        }
        let (names, targets): (Vec<_>, Vec<_>) = tested_genes(annotation, table, genome)?.into_iter().unzip();
        let index: HashMap<String, usize> = names.iter().map(|name| name.to_uppercase()).zip(0..).collect();
        let (mut sets, mut all, mut listed, mut examples) = (Vec::new(), 0, HashSet::new(), Vec::new());
        // How often a set's description is a gene, and how often its first gene is.
        let mut are_genes = [0, 0];
        read_gmt(path, |name, description, genes| {
            for (count, cell) in are_genes.iter_mut().zip([&description].into_iter().chain(genes)) {
                *count += usize::from(*cell != name && index.contains_key(&cell.to_uppercase()));
            }
            let genes = genes.iter().filter(|gene| !gene.is_empty());
            examples.extend(genes.clone().take(3 - examples.len()).map(ToString::to_string));
            // Enrichr may follow a gene with its weight.
            let genes: Vec<_> =
                genes.map(|gene| gene.split(',').next().unwrap_or(gene).to_uppercase()).collect();
            let mut members: Vec<usize> = genes.iter().filter_map(|gene| index.get(gene).copied()).collect();
            members.sort_unstable();
            members.dedup();
            listed.extend(genes);
            all += 1;
            let description = (!is_missing(description.as_bytes())).then(|| description.into());
            sets.extend((!members.is_empty()).then(|| TargetSet { name: name.into(), description, members }));
        })?;
        if 2 * are_genes[0] > are_genes[1].max(1) {
            return Err(Error::input(
                path,
                format!("its second column holds genes, but {GMT_LINE}; insert a column of NA"),
            ));
        }
        if sets.is_empty() {
            let problem = match &examples[..] {
                [] => format!("it holds no genes; {GMT_LINE}"),
                _ => format!(
                    "its genes, such as {}, are not among those with tested loci, such as {}; use sets of the same species \
                     and kind of name",
                    list(&examples),
                    list(&names[..names.len().min(3)])
                ),
            };
            return Err(Error::input(path, problem));
        }
        progress.note(&format!(
            "{}: testing {} of {}; {} of its {} and {} others have tested loci",
            file_name(path),
            words::count(sets.len()),
            words::counted(all, "set", "sets"),
            words::count(listed.iter().filter(|gene| index.contains_key(*gene)).count()),
            words::counted(listed.len(), "gene", "genes"),
            words::count(index.keys().filter(|gene| !listed.contains(*gene)).count()),
        ));
        Ok(Self { file: file_name(path), targets, genes: Some(names), sets })
    }

    /// Reads features: a set for each name, and one of the whole file unless all have the same name.
    pub fn of_features(
        path: &Path,
        table: &SiteTable,
        genome: &Genome,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let (intervals, file) = (bed::read(path)?, file_name(path));
        let located = table.locate(genome, intervals.iter().map(|own| (&*own.chrom, own.start, own.end)))?;
        let mut named: BTreeMap<&str, Vec<Range<usize>>> = BTreeMap::new();
        for (Interval { name, .. }, loci) in intervals.iter().zip(&located) {
            if let Some(name) = name.as_deref().filter(|name| !is_measure(name)) {
                named.entry(name).or_default().push(loci.clone());
            }
        }
        if named.len() > MOST_LONE_NAMES && 2 * named.len() > intervals.len() {
            progress.note(&format!(
                "{file}: nearly every interval has a name of its own, so they are tested as one set"
            ));
            named.clear();
        }
        let whole = named.values().all(|own| own.len() < located.len()).then_some((&*file, located));
        let (mut targets, mut sets) = (Vec::new(), Vec::new());
        for (name, ranges) in whole.into_iter().chain(named) {
            let first = targets.len();
            targets.extend(disjoint(ranges).into_iter().map(|range| vec![range; 1]));
            let members = Vec::from_iter(first..targets.len());
            sets.extend((!members.is_empty()).then(|| TargetSet {
                name: name.into(),
                description: None,
                members,
            }));
        }
        if sets.is_empty() {
            let problem = format!(
                "none of its intervals holds a tested locus; use a file of the data's genome build, with contigs named like {}",
                quote(&genome.names[0])
            );
            return Err(Error::input(path, problem));
        }
        progress.note(&format!(
            "{file}: testing {}",
            words::counted(sets.len(), "set of features", "sets of features")
        ));
        Ok(Self { file, targets, genes: None, sets })
    }
}
