//! `sites.parquet`.

use std::io;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, Int32Array, RecordBatch, StringArray};
use serde::{Deserialize, Serialize};

use super::{Ranked, Rows, Scores};
use crate::error::{AtPath, Result};
use crate::output::table::TableWriter;
use crate::progress::Progress;

/// The lengths of the lists at one level.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calls {
    /// Loci whose `lis_q` is at most the level.
    pub lis: usize,
    /// Loci whose `bh_q` is.
    pub bh: usize,
}

fn batch(rows: Rows, has_probes: bool) -> io::Result<RecordBatch> {
    let columns: [(&str, ArrayRef); 8] = [
        ("chrom", Arc::new(StringArray::from_iter_values(rows.chrom))),
        ("pos", Arc::new(Int32Array::from_iter_values(rows.pos.into_iter().map(u32::cast_signed)))),
        ("probe", Arc::new(StringArray::from_iter_values(rows.probe))),
        ("z", Arc::new(Float32Array::from(rows.z))),
        ("lis", Arc::new(Float32Array::from(rows.lis))),
        ("lis_q", Arc::new(Float64Array::from(rows.lis_q))),
        ("bh_q", Arc::new(Float64Array::from(rows.bh_q))),
        ("local_fdr", Arc::new(Float32Array::from(rows.local_fdr))),
    ];
    let wanted = columns.into_iter().filter(|(name, _)| has_probes || *name != "probe");
    RecordBatch::try_from_iter(wanted).map_err(io::Error::other)
}

/// Writes every locus and counts the calls at `level`. The table is left for the caller to finish.
pub fn write(
    path: &Path,
    scores: &Scores,
    ranked: &Ranked,
    level: f64,
    progress: &dyn Progress,
) -> Result<(Calls, TableWriter)> {
    progress.begin("writing", scores.loci.count() as u64);
    let has_probes = scores.probes.is_some();
    let mut writer = TableWriter::create(path, batch(Rows::default(), has_probes).at(path)?.schema())?;
    let mut calls = Calls::default();
    ranked.for_each(scores, |rows| {
        calls.lis += rows.lis_q.iter().filter(|&&q| q <= level).count();
        calls.bh += rows.bh_q.iter().filter(|&&q| q <= level).count();
        progress.advance(rows.pos.len() as u64);
        writer.write(&batch(rows, has_probes).at(path)?)
    })?;
    Ok((calls, writer))
}
