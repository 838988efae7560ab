//! The top of the report, which gives the result in words, and the index of a run with several tests.

use std::path::Path;

use askama::Template;

use super::page::{self, Section};
use super::regions::RegionList;
use super::{FILE, Finished, words};
use crate::error::Result;
use crate::results::summary::{Calls, SMALL_DESIGN, Summary};
use crate::store::Kind;

#[derive(Template)]
#[template(path = "answer.html")]
struct AnswerSection<'a> {
    test: &'a Finished<'a>,
    context: String,
    finding: String,
    /// Each one's figure and meaning.
    cards: Vec<(String, String)>,
}

impl AnswerSection<'_> {
    /// Whether the comparison starts with our words, and not with a name that must keep its spelling.
    fn is_sentence(&self) -> bool {
        let is_own = self.test.summary.settings.design.contrast.is_empty();
        !self.test.has_direction() || is_own && self.test.is_plain_slope()
    }

    /// The summary of release 0.1 has no warnings.
    fn warns_of_size(&self) -> bool {
        self.test.summary.warnings.iter().any(|warning| warning.kind == SMALL_DESIGN)
    }
}

pub fn section(test: &Finished, regions: &RegionList) -> Section {
    let summary = test.summary;
    let groups = summary.groups.iter().map(|(name, samples)| match name.as_str() {
        "" => words::counted(samples.len(), "sample", "samples"),
        _ => words::group(samples.len(), name),
    });
    let adjusted = [
        summary.cell_types.as_ref().map(|_| ", with cell types"),
        summary.latent_factors.as_ref().filter(|own| !own.shares.is_empty()).map(|_| ", with latent factors"),
    ];
    let context = format!(
        "{} · {} on {} · {}{}",
        words::series(&groups.collect::<Vec<_>>(), 8),
        words::counted(summary.loci, "locus", "loci"),
        words::counted(summary.contigs, "contig", "contigs"),
        summary.settings.design.design.trim(),
        String::from_iter(adjusted.into_iter().flatten())
    );
    Section::new("", AnswerSection { test, context, finding: finding(test, regions), cards: cards(summary) })
}

fn finding(test: &Finished, regions: &RegionList) -> String {
    let (summary, level, called) = (test.summary, test.level(), regions.called());
    let rate = if summary.calibration.is_some() {
        "false discovery rate"
    } else {
        "nominal Bayesian false discovery rate"
    };
    let given = if summary.settings.thresholds.regions.is_some() { "given " } else { "" };
    if called.is_empty() {
        let best = regions
            .table
            .listed
            .first()
            .map(|best| format!(" The best candidate has q = {}.", words::rounded(best.q, 2)));
        return format!(
            "No {given}region differs at a {rate} of {level}.{} That does not show that nothing differs, only that these samples cannot tell where.",
            best.unwrap_or_default()
        );
    }
    let mut sizes: Vec<f64> = called.iter().map(|region| region.diff.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    let (losses, median) = (
        called.iter().filter(|region| region.diff < 0.0).count(),
        crate::numeric::linear::quantile(&sizes, 0.5),
    );
    let ([lower, higher], gains) = (test.directions(), called.len() - losses);
    let directions = match test.has_direction() {
        true => format!(": {} {higher} and {} {lower}", words::count(gains), words::count(losses)),
        false => String::new(),
    };
    let size = match summary.data {
        Kind::Signal => words::rounded(median, 2),
        _ => format!("{} percentage points", words::rounded(100.0 * median, 2)),
    };
    let blocks = match summary.calls.blocks {
        0 => String::new(),
        blocks => format!(" They include {}.", words::counted(blocks, "broad block", "broad blocks")),
    };
    let shift = summary.calibration.as_ref().and_then(|own| own.scan.as_ref()?.shift);
    let shift = shift.map_or(String::new(), |shift| format!(" {}.", shift.describe()));
    format!(
        "{} in {}{} at a {rate} of {level}{directions}. The median size of the difference is {size}.{blocks}{shift}",
        words::counted(called.len(), &format!("{given}region differs"), &format!("{given}regions differ")),
        if summary.settings.design.variability { "the spread of " } else { "" },
        super::quantity(summary.data)
    )
}

/// A p-value that is a rank among `others` and the data, and says so when it is the least possible.
pub fn ranked(p: f64, others: usize) -> (String, &'static str) {
    (
        format!("p = {}", words::rounded(p, 2)),
        if p * (others + 1) as f64 <= 1.0 + 1e-9 { ", at its lower limit" } else { "" },
    )
}

fn cards(summary: &Summary) -> Vec<(String, String)> {
    let Calls { regions, region_loci, .. } = summary.calls;
    let share = words::percent(region_loci as f64 / summary.loci as f64);
    let mut cards = vec![
        (
            words::count(regions),
            format!(
                "{} with q at most {}",
                if regions == 1 { "region" } else { "regions" },
                summary.settings.thresholds.fdr()
            ),
        ),
        (words::count(region_loci), format!("loci in them, {share} of those tested")),
    ];
    if let Some(calibration) = &summary.calibration {
        cards.push((
            format!("p = {}", words::rounded(calibration.regions.p, 2)),
            format!(
                "global test: the regions against {} {}",
                words::count(calibration.relabellings),
                if summary.read_noise.is_some() { "resamplings" } else { "relabellings" }
            ),
        ));
    }
    cards
}

#[derive(Template)]
#[template(path = "index.html")]
struct TestIndex<'a> {
    summaries: &'a [Summary],
}

impl TestIndex<'_> {
    fn regions_p(summary: &Summary) -> String {
        summary.calibration.as_ref().map_or("–".into(), |own| words::rounded(own.regions.p, 2))
    }
}

/// Writes the page that leads to each test's report.
pub fn write_index(folder: &Path, summaries: &[Summary]) -> Result<()> {
    page::file(&folder.join(FILE), "Tests", &[Section::new("", TestIndex { summaries })])?.commit()
}
