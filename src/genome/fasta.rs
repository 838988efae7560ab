//! Reference sequences, one contig at a time.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::text::{Chunk, Chunks};

/// Reads a FASTA file, plain or compressed, from start to end.
pub struct Fasta {
    path: PathBuf,
    chunks: Chunks,
    chunk: Chunk,
    cursor: usize,
}

impl Fasta {
    /// Opens the file and checks that it starts as FASTA does.
    pub fn open(path: &Path) -> Result<Self> {
        let mut fasta =
            Self { path: path.into(), chunks: Chunks::open(path)?, chunk: Chunk::default(), cursor: 0 };
        fasta.refill()?;
        if !fasta.chunk.bytes.trim_ascii_start().starts_with(b">") {
            return Err(Error::at_line(&fasta.path, 1, "a FASTA file starts with `>` and a contig's name"));
        }
        Ok(fasta)
    }

    fn refill(&mut self) -> Result<bool> {
        if self.cursor < self.chunk.bytes.len() {
            return Ok(true);
        }
        self.cursor = 0;
        self.chunks.next(&mut self.chunk, 1 << 18)
    }

    /// Moves to the next contig and returns its name, the first word of its header.
    pub fn next_name(&mut self) -> Result<Option<String>> {
        while self.append_bases(&mut Vec::new())? {}
        let Some((b'>', rest)) = self.chunk.bytes[self.cursor..].split_first() else { return Ok(None) };
        let length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        self.cursor += length + 2;
        Ok(Some(String::from_utf8_lossy(&rest[..length]).split_whitespace().next().unwrap_or("").into()))
    }

    /// Appends the next piece of the current contig in upper case, or returns false at its end.
    pub fn append_bases(&mut self, bases: &mut Vec<u8>) -> Result<bool> {
        if !self.refill()? {
            return Ok(false);
        }
        let rest = &self.chunk.bytes[self.cursor..];
        let piece = &rest[..memchr::memchr(b'>', rest).unwrap_or(rest.len())];
        let (before, mut start) = (bases.len(), 0);
        for end in memchr::memchr_iter(b'\n', piece) {
            bases.extend_from_slice(piece[start..end].trim_ascii());
            start = end;
        }
        bases[before..].make_ascii_uppercase();
        self.cursor += piece.len();
        Ok(!piece.is_empty())
    }
}
