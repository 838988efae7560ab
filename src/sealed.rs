//! Stored files whose every byte is checked before it is used.
//!
//! A data file's seal holds a checksum for each page, so a reader checks only the part that it
//! reads. Seals and manifests are JSON records, which carry a checksum of their own.

use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::{AtPath, Error, Result};
use crate::files::{self, AtomicFile};

/// The bytes under one checksum.
const PAGE: u64 = 1 << 17;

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
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), seal: Seal::load(&seal_path(path))? })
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
        if fs::metadata(path).at(path)?.len() != seal.length
            || range.end > seal.length
            || range.start > range.end
        {
            return Err(Error::damaged(path, "its length has changed"));
        }
        let start = range.start / PAGE * PAGE;
        let bytes =
            Bytes::from_owner(files::map(path, start..range.end.next_multiple_of(PAGE).min(seal.length))?);
        for (page, &expected) in
            bytes.chunks(PAGE as usize).zip(seal.pages.iter().skip((start / PAGE) as usize))
        {
            files::verify(path, page, expected)?;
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
    file: AtomicFile,
    seal: Seal,
    page: Xxh3Default,
}

impl SealedWriter {
    /// Starts the file.
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            file: AtomicFile::create(path)?,
            seal: Seal::default(),
            page: Xxh3Default::new(),
        })
    }

    /// Moves the finished file into place, and then its seal.
    pub fn commit(mut self) -> Result<()> {
        if !self.seal.length.is_multiple_of(PAGE) {
            self.seal.pages.push(self.page.digest());
        }
        self.file.commit()?;
        self.seal.save(&seal_path(&self.path))
    }
}

impl Write for SealedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = (PAGE - self.seal.length % PAGE) as usize;
        let written = self.file.write(&bytes[..bytes.len().min(room)])?;
        self.page.update(&bytes[..written]);
        self.seal.length += written as u64;
        if written == room {
            self.seal.pages.push(self.page.digest());
            self.page.reset();
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// The version of every record that this release writes.
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: &'a str,
    version: u32,
    checksum: u64,
    #[serde(borrow)]
    content: &'a RawValue,
}

/// Something stored as a versioned JSON file with a checksum.
pub trait Record: Serialize + DeserializeOwned {
    /// The name that the file gives its format.
    const FORMAT: &'static str;

    /// Writes the record atomically.
    fn save(&self, path: &Path) -> Result<()> {
        files::write_atomic(path, |file| {
            let content = serde_json::value::to_raw_value(self)?;
            let checksum = files::checksum(content.get().as_bytes());
            Ok(serde_json::to_writer(
                file,
                &Envelope { format: Self::FORMAT, version: VERSION, checksum, content: &content },
            )?)
        })
    }

    /// Reads and checks the record.
    fn load(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).at(path)?;
        let envelope: Envelope =
            serde_json::from_slice(&bytes).map_err(|error| Error::damaged(path, error))?;
        if envelope.format != Self::FORMAT {
            return Err(Error::damaged(path, format!("it is not a {} file", Self::FORMAT)));
        }
        if envelope.version != VERSION {
            return Err(Error::input(
                path,
                format!(
                    "it has format version {}, and this release reads {VERSION}; upgrade methwave",
                    envelope.version
                ),
            ));
        }
        files::verify(path, envelope.content.get().as_bytes(), envelope.checksum)?;
        serde_json::from_str(envelope.content.get()).map_err(|error| Error::damaged(path, error))
    }
}
