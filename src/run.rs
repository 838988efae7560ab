//! A whole analysis: from a sample sheet to a folder of results.
//!
//! [`Run::prepare`] checks the design, imports the data and fits the priors. [`Run::fit`] is the
//! first pass, tile by tile, and can be shared between processes. [`Run::call`] is the second, and
//! can be repeated with other thresholds. Each step keeps what a killed process finished.
//! `formats/run.md` specifies the folder.

mod calibrated;
mod call;
mod draws;
mod enrich;
mod estimates;
mod finished;
mod fit;
mod folder;
mod identity;
mod lists;
mod plan;
mod prepare;
mod published;
mod qc;
mod query;
mod repeats;
mod scans;
mod sites;
mod space;
mod tiles;
mod unlisted;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

pub use arrow_array::RecordBatch;

pub use crate::design::DesignSettings;
use crate::design::{Contrast, Design, DesignData};
use crate::disk::files::{self, FolderLock};
use crate::error::{Error, Result, refuse};
use crate::input::Shard;
use crate::input::covariates::{Covariates, References};
pub use crate::model::study::Dropped;
use crate::model::study::find_samples;
pub use crate::model::{ReadNoise, Scale};
pub use crate::numeric::wavelet::Wavelet;
pub use crate::posterior::{Encoding, RegionPosterior};
use crate::progress::Progress;
pub use crate::regions::GlobalTest;
pub use crate::report::{PlotSettings, RegionPanel, StudyFigure};
use crate::results::annotation::Annotation;
pub use crate::results::annotation::Sources;
pub use crate::results::summary::{Calibrated, Calls, LatentFactors, ScanSummary, Shift, Summary};
pub use crate::samples::CellTypes;
use crate::samples::Checks;
pub use crate::settings::{AdjustSettings, FactorCount, ModelSettings, Prior, Settings, Thresholds};
use crate::store::Store;
use calibrated::CalibratedLists;
pub use enrich::EnrichSettings;
pub use folder::test_folder;
use identity::{Identity, RELEASE, covariate_checksums};
use lists::Lists;
use plan::Test;
use published::PublishedLists;
pub use qc::{QcSettings, qc};
pub use query::{Answer, Results};

/// Does all three steps, and returns each test's summary.
pub fn run(
    settings: &Settings,
    out: &Path,
    overwrite: bool,
    progress: &dyn Progress,
) -> Result<Vec<Summary>> {
    let run = Run::prepare(settings, out, overwrite, progress)?;
    run.fit(Shard::ALL, progress)?;
    run.call(&Thresholds::default(), progress)
}

/// A run's folder, locked against other processes.
#[derive(Debug)]
pub struct Run {
    folder: PathBuf,
    identity: Identity,
    design: Design,
    contrasts: Vec<Contrast>,
    /// The tests that are worked on.
    chosen: Range<usize>,
    store: Store,
    /// The store's column for each sample.
    samples: Vec<usize>,
    checks: OnceLock<Checks>,
    covariates: OnceLock<Covariates>,
    annotation: OnceLock<Annotation>,
    /// Whether the folder has yet to keep it.
    annotation_is_new: bool,
    /// Whether another process prepared it, so that the caller has yet to hear its warnings.
    is_reopened: bool,
    /// The time that this process has spent on each stage.
    seconds: Mutex<BTreeMap<String, f64>>,
    _lock: Arc<FolderLock>,
}

fn design(settings: &Settings, data: &DesignData) -> Result<(Design, Vec<Contrast>)> {
    let design = Design::new(&settings.design, data)?;
    let contrasts = design.contrasts(&settings.design)?;
    Ok((design, contrasts))
}

impl Run {
    /// Opens a prepared run's folder, or one test's subfolder to work on that test alone. Jobs that only
    /// [`Self::fit`] their own shards can share it.
    pub fn open(folder: &Path, shared: bool) -> Result<Self> {
        let (run, ..) = folder::find(folder)?;
        let lock = if shared { FolderLock::shared(&run) } else { FolderLock::exclusive(&run) }?;
        let (folder, identity, test) = folder::find(folder)?;
        let store = identity.open_store(&folder)?;
        if !shared {
            folder::adopt(&folder, &identity)?;
            identity.tests.iter().try_for_each(|test| folder::sweep(&folder.join(test)))?;
        }
        let run = Self::new(folder, identity, store, lock.into())?;
        Ok(Self { chosen: test.map_or(run.chosen.clone(), |test| test..test + 1), is_reopened: true, ..run })
    }

