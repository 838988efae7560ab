//! Where array probes lie: Illumina's and Zhou's manifests, and plain tables of probes.

use std::collections::HashMap;
use std::path::Path;

use super::contig::{CONTIG_COLUMNS, POSITION_COLUMNS};
use crate::error::{Error, Result};
use crate::text::number::is_missing;
use crate::text::quote;
use crate::text::table::{Header, Table};

/// The usual names of a column of probe ids, the most specific first.
pub const PROBE_COLUMNS: [&str; 11] = [
    "IlmnID",
    "probe",
    "Probe_ID",
    "probeID",
    "ID_REF",
    "TargetID",
    "Composite Element REF",
    "cpg",
    "CpG_ID",
    "Name",
    "ID",
];

const TYPE_COLUMNS: [&str; 5] = ["Infinium_Design_Type", "design", "designType", "type", "infinium"];

/// The chemistry of a probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Infinium {
    /// Two beads, one colour.
    I,
    /// One bead, two colours.
    II,
}

/// What a manifest says of one probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Probe {
    /// An index into [`Manifest::contigs`] and a 1-based position, unless the probe is unplaced.
    pub place: Option<(u32, u32)>,
    /// Its chemistry, if the manifest tells.
    pub infinium: Option<Infinium>,
}

/// Probes by id.
#[derive(Debug, Default)]
pub struct Manifest {
    contigs: Vec<String>,
    build: Option<String>,
    probes: HashMap<Box<str>, Probe>,
    /// EPICv2 probes by their id without its suffix.
    stems: HashMap<Box<str>, Probe>,
}

impl Manifest {
    /// Reads a manifest, finding its columns by name.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_build(path, None)
    }

    /// As [`Self::read`], with the places in a genome `build`: those of columns such as `CHR_hg38` and
    /// `Start_hg38`, or the main ones if the manifest says that they are of that build.
    pub fn read_build(path: &Path, build: Option<&str>) -> Result<Self> {
        let mut table = Table::open(path)?;
        let header = table.header();
        let unnamed = header.names.first().is_some_and(String::is_empty);
        let id = table.require(&PROBE_COLUMNS).or_else(|error| if unnamed { Ok(0) } else { Err(error) })?;
        let (build, others) = (build.map(build_name), other_builds(header));
        let chosen =
            others.iter().find(|(name, _)| Some(name) == build.as_ref()).map(|(_, columns)| *columns);
        let (contig, position, shift) = match (chosen, header.column(&["CpG_beg"])) {
            (Some(columns), _) => columns,
            (None, Some(column)) => (table.require(&CONTIG_COLUMNS)?, column, 1),
            (None, None) => (table.require(&CONTIG_COLUMNS)?, table.require(&POSITION_COLUMNS)?, 0),
        };
        let (build_column, mut stated) = (header.column(&["Genome_Build"]), None);
        let chemistry = header.column(&TYPE_COLUMNS);
        let (mut manifest, mut contigs) = (Self::default(), HashMap::new());
        while let Some(row) = table.next_row()? {
            if row.is_missing(id) {
                return Err(row.bad_cell(id, "is not a probe id; correct it or delete the row"));
            }
            let name = row.text(contig);
            let mut place = None;
            if !is_unplaced(row.bytes(contig), row.bytes(position)) {
                let index = contigs.get(name.as_ref()).copied().unwrap_or_else(|| {
                    manifest.contigs.push(name.to_string());
                    *contigs.entry(name.to_string()).or_insert(manifest.contigs.len() as u32 - 1)
                });
                place = Some((index, row.integer(position)? + shift))
                    .filter(|place| (1..1 << 31).contains(&place.1));
            }
            stated = stated.or_else(|| {
                build_column
                    .filter(|&at| place.is_some() && !row.is_missing(at))
                    .map(|at| build_name(&row.text(at)))
            });
            let infinium = chemistry.and_then(|column| match row.bytes(column) {
                b"I" | b"1" => Some(Infinium::I),
                b"II" | b"2" => Some(Infinium::II),
                _ => None,
            });
            let (id, probe) = (row.text(id), Probe { place, infinium });
            if manifest.probes.insert(id.as_ref().into(), probe).is_some_and(|other| other.place != place) {
                return Err(row.error(format!("probe {} is listed in two places; keep one", quote(&id))));
            }
            if let Some(stem) = stem(&id) {
                let known = manifest.stems.entry(stem.into()).or_insert(probe);
                known.place = known.place.or(place);
            }
        }
        if manifest.probes.is_empty() {
            return Err(Error::input(path, "the manifest lists no probes"));
        }
        let others = others.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" or ");
        manifest.build = match (chosen, build) {
            (Some(_), build) => build,
            (None, Some(build)) if stated.as_ref() != Some(&build) => {
                let has = stated
                    .into_iter()
                    .chain((!others.is_empty()).then_some(others))
                    .collect::<Vec<_>>()
                    .join(" and ");
                let has = if has.is_empty() { "names no build".into() } else { format!("has {has}") };
                return Err(Error::input(
                    path,
                    format!(
                        "it has no places in {}, and {has}; change --build, or leave it out",
                        quote(&build)
                    ),
                ));
            }
            _ if others.is_empty() => stated,
            _ => Some(format!(
                "{}; --build {others} takes its other columns",
                stated.unwrap_or("its main build".into())
            )),
        };
        Ok(manifest)
    }

    /// The genome build of the places, in words, if the manifest tells of any.
    pub fn build(&self) -> Option<&str> {
        self.build.as_deref()
    }

    /// The contig names that [`Probe::place`] refers to.
    pub fn contigs(&self) -> &[String] {
        &self.contigs
    }

    /// Looks a probe up. Either this id or the manifest's may lack EPICv2's suffix.
    pub fn get(&self, id: &str) -> Option<&Probe> {
        self.probes.get(id).or_else(|| self.stems.get(id)).or_else(|| self.probes.get(stem(id)?))
    }

    /// Every probe, in no particular order.
    pub fn probes(&self) -> impl Iterator<Item = &Probe> {
        self.probes.values()
    }
}

