//! How the library, which never prints, tells its caller what it is doing.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

/// A doubt that does not stop the work. The terminal, the report and `summary.json` show the same ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// What programs know it by, such as `few_loci`. `formats/run.md` lists the kinds.
    pub kind: String,
    /// The samples that it concerns, if any.
    pub samples: Vec<String>,
    /// The doubt and what to do about it, in words that name those samples.
    pub text: String,
}

impl Warning {
    /// A warning about no sample in particular.
    pub fn new(kind: &str, text: impl Into<String>) -> Self {
        Self { kind: kind.into(), samples: Vec::new(), text: text.into() }
    }

    /// The same, about these samples.
    pub fn about(self, samples: impl IntoIterator<Item: ToString>) -> Self {
        Self { samples: samples.into_iter().map(|sample| sample.to_string()).collect(), ..self }
    }
}

/// Receives messages and progress. By default, all are ignored.
pub trait Progress: Sync {
    /// A line for the user: what was understood, dropped or found.
    fn note(&self, _message: &str) {}

    /// A doubt about the data or the result. By default it becomes a note.
    fn warn(&self, warning: &Warning) {
        self.note(&format!("Warning: {}", warning.text));
    }

    /// A stage of `steps` steps begins, and the previous one is over.
    fn begin(&self, _stage: &str, _steps: u64) {}

    /// Some steps of the current stage are done. Worker threads call this.
    fn advance(&self, _steps: u64) {}
}

/// Ignores everything.
#[derive(Debug, Clone, Copy)]
pub struct Silent;

impl Progress for Silent {}

/// Passes everything on, and keeps the warnings. One that it has already is not passed on again.
pub(crate) struct WarningLog<'a> {
    inner: &'a dyn Progress,
    warnings: Mutex<Vec<Warning>>,
}

impl<'a> WarningLog<'a> {
    /// Starts with the warnings that were `given` before.
    pub fn new(inner: &'a dyn Progress, given: &[Warning]) -> Self {
        Self { inner, warnings: Mutex::new(given.to_vec()) }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Progress for WarningLog<'_> {
    fn note(&self, message: &str) {
        self.inner.note(message);
    }

    fn warn(&self, warning: &Warning) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
            self.inner.warn(warning);
        }
    }

    fn begin(&self, stage: &str, steps: u64) {
        self.inner.begin(stage, steps);
    }

    fn advance(&self, steps: u64) {
        self.inner.advance(steps);
    }
}
