//! Equal depths for groups of samples, by dropping reads at random.

use super::response::{mix, uniform};

/// A sample is worth at most this many reads.
const MOST_READS: f32 = 1000.0;

/// Of `total` reads with so many `marked`, the marked ones among `drawn`.
fn hypergeometric(total: u32, marked: u32, drawn: u32, key: u32) -> u32 {
    if 2 * marked > total {
        return drawn - hypergeometric(total, total - marked, drawn, key);
    }
    if 2 * drawn > total {
        return marked - hypergeometric(total, marked, total - drawn, key);
    }
    let (steps, others) = (marked.min(drawn), marked.max(drawn));
    let is_hit = |step: u32, hits: u32| {
        uniform(key.wrapping_add(step)) * ((total - step) as f32) < (others - hits) as f32
    };
    (0..steps).fold(0, |hits, step| hits + u32::from(is_hit(step, hits)))
}

/// At each locus, thins each sample to the least depth that any of the `groups` has at its quantile. The
/// planes are those of a block.
pub(super) fn match_depths(positions: &[u32], values: &mut [f32], depths: &mut [f32], groups: &[Vec<usize>]) {
    // Each group's covered samples, by depth and then by number.
    let mut ranked = vec![Vec::<u32>::new(); groups.len()];
    for (locus, &position) in positions.iter().enumerate() {
        for (ranked, group) in ranked.iter_mut().zip(groups) {
            let key = |&own: &usize| {
                (depths[own * positions.len() + locus].min(MOST_READS) as u32) << 22 | own as u32
            };
            ranked.clear();
            ranked.extend(group.iter().map(key).filter(|key| key >> 22 > 0));
            ranked.sort_unstable();
        }
        let (seed, others) = (mix(position), || ranked.iter().filter(|other| !other.is_empty()));
        for group in &ranked {
            for (rank, key) in group.iter().enumerate() {
                let (depth, sample) = (key >> 22, key & ((1 << 22) - 1));
                let (random, at) = (mix(seed ^ sample), sample as usize * positions.len() + locus);
                let share = (rank as f32 + uniform(!random)) / group.len() as f32;
                let quantile = |other: &Vec<u32>| {
                    other[((share * other.len() as f32) as usize).min(other.len() - 1)] >> 22
                };
                let kept = others().map(quantile).fold(depth, u32::min);
                if (kept as f32) < depths[at] {
                    let methylated =
                        hypergeometric(depth, (values[at] * depth as f32 + 0.5) as u32, kept, random);
                    (values[at], depths[at]) = (methylated as f32 / kept as f32, kept as f32);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_the_hypergeometric_mean_and_variance() {
        for (total, marked, drawn) in [(30, 4, 6), (30, 25, 6), (30, 12, 27), (9, 8, 7)] {
            let draws: Vec<f64> =
                (0..20_000).map(|key| hypergeometric(total, marked, drawn, mix(key)).into()).collect();
            let [total, share, drawn] = [total.into(), f64::from(marked) / f64::from(total), drawn.into()];
            let variance = drawn * share * (1.0 - share) * (total - drawn) / (total - 1.0);
            let moment =
                |power| draws.iter().map(|own| (own - drawn * share).powi(power)).sum::<f64>() / 20_000.0;
            assert!(moment(1).abs() < 0.02 && (moment(2) / variance - 1.0).abs() < 0.04);
        }
    }

    #[test]
    fn groups_of_one_size_get_the_same_depths() {
        let (mut values, mut depths) = ([1.0, 0.0, 1.0, 0.0, 1.0, 1.0], [40.0, 5.0, 9.0, 12.0, 7.0, 3000.0]);
        match_depths(&[1], &mut values, &mut depths, &[vec![0, 1, 2], vec![3, 4, 5]]);
        assert_eq!((values, depths), ([1.0, 0.0, 1.0, 0.0, 1.0, 1.0], [40.0, 5.0, 9.0, 9.0, 5.0, 40.0]));
    }
}
