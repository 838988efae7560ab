//! `summary.json`: a test's results in brief.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::design::Relabelling;
use crate::disk::files;
use crate::error::Result;
use crate::hmm::HmmFits;
use crate::input::ImportSettings;
use crate::input::covariates::Covariate;
use crate::model::study::Dropped;
use crate::model::{ReadNoise, Scale};
use crate::posterior::{Priors, RegionPosterior};
use crate::progress::Warning;
use crate::regions::{GlobalTest, Region, RegionKind};
use crate::samples::CellTypes;
use crate::settings::Settings;
use crate::store::{Input, Kind};
use crate::text::words::{count, counted};

/// The file's name.
pub const SUMMARY: &str = "summary.json";

/// The kind of the warning that repeats [`Calibrated::limit`].
pub const SMALL_DESIGN: &str = "small_design";

/// How many calls each list makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Calls {
    /// The rows of `regions.tsv`.
    pub candidates: usize,
    /// The regions with q at most the level.
    pub regions: usize,
    /// The blocks among them.
    #[serde(default)]
    pub blocks: usize,
    /// The loci in them, each counted once.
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
        let mut places: Vec<_> = called().map(|region| &region.loci).collect();
        places.sort_unstable_by_key(|loci| loci.start);
        let add = |(sum, done): (usize, usize), loci: &&Range<usize>| {
            (sum + loci.end.saturating_sub(done.max(loci.start)), done.max(loci.end))
        };
        let (region_loci, _) = places.iter().fold((0, 0), add);
        Self {
            candidates: regions.len(),
            regions: called().count(),
            blocks: called().filter(|region| region.kind == RegionKind::Block).count(),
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
    /// Their number, for each section of the genome.
    pub relabellings: usize,
    /// How many of them are shuffles, and not rotations.
    pub shuffles: usize,
    /// What a design this small can attain, if it is small.
    pub limit: Option<String>,
    /// The factor by which they widened the bands.
    pub band_widening: f32,
    /// The regions against theirs.
    pub regions: GlobalTest,
    /// What the scan learnt of the data. Release 0.1.0 had another scan.
    pub scan: Option<ScanSummary>,
}

/// What the scan learnt of the data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScanSummary {
    /// The groups' difference in spread, over that which a tenth of the relabellings reach.
    pub spread_ratio: f32,
    /// Whether it ranked on the arcsine scale, and not on the reported one.
    pub is_arcsine: bool,
    /// By how much a z on the arcsine scale was allowed to exceed that of the plain means.
    pub allowance: f32,
    /// The longest gap within a focal region, in bases.
    pub gap: u32,
    /// The least score of a focal candidate.
    pub least_score: f32,
    /// The shift of the whole genome, if there is one.
    pub shift: Option<Shift>,
}

/// Blocks of one sign that hold over three quarters of the tested loci.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shift {
    /// Their share of the loci.
    pub share: f64,
    /// Their mean difference.
    pub diff: f64,
}

impl Shift {
    /// The shift that the regions called at this `level` make among so many loci, if they make one.
    pub(crate) fn find(
        regions: &[Region],
        posteriors: &[RegionPosterior],
        level: f64,
        loci: usize,
    ) -> Option<Self> {
        let blocks =
            regions.iter().zip(posteriors).filter(|(own, _)| own.kind == RegionKind::Block && own.q <= level);
        let of_sign = |sign: f32| {
            let own = blocks.clone().filter(|(_, posterior)| posterior.mean * sign > 0.0);
            let sizes = own.map(|(block, posterior)| (block.loci.len() as f64, f64::from(posterior.mean)));
            let (held, sum) =
                sizes.fold((0.0, 0.0), |(held, sum), (size, diff)| (held + size, sum + size * diff));
            Self { share: held / loci as f64, diff: sum / held }
        };
        [-1.0, 1.0].map(of_sign).into_iter().find(|shift| shift.share > 0.75)
    }

    /// It in words.
    pub fn describe(&self) -> String {
        format!(
            "The whole genome is shifted: blocks that differ by {:+.3} on average hold {:.0}% of the loci",
            self.diff,
            100.0 * self.share
        )
    }
}

