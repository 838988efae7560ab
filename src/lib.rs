//! Differential DNA methylation across whole genomes.

pub mod annotation;
pub mod covariates;
pub mod design;
pub mod distribution;
pub mod error;
pub mod files;
pub mod genome;
pub mod hmm;
pub mod inference;
pub mod input;
pub mod linear;
pub mod lis;
pub mod loci;
pub mod model;
pub mod output;
pub mod parallel;
pub mod posterior;
pub mod progress;
pub mod report;
pub mod run;
pub mod scan;
pub mod sealed;
pub mod simd;
pub mod simulate;
pub mod store;
pub mod study;
pub mod wavelet;

pub use error::{Error, Result};
