//! Any layout is read right or refused, and what is suggested for it fits.

use methwave::input::Store;
use proptest::prelude::*;
use rand::prelude::{IndexedRandom, RngExt, SeedableRng, SliceRandom};
use rand::rngs::ChaCha8Rng;

use crate::fixture::{Study, loci, tsv};
use crate::writers::{COVERAGE, Site, WRITERS, expected, simulate, write};

/// A column's field, its cell as `writers` takes it, and names that people give it. The last is unknown to us.
type Column = (&'static str, &'static str, &'static [&'static str]);

const CHROM: Column = ("chrom", "{c}", &["chr", "Chrom", "CHROMOSOME", "seqnames"]);
const POS: Column = ("pos", "{1}", &["pos", "Position", "base"]);
const START: Column = ("start", "{0}", &["chromStart"]);
const METH: Column = ("meth", "{m}", &["numCs", "M", "count_methylated", "Meth.reads", "first"]);
const UNMETH: Column = ("unmeth", "{u}", &["numTs", "U", "Unmethylated", "n_canonical", "second"]);
const TOTAL: Column = ("total", "{n}", &["coverage", "N", "Depth", "total_reads", "third"]);
const PERCENT: Column = ("percent", "{%}", &["freqC", "percent", "%meth", "level", "fourth"]);
const BETA: Column = ("beta", "{b}", &["beta", "Ratio", "methylation_level", "fourth"]);

fn read(text: &str, options: &str) -> methwave::Result<Vec<String>> {
    Study::of_files(&[(".txt", text)])
        .import(options)
        .as_ref()
        .map(loci)
        .map_err(|error| methwave::Error::Refused(error.to_string()))
}

/// The text of a file with these columns, and their `--columns`.
fn render(columns: &[Column], header: Option<String>, sites: &[Site]) -> (String, String) {
    let row = columns.iter().map(|column| column.1).collect::<Vec<_>>().join(" ").leak();
    let is_stranded = columns.iter().any(|column| column.0 == "strand");
    let text = header.unwrap_or_default() + &write(&("", "", is_stranded, row), sites);
    (text, format!("--columns={}", columns.iter().map(|column| column.0).collect::<Vec<_>>().join(",")))
}

