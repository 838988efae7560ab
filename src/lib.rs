//! Differential DNA methylation across whole genomes, with error rates calibrated by relabelling.
//!
//! [`run`] has the steps of the command line. It reports through a [`progress::Progress`], returns
//! every fault as an [`Error`], and works on the current rayon pool. `docs/methods.md` gives the
//! statistics. Settings gain fields between releases, so build them from their `Default`.
//!
//! ```
//! use methwave::input::Shard;
//! use methwave::progress::Silent;
//! use methwave::run::{Results, Run, Settings, Thresholds};
//! use methwave::simulate;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let (data, out) = (folder.path().join("data"), folder.path().join("results"));
//! let study = simulate::Settings { loci: 5000, share: 0.05, ..Default::default() };
//! simulate::write(&study, &data, false, &Silent)?;
//!
//! let mut settings = Settings { samples: data.join("samples.csv"), ..Default::default() };
//! settings.design.design = "~ group + age".into();
//! settings.design.test = vec!["group".into()];
//!
//! // `run::run` does these three steps in one call.
//! let run = Run::prepare(&settings, &out, false, &Silent)?;
//! run.fit(Shard::ALL, &Silent)?;
//! let summaries = run.call(&Thresholds { min_loci: Some(3), ..Default::default() }, &Silent)?;
//! assert_eq!(summaries[0].comparison, "tumour minus normal");
//! assert!(summaries[0].calls.regions > 0);
//!
//! // The posterior of the mean difference in a true region, from the archive alone.
//! let regions = methwave::input::bed::read(&data.join("truth.bed"))?;
//! let answers = Results::open(&out)?.query(&regions, 0.05, 0.02, &Silent)?;
//! assert!(answers[0].posterior.is_some_and(|posterior| posterior.prob_delta > 0.9));
//! # Ok(())
//! # }
//! ```

pub mod hmm;
pub mod input;
pub mod lis;
pub mod progress;
pub mod run;
pub mod simulate;

mod calibration;
mod design;
mod disk;
mod error;
mod genome;
mod model;
mod numeric;
mod posterior;
mod regions;
mod report;
mod results;
mod samples;
mod settings;
mod store;
mod text;

pub use error::{Error, Result};

/// What the command, the tests and the benchmarks need beyond the API. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::calibration::step_up;
    pub use crate::design::{Design, DesignData};
    pub use crate::disk::parquet::TableWriter;
    pub use crate::disk::{files, sealed};
    pub use crate::error::AtPath;
    pub use crate::genome::manifest::{Infinium, Manifest};
    pub use crate::genome::{Genome, cut};
    pub use crate::input::covariates::{Covariates, References};
    pub use crate::numeric::distribution::z_from_t;
    pub use crate::numeric::simd::{LANES, Row};
    pub use crate::numeric::wavelet::Transform;
    pub use crate::posterior::{
        CHUNK, Draws, Extent, Layout, Link, Margins, Question, Recipe, Sampler, Sampling, Sweep, tail_and_sd,
    };
    pub use crate::results::annotation::Annotation;
    pub use crate::results::regions::Listed;
    pub use crate::results::sites_text::sites_as_text;
    pub use crate::text::open as open_text;
    pub use crate::text::table::Table;
}
