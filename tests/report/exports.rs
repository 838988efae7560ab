//! The exports come and go with the tables. tests/python/test_exports.py reads them with others' tools.

use std::io::Read;

use crate::fixture::{RUN, Study};

const EXPORTS: [&str; 10] = [
    "sites.tsv.gz",
    "sites.tsv.gz.tbi",
    "tracks/diff.bw",
    "tracks/mean_normal.bw",
    "tracks/mean_tumour.bw",
    "tracks/regions.bed",
    "tracks/smooth.bw",
    "tracks/smooth_high.bw",
    "tracks/smooth_low.bw",
    "tracks/z.bw",
];

#[test]
fn exports_never_outlive_their_tables() {
    let study = Study::finished();
    study.write("out/tracks/mine.bw", "the user's");
    let before = study.files("out");
    let added = || study.files("out").into_iter().filter(|name| !before.contains(name)).collect::<Vec<_>>();
    for replacing in ["call out", &format!("{RUN} --seed 2 --out out --overwrite")] {
        study.pass("export out");
        assert_eq!(added(), EXPORTS);
        study.pass(replacing);
        assert_eq!(study.files("out"), before);
    }
    study.pass("call out --tsv");
    assert_eq!(added(), EXPORTS[..2]);
}

#[test]
fn the_text_has_every_locus_and_the_bed_every_region_on_any_number_of_threads() {
    let study = Study::finished();
    study.pass("export out --threads 1");
    let before = study.checksums("out");
    study.pass("export out --threads 3");
    assert_eq!(study.checksums("out"), before);

    let mut text = String::new();
    methwave::internals::open_text(&study.path("out/sites.tsv.gz"))
        .unwrap()
        .read_to_string(&mut text)
        .unwrap();
    let places = |table: &str, columns: usize| -> Vec<String> {
        table.lines().map(|line| line.split('\t').take(columns).collect::<Vec<_>>().join(" ")).collect()
    };
    let draws =
        ["chr1", "chr2"].map(|contig| places(&study.pass(&format!("draws out --region {contig}")), 2));
    assert!(places(&text, 2) == [&draws[0][..], &draws[1][1..]].concat());
    let regions = places(&study.read("out/regions.bed"), 5);
    assert!(!regions.is_empty() && places(&study.read("out/tracks/regions.bed"), 5)[1..] == regions);
}
