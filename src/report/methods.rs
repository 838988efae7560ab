//! The paragraph of methods, from the run's settings, and the papers to cite. It names no folder.

use std::collections::BTreeSet;

use super::page::Page;
use super::{Finished, words};
use crate::genome::genes::{DOWNSTREAM, UPSTREAM};
use crate::hmm::{Density, Model, Null};
use crate::model::Scale;
use crate::numeric::wavelet::Wavelet;
use crate::posterior::Estimator;
use crate::results::summary::Summary;
use crate::settings::Prior;
use crate::store::Kind;

const PAPERS: [&str; 4] = [
    "Kuan PF, Chiang DY (2012). Integrating prior knowledge in multiple testing under dependence with applications to detecting differential DNA methylation. Biometrics 68, 774–783.",
    "Lee W, Morris JS (2016). Identification of differentially methylated loci using wavelet-based functional mixed models. Bioinformatics 32, 664–672.",
    "Morris JS, Carroll RJ (2006). Wavelet-based functional mixed models. Journal of the Royal Statistical Society B 68, 179–199.",
    "Sun W, Cai TT (2009). Large-scale multiple testing under dependence. Journal of the Royal Statistical Society B 71, 393–424.",
];

pub fn section(page: &mut Page, test: &Finished) {
    let summary = test.summary;
    let sentences =
        [data(summary), model(test), posterior(summary), hmm(summary), regions(summary), annotation(test)];
    page.section("Methods").element("p id=\"paragraph\"", sentences.concat().join(" ").trim());
    PAPERS
        .iter()
        .fold(page.element("h3", "Papers to cite").markup("<ul>"), |page, paper| page.element("li", paper))
        .markup("</ul>");
}

/// A sentence, if it applies.
fn when(applies: bool, sentence: impl Into<String>) -> Option<String> {
    applies.then(|| sentence.into())
}

fn data(summary: &Summary) -> Vec<String> {
    let (import, dropped) = (&summary.settings.import, summary.dropped);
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

fn model(test: &Finished) -> Vec<String> {
    let (summary, design) = (test.summary, &test.summary.settings.design);
    let scale = match summary.scale {
        Scale::Identity => "without transformation".into(),
        scale => format!("on the {} scale", words::choice(&scale)),
    };
    let is_default = summary.settings.model.method().is_calibrated;
    let sentences = [
        Some(format!(
            "The linear {}model {} was fitted {scale} at {} on {}, to test {}.",
            if test.design.random.is_empty() { "" } else { "mixed " },
            design.design.trim(),
            words::counted(summary.loci, "locus", "loci"),
            words::counted(summary.contigs, "contig", "contigs"),
            summary.comparison,
        )),
        when(
            design.paired_differences,
            "Pairs were fixed effects, which analyses the differences within them.",
        ),
        summary
            .variance_by
            .as_ref()
            .map(|column| format!("Each level of {column} had its own residual variance.")),
        when(
            is_default && summary.data == Kind::Counts,
            "Samples were weighted by read depth, allowing for overdispersion.",
        ),
        when(is_default, "Each locus's variance was moderated towards a genome-wide trend."),
    ];
    sentences.into_iter().flatten().collect()
}

fn posterior(summary: &Summary) -> Vec<String> {
    let (model, thresholds) = (&summary.settings.model, &summary.settings.thresholds);
    let transform =
        format!("a {} wavelet transform of up to {} levels", words::choice(&model.wavelet), model.depth);
    let source = match (model.wavelet, model.method().estimator == Estimator::Coefficients) {
        (Wavelet::None, _) => "with the loci independent".into(),
        (_, true) => {
            format!("from the functional mixed model of Morris and Carroll (2006), with {transform}")
        }
        (_, false) => format!(
            "with the correlation between loci from {transform} of the residuals, after Morris and Carroll (2006)"
        ),
    };
    let sentences = [
        Some(format!("The effect's posterior was drawn {} times, {source}.", words::count(model.draws))),
        when(
            model.prior == Prior::SpikeSlab,
            "The effect's coefficients had a spike-and-slab prior, fitted by empirical Bayes.",
        ),
        model.compress.map(|share| {
            format!(
                "Only the coefficients that hold {} of every sample's energy were kept.",
                words::percent(share)
            )
        }),
        Some(format!(
            "The draws gave simultaneous credible bands, simultaneous band scores (SimBaS) and a Bayesian false discovery rate \
             for differences beyond {} (Lee and Morris 2016).",
            thresholds.delta()
        )),
    ];
    sentences.into_iter().flatten().collect()
}

fn hmm(summary: &Summary) -> Vec<String> {
    let settings = &summary.settings.hmm;
    let mut terms: Vec<String> =
        when(!settings.no_distance, "the distance between loci").into_iter().collect();
    terms.extend(summary.hmm_covariates.iter().map(|term| term.name.clone()));
    let model = match settings.model {
        Model::Independent => "a two-group mixture of independent loci".into(),
        Model::NonHomogeneous if !terms.is_empty() => {
            format!(
                "a hidden Markov model whose transitions depend on {} (Kuan and Chiang 2012)",
                words::series(&terms, 12)
            )
        }
        _ => "a homogeneous hidden Markov model".into(),
    };
    let density = match settings.density {
        Density::Mixture => "a normal mixture",
        Density::Kernel => "a kernel estimate",
        Density::SymmetricKernel => "a symmetric kernel estimate",
    };
    vec![format!(
        "Local indices of significance (LIS; Sun and Cai 2009) came from {model}, with {} null and {density} of the non-null density.",
        if settings.null == Null::Empirical { "an empirical" } else { "the standard normal" }
    )]
}

fn regions(summary: &Summary) -> Vec<String> {
    let (thresholds, least) = (&summary.settings.thresholds, summary.settings.thresholds.min_loci());
    let least = if least > 1 { format!(" of at least {least} loci") } else { String::new() };
    let found = match (&thresholds.regions, &summary.calibration) {
        (Some(_), _) => format!(
            "The analysis tested {}{least}.",
            words::counted(summary.calls.candidates, "given region", "given regions")
        ),
        (None, Some(_)) => {
            format!("Regions{least} were found by scanning windows of neighbouring loci.")
        }
        (None, None) => {
            format!("Regions were runs{least} that the Bayesian false discovery rate flagged.")
        }
    };
    let sentences = [
        Some(found),
        when(
            summary.calibration.is_some() && !summary.settings.model.no_latent_factors,
            "Regions and LIS were ranked on statistics that discount noise shared across the genome (latent factors); \
             differences, their intervals and the bands are not adjusted for it.",
        ),
        Some(match &summary.calibration {
            Some(own) => format!(
                "All lists were calibrated against {} and are reported at level {}.",
                own.description,
                thresholds.fdr()
            ),
            None => format!(
                "All lists are as published, without calibration, at a nominal level of {}.",
                thresholds.fdr()
            ),
        }),
    ];
    sentences.into_iter().flatten().collect()
}

fn annotation(test: &Finished) -> Vec<String> {
    let genes = test.annotation.genes.as_ref().map(|genes| {
        format!("Genes came from {}, with promoters from {UPSTREAM} bases before a gene's start to {DOWNSTREAM} after it.", genes.file)
    });
    let islands = test.annotation.islands.as_ref().map(|islands| {
        format!(
            "Regions were related to the CpG islands of {}, with shores and shelves of 2000 bases each.",
            islands.file
        )
    });
    genes.into_iter().chain(islands).collect()
}
