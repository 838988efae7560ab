//! Finds the layout of a sample's file from the evidence of its first rows, its header and its name.
//!
//! A layout *fits* if its columns have the right types, the header allows it, and its arithmetic holds.
//! One that fits is taken only if something sets it apart from the layouts that look like it.

mod head;
mod infer;
pub mod names;

use head::{Head, value};

use super::call::{Code, modification_of};
use super::layout::ColumnLayout;
use super::settings::{Context, Field, Format, ImportSettings, Modification, Values, spelling};
use crate::error::{Error, Result};
use crate::text::quote;
use crate::text::table::{Line, Rows};

/// The most layouts that a message suggests.
const MOST_SUGGESTED: usize = 5;

/// How to read one file.
#[derive(Debug, Clone)]
pub struct Detected {
    pub layout: ColumnLayout,
    /// The 0-based layout that it may be instead, which the genome or the other samples would show.
    pub zero_based: Option<ColumnLayout>,
    pub width: usize,
    pub first_line: u64,
    pub split_at_blanks: bool,
    /// The scale of a level without counts, if the file or an option states it.
    pub scale: Option<Values>,
    /// Its first levels, if the study must decide their scale.
    pub levels: Vec<f64>,
    /// The context of every row, if the track line or the name gives it.
    pub context: Option<Context>,
    /// The modification of its first row, if rows name one that can be asked for.
    pub modification: Option<Modification>,
}

/// What a file shows of a named format that fits it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Evidence {
    Against,
    None,
    For,
}

pub fn detect(mut rows: Rows, lines: &[Line], settings: &ImportSettings) -> Result<Detected> {
    let path = rows.path().to_owned();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut head = Head::new(&name, lines);
    // Old modkit files mix tabs and spaces.
    let has_spaced_numbers =
        |cell: &String| cell.contains(' ') && cell.split(' ').all(|piece| value(piece).is_some());
    let split_at_blanks = head.rows.first().is_none_or(|cells| cells.iter().any(has_spaced_numbers))
        && choose(&head, settings, lines).is_err();
    if split_at_blanks {
        rows.split_at_blanks();
        head = Head::new(&name, &rows.preview());
    }
    let refusal = |problem: String| Error::at_line(&path, head.first_line, problem);
    let (layout, zero_based) = choose(&head, settings, lines).map_err(refusal)?;
    let (mut scale, mut levels) = (settings.values, Vec::new());
    if !layout.has_counts() {
        scale = scale.or(stated_scale(&head, &layout).map_err(refusal)?);
        levels.extend(
            layout
                .column(Field::Value)
                .filter(|_| scale.is_none())
                .into_iter()
                .flat_map(|at| head.numbers(at)),
        );
    }
    let context = head.track_line().and_then(names::context).or_else(|| names::context(&name));
    // A name with CpG in it proves nothing, so the rows are still checked.
    let context = context.filter(|&context| context != Context::Cg);
    let code =
        layout.column(Field::Mod).and_then(|column| modification_of(head.rows.first()?[column].as_bytes()));
    let modification = if let Some(Code::Of(modification)) = code { Some(modification) } else { None };
    let Head { width, first_line, .. } = head;
    Ok(Detected {
        layout,
        zero_based,
        width,
        first_line,
        split_at_blanks,
        scale,
        levels,
        context,
        modification,
    })
}

/// The layout, and the 0-based one that it may be instead. The error says why there is none.
fn choose(
    head: &Head,
    settings: &ImportSettings,
    lines: &[Line],
) -> Result<(ColumnLayout, Option<ColumnLayout>), String> {
    if let Some(given) = settings.layout() {
        let given = given?;
        return match head.has_shape(&given) && head.adds_up(&given) {
            true => Ok((given, None)),
            false => Err(format!(
                "the rows do not fit --columns {}; {}",
                given.spelled(),
                explain(head, &[], lines)
            )),
        };
    }
    if let Some(problem) = known_misfit(head) {
        return Err(problem.into());
    }
    let fitting = fitting_formats(head, settings);
    let of_format =
        |format| fitting.iter().map(|(layout, _)| layout).find(|own| own.format == Some(format)).cloned();
    if let Some(layout) = settings.format.and_then(of_format) {
        return Ok((layout, None));
    }
    let sure =
        Vec::from_iter(fitting.iter().filter(|(_, evidence)| *evidence == Evidence::For).map(|own| &own.0));
    let measures = |layout: &ColumnLayout| layout.with(Field::Start, Field::Pos).fields;
    if let Some(&layout) =
        sure.first().filter(|first| sure.iter().all(|other| measures(other) == measures(first)))
    {
        let is_report = layout.format == Some(Format::BismarkReport);
        return Ok((layout.clone(), of_format(Format::BismarkZeroReport).filter(|_| is_report)));
    }
    let open: Vec<_> =
        fitting.iter().map(|(layout, _)| layout).filter(|own| head.impossible_rows(own) == 0).collect();
    match (of_format(Format::BismarkMergedCov), &open[..]) {
        (Some(merged), _) if settings.fasta.is_some() => Some((merged, of_format(Format::BismarkZeroCov))),
        (Some(_), _) => None,
        // Fractions that come to whole reads on one scale alone are no accident.
        (_, [only])
            if only.level().is_some_and(|(level, _)| head.numbers(level).any(|x| x.fract() != 0.0)) =>
        {
            Some(((*only).clone(), None))
        }
        _ => infer::from_header(head).map(|layout| (layout, None)),
    }
    .ok_or_else(|| explain(head, &open, lines))
}

