//! Covariates from islands, a manifest, a genome and a table.

use methwave::hmm::CovariateSettings as Settings;
use methwave::internals::{Covariates, References};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::workspace::Workspace;

fn named(names: &[&str]) -> Settings {
    Settings { covariates: names.iter().map(|&name| name.into()).collect(), ..Settings::default() }
}

#[test]
fn shores_and_shelves_end_at_two_and_four_kilobases() {
    let space = Workspace::new();
    let islands = Some(space.write("islands.bed", "chr1\t10000\t11000\nchr1\t30000\t30500", []));
    let covariates =
        Covariates::open(&Settings { islands, ..named(&[]) }, References::default(), &space.path(""));
    let covariates = covariates.unwrap();
    assert_eq!(covariates.columns("2", &[10_500], None).unwrap(), [[0.0]; 3]);
    assert!(covariates.verify().unwrap_err().to_string().contains("covers only 0 of 1 loci"));
    let positions =
        [6000, 6001, 8000, 8001, 10_000, 10_001, 11_000, 11_001, 13_000, 13_001, 15_000, 15_001, 29_000];
    let columns = covariates.columns("1", &positions, None).unwrap();
    let relation = |locus: usize| columns.iter().position(|column| column[locus] == 1.0).unwrap_or(3);
    assert_eq!(
        (0..positions.len()).map(relation).collect::<Vec<_>>(),
        [3, 2, 2, 1, 1, 0, 0, 1, 1, 2, 2, 3, 1]
    );
    covariates.verify().unwrap();
}

#[test]
fn sequence_content_equals_a_plain_count() {
    let space = Workspace::new();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let genome = [64, 300_007].map(|length| -> String {
        (0..length).map(|_| char::from(b"ACGTacgtCGN"[random.random_range(0..11)])).collect()
    });
    let wrapped = genome[1].as_bytes().chunks(60).map(|line| String::from_utf8_lossy(line).into_owned());
    let fasta = space.write("genome.fa", &format!(">chr1 short\n{}\n>chr2", genome[0]), wrapped);
    let references = References { fasta: Some(&fasta), manifest: None };
    let covariates = Covariates::open(&named(&["cpg", "gc"]), references, &space.path("")).unwrap();
    for (contig, bases) in ["1", "2"].into_iter().zip(genome.map(|bases| bases.to_uppercase())) {
        let positions: Vec<u32> = (1..=bases.len() as u32).step_by(21).collect();
        let columns = covariates.columns(contig, &positions, None).unwrap();
        for (locus, position) in positions.into_iter().map(|position| position as usize).enumerate() {
            let window = position.saturating_sub(100)..bases.len().min(position + 100);
            let count =
                |wanted: fn(&str) -> bool| window.clone().filter(|&at| wanted(&bases[at..])).count() as f32;
            let known = count(|rest| !rest.starts_with('N'));
            assert_eq!(columns[0][locus], count(|rest| rest.starts_with(['C', 'G'])) / known);
            assert_eq!(columns[1][locus], count(|rest| rest.starts_with("CG")) / known);
        }
    }
    assert!(covariates.columns("1", &[65], None).unwrap_err().to_string().contains("same genome build"));
}

#[test]
fn a_probe_is_found_by_id_or_else_by_position() {
    let space = Workspace::new();
    let manifest = space.write("probes.csv", "probe,chrom,pos,design\na,1,5,I\nb,1,5,II\nc,1,9,II", []);
    let references = References { manifest: Some(&manifest), fasta: None };
    let covariates = Covariates::open(&named(&["infinium"]), references, &space.path("")).unwrap();
    assert_eq!(covariates.columns("chr1", &[5, 9], Some(&["a", "other"])).unwrap(), [[0.0, 1.0]]);
    assert_eq!(format!("{:?}", covariates.columns("chr1", &[5, 6], None).unwrap()), "[[0.5, NaN]]");
}

#[test]
fn a_table_gives_numbers_and_indicators() {
    let space = Workspace::new();
    let text = "chr,pos,depth,state,batch\n2,7,3.5,open,2\n1,9,NA,,10\n1,4,1,closed,2";
    let covariate_table = Some(space.write("table.csv", text, []));
    let open = |names: &[&str]| {
        let settings = Settings { covariate_table: covariate_table.clone(), ..named(names) };
        Covariates::open(&settings, References::default(), &space.path("")).unwrap()
    };
    let names =
        |all: &Covariates| all.terms().iter().flat_map(|term| term.columns.clone()).collect::<Vec<_>>();
    let all = open(&[]);
    assert_eq!(names(&all), ["depth", "state=open", "state=NA", "batch"]);
    let found = format!("{:?}", all.columns("chr1", &[4, 9], None).unwrap());
    assert_eq!(found, "[[1.0, NaN], [0.0, 0.0], [0.0, 1.0], [2.0, 10.0]]");
    all.verify().unwrap();

    let one = open(&["factor(batch)"]);
    assert_eq!(names(&one), ["batch=2"]);
    one.columns("1", &[3, 4, 8], None).unwrap();
    assert!(one.verify().unwrap_err().to_string().contains("1-based positions"));
}
