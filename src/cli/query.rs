//! `methwave query`.

use std::path::PathBuf;

use methwave::Result;
use methwave::input::bed;
use methwave::progress::Progress;
use methwave::run::{Answer, Results, Thresholds};

use super::terminal;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The run's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The regions
    #[arg(long, value_name = "BED")]
    regions: PathBuf,
    /// The chance that the credible intervals leave out
    #[arg(long, value_name = "LEVEL", default_value_t = Thresholds::default().fdr())]
    fdr: f64,
    /// The smallest difference that matters, on the 0-1 scale
    #[arg(long, value_name = "DIFF", default_value_t = Thresholds::default().delta())]
    delta: f64,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    let (results, intervals) = (Results::open(&arguments.folder)?, bed::read(&arguments.regions)?);
    let answers = results.query(&intervals, arguments.fdr, arguments.delta, progress)?;
    terminal::to_stdout(|out| Answer::write_table(&intervals, &answers, out))
}
