//! A small array study whose truth is known to the probe.

use std::collections::HashMap;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::fixture::Study;

pub const PROBES: usize = 4000;
pub const INPUT: &str = "--samples samples.csv --matrix betas.tsv --manifest manifest.csv";
pub const DESIGN: &str = "--design ~group --test group --draws 70";

/// The genes of one of ten classes, which follow no period. Those of class 0 gain, and those of 5 lose.
pub fn genes(class: usize) -> Vec<usize> {
    (0..PROBES / 20).filter(|gene| gene.pow(3) % 227 % 10 == class).collect()
}

/// Six pairs, `n0` with `t0` and so on. Probe `cgN` lies at 100 (N + 1), and each twenty are a gene's.
pub fn study() -> Study {
    let (study, mut random) = (Study::empty(), ChaCha8Rng::seed_from_u64(1));
    let names: Vec<_> =
        ["n", "t"].iter().flat_map(|group| (0..6).map(move |pair| format!("{group}{pair}"))).collect();
    let rows = names.iter().map(|name| format!("{name},{},p{}\n", &name[..1], &name[1..]));
    study.write("samples.csv", &("sample,group,patient\n".to_owned() + &rows.collect::<String>()));
    let mut betas = format!("probe\t{}\n", names.join("\t"));
    let mut manifest =
        "IlmnID,CHR,MAPINFO,UCSC_RefGene_Name,UCSC_RefGene_Group,Relation_to_UCSC_CpG_Island\n".to_owned();
    let [gains, losses] = [0, 5].map(genes);
    for (probe, gene) in (0..PROBES).map(|probe| (probe, probe / 20)) {
        let notes = match probe % 20 {
            0..5 => format!("G{gene};G{gene};AS{gene},TSS200;Body;Body,Island"),
            5..15 => format!("G{gene},Body,S_Shore"),
            _ => ",,".into(),
        };
        manifest += &format!("cg{probe},1,{},{notes}\n", 100 * (probe + 1));
        let change = 0.3 * (f64::from(gains.contains(&gene)) - f64::from(losses.contains(&gene)));
        let shift = |sample| if sample >= 6 && probe % 20 < 10 { change } else { 0.0 };
        let cells = (0..12).map(|sample| match random.random_bool(0.02) {
            true => "\tNA".into(),
            false => format!("\t{:.3}", 0.45 + shift(sample) + 0.1 * random.random::<f64>()),
        });
        betas += &format!("cg{probe}{}\n", cells.collect::<String>());
    }
    study.write("betas.tsv", &betas);
    study.write("manifest.csv", &manifest);
    study
}

/// A table's rows, with their cells by the columns' names.
pub fn rows(study: &Study, name: &str) -> Vec<HashMap<String, String>> {
    let text = study.read(name);
    let mut lines = text.lines().map(|line| line.split('\t').map(String::from).collect::<Vec<_>>());
    let header = lines.next().unwrap();
    lines.map(|cells| header.iter().cloned().zip(cells).collect()).collect()
}

pub fn number(row: &HashMap<String, String>, column: &str) -> f64 {
    row[column].parse().unwrap()
}
