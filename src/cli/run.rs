//! `methwave run`.

use std::path::PathBuf;

use methwave::Result;
use methwave::progress::Progress;
use methwave::run::{self, Run, Settings};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The folder for the results. The same command resumes an interrupted run in it
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace a finished or a different run, or write beside other files
    #[arg(long)]
    overwrite: bool,
    /// Stop before the first pass, for `methwave fit` jobs to share it and `methwave call` to finish
    #[arg(long)]
    plan_only: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    let Arguments { out, overwrite, plan_only, settings } = arguments;
    if *plan_only {
        return Run::prepare(settings, out, *overwrite, progress).map(drop);
    }
    run::run(settings, out, *overwrite, progress)?;
    progress.note(&format!("Results are in {}; start with report.html", out.display()));
    Ok(())
}
