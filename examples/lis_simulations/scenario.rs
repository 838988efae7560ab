//! The simulated chains.

use methwave::distribution::bisect;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Gamma, Poisson, StandardNormal};

const LOCI: usize = 20_000;
/// Each annotation's share of the runs of probes, the range of log2 of its spacing, and its term in
/// the logit of being non-null: island, shore, shelf and open sea, roughly as on a 450K array.
const ANNOTATIONS: [(f64, [f64; 2], f64); 4] =
    [(0.31, [2.0, 10.0], -0.4), (0.23, [4.0, 12.0], 0.8), (0.10, [6.0, 14.0], 0.3), (0.36, [5.0, 17.0], 0.0)];

pub struct Data {
    pub positions: Vec<u32>,
    pub covariates: Vec<Vec<f32>>,
    pub states: Vec<bool>,
    pub z: Vec<f32>,
}

#[derive(Clone, Copy)]
enum Truth {
    /// Non-homogeneous transitions, with this share of loci from N(shift, 1).
    Annotated { share: f64, shift: f64 },
    /// A homogeneous chain, and 0.4 N(shift, 1) + 0.3 N(1, 1) + 0.3 N(3, 1).
    Mixture { stay: f64, shift: f64 },
    /// A homogeneous chain, and a skewed density with a mode on each side.
    Skewed { stay: f64 },
    /// AR(3) noise, with segments shifted up or down.
    Segments { share: f64, shift: f64 },
    /// AR(1) noise of unit variance, with this share of loci in segments shifted by ±2.
    Correlated { correlation: f64, share: f64 },
}

pub struct Scenario {
    pub section: &'static str,
    pub name: String,
    truth: Truth,
}

pub fn all() -> Vec<Scenario> {
    let shifts = || (2..=8).map(|halves| f64::from(halves) / 2.0);
    let stays = || (2..=8).map(|tenths| f64::from(tenths) / 10.0);
    let grid = || [0.05, 0.1, 0.2].into_iter().flat_map(|share| shifts().map(move |shift| (share, shift)));
    let truths = (grid().map(|(share, shift)| Truth::Annotated { share, shift }))
        .chain(stays().filter(|&stay| stay < 0.8).map(|stay| Truth::Mixture { stay, shift: -2.0 }))
        .chain(shifts().map(|shift| Truth::Mixture { stay: 0.8, shift: -shift }))
        .chain(stays().map(|stay| Truth::Skewed { stay }))
        .chain(grid().map(|(share, shift)| Truth::Segments { share, shift }))
        .chain([0.0, 0.3, 0.5].map(|correlation| Truth::Correlated { correlation, share: 0.0 }))
        .chain([0.3, 0.5].map(|correlation| Truth::Correlated { correlation, share: 0.05 }));
    let scenario = |truth| {
        let (section, name) = match truth {
            Truth::Annotated { share, shift } => ("4.1", format!("p1={share} mu={shift}")),
            Truth::Mixture { stay, shift } => ("4.2.1", format!("a11={stay} mu={shift}")),
            Truth::Skewed { stay } => ("4.2.2", format!("a11={stay}")),
            Truth::Segments { share, shift } => ("4.2.3", format!("p1={share} mu={shift}")),
            Truth::Correlated { correlation, share } => {
                (if share > 0.0 { "correlated" } else { "null" }, format!("rho={correlation}"))
            }
        };
        Scenario { section, name, truth }
    };
    truths.map(scenario).collect()
}

/// The gap before each probe and its annotation, which changes every four probes or so.
fn layout(random: &mut ChaCha8Rng) -> Vec<(u32, usize)> {
    let mut kind = 0;
    let probe = |_| {
        if random.random_bool(0.25) {
            let mut left: f64 = random.random();
            let reaches = |annotation: &(f64, _, _)| {
                left -= annotation.0;
                left < 0.0
            };
            kind = ANNOTATIONS.iter().position(reaches).unwrap_or(0);
        }
        let [least, most] = ANNOTATIONS[kind].1;
        (random.random_range(least..most).exp2() as u32, kind)
    };
    (0..LOCI).map(probe).collect()
}

