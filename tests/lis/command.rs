//! What `methwave lis` reads, writes and refuses.

use std::fs;

use methwave::hmm::{Chain, Decoder, Fit};
use methwave::internals::files::FolderLock;

use crate::model::Simulated;
use crate::workspace::Workspace;

/// Rows of chrom, pos, z and the covariate.
pub fn rows(contig: &str, data: &Simulated) -> Vec<String> {
    let row = |i: usize| format!("{contig}\t{}\t{}\t{}", data.positions[i], data.z[i], data.covariates[0][i]);
    (0..data.z.len()).map(row).collect()
}

pub const HEADER: &str = "chrom\tpos\tz\tx";

#[test]
fn row_order_threads_and_instruction_set_change_nothing() {
    let space = Workspace::new();
    let mut lines = rows("chr10", &Simulated::new(20_000, 2.5, 1));
    lines.extend(rows("chr2", &Simulated::new(5_000, 2.5, 2)));
    lines.extend((0..300).flat_map(|i| rows(&format!("scaffold{i}"), &Simulated::new(3, 2.5, i))));
    space.write("sorted.tsv", HEADER, lines.clone());
    let shuffled = (0..lines.len()).map(|i| lines[i * 7919 % lines.len()].clone());
    space.write(
        "shuffled.tsv",
        HEADER,
        shuffled.chain(["chr2\t1\tNA\t1", "NA\tNA\t3\t1", "0\t0\t3\t1"].map(Into::into)),
    );
    let results = space.run("sorted.tsv --covariates x --threads 1");
    let contigs = results.text("chrom");
    assert_eq!([contigs[0], contigs[5000], contigs[25_899]], ["chr2", "chr10", "scaffold299"]);
    assert_eq!(results.summary["hmm"].as_array().unwrap().len(), 3);
    let expected = fs::read(space.path("out/sites.parquet")).unwrap();
    let mut again = space.command("shuffled.tsv --covariates x --threads 3 --overwrite");
    again.env("METHWAVE_SIMD", "baseline").assert().success();
    assert!(fs::read(space.path("out/sites.parquet")).unwrap() == expected);
    assert_eq!(space.results().summary["dropped"], serde_json::json!({"no_statistic": 1, "no_place": 2}));
}

#[test]
fn the_columns_follow_from_the_summary_and_the_step_up_rule() {
    let space = Workspace::new();
    let contigs = [Simulated::new(40_000, 2.0, 3), Simulated::new(4_000, 3.0, 4)];
    space.write("z.tsv", HEADER, [rows("1", &contigs[0]), rows("2", &contigs[1])].concat());
    let results = space.run("z.tsv --as-published --fdr 0.1");
    let (lis, q) = (results.column("lis"), results.column("lis_q"));

    // Each contig is one whole chain, however the work was cut.
    let whole = contigs.iter().enumerate().flat_map(|(group, data)| {
        let fit: Fit = serde_json::from_value(results.summary["hmm"][group].clone()).unwrap();
        Decoder::new(&fit).lis(Chain { covariates: &[], ..data.chain() })
    });
    assert!(whole.zip(&lis).all(|(exact, lis)| (exact - lis).abs() < 2e-5));

    let mut sorted = lis.clone();
    sorted.sort_by(f64::total_cmp);
    let (mut count, mut sum, mut longest) = (0, 0.0, 0);
    for tied in sorted.chunk_by(|a, b| a == b) {
        (count, sum) = (count + tied.len(), sum + tied.iter().sum::<f64>());
        longest = if sum / count as f64 <= 0.1 { count } else { longest };
    }
    assert!(longest > 1000 && lis.iter().zip(q).all(|(&lis, q)| (lis < sorted[longest]) == (q <= 0.1)));
    assert_eq!(results.summary["calls"]["lis"], longest);
}

#[test]
fn the_tables_of_limma_and_dss_give_their_z_scores() {
    let space = Workspace::new();
    // t = 2.228 on 10 degrees of freedom and z = 1.96 both have p = 0.05.
    let tables = [
        (
            "",
            "chr\tpos\tmu1\tmu2\tdiff\tdiff.se\tstat\tpval\tfdr",
            "7\tchr1\t50\t.2\t.4\t-.2\t.1\t-1.959964\t.05\t1",
        ),
        ("", "\"\",\"CHR\",\"MAPINFO\",\"logFC\",\"t\",\"P.Value\"", "\"cg01\",1,50,-1,-2.228139,0.05"),
        ("", "chr pos t df.total", "1 50 -2.228139 10"),
        (" --df 10", "chrom,pos,t,z", "1,50,-2.228139,7"),
        (" --chrom-column c --pos-column at --t-column s --df n", "c,at,s,n", "1,50,-2.228139,10"),
    ];
    for (options, header, row) in tables {
        space.write("table", header, [row.into(), row.replace("50", "90")]);
        let results = space.run(&format!("table{options}"));
        assert_eq!(results.column("pos"), [50.0, 90.0]);
        assert!((results.column("z")[0] + 1.959_964).abs() < 1e-4, "{header}");
        assert!((results.column("bh_q")[0] - 0.05).abs() < 1e-5, "{header}");
    }
}

