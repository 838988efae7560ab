//! Tables of counts, rows and columns known by their names, and arrays' own files.

use crate::fixture::{Study, loci, tsv};

const MANIFEST: &str = "[Assay]\nIlmnID,Genome_Build,CHR,MAPINFO,CHR_hg38,Start_hg38,End_hg38\n\
    cg1_TC11,37,1,100,chr1,599,601\ncg2_TC11,37,1,200,chr1,699,701\ncg2_TC12,37,1,200,chr1,699,701\n\
    rs3_TC11,37,1,300,chr1,799,801\nch.1.4F_TC11,37,1,400,NA,NA,NA\n";

#[test]
fn counts_come_from_two_tables_in_any_order() {
    let study =
        Study::of_matrix(tsv("chr pos strand a b; 1 10 + 3 NA; 1 11 - 1 2; 2 5 + 0 40000"), &["a", "b"]);
    let totals = |rows: &str| study.write("totals", tsv(&format!("chr pos strand b a; {rows}")));
    totals("2 5 + 70000 0; 1 10 + 9 4; 1 11 - 2 6");
    assert_eq!(study.loci("--coverage totals"), ["1:10 4/10 2/2", "2:5 0/0 40000/70000"]);
    assert_eq!(
        study.loci("--coverage totals --context all --max-coverage 6"),
        ["1:10 3/4 0/0", "1:11 1/6 2/2"]
    );
    for (rows, words) in [
        ("2 5 + 70000 0; 1 10 + 9 2; 1 11 - 2 6", &["matrix, line 2", "`a`", "swapped"][..]),
        ("2 5 + 70000 0; 1 10 + 9 4", &["matrix, line 3", "1:11 is not in --coverage"]),
        ("2 5 + 70000 0; 1 10 + 9 4.000; 1 11 - 2 6", &["totals, line 3", "not a number of reads"]),
    ] {
        totals(rows);
        study.refuses("--overwrite --coverage totals", words);
    }
}

#[test]
fn methylkits_united_table_follows_the_sheets_order_and_says_so() {
    let table = tsv(
        "chr start end strand coverage1 numCs1 numTs1 coverage2 numCs2 numTs2; chr1 7 7 + 4 3 1 NA NA NA; chr1 9 9 + 5 0 5 2 2 0",
    );
    let study = Study::of_matrix(&table, &["z", "a"]);
    let store = study.import("").unwrap();
    assert_eq!(loci(&store), ["chr1:7 3/4 0/0", "chr1:9 0/5 2/2"]);
    assert_eq!(store.warnings()[0].kind, "sample_order");
    Study::of_matrix(&table, &["a"]).refuses("", &["2 samples", "getSampleID"]);
}

#[test]
fn rows_are_placed_by_their_names() {
    for (contig, name) in [
        ("chrX", "chrX:{1}"),
        ("chrX", "chrX.{1}.{1}"),
        ("chrX", "chrX:{1}-{2}:+"),
        ("chrX", "chrX_{0}_{2}"),
        ("7", "7-{1}"),
        ("scaffold_12", "scaffold_12_{1}"),
        ("NC_000001.11", "NC_000001.11.{1}"),
        ("NC_000001.11", "NC_000001.11.{1}.{1}"),
    ] {
        let row = |at: u32| {
            (0..3).fold(name.to_owned(), |name, step| {
                name.replace(&format!("{{{step}}}"), &(at + step - 1).to_string())
            })
        };
        let rows = String::from_iter([20, 30, 40].map(|at| format!("{},0.5\n", row(at))));
        assert_eq!(
            Study::of_matrix(format!(",a\n{rows}"), &["a"]).loci("")[1],
            format!("{contig}:30 0.5"),
            "{name}"
        );
    }
    Study::of_matrix(",a\nchr1.1.1000,0.5\nchr1.1001.2000,0.5\n", &["a"]).refuses("", &["`chrom` and `pos`"]);
}

#[test]
fn columns_are_found_by_accession_array_or_in_another_case() {
    let study = Study::of_matrix(
        "CHROM,START,END,GSM7_20_R01C01,GSM7_20_R01C01.Detection.Pval,GSM70_20_R02C01,GSM70_20_R02C01.Detection.Pval\n\
         1,4,5,0.25,0,0.5,0\n1,6,7,0.25,0.5,0.5,0\n",
        &[],
    );
    for sheet in [
        "sample\nGSM70\nGSM7",
        "sample\n20_R02C01\n20_R01C01",
        "sample\ngsm70_20_r02c01\ngsm7_20_r01c01",
        "id,Slide,Array\np,20,R02C01\nq,20,R01C01",
        "name,Basename\np,idat/GSM70_20_R02C01\nq,idat/GSM7_20_R01C01",
    ] {
        study.write("samples.csv", sheet);
        assert_eq!(study.loci(""), ["1:5 0.5 0.25", "1:7 0.5 NaN"], "{sheet}");
    }
}

