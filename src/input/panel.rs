//! A reference panel, which gives each cell type's methylation at some markers, and their loci in a store.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::matrix::places::{Coordinates, split_name};
use crate::disk::parallel;
use crate::error::{Error, Result};
use crate::genome::contig::{CONTIG_COLUMNS, POSITION_COLUMNS, canonical};
use crate::genome::cut;
use crate::genome::manifest::{PROBE_COLUMNS, probe_kind, stem};
use crate::progress::Progress;
use crate::store::Store;
use crate::text::table::{Header, Line, Table};
use crate::text::words::{count, counted};
use crate::text::{list, number, quote};

const MOST_MARKERS: usize = 50_000;
const MOST_TYPES: usize = 64;

/// Columns of numbers that say where a marker lies, beside its contig and position.
const EXTENT_COLUMNS: [&str; 9] =
    ["start", "end", "chromStart", "chromEnd", "CpG_beg", "CpG_end", "startCpG", "endCpG", "width"];

/// A contig, and 1-based positions on it.
type Place = (String, Range<u32>);

/// The markers that have a value for every type.
#[derive(Debug)]
pub struct Panel {
    pub path: PathBuf,
    pub types: Vec<String>,
    /// For each type, its methylation at each marker.
    pub levels: Vec<Vec<f64>>,
    /// Each marker's probe id, and its place. One of the two may be empty.
    probes: Vec<String>,
    places: Vec<Place>,
}

/// Whether most rows pass in this column, of those that have anything there.
fn most(rows: &[Line], column: usize, test: impl Fn(&[u8]) -> bool) -> bool {
    let cells =
        rows.iter().map(|(_, cells)| cells[column].as_bytes()).filter(|cell| !number::is_missing(cell));
    cells.map(|cell| if test(cell) { 1 } else { -1 }).sum::<i64>() > 0
}

fn is_number(cell: &[u8]) -> bool {
    number::parse(cell).is_some()
}

/// Each row's place, if the table gives any. Wide intervals are as in BED.
fn places(path: &Path, header: &Header, rows: &[Line]) -> Result<Vec<Place>> {
    let whole = |(line, cells): &Line, column: usize| {
        number::parse_whole(cells[column].as_bytes())
            .map_err(|problem| Error::at_line(path, *line, format!("{} {problem}", quote(&cells[column]))))
    };
    let ends = header.column(&["start", "chromStart"]).zip(header.column(&["end", "chromEnd"]));
    if let Some((contig, (start, end))) = header.column(&CONTIG_COLUMNS).zip(ends) {
        let interval = |row: &Line| Ok((row.1[contig].clone(), whole(row, start)? + 1..whole(row, end)? + 1));
        let intervals = rows.iter().map(interval).collect::<Result<Vec<Place>>>()?;
        if intervals.iter().any(|(_, positions)| positions.len() > 2) {
            return Ok(intervals);
        }
    }
    let head: Vec<_> = rows.iter().take(300).map(|(_, cells)| cells.clone()).collect();
    let found = match Coordinates::in_columns(header, &head) {
        // A beta such as 0.25 is no position on contig 0.
        Ok(None) if !most(rows, 0, is_number) => Coordinates::in_names(0, &head),
        found => found,
    };
    let Some(coordinates) = found.map_err(|problem| Error::at_line(path, header.line, problem))? else {
        return Ok(Vec::new());
    };
    let place = |row: &Line| {
        let (contig, position) = match coordinates {
            Coordinates::Columns { contig, position, .. } => (row.1[contig].clone(), whole(row, position)?),
            Coordinates::Names { column, has_end, .. } => {
                let (contig, _, position, _) =
                    split_name(row.1[column].as_bytes(), has_end).ok_or_else(|| {
                        Error::at_line(
                            path,
                            row.0,
                            format!("{} is no place like chr1:100", quote(&row.1[column])),
                        )
                    })?;
                (String::from_utf8_lossy(contig).into(), position)
            }
        };
        // The next base is the same CpG on the other strand.
        let first = position.saturating_add(coordinates.is_zero_based().into());
        Ok((contig, first..first.saturating_add(2)))
    };
    rows.iter().map(place).collect()
}

