//! Parses one sample's file into a part, keeping one context and pairing the strands of CpGs.

mod counts;

use std::collections::HashSet;
use std::path::PathBuf;

use counts::RowCounts;

use super::call::{Call, Decoder, Strand, plain_coverage};
use super::context::cytosine;
use super::detect::{Detected, detect, names};
use super::layout::ColumnLayout;
use super::part::{DropCounts, FileSummary, Part, PartIndex};
use super::scale;
use super::settings::{Context, Field, Format, ImportSettings, Modification, Values, spelling};
use super::sort::{RunBuffer, key};
use crate::disk::files::checksum;
use crate::disk::parallel;
use crate::error::{Error, Result};
use crate::genome::contig::{NOT_A_NAME, canonical, is_name};
use crate::genome::packed::{Base, BaseReader, PackedGenome};
use crate::text::row::Row;
use crate::text::table::{Line, Rows};

/// The arithmetic of at most one row in so many is checked.
const CHECK_STEP: u64 = 256;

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
    "where --fasta has another base",
];

pub struct SampleFile {
    pub path: PathBuf,
    pub detected: Detected,
    context: Context,
    modification: Modification,
    /// Whether it may be several files in one, each with its header.
    is_joined: bool,
}

impl SampleFile {
    /// Recognises the file's format from its first `lines`.
    pub fn inspect(rows: Rows, lines: &[Line], settings: &ImportSettings) -> Result<Self> {
        let path = rows.path().to_owned();
        let (detected, context) = (detect(rows, lines, settings)?, settings.context());
        let modification = settings.modification.unwrap_or_default();
        let is_bisulfite = matches!(modification, Modification::Methyl | Modification::Both);
        let problem = if !is_bisulfite && !detected.layout.has(Field::Mod) && settings.columns.is_empty() {
            let (format, wanted) = (detected.layout.describe(), spelling(&modification));
            format!("a {format} file does not tell {wanted} from 5mC or 5hmC; leave --modification out")
        } else if context != Context::All
            && names::is_accessibility(&path.file_name().unwrap_or_default().to_string_lossy())
        {
            "by its name it holds the GpC sites of NOMe-seq, which measure accessibility; give the CpG file, or \
             take every row with --context all"
                .into()
        } else {
            return Ok(Self { path, detected, context, modification, is_joined: settings.sum_files });
        };
        Err(Error::input(&path, problem))
    }

    pub fn has_counts(&self) -> bool {
        self.detected.layout.has_counts()
    }

    /// The format in words.
    pub fn describe(&self) -> String {
        let Detected { layout, zero_based, scale, .. } = &self.detected;
        match (layout.format, scale) {
            (Some(Format::BismarkMergedCov), _) if zero_based.is_some() => {
                "coverage, 0-based or merged as --fasta shows".into()
            }
            (_, Some(scale)) if !self.has_counts() => {
                format!("{} of {}", layout.describe(), scale::describe(*scale))
            }
            _ => layout.describe(),
        }
    }

    fn decoder(&self, layout: &ColumnLayout) -> Decoder {
        Decoder::new(layout, self.modification, self.detected.scale.unwrap_or(Values::Beta))
    }

    /// Passes the contigs and calls of the first rows that can be read.
    fn first_calls(&self, most: usize, mut take: impl FnMut(&[u8], Call) -> Result<()>) -> Result<()> {
        let (mut rows, decoder) = (self.open()?, self.decoder(&self.detected.layout));
        while let Some(row) =
            rows.next_row()?.filter(|row| row.line() < self.detected.first_line + most as u64)
        {
            if let Ok(Some(call)) = decoder.decode(&row) {
                take(row.bytes(decoder.contig), call)?;
            }
        }
        Ok(())
    }

    /// Takes as 0-based the files that may be, and whose plus strands lie one base before other files'.
    pub fn settle_among(files: &mut [Self]) -> Result<()> {
        if files.len() < 2 || files.iter().all(|file| file.detected.zero_based.is_none()) {
            return Ok(());
        }
        let starts = parallel::map(files, |file| {
            let mut places = Vec::new();
            file.first_calls(200, |contig, call| {
                let contig = checksum(canonical(&String::from_utf8_lossy(contig)).as_bytes());
                places.extend((call.strand == Strand::Plus).then_some((contig, call.position)));
                Ok(())
            })?;
            Ok(places)
        })?;
        let known: HashSet<_> = starts.iter().flatten().collect();
        for (file, places) in files.iter_mut().zip(&starts) {
            let following = |places: &[(u64, u32)], known: &dyn Fn(&(u64, u32)) -> bool| {
                places.iter().filter(|(contig, position)| known(&(*contig, position + 1))).count()
            };
            let (in_any, in_itself) = (
                following(places, &|next| known.contains(next)),
                following(places, &|next| places.contains(next)),
            );
            if 4 * in_any > 3 * places.len()
                && 2 * in_itself < places.len()
                && let Some(layout) = file.detected.zero_based.take()
            {
                file.detected.layout = layout;
            }
        }
        Ok(())
    }

