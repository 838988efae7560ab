//! Which way a study's differences tend to go, as a prior for its faint regions.
//!
//! Unmethylated DNA mostly gains and methylated DNA mostly loses in the affected group, whichever that
//! is. Noise goes both ways, so a faint region that goes the way of the strong ones is likelier to be true.

use super::regions::Region;

/// Regions of each sign that are assumed before any is seen.
const ASSUMED: f32 = 2.0;

/// No sign is taken to be rarer than this.
const RAREST: f32 = 0.05;

/// The true labels' strong regions, by their level of methylation and their sign.
#[derive(Debug)]
pub struct Directions {
    counts: [[u32; 2]; 2],
    threshold: f32,
}

impl Directions {
    /// Learns from the regions that score more than `threshold`.
    pub fn learn(regions: &[Region], threshold: f32) -> Self {
        let mut counts = [[0; 2]; 2];
        for region in regions.iter().filter(|region| region.score > threshold) {
            counts[usize::from(region.is_methylated)][usize::from(region.rises)] += 1;
        }
        Self { counts, threshold }
    }

    /// What a labelling's region adds to its score: twice the log of its sign's share over a half.
    /// A region does not vouch for itself.
    pub fn bonus(&self, track: usize, region: &Region) -> f32 {
        let counts = self.counts[usize::from(region.is_methylated)];
        let own = u32::from(track == 0 && region.score > self.threshold);
        let alike = (counts[usize::from(region.rises)] - own) as f32 + ASSUMED;
        let share = alike / ((counts[0] + counts[1] - own) as f32 + 2.0 * ASSUMED);
        2.0 * libm::logf(2.0 * share.max(RAREST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_other_strong_regions_of_the_same_level_give_a_bonus() {
        let region =
            |score, rises, is_methylated| Region { is_methylated, ..Region::new(0..1, score, rises) };
        let mut regions = vec![region(30.0, true, false); 4];
        regions.extend([region(10.0, false, false), region(30.0, false, true)]);
        let directions = Directions::learn(&regions, 20.0);
        let odds = |track, region| (directions.bonus(track, &region) / 2.0).exp();
        assert!((odds(1, region(9.0, true, false)) - 1.5).abs() < 1e-6);
        assert!((odds(0, region(10.0, false, false)) - 0.5).abs() < 1e-6);
        assert_eq!(odds(0, region(30.0, false, true)), 1.0);
    }
}
