//! Designs, the mixed model, the posterior and the lists, through the library and the command.

mod adjustments;
mod archive;
mod awkward;
mod commands;
mod coverage;
mod designs;
mod gibbs;
mod lists;
mod plain_scan;
mod questions;
mod references;
mod regions;
mod sampler;
mod selection;
mod smoothing;
mod study;
mod wide;
