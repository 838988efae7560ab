//! From statistics to lists with error rates.

pub mod calibration;
