//! Simulated tracks of null z-scores, and the calls that they make.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rand::SeedableRng;
use rand::rngs::{ChaCha8Rng, Xoshiro256PlusPlus};
use rand_distr::{Distribution, StandardNormal};

use super::correlation::Correlation;
use crate::calibration::lists::q_value;
use crate::calibration::step_up::{QValues, Ranking};
use crate::calibration::tally::{Tally, WEAKEST};
use crate::hmm::{Chain, Decoder, Normal, Scratch};
use crate::numeric::simd::{self, LANES, Lanes};

/// Vectors of tracks that are simulated together.
const VECTORS: usize = 2;
const BATCH: usize = VECTORS * LANES;

/// The number of tracks for a genome: 256 up to 131,072 loci, falling to 32 beyond half a million.
pub fn count(loci: usize) -> usize {
    ((1 << 20) / loci.max(1)).clamp(1, 8) * BATCH
}

/// The strength of a call, for the calibration.
fn strength(lis: f32) -> f32 {
    -libm::logf(lis)
}

/// Follows a track for its strongest run: the greatest sum of z² − 3 over consecutive loci.
#[inline(always)]
fn extend_run(run: &mut f32, strongest: &mut f32, score: f32) {
    let sum = *run + score * score - 3.0;
    *run = if sum > 0.0 { sum } else { 0.0 };
    *strongest = if sum > *strongest { sum } else { *strongest };
}

/// How the observed track compares with the null tracks.
#[derive(Debug, Clone)]
pub struct NullCounts {
    /// The calls on the correlated tracks, and on the independent normals that they were made from.
    calls: [Tally; 2],
    /// The strongest run of the observed track, then of each null track.
    runs: Vec<f32>,
}

impl NullCounts {
    pub fn new(tracks: usize) -> Self {
        Self { calls: Default::default(), runs: vec![0.0; 1 + tracks] }
    }

    pub fn merge(&mut self, other: &Self) {
        self.calls.iter_mut().zip(&other.calls).for_each(|(calls, other)| calls.merge(other));
        self.runs.iter_mut().zip(&other.runs).for_each(|(run, other)| *run = run.max(*other));
    }

    /// The share of all tracks with a run as strong as the observed one. The model has adapted to
    /// the observed noise but not to theirs, which flatters a short list. This test uses no fit.
    pub fn global_p(&self) -> f64 {
        self.runs.iter().filter(|&&run| run >= self.runs[0]).count() as f64 / self.runs.len() as f64
    }

    /// The q-values of the observed LIS. A list's mean LIS foresees the false calls of independent
    /// noise and those at the edges of true runs, so the calls that correlation causes are added.
    pub fn q_values(&self, lis: &Ranking) -> QValues {
        let [correlated, independent] =
            self.calls.each_ref().map(|calls| calls.calibrate(self.runs.len() - 1, self.runs.len() - 1));
        let global_p = self.global_p();
        lis.corrected_q_values(|lis, mean| {
            let [correlated, independent] = [&correlated, &independent].map(|null| null.q(strength(lis)));
            q_value(mean + (correlated - independent).max(0.0), correlated, global_p)
        })
    }
}

/// Simulates the null tracks of one unit of work.
pub struct NullTracks<'a> {
    correlation: &'a Correlation,
    pub counts: NullCounts,
    random: Xoshiro256PlusPlus,
    /// Correlated tracks, and independent ones.
    z: [Vec<Lanes>; 2],
    lis: Vec<Lanes>,
    scratch: Scratch,
}

impl<'a> NullTracks<'a> {
    pub fn new(correlation: &'a Correlation, tracks: usize, seed: u64, unit: usize) -> Self {
        let mut seeder = ChaCha8Rng::seed_from_u64(seed);
        seeder.set_stream(unit as u64);
        let random = Xoshiro256PlusPlus::from_rng(&mut seeder);
        let counts = NullCounts::new(tracks);
        Self {
            correlation,
            counts,
            random,
            z: Default::default(),
            lis: Vec::new(),
            scratch: Scratch::default(),
        }
    }

