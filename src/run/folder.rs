//! The run's folder: whose it is, and what may be removed from it.

use std::fs;
use std::path::{Path, PathBuf};

use super::identity::Identity;
use super::{estimates, unlisted};
use crate::disk::files::{self, names_in};
use crate::disk::ledger::{Ledger, has_mark};
use crate::disk::sealed::Record;
use crate::error::{AtPath, Result, refuse};
use crate::results::annotation::KEPT;
pub(super) use crate::results::summary::SUMMARY;
use crate::results::{enrichment, loci, means, tracks};

pub(super) const RECORD: &str = "run.json";
pub(super) const STORE: &str = "store";
/// Where new data wait until the run that they replace is cleared.
pub(super) const NEXT_STORE: &str = ".next-store";
pub(super) const POSTERIOR: &str = "posterior";
pub(super) const TILES: &str = "tiles";

/// Starts the name of the run's copy of the islands that its HMM uses. Their checksum ends it.
pub(super) const HMM_ISLANDS: &str = "hmm-islands.";

/// What describes a test's tables and goes when they change. A missing summary marks unfinished work.
const DERIVED: [&str; 3] = [SUMMARY, "report.html", "methwave_mqc.json"];
/// The same, but written only on request, as are the tracks.
const EXPORTS: [&str; 5] =
    ["sites.tsv.gz", "sites.tsv.gz.tbi", "sites.tsv.gz.csi", enrichment::FILES[0], enrichment::FILES[1]];
const TABLES: [&str; 7] = [
    "regions.bed",
    "regions.parquet",
    "regions.tsv",
    means::FILE,
    "sites.parquet",
    loci::FILE,
    "variances.parquet",
];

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

/// Whether a run was ever begun in the folder, whatever has become of its record.
fn is_run(folder: &Path) -> Result<bool> {
    Ok(has_mark(&folder.join(RECORD), Identity::FORMAT.as_bytes())
        || Ledger::read(folder)?.names().any(|name| name == RECORD))
}

