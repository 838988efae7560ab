//! Reads genes from GTF, GFF3 and BED.
//!
//! All are read as features that name a parent. The features under one root that overlap
//! make a gene, so a file needs no `gene` rows, and copies of a gene that share an id stay apart.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::genes::{Gene, Genes};
use crate::error::{Error, Result};
use crate::genome::bed::join_overlaps;
use crate::genome::contig::canonical;
use crate::progress::Progress;
use crate::text::number::{is_missing, parse_whole};
use crate::text::{Chunk, Chunks, quote};

/// The attributes that name a gene, best first.
const NAMES: [&str; 6] = ["gene_name", "gene_symbol", "gene", "Name", "gene_id", "locus_tag"];
/// The most steps from a feature to its gene.
const DEEPEST: usize = 4;

/// All rows of one gene or transcript.
#[derive(Debug, Default)]
struct Feature {
    parent: Option<String>,
    /// With its place in [`NAMES`].
    name: Option<(usize, String)>,
    span: Option<(u32, u32)>,
    forward: bool,
    exons: Vec<(u32, u32)>,
}

#[derive(Debug, Default)]
struct Reader {
    /// By contig and id.
    features: BTreeMap<String, HashMap<String, Feature>>,
    unstranded: usize,
    /// The chromosome that a RefSeq accession stands for.
    aliases: HashMap<String, String>,
}

/// Reads a file, which may be compressed.
pub(crate) fn read(path: &Path, progress: &dyn Progress) -> Result<Genes> {
    let (mut chunks, mut chunk, mut reader) = (Chunks::open(path)?, Chunk::default(), Reader::default());
    'file: while chunks.next(&mut chunk, 1 << 18)? {
        for (line, text) in (chunk.lines_before + 1..).zip(String::from_utf8_lossy(&chunk.bytes).lines()) {
            let text = text.trim();
            if text.starts_with("##FASTA") {
                break 'file;
            }
            let is_remark = ["#", "\"#", "track ", "browser "].iter().any(|mark| text.starts_with(mark));
            if !is_remark && !text.is_empty() {
                reader.add(text).map_err(|problem| Error::at_line(path, line, problem))?;
            }
        }
    }
    let (mut genes, mut count) = (Genes::default(), 0);
    for (contig, features) in reader.features {
        let own = assemble(&features);
        count += own.len();
        if let Some(alias) = reader.aliases.remove(&contig) {
            genes.insert(alias, own.clone());
        }
        genes.insert(contig, own);
    }
    if count == 0 {
        let problem = "it holds no genes; give a GTF or GFF3 file with gene, transcript or exon rows that have a strand, or BED with 6 or 12 columns";
        return Err(Error::input(path, problem));
    }
    let skipped = match reader.unstranded {
        0 => String::new(),
        rows => format!("; rows skipped for having no strand: {rows}"),
    };
    progress.note(&format!("{}: {count} genes{skipped}", path.display()));
    Ok(genes)
}

impl Reader {
    fn add(&mut self, line: &str) -> Result<(), String> {
        // GTF has a type where BED has its end.
        let fields = || line.split('\t').map(unquote);
        let is_bed = fields()
            .nth(2)
            .is_some_and(|field| !field.is_empty() && !field.contains(char::is_alphabetic) && field != ".");
        if is_bed { self.add_bed(&Vec::from_iter(fields())) } else { self.add_feature(line) }
    }

