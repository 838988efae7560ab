//! The one external sort, of rows by their place in the genome.
//!
//! Rows gather in memory (`records`) and go to a file as *sorted runs* of small pages (`runs`). The
//! genome is then cut into *partitions* that each fit in memory, and a partition reads just the pages
//! that overlap it (`partitions`).

mod partitions;
mod records;
mod runs;

pub use partitions::{LoadBuffers, Partitions};
pub use records::{Records, RunBuffer, contig_of, key, position_of};
pub use runs::{RunWriter, SortedRun};
