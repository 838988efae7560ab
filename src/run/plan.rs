//! One test of a run, and the small shared step that settles its loci and its priors.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::columns::{Columns, ColumnsWriter};
use super::folder::{self, POSTERIOR, TILES};
use super::relabelled::{Relabelled, relabellings};
use super::{Prior, Run, Settings};
use crate::design::{Contrast, Design};
use crate::error::{AtPath, Result, refuse};
use crate::input::bed::Interval;
use crate::model::{Equations, LocusModel, Residuals, VariancePrior};
use crate::posterior::{Encoding, Layout, Link, Model, Priors, Sampling};
use crate::progress::Progress;
use crate::scan::SECTION;
use crate::sealed::{Record, seal_path};
use crate::store::Kind;
use crate::study::{self, Dropped, Study};
use crate::wavelet::Transform;

/// A locus needs this many samples with a value in each compared group.
const LEAST_PER_GROUP: usize = 2;

/// The bytes a locus takes in the tables and the working files.
const TABLE_BYTES: f64 = 130.0;

/// What every tile of a test shares.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub tile_loci: usize,
    pub dropped: Dropped,
    pub priors: Priors,
}

impl Record for Plan {
    const FORMAT: &'static str = "methwave-plan";
}

/// The user's regions, kept so that their file is not needed again.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Given(pub Vec<Interval>);

impl Record for Given {
    const FORMAT: &'static str = "methwave-regions";
}

pub(super) struct Test<'a> {
    pub run: &'a Run,
    pub folder: PathBuf,
    pub plan: Plan,
    pub study: Study<'a>,
    pub locus: LocusModel,
    transform: Transform,
    sees_random_effects: bool,
    /// Whether the plan is on disk.
    saved: bool,
}

/// Says what a test compares, and refuses one that cannot be carried out.
pub(super) fn check(
    settings: &Settings,
    design: &Design,
    contrast: &Contrast,
    progress: &dyn Progress,
) -> Result<()> {
    Equations::new(design)?;
    let groups: Vec<_> =
        contrast.groups.iter().map(|group| format!("{} {}", group.samples.len(), group.name)).collect();
    progress.note(&format!(
        "Test {}: {} (samples: {})",
        contrast.name,
        contrast.description,
        groups.join(", ").trim()
    ));
    let relabelling =
        design.relabel(contrast, relabellings(settings.thresholds.fdr()), settings.model.seed)?;
    if !settings.model.as_published {
        progress.note(&format!("Calibration: {}", relabelling.description));
        super::summary::small_design(&relabelling, settings.thresholds.fdr())
            .inspect(|warning| progress.note(warning));
    } else if contrast.directions.len() > 1 {
        refuse!(
            "the papers have no overall test, so --as-published cannot test {}; compare its levels with --contrast",
            contrast.name
        );
    } else if design.residual_df() <= 2 {
        refuse!(
            "--as-published needs at least 3 residual degrees of freedom, or its posterior has no sd, and this design has {}; \
             leave the option out, since the default borrows strength between loci",
            design.residual_df()
        );
    }
    Ok(())
}

/// Says how much disk the tests still need, and refuses them if it is not free.
pub(super) fn check_disk(run: &Run, tests: &[Test], replacing: bool, progress: &dyn Progress) -> Result<()> {
    let model = &run.settings().model;
    let loci = tests.iter().map(|test| test.study.genome.loci()).sum::<usize>() as f64;
    let size = |encoding: Encoding| loci * (encoding.bytes_per_locus(model.draws) + TABLE_BYTES);
    let mut held = 0;
    for folder in tests.iter().flat_map(|test| [test.folder.join(POSTERIOR), test.folder.join(TILES)]) {
        held += crate::files::names_in(&folder)?
            .iter()
            .filter_map(|name| fs::metadata(folder.join(name)).ok())
            .map(|file| file.len())
            .sum::<u64>();
    }
    let free = fs4::available_space(&run.folder).at(&run.folder)? as f64;
    let words = |bytes: f64| {
        if bytes < 1e9 { format!("{:.0} MB", (bytes / 1e6).ceil()) } else { format!("{:.1} GB", bytes / 1e9) }
    };
    if size(model.archive) > free + held as f64 {
        let remedy = match model.archive {
            Encoding::Compact => "free some space".into(),
            _ => format!(
                "free some space, or add --archive compact, which needs about {}",
                words(size(Encoding::Compact))
            ),
        };
        refuse!(
            "the run needs about {} of disk, but {} has only {} free; {remedy}",
            words(size(model.archive)),
            run.folder.display(),
            words(free)
        );
    }
    if replacing || held == 0 {
        progress.note(&format!("Disk: about {} needed, {} free", words(size(model.archive)), words(free)));
    }
    Ok(())
}

