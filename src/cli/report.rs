//! `methwave report`.

use std::path::PathBuf;

use methwave::Result;
use methwave::progress::Progress;
use methwave::run::Run;
use methwave::run::Sources;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The run's folder, or one test's subfolder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    annotation: Sources,
}

pub fn execute(Arguments { folder, annotation }: &Arguments, progress: &dyn Progress) -> Result<()> {
    let mut run = Run::open(folder, false)?;
    run.annotate(annotation, progress)?;
    run.report(progress)?;
    progress.note(&format!("The report is {}", folder.join("report.html").display()));
    Ok(())
}
