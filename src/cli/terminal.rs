//! Messages and progress bars on stderr, data on stdout.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use methwave::Result;
use methwave::internals::AtPath;
use methwave::progress::Progress;

/// Shows the library's progress, unless it is quiet.
pub struct Terminal {
    bar: Option<ProgressBar>,
}

impl Terminal {
    pub fn new(quiet: bool) -> Self {
        let style = ProgressStyle::with_template("{msg:24} {bar:40} {percent:>3}%  {eta} left")
            .expect("the template is valid");
        Self { bar: (!quiet).then(|| ProgressBar::no_length().with_style(style)) }
    }

    pub fn finish(&self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

impl Progress for Terminal {
    fn note(&self, message: &str) {
        if let Some(bar) = &self.bar {
            // A closed stderr is no reason to stop the work.
            bar.suspend(|| writeln!(io::stderr(), "{message}").ok());
        }
    }

    fn begin(&self, stage: &str, steps: u64) {
        if let Some(bar) = &self.bar {
            bar.reset();
            bar.set_length(steps);
            bar.set_message(stage.to_owned());
        }
    }

    fn advance(&self, steps: u64) {
        if let Some(bar) = &self.bar {
            bar.inc(steps);
        }
    }
}

/// Lets `fill` write to a buffered stdout.
pub fn to_stdout(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    fill(&mut out).and_then(|()| out.flush()).at(Path::new("standard output"))
}
