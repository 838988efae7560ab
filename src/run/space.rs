//! The disk that a run needs.

use std::path::Path;

use super::{Run, folder};
use crate::error::{AtPath, Result, refuse};
use crate::posterior::Encoding;
use crate::progress::Progress;

/// The bytes a locus takes in the tables and the working files.
const TABLE_BYTES: f64 = 130.0;

fn words(bytes: f64) -> String {
    if bytes < 1e9 { format!("{:.0} MB", (bytes / 1e6).ceil()) } else { format!("{:.1} GB", bytes / 1e9) }
}

/// Says how much disk so many loci need, and refuses them if it is not free. The working files in
/// the folders of these `tests` count as free: they are either kept or removed.
pub(super) fn check(
    run: &Run,
    loci: usize,
    tests: &[String],
    resumes: bool,
    progress: &dyn Progress,
) -> Result<()> {
    let model = &run.settings().model;
    let archive = model.archive.chosen(loci / run.contrasts.len(), model.draws);
    let size = |encoding: Encoding| loci as f64 * (encoding.bytes_per_locus(model.draws) + TABLE_BYTES);
    let held = tests.iter().map(|test| held(&run.folder.join(test))).sum::<Result<u64>>()?;
    let free = fs4::available_space(&run.folder).at(&run.folder)? as f64;
    if size(archive) > free + held as f64 {
        let remedy = match archive {
            Encoding::Compact => String::new(),
            _ => format!(
                ", or add --archive compact{}, which needs about {}",
                if resumes { " --overwrite" } else { "" },
                words(size(Encoding::Compact))
            ),
        };
        refuse!(
            "the run needs about {} of disk, but {} has only {} free; free some space{remedy}",
            words(size(archive)),
            run.folder.display(),
            words(free)
        );
    }
    if !resumes {
        let draws = if archive == Encoding::Compact { "replayed from a compact archive" } else { "stored" };
        progress.note(&format!(
            "Disk: about {} needed, {} free; the draws are {draws}",
            words(size(archive)),
            words(free)
        ));
    }
    Ok(())
}

fn held(test: &Path) -> Result<u64> {
    let mut bytes = 0;
    for own in folder::work_folders(test)? {
        bytes += folder::work_files(&own)?
            .filter_map(|path| path.metadata().ok())
            .map(|file| file.len())
            .sum::<u64>();
    }
    Ok(bytes)
}