impl<'a> Test<'a> {
    fn new(run: &'a Run, test: usize, plan: Plan, kept: Vec<u64>) -> Result<Self> {
        let (model, kind, contrast) = (&run.settings().model, run.store.kind(), &run.contrasts[test]);
        Ok(Self {
            run,
            folder: run.folder.join(&run.identity.tests[test]),
            plan,
            study: Study::new(&run.store, &run.samples, kept, !model.as_published),
            locus: LocusModel::new(&run.design, contrast.clone(), model.scale(kind)?, kind != Kind::Signal)?,
            transform: Transform::new(model.wavelet, model.depth),
            sees_random_effects: run.design.relabel(contrast, 0, model.seed)?.sees_random_effects,
            saved: true,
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
        Self::new(
            run,
            test,
            Plan::load(&tiles.join("plan.json"))?,
            Columns::open(&tiles.join("kept.arrows"))?.get("kept")?.to_vec(),
        )
    }

    /// Chooses the loci, unless an intact plan is on disk. It writes nothing.
    pub fn draft(run: &'a Run, test: usize, afresh: bool, progress: &dyn Progress) -> Result<Self> {
        let test = match (!afresh).then(|| Self::open(run, test)) {
            Some(Ok(test)) => test,
            _ => {
                let (kept, dropped) = study::select(
                    &run.store,
                    &run.samples,
                    &run.design,
                    &run.contrasts[test],
                    LEAST_PER_GROUP,
                )?;
                let mut test =
                    Self::new(run, test, Plan { tile_loci: 0, dropped, priors: Priors::default() }, kept)?;
                test.plan.tile_loci =
                    run.settings().model.tile_loci(test.study.genome.loci(), run.samples.len());
                test.plan.dropped.contigs = run.store.contigs().len() - test.study.genome.names.len();
                Self { saved: false, ..test }
            }
        };
        let (genome, Dropped { too_few_samples, not_estimable, contigs }) =
            (&test.study.genome, test.plan.dropped);
        let reasons = [
            (
                too_few_samples,
                format!("loci with a value in fewer than {LEAST_PER_GROUP} samples of a group"),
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
            "Testing {} at {} loci on {} contig(s); dropped: {dropped}",
            test.locus.contrast.name,
            genome.loci(),
            genome.names.len()
        ));
        Ok(test)
    }

    /// Fits the priors and writes the plan, unless that is done.
    pub fn save_plan(mut self, given: Option<&[Interval]>, progress: &dyn Progress) -> Result<()> {
        let tiles = self.folder.join(TILES);
        [&tiles, &self.folder.join(POSTERIOR)]
            .into_iter()
            .try_for_each(|folder| fs::create_dir_all(folder).at(folder))?;
        folder::sweep(&self.folder)?;
        given.map(|given| Given(given.to_vec()).save(&tiles.join("given.json"))).transpose()?;
        progress.begin("Fitting the priors", 1);
        if !self.saved {
            self.plan.priors = self.fit_priors()?;
            folder::remove_file(&seal_path(&tiles.join("kept.arrows")))?;
            ColumnsWriter::default()
                .add("kept", self.study.kept().to_vec())
                .save(&tiles.join("kept.arrows"))?;
            self.plan.save(&tiles.join("plan.json"))?;
        }
        Relabelled::plan(&self, &self.run.settings().thresholds).map(drop)
    }

    fn fit_priors(&self) -> Result<Priors> {
        let (settings, model) = (&self.run.settings().model, self.model());
        if settings.prior == Prior::SpikeSlab || settings.compress.is_some() {
            return model.fit_shrinkage(
                &self.subsample(),
                settings.prior == Prior::SpikeSlab,
                settings.compress,
            );
        }
        let stretches = if settings.as_published { Vec::new() } else { self.subsample() };
        let fits = stretches
            .into_par_iter()
            .map(|loci| model.fit_loci(loci, Residuals::None))
            .collect::<Result<Vec<_>>>()?;
        Ok(Priors {
            variance: VariancePrior::fit(&fits.iter().flat_map(|fits| fits.variances()).collect::<Vec<_>>()),
            ..Priors::default()
        })
    }

    /// Evenly spread stretches for fitting priors: 65,536 loci, or fewer when samples are many.
    pub fn subsample(&self) -> Vec<Range<usize>> {
        const STRETCH: usize = SECTION / 2;
        let all = self.study.genome.loci().div_ceil(STRETCH);
        let wanted = ((1 << 21) / STRETCH / self.run.samples.len()).clamp(8, 32).min(all);
        (0..wanted)
            .map(|index| self.study.genome.stretch((2 * index + 1) * all / (2 * wanted), STRETCH))
            .collect()
    }

    pub fn model(&self) -> Model<'_> {
        let Self { study, locus, transform, sees_random_effects, .. } = self;
        Model {
            study,
            locus,
            transform,
            as_published: self.run.settings().model.as_published,
            sees_random_effects: *sees_random_effects,
        }
    }

    pub fn link(&self) -> Link {
        let (scale, contrast) = (self.locus.scale, &self.locus.contrast);
        Link {
            scale,
            span: contrast.comparisons[0].span as f32,
            delta_on_effect: self.run.settings().model.as_published && contrast.is_slope,
        }
    }

    pub fn layout(&self) -> Layout {
        let model = &self.run.settings().model;
        let sampling = Sampling {
            draws: model.draws,
            seed: model.seed,
            wavelet: model.wavelet,
            depth: model.depth,
            tails_on_coefficients: model.as_published,
        };
        Layout {
            genome: self.study.genome.clone(),
            tile_loci: self.plan.tile_loci,
            encoding: model.archive,
            sampling,
            link: self.link(),
        }
    }

    /// Every tile's number.
    pub fn tiles(&self) -> Vec<usize> {
        (0..self.study.genome.loci().div_ceil(self.plan.tile_loci)).collect()
    }

    pub fn tile(&self, tile: usize) -> Range<usize> {
        self.study.genome.stretch(tile, self.plan.tile_loci)
    }
}
