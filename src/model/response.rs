//! What the model is fitted to, and the random numbers that a derived response needs.

use super::reads::ReadNoise;
use super::spread::Spread;

/// The values that a study hands to the model and to the scan.
#[derive(Debug, Clone, Default)]
pub enum Response {
    /// The samples' own.
    #[default]
    Level,
    /// Their deviations from their groups.
    Spread(Box<Spread>),
    /// Copies of two samples, which differ as resampled reads would.
    Reads(ReadNoise),
}

/// Wellons's 32-bit hash. Random numbers that follow from a locus's place are the same in any tile.
#[inline(always)]
pub(super) fn mix(mut bits: u32) -> u32 {
    bits = (bits ^ bits >> 16).wrapping_mul(0x7feb_352d);
    bits = (bits ^ bits >> 15).wrapping_mul(0x846c_a68b);
    bits ^ bits >> 16
}

/// A number from 0 to 1 that follows from a key.
#[inline(always)]
pub(super) fn uniform(key: u32) -> f32 {
    (mix(key) >> 8) as i32 as f32 / (1 << 24) as f32
}
