//! The files that results are written to, and their reading for the report and the exports.

mod bigwig;
pub mod listed;
pub mod loci;
pub mod regions;
pub mod sites;
mod tabix;
pub mod table;
pub mod text;
pub mod tracks;
