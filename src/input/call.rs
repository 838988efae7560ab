//! From a row of text, in any layout, to a methylation call.

use std::ops::RangeInclusive;

use super::layout::ColumnLayout;
use super::scale;
use super::settings::{Context, Field, Modification, Values};
use crate::error::Result;
use crate::genome::contig::is_name;
use crate::text::row::{Row, ShortLine};

/// The most reads at one locus and strand, so that both strands' sum fits 31 bits.
pub const MOST_READS: u32 = 1_000_000_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Strand {
    Plus,
    Minus,
    /// The caller pooled both.
    Both,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub struct Call {
    /// 1-based.
    pub position: u32,
    pub strand: Strand,
    /// [`Context::All`] stands for one that is none of the three.
    pub context: Option<Context>,
    /// Methylated and total reads, or the bits of a value and 1. The second is 0 without data.
    pub cells: [u32; 2],
}

/// Which columns give the methylation. Columns count from 0.
#[derive(Debug, Clone, Copy)]
enum Measure {
    MethylatedUnmethylated(usize, usize),
    MethylatedTotal(usize, usize),
    UnmethylatedTotal(usize, usize),
    /// A level, its value when all reads are methylated, and the total.
    LevelTotal(usize, f64, usize),
    Value(usize, Values),
}

/// What a nanopore or PacBio code stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Of(Modification),
    /// Any change of cytosine.
    AnyCytosine,
    /// 5fC or 5caC.
    OtherCytosine,
    OtherBase,
}

/// Reads a SAM code, a ChEBI number or a name, and ignores modkit's motif after it.
#[inline(always)]
pub fn modification_of(cell: &[u8]) -> Option<Code> {
    let code = if cell.len() == 1 { cell } else { cell.split(|&byte| byte == b',').next()? };
    Some(match code {
        b"m" | b"27551" | b"5mC" => Code::Of(Modification::Methyl),
        b"h" | b"76792" | b"5hmC" => Code::Of(Modification::Hydroxymethyl),
        b"21839" | b"4mC" => Code::Of(Modification::N4Methyl),
        b"a" | b"28871" | b"6mA" | b"A" | b"modA" => Code::Of(Modification::Methyladenine),
        b"C" | b"modC" => Code::AnyCytosine,
        b"f" | b"c" | b"76794" | b"76793" | b"5fC" | b"5caC" => Code::OtherCytosine,
        b"g" | b"e" | b"b" | b"o" | b"n" | b"T" | b"G" | b"17802" | b"17596" | b"5hmU" | b"5fU" | b"5caU"
        | b"5oxoG" | b"8oxoG" | b"Xao" | b"modT" | b"modG" => Code::OtherBase,
        _ => return None,
    })
}

/// Reads the rows of one file.
#[derive(Debug, Clone)]
pub struct Decoder {
    pub contig: usize,
    position: usize,
    zero_based: bool,
    end: Option<usize>,
    spans: RangeInclusive<u32>,
    is_pooled: bool,
    strand: Option<usize>,
    context: Option<usize>,
    code: Option<usize>,
    haplotype: Option<usize>,
    measure: Measure,
    /// Reads with another modification, which count toward the total.
    other: Option<usize>,
    unmethylated_level: Option<usize>,
    /// How many CpGs the counts were summed over.
    motifs: Option<usize>,
    modification: Modification,
}

impl Decoder {
    /// `scale` is that of a level without counts.
    pub fn new(layout: &ColumnLayout, modification: Modification, scale: Values) -> Self {
        let column = |field| layout.column(field);
        let measure = match (Field::COUNTS.map(column), layout.level()) {
            ([Some(methylated), Some(unmethylated), total], _)
                if total.and(column(Field::Other)).is_none() =>
            {
                Measure::MethylatedUnmethylated(methylated, unmethylated)
            }
            ([Some(methylated), _, Some(total)], _) => Measure::MethylatedTotal(methylated, total),
            ([_, Some(unmethylated), Some(total)], _) => Measure::UnmethylatedTotal(unmethylated, total),
            ([.., Some(total)], Some((level, full))) => Measure::LevelTotal(level, full, total),
            _ => Measure::Value(Field::LEVELS.into_iter().find_map(column).unwrap_or(0), scale),
        };
        let (position, zero_based) = layout.position();
        Self {
            contig: column(Field::Chrom).unwrap_or(0),
            position,
            zero_based,
            end: column(Field::End),
            spans: layout.spans.clone(),
            is_pooled: layout.is_pooled,
            strand: column(Field::Strand),
            context: column(Field::Context),
            code: column(Field::Mod),
            haplotype: column(Field::Haplotype),
            measure,
            other: column(Field::Other),
            unmethylated_level: column(Field::UnmethPercent),
            motifs: column(Field::Motifs),
            modification,
        }
    }

