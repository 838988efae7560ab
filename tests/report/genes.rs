//! Reading GTF and GFF3, and the rules that place a region.

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use methwave::Result;
use methwave::internals::{Annotation, Listed};
use methwave::progress::Silent;
use methwave::run::Sources;

use crate::fixture::Study;

/// The annotation of a region, as in BED, without the list of all its genes.
fn cells(annotation: &Annotation, chrom: &str, start: u32, end: u32) -> String {
    let region = Listed { rank: 1, chrom: chrom.into(), start, end, diff: 0.0, q: 1.0 };
    let batch = annotation.add_to_regions(Default::default(), &[region]).batch().unwrap();
    let options = FormatOptions::new().with_null("NA");
    let cell = |column| ArrayFormatter::try_new(column, &options).unwrap().value(0).to_string();
    batch.columns()[..batch.num_columns() - 1].iter().map(|column| cell(column)).collect::<Vec<_>>().join(" ")
}

/// Two genes. `|` stands for a tab.
const GTF: &str = r#"#!genome-build test
chr1|x|gene|10001|20000|.|+|.|gene_id "g1"; gene_name "A;B";
chr1|x|transcript|10001|20000|.|+|.|gene_id "g1"; transcript_id "t1"; gene_name "A;B";
chr1|x|exon|10001|10100|.|+|.|gene_id "g1"; transcript_id "t1"; gene_name "A;B";
chr1|x|exon|19001|20000|.|+|.|gene_id "g1"; transcript_id "t1"; gene_name "A;B";
chr1|x|exon|10051|10200|.|+|.|gene_id "g1"; transcript_id "t2"; gene_name "A;B";
chr1|x|exon|30001|30500|.|-|.|gene_id "g2"; transcript_id "t3";
chr1|x|exon|39001|40000|.|-|.|gene_id "g2"; transcript_id "t3";
"#;

/// The same genes, with children before their parents and rows that are no genes.
const GFF: &str = "##gff-version 3
1|x|chromosome|1|900000|.|.|.|ID=chromosome:1
1|x|exon|10001|10100|.|+|.|Parent=t1,t2;Name=exon1
1|x|exon|19001|20000|.|+|.|ID=e2;Parent=t1
1|x|CDS|10051|10200|.|+|0|ID=c1;Parent=t2
1|x|mRNA|10001|20000|.|+|.|ID=t1;Parent=g1;Name=A-201
1|x|mRNA|10001|10200|.|+|.|ID=t2;Parent=g1
1|x|gene|10001|20000|.|+|.|ID=g1;Name=A%3BB;gene_id=ENS1
1|x|biological_region|25000|26000|.|+|.|logic_name=cpg
1|x|ncRNA_gene|30001|40000|.|-|.|ID=g2
1|x|exon|30001|30500|.|-|.|Parent=g2
1|x|exon|39001|40000|.|-|.|Parent=g2
##FASTA
>1
ACGT
";

fn read(genes: &str, islands: Option<&str>) -> Result<Annotation> {
    let study = Study::empty();
    study.write("genes", &genes.replace('|', "\t"));
    islands.inspect(|islands| study.write("islands", islands));
    Annotation::read(
        &Sources { genes: Some(study.path("genes")), islands: islands.map(|_| study.path("islands")) },
        &Silent,
    )
}

fn listed(text: &str) -> Vec<String> {
    let genes = read(text, None).unwrap().genes.unwrap().features;
    let own = genes.overlapping("chr1", 0, u32::MAX);
    own.map(|gene| format!("{} {}-{} {} {:?}", gene.name, gene.start, gene.end, gene.forward, gene.exons))
        .collect()
}

#[test]
fn gtf_and_gff_give_the_same_genes_however_they_were_saved() {
    let expected = [
        "A;B 10000-20000 true [(10000, 10200), (19000, 20000)]",
        "g2 30000-40000 false [(30000, 30500), (39000, 40000)]",
    ];
    let quoted: String = (GTF.lines().filter_map(|line| line.rsplit_once('|')))
        .map(|(head, attributes)| format!("{head}|\"{}\"\n", attributes.replace('"', "\"\"")))
        .collect();
    let windows = format!("\u{feff}{}\r\n", GTF.replace('\n', "\r\n"));
    for text in [GTF, GFF, &quoted, &windows] {
        assert_eq!(listed(text), expected);
    }
}

#[test]
fn distant_copies_of_a_gene_stay_apart() {
    let copy = |start: u32, transcript: &str| {
        format!("1|x|exon|{start}|{}|.|+|.|gene_id \"U6\"; transcript_id \"{transcript}\";\n", start + 99)
    };
    assert_eq!(
        listed(&[copy(101, "a"), copy(900_001, "a_dup1")].concat()),
        ["U6 100-200 true [(100, 200)]", "U6 900000-900100 true [(900000, 900100)]"]
    );
}

#[test]
fn a_region_is_placed_to_the_base_on_either_strand() {
    let annotation = read(GTF, Some("chr1\t5000\t6000\n")).unwrap();
    // The first and last position of a region, and its cells.
    let cases = [
        (5001, 5001, "A;B -5000 intergenic island"),
        (5000, 5000, "A;B -5001 intergenic shore"),
        (7000, 8000, "A;B -2001 intergenic shore"),
        (8001, 8001, "A;B -2000 promoter shelf"),
        (9000, 11_000, "A;B 0 promoter shelf"),
        (10_001, 10_001, "A;B 0 promoter open_sea"),
        (10_501, 10_600, "A;B 500 promoter open_sea"),
        (10_502, 10_600, "A;B 501 body open_sea"),
        (20_000, 20_000, "A;B 9999 body open_sea"),
        (20_001, 20_001, "A;B 10000 intergenic open_sea"),
        (30_000, 30_000, "g2 10000 intergenic open_sea"),
        (39_000, 39_500, "g2 500 promoter open_sea"),
        (42_000, 42_500, "g2 -2000 promoter open_sea"),
        (900_000, 900_000, "g2 -860000 intergenic open_sea"),
    ];
    for (first, last, expected) in cases {
        assert_eq!(cells(&annotation, "1", first - 1, last), expected, "{first}-{last}");
    }
    assert_eq!(cells(&annotation, "chr2", 0, 10), "NA NA NA NA");
}

#[test]
fn a_promoter_comes_before_a_body_and_a_body_before_a_nearer_start() {
    let genes = "1|x|gene|1|100000|.|+|.|ID=host\n1|x|gene|50001|50100|.|+|.|ID=guest\n";
    let annotation = read(genes, None).unwrap();
    assert_eq!(cells(&annotation, "1", 49_000, 49_001), "guest -1000 promoter");
    assert_eq!(cells(&annotation, "1", 45_000, 45_001), "host 45000 body");
}

#[test]
fn faults_name_their_line() {
    let faults = [
        ("chr1|100|200|name", "line 2: genes as BED need"),
        ("1|x|gene|1e|200|.|+|.|ID=a", "line 2: the position `1e`"),
        ("1|x|gene|0|200|.|+|.|ID=a", "line 2: the feature runs from 0"),
        ("1|x|gene|300|200|.|+|.|ID=a", "line 2: the feature runs from 300"),
        ("1|x|gene|1|200|.|forward|.|ID=a", "line 2: the strand `forward`"),
        ("1|x|gene|1|200|.|+|.|note=a", "line 2: the gene has no gene_id"),
        ("1|x|gene|1|200|.|.|.|ID=a", "it holds no genes"),
    ];
    for (line, words) in faults {
        let message = read(&format!("# genes\n{line}\n"), None).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
