//! The one scheduler: numbered tasks on the rayon pool, with their results as one thread would give them.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::error::Result;

/// Units in a wave beyond one for each thread, which even out their times.
const SPARE: usize = 8;

/// Runs tasks 0, 1, … on at most `threads` workers, each with a state of its own, until `fetch` finds
/// no more. `fetch` is called for one task at a time, in order, and `work` in parallel. Gives every
/// result in order, or the first task's error.
pub fn stream<S, T: Send>(
    threads: usize,
    new_state: impl Fn() -> S + Sync,
    fetch: impl FnMut(&mut S, usize) -> Result<bool> + Send,
    work: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    // The next task's number, or none once the tasks have ended or one has failed.
    let queue = Mutex::new((Some(0), fetch));
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let worker = |_| {
        let (mut state, mut done) = (new_state(), Vec::new());
        loop {
            let mut queue = lock();
            let Some(task) = queue.0.take() else { return done };
            let outcome = match (queue.1)(&mut state, task) {
                Ok(false) => return done,
                Ok(true) => {
                    queue.0 = Some(task + 1);
                    drop(queue);
                    work(&mut state, task).inspect_err(|_| lock().0 = None)
                }
                Err(error) => Err(error),
            };
            done.push((task, outcome));
        }
    };
    let workers = 0..rayon::current_num_threads().min(threads);
    let mut done: Vec<_> = workers.into_par_iter().with_max_len(1).flat_map_iter(worker).collect();
    done.sort_unstable_by_key(|(task, _)| *task);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}

/// [`stream`] for a known number of tasks.
pub fn with_buffers<S: Default, T: Send>(
    threads: usize,
    tasks: usize,
    work: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    stream(threads.min(tasks), S::default, |_, task| Ok(task < tasks), work)
}

/// Runs `work` on every unit. Units start in order, which keeps the threads near each other on the disk.
pub fn map<U: Sync, T: Send>(units: &[U], work: impl Fn(&U) -> Result<T> + Sync) -> Result<Vec<T>> {
    with_buffers(usize::MAX, units.len(), |(), unit| work(&units[unit]))
}

/// As [`map`], but passes the results to `take` in order while the next wave is worked on, so that only
/// two waves of them are in memory.
pub fn in_order<U: Sync, T: Send>(
    units: &[U],
    work: impl Fn(&U) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let mut done = Vec::new();
    for wave in units.chunks(rayon::current_num_threads() + SPARE).chain([&[][..]]) {
        let earlier = std::mem::take(&mut done);
        let (taken, worked) =
            rayon::join(|| earlier.into_iter().try_for_each(&mut take), || map(wave, &work));
        done = taken.and(worked)?;
    }
    Ok(())
}
