//! From the files that analysts have to a [`Store`].
//!
//! Each file is parsed into a *part* of sorted runs (`sample`, `matrix`, `part`). The genome is then cut
//! into *partitions* that fit in memory (`sort`), and each is joined across samples and written as
//! blocks (`merge`). Memory follows the partition.

mod call;
mod context;
pub(crate) mod covariates;
mod detect;
mod files;
mod folder;
mod layout;
pub(crate) mod loci;
mod matrix;
mod merge;
pub(crate) mod panel;
mod part;
mod provenance;
mod sample;
mod scale;
mod settings;
pub(crate) mod sheet;
mod sort;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::disk::files::FolderLock;
use crate::error::{Error, Result, refuse};
use crate::progress::{Progress, Warning};
pub use crate::store::{Block, Contig, Input, Kind, Store};
use crate::text::list;
use files::StudyFiles;
pub(crate) use folder::move_store;
use folder::{Claim, StoreFolder};
use merge::Filter;
pub(crate) use provenance::{check_store, require_file};
pub use settings::{Context, Field, Format, ImportSettings, Modification, Values};
pub use sheet::{Selection, Sheet};

/// Each thread of an import needs some 20 MB, and more than these would only wait for the disk.
const MOST_THREADS: usize = 16;

/// Intervals from BED files.
pub mod bed {
    pub use crate::genome::bed::{Interval, read};
}

/// Imports the samples of `sheet` into a store in `dir`.
///
/// A finished store of the same inputs and settings is reused, and an unfinished one is resumed.
/// Anything else in `dir` is refused unless `overwrite` is set, which always imports afresh and
/// removes an earlier store once the new one is complete. Bad input leaves nothing behind.
pub fn import(
    sheet: &Sheet,
    settings: &ImportSettings,
    dir: &Path,
    overwrite: bool,
    progress: &dyn Progress,
) -> Result<Store> {
    import_for((sheet, sheet.samples()), settings, dir, overwrite, progress)
}

/// As [`import`], with only the warnings that concern the `analysed` samples.
pub(crate) fn import_for(
    (sheet, analysed): (&Sheet, &[String]),
    settings: &ImportSettings,
    dir: &Path,
    overwrite: bool,
    progress: &dyn Progress,
) -> Result<Store> {
    let (study, filter) = (StudyFiles::inspect(sheet, settings)?, Filter::new(settings)?);
    let origin = study.fingerprint(&filter)?;
    let claim = StoreFolder::claim(dir, origin, overwrite, FolderLock::exclusive)?;
    sheet.tell_skipped(progress);
    study.notes().iter().for_each(|note| progress.note(note));
    let store = match claim {
        Claim::Finished(store) => {
            progress.note(&format!("Reusing the store in {}", dir.display()));
            *store
        }
        Claim::Locked(folder) => {
            let built = folder.stage().and_then(|staged| {
                study.parse(&folder.parts, |_| true, progress)?;
                let mut manifest = merge::merge(&study, &filter, &folder.parts, &staged, progress)?;
                (manifest.origin, manifest.import) = (origin, Some(settings.to_json()));
                folder.commit(&staged, &manifest)
            });
            // After a full disk or the like, the same command can go on from the finished parts.
            if built.as_ref().is_err_and(|error| !matches!(error, Error::Io { .. })) {
                folder.abandon();
            }
            built?
        }
    };
    store.notes().iter().for_each(|note| progress.note(note));
    store.warnings_about(analysed).for_each(|warning| progress.warn(warning));
    Ok(store)
}

/// Every file that an import would read, whether or not it exists yet.
pub fn list_files(sheet: &Sheet, settings: &ImportSettings) -> Result<Vec<PathBuf>> {
    let listed = if settings.matrix.is_some() { Vec::new() } else { sheet.paths()? };
    let named = [sheet.path()].into_iter().chain(settings.files()).map(PathBuf::from);
    Ok(named.chain(listed.into_iter().filter_map(|listed| listed.path)).collect())
}

impl Store {
    /// The import's warnings that concern an analysis of these samples. One about a pair needs both.
    pub(crate) fn warnings_about(&self, samples: &[String]) -> impl Iterator<Item = &Warning> {
        let samples: HashSet<_> = samples.iter().collect();
        self.warnings().iter().filter(move |warning| {
            let needed = if [merge::COPIES, merge::SHARED_READS].contains(&&*warning.kind) { 2 } else { 1 };
            warning.samples.iter().filter(|name| samples.contains(name)).count()
                >= warning.samples.len().min(needed)
        })
    }

    /// Refuses an analysis of these samples if two of them are copies.
    pub(crate) fn refuse_copies(&self, samples: &[String]) -> Result<()> {
        let used = self.warnings_about(samples).filter(|warning| warning.kind == merge::COPIES);
        let pairs = Vec::from_iter(used.map(|warning| warning.samples.join(" = ")));
        if pairs.is_empty() {
            return Ok(());
        }
        refuse!(
            "these samples have the same data, or nearly, and so would pass for replicates without noise: {}. \
             Correct the sheet, or keep one of each pair",
            list(&pairs)
        )
    }

    /// The options that it was imported with. A store of release 0.1 does not keep them.
    pub fn import_settings(&self) -> Option<ImportSettings> {
        serde_json::from_value(self.import_json()?.clone()).ok()
    }
}

/// One of several jobs that share the files or the tiles, written `I/N` with I from 1 to N.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// The one job that does everything.
    pub const ALL: Self = Self { index: 1, count: 1 };

    /// Whether the `unit`th file or tile is this job's.
    pub fn holds(self, unit: usize) -> bool {
        unit % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write I/N with I from 1 to N, such as 2/8"),
        }
    }
}

/// Parses every Nth file, beside other jobs that do the same. [`import`] then parses whatever is
/// left and merges, to the very store that it would have made alone. A matrix is one file, and so
/// falls to the first shard.
pub fn import_shard(
    sheet: &Sheet,
    settings: &ImportSettings,
    dir: &Path,
    overwrite: bool,
    shard: Shard,
    progress: &dyn Progress,
) -> Result<()> {
    let study = StudyFiles::inspect(sheet, settings)?;
    match StoreFolder::claim(dir, study.fingerprint(&Filter::new(settings)?)?, overwrite, FolderLock::shared)?
    {
        Claim::Finished(_) => Ok(()),
        Claim::Locked(folder) => study.parse(&folder.parts, |file| shard.holds(file), progress),
    }
}
