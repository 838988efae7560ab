//! Layouts that are no named format: the one that a header spells out, and those to suggest.

use std::cmp::Reverse;

use super::head::{Head, value};
use super::names;
use crate::input::layout::ColumnLayout;
use crate::input::settings::Field;

/// The most columns of numbers whose meanings are tried.
const MOST_MEASURES: usize = 6;

/// Gives the columns that are still open the fields that their cells show.
fn add_evident(head: &Head, fields: &mut [Field]) {
    let is_context = |cell: &str| {
        ["CG", "CpG", "CHG", "CHH", "CXG"].contains(&cell)
            || cell.len() == 3 && cell.starts_with('C') && cell.bytes().all(|base| b"ACGTN".contains(&base))
    };
    for column in 0..head.width {
        let evident = [
            (Field::Strand, head.among(column, &["+", "-", "F", "R"])),
            (Field::Context, head.most(column, is_context)),
            (Field::Mod, head.holds(column, Field::Mod) && !head.among(column, &["A", "C", "G", "T"])),
            (
                Field::Haplotype,
                head.holds(column, Field::Haplotype) && head.share(column, |cell| cell == "Total") > 0.0,
            ),
        ];
        let found = evident.into_iter().find(|(field, is_evident)| *is_evident && !fields.contains(field));
        if let Some((field, _)) = found.filter(|_| fields[column] == Field::Skip) {
            fields[column] = field;
        }
    }
}

/// Whether a `start` is 0-based, if the rest of the table shows it. It is in BED, and is not in R.
fn start_is_zero_based(head: &Head, fields: &[Field], start: usize) -> Option<bool> {
    let column = |field| fields.iter().position(|&own| own == field);
    let name =
        |column: usize| head.header.as_ref().map_or(String::new(), |names| names[column].to_lowercase());
    let (contig, ends) = (name(column(Field::Chrom)?), column(Field::End).map(|end| [start, end]));
    match ends {
        _ if fields.contains(&Field::Motifs) => Some(true),
        Some(ends) if head.spans(ends, 0..=0) => Some(false),
        _ if names::base(&name(start)) == Some(Field::Start) => Some(true),
        _ if contig == "seqnames" => Some(false),
        Some(ends) if contig == "chrom" || head.spans(ends, 2..=2) || head.has_adjacent_rows(ends) => {
            Some(true)
        }
        _ => None,
    }
}

/// The layout that the header's names give, if they give all of one and only one scale fits its level.
pub fn from_header(head: &Head) -> Option<ColumnLayout> {
    let mut fields: Vec<Field> =
        (0..head.width).map(|column| head.named(column).unwrap_or(Field::Skip)).collect();
    add_evident(head, &mut fields);
    let column = |fields: &[Field], field| fields.iter().position(|&own| own == field);
    // `meth` names a level as well as a count.
    if let Some(meth) = column(&fields, Field::Meth).filter(|_| !fields.contains(&Field::Value))
        && (!head.holds(meth, Field::Meth)
            || !fields.contains(&Field::Total) && !fields.contains(&Field::Unmeth))
        && head.header.as_ref()?[meth].eq_ignore_ascii_case("meth")
    {
        fields[meth] = Field::Value;
    }
    if let Some(start) = column(&fields, Field::Start) {
        match fields.contains(&Field::Pos) {
            true => fields
                .iter_mut()
                .filter(|own| matches!(own, Field::Start | Field::End))
                .for_each(|own| *own = Field::Skip),
            false if !start_is_zero_based(head, &fields, start)? => fields[start] = Field::Pos,
            false => {}
        }
    }
    let has_counts = Field::COUNTS.iter().any(|field| fields.contains(field));
    let may_be_counts = |column: usize| fields[column] == Field::Skip && head.holds(column, Field::Total);
    if !has_counts && (head.has_row_names.into()..head.width).any(may_be_counts) {
        return None;
    }
    let scales: &[Field] = if has_counts { &[Field::Percent, Field::Beta] } else { &[Field::Value] };
    let on_scale = |&scale: &Field| {
        let fields = fields.iter().map(|&field| if field == Field::Value { scale } else { field });
        ColumnLayout::new(fields.collect()).ok().filter(|layout| head.fits(layout))
    };
    let mut fitting: Vec<_> = scales.iter().filter_map(on_scale).collect();
    fitting.dedup();
    // Where counts give the reads, the scale of the level does not matter.
    fitting.first().filter(|first| fitting.len() == 1 || first.is_redundant()).cloned()
}

