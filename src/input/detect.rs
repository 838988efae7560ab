//! Recognises the format of a sample's file from its first rows and its name.

use super::scale;
use super::settings::{Context, Format, ImportSettings, Values, spelling};
use crate::error::{Error, Result};
use crate::text::number;
use crate::text::quote;
use crate::text::table::{Line, Rows, commonest, used_width};

/// How to read one file.
#[derive(Debug, Clone)]
pub struct Detected {
    pub format: Format,
    /// The reference genome must still choose between 0-based and merged coverage.
    pub undecided: bool,
    pub width: usize,
    pub first_line: u64,
    pub split_at_blanks: bool,
    /// The scale of a bedGraph.
    pub scale: Values,
    /// The context of every row, if the track line or the name gives it.
    pub context: Option<Context>,
}

/// The start of a file.
struct Head {
    name: String,
    /// The lines above the data, joined.
    preamble: String,
    /// Whether one of them is the header of DSS's input.
    names_dss: bool,
    first_line: u64,
    /// The rows of the commonest width.
    rows: Vec<Vec<String>>,
    width: usize,
}

/// The formats that fit a file, and the one among them that is certain.
type Verdict = (&'static [Format], Option<Format>);

const UNKNOWN: Verdict = (&[], None);

pub fn detect(mut rows: Rows, settings: &ImportSettings) -> Result<Detected> {
    let path = rows.path().to_owned();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let lines = rows.preview();
    let mut head = Head::new(&name, &lines);
    // Old modkit files mix tabs and spaces.
    let split_at_blanks = matches!(head.verdict(settings), Ok(([], _)));
    if split_at_blanks {
        rows.split_at_blanks();
        head = Head::new(&name, &rows.preview());
    }
    let refusal = |problem: &str| Error::at_line(&path, head.first_line, problem);
    let (candidates, certain) = head.verdict(settings).map_err(refusal)?;
    let chosen = settings.format.filter(|format| candidates.contains(format)).or(certain);
    let undecided =
        chosen.is_none() && settings.fasta.is_some() && candidates.contains(&Format::BismarkMergedCov);
    let Some(format) = chosen.or(undecided.then_some(Format::BismarkZeroCov)) else {
        return Err(refusal(&explain(candidates, &lines, head.first_line)));
    };
    let scale =
        if format == Format::Bedgraph { head.scale(settings).map_err(refusal)? } else { Values::Beta };
    let Head { width, first_line, .. } = head;
    Ok(Detected { format, undecided, width, first_line, split_at_blanks, scale, context: head.context() })
}

fn explain(candidates: &[Format], lines: &[Line], first_line: u64) -> String {
    if candidates.is_empty() {
        return match lines.iter().find(|(line, _)| *line >= first_line) {
            None => "the file is empty".into(),
            Some((_, cells)) => format!(
                "no rows of a known methylation format start here, at {}; a caller's columns must be as it wrote \
                 them, and a table of loci by samples belongs after --matrix",
                quote(&cells.join(" "))
            ),
        };
    }
    let meaning = |format: &Format| match format {
        Format::BismarkZeroCov => "0-based, a row for each strand",
        Format::BismarkMergedCov => "1-based, a row for each CpG",
        Format::Dss => "chr, pos, total, methylated",
        Format::MethUnmeth => "chr, pos, methylated, unmethylated",
        Format::Biscuit => "chr, start, end, beta, total",
        Format::PercentDepth => "chr, start, end, percent, total",
        Format::Bedgraph => "chr, start, end, value",
        _ => "0-based",
    };
    let options: Vec<String> = candidates
        .iter()
        .map(|format| format!("--format {} ({})", spelling(format), meaning(format)))
        .collect();
    format!("the format is ambiguous; choose {}", options.join(" or "))
}

/// A number with marked thousands counts here, so that parsing can name that fault.
fn value(cell: &str) -> Option<f64> {
    number::parse(cell.as_bytes()).or_else(|| number::parse_grouped(cell.as_bytes()))
}

impl Head {
    fn new(name: &str, lines: &[Line]) -> Self {
        let is_data = |cells: &[String]| {
            !cells[0].starts_with('#')
                && cells[0] != "track"
                && cells.iter().filter_map(|cell| value(cell)).count() >= 2
        };
        let start =
            lines.iter().position(|(_, cells)| cells.len() >= 4 && is_data(cells)).unwrap_or(lines.len());
        let data = || lines[start..].iter().map(|(_, cells)| cells).filter(|cells| is_data(cells));
        let width = commonest(&data().map(|cells| used_width(cells)).collect::<Vec<_>>());
        // A first row that is cut short is an error, not a title.
        let is_cut =
            |(_, cells): &Line| cells.get(1).is_some_and(|cell| value(cell).is_some()) && is_data(cells);
        let start = lines[..start].iter().position(is_cut).unwrap_or(start);
        let above = &lines[..start];
        let is_dss = |cells: &[String]| {
            cells.get(2..4).is_some_and(|names| names.join(" ").eq_ignore_ascii_case("N X"))
        };
        Self {
            name: name.into(),
            preamble: above.iter().map(|(_, cells)| cells.join(" ") + "\n").collect(),
            names_dss: above.iter().any(|(_, cells)| is_dss(cells)),
            first_line: lines.get(start).or(lines.first()).map_or(1, |line| line.0),
            rows: data().filter(|cells| used_width(cells) == width).cloned().collect(),
            width,
        }
    }

    /// Whether most rows pass. The others get an error with their line when they are parsed.
    fn most(&self, test: impl Fn(&[String]) -> bool) -> bool {
        2 * self.rows.iter().filter(|cells| test(cells)).count() > self.rows.len()
    }

    fn numeric(&self, columns: &[usize]) -> bool {
        columns
            .iter()
            .all(|&column| column < self.width && self.most(|cells| value(&cells[column]).is_some()))
    }

    fn among(&self, column: usize, choices: &[&str]) -> bool {
        column < self.width && self.most(|cells| choices.contains(&cells[column].as_str()))
    }

    /// Whether the third column is mostly this far beyond the second.
    fn spans(&self, lengths: std::ops::RangeInclusive<f64>) -> bool {
        self.most(|cells| {
            value(&cells[2])
                .zip(value(&cells[1]))
                .is_some_and(|(end, start)| lengths.contains(&(end - start)))
        })
    }

    fn is_track(&self) -> bool {
        self.preamble.lines().any(|line| line.starts_with("track"))
            || self.name.to_lowercase().contains(".bedgraph")
    }

    fn verdict(&self, settings: &ImportSettings) -> Result<Verdict, &'static str> {
        use Format::*;
        let only = |formats: &'static [Format]| (formats, Some(formats[0]));
        let stranded = |column| self.among(column, &["+", "-", ".", "*"]);
        let haplotype = |column| self.among(column, &["Total", "hap1", "hap2"]);
        let is_bed = self.numeric(&[1, 2]) && self.spans(0.0..=3.0);
        let is_report = self.numeric(&[1]) && stranded(2);
        Ok(match self.width {
            4.. if self.names_dss => only(&[Dss]),
            4 if self.numeric(&[1, 2]) => self.four_columns(settings),
            5 if is_bed && self.numeric(&[4]) && !self.spans(0.0..=0.0) => {
                let is_beta = |cell: &str| {
                    cell == "." || cell.len() == 5 && value(cell).is_some_and(|beta| beta <= 1.0)
                };
                (&[Biscuit, PercentDepth], self.most(|cells| is_beta(&cells[3])).then_some(Biscuit))
            }
            6 if is_bed && self.most(|cells| cells[5].starts_with("C:")) => only(&[Biscuit]),
            6 if is_bed && self.numeric(&[4, 5]) => self.coverage()?,
            7 if is_bed && self.most(|cells| cells[6].starts_with("C:")) => self.coverage()?,
            9 if is_bed && self.among(3, &["C", "G"]) => only(&[Biscuit]),
            6 if is_report && self.numeric(&[4, 5]) && !self.numeric(&[3]) => only(&[Dnmtools]),
            7 | 10 if is_report && self.numeric(&[3, 4]) => {
                let zero_based = self.name.contains("zero_based") || self.name.contains("zero-based");
                (
                    &[BismarkReport, BismarkZeroReport],
                    Some(if zero_based { BismarkZeroReport } else { BismarkReport }),
                )
            }
            7 | 9 if is_report && self.numeric(&[4, 5]) => only(&[Allc]),
            7.. if self.among(3, &["F", "R", "+", "-", "*"]) && self.numeric(&[2, 4, 5, 6]) => {
                only(&[Methylkit])
            }
            8 if self.among(1, &["C", "G"]) && self.numeric(&[2, 6, 7]) => only(&[Cgmap]),
            16 if self.among(1, &["A", "C", "G", "T"]) => {
                return Err("this is an ATCGmap; use the CGmap file");
            }
            9 | 10 if is_bed && haplotype(4) => only(&[PbCpgTools]),
            11.. if is_bed && haplotype(7) => only(&[Methbat]),
            11.. if is_bed && stranded(5) && self.numeric(&[9]) => self.bed_methyl()?,
            _ => UNKNOWN,
        })
    }

    fn four_columns(&self, settings: &ImportSettings) -> Verdict {
        use Format::*;
        let declared = self.is_track() || settings.values.is_some();
        if self.spans(1.0..=3.0) || declared && self.spans(1.0..=f64::MAX) {
            (&[Bedgraph, Dss, MethUnmeth], Some(Bedgraph))
        } else if self.spans(1.0..=f64::MAX) {
            (&[Bedgraph, Dss, MethUnmeth], None)
        } else if self
            .most(|cells| cells[2..4].iter().all(|cell| number::parse_whole(cell.as_bytes()).is_ok()))
        {
            (&[Dss, MethUnmeth], None)
        } else {
            UNKNOWN
        }
    }

    /// Contig, two positions, percentage, methylated and unmethylated reads.
    fn coverage(&self) -> Result<Verdict, &'static str> {
        use Format::*;
        let percent_is = |share: fn(f64, f64) -> f64| {
            let fits = |cells: &&Vec<String>| match [3, 4, 5].map(|column| value(&cells[column])) {
                [Some(percent), Some(first), Some(second)] => {
                    (percent - 100.0 * share(first, second)).abs() <= 1.0
                }
                _ => false,
            };
            self.rows.iter().filter(fits).count() as f64 / self.rows.len() as f64
        };
        let other =
            percent_is(|m, n| m / n).max(percent_is(|n, m| m / n)).max(percent_is(|u, m| m / (m + u)));
        if other > 0.95 && percent_is(|m, u| m / (m + u)) < 0.8 && self.rows.len() >= 3 {
            return Err(
                "the percentages show that the last two columns are not methylated and then unmethylated \
                reads, as in a coverage file; rewrite them so",
            );
        }
        if self.spans(0.0..=0.0) {
            return Ok((&[BismarkCov], Some(BismarkCov)));
        }
        let zero_based = if self.is_track() { Methyldackel } else { BismarkZeroCov };
        if !self.spans(1.0..=1.0) {
            return Ok((&[BismarkZeroCov, Methyldackel], Some(zero_based)));
        }
        // Two CpGs never start one base apart.
        let adjacent = |pair: &[Vec<String>]| pair[0][0] == pair[1][0] && pair[0][2] == pair[1][1];
        let certain = if self.name.contains("merged_CpG_evidence") && !self.is_track() {
            Some(BismarkMergedCov)
        } else {
            (self.is_track() || self.name.contains(".zero.cov") || self.rows.windows(2).any(adjacent))
                .then_some(zero_based)
        };
        Ok((&[BismarkZeroCov, BismarkMergedCov, Methyldackel], certain))
    }

    /// BED9 followed by counts.
    fn bed_methyl(&self) -> Result<Verdict, &'static str> {
        use Format::*;
        let is_duplex =
            |cells: &[String]| cells[3].split(',').nth(2).is_some_and(|last| value(last).is_none());
        let format: &'static [Format] = match self.width {
            18 if self.most(is_duplex) => {
                return Err(
                    "this is modkit pileup-hemi output, which counts duplex patterns; use modkit pileup",
                );
            }
            18 => &[Modkit],
            11 if self.among(3, &["5mC", "5hmC"]) => {
                return Err("modbam2bed's depth includes reads without a call; run it with --extended");
            }
            11 => &[Encode],
            14..=16 if self.numeric(&[11, 12]) => &[Modbam2bed],
            14 => &[Encode],
            _ => &[],
        };
        Ok((format, format.first().copied()))
    }

    fn scale(&self, settings: &ImportSettings) -> Result<Values, &'static str> {
        if let Some(scale) = settings.values {
            return Ok(scale);
        }
        if self.preamble.contains("methylation counts") {
            return Err("this bedGraph holds depths (MethylDackel --counts), not methylation");
        }
        if self.preamble.contains("logit transformed") {
            return Ok(Values::Logit);
        }
        let numbers: Vec<f64> = self.rows.iter().filter_map(|cells| value(&cells[3])).collect();
        // A bedGraph's logit could have either base.
        scale::recognise(&numbers).filter(|&scale| scale != Values::M).ok_or(scale::UNCLEAR)
    }

    /// MethylDackel and Bismark write a file for each context.
    fn context(&self) -> Option<Context> {
        let contexts = [("CHG", Context::Chg), ("CHH", Context::Chh)];
        let names = |word: &str| {
            [" methylation", " logit"].iter().any(|after| self.preamble.contains(&format!(" {word}{after}")))
                || [format!("_{word}."), format!("{word}_context")]
                    .iter()
                    .any(|mark| self.name.contains(mark))
        };
        contexts.into_iter().find(|(word, _)| names(word)).map(|(_, context)| context)
    }
}
