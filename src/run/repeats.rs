//! The tiles' columns that the table of loci and a compact archive repeat. They take a third of such a run's
//! disk, so a call drops them as it ends, and the next one brings them back.

use super::fit::fit_tile;
use super::folder::{POSTERIOR, TILES};
use super::plan::Test;
use super::sites::mean_columns;
use super::tiles::{complete, tile_file};
use crate::disk::arrays::ArraysWriter;
use crate::disk::parallel;
use crate::error::Result;
use crate::posterior::{Archive, CHUNK, Encoding};
use crate::progress::Progress;
use crate::results::sites::SiteTable;

/// The column that holds the checksum of those that were dropped.
const DROPPED: &str = "dropped";

/// The columns that the table has under the same name, in single precision.
const PLAIN: [&str; 5] = ["effect", "effect_sd", "diff", "z", "smooth"];

/// Those that it has only if it answers the tiles' question.
const ANSWERS: [&str; 3] = ["smooth_low", "smooth_high", "beyond"];

/// Drops them from a test whose table has just been written, and perhaps `is_answered` from the tiles.
pub(super) fn drop_all(test: &Test, is_answered: bool) -> Result<()> {
    if test.layout().encoding != Encoding::Compact || test.run.identity.release != super::RELEASE {
        return Ok(());
    }
    let is_repeated = |name: &str| {
        PLAIN.contains(&name)
            || ["pos", "n_samples", "centre", "band_scale"].contains(&name)
            || name.starts_with("mean_")
            || is_answered && ANSWERS.contains(&name)
    };
    let drop_from = |&tile: &usize| {
        let (fitted, mut kept) = (test.fitted(tile)?, ArraysWriter::default());
        kept.copy(&fitted, |name| !is_repeated(name) && name != "regions");
        kept.add(DROPPED, vec![ArraysWriter::default().copy(&fitted, is_repeated).checksum()]);
        // Windows replaces no file that is mapped.
        drop(fitted);
        kept.save(&tile_file(&test.folder.join(TILES), tile), test.origin)
    };
    parallel::map(&test.tiles(), drop_from).map(drop)
}

/// Brings back what an earlier call dropped. A tile is fitted again if the table no longer has its values, or if
/// that call was killed between replacing its file and its seal.
pub(super) fn restore(test: &Test, progress: &dyn Progress) -> Result<()> {
    let (layout, archive) = (test.layout(), test.folder.join(POSTERIOR));
    if layout.encoding != Encoding::Compact {
        return Ok(());
    }
    let lacks_columns = |&tile: &usize| match test.fitted(tile) {
        Ok(fitted) => Ok(fitted.get::<u64>(DROPPED).is_ok().then_some(tile)),
        Err(_) if test.run.identity.release == super::RELEASE => Ok(Some(tile)),
        Err(error) => Err(error),
    };
    let tiles: Vec<_> = parallel::map(&test.tiles(), lacks_columns)?.into_iter().flatten().collect();
    if tiles.is_empty() {
        return Ok(());
    }
    let sources =
        SiteTable::open(&test.folder, test.study.genome.loci()).ok().zip(Archive::open(&archive).ok());
    let whole = |tile| {
        let fitted = test.fitted(tile).ok()?;
        let mut columns = read(test, tile, sources.as_ref()?, fitted.get::<u16>("beyond").is_err()).ok()?;
        let is_same = fitted.get::<u64>(DROPPED).ok()? == [columns.checksum()];
        columns.copy(&fitted, |name| name != DROPPED);
        is_same.then_some(columns)
    };
    complete("Reading the table", &tiles, progress, |tile| {
        layout.check_tile(&archive, tile)?;
        match whole(tile) {
            Some(mut whole) => whole.save(&tile_file(&test.folder.join(TILES), tile), test.origin),
            None => fit_tile(test, &layout, tile, &[]),
        }
    })
}

/// A tile's repeated columns.
fn read(
    test: &Test,
    tile: usize,
    (table, archive): &(SiteTable, Archive),
    with_answers: bool,
) -> Result<ArraysWriter> {
    let (loci, mut columns) = (test.tile(tile), ArraysWriter::default());
    let column = |name: &str| table.numbers(loci.clone(), [name]).map(|[values]| values);
    let same = PLAIN.iter().chain(ANSWERS[..2].iter().filter(|_| with_answers)).map(|name| (*name).into());
    let means =
        mean_columns(test).into_iter().enumerate().map(|(group, name)| (format!("mean_{group}"), name));
    for (own, name) in same.map(|name: String| (name.clone(), name)).chain(means) {
        columns.add(own, column(&name)?.iter().map(|&value| value as f32).collect());
    }
    for name in ["pos", "n_samples"] {
        columns.add(name, column(name)?.iter().map(|&value| value as u32).collect());
    }
    if with_answers {
        let draws = archive.layout().sampling.draws as f64;
        columns.add(
            "beyond",
            column("prob_delta")?.iter().map(|share| (share * draws).round() as u16).collect(),
        );
    }
    let (mut reader, mut centres, mut scales) = (archive.reader(), Vec::new(), Vec::new());
    for chunk in loci.start / CHUNK..loci.end.div_ceil(CHUNK) {
        let margins = reader.margins(chunk)?;
        centres.extend(margins.mean);
        scales.extend(margins.sd);
    }
    columns.add("centre", centres).add("band_scale", scales);
    Ok(columns)
}
