//! `methwave draws`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use methwave::Result;
use methwave::input::bed::Interval;
use methwave::internals::AtPath;
use methwave::progress::Progress;
use methwave::run::Results;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The run's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// 1-based and inclusive, as in chr19:1000-5000
    #[arg(long, value_name = "CHROM:FIRST-LAST")]
    region: Interval,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let results = Results::open(&arguments.folder)?;
    results.warn_of_scope(progress);
    results.write_draws(&arguments.region, &mut out)?;
    out.flush().at(Path::new("standard output"))
}
