//! The top of the report, which gives the result in words, and the index of a run with several tests.

use std::path::Path;

use super::checks::Sample;
use super::page::Page;
use super::regions::Regions;
use super::{FILE, Finished, words};
use crate::error::Result;
use crate::results::summary::{Calls, Summary};
use crate::store::Kind;

pub fn section(page: &mut Page, test: &Finished, regions: &Regions, samples: &[Sample]) {
    let summary = test.summary;
    if test.has_siblings {
        page.markup("<p>").link(&format!("../{FILE}"), "← All tests of this run").markup("</p>");
    }
    // A comparison that starts with a group's name keeps its spelling.
    let is_sentence =
        ["the change as ", "any difference by "].iter().any(|start| summary.comparison.starts_with(start));
    page.element(if is_sentence { "h1 class=\"sentence\"" } else { "h1" }, &summary.comparison);
    let groups = summary.groups.iter().map(|(name, samples)| match name.as_str() {
        "" => words::counted(samples.len(), "sample", "samples"),
        _ => format!("{} {name}", words::count(samples.len())),
    });
    let context = format!(
        "{} · {} on {} · {}",
        words::series(&groups.collect::<Vec<_>>(), 8),
        words::counted(summary.loci, "locus", "loci"),
        words::counted(summary.contigs, "contig", "contigs"),
        summary.settings.design.design.trim()
    );
    page.element("p class=\"context\"", &context).element("p class=\"lead\"", &finding(test, regions));
    cards(page, summary);
    notices(page, test, samples);
    lists(page, summary);
}

fn finding(test: &Finished, regions: &Regions) -> String {
    let (summary, level, called) = (test.summary, test.level(), &regions.listed[..regions.called]);
    let rate = if summary.calibration.is_some() {
        "false discovery rate"
    } else {
        "nominal Bayesian false discovery rate"
    };
    let given = if summary.settings.thresholds.regions.is_some() { "given " } else { "" };
    if called.is_empty() {
        let best = regions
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
    format!(
        "{} in {} at a {rate} of {level}{directions}. The median size of the difference is {size}.",
        words::counted(called.len(), &format!("{given}region differs"), &format!("{given}regions differ")),
        test.quantity()
    )
}

/// A p-value that is a rank among `others` and the data, and says so when it is the least possible.
fn ranked(p: f64, others: usize) -> (String, &'static str) {
    (
        format!("p = {}", words::rounded(p, 2)),
        if p * (others + 1) as f64 <= 1.0 + 1e-9 { ", at its lower limit" } else { "" },
    )
}

fn cards(page: &mut Page, summary: &Summary) {
    let Calls { regions, region_loci, .. } = summary.calls;
    let share = words::percent(region_loci as f64 / summary.loci as f64);
    let mut cards = vec![
        (words::count(regions), format!("regions with q at most {}", summary.settings.thresholds.fdr())),
        (words::count(region_loci), format!("loci in them, {share} of those tested")),
    ];
    if let Some(calibration) = &summary.calibration {
        let (p, least) = ranked(calibration.regions.p, calibration.relabellings);
        cards.push((
            p,
            format!("global test: the regions against {} relabellings{least}", calibration.relabellings),
        ));
    }
    let (p, least) = ranked(summary.global_p, summary.settings.model.draws);
    cards.push((p, format!("global test: the strongest locus (SimBaS){least}")));
    page.markup("<div class=\"cards\">");
    for (figure, meaning) in cards {
        page.markup("<div>").element("b", &figure).element("span", &meaning).markup("</div>");
    }
    page.markup("</div>");
}

fn notices(page: &mut Page, test: &Finished, samples: &[Sample]) {
    match &test.summary.calibration {
        None => {
            page.notice(
                "This run uses the estimators as published, without calibration. On real data they call differences where there \
                 are none far more often than their level says. Leave out --as-published for results to report.",
            );
        }
        Some(calibration) => {
            if let Some(limit) = &calibration.limit {
                page.notice(&format!("{limit} The test of single loci is weak in such a design."));
            }
        }
    }
    let flagged = samples.iter().zip(test.samples).filter(|(sample, _)| !sample.flags.is_empty());
    let flagged: Vec<_> =
        flagged.map(|(sample, name)| format!("{name} ({})", sample.flags.join(", "))).collect();
    if !flagged.is_empty() {
        page.notice(&format!(
            "{} a look: {}.",
            words::counted(flagged.len(), "sample deserves", "samples deserve"),
            words::series(&flagged, 4)
        ));
    }
}

fn lists(page: &mut Page, summary: &Summary) {
    let (Calls { regions, simbas, bfdr, lis, .. }, thresholds) =
        (summary.calls, &summary.settings.thresholds);
    let loci = |count| words::counted(count, "locus", "loci");
    let beyond = format!("Loci that probably differ by more than {}", thresholds.delta());
    let advice = if summary.calibration.is_some() { ". This is the list to report" } else { "" };
    let stretches = format!("Stretches of loci that differ together{advice}");
    let rows = [
        ["Regions", &words::counted(regions, "region", "regions"), &stretches, "regions.tsv: q"],
        ["LIS", &loci(lis), "Loci that differ, judged with their neighbours", "sites.parquet: lis_q"],
        ["Bayesian FDR", &loci(bfdr), &beyond, "sites.parquet: bfdr_q"],
        [
            "SimBaS",
            &loci(simbas),
            "Loci that stand on their own, with a family-wise error rate",
            "sites.parquet: simbas",
        ],
    ]
    .map(|row| row.map(String::from));
    page.table(["List", &format!("Calls at {}", thresholds.fdr()), "What it holds", "Where"], rows);
}

/// Writes the page that leads to each test's report.
pub fn write_index(folder: &Path, summaries: &[Summary]) -> Result<()> {
    let mut page = Page::new("Tests");
    page.element("h1", &format!("{} tests", summaries.len()));
    if let Some(first) = summaries.first() {
        let context =
            format!("{} samples · {}", words::count(first.samples), first.settings.design.design.trim());
        page.element("p class=\"context\"", &context);
    }
    page.paragraph("Each test is controlled at its level on its own, with no correction for their number.");
    page.markup("<div class=\"scroll\"><table><thead><tr>");
    for name in [
        "Test",
        "Comparison",
        "Level",
        "Regions",
        "Loci in them",
        "Global p, regions",
        "Global p, single loci",
    ] {
        page.element("th", name);
    }
    page.markup("</tr></thead><tbody>");
    for own in summaries {
        page.markup("<tr><td>").link(&format!("{}/{FILE}", own.test), &own.test).markup("</td>");
        let regions_p = own
            .calibration
            .as_ref()
            .map_or("–".into(), |calibration| words::rounded(calibration.regions.p, 2));
        let counts = [own.calls.regions, own.calls.region_loci].map(words::count);
        for cell in [
            &own.comparison,
            &own.settings.thresholds.fdr().to_string(),
            &counts[0],
            &counts[1],
            &regions_p,
            &words::rounded(own.global_p, 2),
        ] {
            page.element("td", cell);
        }
        page.markup("</tr>");
    }
    page.markup("</tbody></table></div>").write(&folder.join(FILE))
}
