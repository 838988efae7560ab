//! `methwave qc`.

use std::path::PathBuf;

use methwave::Result;
use methwave::progress::Progress;
use methwave::run::{self, QcSettings};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The folder for the checks, and for the store, which `run --store DIR/store` can reuse
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Import again, or write beside other files
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    settings: QcSettings,
}

pub fn execute(Arguments { out, overwrite, settings }: &Arguments, progress: &dyn Progress) -> Result<()> {
    if run::qc(settings, out, *overwrite, progress)?.is_empty() {
        progress.note("No sample is in doubt");
    }
    progress.note(&format!("The checks are in {}; start with report.html", out.display()));
    Ok(())
}
