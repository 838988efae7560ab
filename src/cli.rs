//! The command line: one file for each subcommand.

mod call;
mod demo;
mod draws;
mod enrich;
mod export;
mod fit;
mod import;
mod json_lines;
mod lis;
mod plot;
mod qc;
mod query;
mod report;
mod run;
mod simulate;
mod sites;
mod terminal;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use methwave::progress::Progress;
use methwave::{Error, Result};

use json_lines::JsonLines;
use terminal::Terminal;

/// Find differential DNA methylation across whole genomes.
#[derive(Debug, Parser)]
#[command(name = "methwave", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Worker threads [default: all]
    #[arg(long, global = true, value_name = "N", help_heading = "General", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Print only errors
    #[arg(long, global = true, help_heading = "General")]
    quiet: bool,
    /// Print messages and progress as lines of JSON, for programs
    #[arg(long, global = true, help_heading = "General", conflicts_with = "quiet")]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Simulate a small study, analyse it and write the report
    Demo(demo::Arguments),
    /// Check the samples before any design: components, clustering, sex and labels
    Qc(Box<qc::Arguments>),
    /// Analyse a study: from a sample sheet and methylation files to regions and a report
    Run(Box<run::Arguments>),
    /// Repeat a run's second pass with other thresholds; nothing is sampled again
    Call(call::Arguments),
    /// Write a run's report again, and annotate its regions with genes or islands
    Report(report::Arguments),
    /// Test whether a run's regions favour some gene sets or features
    Enrich(enrich::Arguments),
    /// Draw any region of a run, or a figure of the whole study, as PDF, SVG or PNG
    Plot(plot::Arguments),
    /// Write a run's tracks for genome browsers, and its loci as indexed text
    Export(export::Arguments),
    /// Print the table of loci, or a part of it
    Sites(sites::Arguments),
    /// Print the posterior of the mean difference over each region of a BED file
    Query(query::Arguments),
    /// Print the posterior draws of the effect in a region
    Draws(draws::Arguments),
    /// Only build the store, which `run --store` then reuses for any design
    Import(Box<import::Arguments>),
    /// Rank any table of z-scores with the hidden Markov model
    Lis(Box<lis::Arguments>),
    /// Write a study of any size with known truth
    Simulate(simulate::Arguments),
    /// Do one share of the first pass of a `run --plan-only`, as a cluster job
    Fit(fit::Arguments),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let (terminal, lines) = (Terminal::new(arguments.quiet || arguments.json), JsonLines::default());
    let progress: &dyn Progress = if arguments.json { &lines } else { &terminal };
    let outcome = execute(arguments, progress);
    terminal.finish();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader of our output, such as `head`, has seen enough.
        Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            // A full or closed stderr leaves only the exit code.
            writeln!(std::io::stderr(), "error: {error}").ok();
            ExitCode::FAILURE
        }
    }
}

fn execute(arguments: Arguments, terminal: &dyn Progress) -> Result<()> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.threads.map_or(0, usize::from))
        .build_global()
        .map_err(|error| Error::Refused(format!("cannot start the worker threads: {error}")))?;
    match arguments.command {
        Command::Demo(arguments) => demo::execute(&arguments, terminal),
        Command::Qc(arguments) => qc::execute(&arguments, terminal),
        Command::Run(arguments) => run::execute(&arguments, terminal),
        Command::Call(arguments) => call::execute(&arguments, terminal),
        Command::Report(arguments) => report::execute(&arguments, terminal),
        Command::Enrich(arguments) => enrich::execute(&arguments, terminal),
        Command::Plot(arguments) => plot::execute(&arguments, terminal),
        Command::Export(arguments) => export::execute(&arguments, terminal),
        Command::Sites(arguments) => sites::execute(&arguments),
        Command::Query(arguments) => query::execute(&arguments, terminal),
        Command::Simulate(arguments) => simulate::execute(&arguments, terminal),
        Command::Fit(arguments) => fit::execute(&arguments, terminal),
        Command::Draws(arguments) => draws::execute(&arguments, terminal),
        Command::Import(arguments) => import::execute(&arguments, terminal),
        Command::Lis(arguments) => lis::execute(&arguments, terminal),
        Command::Completions { shell } => {
            let mut command = <Arguments as clap::CommandFactory>::command();
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, "methwave", &mut script);
            terminal::to_stdout(|out| out.write_all(&script))
        }
    }
}
