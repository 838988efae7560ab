//! From a file to text: decompression, byte-order marks, and chunks of whole lines.

pub mod cells;
pub mod number;
pub mod row;
pub mod table;
pub mod words;

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{AtPath, Error, Result};

/// The longest line that is read, in bytes.
pub const LONGEST_LINE: usize = 64 << 20;

/// The empty block that ends every complete bgzip file (SAM specification, section 4.1.2).
pub(crate) const BGZF_END: &[u8; 28] =
    b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

const R_DATA: &str = "it is an R data file; load it in R, and save the betas, or the methylated and total reads, \
    with write.csv() for --matrix and --coverage";

/// How the files start that are mistaken for ours, and what to do with each.
const OTHER_FILES: [(&[&[u8]], &str); 5] = [
    (
        &[b"BAM\x01", b"CRAM\x02", b"CRAM\x03", b"@HD\tVN", b"@SQ\tSN"],
        "it holds alignments (BAM, CRAM or SAM), not methylation calls; run bismark_methylation_extractor, \
         MethylDackel extract or modkit pileup on it first",
    ),
    (
        &[b"IDAT\x03", b"IDAT\x01"],
        "it is an IDAT file of raw intensities; normalise the arrays with minfi or SeSAMe first, and give the \
         betas as --matrix",
    ),
    (&[b"X\n\0\0\0", b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n"], R_DATA),
    (&[b"\x26\xfc\x8f\x88"], "it is a bigWig file; run bigWigToBedGraph on it first"),
    (&[b"\x89HDF"], "it is an HDF5 file; save its values as text or Parquet for --matrix"),
];

/// Opens a text file that may be compressed with gzip, bgzip or zstd. A byte-order mark is removed,
/// and UTF-16 that has one becomes UTF-8. Pass errors in reading to `read_error`.
pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    let mut file = File::open(path).at(path)?;
    let mut start = Vec::new();
    Read::by_ref(&mut file).take(16).read_to_end(&mut start).at(path)?;
    if start.len() == 16 && start[..4] == BGZF_END[..4] && start[10..] == BGZF_END[10..16] {
        check_bgzf_end(path, &mut file)?;
    }
    // Too short to be compressed, which niffler takes for an error.
    let tiny = start.len() < 5;
    let mut bytes: Box<dyn Read + Send> = Box::new(Cursor::new(start).chain(file));
    if !tiny {
        let is_r_data = path
            .extension()
            .is_some_and(|own| ["rds", "rda", "rdata"].iter().any(|end| own.eq_ignore_ascii_case(end)));
        let problem =
            if is_r_data { R_DATA } else { "its compression is not gzip, bgzip or zstd; decompress it" };
        bytes = niffler::send::get_reader(bytes).map_err(|_| Error::input(path, problem))?.0;
        let mut start = Vec::new();
        bytes.by_ref().take(8).read_to_end(&mut start).map_err(|error| read_error(path, 1, error))?;
        if let Some((_, remedy)) =
            OTHER_FILES.iter().find(|(marks, _)| marks.iter().any(|mark| start.starts_with(mark)))
        {
            return Err(Error::input(path, *remedy));
        }
        bytes = Box::new(Cursor::new(start).chain(bytes));
    }
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// A bgzip file cut between two blocks is valid gzip, so only its last block shows the loss.
fn check_bgzf_end(path: &Path, file: &mut File) -> Result<()> {
    // A pipe cannot be checked.
    if file.seek(SeekFrom::End(-(BGZF_END.len() as i64))).is_ok() {
        let mut end = [0; BGZF_END.len()];
        file.read_exact(&mut end).and_then(|()| file.seek(SeekFrom::Start(16))).at(path)?;
        if &end != BGZF_END {
            return Err(Error::input(path, "it is truncated: bgzip's last block is missing; copy it again"));
        }
    }
    Ok(())
}

/// Explains a failure to read from [`open`] at about this line.
pub fn read_error(path: &Path, line: u64, source: io::Error) -> Error {
    if source.raw_os_error().is_some() {
        return Error::Io { path: path.into(), source };
    }
    let problem = format!("the compressed data is truncated or corrupt ({source}); copy the file again");
    Error::at_line(path, line, problem)
}

/// Whole lines, each ending in a line feed.
#[derive(Debug, Clone, Default)]
pub struct Chunk {
    /// The text.
    pub bytes: Vec<u8>,
    /// How many lines of the file come before it.
    pub lines_before: u64,
}

/// Cuts a text file into [`Chunk`]s, which can be parsed independently.
pub struct Chunks {
    path: PathBuf,
    reader: Box<dyn Read + Send>,
    /// The start of a line that the last chunk did not finish.
    rest: Vec<u8>,
    lines: u64,
    /// Whether lines end in a bare carriage return, as Excel for Mac writes them.
    returns_only: bool,
    /// Whether a line such as `[Controls]` ends the text.
    ends_at_section: bool,
}

impl Chunks {
    /// Opens `path` as [`open`] does.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            reader: open(path)?,
            rest: Vec::new(),
            lines: 0,
            returns_only: false,
            ends_at_section: false,
        })
    }

    /// How many lines have been handed out.
    pub fn lines(&self) -> u64 {
        self.lines
    }

    /// Refills `chunk` with about `size` bytes, and tells whether there were any.
    pub fn next(&mut self, chunk: &mut Chunk, size: usize) -> Result<bool> {
        let bytes = &mut chunk.bytes;
        // The old contents are overwritten, which saves zeroing them.
        let mut filled = self.rest.len();
        bytes.resize(bytes.len().max(filled), 0);
        bytes[..filled].copy_from_slice(&self.rest);
        self.rest.clear();
        loop {
            let (start, wanted) = (filled, filled + size);
            filled = self.fill(bytes, start, wanted)?;
            let fresh = &mut bytes[start..filled];
            if self.lines == 0 && memchr::memchr(b'\n', fresh).is_none() {
                self.returns_only |= fresh.split_last().is_some_and(|(_, most)| most.contains(&b'\r'));
            }
            if self.returns_only {
                fresh.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
            }
            if filled < wanted {
                bytes.truncate(filled);
                bytes.extend(bytes.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
                break;
            }
            if let Some(end) = memchr::memrchr(b'\n', fresh) {
                self.rest.extend_from_slice(&fresh[end + 1..]);
                bytes.truncate(start + end + 1);
                break;
            }
            if filled > LONGEST_LINE {
                let problem = "the line is longer than the limit of 64 MiB; is this a text table?";
                return Err(Error::at_line(&self.path, self.lines + 1, problem));
            }
        }
        if self.ends_at_section {
            self.cut_at_section(bytes, 0);
        }
        chunk.lines_before = self.lines;
        self.lines += count_lines(bytes);
        Ok(!bytes.is_empty())
    }

    /// Ends the text at the next section of an Illumina file, from byte `start` of the current chunk on.
    fn cut_at_section(&mut self, bytes: &mut Vec<u8>, start: usize) {
        self.ends_at_section = true;
        let line_of = |bracket: usize| {
            let begin = bracket - usize::from(bytes[..bracket].ends_with(b"\""));
            let cell = bytes[bracket..].split(|byte| b"\t,;\"\r\n".contains(byte)).next()?;
            ((begin == 0 || bytes[begin - 1] == b'\n') && table::is_section(cell)).then_some(begin)
        };
        if let Some(end) = memchr::memchr_iter(b'[', &bytes[start..]).find_map(|found| line_of(start + found))
        {
            bytes.truncate(end);
            (self.reader, self.rest) = (Box::new(io::empty()), Vec::new());
        }
    }

    fn fill(&mut self, bytes: &mut Vec<u8>, mut filled: usize, wanted: usize) -> Result<usize> {
        while filled < wanted {
            if filled == bytes.len() {
                bytes.resize(wanted.min(filled + (1 << 18)), 0);
            }
            let end = wanted.min(bytes.len());
            match self.reader.read(&mut bytes[filled..end]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    return Err(read_error(
                        &self.path,
                        self.lines + count_lines(&bytes[..filled]) + 1,
                        error,
                    ));
                }
            }
        }
        Ok(filled)
    }
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// Text from a user's file as a message shows it: quoted, short and without control characters.
pub fn quote(text: &str) -> String {
    let shown: String = text.chars().take(60).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(60).is_some() { "…" } else { "" })
}

/// The first few of many names, for a message.
pub fn list<S: AsRef<str>>(names: &[S]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<String> = names.iter().take(SHOWN).map(|name| quote(name.as_ref())).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
