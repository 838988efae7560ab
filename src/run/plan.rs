//! One test of a run, and the small shared step that settles its loci and its priors.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::folder::{self, TILES};
use super::tiles::tile_file;
use super::{Prior, Run, Settings};
use crate::design::{Contrast, Design, DesignSettings, Factor};
use crate::disk::arrays::{Arrays, ArraysWriter};
use crate::disk::sealed::{Record, descend};
use crate::error::{AtPath, Result, refuse};
use crate::genome::bed::Interval;
use crate::model::study::{self, Dropped, Study};
use crate::model::{
    COPIES, Equations, LEAST_FOR_SPREAD, LocusModel, ReadNoise, Response, Scale, Spread, fit_dispersion,
};
use crate::numeric::wavelet::Transform;
use crate::posterior::{FunctionalModel, Layout, Priors};
use crate::progress::{Progress, Warning};
use crate::store::Kind;

/// A locus needs this many samples with a value in each compared group.
fn least_per_group(settings: &Settings) -> usize {
    match settings.design {
        DesignSettings { variability: true, .. } => LEAST_FOR_SPREAD,
        DesignSettings { no_replicates: true, .. } => 1,
        _ => 2,
    }
}

/// How many times the model sees each sample.
fn copies(settings: &Settings) -> usize {
    if settings.design.no_replicates { COPIES } else { 1 }
}

/// What every tile of a test shares.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Plan {
    pub tile_loci: usize,
    pub dropped: Dropped,
    pub priors: Priors,
    /// The groups that were found to need their own residual variances.
    pub unequal_groups: Option<Factor>,
    /// The dispersion of counts.
    #[serde(default = "first_dispersion")]
    pub dispersion: f32,
    /// That of `--no-replicates`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_noise: Option<ReadNoise>,
}

/// The dispersion that release 0.1.0 used and did not record.
fn first_dispersion() -> f32 {
    0.05
}

impl Plan {
    /// The `kept` loci of a run, with the response that its settings ask of this design and contrast.
    pub fn study<'a>(
        &self,
        run: &'a Run,
        (design, contrast): (&Design, &Contrast),
        kept: Vec<u64>,
    ) -> Result<Study<'a>> {
        let (settings, mut study) = (run.settings(), Study::new(&run.store, &run.samples, kept, None));
        if settings.design.variability {
            study.response =
                Response::Spread(Spread::new(design, contrast, run.store.kind() != Kind::Signal)?.into());
        } else if settings.design.no_replicates {
            study.response = Response::Reads(self.read_noise.clone().unwrap_or_default());
        } else if settings.model.method().estimator.weighs_depth() {
            study.dispersion = Some(self.dispersion);
        }
        Ok(study)
    }
}

impl Record for Plan {
    const FORMAT: &'static str = "methwave-plan";
}

/// The user's regions, kept so that their file is not needed again.
#[derive(Debug, Serialize, Deserialize)]
struct Given(Vec<Interval>);

impl Record for Given {
    const FORMAT: &'static str = "methwave-regions";
}

pub(super) struct Test<'a> {
    pub run: &'a Run,
    /// Its place among the run's tests.
    pub index: usize,
    pub folder: PathBuf,
    pub plan: Plan,
    pub study: Study<'a>,
    /// The run's, with the plan's groups of residual variance.
    pub design: Design,
    pub locus: LocusModel,
    transform: Transform,
    sees_random_effects: bool,
    /// The checksum of the plan on disk, which the tiles descend from.
    pub origin: u64,
}

/// A test's loci, chosen before anything is written.
pub(super) struct Draft {
    pub loci: usize,
    /// None if an intact plan is on disk.
    unsaved: Option<(Plan, Vec<u64>)>,
}

/// What a test's plan descends from.
fn plan_origin(run: &Run, test: usize) -> u64 {
    descend(run.identity.origin, &run.identity.tests[test])
}

/// Says what a test compares, and refuses one that cannot be carried out.
pub(super) fn check(
    settings: &Settings,
    design: &Design,
    contrast: &Contrast,
    progress: &dyn Progress,
) -> Result<()> {
    Equations::new(design)?;
    let groups: Vec<_> = contrast
        .groups
        .iter()
        .map(|group| crate::text::words::group(group.samples.len(), &group.name))
        .collect();
    progress.note(&format!(
        "Test {}: {} (samples: {})",
        contrast.name,
        contrast.description,
        groups.join(", ").trim()
    ));
    if settings.design.no_replicates {
        return Ok(());
    }
    if settings.design.variability {
        Spread::check(design, contrast)?;
    }
    let relabelling = design.relabel(contrast, settings.thresholds.fdr(), settings.model.seed)?;
    let method = settings.model.method();
    if method.is_calibrated {
        progress.note(&format!("Calibration: {}", relabelling.describe(None)));
    }
    method.estimator.check(design, contrast)
}

