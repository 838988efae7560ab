//! Parses one sample's file into a part, keeping one context and pairing the strands of CpGs.

use std::path::{Path, PathBuf};

use super::call::{Call, Decoder, Strand, plain_coverage};
use super::context::cytosine;
use super::detect::{Detected, detect};
use super::part::{DropCounts, FileSummary, Part, PartIndex};
use super::scale;
use super::settings::{Context, Format, ImportSettings, Modification, spelling};
use super::sort::{RunBuffer, key};
use crate::error::{Error, Result};
use crate::genome::contig::{NOT_A_NAME, canonical, is_name};
use crate::genome::packed::{BaseReader, PackedGenome};
use crate::text::table::Rows;

/// Why a row is not kept.
#[derive(Debug, Clone, Copy)]
enum Skip {
    NoData,
    OtherContext,
    OtherCode,
    NoContig,
    NoCytosine,
}

const SKIP_REASONS: [&str; 5] = [
    "without data",
    "of another context (--context)",
    "of another modification (--modification) or one haplotype",
    "on contigs that --fasta lacks",
    "where --fasta has no such cytosine",
];

pub struct SampleFile {
    pub path: PathBuf,
    pub detected: Detected,
    context: Context,
    modification: Modification,
}

/// What a pass over the file counted.
#[derive(Default)]
struct RowCounts {
    skipped: [u64; 5],
    records: u64,
    deepest: u32,
    /// Rows that were kept with a known strand, and with no known context.
    stranded: u64,
    unlabelled: u64,
    /// The latter by their distance from the row before: 1, 2, 3, 4 to 10, and any other.
    gaps: [u64; 5],
    /// Those among them next to the row before and on its strand.
    neighbours: u64,
    before: (u32, Strand),
}

impl SampleFile {
    /// Recognises the file's format from its start.
    pub fn inspect(path: &Path, settings: &ImportSettings) -> Result<Self> {
        let detected = detect(Rows::open(path)?, settings)?;
        let modification = settings.modification.unwrap_or_default();
        if modification == Modification::Hydroxymethyl
            && ![Format::Modkit, Format::Modbam2bed].contains(&detected.format)
        {
            let format = spelling(&detected.format);
            return Err(Error::input(
                path,
                format!("a {format} file does not tell 5hmC; leave --modification out"),
            ));
        }
        Ok(Self { path: path.into(), detected, context: settings.context.unwrap_or_default(), modification })
    }

    pub fn has_counts(&self) -> bool {
        self.detected.format != Format::Bedgraph
    }

    /// The format in words.
    pub fn describe(&self) -> String {
        match self.detected.format {
            _ if self.detected.undecided => "coverage, 0-based or merged as --fasta shows".into(),
            Format::Bedgraph => format!("bedgraph of {}", scale::describe(self.detected.scale)),
            format => spelling(&format),
        }
    }

    pub fn parse(&self, reference: Option<&PackedGenome>, part: &Part, buffer: &mut RunBuffer) -> Result<()> {
        let format = self.settle_format(reference)?;
        let (writer, mut runs) = (part.create()?, Vec::new());
        buffer.records.clear(2);
        let counts = self.scan(
            format,
            reference,
            #[inline(always)]
            |_, contig, position, minus, cells| {
                let key = key(buffer.contig(contig), position, minus);
                buffer.records.keys.push(key);
                buffer.records.cells.extend(cells);
                if buffer.is_full() {
                    runs.push(writer.write(buffer)?);
                }
                Ok(())
            },
        )?;
        let RowCounts { records, deepest, .. } = counts;
        runs.push(writer.write(buffer)?);
        let mut dropped = DropCounts::default();
        SKIP_REASONS.iter().zip(counts.skipped).for_each(|(reason, count)| dropped.add(reason, count));
        self.judge(&counts, &dropped)?;
        let format = if self.detected.undecided { spelling(&format) } else { self.describe() };
        let summary = FileSummary { format, records, dropped, deepest, pooled: counts.stranded == records };
        part.finish(writer, &PartIndex { summary, runs })
    }

    /// The lines that hold the rows with this contig, position and strand bit.
    pub fn lines_at(
        &self,
        reference: Option<&PackedGenome>,
        contig: &str,
        place: (u32, bool),
    ) -> Result<Vec<u64>> {
        let mut lines = Vec::new();
        self.scan(self.settle_format(reference)?, reference, |line, name, position, minus, _| {
            if (position, minus) == place && canonical(&String::from_utf8_lossy(name)) == canonical(contig) {
                lines.push(line);
            }
            Ok(())
        })?;
        Ok(lines)
    }

    fn open(&self) -> Result<Rows> {
        let mut rows = Rows::open(&self.path)?;
        if self.detected.split_at_blanks {
            rows.split_at_blanks();
        }
        Ok(rows)
    }

    /// In a merged file the first position is the C of a CpG. In a 0-based one that holds only for
    /// rows of the minus strand, and reading those as merged puts them in the same place.
    fn settle_format(&self, reference: Option<&PackedGenome>) -> Result<Format> {
        let (true, Some(reference)) = (self.detected.undecided, reference) else {
            return Ok(self.detected.format);
        };
        let (mut rows, mut cursor) = (self.open()?, reference.reader());
        let (mut seen, mut on_cpg) = (0, 0);
        while seen < 2000
            && let Some(row) = rows.next_row()?
        {
            if cursor.seek(row.bytes(0)).is_some()
                && let Ok(position) = row.integer(1)
            {
                seen += 1;
                on_cpg += u32::from(cytosine(&mut cursor, position)? == Some((false, Context::Cg)));
            }
        }
        Ok(if 10 * on_cpg >= 9 * seen { Format::BismarkMergedCov } else { Format::BismarkZeroCov })
    }

