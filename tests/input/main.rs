//! From users' files to the store. Ignored tests need public examples, in the folder that
//! `METHWAVE_SHARED` names.

mod designs;
mod faults;
mod fixture;
mod formats;
mod fuzz;
mod layouts;
mod loci;
mod matrices;
mod public;
mod sheets;
mod store;
mod tables;
mod writers;
