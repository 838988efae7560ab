//! `methwave enrich`.

use std::path::PathBuf;

use methwave::Result;
use methwave::progress::Progress;
use methwave::run::{EnrichSettings, Run, Sources};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The run's folder, or one test's subfolder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    settings: EnrichSettings,
    #[command(flatten)]
    annotation: Sources,
}

pub fn execute(
    Arguments { folder, settings, annotation }: &Arguments,
    progress: &dyn Progress,
) -> Result<()> {
    let mut run = Run::open(folder, false)?;
    run.annotate(annotation, progress)?;
    run.enrich(settings, progress)?;
    progress.note(&format!("The results are in enrichment.tsv and the report, in {}", folder.display()));
    Ok(())
}
