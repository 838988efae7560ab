//! The first pass: each tile's posterior and draws, and then its relabellings.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::columns::{Columns, ColumnsWriter};
use super::folder::{POSTERIOR, TILES};
use super::plan::Test;
use super::relabelled::Relabelled;
use crate::error::{AtPath, Result};
use crate::input::Shard;
use crate::posterior::{Fitted, Layout};
use crate::progress::Progress;
use crate::sealed::{SealedFile, seal_path};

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
            "Repeating {} tile(s) that fail a check: {}",
            1 + faults.count(),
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
    // Taking the tiles in turn keeps the threads near each other in the store.
    tiles.iter().par_bridge().try_for_each(|&tile| work(tile).map(|()| progress.advance(1)))
}

impl Test<'_> {
    pub fn fit(&self, shard: Shard, progress: &dyn Progress) -> Result<()> {
        let tiles: Vec<usize> = self.tiles().into_iter().filter(|&tile| shard.holds(tile)).collect();
        let (layout, archive) = (self.layout(), self.folder.join(POSTERIOR));
        self.run.timed("draws", || {
            fs::create_dir_all(&archive).at(&archive)?;
            let check = |tile| layout.check_tile(&archive, tile);
            let pending = pending(&tiles, (&self.folder.join(TILES), self.origin), progress, check);
            complete("Drawing", &pending, progress, |tile| self.fit_tile(&layout, tile))
        })?;
        self.run.timed("relabellings", || {
            Relabelled::plan(self, &self.run.settings().thresholds)?.scan(&tiles, progress)
        })
    }

    /// A fitted tile's columns.
    pub fn fitted(&self, tile: usize) -> Result<Columns> {
        Columns::open(&tile_file(&self.folder.join(TILES), tile), self.origin)
    }

    fn fit_tile(&self, layout: &Layout, tile: usize) -> Result<()> {
        let loci = self.tile(tile);
        let Fitted { fits, moderated, recipe, margins, components } =
            self.model().fit(loci.clone(), &self.plan.priors, self.run.settings().model.variances)?;
        let delta = self.run.settings().thresholds.delta() as f32;
        let (extent, beyond) =
            layout.write_tile(&self.folder.join(POSTERIOR), tile, &margins, &recipe, delta)?;

        let own = loci.start - recipe.start..loci.end - recipe.start;
        let largest =
            margins.mean.iter().zip(&margins.sd).map(|(mean, sd)| mean.abs() / sd).fold(0.0, f32::max);
        let mut columns = ColumnsWriter::default();
        columns
            .add_json("extent", &extent)
            .add("largest", vec![largest])
            .add("beyond", beyond)
            .add("diff", layout.link.differences(&margins));
        columns.add("pos", margins.positions).add("effect", margins.mean).add("effect_sd", margins.sd);
        columns.add("z", own.clone().map(|locus| moderated.z(locus)).collect());
        columns.add("n_samples", fits.samples[own.clone()].iter().map(|&samples| samples as u32).collect());
        for (group, means) in fits.group_means.iter().enumerate() {
            columns.add(format!("mean_{group}"), means[own.clone()].to_vec());
        }
        for (component, variances) in components.into_iter().enumerate() {
            columns.add(format!("variance_{component}"), variances);
        }
        columns.save(&tile_file(&self.folder.join(TILES), tile), self.origin)
    }
}
