//! `methwave call`.

use std::path::PathBuf;

use methwave::Result;
use methwave::progress::Progress;
use methwave::run::{Run, Thresholds};

#[derive(Debug, clap::Args)]
#[command(after_help = "A threshold that is not given keeps the value that `methwave run` had.")]
pub struct Arguments {
    /// The run's folder, or one test's subfolder, whose tables are replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    thresholds: Thresholds,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    Run::open(&arguments.folder, false)?.call(&arguments.thresholds, progress).map(drop)
}
