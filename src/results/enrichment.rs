//! Whether the regions fall on some sets of genes or features more often than on other tested loci.
//!
//! `sets` reads the user's files into targets, which are ranges of tested loci. `shifts` slides the
//! regions along those loci to see what chance gives, and `tails` turns that into a p-value.
//! `docs/enrichment.md` gives the method.

mod line;
mod sets;
mod shifts;
mod tails;

use std::io;
use std::ops::Range;
use std::path::Path;

use arrow_array::{Int64Array, RecordBatch, StringArray};
use rayon::prelude::*;

pub use sets::Collection;

use super::columns::NamedColumns;
use super::regions::Listed;
use super::tsv::TsvWriter;
use crate::calibration::adjusted::adjust;
use crate::disk::files::AtomicFile;
use crate::error::Result;
use line::LocusLine;
use sets::TargetSet;
use shifts::{Hits, ShiftedSet};

/// The table's values and its text.
pub const FILES: [&str; 2] = ["enrichment.parquet", "enrichment.tsv"];

/// A set's result.
struct Outcome<'a> {
    set: &'a TargetSet,
    /// Its targets in the background.
    size: usize,
    observed: usize,
    expected: f64,
    p: f64,
    /// The regions that make the observed count.
    regions: usize,
    genes: Option<String>,
}

/// Tests the collections against `regions`, given with their loci. The background is the loci of
/// `tested`. With `has_direction`, gains and losses are also tested apart.
pub fn test(
    collections: &[Collection],
    regions: &[(&Listed, Range<usize>)],
    tested: &[Range<usize>],
    has_direction: bool,
) -> io::Result<RecordBatch> {
    let directions = [("both", None), ("gain", Some(false)), ("loss", Some(true))];
    let mut rows = Vec::new();
    for (direction, is_loss) in &directions[..if has_direction { 3 } else { 1 }] {
        let loci: Vec<_> = regions
            .iter()
            .filter(|(region, _)| is_loss.is_none_or(|is_loss| is_loss == (region.diff < 0.0)))
            .map(|own| own.1.clone())
            .collect();
        for collection in collections {
            let mut outcomes = outcomes(collection, &loci, tested);
            outcomes.sort_by(|a, b| a.p.total_cmp(&b.p));
            let q = adjust(&outcomes.iter().map(|own| own.p).collect::<Vec<_>>());
            rows.extend(
                outcomes.into_iter().zip(q).map(|(outcome, q)| (outcome, q, *direction, &*collection.file)),
            );
        }
    }
    let counts = |count: fn(&Outcome) -> usize| {
        Int64Array::from_iter_values(rows.iter().map(|row| count(&row.0) as i64))
    };
    NamedColumns::default()
        .with("set", StringArray::from_iter_values(rows.iter().map(|row| &row.0.set.name)))
        .with("observed", counts(|own| own.observed))
        .doubles("expected", rows.iter().map(|row| row.0.expected).collect())
        .doubles("p", rows.iter().map(|row| row.0.p).collect())
        .doubles("q", rows.iter().map(|row| row.1).collect())
        .with("direction", StringArray::from_iter_values(rows.iter().map(|row| row.2)))
        .with("size", counts(|own| own.size))
        .with("regions", counts(|own| own.regions))
        .with("source", StringArray::from_iter_values(rows.iter().map(|row| row.3)))
        .with_gaps(
            "description",
            StringArray::from_iter(rows.iter().map(|row| row.0.set.description.as_ref())),
        )
        .with_gaps("genes", StringArray::from_iter(rows.iter().map(|row| row.0.genes.as_ref())))
        .batch()
}

fn outcomes<'a>(
    collection: &'a Collection,
    regions: &[Range<usize>],
    tested: &[Range<usize>],
) -> Vec<Outcome<'a>> {
    // Gene sets compete with the other genes, and features with all other loci.
    let mut line = LocusLine::new(tested.iter().cloned());
    if collection.genes.is_some() {
        line = line.within(collection.targets.concat());
    }
    let targets: Vec<_> =
        collection.targets.iter().map(|ranges| line.project(ranges.iter().cloned())).collect();
    let regions = line.project(regions.iter().cloned());
    let hits = Hits::new(&regions, line.loci(), &targets, &collection.sets, collection.genes.is_some());
    let (is_hit, shifted) = (hits.targets_hit(), hits.shifted());
    let sizes: Vec<usize> = targets.iter().map(|ranges| ranges.iter().map(Range::len).sum()).collect();
    let chances = collection.genes.as_ref().map(|_| tails::hit_chances(&sizes, &is_hit));
    let outcome = |(set, shifted): (&'a TargetSet, &ShiftedSet)| {
        let size = set.members.iter().filter(|&&target| sizes[target] > 0).count();
        let Some((chances, names)) = chances.as_ref().zip(collection.genes.as_ref()) else {
            let p = tails::of_regions(shifted, regions.len());
            let (observed, expected) = (shifted.observed, shifted.mean);
            return Outcome { set, size, observed, expected, p, regions: observed, genes: None };
        };
        let own: Vec<f64> = set.members.iter().map(|&gene| chances[gene]).collect();
        let hit: Vec<&str> =
            set.members.iter().filter(|&&gene| is_hit[gene]).map(|&gene| &*names[gene]).collect();
        let (expected, p) = (own.iter().sum(), tails::of_genes(shifted, &own));
        let genes = (!hit.is_empty()).then(|| hit.join(";"));
        Outcome { set, size, observed: hit.len(), expected, p, regions: shifted.observed, genes }
    };
    collection.sets.par_iter().zip(&shifted).map(outcome).filter(|outcome| outcome.size > 0).collect()
}

