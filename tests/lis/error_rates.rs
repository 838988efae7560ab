//! The default list on correlated noise and on true signal.

use crate::command::{HEADER, rows};
use crate::model::Simulated;
use crate::workspace::Workspace;

/// The simulated chain with AR(1) noise of unit variance.
fn correlated(loci: usize, shift: f32, correlation: f32, seed: u64) -> Simulated {
    let (mut data, mut noise) = (Simulated::new(loci, 0.0, seed), 0.0);
    for (z, &state) in data.z.iter_mut().zip(&data.states) {
        noise = correlation * noise + (1.0 - correlation * correlation).sqrt() * *z;
        *z = noise + if state { shift } else { 0.0 };
    }
    data
}

#[test]
fn correlated_noise_fools_only_the_published_procedure() {
    const RUNS: u64 = 20;
    let space = Workspace::new();
    let mut runs_with_calls = [0, 0];
    for (seed, correlation) in (0..2 * RUNS).zip([0.3_f32, 0.5].into_iter().cycle()) {
        let data = correlated(5000, 0.0, correlation, seed);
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

#[test]
fn signal_in_correlated_noise_keeps_the_stated_level() {
    let (space, data) = (Workspace::new(), correlated(150_000, 2.0, 0.4, 1));
    space.write("z.tsv", HEADER, rows("1", &data));
    let [published, default] = ["z.tsv --as-published", "z.tsv"].map(|options| {
        let [found, wrong] = space.run(options).calls(&data.states, 0.1);
        wrong as f64 / (found + wrong) as f64
    });
    assert!(published > 0.14 && (0.07..0.115).contains(&default), "{published} {default}");
}
