//! Whose a folder is: other processes, other runs, the user's files, and folders that move.

use std::fs;

use methwave::internals::files::FolderLock;
use methwave::internals::sealed::Record;
use serde::{Deserialize, Serialize};

use crate::fixture::{RUN, Study};

#[test]
fn a_second_process_is_refused_but_shards_and_readers_are_not() {
    let study = Study::finished();
    let (before, run) = (study.checksums("out"), format!("{RUN} --out out --overwrite"));
    let lock = FolderLock::exclusive(&study.path("out")).unwrap();
    for line in [&run, "call out", "fit out"] {
        study.fail(line, "another methwave process");
    }
    study.pass("draws out --region chr1:1-5000");
    drop(lock);
    let _shard = FolderLock::shared(&study.path("out")).unwrap();
    study.pass("fit out --shard 1/2");
    for line in [&run, "call out"] {
        study.fail(line, "another methwave process");
    }
    assert_eq!(study.checksums("out"), before);
}

#[test]
fn changed_settings_and_inputs_are_refused() {
    let study = Study::finished();
    study.write("islands.bed", "chr1\t1000\t90000\n");
    study.write("wanted.bed", &study.read("data/truth.bed"));
    let run = format!("{RUN} --islands islands.bed --regions wanted.bed --out out");
    study.pass(&format!("{run} --overwrite"));
    let before = study.checksums("out");
    study.fail(&format!("{run} --seed 2"), "other settings");
    study.fail(&format!("{run} --fdr 0.1"), "`methwave call` changes");
    study.fail(&format!("{run} --min-coverage 3"), "inputs or settings have changed");
    let edits = [
        ("data/samples.csv", "s1,normal", "s1,tumour", "another sample sheet"),
        ("islands.bed", "90000", "80000", "other input data"),
        ("wanted.bed", "chr1", "chr2", "--regions"),
        ("data/s3.cov", "chr2", "chr22", "inputs or settings have changed"),
    ];
    for (name, old, new, words) in edits {
        let text = study.read(name);
        study.write(name, &text.replace(old, new));
        study.fail(&run, words);
        study.write(name, &text);
    }
    assert_eq!(study.checksums("out"), before);
}

#[test]
fn a_damaged_copy_of_the_islands_gives_way_to_the_original() {
    let study = Study::finished();
    study.write("islands.bed", "chr1\t1000\t90000\n");
    let run = format!("{RUN} --islands islands.bed --out out");
    study.pass(&format!("{run} --overwrite"));
    let copy = study.files("out").into_iter().find(|name| name.starts_with("hmm-islands")).unwrap();
    let (copy, expected) = (format!("out/{copy}"), study.tables("out"));
    study.write(&copy, "chr1\t1000\t9");
    study.pass(&run);
    assert_eq!((study.read(&copy), study.tables("out")), (study.read("islands.bed"), expected));

    study.write(&copy, "");
    study.write("islands.bed", "chr1\t5\t6\n");
    study.fail("call out --delta 0.1", "covariates has changed");
    fs::remove_file(study.path("islands.bed")).unwrap();
    study.fail("call out --delta 0.1", "put it back");
    study.pass("call out");
}

#[test]
fn an_overwrite_that_is_refused_keeps_the_whole_earlier_run() {
    let study = Study::finished();
    let (before, run) = (study.checksums("out"), format!("{RUN} --out out --overwrite --min-coverage 2"));
    study.write("elsewhere.bed", "scaffold9\t1\t100\n");
    study.fail(&format!("{run} --delta 5"), "--delta");
    study.fail(&format!("{run} --regions elsewhere.bed"), "no region of --regions");
    study.fail(&format!("{run} --regions out/regions.bed"), "would be replaced by a result");
    study.write("data/s3.cov", &(study.read("data/s3.cov") + "chr2\tnonsense\n"));
    study.fail(&run, "s3.cov");
    assert_eq!(study.checksums("out"), before);
}

#[derive(Serialize, Deserialize)]
struct Identity(serde_json::Value);

impl Record for Identity {
    const FORMAT: &'static str = "methwave-run";
}

#[test]
fn another_release_calls_a_run_but_adds_no_tiles_to_it() {
    let study = Study::finished();
    let mut identity = Identity::load(&study.path("out/run.json")).unwrap();
    identity.0["release"] = "0.0.1".into();
    identity.save(&study.path("out/run.json")).unwrap();
    study.fail("fit out", "begun by methwave 0.0.1");
    study.fail(&format!("{RUN} --out out"), "another release");
    study.pass("call out");
}

