//! The files that results are written to, and their reading for the report and the exports.

pub mod annotation;
mod bigwig;
pub mod colour;
pub mod columns;
pub mod regions;
pub mod site_writer;
pub mod sites;
pub mod sites_text;
pub mod summary;
mod tabix;
pub mod tracks;
pub mod tsv;

use std::path::Path;

use crate::error::Error;

/// The fault of a table that is not as a call wrote it.
fn changed(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::input(path, format!("it is damaged ({problem}); `methwave call` writes it again"))
}
