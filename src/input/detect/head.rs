//! The start of a sample's file, and whether a layout fits it.

use super::names;
use crate::genome::contig::is_name;
use crate::input::call::{modification_of, parse_context};
use crate::input::layout::ColumnLayout;
use crate::input::settings::Field;
use crate::text::number;
use crate::text::table::{Line, commonest, used_width};

pub struct Head {
    /// The file's name.
    pub name: String,
    /// The lines above the data, joined.
    pub preamble: String,
    /// A name for each column, if a line above the data has them.
    pub header: Option<Vec<String>>,
    /// Whether the first column holds R's row names or pandas's index.
    pub has_row_names: bool,
    pub first_line: u64,
    /// The rows of the commonest width.
    pub rows: Vec<Vec<String>>,
    pub width: usize,
}

/// A number with marked thousands counts here, so that parsing can name that fault.
pub fn value(cell: &str) -> Option<f64> {
    number::parse(cell.as_bytes()).or_else(|| number::parse_grouped(cell.as_bytes()))
}

/// The size of a number's last digit.
fn last_digit(cell: &str) -> f64 {
    let decimals = cell.split_once(['.', ',']).map_or("", |(_, decimals)| decimals.trim_end_matches('0'));
    1.0 / f64::from(10_u32.pow(decimals.len().min(4) as u32))
}

/// The line, if it names the columns of rows so wide, with an empty name for row names if it lacks one.
fn header((_, cells): &Line, width: usize) -> Option<Vec<String>> {
    let mut names = cells.clone();
    names[0] = names[0].trim_start_matches(['#', ' ']).into();
    names.truncate(used_width(&names));
    if names.len() + 1 == width {
        names.insert(0, String::new());
    }
    let known = names.iter().filter(|name| names::field(name).is_some() || names::is_made_up(name)).count();
    (names.len() == width && known >= 2).then_some(names)
}

impl Head {
    pub fn new(name: &str, lines: &[Line]) -> Self {
        let is_data = |cells: &[String]| {
            let numbers = cells.iter().filter_map(|cell| value(cell)).count();
            let has_gap = cells.len() > 2 && cells.iter().any(|cell| cell == "NA");
            !cells[0].starts_with('#') && cells[0] != "track" && numbers + usize::from(has_gap) >= 2
        };
        let start =
            lines.iter().position(|(_, cells)| cells.len() >= 3 && is_data(cells)).unwrap_or(lines.len());
        let data = || lines[start..].iter().map(|(_, cells)| cells).filter(|cells| is_data(cells));
        let width = commonest(&data().map(|cells| used_width(cells)).collect::<Vec<_>>());
        // A first row that is cut short is an error, not a title.
        let is_cut =
            |(_, cells): &Line| cells.get(1).is_some_and(|cell| value(cell).is_some()) && is_data(cells);
        let start = lines[..start].iter().position(is_cut).unwrap_or(start);
        let (below, header) =
            (0..start).rev().find_map(|line| Some((line + 1, header(&lines[line], width)?))).unzip();
        // So is any row below the header.
        let start =
            (below.unwrap_or(start)..start).find(|&line| !lines[line].1[0].starts_with('#')).unwrap_or(start);
        Self {
            name: name.into(),
            preamble: lines[..start].iter().map(|(_, cells)| cells.join(" ") + "\n").collect(),
            has_row_names: header.as_ref().is_some_and(|names| names[0].is_empty()),
            header,
            first_line: lines.get(start).or(lines.first()).map_or(1, |line| line.0),
            rows: data().filter(|cells| used_width(cells) == width).cloned().collect(),
            width,
        }
    }

    /// The share of rows whose cell in this column passes.
    pub fn share(&self, column: usize, test: impl Fn(&str) -> bool) -> f64 {
        let passing = self.rows.iter().filter(|cells| cells.get(column).is_some_and(|cell| test(cell)));
        passing.count() as f64 / self.rows.len().max(1) as f64
    }

    /// Whether most rows pass. The others get an error with their line when they are parsed.
    pub fn most(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        self.share(column, test) > 0.5
    }

    pub fn among(&self, column: usize, choices: &[&str]) -> bool {
        self.most(column, |cell| choices.contains(&cell))
    }

    pub fn numbers(&self, column: usize) -> impl Iterator<Item = f64> {
        self.rows.iter().filter_map(move |cells| value(cells.get(column)?))
    }

    /// Whether one column is mostly this far beyond another.
    pub fn spans(&self, [start, end]: [usize; 2], lengths: std::ops::RangeInclusive<u32>) -> bool {
        let lengths = f64::from(*lengths.start())..=f64::from(*lengths.end());
        let position = |cell: &str| number::parse_grouped(cell.as_bytes()).or_else(|| value(cell));
        let span = |cells: &Vec<String>| Some(position(cells.get(end)?)? - position(cells.get(start)?)?);
        2 * self.rows.iter().filter_map(span).filter(|span| lengths.contains(span)).count() > self.rows.len()
    }

    /// Whether a row starts where the one before ends, which two CpGs never do.
    pub fn has_adjacent_rows(&self, [start, end]: [usize; 2]) -> bool {
        self.rows.windows(2).any(|pair| pair[0][end] == pair[1][start])
    }

    pub fn track_line(&self) -> Option<&str> {
        self.preamble.lines().find(|line| line.starts_with("track"))
    }

    /// The field that the header gives a column.
    pub fn named(&self, column: usize) -> Option<Field> {
        names::field(self.header.as_ref()?.get(column)?)
    }