    /// The row's call, or `None` if it is of another modification or a single haplotype.
    #[inline(always)]
    pub fn decode(&self, row: &Row) -> Result<Option<Call>> {
        let mut context = None;
        if let Some(column) = self.code {
            let name = row.bytes(column);
            if !self.is_wanted(row, column, name)? {
                return Ok(None);
            } else if name.len() > 1 {
                context = motif_context(name);
            }
        }
        if let Some(column) = self.haplotype
            && row.bytes(column) != b"Total"
        {
            return Ok(None);
        }
        if let Some(column) = self.context {
            let unknown =
                || row.bad_cell(column, "is not a context that starts at the cytosine, such as CG or CHH");
            let Some(found) = parse_context(row.bytes(column)) else { return Err(unknown()) };
            context = Some(found);
        }
        let start = row.integer(self.position)?;
        let position = start + u32::from(self.zero_based);
        if !(1..=i32::MAX as u32).contains(&position) {
            return Err(row
                .bad_cell(self.position, "is not a position from 1 to 2,147,483,647; is the file 0-based?"));
        }
        let mut bases = 1;
        if let Some(column) = self.end {
            let span = row.integer(column)?.wrapping_sub(start);
            if !self.spans.contains(&span) {
                return Err(row.bad_cell(
                    column,
                    "is not the end that this format gives a single site; check --format",
                ));
            }
            bases = span + u32::from(!self.zero_based);
        }
        let sign = if let Some(column) = self.strand { row.bytes(column) } else { b"." };
        let strand = match sign {
            _ if (2..=3).contains(&bases) => Strand::Both,
            b"." | b"*" if self.is_pooled => Strand::Both,
            b"." | b"*" => Strand::Unknown,
            b"+" | b"F" | b"C" => Strand::Plus,
            b"-" | b"R" | b"G" => Strand::Minus,
            _ => return Err(row.bad_cell(self.strand.unwrap_or(0), "is not a strand")),
        };
        Ok(Some(Call { position, strand, context, cells: self.cells(row)? }))
    }

    /// Whether a row's code is that of the modification asked for. The sum of two is read from the rows
    /// of 5mC, which count the other.
    #[inline(always)]
    fn is_wanted(&self, row: &Row, column: usize, name: &[u8]) -> Result<bool> {
        Ok(match (modification_of(name), self.modification) {
            (Some(Code::AnyCytosine), wanted) => matches!(wanted, Modification::Methyl | Modification::Both),
            (Some(Code::Of(Modification::Methyl)), Modification::Both) => self.other.is_some(),
            (Some(Code::OtherCytosine | Code::Of(Modification::N4Methyl)), Modification::Both) => {
                return Err(row.bad_cell(
                    column,
                    "is a third change of cytosine, which the sum would include; choose 5mc",
                ));
            }
            (code, wanted) => code == Some(Code::Of(wanted)),
        })
    }

    #[inline(always)]
    fn others(&self, row: &Row) -> Result<u32> {
        match self.other {
            Some(column) => row.integer(column),
            None => Ok(0),
        }
    }

