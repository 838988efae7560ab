//! x
pub mod archive;
pub mod draws;
pub mod noise;
pub mod sampler;
mod tile;