impl Panel {
    /// Reads a table of markers by cell types.
    pub fn read(path: &Path, progress: &dyn Progress) -> Result<Self> {
        let (mut table, mut rows) = (Table::open(path)?, Vec::<Line>::new());
        let header = table.header().clone();
        let (names, refusal) =
            (&header.names, |problem: String| Err(Error::at_line(path, header.line, problem)));
        if names.len() > 2 * MOST_TYPES {
            return refusal(format!(
                "a panel has a row for each marker, and at most {MOST_TYPES} cell types as columns"
            ));
        }
        while let Some(row) = table.next_row()? {
            if rows.len() == MOST_MARKERS {
                let most = count(MOST_MARKERS);
                return Err(row.error(format!(
                    "a panel has at most {most} markers; keep those that tell the types apart"
                )));
            }
            rows.push((row.line(), row.cells()));
        }
        let ids = (0..names.len()).find(|&column| most(&rows, column, |cell| probe_kind(cell).is_some()));
        let first = (header.column(&CONTIG_COLUMNS) != Some(0) && !most(&rows, 0, is_number)).then_some(0);
        let ids = ids.or(header.column(&PROBE_COLUMNS)).or(first);
        let placing: Vec<_> = [&CONTIG_COLUMNS[..], &POSITION_COLUMNS, &EXTENT_COLUMNS, &[""]].concat();
        let is_open = |&column: &usize| {
            Some(column) != ids && !placing.iter().any(|name| name.eq_ignore_ascii_case(&names[column]))
        };
        let (columns, others): (Vec<_>, Vec<_>) =
            (0..names.len()).filter(is_open).partition(|&column| most(&rows, column, is_number));
        let types: Vec<String> = columns.iter().map(|&column| names[column].clone()).collect();
        if !(2..=MOST_TYPES).contains(&types.len()) {
            return refusal(format!(
                "a panel needs a column of numbers for each of 2 to {MOST_TYPES} cell types, but this has {}; its columns are {}",
                types.len(),
                list(names)
            ));
        }
        let is_repeated = |&(at, name): &(usize, &String)| {
            name.eq_ignore_ascii_case("sample")
                || types[..at].iter().any(|own| own.to_lowercase() == name.to_lowercase())
        };
        if let Some((_, name)) = types.iter().enumerate().find(is_repeated) {
            return refusal(format!(
                "the name {} is taken; give each cell type one column of its own name",
                quote(name)
            ));
        }

        let all = rows.len();
        rows.retain(|(_, cells)| columns.iter().all(|&column| !number::is_missing(cells[column].as_bytes())));
        let is_percent =
            columns.iter().all(|&column| most(&rows, column, |cell| number::parse(cell) > Some(1.0)));
        let full = if is_percent { 100.0 } else { 1.0 };
        let level = |(line, cells): &Line, column: usize| {
            let level = number::parse(cells[column].as_bytes()).filter(|level| (0.0..=full).contains(level));
            level.map(|level| level / full).ok_or_else(|| {
                let (cell, name) = (quote(&cells[column]), quote(&names[column]));
                let problem = format!(
                    "{cell} in column {name} is no methylation from 0 to {full}; correct it, or remove the column if it is no cell type"
                );
                Error::at_line(path, *line, problem)
            })
        };
        let levels = columns.iter().map(|&column| rows.iter().map(|row| level(row, column)).collect());
        let panel = Self {
            path: path.into(),
            levels: levels.collect::<Result<_>>()?,
            types,
            probes: ids
                .iter()
                .flat_map(|&ids| rows.iter().map(move |(_, cells)| cells[ids].clone()))
                .collect(),
            places: if rows.is_empty() { Vec::new() } else { places(path, &header, &rows)? },
        };
        if panel.probes.is_empty() && panel.places.is_empty() {
            return refusal("a panel needs complete rows, with probe ids or with `chrom` and `pos`".into());
        }
        let remarks = [
            is_percent.then(|| ", in percent".into()),
            (rows.len() < all).then(|| {
                format!("; left out: {}", counted(all - rows.len(), "row with gaps", "rows with gaps"))
            }),
            (!others.is_empty()).then(|| {
                format!("; not read: {}", list(&Vec::from_iter(others.iter().map(|&at| &names[at]))))
            }),
        ];
        let remarks: String = remarks.into_iter().flatten().collect();
        progress.note(&format!("Panel: {} markers of {}{remarks}", count(rows.len()), list(&panel.types)));
        Ok(panel)
    }

