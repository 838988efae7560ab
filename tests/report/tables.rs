//! `loci.tsv`, `region_means.tsv`, and what a manifest adds to the tables.

use std::collections::HashSet;

use crate::array::{self, DESIGN, INPUT, PROBES, number, rows};
use crate::fixture::Study;

#[test]
fn loci_are_the_flagged_and_the_best_in_order_with_the_manifests_notes() {
    let study = array::study();
    study.pass(&format!("run {INPUT} {DESIGN} --fdr 0.4 --out out"));
    study.pass("export out --tsv");
    let mut text = String::new();
    std::io::Read::read_to_string(
        &mut methwave::internals::open_text(&study.path("out/sites.tsv.gz")).unwrap(),
        &mut text,
    )
    .unwrap();
    study.write("sites.tsv", &text);
    let (mut sites, loci) = (rows(&study, "sites.tsv"), rows(&study, "out/loci.tsv"));
    sites.sort_by(|a, b| number(b, "z").abs().total_cmp(&number(a, "z").abs()));
    let mut least = 1.0_f64;
    for (rank, site) in sites.iter().enumerate().rev() {
        least = least.min(PROBES as f64 / (rank + 1) as f64 * number(site, "p"));
        assert_eq!(number(site, "bh_q"), least);
    }
    let is_flagged =
        |site| ["bh_q", "lis_q", "bfdr_q", "simbas"].iter().any(|list| number(site, list) <= 0.4);
    let expected = sites.iter().enumerate().filter(|(rank, site)| *rank < 1000 || is_flagged(site));
    assert!(loci.iter().map(|row| &row["probe"]).eq(expected.map(|(_, site)| &site["probe"])));
    for row in loci.iter().chain(&sites) {
        let probe: usize = row["probe"][2..].parse().unwrap();
        let expected = match (probe / 20, probe % 20) {
            (gene, 0..5) => format!("G{gene};AS{gene} promoter island"),
            (gene, 5..15) => format!("G{gene} body shore"),
            _ => "NA intergenic open_sea".into(),
        };
        assert_eq!(["gene", "gene_relation", "island_relation"].map(|name| &*row[name]).join(" "), expected);
    }
    assert!(
        (number(&loci[0], "mean_t") - number(&loci[0], "mean_n") - number(&loci[0], "diff")).abs() < 0.01
    );
}

#[test]
fn given_regions_list_their_genes_their_probes_and_each_samples_mean_also_from_a_store() {
    let study = array::study();
    // The first probe is imported but cannot be tested.
    let betas = study.read("betas.tsv");
    let first = betas.lines().nth(1).unwrap();
    study.write(
        "betas.tsv",
        &betas.replace(first, &format!("cg0\t0.9{}{}", "\tNA".repeat(5), "\t0.1".repeat(6))),
    );
    study.write("given.bed", "1\t0\t2300\tboth\n1\t20500\t20800\tbody\n1\t0\t400000\tall\n");
    study.pass(&format!("import {INPUT} --min-samples 3 --out store"));
    study.pass(&format!(
        "run --samples samples.csv --store store {DESIGN} --regions given.bed --fdr 0.99 --out out"
    ));
    assert!(study.read("out/report.html").contains("at least 3 covered samples for a locus"));
    let regions = rows(&study, "out/regions.tsv");
    let cells = |name: &str| {
        let row = regions.iter().find(|row| row["name"] == name).unwrap();
        ["gene", "gene_relation", "island_relation", "genes", "probes"].map(|column| &*row[column])
    };
    assert_eq!(cells("body"), ["G10", "body", "shore", "G10", "cg205;cg206;cg207"]);
    assert_eq!(cells("both")[..4], ["G0", "promoter", "island", "G0;AS0;G1;AS1"]);
    assert_eq!([3, 4].map(|list| cells("all")[list].split(';').count()), [400, PROBES - 1]);

    let (betas, means) = (rows(&study, "betas.tsv"), rows(&study, "out/region_means.tsv"));
    assert_eq!(means.len(), regions.iter().filter(|row| number(row, "q") <= 0.99).count());
    assert!(means.len() >= 2);
    for (row, region) in means.iter().zip(&regions) {
        assert_eq!([&row["start"], &row["end"]], [&region["start"], &region["end"]]);
        let [first, end] = ["start", "end"].map(|end| number(row, end) as usize / 100);
        for sample in ["n0", "n3", "t5"] {
            let values: Vec<f64> =
                betas[first..end].iter().filter_map(|probe| probe[sample].parse().ok()).collect();
            assert!((number(row, sample) - values.iter().sum::<f64>() / values.len() as f64).abs() < 1e-5);
        }
    }
}

#[test]
fn a_file_of_genes_replaces_the_manifests_and_places_each_locus_as_it_would_a_region() {
    let study = array::study();
    study.pass(&format!("run {INPUT} {DESIGN} --out out"));
    let gene = |index: usize| {
        let (start, strand) = (3000 + index * 7919 % 390_000, ["+", "-"][index % 2]);
        format!(
            "1\tx\tgene\t{start}\t{}\t.\t{strand}\t.\tID=g{index}\n",
            start + 50 + index * index * 13 % 20_000
        )
    };
    study.write("genes.gff", &(0..40).map(gene).collect::<String>());
    study.pass("report out --genes genes.gff");
    let loci = rows(&study, "out/loci.tsv");
    let bed = loci.iter().map(|row| format!("1\t{}\t{}\n", number(row, "pos") - 1.0, row["pos"]));
    study.write("loci.bed", &bed.collect::<String>());
    study.pass("call out --regions loci.bed");
    let places = |rows: &[std::collections::HashMap<String, String>], position| -> HashSet<String> {
        let columns = [position, "gene", "tss_distance", "gene_relation", "island_relation"];
        rows.iter().map(|row| columns.map(|column| &*row[column]).join(" ")).collect()
    };
    let regions = rows(&study, "out/regions.tsv");
    assert_eq!(places(&loci, "pos"), places(&regions, "end"));
    for row in &regions {
        assert_eq!(
            row["genes"].split(';').any(|gene| gene == row["gene"]),
            row["gene_relation"] != "intergenic"
        );
    }
}

#[test]
fn the_terminal_leads_with_the_regions() {
    let study = Study::finished();
    let printed = study.pass("call out");
    let lines: Vec<_> =
        printed.lines().skip_while(|line| !line.starts_with("tumour minus normal at level")).collect();
    assert!(lines[0].contains(&format!(": {} regions", study.read("out/regions.bed").lines().count())));
    let by_bh = rows(&study, "out/loci.tsv").iter().filter(|row| number(row, "bh_q") <= 0.05).count();
    assert!(
        lines[1..].iter().any(|line| line.contains(&format!(" {by_bh} by BH"))) && !printed.contains("(s)")
    );
}
