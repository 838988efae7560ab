//! Finds the columns of a matrix: where each row lies, and which column is which sample.

use std::collections::HashMap;

use super::places::Coordinates;
use crate::genome::manifest::PROBE_COLUMNS;
use crate::input::settings::ImportSettings;
use crate::input::sheet::Sheet;
use crate::text::number;
use crate::text::table::Header;
use crate::text::{list, quote};

/// Words that follow a sample's name in the name of its column of values, or of detection p-values.
const VALUE_WORDS: [&str; 3] = ["avg_beta", "avg beta", "beta"];
const DETECTION_WORDS: [&str; 5] = ["detection", "detp", "pval", "p_val", "p.val"];
const INTENSITY_WORDS: [&str; 3] = ["signal", "intensit", "unmethylated"];

#[derive(Debug, Clone, Default)]
pub struct MatrixColumns {
    /// Absent when a manifest places the probes.
    pub coordinates: Option<Coordinates>,
    pub probe: Option<usize>,
    pub strand: Option<usize>,
    /// In the sheet's order: a column for each sample, or its methylated and unmethylated reads in turn.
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
        let values =
            united_columns(header, head, sheet)?.map_or_else(|| sample_columns(header, sheet), Ok)?;
        let mut others = header.clone();
        values.iter().for_each(|&column| others.names[column] = "\0".into());
        let has_manifest = settings.manifest.is_some();
        let mut coordinates = if has_manifest { None } else { Coordinates::in_columns(&others, head)? };
        let is_text = |column: usize| {
            let is_word = |cell: &[u8]| number::parse(cell).is_none() && !number::is_missing(cell);
            2 * head.iter().filter(|cells| is_word(cells[column].as_bytes())).count() > head.len()
        };
        let may_be_ids = |name: &str| name.is_empty() || name.starts_with("__index") || coordinates.is_none();
        let is_named = |column: &usize| others.names[*column] != "\0";
        let mut probe = others.column(&PROBE_COLUMNS).or_else(|| {
            (0..header.names.len())
                .filter(is_named)
                .find(|&column| may_be_ids(&others.names[column]) && is_text(column))
        });
        if let Some(column) = probe.filter(|_| coordinates.is_none() && !has_manifest) {
            (coordinates, probe) = (Coordinates::in_names(column, head)?, None);
        }
        if coordinates.is_none() && probe.is_none() {
            return Err(format!(
                "the rows need `chrom` and `pos` columns, names like chr1:100, or probe ids and --manifest; the \
                 columns are {}",
                list(&header.names)
            ));
        }
        let is_counted = settings.coverage.is_some() || values.len() > sheet.samples().len();
        let strand = others.column(&["strand"]).filter(|_| is_counted && probe.is_none());
        let checks_detection = settings.detection_p != Some(1.0) && !is_counted;
        let detection =
            if checks_detection { detection_columns(header, &others, &values, sheet)? } else { Vec::new() };
        let mut columns = Self { coordinates, probe, strand, values, detection, unused: Vec::new() };
        let mut names = header.names.clone();
        columns.used().for_each(|column| names[column].clear());
        let is_total = |name: &String| is_counted && name.starts_with("coverage");
        columns.unused = names.into_iter().filter(|name| !name.is_empty() && !is_total(name)).collect();
        Ok(columns)
    }

    /// The columns that are read.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        let place = self.coordinates.iter().flat_map(|at| at.columns()).chain(self.probe).chain(self.strand);
        place.chain(self.values.iter().chain(&self.detection).copied())
    }
}

