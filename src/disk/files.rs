//! Files that survive a kill: atomic writes, checksums, folder locks and memory maps.

use std::fs::{self, File, TryLockError};
use std::hash::Hasher;
use std::io::{self, BufRead, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_64;

use super::ledger;
use crate::error::{AtPath, Error, Result, refuse};

/// Ends the name of a file that is still being written.
pub const PARTIAL_SUFFIX: &str = ".partial";

/// The random letters and digits between such a name's first dot and its suffix.
const PARTIAL_LETTERS: usize = 6;

/// The name of the lock file in a folder that a process is writing to.
pub const LOCK_FILE: &str = ".lock";

/// A file that appears under its name only when [`AtomicFile::commit`] succeeds.
#[derive(Debug)]
pub struct AtomicFile {
    writer: BufWriter<File>,
    partial: tempfile::TempPath,
    path: PathBuf,
}

impl AtomicFile {
    /// Starts a file beside `path`. Dropping it uncommitted removes it.
    pub fn create(path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let (file, partial) = tempfile::Builder::new()
            .prefix(".")
            .rand_bytes(PARTIAL_LETTERS)
            .suffix(PARTIAL_SUFFIX)
            .make_in(folder, |name| File::create_new(name))
            .at(path)?
            .into_parts();
        Ok(Self { writer: BufWriter::with_capacity(1 << 16, file), partial, path: path.into() })
    }

    /// Waits until the disk has every byte. A network file system may report a full disk only now, so
    /// a file without a checksum needs this before it replaces another.
    pub fn sync(&mut self) -> Result<()> {
        self.writer.flush().and_then(|()| self.writer.get_ref().sync_data()).at(&self.path)
    }

    /// Moves a finished result into place, unless that would replace a file that is not in the
    /// folder's [`ledger`].
    pub fn commit(self) -> Result<()> {
        commit_all([self], || Ok(()))
    }

    /// Moves a working file into place. It lies in a folder of ours, and has a checksum of its own.
    pub fn commit_working(mut self) -> Result<()> {
        self.writer.into_inner().map_err(io::Error::from).at(&self.path)?;
        // Unlike `persist`, this also replaces a file that Windows has open.
        fs::rename(&self.partial, &self.path).at(&self.path)?;
        self.partial.disable_cleanup(true);
        Ok(())
    }
}

/// Commits results that belong together, in their order. Only when all of them are on the disk and none
/// is refused does `remove_earlier` clear the way.
pub fn commit_all(
    results: impl IntoIterator<Item = AtomicFile>,
    remove_earlier: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut results: Vec<_> = results.into_iter().collect();
    results.iter_mut().try_for_each(AtomicFile::sync)?;
    results.iter().try_for_each(|result| ledger::enter(&result.path, &result.partial))?;
    remove_earlier()?;
    results.into_iter().try_for_each(AtomicFile::commit_working)
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, place: io::SeekFrom) -> io::Result<u64> {
        self.writer.seek(place)
    }
}

/// Writes a whole result atomically.
pub fn write_atomic(path: &Path, fill: impl FnOnce(&mut AtomicFile) -> io::Result<()>) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    fill(&mut file).at(path)?;
    file.commit()
}

/// A complete file of `value` as indented JSON, yet to be committed.
pub fn json_file(path: &Path, value: &impl Serialize) -> Result<AtomicFile> {
    let mut file = AtomicFile::create(path)?;
    serde_json::to_writer_pretty(&mut file, value).map_err(io::Error::from).at(path)?;
    file.write_all(b"\n").and_then(|()| file.flush()).at(path)?;
    Ok(file)
}

/// Writes `value` as indented JSON, atomically.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    json_file(path, value)?.commit()
}

/// Reads JSON that [`write_json`] wrote.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).at(path)?).map_err(|error| Error::damaged(path, error))
}

/// The XXH3-64 checksum that guards every stored file.
pub fn checksum(bytes: &[u8]) -> u64 {
    keyed_checksum(bytes, 0)
}

/// XXH3-64 with a seed.
pub fn keyed_checksum(bytes: &[u8], seed: u64) -> u64 {
    XxHash3_64::oneshot_with_seed(seed, bytes)
}

