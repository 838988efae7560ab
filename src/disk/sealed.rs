//! Stored files whose every byte is checked before it is used.
//!
//! A data file's seal holds a checksum for each page, so a reader checks only the part that it
//! reads. Seals and manifests are JSON records, which carry a checksum of their own. That checksum
//! is seeded with the record's name and its *origin*, the checksum of what it was computed from, so an
//! intact file of another run, or under another name, fails its check too.

use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::disk::files::{self, AtomicFile};
use crate::error::{AtPath, Error, Result};

/// The bytes under one checksum.
const PAGE: u64 = 1 << 17;

/// The remedy for a run's archive and working files.
const RUN_AGAIN: &str = "repeat the `methwave run` command, which repairs it";

fn damaged(path: &Path, problem: impl ToString, remedy: &'static str) -> Error {
    Error::Damaged { path: path.into(), problem: problem.to_string(), remedy }
}

/// Treats a stored file that is not there as damage, and not as a mistyped path.
fn found<T>(read: io::Result<T>, path: &Path, remedy: &'static str) -> Result<T> {
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(damaged(path, "it is missing", remedy)),
        other => other.at(path),
    }
}

/// The origin of the part with this name.
pub fn descend(origin: u64, name: &str) -> u64 {
    files::keyed_checksum(name.as_bytes(), origin)
}

/// A file's length and the checksums of its pages.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Seal {
    length: u64,
    pages: Vec<u64>,
}

impl Record for Seal {
    const FORMAT: &'static str = "methwave-seal";
}

/// The seal lies beside its file, and is written after it.
pub fn seal_path(path: &Path) -> PathBuf {
    path.with_extension("seal")
}

/// A finished file with its seal.
#[derive(Debug)]
pub struct SealedFile {
    path: PathBuf,
    seal: Seal,
}

impl SealedFile {
    /// Reads the seal.
    pub fn open(path: &Path, origin: u64) -> Result<Self> {
        Ok(Self { path: path.into(), seal: Seal::load_under(&seal_path(path), origin)?.0 })
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its length in bytes.
    pub fn length(&self) -> u64 {
        self.seal.length
    }

    /// Maps a range of the file and checks the pages that it touches.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let Self { path, seal } = self;
        if found(fs::metadata(path), path, RUN_AGAIN)?.len() != seal.length
            || range.end > seal.length
            || range.start > range.end
        {
            return Err(damaged(path, "its length has changed", RUN_AGAIN));
        }
        let start = range.start / PAGE * PAGE;
        let bytes =
            Bytes::from_owner(files::map(path, start..range.end.next_multiple_of(PAGE).min(seal.length))?);
        for (page, &expected) in
            bytes.chunks(PAGE as usize).zip(seal.pages.iter().skip((start / PAGE) as usize))
        {
            if files::checksum(page) != expected {
                return Err(damaged(path, "its checksum does not match", RUN_AGAIN));
            }
        }
        Ok(bytes.slice((range.start - start) as usize..(range.end - start) as usize))
    }

    /// Checks the whole file, a few pages at a time.
    pub fn check(&self) -> Result<()> {
        let mut starts = (0..self.length()).step_by(32 * PAGE as usize);
        starts.try_for_each(|start| self.read(start..self.length().min(start + 32 * PAGE)).map(drop))
    }
}

/// Writes a file atomically and seals it on the way.
pub struct SealedWriter {
    path: PathBuf,
    origin: u64,
    file: AtomicFile,
    seal: Seal,
    /// Bytes that are yet to be checksummed and written.
    pending: Vec<u8>,
}

impl SealedWriter {
    /// Starts the file.
    pub fn create(path: &Path, origin: u64) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            origin,
            file: AtomicFile::create(path)?,
            seal: Seal::default(),
            pending: Vec::new(),
        })
    }

    /// Moves the finished file into place, and then its seal.
    pub fn commit(mut self) -> Result<()> {
        self.drain().at(&self.path)?;
        self.file.commit_working()?;
        self.seal.save_under(&seal_path(&self.path), self.origin).map(drop)
    }
}

