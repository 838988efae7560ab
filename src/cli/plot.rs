//! `methwave plot`.

use std::path::PathBuf;

use methwave::Result;
use methwave::progress::Progress;
use methwave::run::{PlotSettings, Run, Sources};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The run's folder, or the subfolder of one of its tests
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The figure, whose name ends in .pdf, .svg or .png
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    settings: PlotSettings,
    #[command(flatten)]
    annotation: Sources,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    Run::draw(&arguments.folder, &arguments.settings, &arguments.annotation, &arguments.out, progress)
}
