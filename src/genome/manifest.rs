//! Where array probes lie: Illumina's and Zhou's manifests, and plain tables of probes.

use std::collections::HashMap;
use std::path::Path;

use super::contig::{CONTIG_COLUMNS, POSITION_COLUMNS};
use crate::error::{Error, Result};
use crate::text::number::is_missing;
use crate::text::quote;
use crate::text::table::Table;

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
    probes: HashMap<Box<str>, Probe>,
    /// EPICv2 probes by their id without its suffix.
    stems: HashMap<Box<str>, Probe>,
}

impl Manifest {
    /// Reads a manifest, finding its columns by name.
    pub fn read(path: &Path) -> Result<Self> {
        let mut table = Table::open(path)?;
        let header = table.header();
        let unnamed = header.names.first().is_some_and(String::is_empty);
        let id = table.require(&PROBE_COLUMNS).or_else(|error| if unnamed { Ok(0) } else { Err(error) })?;
        let contig = table.require(&CONTIG_COLUMNS)?;
        let (position, shift) = match header.column(&["CpG_beg"]) {
            Some(column) => (column, 1),
            None => (table.require(&POSITION_COLUMNS)?, 0),
        };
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
        Ok(manifest)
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
