//! The files that results are written to.

pub mod regions;
pub mod table;
pub mod text;