/// The layouts that fit the rows and the header. Those whose arithmetic proves them exclude the rest.
pub fn suggestions(head: &Head) -> Vec<ColumnLayout> {
    let is_possible =
        |own: &ColumnLayout| head.impossible_rows(own) == 0 && head.fits(own) && head.header_allows(own);
    // A format with more columns after its own knows its base, if a context sets it apart.
    let narrower =
        (4..head.width.min(20)).flat_map(ColumnLayout::named).filter(|own| own.has(Field::Context));
    let extended = narrower.filter_map(|own| ColumnLayout::new(own.fields).ok()).find(is_possible);
    if let Some(layout) = extended {
        return vec![layout];
    }
    let mut place = vec![Field::Skip; head.width];
    let is_numeric = |column: usize| head.most(column, |cell| value(cell).is_some());
    let first = usize::from(head.has_row_names);
    let is_placed = |&column: &usize| head.holds(column + 1, Field::Pos);
    let contig = (first..head.width).filter(is_placed).min_by_key(|&column| is_numeric(column));
    let Some(contig) = contig else { return Vec::new() };
    (place[contig], place[contig + 1]) = (Field::Chrom, Field::Pos);
    let ends = [contig + 1, contig + 2];
    if head.spans(ends, 0..=3) {
        place[ends[1]] = Field::End;
        place[ends[0]] = if head.spans(ends, 0..=0) { Field::Pos } else { Field::Start };
    }
    if let Some(base) = head.header.as_ref().and_then(|header| names::base(&header[ends[0]])) {
        place[ends[0]] = base;
    }
    add_evident(head, &mut place);
    let is_open = |&column: &usize| place[column] == Field::Skip && head.holds(column, Field::Value);
    let open: Vec<usize> = (contig..head.width).filter(is_open).collect();
    let (meth, unmeth, total) = (Field::Meth, Field::Unmeth, Field::Total);
    let mut proven = vec![vec![meth, unmeth, total]];
    let mut possible = vec![vec![meth, total], vec![meth, unmeth]];
    for level in [Field::Percent, Field::Beta] {
        proven.extend([vec![level, meth, unmeth], vec![level, meth, total]]);
        possible.push(vec![level, total]);
    }
    let fitting = |measures: &Vec<Vec<Field>>| -> Vec<ColumnLayout> {
        let tried = measures.iter().flat_map(|fields| placements(&place, &open, fields));
        let layouts = tried.filter_map(|fields| ColumnLayout::new(fields).ok());
        // Methylated reads usually come first, and counts last.
        let mut layouts = Vec::from_iter(layouts.filter(is_possible));
        layouts.sort_by_key(|own| {
            (
                own.column(Field::Unmeth).is_some_and(|at| Some(at) < own.column(Field::Meth)),
                Reverse(own.fields.len()),
            )
        });
        layouts
    };
    let groups = match open.len() {
        1 => vec![vec![vec![Field::Value]]],
        2..=MOST_MEASURES => vec![proven, possible],
        _ => Vec::new(),
    };
    groups.iter().map(fitting).find(|layouts| !layouts.is_empty()).unwrap_or_default()
}

/// Every way to put these `fields` into the `open` columns of `place`.
fn placements(place: &[Field], open: &[usize], fields: &[Field]) -> Vec<Vec<Field>> {
    let Some((&field, rest)) = fields.split_first() else { return vec![place.to_vec()] };
    let put = |&column: &usize| {
        let mut place = place.to_vec();
        place[column] = field;
        placements(&place, open, rest)
    };
    open.iter().filter(|&&column| place[column] == Field::Skip).flat_map(put).collect()
}