/// The chances of being non-null after a null and after a non-null probe, for this σ01.
fn annotated(layout: &[(u32, usize)], enter: f64) -> impl Iterator<Item = [f64; 2]> {
    layout.iter().map(move |&(gap, kind)| {
        let (decay, offset) = (0.22 * f64::from(gap + 2).log2(), ANNOTATIONS[kind].2);
        [enter + decay, 2.8 - decay].map(|logit| 1.0 / (1.0 + (-logit - offset).exp()))
    })
}

fn markov(random: &mut ChaCha8Rng, chances: impl Iterator<Item = [f64; 2]>) -> Vec<bool> {
    let mut state = false;
    let next = |chances: [f64; 2]| {
        state = random.random_bool(chances[usize::from(state)]);
        state
    };
    chances.take(LOCI).map(next).collect()
}

fn autoregression(random: &mut ChaCha8Rng, coefficients: [f64; 3], sd: f64) -> Vec<f64> {
    let mut past = [0.0; 3];
    let next = |_| {
        let expected: f64 = past.iter().zip(coefficients).map(|(z, coefficient)| z * coefficient).sum();
        past = [expected + sd * random.sample::<f64, _>(StandardNormal), past[0], past[1]];
        past[0]
    };
    (0..LOCI).map(next).collect()
}

/// A mean for each probe: segments of Poisson(5) + 1 probes, 60% of them up, until `share` is reached.
fn segments(random: &mut ChaCha8Rng, share: f64, shift: f64) -> Vec<f64> {
    let (mut means, mut covered) = (vec![0.0; LOCI], 0);
    let lengths = Poisson::new(5.0).expect("the mean is positive");
    while (covered as f64) < share * LOCI as f64 {
        let length = lengths.sample(random) as usize + 1;
        let segment = &mut means[random.random_range(0..=LOCI - length)..][..length];
        if segment.iter().all(|&mean| mean == 0.0) {
            segment.fill(if random.random_bool(0.6) { shift } else { -shift });
            covered += length;
        }
    }
    means
}

impl Scenario {
    pub fn simulate(&self, seed: u64) -> Data {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let layout = layout(random);
        let mut z = match self.truth {
            Truth::Segments { .. } => autoregression(random, [0.3, -0.1, 0.1], 1.0),
            Truth::Correlated { correlation: rho, .. } => {
                autoregression(random, [rho, 0.0, 0.0], (1.0 - rho * rho).sqrt())
            }
            _ => autoregression(random, [0.0; 3], 1.0),
        };
        let mut states = match self.truth {
            Truth::Annotated { share, .. } => {
                let follow = |(now, sum): (f64, f64), [enter, stay]: [f64; 2]| {
                    (enter + now * (stay - enter), sum + now)
                };
                let expected = |enter| annotated(&layout, enter).fold((0.0, 0.0), follow).1 / LOCI as f64;
                markov(random, annotated(&layout, bisect(-12.0, 0.0, |enter| expected(enter) > share)))
            }
            Truth::Mixture { stay, .. } | Truth::Skewed { stay } => {
                markov(random, std::iter::repeat([0.05, stay]))
            }
            Truth::Segments { .. } | Truth::Correlated { .. } => vec![false; LOCI],
        };
        let skewed = Gamma::new(3.0, 0.6).expect("the parameters are positive");
        for (z, _) in z.iter_mut().zip(&states).filter(|(_, state)| **state) {
            *z = match self.truth {
                Truth::Annotated { shift, .. } => *z + shift,
                Truth::Mixture { shift, .. } => {
                    *z + [shift, 1.0, 3.0][random.random_range(0..10_usize).saturating_sub(1) / 3]
                }
                _ => (1.0 + skewed.sample(random)) * if random.random_bool(0.7) { -1.0 } else { 0.8 },
            };
        }
        let shifted = match self.truth {
            Truth::Segments { share, shift } => Some((share, shift)),
            Truth::Correlated { share, .. } => Some((share, 2.0)),
            _ => None,
        };
        if let Some((share, shift)) = shifted {
            for (locus, mean) in segments(random, share, shift).into_iter().enumerate() {
                (z[locus], states[locus]) = (z[locus] + mean, mean != 0.0);
            }
        }
        let positions = layout.iter().scan(0, |position, (gap, _)| {
            *position += gap;
            Some(*position)
        });
        Data {
            positions: positions.collect(),
            covariates: (0..3)
                .map(|kind| layout.iter().map(|probe| f32::from(probe.1 == kind)).collect())
                .collect(),
            states,
            z: z.into_iter().map(|z| z as f32).collect(),
        }
    }
}
