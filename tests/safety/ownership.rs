//! No command replaces or removes a file that methwave did not write, or reuses stale work.

use std::fs;

use crate::fixture::{RUN, Study};

#[test]
fn overwrite_refuses_to_replace_the_users_files_and_leaves_those_beside_them() {
    let study = Study::simulate("--samples 8 --loci 3000");
    let replaced = ["regions.bed", "report.html", "summary.json", "sites.parquet", "run.json"];
    for name in replaced.into_iter().chain(["kept-genes.json", "tiles/plan.json", "posterior/manifest.json"])
    {
        study.write(format!("project/{name}"), "mine");
        study.fail(
            &format!("{RUN} --out project --overwrite"),
            &format!("{name} was not written by methwave"),
        );
        assert_eq!(
            (study.files("project"), study.read(&format!("project/{name}"))),
            (vec![name.into()], "mine".into())
        );
        fs::remove_dir_all(study.path("project")).unwrap();
    }
    let beside = ["sites.tsv.gz", "tracks/mean_depth.bw", "tracks/regions.bed", "hmm-islands.txt"];
    beside.iter().for_each(|name| study.write(format!("project/{name}"), "mine"));
    for _ in 0..2 {
        study.pass(&format!("{RUN} --out project --overwrite"));
    }
    study.fail("export project --tsv", "sites.tsv.gz was not written");
    study.fail("export project --tracks", "regions.bed was not written");
    study.pass("call project");
    assert!(beside.iter().all(|name| study.read(&format!("project/{name}")) == "mine"));
    assert!(
        !study.path("project/tracks/diff.bw").exists() && !study.path("project/sites.tsv.gz.tbi").exists()
    );
}

#[test]
fn a_result_that_the_user_edits_is_theirs() {
    let study = Study::finished();
    study.pass("export out");
    study.write("out/tracks/z.bw", "mine");
    study.pass("call out");
    assert_eq!(study.files("out/tracks"), ["z.bw"]);
    study.write("out/regions.tsv", &study.read("out/regions.tsv").replacen("chrom", "CHROM", 1));
    let before = study.checksums("out");
    for line in ["call out", &format!("{RUN} --out out"), &format!("{RUN} --out out --overwrite")] {
        study.fail(line, "regions.tsv has changed since methwave wrote it");
    }
    assert_eq!(study.checksums("out"), before);
    fs::remove_file(study.path("out/regions.tsv")).unwrap();
    study.pass("call out");
}

#[test]
fn no_command_replaces_its_own_input() {
    let study = Study::finished();
    study.pass("export out --tracks");
    let before = study.checksums("out");
    for input in
        ["--regions out/regions.bed", "--regions out/tracks/regions.bed", "--islands out/regions.bed"]
    {
        study.fail(&format!("call out {input}"), "would be replaced by a result");
        study.fail(&format!("{RUN} {input} --out out --overwrite"), "would be replaced by a result");
    }
    assert_eq!(study.checksums("out"), before);
}

#[test]
fn lis_simulate_and_plot_keep_the_users_files_too() {
    let study = Study::finished();
    study.write("z.csv", &(1..99).fold("chrom,pos,z".into(), |rows, at| format!("{rows}\n1,{at}0,0.{at}")));
    for (name, line) in [
        ("a/summary.json", "lis z.csv --out a --overwrite"),
        ("b/sites.parquet", "lis z.csv --out b --overwrite"),
        ("c/samples.csv", "simulate --loci 100 --out c --overwrite"),
        ("d/s2.cov", "simulate --loci 100 --out d --overwrite"),
        ("e/figure.svg", "plot out --region chr1:1-9000 --out e/figure.svg"),
    ] {
        study.write(name, "mine");
        study.fail(line, "was not written by methwave");
        assert_eq!((study.files(&name[..1]).len(), study.read(name)), (1, "mine".into()));
        fs::remove_file(study.path(name)).unwrap();
        (0..2).for_each(|_| drop(study.pass(line)));
    }
    study.fail("lis z.csv --out out --overwrite", "another command");
}

#[test]
fn the_demo_replaces_only_a_demo() {
    let study = Study::simulate("--samples 8 --loci 3000");
    (0..2).for_each(|_| drop(study.pass("demo --out results")));
    study.pass(&format!("{RUN} --out results --overwrite"));
    let before = study.checksums("results");
    study.fail("demo --out results", "not the demo");
    assert_eq!(study.checksums("results"), before);
}

#[test]
fn a_run_without_a_ledger_is_replaced_but_for_the_users_files() {
    let study = Study::simulate("--samples 8 --loci 3000");
    for line in ["call old".into(), format!("{RUN} --out old --overwrite")] {
        study.copy(&format!("{}/formats/samples/run-v1", env!("CARGO_MANIFEST_DIR")), "old");
        study.pass("export old");
        ["old", "old/tracks"]
            .iter()
            .for_each(|own| fs::remove_file(study.path(own).join(".methwave-files")).unwrap());
        study.write("old/tracks/mean_depth.bw", "mine");
        study.pass(&line);
        assert_eq!(study.files("old/tracks"), ["mean_depth.bw"]);
        assert!(!study.path("old/sites.tsv.gz").exists());
    }
}

