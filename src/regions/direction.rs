//! Which way a study's differences tend to go, as a prior for its faint regions.
//!
//! Unmethylated DNA mostly gains and methylated DNA mostly loses in the affected group, whichever that
//! is. A faint region that goes the way of the strong ones is therefore likelier to be true.

use super::candidates::Region;
use crate::disk::files::keyed_checksum;

/// Strong regions of each sign that are assumed before any is seen.
const ASSUMED: f32 = 2.0;

/// No sign is taken to be rarer than this.
const RAREST: f32 = 0.05;

/// Candidates that score less than this are mostly noise.
const WEAK: f32 = 10.0;

/// A null region keeps its own sign with the weight of this many of them.
const OWN_SIGN: u64 = 8;

/// The true labels' strong and weak regions, by their level of methylation and their sign.
#[derive(Debug)]
pub struct Directions {
    strong: [[u64; 2]; 2],
    weak: [[u64; 2]; 2],
    threshold: f32,
}

impl Directions {
    /// The strong regions are those that score more than `threshold`.
    pub fn learn(regions: &[Region], threshold: f32) -> Self {
        let (mut strong, mut weak) = ([[0; 2]; 2], [[0; 2]; 2]);
        for region in regions {
            let (level, sign) = (usize::from(region.is_methylated), usize::from(region.rises));
            strong[level][sign] += u64::from(region.score > threshold);
            weak[level][sign] += u64::from(region.score < WEAK);
        }
        Self { strong, weak, threshold }
    }

    /// What a labelling's region adds to its score: twice the log of its sign's share over a half.
    /// A region does not vouch for itself.
    pub fn bonus(&self, track: usize, region: &Region) -> f32 {
        let counts = self.strong[usize::from(region.is_methylated)];
        let rises = if track == 0 { region.rises } else { self.sign_of_noise(track, region) };
        let own = u64::from(track == 0 && region.score > self.threshold);
        let alike = (counts[usize::from(rises)] - own) as f32 + ASSUMED;
        let share = alike / ((counts[0] + counts[1] - own) as f32 + 2.0 * ASSUMED);
        2.0 * libm::logf(2.0 * share.max(RAREST))
    }

    /// The sign of a weak candidate chosen at random. The true labels' noise can favour one sign, as
    /// when a shallow group's stray reads all count as gains, and a relabelling's would not show it.
    fn sign_of_noise(&self, track: usize, region: &Region) -> bool {
        let [falls, rises] = self.weak[usize::from(region.is_methylated)];
        let random = keyed_checksum(&(region.loci.start as u64).to_le_bytes(), track as u64);
        let chosen = random % (falls + rises + OWN_SIGN);
        if chosen < falls + rises { chosen < rises } else { region.rises }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn region(score: f32, rises: bool, is_methylated: bool) -> Region {
        Region { is_methylated, ..Region::new(0..1, score, rises) }
    }

    #[test]
    fn only_other_strong_regions_of_the_same_level_give_a_bonus() {
        let mut regions = vec![region(30.0, true, false); 4];
        regions.extend([region(12.0, false, false), region(30.0, false, true)]);
        let directions = Directions::learn(&regions, 20.0);
        let odds = |track, region| (directions.bonus(track, &region) / 2.0).exp();
        assert!((odds(1, region(9.0, true, false)) - 1.5).abs() < 1e-6);
        assert!((odds(0, region(12.0, false, false)) - 0.5).abs() < 1e-6);
        assert_eq!(odds(0, region(30.0, false, true)), 1.0);
    }

    #[test]
    fn null_regions_go_the_way_of_the_true_labels_noise() {
        let regions = [vec![region(30.0, true, false); 4], vec![region(9.0, true, false); 72]].concat();
        let directions = Directions::learn(&regions, 20.0);
        let favoured = (1..=1000).filter(|&track| directions.bonus(track, &region(9.0, false, false)) > 0.0);
        assert!((860..940).contains(&favoured.count()));
    }
}
