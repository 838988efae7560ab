//! Killed at any moment, the same command resumes and ends with the same bytes.

use std::process::Stdio;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::fixture::{Checksums, RUN, Study, passed};

/// Starts a command and kills it once the list of files in `out` has changed so often. Counting changes
/// spreads the kills over the steps on a machine of any speed. Returns whether it was still running.
fn kill_after(study: &Study, line: &str, changes: usize) -> bool {
    let mut files = study.files("out");
    let mut child = study.command(line).arg("--quiet").stderr(Stdio::piped()).spawn().unwrap();
    let mut seen = 0;
    while seen < changes && child.try_wait().unwrap().is_none() {
        let now = study.files("out");
        seen += usize::from(now != files);
        files = now;
        std::thread::sleep(Duration::from_micros(200));
    }
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line} did not resume");
    !output.status.success()
}

/// Kills a command up to three times in each round, from the state in `start`, and then lets it finish.
fn kill_and_resume(study: &Study, start: &str, line: &str, most_changes: usize) {
    study.copy(start, "out");
    let earlier: Option<Checksums> = study.path("out/summary.json").exists().then(|| study.tables("out"));
    study.pass(line);
    let (expected, files) = (study.tables("out"), study.files("out"));
    let (mut random, mut kills) = (ChaCha8Rng::seed_from_u64(1), 0);
    for _ in 0..10 {
        study.copy(start, "out");
        for _ in 0..3 {
            let most = random.random_range(2..=most_changes);
            if !kill_after(study, line, random.random_range(1..=most)) {
                break;
            }
            kills += 1;
            if study.path("out/summary.json").exists() {
                let found = study.tables("out");
                assert!(found == expected || Some(found) == earlier, "a summary stands beside mixed tables");
            }
        }
        passed(&study.output(line));
        assert_eq!(study.tables("out"), expected);
        assert_eq!(study.files("out"), files);
    }
    assert!(kills > 0);
}

#[test]
fn a_killed_run_resumes() {
    kill_and_resume(&Study::finished(), "nothing", &format!("{RUN} --out out"), 50);
}

#[test]
fn a_killed_overwrite_of_other_data_and_tests_resumes() {
    let study = Study::finished();
    study.copy("out", "start");
    let line = format!("{RUN} --test age --min-coverage 2 --archive compact --out out --overwrite");
    kill_and_resume(&study, "start", &line, 70);
    study.pass(&line.replace("--out out", "--out alone"));
    assert_eq!(study.files("out"), study.files("alone"));
    assert_eq!(study.tables("out"), study.tables("alone"));
}

#[test]
fn a_killed_call_leaves_one_call_or_the_other() {
    let study = Study::finished();
    study.pass(&format!("{RUN} --test age --out start"));
    kill_and_resume(&study, "start", "call out --delta 0.1 --fdr 0.1", 30);
}

#[test]
fn overwrite_computes_a_finished_run_afresh_but_keeps_an_unfinished_one() {
    let (study, tile) = (Study::finished(), "out/posterior/tile-000001.parquet");
    let (expected, overwrite) = (study.tables("out"), format!("{RUN} --out out --overwrite"));
    study.mark(tile);
    study.pass(&format!("{RUN} --out out"));
    assert!(study.is_marked(tile));
    study.pass(&overwrite);
    assert!(!study.is_marked(tile));

    study.pass(&format!("{overwrite} --plan-only"));
    study.pass("fit out --shard 2/3");
    study.fail("call out", "2 tiles have no draws");
    study.fail("draws out --region chr1", "unfinished");
    study.mark(tile);
    assert!(study.pass(&overwrite).contains("Reusing the store"));
    assert!(study.is_marked(tile));
    assert_eq!(study.tables("out"), expected);
}
