//! The library's one error type.

use std::io;
use std::path::{Path, PathBuf};

/// Why a step stopped. Every message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused to read or write a file.
    #[error("{}: {source}{}", path.display(), io_remedy(source))]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A user's file holds something that cannot be read as it stands.
    #[error("{}{}: {problem}", path.display(), line.map(|n| format!(", line {n}")).unwrap_or_default())]
    Input {
        /// The file.
        path: PathBuf,
        /// The 1-based line, when one line is at fault.
        line: Option<u64>,
        /// What was found and what to do about it.
        problem: String,
    },
    /// A file that methwave wrote has been truncated or changed since.
    #[error("{} is damaged ({problem}); restore it from a copy, or {remedy}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// The check that failed.
        problem: String,
        /// What brings it back when there is no copy.
        remedy: &'static str,
    },
    /// The design or the settings cannot be carried out.
    #[error("{0}")]
    Refused(String),
}

/// A result with the library's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

fn io_remedy(source: &io::Error) -> &'static str {
    match source.kind() {
        io::ErrorKind::NotFound => "; check the path",
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "; change its permissions or choose another folder"
        }
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; free some space and repeat the command, which resumes"
        }
        io::ErrorKind::FileTooLarge => {
            "; raise the limit on file sizes and repeat the command, which resumes"
        }
        _ => "",
    }
}

impl Error {
    /// The remedy for a damaged file that nothing repairs.
    pub const MAKE_AGAIN: &str = "repeat the command that made it with --overwrite";

    /// A fault in a user's file as a whole.
    pub fn input(path: &Path, problem: impl Into<String>) -> Self {
        Self::Input { path: path.into(), line: None, problem: problem.into() }
    }

    /// A fault in one line of a user's file.
    pub fn at_line(path: &Path, line: u64, problem: impl Into<String>) -> Self {
        Self::Input { path: path.into(), line: Some(line), problem: problem.into() }
    }

    /// The message without the remedy for a damaged file, for a step that repairs it.
    pub fn cause(&self) -> String {
        match self {
            Self::Damaged { path, problem, .. } => format!("{} is damaged ({problem})", path.display()),
            other => other.to_string(),
        }
    }

    /// A fault in a file that methwave wrote.
    pub fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.into(), problem: problem.to_string(), remedy: Self::MAKE_AGAIN }
    }
}

/// Names the file that an I/O error concerns.
pub trait AtPath<T> {
    /// Wraps the error with `path`.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.into(), source })
    }
}

/// Returns early with [`Error::Refused`] and a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Refused(format!($($message)*)))
    };
}
pub(crate) use refuse;