impl<'a> Test<'a> {
    fn new(run: &'a Run, test: usize, plan: Plan, kept: Vec<u64>) -> Result<Self> {
        let (model, kind) = (&run.settings().model, run.store.kind());
        let (mut design, contrast) = run.design.with_copies(&run.contrasts[test], copies(run.settings()));
        let study = plan.study(run, (&design, &contrast), kept)?;
        let scale = if study.is_derived() {
            Scale::Identity
        } else {
            model.scale(kind, contrast.is_interaction())?
        };
        design.variance_groups = design.variance_groups.or_else(|| plan.unequal_groups.clone());
        Ok(Self {
            run,
            index: test,
            folder: run.folder.join(&run.identity.tests[test]),
            study,
            plan,
            locus: LocusModel::new(&design, contrast.clone(), scale, kind != Kind::Signal)?,
            transform: Transform::new(model.wavelet, model.depth),
            sees_random_effects: design.relabel(&contrast, 1.0, model.seed)?.sees_random_effects,
            design,
            origin: 0,
        })
    }

    /// A test whose plan is on disk.
    pub fn open(run: &'a Run, test: usize) -> Result<Self> {
        let tiles = run.folder.join(&run.identity.tests[test]).join(TILES);
        if !tiles.join("plan.json").exists() {
            refuse!(
                "the run in {} is not prepared; repeat the `methwave run` command, which resumes",
                run.folder.display()
            );
        }
        let (plan, origin) = Plan::load_under(&tiles.join("plan.json"), plan_origin(run, test))?;
        let kept = Arrays::open(&tiles.join("kept.arrows"), plan_origin(run, test))?.get("kept")?.to_vec();
        Ok(Self { origin, ..Self::new(run, test, plan, kept)? })
    }

    /// The regions that the run was given.
    pub fn given(&self) -> Result<Vec<Interval>> {
        Ok(Given::load_under(&self.folder.join(TILES).join("given.json"), self.run.identity.given)?.0.0)
    }

