//! `loci.tsv`: the flagged and the best loci, chosen as the table of all loci goes by.

use std::collections::BinaryHeap;
use std::io;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use arrow_select::interleave::interleave_record_batch;

use super::annotation;
use super::sites::is_mean;
use super::tsv::TsvWriter;
use crate::disk::files::AtomicFile;
use crate::disk::parallel::in_order;
use crate::error::{AtPath, Result};

/// The file's name.
pub const FILE: &str = "loci.tsv";
/// So many of the best loci are listed, flagged or not.
const LEAST_ROWS: usize = 1000;
/// A spreadsheet has room for no more under the header.
pub const MOST_ROWS: usize = (1 << 20) - 1;
/// The columns that flag a locus.
const LISTS: [&str; 4] = ["bh_q", "lis_q", "bfdr_q", "simbas"];

/// Sorts the best first: by falling |z|, and then in genome order. The last bit says if it is flagged.
type RankKey = u64;

/// The loci that may yet be listed.
#[derive(Debug)]
pub struct LociList {
    level: f64,
    most_rows: usize,
    /// The loci seen so far.
    seen: u64,
    best: BinaryHeap<RankKey>,
    /// No locus from this key on has room.
    cutoff: RankKey,
    kept: Vec<(RecordBatch, Vec<RankKey>)>,
    rows: usize,
}

/// The columns that are listed, in their order.
fn listed_columns(sites: &RecordBatch) -> Vec<usize> {
    let schema = sites.schema_ref();
    let means = schema.fields().iter().map(|field| &**field.name()).filter(|name| is_mean(name));
    let names = ["chrom", "pos", "probe"].into_iter().chain(annotation::COLUMNS).chain(means);
    let names = names.chain(["diff", "p"]).chain(LISTS).chain(["z", "n_samples"]);
    names.filter_map(|name| schema.index_of(name).ok()).collect()
}

impl LociList {
    /// For lists at this level.
    pub fn new(level: f64) -> Self {
        let (best, kept) = Default::default();
        Self { level, most_rows: MOST_ROWS, seen: 0, best, cutoff: RankKey::MAX, kept, rows: 0 }
    }

    /// Takes the next rows of `sites.parquet`.
    pub fn push(&mut self, sites: &RecordBatch) -> io::Result<()> {
        let z = sites.column_by_name("z").and_then(|column| column.as_primitive_opt::<Float32Type>());
        let z = z.ok_or_else(|| io::Error::other("the table of loci has no z"))?.values();
        let mut is_flagged = vec![false; z.len()];
        for list in
            LISTS.iter().filter_map(|name| sites.column_by_name(name)?.as_primitive_opt::<Float64Type>())
        {
            is_flagged
                .iter_mut()
                .zip(list.values())
                .for_each(|(is_flagged, &q)| *is_flagged |= q <= self.level);
        }
        let (mut is_kept, mut keys) = (Vec::with_capacity(z.len()), Vec::new());
        for ((z, is_flagged), locus) in z.iter().zip(is_flagged).zip(self.seen..) {
            let key = u64::from(!z.abs().to_bits()) << 33 | locus << 1 | u64::from(is_flagged);
            let is_best = self.best.len() < LEAST_ROWS || self.best.peek().is_some_and(|&worst| key < worst);
            if is_best {
                self.best.push(key);
                if self.best.len() > LEAST_ROWS {
                    self.best.pop();
                }
            }
            let keeps = is_best || is_flagged && key < self.cutoff;
            is_kept.push(keeps);
            keys.extend(keeps.then_some(key));
        }
        (self.seen, self.rows) = (self.seen + z.len() as u64, self.rows + keys.len());
        let listed =
            sites.project(&listed_columns(sites)).and_then(|own| filter_record_batch(&own, &is_kept.into()));
        self.kept.push((listed.map_err(io::Error::other)?, keys));
        if self.rows > self.most_rows + self.most_rows / 8 { self.prune() } else { Ok(()) }
    }