    /// The number of markers.
    pub fn markers(&self) -> usize {
        self.levels[0].len()
    }

    /// What to check if few markers are in a store.
    pub fn remedy(&self, store: &Store) -> &'static str {
        match (self.places.is_empty(), store.has_probes()) {
            (false, _) => "check that the panel and the data have one genome build and the same contig names",
            (true, false) => "the data have no probe ids, so give the panel `chrom` and `pos` columns",
            (true, true) => "check that the panel is for this array, and that no filter drops its probes",
        }
    }

    /// Runs of a store's loci, in order, each with its marker. Probes are matched by id if any is, and otherwise by place.
    pub fn locate(&self, store: &Store) -> Result<Vec<(Range<usize>, usize)>> {
        let mut found = self.by_probe(store)?;
        if found.is_empty() {
            found = self.by_place(store)?;
        }
        found.sort_by_key(|(loci, _)| loci.start);
        Ok(found)
    }

    /// An EPICv2 id also matches without its suffix.
    fn by_probe(&self, store: &Store) -> Result<Vec<(Range<usize>, usize)>> {
        let ids = || self.probes.iter().map(String::as_str).zip(0..);
        let markers: HashMap<&str, usize> =
            ids().filter_map(|(id, marker)| Some((stem(id)?, marker))).chain(ids()).collect();
        let loci = if store.has_probes() && !markers.is_empty() { store.loci() } else { 0 };
        let found = parallel::map(&Vec::from_iter(cut(0..loci, 1 << 15)), |loci| {
            let probes = store.probes(loci.clone())?.unwrap_or_default();
            let marker = |id: &str| markers.get(id).or_else(|| markers.get(stem(id)?)).copied();
            Ok(Vec::from_iter(
                loci.clone().zip(probes).filter_map(|(at, id)| Some((at..at + 1, marker(&id)?))),
            ))
        })?;
        Ok(found.concat())
    }

    fn by_place(&self, store: &Store) -> Result<Vec<(Range<usize>, usize)>> {
        let mut markers: HashMap<&str, Vec<usize>> = HashMap::new();
        self.places
            .iter()
            .zip(0..)
            .for_each(|(place, marker)| markers.entry(canonical(&place.0)).or_default().push(marker));
        let contigs =
            store.contigs().iter().filter_map(|own| Some((own, markers.get(canonical(&own.name))?)));
        let tasks = contigs
            .flat_map(|(contig, markers)| cut(contig.loci.clone(), 1 << 18).map(move |loci| (loci, markers)));
        let found = parallel::map(&Vec::from_iter(tasks), |(loci, markers)| {
            let positions = store.positions(loci.clone())?;
            let locus = |bound: u32| loci.start + positions.partition_point(|&own| own < bound);
            let runs = markers
                .iter()
                .map(|&own| (locus(self.places[own].1.start)..locus(self.places[own].1.end), own));
            Ok(Vec::from_iter(runs.filter(|(loci, _)| !loci.is_empty())))
        })?;
        Ok(found.concat())
    }
}
