//! Files that survive a kill, and the scheduler that works through them in order.

pub mod arrays;
pub mod files;
pub mod ledger;
pub mod numbers;
pub mod parallel;
pub mod parquet;
pub mod sealed;
pub mod spill;