/// The methylated and unmethylated reads in methylKit's united table, which numbers its samples.
fn united_columns(
    header: &Header,
    head: &[Vec<String>],
    sheet: &Sheet,
) -> Result<Option<Vec<usize>>, String> {
    let index = index_by(header.names.iter().map(|name| Some(name.to_lowercase())));
    let column = |name: String| Some(index.get(&name)?[0]);
    let of_sample = |sample| Some([column(format!("numcs{sample}"))?, column(format!("numts{sample}"))?]);
    let pairs = Vec::from_iter((1..).map_while(of_sample));
    if pairs.is_empty() {
        return Ok(None);
    }
    if pairs.len() != sheet.samples().len() {
        return Err(format!(
            "methylKit's table has {} samples but the sheet {}; list them all, in the order of getSampleID()",
            pairs.len(),
            sheet.samples().len()
        ));
    }
    for (sample, &[methylated, unmethylated]) in (1..).zip(&pairs) {
        let Some(total) = column(format!("coverage{sample}")) else { continue };
        let exceeds = |cells: &&Vec<String>| {
            let number = |column: usize| number::parse(cells[column].as_bytes()).unwrap_or(0.0);
            number(methylated) + number(unmethylated) > number(total) + 1.0
        };
        if 2 * head.iter().filter(exceeds).count() > head.len() {
            return Err(format!(
                "numCs{sample} and numTs{sample} add up to more than coverage{sample}; export the table again"
            ));
        }
    }
    Ok(Some(pairs.concat()))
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

/// A GEO accession at the start of a name.
fn accession(name: &str) -> Option<String> {
    let digits = name.get(..3).filter(|start| start.eq_ignore_ascii_case("GSM")).map(|_| &name[3..])?;
    let length = digits.bytes().take_while(u8::is_ascii_digit).count();
    (length > 0).then(|| format!("GSM{}", &digits[..length]))
}

/// An array's barcode and position at the end of a name, such as `200607090061_R03C01`.
fn array(name: &str) -> Option<String> {
    let (rest, place) = name.rsplit_once(['_', '.'])?;
    let barcode = &rest[rest.trim_end_matches(|letter: char| letter.is_ascii_digit()).len()..];
    (!barcode.is_empty() && matches!(place.as_bytes(), [b'R' | b'r', _, _, b'C' | b'c', _, _]))
        .then(|| format!("{barcode}_{}", place.to_uppercase()))
}

/// The names by which a matrix may know each sample: its own, its array's, and R's form of either.
fn aliases(sheet: &Sheet) -> Vec<Vec<String>> {
    let mut names = vec![sheet.samples().to_vec()];
    for [slide, place] in [["Sentrix_ID", "Sentrix_Position"], ["Slide", "Array"]] {
        if let (Ok(slides), Ok(places)) = (sheet.column(slide), sheet.column(place)) {
            names.push(slides.iter().zip(places).map(|(slide, place)| format!("{slide}_{place}")).collect());
        }
    }
    for cells in ["Basename", "geo_accession"].into_iter().filter_map(|column| sheet.column(column).ok()) {
        names.push(cells.iter().map(|cell| cell.rsplit(['/', '\\']).next().unwrap_or(cell).into()).collect());
    }
    let for_r: Vec<Vec<String>> =
        names.iter().map(|names| names.iter().map(|name| r_name(name)).collect()).collect();
    [names, for_r].concat()
}

fn index_by(names: impl Iterator<Item = Option<String>>) -> HashMap<String, Vec<usize>> {
    let mut index: HashMap<String, Vec<usize>> = HashMap::new();
    for (column, name) in names.enumerate() {
        name.into_iter().for_each(|name| index.entry(name).or_default().push(column));
    }
    index
}

/// One way of naming must fit every sample, so that no sample can take another's column.
fn sample_columns(header: &Header, sheet: &Sheet) -> Result<Vec<usize>, String> {
    // The part of a name that is compared, from the strictest on.
    let parts: [fn(&str) -> Option<String>; 4] =
        [|name| Some(name.into()), |name| Some(name.to_lowercase()), accession, array];
    let is_other = |name: &str| before(name, &DETECTION_WORDS).or(before(name, &INTENSITY_WORDS)).is_some();
    let aliases = aliases(sheet);
    let mut fewest_missing: Option<Vec<&String>> = None;
    for (strictness, part) in parts.into_iter().enumerate() {
        let plain = index_by(
            header.names.iter().map(|name| part(name).filter(|_| strictness < 2 || !is_other(name))),
        );
        let suffixed = index_by(header.names.iter().map(|name| before(name, &VALUE_WORDS).and_then(part)));
        for (names, index) in aliases.iter().flat_map(|names| [(names, &plain), (names, &suffixed)]) {
            let names = Vec::from_iter(names.iter().map(|name| part(name).unwrap_or_else(|| "\0".into())));
            let lacking = names.iter().zip(sheet.samples()).filter(|(name, _)| !index.contains_key(*name));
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
    let is_intensity = |name: &String| before(name, &INTENSITY_WORDS).is_some();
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
fn detection_columns(
    header: &Header,
    others: &Header,
    values: &[usize],
    sheet: &Sheet,
) -> Result<Vec<usize>, String> {
    let owners: Vec<Option<&str>> = others.names.iter().map(|name| before(name, &DETECTION_WORDS)).collect();
    let index = index_by(owners.iter().map(|owner| owner.map(Into::into)));
    let stems = values
        .iter()
        .map(|&column| before(&header.names[column], &VALUE_WORDS).unwrap_or(&header.names[column]));
    let by_name = aliases(sheet).into_iter().chain([stems.map(Into::into).collect()]).find_map(|names| {
        names.iter().map(|name| index.get(name).map(|columns| columns[0])).collect::<Option<Vec<_>>>()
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
