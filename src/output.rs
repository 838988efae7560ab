//! The files that results are written to.

pub mod table;
