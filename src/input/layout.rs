//! The layout of a sample's file: which column holds what. `--columns` states one, and every named
//! format is one.

use std::ops::RangeInclusive;

use clap::ValueEnum;

use super::settings::{Field, Format, spelling};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnLayout {
    /// The first columns. Any others are skipped.
    pub fields: Vec<Field>,
    pub format: Option<Format>,
    /// How far a row's end may lie beyond its start or position.
    pub spans: RangeInclusive<u32>,
    /// Whether a row without a strand stands for both.
    pub is_pooled: bool,
}

const ANY_SPAN: u32 = i32::MAX as u32;

/// A format, its columns, how many a file may have, and its rows' spans.
type Entry = (Format, &'static str, RangeInclusive<usize>, RangeInclusive<u32>);

/// Where several fit a file with certainty, the first is taken.
const FORMATS: [Entry; 25] = [
    (Format::BismarkCov, "chrom,pos,end,percent,meth,unmeth", 6..=6, 0..=0),
    (Format::BismarkMergedCov, "chrom,pos,end,percent,meth,unmeth", 6..=6, 1..=1),
    (Format::BismarkZeroCov, "chrom,start,end,percent,meth,unmeth", 6..=7, 1..=3),
    (Format::Methyldackel, "chrom,start,end,percent,meth,unmeth", 6..=7, 1..=3),
    (Format::BismarkReport, "chrom,pos,strand,meth,unmeth,context", 7..=10, 0..=0),
    (Format::BismarkZeroReport, "chrom,start,strand,meth,unmeth,context", 7..=10, 0..=0),
    (Format::Methylkit, "-,chrom,pos,strand,total,percent,unmeth-percent", 7..=usize::MAX, 0..=0),
    (Format::Modkit, "chrom,start,end,mod,-,strand,-,-,-,total,percent,meth,unmeth,other", 18..=18, 1..=3),
    (Format::Modkit, "chrom,start,end,mod,-,strand,-,-,-,total,percent", 11..=11, 1..=3),
    (Format::Modbam2bed, "chrom,start,end,mod,-,strand,-,-,-,-,percent,unmeth,meth", 14..=15, 1..=3),
    (
        Format::Modbam2bed,
        "chrom,start,end,mod,-,strand,-,-,-,-,percent,unmeth,meth,-,-,other",
        16..=16,
        1..=3,
    ),
    (Format::Encode, "chrom,start,end,-,-,strand,-,-,-,total,percent", 11..=14, 1..=3),
    (Format::PbCpgTools, "chrom,start,end,-,-,total,meth,unmeth", 9..=10, 1..=2),
    (Format::Methbat, "chrom,start,end,mod,-,strand,-,haplotype,total,meth", 11..=usize::MAX, 1..=2),
    (Format::Nanopolish, "chrom,start,end,motifs,total,meth,beta", 8..=8, 0..=ANY_SPAN),
    (Format::Dss, "chrom,pos,total,meth", 4..=usize::MAX, 0..=0),
    (Format::MethUnmeth, "chrom,pos,meth,unmeth", 4..=4, 0..=0),
    (Format::Biscuit, "chrom,start,end,beta,total", 5..=6, 1..=3),
    (Format::Biscuit, "chrom,start,end,strand,context,-,-,beta,total", 9..=9, 1..=3),
    (Format::PercentDepth, "chrom,start,end,percent,total", 5..=5, 1..=3),
    (Format::Wgbstools, "chrom,start,end,meth,total", 5..=5, 2..=2),
    (Format::Allc, "chrom,pos,strand,context,meth,total", 7..=9, 0..=0),
    (Format::Cgmap, "chrom,strand,pos,context,-,beta,meth,total", 8..=8, 0..=0),
    (Format::Dnmtools, "chrom,start,strand,context,beta,total", 6..=6, 0..=0),
    (Format::Bedgraph, "chrom,start,end,value", 4..=4, 1..=ANY_SPAN),
];

impl ColumnLayout {
    /// The named formats that have this many columns.
    pub fn named(width: usize) -> impl Iterator<Item = Self> {
        FORMATS.into_iter().filter(move |entry| entry.2.contains(&width)).map(
            |(format, columns, _, spans)| {
                use Format::*;
                let fields =
                    columns.split(',').filter_map(|name| Field::from_str(name, false).ok()).collect();
                let is_pooled =
                    matches!(format, BismarkMergedCov | Modkit | PbCpgTools | Methbat | Nanopolish);
                Self { fields, format: Some(format), spans, is_pooled }
            },
        )
    }

    /// Any layout. The error says what is wrong with these fields.
    pub fn new(mut fields: Vec<Field>) -> Result<Self, &'static str> {
        fields.truncate(fields.iter().rposition(|&field| field != Field::Skip).map_or(0, |last| last + 1));
        let count = |wanted: &[Field]| fields.iter().filter(|field| wanted.contains(field)).count();
        let (levels, counts) = (count(&Field::LEVELS), count(&Field::COUNTS));
        if fields.iter().any(|&field| field != Field::Skip && count(&[field]) > 1) || levels > 1 {
            return Err(
                "may name each field once, and one of beta, percent and value; write - to skip a column",
            );
        }
        if count(&[Field::Chrom]) == 0 || count(&[Field::Start, Field::Pos]) != 1 {
            return Err("needs chrom, and either start (0-based) or pos (1-based)");
        }
        let has_total_of_level = count(&[Field::Total]) == 1 && count(&[Field::Beta, Field::Percent]) == 1;
        if !(counts >= 2 || has_total_of_level || counts == 0 && levels == 1) {
            return Err("needs two of meth, unmeth and total; or beta or percent, with or without total");
        }
        // nanopolish pools the strands, and ends a group of CpGs at the start of its last.
        let is_pooled = fields.contains(&Field::Motifs);
        let spans = u32::from(fields.contains(&Field::Start) && !is_pooled)..=ANY_SPAN;
        Ok(Self { fields, format: None, spans, is_pooled })
    }

    /// The column of a field, counted from 0.
    pub fn column(&self, field: Field) -> Option<usize> {
        self.fields.iter().position(|&own| own == field)
    }

    pub fn has(&self, field: Field) -> bool {
        self.fields.contains(&field)
    }

    /// The column of the position, and whether it is 0-based.
    pub fn position(&self) -> (usize, bool) {
        (self.column(Field::Start).or(self.column(Field::Pos)).unwrap_or(0), self.has(Field::Start))
    }

    /// The column of a level on a known scale, and its value when all reads are methylated.
    pub fn level(&self) -> Option<(usize, f64)> {
        self.column(Field::Beta).zip(Some(1.0)).or(self.column(Field::Percent).zip(Some(100.0)))
    }

    pub fn has_counts(&self) -> bool {
        Field::COUNTS.iter().any(|&field| self.has(field))
    }

    /// Whether its counts say something that another column says too, so that each checks the other.
    pub fn is_redundant(&self) -> bool {
        Field::COUNTS.iter().filter(|&&field| self.has(field)).count() + usize::from(self.level().is_some())
            > 2
    }

    /// The same with one field in place of another.
    pub fn with(&self, old: Field, new: Field) -> Self {
        let fields = self.fields.iter().map(|&field| if field == old { new } else { field }).collect();
        Self { fields, ..self.clone() }
    }

    /// As `--columns` takes it.
    pub fn spelled(&self) -> String {
        self.fields.iter().map(spelling).collect::<Vec<_>>().join(",")
    }

    /// The format's name, or else the columns.
    pub fn describe(&self) -> String {
        self.format.map_or_else(|| format!("columns {}", self.spelled()), |format| spelling(&format))
    }

    /// Whether a row's level and total agree with its counts. None where the row cannot show it.
    pub fn agrees(&self, number: impl Fn(usize) -> Option<f64>) -> Option<bool> {
        let cell = |field| number(self.column(field)?).filter(|number| number.is_finite());
        let (methylated, total) = match [Field::Meth, Field::Unmeth, Field::Total].map(cell) {
            [Some(methylated), Some(unmethylated), total] => {
                let sum = methylated + unmethylated + cell(Field::Other).unwrap_or(0.0);
                // methylKit's coverage includes the odd read of another base.
                if total.is_some_and(|total| !(0.8 * total - 1.0..=total + 1.0).contains(&sum)) {
                    return Some(false);
                } else if self.level().is_none() {
                    return total.map(|total| (total - sum).abs() <= 0.1 * total).filter(|&is_near| is_near);
                }
                (methylated, total.unwrap_or(sum))
            }
            [Some(methylated), None, Some(total)] => (methylated, total),
            [None, Some(unmethylated), Some(total)] => (total - unmethylated, total),
            _ => return None,
        };
        let (column, full) = self.level()?;
        let level = number(column).filter(|level| level.is_finite())? / full;
        (level + methylated > 0.0).then(|| (level - methylated / total).abs() <= 0.0101)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_named_format_could_be_given_as_columns() {
        for (format, columns, widths, _) in FORMATS {
            let layout = ColumnLayout::named(*widths.start()).find(|own| own.spelled() == columns);
            assert!(layout.is_some_and(|own| ColumnLayout::new(own.fields).is_ok()), "{format:?}");
        }
    }
}