/// The latent factors of a run, as they bear on one test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LatentFactors {
    /// Each one's share of the variance that the design's other terms leave.
    pub shares: Vec<f64>,
    /// The share of each one that the tested term explains.
    pub followed: Vec<f64>,
    /// The regions that pass without them. None as published, or if there is no factor.
    pub regions_without: Option<usize>,
}

impl LatentFactors {
    /// The column of the factor with this number, from 1.
    pub(crate) fn name(number: usize) -> String {
        format!("latent{number}")
    }

    /// What they change, given the `regions` that pass with them.
    pub(crate) fn describe(&self, regions: usize) -> String {
        let factors = counted(self.shares.len(), "latent factor", "latent factors");
        match self.regions_without {
            _ if self.shares.is_empty() => {
                "The design has no latent factor: none was found or had room".into()
            }
            Some(without) => {
                let regions = counted(regions, "region passes", "regions pass");
                format!("With {factors} {regions}, and without them {}", count(without))
            }
            None => format!("The design has {factors}"),
        }
    }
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
    /// The samples of the sheet that `--keep`, `--drop` and `--drop-incomplete` left out.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// Those of `--cell-types`.
    #[serde(default)]
    pub cell_types: Option<CellTypes>,
    /// Those of `--latent-factors`.
    #[serde(default)]
    pub latent_factors: Option<LatentFactors>,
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
    /// The dispersion by which counts were weighted for their depth.
    pub dispersion: Option<f32>,
    /// Under `--no-replicates`, how the noise of reads is shared between loci.
    #[serde(default)]
    pub read_noise: Option<ReadNoise>,
    /// The loci at which the search for the variance parameters did not converge.
    #[serde(default)]
    pub unconverged: usize,
    /// The multiple of its scale that a band spans on each side.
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
    let shuffles = relabelling.shuffles()?;
    let least = 1.0 / (shuffles + 1) as f64;
    (least > level).then(|| {
        format!(
            "This design is small: it has only {}, so shuffling alone cannot give a global p below \
             {least:.2}. Smaller values rest on rotations, which assume normal noise. Expect to find only strong or widespread \
             differences, and few single loci, and read q-values as approximate.",
            counted(shuffles, "other labelling", "other labellings")
        )
    })
}

impl Summary {
    /// Reads a test's summary.
    pub fn read(folder: &Path) -> Result<Self> {
        files::read_json(&folder.join(SUMMARY))
    }

    /// Whether regions and LIS were ranked without latent factors' noise, as release 0.1.0 did by default.
    pub(crate) fn used_latent_factors(&self) -> bool {
        self.calibration.as_ref().is_some_and(|own| own.scan.is_none())
            && !self.settings.model.no_latent_factors
    }

    /// The result, as lines for the user.
    pub fn describe(&self) -> Vec<String> {
        let Calls { candidates, regions, blocks, region_loci, simbas, bfdr, lis, bh } = self.calls;
        let called = match regions {
            0 => format!(
                "no region passes; regions.tsv ranks {}",
                counted(candidates, "candidate", "candidates")
            ),
            _ => format!(
                "{} with {}{}",
                counted(regions, "region", "regions"),
                counted(region_loci, "locus", "loci"),
                if blocks > 0 {
                    format!(", among them {}", counted(blocks, "block", "blocks"))
                } else {
                    String::new()
                }
            ),
        };
        let lists = [(bh, "BH"), (Some(lis), "LIS"), (Some(bfdr), "Bayesian FDR"), (Some(simbas), "SimBaS")];
        let lists: Vec<_> =
            lists.iter().filter_map(|(loci, list)| Some(format!("{} by {list}", count((*loci)?)))).collect();
        let mut lines =
            vec![format!("{} at level {}: {called}", self.comparison, self.settings.thresholds.fdr())];
        if let Some(Calibrated { regions, description, scan, .. }) = &self.calibration {
            lines.extend(
                scan.iter().flat_map(|scan| scan.shift).map(|shift| format!("  {}", shift.describe())),
            );
            lines.push(format!(
                "  The regions' global test: p = {:.4}, against {description}",
                regions.p.max(1e-4)
            ));
        }
        lines.extend(self.latent_factors.iter().map(|own| format!("  {}", own.describe(regions))));
        lines.push(format!("  Single loci, in loci.tsv: {}", lists.join(", ")));
        lines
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
