//! Samples whose label the data contradict. A sample is a point, on its principal components.
//!
//! A label counts as contradicted only where the other samples show that the data follow such labels.

use crate::numeric::linear::{add_scaled, dot};

/// A stray lies at least this far along the way from its group's mean to the other's,
const LEAST_WAY: f64 = 2.0 / 3.0;
/// and this many standard deviations farther than the other samples do.
const LEAST_DEVIATIONS: f64 = 3.0;
/// Pairs show a swap only if the directions of their differences have this mean cosine, and that is
/// as many standard deviations above zero.
const LEAST_AGREEMENT: f64 = 0.2;

fn sum<'a>(points: impl Iterator<Item = &'a Vec<f64>>, dimensions: usize) -> Vec<f64> {
    points.fold(vec![0.0; dimensions], |mut sum, point| {
        add_scaled(&mut sum, 1.0, point);
        sum
    })
}

/// The mean and standard deviation of the values that are trusted.
fn spread(values: &[f64], is_trusted: &[bool]) -> (f64, f64) {
    let trusted: Vec<f64> = values.iter().zip(is_trusted).filter(|own| *own.1).map(|own| *own.0).collect();
    let mean = trusted.iter().sum::<f64>() / trusted.len() as f64;
    (mean, (trusted.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (trusted.len() - 1) as f64).sqrt())
}

/// Distrusts the item with the highest misfit above `bound`, as often as `may_drop` allows it, and
/// returns every item's misfit against the rest, and which are still trusted.
fn peel(
    items: usize,
    bound: f64,
    misfits: impl Fn(&[bool]) -> Vec<f64>,
    may_drop: impl Fn(usize, &[bool]) -> bool,
) -> (Vec<f64>, Vec<bool>) {
    // Each step is a pass over all items, so there are only so many.
    let (mut is_trusted, mut steps) = (vec![true; items], 0..64);
    loop {
        let misfits = misfits(&is_trusted);
        let worst =
            (0..items).filter(|&item| is_trusted[item]).max_by(|&a, &b| misfits[a].total_cmp(&misfits[b]));
        match worst.filter(|&item| misfits[item] > bound && may_drop(item, &is_trusted)).zip(steps.next()) {
            Some((item, _)) => is_trusted[item] = false,
            None => return (misfits, is_trusted),
        }
    }
}

/// The samples of two groups that lie among the other group, each with the index of its own. The bar
/// rises with the number of `comparisons` that the column gets.
pub fn strays(points: &[Vec<f64>], groups: [&[usize]; 2], comparisons: usize) -> Vec<(usize, usize)> {
    let members: Vec<_> =
        (0..2).flat_map(|side| groups[side].iter().map(move |&sample| (sample, side))).collect();
    let trusted = |is_trusted: &[bool], side: usize| -> Vec<&Vec<f64>> {
        let own =
            members.iter().zip(is_trusted).filter(|(member, is_trusted)| **is_trusted && member.1 == side);
        own.map(|(member, _)| &points[member.0]).collect()
    };
    // How far each sample lies from the mean of the rest of its group, at 0, towards the other's, at 1.
    let ways = |is_trusted: &[bool]| {
        let sides = [0, 1].map(|side| trusted(is_trusted, side));
        let sums = [0, 1].map(|side| sum(sides[side].iter().copied(), points[0].len()));
        let way = |(&(sample, side), &is_trusted): (&(usize, usize), &bool)| {
            let (weight, mut along, mut length) = (f64::from(is_trusted), 0.0, 0.0);
            for ((point, own), other) in points[sample].iter().zip(&sums[side]).zip(&sums[1 - side]) {
                let own = (own - weight * point) / (sides[side].len() as f64 - weight);
                let step = other / sides[1 - side].len() as f64 - own;
                (along, length) = (along + (point - own) * step, length + step * step);
            }
            along / length
        };
        members.iter().zip(is_trusted).map(way).collect()
    };
    if groups.iter().any(|group| group.len() < 2) {
        return Vec::new();
    }
    let may_drop = |member: usize, is_trusted: &[bool]| {
        let dropped = is_trusted.iter().filter(|is_trusted| !**is_trusted).count();
        dropped < (members.len() / 8).max(2) && trusted(is_trusted, members[member].1).len() > 3
    };
    let (ways, is_trusted) = peel(members.len(), LEAST_WAY, ways, may_drop);
    let (mean, deviation) = spread(&ways, &is_trusted);
    let bar = LEAST_WAY.max(mean + (LEAST_DEVIATIONS + libm::log(comparisons as f64)) * deviation);
    // Where many lie between the groups, the farthest of them says nothing of its label.
    let between =
        ways.iter().zip(&is_trusted).filter(|(way, is_trusted)| **is_trusted && **way > 0.5).count();
    let are_apart = mean + deviation < 0.5 && between <= (members.len() / 16).max(1);
    let is_stray = |&member: &usize| are_apart && !is_trusted[member] && ways[member] > bar;
    let strays: Vec<_> = (0..members.len()).filter(is_stray).map(|member| members[member]).collect();
    // Many strays beside some that lie between are a group's long tail.
    if strays.len() > 2 && between > strays.len() / 4 { Vec::new() } else { strays }
}

