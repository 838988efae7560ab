//! `methwave demo`.

use std::path::PathBuf;

use methwave::progress::Progress;
use methwave::simulate::{self, Plan};
use methwave::{Error, Result, internals::files, run};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The folder for the results; the simulated study goes into its `demo-input`
    #[arg(long, value_name = "DIR", default_value = "methwave-demo")]
    out: PathBuf,
}

pub fn execute(Arguments { out }: &Arguments, progress: &dyn Progress) -> Result<()> {
    let input = out.join("demo-input");
    if !input.exists() && !files::names_in(out)?.is_empty() {
        return Err(Error::Refused(format!("{} holds other files; choose another --out", out.display())));
    }
    let study = simulate::Settings {
        samples: 12,
        loci: 50_000,
        contigs: Some(2),
        design: Plan::Paired,
        ..Default::default()
    };
    let settings = simulate::write(&study, &input, true, progress)?;
    progress.note(&format!(
        "Simulated six pairs of samples; the true regions are in {}",
        input.join("truth.bed").display()
    ));
    run::run(&settings, out, true, progress)?;
    progress.note(&format!("Results are in {}; start with report.html", out.display()));
    Ok(())
}
