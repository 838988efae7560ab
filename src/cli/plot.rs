//! `methwave plot`.

use std::path::PathBuf;

use methwave::Result;
use methwave::input::bed::Interval;
use methwave::progress::Progress;
use methwave::run::Run;
use methwave::run::Sources;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The run's folder, or the subfolder of one of its tests
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// 1-based and inclusive, as in chr19:1000-5000
    #[arg(long, value_name = "CHROM:FIRST-LAST")]
    region: Interval,
    /// The figure, whose name ends in .svg or .png
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    annotation: Sources,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    Run::plot(&arguments.folder, &arguments.region, &arguments.annotation, &arguments.out, progress)
}
