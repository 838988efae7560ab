//! x
pub mod equations;
pub mod solver;
pub mod variance;
mod scale;
pub use scale::Scale;
