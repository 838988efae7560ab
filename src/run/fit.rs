//! The first pass: each tile's scan, and then its posterior and draws.

use std::fs;
use std::ops::Range;

use super::folder::{POSTERIOR, TILES};
use super::plan::Test;
use super::tiles::{complete, pending, tile_file};
use crate::disk::arrays::ArraysWriter;
use crate::error::{AtPath, Result};
use crate::input::Shard;
use crate::posterior::{Answers, Fitted, Layout, Link, Sweep};
use crate::progress::Progress;

pub(super) fn fit(test: &Test, shard: Shard, progress: &dyn Progress) -> Result<()> {
    let tiles: Vec<usize> = test.tiles().into_iter().filter(|&tile| shard.holds(tile)).collect();
    let candidates = test.run.timed("relabellings", || test.run.lists().scan(test, &tiles, progress))?;
    let (layout, archive) = (test.layout(), test.folder.join(POSTERIOR));
    test.run.timed("draws", || {
        fs::create_dir_all(&archive).at(&archive)?;
        let check = |tile| layout.check_tile(&archive, tile);
        let pending = pending(&tiles, (&test.folder.join(TILES), test.origin), progress, check);
        complete("Drawing", &pending, progress, |tile| {
            fit_tile(test, &layout, tile, &candidates.of_tile(test, tile)?)
        })
    })
}

/// Fits and draws a tile. What its draws say of these `regions` is kept too.
pub(super) fn fit_tile(test: &Test, layout: &Layout, tile: usize, regions: &[Range<usize>]) -> Result<()> {
    let loci = test.tile(tile);
    let Fitted { fits, moderated, recipe, mut margins, components } =
        test.model().fit(loci.clone(), &test.plan.priors, test.run.settings().model.variances)?;
    let mut columns = ArraysWriter::default();
    let plain = Link { bounds: None, ..layout.link }.differences(&margins, &margins.mean);
    columns.add("diff", plain).add("effect", margins.mean.clone()).add("effect_sd", margins.sd.clone());

    let question = test.run.settings().thresholds.question();
    let (extent, Answers { beyond, low, high }, parts) = layout.write_tile(
        &test.folder.join(POSTERIOR),
        tile,
        &mut margins,
        &recipe,
        Sweep { regions, question },
    )?;
    columns.add_json("extent", &extent).add_json("question", &question).add_json("regions", &parts);
    columns.add("beyond", beyond).add("smooth_low", low).add("smooth_high", high);
    columns.add("smooth", layout.link.differences(&margins, &margins.mean));
    columns.add("pos", margins.positions).add("centre", margins.mean).add("band_scale", margins.sd);

    let own = loci.start - recipe.start..loci.end - recipe.start;
    let unsettled = fits.unsettled[own.clone()].iter().filter(|&&flag| flag > 0.0).count();
    columns.add("unsettled", vec![unsettled as u32]);
    columns.add("z", own.clone().map(|locus| moderated.z(locus)).collect());
    columns.add("n_samples", fits.samples[own.clone()].iter().map(|&samples| samples as u32).collect());
    for (group, means) in fits.group_means.iter().enumerate() {
        // The copies of a sample give back its value only up to rounding.
        let rounded = |&mean: &f32| {
            if test.study.copies() > 1 { (mean * 1e6).round().clamp(0.0, 1e6).abs() / 1e6 } else { mean }
        };
        columns.add(format!("mean_{group}"), means[own.clone()].iter().map(rounded).collect());
    }
    for (component, variances) in components.into_iter().enumerate() {
        columns.add(format!("variance_{component}"), variances);
    }
    columns.save(&tile_file(&test.folder.join(TILES), tile), test.origin)
}
