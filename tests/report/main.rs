//! The report, the figures, the annotation and the exports, through the command line.

mod annotation;
mod array;
mod enrichment;
mod exports;
mod figures;
#[allow(dead_code)]
#[path = "../safety/fixture.rs"]
mod fixture;
mod genes;
mod pages;
mod qc;
mod tables;
mod values;
