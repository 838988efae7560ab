//! From statistics to lists with error rates.

pub mod adjusted;
pub mod bands;
pub mod lists;
pub mod step_up;
pub mod tally;