    /// Drops the loci that are neither flagged nor any longer among the best, and those that have no room.
    fn prune(&mut self) -> io::Result<()> {
        let worst = self.best.peek().copied().unwrap_or(0);
        let belongs = |key: &RankKey| key & 1 == 1 || *key <= worst;
        let mut all: Vec<_> = self.kept.iter().flat_map(|(_, keys)| keys).copied().filter(belongs).collect();
        if all.len() > self.most_rows {
            self.cutoff = *all.select_nth_unstable(self.most_rows).1;
        }
        self.rows = all.len().min(self.most_rows);
        let stays = |key: &RankKey| belongs(key) && *key < self.cutoff;
        for (batch, keys) in &mut self.kept {
            let mask = BooleanArray::from(keys.iter().map(stays).collect::<Vec<_>>());
            *batch = filter_record_batch(batch, &mask).map_err(io::Error::other)?;
            keys.retain(stays);
        }
        Ok(())
    }

    /// The finished file, which is yet to be moved into place, and whether flagged loci had no room.
    pub fn close(mut self, folder: &Path) -> Result<(AtomicFile, bool)> {
        let path = folder.join(FILE);
        self.prune().at(&path)?;
        let places = self.kept.iter().enumerate().flat_map(|(batch, (_, keys))| {
            keys.iter().enumerate().map(move |(row, &key)| (key, batch as u32, row as u32))
        });
        let mut places: Vec<_> = places.collect();
        places.sort_unstable();
        let batches: Vec<_> = self.kept.iter().map(|(batch, _)| batch).collect();
        let (writer, mut file) = (TsvWriter { exact: &["p", "bh_q"] }, AtomicFile::create(&path)?);
        batches.first().map(|batch| writer.header(batch, &mut file)).transpose().at(&path)?;
        let text = |places: &&[(RankKey, u32, u32)]| {
            let rows: Vec<_> = places.iter().map(|&(_, batch, row)| (batch as usize, row as usize)).collect();
            let (batch, mut text) =
                (interleave_record_batch(&batches, &rows).map_err(io::Error::other), Vec::new());
            batch.and_then(|batch| writer.rows(&batch, &mut text)).map(|()| text).at(&path)
        };
        in_order(&Vec::from_iter(places.chunks(4096)), text, |text| {
            io::Write::write_all(&mut file, &text).at(&path)
        })?;
        Ok((file, self.cutoff < RankKey::MAX))
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::Int64Array;

    use super::*;
    use crate::results::columns::NamedColumns;

    #[test]
    fn the_best_and_the_flagged_are_listed_in_order_within_the_limit_whatever_the_batches() {
        // Locus `pos` is the `pos`th best, and every third is flagged.
        let positions: Vec<i64> = (0..9001).map(|index| index * 4099 % 9001).collect();
        let sites = NamedColumns::default()
            .with("pos", Int64Array::from(positions.clone()))
            .singles("z", Vec::from_iter(positions.iter().map(|&pos| (pos - 9001) as f32 / 1000.0)))
            .doubles("lis_q", positions.iter().map(|&pos| (pos % 3) as f64).collect());
        let (sites, folder) = (sites.batch().unwrap(), tempfile::tempdir().unwrap());
        for (most_rows, batch_rows) in [(MOST_ROWS, 9001), (1500, 9001), (1500, 70)] {
            let mut list = LociList { most_rows, ..LociList::new(0.05) };
            for rows in crate::genome::cut(0..9001, batch_rows) {
                list.push(&sites.slice(rows.start, rows.len())).unwrap();
            }
            let (file, is_cut) = list.close(folder.path()).unwrap();
            file.commit().unwrap();
            let text = std::fs::read_to_string(folder.path().join(FILE)).unwrap();
            let listed =
                text.lines().skip(1).map(|line| line.split('\t').next().unwrap().parse::<i64>().unwrap());
            assert!(listed.eq((0..9001).filter(|pos| *pos < 1000 || pos % 3 == 0).take(most_rows)));
            assert_eq!(is_cut, most_rows == 1500);
        }
    }
}
