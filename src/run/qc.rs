//! `qc`: the sample checks, before there is a design.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folder::{RECORD, STORE, SUMMARY};
use super::prepare::{check_sheet, read_sheet};
use crate::disk::files::{self, FolderLock};
use crate::disk::ledger::Ledger;
use crate::error::{AtPath, Result, refuse};
use crate::input::{self, ImportSettings};
use crate::model::study::find_samples;
use crate::progress::{Progress, Warning, WarningLog};
use crate::report;
use crate::results::sample_table::SampleTable;
use crate::results::tsv::TsvWriter;
use crate::samples::{self, Checks, SheetColumn};
use crate::store::Store;

const COMMAND: &str = "qc";
const TABLE: &str = "samples.tsv";

/// The samples to check.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct QcSettings {
    /// The sample sheet: a `sample` column, any others, and a `path` column unless there is a --matrix
    #[arg(long, value_name = "SHEET")]
    pub samples: PathBuf,
    /// A store that `methwave import` made, instead of importing into the folder
    #[arg(long, value_name = "DIR")]
    pub store: Option<PathBuf>,
    /// How the input is read.
    #[command(flatten)]
    pub import: ImportSettings,
}

/// The folder's `summary.json`.
#[derive(Serialize, Deserialize)]
struct QcSummary {
    command: String,
    version: String,
    samples: usize,
    loci: usize,
    warnings: Vec<Warning>,
}

/// Checks the samples, writes `report.html`, `samples.tsv` and `summary.json` in `out`, and returns the
/// warnings. The data are imported into its `store`, which a run can then use.
pub fn qc(
    settings: &QcSettings,
    out: &Path,
    overwrite: bool,
    progress: &dyn Progress,
) -> Result<Vec<Warning>> {
    let progress = &WarningLog::new(progress, &[]);
    if settings.store.is_some() && settings.import != ImportSettings::default() {
        refuse!("--store is already imported, so --matrix and the other input options cannot apply");
    }
    let store = settings.store.as_deref().map(Store::open).transpose()?;
    let sheet = read_sheet(&settings.samples, &settings.import, store.as_ref())?;
    store.iter().try_for_each(|store| check_sheet(&sheet, store, progress))?;
    let _lock = FolderLock::claim(out, || survey(out, overwrite, &settings.samples))?;
    let store = store
        .map_or_else(|| input::import(&sheet, &settings.import, &out.join(STORE), overwrite, progress), Ok)?;
    let (names, columns) = (sheet.samples(), SheetColumn::all(&sheet));
    let checks = Checks::new(&store, &find_samples(&store, names)?)?;
    checks
        .warnings(names, &columns, &columns, store.warnings())
        .iter()
        .for_each(|warning| progress.warn(warning));

    let (warnings, distances) = (progress.warnings(), checks.distances([&Vec::from_iter(0..names.len())]));
    let table =
        SampleTable { checks: &checks, names, columns, distances, flags: samples::flags(names, &warnings) };
    let (command, version) = (COMMAND.into(), env!("CARGO_PKG_VERSION").into());
    let summary = QcSummary { command, version, samples: names.len(), loci: store.loci(), warnings };
    let results = [
        TsvWriter::default().file(&out.join(TABLE), &table.batch().at(out)?)?,
        report::qc_file(out, &table, &summary.warnings)?,
        files::json_file(&out.join(SUMMARY), &summary)?,
    ];
    files::commit_all(results, || Ok(())).map(|()| summary.warnings)
}

/// Refuses a folder that holds another command's results, or without `overwrite` anyone's files.
fn survey(out: &Path, overwrite: bool, sheet: &Path) -> Result<()> {
    let is_ours = files::read_json::<QcSummary>(&out.join(SUMMARY)).is_ok_and(|own| own.command == COMMAND);
    if !is_ours && [SUMMARY, RECORD].iter().any(|name| out.join(name).exists()) {
        refuse!("{} holds the results of another command; choose another --out", out.display());
    }
    if out
        .join(TABLE)
        .canonicalize()
        .is_ok_and(|table| sheet.canonicalize().is_ok_and(|sheet| sheet == table))
    {
        refuse!("the sheet {} would be replaced by a result; choose another --out", sheet.display());
    }
    let ledger = Ledger::read(out)?;
    match files::occupant(out, &ledger.names().chain([STORE]).collect::<Vec<_>>())? {
        Some(name) if !is_ours && !overwrite => {
            Err(files::occupied(out, &format!("other files, such as {name}")))
        }
        _ => ledger.check([TABLE, report::FILE, SUMMARY]),
    }
}
