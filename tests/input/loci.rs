//! Which rows become which loci: order, strands, contexts and filters.

use methwave::input::bed;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

use crate::fixture::{Study, assert_refused, loci, tsv};
use crate::writers::{COVERAGE, WRITERS, Writer, expected, files, simulate, write};

const BY_STRAND: Writer = (".cov", "", true, COVERAGE.3);

#[test]
fn contigs_join_whatever_their_order_and_prefix() {
    let study = Study::of_files(&[
        (".cov", tsv("MT 5 5 0 0 1; 10 5 5 0 0 2; 2 9 9 0 0 3; X 5 5 0 0 4; 2 5 5 0 0 5")),
        (".cov", tsv("chr2 5 5 0 0 6; chrM 5 5 0 0 7; X 5 5 0 0 9; chr10 5 5 0 0 8; chr10 5 5 0 0 8")),
    ]);
    assert_eq!(
        study.loci(""),
        ["chr2:5 0/5 0/6", "chr2:9 0/3 0/0", "chr10:5 0/2 0/8", "X:5 0/4 0/9", "chrM:5 0/1 0/7"]
    );
}

#[test]
fn shuffled_files_of_many_windows_give_the_sorted_result() {
    let mut study = simulate(3, 2, 330_000);
    let truth = expected(&study);
    study[1].shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    assert!(Study::of_files(&files(&WRITERS[4], &study)).loci("") == truth);
}

#[test]
fn thousands_of_contigs_share_blocks() {
    let rows = |order: &mut dyn Iterator<Item = u32>| -> (_, String) {
        (".cov", order.map(|contig| format!("scaffold_{contig}\t7\t7\t0\t0\t{contig}\n")).collect())
    };
    let found = Study::of_files(&[rows(&mut (1..=40_000)), rows(&mut (1..=40_000).rev())]).loci("");
    assert!(
        found.into_iter().eq((1..=40_000).map(|contig| format!("scaffold_{contig}:7 0/{contig} 0/{contig}")))
    );
}

#[test]
fn zero_coverage_is_missing_and_the_other_samples_are_used() {
    let study = Study::of_files(&[
        (".txt", tsv("1 10 + 0 0 CG CGA; 1 20 + 0 2 CG CGA; 1 30 + 0 0 CG CGA")),
        (".txt", tsv("1 10 + 3 1 CG CGA; 1 20 + 1 1 CG CGA; 1 30 + 0 0 CG CGA")),
    ]);
    assert_eq!(study.loci(""), ["1:10 0/0 3/4", "1:20 0/2 1/2"]);
    assert_eq!(study.loci("--min-samples 2"), ["1:20 0/2 1/2"]);
}

#[test]
fn contigs_that_one_sample_covers_are_skipped_and_counted() {
    let study =
        Study::of_files(&[(".cov", tsv("1 5 5 0 0 1; tiny 5 5 0 0 2")), (".cov", tsv("1 5 5 0 0 3"))]);
    let store = study.import("").unwrap();
    assert_eq!(loci(&store), ["1:5 0/1 0/3"]);
    let notes = store.notes().join("\n");
    assert!(
        notes.contains("only some samples cover: 1") && notes.contains("skipped for want of loci: 1"),
        "{notes}"
    );
}

#[test]
fn filters_apply_after_pooling_and_say_what_they_dropped() {
    let rows =
        "1 10 + 1 2 CG CGA; 1 11 - 1 2 CG CGA; 1 20 + 1 2 CG CGA; 1 30 + 50 2 CG CGA; 2 5 + 4 4 CG CGA";
    let study = Study::of_files(&[(".txt", tsv(rows))]);
    study.write("some.bed", tsv("track name=x; chr1 10 20; chr1 12 14; chr1 29 30"));
    assert_eq!(study.loci("--min-coverage 5 --max-coverage 10"), ["1:10 2/6", "2:5 4/8"]);
    assert_eq!(study.loci("--include some.bed"), ["1:20 1/3", "1:30 50/52"]);
    let store = study.import("--overwrite --exclude some.bed").unwrap();
    assert_eq!(loci(&store), ["1:10 2/6", "2:5 4/8"]);
    assert_eq!(store.notes()[1], "Loci dropped: 2 inside --exclude");
    study.refuses("--overwrite --include some.bed --exclude some.bed", &["no locus is left"]);
}

