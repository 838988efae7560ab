//! The default list on correlated noise and on true signal.

use crate::command::{HEADER, rows};
use crate::model::Simulated;
use crate::workspace::Workspace;

#[test]
fn correlated_noise_fools_only_the_published_procedure() {
    const RUNS: u64 = 20;
    let space = Workspace::new();
    let mut runs_with_calls = [0, 0];
    for (seed, correlation) in (0..2 * RUNS).zip([0.3_f32, 0.5].into_iter().cycle()) {
        let mut data = Simulated::new(5000, 0.0, seed);
        for locus in 1..data.z.len() {
            data.z[locus] =
                correlation * data.z[locus - 1] + (1.0 - correlation.powi(2)).sqrt() * data.z[locus];
        }
        space.write("z.tsv", HEADER, rows("1", &data));
        for (count, options) in runs_with_calls.iter_mut().zip(["z.tsv", "z.tsv --as-published"]) {
            *count += u64::from(space.run(options).column("lis_q").iter().any(|&q| q <= 0.1));
        }
    }
    assert!(runs_with_calls[0] <= 6 && runs_with_calls[1] >= RUNS, "{runs_with_calls:?}");
}

#[test]
fn true_signal_is_found_at_the_stated_level() {
    let (space, data) = (Workspace::new(), Simulated::new(30_000, 2.0, 1));
    space.write("z.tsv", HEADER, rows("1", &data));
    let [published, _] = space.run("z.tsv --as-published").calls(&data.states, 0.1);
    let results = space.run("z.tsv");
    let [found, wrong] = results.calls(&data.states, 0.1);
    assert!(
        10 * found >= 9 * published && 100 * wrong <= 12 * (found + wrong),
        "{published} {found} {wrong}"
    );
    assert!(results.summary["calls"]["lis"].as_u64() > results.summary["calls"]["bh"].as_u64());
}
