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
    #[arg(long, value_name = "DIR", required_unless_present = "list_files")]
    out: Option<PathBuf>,
    /// Replace an earlier store, once the new one is complete
    #[arg(long)]
    overwrite: bool,
    /// Parse only this share of the files; the same command without --shard then merges
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Only print the files that would be read, one to a line, for a workflow to watch
    #[arg(long)]
    list_files: bool,
    #[command(flatten)]
    settings: ImportSettings,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    let Arguments { samples, out, overwrite, shard, list_files, settings } = arguments;
    let sheet = Sheet::read_for(samples, settings)?;
    let Some(out) = out.as_ref().filter(|_| !list_files) else {
        let paths = input::list_files(&sheet, settings)?;
        let mut lines = paths.iter().flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\n"]);
        return super::terminal::to_stdout(|out| lines.try_for_each(|bytes| out.write_all(bytes)));
    };
    match *shard {
        Some(shard) => input::import_shard(&sheet, settings, out, *overwrite, shard, progress),
        None => input::import(&sheet, settings, out, *overwrite, progress).map(drop),
    }
}