/// UCSC's name for a human build, and any other name in lower case.
fn build_name(name: &str) -> String {
    match name.to_lowercase().as_str() {
        "36" | "ncbi36" => "hg18".into(),
        "37" | "grch37" => "hg19".into(),
        "38" | "grch38" => "hg38".into(),
        other => other.into(),
    }
}

/// The builds that have columns of their own, each with its contig, its position and what makes that 1-based.
fn other_builds(header: &Header) -> Vec<(String, (usize, usize, u32))> {
    let of_column = |(contig, name): (usize, &String)| {
        let (_, build) = name
            .split_once('_')
            .filter(|(stem, _)| CONTIG_COLUMNS.iter().any(|own| own.eq_ignore_ascii_case(stem)))?;
        let position = |(stem, shift)| Some((contig, header.column(&[&format!("{stem}_{build}")])?, shift));
        Some((build_name(build), [("pos", 0), ("MAPINFO", 0), ("Start", 1)].into_iter().find_map(position)?))
    };
    header.names.iter().enumerate().filter_map(of_column).collect()
}

/// What an Illumina probe measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeKind {
    Cpg,
    /// A SNP, a somatic variant, a cytosine outside CpG, or a control.
    Other,
}

/// None if `id` is not spelled as Illumina's are.
#[inline]
pub fn probe_kind(id: &[u8]) -> Option<ProbeKind> {
    match id {
        [b'c', b'g', b'0'..=b'9', ..] => Some(ProbeKind::Cpg),
        [b'c', b'h', b'.', ..]
        | [b'r', b's', b'0'..=b'9', ..]
        | [b'n', b'v', b'-' | b'_' | b'.', ..]
        | [b'c', b't', b'l', b'_', ..] => Some(ProbeKind::Other),
        _ => None,
    }
}

/// Whether these cells are how a manifest says that a probe has no place in the genome.
pub(crate) fn is_unplaced(contig: &[u8], position: &[u8]) -> bool {
    matches!(contig, b"0" | b"chr0" | b"*") || position == b"0" || is_missing(contig) || is_missing(position)
}

/// `cg06373096` for `cg06373096_TC11`.
pub(crate) fn stem(id: &str) -> Option<&str> {
    let (stem, suffix) = id.rsplit_once('_')?;
    let is_suffix = matches!(suffix.as_bytes(), [b'T' | b'B', b'C' | b'O', b'1' | b'2', replicate @ ..]
        if !replicate.is_empty() && replicate.iter().all(u8::is_ascii_digit));
    is_suffix.then_some(stem)
}
