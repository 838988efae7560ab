//! How the library, which never prints, tells its caller what it is doing.

/// Receives messages and progress. Every method does nothing by default.
pub trait Progress: Sync {
    /// A line for the user: what was understood, dropped or found.
    fn note(&self, _message: &str) {}

    /// A stage of `steps` steps begins, and the previous one is over.
    fn begin(&self, _stage: &str, _steps: u64) {}

    /// Some steps of the current stage are done. Worker threads call this.
    fn advance(&self, _steps: u64) {}
}

/// Ignores everything.
#[derive(Debug, Clone, Copy)]
pub struct Silent;

impl Progress for Silent {}