#[test]
fn a_manifest_places_probes_and_keeps_replicates() {
    let space = Workspace::new();
    let probes = ["cg1_TC11,chr2,500,I", "cg1_TC12,chr2,500,II", "cg2_BC11,chr1,9,II", "cg3_BC11,chr0,0,II"];
    space.write("manifest.csv", "IlmnID,CHR,MAPINFO,Infinium_Design_Type", probes.map(Into::into));
    let rows = probes.iter().zip(1..).map(|(probe, t)| format!("{}\t0.5\t{t}\t0.3", &probe[..8]));
    space.write("top.tsv", "logFC\tt\tP.Value", rows);
    let results = space.run("top.tsv --manifest manifest.csv --covariates infinium --df 9");
    assert_eq!(results.text("probe"), ["cg2_BC11", "cg1_TC11", "cg1_TC12"]);
    assert_eq!(results.summary["dropped"]["no_place"], 1);
    assert_eq!(results.summary["hmm"][0]["transitions"]["covariates"][0]["mean"], 2.0 / 3.0);
}

#[test]
fn covariates_from_every_source_reach_the_fit() {
    let space = Workspace::new();
    space.write("z.csv", "chrom,pos,z\n1,100,0.5\n1,300,4", []);
    space.write("genome.fa", ">chr1", ["AT".repeat(100), "CG".repeat(100)]);
    space.write("islands.bed", "chr1\t200\t400", []);
    space.write("more.csv", "chrom,pos,depth\n1,300,30\n1,100,10", []);
    let options =
        "--fasta genome.fa --islands islands.bed --covariate-table more.csv --covariates gc,cpg,depth";
    let summary = space.run(&format!("z.csv {options}")).summary;
    let terms = summary["covariates"].as_array().unwrap().iter();
    let names = terms.flat_map(|term| term["columns"].as_array().unwrap()).map(|name| name.as_str().unwrap());
    let effects = summary["hmm"][0]["transitions"]["covariates"].as_array().unwrap().iter();
    let means: Vec<_> = names.zip(effects.map(|effect| effect["mean"].as_f64().unwrap())).collect();
    assert_eq!(
        means,
        [("depth", 20.0), ("island", 0.5), ("shore", 0.5), ("shelf", 0.0), ("gc", 0.5), ("cpg", 0.25)]
    );
    space.write("more.csv", "chrom,pos,depth\n1,299,30\n1,99,10", []);
    space.refuses(&format!("z.csv {options} --overwrite"), "more.csv: it covers only 0 of 2 loci");
}

#[test]
fn bic_prefers_the_true_model() {
    let space = Workspace::new();
    let rows = rows("1", &Simulated::new(8000, 3.0, 5)).into_iter().zip(["a", "b", "c"].iter().cycle());
    space.write("z.tsv", &format!("{HEADER}\tnoise"), rows.map(|(row, level)| format!("{row}\t{level}")));
    let summary = space.run("z.tsv --covariates x,noise --compare-models").summary;
    let models = summary["model_comparison"].as_array().unwrap();
    assert_eq!(models.len(), 8);
    for density in ["mixture", "kernel", "symmetric_kernel"] {
        let best = models.iter().min_by_key(|model| model[density].as_f64().unwrap() as i64).unwrap();
        assert_eq!(best["model"], "distance + x");
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let space = Workspace::new();
    let cases = [
        ("chrom,pos,z\n1,5,0.1\n1,9,high", "", "table, line 3: `high` in column 3 is not a number"),
        ("chrom,pos,z\n1,5,0.1\nchr1,5,2", "", "line 3: position 5 of `chr1` is also on line 2"),
        ("chrom,pos,z\n1,5,NA\n1,9,NA", "", "2 have no statistic"),
        ("chrom,pos,z\n1,5,0.1\nTotal,5,0.1", "", "line 3: `Total`"),
        ("chrom,pos,t\n1,5,0.1", "", "t needs its degrees of freedom"),
        ("chrom,pos,t,df\n1,5,0.1,0", "", "line 2: `0` in column 4 is not above 0"),
        ("chrom,pos,effect\n1,5,0.1", "", "name one with --z-column or --t-column"),
        ("chrom,start,z\n1,5,0.1", "", "name them with --chrom-column and --pos-column"),
        ("chrom,pos,z,x\n1,5,0.1,2\n1,9,0.2,low", " --covariates x", "or ask for `factor(x)`"),
        ("chrom,pos,z\n1,5,0.1", " --covariates depth", "`depth`"),
        ("chrom,pos,z\n1,5,0.1", " --covariates gc", "need --fasta"),
        ("chrom,pos,z\n1,5,0.1", " --covariates z --hmm homogeneous", "only `--hmm non-homogeneous`"),
        ("chrom,pos,z\n1,5,0.1", " --components 2", "needs `--density mixture`"),
        ("chrom,pos,z\n1,5,0.1", " --fdr 5", "between 0 and 1"),
    ];
    for (text, options, expected) in cases {
        space.write("table", text, []);
        space.refuses(&format!("table{options}"), expected);
        assert!(!space.path("out/sites.parquet").exists());
    }
}

#[test]
fn a_folder_is_only_reused_for_the_same_analysis() {
    let space = Workspace::new();
    space.write("z.tsv", HEADER, rows("1", &Simulated::new(50, 3.0, 6)));
    fs::create_dir(space.path("out")).unwrap();
    space.write("out/notes.txt", "mine", []);
    space.refuses("z.tsv", "holds files that `methwave lis` did not write");
    assert_eq!(fs::read_dir(space.path("out")).unwrap().count(), 1);
    let expected = space.run("z.tsv").sites;
    assert!(space.path("out/notes.txt").exists());
    space.command("z.tsv --threads 1").assert().success();
    space.refuses("z.tsv --seed 2", "other settings");
    space.write("z.tsv", "chrom,pos,z\n1,5,high", []);
    space.refuses("z.tsv", "other input");
    space.refuses("z.tsv --overwrite", "not a number");
    assert_eq!(space.results().sites, expected);
    let _lock = FolderLock::exclusive(&space.path("out")).unwrap();
    space.refuses("z.tsv --overwrite", "another methwave process");
}
