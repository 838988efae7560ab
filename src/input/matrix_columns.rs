//! Finds the columns of a matrix: where each row lies, and which column is which sample.

use std::collections::HashMap;

use super::settings::ImportSettings;
use super::sheet::Sheet;
use crate::genome::contig::{CONTIG_COLUMNS, POSITION_COLUMNS};
use crate::genome::manifest::PROBE_COLUMNS;
use crate::text::number;
use crate::text::table::Header;
use crate::text::{list, quote};

/// Words that follow a sample's name in the name of its column of values, or of detection p-values.
const VALUE_WORDS: [&str; 3] = ["avg_beta", "avg beta", "beta"];
const DETECTION_WORDS: [&str; 5] = ["detection", "detp", "pval", "p_val", "p.val"];

#[derive(Debug, Clone, Copy)]
pub struct Coordinates {
    pub contig: usize,
    pub position: usize,
    pub zero_based: bool,
}

#[derive(Debug, Clone)]
pub struct MatrixColumns {
    /// Absent when a manifest places the probes.
    pub coordinates: Option<Coordinates>,
    pub probe: Option<usize>,
    /// In the sheet's order.
    pub values: Vec<usize>,
    /// The same for detection p-values, or empty.
    pub detection: Vec<usize>,
    /// The names of the columns that are not read.
    pub unused: Vec<String>,
}

impl MatrixColumns {
    /// `head` holds the first rows as text. The error is a problem with the header.
    pub fn find(
        header: &Header,
        head: &[Vec<String>],
        sheet: &Sheet,
        settings: &ImportSettings,
    ) -> Result<Self, String> {
        let values = sample_columns(header, sheet)?;
        let mut others = header.clone();
        values.iter().for_each(|&column| others.names[column] = "\0".into());
        let coordinates = if settings.manifest.is_some() { None } else { coordinates(&others, head)? };
        let is_text = |column: usize| {
            let is_word = |cell: &[u8]| number::parse(cell).is_none() && !number::is_missing(cell);
            2 * head.iter().filter(|cells| is_word(cells[column].as_bytes())).count() > head.len()
        };
        let may_be_ids = |name: &str| name.is_empty() || name.starts_with("__index") || coordinates.is_none();
        let probe = others.column(&PROBE_COLUMNS).or_else(|| {
            (0..header.names.len()).find(|&column| may_be_ids(&others.names[column]) && is_text(column))
        });
        if coordinates.is_none() && (probe.is_none() || settings.manifest.is_none()) {
            return Err(format!(
                "the rows need `chrom` and `pos` columns, or a column of probe ids and --manifest; the columns are {}",
                list(&header.names)
            ));
        }
        let checks_detection = settings.detection_p != Some(1.0);
        let detection =
            if checks_detection { detection_columns(&others, &values, sheet)? } else { Vec::new() };
        let mut columns = Self { coordinates, probe, values, detection, unused: Vec::new() };
        let mut names = header.names.clone();
        columns.used().for_each(|column| names[column].clear());
        columns.unused = names.into_iter().filter(|name| !name.is_empty()).collect();
        Ok(columns)
    }

    /// The columns that are read.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        let place = self.coordinates.iter().flat_map(|at| [at.contig, at.position]).chain(self.probe);
        place.chain(self.values.iter().chain(&self.detection).copied())
    }
}

/// A `start` is 0-based in BED and 1-based in R, so the rest of the table must show which.
fn coordinates(header: &Header, head: &[Vec<String>]) -> Result<Option<Coordinates>, String> {
    let Some(contig) = header.column(&CONTIG_COLUMNS) else { return Ok(None) };
    let at = |position, zero_based| Ok(Some(Coordinates { contig, position, zero_based }));
    if let Some(position) = header.column(&POSITION_COLUMNS) {
        return at(position, false);
    }
    if let Some(position) = header.column(&["chromStart", "CpG_beg"]) {
        return at(position, true);
    }
    let Some(start) = header.column(&["start"]) else { return Ok(None) };
    match (header.names[contig].as_str(), header.column(&["end"])) {
        ("seqnames", _) => at(start, false),
        (_, Some(end)) if head.iter().all(|cells| cells[start] == cells[end]) => at(start, false),
        ("chrom", Some(_)) => at(start, true),
        _ => Err("`start` could be 1-based or 0-based; rename it `pos` or `chromStart` to say which".into()),
    }
}

