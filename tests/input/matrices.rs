//! Matrices as R, pandas, GEO and spreadsheets write them, and the manifests that place probes.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use methwave::internals::{Infinium, Manifest};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::fixture::{Study, assert_refused, loci, tsv};

const CLEAN: &str = "chrom,pos,probe,b,a\nchr2,100000,cg1,0.25,NA\nchr1,7,cg2,1,0.75\n";
const LOCI: [&str; 2] = ["chr1:7 cg2 0.75 1", "chr2:100000 cg1 NaN 0.25"];

pub const MANIFEST: &str = "Illumina, Inc.,,,\n[Assay],,,,\nIlmnID,Name,Infinium_Design_Type,CHR,MAPINFO\n\
    cg1_TC11,cg1,I,chr2,100000\ncg2_BC21,cg2,II,chr1,7\ncg2_BC210,cg2,II,chr1,7\ncg3_TC21,cg3,II,chr0,0\n\
    [Controls],,,,\n123,STAINING,Red\n";

fn study(content: impl AsRef<[u8]>) -> Study {
    let study = Study::of_matrix(content, &["a", "b"]);
    study.write("manifest.csv", MANIFEST);
    study
}

#[test]
fn ways_of_saving_a_table_give_the_clean_result() {
    for text in [
        CLEAN.into(),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "   "),
        CLEAN.replace(',', " , ").replace('\n', " \r\n"),
        CLEAN.replace('\n', ",,\n,,,,,,\n\n"),
        CLEAN
            .replace("100000", "1e+05")
            .replace("NA", "")
            .replace("cg2", "\"cg2\"")
            .replace("0.75", "\"0,75\""),
        format!("\u{feff}Table S1,,,,\nExported,2024,,,\n\n{CLEAN}"),
        format!("## a comment\n#{CLEAN}"),
        tsv("chrom pos probe b a; 1 chr2 100000 cg1 0.25 .; 2 chr1 7 cg2 1 0.75"),
        tsv("chrom start end probe b a; chr2 99999 100000 cg1 0.25 -; chr1 6 7 cg2 1 0.75"),
        tsv("seqnames start end probe b a; chr2 100000 100001 cg1 25 NaN; chr1 7 8 cg2 100 75"),
    ] {
        assert_eq!(study(&text).loci(""), LOCI, "{text}");
    }
}

#[test]
fn probes_are_placed_by_any_kind_of_manifest() {
    let manifests = [
        MANIFEST.into(),
        tsv("CpG_chrm CpG_beg CpG_end Probe_ID; chr2 99999 100001 cg1; chr1 6 8 cg2; NA NA NA cg3"),
        tsv("probe chrom pos; cg1 chr2 100000; cg2 chr1 7"),
    ];
    for text in [
        "\"a\" \"b\"\n\"cg1\" NA 0.25\n\"cg2\" 0.75 1\n\"cg3\" 0 0\n",
        "\"\";\"a\";\"b\"\n\"cg1\";NA;0,25\n\"cg2\";0,75;1\n",
        "a\tb\t\ncg1\tNA\t0.25\t\ncg2\t0.75\t1\t\n",
        ",Unnamed: 0,ID_REF,a,b\n0,1,cg1,,0.25\n1,2,cg2,0.75,1.0\n",
        "!Series_title\t\"A\"\n!series_matrix_table_begin\n\"ID_REF\"\t\"a\"\t\"b\"\n\"cg1\"\tnull\t0.25\n\
         \"cg2\"\t0.75\t1\n!series_matrix_table_end\n",
        "ID_REF,a,Detection Pval,b,Detection Pval\ncg1,0.5,0.2,0.25,0\ncg2,0.75,1e-9,1,0.01\n",
        "TargetID,a.AVG_Beta,b.AVG_Beta,b.Detection Pval,a.Detection Pval\ncg1,0.5,0.25,0,0.2\ncg2,0.75,1,0,0\n",
    ] {
        let study = study(text);
        for manifest in &manifests {
            study.write("manifest.csv", manifest);
            assert_eq!(study.loci("--manifest manifest.csv"), LOCI, "{text}");
        }
        study.refuses("--overwrite", &["--manifest"]);
    }
}

#[test]
fn epic_v2_replicates_are_kept_and_drops_are_counted() {
    let study = study(tsv("id a b; cg2_BC210 1 1; cg3_TC21 0 0; cg2_BC21 0 0.5; cg9_TC11 0 0"));
    let store = study.import("--manifest manifest.csv").unwrap();
    assert_eq!(loci(&store), ["chr1:7 cg2_BC21 0 0.5", "chr1:7 cg2_BC210 1 1"]);
    let notes = store.notes().join("\n");
    for counted in ["1 probes that the manifest lacks", "1 probes without a position", "of their own: 1"] {
        assert!(notes.contains(counted), "{notes}");
    }
    let manifest = Manifest::read(&study.path("manifest.csv")).unwrap();
    assert_eq!(manifest.get("cg1").unwrap().infinium, Some(Infinium::I));
    study.write("plain.tsv", tsv("probe chrom pos; cg2 1 7"));
    assert_eq!(study.loci("--manifest plain.tsv").len(), 2);
}

#[test]
fn m_values_become_betas_and_log_ratios_need_an_option() {
    let m_values = study(tsv("chr pos a b; 1 5 0 3; 1 9 -3 2.5"));
    assert_eq!(m_values.loci("")[0], format!("1:5 0.5 {}", 8.0_f32 / 9.0));
    assert_eq!(study(tsv("chr pos a b; 1 5 -Inf Inf")).loci("--values m"), ["1:5 0 1"]);
    let ratios = study(tsv("chr pos a b; 1 5 -0.5 0.25; 1 9 -0.25 1.5"));
    ratios.refuses("", &["--values", "signal"]);
    assert_eq!(ratios.loci("--values signal"), ["1:5 -0.5 0.25", "1:9 -0.25 1.5"]);
}

