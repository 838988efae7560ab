//! `run.json`: which analysis a folder holds, and where its store is.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::estimates::Estimates;
use super::folder::STORE;
use super::{Settings, Thresholds};
use crate::design::DesignData;
use crate::disk::files;
use crate::disk::sealed::Record;
use crate::error::{Error, Result, refuse};
use crate::input::require_file;
use crate::progress::Warning;
use crate::store::Store;

/// Another release may compute other numbers, so it never adds to this one's tiles.
pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Which analysis a folder holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    /// The release that began the run.
    pub release: String,
    pub settings: Settings,
    pub data: DesignData,
    /// The samples of the sheet that are not analysed.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// What `data` has beside the sheet's columns.
    #[serde(default)]
    pub estimates: Estimates,
    /// The subfolder of each test; a single test has none.
    pub tests: Vec<String>,
    /// The checksum of each file of covariates.
    pub covariate_files: Vec<u64>,
    /// The checksum of the intervals of `--regions`, or 0.
    pub given: u64,
    /// The store's fingerprint.
    pub store: u64,
    /// The way from the run's folder to `--store`, for when the two move together.
    pub way_to_store: Option<PathBuf>,
    /// A checksum of all that decides the draws, which the working files descend from.
    pub origin: u64,
    /// Those that preparing the run gave.
    #[serde(default)]
    pub warnings: Vec<Warning>,
}

impl Record for Identity {
    const FORMAT: &'static str = "methwave-run";
    const REMEDY: &'static str = Error::MAKE_AGAIN;
}

/// The checksum of a value's JSON.
pub(super) fn checksum_of(value: &impl Serialize) -> u64 {
    files::checksum(&serde_json::to_vec(value).unwrap_or_default())
}

pub(super) fn covariate_checksums(settings: &Settings) -> Result<Vec<u64>> {
    let references =
        [&settings.import.manifest, &settings.import.fasta].into_iter().filter_map(Option::as_deref);
    settings
        .covariates
        .files()
        .chain(references.filter(|_| !settings.covariates.covariates.is_empty()))
        .map(|path| require_file(path).and_then(|_| files::checksum_file(path)))
        .collect()
}

impl Identity {
    /// The settings that decide the draws and the scan, without any path.
    fn model(&self) -> impl PartialEq + Serialize {
        let Settings { design, model, hmm, covariates, adjust, .. } = &self.settings;
        (design, model, hmm, &covariates.covariates, adjust.cell_types.is_some(), adjust.latent_factors)
    }

    /// Records the store of a run in `folder`, which completes the identity.
    pub fn set_store(&mut self, store: &Store, folder: &Path) {
        self.store = store.fingerprint();
        self.way_to_store = self
            .settings
            .store
            .as_deref()
            .and_then(|store| files::way(folder, store))
            .filter(|way| way.to_str().is_some());
        let delta = self.settings.thresholds.delta();
        let origin =
            checksum_of(&(RELEASE, self.model(), delta, &self.data, &self.covariate_files, self.store));
        self.origin = origin;
    }

    /// What differs from an `earlier` analysis. Where the inputs lie does not matter, only what they hold.
    pub fn differs(&self, earlier: &Self) -> Option<&'static str> {
        let levels = |own: &Self| (Thresholds { regions: None, ..own.settings.thresholds }, own.given);
        [
            (self.model() != earlier.model(), "a run with other settings"),
            (self.data.samples != earlier.data.samples, "a run with another sample sheet or other samples of it"),
            (
                (self.store, &self.covariate_files) != (earlier.store, &earlier.covariate_files),
                "a run with other input data",
            ),
            (self.estimates.cell_types != earlier.estimates.cell_types, "a run with another panel of cell types"),
            (self.data != earlier.data, "a run with another sample sheet"),
            (
                levels(self) != levels(earlier),
                "a run with other thresholds or --regions, which `methwave call` changes without sampling again",
            ),
            (self.release != earlier.release, "a run of another release, which `methwave call` still reads"),
        ]
        .into_iter()
        .find_map(|(differs, what)| differs.then_some(what))
    }

    /// Opens the very store that the run in `folder` began with.
    pub fn open_store(&self, folder: &Path) -> Result<Store> {
        let moved = self.way_to_store.as_ref().and_then(|way| Store::open(&folder.join(way)).ok());
        if let Some(store) = moved.filter(|store| store.fingerprint() == self.store) {
            return Ok(store);
        }
        let path = self.settings.store.clone().unwrap_or_else(|| folder.join(STORE));
        if !path.exists() {
            refuse!(
                "the run's store is no longer in {}; put it back, or repeat the `methwave run` command{}, which keeps the draws",
                path.display(),
                if self.settings.store.is_some() { " with its new place as --store" } else { "" }
            );
        }
        let store = Store::open(&path)?;
        if store.fingerprint() != self.store {
            refuse!(
                "the store in {} has changed since the run began; restore it, or run again with --overwrite",
                path.display()
            );
        }
        Ok(store)
    }
}
