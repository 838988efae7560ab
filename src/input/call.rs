//! What each caller's columns mean: from a row of text to a methylation call.

use super::scale;
use super::settings::{Context, Format, Modification, Values};
use crate::error::Result;
use crate::genome::contig::is_name;
use crate::text::row::{Row, ShortLine};

/// The most reads at one locus and strand, so that both strands' sum fits 31 bits.
const MOST_READS: u32 = 1_000_000_000;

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

/// Which columns hold the methylation. Columns count from 0.
#[derive(Debug, Clone, Copy)]
enum Measure {
    MethylatedUnmethylated(usize, usize),
    MethylatedTotal(usize, usize),
    /// A level, its value when all reads are methylated, and the total.
    LevelTotal(usize, f64, usize),
    Methylkit,
    Modkit,
    Value(usize),
}

/// Reads the rows of one file.
#[derive(Debug, Clone)]
pub struct Decoder {
    format: Format,
    pub contig: usize,
    position: usize,
    zero_based: bool,
    /// Whether the third column is an end, a little beyond the position.
    has_end: bool,
    strand: Option<usize>,
    context: Option<usize>,
    measure: Measure,
    modification: Modification,
    scale: Values,
}

impl Decoder {
    /// `width` is the number of columns, and `scale` that of a bedGraph.
    pub fn new(format: Format, width: usize, modification: Modification, scale: Values) -> Self {
        use Measure::*;
        let bed = |strand, context, measure| (0, 1, true, true, strand, context, measure);
        let point = |strand, context, measure| (0, 1, false, false, strand, context, measure);
        let (contig, position, zero_based, has_end, strand, context, measure) = match format {
            Format::BismarkCov | Format::BismarkMergedCov => {
                (0, 1, false, true, None, None, MethylatedUnmethylated(4, 5))
            }
            Format::BismarkZeroCov | Format::Methyldackel => bed(None, None, MethylatedUnmethylated(4, 5)),
            Format::BismarkReport => point(Some(2), Some(5), MethylatedUnmethylated(3, 4)),
            Format::BismarkZeroReport => (0, 1, true, false, Some(2), Some(5), MethylatedUnmethylated(3, 4)),
            Format::Methylkit => (1, 2, false, false, Some(3), None, Methylkit),
            Format::Modkit => bed(Some(5), None, Modkit),
            Format::Modbam2bed => bed(Some(5), None, MethylatedUnmethylated(12, 11)),
            Format::Encode => bed(Some(5), None, LevelTotal(10, 100.0, 9)),
            Format::PbCpgTools => bed(None, None, MethylatedTotal(6, 5)),
            Format::Methbat => bed(None, None, MethylatedTotal(9, 8)),
            Format::Dss => point(None, None, MethylatedTotal(3, 2)),
            Format::MethUnmeth => point(None, None, MethylatedUnmethylated(2, 3)),
            Format::Biscuit if width == 9 => bed(Some(3), Some(4), LevelTotal(7, 1.0, 8)),
            Format::Biscuit => bed(None, None, LevelTotal(3, 1.0, 4)),
            Format::PercentDepth => bed(None, None, LevelTotal(3, 100.0, 4)),
            Format::Allc => point(Some(2), Some(3), MethylatedTotal(4, 5)),
            Format::Cgmap => (0, 2, false, false, Some(1), Some(3), MethylatedTotal(6, 7)),
            Format::Dnmtools => (0, 1, true, false, Some(2), Some(3), LevelTotal(4, 1.0, 5)),
            Format::Bedgraph => bed(None, None, Value(3)),
        };
        Self { format, contig, position, zero_based, has_end, strand, context, measure, modification, scale }
    }