    /// A transcript, whose blocks are its exons. Those of one name that overlap make a gene.
    fn add_bed(&mut self, fields: &[Cow<str>]) -> Result<(), String> {
        let [chrom, start, end, name, _, strand, rest @ ..] = fields else {
            return Err("genes as BED need a name in column 4 and a strand in column 6".into());
        };
        let (start, end) = (position(start)?, position(end)?);
        if end <= start {
            return Err(format!("the gene ends at {end}, not after its start at {start}"));
        }
        let Some(forward) = self.is_forward(strand)? else { return Ok(()) };
        let name = if is_missing(name.as_bytes()) {
            format!("{chrom}:{}-{end}", start + 1)
        } else {
            name.to_string()
        };
        let numbers = |list: &str| list.split_terminator(',').map(position).collect::<Result<Vec<_>, _>>();
        let mut exons = Vec::new();
        if let [_, _, _, _, sizes, offsets, ..] = rest {
            let exon = |(offset, size): (u32, u32)| {
                ((start + offset).min(end), (start + offset).saturating_add(size).min(end))
            };
            exons.extend(numbers(offsets)?.into_iter().zip(numbers(sizes)?).map(exon));
        }
        let features = self.features.entry(canonical(chrom).into()).or_default();
        let feature = Feature {
            parent: Some(name.clone()),
            name: Some((0, name)),
            span: Some((start, end)),
            forward,
            exons,
        };
        features.insert(format!("\t{}", features.len()), feature);
        Ok(())
    }

    /// None, and counted, if a row has no strand.
    fn is_forward(&mut self, strand: &str) -> Result<Option<bool>, String> {
        match strand {
            "+" | "-" => Ok(Some(strand == "+")),
            "." | "?" => {
                self.unstranded += 1;
                Ok(None)
            }
            other => Err(format!("the strand {} must be +, - or a dot", quote(other))),
        }
    }

    /// Notes the chromosome that a RefSeq `region` is. Scaffolds name their chromosome too, but are not it.
    fn add_alias(&mut self, contig: &str, attributes: &str) {
        let get = |wanted: &str| {
            split_attributes(attributes).find(|(key, _)| *key == wanted).map(|(_, value)| value)
        };
        let alias = match get("genome").as_deref() {
            Some("chromosome") => get("chromosome"),
            Some("mitochondrion") => Some("M".into()),
            None if contig.starts_with("NC_") => get("chromosome"),
            _ => None,
        };
        self.aliases.extend(alias.map(|alias| (canonical(contig).into(), canonical(&alias).into())));
    }

    fn add_feature(&mut self, line: &str) -> Result<(), String> {
        let mut fields = line.splitn(9, '\t').map(unquote);
        let [chrom, _, kind, first, last, _, strand, _, Some(attributes)] = [(); 9].map(|()| fields.next())
        else {
            return Err(format!(
                "the line has {} tab-separated fields, but GTF and GFF3 have 9, and BED 6 or 12; give the file as its source published it",
                line.split('\t').count()
            ));
        };
        let [chrom, kind, first, last, strand] =
            [chrom, kind, first, last, strand].map(Option::unwrap_or_default);
        let (first, last) = (position(&first)?, position(&last)?);
        if first == 0 || last < first {
            return Err(format!(
                "the feature runs from {first} to {last}; positions count from 1, the lower first"
            ));
        }
        let kind = kind.to_ascii_lowercase();
        let (is_gene, is_exon) = (kind.ends_with("gene"), matches!(&*kind, "exon" | "cds"));
        let is_transcript = ["rna", "transcript", "gene_segment"].iter().any(|end| kind.ends_with(end));
        if kind == "region" {
            self.add_alias(&chrom, &attributes);
        }
        if !(is_gene || is_exon || is_transcript) {
            return Ok(());
        }
        let Some(forward) = self.is_forward(&strand)? else { return Ok(()) };

        let attributes: Vec<_> = split_attributes(&attributes).collect();
        let get = |wanted: &str| attributes.iter().find(|(key, _)| *key == wanted).map(|(_, value)| &**value);
        let parent = get("Parent").and_then(|parents| parents.split(',').next());
        let (id, parent) = match (get("ID"), parent, get("gene_id"), get("transcript_id")) {
            (id, Some(parent), ..) if is_exon || id.is_none() => (Cow::from(parent), None),
            (Some(id), parent, ..) => (id.into(), parent),
            // Copies of a gene may share even a transcript's id, but not its strand.
            (.., gene, Some(transcript)) if !is_gene => (format!("{strand}\t{transcript}").into(), gene),
            (.., Some(gene), _) => (gene.into(), None),
            _ => match get("Name") {
                Some(name) => (format!("{first}\t{name}").into(), None),
                None => return Err(format!("the {kind} has no gene_id, ID or Parent in field 9; add one")),
            },
        };
        let features = self.features.entry(canonical(&chrom).into()).or_default();
        let feature = features.entry(id.into_owned()).or_default();
        let (start, end) = feature.span.unwrap_or((first - 1, last));
        (feature.span, feature.forward) = (Some((start.min(first - 1), end.max(last))), forward);
        feature.exons.extend(is_exon.then_some((first - 1, last)));
        feature.parent = feature.parent.take().or_else(|| parent.map(Into::into));
        // An exon's own `Name` is not its gene's.
        let mut names = NAMES.iter().enumerate().filter(|(_, key)| **key != "Name" || kind != "exon");
        if let Some((rank, name)) = names.find_map(|(rank, key)| Some((rank, get(key)?)))
            && feature.name.as_ref().is_none_or(|(best, _)| rank < *best)
        {
            feature.name = Some((rank, name.into()));
        }
        Ok(())
    }
}

