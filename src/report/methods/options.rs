//! The sentences of the methods on the options that change the question or the design.

use crate::report::words;
use crate::results::summary::Summary;
use crate::settings::FactorCount;
use crate::store::Kind;

const SPREAD: &str = "Brown MB, Forsythe AB (1974). Robust tests for the equality of variances. Journal of the American Statistical Association 69, 364–367.";
const CELL_TYPES: &str = "Teschendorff AE, Breeze CE, Zheng SC, Beck S (2017). A comparison of reference-based algorithms for correcting cell-type heterogeneity in Epigenome-Wide Association Studies. BMC Bioinformatics 18, 105.";
const FACTORS: &str = "Leek JT, Storey JD (2008). A general framework for multiple testing dependence. Proceedings of the National Academy of Sciences 105, 18718–18723.";

/// The sentences, and the papers that they cite.
pub fn sentences(summary: &Summary) -> (Vec<String>, Vec<&'static str>) {
    let cell_types = summary.cell_types.as_ref().map(|own| {
        let sentence = format!(
            "Each sample's fractions of {} were estimated by robust regression on {} markers of {} (Teschendorff et al. \
             2017), and added to the model as covariates.",
            words::series(&own.types, 12),
            words::count(own.matched),
            own.panel
        );
        (sentence, Some(CELL_TYPES))
    });
    let factors = summary.latent_factors.as_ref().map(|own| {
        let is_chosen = summary.settings.adjust.latent_factors == Some(FactorCount::Auto);
        let sentence = format!(
            "Surrogate variable analysis (Leek and Storey 2008), with the tested term protected, added {} to the model{}.",
            words::counted(own.shares.len(), "latent factor", "latent factors"),
            if is_chosen { "; parallel analysis chose that number" } else { "" }
        );
        (sentence, Some(FACTORS))
    });
    let spread = summary.settings.design.variability.then(|| {
        let mut sentence =
            "The response was each sample's absolute deviation from the median (Brown and Forsythe 1974), \
                            after the fixed effects"
                .to_owned();
        if summary.data != Kind::Signal {
            sentence += " and without what a shift of the level could explain";
        }
        if summary.data == Kind::Counts {
            sentence += "; reads were first thinned to equal depths in the groups";
        }
        (sentence + ".", Some(SPREAD))
    });
    let reads = summary.read_noise.as_ref().map(|noise| {
        let sentence = format!(
            "There were no replicates, so the results describe these two samples and no populations. The only noise was \
             the sampling of reads, with a fitted correlation of {:.2} between loci 20 bases apart and {:.2} at 500.",
            noise.correlation(20),
            noise.correlation(500)
        );
        (sentence, None)
    });
    let (sentences, papers): (_, Vec<_>) = [spread, reads, cell_types, factors].into_iter().flatten().unzip();
    (sentences, papers.into_iter().flatten().collect())
}
