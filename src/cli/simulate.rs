//! `methwave simulate`.

use std::path::PathBuf;

use methwave::Result;
use methwave::progress::Progress;
use methwave::simulate::{self, Settings};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The folder for samples.csv, the data and truth.bed
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Write to a folder that holds other files
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    let run = simulate::write(&arguments.settings, &arguments.out, arguments.overwrite, progress)?;
    let matrix = if run.import.matrix.is_some() { " and its matrix" } else { "" };
    progress.note(&format!(
        "Analyse {}{matrix} with --design '{}' --test {}",
        run.samples.display(),
        run.design.design,
        run.design.test.concat()
    ));
    Ok(())
}
