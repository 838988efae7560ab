//! Temporary files of 32-bit words. They have no name, so a killed process leaves none behind.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::error::{AtPath, Result};

/// Writes a [`Spill`] from start to end.
#[derive(Debug)]
pub struct SpillWriter {
    file: BufWriter<File>,
    folder: PathBuf,
    words: usize,
}

impl SpillWriter {
    /// Starts a file on the disk of `folder`.
    pub fn create(folder: &Path) -> Result<Self> {
        let file = BufWriter::with_capacity(1 << 18, tempfile::tempfile_in(folder).at(folder)?);
        Ok(Self { file, folder: folder.into(), words: 0 })
    }

    /// The number of words so far.
    pub fn words(&self) -> usize {
        self.words
    }

    /// Appends words.
    #[inline]
    pub fn write(&mut self, words: &[u32]) -> Result<()> {
        self.words += words.len();
        words.iter().try_for_each(|word| self.file.write_all(&word.to_le_bytes())).at(&self.folder)
    }

    /// Ends the writing.
    pub fn finish(self) -> Result<Spill> {
        let file = self.file.into_inner().map_err(std::io::Error::from).at(&self.folder)?;
        Ok(Spill { file: Mutex::new(file), folder: self.folder, words: self.words })
    }
}

/// Words that several threads can read.
#[derive(Debug)]
pub struct Spill {
    file: Mutex<File>,
    folder: PathBuf,
    words: usize,
}

impl Spill {
    /// The number of words.
    pub fn words(&self) -> usize {
        self.words
    }

    /// Reads the words with these indices.
    pub fn read(&self, words: Range<usize>) -> Result<Vec<u32>> {
        let mut bytes = vec![0; 4 * words.len()];
        {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(4 * words.start as u64)).at(&self.folder)?;
            file.read_exact(&mut bytes).at(&self.folder)?;
        }
        Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }
}