fn random_columns(random: &mut ChaCha8Rng) -> Vec<Column> {
    let places: [&[Column]; 5] = [
        &[CHROM, POS],
        &[CHROM, POS, ("end", "{1}", &["end"])],
        &[CHROM, START, ("end", "{1}", &["chromEnd", "End"])],
        &[CHROM, START, ("end", "{2}", &["chromEnd", "stop"])],
        &[CHROM, POS, ("strand", "{s}", &["strand", "Strand"])],
    ];
    let mut measures = [METH, UNMETH, TOTAL, *[PERCENT, BETA].choose(random).unwrap()];
    loop {
        measures.shuffle(random);
        let chosen = &measures[..random.random_range(2..=4)];
        let counts = chosen.iter().filter(|column| ["meth", "unmeth"].contains(&column.0)).count();
        if chosen.len() > 2 || counts == 2 || chosen.contains(&TOTAL) {
            return [places.choose(random).unwrap(), chosen].concat();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: std::env::var("METHWAVE_RUNS").map_or(600, |runs| runs.parse().unwrap()), rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn swapped_rescaled_and_renamed_columns_are_read_right_or_refused(seed: u64, sites in 20..120_usize) {
        let (study, random) = (simulate(seed, 1, sites), &mut ChaCha8Rng::seed_from_u64(seed));
        let (mut columns, has_header) = (random_columns(random), random.random_bool(0.6));
        if has_header && random.random_bool(0.3) {
            columns.shuffle(random);
        }
        let names: Vec<&str> = columns.iter().map(|column| *column.2.choose(random).unwrap()).collect();
        let (text, stated) = render(&columns, has_header.then(|| names.join("\t") + "\n"), &study[0]);
        let start = &text[..200];
        prop_assert_eq!(read(&text, &stated).map_err(|error| error.to_string()), Ok(expected(&study)), "{}", start);
        match read(&text, "") {
            Ok(found) => prop_assert_eq!(found, expected(&study), "{}", start),
            Err(error) => {
                let are_known = !names.iter().any(|name| ["first", "second", "third", "fourth"].contains(name));
                // Bismark's merged coverage has these columns too, and is 1-based.
                let is_ambiguous = error.to_string().contains("bismark-merged-cov");
                prop_assert!(!(has_header && are_known) || is_ambiguous, "{}\n{}", error, start);
            }
        }
    }
}

#[test]
fn a_known_format_with_its_counts_swapped_is_never_misread() {
    let study = simulate(7, 1, 200);
    for writer @ (_, _, _, row) in WRITERS {
        let has_level = ["{%}", "{b}"].iter().any(|level| row.contains(level));
        for (first, second) in [("{m}", "{u}"), ("{m}", "{n}")] {
            // Without a level or a total, nothing could show it. The first level of PacBio's is a score.
            let can_show = second == "{n}" || has_level && !row.contains("Total");
            if row.contains(first) && row.contains(second) && can_show {
                let swapped = row.replace(first, "?").replace(second, first).replace('?', second).leak();
                let files = [(writer.0, write(&(writer.0, writer.1, writer.2, swapped), &study[0]))];
                assert!(Study::of_files(&files).import("").is_err(), "{swapped}");
            }
        }
    }
}

#[test]
fn only_what_fits_is_suggested() {
    let rows = "1 10 10 37.5 3 8; 1 20 20 12.5 1 8; 1 30 30 20 1 5";
    let error = read(&tsv(rows), "").unwrap_err().to_string();
    assert!(
        error.contains("--columns chrom,pos,end,percent,meth,total (") && !error.contains(" or "),
        "{error}"
    );
    assert!(read(&tsv(rows), "--columns chrom,pos,end,percent,meth,unmeth").is_err());
    let error = read(&tsv("1 9 11 18 20; 1 19 21 25 26; 1 29 31 3 7"), "").unwrap_err().to_string();
    assert!(
        error.contains("--format wgbstools") && !error.contains("percent") && !error.contains("beta"),
        "{error}"
    );
    assert_eq!(
        read(&tsv("1 9 10 0.9 20; 1 19 20 0.33333334 30; 1 29 30 1 10"), "").unwrap()[1],
        "1:20 10/30"
    );
    for columns in ["chrom,pos", "chrom,start,pos,beta", "chrom,pos,meth,percent", "chrom,pos,meth,meth"] {
        assert!(
            read(&tsv(rows), &format!("--columns {columns}"))
                .unwrap_err()
                .to_string()
                .starts_with("--columns")
        );
    }
}

#[test]
fn columns_that_disagree_only_late_in_the_file_are_refused() {
    let row = |at: u32| {
        if at < 1000 { format!("1 {at}00 {at}00 0 0 8;") } else { format!("1 {at}00 {at}00 75 6 8;") }
    };
    Study::of_files(&[(".cov", tsv(&String::from_iter((1..60_000).map(row))))])
        .refuses("", &["disagree", "--columns"]);
}

#[test]
fn more_producers_are_read_by_their_header_or_their_arithmetic() {
    let study = simulate(3, 1, 300);
    let nanopolish = "chromosome\tstart\tend\tnum_motifs_in_group\tcalled_sites\tcalled_sites_methylated\t\
        methylated_frequency\tgroup_sequence\n";
    for writer in [
        ("", "chr\tstart\tend\tstrand\tcoverage\tnumCs\tnumTs\n", true, "{c} {1} {1} {s} {n} {m} {u}"),
        (
            "",
            "\"V1\"\t\"V2\"\t\"V3\"\t\"V4\"\t\"V5\"\t\"V6\"\n",
            false,
            "\"{0}\" \"{c}\" {1} {1} {%} {m} {u}",
        ),
        ("", "\"\"\tCHR\tPOS\tn\tx\n", false, "{0} {c} {1} {n} {m}"),
        ("", "", false, "{c} {0} {2} {m} {n}"),
        ("", "", false, "{c} {1} {1} {b} {m} {u}"),
        ("", "", true, "{c} {0} {1} m {n} {s} {0} {1} 255,0,0 {n} {%}"),
        ("", "", true, "{c} {0} {1} modC 1000 {s} {0} {1} 0,0,0 99 {%} {u} {m} 3 0 0"),
        ("", nanopolish, false, "{c} {0} {0} 1 {n} {m} {b} ACGT"),
        ("", nanopolish.replace("\tgroup_sequence", "").leak(), false, "{c} {0} {0} 1 {n} {m} {b}"),
        ("", "#contig 1000\n".repeat(5000).leak(), true, "{c} {0} {s} CpG {b} {n}"),
    ] {
        assert_eq!(read(&write(&writer, &study[0]), "").unwrap(), expected(&study), "{}", writer.3);
    }
    assert_eq!(
        read(&(nanopolish.to_owned() + &tsv("1 99 103 3 78 63 0.808 ACGCGCGT")), "").unwrap(),
        ["1:100 21/26"]
    );
}

#[test]
fn the_modification_column_decides() {
    let methbat = |code: &str| {
        tsv(&format!(
            "1 9 10 {code} 100 + 10.0 Total 10 1 9 9 0 0.9 0; 1 10 11 {code} 100 - 20.0 Total 10 2 8 9 0 0.9 0"
        ))
    };
    assert_eq!(read(&methbat("h"), "--modification 5hmc").unwrap(), ["1:10 3/20"]);
    assert_eq!(read(&methbat("a"), "--modification 6mA").unwrap(), ["1:10 1/10", "1:11 2/10"]);
    for text in [methbat("h"), methbat("a"), tsv("1 9 10 6mA 500 + 9 10 0,0,0 20 25.00")] {
        assert!(read(&text, "").is_err());
    }
    let modbam2bed = tsv("1 9 10 5mC 500 + 9 10 0,0,0 20 25.00 5 5 0 0 10");
    assert_eq!(read(&modbam2bed, "").unwrap(), ["1:10 5/20"]);
    assert_eq!(read(&modbam2bed, "--modification both").unwrap(), ["1:10 15/20"]);

    let modkit = |rows: &[(u32, &str, &str, u32)]| -> String {
        let row = |&(at, code, strand, reads): &(u32, &str, &str, u32)| {
            tsv(&format!("1 {} {at} {code} 0 {strand} 0 0 0 {reads} 100 {reads} 0 0 0 0 0 0", at - 1))
        };
        rows.iter().map(row).collect()
    };
    let rows = [
        (1, "a", "+", 9),
        (2, "21839", "+", 8),
        (2, "m", "+", 30),
        (3, "m", "-", 20),
        (3, "m", "+", 1),
        (4, "m", "+", 1),
    ];
    let study = Study::of_files(&[(".bed", modkit(&rows))]);
    study.write("genome.fa", ">1\nACGTT\n");
    assert_eq!(study.loci("--modification 6ma --fasta genome.fa"), ["1:1 9/9"]);
    assert_eq!(study.loci("--modification 4mc"), ["1:2 8/8"]);
    assert_eq!(study.loci("--context all"), ["1:2 30/30", "1:3 21/21", "1:4 1/1"]);
    let store = study.import("--overwrite --fasta genome.fa").unwrap();
    assert!(loci(&store) == ["1:2 50/50"] && store.notes()[1].contains("2 where --fasta has another base"));
}

#[test]
fn a_name_or_track_line_gives_the_context() {
    let merged =
        "track type=\"bedGraph\" description=\"a CHG merged methylation levels\"\n1\t41\t44\t10\t1\t9\n";
    assert!(read(merged, "").is_err());
    assert_eq!(read(merged, "--context chg").unwrap(), ["1:42 1/10"]);
    let gpc = Study::of_files(&[(".NOMe.GpC.cov", tsv("1 48 48 50 2 2"))]);
    gpc.refuses("", &["NOMe", "--context all"]);
    assert_eq!(gpc.loci("--context all"), ["1:48 2/4"]);
}

#[test]
fn every_context_on_one_strand_or_at_low_depth_is_told_from_cpgs() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let genome = Vec::from_iter((0..40_000).map(|_| *b"ATATATCGCG".choose(&mut random).unwrap()));
    // A read covers sixty bases of one strand.
    for (reads, only_cpgs) in [(300, false), (5000, false), (300, true), (900, true)] {
        let mut covered = std::collections::BTreeSet::new();
        for read in 0..reads {
            let (start, is_plus) = (random.random_range(1..39_900), reads == 5000 || read % 2 == 0);
            covered.extend((start..start + 60).filter(|&at| match is_plus {
                true => genome[at] == b'C' && (!only_cpgs || genome[at + 1] == b'G'),
                false => genome[at] == b'G' && (!only_cpgs || genome[at - 1] == b'C'),
            }));
        }
        let found = read(&String::from_iter(covered.iter().map(|at| tsv(&format!("1 {at} {at} 0 0 1")))), "");
        assert_eq!(found.is_err_and(|error| error.to_string().contains("--fasta")), !only_cpgs, "{reads}");
    }
}

#[test]
fn a_zero_based_report_is_settled_by_the_genome_or_the_other_samples() {
    let report = |base: u32| {
        tsv(&format!("1 {} + 1 1 CG CGT; 1 {} - 2 0 CG CGT; 1 {} + 0 3 CG CGA", 1 + base, 2 + base, 5 + base))
    };
    let alone = Study::of_files(&[(".CpG_report.txt", report(0))]);
    alone.write("genome.fa", ">1\nACGTTCGA\n");
    assert_eq!(alone.loci("--fasta genome.fa"), ["1:2 3/4", "1:6 0/3"]);
    let both = Study::of_files(&[(".txt", report(0)), (".txt", report(1))]);
    assert_eq!(both.loci(""), ["1:2 3/4 3/4", "1:6 0/3 0/3"]);
}

fn kinds(store: &Store) -> Vec<(&str, String)> {
    store.warnings().iter().map(|warning| (&*warning.kind, warning.samples.join(" "))).collect()
}

#[test]
fn a_study_has_one_scale() {
    let file = |values: &str| {
        (
            ".bedGraph",
            String::from_iter(
                values.split(' ').zip(1..).map(|(value, at)| format!("1\t{at}0\t{at}1\t{value}\n")),
            ),
        )
    };
    let study = Study::of_files(&[file("0.25 0.5 -1"), file("40.5 25 50")]);
    let store = study.import("").unwrap();
    assert_eq!(loci(&store), ["1:11 0.0025 0.405", "1:21 0.005 0.25", "1:31 NaN 0.5"]);
    assert_eq!(kinds(&store), [("scale", "s0".into())]);
    Study::of_files(&[file("0.95 0.02 1"), file("40.5 25 50")]).refuses("", &["0.bedGraph", "one scale"]);
}

#[test]
fn the_files_of_one_sample_are_summed_on_request() {
    let lanes =
        ["chr pos N X; 1 10 4 3; 1 20 2 2", "chr pos N X; 1 10 4 3; 1 30 1 0", "chr pos N X; 1 10 5 0"]
            .map(tsv);
    let study = Study::of_files(&lanes.each_ref().map(|lane| (".txt", lane)));
    let sums = ["1:10 6/8 0/5", "1:20 2/2 0/0", "1:30 0/1 0/0"];
    study.write("samples.csv", "sample,lane,path\na,1,0.txt\nb,1,2.txt\na,2,1.txt\n");
    study.refuses("", &["line 4", "--sum-files"]);
    assert_eq!(study.loci("--sum-files"), sums);
    study.write("joined.txt", lanes[..2].concat());
    study.write("samples.csv", "sample,path\na,joined.txt\nb,2.txt\n");
    assert_eq!(study.loci("--sum-files"), sums);
}

#[test]
fn alignments_and_raw_arrays_are_named_with_what_to_run() {
    for (content, remedy) in [
        (crate::fixture::gzip("BAM\x01\0\0\0\0"), "modkit pileup"),
        (b"IDAT\x03\0\0\0\0".to_vec(), "SeSAMe"),
        (crate::fixture::gzip("X\n\0\0\0\x03\0\x04"), "write.csv"),
    ] {
        Study::of_files(&[(".data", &content)]).refuses("", &[remedy]);
        Study::of_matrix(&content, &["a"]).refuses("", &[remedy]);
    }
}

/// Imports coverage files, after a `change` to the samples.
fn changed(change: impl Fn(&mut Vec<Vec<Site>>)) -> Study {
    let mut samples = simulate(5, 6, 1500);
    change(&mut samples);
    Study::of_files(&Vec::from_iter(samples.iter().map(|sites| (".cov", write(&COVERAGE, sites)))))
}

#[test]
fn samples_of_another_build_or_other_contig_names_are_refused_by_name() {
    let moved = |sites: &mut Vec<Site>| sites.iter_mut().for_each(|site| site.position += 1234);
    changed(|samples| samples[3..].iter_mut().for_each(moved))
        .refuses("", &["`s3`, `s4`, `s5`", "genome build"]);
    changed(|samples| moved(&mut samples[2]))
        .refuses("--min-samples 6", &["loci of `s2` are", "genome build"]);
    let renamed = |sites: &mut Vec<Site>| {
        sites.iter_mut().for_each(|site| site.contig = format!("NC_{}", site.contig).leak())
    };
    changed(|samples| samples[4..].iter_mut().for_each(renamed))
        .refuses("", &["loci of `s4`, `s5` are", "`NC_chr1`"]);

    let thinned = changed(|samples| samples[1].retain(|site| site.position % 8 == 0));
    assert_eq!(kinds(&thinned.import("").unwrap()), [("few_loci", "s1".into())]);
    // As with single cells, each has a twentieth of the loci.
    let sparse = changed(|samples| {
        samples.iter_mut().for_each(|sites| {
            let seed = sites.len() as u64 + u64::from(sites[0].strands[0].1);
            sites.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
            sites.truncate(80);
        })
    });
    assert_eq!(kinds(&sparse.import("").unwrap()), []);
}

#[test]
fn copies_and_near_copies_stop_the_run_that_has_both() {
    assert_eq!(kinds(&changed(|_| ()).import("").unwrap()), []);
    let study = changed(|samples| {
        samples[4] = samples[1].iter().copied().step_by(2).collect();
        samples[4].iter_mut().for_each(|site| site.strands[0].1 += site.position % 2);
    });
    assert_eq!(kinds(&study.import("").unwrap()), [("copies", "s1 s4".into())]);
    let run = || {
        study
            .command("run --design ~group --test group --store store --plan-only --out run")
            .output()
            .unwrap()
    };
    assert!(String::from_utf8_lossy(&run().stderr).contains("`s1 = s4`"));
    study.write("samples.csv", "sample,group\ns0,a\ns1,a\ns2,b\ns3,b\n");
    assert!(run().status.success());
    study.write("samples.csv", "sample,group,path\na,x,0.cov\nb,x,1.cov\nc,y,2.cov\nd,y,4.cov\n");
    let refused = study.command("run --design ~group --test group --out afresh").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("`b = d`") && !study.path("afresh").exists());

    let mut random = ChaCha8Rng::seed_from_u64(1);
    let rows = (1..500).map(|at| {
        let [a, b, c] = [(); 3].map(|()| random.random_range(0.3..0.5));
        format!("1,{at},{a:.4},{b:.4},{c:.4},{:.2}\n", b + random.random_range(-0.004..0.004))
    });
    let matrix =
        Study::of_matrix(format!("chr,pos,a,b,c,d\n{}", String::from_iter(rows)), &["a", "b", "c", "d"]);
    assert_eq!(kinds(&matrix.import("").unwrap()), [("copies", "b d".into())]);
}

#[test]
fn a_bed_start_before_totals_and_counts_is_not_a_dss_position() {
    let study = simulate(1, 1, 40);
    let header = "chr\tchromStart\tcoverage\tM\tchromEnd\n".to_owned();
    let (text, _) = render(&[CHROM, START, TOTAL, METH, ("end", "{2}", &[])], Some(header), &study[0]);
    assert_eq!(read(&text, "").unwrap(), expected(&study));
}

#[test]
fn a_place_comes_from_the_column_that_is_named_for_it() {
    let study = simulate(1, 1, 40);
    let header = "second\tpos\tN\tM\tchr\n".to_owned();
    let (text, _) = render(&[UNMETH, POS, TOTAL, METH, CHROM], Some(header), &study[0]);
    assert_eq!(read(&text, "").unwrap(), expected(&study));
}
