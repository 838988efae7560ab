//! The run's folder: whose it is, and what may be removed from it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::design::DesignData;
use crate::error::{AtPath, Result, refuse};
use crate::files::{self, LOCK_FILE, is_transient, names_in};
use crate::sealed::Record;

const RECORD: &str = "run.json";
pub(super) const STORE: &str = "store";
pub(super) const POSTERIOR: &str = "posterior";
pub(super) const TILES: &str = "tiles";
pub(super) const SUMMARY: &str = "summary.json";

/// What describes a test's tables and goes when they change. A missing summary marks unfinished work.
const DERIVED: [&str; 4] = [SUMMARY, "report.html", "sites.tsv.gz", "sites.tsv.gz.tbi"];
const TABLES: [&str; 4] = ["regions.bed", "regions.tsv", "sites.parquet", "variances.parquet"];

/// Which analysis a folder holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub settings: Settings,
    pub data: DesignData,
    /// The subfolder of each test; a single test has none.
    pub tests: Vec<String>,
    /// The checksum of each file of covariates.
    pub covariate_files: Vec<u64>,
    /// The store's fingerprint.
    pub store: u64,
}

impl Record for Identity {
    const FORMAT: &'static str = "methwave-run";
}

/// The run's folder, given it or the subfolder of one of its tests.
pub(super) fn find(folder: &Path) -> Result<(PathBuf, Identity)> {
    let parent = folder.join("..");
    match [folder, &parent]
        .into_iter()
        .find(|own| own.join(RECORD).exists() && (*own == folder || folder.join(TILES).exists()))
    {
        Some(found) => Ok((found.into(), Identity::load(&found.join(RECORD))?)),
        None => refuse!(
            "{} is not the folder of a run: it has no {RECORD}. Give the --out of `methwave run`",
            folder.display()
        ),
    }
}

/// The folder of a run's one test, or the folder itself if it is a test's.
pub fn test_folder(folder: &Path) -> Result<PathBuf> {
    if !folder.join(POSTERIOR).exists() {
        let (_, identity) = find(folder)?;
        if identity.tests.len() > 1 {
            refuse!(
                "{} holds several tests; name one of its subfolders: {}",
                folder.display(),
                identity.tests.join(", ")
            );
        }
    }
    Ok(folder.into())
}

/// The analysis that the folder holds, if any. Other files are refused unless `overwrite` is set.
pub(super) fn survey(folder: &Path, overwrite: bool) -> Result<Option<Identity>> {
    let names = names_in(folder)?;
    if names.iter().any(|name| name == RECORD) {
        let loaded = Identity::load(&folder.join(RECORD));
        return if overwrite { Ok(loaded.ok()) } else { loaded.map(Some) };
    }
    match names.iter().find(|name| *name != STORE && !is_transient(name)) {
        Some(name) if !overwrite => refuse!(
            "{} holds files that are not a run's, such as {name}; choose another folder, or add --overwrite",
            folder.display()
        ),
        _ => Ok(None),
    }
}

impl Identity {
    /// What differs from an `earlier` analysis. Where the inputs lie does not matter, only what they hold.
    pub fn differs(&self, earlier: &Self) -> Option<&'static str> {
        let (new, old) = (&self.settings, &earlier.settings);
        if (&new.design, &new.model, &new.hmm, &new.covariates.covariates)
            != (&old.design, &old.model, &old.hmm, &old.covariates.covariates)
        {
            Some("other settings")
        } else if new.thresholds != old.thresholds {
            Some("other thresholds, which `methwave call` changes without sampling again")
        } else if self.data != earlier.data {
            Some("another sample sheet")
        } else if (self.store, &self.covariate_files) != (earlier.store, &earlier.covariate_files) {
            Some("other input data")
        } else {
            None
        }
    }

    pub fn save_in(&self, folder: &Path) -> Result<()> {
        self.save(&folder.join(RECORD))
    }
}

pub(super) fn remove_file(path: &Path) -> Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == std::io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
        .at(path)
}

/// Removes the files of ours in a working folder, and the folder too if it holds nothing else.
pub(super) fn remove_work(folder: &Path) -> Result<()> {
    for name in names_in(folder)? {
        let path = folder.join(&name);
        let stem = name
            .split('.')
            .next()
            .unwrap_or_default()
            .trim_end_matches(|letter: char| letter.is_ascii_digit());
        if name.starts_with("scan-") && path.is_dir() {
            remove_work(&path)?;
        } else if matches!(stem, "tile-" | "plan" | "manifest" | "kept" | "given") || is_transient(&name) {
            remove_file(&path)?;
        }
    }
    fs::remove_dir(folder).ok();
    Ok(())
}

/// Removes the results and working files of these tests, and nothing that the user put there.
pub(super) fn clear<'a>(folder: &Path, tests: impl Iterator<Item = &'a String>) -> Result<()> {
    for test in tests.map(String::as_str).chain([""]) {
        let own = folder.join(test);
        DERIVED.iter().chain(&TABLES).try_for_each(|name| remove_file(&own.join(name)))?;
        [TILES, POSTERIOR].iter().try_for_each(|name| remove_work(&own.join(name)))?;
        if !test.is_empty() {
            fs::remove_dir(own).ok();
        }
    }
    Ok(())
}

/// Removes the partial files that a killed process left in a test's folder.
pub(super) fn sweep(test: &Path) -> Result<()> {
    let scans = names_in(&test.join(TILES))?.into_iter().map(|name| test.join(TILES).join(name));
    let folders = [test.into(), test.join(POSTERIOR), test.join(TILES)].into_iter().chain(scans);
    folders.filter(|folder| folder.is_dir()).try_for_each(|folder| files::remove_partial_files(&folder))
}

/// Removes a folder that a failed start made, if it holds nothing but the lock.
pub(super) fn abandon(folder: &Path, is_new: bool) {
    if is_new && names_in(folder).is_ok_and(|names| names == [LOCK_FILE]) {
        fs::remove_dir_all(folder).ok();
    }
}

pub(super) fn remove_derived(test: &Path) -> Result<()> {
    DERIVED.iter().try_for_each(|name| remove_file(&test.join(name)))
}