    /// Whether a column's cells are of a field's type.
    pub fn holds(&self, column: usize, field: Field) -> bool {
        let is_level = |cell: &str| value(cell).is_some() || number::is_missing(cell.as_bytes());
        self.most(column, |cell| match field {
            Field::Skip | Field::Chrom => true,
            Field::Strand => ["+", "-", ".", "*", "F", "R", "C", "G"].contains(&cell),
            Field::Context => cell.len() > 1 && parse_context(cell.as_bytes()).is_some(),
            Field::Mod => modification_of(cell.as_bytes()).is_some(),
            Field::Haplotype => ["Total", "hap1", "hap2"].contains(&cell),
            Field::Beta | Field::Percent | Field::Value | Field::UnmethPercent => is_level(cell),
            _ => value(cell).is_some_and(|number| {
                number.fract() == 0.0 || number::parse_grouped(cell.as_bytes()).is_some()
            }),
        })
    }

    /// Whether the types of the columns and the spans of the rows are those of a layout.
    pub fn has_shape(&self, layout: &ColumnLayout) -> bool {
        let (position, _) = layout.position();
        let contig = layout.column(Field::Chrom).unwrap_or(0);
        layout
            .fields
            .iter()
            .enumerate()
            .all(|(column, &field)| column < self.width && self.holds(column, field))
            && layout.column(Field::End).is_none_or(|end| self.spans([position, end], layout.spans.clone()))
            // A start and its end are no contig and position.
            && (contig == 0 || self.rows.len() < 3 || !self.spans([contig, position], 0..=3))
    }

    /// Whether the header, if there is one, leaves room for a layout.
    pub fn header_allows(&self, layout: &ColumnLayout) -> bool {
        let used = |column: usize| layout.fields.get(column).copied().unwrap_or(Field::Skip);
        // Nor does it take a place from a column of unknown name while another is named for that.
        let is_outranked = |column: usize, fields: &[Field]| {
            let is_named = |column| self.named(column).is_some_and(|own| fields.contains(&own));
            fields.contains(&used(column)) && !is_named(column) && (0..self.width).any(is_named)
        };
        self.header.iter().flatten().enumerate().all(|(column, name)| {
            names::allows(name, used(column))
                && !is_outranked(column, &[Field::Chrom])
                && !is_outranked(column, &[Field::Pos, Field::Start])
        })
    }

    /// The rows that a layout could not parse: more methylated reads than reads, or a level that is missing
    /// or off its scale.
    pub fn impossible_rows(&self, layout: &ColumnLayout) -> usize {
        let is_impossible = |cells: &&Vec<String>| {
            let cell = |field| value(&cells[layout.column(field)?]);
            let exceeds_total =
                |field| cell(field).zip(cell(Field::Total)).is_some_and(|(part, total)| part > total);
            let level = layout.level().and_then(|(column, full)| Some(value(&cells[column])? / full));
            let lacks_level = layout.level().is_some() && level.is_none() && cell(Field::Total) > Some(0.0);
            lacks_level && !layout.is_redundant()
                || exceeds_total(Field::Meth)
                || exceeds_total(Field::Unmeth)
                || level.is_some_and(|level| level > 1.0)
        };
        self.rows.iter().filter(is_impossible).count()
    }

    /// Whether the columns that say the same thing agree. A row in fifty may be odd, as may one that
    /// parsing will refuse with its line.
    pub fn adds_up(&self, layout: &ColumnLayout) -> bool {
        let is_parsed = |cells: &&Vec<String>| {
            let mut counts = Field::COUNTS.iter().filter_map(|&field| layout.column(field));
            layout.column(Field::Chrom).is_some_and(|contig| is_name(cells[contig].as_bytes()))
                && counts.all(|column| number::parse_whole(cells[column].as_bytes()).is_ok())
        };
        let verdicts = self
            .rows
            .iter()
            .filter(is_parsed)
            .filter_map(|cells| layout.agrees(|column| value(&cells[column])));
        let (all, agreeing) =
            verdicts.fold((0, 0), |(all, agreeing), agrees| (all + 1, agreeing + usize::from(agrees)));
        let complements =
            layout.column(Field::UnmethPercent).zip(layout.level()).is_none_or(|(other, (level, full))| {
                let sum = |cells: &Vec<String>| Some(value(&cells[level])? + value(&cells[other])?);
                2 * self.rows.iter().filter_map(sum).filter(|&sum| sum < 0.8 * full).count()
                    <= self.rows.len()
            });
        complements && all - agreeing <= (all / 50).max(usize::from(all >= 10))
    }

    /// Whether the levels are shares of their totals, in whole reads, as far as their digits tell.
    pub fn has_whole_reads(&self, layout: &ColumnLayout) -> bool {
        let Some(((column, full), total)) = layout.level().zip(layout.column(Field::Total)) else {
            return true;
        };
        let is_whole = |cells: &Vec<String>| {
            let (level, total) = (value(&cells[column]).filter(|&level| level > 0.0)?, value(&cells[total])?);
            let nearest = (level / full * total).round() / total * full;
            (total > 0.0).then(|| (nearest - level).abs() < last_digit(&cells[column]) * 0.999_999)
        };
        let verdicts: Vec<bool> = self.rows.iter().filter_map(is_whole).collect();
        layout.is_redundant() || 10 * verdicts.iter().filter(|&&is_whole| !is_whole).count() <= verdicts.len()
    }

    /// Whether shape and arithmetic fit a layout, but for rows that parsing will name.
    pub fn fits(&self, layout: &ColumnLayout) -> bool {
        self.has_shape(layout)
            && 2 * self.impossible_rows(layout) <= self.rows.len()
            && self.adds_up(layout)
            && self.has_whole_reads(layout)
    }
}
