//! `methwave lis`.

use std::path::PathBuf;

use methwave::Result;
use methwave::hmm::ModelScore;
use methwave::lis::{self, Settings};
use methwave::progress::Progress;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A table of chrom, pos, and z or t and df, such as limma's or DSS's output
    table: PathBuf,
    /// The folder for sites.parquet and summary.json
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Write to a folder that holds other results or other files
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn execute(arguments: &Arguments, progress: &dyn Progress) -> Result<()> {
    let Arguments { table, out, overwrite, settings } = arguments;
    let summary = lis::run(table, out, settings, *overwrite, progress)?;
    if let Some(models) = &summary.model_comparison {
        progress.note(&comparison_table(models));
    }
    let unsettled = summary.hmm.iter().filter(|group| !group.fit.converged).count();
    if unsettled > 0 {
        let fits = summary.hmm.len();
        progress
            .note(&format!("{unsettled} of {fits} fits stopped at the limit on passes; see summary.json"));
    }
    let (calls, level, out) = (summary.calls, settings.fdr, out.display());
    progress.note(&format!("at level {level}, LIS flags {} loci and BH {}; see {out}", calls.lis, calls.bh));
    Ok(())
}

fn comparison_table(models: &[ModelScore]) -> String {
    let mut table = format!(
        "{:32}{:>14}{:>14}{:>18}",
        "BIC (smaller is better)", "mixture", "kernel", "symmetric kernel"
    );
    for ModelScore { model, mixture, kernel, symmetric_kernel, .. } in models {
        table += &format!("\n{model:32}{mixture:14.1}{kernel:14.1}{symmetric_kernel:18.1}");
    }
    table
}
