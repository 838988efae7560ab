//! `enrich`. Its error rates are tested beside the code, and on real gene sets in tests/python.

use crate::array::{self, DESIGN, INPUT, number, rows};

fn set(name: &str, class: usize) -> String {
    format!(
        "{name}\tna{}\tUNTESTED\n",
        array::genes(class).iter().map(|gene| format!("\tg{gene}")).collect::<String>()
    )
}

#[test]
fn planted_sets_and_features_are_found_in_their_direction_and_go_with_the_tables() {
    let study = array::study();
    study.pass(&format!("run {INPUT} {DESIGN} --out out"));
    study.write(
        "sets.gmt",
        &[set("gains", 0), set("losses", 5), set("<b>quiet", 2), "empty\tna\tNONE\n".into()].concat(),
    );
    let genes = [0, 2]
        .into_iter()
        .flat_map(|class| array::genes(class).into_iter().map(move |gene| (class, 2000 * gene)));
    let bed = genes.map(|(class, start)| format!("chr1\t{}\t{}\tat{class}\n", start + 300, start + 600));
    study.write("features.bed", &bed.collect::<String>());
    study.pass("enrich out --sets sets.gmt --features features.bed");
    let table = rows(&study, "out/enrichment.tsv");
    let row = |set: &str, direction: &str| {
        table.iter().find(|row| row["set"] == set && row["direction"] == direction).unwrap()
    };
    assert_eq!(table.len(), 3 * (3 + 3));
    for (set, class, direction, opposite) in [("gains", 0, "gain", "loss"), ("losses", 5, "loss", "gain")] {
        let (found, genes) = (row(set, direction), array::genes(class));
        assert_eq!(found["genes"], Vec::from_iter(genes.iter().map(|gene| format!("G{gene}"))).join(";"));
        assert_eq!([number(found, "observed"), number(found, "size")], [genes.len() as f64; 2]);
        assert!(number(found, "q") < 1e-6 && (1.0..5.0).contains(&number(found, "expected")), "{found:?}");
        assert!(number(row(set, opposite), "p") > 0.5);
    }
    assert!(number(row("<b>quiet", "both"), "p") > 0.5);
    let (planted, other) = (row("at0", "gain"), row("at2", "gain"));
    assert!(
        planted["observed"] == planted["size"] && number(planted, "p") < 1e-6 && number(other, "p") > 0.5
    );
    assert_eq!(row("features.bed", "gain")["observed"], planted["observed"]);
    assert!(study.read("out/report.html").contains("\\u003cb>quiet"));

    let before = study.checksums("out");
    study.pass("enrich out --sets sets.gmt --features features.bed --threads 1");
    assert_eq!(study.checksums("out"), before);
    study.pass("call out");
    assert!(
        !study.path("out/enrichment.tsv").exists()
            && !study.read("out/report.html").contains("id=\"enrichment\"")
    );
}

#[test]
fn files_that_cannot_be_meant_are_refused_before_anything_changes() {
    let study = array::study();
    study.pass(&format!("run {INPUT} {DESIGN} --out out"));
    let before = study.checksums("out");
    let faults = [
        (
            "--sets",
            "a\tna\t7157\t672\n",
            "such as `7157`, `672`, are not among those with tested loci, such as `",
        ),
        ("--sets", "a\tna\tG1\r\n\r\nb,na,G1,G2\r\n", "line 3: a line of a GMT file has"),
        ("--sets", "a\tna\tG1\na\tna\tG2\n", "line 2: the set `a` is also on line 1"),
        ("--sets", "a\tG1\tG2\nb\tG3\tG4\n", "its second column holds genes"),
        ("--features", "NC_000001.11\t1\t900\n", "none of its intervals holds a tested locus"),
    ];
    for (option, text, words) in faults {
        study.write("file", text);
        study.fail(&format!("enrich out {option} file"), words);
    }
    assert_eq!(study.checksums("out"), before);

    let study = crate::fixture::Study::finished();
    study.write("sets.gmt", &set("gains", 0));
    study.fail("enrich out --sets sets.gmt", "add --genes");
    // The fourth column of the truth is each region's difference.
    study.pass("enrich out --features data/truth.bed");
    assert!(rows(&study, "out/enrichment.tsv").iter().map(|row| &row["set"]).eq(["truth.bed"; 3]));
    study.pass("call out --min-loci 5000");
    study.fail("enrich out --features data/truth.bed", "passes at level 0.05");
}

#[test]
fn blocks_count_only_on_request() {
    let study = array::study();
    // The tumours lose 0.1 at the probes of the last fifty genes.
    let lower = |(row, line): (usize, &str)| {
        let cell = |(column, cell): (usize, &str)| match cell.parse::<f64>() {
            Ok(beta) if row > 3000 && column > 6 => format!("{:.3}", beta - 0.1),
            _ => cell.to_owned(),
        };
        line.split('\t').enumerate().map(cell).collect::<Vec<_>>().join("\t") + "\n"
    };
    study.write("betas.tsv", &study.read("betas.tsv").lines().enumerate().map(lower).collect::<String>());
    study.pass(&format!("run {INPUT} {DESIGN} --out out"));
    let quiet: Vec<_> = array::genes(2).into_iter().filter(|&gene| gene > 152).collect();
    study
        .write("sets.gmt", &quiet.iter().fold("quiet\tna".to_owned(), |set, gene| format!("{set}\tG{gene}")));
    for (option, expected) in [("", 0), ("--blocks", quiet.len())] {
        study.pass(&format!("enrich out --sets sets.gmt {option}"));
        let table = rows(&study, "out/enrichment.tsv");
        let losses = table.iter().find(|row| row["direction"] == "loss").unwrap();
        assert!(!quiet.is_empty() && number(losses, "observed") == expected as f64, "{losses:?}");
    }
}
