//! Vectors, dense algebra, tails of distributions, and the wavelet transform.

pub mod cluster;
pub mod distribution;
pub mod linear;
pub mod simd;
pub mod wavelet;
