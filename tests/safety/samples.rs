//! The stored samples of each format version, which every later release must read.

use std::collections::HashSet;
use std::fs::File;

use arrow_array::RecordBatch;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::fixture::Study;

fn copy_of(sample: &str) -> Study {
    let study = Study::empty();
    study.copy(&format!("{}/formats/samples/{sample}", env!("CARGO_MANIFEST_DIR")), "sample");
    study
}

#[test]
fn stored_archives_give_their_golden_draws_on_every_instruction_set() {
    for name in ["v1/bytes", "v1/lossless", "v1/compact", "v1/spike-slab", "v2/bytes", "v2/compact"] {
        let study = copy_of(&format!("posterior-{name}"));
        let golden = study.read("sample/draws.tsv");
        assert!(golden.lines().count() > 10);
        for level in ["", "avx2", "baseline"] {
            let draws = ["chr1", "chr2"].map(|contig| {
                let mut command = study.command(&format!("draws sample --region {contig}"));
                crate::fixture::passed(&command.env("METHWAVE_SIMD", level).output().unwrap())
            });
            let found: HashSet<_> = draws.iter().flat_map(|table| table.lines()).collect();
            assert_eq!(golden.lines().find(|line| !found.contains(line)), None, "{name} {level}");
        }
    }
}

fn sites(study: &Study) -> RecordBatch {
    let builder =
        ParquetRecordBatchReaderBuilder::try_new(File::open(study.path("sample/sites.parquet")).unwrap());
    builder.unwrap().with_batch_size(1 << 16).build().unwrap().next().unwrap().unwrap()
}

/// The relabellings are repeated by the release that calls, so only what rests on the draws is fixed.
#[test]
fn a_stored_run_is_called_again() {
    let study = copy_of("run-v1");
    let stored = sites(&study);
    study.pass("call sample --delta 0.2");
    assert_ne!(sites(&study)["prob_delta"].to_data(), stored["prob_delta"].to_data());
    study.pass("call sample");
    let called = sites(&study);
    for column in
        ["chrom", "pos", "n_samples", "effect", "effect_sd", "diff", "z", "prob_delta", "mean_normal"]
    {
        assert!(called[column].to_data() == stored[column].to_data(), "{column}");
    }
    assert!(called["smooth"].to_data() == stored["diff"].to_data());
    assert!(study.read("sample/posterior/manifest.json").contains(r#""version":1,"#));
    assert!(study.read("sample/regions.tsv").lines().count() > 1);
}
