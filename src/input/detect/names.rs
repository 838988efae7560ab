//! What the names of columns and files say.

use crate::genome::contig::{CONTIG_COLUMNS, POSITION_COLUMNS};
use crate::input::settings::{Context, Field};

/// The field that a column's name stands for. Every level is [`Field::Value`], since names do not tell
/// its scale.
pub fn field(name: &str) -> Option<Field> {
    let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    let word: String =
        name.to_lowercase().replace('%', "percent").chars().filter(char::is_ascii_alphanumeric).collect();
    let has = |parts: &[&str]| parts.iter().any(|part| word.contains(part));
    let is_negated = has(&["unmeth", "nonmeth", "notmeth", "unmod", "nonmod", "canon"]);
    Some(match word.as_str() {
        _ if is_among(&CONTIG_COLUMNS) => Field::Chrom,
        _ if is_among(&POSITION_COLUMNS) => Field::Pos,
        "chromosomename" | "chrname" | "seqid" => Field::Chrom,
        "coordinate" | "genomiccoordinate" => Field::Pos,
        "start" | "chromstart" | "begin" | "cpgbeg" | "startpos" | "startposition" => Field::Start,
        "end" | "chromend" | "stop" | "cpgend" | "endpos" | "endposition" => Field::End,
        "strand" => Field::Strand,
        "context" => Field::Context,
        "m" | "x" | "c" | "mc" | "cs" | "numc" | "numcs" | "ccount" | "countc" | "mccount" | "mcount" => {
            Field::Meth
        }
        "u" | "t" | "um" | "ts" | "numt" | "numts" | "tcount" | "countt" | "ucount" => Field::Unmeth,
        "n" | "dp" | "reads" | "nreads" | "numreads" | "calledsites" | "ctcount" => Field::Total,
        "freqt" => Field::UnmethPercent,
        "methylation" | "value" => Field::Value,
        "nummotifsingroup" | "numcpgsingroup" => Field::Motifs,
        _ if has(&["score", "type", "code", "name"]) => return None,
        _ if has(&["percent", "pct", "freq", "ratio", "frac", "level", "beta", "rate", "prop"]) => {
            if is_negated {
                Field::UnmethPercent
            } else {
                Field::Value
            }
        }
        _ if is_negated => Field::Unmeth,
        _ if has(&["othermod", "altmod"]) => Field::Other,
        "mod" | "modification" | "modbase" => return None,
        _ if has(&["meth", "mod"]) => Field::Meth,
        _ if has(&["cov", "depth", "total"]) => Field::Total,
        _ => return None,
    })
}

/// [`Field::Start`] for a name that is always 0-based, and [`Field::Pos`] for one that is always 1-based. A plain
/// `start` can be either.
pub fn base(name: &str) -> Option<Field> {
    let is_zero_based = ["chromStart", "CpG_beg"].iter().any(|known| known.eq_ignore_ascii_case(name));
    if is_zero_based { Some(Field::Start) } else { field(name).filter(|&own| own == Field::Pos) }
}

/// Whether a column of this name could hold `used`.
pub fn allows(name: &str, used: Field) -> bool {
    let Some(named) = field(name) else { return true };
    match (named, used) {
        // A layout may skip what it can do without, but not what selects or places rows.
        (_, Field::Skip) => !matches!(named, Field::Context | Field::Strand),
        (Field::Start | Field::Pos, Field::Start | Field::Pos) => base(name).is_none_or(|base| base == used),
        (Field::Value, _) => Field::LEVELS.contains(&used),
        _ => named == used,
    }
}

/// Whether a name is one that R or pandas make up, such as `V3`.
pub fn is_made_up(name: &str) -> bool {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    stem.len() < name.len() && ["v", "x", "col", "column", "column_"].contains(&stem.to_lowercase().as_str())
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphabetic())
}

/// The context that a file's name or track line gives last, as Bismark and MethylDackel write a file for each.
pub fn context(text: &str) -> Option<Context> {
    // A first word is a sample's name, unless it is Bismark's `CHG_context`.
    let rest = if text.contains("_context") { text } else { text.trim_start_matches(char::is_alphanumeric) };
    words(rest).rev().find_map(|word| match word {
        "CpG" => Some(Context::Cg),
        "CHG" => Some(Context::Chg),
        "CHH" => Some(Context::Chh),
        _ => None,
    })
}

/// Whether a file's name says that it holds the GpC sites of NOMe-seq.
pub fn is_accessibility(name: &str) -> bool {
    let last = words(name).rfind(|word| ["GpC", "GCH", "CpG", "HCG", "WCG"].contains(word));
    matches!(last, Some("GpC" | "GCH"))
}