/// What R's `make.names` makes of a name.
fn r_name(name: &str) -> String {
    let prefix = if name.starts_with(char::is_alphabetic) { "" } else { "X" };
    prefix
        .chars()
        .chain(name.chars().map(|c| if c.is_alphanumeric() || c == '_' { c } else { '.' }))
        .collect()
}

/// What stands before one of `words` in a column's name, less any punctuation.
fn before<'a>(name: &'a str, words: &[&str]) -> Option<&'a str> {
    let lower = name.to_ascii_lowercase();
    let start = words.iter().find_map(|word| lower.rfind(word))?;
    Some(name[..start].trim_end_matches([' ', '.', '_', '-', ':']))
}

/// The names by which a matrix may know each sample: its own, its array's, and R's form of either.
fn aliases(sheet: &Sheet) -> Vec<Vec<String>> {
    let mut names = vec![sheet.samples().to_vec()];
    if let (Ok(slides), Ok(places)) = (sheet.column("Sentrix_ID"), sheet.column("Sentrix_Position")) {
        names.push(slides.iter().zip(places).map(|(slide, place)| format!("{slide}_{place}")).collect());
    }
    let for_r: Vec<Vec<String>> =
        names.iter().map(|names| names.iter().map(|name| r_name(name)).collect()).collect();
    [names, for_r].concat()
}

fn index_by<'a>(names: impl Iterator<Item = Option<&'a str>>) -> HashMap<&'a str, Vec<usize>> {
    let mut index: HashMap<&str, Vec<usize>> = HashMap::new();
    for (column, name) in names.enumerate() {
        name.into_iter().for_each(|name| index.entry(name).or_default().push(column));
    }
    index
}

/// One way of naming must fit every sample, so that no sample can take another's column.
fn sample_columns(header: &Header, sheet: &Sheet) -> Result<Vec<usize>, String> {
    let plain = index_by(header.names.iter().map(|name| Some(name.as_str())));
    let suffixed = index_by(header.names.iter().map(|name| before(name, &VALUE_WORDS)));
    let mut fewest_missing: Option<Vec<&String>> = None;
    for names in aliases(sheet) {
        for index in [&plain, &suffixed] {
            let lacking =
                names.iter().zip(sheet.samples()).filter(|(name, _)| !index.contains_key(name.as_str()));
            let missing: Vec<&String> = lacking.map(|(_, sample)| sample).collect();
            if missing.is_empty() {
                let mut taken = vec![false; header.names.len()];
                let only_column = |name: &String| match index[name.as_str()][..] {
                    [column] if !std::mem::replace(&mut taken[column], true) => Ok(column),
                    _ => Err(format!(
                        "several columns or samples go by {}; give each its own name",
                        quote(name)
                    )),
                };
                return names.iter().map(only_column).collect();
            }
            fewest_missing = fewest_missing.filter(|fewest| fewest.len() <= missing.len()).or(Some(missing));
        }
    }
    let is_intensity = |name: &String| before(name, &["signal", "intensit", "unmethylated"]).is_some();
    if header.names.iter().filter(|name| is_intensity(name)).count() >= 2 {
        return Err(
            "the columns hold raw intensities; normalise them to betas first, with minfi or SeSAMe".into()
        );
    }
    Err(format!(
        "there is no column for {} of {}; correct the names or remove those rows. The columns are {}",
        list(&fewest_missing.unwrap_or_default()),
        sheet.path().display(),
        list(&header.names)
    ))
}

/// Each is named after its sample, or else follows that sample's values.
fn detection_columns(others: &Header, values: &[usize], sheet: &Sheet) -> Result<Vec<usize>, String> {
    let owners: Vec<Option<&str>> = others.names.iter().map(|name| before(name, &DETECTION_WORDS)).collect();
    let index = index_by(owners.iter().copied());
    let by_name = aliases(sheet).into_iter().find_map(|names| {
        names
            .iter()
            .map(|name| index.get(name.as_str()).map(|columns| columns[0]))
            .collect::<Option<Vec<_>>>()
    });
    let following = |column: &usize| (owners.get(column + 1) == Some(&Some(""))).then_some(column + 1);
    match by_name.or_else(|| values.iter().map(following).collect()) {
        Some(columns) => Ok(columns),
        None if others.names.iter().any(|name| before(name, &DETECTION_WORDS[..2]).is_some()) => Err(
            "not every sample has a column of detection p-values, named after it or next to it; add them, or \
             ignore them all with --detection-p 1"
                .into(),
        ),
        None => Ok(Vec::new()),
    }
}
