//! Annotation in a run's folder.

use std::fs;

use methwave::run::Results;

use crate::fixture::{RUN, Study};

/// Writes a gene that starts at the best region of `out`, and an island that covers it.
fn write_annotation(study: &Study, name: &str) {
    let table = study.read("out/regions.tsv");
    let best: Vec<_> = table.lines().nth(1).unwrap().split('\t').collect();
    let (chrom, end) = (best[0], best[2]);
    study.write("genes.gff", &format!("{chrom}\tx\tgene\t{end}\t9000000\t.\t+\t.\tID={name}\n"));
    study.write("islands.bed", &(best[..3].join("\t") + "\n"));
}

#[track_caller]
fn assert_ends(study: &Study, folder: &str, header: &str, best: &str) {
    let table = study.read(&format!("{folder}/regions.tsv"));
    let lines: Vec<_> = table.lines().collect();
    assert!(lines[0].ends_with(header) && lines.iter().any(|line| line.ends_with(best)), "{:?}", &lines[..2]);
}

#[test]
fn report_and_call_annotate_alike_and_keep_what_they_were_given() {
    let study = Study::finished();
    write_annotation(&study, "FIRST");
    study.pass("report out --genes genes.gff");
    assert_ends(
        &study,
        "out",
        "mean_tumour\tkind\tgene\ttss_distance\tgene_relation\tgenes",
        "\tFIRST\t0\tpromoter\tFIRST",
    );
    write_annotation(&study, "SECOND");
    study.pass("call out --islands islands.bed");
    assert_ends(
        &study,
        "out",
        "gene_relation\tisland_relation\tgenes",
        "\tFIRST\t0\tpromoter\tisland\tFIRST",
    );

    let before = study.checksums("out");
    study.fail("call out --genes genes.gff --fdr 2", "--fdr");
    study.pass("plot out --region chr1 --genes genes.gff --out figure.svg");
    assert_eq!(study.checksums("out"), before);
    study.pass("report out --genes genes.gff");
    let by_report = study.tables("out");
    ["genes.gff", "islands.bed"].iter().for_each(|name| fs::remove_file(study.path(name)).unwrap());
    study.pass("call out");
    assert_eq!(study.tables("out"), by_report);
    assert_ends(
        &study,
        "out",
        "mean_tumour\tkind\tgene\ttss_distance\tgene_relation\tisland_relation\tgenes",
        "\tSECOND\t0\tpromoter\tisland\tSECOND",
    );
    assert!(study.read("out/report.html").contains("[\"SECOND\","));

    study.pass(&format!("{RUN} --out out"));
    assert!(!study.read("out/regions.tsv").contains("gene"));
}

#[test]
fn a_run_gives_its_islands_to_the_hmm_and_outlives_the_files() {
    let study = Study::finished();
    write_annotation(&study, "GENE");
    let run = format!("{RUN} --genes genes.gff --islands islands.bed");
    study.pass(&format!("{run} --out both"));
    study.pass(&format!("{run} --hmm homogeneous --out plain"));
    for (folder, is_covariate) in [("both", true), ("plain", false)] {
        assert_ends(&study, folder, "island_relation\tgenes", "\tGENE\t0\tpromoter\tisland\tGENE");
        assert_eq!(study.read(&format!("{folder}/summary.json")).contains("shore"), is_covariate);
    }
    // Another δ decodes the HMM again. Islands given later must not reach it.
    study.pass("call both --delta 0.1");
    let lis = || {
        Results::open(&study.path("both")).unwrap().sites().unwrap().next().unwrap().unwrap()["lis"].to_data()
    };
    let before = lis();
    study.pass("call both");
    ["genes.gff", "islands.bed"].iter().for_each(|name| fs::remove_file(study.path(name)).unwrap());
    fs::rename(study.path("data/truth.bed"), study.path("truth.bed")).unwrap();
    fs::remove_dir_all(study.path("data")).unwrap();
    study.pass("call both --delta 0.1 --islands truth.bed");
    study.pass("report both");
    assert!(lis() == before);
}

#[test]
fn a_file_for_other_contigs_is_refused_before_anything_changes() {
    let study = Study::finished();
    let before = study.checksums("out");
    study.write("genes.gff", "NC_000001.11\tx\tgene\t1\t900\t.\t+\t.\tID=a\n");
    for line in ["report out", "call out", &format!("{RUN} --out out --overwrite")] {
        study.fail(&format!("{line} --genes genes.gff"), "names contigs like `NC_000001.11`");
    }
    assert_eq!(study.checksums("out"), before);
}
