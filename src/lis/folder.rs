//! The output folder: whose it is, and the order in which its files appear.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Settings, Summary};
use crate::disk::files::{self, FolderLock};
use crate::error::{AtPath, Result};
use crate::results::site_writer::SiteWriter;

const COMMAND: &str = "lis";
const SUMMARY: &str = "summary.json";

/// An input file. A pipe cannot be read twice, so it has no checksum and never counts as unchanged.
#[derive(Debug, Serialize, Deserialize)]
struct HashedFile {
    path: String,
    xxh3: Option<String>,
}

impl HashedFile {
    fn new(path: &Path) -> Result<Self> {
        let checksum =
            fs::metadata(path).at(path)?.is_file().then(|| files::checksum_file(path)).transpose()?;
        let xxh3 = checksum.map(|checksum| format!("{checksum:016x}"));
        Ok(Self { path: path.display().to_string(), xxh3 })
    }
}

/// The part of `summary.json` that says which analysis a folder holds.
#[derive(Debug, Serialize, Deserialize)]
struct Analysis {
    command: String,
    version: String,
    settings: Settings,
    inputs: Vec<HashedFile>,
}

#[derive(Serialize)]
struct Contents<'a> {
    /// False while `sites.parquet` is being replaced.
    complete: bool,
    #[serde(flatten)]
    analysis: &'a Analysis,
    #[serde(flatten)]
    summary: Option<&'a Summary>,
}

/// A locked folder that may be written to.
pub struct Folder {
    path: PathBuf,
    analysis: Analysis,
    _lock: FolderLock,
}

impl Folder {
    /// Locks `path` if it is new or empty, holds this same analysis, or may be overwritten.
    pub fn claim(path: &Path, table: &Path, settings: &Settings, overwrite: bool) -> Result<Self> {
        let references = [&settings.manifest, &settings.fasta].into_iter().filter_map(Option::as_deref);
        let inputs =
            [table].into_iter().chain(references).chain(settings.covariates.files()).map(HashedFile::new);
        let analysis = Analysis {
            command: COMMAND.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            settings: Settings { hmm: settings.model(), ..settings.clone() },
            inputs: inputs.collect::<Result<_>>()?,
        };
        let (lock, ()) = FolderLock::claim(path, || if overwrite { Ok(()) } else { analysis.check(path) })?;
        Ok(Self { path: path.into(), analysis, _lock: lock })
    }

    pub fn sites(&self) -> PathBuf {
        self.path.join("sites.parquet")
    }

    /// Moves the results into place. A kill in between leaves a folder that is still known as ours.
    pub fn commit(self, sites: SiteWriter, summary: &Summary) -> Result<()> {
        let write = |summary: Option<&Summary>| {
            let contents = Contents { complete: summary.is_some(), analysis: &self.analysis, summary };
            files::write_json(&self.path.join(SUMMARY), &contents)
        };
        let mut sites = sites.close()?;
        sites.sync()?;
        write(None)?;
        sites.commit()?;
        write(Some(summary))
    }
}

impl Analysis {
    fn check(&self, folder: &Path) -> Result<()> {
        if files::occupant(folder, &[])?.is_none() {
            return Ok(());
        }
        let same = |(old, new): (&HashedFile, &HashedFile)| old.xxh3.is_some() && old.xxh3 == new.xxh3;
        let holds =
            match files::read_json::<Self>(&folder.join(SUMMARY)).ok().filter(|old| old.command == COMMAND) {
                None => "files that `methwave lis` did not write",
                Some(old) if old.settings != self.settings => "results with other settings",
                Some(old) if !old.inputs.iter().zip(&self.inputs).all(same) => "results from other input",
                Some(_) => return Ok(()),
            };
        Err(files::occupied(folder, holds))
    }
}