#[test]
fn contexts_are_filtered_and_only_cpgs_are_pooled() {
    let rows = "1 10 + CGA 1 2 1; 1 11 - CGT 1 3 1; 1 20 + CAG 0 4 1; 1 22 - CTG 0 5 1; 1 31 - CCA 0 6 1";
    let study = Study::of_files(&[(".allc", tsv(rows))]);
    assert_eq!(study.loci(""), ["1:10 2/5"]);
    assert_eq!(study.loci("--context chg"), ["1:20 0/4", "1:22 0/5"]);
    assert_eq!(study.loci("--context CHH"), ["1:31 0/6"]);
    assert_eq!(study.loci("--context all").len(), 5);
    let labelled = Study::of_files(&[("_CHH.bedGraph", tsv("1 9 10 0 0 4"))]);
    labelled.refuses("", &["another context"]);
    assert_eq!(labelled.loci("--context chh"), ["1:10 0/4"]);
    Study::of_files(&[(".cov", tsv("1 9 9 0 0 4"))]).refuses("--context chh", &["--fasta"]);
}

#[test]
fn a_reference_pools_strands_and_settles_the_base() {
    let study = Study::of_files(&[
        (".cov", tsv("1 3 3 50 1 1; 1 4 4 100 3 0; 1 6 6 0 0 9; 1 11 11 0 0 5; lambda 1 1 0 0 1")),
        (".merged", tsv("1 3 4 75 3 1; 1 10 11 0 0 2")),
        (".zero", tsv("1 2 3 75 6 2; 1 10 11 0 0 3")),
    ]);
    study.write("genome.fa", ">chrM\nACG\n>chr1 first\r\nATcgTC\r\nAGTCGN\r\n");
    assert_eq!(study.loci("--fasta genome.fa"), ["1:3 4/5 3/4 6/8", "1:10 0/5 0/2 0/3"]);
    study.write("other.fa", ">1\nATATATATATAT\n");
    study.refuses("--overwrite --fasta other.fa", &["0.cov", "genome build"]);
}

#[test]
fn unlabelled_cytosines_of_every_context_are_never_mixed_silently() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let genome: String =
        (0..40_000).map(|_| *['A', 'T', 'A', 'T', 'C', 'G'].choose(&mut random).unwrap()).collect();
    let rows = |row: fn(usize, &str) -> String| -> String {
        genome.match_indices(['C', 'G']).map(|(start, base)| tsv(&row(start + 1, base))).collect()
    };
    for text in [
        rows(|at, _| format!("1 {at} {at} 0 0 1")),
        rows(|at, base| format!("1.{at} 1 {at} {} 1 0 100", if base == "C" { "F" } else { "R" })),
    ] {
        let study = Study::of_files(&[(".txt", text)]);
        study.write("genome.fa", format!(">1\n{genome}"));
        study.refuses("", &["--fasta", "--context all"]);
        let cpgs = genome.match_indices("CG").map(|(start, _)| format!("1:{} 0/2", start + 1));
        assert!(study.loci("--fasta genome.fa").into_iter().eq(cpgs));
    }
}

#[test]
fn pooled_and_unpooled_samples_are_not_joined() {
    let study = simulate(4, 2, 300);
    assert!(Study::of_files(&files(&BY_STRAND, &study)).loci("").len() > 550);
    for pooled in [COVERAGE, WRITERS[4]] {
        let files = [(".cov", write(&BY_STRAND, &study[0])), (".txt", write(&pooled, &study[1]))];
        Study::of_files(&files).refuses("", &["`s0` has a row for each strand", "`s1`", "--fasta"]);
    }
}

#[test]
fn samples_one_base_apart_are_not_joined() {
    let study = simulate(5, 2, 300);
    let late_allc = ("", "", true, "{c} {2} {s} CGT {m} {n} 1");
    for (usual, shifted) in [(WRITERS[17], late_allc), (BY_STRAND, ("", "", true, "{c} {2} {2} {%} {m} {u}"))]
    {
        let files = [(".txt", write(&usual, &study[0])), (".txt", write(&shifted, &study[1]))];
        Study::of_files(&files).refuses("", &["`s0`", "`s1`", "one base apart"]);
    }
}

#[test]
fn bed_files_are_read_with_or_without_header_and_bin() {
    let study = Study::empty();
    let island = bed::Interval { chrom: "1".into(), start: 10, end: 20, name: Some("CpG: 27".into()) };
    for text in ["1\t10\t20\tCpG: 27\t5\n", "chrom,start,end,name\r\n1,10,20,CpG: 27\r\n"] {
        assert_eq!(bed::read(&study.write("a.bed", text)).unwrap(), std::slice::from_ref(&island));
    }
    let binned = bed::read(&study.write("a.bed", "#bin\tchrom\n585\tchr1\t10\t20\tCpG: 27\n")).unwrap();
    assert_eq!(binned, [bed::Interval { chrom: "chr1".into(), ..island }]);
    assert_refused(bed::read(&study.write("a.bed", tsv("1 1 2; 1 20 10"))), &["line 2", "before its start"]);
}
