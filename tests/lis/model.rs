//! Fitting and decoding on simulated chains.

use methwave::hmm::{self, Chain, Decoder, Density, Fit, Model, Null, Scratch, Settings};
use methwave::internals::LANES;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// A chain from the non-homogeneous model: σ01 = −5, σ11 = 3, r = 0.25 and one covariate with ρ = 0.4.
pub struct Simulated {
    pub positions: Vec<u32>,
    pub z: Vec<f32>,
    pub covariates: Vec<Vec<f32>>,
    pub states: Vec<bool>,
}

impl Simulated {
    pub fn new(loci: usize, shift: f32, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut chain = Self { positions: vec![], z: vec![], covariates: vec![vec![]], states: vec![] };
        let (mut position, mut state) = (0, false);
        for _ in 0..loci {
            let gap = random.random_range(1.0..14.0_f64).exp2() as u32;
            let x = if random.random() { 1.0 } else { -1.0 };
            let decay = 0.25 * f64::from(gap + 2).log2();
            let logit = 0.4 * x + if state { 3.0 - decay } else { decay - 5.0 };
            state = random.random_bool(1.0 / (1.0 + (-logit).exp()));
            position += gap;
            chain.positions.push(position);
            chain.z.push(random.sample::<f32, _>(StandardNormal) + if state { shift } else { 0.0 });
            chain.covariates[0].push(x as f32);
            chain.states.push(state);
        }
        chain
    }

    pub fn chain(&self) -> Chain<'_> {
        Chain { positions: &self.positions, z: &self.z, covariates: &self.covariates }
    }

    fn fit(&self, settings: &Settings) -> (Fit, Vec<f64>) {
        let fit = hmm::fit(&[self.chain()], settings);
        assert_eq!(serde_json::from_str::<Fit>(&serde_json::to_string(&fit).unwrap()).unwrap(), fit);
        let lis = Decoder::new(&fit).lis(self.chain());
        assert!(lis.iter().all(|lis| (0.0..=1.0).contains(lis)), "{settings:?}");
        (fit, lis)
    }
}

fn every_setting() -> impl Iterator<Item = Settings> {
    let models = [Model::Independent, Model::Homogeneous, Model::NonHomogeneous].into_iter();
    let densities = [Density::Mixture, Density::Kernel, Density::SymmetricKernel];
    models.flat_map(move |model| densities.map(|density| Settings { model, density, ..Settings::default() }))
}

#[test]
fn the_fit_recovers_the_parameters() {
    let settings = Settings { density: Density::Mixture, ..Settings::default() };
    let (fit, _) = Simulated::new(60_000, 2.5, 1).fit(&settings);
    let (model, normals) = (&fit.transitions, &fit.non_null.components);
    assert!(fit.converged && (model.enter + 5.0).abs() < 0.2 && (model.stay - 3.0).abs() < 0.2, "{model:?}");
    assert!((model.distance - 0.25).abs() < 0.02 && (model.covariates[0].coefficient - 0.4).abs() < 0.06);
    assert!(normals.len() == 1 && (normals[0].mean - 2.5).abs() < 0.06, "{normals:?}");
}

#[test]
fn an_empirical_null_undoes_a_shift_and_a_stretch() {
    let mut data = Simulated::new(20_000, 4.0, 2);
    let (_, plain) = data.fit(&Settings::default());
    data.z.iter_mut().for_each(|z| *z = 0.5 + 1.6 * *z);
    let (fit, lis) = data.fit(&Settings { null: Null::Empirical, ..Settings::default() });
    assert!((fit.null.mean - 0.5).abs() < 0.06 && (fit.null.sd - 1.6).abs() < 0.08, "{:?}", fit.null);
    assert!(lis.iter().zip(plain).map(|(one, other)| (one - other).abs()).sum::<f64>() < 100.0);
}

