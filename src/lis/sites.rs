//! `sites.parquet`.

use std::path::Path;

use arrow_array::Int32Array;
use serde::{Deserialize, Serialize};

use super::{Ranked, RankedLoci, Scores};
use crate::error::Result;
use crate::progress::Progress;
use crate::results::columns::NamedColumns;
use crate::results::site_writer::SiteWriter;

/// The lengths of the lists at one level.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Calls {
    /// Loci whose `lis_q` is at most the level.
    pub lis: usize,
    /// Loci whose `bh_q` is.
    pub bh: usize,
}

fn columns(rows: RankedLoci) -> NamedColumns {
    let positions = Int32Array::from_iter_values(rows.pos.into_iter().map(u32::cast_signed));
    NamedColumns::of_loci(rows.chrom, positions, Some(rows.probe).filter(|probes| !probes.is_empty()))
        .singles("z", rows.z)
        .singles("lis", rows.lis)
        .doubles("lis_q", rows.lis_q)
        .doubles("bh_q", rows.bh_q)
        .singles("local_fdr", rows.local_fdr)
}

/// Writes every locus and counts the calls at `level`. The table is left for the caller to finish.
pub fn write(
    path: &Path,
    scores: &Scores,
    ranked: &Ranked,
    level: f64,
    progress: &dyn Progress,
) -> Result<(Calls, SiteWriter)> {
    progress.begin("writing", scores.loci.count() as u64);
    let mut writer = SiteWriter::new(path);
    let mut calls = Calls::default();
    ranked.for_each(scores, |rows| {
        calls.lis += rows.lis_q.iter().filter(|&&q| q <= level).count();
        calls.bh += rows.bh_q.iter().filter(|&&q| q <= level).count();
        progress.advance(rows.pos.len() as u64);
        writer.write(columns(rows))
    })?;
    Ok((calls, writer))
}
