//! The output folder: whose it is, and the order in which its files appear.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Settings, Summary};
use crate::disk::files::{self, FolderLock};
use crate::disk::ledger::{Ledger, has_mark};
use crate::error::{AtPath, Result, refuse};
use crate::results::site_writer::SiteWriter;
use crate::results::summary::SUMMARY;

const COMMAND: &str = "lis";
const SITES: &str = "sites.parquet";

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
    /// Always true. Release 0.1 wrote false while it replaced `sites.parquet`.
    complete: bool,
    #[serde(flatten)]
    analysis: &'a Analysis,
    #[serde(flatten)]
    summary: &'a Summary,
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
        let (lock, was_lis) = FolderLock::claim(path, || analysis.check(path, overwrite))?;
        if was_lis && !Ledger::exists(path) {
            // Release 0.1 kept no ledger.
            Ledger::adopt(
                path,
                [SUMMARY].into_iter().chain(has_mark(&path.join(SITES), b"PAR1").then_some(SITES)),
            )?;
        }
        Ledger::read(path)?.check([SUMMARY, SITES])?;
        Ok(Self { path: path.into(), analysis, _lock: lock })
    }

    pub fn sites(&self) -> PathBuf {
        self.path.join(SITES)
    }

    /// Moves the results into place. The summary goes first and comes back last, as a run's does.
    pub fn commit(self, sites: SiteWriter, summary: &Summary) -> Result<()> {
        let contents = Contents { complete: true, analysis: &self.analysis, summary };
        let results = [sites.close()?, files::json_file(&self.path.join(SUMMARY), &contents)?];
        files::commit_all(results, || Ledger::read(&self.path)?.remove([SUMMARY]))
    }
}

impl Analysis {
    /// Refuses a folder that may not be written to, and tells whether it holds results of `lis`.
    fn check(&self, folder: &Path, overwrite: bool) -> Result<bool> {
        let earlier =
            files::read_json::<Self>(&folder.join(SUMMARY)).ok().filter(|old| old.command == COMMAND);
        let same = |(old, new): (&HashedFile, &HashedFile)| old.xxh3.is_some() && old.xxh3 == new.xxh3;
        // A kill may have left the sites without their summary.
        let own: &[&str] = if Ledger::exists(folder) { &[SITES] } else { &[] };
        let holds = match &earlier {
            None if Ledger::read(folder)?.owns(SUMMARY)? => {
                refuse!("{} holds the results of another command; choose another folder", folder.display())
            }
            _ if overwrite => return Ok(earlier.is_some()),
            None if files::occupant(folder, own)?.is_none() => return Ok(false),
            None => "files that `methwave lis` did not write",
            Some(old) if old.settings != self.settings => "results with other settings",
            Some(old) if !old.inputs.iter().zip(&self.inputs).all(same) => "results from other input",
            Some(_) => return Ok(true),
        };
        Err(files::occupied(folder, holds))
    }
}