impl SealedWriter {
    fn drain(&mut self) -> io::Result<()> {
        self.seal.pages.extend(self.pending.chunks(PAGE as usize).map(files::checksum));
        self.seal.length += self.pending.len() as u64;
        self.file.write_all(&self.pending)?;
        self.pending.clear();
        Ok(())
    }
}

impl Write for SealedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const BATCH: usize = 2 * PAGE as usize;
        if self.pending.len() == BATCH {
            self.drain()?;
        }
        let taken = bytes.len().min(BATCH - self.pending.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    /// Only [`Self::commit`] writes the last, partial page.
    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: &'a str,
    version: u32,
    checksum: u64,
    #[serde(borrow)]
    content: &'a RawValue,
}

fn record_checksum(path: &Path, origin: u64, content: &RawValue) -> u64 {
    descend(descend(origin, &path.file_name().unwrap_or_default().to_string_lossy()), content.get())
}

/// A record's complete file, yet to be committed, and its checksum.
fn record_file<R: Record>(record: &R, path: &Path, origin: u64) -> Result<(AtomicFile, u64)> {
    let content = serde_json::value::to_raw_value(record).map_err(io::Error::from).at(path)?;
    let (mut file, checksum) = (AtomicFile::create(path)?, record_checksum(path, origin, &content));
    let envelope = Envelope { format: R::FORMAT, version: record.version(), checksum, content: &content };
    serde_json::to_writer(&mut file, &envelope).map_err(io::Error::from).at(path)?;
    Ok((file, checksum))
}

/// Something stored as a versioned JSON file with a checksum.
pub trait Record: Serialize + DeserializeOwned {
    /// The name that the file gives its format.
    const FORMAT: &'static str;

    /// What brings back a damaged one.
    const REMEDY: &'static str = RUN_AGAIN;

    /// The latest version that is read.
    const VERSION: u32 = 1;

    /// The earliest version that can hold it.
    fn version(&self) -> u32 {
        Self::VERSION
    }

    /// Writes a record that stands alone. Much depends on it, so it reaches the disk before it appears.
    fn save(&self, path: &Path) -> Result<()> {
        let (mut file, _) = record_file(self, path, 0)?;
        file.sync()?;
        file.commit_working()
    }

    /// Reads and checks a record that stands alone.
    fn load(path: &Path) -> Result<Self> {
        Self::load_under(path, 0).map(|(record, _)| record)
    }

    /// Writes the record atomically. Returns its checksum, the origin of what is computed from it.
    fn save_under(&self, path: &Path, origin: u64) -> Result<u64> {
        let (file, checksum) = record_file(self, path, origin)?;
        file.commit_working().map(|()| checksum)
    }

    /// Reads and checks the record, and returns it with its checksum.
    fn load_under(path: &Path, origin: u64) -> Result<(Self, u64)> {
        let fault = |problem: &dyn std::fmt::Display| damaged(path, problem, Self::REMEDY);
        let bytes = found(fs::read(path), path, Self::REMEDY)?;
        let Envelope { format, version, checksum, content } =
            serde_json::from_slice(&bytes).map_err(|error| fault(&error))?;
        if format != Self::FORMAT || version == 0 {
            return Err(fault(&format!("it is not a {} file", Self::FORMAT)));
        }
        if version > Self::VERSION {
            let problem = format!(
                "it has format version {version}, and this release reads {}; upgrade methwave",
                Self::VERSION
            );
            return Err(Error::input(path, problem));
        }
        if checksum != record_checksum(path, origin, content) {
            return Err(fault(&"it has changed, or belongs to another run"));
        }
        Ok((serde_json::from_str(content.get()).map_err(|error| fault(&error))?, checksum))
    }
}