/// Files that look like a format, but hold something else.
fn known_misfit(head: &Head) -> Option<&'static str> {
    let is_duplex = |name: &str| name.split(',').nth(2).is_some_and(|last| value(last).is_none());
    let is_long_name = |name: &str| name.len() > 2 && value(name).is_none() && !name.contains(',');
    match head.width {
        16 if head.among(1, &["A", "C", "G", "T"]) => Some("this is an ATCGmap; use the CGmap file"),
        18 if head.most(3, is_duplex) => {
            Some("this is modkit pileup-hemi output, which counts duplex patterns; use modkit pileup")
        }
        11 if head.most(3, |name| is_long_name(name) && modification_of(name.as_bytes()).is_some()) => {
            Some("modbam2bed's depth includes reads without a call; run it with --extended")
        }
        _ if head.header.iter().flatten().any(|name| name == "log_lik_ratio") => Some(
            "these are nanopolish's calls for each read; run its calculate_methylation_frequency.py first",
        ),
        _ => None,
    }
}

/// The named formats that fit, and that nothing speaks against.
fn fitting_formats(head: &Head, settings: &ImportSettings) -> Vec<(ColumnLayout, Evidence)> {
    let first = usize::from(head.has_row_names);
    let judge = |mut layout: ColumnLayout| {
        layout.fields.splice(..0, vec![Field::Skip; first]);
        // Beside counts, a fraction serves as well as a percentage.
        let rescaled = layout.is_redundant().then(|| layout.with(Field::Percent, Field::Beta));
        let layout =
            [layout].into_iter().chain(rescaled).find(|own| head.header_allows(own) && head.fits(own))?;
        let evidence = evidence(head, &layout, first, settings.values.is_some());
        let is_unnamed = |column: usize| {
            head.header
                .as_ref()
                .is_some_and(|names| head.named(column).is_none() && !names::is_made_up(&names[column]))
        };
        // Names that we do not know may well say that the counts are in another order.
        let is_doubtful = !layout.is_redundant()
            && Field::COUNTS.iter().filter_map(|&own| layout.column(own)).any(is_unnamed);
        match evidence {
            Evidence::Against => None,
            _ if is_doubtful && layout.level().is_none() => Some((layout, Evidence::None)),
            _ => Some((layout, evidence)),
        }
    };
    ColumnLayout::named(head.width.saturating_sub(first)).filter_map(judge).collect()
}

