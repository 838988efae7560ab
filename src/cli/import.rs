//! `methwave import`: only build the store.

use std::path::PathBuf;

use methwave::Result;
use methwave::input::Sheet;
use methwave::input::{self, ImportSettings, Shard};
use methwave::progress::Progress;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The sample sheet: a `sample` column, and a `path` column unless there is a --matrix
    #[arg(long, value_name = "SHEET")]
    samples: PathBuf,
    /// The folder for the store
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace an earlier store, once the new one is complete
    #[arg(long)]
    overwrite: bool,
    /// Parse only this share of the files; the same command without --shard then merges
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    settings: ImportSettings,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    let Arguments { samples, out, overwrite, shard, settings } = arguments;
    let sheet = Sheet::read(samples)?;
    match *shard {
        Some(shard) => input::import_shard(&sheet, settings, out, *overwrite, shard, progress),
        None => input::import(&sheet, settings, out, *overwrite, progress).map(drop),
    }
}
