//! `store.json`, which lists a store's contents and guards them with checksums.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Input, Kind};
use crate::error::{AtPath, Error, Result, refuse};
use crate::files;

/// The manifest's name.
pub const FILE: &str = "store.json";

/// Starts the name of the folder of blocks, which the fingerprint ends.
pub const BLOCKS_PREFIX: &str = "blocks-";

const FORMAT: &str = "methwave store";
const VERSION: u32 = 1;

/// The columns that every block has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    pub kind: Kind,
    /// 16 or 32 for counts, otherwise 0.
    pub count_bits: u8,
    pub probes: bool,
    pub samples: Vec<String>,
}

impl Layout {
    pub fn schema(&self) -> SchemaRef {
        let mut fields = vec![Field::new("pos", DataType::UInt32, false)];
        fields.extend(self.probes.then(|| Field::new("probe", DataType::Utf8, false)));
        let (suffixes, cell): (&[&str], _) = match (self.kind, self.count_bits) {
            (Kind::Counts, 16) => (&["methylated", "total"], DataType::UInt16),
            (Kind::Counts, _) => (&["methylated", "total"], DataType::UInt32),
            _ => (&["value"], DataType::Float32),
        };
        for sample in &self.samples {
            fields.extend(
                suffixes.iter().map(|suffix| Field::new(format!("{sample}.{suffix}"), cell.clone(), false)),
            );
        }
        Arc::new(Schema::new(fields))
    }
}

/// One record batch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BlockEntry {
    pub loci: usize,
    pub offset: u64,
    pub bytes: u64,
    pub checksum: u64,
}

/// One Arrow IPC file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileEntry {
    pub name: String,
    pub bytes: u64,
    pub blocks: Vec<BlockEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    format: String,
    version: u32,
    pub fingerprint: u64,
    pub origin: u64,
    pub layout: Layout,
    pub inputs: Vec<Input>,
    pub notes: Vec<String>,
    /// Each contig's name and number of loci.
    pub contigs: Vec<(String, usize)>,
    pub files: Vec<FileEntry>,
}

impl Manifest {
    /// Describes finished files. The inputs, the notes and their origin are left to the caller.
    pub fn new(layout: Layout, contigs: Vec<(String, usize)>, files: Vec<FileEntry>) -> Self {
        let content = serde_json::to_vec(&(&layout, &contigs, &files)).unwrap_or_default();
        let (format, fingerprint) = (FORMAT.into(), files::checksum(&content));
        Self {
            format,
            version: VERSION,
            fingerprint,
            origin: 0,
            layout,
            inputs: vec![],
            notes: vec![],
            contigs,
            files,
        }
    }

    /// The name of the folder that holds the files.
    pub fn folder(&self) -> String {
        format!("{BLOCKS_PREFIX}{:016x}", self.fingerprint)
    }

    pub fn read(dir: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = dir.join(FILE);
        if dir.is_dir() && !path.exists() {
            refuse!(
                "{} holds no finished store; run `methwave import` with this folder first",
                dir.display()
            );
        }
        let read = read_sealed::<Self>(&path);
        let version = match &read {
            Ok(manifest) => manifest.version,
            Err(_) => read_sealed::<Versioned>(&path)?.version,
        };
        if version > VERSION {
            refuse!("{} is a store of version {version}; upgrade methwave to read it", dir.display());
        }
        read
    }
}

fn seal(body: &[u8]) -> String {
    format!("{{\"checksum\":\"{:016x}\",\n", files::checksum(body))
}

/// Writes a JSON object whose first line is a checksum of the rest.
pub fn write_sealed(path: &Path, object: &impl Serialize) -> Result<()> {
    files::write_atomic(path, |file| {
        let mut json = serde_json::to_vec(object)?;
        json.push(b'\n');
        file.write_all(seal(&json[1..]).as_bytes())?;
        file.write_all(&json[1..])
    })
}

/// Reads what [`write_sealed`] wrote.
pub fn read_sealed<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let json = std::fs::read(path).at(path)?;
    let (first_line, body) = json.split_at(memchr::memchr(b'\n', &json).map_or(0, |end| end + 1));
    if first_line != seal(body).as_bytes() {
        return Err(Error::damaged(path, "its checksum does not match"));
    }
    serde_json::from_slice(&json).map_err(|error| Error::damaged(path, error))
}
