//! From statistics to lists with error rates.

pub mod calibration;
pub mod step_up;