#[test]
fn samples_are_found_by_their_array_and_by_r_names() {
    let study =
        Study::of_matrix(tsv("chr pos X20_R02C01 X20_R01C01 a.1 X2; 1 5 0 1 0.5 0.25"), &["a-1", "2"]);
    assert_eq!(study.loci(""), ["1:5 0.5 0.25"]);
    study.write("samples.csv", "Sample_Name,Sentrix_ID,Sentrix_Position\np,20,R01C01\nq,20,R02C01\n");
    assert_eq!(study.loci(""), ["1:5 1 0"]);
}

#[test]
fn faults_name_their_line_and_cause() {
    let mixed: String = (1..30).map(|at| format!("; 1 {at} 0.5 80.5")).collect();
    for (rows, words) in [
        ("chr pos a b; 1 5 0 1; 1 6 0.5 1.2", &["line 3", "`1.2`", "outside 0 to 1"][..]),
        ("chr pos a b; 1 5 0 1; 1 6 0.5 high", &["line 3", "`high`"]),
        ("chr pos a b; 1 5 0 1; 1 6 0.5; 1 7 0 1", &["line 3", "3 fields"]),
        ("chr pos a b; 1 5 0 1; 1 6 0 1; 1 5 0 0.5", &["line 4", "duplicate of line 2"]),
        ("chr pos a b; 1 1.23E+08 0 1", &["line 2", "spreadsheet"]),
        ("chr pos a c; 1 5 0 1", &["line 1", "no column for `b`", "`c`"]),
        ("chr pos a b a; 1 5 0 1 0", &["line 1", "several columns"]),
        ("chr start a b; 1 5 0 1", &["1-based or 0-based"]),
        ("id a.Signal_A a.Signal_B; cg1 900 4000", &["raw intensities"]),
        ("chr pos a b a_detection; 1 5 0 1 0", &["--detection-p 1"]),
        ("chr pos a b; 1 5 0 NA", &["`b`"]),
        ("chr pos a b", &["no rows"]),
        ("", &["line 1", "empty"]),
        (&format!("chr pos a b{mixed}"), &["`a`", "one scale"]),
    ] {
        study(tsv(rows)).refuses("", words);
    }
}

/// [`CLEAN`] with this last value.
fn clean_batch(last: f64) -> RecordBatch {
    let columns: [(_, ArrayRef); 5] = [
        ("chrom", Arc::new(StringArray::from(vec!["chr2", "chr1"]))),
        ("pos", Arc::new(Int64Array::from(vec![100_000, 7]))),
        ("a", Arc::new(Float32Array::from(vec![None, Some(0.75)]))),
        ("b", Arc::new(Float64Array::from(vec![0.25, last]))),
        ("__index_level_0__", Arc::new(StringArray::from(vec!["cg1", "cg2"]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// [`clean_batch`] as Parquet, an Arrow file and an Arrow stream.
fn columnar_files(last: f64) -> [Vec<u8>; 3] {
    let batch = clean_batch(last);
    let mut parquet = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    parquet.write(&batch).unwrap();
    file.write(&batch).and(stream.write(&batch)).unwrap();
    [parquet.into_inner().unwrap(), file.into_inner().unwrap(), stream.into_inner().unwrap()]
}

#[test]
fn parquet_and_arrow_give_the_same_result() {
    for (good, bad) in columnar_files(1.0).into_iter().zip(columnar_files(-0.5)) {
        assert_eq!(study(&good).loci(""), LOCI);
        study(&good[..good.len() / 2]).refuses("", &["cannot be read"]);
        study(bad).refuses("", &["row 2 of column `b`"]);
    }
}

#[test]
fn feather_with_lz4_and_parquet_with_gzip_are_read() {
    let batch = clean_batch(1.0);
    let lz4 = IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME)).unwrap();
    let gzip = WriterProperties::builder().set_compression(Compression::GZIP(Default::default())).build();
    let mut feather = FileWriter::try_new_with_options(Vec::new(), &batch.schema(), lz4).unwrap();
    let mut parquet = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(gzip)).unwrap();
    feather.write(&batch).unwrap();
    parquet.write(&batch).unwrap();
    for file in [feather.into_inner().unwrap(), parquet.into_inner().unwrap()] {
        assert_eq!(study(file).loci(""), LOCI);
    }
}

#[test]
fn a_large_matrix_gives_the_same_store_on_any_threads_and_the_first_fault() {
    const ROWS: usize = 30_011;
    let names: Vec<String> = (0..40).map(|sample| format!("s{sample}")).collect();
    let cells = |row: usize| {
        (0..40).map(|sample| format!(" {}", ((row + sample) % 65) as f32 / 64.0)).collect::<String>()
    };
    let shuffled = (0..ROWS).map(|row| row * 7919 % ROWS).map(|row| format!("1 {}{}\n", row + 1, cells(row)));
    let mut lines: Vec<String> =
        [format!("chrom pos {}\n", names.join(" "))].into_iter().chain(shuffled).collect();
    let study = Study::of_matrix(lines.concat(), &names.iter().map(String::as_str).collect::<Vec<_>>());
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| study.import("--overwrite"))
    };
    assert_eq!(on(1).unwrap().fingerprint(), on(5).unwrap().fingerprint());
    assert!(study.loci("").into_iter().eq((0..ROWS).map(|row| format!("1:{}{}", row + 1, cells(row)))));
    lines[20_000..].iter_mut().for_each(|line| *line = line.replace("1 ", "1 x"));
    study.write("matrix", lines.concat());
    assert_refused(on(5), &["line 20001"]);
}
