//! `methwave export`.

use std::path::PathBuf;

use methwave::Result;
use methwave::progress::Progress;
use methwave::run::Run;

#[derive(Debug, clap::Args)]
#[command(after_help = "Without an option, both are written.")]
pub struct Arguments {
    /// The run's folder, or one test's subfolder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write tracks/: bigWig files of the loci and a coloured BED file of the regions
    #[arg(long)]
    tracks: bool,
    /// Write sites.tsv.gz with a tabix index
    #[arg(long)]
    tsv: bool,
}

pub fn execute(Arguments { folder, tracks, tsv }: &Arguments, progress: &dyn Progress) -> Result<()> {
    let run = Run::open(folder, false)?;
    if *tracks || !tsv {
        run.export_tracks(progress)?;
    }
    if *tsv || !tracks { run.export_loci(progress) } else { Ok(()) }
}
