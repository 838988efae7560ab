//! The paragraph of methods, from the run's settings, and the papers to cite. It names no folder.

mod inputs;
mod options;

use askama::Template;

use super::page::Section;
use super::{Finished, words};
use crate::hmm::{Density, Model, Null};
use crate::model::Scale;
use crate::numeric::wavelet::Wavelet;
use crate::posterior::Estimator;
use crate::regions::{BLOCK_LOCI, WIDTHS};
use crate::results::summary::Summary;
use crate::settings::Prior;
use crate::store::Kind;
use inputs::{annotation, data};

/// The first is that of the adaptive wavelet.
const PAPERS: [&str; 5] = [
    "Crouse MS, Nowak RD, Baraniuk RG (1998). Wavelet-based statistical signal processing using hidden Markov models. IEEE Transactions on Signal Processing 46, 886–902.",
    "Kuan PF, Chiang DY (2012). Integrating prior knowledge in multiple testing under dependence with applications to detecting differential DNA methylation. Biometrics 68, 774–783.",
    "Lee W, Morris JS (2016). Identification of differentially methylated loci using wavelet-based functional mixed models. Bioinformatics 32, 664–672.",
    "Morris JS, Carroll RJ (2006). Wavelet-based functional mixed models. Journal of the Royal Statistical Society B 68, 179–199.",
    "Sun W, Cai TT (2009). Large-scale multiple testing under dependence. Journal of the Royal Statistical Society B 71, 393–424.",
];

#[derive(Template)]
#[template(path = "methods.html")]
struct MethodsSection<'a> {
    paragraph: String,
    papers: &'a [&'a str],
}

pub fn section(test: &Finished) -> Section {
    let summary = test.summary;
    let (added, mut papers) = options::sentences(summary);
    let sentences = [
        data(summary),
        model(test),
        added,
        posterior(summary),
        hmm(summary),
        regions(summary),
        annotation(test),
    ];
    papers.extend(&PAPERS[usize::from(!test.is_smoothed())..]);
    papers.sort_unstable();
    Section::new("Methods", MethodsSection { paragraph: sentences.concat().join(" "), papers: &papers })
}

/// A sentence, if it applies.
fn when(applies: bool, sentence: impl Into<String>) -> Option<String> {
    applies.then(|| sentence.into())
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
            is_default && summary.data == Kind::Counts && !design.no_replicates,
            format!(
                "Samples were weighted by read depth, allowing for overdispersion{}.",
                summary
                    .dispersion
                    .map_or(String::new(), |own| format!(" of {}", words::rounded(own.into(), 2)))
            ),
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
        (Wavelet::Adaptive, _) => "under a hidden Markov tree prior (Crouse et al. 1998) on Haar wavelets that follow the \
             distances between loci, fitted by empirical Bayes, with the noise's correlation between loci from the residuals"
            .into(),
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
    let scan = summary.calibration.as_ref().map(|own| own.scan.as_ref());
    let found = match (&thresholds.regions, scan) {
        (Some(_), _) => format!(
            "The analysis tested {}{least}.",
            words::counted(summary.calls.candidates, "given region", "given regions")
        ),
        (None, Some(Some(scan))) => format!(
            "Regions{least} were found by moderated tests of the samples' weighted means in windows. Blocks came from \
             windows of {BLOCK_LOCI} loci up to a whole contig. Focal regions came from windows of 1 to {} loci with no gap over {} \
             bases, tested against the level of any called block around them. The best windows were moved to the edges of \
             their difference, and each kind of region has its own false discovery rate.",
            WIDTHS[WIDTHS.len() - 1],
            words::count(scan.gap as usize)
        ),
        (None, Some(None)) => format!("Regions{least} were found by scanning windows of neighbouring loci."),
        (None, None) => format!("Regions were runs{least} that the Bayesian false discovery rate flagged."),
    };
    let sentences = [
        Some(found),
        scan.flatten().filter(|scan| scan.is_arcsine).map(|scan| {
            format!(
                "Focal regions and loci were ranked by z-scores on the arcsine scale, none of which was allowed to exceed that of \
                 the untransformed means {} {:.2}.",
                if scan.allowance < 0.0 { "less" } else { "plus" },
                scan.allowance.abs()
            )
        }),
        when(
            summary.used_latent_factors(),
            "Regions and LIS were ranked on statistics that discount noise shared across the genome (latent factors); \
             differences, their intervals and the bands are not adjusted for it.",
        ),
        Some(match &summary.calibration {
            Some(own) => format!(
                "All lists were calibrated against {} and are reported at level {}. A locus passes by {} only inside a region that passes.",
                own.description,
                thresholds.fdr(),
                if summary.priors.tree.is_some() { "any of the three scores" } else { "LIS" }
            ),
            None => format!(
                "All lists are as published, without calibration, at a nominal level of {}.",
                thresholds.fdr()
            ),
        }),
    ];
    sentences.into_iter().flatten().collect()
}
