//! The working files of tiles: which are done, and doing the rest.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::disk::parallel;
use crate::disk::sealed::{SealedFile, seal_path};
use crate::error::Result;
use crate::progress::Progress;

/// A tile's working file in a folder.
pub(super) fn tile_file(folder: &Path, tile: usize) -> PathBuf {
    folder.join(format!("tile-{tile:06}.arrows"))
}

/// Those of the tiles that have no file of this `origin` in `folder`, or that fail a check.
pub(super) fn pending(
    tiles: &[usize],
    (folder, origin): (&Path, u64),
    progress: &dyn Progress,
    check: impl Fn(usize) -> Result<()> + Sync,
) -> Vec<usize> {
    let examine = |&tile: &usize| {
        let path = tile_file(folder, tile);
        let intact = || SealedFile::open(&path, origin)?.check().and_then(|()| check(tile));
        if seal_path(&path).exists() {
            intact().err().map(|fault| (tile, Some(fault)))
        } else {
            Some((tile, None))
        }
    };
    let (pending, faults): (Vec<_>, Vec<_>) = tiles.par_iter().filter_map(examine).unzip();
    let mut faults = faults.into_iter().flatten();
    if let Some(first) = faults.next() {
        progress.note(&format!(
            "Repeating {} a check: {}",
            crate::text::words::counted(1 + faults.count(), "tile that fails", "tiles that fail"),
            first.cause()
        ));
    }
    if (1..tiles.len()).contains(&pending.len()) {
        progress.note(&format!(
            "Resuming: {} of {} tiles are done",
            tiles.len() - pending.len(),
            tiles.len()
        ));
    }
    pending
}

/// Does `work` on each tile.
pub(super) fn complete(
    stage: &str,
    tiles: &[usize],
    progress: &dyn Progress,
    work: impl Fn(usize) -> Result<()> + Sync,
) -> Result<()> {
    progress.begin(stage, tiles.len() as u64);
    parallel::map(tiles, |&tile| work(tile).map(|()| progress.advance(1))).map(drop)
}
