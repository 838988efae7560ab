//! Differential DNA methylation across whole genomes, with error rates calibrated by relabelling.
//!
//! [`run`] has the steps of the command line. It reports through a [`progress::Progress`], returns
//! every fault as an [`Error`], and works on the current rayon pool. `docs/methods.md` gives the
//! statistics, and `docs/code.md` maps the other modules, which may change between releases.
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
//! let regions = methwave::genome::bed::read(&data.join("truth.bed"))?;
//! let answers = Results::open(&out)?.query(&regions, 0.05, 0.02, &Silent)?;
//! assert!(answers[0].posterior.is_some_and(|posterior| posterior.prob_delta > 0.9));
//! # Ok(())
//! # }
//! ```

pub mod calibration;
pub mod design;
pub mod disk;
pub mod error;
pub mod genome;
pub mod hmm;
pub mod input;
pub mod lis;
pub mod model;
pub mod numeric;
pub mod posterior;
pub mod progress;
pub mod regions;
pub mod report;
pub mod results;
pub mod run;
pub mod settings;
pub mod simulate;
pub mod store;
pub mod text;

pub use error::{Error, Result};
