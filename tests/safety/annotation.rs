//! Annotation in other forms, and of other genome builds.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::fixture::{RUN, Study};

#[test]
fn genes_come_as_bed_or_under_refseqs_names() {
    let study = Study::finished();
    study.write("genes.bed", "chr1\t0\t90000000\tALPHA\t0\t+\t0\t0\t0\t2\t10,20,\t0,500,\n");
    let region = |contig: &str, kind: &str| {
        format!("{contig}\tRefSeq\tregion\t1\t9\t.\t+\t.\tID=r;chromosome=1;genome={kind}\n")
    };
    let gene =
        |contig: &str, name: &str| format!("{contig}\tx\tgene\t1\t90000000\t.\t+\t.\tID=g;Name={name}\n");
    let lines = [
        region("NC_1.1", "chromosome"),
        gene("NC_1.1", "BETA"),
        region("NT_9.1", "genomic"),
        gene("NT_9.1", "PATCH"),
    ];
    study.write("genes.gff", &lines.concat());
    for (file, name) in [("genes.bed", "\tALPHA\t"), ("genes.gff", "\tBETA\t")] {
        study.pass(&format!("report out --genes {file}"));
        let table = study.read("out/regions.tsv");
        assert!(
            table.contains("\nchr1\t")
                && table.lines().all(|row| row.starts_with("chr1\t") == row.contains(name))
        );
    }
}

#[test]
fn islands_and_genes_that_the_loci_do_not_favour_are_doubted() {
    let (study, mut random) = (Study::empty(), ChaCha8Rng::seed_from_u64(1));
    let starts = Vec::from_iter((1..300).map(|island| island * 20_000 + random.random_range(0..12_000)));
    let rows =
        starts.iter().flat_map(|start| [10, 60, 200, 400, 6000].map(|offset| start + offset)).map(|at| {
            format!(
                "chr1,{at}{}\n",
                String::from_iter((0..6).map(|_| format!(",{:.3}", random.random_range(0.2..0.8))))
            )
        });
    study.write("betas.csv", &format!("chrom,pos,a,b,c,d,e,f\n{}", String::from_iter(rows)));
    study.write("data/samples.csv", "sample,group,age\na,x,1\nb,x,5\nc,x,3\nd,y,2\ne,y,7\nf,y,4\n");
    for (name, shift) in [("right.bed", 0), ("wrong.bed", 2500)] {
        study.write(
            name,
            &String::from_iter(
                starts.iter().map(|at| format!("chr1\t{}\t{}\tg{at}\t0\t+\n", at + shift, at + shift + 500)),
            ),
        );
    }
    let doubts = || study.read("out/summary.json").matches("annotation_build").count();
    study.write("genome.fa", &format!(">chr1\n{}\n", "ACGTTA".repeat(1_010_000)));
    study.pass(&format!("{RUN} --matrix betas.csv --fasta genome.fa --covariates gc --genes right.bed --islands right.bed --out out"));
    assert_eq!(doubts(), 0);
    assert!(study.pass("call out --islands wrong.bed").contains("wrong.bed may be of another genome build"));
    assert_eq!(doubts(), 1);
    study.pass("report out --genes wrong.bed");
    assert_eq!(doubts(), 2);
    study.pass("report out --genes right.bed --islands right.bed");
    assert_eq!(doubts(), 0);
}