#[test]
fn a_store_is_checked_against_the_sheets_files() {
    let study = Study::simulate("--samples 8 --loci 3000");
    study.pass("import --samples data/samples.csv --out store");
    let (sheet, run) =
        (study.read("data/samples.csv"), format!("{RUN} --store store --out out --overwrite --plan-only"));
    let swapped = sheet.replace("s1.cov", "?").replace("s2.cov", "s1.cov").replace('?', "s2.cov");
    study.write("data/samples.csv", &swapped);
    study.fail(&run, "the files of `s1`, `s2` are not");
    study.write("data/samples.csv", &sheet.replace("s3.cov", "renamed.cov"));
    fs::rename(study.path("data/s3.cov"), study.path("data/renamed.cov")).unwrap();
    study.pass(&run);
    study.write("data/s4.cov", &study.read("data/s4.cov").replacen("chr1", "chr9", 1));
    study.fail(&run, "the files of `s4` are not");

    // Without the files, their names still tell.
    fs::remove_dir_all(study.path("data")).unwrap();
    study.write("data/samples.csv", &swapped);
    study.fail(&run, "the files of `s1`, `s2` are not");
    study.write("data/samples.csv", &sheet);
    study.pass(&run);
}

#[test]
fn files_of_one_name_size_and_time_are_told_apart() {
    let study = Study::empty();
    let write = |name: &str, beta: &str| {
        study.write(name, &format!("1\t9\t10\t{beta}\n"));
        study.mark(name);
    };
    write("project/a/beta.bedGraph", "0.25");
    write("project/b/beta.bedGraph", "0.75");
    let sheet = |folder: &str, first: &str, second: &str| {
        let rows = format!("sample,path\nA,{first}/beta.bedGraph\nB,{second}/beta.bedGraph\n");
        study.write(format!("{folder}/samples.csv"), &rows);
        format!("import --samples {folder}/samples.csv --out store")
    };
    study.pass(&sheet("project", "a", "b"));
    study.fail(&sheet("project", "b", "a"), "have changed");
    fs::rename(study.path("project"), study.path("moved")).unwrap();
    assert!(study.pass(&sheet("moved", "a", "b")).contains("Reusing"));
    write("moved/a/beta.bedGraph", "0.35");
    study.fail(&sheet("moved", "a", "b"), "have changed");
}

#[test]
fn a_store_of_the_first_release_is_kept_only_if_the_inputs_still_give_it() {
    let study = Study::empty();
    study.copy(&format!("{}/formats/samples/store-v1/proportions", env!("CARGO_MANIFEST_DIR")), "store");
    study.write("samples.csv", "sample\na\nb\n");
    let before = study.checksums("store");
    let import = |last: &str| {
        study.write("m.csv", &format!("chrom,pos,probe,b,a\nchr2,100000,cg1,0.25,NA\nchr1,7,cg2,1,{last}\n"));
        "import --samples samples.csv --matrix m.csv --out store"
    };
    study.fail(import("0.5"), "have changed");
    assert_eq!(study.checksums("store"), before);
    study.pass(import("0.75"));
}

#[cfg(unix)]
#[test]
fn intervals_may_come_from_a_pipe_and_errors_go_to_a_full_stderr() {
    let study = Study::simulate("--samples 8 --loci 3000 --share 0.3");
    let shell = |script: &str| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script, crate::fixture::BINARY]).current_dir(study.path("")).output().unwrap()
    };
    for option in ["islands", "exclude"] {
        crate::fixture::passed(&shell(&format!(
            "cat data/truth.bed | \"$0\" {RUN} --{option} /dev/stdin --out piped --overwrite"
        )));
        study.pass(&format!("{RUN} --{option} data/truth.bed --out plain --overwrite"));
        ["piped", "plain"].iter().for_each(|folder| drop(study.pass(&format!("call {folder} --delta 0.1"))));
        assert_eq!(study.tables("piped"), study.tables("plain"));
    }
    if std::path::Path::new("/dev/full").exists() {
        assert_eq!(shell("\"$0\" call nowhere 2>/dev/full").status.code(), Some(1));
    }
}

#[test]
fn warnings_reach_the_terminal_and_the_summary_of_every_call() {
    let study = Study::simulate("--samples 8 --loci 3000");
    study.write("data/samples.csv", &study.read("data/samples.csv").replace("\ns8,", "\n#s8,"));
    for line in [&format!("{RUN} --out out"), "call out"] {
        let printed = study.pass(line);
        let summary: serde_json::Value = serde_json::from_str(&study.read("out/summary.json")).unwrap();
        let warning = summary["warnings"].as_array().unwrap().iter().find(|own| own["kind"] == "skipped_row");
        let text = warning.unwrap()["text"].as_str().unwrap();
        assert!(text.contains("line 9: `#s8 ") && printed.matches(text).count() == 1, "{printed}");
    }
}

#[test]
fn an_unlisted_test_without_regions_goes_whole() {
    let study = Study::simulate("--samples 8 --loci 3000");
    study.pass(&format!("{RUN} --test age --out out"));
    study.write("out/age/regions.bed", "");
    for name in [".methwave-files", "loci.tsv", "region_means.tsv"] {
        fs::remove_file(study.path("out/age").join(name)).unwrap();
    }
    study.pass(&format!("{RUN} --out out --overwrite"));
    assert!(!study.path("out/age").exists(), "{:?}", study.files("out/age"));
}
