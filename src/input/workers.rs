//! Runs the tasks of an import on a few threads, each of which reuses its buffers.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::error::Result;

/// Each thread needs some 20 MB, and more than these would only wait for the disk.
const MOST_THREADS: usize = 16;

/// Runs tasks 0, 1, … until `fetch` finds no more. `fetch` is called for one task at a time, in
/// order, and `work` in parallel. The results, or the first task's error, come back as they would
/// from one thread.
pub fn stream<S, T: Send>(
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
    let threads = rayon::current_num_threads().min(MOST_THREADS);
    let mut done: Vec<_> = (0..threads).into_par_iter().with_max_len(1).flat_map_iter(worker).collect();
    done.sort_unstable_by_key(|(task, _)| *task);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}

/// [`stream`] for a known number of tasks.
pub fn map<S: Default, T: Send>(
    tasks: usize,
    work: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    stream(S::default, |_, task| Ok(task < tasks), work)
}
