//! The results in a run of release 0.1, which kept no ledger, are known by their names and contents.

use std::path::Path;

use crate::disk::files::names_in;
use crate::disk::ledger::{Ledger, has_mark};
use crate::error::Result;
use crate::results::tracks;

const BGZF: &[u8] = b"\x06\0BC\x02\0";

/// Each result, and bytes that it holds.
const RESULTS: [(&str, &[u8]); 12] = [
    ("summary.json", b"\"global_p\""),
    ("report.html", b"methwave</title>"),
    ("methwave_mqc.json", b"methwave"),
    ("regions.tsv", b"chrom\tstart\tend\tn_loci\tdiff\t"),
    ("regions.bed", b"\tgain_"),
    ("regions.bed", b"\tloss_"),
    ("regions.parquet", b"PAR1"),
    ("sites.parquet", b"PAR1"),
    ("variances.parquet", b"PAR1"),
    ("sites.tsv.gz", BGZF),
    ("sites.tsv.gz.tbi", BGZF),
    ("sites.tsv.gz.csi", BGZF),
];

/// In a bigWig's header, the place of the summary and the size of a block, which other writers set otherwise.
const BIGWIG: &[u8] = b"\xb8\0\0\0\0\0\0\0\0\x80\0\0";

/// Lists the results in a run's or a test's folder, if it has no ledger.
pub(super) fn adopt(folder: &Path) -> Result<()> {
    if Ledger::exists(folder) || !folder.is_dir() {
        return Ok(());
    }
    if let Some(tracks) = tracks::folder(folder) {
        let mut names = names_in(&tracks)?;
        names.retain(|name| match name.strip_suffix(".bw") {
            Some(column) => tracks::has_track(column) && has_mark(&tracks.join(name), BIGWIG),
            None => name == "regions.bed" && has_mark(&tracks.join(name), b"name=\"methwave regions\""),
        });
        if !names.is_empty() {
            Ledger::adopt(&tracks, names)?;
        }
    }
    let found = RESULTS.iter().filter(|(name, mark)| has_mark(&folder.join(name), mark));
    let has_no_regions =
        folder.join("regions.bed").metadata().is_ok_and(|bed| bed.is_file() && bed.len() == 0);
    Ledger::adopt(folder, found.map(|(name, _)| *name).chain(has_no_regions.then_some("regions.bed")))
}
