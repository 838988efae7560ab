//! The run's folder: whose it is, and what may be removed from it.

use std::fs;
use std::path::{Path, PathBuf};

use super::identity::Identity;
use crate::disk::files::{self, LOCK_FILE, names_in};
use crate::disk::sealed::Record;
use crate::error::{AtPath, Result, refuse};
pub(super) use crate::results::summary::SUMMARY;
use crate::results::tracks;

pub(super) const RECORD: &str = "run.json";
pub(super) const STORE: &str = "store";
/// Where new data wait until the run that they replace is cleared.
pub(super) const NEXT_STORE: &str = ".next-store";
pub(super) const POSTERIOR: &str = "posterior";
pub(super) const TILES: &str = "tiles";

/// What describes a test's tables and goes when they change. A missing summary marks unfinished work.
const DERIVED: [&str; 6] =
    [SUMMARY, "report.html", "methwave_mqc.json", "sites.tsv.gz", "sites.tsv.gz.tbi", "sites.tsv.gz.csi"];
const TABLES: [&str; 5] =
    ["regions.bed", "regions.parquet", "regions.tsv", "sites.parquet", "variances.parquet"];

/// The run's folder and identity, given it or the subfolder of one of its tests, and then that test.
pub(super) fn find(folder: &Path) -> Result<(PathBuf, Identity, Option<usize>)> {
    if folder.join(RECORD).exists() {
        return Ok((folder.into(), Identity::load(&folder.join(RECORD))?, None));
    }
    let (parent, own) = (folder.join(".."), folder.canonicalize().at(folder)?);
    if parent.join(RECORD).exists() {
        let identity = Identity::load(&parent.join(RECORD))?;
        let is_this = |test: &String| parent.join(test).canonicalize().is_ok_and(|path| path == own);
        if let Some(test) = identity.tests.iter().position(is_this) {
            return Ok((parent, identity, Some(test)));
        }
    }
    refuse!(
        "{} is not the folder of a run: it has no {RECORD}. Give the --out of `methwave run`, or repeat that \
         command if it was stopped early",
        folder.display()
    )
}

/// The folder of a run's one test, or the folder itself if it is a test's.
pub fn test_folder(folder: &Path) -> Result<PathBuf> {
    if !folder.join(POSTERIOR).join("manifest.json").exists()
        && let (_, identity, None) = find(folder)?
        && identity.tests.len() > 1
    {
        refuse!(
            "{} holds several tests; name one of its subfolders: {}",
            folder.display(),
            identity.tests.join(", ")
        );
    }
    Ok(folder.into())
}

/// The analysis that the folder holds, if any. Other files are refused unless `overwrite` is set.
pub(super) fn survey(folder: &Path, overwrite: bool) -> Result<Option<Identity>> {
    if folder.join(RECORD).exists() {
        let loaded = Identity::load(&folder.join(RECORD));
        return if overwrite { Ok(loaded.ok()) } else { loaded.map(Some) };
    }
    match files::occupant(folder, &[STORE])? {
        Some(name) if !overwrite => {
            Err(files::occupied(folder, &format!("files that are not a run's, such as {name}")))
        }
        _ => Ok(None),
    }
}

/// The run's own folder, and then the subfolders of its tests and of an earlier run's.
pub(super) fn all_tests(identity: &Identity, earlier: Option<&Identity>) -> Vec<String> {
    let mut tests: Vec<_> = earlier.into_iter().chain([identity]).flat_map(|own| own.tests.clone()).collect();
    tests.push(String::new());
    tests.sort();
    tests.dedup();
    tests
}

