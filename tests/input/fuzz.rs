//! Mutated files never cause a panic, nor a store that breaks its promises.
//!
//! `METHWAVE_FUZZ_ROUNDS` makes the run longer.

use methwave::input::Sheet;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

use crate::fixture::{Study, gzip, tsv};
use crate::writers::{WRITERS, simulate, write};
use crate::{matrices, sheets};

const TOKENS: [&str; 24] = [
    "\t",
    "\n",
    "\r",
    " ",
    ",",
    ";",
    "\"",
    "#",
    "!",
    "-",
    ".",
    "0",
    "é",
    "\u{feff}",
    "NA",
    "inf",
    "1e400",
    "2147483647",
    "4294967295",
    ">",
    "\n[Data]\n",
    "\n[Controls]\n",
    "chr",
    "\u{2212}",
];

fn mutate(content: &[u8], random: &mut ChaCha8Rng) -> Vec<u8> {
    let mut bytes = content.to_vec();
    for _ in 0..random.random_range(1..5) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes.len().min(start + random.random_range(0..[2, 8, 200][start % 3]));
        let replacement: Vec<u8> = match random.random_range(0..6) {
            0 => Vec::new(),
            1 => vec![random.random(); end - start],
            2 => bytes[start..end].repeat(3),
            _ => TOKENS.choose(random).unwrap().bytes().collect(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

/// Imports with one file of the study mutated again and again.
fn fuzz(study: &Study, name: &str, options: &str) {
    let rounds = std::env::var("METHWAVE_FUZZ_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap());
    let content = std::fs::read(study.path(name)).unwrap();
    let mut random = ChaCha8Rng::seed_from_u64(content.len() as u64);
    study.loci(options);
    for _ in 0..rounds {
        study.write(name, mutate(&content, &mut random));
        if let Ok(sheet) = Sheet::read(&study.path("samples.csv")) {
            sheet.columns().iter().for_each(|column| drop((sheet.numbers(column), sheet.levels(column))));
        }
        let Ok(store) = study.import(&format!("--overwrite {options}")) else { continue };
        for contig in store.contigs() {
            let block = store.read(contig.loci.clone(), &[0]).unwrap();
            assert!(block.positions[0] > 0 && block.positions.is_sorted());
            assert!(block.values.iter().all(|value| value.is_nan() || (0.0..=1.0).contains(value)));
        }
    }
    study.write(name, content);
}

#[test]
fn samples_files() {
    let sites = &simulate(1, 1, 8)[0];
    for writer in &WRITERS {
        fuzz(&Study::of_files(&[(writer.0, write(writer, sites))]), &format!("0{}", writer.0), "");
    }
    fuzz(&Study::of_files(&[(".gz", gzip(write(&WRITERS[0], sites)))]), "0.gz", "");
}

#[test]
fn references_and_intervals() {
    let study = Study::of_files(&[(".txt", tsv("1 2 3 50 1 1; 1 6 7 0 0 2"))]);
    study.write("genome.fa", ">1 first\nATCGT\nCGA\n>2\nNN\n");
    study.write("some.bed", tsv("track name=x; 1 0 5 a; 1 4 9 b"));
    for name in ["0.txt", "genome.fa", "some.bed"] {
        fuzz(&study, name, "--fasta genome.fa --include some.bed");
    }
}

#[test]
fn matrices_manifests_and_sheets() {
    let study =
        Study::of_matrix("chrom,pos,probe,1,B,C\nchr2,1e+05,cg1,0.25,NA,0\n1,7,\"cg2\",1,0.75,1\n", &[]);
    study.write("samples.csv", sheets::CLEAN);
    study.write("manifest.csv", matrices::MANIFEST);
    for (name, options) in [
        ("matrix", ""),
        ("samples.csv", ""),
        ("matrix", "--manifest manifest.csv"),
        ("manifest.csv", "--manifest manifest.csv"),
    ] {
        fuzz(&study, name, options);
    }
}
