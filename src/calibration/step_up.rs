//! The one step-up rule: flag the longest top list whose mean probability of being null is at most α.
//!
//! A genome's values are counted in a histogram of 5 MB, with exact integer sums, so the order of
//! adding and merging changes nothing. Values in one bin go in or out together. The rule is
//! therefore exact, at every level, when unequal values never share a bin: for values that went
//! through [`round`], and for multiples of 1/G up to G = 32,000.

/// Values from 2⁻¹⁶ up keep 14 bits of their mantissa, and smaller ones keep 8.
const FINE_FROM: u32 = (127 - 16) << 23;
const FINE_SHIFT: u32 = 9;
const COARSE_SHIFT: u32 = 15;
const COARSE_BINS: u32 = FINE_FROM >> COARSE_SHIFT;
const BINS: usize = (COARSE_BINS + ((1.0_f32.to_bits() - FINE_FROM) >> FINE_SHIFT)) as usize + 1;

fn bits(value: f32) -> u32 {
    if value > 0.0 { value.min(1.0).to_bits() } else { 0 }
}

fn bin(bits: u32) -> usize {
    (if bits < FINE_FROM { bits >> COARSE_SHIFT } else { COARSE_BINS + ((bits - FINE_FROM) >> FINE_SHIFT) })
        as usize
}

/// The bits of the least value in a bin.
fn edge(bin: usize) -> u32 {
    let bin = bin as u32;
    if bin < COARSE_BINS { bin << COARSE_SHIFT } else { FINE_FROM + ((bin - COARSE_BINS) << FINE_SHIFT) }
}

/// The nearest value that has a bin to itself: within a relative 3e-5, or 2e-3 below 1.5e-5.
/// Add, look up and write the rounded value, and the written column reproduces every list.
pub fn round(value: f32) -> f32 {
    let bits = bits(value);
    let half = 1 << (if bits < FINE_FROM { COARSE_SHIFT } else { FINE_SHIFT } - 1);
    if value.is_nan() { value } else { f32::from_bits(edge(bin(bits + half))) }
}

/// The values of a genome, or of a part of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Ranking {
    /// Each bin's count, and the sum of its values' distances from its edge in last places.
    bins: Vec<[u64; 2]>,
}

impl Default for Ranking {
    fn default() -> Self {
        Self { bins: vec![[0; 2]; BINS] }
    }
}

impl Ranking {
    /// Counts a value between 0 and 1. NaN is left out.
    #[inline]
    pub fn add(&mut self, value: f32) {
        if !value.is_nan() {
            let (bits, bin) = (bits(value), bin(bits(value)));
            self.bins[bin][0] += 1;
            self.bins[bin][1] += u64::from(bits - edge(bin));
        }
    }

    /// Counts the rounded values.
    pub fn add_rounded(&mut self, values: &[f32]) {
        values.iter().for_each(|&value| self.add(round(value)));
    }

    /// Adds the values of another part of the genome.
    pub fn merge(&mut self, other: &Self) {
        for (sums, part) in self.bins.iter_mut().zip(&other.bins).filter(|(_, part)| part[0] > 0) {
            *sums = [sums[0] + part[0], sums[1] + part[1]];
        }
    }

    /// Each bin's count and sum.
    fn totals(&self) -> impl Iterator<Item = (f64, f64)> {
        self.bins.iter().enumerate().map(|(bin, &[count, places])| {
            if count == 0 {
                return (0.0, 0.0);
            }
            let [least, next] = [0, 1].map(|step| f64::from(f32::from_bits(edge(bin) + step)));
            (count as f64, count as f64 * least + places as f64 * (next - least))
        })
    }

    /// For probabilities of being null: the mean of all values up to each.
    pub fn q_values(&self) -> QValues {
        let (mut count, mut sum) = (0.0, 0.0);
        let mean = |(more, added): (f64, f64)| {
            (count, sum) = (count + more, sum + added);
            sum / count.max(1.0)
        };
        QValues { q: self.totals().map(mean).collect() }
    }

    /// [`Ranking::q_values`], where `estimate(value, mean)` replaces the mean as the FDR of the list
    /// that ends at a value.
    pub fn corrected_q_values(&self, estimate: impl Fn(f32, f64) -> f64) -> QValues {
        let means = self.q_values().q.into_iter().zip(self.totals());
        QValues::least(
            means.map(|(mean, (count, sum))| (count > 0.0).then(|| estimate((sum / count) as f32, mean))),
        )
    }

    /// For p-values: the adjusted values of Benjamini and Hochberg (1995).
    pub fn benjamini_hochberg(&self) -> QValues {
        let tests = self.bins.iter().map(|bin| bin[0]).sum::<u64>() as f64;
        let mut rank = 0.0;
        QValues::least(self.totals().map(|(count, sum)| {
            rank += count;
            (count > 0.0).then(|| sum / count * tests / rank)
        }))
    }
}

/// The least level at which each value is flagged.
#[derive(Debug, Clone)]
pub struct QValues {
    q: Vec<f64>,
}

impl QValues {
    /// Gives each bin the least estimated FDR of any list that holds it. Empty bins end no list.
    fn least(estimates: impl Iterator<Item = Option<f64>>) -> Self {
        let mut q: Vec<f64> = estimates.map(|estimate| estimate.unwrap_or(1.0).min(1.0)).collect();
        (1..BINS).rev().for_each(|bin| q[bin - 1] = q[bin - 1].min(q[bin]));
        Self { q }
    }

    /// The q-value of a value that was added, or NaN for NaN.
    #[inline]
    pub fn q(&self, value: f32) -> f64 {
        if value.is_nan() { f64::NAN } else { self.q[bin(bits(value))] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn value() -> impl Strategy<Value = f32> {
        let tiny = (0.0..100.0_f32).prop_map(|strength| (-strength).exp());
        prop_oneof![0.0..=1.0_f32, tiny, (0..=4_u8).prop_map(|k| f32::from(k) / 4.0)].prop_map(round)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn it_equals_the_rules_applied_directly(values in prop::collection::vec(value(), 1..200)) {
            let mut parts = [Ranking::default(), Ranking::default()];
            values.iter().enumerate().for_each(|(index, &value)| parts[index % 2].add(value));
            let [mut ranking, other] = parts;
            ranking.merge(&other);
            ranking.add(f32::NAN);
            let (means, adjusted) = (ranking.q_values(), ranking.benjamini_hochberg());
            let top = |limit: f32| values.iter().filter(move |&&value| value <= limit).map(|&v| f64::from(v));
            for &value in &values {
                let mean = top(value).sum::<f64>() / top(value).count() as f64;
                prop_assert!((means.q(value) - mean).abs() <= 1e-12 * mean);
                let scaled = |&p: &f32| f64::from(p) * values.len() as f64 / top(p).count() as f64;
                let least = values.iter().filter(|&&p| p >= value).map(scaled).fold(1.0, f64::min);
                prop_assert!((adjusted.q(value) - least).abs() <= 1e-12 * least);
            }
        }
    }

    #[test]
    fn shares_of_draws_need_no_rounding() {
        let mut ranking = Ranking::default();
        (0..=32_000).for_each(|k| ranking.add(k as f32 / 32_000.0));
        let q = ranking.q_values();
        assert!((0..=32_000).all(|k| (q.q(k as f32 / 32_000.0) - f64::from(k) / 64_000.0).abs() < 1e-7));
        assert!((round(0.123_456) / 0.123_456 - 1.0).abs() < 4e-5);
    }
}