#[test]
fn tracks_agree_with_the_exact_decoder() {
    let data = Simulated::new(3000, 3.0, 3);
    let decoder = Decoder::new(&data.fit(&Settings::default()).0);
    let mut scratch = Scratch::default();
    for (loci, groups) in [(333, 3), (1, 4), (16, 1), (0, 2)] {
        let score = |track: usize, locus: usize| match (track + locus) % 41 {
            0 => f32::NAN,
            1 => -11.0,
            _ => data.z[40 * track + locus],
        };
        let vector = |i: usize| std::array::from_fn(|lane| score(i % groups * LANES + lane, i / groups));
        let z: Vec<_> = (0..loci * groups).map(vector).collect();
        let mut lis = z.clone();
        decoder.lis_tracks(&data.positions[..loci], &data.covariates, &z, &mut lis, &mut scratch);
        for track in 0..groups * LANES {
            let z: Vec<f32> = (0..loci).map(|locus| score(track, locus)).collect();
            for (locus, exact) in decoder.lis(Chain { z: &z, ..data.chain() }).into_iter().enumerate() {
                let found = f64::from(lis.as_flattened()[locus * groups * LANES + track]);
                assert!((found / exact - 1.0).abs() < 1e-3, "{found} against {exact}");
            }
        }
    }
}

#[test]
fn a_larger_score_is_never_weaker_evidence() {
    let mut data = Simulated::new(5000, 2.0, 4);
    let unseen = [1e30, f32::INFINITY, -60.0];
    for settings in every_setting() {
        let decoder = Decoder::new(&data.fit(&settings).0);
        for sign in [-0.01, 0.01] {
            let evidence: Vec<f64> = (5..4000).map(|step| decoder.evidence(sign * step as f32)).collect();
            assert!(evidence.windows(2).all(|pair| pair[1] > pair[0] - 1e-5), "{settings:?}");
        }
        let z = unseen.map(|z| [z; LANES]);
        let mut lis = z;
        decoder.lis_tracks(&[1, 2, 3], &[], &z, &mut lis, &mut Scratch::default());
        assert!(lis.as_flattened().iter().all(|lis| (1e-38..1e-20).contains(lis)), "{lis:?}");
    }
    data.z[100..103].copy_from_slice(&unseen);
    assert!(every_setting().all(|settings| data.fit(&settings).1[100..103].iter().all(|&lis| lis < 1e-50)));
}

#[test]
fn no_signal_and_all_signal_are_told_apart() {
    let mut data = Simulated::new(5000, 0.0, 5);
    let called = |data: &Simulated, settings| data.fit(&settings).1.iter().filter(|&&lis| lis < 0.05).count();
    assert!(every_setting().all(|settings| called(&data, settings) == 0));
    data.z.iter_mut().for_each(|z| *z *= 0.5);
    assert!(every_setting().all(|settings| called(&data, settings) == 0));
    data.z.iter_mut().for_each(|z| *z += 5.0);
    assert!(every_setting().all(|settings| called(&data, settings) == 5000));
}

#[test]
fn constant_and_repeated_covariates_change_nothing() {
    let mut data = Simulated::new(5000, 3.0, 6);
    let (_, expected) = data.fit(&Settings::default());
    data.covariates.extend([vec![0.1; 5000], vec![f32::NAN; 5000], data.covariates[0].clone()]);
    let (fit, lis) = data.fit(&Settings::default());
    assert_eq!(fit.transitions.covariates[1].coefficient, 0.0);
    assert!(lis.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 0.01));
}

#[test]
fn the_smallest_inputs_give_finite_fits() {
    for (loci, z) in [(0, 0.0), (1, 0.0), (2, 9.0), (300, 0.0), (300, f32::NAN)] {
        let data = Simulated { z: vec![z; loci], ..Simulated::new(loci, 0.0, 7) };
        for settings in every_setting() {
            data.fit(&Settings {
                estimation: methwave::hmm::Estimation::Unconstrained,
                null: Null::Empirical,
                ..settings.clone()
            });
            let (_, lis) = data.fit(&settings);
            assert!(lis.iter().all(|&lis| (lis < 0.5) == (z > 1.0)), "{loci} of {z}: {settings:?}");
        }
    }
}
