//! A whole analysis: from a sample sheet to a folder of results.
//!
//! [`Run::prepare`] checks the design, imports the data and fits the priors. [`Run::fit`] is the
//! first pass, tile by tile, and can be shared between processes. [`Run::call`] is the second, and
//! can be repeated with other thresholds. Each step keeps what a killed process finished.
//! `formats/run.md` specifies the folder.

mod call;
mod columns;
mod fit;
mod folder;
mod plan;
mod query;
mod regions;
mod relabelled;
mod settings;
mod sites;
mod summary;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

pub use folder::test_folder;
pub use query::{Answer, Results};
pub use settings::{ModelSettings, Prior, Settings, Thresholds};
pub use summary::{Calls, Summary};

use crate::covariates::{Covariates, References};
use crate::design::{Contrast, Design, DesignData};
use crate::error::{Result, refuse};
use crate::files::{self, FolderLock};
use crate::input::sheet::Sheet;
use crate::input::{self, Shard, bed};
use crate::progress::Progress;
use crate::store::Store;
use crate::study::find_samples;
use folder::{Identity, STORE};
use plan::Test;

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
    store: Store,
    /// The store's column for each sample.
    samples: Vec<usize>,
    covariates: OnceLock<Covariates>,
    /// The time that this process has spent on each stage.
    seconds: Mutex<BTreeMap<String, f64>>,
    _lock: FolderLock,
}

fn design(settings: &Settings, data: &DesignData) -> Result<(Design, Vec<Contrast>)> {
    let design = Design::new(&settings.design, data)?;
    let contrasts = design.contrasts(&settings.design)?;
    Ok((design, contrasts))
}

fn covariate_checksums(settings: &Settings) -> Result<Vec<u64>> {
    let references =
        [&settings.import.manifest, &settings.import.fasta].into_iter().filter_map(Option::as_deref);
    settings
        .covariates
        .files()
        .chain(references.filter(|_| !settings.covariates.covariates.is_empty()))
        .map(files::checksum_file)
        .collect()
}

impl Run {
    /// Refuses what cannot work before any long work, then imports the data and plans each test.
    ///
    /// A folder that holds the same analysis is resumed. Anything else in it is refused unless
    /// `overwrite` is set, and then earlier results go only once the new data are imported.
    pub fn prepare(
        settings: &Settings,
        out: &Path,
        overwrite: bool,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let started = Instant::now();
        let settings = settings.resolved()?;
        let sheet = Sheet::read(&settings.samples)?;
        let data = DesignData::read(&settings.design, &sheet)?;
        let (design, contrasts) = design(&settings, &data)?;
        progress.note(&format!("Design: {} with {}", settings.design.design.trim(), design.describe()));
        for contrast in &contrasts {
            plan::check(&settings, &design, contrast, progress)?;
        }
        let given = settings.thresholds.regions.as_deref().map(bed::read).transpose()?;
        let tests = contrasts
            .iter()
            .map(|contrast| if contrasts.len() > 1 { contrast.name.clone() } else { String::new() })
            .collect();
        let mut identity =
            Identity { covariate_files: covariate_checksums(&settings)?, settings, data, tests, store: 0 };
        let settings = &identity.settings.clone();
        let imported = settings.store.as_deref().map(Store::open).transpose()?;
        imported.as_ref().map(|store| find_samples(store, &identity.data.samples)).transpose()?;

        let check = |identity: &Identity, earlier: &Option<Identity>| match earlier
            .as_ref()
            .and_then(|earlier| identity.differs(earlier))
        {
            Some(what) if !overwrite => refuse!(
                "{} holds a run with {what}; choose another folder, or add --overwrite",
                out.display()
            ),
            difference => Ok(earlier.is_none() || difference.is_some()),
        };
        // The first look keeps a lock file out of a folder that is not ours.
        folder::survey(out, overwrite)?;
        let (is_new, lock) = (!out.exists(), FolderLock::exclusive(out)?);
        let earlier = folder::survey(out, overwrite)?;
        identity.store = earlier.as_ref().map_or(0, |earlier| earlier.store);
        check(&identity, &earlier)?;
        let store = imported.map_or_else(
            || input::import(&sheet, &settings.import, &out.join(STORE), overwrite, progress),
            Ok,
        );
        let store = store.inspect_err(|_| folder::abandon(out, is_new))?;
        identity.store = store.fingerprint();
        let is_other = check(&identity, &earlier)?;

        let run = Self::new(out.into(), identity, store, lock)?;
        run.record_time("import", started);
        settings.model.scale(run.store.kind())?;
        settings.thresholds.check(settings.model.draws, run.store.kind() != crate::store::Kind::Signal)?;
        run.covariates()?;
        // What can still refuse the new run comes before anything of the old one is removed.
        let drafts = run.timed("plan", || {
            (0..run.contrasts.len())
                .map(|test| Test::draft(&run, test, is_other, progress))
                .collect::<Result<Vec<_>>>()
        })?;
        plan::check_disk(&run, &drafts, is_other, progress)?;
        if is_other {
            folder::clear(out, earlier.iter().flat_map(|earlier| &earlier.tests).chain(&run.identity.tests))?;
        }
        run.identity.save_in(out)?;
        run.timed("plan", || {
            drafts.into_iter().try_for_each(|test| test.save_plan(given.as_deref(), progress))
        })?;
        Ok(run)
    }

