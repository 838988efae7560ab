//! `loci.tsv`: the flagged and the best loci, chosen as the table of all loci goes by.

use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_select::filter::filter_record_batch;

use super::annotation;
use super::sites::{SMOOTH, is_mean};
use super::tsv::TsvWriter;
use crate::disk::files::AtomicFile;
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

/// The loci that may yet be listed. Their lines wait in a temporary file.
#[derive(Debug)]
pub struct LociList {
    level: f64,
    most_rows: usize,
    /// The loci seen so far.
    seen: u64,
    best: BinaryHeap<RankKey>,
    /// No locus from this key on has room.
    cutoff: RankKey,
    /// Each line's key, and its place and length among the `lines`.
    kept: Vec<(RankKey, u64, usize)>,
    lines: BufWriter<File>,
    bytes: u64,
    file: AtomicFile,
    path: PathBuf,
}

/// The columns that are listed, in their order.
fn listed_columns(sites: &RecordBatch) -> Vec<usize> {
    let schema = sites.schema_ref();
    let means = schema.fields().iter().map(|field| &**field.name()).filter(|name| is_mean(name));
    let names = ["chrom", "pos", "probe"].into_iter().chain(annotation::COLUMNS).chain(means);
    let names = names.chain(["diff", "p"]).chain(LISTS).chain(["z", "n_samples", "scope"]).chain(SMOOTH);
    names.filter_map(|name| schema.index_of(name).ok()).collect()
}

impl LociList {
    /// Starts the file in a test's folder, for lists at this level.
    pub fn create(folder: &Path, level: f64) -> Result<Self> {
        let path = folder.join(FILE);
        Ok(Self {
            level,
            most_rows: MOST_ROWS,
            seen: 0,
            best: BinaryHeap::new(),
            cutoff: RankKey::MAX,
            kept: Vec::new(),
            lines: BufWriter::new(tempfile::tempfile_in(folder).at(folder)?),
            bytes: 0,
            file: AtomicFile::create(&path)?,
            path,
        })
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
        let listed =
            sites.project(&listed_columns(sites)).and_then(|own| filter_record_batch(&own, &is_kept.into()));
        let (listed, writer, mut text) =
            (listed.map_err(io::Error::other)?, TsvWriter { exact: &["p", "bh_q"] }, Vec::new());
        if self.seen == 0 {
            writer.header(&listed, &mut self.file)?;
        }
        self.seen += z.len() as u64;
        writer.rows(&listed, &mut text)?;
        for (key, line) in keys.into_iter().zip(text.split_inclusive(|&byte| byte == b'\n')) {
            self.kept.push((key, self.bytes, line.len()));
            self.bytes += line.len() as u64;
        }
        if self.kept.len() > self.most_rows + self.most_rows / 8 {
            self.prune();
        }
        self.lines.write_all(&text)
    }

    /// Drops the loci that are neither flagged nor any longer among the best, and those that have no room.
    fn prune(&mut self) {
        let worst = self.best.peek().copied().unwrap_or(0);
        self.kept.retain(|&(key, ..)| key & 1 == 1 || key <= worst);
        if self.kept.len() > self.most_rows {
            self.cutoff = self.kept.select_nth_unstable(self.most_rows).1.0;
            self.kept.truncate(self.most_rows);
        }
    }

    /// The finished file, which is yet to be moved into place, and whether flagged loci had no room.
    pub fn close(mut self) -> Result<(AtomicFile, bool)> {
        self.prune();
        self.kept.sort_unstable();
        let (mut lines, mut line) =
            (self.lines.into_inner().map_err(io::Error::from).at(&self.path)?, Vec::new());
        for (_, start, length) in self.kept {
            line.resize(length, 0);
            let read = lines.seek(SeekFrom::Start(start)).and_then(|_| lines.read_exact(&mut line));
            read.and_then(|()| self.file.write_all(&line)).at(&self.path)?;
        }
        Ok((self.file, self.cutoff < RankKey::MAX))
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
            let mut list = LociList { most_rows, ..LociList::create(folder.path(), 0.05).unwrap() };
            for rows in crate::genome::cut(0..9001, batch_rows) {
                list.push(&sites.slice(rows.start, rows.len())).unwrap();
            }
            let (file, is_cut) = list.close().unwrap();
            file.commit().unwrap();
            let text = std::fs::read_to_string(folder.path().join(FILE)).unwrap();
            let listed =
                text.lines().skip(1).map(|line| line.split('\t').next().unwrap().parse::<i64>().unwrap());
            assert!(listed.eq((0..9001).filter(|pos| *pos < 1000 || pos % 3 == 0).take(most_rows)));
            assert_eq!(is_cut, most_rows == 1500);
        }
    }
}
