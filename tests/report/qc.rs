//! `qc`, and the warnings that `run` shares with it.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::array::{self, DESIGN, INPUT, rows};
use crate::fixture::Study;

/// Each warning's kind and samples, once the terminal and the page are seen to hold it too.
fn warnings(study: &Study, command: &str) -> Value {
    let printed = study.pass(&format!("{command} --out out"));
    let summary: Value = serde_json::from_str(&study.read("out/summary.json")).unwrap();
    let about_samples =
        summary["warnings"].as_array().unwrap().iter().filter(|own| own["samples"] != json!([]));
    let page = study.read("out/report.html").replace("&#39;", "'");
    let brief = about_samples.map(|own| {
        let text = own["text"].as_str().unwrap();
        assert!(printed.contains(text) && page.contains(text), "{text}");
        json!([own["kind"], own["samples"]])
    });
    std::fs::remove_dir_all(study.path("last")).ok();
    std::fs::rename(study.path("out"), study.path("last")).unwrap();
    brief.collect()
}

#[test]
fn qc_and_run_name_a_swapped_pair_or_a_wrong_label_and_nobody_else() {
    let study = array::study();
    let sheet = study.read("samples.csv");
    let cases = [
        (sheet.clone(), json!([])),
        (sheet.replace("n2,n", "n2,t").replace("t2,t", "t2,n"), json!([["swapped_pair", ["t2", "n2"]]])),
        (sheet.replace("t4,t", "t4,n"), json!([["nearer_other_group", ["t4"]]])),
    ];
    for (sheet, expected) in cases {
        study.write("samples.csv", &sheet);
        assert_eq!(warnings(&study, &format!("run {INPUT} {DESIGN}")), expected);
        assert_eq!(warnings(&study, &format!("qc {INPUT}")), expected);
    }
    let flagged = rows(&study, "last/samples.tsv").into_iter().filter(|row| row["flags"] != "NA");
    assert_eq!(
        Vec::from_iter(flagged.map(|row| row["sample"].clone() + " " + &row["flags"])),
        ["t4 nearer other group"]
    );
    study.pass(&format!("run --samples samples.csv --store last/store {DESIGN} --out run"));
}

/// Counts for samples `s0`, `s1`, … with these chromosomes, and a sheet with these sexes.
fn write_mammals(study: &Study, chromosomes: &str, stated: &str) {
    let (mut random, mut sheet) = (ChaCha8Rng::seed_from_u64(1), "sample,path,Sex,group\n".to_owned());
    for (sample, (truth, stated)) in chromosomes.chars().zip(stated.chars()).enumerate() {
        let (mut text, is_male) = (String::new(), truth == 'M');
        for (contig, loci) in [("chr1", 3000), ("chrX", 400), ("chrY", 100)] {
            for locus in 0..loci {
                let island = if contig == "chrX" && !is_male { 0.4 } else { 0.02 };
                let reads = if contig == "chr1" || contig == "chrX" && !is_male {
                    30
                } else if is_male {
                    15
                } else {
                    0
                };
                let on = (0..reads)
                    .filter(|_| random.random_bool(if locus % 3 == 0 { island } else { 0.85 }))
                    .count();
                if reads > 0 {
                    let (at, percent) = (100 + 50 * locus, 100.0 * on as f64 / reads as f64);
                    text += &format!("{contig}\t{at}\t{at}\t{percent}\t{on}\t{}\n", reads - on);
                }
            }
        }
        study.write(format!("s{sample}.cov"), &text);
        sheet += &format!("s{sample},s{sample}.cov,{stated},{}\n", ["a", "b"][sample % 2]);
    }
    study.write("samples.csv", &sheet);
}

#[test]
fn sex_comes_from_x_and_y_in_mixed_and_unmixed_studies_whatever_the_design() {
    for (truth, stated, wrong) in
        [("FFFFMMMM", "FFFFMMFM", "s6"), ("FFFFFFFF", "FMFFFFFF", "s1"), ("MMMMMMMM", "MMMFMMMM", "s3")]
    {
        let study = Study::empty();
        write_mammals(&study, truth, stated);
        for command in [&format!("run --samples samples.csv {DESIGN}"), "qc --samples samples.csv"] {
            assert_eq!(warnings(&study, command), json!([["sex_mismatch", [wrong]]]), "{truth}");
        }
        let column = |name: &str| {
            rows(&study, "last/samples.tsv")
                .iter()
                .map(|row| row[name][..1].to_uppercase())
                .collect::<String>()
        };
        assert_eq!([column("sex_inferred"), column("sex_in_sheet")], [truth, stated]);
    }
}

#[test]
fn qc_takes_any_sheet_and_replaces_only_its_own_results() {
    let study = array::study();
    study.write("one.csv", "sample\nn0\n");
    study.pass(&format!("qc {} --out one", INPUT.replace("samples.csv", "one.csv")));
    let untidy = study.read("samples.csv").replace("patient\n", "patient,age\n").replace("p0\n", ",\n");
    study.write(
        "samples.csv",
        &(1..6)
            .fold(untidy, |sheet, pair| sheet.replace(&format!("p{pair}\n"), &format!("p{pair},{pair}5\n"))),
    );
    for _ in 0..2 {
        study.pass(&format!("qc {INPUT} --out out"));
    }
    assert!(
        study
            .read("out/report.html")
            .contains("<option>group</option><option>patient</option><option>age</option>")
    );

    study.pass(&format!("run {INPUT} {DESIGN} --out run"));
    study.write("mine/samples.tsv", "the user's");
    let before = ["run", "mine", "out"].map(|folder| study.checksums(folder));
    study.fail(&format!("qc {INPUT} --out run --overwrite"), "results of another command");
    study.fail(&format!("qc {INPUT} --out mine"), "other files");
    study.fail(&format!("qc {INPUT} --out mine --overwrite"), "was not written by methwave");
    study.fail(
        &format!("qc {} --out out", INPUT.replace("samples.csv", "out/samples.tsv")),
        "would be replaced",
    );
    assert_eq!(["run", "mine", "out"].map(|folder| study.checksums(folder)), before);
}
