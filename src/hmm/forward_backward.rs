//! The forward-backward recursions, on the odds of the non-null state, which need no rescaling.

/// The probabilities of entering one locus: `[from][to]`, where 0 is null.
pub type Matrix = [[f64; 2]; 2];

/// What the recursions know at one locus.
#[derive(Debug, Clone, Copy, Default)]
pub struct Odds {
    /// The odds of non-null, given the z-scores up to and including this one.
    pub forward: f64,
    /// The likelihood ratio of the later z-scores, for this locus being non-null against null.
    pub backward: f64,
}

impl Odds {
    /// The posterior probability of the null state.
    pub fn lis(self) -> f64 {
        1.0 / (1.0 + self.forward * self.backward)
    }
}

/// Fills `odds` for a chain whose `step(locus)` is its matrix and its non-null to null density
/// ratio. The chain starts from the null state, so the first matrix holds the initial probabilities.
/// Returns the log-likelihood, less that of a chain that is null throughout.
pub fn smooth(odds: &mut [Odds], step: impl Fn(usize) -> (Matrix, f64)) -> f64 {
    let (mut forward, mut backward) = (0.0, 1.0);
    let (mut product, mut logarithm) = (1.0, 0.0);
    // The two recursions share a loop so that each one's division hides the other's latency.
    for (early, late) in (0..odds.len()).zip((0..odds.len()).rev()) {
        let (matrix, ratio) = step(early);
        let null = matrix[0][0] + matrix[1][0] * forward;
        forward = (matrix[0][1] + matrix[1][1] * forward) / null * ratio;
        odds[early].forward = forward;
        product *= null;
        if !(1e-100..1e100).contains(&product) {
            logarithm += libm::log(product);
            product = 1.0;
        }

        odds[late].backward = backward;
        let (matrix, ratio) = step(late);
        let ahead = ratio * backward;
        backward = (matrix[1][0] + matrix[1][1] * ahead) / (matrix[0][0] + matrix[0][1] * ahead);
    }
    logarithm + libm::log(product) + libm::log1p(forward)
}

/// The posterior probabilities of the four pairs of states at a locus and the one before it.
#[inline]
pub fn pairs(before: Odds, here: Odds, matrix: &Matrix, ratio: f64) -> Matrix {
    let ahead = ratio * here.backward;
    let joint = [
        [matrix[0][0], matrix[0][1] * ahead],
        [before.forward * matrix[1][0], before.forward * matrix[1][1] * ahead],
    ];
    let scale = 1.0 / ((joint[0][0] + joint[0][1]) + (joint[1][0] + joint[1][1]));
    [[joint[0][0] * scale, joint[0][1] * scale], [joint[1][0] * scale, joint[1][1] * scale]]
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn it_equals_enumeration_of_every_path(
            loci in prop::collection::vec((1e-6..0.999_f64, 1e-6..0.999_f64, -20.0..60.0_f64), 1..11)
        ) {
            let step = |locus: usize| {
                let (enter, stay, evidence) = loci[locus];
                ([[1.0 - enter, enter], [1.0 - stay, stay]], evidence.exp())
            };
            let mut joint = vec![[[0.0; 2]; 2]; loci.len()];
            let mut total = 0.0;
            for path in 0..1_usize << loci.len() {
                let states = |locus: usize| (path << 1 >> locus & 1, path >> locus & 1);
                let factor = |locus: usize| {
                    let ((from, to), (matrix, ratio)) = (states(locus), step(locus));
                    matrix[from][to] * [1.0, ratio][to]
                };
                let likelihood: f64 = (0..loci.len()).map(factor).product();
                total += likelihood;
                for (locus, joint) in joint.iter_mut().enumerate() {
                    joint[states(locus).0][states(locus).1] += likelihood;
                }
            }
            let mut odds = vec![Odds::default(); loci.len()];
            prop_assert!((smooth(&mut odds, step) - total.ln()).abs() < 1e-9);
            for (locus, joint) in joint.iter().enumerate() {
                prop_assert!((odds[locus].lis() * total / (joint[0][0] + joint[1][0]) - 1.0).abs() < 1e-9);
                let before = locus.checked_sub(1).map_or(Odds::default(), |locus| odds[locus]);
                let found = pairs(before, odds[locus], &step(locus).0, step(locus).1);
                for (found, expected) in found.as_flattened().iter().zip(joint.as_flattened()) {
                    prop_assert!((found - expected / total).abs() < 1e-9);
                }
            }
        }
    }
}