fn position(text: &str) -> Result<u32, String> {
    parse_whole(text.as_bytes()).map_err(|problem| format!("the position {} {problem}", quote(text)))
}

/// A field without the quotes that a spreadsheet puts around it.
fn unquote(field: &str) -> Cow<'_, str> {
    match field.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\"").into(),
        None => field.trim().into(),
    }
}

/// The pairs of `key "value"; …` or `key=value;…`, without empty values.
fn split_attributes(mut rest: &str) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
    let pairs = std::iter::from_fn(move || {
        rest = rest.trim_start_matches([';', ' ']);
        let (key, after) = rest.split_at(rest.find([' ', '=', ';'])?);
        let (is_gff, after) = (after.starts_with('='), after.trim_start_matches([' ', '=']));
        let (after, end) = after.strip_prefix('"').map_or((after, ';'), |inner| (inner, '"'));
        let value;
        (value, rest) = after.split_once(end).unwrap_or((after, ""));
        Some((key, if is_gff { decode(value.trim()) } else { value.trim().into() }))
    });
    pairs.filter(|(_, value)| !value.is_empty())
}

/// Undoes GFF3's percent-encoding.
fn decode(value: &str) -> Cow<'_, str> {
    let Some((head, rest)) = value.split_once('%') else { return value.into() };
    let mut bytes = head.as_bytes().to_vec();
    for part in rest.split('%') {
        let code = part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'%'));
        bytes.extend(&part.as_bytes()[if code.is_some() { 2 } else { 0 }..]);
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// Joins a contig's features into genes.
fn assemble(features: &HashMap<String, Feature>) -> Vec<Gene> {
    let mut parts: Vec<(&str, Gene)> = Vec::with_capacity(features.len());
    for (id, feature) in features {
        let (mut root, mut name) = (id, &feature.name);
        for _ in 0..DEEPEST {
            let Some(parent) = features.get(root).and_then(|own| own.parent.as_ref()) else { break };
            root = parent;
            name = features.get(root).map(|own| &own.name).filter(|own| own.is_some()).unwrap_or(name);
        }
        let name = name.as_ref().map_or(root.rsplit('\t').next().unwrap_or(root), |(_, name)| name).into();
        let ((start, end), exons) = (feature.span.unwrap_or_default(), feature.exons.clone());
        parts.push((root, Gene { name, start, end, forward: feature.forward, exons }));
    }
    // The longest part that starts first, which is the gene's own row if it has one, gives the name.
    parts.sort_by(|(a, first), (b, second)| {
        (a, first.forward, first.start, second.end, &first.name).cmp(&(
            b,
            second.forward,
            second.start,
            first.end,
            &second.name,
        ))
    });
    parts.dedup_by(|(root, next), (kept_root, kept)| {
        let joins = root == kept_root && next.forward == kept.forward && next.start <= kept.end;
        if joins {
            kept.end = kept.end.max(next.end);
            kept.exons.append(&mut next.exons);
        }
        joins
    });
    parts.iter_mut().for_each(|(_, gene)| join_overlaps(&mut gene.exons));
    parts.into_iter().map(|(_, gene)| gene).collect()
}