/// What sets a fitting format apart from its look-alikes. Its own columns start at `first`.
fn evidence(head: &Head, layout: &ColumnLayout, first: usize, has_scale: bool) -> Evidence {
    use Format::*;
    let (width, ends) = (head.width - first, [first + 1, first + 2]);
    let is_track = head.track_line().is_some() || head.name.to_lowercase().contains(".bedgraph");
    let has_strands_note = head.most(head.width - 1, |cell| cell.starts_with("C:"));
    let is_zero_report = ["zero_based", "zero-based"].iter().any(|word| head.name.contains(word))
        || head.numbers(first + 1).any(|position| position == 0.0);
    let is_bed9 = || head.holds(first + 6, Field::Pos) && head.holds(first + 7, Field::Pos);
    let (fits, is_sure) = match layout.format {
        Some(BismarkMergedCov) => (true, head.name.contains("merged_CpG_evidence") && !is_track),
        Some(BismarkZeroCov) => {
            let is_evident =
                head.name.contains(".zero.cov") || !head.spans(ends, 1..=1) || head.has_adjacent_rows(ends);
            (width == 6 || has_strands_note, (is_evident || has_strands_note) && !is_track)
        }
        Some(Methyldackel) => (width == 6 || has_strands_note, is_track),
        Some(BismarkReport) => (width == 7 || width == 10, !is_zero_report),
        Some(BismarkZeroReport) => (width == 7 || width == 10, is_zero_report),
        Some(Modkit | Modbam2bed) => (is_bed9(), true),
        Some(Methylkit) => (!head.among(first + 3, &["C", "G"]), true),
        Some(Encode) => {
            let is_gem_bs = width == 14 && !head.holds(first + 11, Field::Total);
            (is_bed9() && (width == 11 || is_gem_bs) && !head.holds(first + 3, Field::Mod), true)
        }
        Some(PbCpgTools) => (head.holds(first + 4, Field::Haplotype), true),
        Some(Nanopolish) => (head.named(first + 3) == Some(Field::Motifs), true),
        Some(Dss) => (
            width == 4 || head.named(first + 3).is_some(),
            head.named(first + 3).and(head.named(first + 2)).is_some(),
        ),
        Some(MethUnmeth | PercentDepth) => (true, false),
        Some(Biscuit) => {
            let has_three_decimals =
                head.most(first + 3, |cell| cell == "." || cell.len() == 5 && cell.contains(['.', ',']));
            (
                width != 6 || has_strands_note,
                width > 5 || has_three_decimals && head.most(first + 3, |cell| value(cell) <= Some(1.0)),
            )
        }
        Some(Wgbstools) => {
            // Methylated and unmethylated reads would not stop dead where the two are equal.
            let pairs = head.numbers(first + 3).zip(head.numbers(first + 4));
            let high = pairs.filter(|(part, total)| *part > 0.8 * total).count();
            (true, high >= 20.max(head.rows.len() / 10) && head.impossible_rows(layout) == 0)
        }
        Some(Allc) => (width != 8, true),
        Some(Bedgraph) => (true, is_track || has_scale || head.spans(ends, 1..=3)),
        _ => (true, true),
    };
    match (fits, is_sure) {
        (false, _) => Evidence::Against,
        (true, false) => Evidence::None,
        (true, true) => Evidence::For,
    }
}

/// Why a file is refused, with the options that would read it.
fn explain(head: &Head, formats: &[&ColumnLayout], lines: &[Line]) -> String {
    let mut layouts: Vec<ColumnLayout> = Vec::new();
    let others =
        if formats.iter().any(|own| own.is_redundant()) { Vec::new() } else { infer::suggestions(head) };
    for layout in formats.iter().copied().chain(&others) {
        layouts.extend(layouts.iter().all(|known| known.fields != layout.fields).then(|| layout.clone()));
    }
    let option = |layout: &ColumnLayout| match layout.format {
        Some(format) => format!("--format {} ({})", spelling(&format), layout.spelled()),
        None => format!("--columns={}", layout.spelled()).replace("=c", " c"),
    };
    let options = layouts.iter().take(MOST_SUGGESTED).map(option).collect::<Vec<_>>().join(" or ");
    let bases = "`start` is 0-based and `pos` 1-based";
    match (lines.iter().find(|(line, _)| *line >= head.first_line), formats.len()) {
        (None, _) => "the file is empty".into(),
        (Some((_, cells)), _) if layouts.is_empty() => format!(
            "no rows of a known methylation format start here, at {}, or their columns disagree; name the columns \
             with --columns. A table of loci by samples belongs after --matrix",
            quote(&cells.join(" "))
        ),
        (_, 0) => format!("the columns are in no known format; they would fit {options} ({bases})"),
        _ => format!("the format is ambiguous; choose {options} ({bases})"),
    }
}

/// The scale that the layout or a track line gives a level without counts.
fn stated_scale(head: &Head, layout: &ColumnLayout) -> Result<Option<Values>, String> {
    let track = head.track_line().unwrap_or_default();
    if track.contains("methylation counts") {
        return Err("this bedGraph holds depths (MethylDackel --counts), not methylation".into());
    }
    let stated = [
        (layout.has(Field::Beta), Values::Beta),
        (layout.has(Field::Percent), Values::Percent),
        (track.contains("logit transformed"), Values::Logit),
        (track.contains("methylation fractions"), Values::Beta),
    ];
    Ok(stated.into_iter().find_map(|(is_stated, scale)| is_stated.then_some(scale)))
}
