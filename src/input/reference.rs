//! The strand and context of any cytosine, from a copy of the genome on disk at two bits a base.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use tempfile::NamedTempFile;

use super::settings::Context;
use crate::error::{AtPath, Error, Result};
use crate::genome::contig::canonical;
use crate::genome::fasta::Fasta;
use crate::text::quote;

const A_OR_T: u8 = 0;
const C: u8 = 1;
const G: u8 = 2;
const UNKNOWN: u8 = 3;

/// Bytes read at a time.
const PAGE: u64 = 4096;

pub struct Reference {
    file: NamedTempFile,
    /// Where each contig's bases lie among those of the file.
    contigs: HashMap<String, Range<u64>>,
}

impl Reference {
    /// Packs `fasta` into a temporary file in `folder`.
    pub fn pack(fasta: &Path, folder: &Path) -> Result<Self> {
        let mut reader = Fasta::open(fasta)?;
        let (mut file, mut contigs) = (NamedTempFile::new_in(folder).at(folder)?, HashMap::new());
        let (mut bases, mut written) = (Vec::new(), 0);
        let mut write = |bases: &mut Vec<u8>| {
            let code = |base: u8| match base {
                b'A' | b'T' => A_OR_T,
                b'C' => C,
                b'G' => G,
                _ => UNKNOWN,
            };
            let codes: [u8; 256] = std::array::from_fn(|base| code(base as u8));
            let pack =
                |four: &[u8; 4]| four.iter().rfold(0, |byte, &base| byte << 2 | codes[usize::from(base)]);
            let packed: Vec<u8> = bases.as_chunks().0.iter().map(pack).collect();
            bases.drain(..4 * packed.len());
            file.write_all(&packed).at(folder).map(|()| 4 * packed.len() as u64)
        };
        while let Some(name) = reader.next_name()? {
            let start = written + bases.len() as u64;
            while reader.append_bases(&mut bases)? {
                if bases.len() >= 1 << 18 {
                    written += write(&mut bases)?;
                }
            }
            if contigs.insert(canonical(&name).to_owned(), start..written + bases.len() as u64).is_some() {
                return Err(Error::input(fasta, format!("contig {} appears twice; keep one", quote(&name))));
            }
        }
        // Fills the last page.
        bases.resize(bases.len() + 4 * PAGE as usize + 4, b'N');
        write(&mut bases)?;
        Ok(Self { file, contigs })
    }

    pub fn cursor(&self) -> Result<Cursor<'_>> {
        let file = self.file.reopen().at(self.file.path())?;
        Ok(Cursor { reference: self, file, name: Vec::new(), contig: None, page: u64::MAX, bytes: [0; _] })
    }
}

/// Looks bases up, fastest in ascending order.
pub struct Cursor<'a> {
    reference: &'a Reference,
    file: File,
    name: Vec<u8>,
    contig: Option<Range<u64>>,
    page: u64,
    bytes: [u8; PAGE as usize],
}

impl Cursor<'_> {
    /// Moves to a contig, and tells whether the genome has it.
    pub fn seek(&mut self, name: &[u8]) -> bool {
        if self.name != name {
            self.name = name.into();
            self.contig = self.reference.contigs.get(canonical(&String::from_utf8_lossy(name))).cloned();
        }
        self.contig.is_some()
    }

    #[inline]
    fn base(&mut self, position: i64) -> Result<u8> {
        let contig = self.contig.clone().unwrap_or_default();
        let index = contig.start.wrapping_add_signed(position - 1);
        if !contig.contains(&index) {
            return Ok(UNKNOWN);
        }
        let page = index / 4 / PAGE;
        if page != self.page {
            let reading = self
                .file
                .seek(SeekFrom::Start(page * PAGE))
                .and_then(|_| self.file.read_exact(&mut self.bytes));
            reading.at(self.reference.file.path())?;
            self.page = page;
        }
        Ok(self.bytes[(index / 4 % PAGE) as usize] >> (index % 4 * 2) & 3)
    }

    /// Whether the cytosine at a 1-based position is on the minus strand, and its context, which is
    /// [`Context::All`] where the next bases are unknown. `None` if neither strand has one.
    pub fn cytosine(&mut self, position: u32) -> Result<Option<(bool, Context)>> {
        let position = i64::from(position);
        let (step, partner) = match self.base(position)? {
            C => (1, G),
            G => (-1, C),
            _ => return Ok(None),
        };
        let context = match self.base(position + step)? {
            UNKNOWN => Context::All,
            next if next == partner => Context::Cg,
            _ => match self.base(position + 2 * step)? {
                UNKNOWN => Context::All,
                after if after == partner => Context::Chg,
                _ => Context::Chh,
            },
        };
        Ok(Some((step < 0, context)))
    }
}
