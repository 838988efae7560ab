//! The files that results are written to, and their reading for the report and the exports.

pub mod annotation;
mod bigwig;
pub mod colour;
pub mod listed;
pub mod regions;
pub mod site_writer;
pub mod sites;
pub mod sites_text;
pub mod summary;
mod tabix;
pub mod tracks;