    /// Chooses the loci, unless an intact plan is on disk. It writes nothing.
    pub fn draft(run: &'a Run, test: usize, afresh: bool, progress: &dyn Progress) -> Result<Draft> {
        let (least, copies) = (least_per_group(run.settings()), copies(run.settings()));
        let (test, saved) = match (!afresh).then(|| Self::open(run, test)) {
            Some(Ok(test)) => (test, true),
            _ => {
                let (design, contrast) = run.design.with_copies(&run.contrasts[test], copies);
                let columns =
                    Vec::from_iter(run.samples.iter().flat_map(|&own| std::iter::repeat_n(own, copies)));
                let (kept, dropped) = study::select(&run.store, &columns, &design, &contrast, least)?;
                let mut test = Self::new(run, test, Plan { dropped, ..Plan::default() }, kept)?;
                test.plan.tile_loci =
                    run.settings().model.tile_loci(test.study.genome.loci(), run.samples.len());
                test.plan.dropped.contigs = run.store.contigs().len() - test.study.genome.names.len();
                (test, false)
            }
        };
        let (genome, Dropped { too_few_samples, not_estimable, contigs }) =
            (&test.study.genome, test.plan.dropped);
        let reasons = [
            (
                too_few_samples,
                match least {
                    1 => "loci that one sample lacks".into(),
                    _ => format!("loci with a value in fewer than {least} samples of a group"),
                },
            ),
            (not_estimable, "loci whose covered samples cannot fit the design".into()),
            (contigs, "whole contigs among them".into()),
        ];
        let dropped: Vec<_> = reasons
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, reason)| format!("{count} {reason}"))
            .collect();
        let dropped = if dropped.is_empty() { "none".into() } else { dropped.join(", ") };
        if genome.loci() == 0 {
            refuse!(
                "no locus can be tested: there are {dropped}; check that the samples cover the same positions"
            );
        }
        progress.note(&format!(
            "Testing {} at {} loci on {}; dropped: {dropped}",
            test.locus.contrast.name,
            genome.loci(),
            crate::text::words::counted(genome.names.len(), "contig", "contigs")
        ));
        Ok(Draft {
            loci: genome.loci(),
            unsaved: (!saved).then(|| (test.plan.clone(), test.study.kept().to_vec())),
        })
    }

    /// Fits the priors and writes the plan, unless that is done.
    pub fn save_plan(
        run: &'a Run,
        test: usize,
        draft: Draft,
        given: Option<&[Interval]>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let folder = run.folder.join(&run.identity.tests[test]);
        let (tiles, above) = (folder.join(TILES), plan_origin(run, test));
        fs::create_dir_all(&tiles).at(&tiles)?;
        folder::sweep(&folder)?;
        given
            .map(|given| Given(given.to_vec()).save_under(&tiles.join("given.json"), run.identity.given))
            .transpose()?;
        progress.begin("Fitting the priors", 1);
        let test = match draft.unsaved {
            None => Self::open(run, test)?,
            Some((plan, kept)) => {
                ArraysWriter::default().add("kept", kept.clone()).save(&tiles.join("kept.arrows"), above)?;
                let mut test = Self::new(run, test, plan, kept)?.with_noise(progress)?;
                let model = &run.settings().model;
                test.plan.priors =
                    test.model().fit_priors(model.prior == Prior::SpikeSlab, model.compress)?;
                test.origin = test.plan.save_under(&tiles.join("plan.json"), above)?;
                test
            }
        };
        if let Some(groups) = &test.plan.unequal_groups {
            progress.note(&format!(
                "Test {}: the levels of {} are unequally noisy, so each gets its own residual variance",
                test.locus.contrast.name, groups.name
            ));
        }
        Ok(test)
    }

    /// Fits the noise of counts, and gives each group its own variance if a pooled one misleads.
    fn with_noise(mut self, progress: &dyn Progress) -> Result<Self> {
        if let Response::Reads(_) = self.study.response {
            self.study.response =
                Response::Reads(self.plan.read_noise.insert(ReadNoise::fit(&self.study)?).clone());
        }
        if self.study.dispersion.is_some() && self.run.store.kind() == Kind::Counts {
            self.plan.dispersion = fit_dispersion(&mut self.study, &self.locus)?;
        }
        let Some(groups) = self.model().unequal_groups(&self.design)? else { return Ok(self) };
        let mut design = self.design.clone();
        design.variance_groups = Some(groups.clone());
        if let Err(reason) = Equations::new(&design) {
            let text = format!(
                "the levels of {} are unequally noisy, but must share one residual variance, so each locus's `p` and \
                 `effect_sd` are only approximate: {reason}",
                groups.name
            );
            progress.warn(&Warning::new("pooled_variance", text));
            return Ok(self);
        }
        Self::new(
            self.run,
            self.index,
            Plan { unequal_groups: Some(groups), ..self.plan.clone() },
            self.study.kept().to_vec(),
        )
    }

    pub fn model(&self) -> FunctionalModel<'_> {
        let Self { study, locus, transform, sees_random_effects, .. } = self;
        let model = &self.run.settings().model;
        let (wavelet, estimator) = (model.wavelet, model.method().estimator);
        FunctionalModel {
            study,
            locus,
            wavelet,
            transform,
            estimator,
            sees_random_effects: *sees_random_effects,
        }
    }

    pub fn layout(&self) -> Layout {
        let model = &self.run.settings().model;
        Layout {
            genome: self.study.genome.clone(),
            tile_loci: self.plan.tile_loci,
            encoding: model.archive.chosen(self.study.genome.loci(), model.draws),
            sampling: self.model().sampling(model.draws, model.seed, model.depth, &self.plan.priors),
            link: self.model().link(&self.plan.priors),
            origin: self.origin,
        }
    }

    /// A fitted tile's arrays.
    pub fn fitted(&self, tile: usize) -> Result<Arrays> {
        Arrays::open(&tile_file(&self.folder.join(TILES), tile), self.origin)
    }

    /// Every tile's number.
    pub fn tiles(&self) -> Vec<usize> {
        (0..self.study.genome.loci().div_ceil(self.plan.tile_loci)).collect()
    }

    pub fn tile(&self, tile: usize) -> Range<usize> {
        self.study.genome.stretch(tile, self.plan.tile_loci)
    }
}