#[test]
fn the_input_folder_is_foreign_and_overwrite_touches_none_of_its_files() {
    let study = Study::finished();
    let own = [
        "posterior/manifest.csv",
        "posterior/tile-1.png",
        "tiles/plan.txt",
        "tiles/scan-notes",
        ".download.partial",
    ];
    own.iter().for_each(|name| study.write(format!("data/{name}"), "mine"));
    fs::remove_file(study.path("data/.lock")).unwrap();
    let before = study.checksums("data");
    study.fail(&format!("{RUN} --out data"), "files that are not a run's");
    study.fail("call data", "not the folder of a run");
    assert!(study.checksums("data") == before && !study.path("data/.lock").exists());
    for options in ["--test age", "--seed 2", ""] {
        study.pass(&format!("{RUN} {options} --out data --overwrite"));
    }
    study.pass(&format!("{RUN} --out data"));
    let after = study.checksums("data");
    assert!(before.iter().all(|(name, checksum)| after.get(name) == Some(checksum)));
    assert_eq!(study.tables("data"), study.tables("out"));
}

#[test]
fn a_failed_start_leaves_no_folder_and_hidden_files_claim_none() {
    let study = Study::finished();
    study.fail(&format!("{RUN} --include absent.bed --out new"), "absent.bed");
    assert!(!study.path("new").exists());
    study.write("data/results/.DS_Store", "");
    study.pass(&format!("{RUN} --out data/results"));
}

#[test]
fn call_equals_a_run_with_its_thresholds_and_can_be_undone() {
    let study = Study::finished();
    let first = study.tables("out");
    for thresholds in ["--fdr 0.02 --delta 0.1 --min-loci 4", "--regions data/truth.bed"] {
        study.pass(&format!("{RUN} {thresholds} --out direct --overwrite"));
        study.pass(&format!("call out {thresholds}"));
        assert_ne!(study.tables("out"), first);
        assert_eq!(study.tables("out"), study.tables("direct"));
    }
    study.pass("call out");
    assert_eq!(study.tables("out"), first);
}

#[test]
fn each_test_has_its_own_subfolder_and_is_called_alone() {
    let study = Study::finished();
    study.pass(&format!("{RUN} --test age --contrast posterior=normal-tumour --out several"));
    assert_eq!(study.tables("several/group"), study.tables("out"));
    study.fail("draws several --region chr1", "group, age, posterior_test");
    study.pass("draws several/age --region chr1:1-5000");
    let (age, index) = (study.checksums("several/age"), study.read("several/summary.json"));
    study.pass("call several/group --fdr 0.3");
    assert_eq!(study.checksums("several/age"), age);
    assert_ne!(study.read("several/summary.json"), index);
    study.copy("several/age", "several/copy");
    study.fail("call several/copy", "not the folder of a run");
}

#[test]
fn a_run_moves_with_its_store_or_without_it() {
    let study = Study::finished();
    let expected = study.tables("out");
    let rename = |from: &str, to: &str| fs::rename(study.path(from), study.path(to)).unwrap();
    study.pass("import --samples data/samples.csv --out first/store");
    study.pass(&format!("{RUN} --store first/store --out first/run"));
    study.copy("first/run", "copy");
    study.pass("call copy");
    rename("first", "second");
    study.pass("call second/run");

    study.fail("call copy", "its new place as --store");
    study.pass("draws copy --region chr1:1-5000");
    study.mark("copy/posterior/tile-000000.parquet");
    study.pass(&format!("{RUN} --store second/store --out copy"));
    assert!(study.is_marked("copy/posterior/tile-000000.parquet"));

    study.pass("import --samples data/samples.csv --out second/store --min-coverage 3 --overwrite");
    study.fail("call copy", "has changed since the run began");
    study.fail(&format!("{RUN} --store second/store --out copy"), "other input data");
    rename("data", "gone");
    rename("out", "moved");
    study.pass("call moved --delta 0.1");
    study.pass("call moved");
    ["moved", "copy", "second/run"].iter().for_each(|folder| assert_eq!(study.tables(folder), expected));
}

#[test]
fn later_commands_repeat_that_two_samples_are_no_populations() {
    let study = Study::simulate("--loci 5000");
    let run = "run --samples data/samples.csv --design ~group --test group --draws 70 --out out";
    study.pass(&format!("{run} --keep sample=s1,s2 --no-replicates"));
    study.pass("export out --tracks");
    assert!(study.read("out/tracks/regions.bed").contains("these two samples only"));
    for line in ["query out --regions data/truth.bed", "draws out --region chr1:1-9000"] {
        assert!(study.pass(line).contains("and no populations"), "{line}");
    }
}
