//! The linear mixed model, and the locus model built on it. Pure numerics: no files.
//!
//! [`Equations`] lays a design out once, and a [`Solver`] fits it to eight responses at a time,
//! whether they are loci or wavelet coefficients. [`LocusModel`] adds weights for coverage and
//! moderates each locus's variance toward a [`VariancePrior`].

mod cells;
mod dispersion;
mod equations;
mod locus;
mod order;
mod prior;
mod reads;
mod response;
mod scale;
mod solver;
mod spread;
pub mod study;
mod thinning;
mod variance;

pub use cells::{Cells, batch, lanes, put_lanes};
pub use dispersion::fit_dispersion;
pub use equations::Equations;
pub use locus::{LocusFits, LocusModel, Moderated, Residuals};
pub use prior::{Trend, VariancePrior};
pub use reads::{COPIES, ReadNoise};
pub use response::Response;
pub use scale::Scale;
pub use solver::{BATCH, Batch, Solver};
pub use spread::{LEAST_FOR_SPREAD, Spread};
