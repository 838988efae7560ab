//! `methwave fit`.

use std::path::PathBuf;

use methwave::Result;
use methwave::input::Shard;
use methwave::progress::Progress;
use methwave::run::Run;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The run's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// This job's share of the tiles
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    Run::open(&arguments.folder, true)?.fit(arguments.shard, progress)
}
