//! A *part*: one input file's rows on disk, sorted in runs.
//!
//! A part is temporary. Its index is written last, so a part that has one is complete and an import
//! that was killed need not parse its file again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sort::{RunWriter, SortedRun};
use crate::disk::files::AtomicFile;
use crate::disk::sealed::Record;
use crate::error::{Error, Result};

/// How many rows or loci were dropped for each reason.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DropCounts(pub BTreeMap<String, u64>);

impl DropCounts {
    pub fn add(&mut self, reason: &str, count: u64) {
        if count > 0 {
            *self.0.entry(reason.into()).or_default() += count;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(reason, &count)| self.add(reason, count));
    }

    /// The counts and reasons as a phrase.
    pub fn describe(&self) -> String {
        self.0.iter().map(|(reason, count)| format!("{count} {reason}")).collect::<Vec<_>>().join(", ")
    }
}

/// What was learnt of a file by parsing it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FileSummary {
    pub format: String,
    pub records: u64,
    pub dropped: DropCounts,
    /// The most reads in a row.
    pub deepest: u32,
    /// Whether each CpG is known to be one locus.
    pub pooled: bool,
    /// Lines for the user.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PartIndex {
    pub summary: FileSummary,
    pub runs: Vec<SortedRun>,
}

impl Record for PartIndex {
    const FORMAT: &'static str = "methwave-part";
    const REMEDY: &'static str = Error::MAKE_AGAIN;
}

/// Where the part for one input file lies.
#[derive(Debug, Clone)]
pub struct Part {
    pub pages: PathBuf,
    index: PathBuf,
}

impl Part {
    pub fn new(folder: &Path, number: usize) -> Self {
        // Another release may lay parts out differently, and so does not resume from these.
        let name = |ending| folder.join(format!("{number:06}-{}.{ending}", env!("CARGO_PKG_VERSION")));
        Self { pages: name("pages"), index: name("json") }
    }

    pub fn is_complete(&self) -> bool {
        self.index.exists() && self.pages.exists()
    }

    pub fn index(&self) -> Result<PartIndex> {
        PartIndex::load(&self.index)
    }

    pub fn create(&self) -> Result<RunWriter<AtomicFile>> {
        Ok(RunWriter::new(&self.pages, AtomicFile::create(&self.pages)?))
    }

    pub fn finish(&self, writer: RunWriter<AtomicFile>, index: &PartIndex) -> Result<()> {
        writer.into_file().commit_working()?;
        index.save_under(&self.index, 0).map(drop)
    }
}