/// The table's two files, yet to be moved into place.
pub fn files(folder: &Path, table: &RecordBatch) -> Result<[AtomicFile; 2]> {
    let [values, text] = FILES.map(|name| folder.join(name));
    Ok([super::values_file(&values, table)?, TsvWriter { exact: &["q"] }.file(&text, table)?])
}

/// The table in a test's folder, if there is one.
pub fn read(folder: &Path) -> Result<Option<RecordBatch>> {
    let path = folder.join(FILES[0]);
    path.exists().then(|| super::read_values(&path)).transpose()
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// 3,000 genes of 2 to 200 loci. Genes 1,000 to 1,019 share all their loci.
    fn genome(random: &mut ChaCha8Rng) -> (Vec<Vec<Range<usize>>>, usize) {
        let (mut genes, mut end) = (Vec::<Vec<Range<usize>>>::new(), 0);
        for gene in 0..3000 {
            let loci = if gene == 1000 { 30 } else { libm::pow(100.0, random.random()) as usize * 2 };
            genes.push(if (1001..1020).contains(&gene) {
                genes[1000].clone()
            } else {
                vec![end..end + loci; 1]
            });
            end = genes[gene][0].end + 5;
        }
        (genes, end)
    }

    fn collection(targets: &[Vec<Range<usize>>], sets: Vec<Vec<usize>>, are_genes: bool) -> Collection {
        let sets =
            sets.into_iter().map(|members| TargetSet { name: String::new(), description: None, members });
        let genes = are_genes.then(|| vec!["gene".into(); targets.len()]);
        Collection { file: String::new(), targets: targets.into(), genes, sets: sets.collect() }
    }

    #[test]
    fn sets_of_large_genes_hold_their_level_under_random_hits_and_a_planted_one_is_found() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let (genes, loci) = genome(&mut random);
        let large: Vec<usize> = (0..3000).filter(|&gene| genes[gene][0].len() > 60).collect();
        for are_genes in [true, false] {
            let mut p = Vec::new();
            for _ in 0..10 {
                let sets =
                    (0..100).map(|_| large.iter().copied().filter(|_| random.random_bool(0.15)).collect());
                let collection = collection(&genes, sets.collect(), are_genes);
                let mut regions: Vec<_> =
                    (0..400).map(|_| random.random_range(0..loci - 6)).map(|at| at..at + 6).collect();
                p.extend(outcomes(&collection, &regions, &[0..loci; 1]).iter().map(|own| own.p));
                let planted = collection.sets[0].members.iter().step_by(2);
                regions.extend(planted.map(|&gene| genes[gene][0].start..genes[gene][0].start + 6));
                assert!(outcomes(&collection, &regions, &[0..loci; 1])[0].p < 1e-5);
            }
            let rate = p.iter().filter(|&&p| p <= 0.05).count() as f64 / p.len() as f64;
            assert!((0.02..0.07).contains(&rate), "{are_genes}: {rate}");
        }
    }

    #[test]
    fn genes_that_share_one_region_count_once() {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        let (genes, loci) = genome(&mut random);
        let mut regions: Vec<_> =
            (0..200).map(|_| random.random_range(0..loci - 6)).map(|at| at..at + 6).collect();
        regions.push(genes[1000][0].clone());
        let collection = collection(&genes, vec![(1000..1020).collect()], true);
        let [outcome] = &outcomes(&collection, &regions, &[0..loci; 1])[..] else {
            panic!("there is one set")
        };
        assert_eq!((outcome.observed, outcome.regions), (20, 1));
        assert!((0.02..0.2).contains(&outcome.p), "{}", outcome.p);
    }

    #[test]
    fn the_background_is_only_what_was_tested() {
        let collection = collection(&[vec![0..100; 1]], vec![vec![0]], false);
        let regions: Vec<_> = (0..10).map(|region| 10 * region..10 * region + 2).collect();
        let [whole, part] = [10_000, 100].map(|end| outcomes(&collection, &regions, &[0..end; 1])[0].p);
        assert!(whole < 0.02 && part == 1.0, "{whole} {part}");
    }
}
