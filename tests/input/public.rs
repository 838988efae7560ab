//! Files that other tools wrote, from the folder that `METHWAVE_SHARED` names.

use std::fs;
use std::io::Read;
use std::path::PathBuf;

use methwave::input::Sheet;
use methwave::input::{Context, ImportSettings, bed, import};
use methwave::internals::Table;
use methwave::internals::open_text;
use methwave::progress::Silent;

use crate::fixture::{Study, loci};

fn shared(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("METHWAVE_SHARED").expect("METHWAVE_SHARED names the folder")).join(path)
}

fn example(name: &str) -> Study {
    Study::of_files(&[(name.replace('/', "."), fs::read(shared("formats").join(name)).unwrap())])
}

#[test]
#[ignore = "needs METHWAVE_SHARED"]
fn every_example_gives_the_expected_counts() {
    let table = fs::read_to_string(shared("formats/EXPECTED.tsv")).unwrap();
    assert!(table.lines().count() > 40);
    for line in table.lines().skip(1) {
        let cells: Vec<&str> = line.split('\t').collect();
        let number = |column: usize| cells[column].parse::<u64>().unwrap();
        let code = if cells[1] == "code h" { "--modification 5hmc" } else { "" };
        let (study, unpooled) = (example(cells[0]), format!("--context all {code}"));
        let store = study.import(if cells[1] == "CpG context" { "" } else { &unpooled }).unwrap();
        let block = store.read(0..store.loci(), &[0]).unwrap();
        let counts = block.values.iter().zip(&block.depths).filter(|(_, depth)| **depth > 0.0);
        let methylated: u64 = counts.map(|(value, depth)| (value * depth).round() as u64).sum();
        let unmethylated = block.depths.iter().map(|&depth| depth as u64).sum::<u64>() - methylated;
        let found = (store.inputs()[0].records, methylated, unmethylated);
        assert_eq!(found, (number(2) - number(9), number(3), number(4)), "{line}");
        let first = format!("{}:{} {}/{}", cells[5], cells[6], cells[7], cells[8]);
        assert!(study.loci(&unpooled).contains(&first), "{line}");
        // The defaults take every file that holds CpGs.
        assert_eq!(study.import("--overwrite").is_ok(), !cells[0].contains("CHH"), "{line}");
    }
}

#[test]
#[ignore = "needs METHWAVE_SHARED"]
fn bedgraphs_are_read_and_their_look_alike_is_refused() {
    for (name, first) in [
        ("bismark_bedgraph/toy.bedGraph", "1:10 0.33333334"),
        ("methyldackel/toy_CpG.logit.bedGraph", "chrCG:1 1"),
        ("methyldackel/toy_CpG.meth.bedGraph", "chrCG:1 1"),
        ("metilene/example_S1.bedgraph", "chr19:9294489 0.91"),
    ] {
        assert_eq!(example(name).loci("")[0], first);
    }
    let look_alike = example("lookalikes/methrix_chr_pos_M_U.bedGraph.gz");
    look_alike.refuses("", &["ambiguous", "--format meth-unmeth"]);
    assert_eq!(look_alike.loci("--format meth-unmeth")[0], "chr21:27866423 2/13");
}

/// A matrix, with a manifest that puts each of its probes at its own number.
fn matrix(name: &str, sample: &str) -> Study {
    let mut content = String::new();
    open_text(&shared("formats").join(name)).unwrap().read_to_string(&mut content).unwrap();
    let study = Study::of_matrix(&content, &[sample]);
    let ids = content
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() == 10 && word.starts_with("cg"));
    let rows: String = ids.map(|id| format!("{id},1,{}\n", &id[2..])).collect();
    study.write("manifest.csv", format!("probe,chrom,pos\n{rows}"));
    study
}

#[test]
#[ignore = "needs METHWAVE_SHARED"]
fn matrices_are_read_and_intensities_refused() {
    let names = ["write_csv.csv", "write_csv2.csv", "write_table_default.txt", "write_table_tab.tsv"];
    let names = names.map(|name| format!("r_matrix/{name}"));
    for name in names.iter().map(String::as_str).chain(["geo_series_matrix/GSE158089_series_matrix.txt"]) {
        assert_eq!(
            matrix(name, "GSM4790706").loci("--manifest manifest.csv")[0],
            "1:29 cg00000029 0.7441049"
        );
    }
    let betas = matrix("geo_supplementary/GSE111165_betas.csv", "200607090061_R03C01");
    let store = betas.import("--manifest manifest.csv").unwrap();
    assert_eq!(loci(&store)[0], "1:29 cg00000029 0.6923418");
    assert_eq!(store.inputs()[0].format, "matrix of betas, with detection p-values");
    assert_eq!(matrix("metilene/demo_input.tsv", "0_s1").loci("")[0], "chr10:60025 0.852");
    for (name, sample) in
        [("GSE36369_signalA_signalB.txt.gz", "997348"), ("GSE72120_signals_detection_pval.txt", "2963")]
    {
        matrix(&format!("geo_supplementary/{name}"), sample)
            .refuses("--manifest manifest.csv", &["raw intensities"]);
    }
}

#[test]
#[ignore = "needs METHWAVE_SHARED"]
fn illumina_files_and_islands_are_read() {
    let study = Study::of_matrix("id,a\ncg00035864,0.5\n", &["a"]);
    study.write("manifest.csv", fs::read(shared("formats/illumina_manifest/HM450_excerpt.csv")).unwrap());
    assert_eq!(study.loci("--manifest manifest.csv"), ["Y:8553009 cg00035864 0.5"]);
    for (name, first) in [("SampleSheet_EPIC.csv", "NA12878.1"), ("plain_crlf.csv", "AdultLiver1")] {
        assert_eq!(
            Sheet::read(&shared("formats/illumina_samplesheet").join(name)).unwrap().samples()[0],
            first
        );
    }
    assert_eq!(bed::read(&shared("formats/ucsc_cpgislandext/cpgIslandExt.hg19.bed")).unwrap().len(), 1500);
}

#[test]
#[ignore = "needs METHWAVE_SHARED"]
fn every_study_is_imported_whole_and_without_doubts() {
    let folders = fs::read_dir(shared("data")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|folder| folder.join("samples.csv").exists()).collect();
    assert!(folders.len() >= 8);
    for folder in folders {
        let matrix = Some(folder.join("betas.tsv.gz")).filter(|path| path.exists());
        let (scratch, sheet) = (Study::empty(), Sheet::read(&folder.join("samples.csv")).unwrap());
        // Some hold probes that are no CpGs.
        let context = matrix.as_ref().map(|_| Context::All);
        let settings = ImportSettings { matrix, context, ..ImportSettings::default() };
        let store = import(&sheet, &settings, &scratch.path("store"), false, &Silent).unwrap();
        assert_eq!(store.warnings(), []);
        if let Some(mut table) = settings.matrix.map(|path| Table::open(&path).unwrap()) {
            assert_eq!(std::iter::from_fn(|| table.next_row().unwrap().map(drop)).count(), store.loci());
        }
    }
}