    /// Opens a prepared run's folder. Jobs that only [`Self::fit`] their own shards can share it.
    pub fn open(folder: &Path, shared: bool) -> Result<Self> {
        let (folder, _) = folder::find(folder)?;
        let lock = if shared { FolderLock::shared(&folder) } else { FolderLock::exclusive(&folder) }?;
        let (folder, identity) = folder::find(&folder)?;
        let store = Store::open(identity.settings.store.as_ref().unwrap_or(&folder.join(STORE)))?;
        if store.fingerprint() != identity.store {
            refuse!(
                "the store in {} has changed since the run began; restore it, or run again with --overwrite",
                store.dir().display()
            );
        }
        if !shared {
            identity.tests.iter().try_for_each(|test| folder::sweep(&folder.join(test)))?;
        }
        Self::new(folder, identity, store, lock)
    }

    fn new(folder: PathBuf, identity: Identity, store: Store, lock: FolderLock) -> Result<Self> {
        let (design, contrasts) = design(&identity.settings, &identity.data)?;
        let samples = find_samples(&store, &identity.data.samples)?;
        Ok(Self {
            folder,
            identity,
            design,
            contrasts,
            store,
            samples,
            covariates: OnceLock::new(),
            seconds: Mutex::default(),
            _lock: lock,
        })
    }

    /// The first pass: samples and scans those of a shard's tiles that are not done.
    pub fn fit(&self, shard: Shard, progress: &dyn Progress) -> Result<()> {
        (0..self.contrasts.len()).try_for_each(|test| Test::open(self, test)?.fit(shard, progress))
    }

    /// The second pass: writes each test's tables. Nothing is sampled, but another δ or a stricter
    /// level repeats the relabellings.
    pub fn call(&self, thresholds: &Thresholds, progress: &dyn Progress) -> Result<Vec<Summary>> {
        let summaries = (0..self.contrasts.len())
            .map(|test| Test::open(self, test)?.call(thresholds, progress))
            .collect::<Result<Vec<_>>>()?;
        if summaries.len() > 1 {
            summary::write_index(&self.folder, &summaries)?;
        }
        Ok(summaries)
    }

    /// The settings, with their defaults filled in.
    pub fn settings(&self) -> &Settings {
        &self.identity.settings
    }

    /// The design.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// The store, and its column for each of the design's samples.
    pub fn store(&self) -> (&Store, &[usize]) {
        (&self.store, &self.samples)
    }

    /// Each test's folder and contrast.
    pub fn tests(&self) -> impl Iterator<Item = (PathBuf, &Contrast)> {
        self.identity.tests.iter().map(|test| self.folder.join(test)).zip(&self.contrasts)
    }

    /// The covariates' files are read only by the steps that decode the HMM.
    fn covariates(&self) -> Result<&Covariates> {
        if let Some(covariates) = self.covariates.get() {
            return Ok(covariates);
        }
        let Settings { import, covariates, .. } = self.settings();
        if covariate_checksums(self.settings())? != self.identity.covariate_files {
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
