//! Bad input gets an error with file and line, and leaves no store.

use crate::fixture::{Study, gzip, tsv};
use crate::writers::{COVERAGE, simulate, write};

#[test]
fn a_bad_row_is_named_by_file_and_line() {
    let coverage = "1 10 10 75 3 1; 1 20 20 75 3 1";
    for (good, bad, cause) in [
        (coverage, "1 30 30 75 -3 1", "negative"),
        (coverage, "1 30 30 75 2.5 1", "not a whole number"),
        (coverage, "1 30 30 75", "4 fields"),
        (coverage, "Total 30 30 150 6 2", "not the name of a contig"),
        (coverage, "1 1,000,030 1,000,030 75 3 1", "thousands separator"),
        (coverage, "1 0 0 75 3 1", "0-based"),
        (coverage, "1 30 31 75 3 1", "not the end"),
        (coverage, "1 3000000000 3000000000 75 3 1", "limit"),
        (coverage, "chr1 10 10 50 2 2", "duplicate of line 1"),
        ("chr pos N X; 1 10 4 3", "1 30 4 5", "more than the total"),
        ("1 9 10 0.750 4; 1 19 20 0.500 4", "1 29 30 1.500 4", "from 0 to 1"),
        ("1 9 10 0.75; 1 19 20 0.5", "1 29 30 1.5", "outside 0 to 1"),
        ("1 10 + 3 1 CG CGA; 1 11 - 3 1 CG CGA", "1 11 - 2 1 CG CGA", "1:11 is a duplicate of line 2"),
    ] {
        let study = Study::of_files(&[(".txt", tsv(good)), (".txt", tsv(&format!("{good}; {bad}")))]);
        study.refuses("", &["1.txt, line 3", cause]);
    }
}

#[test]
fn a_bad_row_among_many_good_ones_is_found() {
    let good =
        |rows: std::ops::Range<u32>| rows.map(|at| format!("1 {at}00 {at}00 75 3 1;")).collect::<String>();
    for bad in [
        "1 0 0 75 3 1",
        "1 7 8 75 3 1",
        "Total 7 7 75 3 1",
        "1 7 7 75 3",
        "1 7 7 75 3 1 1",
        "1 7 7 0 999999999 2",
        "1 100 100 0 0 1",
    ] {
        let rows = format!("{}{bad};{}", good(1..9000), good(9000..9100));
        Study::of_files(&[(".cov", tsv(&rows))]).refuses("", &["line 9000:"]);
    }
}

#[test]
fn a_bad_first_row_is_not_taken_for_a_title() {
    for first in ["1 5 5", "1 5 5 75 x 1", "1 5"] {
        let rows = format!("{first}; 1 10 10 75 3 1; 1 20 20 75 3 1");
        Study::of_files(&[(".cov", tsv(&rows))]).refuses("", &["line 1"]);
    }
}

#[test]
fn empty_truncated_and_binary_files_are_refused() {
    let archive = gzip(write(&COVERAGE, &simulate(1, 1, 20_000)[0]));
    // One whole bgzip block, which only lacks the empty one after it.
    let mut block = flate2::GzBuilder::new().extra(*b"BC\x02\0\0\0").write(Vec::new(), Default::default());
    std::io::Write::write_all(&mut block, b"1\t10\t10\t75\t3\t1\n").unwrap();
    for (content, words) in [
        (Vec::new(), &["0.gz, line 1", "empty"][..]),
        (gzip(""), &["0.gz, line 1", "empty"]),
        (archive[..archive.len() / 2].into(), &["0.gz, line ", "truncated"]),
        (archive[..archive.len() - 4].into(), &["0.gz, line ", "truncated"]),
        (block.finish().unwrap(), &["0.gz", "truncated"]),
        (b"BZh91AY&SY".into(), &["0.gz", "decompress"]),
        (gzip("\x7fELF\x01\0\0\0\0"), &["0.gz", "not text"]),
    ] {
        Study::of_files(&[(".gz", content)]).refuses("", words);
    }
}

#[test]
fn a_sheet_that_does_not_match_the_files_is_refused() {
    let study = Study::of_files(&[(".cov", tsv("1 10 10 75 3 1"))]);
    for (sheet, words) in [
        ("sample,path\na,0.cov\nb,gone.cov\n", &["line 3", "gone.cov", "`b`"][..]),
        ("sample,path\na,0.cov\nb,./0.cov\n", &["line 3", "also that of `a`"]),
        ("sample,path\na,0.cov\nb,\n", &["line 3", "missing"]),
        ("sample,group\na,x\n", &["`path`", "--matrix"]),
    ] {
        study.write("samples.csv", sheet);
        study.refuses("", words);
    }
}

#[test]
fn samples_that_share_no_locus_are_refused() {
    let files =
        ["chr1", "chr1", "NC_000001.11"].map(|contig| (".cov", tsv(&format!("{contig} 10 10 75 3 1"))));
    Study::of_files(&files).refuses("", &["`s2`", "contig names"]);
}
