//! The sentences of the methods on what was read: the data and the annotation.

use std::collections::BTreeSet;

use super::when;
use crate::genome::genes::{DOWNSTREAM, UPSTREAM};
use crate::report::{Finished, words};
use crate::results::summary::Summary;
use crate::store::Kind;

pub fn data(summary: &Summary) -> Vec<String> {
    let (import, dropped) = (summary.import.as_ref().unwrap_or(&summary.settings.import), summary.dropped);
    let formats: BTreeSet<String> = summary.inputs.iter().map(|input| input.format.clone()).collect();
    let values = match summary.data {
        Kind::Counts => "Read counts",
        Kind::Proportions => "Methylation proportions",
        Kind::Signal => "Signal values",
    };
    let filters = [
        import.context.map(|context| format!("context {}", words::choice(&context).to_uppercase())),
        import.modification.map(|modification| format!("modification {}", words::choice(&modification))),
        import.min_coverage.map(|reads| format!("at least {reads} reads for a value")),
        import.max_coverage.map(|reads| format!("at most {reads} reads for a value")),
        import.detection_p.map(|p| format!("a detection p-value of at most {p}")),
        import.min_samples.map(|samples| format!("at least {samples} covered samples for a locus")),
        when(import.include.is_some(), "loci inside a list of intervals"),
        when(import.exclude.is_some(), "loci outside a list of intervals"),
    ];
    let (filters, left_out) =
        (filters.into_iter().flatten().collect::<Vec<_>>(), dropped.too_few_samples + dropped.not_estimable);
    let sentences = [
        Some(format!(
            "{values} of {} samples (input: {}) were analysed with methwave {} (seed {}).",
            words::count(summary.samples),
            words::series(&formats.into_iter().collect::<Vec<_>>(), 6),
            summary.version,
            summary.seed
        )),
        when(
            !summary.left_out.is_empty(),
            format!(
                "Of the sample sheet, {} left out ({}).",
                words::counted(summary.left_out.len(), "sample was", "samples were"),
                words::series(&summary.left_out, 8)
            ),
        ),
        when(import.sum_files, "The reads of each sample's files were summed."),
        import.build.as_ref().map(|build| format!("Probes were placed in genome build {build}.")),
        when(!filters.is_empty(), format!("The import required {}.", words::series(&filters, 8))),
        when(
            left_out > 0,
            format!(
                "Loci with too few covered samples to fit the design ({}) were left out.",
                words::count(left_out)
            ),
        ),
    ];
    sentences.into_iter().flatten().collect()
}

pub fn annotation(test: &Finished) -> Vec<String> {
    let genes = test.annotation.genes.as_ref().map(|genes| {
        format!("Genes came from {}, with promoters from {UPSTREAM} bases before a gene's start to {DOWNSTREAM} after it.", genes.file)
    });
    let islands = test.annotation.islands.as_ref().map(|islands| {
        format!(
            "Regions were related to the CpG islands of {}, with shores and shelves of 2000 bases each.",
            islands.file
        )
    });
    let from_probes = [
        (test.annotation.probe_genes(), "genes"),
        (test.annotation.probe_islands(), "relations to CpG islands"),
    ];
    let from_probes: Vec<_> =
        from_probes.iter().filter(|own| own.0.is_some()).map(|own| own.1.into()).collect();
    let probes =
        test.annotation.probes.as_ref().filter(|_| !from_probes.is_empty()).map(|probes| {
            format!("The probes' {} came from {}.", words::series(&from_probes, 2), probes.file)
        });
    genes.into_iter().chain(islands).chain(probes).collect()
}
