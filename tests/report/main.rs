//! The report, the figures, the annotation and the exports, through the command line.

mod annotation;
mod exports;
#[allow(dead_code)]
#[path = "../safety/fixture.rs"]
mod fixture;
mod genes;
mod pages;
mod values;