/// The [`checksum`] of a whole file.
pub fn checksum_file(path: &Path) -> Result<u64> {
    let (mut file, mut hash) =
        (io::BufReader::with_capacity(1 << 18, File::open(path).at(path)?), XxHash3_64::new());
    while let bytes @ [_, ..] = file.fill_buf().at(path)? {
        hash.write(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hash.finish())
}

/// A checksum of a file's length and of up to `most` of its bytes, from start to end in even steps.
pub fn sampled_checksum(path: &Path, most: u64) -> Result<u64> {
    const PIECE: u64 = 1 << 16;
    let mut file = File::open(path).at(path)?;
    let length = file.metadata().at(path)?.len();
    let (pieces, mut sum) = (length.min(most).div_ceil(PIECE), length);
    let mut bytes = vec![0; length.min(PIECE) as usize];
    for piece in 0..pieces {
        let start = (length - bytes.len() as u64) * piece / (pieces - 1).max(1);
        file.seek(io::SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes)).at(path)?;
        sum = keyed_checksum(&bytes, sum);
    }
    Ok(sum)
}

/// The relative path from a folder to a file or folder, if both exist.
pub fn way(from: &Path, to: &Path) -> Option<PathBuf> {
    let (from, to) = (from.canonicalize().ok()?, to.canonicalize().ok()?);
    let (steps, rest) = from
        .ancestors()
        .enumerate()
        .find_map(|(steps, above)| Some((steps, to.strip_prefix(above).ok()?)))?;
    Some(std::iter::repeat_n(Path::new(".."), steps).chain([rest]).collect())
}

/// Replaces the path of a pipe with that of a copy, which can be read again while the result is held.
pub fn spool(path: &mut PathBuf) -> Result<Option<tempfile::TempDir>> {
    if path.metadata().map_or(true, |found| found.is_file() || found.is_dir()) {
        return Ok(None);
    }
    let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
    let copy = folder.path().join(path.file_name().unwrap_or("piped".as_ref()));
    io::copy(&mut File::open(&path).at(path)?, &mut File::create(&copy).at(&copy)?).at(&copy)?;
    *path = copy;
    Ok(Some(folder))
}

/// Removes a file, if it is there.
pub fn remove_file(path: &Path) -> Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
        .at(path)
}

/// The names in a folder; none if it does not exist.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    fs::read_dir(folder)
        .at(folder)?
        .map(|entry| Ok(entry.at(folder)?.file_name().to_string_lossy().into()))
        .collect()
}

/// Whether a name is that of an unfinished [`AtomicFile`].
pub fn is_partial(name: &str) -> bool {
    let letters = name.strip_prefix('.').and_then(|name| name.strip_suffix(PARTIAL_SUFFIX));
    letters.is_some_and(|letters| letters.len() == PARTIAL_LETTERS)
}

/// The first name that makes a folder someone else's: any but the `own` ones and hidden ones, such as
/// locks, unfinished files, and what file managers and workflow engines leave.
pub fn occupant(folder: &Path, own: &[&str]) -> Result<Option<String>> {
    Ok(names_in(folder)?.into_iter().filter(|name| !name.starts_with('.') && !own.contains(&&**name)).min())
}

/// The refusal of a folder that `holds` something else.
pub fn occupied(folder: &Path, holds: &str) -> Error {
    Error::Refused(format!("{} holds {holds}; choose another folder, or add --overwrite", folder.display()))
}

/// The refusal to replace someone else's file.
pub fn foreign(path: &Path) -> Error {
    Error::Refused(format!(
        "{} was not written by methwave, so it is not replaced; move it, or choose another place for the output",
        path.display()
    ))
}

/// Fails unless `bytes`, read from `path`, have the `expected` checksum.
pub fn verify(path: &Path, bytes: &[u8], expected: u64) -> Result<()> {
    if checksum(bytes) == expected {
        Ok(())
    } else {
        Err(Error::damaged(path, "its checksum does not match"))
    }
}

