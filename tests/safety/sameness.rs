//! The same bytes for any thread count, tile size, instruction set, archive and sharding.

use std::process::Stdio;

use crate::fixture::{RUN, Study, passed};

/// Runs every shard of a command at once.
fn shards(study: &Study, line: &str, count: usize) {
    let start =
        |shard| study.command(&format!("{line} --shard {shard}/{count}")).stderr(Stdio::piped()).spawn();
    let jobs: Vec<_> = (1..=count).rev().map(|shard| start(shard).unwrap()).collect();
    jobs.into_iter().for_each(|job| drop(passed(&job.wait_with_output().unwrap())));
}

/// A panel whose two types are the first two samples.
fn write_panel(study: &Study) {
    let row = |line: &str| line.split('\t').take(4).collect::<Vec<_>>().join(",") + "\n";
    study.write("panel.csv", &study.read("data/betas.tsv").lines().step_by(20).map(row).collect::<String>());
}

fn assert_same(simulation: &str, input: &str, design: &str) {
    let study = Study::simulate(simulation);
    if design.contains("--cell-types") {
        write_panel(&study);
    }
    let variances = if design.contains("--no-replicates") { "" } else { "--variances" };
    let run = format!("run --samples data/samples.csv --test group --draws 70 {variances} {design}");
    let results =
        |folder: &str| (study.tables(folder), study.pass(&format!("draws {folder} --region chr2:1-9000")));
    study.pass(&format!("{run} {input} --out plain --threads 1 --tile-loci 100000"));
    let expected = results("plain");
    let resumed = study.pass(&format!("{run} {input} --out plain --threads 1 --tile-loci 100000"));
    assert!(resumed.contains("Reusing the store") && study.tables("plain") == expected.0);
    assert!(study.read("plain/regions.tsv").lines().count() > 2);

    let variants = [
        ("", "--threads 3 --tile-loci 4096"),
        ("", "--threads 2 --tile-loci 12000 --archive compact"),
        ("avx2", ""),
        ("baseline", ""),
    ];
    for (level, options) in variants {
        let line = format!("{run} {input} {options} --out other --overwrite");
        passed(&study.command(&line).env("METHWAVE_SIMD", level).output().unwrap());
        let found = results("other");
        assert_eq!(found.0, expected.0, "{level} {options}");
        assert!(found.1 == expected.1, "the draws differ: {level} {options}");
    }

    let import = format!("import --samples data/samples.csv {input} --out store");
    shards(&study, &import, 3);
    study.pass(&import);
    study.pass(&format!("{run} --store store --tile-loci 4096 --out sharded --plan-only"));
    shards(&study, "fit sharded", 3);
    study.pass("call sharded");
    assert_eq!(study.tables("sharded"), expected.0, "sharded");
}

#[test]
fn fixed_effects_with_missing_values() {
    assert_same("--loci 18000 --contigs 2 --coverage 3", "", "--design ~group+age");
}

#[test]
fn fixed_effects_on_many_small_contigs() {
    assert_same("--loci 14000 --contigs 2500 --coverage 2 --share 0.2", "", "--design ~group");
}

#[test]
fn a_mixed_design_with_missing_values() {
    let simulation = "--design paired --samples 12 --loci 14000 --contigs 2 --coverage 3";
    assert_same(simulation, "", "--design ~group+(1|patient)");
}

#[test]
fn two_random_levels_of_betas_on_many_contigs() {
    let simulation = "--design paired --data betas --samples 20 --loci 13000 --contigs 300";
    assert_same(simulation, "--matrix data/betas.tsv", "--design ~group+(1|patient)+(1|batch)");
}

#[test]
fn many_covariates_whose_factorisation_is_shared() {
    let simulation = "--data betas --samples 30 --loci 9000 --contigs 2";
    assert_same(simulation, "--matrix data/betas.tsv", "--design ~group+ns(age,9)");
}

#[test]
fn as_published_with_the_sparsity_prior() {
    let design = "--design ~group+(1|patient) --as-published --prior spike-slab";
    assert_same("--design paired --loci 14000 --contigs 2 --coverage 5 --share 0.1", "", design);
}

#[test]
fn cell_types_and_latent_factors_in_part_of_a_sheet() {
    let design = "--design ~group --cell-types panel.csv --latent-factors 2 --drop s1,s2";
    assert_same("--data betas --samples 16 --loci 9000 --contigs 2", "--matrix data/betas.tsv", design);
}

#[test]
fn the_spread_of_counts() {
    assert_same("--samples 13 --loci 9000 --contigs 2 --coverage 5", "", "--design ~group+age --variability");
}

#[test]
fn one_sample_against_one() {
    assert_same("--loci 9000 --contigs 30", "", "--design ~group --keep sample=s1,s2 --no-replicates");
}

#[test]
fn a_compact_run_drops_what_its_table_repeats_and_is_called_again_as_any_other() {
    let study = Study::finished();
    study.pass(&format!("{RUN} --archive compact --out compact"));
    let [tile, archived] = ["tiles/tile-000001.arrows", "posterior/tile-000001.parquet"];
    let size = |run: &str| study.path(run).join(tile).metadata().unwrap().len();
    assert!(size("compact") < size("out") / 20);

    study.mark(&format!("compact/{archived}"));
    for options in ["--min-loci 3", "--delta 0.1", "--fdr 0.1", ""] {
        for run in ["out", "compact"] {
            study.pass(&format!("call {run} {options}"));
        }
        assert_eq!(study.tables("compact"), study.tables("out"), "{options}");
        assert!(size("compact") < size("out") / 4 && study.is_marked(&format!("compact/{archived}")));
    }
    // As a kill between a tile's file and its seal leaves it.
    std::fs::copy(study.path("out").join(tile), study.path("compact").join(tile)).unwrap();
    study.pass("call compact");
    std::fs::remove_file(study.path("compact/sites.parquet")).unwrap();
    study.pass("call compact");
    assert_eq!(study.tables("compact"), study.tables("out"));
}

#[test]
fn a_compact_run_takes_no_values_from_another_runs_table() {
    let study = Study::finished();
    study.pass(&format!("{RUN} --archive compact --out compact"));
    study.pass(&format!("{RUN} --seed 5 --out other"));
    // The ledger comes along, so that the table passes for the run's own.
    let ledger = study.read("compact/.methwave-files") + &study.read("other/.methwave-files");
    study.write("compact/.methwave-files", &ledger);
    std::fs::copy(study.path("other/sites.parquet"), study.path("compact/sites.parquet")).unwrap();
    study.pass("call compact");
    assert_eq!(study.tables("compact"), study.tables("out"));
}