    /// The row's call, or `None` if it is of another modification or a single haplotype.
    #[inline(always)]
    pub fn decode(&self, row: &Row) -> Result<Option<Call>> {
        let mut context = None;
        match self.format {
            Format::Modkit | Format::Modbam2bed if !self.is_wanted(row)? => return Ok(None),
            Format::Modkit => context = motif_context(row.bytes(3)),
            Format::Methbat if row.bytes(7) != b"Total" => return Ok(None),
            _ => {}
        }
        if let Some(column) = self.context {
            let unknown =
                || row.bad_cell(column, "is not a context that starts at the cytosine, such as CG or CHH");
            context = Some(parse_context(row.bytes(column)).ok_or_else(unknown)?);
        }
        let start = row.integer(self.position)?;
        let position = start + u32::from(self.zero_based);
        if !(1..=i32::MAX as u32).contains(&position) {
            return Err(row
                .bad_cell(self.position, "is not a position from 1 to 2,147,483,647; is the file 0-based?"));
        }
        let pooled = self.has_end && self.is_pooled(row, start)?;
        let strand = match self.strand.map(|column| (column, row.bytes(column))) {
            _ if pooled => Strand::Both,
            None => Strand::Unknown,
            Some((_, b"+" | b"F" | b"C")) => Strand::Plus,
            Some((_, b"-" | b"R" | b"G")) => Strand::Minus,
            Some((_, b"." | b"*")) if self.format == Format::Modkit => Strand::Both,
            Some((_, b"." | b"*")) => Strand::Unknown,
            Some((column, _)) => return Err(row.bad_cell(column, "is not a strand")),
        };
        Ok(Some(Call { position, strand, context, cells: self.cells(row)? }))
    }

    /// Checks the row's end, and tells whether the row stands for both strands.
    #[inline(always)]
    fn is_pooled(&self, row: &Row, start: u32) -> Result<bool> {
        match (self.format, row.integer(2)?.wrapping_sub(start)) {
            (Format::BismarkCov, 0) => Ok(false),
            (Format::BismarkMergedCov, 1) | (Format::PbCpgTools | Format::Methbat, 1..=2) => Ok(true),
            (_, length @ 1..=3) if self.zero_based => Ok(length > 1),
            (Format::Bedgraph, 4..0x8000_0000) => Ok(false),
            _ => Err(row.bad_cell(2, "is not the end that this format gives a single site; check --format")),
        }
    }

    /// Whether a nanopore row's code is that of the modification asked for.
    fn is_wanted(&self, row: &Row) -> Result<bool> {
        let code = row.bytes(3).split(|&byte| byte == b',').next().unwrap_or_default();
        Ok(match (code, self.modification) {
            (b"m" | b"27551" | b"C", wanted) => wanted != Modification::Hydroxymethyl,
            (b"5mC", wanted) => wanted == Modification::Methyl,
            (b"h" | b"76792" | b"5hmC", wanted) => wanted == Modification::Hydroxymethyl,
            (b"f" | b"c" | b"21839" | b"76794" | b"76793", Modification::Both) => {
                return Err(
                    row.bad_cell(3, "is a third change of cytosine, which the sum would include; choose 5mc")
                );
            }
            _ => false,
        })
    }

    #[inline(always)]
    fn cells(&self, row: &Row) -> Result<[u32; 2]> {
        let [methylated, total] = match self.measure {
            Measure::MethylatedUnmethylated(methylated, unmethylated) => {
                let methylated = row.integer(methylated)?;
                [methylated, methylated + row.integer(unmethylated)?]
            }
            Measure::MethylatedTotal(methylated, total) => [row.integer(methylated)?, row.integer(total)?],
            Measure::LevelTotal(level, full, total) => {
                let total = row.integer(total)?;
                [share_of(row, level, full, total)?, total]
            }
            Measure::Methylkit => {
                let depth = row.integer(4)?;
                let (methylated, unmethylated) =
                    (share_of(row, 5, 100.0, depth)?, share_of(row, 6, 100.0, depth)?);
                if row.number(5)? + row.number(6)? > 101.0 {
                    return Err(row.error("freqC and freqT add up to more than 100"));
                }
                [methylated, depth.min(methylated + unmethylated)]
            }
            Measure::Modkit => {
                let others = if self.modification == Modification::Both { row.integer(13)? } else { 0 };
                [row.integer(11)? + others, row.integer(9)?]
            }
            Measure::Value(column) => {
                let value = scale::convert(self.scale, row.number(column)?);
                let value = value.ok_or_else(|| row.bad_cell(column, scale::out_of_range(self.scale)))?;
                return Ok([value.to_bits(), u32::from(!value.is_nan())]);
            }
        };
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
fn parse_context(text: &[u8]) -> Option<Context> {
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
