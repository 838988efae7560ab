//! Each caller's files are read back as they were written, and look-alikes are told apart.

use methwave::input::Kind;
use proptest::prelude::*;
use rand::prelude::{SeedableRng, SliceRandom};
use rand::rngs::ChaCha8Rng;

use crate::fixture::{Study, gzip, loci, tsv};
use crate::writers::{COVERAGE, WRITERS, expected, files, simulate, write};

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_format_is_read_back_with_no_option(seed: u64, sites in 1..400_usize, shuffled: bool) {
        let mut study = simulate(seed, WRITERS.len(), sites);
        let truth = expected(&study);
        if shuffled {
            study.iter_mut().for_each(|sites| sites.shuffle(&mut ChaCha8Rng::seed_from_u64(seed)));
        }
        let mixed: Vec<_> = WRITERS.iter().zip(&study).map(|(writer, sites)| (writer.0, write(writer, sites))).collect();
        prop_assert_eq!(Study::of_files(&mixed).loci(""), truth);
    }
}

#[test]
fn a_study_gives_the_same_store_in_every_format() {
    let study = simulate(1, 4, 600);
    let fingerprints =
        WRITERS.map(|writer| Study::of_files(&files(&writer, &study)).import("").unwrap().fingerprint());
    assert_eq!(fingerprints, [fingerprints[0]; WRITERS.len()]);
}

#[test]
fn a_study_gives_the_same_results_in_every_format() {
    let samples = simulate(1, 8, 600);
    let tables = WRITERS.map(|writer| {
        let study = Study::of_files(&files(&writer, &samples));
        assert!(study.command("run --design ~group --test group --out run").status().unwrap().success());
        std::fs::read(study.path("run/sites.parquet")).unwrap()
    });
    assert!(tables.iter().all(|table| *table == tables[0]));
}

#[test]
fn compression_and_encoding_change_nothing() {
    let study = simulate(2, 1, 9000);
    let text = write(&COVERAGE, &study[0]);
    let (first, second) = text.as_bytes().split_at(text.len() / 2);
    for content in [
        [gzip(first), gzip(second)].concat(),
        zstd::encode_all(text.as_bytes(), 1).unwrap(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.trim_end().replace('\t', " ").into_bytes(),
    ] {
        assert_eq!(Study::of_files(&[(".txt", content)]).loci(""), expected(&study));
    }
}

#[test]
fn look_alikes_are_refused_until_an_option_settles_them() {
    let cases = [
        (
            "1 10 11 75 3 1; 1 20 21 0 0 2",
            [("bismark-zero-cov", "1:11 3/4"), ("bismark-merged-cov", "1:10 3/4")],
        ),
        ("1 100 4 3; 1 200 2 0", [("dss", "1:100 3/4"), ("meth-unmeth", "1:100 4/7")]),
        ("1 10 11 1 100; 1 20 21 0 2", [("biscuit", "1:11 100/100"), ("percent-depth", "1:11 1/100")]),
    ];
    for (rows, readings) in cases {
        let study = Study::of_files(&[(".txt", tsv(rows))]);
        study.refuses("", &["0.txt, line 1", "ambiguous", readings[0].0, readings[1].0]);
        for (format, first) in readings {
            assert_eq!(study.loci(&format!("--format {format}"))[0], first);
        }
    }
}

#[test]
fn files_that_would_be_misread_are_refused_with_the_cause() {
    for (rows, cause) in [
        ("1 10 10 75 3 4; 1 20 20 50 1 2; 1 30 30 20 1 5", "percent,meth,total"),
        ("1 9 10 m,m,C 4 . 9 10 0,0,0 4 75 3 1 0 0 0 0 0", "pileup-hemi"),
        ("1 9 10 5mC 800 + 9 10 0,0,0 5 75", "--extended"),
        ("track description=\"CpG methylation counts\"; 1 9 10 1", "--counts"),
        ("1 9 10 14; 1 19 20 31; 1 29 30 8", "--values"),
        ("1 C 10 CG CG 0 1 3 0 0 0 0 0 0 0 0.75", "ATCGmap"),
        ("cg01 0.5; cg02 0.25", "--matrix"),
    ] {
        Study::of_files(&[(".txt", tsv(rows))]).refuses("", &[cause]);
    }
    Study::of_files(&[(".cov", tsv("1 10 10 75 3 1"))]).refuses("--format modkit", &["bismark-cov"]);
}

#[test]
fn modkit_counts_the_modification_asked_for() {
    let rows = "1 9 10 h 10 . 9 10 0,0,0 10 20 2 5 3 0 0 0 0; 1 9 10 m 10 . 9 10 0,0,0 10 30 3 5 2 0 0 0 0;
        1 12 13 a 8 + 12 13 0,0,0 8 50 4 4 0 0 0 0 0";
    let study = Study::of_files(&[(".bed", tsv(rows))]);
    assert_eq!(study.loci(""), ["1:10 3/10"]);
    assert_eq!(study.loci("--modification 5hmC"), ["1:10 2/10"]);
    assert_eq!(study.loci("--modification both"), ["1:10 5/10"]);
    Study::of_files(&[(".cov", tsv("1 10 10 75 3 1"))]).refuses("--modification 5hmc", &["5hmC"]);
}

#[test]
fn bedgraphs_give_proportions_even_beside_counts() {
    let study = Study::of_files(&[
        (".bedGraph", tsv("track type=bedGraph; 1 9 10 75; 1 19 20 100")),
        (".txt", tsv("1 9 10 50; 1 19 20 NA")),
        (".txt", tsv("track description=\"CpG logit transformed\"; 1 9 10 0; 1 19 20 -inf")),
        (".cov", tsv("1 10 10 25 1 3")),
    ]);
    let store = study.import("").unwrap();
    assert_eq!(store.kind(), Kind::Proportions);
    assert_eq!(loci(&store), ["1:10 0.75 0.5 0.5 0.25", "1:20 1 NaN 0 NaN"]);
    study.refuses("--min-coverage 5", &["needs read counts"]);
}

#[test]
fn another_signal_is_stored_untransformed() {
    let study = Study::of_files(&[(".txt", tsv("1 0 1000 -0.5; 1 1000 2000 1.25"))]);
    let store = study.import("--values signal").unwrap();
    assert_eq!((store.kind(), loci(&store)), (Kind::Signal, vec!["1:1 -0.5".into(), "1:1001 1.25".into()]));
}

#[test]
fn deep_counts_are_kept_whole() {
    let study = Study::of_files(&[(".txt", tsv("1 10 + 40000 1 CG CGA; 1 11 - 30000 2 CG CGA"))]);
    assert_eq!(study.loci(""), ["1:10 70000/70003"]);
}
