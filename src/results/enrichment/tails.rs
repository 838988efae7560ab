//! The chance of a count of regions at least as high as a set's.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::shifts::ShiftedSet;

/// Each gene's chance of a hit, from its number of loci n: 1 − exp(−a − b√n − cn), fitted to all genes
/// by maximum likelihood with no coefficient below zero. A gene without loci has no chance.
pub fn hit_chances(loci: &[usize], is_hit: &[bool]) -> Vec<f64> {
    let terms = |loci: usize| [f64::from(loci > 0), (loci as f64).sqrt(), loci as f64];
    let chance = |weights: &[f64; 3], loci| -libm::expm1(-crate::numeric::linear::dot(weights, &terms(loci)));
    let hit: Vec<usize> = loci.iter().zip(is_hit).filter(|(_, is_hit)| **is_hit).map(|own| *own.0).collect();
    let totals = [0, 1, 2].map(|term| loci.iter().map(|&loci| terms(loci)[term]).sum::<f64>().max(1.0));
    let mut weights = totals.map(|total| hit.len() as f64 / total / 3.0);
    // EM, with each gene's Poisson number of hits as the missing data.
    for _ in 0..200 {
        let mut sums = [0.0; 3];
        for &loci in &hit {
            crate::numeric::linear::add_scaled(&mut sums, 1.0 / chance(&weights, loci), &terms(loci));
        }
        weights = [0, 1, 2].map(|term| weights[term] * sums[term] / totals[term]);
    }
    loci.iter().map(|&loci| chance(&weights, loci)).collect()
}

/// The tail of independent hits with this `mean`, once the set's excess is shrunk by the root of how
/// much more the shifts vary than such hits would.
fn allowing_for_clusters(
    set: &ShiftedSet,
    mean: f64,
    inflation: f64,
    tails: impl Fn(usize) -> [f64; 2],
) -> f64 {
    let excess = (set.observed as f64 - mean).max(0.0);
    let count = set.observed as f64 - excess * (1.0 - 1.0 / inflation.max(1.0).sqrt());
    let [below, above] = tails(count as usize).map(|tail| tail.clamp(f64::MIN_POSITIVE, 1.0));
    below * libm::pow(above / below, count.fract())
}

/// For features, which each of so many `regions` may meet.
pub fn of_regions(set: &ShiftedSet, regions: usize) -> f64 {
    let chance = set.mean / regions as f64;
    let Ok(binomial) = Binomial::new(chance, regions as u64) else { return 1.0 };
    let at_least = |count: usize| count.checked_sub(1).map_or(1.0, |less| binomial.sf(less as u64));
    let inflation = set.variance / (set.mean * (1.0 - chance)).max(1e-9);
    allowing_for_clusters(set, set.mean, inflation, |count| [at_least(count), at_least(count + 1)])
}

/// For genes with these chances of a hit.
pub fn of_genes(set: &ShiftedSet, chances: &[f64]) -> f64 {
    let chances: Vec<f64> = chances.iter().map(|chance| chance * set.regions_per_hit).collect();
    let (mean, squares) = (chances.iter().sum::<f64>(), chances.iter().map(|own| own * own).sum::<f64>());
    if set.observed == 0 || mean <= squares {
        return 1.0;
    }
    let inflation = set.variance / (set.mean * (1.0 - squares / mean));
    allowing_for_clusters(set, mean, inflation, |count| {
        // The chance of at least each number of hits among the genes so far.
        let mut at_least = vec![0.0; count + 2];
        at_least[0] = 1.0;
        for chance in &chances {
            (1..count + 2)
                .rev()
                .for_each(|hits| at_least[hits] += chance * (at_least[hits - 1] - at_least[hits]));
        }
        [at_least[count], at_least[count + 1]]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn independent_hits_get_the_binomial_tail_and_clustered_ones_a_larger() {
        let set = ShiftedSet { observed: 6, mean: 2.0, variance: 1.8, regions_per_hit: 1.0 };
        // pbinom(5, 20, 0.1, lower.tail = FALSE)
        for p in [of_regions(&set, 20), of_genes(&set, &[0.1; 20])] {
            assert!((p - 0.011_253_134).abs() < 1e-8, "{p}");
        }
        // With twice the standard deviation, 6 counts as 4.
        assert!((of_regions(&ShiftedSet { variance: 7.2, ..set }, 20) - 0.132_953_323).abs() < 1e-8);
    }

    #[test]
    fn chances_follow_the_hits_of_genes_of_each_size() {
        let loci = [[4; 1000], [100; 1000]].concat();
        let is_hit: Vec<bool> = (0..2000).map(|gene| gene % if gene < 1000 { 20 } else { 4 } == 0).collect();
        let chances = hit_chances(&loci, &is_hit);
        assert!((chances[0] - 0.05).abs() < 1e-3 && (chances[1999] - 0.25).abs() < 1e-3);
    }
}