    fn new(folder: PathBuf, identity: Identity, store: Store, lock: Arc<FolderLock>) -> Result<Self> {
        let (design, contrasts) = design(&identity.settings, &identity.data)?;
        let samples = find_samples(&store, &identity.data.samples)?;
        Ok(Self {
            folder,
            identity,
            design,
            chosen: 0..contrasts.len(),
            contrasts,
            store,
            samples,
            checks: OnceLock::new(),
            covariates: OnceLock::new(),
            annotation: OnceLock::new(),
            annotation_is_new: false,
            is_reopened: false,
            seconds: Mutex::default(),
            _lock: lock,
        })
    }

    /// The first pass: samples and scans those of a shard's tiles that are not done.
    pub fn fit(&self, shard: Shard, progress: &dyn Progress) -> Result<()> {
        if self.identity.release != RELEASE {
            refuse!(
                "the run in {} was begun by methwave {}; finish it with that release, or run again with --overwrite",
                self.folder.display(),
                self.identity.release
            );
        }
        self.chosen.clone().try_for_each(|test| fit::fit(&Test::open(self, test)?, shard, progress))
    }

    /// The second pass: writes each test's tables and report. Nothing is sampled, but another δ or a
    /// stricter level repeats the relabellings.
    pub fn call(&self, thresholds: &Thresholds, progress: &dyn Progress) -> Result<Vec<Summary>> {
        let tests = &self.identity.tests[self.chosen.clone()];
        folder::protect_inputs(&self.folder, tests, thresholds.regions.as_deref().into_iter())?;
        folder::protect_others(&self.folder, tests)?;
        self.identity.estimates.write(&self.folder, &self.identity.data.samples)?;
        self.identity.warnings.iter().filter(|_| self.is_reopened).for_each(|warning| progress.warn(warning));
        let summaries = self
            .chosen
            .clone()
            .map(|test| call::call(&Test::open(self, test)?, thresholds, progress))
            .collect::<Result<Vec<_>>>()?;
        self.write_reports(&summaries, progress)?;
        Ok(summaries)
    }

    /// The settings of the run in a folder, without opening it. None if it holds no run that can be read.
    pub fn settings_in(folder: &Path) -> Option<Settings> {
        folder::find(folder).ok().map(|(_, identity, _)| identity.settings)
    }

    /// The settings, with their defaults filled in.
    pub fn settings(&self) -> &Settings {
        &self.identity.settings
    }

    /// Each test's folder and contrast.
    fn tests(&self) -> impl Iterator<Item = (PathBuf, &Contrast)> {
        self.identity.tests.iter().map(|test| self.folder.join(test)).zip(&self.contrasts)
    }

    fn lists(&self) -> &'static dyn Lists {
        if self.settings().model.method().is_calibrated { &CalibratedLists } else { &PublishedLists }
    }

    /// The covariates' files are read only by the steps that decode the HMM.
    fn covariates(&self) -> Result<&Covariates> {
        if let Some(covariates) = self.covariates.get() {
            return Ok(covariates);
        }
        let mut settings = self.settings().clone();
        let is_intact = |copy: &PathBuf| {
            files::checksum_file(copy).ok().as_ref() == self.identity.covariate_files.first()
        };
        settings.covariates.islands = self.hmm_islands().filter(is_intact).or(settings.covariates.islands);
        let Settings { import, covariates, .. } = &settings;
        let checksums = covariate_checksums(&settings).map_err(|error| match error {
            Error::Io { path, source } if source.kind() == std::io::ErrorKind::NotFound => Error::input(
                &path,
                "this file of the HMM's covariates is gone; put it back, or repeat the `methwave run` command with \
                 its new place, which keeps the draws",
            ),
            other => other,
        })?;
        if checksums != self.identity.covariate_files {
            refuse!(
                "a file of the HMM's covariates has changed since the run began; restore it, or run again with --overwrite"
            );
        }
        let opened = Covariates::open(
            covariates,
            References { manifest: import.manifest.as_deref(), fasta: import.fasta.as_deref() },
            &self.folder,
        )?;
        Ok(self.covariates.get_or_init(|| opened))
    }

    fn record_time(&self, stage: &str, started: Instant) {
        *self.seconds.lock().unwrap_or_else(PoisonError::into_inner).entry(stage.into()).or_default() +=
            started.elapsed().as_secs_f64();
    }

    fn timed<T>(&self, stage: &str, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.record_time(stage, started);
        result
    }
}
