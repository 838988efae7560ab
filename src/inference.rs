//! From statistics to lists with error rates.

pub mod bands;
pub mod boundaries;
pub mod calibration;
pub mod direction;
pub mod regions;
pub mod step_up;
