//! Differential DNA methylation across whole genomes.

pub mod distribution;
pub mod error;
pub mod files;
pub mod hmm;
pub mod inference;
pub mod input;
pub mod output;
pub mod progress;
pub mod simd;
pub mod store;

pub use error::{Error, Result};
