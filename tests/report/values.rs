//! A finished run as values, for this release's folders and the first one's.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use methwave::run::Results;

use crate::fixture::Study;

#[test]
fn results_give_the_summary_the_regions_and_the_sites() {
    let study = Study::finished();
    let results = Results::open(&study.path("out")).unwrap();
    let (summary, regions) = (results.summary().unwrap(), results.regions().unwrap());
    let qs = regions["q"].as_primitive::<Float64Type>().values();
    assert_eq!(qs.len(), summary.calls.candidates);
    assert_eq!(qs.iter().filter(|&&q| q <= 0.05).count(), summary.calls.regions);
    assert_eq!(results.sites().unwrap().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), summary.loci);

    let [start, end, loci] =
        ["start", "end", "n_loci"].map(|name| regions[name].as_primitive::<Int64Type>().value(0));
    let place = format!("{}:{}-{end}", regions["chrom"].as_string::<i32>().value(0), start + 1);
    let sites = results.sites_in(&place.parse().unwrap()).unwrap();
    let positions = sites["pos"].as_primitive::<Int64Type>().values();
    assert_eq!([positions[0], positions[loci as usize - 1], positions.len() as i64], [start + 1, end, loci]);
    for empty in ["chr1:2000000000", "chr2:2000000000"] {
        assert_eq!(results.sites_in(&empty.parse().unwrap()).unwrap().num_rows(), 0);
    }
}

#[test]
fn a_folder_of_the_first_release_is_reported_drawn_exported_and_annotated() {
    let study = Study::empty();
    study.copy(concat!(env!("CARGO_MANIFEST_DIR"), "/formats/samples/run-v1"), "out");
    let regions = Results::open(&study.path("out")).unwrap().regions().unwrap();
    assert_eq!(regions["diff"].as_primitive::<Float64Type>().value(0), -0.37693);
    for line in ["report out", "plot out --region chr1:2823-4829 --out figure.svg", "export out"] {
        study.pass(line);
    }
    assert!(study.read("out/tracks/regions.bed").contains("chr1\t2822\t4829\tloss_1\t"));

    let before = study.read("out/regions.tsv");
    study.write("islands.bed", "chr1\t2000\t3000\n");
    study.pass("report out --islands islands.bed");
    let after = study.read("out/regions.tsv");
    assert!(before.lines().zip(after.lines()).all(|(old, new)| new.rsplit_once('\t').unwrap().0 == old));
    assert!(after.lines().nth(1).unwrap().ends_with("\tisland"));
    study.pass("call out");
}
