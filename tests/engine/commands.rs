//! The commands, as a user types them.

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;

/// Whether the command succeeded, its stdout and its stderr.
fn methwave(folder: &Path, words: &str) -> (bool, String, String) {
    let output = cargo_bin_cmd!("methwave").current_dir(folder).args(words.split(' ')).output().unwrap();
    (
        output.status.success(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn the_demo_finds_regions_and_answers_queries() {
    let folder = tempfile::tempdir().unwrap();
    let (here, out) = (folder.path(), folder.path().join("methwave-demo"));
    let (passed, stdout, stderr) = methwave(here, "demo");
    assert!(
        passed && stdout.is_empty() && stderr.contains("tumour minus normal") && stderr.contains("Disk:"),
        "{stderr}"
    );
    let bed = fs::read_to_string(out.join("regions.bed")).unwrap();
    let first: Vec<&str> = bed.lines().next().unwrap().split('\t').collect();
    let table = fs::read_to_string(out.join("regions.tsv")).unwrap();
    let row: Vec<&str> =
        table.lines().find(|line| line.starts_with(&first[..3].join("\t"))).unwrap().split('\t').collect();

    let start: u32 = first[1].parse().unwrap();
    let (_, draws, _) =
        methwave(here, &format!("draws methwave-demo --region {}:{}-{}", first[0], start + 1, first[2]));
    assert!(
        draws.starts_with("chrom\tpos\tdraw_1\t")
            && draws.lines().all(|line| line.split('\t').count() == 1002)
    );
    assert_eq!((draws.lines().count() - 1).to_string(), row[3]);
    let (_, answers, _) = methwave(here, "query methwave-demo --regions methwave-demo/regions.bed");
    let answer: Vec<&str> = answers.lines().nth(1).unwrap().split('\t').collect();
    assert_eq!([answer[4], answer[5], answer[7], answer[8]], row[3..7]);

    let (passed, stdout, stderr) = methwave(here, "draws methwave-demo --region chr7:1-100");
    assert!(!passed && stdout.is_empty() && stderr.contains("no loci on 'chr7'"));
    assert!(methwave(here, "call methwave-demo --fdr 5").2.contains("--fdr must be"));
    assert!(!methwave(here, "demo --out .").0);
}

#[test]
fn a_store_serves_any_design_and_an_empty_result_is_no_error() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    assert!(
        methwave(here, "simulate --out data --loci 3000 --share 0 --gzip").0
            && methwave(here, "import --samples data/samples.csv --out store").0
    );
    let run = "run --samples data/samples.csv --design ~group+age --test age --quiet";
    assert_eq!(
        methwave(here, &format!("{run} --out stored --store store")),
        (true, String::new(), String::new())
    );
    assert!(methwave(here, &format!("{run} --out direct")).0);
    assert!(
        fs::read(here.join("stored/sites.parquet")).unwrap()
            == fs::read(here.join("direct/sites.parquet")).unwrap()
    );
    assert_eq!(fs::read_to_string(here.join("direct/regions.bed")).unwrap(), "");
    assert!(
        fs::read_to_string(here.join("direct/regions.tsv"))
            .unwrap()
            .starts_with("chrom\tstart\tend\tn_loci\tdiff\t")
    );

    fs::write(
        here.join("data/samples.csv"),
        fs::read_to_string(here.join("data/samples.csv")).unwrap().replace("s3,", "s33,"),
    )
    .unwrap();
    assert!(methwave(here, &format!("{run} --out renamed --store store")).2.contains("has no sample `s33`"));
}

#[test]
fn programs_get_declared_factors_lines_of_json_and_parts_of_the_loci() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    assert!(methwave(here, "simulate --out data --loci 2000 --data betas --samples 9").0);
    let rows = (0..9).map(|sample| format!("s{},{}\n", sample + 1, sample % 3 + 1));
    fs::write(here.join("sheet.csv"), rows.fold("sample,stage\n".to_owned(), |text, row| text + &row))
        .unwrap();
    let run = |levels: &str| {
        fs::write(here.join("levels.json"), levels).unwrap();
        let inputs = "--samples sheet.csv --matrix data/betas.tsv --levels levels.json";
        methwave(here, &format!("run {inputs} --design ~stage --test stage --out run --json"))
    };
    assert!(run(r#"{"stage": ["3", "1"]}"#).2.contains("`2` in column `stage`, which --levels lacks"));
    assert!(run(r#"{"stag": []}"#).2.contains("there is no column `stag`"));
    assert!(run("stage").2.contains("write JSON such as"));

    let (passed, _, lines) = run(r#"{"stage": ["4", "3", "1", "2"]}"#);
    assert!(passed, "{lines}");
    let lines: Vec<serde_json::Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["note"] == "Design: ~stage with stage (3 levels)"));
    assert!(lines.iter().any(|line| line["stage"].is_string() && line["percent"] == 100));

    let all = methwave(here, "sites run").1;
    let rows: Vec<Vec<&str>> = all.lines().map(|line| line.split('\t').collect()).collect();
    assert!(rows.len() == 2001 && all.contains("\tmean_3\tmean_1\tmean_2"));
    let bed = format!("chrNone\t0\t9\nchr1\t{}\t{}\n", rows[5][1], rows[7][1]);
    fs::write(here.join("some.bed"), bed).unwrap();
    let some = methwave(here, "sites run --regions some.bed --columns pos,chrom").1;
    assert_eq!(some, format!("pos\tchrom\n{}\tchr1\n{}\tchr1\n", rows[6][1], rows[7][1]));
    assert!(methwave(here, "sites run --columns q").2.contains("the loci have no column 'q'"));
}