/// Maps a range of bytes of a stored file. Dropping the map releases its pages.
#[allow(unsafe_code)]
pub fn map(path: &Path, range: Range<u64>) -> Result<Mmap> {
    let file = File::open(path).at(path)?;
    if range.start > range.end || range.end > file.metadata().at(path)?.len() {
        return Err(Error::damaged(path, "it is shorter than its manifest says"));
    }
    let length = (range.end - range.start) as usize;
    // SAFETY: stored files appear by rename and are never written in place, so the mapped bytes do
    // not change, and the range was just checked to lie within the file.
    unsafe { MmapOptions::new().offset(range.start).len(length).map(&file) }.at(path)
}

/// Keeps other processes from writing to a folder. The system releases it when the process ends.
#[derive(Debug)]
pub struct FolderLock {
    file: Option<File>,
    /// The folder, if it was made for an exclusive lock. It goes again if nothing was put in it.
    made: Option<PathBuf>,
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        if let Some(folder) = &self.made
            && names_in(folder).is_ok_and(|names| names == [LOCK_FILE])
        {
            fs::remove_file(folder.join(LOCK_FILE)).and_then(|()| fs::remove_dir(folder)).ok();
        }
        // Closing is not enough while a child process that is being started shares the file.
        self.file.as_ref().map(File::unlock);
    }
}

impl FolderLock {
    /// Creates and locks `folder`, then removes the partial files of a killed process.
    pub fn exclusive(folder: &Path) -> Result<Self> {
        let made = (!folder.exists()).then(|| folder.into());
        let mut lock = Self::take(folder, File::try_lock)?;
        lock.made = made;
        remove_partial_files(folder)?;
        Ok(lock)
    }

    /// Locks `folder` exclusively if `survey` accepts it. The first look keeps a lock file out of a
    /// foreign folder, and the second, whose findings are returned, closes the race.
    pub fn claim<T>(folder: &Path, survey: impl Fn() -> Result<T>) -> Result<(Self, T)> {
        survey()?;
        Ok((Self::exclusive(folder)?, survey()?))
    }

    /// Locks `folder` for one of several jobs that read it or write different files. One that may not
    /// write there goes without a lock, and has the checksums to tell it of any change.
    pub fn shared(folder: &Path) -> Result<Self> {
        use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
        match Self::take(folder, File::try_lock_shared) {
            Err(Error::Io { source, .. })
                if matches!(source.kind(), PermissionDenied | ReadOnlyFilesystem) =>
            {
                Ok(Self { file: None, made: None })
            }
            other => other,
        }
    }

    fn take(folder: &Path, lock: fn(&File) -> Result<(), TryLockError>) -> Result<Self> {
        fs::create_dir_all(folder).at(folder)?;
        let path = folder.join(LOCK_FILE);
        let file = File::options().read(true).append(true).create(true).open(&path).at(folder)?;
        match lock(&file) {
            Ok(()) => Ok(Self { file: Some(file), made: None }),
            Err(TryLockError::WouldBlock) => refuse!(
                "another methwave process is working in {}; wait for it or choose another folder",
                folder.display()
            ),
            // Some cluster file systems are mounted without locks. The checksums still keep runs apart.
            Err(TryLockError::Error(error)) if lacks_locks(&error) => {
                Ok(Self { file: Some(file), made: None })
            }
            Err(TryLockError::Error(error)) => Err(error).at(&path),
        }
    }
}

/// Whether the file system has no locks, or NFS no lock manager.
fn lacks_locks(error: &io::Error) -> bool {
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::ENOLCK) {
        return true;
    }
    error.kind() == io::ErrorKind::Unsupported
}

/// Removes the unfinished files directly in `folder`.
pub fn remove_partial_files(folder: &Path) -> Result<()> {
    let partial = names_in(folder)?.into_iter().filter(|name| is_partial(name));
    partial.map(|name| folder.join(name)).try_for_each(|path| fs::remove_file(&path).at(&path))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn work_goes_on_without_a_lock_manager_but_not_after_other_faults() {
        fn failing<const CODE: i32>(_: &File) -> Result<(), TryLockError> {
            Err(TryLockError::Error(io::Error::from_raw_os_error(CODE)))
        }
        let folder = tempfile::tempdir().unwrap();
        assert!(FolderLock::take(folder.path(), failing::<{ libc::ENOLCK }>).is_ok());
        assert!(FolderLock::take(folder.path(), failing::<{ libc::EIO }>).is_err());
    }
}
