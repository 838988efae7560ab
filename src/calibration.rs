//! From statistics to lists with error rates.

pub mod adjusted;
pub mod bands;
pub mod lists;
pub mod step_up;
pub mod tally;

use crate::numeric::simd::ROW;

/// The null labellings for a level: enough that its share of all labellings is at least two.
pub fn relabellings(level: f64) -> usize {
    ((2.0 / level).ceil() as usize).next_multiple_of(ROW) - 1
}
