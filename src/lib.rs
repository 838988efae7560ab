//! Differential DNA methylation across whole genomes.

pub mod covariates;
pub mod distribution;
pub mod error;
pub mod files;
pub mod hmm;
pub mod inference;
pub mod input;
pub mod lis;
pub mod loci;
pub mod output;
pub mod progress;
pub mod simd;
pub mod model;
pub mod posterior;
pub mod genome;
pub mod sealed;
pub mod store;
pub mod wavelet;
pub mod design;
pub mod linear;

pub use error::{Error, Result};