/// The analysis that the folder holds, if any. Other files are refused unless `overwrite` is set.
pub(super) fn survey(folder: &Path, overwrite: bool) -> Result<Option<Identity>> {
    if folder.join(RECORD).exists() {
        if !is_run(folder)? {
            return Err(files::foreign(&folder.join(RECORD)));
        }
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

/// Gives a run of release 0.1 its ledgers.
pub(super) fn adopt(folder: &Path, identity: &Identity) -> Result<()> {
    all_tests(identity, None).iter().try_for_each(|test| unlisted::adopt(&folder.join(test)))
}

/// Refuses a new run that would replace or remove one of its inputs, or a file that is not ours.
pub(super) fn protect(folder: &Path, identity: &Identity, earlier: Option<&Identity>) -> Result<()> {
    let was_run = is_run(folder)?;
    if was_run {
        adopt(folder, earlier.unwrap_or(identity))?;
    }
    let super::Settings { samples, genes, import, thresholds, covariates, adjust, .. } = &identity.settings;
    let others = [&thresholds.regions, genes, &adjust.cell_types].into_iter().filter_map(Option::as_deref);
    let inputs = others.chain(import.files()).chain(covariates.files()).chain([&**samples]);
    let tests = all_tests(identity, earlier);
    protect_inputs(folder, &tests, inputs)?;
    Ledger::read(folder)?.check(estimates::files(&identity.settings))?;
    // Working files are in no ledger. Their names are ours only where a run has been.
    let was_test = |test: &String| test.is_empty() || earlier.is_none_or(|own| own.tests.contains(test));
    for test in tests.iter().filter(|test| !(was_run && was_test(test))) {
        let mut named = annotation_copies(&folder.join(test))?;
        for work in work_folders(&folder.join(test))? {
            named.extend(work_files(&work)?);
        }
        if let Some(path) = named.first() {
            return Err(files::foreign(path));
        }
    }
    protect_others(folder, &identity.tests)
}

/// Refuses an input that is among the results of these tests.
pub(super) fn protect_inputs<'a>(
    folder: &Path,
    tests: &[String],
    inputs: impl Iterator<Item = &'a Path>,
) -> Result<()> {
    let inputs: Vec<_> = inputs.filter_map(|path| path.canonicalize().ok()).collect();
    for test in tests.iter().filter_map(|test| folder.join(test).canonicalize().ok()) {
        let mut results = annotation_copies(&test)?;
        results.extend(DERIVED.iter().chain(&EXPORTS).chain(&TABLES).map(|name| test.join(name)));
        let ledger = Ledger::read(&test)?;
        results.extend(
            ledger.names().filter(|name| estimates::FILES.contains(name)).map(|name| test.join(name)),
        );
        if let Some(tracks) = tracks::folder(&test).and_then(|tracks| tracks.canonicalize().ok()) {
            results.extend(Ledger::read(&tracks)?.names().map(|name| tracks.join(name)));
        }
        if let Some(path) = results.iter().find(|result| inputs.contains(result)) {
            refuse!("the input {} would be replaced by a result; give a copy of it instead", path.display());
        }
    }
    Ok(())
}

/// Refuses before any work if a result of these tests would replace a file that is not ours.
pub(super) fn protect_others(folder: &Path, tests: &[String]) -> Result<()> {
    // With several tests, the run's own summary and report are their index.
    Ledger::read(folder)?.check(&DERIVED[..2])?;
    tests.iter().try_for_each(|test| Ledger::read(&folder.join(test))?.check(DERIVED.iter().chain(&TABLES)))
}

/// Makes the folder the run's, with a ledger for it and for each test.
pub(super) fn save_identity(folder: &Path, identity: &Identity) -> Result<()> {
    for test in all_tests(identity, None).iter().map(|test| folder.join(test)) {
        fs::create_dir_all(&test).at(&test)?;
        Ledger::adopt(&test, [""; 0])?;
    }
    identity.save(&folder.join(RECORD))?;
    Ledger::adopt(folder, [RECORD])
}

/// The genes and islands that a run keeps.
pub(super) fn annotation_copies(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_checksum = |rest: &str| rest.len() == 16 && u64::from_str_radix(rest, 16).is_ok();
    let mut names = names_in(folder)?;
    names.retain(|name| KEPT.contains(&&**name) || name.strip_prefix(HMM_ISLANDS).is_some_and(is_checksum));
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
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
        _ => false,
    });
    names.sort();
    Ok(names.into_iter().map(|name| folder.join(name)))
}

/// Removes the files of ours in a working folder, and the folder too if it holds nothing else.
pub(super) fn remove_work(folder: &Path) -> Result<()> {
    work_files(folder)?.try_for_each(|path| files::remove_file(&path))?;
    files::remove_partial_files(folder)?;
    fs::remove_dir(folder).ok();
    Ok(())
}

/// Removes the results and working files of these tests, and nothing that the user put there.
pub(super) fn clear(folder: &Path, tests: &[String]) -> Result<()> {
    for test in tests {
        let own = folder.join(test);
        remove_derived(&own)?;
        let ledger = Ledger::read(&own)?;
        ledger.remove(TABLES.iter().chain(&estimates::FILES))?;
        work_folders(&own)?.iter().try_for_each(|work| remove_work(work))?;
        if !test.is_empty() {
            files::remove_partial_files(&own)?;
            ledger.close()?;
        }
    }
    Ok(())
}

/// Removes the partial files that a killed process left in a test's folder.
pub(super) fn sweep(test: &Path) -> Result<()> {
    work_folders(test)?.iter().chain([&test.into()]).try_for_each(|own| files::remove_partial_files(own))
}

/// Removes what was made from a test's tables, the summary first.
pub(super) fn remove_derived(test: &Path) -> Result<()> {
    Ledger::read(test)?.remove(DERIVED.iter().chain(&EXPORTS))?;
    let Some(tracks) = tracks::folder(test) else { return Ok(()) };
    files::remove_partial_files(&tracks)?;
    let ledger = Ledger::read(&tracks)?;
    ledger.remove(ledger.names())?;
    ledger.close()
}
