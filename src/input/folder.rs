//! The store's folder during an import: who may write to it, and what may be removed.
//!
//! Work goes into `parts-<fingerprint of the inputs>`. The finished blocks move beside it, the
//! manifest is replaced, and only then are earlier blocks removed.

use std::fs;
use std::path::{Path, PathBuf};

use crate::disk::files::{FolderLock, names_in, occupant};
use crate::disk::sealed::Record;
use crate::error::{AtPath, Error, Result, refuse};
use crate::store::Store;
use crate::store::record::{self, BLOCKS_PREFIX, StoreRecord};

const PARTS_PREFIX: &str = "parts-";

fn is_ours(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix)
        .is_some_and(|rest| rest.len() == 16 && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn remove_folder(path: &Path) -> Result<()> {
    if path.exists() { fs::remove_dir_all(path).at(path) } else { Ok(()) }
}

/// What an import finds.
pub enum Claim {
    /// The same inputs were imported before.
    Finished(Box<Store>),
    Locked(StoreFolder),
}

pub struct StoreFolder {
    dir: PathBuf,
    /// The folder for this import's temporary files.
    pub parts: PathBuf,
    /// The fingerprint of the store that is there, if the new one must equal it.
    expected: Option<u64>,
    _lock: FolderLock,
}

impl StoreFolder {
    /// Takes `dir`, with `lock`, for the inputs whose fingerprint is `origin`.
    pub fn claim(
        dir: &Path,
        origin: u64,
        overwrite: bool,
        lock: fn(&Path) -> Result<FolderLock>,
    ) -> Result<Claim> {
        let parts = dir.join(format!("{PARTS_PREFIX}{origin:016x}"));
        // The first look leaves a folder that is not ours untouched, and reads a read-only one.
        if let Some(store) = survey(dir, &parts, origin, overwrite)? {
            // A process may have been killed just before it tidied up.
            if parts.exists()
                && let Ok(_lock) = FolderLock::exclusive(dir)
            {
                sweep(dir, &StoreRecord::read(dir)?)?;
            }
            return Ok(Claim::Finished(store.into()));
        }
        let lock = lock(dir)?;
        if let Some(store) = survey(dir, &parts, origin, overwrite)? {
            return Ok(Claim::Finished(store.into()));
        }
        fs::create_dir_all(&parts).at(&parts)?;
        let expected = StoreRecord::read(dir).ok().filter(|_| !overwrite).map(|earlier| earlier.fingerprint);
        Ok(Claim::Locked(Self { dir: dir.into(), parts, expected, _lock: lock }))
    }

    /// An empty folder for the new blocks.
    pub fn stage(&self) -> Result<PathBuf> {
        let staged = self.parts.join("blocks");
        remove_folder(&staged)?;
        crate::disk::files::remove_partial_files(&self.parts)?;
        fs::create_dir(&staged).at(&staged)?;
        Ok(staged)
    }

    /// Makes the staged blocks the store.
    pub fn commit(&self, staged: &Path, manifest: &StoreRecord) -> Result<Store> {
        if self.expected.is_some_and(|earlier| earlier != manifest.fingerprint) {
            return Err(changed(&self.dir));
        }
        let blocks = self.dir.join(manifest.folder());
        // Blocks of the same fingerprint may be there, whole or damaged. Each is replaced at once.
        fs::create_dir_all(&blocks).at(&blocks)?;
        for file in &manifest.files {
            fs::rename(staged.join(&file.name), blocks.join(&file.name)).at(&blocks)?;
        }
        manifest.save(&self.dir.join(record::FILE))?;
        sweep(&self.dir, manifest)?;
        Store::open(&self.dir)
    }

    /// Removes what this import wrote. Its own error matters more than any failure here.
    pub fn abandon(self) {
        remove_folder(&self.parts).ok();
    }
}

/// Moves the store in `from` into `dir`, in place of the one there.
pub(crate) fn move_store(from: &Path, dir: &Path) -> Result<Store> {
    let (manifest, lock) = (StoreRecord::read(from)?, FolderLock::exclusive(dir)?);
    // As after a killed import, this tells the next one that old blocks may be left.
    let parts = dir.join(format!("{PARTS_PREFIX}{:016x}", manifest.origin));
    fs::create_dir_all(&parts).at(&parts)?;
    let folder = StoreFolder { dir: dir.into(), parts, expected: None, _lock: lock };
    folder.commit(&from.join(manifest.folder()), &manifest)
}

fn changed(dir: &Path) -> Error {
    Error::Refused(format!(
        "the inputs or settings have changed since the import into {}; give --overwrite to replace it, or \
         choose another folder",
        dir.display()
    ))
}

/// Returns the store if it can be reused, and refuses a folder that may not be written to.
fn survey(dir: &Path, parts: &Path, origin: u64, overwrite: bool) -> Result<Option<Store>> {
    let (names, shown) = (names_in(dir)?, dir.display());
    let has = |prefix| names.iter().any(|name| is_ours(name, prefix));
    let has_manifest = names.iter().any(|name| name == record::FILE);
    if has_manifest && !has(BLOCKS_PREFIX) && StoreRecord::read(dir).is_err() {
        refuse!("{shown} has a {} that is not a methwave store's; choose another folder", record::FILE);
    }
    if overwrite {
        return Ok(None);
    }
    if has_manifest {
        let store = Store::open(dir)?;
        return match store.import_json() {
            _ if store.origin() == origin => Ok(Some(store)),
            Some(_) => Err(changed(dir)),
            // Release 0.1 kept too little to tell, so the import is repeated and its result compared.
            None => Ok(None),
        };
    }
    if !parts.exists() && has(PARTS_PREFIX) {
        refuse!(
            "{shown} holds an unfinished import of other inputs or settings; give --overwrite to discard it"
        );
    }
    if !parts.exists() && occupant(dir, &[])?.is_some() {
        refuse!(
            "{shown} is not empty and is not a methwave store; choose another folder, or give --overwrite"
        );
    }
    Ok(None)
}

/// Removes the blocks that `manifest` does not list, and then all parts.
fn sweep(dir: &Path, manifest: &StoreRecord) -> Result<()> {
    let mut names = names_in(dir)?;
    names.retain(|name| {
        is_ours(name, PARTS_PREFIX) || is_ours(name, BLOCKS_PREFIX) && *name != manifest.folder()
    });
    names.sort();
    names.iter().try_for_each(|name| remove_folder(&dir.join(name)))
}
