//! The hidden Markov model, its covariates and the `lis` command.

mod command;
mod covariates;
mod error_rates;
mod model;
mod reference;
mod workspace;
