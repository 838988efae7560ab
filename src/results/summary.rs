//! `summary.json`: a test's results in brief.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::design::Relabelling;
use crate::disk::files;
use crate::error::Result;
use crate::hmm::HmmFits;
use crate::input::ImportSettings;
use crate::input::covariates::Covariate;
use crate::model::Scale;
use crate::model::study::Dropped;
use crate::posterior::Priors;
use crate::progress::Warning;
use crate::regions::{Comparison, Region};
use crate::settings::Settings;
use crate::store::{Input, Kind};
use crate::text::words::{count, counted};

/// The file's name.
pub const SUMMARY: &str = "summary.json";

/// How many calls each list makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Calls {
    /// The rows of `regions.tsv`.
    pub candidates: usize,
    /// The regions with q at most the level.
    pub regions: usize,
    /// The loci in them.
    pub region_loci: usize,
    /// The loci that SimBaS flags.
    pub simbas: usize,
    /// The loci that the Bayesian FDR flags.
    pub bfdr: usize,
    /// The loci that LIS flags.
    pub lis: usize,
    /// The loci that Benjamini and Hochberg's rule flags. Release 0.1 did not count them.
    #[serde(default)]
    pub bh: Option<usize>,
}

impl Calls {
    /// From the regions, and the loci that SimBaS, the Bayesian FDR, LIS and BH flag.
    pub(crate) fn count(regions: &[Region], level: f64, [simbas, bfdr, lis, bh]: [usize; 4]) -> Self {
        let called = || regions.iter().filter(|region| region.q <= level);
        let region_loci = called().map(|region| region.loci.len()).sum();
        Self {
            candidates: regions.len(),
            regions: called().count(),
            region_loci,
            simbas,
            bfdr,
            lis,
            bh: Some(bh),
        }
    }
}

/// How the lists were calibrated.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Calibrated {
    /// The relabellings, in words.
    pub description: String,
    /// Their number.
    pub relabellings: usize,
    /// How many of them are distinct shuffles, and not rotations.
    pub shuffles: usize,
    /// What a design this small can attain, if it is small.
    pub limit: Option<String>,
    /// The factor by which they widened the bands.
    pub band_widening: f32,
    /// The regions against theirs.
    pub regions: Comparison,
}

/// One test's results in brief.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The release that wrote it.
    pub version: String,
    /// The test's name.
    pub test: String,
    /// The comparison in words.
    pub comparison: String,
    /// Each compared group's name and samples.
    pub groups: Vec<(String, Vec<String>)>,
    /// The least SimBaS in the genome.
    pub global_p: f64,
    /// The size of each list.
    pub calls: Calls,
    /// The samples.
    pub samples: usize,
    /// The tested loci.
    pub loci: usize,
    /// The contigs that hold them.
    pub contigs: usize,
    /// The loci of the store that were not tested.
    pub dropped: Dropped,
    /// What the values are.
    pub data: Kind,
    /// The scale of `effect`.
    pub scale: Scale,
    /// The column whose levels have their own residual variances, as asked for or as the data require.
    pub variance_by: Option<String>,
    /// The multiple of `effect_sd` that the band spans on each side.
    pub band_critical_value: f32,
    /// The seed.
    pub seed: u64,
    /// The settings, with the thresholds of the latest call.
    pub settings: Settings,
    /// The imported files.
    pub inputs: Vec<Input>,
    /// The options of the import, also under `--store`. None for a store of release 0.1.
    #[serde(default)]
    pub import: Option<ImportSettings>,
    /// Every doubt about the data or the result.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// None as published.
    pub calibration: Option<Calibrated>,
    /// The fitted priors. They are no part of the API.
    #[doc(hidden)]
    pub priors: Priors,
    /// The covariates of the HMM's transitions.
    pub hmm_covariates: Vec<Covariate>,
    /// The HMM's parameters and convergence.
    pub hmm: HmmFits,
    /// The wall time of each stage in the process that wrote this.
    pub seconds: BTreeMap<String, f64>,
}

/// What a design can attain, if it has too few shuffles to reach the level by them alone.
pub(crate) fn small_design(relabelling: &Relabelling, level: f64) -> Option<String> {
    let (shuffles, least) = (relabelling.shuffles, 1.0 / (relabelling.shuffles + 1) as f64);
    (least > level).then(|| {
        format!(
            "This design is small: it has only {}, so shuffling alone cannot give a global p below \
             {least:.2}. Smaller values rest on rotations, which assume normal noise. Expect to find only strong or widespread \
             differences, and read q-values as approximate.",
            counted(shuffles, "other labelling", "other labellings")
        )
    })
}

impl Summary {
    /// Reads a test's summary.
    pub fn read(folder: &Path) -> Result<Self> {
        files::read_json(&folder.join(SUMMARY))
    }

    /// The result, as lines for the user.
    pub fn describe(&self) -> Vec<String> {
        let Calls { candidates, regions, region_loci, simbas, bfdr, lis, bh } = self.calls;
        let called = match regions {
            0 => format!(
                "no region passes; regions.tsv ranks {}",
                counted(candidates, "candidate", "candidates")
            ),
            _ => format!(
                "{} with {}",
                counted(regions, "region", "regions"),
                counted(region_loci, "locus", "loci")
            ),
        };
        let lists = [(bh, "BH"), (Some(lis), "LIS"), (Some(bfdr), "Bayesian FDR"), (Some(simbas), "SimBaS")];
        let lists: Vec<_> =
            lists.iter().filter_map(|(loci, list)| Some(format!("{} by {list}", count((*loci)?)))).collect();
        vec![
            format!("{} at level {}: {called}", self.comparison, self.settings.thresholds.fdr()),
            format!("  Single loci, in loci.tsv: {}", lists.join(", ")),
        ]
    }
}

/// The summary of a run with several tests points to theirs.
pub(crate) fn write_index(folder: &Path, summaries: &[Summary]) -> Result<()> {
    let brief = |own: &Summary| serde_json::json!({ "test": own.test, "comparison": own.comparison, "global_p": own.global_p, "calls": own.calls });
    let tests: Vec<_> = summaries.iter().map(brief).collect();
    files::write_json(
        &folder.join(SUMMARY),
        &serde_json::json!({ "version": env!("CARGO_PKG_VERSION"), "tests": tests }),
    )
}
