//! The one scheduler: units of work on rayon, with their results taken in order.

use rayon::prelude::*;

use crate::error::Result;

/// Units in a wave beyond one for each thread, which even out their times.
const SPARE: usize = 8;

/// Runs `work` on every unit in parallel and passes the results to `take` in order, while the next
/// wave is worked on. Only two waves of results are in memory, and the first error stops the work.
pub fn in_order<U: Sync, T: Send>(
    units: &[U],
    work: impl Fn(&U) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let mut done = Vec::new();
    for wave in units.chunks(rayon::current_num_threads() + SPARE).chain([&[][..]]) {
        let earlier = std::mem::take(&mut done);
        let (taken, worked) = rayon::join(
            || earlier.into_iter().try_for_each(&mut take),
            || wave.par_iter().with_max_len(1).map(&work).collect(),
        );
        done = taken.and(worked)?;
    }
    Ok(())
}
