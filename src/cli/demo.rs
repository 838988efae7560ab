//! `methwave demo`.

use std::path::{Path, PathBuf};

use methwave::progress::Progress;
use methwave::simulate::{self, Plan};
use methwave::{Error, Result, internals::files, run};

const INPUT: &str = "demo-input";

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The folder for the results; the simulated study goes into its `demo-input`
    #[arg(long, value_name = "DIR", default_value = "methwave-demo")]
    out: PathBuf,
}

pub fn execute(Arguments { out }: &Arguments, progress: &dyn Progress) -> Result<()> {
    let input = out.join(INPUT);
    let study = simulate::Settings {
        samples: 12,
        loci: 50_000,
        contigs: Some(2),
        design: Plan::Paired,
        ..Default::default()
    };
    check(out, &study.analysis(&input))?;
    let settings = simulate::write(&study, &input, true, progress)?;
    progress.note(&format!(
        "Simulated six pairs of samples; the true regions are in {}",
        input.join("truth.bed").display()
    ));
    run::run(&settings, out, true, progress)?;
    progress.note(&format!("Results are in {}; start with report.html", out.display()));
    Ok(())
}

/// Refuses a folder that holds anything but the `demo`, finished or not.
fn check(out: &Path, demo: &run::Settings) -> Result<()> {
    let is_demo = |earlier: &run::Settings| {
        earlier.samples.ends_with(Path::new(INPUT).join("samples.csv"))
            && (&earlier.design, &earlier.import, &earlier.store) == (&demo.design, &demo.import, &None)
    };
    let begun: &[&str] = if out.join(INPUT).exists() { &[INPUT, "store"] } else { &[] };
    let holds = match run::Run::settings_in(out) {
        Some(earlier) if is_demo(&earlier) => return Ok(()),
        Some(_) => "a run that is not the demo",
        None if files::occupant(out, begun)?.is_none() => return Ok(()),
        None => "other files",
    };
    Err(Error::Refused(format!("{} holds {holds}; choose another --out", out.display())))
}