    /// Passes each row that is kept: its line, its contig, its locus's position, whether it is the
    /// minus strand of that locus, and its cells.
    fn scan(
        &self,
        format: Format,
        reference: Option<&PackedGenome>,
        mut keep: impl FnMut(u64, &[u8], u32, bool, [u32; 2]) -> Result<()>,
    ) -> Result<RowCounts> {
        let Detected { width, first_line, scale, .. } = self.detected;
        let decoder = Decoder::new(format, width, self.modification, scale);
        let (mut rows, mut cursor) = (self.open()?, reference.map(PackedGenome::reader));
        let mut counts = RowCounts::default();
        let is_plain = format == Format::BismarkCov && reference.is_none() && self.detected.context.is_none();
        while let Some(row) = rows.next_row()? {
            let contig = row.bytes(decoder.contig);
            if row.line() < first_line || row.is_comment() {
                continue;
            }
            row.expect_width(width)?;
            if !is_name(contig) {
                return Err(row.bad_cell(decoder.contig, NOT_A_NAME));
            }
            let selected = match decoder.decode(&row)? {
                Some(call) => self.select(call, contig, cursor.as_mut())?,
                None => Err(Skip::OtherCode),
            };
            let call = match selected {
                Ok(call) => call,
                Err(skip) => {
                    counts.skipped[skip as usize] += 1;
                    continue;
                }
            };
            counts.count(&call);
            let minus = self.context == Context::Cg && call.strand == Strand::Minus && call.position > 1;
            keep(row.line(), contig, call.position - u32::from(minus), minus, call.cells)?;
            if is_plain {
                rows.splitter().take_short(
                    #[inline(always)]
                    |number, line| {
                        let Some(call) = plain_coverage(line) else { return Ok(false) };
                        counts.count(&call);
                        keep(number, line.first(), call.position, false, call.cells).map(|()| true)
                    },
                )?;
            }
        }
        Ok(counts)
    }

    /// Completes a call from the reference, and decides whether it is kept.
    #[inline(always)]
    fn select(
        &self,
        mut call: Call,
        contig: &[u8],
        cursor: Option<&mut BaseReader>,
    ) -> Result<Result<Call, Skip>> {
        if call.cells[1] == 0 {
            return Ok(Err(Skip::NoData));
        }
        if let Some(cursor) = cursor {
            if cursor.seek(contig).is_none() {
                return Ok(Err(Skip::NoContig));
            }
            let Some((minus, context)) = cytosine(cursor, call.position)? else {
                return Ok(Err(Skip::NoCytosine));
            };
            let strand = if minus { Strand::Minus } else { Strand::Plus };
            if matches!(call.strand, Strand::Plus | Strand::Minus) && call.strand != strand {
                return Ok(Err(Skip::NoCytosine));
            }
            (call.strand, call.context) = (strand, call.context.or(Some(context)));
        }
        call.context = call.context.or(self.detected.context);
        let is_other =
            self.context != Context::All && call.context.is_some_and(|context| context != self.context);
        Ok(if is_other { Err(Skip::OtherContext) } else { Ok(call) })
    }

    /// Refuses a file that gave no rows, does not fit the reference, or may mix contexts.
    fn judge(&self, counts: &RowCounts, dropped: &DropCounts) -> Result<()> {
        let (records, misplaced) = (counts.records, counts.skipped[Skip::NoCytosine as usize]);
        let problem = if 10 * misplaced > misplaced + records + counts.skipped[Skip::OtherContext as usize] {
            format!(
                "{misplaced} rows are not on a cytosine of --fasta; is it another genome build, or is the file \
                 0-based (see --format)?"
            )
        } else if records == 0 {
            format!("no row is left: {}", dropped.describe())
        } else if counts.unlabelled == 0 || self.context == Context::All {
            return Ok(());
        } else if self.context != Context::Cg {
            "the file does not give contexts; add --fasta, or take every row with --context all".into()
        } else if counts.mixes_contexts() {
            "the rows lie too close together to be CpGs alone; add --fasta to keep one context, or take every row \
             with --context all"
                .into()
        } else {
            return Ok(());
        };
        Err(Error::input(&self.path, problem))
    }
}

impl RowCounts {
    #[inline(always)]
    fn count(&mut self, call: &Call) {
        const CLASSES: [u8; 12] = [4, 0, 1, 2, 3, 3, 3, 3, 3, 3, 3, 4];
        self.records += 1;
        self.deepest = self.deepest.max(call.cells[1]);
        self.stranded += u64::from(call.strand != Strand::Unknown);
        if call.context.is_none() {
            let (position, strand) = std::mem::replace(&mut self.before, (call.position, call.strand));
            let gap = call.position.wrapping_sub(position);
            self.unlabelled += 1;
            self.gaps[usize::from(CLASSES[gap.min(11) as usize])] += 1;
            let is_single = matches!(call.strand, Strand::Plus | Strand::Minus);
            self.neighbours += u64::from(is_single & (gap == 1) & (call.strand == strand));
        }
    }

    /// CpGs on one strand are never neighbours. Without strands, cytosines of every context show in
    /// their gaps, which fall off geometrically and hardly ever pass ten bases.
    fn mixes_contexts(&self) -> bool {
        let [one, two, three, _, long] = self.gaps.map(|count| count as f64 / self.unlabelled as f64);
        self.neighbours >= 10 && 20 * self.neighbours > self.unlabelled
            || self.unlabelled >= 1000
                && (0.15..0.75).contains(&one)
                && two.min(three) > 0.07
                && long < 0.08
                && one > two
    }
}