/// The indices of the pairs whose two samples differ the other way round from those of the rest.
pub fn swapped(points: &[Vec<f64>], pairs: &[[usize; 2]]) -> Vec<usize> {
    if pairs.len() < 4 {
        return Vec::new();
    }
    let direction = |&[first, second]: &[usize; 2]| {
        let mut difference = points[second].clone();
        add_scaled(&mut difference, -1.0, &points[first]);
        let length = dot(&difference, &difference).sqrt().max(f64::MIN_POSITIVE);
        difference.iter().map(|own| own / length).collect::<Vec<_>>()
    };
    let directions: Vec<_> = pairs.iter().map(direction).collect();
    let count = |is_trusted: &[bool]| is_trusted.iter().filter(|is_trusted| **is_trusted).count();
    // Minus each pair's mean cosine with the other trusted ones.
    let oppositions = |is_trusted: &[bool]| {
        let all = || directions.iter().zip(is_trusted);
        let (sum, count) =
            (sum(all().filter(|own| *own.1).map(|own| own.0), points[0].len()), count(is_trusted));
        let own = all().map(|(own, &is_trusted)| (own, f64::from(is_trusted)));
        own.map(|(own, weight)| (weight * dot(own, own) - dot(own, &sum)) / (count as f64 - weight)).collect()
    };
    let may_drop = |_, is_trusted: &[bool]| pairs.len() - count(is_trusted) < pairs.len() / 4;
    let (oppositions, is_trusted) = peel(pairs.len(), 0.0, oppositions, may_drop);
    let (mean, deviation) = spread(&oppositions, &is_trusted);
    let rest_agree = -mean >= LEAST_AGREEMENT.max(LEAST_DEVIATIONS * deviation);
    (0..pairs.len())
        .filter(|&pair| rest_agree && !is_trusted[pair] && oppositions[pair] > -mean / 2.0)
        .collect()
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Twelve samples, of which the last six are shifted along one axis.
    fn points(seed: u64, shift: f64) -> Vec<Vec<f64>> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut cell =
            |is_shifted| f64::from(is_shifted) * shift + random.sample::<f64, _>(rand_distr::StandardNormal);
        (0..12).map(|sample| (0..11).map(|axis| cell(axis == 0 && sample >= 6)).collect()).collect()
    }

    #[test]
    fn exchanged_labels_are_found_and_true_or_meaningless_ones_seldom_doubted() {
        let pairs: Vec<_> = (0..6).map(|pair| [pair, pair + 6]).collect();
        let exchanged = [&pairs[..2], &[[8, 2]], &pairs[3..]].concat();
        let mut doubted = 0;
        for seed in 0..100 {
            let apart = points(seed, 12.0);
            assert_eq!(strays(&apart, [&[0, 1, 8, 3, 4, 5], &[6, 7, 2, 9, 10, 11]], 1), [(8, 0), (2, 1)]);
            assert_eq!(swapped(&apart, &exchanged), [2]);
            for points in [apart, points(seed, 0.0)] {
                let strays = strays(&points, [&[0, 1, 2, 3, 4, 5], &[6, 7, 8, 9, 10, 11]], 1);
                doubted += usize::from(!strays.is_empty() || !swapped(&points, &pairs).is_empty());
            }
        }
        assert!(doubted <= 10, "{doubted}");
    }
}
