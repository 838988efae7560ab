//! Vectors, dense algebra, tails of distributions, and the wavelet transform.

pub mod cluster;
pub mod dense;
pub mod distribution;
pub mod linear;
pub mod simd;
pub mod wavelet;

use std::ops::Range;

/// Cuts a range into consecutive ones of at most `length`.
pub fn cut(loci: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    loci.clone().step_by(length).map(move |start| start..(start + length).min(loci.end))
}