    pub fn parse(&self, reference: Option<&PackedGenome>, part: &Part, buffer: &mut RunBuffer) -> Result<()> {
        let layout = self.settle_layout(reference)?;
        let (writer, mut runs) = (part.create()?, Vec::new());
        buffer.records.clear(2);
        let counts = self.scan(
            layout,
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
        let format = if self.has_counts() { layout.describe() } else { self.describe() };
        let summary = FileSummary {
            format,
            records,
            dropped,
            deepest,
            pooled: counts.stranded == records,
            notes: Vec::new(),
        };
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
        self.scan(self.settle_layout(reference)?, reference, |line, name, position, minus, _| {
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

    /// A file that may be 0-based is not, if its rows lie on the genome's cytosines as they are. In a merged
    /// file those are the C of a CpG.
    fn settle_layout(&self, reference: Option<&PackedGenome>) -> Result<&ColumnLayout> {
        let Some((zero_based, reference)) = self.detected.zero_based.as_ref().zip(reference) else {
            return Ok(&self.detected.layout);
        };
        let (mut bases, mut seen, mut placed) = (reference.reader(), 0, 0);
        self.first_calls(2000, |contig, call| {
            if bases.seek(contig).is_some() {
                seen += 1;
                placed += u32::from(cytosine(&mut bases, call.position)?.is_some_and(|(minus, context)| {
                    minus == (call.strand == Strand::Minus)
                        && (call.strand != Strand::Both || context == Context::Cg)
                }));
            }
            Ok(())
        })?;
        Ok(if 10 * placed >= 9 * seen { &self.detected.layout } else { zero_based })
    }

    /// Passes each row that is kept: its line, its contig, its locus's position, whether it is the
    /// minus strand of that locus, and its cells.
    fn scan(
        &self,
        layout: &ColumnLayout,
        reference: Option<&PackedGenome>,
        mut keep: impl FnMut(u64, &[u8], u32, bool, [u32; 2]) -> Result<()>,
    ) -> Result<RowCounts> {
        let (Detected { width, first_line, .. }, decoder) = (&self.detected, self.decoder(layout));
        let (mut rows, mut cursor) = (self.open()?, reference.map(PackedGenome::reader));
        let (mut counts, mut titles, mut next_check) = (RowCounts::default(), Vec::new(), 0);
        let is_plain = layout.format == Some(Format::BismarkCov)
            && decoder.contig == 0
            && reference.is_none()
            && self.detected.context.is_none();
        while let Some(row) = rows.next_row()? {
            let contig = row.bytes(decoder.contig);
            if row.line() < *first_line {
                titles.extend((self.is_joined && !row.is_comment()).then(|| row.cells()));
                continue;
            }
            if row.is_comment() || !titles.is_empty() && is_title(&row, &titles) {
                continue;
            }
            row.expect_width(*width)?;
            if !is_name(contig) {
                return Err(row.bad_cell(decoder.contig, NOT_A_NAME));
            }
            let selected = match decoder.decode(&row)? {
                Some(call) => self.select(call, contig, cursor.as_mut(), &mut counts)?,
                None => Err(Skip::OtherCode),
            };
            // The first rows may all be unmethylated, which any order of the columns fits.
            if row.line() >= next_check {
                next_check = row.line() + CHECK_STEP;
                counts.check(layout, &row);
            }
            let call = match selected {
                Ok(call) => call,
                Err(skip) => {
                    counts.skipped[skip as usize] += 1;
                    continue;
                }
            };
            counts.count(&call);
            let minus = call.strand == Strand::Minus && call.position > 1;
            let position = call.position - u32::from(minus && self.context == Context::Cg);
            keep(row.line(), contig, position, minus, call.cells)?;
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
        counts: &mut RowCounts,
    ) -> Result<Result<Call, Skip>> {
        if call.cells[1] == 0 {
            return Ok(Err(Skip::NoData));
        }
        if let Some(cursor) = cursor {
            if cursor.seek(contig).is_none() {
                return Ok(Err(Skip::NoContig));
            }
            let found = match self.modification {
                // The genome does not tell A from T.
                Modification::Methyladenine => {
                    (cursor.base(call.position.into())? == Base::AOrT).then_some((call.strand, Context::All))
                }
                _ => cytosine(cursor, call.position)?
                    .map(|(minus, context)| (if minus { Strand::Minus } else { Strand::Plus }, context)),
            };
            let is_stranded = matches!(call.strand, Strand::Plus | Strand::Minus);
            let found = found.filter(|&(strand, _)| !is_stranded || call.strand == strand);
            counts.placed_reads[usize::from(found.is_some())] += u64::from(call.cells[1]);
            let Some((strand, context)) = found else { return Ok(Err(Skip::NoCytosine)) };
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
        // A pileup without a motif has a row wherever one read shows a cytosine, so reads are counted.
        let problem = if 9 * counts.placed_reads[0] > counts.placed_reads[1] {
            format!(
                "{misplaced} rows are not on a cytosine of --fasta; is it another genome build, or is the file \
                 0-based (see --format)?"
            )
        } else if counts.disagreeing.len() > 2.max(counts.checked / 5) {
            let columns = self.detected.layout.spelled();
            let problem = format!(
                "this and other rows disagree with their own counts if read as {columns}; name the columns with --columns"
            );
            return Err(Error::at_line(&self.path, counts.disagreeing[0], problem));
        } else if records == 0 {
            let other = self.detected.modification.filter(|&own| own != self.modification);
            let remedy = other
                .map_or(String::new(), |own| format!("; it has rows for --modification {}", spelling(&own)));
            format!("no row is left: {}{remedy}", dropped.describe())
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

/// Whether a row starts another of the files that were joined into one, as one of these started the first.
fn is_title(row: &Row, titles: &[Vec<String>]) -> bool {
    row.bytes(0).starts_with(b"track")
        || titles.iter().any(|title| title[0].as_bytes() == row.bytes(0) && *title == row.cells())
}
