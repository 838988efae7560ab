//! A scan's folder in `tiles/`: its plan, and a working file for each tile.

use std::fs;
use std::path::PathBuf;

use super::folder::{self, TILES};
use super::identity::RELEASE;
use super::plan::Test;
use super::tiles::{complete, pending, tile_file};
use crate::disk::arrays::{Arrays, ArraysWriter};
use crate::disk::sealed::{Record, descend};
use crate::error::{AtPath, Result};
use crate::progress::Progress;

pub(super) struct ScanFolder {
    path: PathBuf,
    /// The checksum of the plan, which the tiles descend from.
    origin: u64,
}

fn path(test: &Test, key: &str) -> PathBuf {
    test.folder.join(TILES).join(format!("scan-{key}"))
}

impl ScanFolder {
    /// Reads the plan of the scan that `key` names, or makes it if it is not on disk.
    pub fn open<P: Record>(test: &Test, key: &str, make: impl FnOnce() -> Result<P>) -> Result<(Self, P)> {
        // The scan follows from the store and the seed, so each release makes its own.
        let (path, above) = (path(test, key), descend(descend(test.origin, RELEASE), &format!("scan-{key}")));
        let (plan, origin) = P::load_under(&path.join("plan.json"), above).or_else(|_| {
            let plan = make()?;
            fs::create_dir_all(&path).at(&path)?;
            plan.save_under(&path.join("plan.json"), above).map(|origin| (plan, origin))
        })?;
        Ok((Self { path, origin }, plan))
    }

    /// Those of these tiles that are not done.
    pub fn pending(&self, tiles: &[usize], progress: &dyn Progress) -> Vec<usize> {
        pending(tiles, (&self.path, self.origin), progress, |_| Ok(()))
    }

    /// Saves what `scan` makes of each tile.
    pub fn complete(
        &self,
        stage: &str,
        tiles: &[usize],
        progress: &dyn Progress,
        scan: impl Fn(usize) -> Result<ArraysWriter> + Sync,
    ) -> Result<()> {
        complete(stage, tiles, progress, |tile| scan(tile)?.save(&tile_file(&self.path, tile), self.origin))
    }

    /// A scanned tile's arrays.
    pub fn tile(&self, tile: usize) -> Result<Arrays> {
        Arrays::open(&tile_file(&self.path, tile), self.origin)
    }

    /// Removes the scans of earlier calls, but for the one that `kept` names.
    pub fn remove_others(&self, test: &Test, kept: &str) -> Result<()> {
        folder::scans(&test.folder)?
            .filter(|scan| *scan != path(test, kept) && *scan != self.path)
            .try_for_each(|scan| folder::remove_work(&scan))
    }
}