    /// Decodes null tracks on the loci of `chain`, and counts the calls among the loci `core`, whose
    /// observed LIS is given.
    pub fn tally(&mut self, model: (&Decoder, Normal), chain: Chain, core: Range<usize>, lis: &[f32]) {
        let observed: Vec<f32> = lis.iter().map(|&lis| strength(lis)).collect();
        for calls in &mut self.counts.calls {
            observed.iter().for_each(|&strength| calls.observe(strength));
        }
        let mut run = 0.0;
        for &z in chain.z {
            extend_run(&mut run, &mut self.counts.runs[0], model.1.standardise(f64::from(z)) as f32);
        }
        let steps = self.steps(chain.positions);
        self.lis.resize(VECTORS * steps.len(), [0.0; LANES]);
        for first in (1..self.counts.runs.len()).step_by(BATCH) {
            let runs = self.simulate(&steps, model.1);
            self.counts.runs[first..].iter_mut().zip(runs).for_each(|(run, other)| *run = run.max(other));
            for (z, calls) in self.z.iter().zip(&mut self.counts.calls) {
                model.0.lis_tracks(chain.positions, chain.covariates, z, &mut self.lis, &mut self.scratch);
                let null = &self.lis[VECTORS * core.start..VECTORS * core.end];
                dispatch!(simd::level(), simd => count_calls(simd, null, &observed, calls));
            }
        }
    }

    /// The Kalman filter's form of the model, which needs one normal for a locus and not two: for
    /// each locus, how much of the smooth part's mean persists, the spread of z about it, and its gain.
    fn steps(&self, positions: &[u32]) -> Vec<[f32; 3]> {
        let smooth = self.correlation.smooth_share;
        let mut variance = 0.0;
        let step = |locus: usize| {
            let before = locus.checked_sub(1);
            let persistence =
                before.map_or(0.0, |i| self.correlation.at(positions[locus] - positions[i]) / smooth);
            let predicted = smooth + persistence * persistence * (variance - smooth);
            let spread = (predicted + 1.0 - smooth).sqrt();
            let gain = predicted / spread;
            variance = predicted - gain * gain;
            [persistence, spread, gain].map(|value| value as f32)
        };
        (0..positions.len()).map(step).collect()
    }

    /// Fills `z` with a batch of tracks, and returns the correlated ones' strongest runs.
    fn simulate(&mut self, steps: &[[f32; 3]], null: Normal) -> [f32; BATCH] {
        let [correlated, independent] = self.z.each_mut().map(|z| {
            z.resize(VECTORS * steps.len(), [0.0; LANES]);
            z.as_flattened_mut().as_chunks_mut::<BATCH>().0
        });
        let mut random = self.random.clone();
        independent.as_flattened_mut().fill_with(|| StandardNormal.sample(&mut random));
        self.random = random;
        let [mut means, mut runs, mut strongest] = [[0.0_f32; BATCH]; 3];
        let (centre, scale) = (null.mean as f32, null.sd as f32);
        for ((z, noise), &[persistence, spread, gain]) in correlated.iter_mut().zip(independent).zip(steps) {
            for track in 0..BATCH {
                let predicted = persistence * means[track];
                let score = predicted + spread * noise[track];
                means[track] = predicted + gain * noise[track];
                extend_run(&mut runs[track], &mut strongest[track], score);
                z[track] = centre + scale * score;
                noise[track] = centre + scale * noise[track];
            }
        }
        strongest
    }
}

#[simd]
fn count_calls<S: Simd>(simd: S, lis: &[Lanes], observed: &[f32], tally: &mut Tally) {
    for (index, lis) in lis.iter().enumerate() {
        let strengths = -simd::ln(f32x16::load_array_ref(simd, lis));
        for lane in simd::set_lanes(strengths.simd_ge(WEAKEST).to_bitmask()) {
            tally.null(strengths[lane], observed[index / VECTORS]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::correlation::Band;
    use super::*;

    #[test]
    fn simulated_tracks_give_back_their_correlation() {
        let bands = vec![Band { from: 0, correlation: 0.5 }, Band { from: 100, correlation: 0.2 }];
        let truth = Correlation { bands, smooth_share: 0.6 };
        let positions: Vec<u32> = (0..8000).map(|locus| 10 * locus + locus / 5 * 900).collect();
        let null = Normal { mean: 0.3, sd: 2.0 };
        let mut tracks = NullTracks::new(&truth, BATCH, 1, 0);
        tracks.simulate(&tracks.steps(&positions), null);
        let track = |first| tracks.z[0].as_flattened().iter().skip(first).step_by(BATCH).copied().collect();
        let z: Vec<Vec<f32>> = (0..BATCH).map(track).collect();
        let chains: Vec<_> =
            z.iter().map(|z| (Chain { positions: &positions, z, covariates: &[] }, null)).collect();
        let found = Correlation::estimate(&chains);
        assert!((found.at(10) - 0.5).abs() < 0.02 && (found.at(910) - 0.2).abs() < 0.03, "{found:?}");
        assert!((found.smooth_share - 0.6).abs() < 0.04, "{found:?}");
    }
}
