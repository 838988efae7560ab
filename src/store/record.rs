//! `store.json`, which lists a store's contents and guards them with checksums.

use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::{Input, Kind};
use crate::disk::files;
use crate::disk::sealed::Record;
use crate::error::{AtPath, Error, Result, refuse};
use crate::progress::Warning;

/// The manifest's name.
pub const FILE: &str = "store.json";

/// Starts the name of the folder of blocks, which the fingerprint ends.
pub const BLOCKS_PREFIX: &str = "blocks-";

/// The columns that every block has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BlockSchema {
    pub kind: Kind,
    /// 16 or 32 for counts, otherwise 0.
    pub count_bits: u8,
    pub probes: bool,
    pub samples: Vec<String>,
}

impl BlockSchema {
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
pub struct StoreRecord {
    pub fingerprint: u64,
    pub origin: u64,
    pub layout: BlockSchema,
    pub inputs: Vec<Input>,
    pub notes: Vec<String>,
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// The import's settings, which release 0.1 did not keep.
    #[serde(default)]
    pub import: Option<serde_json::Value>,
    /// Each contig's name and number of loci.
    pub contigs: Vec<(String, usize)>,
    pub files: Vec<FileEntry>,
}

impl Record for StoreRecord {
    const FORMAT: &'static str = "methwave-store";
    const REMEDY: &'static str = Error::MAKE_AGAIN;
}

impl StoreRecord {
    /// Describes finished files. What the import knows of their origin is left to the caller.
    pub fn new(layout: BlockSchema, contigs: Vec<(String, usize)>, files: Vec<FileEntry>) -> Self {
        let content = serde_json::to_vec(&(&layout, &contigs, &files)).unwrap_or_default();
        let fingerprint = files::checksum(&content);
        Self {
            fingerprint,
            origin: 0,
            layout,
            inputs: vec![],
            notes: vec![],
            warnings: vec![],
            import: None,
            contigs,
            files,
        }
    }

    /// The name of the folder that holds the files.
    pub fn folder(&self) -> String {
        format!("{BLOCKS_PREFIX}{:016x}", self.fingerprint)
    }

    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        if dir.is_dir() && !path.exists() {
            refuse!(
                "{} holds no finished store; run `methwave import` with this folder first",
                dir.display()
            );
        }
        // A mistyped path is not damage.
        path.metadata().at(&path)?;
        Self::load(&path)
    }
}
