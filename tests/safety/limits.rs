//! A full disk and an unwritable folder stop the work, and cost nothing that was finished.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};

use crate::fixture::{BINARY, RUN, Study, passed, refused};

/// Runs a command whose writes fail beyond so many blocks of a file, as they do on a full disk.
fn limited(study: &Study, blocks: usize, line: &str) -> Output {
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, "sh", BINARY]).args(line.split_whitespace());
    shell.current_dir(study.path("")).output().unwrap()
}

#[test]
fn a_run_that_fills_the_disk_resumes() {
    let study = Study::finished();
    let (expected, mut failures) = (study.tables("out"), 0);
    for (name, options) in [("imports", ""), ("reuses", "--store out/store")] {
        let line = format!("{RUN} {options} --out {name}");
        for blocks in [0, 1, 3, 8, 100, 300, 600, 800] {
            let output = limited(&study, blocks, &line);
            if !output.status.success() {
                refused(&output, "repeat the command, which resumes");
                failures += 1;
            }
            study.assert_no_partial_files(name);
        }
        study.pass(&line);
        assert_eq!(study.tables(name), expected);
    }
    assert!(failures >= 10);
}

#[test]
fn a_full_disk_keeps_the_earlier_results() {
    let study = Study::finished();
    let before = study.checksums("out");
    let overwrite = format!("{RUN} --min-coverage 2 --out out --overwrite");
    for (blocks, line) in [(0, "call out --fdr 0.1"), (100, "call out --fdr 0.1"), (100, &overwrite)] {
        refused(&limited(&study, blocks, line), "File too large");
        // A call keeps what it has scanned, to resume from.
        let mut after = study.checksums("out");
        after.retain(|name, _| before.contains_key(name) || !name.starts_with("tiles/scan-"));
        assert_eq!(after, before);
    }
}

#[test]
fn a_run_too_large_for_the_disk_names_the_compact_archive_and_replaces_nothing() {
    let study = Study::finished();
    let before = study.checksums("out");
    study.pass("simulate --out large --samples 4 --loci 200000");
    // Each test needs over 30 GB.
    let tests = 2 + fs4::total_space(study.path("")).unwrap() / 30_000_000_000;
    let contrasts: String = (0..tests).map(|test| format!(" --contrast t{test}=tumour-normal")).collect();
    let line = "run --samples large/samples.csv --design ~group --draws 50000 --archive lossless --plan-only";
    study.fail(&format!("{line} --out out --overwrite{contrasts}"), "--archive compact");
    assert_eq!(study.checksums("out"), before);
}

#[test]
fn a_read_only_folder_answers_questions_and_refuses_work() {
    let study = Study::finished();
    let (before, is_root) = (study.checksums("out"), study.path("out").metadata().unwrap().uid() == 0);
    let questions = ["draws out --region chr2:1-9000", "query out --regions data/truth.bed"];
    let answers = questions.map(|line| study.pass(line));
    let shell = |script: &str| {
        passed(&Command::new("sh").args(["-c", script, BINARY]).current_dir(study.path("")).output().unwrap())
    };
    // Permissions do not bind root, so the commands run as nobody, from a copy that anyone can reach.
    shell(
        "cp \"$0\" methwave && mkdir empty figures && chmod -R a+rX . && chmod -R a-w out empty && chmod a+w figures",
    );
    fs::set_permissions(study.path(""), Permissions::from_mode(0o755)).unwrap();
    let output = |line: &str| {
        let mut command = Command::new(study.path("methwave"));
        if is_root {
            command.uid(65_534).gid(65_534);
        }
        command.args(line.split_whitespace()).current_dir(study.path("")).output().unwrap()
    };
    let found = questions.map(output);
    let figure = output("plot out --region chr2:1-9000 --out figures/region.svg");
    let work = ["call out", "report out", "import --samples data/samples.csv --out empty"].map(output);
    let runs =
        ["out", "out --overwrite", "empty", "empty/new"].map(|out| output(&format!("{RUN} --out {out}")));
    shell("chmod -R u+w out empty");
    passed(&figure);
    assert_eq!(found.each_ref().map(passed), answers);
    work.iter().chain(&runs).for_each(|output| refused(output, "change its permissions"));
    assert_eq!(study.checksums("out"), before);
}
