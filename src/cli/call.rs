//! `methwave call`.

use std::path::PathBuf;

use methwave::Result;
use methwave::progress::Progress;
use methwave::run::Sources;
use methwave::run::{Run, Thresholds};

#[derive(Debug, clap::Args)]
#[command(after_help = "A threshold that is not given keeps the value that `methwave run` had.")]
pub struct Arguments {
    /// The run's folder, or one test's subfolder, whose tables are replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Also write the loci as sites.tsv.gz, with a tabix index
    #[arg(long)]
    tsv: bool,
    #[command(flatten)]
    thresholds: Thresholds,
    #[command(flatten)]
    annotation: Sources,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    let mut run = Run::open(&arguments.folder, false)?;
    run.annotate(&arguments.annotation, progress)?;
    run.call(&arguments.thresholds, progress)?;
    if arguments.tsv { run.export_loci(progress) } else { Ok(()) }
}
