//! The hidden Markov model and the `lis` command.

mod model;
mod reference;