    #[inline(always)]
    fn cells(&self, row: &Row) -> Result<[u32; 2]> {
        let [mut methylated, mut total] = match self.measure {
            Measure::MethylatedUnmethylated(methylated, unmethylated) => {
                let methylated = row.integer(methylated)?;
                [methylated, (methylated + row.integer(unmethylated)?).saturating_add(self.others(row)?)]
            }
            Measure::MethylatedTotal(methylated, total) => [row.integer(methylated)?, row.integer(total)?],
            Measure::UnmethylatedTotal(column, total) => {
                let total = row.integer(total)?;
                let methylated = total.checked_sub(row.integer(column)? + self.others(row)?);
                [methylated.ok_or_else(|| row.bad_cell(column, "is more than the total"))?, total]
            }
            Measure::LevelTotal(level, full, total) => {
                let total = row.integer(total)?;
                let methylated = share_of(row, level, full, total)?;
                match self.unmethylated_level {
                    None => [methylated, total],
                    Some(other) if row.number(level)? + row.number(other)? > 1.01 * full => {
                        return Err(row.error(format!(
                            "the methylated and unmethylated shares add up to more than {full}"
                        )));
                    }
                    Some(other) => [methylated, total.min(methylated + share_of(row, other, full, total)?)],
                }
            }
            Measure::Value(column, scale) => {
                let value = scale::convert(scale, row.number(column)?);
                let value = value.ok_or_else(|| row.bad_cell(column, scale::out_of_range(scale)))?;
                return Ok([value.to_bits(), u32::from(!value.is_nan())]);
            }
        };
        if self.modification == Modification::Both {
            methylated += self.others(row)?;
        }
        if let Some(column) = self.motifs {
            let motifs = row.integer(column)?.max(1);
            [methylated, total] = [methylated, total].map(|calls| calls.saturating_add(motifs / 2) / motifs);
        }
        if methylated > total {
            return Err(
                row.error(format!("{methylated} methylated reads are more than the total of {total}"))
            );
        }
        if total > MOST_READS {
            return Err(row.error(format!("{total} reads are more than the limit of {MOST_READS}")));
        }
        Ok([methylated, total])
    }
}

/// The call in a faultless line of a Bismark coverage file, the commonest input by far. Any other
/// line is left to the [`Decoder`].
#[inline(always)]
pub fn plain_coverage(line: &ShortLine<6>) -> Option<Call> {
    let (contig, position, methylated) = (line.first(), line.integer(1)?, line.integer(4)?);
    let total = methylated + line.integer(5)?;
    let is_trimmed = contig.first()?.is_ascii_alphanumeric() && contig.last()?.is_ascii_alphanumeric();
    (is_trimmed
        && is_name(contig)
        && position > 0
        && line.integer(2)? == position
        && (1..=MOST_READS).contains(&total))
    .then_some(Call { position, strand: Strand::Unknown, context: None, cells: [methylated, total] })
}

/// The whole number of reads nearest to a level's share of `total`.
#[inline(always)]
fn share_of(row: &Row, column: usize, full: f64, total: u32) -> Result<u32> {
    let level = row.number(column)?;
    if !(0.0..=full).contains(&level) && total > 0 {
        return Err(row.bad_cell(column, &format!("is not a level from 0 to {full}")));
    }
    Ok((level * f64::from(total) / full + 0.5) as u32)
}

/// Reads `CG`, `CpG`, `CHG`, `CXG`, `CHH`, or the bases themselves.
#[inline(always)]
pub fn parse_context(text: &[u8]) -> Option<Context> {
    if text.starts_with(b"CG") {
        return Some(Context::Cg);
    }
    let base = |index: usize| text.get(index).map_or(b'N', u8::to_ascii_uppercase);
    let is_h = |base: u8| matches!(base, b'A' | b'C' | b'T' | b'H' | b'X');
    match (base(0), base(1), base(2)) {
        (b'C', b'G' | b'P', _) => Some(Context::Cg),
        (b'C', next, b'G') if is_h(next) => Some(Context::Chg),
        (b'C', next, after) if is_h(next) && is_h(after) => Some(Context::Chh),
        (b'C' | b'-' | b'N' | b'.' | b'U', ..) if !text.is_empty() => Some(Context::All),
        _ => None,
    }
}

/// The context in a modkit name such as `m,CG,0`.
fn motif_context(name: &[u8]) -> Option<Context> {
    let mut pieces = name.split(|&byte| byte == b',').skip(1);
    let (motif, offset) = (pieces.next()?, str::from_utf8(pieces.next()?).ok()?.parse::<usize>().ok()?);
    parse_context(motif.get(offset..)?)
}