/// Refuses an input that lies where a result will go.
pub(super) fn protect_inputs(folder: &Path, identity: &Identity, earlier: Option<&Identity>) -> Result<()> {
    let super::Settings { samples, genes, import, thresholds, covariates, .. } = &identity.settings;
    let optional =
        [&import.matrix, &import.manifest, &import.include, &import.exclude, &thresholds.regions, genes];
    let inputs =
        optional.into_iter().filter_map(Option::as_deref).chain(covariates.files()).chain([&**samples]);
    let (inputs, tests): (Vec<_>, _) =
        (inputs.filter_map(|path| path.canonicalize().ok()).collect(), all_tests(identity, earlier));
    let mut results = tests.iter().filter_map(|test| folder.join(test).canonicalize().ok()).flat_map(results);
    match results.find(|result| inputs.contains(result)) {
        Some(path) => {
            refuse!(
                "the input {} would be replaced by a result; rename it, or choose another --out",
                path.display()
            )
        }
        None => Ok(()),
    }
}

/// The results in a test's folder, the summary first.
fn results(test: PathBuf) -> impl Iterator<Item = PathBuf> {
    DERIVED.iter().chain(&TABLES).map(move |name| test.join(name))
}

pub(super) fn remove_file(path: &Path) -> Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == std::io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
        .at(path)
}

/// The folders of a test's scans.
pub(super) fn scans(test: &Path) -> Result<impl Iterator<Item = PathBuf> + use<>> {
    let tiles = test.join(TILES);
    let names = names_in(&tiles)?.into_iter().filter(|name| name.starts_with("scan-"));
    Ok(names.map(move |name| tiles.join(name)).filter(|path| path.is_dir()))
}

/// The folders of a test's archive and working files, each before the one that holds it.
pub(super) fn work_folders(test: &Path) -> Result<Vec<PathBuf>> {
    Ok([test.join(POSTERIOR)].into_iter().chain(scans(test)?).chain([test.join(TILES)]).collect())
}

/// The files of ours in one of those folders, the records before the tiles.
pub(super) fn work_files(folder: &Path) -> Result<impl Iterator<Item = PathBuf>> {
    let is_tile = |stem: &str| {
        stem.strip_prefix("tile-").is_some_and(|number| number.len() >= 6 && number.parse::<u32>().is_ok())
    };
    let mut names = names_in(folder)?;
    names.retain(|name| match name.split_once('.') {
        Some(("plan" | "manifest" | "given", "json") | ("kept", "arrows" | "seal")) => true,
        Some((stem, "arrows" | "parquet" | "seal")) => is_tile(stem),
        _ => files::is_partial(name),
    });
    names.sort();
    Ok(names.into_iter().map(|name| folder.join(name)))
}

/// Removes the files of ours in a working folder, and the folder too if it holds nothing else.
pub(super) fn remove_work(folder: &Path) -> Result<()> {
    work_files(folder)?.try_for_each(|path| remove_file(&path))?;
    fs::remove_dir(folder).ok();
    Ok(())
}

/// Removes the results and working files of these tests, and nothing that the user put there.
pub(super) fn clear(folder: &Path, tests: &[String]) -> Result<()> {
    for test in tests {
        let own = folder.join(test);
        results(own.clone()).try_for_each(|path| remove_file(&path))?;
        tracks::remove(&own)?;
        work_folders(&own)?.iter().try_for_each(|work| remove_work(work))?;
        if !test.is_empty() {
            files::remove_partial_files(&own)?;
            fs::remove_dir(own).ok();
        }
    }
    Ok(())
}

/// Removes the partial files that a killed process left in a test's folder.
pub(super) fn sweep(test: &Path) -> Result<()> {
    work_folders(test)?.iter().chain([&test.into()]).try_for_each(|own| files::remove_partial_files(own))
}

/// Removes data that replaced nothing, and a folder that a failed start made for its lock alone.
pub(super) fn tidy(folder: &Path, is_new: bool) {
    fs::remove_dir_all(folder.join(NEXT_STORE)).ok();
    if is_new && names_in(folder).is_ok_and(|names| names == [LOCK_FILE]) {
        fs::remove_dir_all(folder).ok();
    }
}

pub(super) fn remove_derived(test: &Path) -> Result<()> {
    DERIVED.iter().try_for_each(|name| remove_file(&test.join(name)))?;
    tracks::remove(test)
}
