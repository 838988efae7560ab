//! Where a matrix's rows say that they lie: in columns, or in names such as `chrX:2733164`.

use std::collections::HashSet;

use crate::genome::contig::{CONTIG_COLUMNS, POSITION_COLUMNS};
use crate::genome::manifest::probe_kind;
use crate::text::table::Header;
use crate::text::{number, quote};

#[derive(Debug, Clone, Copy)]
pub enum Coordinates {
    Columns { contig: usize, position: usize, zero_based: bool },
    Names { column: usize, has_end: bool, zero_based: bool },
}

/// What stands before a name's last number, the sign between them, and that number.
fn split_number(name: &[u8]) -> Option<(&[u8], u8, u32)> {
    let sign = name.iter().rposition(|byte| !byte.is_ascii_digit())?;
    let number = str::from_utf8(&name[sign + 1..]).ok()?.parse().ok()?;
    (sign > 0 && b":._- ".contains(&name[sign])).then_some((&name[..sign], name[sign], number))
}

/// A name's contig, the sign after it, its position and its end, which is the position if it has none.
pub fn split_name(name: &[u8], has_end: bool) -> Option<(&[u8], u8, u32, u32)> {
    let name = match name {
        [place @ .., b':', b'+' | b'-' | b'*'] => place,
        _ => name,
    };
    let (rest, sign, end) = split_number(name)?;
    if has_end {
        split_number(rest).map(|(contig, sign, start)| (contig, sign, start, end))
    } else {
        Some((rest, sign, end, end))
    }
}

impl Coordinates {
    /// A `start` is 0-based in BED and 1-based in R, so the rest of the table must show which.
    pub fn in_columns(header: &Header, head: &[Vec<String>]) -> Result<Option<Self>, String> {
        let Some(contig) = header.column(&CONTIG_COLUMNS) else { return Ok(None) };
        let at = |position, zero_based| Ok(Some(Self::Columns { contig, position, zero_based }));
        if let Some(position) = header.column(&POSITION_COLUMNS) {
            return at(position, false);
        }
        if let Some(position) = header.column(&["chromStart", "CpG_beg"]) {
            return at(position, true);
        }
        let Some(start) = header.column(&["start"]) else { return Ok(None) };
        let number = |cell: &String| number::parse(cell.as_bytes());
        match (header.names[contig].to_lowercase().as_str(), header.column(&["end"])) {
            ("seqnames", _) => at(start, false),
            (_, Some(end))
                if 2 * head.iter().filter(|cells| number(&cells[start]) == number(&cells[end])).count()
                    > head.len() =>
            {
                at(start, false)
            }
            ("chrom", Some(_)) => at(start, true),
            _ => {
                Err("`start` could be 1-based or 0-based; rename it `pos` or `chromStart` to say which"
                    .into())
            }
        }
    }

    /// Whether a column holds names such as `chr1:100`, `chr1_100` or `chr1.100.100`, and of which kind.
    pub fn in_names(column: usize, head: &[Vec<String>]) -> Result<Option<Self>, String> {
        let split = |has_end| {
            let names =
                head.iter().map(|cells| &cells[column]).filter(|name| probe_kind(name.as_bytes()).is_none());
            let places: Vec<_> = names.filter_map(|name| split_name(name.as_bytes(), has_end)).collect();
            let contigs = places.iter().map(|place| place.0).collect::<HashSet<_>>().len();
            // Ids of other kinds seldom repeat their first part.
            let are_contigs =
                2 * contigs <= places.len() || places.iter().all(|place| place.0.starts_with(b"chr"));
            (2 * places.len() > head.len() && are_contigs).then_some(places)
        };
        // In `scaffold_12_500` the first number is part of the contig, and so it repeats.
        let varies = |places: &Vec<(&[u8], u8, u32, u32)>| {
            let starts: HashSet<_> = places.iter().map(|place| (place.0, place.2)).collect();
            places.iter().all(|place| place.2 <= place.3)
                && (2 * starts.len() > places.len() || places.iter().all(|place| place.2 == place.3))
        };
        let Some(ranges) = split(true).filter(varies) else {
            return Ok(split(false).map(|_| Self::Names { column, has_end: false, zero_based: false }));
        };
        let all_span = |span: u32| ranges.iter().all(|place| place.3 - place.2 == span);
        // A genome browser's `chr1:100-101` is 1-based.
        if all_span(0) || all_span(1) && ranges[0].1 == b':' || all_span(2) {
            return Ok(Some(Self::Names { column, has_end: true, zero_based: all_span(2) }));
        }
        let example = quote(&head[0][column]);
        Err(format!(
            "names like {example} could be 1-based or 0-based; give the rows `chrom` and `pos` columns"
        ))
    }

    pub fn is_zero_based(self) -> bool {
        matches!(self, Self::Columns { zero_based: true, .. } | Self::Names { zero_based: true, .. })
    }

    pub fn columns(self) -> [usize; 2] {
        match self {
            Self::Columns { contig, position, .. } => [contig, position],
            Self::Names { column, .. } => [column; 2],
        }
    }
}
