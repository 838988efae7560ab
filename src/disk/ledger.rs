//! Which files in a folder are ours. Nothing else is ever replaced or removed.
//!
//! A hidden ledger lists the name and checksum of each result before it appears. It only grows, so a
//! kill at any moment leaves both the old and the new file listed. A result that the user has edited
//! no longer matches, and is theirs from then on.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use super::files;
use crate::error::{AtPath, Result, refuse};

/// The ledger's name.
pub const LEDGER: &str = ".methwave-files";

/// A result is checksummed whole up to this size, and sampled beyond it.
const CHECKED_BYTES: u64 = 64 << 20;

/// The files that methwave has written to one folder.
#[derive(Debug)]
pub struct Ledger {
    folder: PathBuf,
    checksums: HashMap<String, HashSet<u64>>,
}

fn line(name: &str, content: &Path) -> Result<String> {
    // The line feed comes first, so that a line which a kill cut short spoils no other.
    Ok(format!("\n{:016x} {name}", files::sampled_checksum(content, CHECKED_BYTES)?))
}

fn append(folder: &Path, lines: &str) -> Result<()> {
    let path = folder.join(LEDGER);
    let file = File::options().append(true).create(true).open(&path);
    file.and_then(|mut file| file.write_all(lines.as_bytes())).at(&path)
}

/// Lists the file `content`, which is about to become `path`, unless someone else's file is there.
pub(super) fn enter(path: &Path, content: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if path.symlink_metadata().is_ok() {
        Ledger::read(folder)?.check_path(path, &name)?;
    }
    append(folder, &line(&name, content)?)
}

/// Whether the start of a file holds these bytes.
pub fn has_mark(path: &Path, mark: &[u8]) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut start)).is_ok()
        && memchr::memmem::find(&start, mark).is_some()
}

impl Ledger {
    /// Whether a folder has one. Those of release 0.1 have none.
    pub fn exists(folder: &Path) -> bool {
        folder.join(LEDGER).exists()
    }

    /// Lists files that are known in another way to be ours, and starts a ledger if there is none.
    pub fn adopt(folder: &Path, names: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        let lines = names.into_iter().map(|name| line(name.as_ref(), &folder.join(name.as_ref())));
        append(folder, &lines.collect::<Result<String>>()?)
    }

    /// Reads a folder's ledger, which is empty if it or the folder is missing.
    pub fn read(folder: &Path) -> Result<Self> {
        let (path, mut checksums) = (folder.join(LEDGER), HashMap::<String, HashSet<u64>>::new());
        let bytes = match fs::read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Vec::new()
            }
            other => other.at(&path)?,
        };
        for (checksum, name) in
            String::from_utf8_lossy(&bytes).lines().filter_map(|line| line.split_once(' '))
        {
            checksums.entry(name.into()).or_default().extend(u64::from_str_radix(checksum, 16));
        }
        Ok(Self { folder: folder.into(), checksums })
    }

    /// Every name that was ever listed, in no order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.checksums.keys().map(String::as_str)
    }

    /// Whether the file is there, as we wrote it.
    pub fn owns(&self, name: &str) -> Result<bool> {
        self.owns_path(&self.folder.join(name), name)
    }

    fn owns_path(&self, path: &Path, name: &str) -> Result<bool> {
        let Some(listed) = self.checksums.get(name).filter(|_| path.is_file()) else { return Ok(false) };
        Ok(listed.contains(&files::sampled_checksum(path, CHECKED_BYTES)?))
    }

    /// Refuses if writing to any of these names would lose something that is not ours.
    pub fn check(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        names
            .into_iter()
            .try_for_each(|name| self.check_path(&self.folder.join(name.as_ref()), name.as_ref()))
    }

    fn check_path(&self, path: &Path, name: &str) -> Result<()> {
        let is_vacant = path.symlink_metadata().map_or(true, |found| found.is_file() && found.len() == 0);
        if is_vacant || self.owns_path(path, name)? {
            return Ok(());
        }
        if self.checksums.contains_key(name) {
            refuse!(
                "{} has changed since methwave wrote it, so it is not replaced; move or delete it",
                path.display()
            );
        }
        Err(files::foreign(path))
    }

    /// Removes those of these files that are ours, in this order.
    pub fn remove(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        for name in names {
            if self.owns(name.as_ref())? {
                files::remove_file(&self.folder.join(name.as_ref()))?;
            }
        }
        Ok(())
    }

    /// Removes the ledger if none of its files is left, and then the folder if that empties it.
    pub fn close(self) -> Result<()> {
        if Self::exists(&self.folder) && !self.names().any(|name| self.folder.join(name).exists()) {
            files::remove_file(&self.folder.join(LEDGER))?;
            fs::remove_dir(&self.folder).ok();
        }
        Ok(())
    }
}
