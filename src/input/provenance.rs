//! What identifies an input file, and whether a sheet still names the files that a store was made of.

use std::collections::HashMap;
use std::path::{Component, Path};
use std::time::UNIX_EPOCH;

use serde::Serialize;

use super::sheet::Sheet;
use crate::disk::{files, parallel};
use crate::error::{AtPath, Error, Result};
use crate::store::{Input, Store};
use crate::text::list;

/// An input is checksummed whole up to this size, and sampled beyond it.
const CHECKED_BYTES: u64 = 1 << 20;

/// A file's identity. It stays the same when the sheet and the data move together with their times.
#[derive(Debug, Serialize)]
pub struct Stamp {
    /// From the sheet's folder.
    way: String,
    /// Its time or, if that is zero and so shows no change, the checksum of all of it.
    changed: u128,
    pub checksum: u64,
}

/// Refuses a pipe or a folder.
pub fn require_file(path: &Path) -> Result<std::fs::Metadata> {
    let problem = "it is not a regular file; save the data to one, compressed if you like";
    Some(path.metadata().at(path)?).filter(|found| found.is_file()).ok_or_else(|| Error::input(path, problem))
}

/// A checksum of a file's size and of some of its content.
fn checksum(path: &Path) -> Result<u64> {
    files::sampled_checksum(path, CHECKED_BYTES)
}

impl Stamp {
    pub fn new(path: &Path, sheet: &Sheet) -> Result<Self> {
        let changed = require_file(path)?.modified().at(path)?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let changed = if changed.is_zero() { files::checksum_file(path)?.into() } else { changed.as_nanos() };
        let way = files::way(&Path::new(".").join(sheet.folder()), path).unwrap_or_else(|| path.into());
        Ok(Self { way: way.display().to_string(), changed, checksum: checksum(path)? })
    }
}

/// A path's names, the file's first.
fn names(path: &Path) -> impl Iterator<Item = Component<'_>> {
    path.components().rev().take_while(|part| matches!(part, Component::Normal(_)))
}

/// Whether `path` is the file that was imported as `input`. Where its content cannot tell, its name must
/// fit `input` and no other input better.
fn is_same(path: &Path, input: &Input, all: &[Input]) -> Result<bool> {
    if let Some(imported) = input.checksum.filter(|_| path.is_file()) {
        return Ok(checksum(path)? == imported);
    }
    let shared =
        |input: &Input| names(path).zip(names(input.path.as_ref())).take_while(|(a, b)| a == b).count();
    let own = shared(input);
    Ok(own > 0 && (own == names(path).count() || all.iter().all(|other| shared(other) <= own)))
}

/// Refuses a sheet that gives a sample other files than those that `store` holds for it.
pub fn check_store(store: &Store, sheet: &Sheet) -> Result<()> {
    let inputs = store.inputs();
    if !sheet.has_paths() || inputs.iter().any(|input| input.format.starts_with("matrix")) {
        return Ok(());
    }
    // Release 0.1 had a file for each sample, in their order.
    let mut imported: HashMap<&String, Vec<&Input>> = HashMap::new();
    for (index, input) in inputs.iter().enumerate() {
        let sample = input.sample.as_ref().or(store.samples().get(index));
        sample.into_iter().for_each(|sample| imported.entry(sample).or_default().push(input));
    }
    let mut given = vec![Vec::new(); sheet.samples().len()];
    sheet.paths()?.into_iter().for_each(|listed| given[listed.sample].extend(listed.path));
    let differing = parallel::map(&Vec::from_iter(sheet.samples().iter().zip(given)), |(sample, paths)| {
        let mut unmatched = imported.get(sample).cloned().unwrap_or_default();
        for path in paths {
            let fits =
                unmatched.iter().map(|input| is_same(path, input, inputs)).collect::<Result<Vec<_>>>()?;
            let Some(found) = fits.iter().position(|&fits| fits) else { return Ok(Some(*sample)) };
            unmatched.remove(found);
        }
        Ok((!paths.is_empty() && !unmatched.is_empty()).then_some(*sample))
    })?;
    let differing: Vec<&String> = differing.into_iter().flatten().collect();
    if differing.is_empty() {
        return Ok(());
    }
    let problem = format!(
        "the files of {} are not those that the store in {} holds for them: they have changed, or the sheet \
         names others. Import again with --overwrite, or remove the `path` column to use the store as it is",
        list(&differing),
        store.dir().display()
    );
    Err(Error::input(sheet.path(), problem))
}