#[test]
fn a_report_ends_at_its_next_section_however_long_it_is() {
    for probes in [2, 30_000] {
        let rows = String::from_iter((1..=probes).map(|at| format!("cg{at}\t0.25\t1\t{at}\n")));
        let text = format!(
            "[Header]\nGSGX Version\t1.9\n[Sample Methylation Profile]\nTargetID\ta.AVG_Beta\tCHR\tMAPINFO\n{rows}\
             [Control Probe Profile]\nTargetID\tProbeID\n{}",
            "STAINING\t1\n".repeat(probes)
        );
        for text in [text.replace("Sample Methylation", "Other"), text] {
            assert_eq!(Study::of_matrix(text, &["a"]).import("").unwrap().loci(), probes);
        }
    }
}

fn array() -> Study {
    let rows = ",a\ncg1_TC11,0.25\ncg2_TC11,0.5\ncg2_TC12,0.75\nrs3_TC11,1\nch.1.4F_TC11,0\n";
    let study = Study::of_matrix(rows, &["a"]);
    study.write("manifest.csv", MANIFEST);
    study
}

#[test]
fn only_cpg_probes_are_kept_and_the_build_is_told_and_chosen() {
    let study = array();
    let store = study.import("--manifest manifest.csv").unwrap();
    let notes = store.notes().join("\n");
    assert!(
        store.loci() == 3 && notes.contains("2 SNP, control") && notes.contains("on hg19; --build hg38"),
        "{notes}"
    );
    assert_eq!(study.loci("--manifest manifest.csv --context all").len(), 5);
    assert_eq!(study.loci("--manifest manifest.csv --build GRCh38")[0], "chr1:600 cg1_TC11 0.25");
    assert_eq!(study.loci("--manifest manifest.csv --build hg19")[0], "1:100 cg1_TC11 0.25");
    study.refuses("--overwrite --manifest manifest.csv --build mm10", &["`mm10`", "hg19 and hg38"]);
}

#[test]
fn filters_take_lists_of_probes() {
    let study = array();
    for list in [
        "cg2\n",
        "TargetID,47,48\ncg2,0,1\ncg9,1,1\n",
        "\"\",\"x\"\n\"1\",\"cg2_TC11\"\n\"2\",\"cg2_TC12\"\n",
    ] {
        study.write("list", list);
        assert_eq!(study.loci("--manifest manifest.csv --exclude list"), ["1:100 cg1_TC11 0.25"], "{list}");
        assert_eq!(study.loci("--manifest manifest.csv --include list").len(), 2);
    }
    let calls = Study::of_files(&[(".cov", tsv("1 10 10 75 3 1"))]);
    calls.write("list", "cg2\n");
    calls.refuses("--exclude list", &["probe ids", "BED"]);
}

#[test]
fn each_array_may_have_its_own_file() {
    let plain = Study::of_files(&[
        (".txt", tsv("cg2_TC12 0.75; cg1_TC11 NA; cg2_TC11 0.5; rs3_TC11 1")),
        (".txt", tsv("ID_REF VALUE Detection_Pval; cg1_TC11 0.25 0; cg2_TC12 1 0; cg2_TC11 1 0.5")),
    ]);
    plain.refuses("", &["--manifest"]);
    plain.write("manifest.csv", MANIFEST);
    assert_eq!(
        plain.loci("--manifest manifest.csv"),
        ["1:100 cg1_TC11 NaN 0.25", "1:200 cg2_TC11 0.5 NaN", "1:200 cg2_TC12 0.75 1"]
    );
    let lifted = "Composite Element REF\tBeta_value\tChromosome\tStart\tEnd\tGene_Symbol\ncg1\t0.5\tchr2\t7\t8\tA\ncg2\t0.5\t*\t-1\t-1\t.\n";
    let legacy = "Hybridization REF\tT\tT\tT\tT\nComposite Element REF\tBeta_value\tGene_Symbol\tChromosome\tGenomic_Coordinate\ncg1\t1\t\t2\t7\n";
    assert_eq!(Study::of_files(&[(".txt", lifted), (".txt", legacy)]).loci(""), ["chr2:7 cg1 0.5 1"]);
}
